//! Models written by `isofold export`, read without copying.
//!
//! A model stores prototype rows at 8 bits per feature, and their 16-bit coordinates. A query's
//! coordinates are the mean of its nearest prototypes', weighted by inverse squared distance. A
//! model with extrapolation terms squares those weights, and adds a correction that is linear in
//! the query's offset from the prototypes. A linear model (PCA) stores its axes instead.

mod model;
mod sections;
mod tree;

pub use model::{CompactModel, Interpolation, MAX_FEATURES};
pub use sections::{Affine, CompactSections, MAX_LEVEL, QUANTIZATION_TAG, Quantization};
pub use tree::{LEAF_SIZE, NEIGHBOR_COUNT, Scratch, Split, build_kd_tree};
