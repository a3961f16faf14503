//! Solver options, which change an embedding only within rounding or a stated tolerance.

/// How Isomap's shortest paths and eigenvectors are computed. It is not saved with a model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Solver {
    /// Compute the shortest paths by Floyd-Warshall, in cubic time. Every row must be a landmark.
    pub floyd_warshall: bool,
    /// The maximum residual of an eigenpair, relative to the largest eigenvalue. A value below the
    /// rounding error of the model's precision is raised to that error.
    pub tolerance: f64,
    /// The number of matrix products after which the eigensolver fails with
    /// [`Error::NoConvergence`](crate::Error::NoConvergence).
    pub max_products: Option<usize>,
}
