//! The public model type, and its file format.

mod completion;
mod completion_state;
mod drift;
mod file;
mod fitted;
mod info;
mod metadata;
mod predict;

pub use drift::{Drift, DriftAccumulator, FeatureShift, ScoreQuantiles};
pub use fitted::Model;
pub(crate) use fitted::ModelVariant;
pub use info::ModelInfo;
pub(crate) use metadata::ModelMetadata;
