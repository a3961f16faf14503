//! An inverted-file (IVF) index for high-dimensional rows.

mod assign;
mod calibrate;
mod quantizer;
mod scanner;
mod search;
mod sketch;
mod storage;

pub use calibrate::calibrate_recall;
#[cfg(test)]
pub use storage::PruningFactors;
pub use storage::{IvfIndex, IvfParams};
