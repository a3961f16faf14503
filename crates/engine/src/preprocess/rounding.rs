//! Rounds a large training set to a 16-bit grid, which halves its size in a model file.

use rayon::prelude::*;

use crate::data::Matrix;
use crate::data::matrix::rows_per_task;
use crate::distances::{DistanceSource, SubsampleGeometry};
use crate::metric::Metric;
use crate::simd::{Scalar, vectorized};

/// A smaller training set is not worth changing, and its fit may become exact.
const MIN_ROW_COUNT: usize = 15_001;
/// Fewer features take a small part of a model.
const MIN_FEATURE_COUNT: usize = 32;
/// The limit on the rounding error of a row, as a fraction of the distance between nearby rows.
const MAX_RELATIVE_ERROR: f64 = 1e-3;
/// 2⁻¹⁰⁰, the step of a constant feature. Its multiples are normal numbers in `f32`.
const MIN_STEP: f64 = 1.0 / (1_u128 << 100) as f64;
/// 1.5 x 2⁵², around which consecutive `f64` values differ by 1.
const ROUNDING_OFFSET: f64 = (3_u64 << 51) as f64;

/// For each feature, the multiples of a power of two. A feature on a small scale thus keeps its 16
/// bits, which the inverse transform and imputation need.
#[derive(Clone)]
pub struct RowGrid {
    pub steps: Vec<f64>,
}

impl RowGrid {
    /// The finest grid on which `points` fit in `i16`, unless that is too coarse for them, as it is
    /// beside an outlier or between distant clusters.
    pub fn select<T: Scalar>(points: &Matrix<T>) -> Option<Self> {
        if points.is_sparse() || points.len() < MIN_ROW_COUNT || points.width() < MIN_FEATURE_COUNT
        {
            return None;
        }
        let to_step =
            |max: T| (max.as_f64() / f64::from(i16::MAX)).log2().ceil().exp2().max(MIN_STEP);
        let steps: Vec<_> = compute_max_magnitudes(points).into_iter().map(to_step).collect();
        let source = DistanceSource::new(points, Metric::Euclidean);
        let distance =
            SubsampleGeometry::new(source, &points.row_indices()).compute_nearest_distance()?;
        // A uniform error has a variance of 1/12 of the squared step.
        let error = (steps.iter().map(|step| step * step).sum::<f64>() / 12.0).sqrt();
        (error <= MAX_RELATIVE_ERROR * distance).then_some(Self { steps })
    }

    /// Moves each value to the nearest multiple of its step.
    pub fn round<T: Scalar>(&self, points: &mut Matrix<T>) {
        let width = self.steps.len();
        points.values_mut().par_chunks_mut(rows_per_task(width) * width).for_each(|values| {
            vectorized!(_ => for row in values.chunks_mut(width) {
                for (value, step) in row.iter_mut().zip(&self.steps) {
                    *value = T::from_f64(value.as_f64() + ROUNDING_OFFSET * step - ROUNDING_OFFSET * step);
                }
            });
        });
    }

    /// `points` must be rounded already.
    pub fn to_levels<T: Scalar>(&self, points: &Matrix<T>) -> Vec<i16> {
        let (mut levels, width) = (bytemuck::zeroed_vec(points.values().len()), points.width());
        levels.par_chunks_mut(width).enumerate().with_min_len(rows_per_task(width)).for_each(|(index, levels)| {
            vectorized!(_ => for ((level, value), step) in levels.iter_mut().zip(points.row(index as u32)).zip(&self.steps) {
                *level = (value.as_f64() + ROUNDING_OFFSET * step).to_bits() as i16;
            });
        });
        levels
    }
}

/// The largest absolute value of each feature.
fn compute_max_magnitudes<T: Scalar>(points: &Matrix<T>) -> Vec<T> {
    let width = points.width();
    let fold_rows = |values: &[T]| {
        let mut maxima = vec![T::zero(); width];
        vectorized!(_ => for row in values.chunks(width) {
            maxima.iter_mut().zip(row).for_each(|(max, value)| *max = max.max(value.abs()));
        });
        maxima
    };
    let tasks = points.values().par_chunks(width * points.len().isqrt()).map(fold_rows);
    fold_rows(&tasks.collect::<Vec<_>>().concat())
}
