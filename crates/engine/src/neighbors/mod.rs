//! Nearest-neighbor search: a k-d tree for few features, an inverted file or an approximate index for many, and a scan for
//! precomputed distances.

mod approximate;
mod counting_sort;
mod exhaustive;
#[cfg(test)]
mod exhaustive_tests;
mod index;
mod ivf;
mod kd_tree;
mod kmeans;
mod lazy;
mod lists;
mod precomputed;
mod principal_axes;
mod query;
#[cfg(test)]
mod tests;

pub use index::{IndexFit, NeighborIndex};
pub use kd_tree::sort_spatially;
pub use lazy::LazyIndex;
pub use lists::{NeighborLists, compare_neighbors};
pub use query::NeighborQuery;
