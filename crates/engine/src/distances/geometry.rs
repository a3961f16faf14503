//! Statistics of the distances within a small subsample of the rows.

use isofold_core::Norm;

use super::pairwise::PairwiseDistances;
use super::source::DistanceSource;
use crate::linalg::quantile::median;
use crate::random::sample_items;
use crate::simd::{LANES, Scalar};

/// The subsample is as large as about this many operations allow, within [`SUBSAMPLE_LENS`].
const MAX_OPERATIONS: usize = 1 << 24;
const SUBSAMPLE_LENS: [usize; 2] = [96, 256];
/// The neighbors that estimate the dimension. More would span the curvature of the manifold.
const DIMENSION_NEIGHBOR_COUNT: usize = 6;
/// Two rows are distant unless one is among this many nearest to the other, in the subsample.
const NEARBY_COUNT: usize = 10;

/// The distances between the rows of a subsample.
pub struct SubsampleGeometry {
    row_indices: Vec<u32>,
    /// Shape `(len, len)`. Zero and unknown distances are infinity, so they are never neighbors.
    distances: Vec<f64>,
    /// For each row, its [`NEARBY_COUNT`] smallest distances, ascending.
    nearest: Vec<[f64; NEARBY_COUNT]>,
}

impl SubsampleGeometry {
    /// Samples from the training rows at `candidates`.
    pub fn new<T: Scalar>(source: DistanceSource<T>, candidates: &[u32]) -> Self {
        let [min_len, max_len] = SUBSAMPLE_LENS;
        let len = (MAX_OPERATIONS / source.points().width()).isqrt().clamp(min_len, max_len);
        let row_indices = sample_items(candidates, len, "geometry");
        let pairwise = PairwiseDistances::new(source, row_indices.clone());
        let (len, tile_range) = (row_indices.len(), pairwise.tile_range());
        let mut tiles = vec![[T::zero(); LANES]; len * tile_range.len()];
        pairwise.compute_from_training_rows(source, &row_indices, tile_range.clone(), &mut tiles);

        let rows = tiles.chunks(tile_range.len()).flat_map(|row| &row.as_flattened()[..len]);
        let lengths = rows.map(|distance| source.metric().to_length(distance.as_f64()));
        let distances: Vec<_> = lengths.map(|x| if x > 0.0 { x } else { f64::INFINITY }).collect();
        let nearest = distances.chunks(len).map(|row| {
            let mut nearest = [f64::INFINITY; NEARBY_COUNT];
            for &distance in row {
                if distance < nearest[NEARBY_COUNT - 1] {
                    let rank = nearest.partition_point(|&other| other <= distance);
                    nearest[rank..].rotate_right(1);
                    nearest[rank] = distance;
                }
            }
            nearest
        });
        Self { row_indices, nearest: nearest.collect(), distances }
    }

    /// The intrinsic dimension at the scale of the subsample.
    pub fn estimate_dimension(&self) -> Option<f64> {
        estimate_dimension(self.nearest.iter().filter_map(|nearest| nearest.first_chunk().copied()))
    }

    /// The median distance to a nearest neighbor, if most rows have one.
    pub fn compute_nearest_distance(&self) -> Option<f64> {
        median(self.nearest.iter().map(|nearest| nearest[0]))
            .filter(|distance| distance.is_finite())
    }

    /// The largest distance over the median distance to a nearest neighbor.
    pub fn compute_dynamic_range(&self) -> f64 {
        let max = self.distances.iter().copied().filter(|x| x.is_finite()).fold(0.0, f64::max);
        max / self.compute_nearest_distance().unwrap_or(f64::INFINITY)
    }

    /// The fraction of rows whose nearest row in the embedding is distant in the input.
    /// `coordinates` has shape `(sample_count, dims)`.
    pub fn measure_overlap(&self, coordinates: &[f64], dims: usize) -> f64 {
        let len = self.row_indices.len();
        let get_point =
            |index: usize| &coordinates[self.row_indices[index] as usize * dims..][..dims];
        let overlapping = self.distances.chunks(len).enumerate().filter(|&(index, distances)| {
            let others = (0..len).filter(|&other| distances[other].is_finite());
            let embedded = others
                .map(|other| (Norm::Euclidean.reduced(get_point(index), get_point(other)), other));
            let closest = embedded.min_by(|a, b| a.0.total_cmp(&b.0));
            closest
                .is_some_and(|(_, other)| distances[other] > self.nearest[index][NEARBY_COUNT - 1])
        });
        overlapping.count() as f64 / len as f64
    }
}

/// The maximum-likelihood estimate of the intrinsic dimension (Levina and Bickel, 2004), from each
/// row's smallest distances in ascending order. `None` if no row has enough that are usable.
pub fn estimate_dimension(
    rows: impl Iterator<Item = [f64; DIMENSION_NEIGHBOR_COUNT]>,
) -> Option<f64> {
    let (mut count, mut log_ratio_sum) = (0, 0.0);
    for [inner @ .., radius] in rows.filter(|row| row.iter().all(|x| x.is_normal())) {
        count += inner.len();
        log_ratio_sum += inner.iter().map(|distance| (radius / distance).ln()).sum::<f64>();
    }
    (count > 0).then(|| count as f64 / log_ratio_sum)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::Metric;
    use crate::testing::generate_gaussian;

    #[test]
    fn estimated_dimension_is_that_of_a_gaussian() {
        for dims in 1..=4 {
            let points = generate_gaussian::<f32>(1000, dims, dims as u64);
            let source = DistanceSource::new(&points, Metric::Euclidean);
            let actual = SubsampleGeometry::new(source, &points.row_indices()).estimate_dimension();
            assert!((actual.unwrap() / dims as f64 - 1.0).abs() < 0.15, "{actual:?} for {dims}");
        }
    }

    #[test]
    fn squared_metric_has_the_dimension_of_its_square_root() {
        let points = generate_gaussian::<f64>(300, 4, 0);
        let [expected, actual] = [Metric::Cosine, Metric::OneMinusCosine].map(|metric| {
            let source = DistanceSource::new(&points, metric);
            SubsampleGeometry::new(source, &points.row_indices()).estimate_dimension().unwrap()
        });
        assert!((actual - expected).abs() < 1e-6, "{actual} and {expected}");
    }
}
