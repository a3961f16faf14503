//! Compares new rows with the training rows: labels, the anomaly threshold and feature moments.

pub mod blocks;
pub mod classifier;
pub mod moments;
mod scorer;
mod threshold;

pub use scorer::Scorer;
pub use threshold::{COVERAGE, select_threshold};
