//! The firmware's lints and unit tests, for `cargo xtask test`.

use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use xtask_boards::{Board, Renode, create_target_cargo, firmware_cargo};

/// Tells `cargo xtask test` to skip the board tests. It is Automake's code for a skipped test.
const TOOLS_MISSING_EXIT_CODE: u8 = 77;

pub fn run() -> Result<ExitCode> {
    for args in ["fmt --check", "clippy --locked --all-targets -- -D warnings", "test --locked"] {
        run_command(&mut firmware_cargo(args))?;
    }
    let boards = Board::value_variants();
    let emulators =
        [Board::L475.qemu(), Board::Microbit.qemu(), Board::Riscv.qemu(), Renode::command()];
    let needs = emulators.into_iter().chain(boards.iter().map(|board| board.cargo("build")));
    let c_tools = ["arm-none-eabi-gcc", "cbindgen", "cmake"].map(find_program);
    let needs = needs.chain(c_tools).chain([create_target_cargo("build", "thumbv7em-none-eabi")]);
    let missing: String =
        needs.filter_map(Result::err).map(|error| format!("\n  {error}")).collect();
    if !missing.is_empty() {
        eprintln!("the emulated boards need more tools:{missing}");
        return Ok(TOOLS_MISSING_EXIT_CODE.into());
    }
    for &board in boards {
        let programs: &[_] =
            if board == Board::L475 { &["--bins"] } else { &["--bin", "firmware"] };
        run_command(board.cargo("clippy")?.args(programs).args(["--", "-D", "warnings"]))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn find_program(name: &str) -> Result<Command> {
    let mut command = Command::new(name);
    ensure!(command.arg("--version").output().is_ok(), "the C library's tests need {name} on PATH");
    Ok(command)
}

fn run_command(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}
