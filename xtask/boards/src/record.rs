//! `cargo xtask record`

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serial2::SerialPort;
use xtask_boards::parse_field;

const BAUD_RATE: u32 = 115_200;
/// Longer than a fit on the device takes, during which it prints nothing.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Record {
    /// The board's serial port, such as /dev/ttyACM0 or COM3
    #[arg(long)]
    port: PathBuf,
    /// The CSV file to create
    #[arg(short, long, value_name = "CSV")]
    output: PathBuf,
    /// Add a column `activity` with this text in every row
    #[arg(long, value_name = "TEXT")]
    activity: Option<String>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
}

impl Record {
    pub fn run(self) -> Result<()> {
        let name = self.output.display();
        ensure!(!self.output.exists(), "{name} exists, and a recording is never overwritten");
        let is_csv = self.output.extension().is_some_and(|text| text.eq_ignore_ascii_case("csv"));
        ensure!(is_csv, "a recording is CSV, so {name} must end in .csv");
        let mut port = SerialPort::open(&self.port, BAUD_RATE)
            .with_context(|| format!("cannot open {}", self.port.display()))?;
        port.set_read_timeout(REPLY_TIMEOUT)?;
        port.discard_input_buffer()?;
        let mut port = BufReader::new(port);
        let (channels, rate) = start_recording(&mut port)?;

        let mut file =
            File::create_new(&self.output).with_context(|| format!("cannot create {name}"))?;
        let activity =
            self.activity.as_ref().map(|text| format!(",\"{}\"", text.replace('"', "\"\"")));
        writeln!(file, "time_s,{channels}{}", activity.as_ref().map_or("", |_| ",activity"))?;
        eprintln!("recording {channels} at {rate} Hz");
        let row_count =
            self.seconds.map_or(u64::MAX, |seconds| (f64::from(seconds) * rate).round() as u64);
        for row in 0..row_count {
            // Stopping at a gap keeps every file evenly sampled, as windows require.
            let values = read_reading(&mut port, channels.split(',').count())
                .with_context(|| format!("the recording stopped; {name} has {row} readings"))?;
            let time = row as f64 / rate;
            // One write for each row, so that Ctrl-C leaves no partial row.
            let line = format!("{time:.6},{values}{}\n", activity.as_deref().unwrap_or_default());
            file.write_all(line.as_bytes()).with_context(|| format!("cannot write {name}"))?;
        }
        eprintln!("wrote {row_count} readings to {name}");
        Ok(())
    }
}

/// Returns the channel names, with commas between them, and the readings per second.
fn start_recording(port: &mut BufReader<SerialPort>) -> Result<(String, f64)> {
    // The comma makes whatever the board received before an invalid line. Lines that the board
    // printed earlier may still be on their way, so the replies count only after the first `ready`.
    port.get_ref().write_all(b",\nstatus\nrecord\nstatus\n")?;
    let deadline = Instant::now() + REPLY_TIMEOUT;
    let (mut is_synchronized, mut channels) = (false, None);
    while Instant::now() < deadline {
        let line = read_line(port)?;
        match (line.split_once(' '), &channels) {
            (Some(("ready", _)), Some(_)) => {
                let rate = parse_field(&line, "rate").context("flash the current firmware")?;
                return Ok((channels.unwrap_or_default(), rate));
            }
            (Some(("ready", _)), None) => is_synchronized = true,
            (Some(("record", names)), _) if names.starts_with("ax") => {
                channels = Some(names.to_owned())
            }
            (Some(("error", message)), _) if is_synchronized => bail!("{message}"),
            _ => {}
        }
    }
    bail!("the device does not answer as the firmware does; run `cargo xtask flash` first")
}

/// The values of the next line, which must be a `record` line of `channel_count` numbers.
fn read_reading(port: &mut impl BufRead, channel_count: usize) -> Result<String> {
    let line = read_line(port)?;
    let values = line.strip_prefix("record ").filter(|values| {
        values.split(',').count() == channel_count
            && values.split(',').all(|value| value.parse::<f32>().is_ok())
    });
    Ok(values.with_context(|| format!("the board printed {line:?}"))?.into())
}

fn read_line(port: &mut impl BufRead) -> Result<String> {
    let mut line = Vec::new();
    port.read_until(b'\n', &mut line).context("the board does not answer")?;
    ensure!(line.ends_with(b"\n"), "the board was disconnected");
    Ok(String::from_utf8_lossy(line.trim_ascii_end()).into())
}
