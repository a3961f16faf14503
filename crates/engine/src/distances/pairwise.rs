//! Distances from many rows to many.

use std::array;
use std::ops::Range;

use isofold_core::Norm;
use rayon::prelude::*;

use super::coefficient::Coefficient;
use super::inverted::InvertedIndex;
use super::source::DistanceSource;
use super::tile::{Finalizer, Tile};
use crate::data::matrix::rows_per_task;
use crate::simd::{LANES, Lanes, Scalar, vectorized};

/// Computes the distances to some training rows, the targets, in tiles of [`LANES`].
///
/// It uses differences rather than dot products, so small distances keep their precision.
pub struct PairwiseDistances<T> {
    targets: Vec<u32>,
    finalizer: Finalizer,
    /// Shape `(tile_count, feature_count, LANES)`. Empty if pairs must be computed one at a time.
    tiles: Vec<Lanes<T>>,
    /// The targets, if they are sparse.
    inverted_index: Option<InvertedIndex<T>>,
}

impl<T: Scalar> PairwiseDistances<T> {
    /// `targets` holds indices into `source`.
    pub fn new(source: DistanceSource<T>, targets: Vec<u32>) -> Self {
        let finalizer = match source.metric() {
            metric if metric.is_half_square() => Finalizer::Halve,
            metric if metric.norm() == Norm::Euclidean => Finalizer::SquareRoot,
            _ => Finalizer::Identity,
        };
        Self { finalizer, ..Self::new_reduced(source, targets) }
    }

    /// The same as [`Self::new`], for reduced distances.
    pub fn new_reduced(source: DistanceSource<T>, targets: Vec<u32>) -> Self {
        let (points, metric, finalizer) = (source.points(), source.metric(), Finalizer::Identity);
        let mut pairwise = Self { targets, finalizer, tiles: Vec::new(), inverted_index: None };
        if metric.has_features() && points.is_sparse() {
            pairwise.inverted_index = InvertedIndex::new(points, &pairwise.targets, metric);
        } else if metric.has_features() && !matches!(metric.norm(), Norm::Minkowski(_)) {
            let feature_count = points.width();
            let mut tiles = vec![[T::zero(); LANES]; pairwise.tile_range().len() * feature_count];
            let chunks = tiles.par_chunks_mut(feature_count).enumerate();
            chunks.with_min_len(rows_per_task(LANES * feature_count)).for_each(|(index, tile)| {
                let rows = pairwise.get_tile_targets(index).map(|target| points.row(target));
                for (feature, lanes) in tile.iter_mut().enumerate() {
                    *lanes = rows.map(|row| row[feature]);
                }
            });
            pairwise.tiles = tiles;
        }
        pairwise
    }

    pub fn targets(&self) -> &[u32] {
        &self.targets
    }

    pub fn tile_range(&self) -> Range<usize> {
        0..self.targets.len().div_ceil(LANES)
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.tiles[..])
            + size_of_val(&self.targets[..])
            + self.inverted_index.as_ref().map_or(0, InvertedIndex::memory_bytes)
    }

    /// The last target pads the last tile.
    fn get_tile_targets(&self, tile_index: usize) -> Lanes<u32> {
        array::from_fn(|lane| self.targets[(tile_index * LANES + lane).min(self.targets.len() - 1)])
    }

    /// Writes the distances from `rows` to the targets in `tile_range`. `output` has shape
    /// `(rows.len(), tile_range.len())`, and `source` is the one given to the constructor.
    pub fn compute(
        &self,
        source: DistanceSource<T>,
        rows: &[&[T]],
        tile_range: Range<usize>,
        output: &mut [Lanes<T>],
    ) {
        let (stride, feature_count) = (tile_range.len(), source.points().width());
        if let Some(index) = &self.inverted_index {
            for (row, output) in rows.iter().zip(output.chunks_mut(stride.max(1))) {
                self.compute_sparse_row(source, index, row, tile_range.clone(), output);
            }
            return;
        }
        for (offset, tile_index) in tile_range.enumerate() {
            let output = &mut output[offset..];
            if self.tiles.is_empty() {
                // These distances are their own reduced form, so they need no finalizer.
                let targets = self.get_tile_targets(tile_index);
                for (row, output) in rows.iter().zip(output.iter_mut().step_by(stride)) {
                    *output = targets.map(|target| source.compute_reduced(row, target));
                }
            } else {
                let features = &self.tiles[tile_index * feature_count..][..feature_count];
                if let Some(coefficient) = Coefficient::from_metric(source.metric()) {
                    coefficient.compute_tile(features, rows, output, stride);
                    continue;
                }
                let tile =
                    Tile { features, norm: source.metric().norm(), finalizer: self.finalizer };
                tile.compute_distances(rows, output, stride);
            }
        }
    }

    fn compute_sparse_row(
        &self,
        source: DistanceSource<T>,
        index: &InvertedIndex<T>,
        row: &[T],
        tile_range: Range<usize>,
        output: &mut [Lanes<T>],
    ) {
        let mut query = index.create_query(row);
        index.sum_corrections(&mut query, tile_range.clone(), output);
        for (tile_index, tile) in tile_range.zip(output) {
            *tile = vectorized!(_ => index.estimate_reduced(&query, tile_index, tile));
            for (distance, target) in tile.iter_mut().zip(self.get_tile_targets(tile_index)) {
                if distance.is_nan() {
                    *distance = source.compute_reduced(row, target);
                }
                if !matches!(self.finalizer, Finalizer::Identity) {
                    *distance = source.metric().reduced_to_distance(*distance);
                }
            }
        }
    }

    /// The same as [`Self::compute`], from the training rows at `row_indices`.
    pub fn compute_from_training_rows(
        &self,
        source: DistanceSource<T>,
        row_indices: &[u32],
        tile_range: Range<usize>,
        output: &mut [Lanes<T>],
    ) {
        let rows: Vec<_> = row_indices.iter().map(|&index| source.points().row(index)).collect();
        self.compute(source, &rows, tile_range.clone(), output);
        let DistanceSource::Precomputed(matrix) = source else { return };
        // Either triangle of the matrix may hold a distance.
        for (offset, tile_index) in tile_range.clone().enumerate() {
            for (lane, target) in self.get_tile_targets(tile_index).into_iter().enumerate() {
                let transposed = matrix.row(target);
                for (&row, output) in row_indices.iter().zip(output.chunks_mut(tile_range.len())) {
                    let slot = &mut output[offset][lane];
                    *slot = if row == target {
                        T::zero()
                    } else {
                        slot.min(source.compute_reduced(transposed, row))
                    };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::Metric;
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    fn assert_matches_scalar_norm<T: Scalar>() {
        use Metric::*;
        let (points, rows) = (generate_gaussian::<T>(45, 19, 1), [3, 44, 0, 17, 9, 21]);
        for metric in [Euclidean, Manhattan, Chebyshev, OneMinusCosine, Minkowski(2.3)] {
            let source = DistanceSource::new(&points, metric);
            let pairwise = PairwiseDistances::new(source, points.row_indices());
            let mut output = vec![[T::zero(); LANES]; 2 * rows.len()];
            pairwise.compute_from_training_rows(source, &rows, pairwise.tile_range(), &mut output);
            for (&row, distances) in rows.iter().zip(output.chunks(2)) {
                for (target, &actual) in (0..45).zip(distances.as_flattened()) {
                    let reduced = metric.norm().reduced(points.row(row), points.row(target));
                    let expected = metric.reduced_to_distance(reduced);
                    let tolerance = T::from_f64(20.0) * T::epsilon() * actual;
                    assert!((actual - expected).abs() <= tolerance, "{metric}");
                }
            }
        }
    }

    #[test]
    fn pairwise_distances_match_the_scalar_norm_on_every_backend() {
        run_on_every_backend(assert_matches_scalar_norm::<f32>);
        run_on_every_backend(assert_matches_scalar_norm::<f64>);
    }
}
