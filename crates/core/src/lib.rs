//! Isomap without an operating system or a heap.
//!
//! The algorithms here work on slices that the caller owns, so the same code serves a `static` on
//! a sensor board and the vectors of the host's engine. Firmware starts from one of these types:
//!
//! - [`Isomap`] collects rows, fits a model on the device, and transforms new rows.
//! - [`compact::CompactModel`] transforms rows with a model from `isofold export`, without
//!   copying it.
//! - [`sensor::Stream`] takes raw readings for such a model, and adds labels and anomaly scores.
//! - [`Learner`] fits such a model to windows of readings, on the device.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod compact;
pub mod container;
pub mod dijkstra;
mod error;
mod fixed;
mod norm;
mod real;
pub mod sensor;
mod sqrt;
mod top_k;
mod unroll;
pub mod window;

pub use error::Error;
pub use fixed::{FitSummary, Isomap, Learner, LearnerConfig, ModelFile, Point, workspace};
pub use norm::Norm;
pub use real::Real;
pub use sqrt::sqrt;
pub use top_k::{Neighbor, TopK};
