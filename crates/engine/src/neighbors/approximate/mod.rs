//! An approximate index for many high-dimensional rows.
//!
//! A query scans the inverted lists of its nearest centroids in 8-bit codes, expands the best
//! candidates through a neighbor graph, and reranks a few of them by their exact distances.

mod all_pairs;
mod build;
mod calibrate;
mod codes;
mod encoder;
mod index;
mod pool;
mod refine;
mod scan;
mod search;
#[cfg(test)]
mod tests;

pub use build::{ApproximateFit, fit_approximate_index};
pub use index::ApproximateIndex;
