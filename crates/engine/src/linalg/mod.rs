//! Dense linear algebra and order statistics.

pub mod barycentric;
pub mod covariance;
pub mod dense;
pub mod eigen;
mod products;
pub mod quantile;
pub mod ranges;
mod tridiagonal;
