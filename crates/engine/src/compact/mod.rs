//! Compact models for boards. The core transforms rows with them, on the host as on a board.

mod build;
mod calibrate;
mod centroids;
mod distillation;
mod linear;
mod model;
mod prototypes;
mod quantize;
mod refine;
mod strategy;
mod target;

pub use build::build_compact_model;
pub use distillation::select_inliers;
pub use model::{CompactInfo, OwnedCompactModel};
pub use target::{ExportTarget, ModelSchema};
