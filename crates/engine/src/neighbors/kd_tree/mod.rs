//! A k-d tree that searches one query in each SIMD lane.

mod search;
mod shared;
mod top_k;
mod tree;

pub use tree::{KdTree, MAX_FEATURE_COUNT, sort_spatially};
