//! A board in QEMU, which has no sensor.

use anyhow::Result;
use tempfile::TempDir;

use crate::board::Board;
use crate::image::Image;
use crate::machine::Process;

/// Boots `image`, passing the extra `options` to QEMU. The serial line is the process's standard
/// input and output.
pub fn start_qemu(image: &Image, options: &[&str]) -> Result<Process> {
    let directory = TempDir::new()?;
    let file = image.save(directory.path())?;
    let name = file.file_name().unwrap_or_default().display();
    let mut qemu = image.board.qemu()?;
    match image.board {
        Board::L475 => qemu.arg("-kernel").arg(&file),
        Board::Riscv => qemu.arg("-bios").arg(&file),
        _ => qemu.args(["-device", &format!("loader,file={name}")]),
    };
    qemu.args(["-nodefaults", "-display", "none", "-serial", "stdio"]).args(options);
    Process::spawn(qemu, directory)
}
