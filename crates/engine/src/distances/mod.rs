//! Distances between rows, whether computed from features or precomputed.

mod coefficient;
mod geometry;
mod inverted;
mod pairwise;
mod source;
mod sparse_pair;
mod tile;

pub use geometry::{SubsampleGeometry, estimate_dimension};
pub use inverted::{InvertedIndex, SparseQuery};
pub use pairwise::PairwiseDistances;
pub use source::DistanceSource;
