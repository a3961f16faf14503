//! Shortest paths from many sources, written into a
//! [`LandmarkDistances`](crate::decomposition::LandmarkDistances).
//!
//! Each algorithm relaxes edges until no distance can fall. Rounded addition is monotonic, so the
//! result is bit-identical to Dijkstra's, whatever the order of the relaxations.

mod fill;
mod floyd_warshall;
mod frontier;
mod sweep;

pub use fill::{append_landmarks, compute_all_pairs, select_rounding_step};
pub use floyd_warshall::run_floyd_warshall;
