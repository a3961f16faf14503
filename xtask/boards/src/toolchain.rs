//! Runs cargo for another target.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Names a Rust installation that has `rust-src`, for machines that cannot add bare-metal targets.
const TOOLCHAIN_VARIABLE: &str = "ISOFOLD_BOARD_TOOLCHAIN";

/// `cargo SUBCOMMAND --target TARGET`, which builds in [`get_build_directory`].
///
/// # Errors
///
/// Fails if `target` is not installed.
pub fn create_target_cargo(subcommand: &str, target: &str) -> Result<Command> {
    let mut cargo;
    if let Some(toolchain) = env::var_os(TOOLCHAIN_VARIABLE).filter(|_| target.contains("-none")) {
        let bin = Path::new(&toolchain).join("bin");
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path)))?;
        cargo = Command::new(bin.join("cargo"));
        cargo.env("PATH", path).env("RUSTC_BOOTSTRAP", "1").args([subcommand, "-Zbuild-std=core"]);
    } else {
        let mut rustc = Command::new("rustc");
        let libraries = rustc.args(["--print", "target-libdir", "--target", target]).output();
        let libraries = String::from_utf8(libraries.context("cannot start rustc")?.stdout)?;
        ensure!(
            Path::new(libraries.trim()).is_dir(),
            "Rust cannot build for {target} yet; run `rustup target add {target}`"
        );
        cargo = Command::new(env!("CARGO"));
        cargo.arg(subcommand);
    }
    cargo.env("CARGO_TARGET_DIR", get_build_directory()).args(["--target", target]);
    Ok(cargo)
}

/// Where the firmware and the C library are built.
pub fn get_build_directory() -> PathBuf {
    get_workspace_root()
        .join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
        .join("firmware")
}

/// The repository's root directory.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is in xtask/boards")
}
