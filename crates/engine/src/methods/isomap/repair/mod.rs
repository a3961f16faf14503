//! Graph repairs, for data that breaks standard Isomap.
//!
//! [`select_graph`] evaluates a few alternatives to the standard graph, and accepts one only if its
//! residual variance is clearly lower.

mod auto_neighbors;
mod connected;
mod evaluator;
mod pruning;
mod selector;
mod smoothing;
mod suspects;
pub mod thresholds;

pub use auto_neighbors::select_neighbor_count;
pub use evaluator::{CandidateGraph, GraphEvaluator, embed_with_landmarks};
pub use selector::{SelectedGraph, is_locally_flat, select_graph};
pub use suspects::{Hubs, IsolatedRows, find_hubs, find_isolated_rows};
