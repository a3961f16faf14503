//! Where the distances between training rows come from.

use super::coefficient::Coefficient;
use super::sparse_pair::compute_sparse_reduced;
use crate::data::Matrix;
use crate::metric::Metric;
use crate::simd::{Scalar, reduced_distance, vectorized};

/// Scaled training rows, and the way to get the distances between them.
#[derive(Clone, Copy)]
pub enum DistanceSource<'a, T> {
    /// Dense feature vectors of shape `(sample_count, feature_count)`, under a metric with a norm.
    Dense { points: &'a Matrix<T>, metric: Metric },
    /// Feature vectors that no spatial index serves: they are sparse, or the metric has no norm.
    Exhaustive { points: &'a Matrix<T>, metric: Metric },
    /// Distances of shape `(sample_count, sample_count)`. One that is infinite or absent is unknown.
    Precomputed(&'a Matrix<T>),
}

impl<'a, T: Scalar> DistanceSource<'a, T> {
    pub fn new(points: &'a Matrix<T>, metric: Metric) -> Self {
        if !metric.has_features() {
            Self::Precomputed(points)
        } else if points.is_sparse() || !metric.has_norm() {
            Self::Exhaustive { points, metric }
        } else {
            Self::Dense { points, metric }
        }
    }

    pub fn points(self) -> &'a Matrix<T> {
        match self {
            Self::Dense { points, .. }
            | Self::Exhaustive { points, .. }
            | Self::Precomputed(points) => points,
        }
    }

    pub fn metric(self) -> Metric {
        match self {
            Self::Dense { metric, .. } | Self::Exhaustive { metric, .. } => metric,
            Self::Precomputed(_) => Metric::Precomputed,
        }
    }

    /// The number of training rows.
    pub fn len(self) -> usize {
        self.points().len()
    }

    /// Whether a distance can be unknown.
    pub fn may_be_incomplete(self) -> bool {
        matches!(self, Self::Precomputed(_))
    }

    /// The reduced distance from `query`, a scaled row, to the training row `row_index`.
    pub fn compute_reduced(self, query: &[T], row_index: u32) -> T {
        match self {
            Self::Dense { points, metric } => {
                vectorized!(simd => reduced_distance(simd, metric.norm(), query, points.row(row_index)))
            }
            Self::Exhaustive { points, metric } => match Coefficient::from_metric(metric) {
                Some(coefficient) if !points.is_sparse() => {
                    coefficient.compute_pair(query, points.row(row_index))
                }
                _ => compute_sparse_reduced(metric, points.width(), [query, points.row(row_index)]),
            },
            Self::Precomputed(matrix) => {
                matrix.find_stored(query, row_index as usize).unwrap_or(T::infinity())
            }
        }
    }

    /// The distance between two training rows; infinity if it is unknown.
    pub fn compute_distance(self, a: u32, b: u32) -> T {
        let reduced = self.compute_reduced(self.points().row(a), b);
        match self {
            // Either triangle of the matrix may hold the distance.
            Self::Precomputed(matrix) => reduced.min(self.compute_reduced(matrix.row(b), a)),
            _ => self.metric().reduced_to_distance(reduced),
        }
    }
}
