//! Runs, tests, benchmarks and flashes isofold: `cargo xtask --help`.

mod boards;
mod datasets;
mod demo;
mod pages;
mod python;
mod shell;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Parser;

use shell::{Run, cargo};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run `isofold ARGS`, optimized; with no arguments, the Swiss-roll demo
    #[command(disable_help_flag = true)]
    Run {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run every check and test
    Test,
    /// Time isofold beside its peers
    Bench {
        /// Run only the cases whose names start with one of these
        cases: Vec<String>,
    },
    /// Build the firmware and flash it to a board
    #[command(disable_help_flag = true)]
    Flash {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Save the sensor readings of a flashed board as CSV
    #[command(disable_help_flag = true)]
    Record {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Feed rows to the firmware in an emulator, and write its replies
    #[command(disable_help_flag = true)]
    Emulate {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Package the C library and a model, for CMake and Arduino
    #[command(disable_help_flag = true)]
    Sdk {
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Run { args } if args.is_empty() => demo::run()?,
        Task::Run { args } => return run_and_forward_status(shell::build_isofold()?.args(args)),
        Task::Flash { args } => {
            return run_and_forward_status(boards::build_tool()?.arg("flash").args(args));
        }
        Task::Record { args } => {
            return run_and_forward_status(boards::build_tool()?.arg("record").args(args));
        }
        Task::Emulate { args } => {
            return run_and_forward_status(boards::build_tool()?.arg("emulate").args(args));
        }
        Task::Sdk { args } => {
            return run_and_forward_status(boards::build_tool()?.arg("sdk").args(args));
        }
        Task::Test => test()?,
        Task::Bench { cases } => bench(&cases)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a program that reports its own errors, and passes on its exit status.
fn run_and_forward_status(command: &mut Command) -> Result<ExitCode> {
    Ok(command.status()?.code().map_or(ExitCode::FAILURE, |code| (code as u8).into()))
}

fn test() -> Result<()> {
    cargo("fmt --all --check").run()?;
    // `--all-targets` omits the board tests, which set `test = false`.
    for targets in ["--all-targets", "--test boards"] {
        shell::cargo_workspace("clippy", targets).args(["--", "-D", "warnings"]).run()?;
    }
    shell::cargo_workspace("test", "").run()?;
    datasets::test("--tests")?;
    boards::test()?;
    pages::test()?;
    python::test()
}

fn bench(cases: &[String]) -> Result<()> {
    let isofold = shell::build_isofold()?;
    let environment = python::create_environment("bench", "benches/requirements.txt")?;
    let is_requested = |suite: &str| {
        cases.is_empty()
            || cases.iter().any(|case| suite.starts_with(case) || case.starts_with(suite))
    };
    if ["python", "spark", "completion"].into_iter().any(is_requested) {
        environment.develop("release")?;
    }
    let mut python = environment.python();
    python.args(["-m", "benches"]).args(cases).env("ISOFOLD", isofold.get_program()).run()
}
