//! Instruction counts and stack depths on the emulated L475.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result};
use isofold_core::container::{self, Section};

use crate::board::Board;
use crate::emulator::Emulator;
use crate::image::Image;

/// What the firmware's `measure` program printed: the numbers under each name.
pub type Counts = BTreeMap<String, Vec<u64>>;

/// Measures a fit of `rows`, which have 6 or 32 features, and a transform of each of `queries`.
///
/// # Errors
///
/// Fails if the firmware cannot be built or emulated, or reports an error.
pub fn measure_on_device_model(rows: &[Vec<f32>], queries: &[f32]) -> Result<Counts> {
    let (feature_count, rows) = ([rows.first().map_or(0, Vec::len) as u32], &rows.concat());
    run_measurement(&[
        Section::new(*b"ROWS", rows),
        Section::new(*b"WIDE", &feature_count),
        Section::new(*b"ASKS", queries),
    ])
}

/// Measures a transform of each of `queries` with an exported `model`.
///
/// # Errors
///
/// Fails if the firmware cannot be built or emulated, or reports an error.
pub fn measure_flash_model(model: &[u8], queries: &[f32]) -> Result<Counts> {
    run_measurement(&[Section::new(*b"MODL", model), Section::new(*b"ASKS", queries)])
}

fn run_measurement(job: &[Section]) -> Result<Counts> {
    let mut file = Vec::new();
    container::write(job, |bytes| file.write_all(bytes))?;
    let image = Image::build(Board::L475, "measure", &file)?;
    let mut board = Emulator::start(&image, &["-icount", "shift=10,sleep=off"])?;
    let mut counts = Counts::new();
    loop {
        let line = board.read_reply()?;
        match line.split_once(' ').with_context(|| format!("not a count: {line}"))? {
            ("done", _) => return Ok(counts),
            (name, count) => counts.entry(name.into()).or_default().push(count.parse()?),
        }
    }
}
