//! Undoes a model's alignment, its method and its scaling.

use rayon::prelude::*;

use super::interpolator::{Interpolator, add_weighted_rows};
use crate::data::matrix::rows_per_task;
use crate::data::{Matrix, Rows};
use crate::decomposition::LinearProjection;
use crate::error::Result;
use crate::full_model::FullModel;
use crate::linalg::barycentric::sum_products;
use crate::methods::AnyMethodModel;
use crate::metric::Metric;
use crate::preprocess::scaler::MAX_SCALED_VALUE;
use crate::simd::Scalar;

/// What the inverse transform of a model needs besides the model.
pub enum Inverse {
    /// The model is a projection onto orthonormal axes.
    Linear,
    Interpolated(Box<Interpolator>),
}

impl Inverse {
    pub fn new<T: Scalar>(model: &FullModel<T>) -> Result<Self> {
        if get_projection(model).is_some() {
            return Ok(Self::Linear);
        }
        let coordinates = Matrix::from_vec(model.coordinates.clone(), model.dims);
        Ok(Self::Interpolated(Interpolator::new(coordinates, &model.training_set.points)?.into()))
    }

    /// Returns features in input units, of shape `(coordinates.len(), feature_count)`. `self` must
    /// come from `model`, and `coordinates` must be finite.
    pub fn apply<T: Scalar>(&self, model: &FullModel<T>, coordinates: Rows) -> Result<Vec<f64>> {
        let (scaler, points) = (&model.scaler, unalign_and_scale(model, coordinates)?);
        let width = scaler.scales.len();
        let mut values = match (self, get_projection(model)) {
            (Self::Interpolated(interpolator), _) => {
                interpolator.interpolate(&model.training_set.points, &points)?
            }
            (Self::Linear, projection) => reconstruct(projection.expect("it is linear"), &points),
        };
        values.par_chunks_mut(width).with_min_len(rows_per_task(width)).for_each(|row| {
            row.iter_mut().zip(&scaler.offsets).for_each(|(value, offset)| *value += offset);
            if scaler.metric == Metric::Correlation {
                // Sparse training rows are not centered.
                let mean = row.iter().sum::<f64>() / width as f64;
                row.iter_mut().for_each(|value| *value -= mean);
            }
            // A mean of unit vectors is shorter than they are.
            let norm = (scaler.metric.is_angular() && !matches!(self, Self::Linear))
                .then(|| sum_products(row, row).sqrt());
            let norm = norm.filter(|norm| norm.is_normal()).unwrap_or(1.0);
            row.iter_mut().zip(&scaler.scales).for_each(|(value, scale)| *value /= scale * norm);
        });
        Ok(values)
    }
}

/// The projection of a model that stores no rows.
pub fn get_projection<T>(model: &FullModel<T>) -> Option<&LinearProjection<T>> {
    if let AnyMethodModel::Pca(pca) = &model.method_model { Some(&pca.projection) } else { None }
}

fn unalign_and_scale<T>(model: &FullModel<T>, coordinates: Rows) -> Result<Matrix<f64>> {
    let (dims, alignment, unit) = (model.dims, &model.alignment, model.scaler.unit);
    Matrix::from_fn(coordinates.len(), dims, |row, point: &mut [f64]| {
        for (axis, slot) in point.iter_mut().enumerate() {
            // The inverse of a rotation is its transpose.
            let terms = (alignment.chunks(dims + 1).enumerate()).map(|(output, weights)| {
                weights[axis] * (coordinates.get(row, output) - weights[dims])
            });
            let value = if alignment.is_empty() { coordinates.get(row, axis) } else { terms.sum() };
            *slot = (value / unit).clamp(-MAX_SCALED_VALUE, MAX_SCALED_VALUE);
        }
    })
}

fn reconstruct<T: Scalar>(projection: &LinearProjection<T>, points: &Matrix<f64>) -> Vec<f64> {
    let width = projection.center.len();
    let basis = Matrix::from_vec([&projection.axes[..], &projection.center].concat(), width);
    let mut values = vec![0.0; points.len() * width];
    let rows = values.par_chunks_mut(width).zip(points.values().par_chunks(points.width()));
    rows.with_min_len(rows_per_task(width)).for_each(|(row, point)| {
        add_weighted_rows(row, &basis, point.iter().copied().chain([1.0]).zip(0..));
    });
    values
}
