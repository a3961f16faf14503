//! The board tasks of `cargo xtask`.

mod check;
mod emulate;
mod firmware;
mod flash;
mod inputs;
mod record;
mod sdk;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask_boards::{Board, Image, measure};

use inputs::{Input, ModelFile};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the firmware and flash it to a board
    Flash(flash::Flash),
    /// Save the sensor readings of a flashed board as CSV
    Record(record::Record),
    /// Feed rows to the firmware in an emulator, and write its replies
    Emulate(emulate::Emulate),
    /// Package the C library and a model, for CMake and Arduino
    Sdk(sdk::Sdk),
    /// Lint and unit-test the firmware; exit with 77 if an emulator or a Rust target is missing
    Check,
    /// Print the instructions and stack that the L475 takes to transform each row of an input
    Measure {
        /// Rows to fit first: up to 512 of 6 features, or 128 of 32
        #[arg(long, required_unless_present = "model", conflicts_with = "model")]
        fit: Option<PathBuf>,
        /// A model from `isofold export`
        #[arg(long)]
        model: Option<PathBuf>,
        /// The rows to transform
        input: PathBuf,
    },
    /// Print the bytes of flash that the core takes on the L475
    Footprint,
}

fn main() -> ExitCode {
    run_task(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run_task(task: Task) -> Result<ExitCode> {
    match task {
        Task::Flash(flash) => flash.run()?,
        Task::Record(record) => record.run()?,
        Task::Emulate(emulate) => emulate.run()?,
        Task::Sdk(sdk) => sdk.run()?,
        Task::Check => return check::run(),
        Task::Measure { fit, model, input } => print_counts(fit, model, input)?,
        Task::Footprint => println!("{}", Image::build(Board::L475, "footprint", &[])?.code_bytes),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_counts(fit: Option<PathBuf>, model: Option<PathBuf>, input: PathBuf) -> Result<()> {
    let model = model.as_deref().map(ModelFile::read).transpose()?;
    let queries = Input::open(&input, model.as_ref(), &[])?.sample_rows(usize::MAX)?.concat();
    let counts = match model {
        Some(model) => measure::measure_flash_model(&model.bytes, &queries)?,
        None => {
            let training_set = Input::open(&fit.unwrap_or_default(), None, &[])?;
            measure::measure_on_device_model(&training_set.sample_rows(usize::MAX)?, &queries)?
        }
    };
    counts.iter().for_each(|(name, counts)| println!("{name} {counts:?}"));
    Ok(())
}
