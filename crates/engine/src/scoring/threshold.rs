//! Calibrates the distance to the training rows that 1% of held-out rows exceed.

use std::array;

use rayon::prelude::*;

use super::blocks::split_evenly;
use crate::data::Queries;
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::error::Result;
use crate::neighbors::{NeighborIndex, NeighborQuery};
use crate::random::sample_indices;
use crate::simd::{LANES, Scalar};

/// The fraction of held-out rows within the threshold.
pub const COVERAGE: f64 = 0.99;
/// The same for held-out blocks. They have relatives among the fitted rows, so a new subject or day
/// has a longer tail of distances than they do.
const BLOCK_COVERAGE: f64 = 0.995;
/// The rows held out. The fraction beyond the threshold then has a standard error of 0.2%.
const QUERY_COUNT: usize = 2000;
/// Blocks are searched exhaustively, in about this many operations: a tenth of a second.
const MAX_EXHAUSTIVE_OPERATIONS: usize = 1 << 31;
/// Fewer rows than this have no meaningful 99th percentile.
const MIN_QUERY_COUNT: usize = 256;
/// The rows are a time series if the nearest neighbor of this fraction is the previous or the next
/// row. It is 2 / n for independent rows, and about 0.1 for 1,000 rows sorted by one coordinate.
const MIN_ADJACENT_FRACTION: f64 = 0.25;
/// Among fewer rows, that fraction arises by chance.
const MIN_SERIES_LEN: usize = 64;

/// The threshold for independent rows, each held out alone, or for a time series, held out in
/// blocks. `index` holds every row of `source`.
pub fn calibrate_rows<T: Scalar>(
    source: DistanceSource<T>,
    index: &NeighborIndex<T>,
) -> Result<f64> {
    let rows = sample_indices(source.len(), QUERY_COUNT, 0, "threshold");
    let queries = Queries { matrix: source.points(), indices: &rows };
    let blocks = index.search(source, queries, NeighborQuery::Knn(2), |rows, lists| {
        let nearest = rows.iter().zip(lists.iter()).filter_map(|(&row, list)| {
            let other = list.iter().find(|neighbor| neighbor.row != row)?;
            Some((other.distance.as_f64(), other.row.abs_diff(row) == 1))
        });
        Ok(nearest.collect::<Vec<_>>())
    })?;
    let (distances, adjacency): (Vec<_>, Vec<_>) = blocks.into_iter().flatten().unzip();
    let adjacent_count = adjacency.iter().filter(|&&is_adjacent| is_adjacent).count();
    let is_series = source.len() >= MIN_SERIES_LEN
        && adjacent_count as f64 >= MIN_ADJACENT_FRACTION * distances.len() as f64;
    let threshold = is_series.then(|| calibrate_blocks(source, &split_evenly(source.len())));
    Ok(threshold.flatten().unwrap_or_else(|| select_threshold(distances, COVERAGE)))
}

/// The threshold for dependent rows, or `None` if there are fewer than 3 `blocks`.
///
/// A row is held out with its own block and the nearest other one. That is the adjacent block, whose
/// windows overlap it, or a second recording of the same subject.
pub fn calibrate_blocks<T: Scalar>(source: DistanceSource<T>, blocks: &[u32]) -> Option<f64> {
    let row_indices = source.points().row_indices();
    let members: Vec<_> =
        row_indices.chunk_by(|&a, &b| blocks[a as usize] == blocks[b as usize]).collect();
    if members.len() < 3 {
        return None;
    }
    let affordable_count = MAX_EXHAUSTIVE_OPERATIONS / (source.len() * source.points().width());
    let query_count = affordable_count.clamp(MIN_QUERY_COUNT, QUERY_COUNT);
    let queries = sample_indices(source.len(), query_count, 0, "threshold");
    let to_queries = PairwiseDistances::new(source, queries);

    // For each query, the distances to the two nearest other blocks.
    let measure_block = |rows: &&[u32]| -> Vec<[T; 2]> {
        let distances = compute_min_distances(source, &to_queries, rows);
        let is_own = |query: u32| blocks[query as usize] == blocks[rows[0] as usize];
        let pairs = to_queries.targets().iter().zip(distances);
        pairs
            .map(|(&query, x)| [if is_own(query) { T::infinity() } else { x }, T::infinity()])
            .collect()
    };
    let nearest = members.par_iter().map(measure_block).reduce_with(|mut left, right| {
        for (a, b) in left.iter_mut().zip(right) {
            *a = [a[0].min(b[0]), a[0].max(b[0]).min(a[1]).min(b[1])];
        }
        left
    })?;
    Some(select_threshold(
        nearest.into_iter().map(|[_, second]| second.as_f64()).collect(),
        BLOCK_COVERAGE,
    ))
}

/// The distance from each of `to_queries` to the nearest of the training rows at `row_indices`.
fn compute_min_distances<T: Scalar>(
    source: DistanceSource<T>,
    to_queries: &PairwiseDistances<T>,
    row_indices: &[u32],
) -> Vec<T> {
    let tile_count = to_queries.tile_range().len();
    let (mut minima, mut distances) = (vec![[T::infinity(); LANES]; tile_count], Vec::new());
    for rows in row_indices.chunks(LANES) {
        distances.resize(rows.len() * tile_count, [T::zero(); LANES]);
        to_queries.compute_from_training_rows(source, rows, 0..tile_count, &mut distances);
        for row in distances.chunks(tile_count) {
            for (min, tile) in minima.iter_mut().zip(row) {
                *min = array::from_fn(|i| if tile[i] < min[i] { tile[i] } else { min[i] });
            }
        }
    }
    minima.into_flattened()
}

/// The split-conformal quantile of `distances` at `coverage`. It is positive, even if nearly every
/// row has a duplicate.
pub fn select_threshold(mut distances: Vec<f64>, coverage: f64) -> f64 {
    /// A scaled row has a norm near 1, so a smaller distance is rounding error.
    const MIN_THRESHOLD: f64 = 1e-12;
    /// The threshold if every held-out row has a duplicate, so that any other row is an anomaly.
    const DUPLICATE_THRESHOLD: f64 = 1e-3;
    distances.retain(|distance| distance.is_finite());
    distances.sort_unstable_by(f64::total_cmp);
    let rank = (((distances.len() + 1) as f64 * coverage).ceil() as usize).min(distances.len());
    let mut tail = distances.into_iter().skip(rank.saturating_sub(1));
    tail.find(|&distance| distance > MIN_THRESHOLD).unwrap_or(DUPLICATE_THRESHOLD)
}
