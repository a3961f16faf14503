//! Python virtual environments, kept in the target directory, and the Python package's checks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell::{self, Run, find_program};

pub struct Environment(PathBuf);

/// The environment called `name`, holding the packages that the file `requirements` lists.
pub fn create_environment(name: &str, requirements: &str) -> Result<Environment> {
    let environment = Environment(shell::create_output_directory("venv")?.join(name));
    let (requested, installed) =
        (shell::get_workspace_root().join(requirements), environment.0.join("installed.txt"));
    if fs::read(&installed).ok() != Some(fs::read(&requested)?) {
        Command::new("python3").args(["-m", "venv"]).arg(&environment.0).run()?;
        environment
            .python()
            .args(["-m", "pip", "install", "--quiet", "-r"])
            .arg(&requested)
            .run()?;
        fs::copy(requested, installed)?;
    }
    Ok(environment)
}

/// Lints every Python file, then builds the package, checks its types and tests it.
pub fn test() -> Result<()> {
    let environment = create_environment("test", "crates/python/requirements-test.txt")?;
    environment.module("ruff format --check").run()?;
    environment.module("ruff check").run()?;
    let package = shell::get_workspace_root().join("crates/python");
    if cfg!(target_os = "linux") {
        build_extension(&package)?;
    } else {
        // Other platforms need the linker options and file names that maturin supplies.
        environment.develop("dev")?;
    }
    environment.module("mypy isofold").current_dir(&package).run()?;
    environment
        .module("mypy.stubtest --mypy-config-file pyproject.toml isofold._native")
        .current_dir(&package)
        .run()?;
    if find_program("weed").is_none() {
        let remedy = "put `weed` on PATH, from the conda-forge package seaweedfs";
        shell::skip_suite("the tests of object stores", remedy)?;
    }
    // `cargo test` has built it.
    let isofold = shell::get_target_directory()?.join("debug/isofold");
    environment
        .module("pytest --quiet")
        .current_dir(&package)
        .env("ISOFOLD", isofold)
        .env("PYTHONPATH", &package)
        .run()
}

/// Builds the extension with the tests' features and copies it into `package`. maturin selects one
/// crate without dev-dependencies, which would compile Arrow, Parquet and the engine a second time.
fn build_extension(package: &Path) -> Result<()> {
    shell::cargo_workspace("build", "--lib --tests").run()?;
    let library = shell::get_target_directory()?.join("debug/lib_native.so");
    fs::copy(library, package.join("isofold/_native.abi3.so"))?;
    Ok(())
}

impl Environment {
    /// `python -m ARGS`.
    pub fn module(&self, args: &str) -> Command {
        let mut command = self.python();
        command.arg("-m").args(args.split_whitespace());
        command
    }

    /// Builds the package's extension with a Cargo profile, and installs the package in place.
    pub fn develop(&self, profile: &str) -> Result<()> {
        let mut maturin = self.module("maturin develop --manifest-path crates/python/Cargo.toml");
        maturin.args(["--profile", profile]).env("VIRTUAL_ENV", &self.0).run()
    }

    /// The environment's interpreter, at the workspace root.
    pub fn python(&self) -> Command {
        let program = if cfg!(windows) { "Scripts/python" } else { "bin/python" };
        let mut command = Command::new(self.0.join(program));
        command.current_dir(shell::get_workspace_root());
        command
    }
}
