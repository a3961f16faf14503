//! The leading principal axes of a subsample, onto which an index projects wide rows.

use std::ops::Range;

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::data::Matrix;
use crate::linalg::eigen::orthonormalize;
use crate::random::sample_items;
use crate::simd::{LANES, Scalar};

/// A block of axes that explains less than this fraction ends the iteration, as the spectrum is flat,
/// unless it explains the second fraction of what remains.
const MIN_VARIANCE_GAIN: f64 = 0.015;
const MIN_REMAINDER_GAIN: f64 = 0.1;
/// Explained variance is measured on held-out rows, because the subsample overestimates it.
const VALIDATION_ROW_COUNT: usize = 128;
/// Rows per parallel matrix product. Fixed, so that sums do not depend on the thread count.
const ROWS_PER_PRODUCT: usize = 256;
/// With fewer rows, computing the axes costs more than it saves.
const MIN_ROW_COUNT: usize = 3000;
/// Axes come in blocks of `LANES`, and a sketch must be much shorter than its row.
const MIN_FEATURE_COUNT: usize = 3 * LANES;
/// Longer sketches save too little over comparing the rows.
const MAX_AXES_PER_8_FEATURES: usize = 3;
/// With fewer samples, the axes overfit the subsample.
const MIN_SAMPLES_PER_AXIS: usize = 4;
/// One row in this many is sampled, so the axes cost a small fraction of the search.
const SUBSAMPLE_RATIO: usize = 16;
/// Smaller subsamples give noisy axes.
const MIN_SAMPLE_COUNT: usize = 512;
/// Larger subsamples barely improve the axes.
const MAX_SAMPLE_COUNT: usize = 2048;
/// Any orthonormal axes give a valid bound, so they need not converge.
const POWER_ITERATION_COUNT: usize = 2;

/// Computes orthonormal principal axes by block subspace iteration, row-major with shape
/// (axis_count, feature_count). Axes are added until they explain the end of `variance_fractions`,
/// and none are returned if they cannot explain its start.
pub fn compute_principal_axes<T: Scalar>(
    points: &Matrix<T>,
    members: &[u32],
    variance_fractions: Range<f64>,
) -> Vec<T> {
    let feature_count = points.width();
    if members.len() < MIN_ROW_COUNT || feature_count < MIN_FEATURE_COUNT {
        return Vec::new();
    }
    let rows = sample_items(
        members,
        (members.len() / SUBSAMPLE_RATIO).clamp(MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT)
            + VALIDATION_ROW_COUNT,
        "sketch",
    );
    let gather = |rows: &[u32]| {
        let values =
            rows.iter().flat_map(|&row| points.row(row)).map(|value| value.as_f64() as f32);
        DMatrix::from_iterator(feature_count, rows.len(), values)
    };
    let (validation, rows) = rows.split_at(VALIDATION_ROW_COUNT);
    let validation = gather(validation).transpose();
    let chunks: Vec<_> = rows.par_chunks(ROWS_PER_PRODUCT).map(gather).collect();
    // `f32` suffices for the directions. The lower bound needs orthonormality, which uses `f64`.
    let multiply_scatter = |block: &DMatrix<f64>| -> DMatrix<f64> {
        let block = block.transpose().cast::<f32>();
        let terms = chunks.par_iter().map(|chunk| chunk * (&block * chunk).transpose());
        terms.collect::<Vec<_>>().into_iter().sum::<DMatrix<f32>>().cast()
    };

    let (mut axes, mut explained) = (DMatrix::zeros(feature_count, 0), 0.0);
    let max_axis_count =
        (feature_count * MAX_AXES_PER_8_FEATURES / 8).min(rows.len() / MIN_SAMPLES_PER_AXIS);
    while explained < variance_fractions.end && axes.ncols() + LANES <= max_axis_count {
        let mut block = orthonormalize(&axes, gather(&rows[axes.ncols()..][..LANES]).cast());
        for _ in 0..POWER_ITERATION_COUNT {
            block = orthonormalize(&axes, multiply_scatter(&block));
        }
        if block.ncols() == 0 {
            break;
        }
        let gain = f64::from(
            (&validation * block.clone().cast::<f32>()).norm_squared() / validation.norm_squared(),
        );
        explained += gain;
        axes.extend(block.column_iter());
        if gain < MIN_VARIANCE_GAIN.min(MIN_REMAINDER_GAIN * (1.0 - explained)) {
            break;
        }
    }
    if explained >= variance_fractions.start {
        axes.iter().map(|&value| T::from_f64(value)).collect()
    } else {
        Vec::new()
    }
}
