//! Local kriging of the training rows over their coordinates.
//!
//! A feature is modeled as a linear trend, plus a term whose variogram is the distance, plus noise
//! of a variance called the nugget.

use isofold_core::Neighbor;

use crate::data::matrix::iter_sparse_row;
use crate::data::{Matrix, Queries};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::linalg::barycentric::{solve_with_ridge, sum_products};
use crate::linalg::ranges::{FeatureRange, compute_feature_ranges};
use crate::metric::Metric;
use crate::neighbors::{NeighborIndex, NeighborQuery};
use crate::random;
use crate::simd::{Scalar, vectorized};

/// The nearer rows screen the others, so more would change little. The time grows with its cube.
const NEIGHBOR_COUNT: usize = 24;
/// From interpolation, which suits a smooth manifold, to a mean, which suits an embedding that omits
/// much of the variance. The unit is the variogram at the neighbors' RMS distance.
const NUGGETS: [f64; 6] = [0.005, 0.03, 0.1, 0.3, 1.0, 5.0];
/// Enough rows to rank nuggets whose errors differ by a few percent.
const VALIDATION_ROW_COUNT: usize = 512;

/// An index over the coordinates of the training rows.
pub struct Interpolator {
    coordinates: Matrix<f64>,
    index: NeighborIndex<f64>,
    ranges: Vec<FeatureRange>,
    nugget: f64,
}

impl Interpolator {
    /// Selects the nugget that best predicts some of `training_rows` from the others.
    pub fn new<T: Scalar>(coordinates: Matrix<f64>, training_rows: &Matrix<T>) -> Result<Self> {
        let source = DistanceSource::new(&coordinates, Metric::Euclidean);
        let index = NeighborIndex::new(source, coordinates.row_indices())?;
        let indices = &random::sample_indices(coordinates.len(), VALIDATION_ROW_COUNT, 0, "nugget");
        let queries = Queries { matrix: &coordinates, indices };
        let query = NeighborQuery::Knn(NEIGHBOR_COUNT + 1);
        let blocks = index.search(source, queries, query, |indices, lists| {
            let (mut kriging, mut errors) = (Kriging::default(), [0.0; NUGGETS.len()]);
            for (&row, neighbors) in indices.iter().zip(lists.iter()) {
                // The row and its duplicates would predict it exactly.
                let neighbors = &neighbors[neighbors.partition_point(|n| n.distance == 0.0)..];
                for (error, nugget) in errors.iter_mut().zip(NUGGETS) {
                    let weights =
                        kriging.solve(&coordinates, coordinates.row(row), neighbors, nugget);
                    let terms = weights.iter().copied().zip(neighbors.iter().map(|x| x.row));
                    let mut residual = vec![0.0; training_rows.width()];
                    add_weighted_rows(&mut residual, training_rows, terms.chain([(-1.0, row)]));
                    *error += sum_products(&residual, &residual).sqrt();
                }
            }
            Ok(errors)
        })?;
        let sum_errors = |index: usize| blocks.iter().map(|errors| errors[index]).sum::<f64>();
        let best = (0..NUGGETS.len()).min_by(|&a, &b| sum_errors(a).total_cmp(&sum_errors(b)));
        let (nugget, ranges) =
            (NUGGETS[best.unwrap_or_default()], compute_feature_ranges(training_rows));
        Ok(Self { coordinates, index, ranges, nugget })
    }

    /// Returns scaled rows for `points`, of shape `(points.len(), training_rows.width())`.
    pub fn interpolate<T: Scalar>(
        &self,
        training_rows: &Matrix<T>,
        points: &Matrix<f64>,
    ) -> Result<Vec<f64>> {
        let width = training_rows.width();
        let source = DistanceSource::new(&self.coordinates, Metric::Euclidean);
        let queries = Queries { matrix: points, indices: &points.row_indices() };
        let query = NeighborQuery::Knn(NEIGHBOR_COUNT);
        let blocks = self.index.search(source, queries, query, |indices, lists| {
            let (mut kriging, mut values) = (Kriging::default(), vec![0.0; indices.len() * width]);
            for ((&index, neighbors), row) in
                indices.iter().zip(lists.iter()).zip(values.chunks_mut(width))
            {
                let weights =
                    kriging.solve(&self.coordinates, points.row(index), neighbors, self.nugget);
                let terms = weights.iter().copied().zip(neighbors.iter().map(|x| x.row));
                add_weighted_rows(row, training_rows, terms);
                row.iter_mut().zip(&self.ranges).for_each(|(x, range)| *x = range.clamp(*x));
            }
            Ok((indices.to_vec(), values))
        })?;
        let mut output = vec![0.0; points.len() * width];
        for (indices, values) in blocks {
            for (&index, row) in indices.iter().zip(values.chunks(width)) {
                output[index as usize * width..][..width].copy_from_slice(row);
            }
        }
        Ok(output)
    }
}

/// `terms` yields a weight and an index into `rows`.
pub fn add_weighted_rows<T: Scalar>(
    sums: &mut [f64],
    rows: &Matrix<T>,
    terms: impl Iterator<Item = (f64, u32)>,
) {
    vectorized!(_ => {
        for (weight, index) in terms {
            let row = rows.row(index);
            if rows.is_sparse() {
                iter_sparse_row(row).for_each(|(column, x)| sums[column] += weight * x.as_f64());
            } else {
                sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += weight * x.as_f64());
            }
        }
    });
}

/// The buffers of one thread.
#[derive(Default)]
struct Kriging {
    /// Each neighbor minus the query, of shape `(dims, neighbor_count)`.
    differences: Vec<f64>,
    covariance: Vec<f64>,
    weights: Vec<f64>,
}

impl Kriging {
    /// Returns a weight for each of `neighbors`. They sum to 1.
    fn solve(
        &mut self,
        coordinates: &Matrix<f64>,
        point: &[f64],
        neighbors: &[Neighbor<f64>],
        nugget: f64,
    ) -> &[f64] {
        let count = neighbors.len();
        let mean_square = neighbors.iter().map(|n| n.distance.powi(2)).sum::<f64>() / count as f64;
        let scale = if mean_square.is_normal() { mean_square.sqrt().recip() } else { 0.0 };
        self.differences.clear();
        for (axis, center) in point.iter().enumerate() {
            let values = neighbors.iter().map(|neighbor| coordinates.row(neighbor.row)[axis]);
            self.differences.extend(values.map(|value| (value - center) * scale));
        }
        // The covariance of two neighbors' differences from the query's value.
        self.covariance.clear();
        self.covariance.resize(count * count, 0.0);
        self.weights.clear();
        self.weights.extend(neighbors.iter().map(|neighbor| neighbor.distance * scale));
        for (index, &a) in self.weights.iter().enumerate() {
            let row = &mut self.covariance[index * count..][..=index];
            for axis in self.differences.chunks_exact(count) {
                row.iter_mut().zip(axis).for_each(|(sum, x)| *sum += (x - axis[index]).powi(2));
            }
            for (slot, &b) in row.iter_mut().zip(&self.weights) {
                *slot = 0.5 * (a + b - slot.sqrt() + a * a + b * b - *slot);
            }
        }
        self.weights.fill(1.0);
        if count > 0 {
            solve_with_ridge(&mut self.covariance, nugget, &mut self.weights);
        }
        let total = self.weights.iter().sum::<f64>();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
        &self.weights
    }
}
