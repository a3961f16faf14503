//! Procrustes analysis: comparing embeddings up to translation, rotation and reflection.

use nalgebra::{DMatrix, RowDVector};

/// Guarantees termination on non-finite input; finite input converges far sooner.
const MAX_SVD_ITERATIONS: usize = 100_000;

/// Returns the centered `points`, of shape `(sample_count, dims)`, and their mean.
fn center_points(points: &[f64], dims: usize) -> (DMatrix<f64>, RowDVector<f64>) {
    let mut points = DMatrix::from_row_slice(points.len() / dims, dims, points);
    let mean = points.row_mean();
    points.row_iter_mut().for_each(|mut row| row -= &mean);
    (points, mean)
}

/// SciPy's Procrustes disparity: the fraction of the variance of `a` that no translation, rotation,
/// reflection and scaling of `b` explains, from 0 (same shape) to 1.
///
/// # Panics
/// Unless both hold the same number of rows of `dims` coordinates.
pub fn disparity(a: &[f64], b: &[f64], dims: usize) -> f64 {
    match [a, b].map(|points| center_points(points, dims).0.try_normalize(0.0)) {
        [Some(a), Some(b)] => (1.0 - (a.transpose() * b).singular_values().sum().powi(2)).max(0.0),
        [None, None] => 0.0,
        _ => 1.0,
    }
}

/// The least-squares rigid transform from `source` to `target`, of shape `(dims, dims + 1)`: per
/// output dimension, the input weights and then the translation.
pub(crate) fn fit_rigid_transform(source: &[f64], target: &[f64], dims: usize) -> Vec<f64> {
    let [(source, source_mean), (target, target_mean)] =
        [source, target].map(|points| center_points(points, dims));
    let covariance = source.transpose() * target;
    let svd = covariance
        .try_normalize(0.0)
        .and_then(|matrix| matrix.try_svd(true, true, f64::EPSILON, MAX_SVD_ITERATIONS));
    let rotation = svd
        .and_then(|svd| Some(svd.u? * svd.v_t?))
        .unwrap_or_else(|| DMatrix::identity(dims, dims));
    let shift = target_mean - source_mean * &rotation;
    let mut transform = rotation.insert_row(dims, 0.0);
    transform.set_row(dims, &shift);
    transform.data.into()
}
