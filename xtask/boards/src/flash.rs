//! `cargo xtask flash`

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask_boards::{Board, Image, Sampling, get_build_directory};

use crate::firmware::Firmware;
use crate::inputs::ModelFile;

#[derive(clap::Args)]
pub struct Flash {
    #[command(flatten)]
    firmware: Firmware,
    /// The sensor's readings per second [default: the model's, or else the board's]
    #[arg(long, value_name = "HZ")]
    sample_rate: Option<f32>,
    /// Feed the model rows from the serial line, not from the sensor
    #[arg(long, requires = "model")]
    serial: bool,
}

impl Flash {
    pub fn run(self) -> Result<()> {
        let board = self.firmware.board;
        let chip = board.chip().with_context(|| format!("{board} can only be emulated"))?;
        let model = self.firmware.read_model()?;
        let sampling = self.select_sampling(board, model.as_ref().filter(|_| !self.serial))?;
        let mut image = self.firmware.build_image(model.as_ref())?;
        image.set_sampling(&sampling);
        let file = image.save(&get_build_directory())?;
        eprintln!("built {}", file.display());
        if let Err(error) = download(&image, &file, chip) {
            anyhow::bail!(
                "the board was not flashed: {error:#}\n\
             Plug it in by its USB debug port. Then copy {} to the drive that appears,\n\
             or run this again with probe-rs installed (`cargo install probe-rs-tools --locked`).",
                file.display()
            );
        }
        eprintln!("flashed; its serial port runs at 115200 baud");
        Ok(())
    }

    /// `model` is the one that the sensor feeds, if any.
    fn select_sampling(&self, board: Board, model: Option<&ModelFile>) -> Result<Sampling> {
        let Some(file) = model else { return Sampling::new(board, self.sample_rate) };
        let sensor_model = file.sensor_model();
        let hop = sensor_model.window().map_or(1, |window| window.hop());
        let rate = Sampling::resolve_rate(sensor_model.sample_rate(), self.sample_rate)?;
        let sampling =
            Sampling::new(board, rate)?.with_model(board, file.model.input_features(), hop)?;
        if rate.is_none() && sensor_model.window().is_some() {
            eprintln!(
                "warning: the model records no sample rate, so {board} takes {} readings a second; \
                 if the recording had another rate, give it with --sample-rate",
                sampling.rate
            );
        }
        Ok(sampling)
    }
}

fn download(image: &Image, file: &Path, chip: &str) -> Result<()> {
    let probe = |subcommand| {
        let mut command = Command::new("probe-rs");
        command.args([subcommand, "--chip", chip]);
        command
    };
    let (mut download, format) = (probe("download"), file.extension().unwrap_or_default());
    download.arg("--binary-format").arg(format);
    if format == "bin" {
        download.args(["--base-address", &format!("{:#x}", image.address)]);
    }
    for command in [download.arg(file), &mut probe("reset")] {
        let status = command.status().context("cannot start probe-rs")?;
        ensure!(status.success(), "probe-rs ended with {status}");
    }
    Ok(())
}
