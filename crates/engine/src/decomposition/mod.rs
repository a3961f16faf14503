//! Spectral decompositions, and the projections that they give.

pub mod classical;
mod gram;
mod landmark_distances;
mod landmark_projection;
pub mod linear;
mod sparse_linear;

pub use landmark_distances::LandmarkDistances;
pub use landmark_projection::LandmarkProjection;
pub use linear::{LinearProjection, PrincipalAxes};
