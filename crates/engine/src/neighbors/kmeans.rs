//! The coarse quantizer of an inverted file: k-means on a subsample.

use rayon::prelude::*;

use super::counting_sort::sort_by_keys;
use super::kd_tree::sort_spatially;
use crate::data::Matrix;
use crate::error::Result;
use crate::random::sample_indices;
use crate::simd::{Scalar, vectorized};

/// The k-means subsample grows with the centroid count, not with the row count.
const SAMPLES_PER_CENTROID: usize = 48;
/// Lists need only be compact, so k-means stops before convergence.
const ITERATION_COUNT: usize = 4;
/// Shorter lists do not amortize the fixed cost of a scan.
const MIN_MEAN_LIST_LEN: usize = 200;

/// Keeps a centroid-by-centroid matrix linear in `row_count`.
pub fn get_max_centroid_count(row_count: usize) -> usize {
    2 * row_count.isqrt()
}

pub fn count_centroids(row_count: usize) -> usize {
    (row_count / MIN_MEAN_LIST_LEN).min(get_max_centroid_count(row_count))
}

/// `assign_rows` returns the index of the nearest centroid of each row at the given indices.
pub fn train_centroids<'a, T: Scalar>(
    row_count: usize,
    centroid_count: usize,
    get_row: impl Fn(u32) -> &'a [T] + Sync,
    assign_rows: impl Fn(&Matrix<T>, &[u32]) -> Result<Vec<u32>>,
) -> Result<Matrix<T>> {
    let sample = sample_indices(row_count, centroid_count * SAMPLES_PER_CENTROID, 0, "centres");
    let width = get_row(0).len();
    let mut centroids = Matrix::from_fn(centroid_count, width, |index, centroid| {
        centroid.copy_from_slice(get_row(sample[index]))
    })?;
    for _ in 0..ITERATION_COUNT {
        let mut assignments = assign_rows(&centroids, &sample)?;
        let members = sort_by_keys(&sample, &assignments, centroid_count);
        assignments.par_sort_unstable();
        let find_start = |index| assignments.partition_point(|&other| (other as usize) < index);
        let mut means = centroids.values().to_vec();
        means.par_chunks_mut(width).enumerate().for_each(|(index, means)| vectorized!(_ => {
            for (count, &row) in (1_u32..).zip(&members[find_start(index)..find_start(index + 1)]) {
                let weight = T::from_f64(1.0 / f64::from(count));
                means.iter_mut().zip(get_row(row)).for_each(|(mean, &value)| *mean += (value - *mean) * weight);
            }
        }));
        centroids = Matrix::from_vec(means, width);
    }
    // A spatial order stores nearby lists, which the same queries probe, close together in memory.
    let mut order = centroids.row_indices();
    sort_spatially(&centroids, &mut order, 1);
    centroids.select_rows(&order)
}
