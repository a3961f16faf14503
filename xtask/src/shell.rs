//! Running other programs, and where their files go.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The workspace root.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Cargo's target directory, two levels above this program.
pub fn get_target_directory() -> Result<PathBuf> {
    let program = env::current_exe()?;
    Ok(program.ancestors().nth(2).context("xtask is not in a target directory")?.into())
}

/// A directory for generated files, created if it is missing.
pub fn create_output_directory(name: &str) -> Result<PathBuf> {
    let directory = get_target_directory()?.join(name);
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

/// `cargo ARGS` at the workspace root.
pub fn cargo(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(args.split_whitespace()).current_dir(get_workspace_root());
    command
}

/// Builds the optimized `isofold` and returns a command for it, in the caller's directory.
pub fn build_isofold() -> Result<Command> {
    cargo("build --release --bin isofold").run()?;
    Ok(Command::new(get_target_directory()?.join("release/isofold")))
}

/// `cargo SUBCOMMAND --workspace ARGS`. Cargo unifies features over the selected packages, so every
/// step of `cargo xtask test` selects them all; another selection rebuilds the dependencies.
pub fn cargo_workspace(subcommand: &str, args: &str) -> Command {
    let mut command = cargo(&format!("{subcommand} --workspace {args}"));
    // The Python extension must not link libpython. maturin sets this too.
    command.env("PYO3_BUILD_EXTENSION_MODULE", "1");
    command
}

/// Searches `PATH`.
pub fn find_program(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

/// Reports `suite` as skipped. Fails instead if `CI` is set, since CI must run every suite.
pub fn skip_suite(suite: &str, remedy: &str) -> Result<()> {
    ensure!(env::var_os("CI").is_none(), "cannot run {suite}: {remedy}");
    eprintln!("SKIPPED {suite}: {remedy}");
    Ok(())
}

pub trait Run {
    /// Runs the command, and fails if it does.
    fn run(&mut self) -> Result<()>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start {self:?}"))?;
        ensure!(status.success(), "{self:?} ended with {status}");
        Ok(())
    }
}
