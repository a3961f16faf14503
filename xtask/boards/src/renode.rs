//! A board in Renode, with its sensor, LED and flash controller. `renode/` holds their models.

use std::collections::VecDeque;
use std::fmt::Display;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::board::Board;
use crate::machine::{Machine, Process};

const MODELS: &str = concat!(
    include_str!("../renode/Sensors.cs"),
    include_str!("../renode/Flash.cs"),
    include_str!("../renode/Bridge.cs"),
);
/// The virtual time that passes between checks for a line.
const STEP_MILLISECONDS: u32 = 10;
/// The virtual time to wait for a line: longer than a fit or a window takes.
const LINE_TIMEOUT_MILLISECONDS: u32 = 30_000;

/// A board whose time passes only while it is run or read. Its sensor starts without power.
pub struct Renode {
    process: Process,
    /// The lines not yet read, each with the LED's state as it ended.
    lines: VecDeque<(String, bool)>,
    /// Whether the LED was on at the end of the last line read.
    pub is_led_on: bool,
    /// The virtual time in seconds at which each fed reading was taken.
    pub reading_times: Vec<f64>,
}

impl Renode {
    /// The `renode` command.
    ///
    /// # Errors
    ///
    /// Fails if it is not on `PATH`.
    pub fn command() -> Result<Command> {
        let name = format!("renode{}", env::consts::EXE_SUFFIX);
        let path = env::var_os("PATH").unwrap_or_default();
        let program = env::split_paths(&path)
            .map(|directory| directory.join(&name))
            .find(|file| file.is_file());
        Ok(Command::new(program.context("no renode on PATH; install Renode 1.16 or later")?))
    }

    /// Loads `image_file`, as [`Image::save`](crate::Image::save) wrote it for `board`.
    ///
    /// # Errors
    ///
    /// Fails if there is no platform for `board`, or Renode cannot start.
    pub fn start(board: Board, image_file: &Path) -> Result<Self> {
        let (platform, load) = match board {
            Board::L475 => (include_str!("../renode/l475.repl"), "LoadBinary @image 0x08000000"),
            Board::MicrobitV2 => (include_str!("../renode/microbit-v2.repl"), "LoadHEX @image"),
            _ => bail!("{board} runs in QEMU only"),
        };
        let script = format!(
            "logLevel 3\ninclude @models.cs\nmach create\nmachine LoadPlatformDescription @board.repl\n\
             sysbus {load}\nmacro reset \"cpu VectorTableOffset 0\"\nrunMacro $reset\n\
             emulation SetGlobalQuantum \"0.001\"\nemulation SetGlobalAdvanceImmediately true\n\
             bridge Serve\n"
        );
        let directory = TempDir::new()?;
        fs::copy(image_file, directory.path().join("image"))?;
        for (name, text) in
            [("models.cs", MODELS), ("board.repl", platform), ("start.resc", &script)]
        {
            fs::write(directory.path().join(name), text)?;
        }
        let mut command = Self::command()?;
        // By default the monitor listens on a TCP port, and with `--console` it takes standard input.
        command.args(["--disable-gui", "--port", "-2", "--plain", "--config", "config"]);
        command.args(["--execute", "include @start.resc; quit"]);
        // A killed Renode cannot delete its temporary files.
        command.env("TMPDIR", directory.path());
        let process = Process::spawn(command, directory)?;
        Ok(Self { process, lines: VecDeque::new(), is_led_on: false, reading_times: Vec::new() })
    }

    /// Appends `reading` to the recording that the sensor plays.
    ///
    /// # Errors
    ///
    /// Fails if Renode has exited, as the other commands do.
    pub fn feed_reading(&mut self, reading: &[f32]) -> Result<()> {
        self.send_command("feed", reading)
    }

    /// Connects or cuts the sensor's power. Either resets its registers.
    ///
    /// # Errors
    ///
    /// Fails if Renode has exited.
    pub fn set_sensor_power(&mut self, is_on: bool) -> Result<()> {
        self.send_command("sensor-power", &[u8::from(is_on)])
    }

    /// Makes the sensor block the bus until SCL has pulsed nine times.
    ///
    /// # Errors
    ///
    /// Fails if Renode has exited.
    pub fn hold_sda(&mut self) -> Result<()> {
        self.send_command("hold-sda", &[0])
    }

    /// Makes the flash ignore all but `step_count` further erasures and writes, until a power cycle.
    ///
    /// # Errors
    ///
    /// Fails if Renode has exited.
    pub fn cut_flash_power(&mut self, step_count: u32) -> Result<()> {
        self.send_command("cut-flash", &[step_count])
    }

    /// Clears the RAM, resets the chip and the sensor, and discards the unread lines.
    ///
    /// # Errors
    ///
    /// Fails if Renode has exited.
    pub fn cycle_power(&mut self) -> Result<()> {
        self.lines.clear();
        self.send_command("power-cycle", &[0])
    }

    /// Lets `milliseconds` of virtual time pass.
    ///
    /// # Errors
    ///
    /// Fails if Renode exits, or the firmware misuses the flash controller.
    pub fn run_for(&mut self, milliseconds: u32) -> Result<()> {
        self.send_command("run", &[milliseconds])?;
        let mut log = String::new();
        loop {
            let line =
                self.process.read_line().with_context(|| format!("Renode printed:\n{log}"))?;
            let Some(report) = line.strip_prefix("bridge ") else {
                log += &(line + "\n");
                continue;
            };
            match report.split_once(' ').unwrap_or((report, "")) {
                ("paused", _) => return Ok(()),
                ("line-led-on", text) => self.lines.push_back((text.into(), true)),
                ("line-led-off", text) => self.lines.push_back((text.into(), false)),
                ("reading", time) => self.reading_times.push(time.parse()?),
                _ => bail!("the emulated board reports: {report}"),
            }
        }
    }

    /// The next line that the board has already printed, if any.
    pub fn take_line(&mut self) -> Option<String> {
        let line;
        (line, self.is_led_on) = self.lines.pop_front()?;
        Some(line)
    }

    fn send_command(&mut self, name: &str, arguments: &[impl Display]) -> Result<()> {
        let arguments: String = arguments.iter().map(|value| format!(" {value}")).collect();
        self.process.write_bytes(format!("{name}{arguments}\n").as_bytes())
    }
}

impl Machine for Renode {
    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.send_command("send", bytes)
    }

    fn read_line(&mut self) -> Result<String> {
        for _ in 0..LINE_TIMEOUT_MILLISECONDS / STEP_MILLISECONDS {
            match self.take_line() {
                Some(line) => return Ok(line),
                None => self.run_for(STEP_MILLISECONDS)?,
            }
        }
        bail!("the emulated board printed no line in {LINE_TIMEOUT_MILLISECONDS} ms")
    }
}
