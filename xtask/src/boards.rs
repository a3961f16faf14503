//! Delegates the board tasks to `xtask/boards`, which needs Parquet and so is slower to build.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::datasets;
use crate::shell::{self, Run, cargo};

/// The exit code of `xtask-boards check` if an emulator or a Rust target is missing.
const TOOLS_MISSING_EXIT_CODE: i32 = 77;

/// Builds the optimized tool and returns a command for it, in the caller's directory.
pub fn build_tool() -> Result<Command> {
    cargo("build --release --bin xtask-boards").run()?;
    Ok(Command::new(shell::get_target_directory()?.join("release/xtask-boards")))
}

/// Checks the firmware and, if the emulators and targets are installed, runs the board tests.
pub fn test() -> Result<()> {
    // Building the tests builds the tool too.
    shell::cargo_workspace("test", "--test boards --no-run").run()?;
    let mut tool = Command::new(shell::get_target_directory()?.join("debug/xtask-boards"));
    let status = tool.arg("check").current_dir(shell::get_workspace_root()).status()?;
    if status.code() == Some(TOOLS_MISSING_EXIT_CODE) {
        return shell::skip_suite("the tests on emulated boards", "install the tools listed above");
    }
    ensure!(status.success(), "{tool:?} ended with {status}");
    shell::cargo_workspace("test", "--test boards").run()?;
    datasets::test("--test boards")
}
