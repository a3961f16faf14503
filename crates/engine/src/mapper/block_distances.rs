//! Reduced distances from a block of rows to the sample.

use std::ops::Range;

use isofold_core::Norm;

use crate::data::Matrix;
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::metric::Metric;
use crate::simd::{LANES, PackedMatrix, dot, reduced_distance, vectorized};

/// The rows that one thread compares with each tile while that tile is in the cache.
pub const ROWS_PER_BLOCK: usize = 3 * LANES;
/// Keeps the products of one block in the cache until they are read.
const TILES_PER_GROUP: usize = 8;
/// From this feature count, dot products give Euclidean distances faster than differences do.
const MIN_DOT_PRODUCT_FEATURES: usize = 16;
/// A squared distance below this fraction of a row's squared norm has lost digits to cancellation.
const CANCELLATION_RATIO: f32 = 1.0 / 32.0;

/// Computes reduced distances to the rows of `points`, the targets, with the faster kernel.
pub struct BlockDistances<'a> {
    points: &'a Matrix<f32>,
    metric: Metric,
    kernel: Kernel,
}

#[expect(clippy::large_enum_variant, reason = "a block of rows has one")]
enum Kernel {
    DotProducts(PackedMatrix<f32>),
    Differences(PairwiseDistances<f32>),
}

impl<'a> BlockDistances<'a> {
    pub fn new(points: &'a Matrix<f32>, metric: Metric) -> Self {
        let feature_count = points.width();
        let kernel = if !points.is_sparse()
            && metric.norm() == Norm::Euclidean
            && feature_count >= MIN_DOT_PRODUCT_FEATURES
        {
            Kernel::DotProducts(PackedMatrix::distances_to(
                feature_count,
                points.values().chunks(feature_count),
            ))
        } else {
            let source = DistanceSource::new(points, metric);
            Kernel::Differences(PairwiseDistances::new_reduced(source, points.row_indices()))
        };
        Self { points, metric, kernel }
    }

    /// Writes the distances from the rows of `queries` in `range` to the first `stride` targets.
    /// `output` has shape `(range.len(), stride)`, and `stride` is a multiple of [`LANES`]. Values
    /// past the last target are unspecified.
    pub fn compute(
        &self,
        queries: &Matrix<f32>,
        range: Range<usize>,
        output: &mut [f32],
        stride: usize,
    ) {
        let rows: Vec<_> = range.map(|row| queries.row(row as u32)).collect();
        match &self.kernel {
            Kernel::DotProducts(packed) => {
                self.compute_by_dot_products(packed, &rows, output, stride)
            }
            Kernel::Differences(pairwise) => {
                let source = DistanceSource::new(self.points, self.metric);
                pairwise.compute(source, &rows, 0..stride / LANES, output.as_chunks_mut().0);
            }
        }
    }

    /// Recomputes the smallest distances from differences, since they decide the first merges.
    fn compute_by_dot_products(
        &self,
        packed: &PackedMatrix<f32>,
        rows: &[&[f32]],
        output: &mut [f32],
        stride: usize,
    ) {
        let squared_norms: Vec<_> =
            rows.iter().map(|row| vectorized!(simd => dot(simd, row, row))).collect();
        let (mut scratch, tile_count) = (Vec::new(), stride / LANES);
        for first_tile in (0..tile_count).step_by(TILES_PER_GROUP) {
            let group_size = TILES_PER_GROUP.min(tile_count - first_tile);
            let partial = packed
                .apply(first_tile..first_tile + group_size, rows, &mut scratch)
                .chunks(group_size * LANES);
            for (((row, &squared_norm), partial), output) in
                rows.iter().zip(&squared_norms).zip(partial).zip(output.chunks_mut(stride))
            {
                let output = &mut output[first_tile * LANES..][..group_size * LANES];
                vectorized!(simd => {
                    let mut has_cancellation = false;
                    for (output, &partial) in output.iter_mut().zip(partial) {
                        *output = partial + squared_norm;
                        has_cancellation |= *output < squared_norm * CANCELLATION_RATIO;
                    }
                    if has_cancellation {
                        for (target, output) in (first_tile * LANES..).zip(output) {
                            if *output < squared_norm * CANCELLATION_RATIO {
                                *output = reduced_distance(simd, Norm::Euclidean, row, self.points.row(target as u32));
                            }
                        }
                    }
                });
            }
        }
    }
}
