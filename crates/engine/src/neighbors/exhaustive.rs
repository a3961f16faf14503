//! Exact neighbor search where no spatial index applies: sparse rows, sparse graphs, and metrics
//! that are not norms.

use std::ops::Range;

use isofold_core::Neighbor;
use rayon::prelude::*;

use super::lists::NeighborLists;
use super::query::{NeighborQuery, sort_neighbors};
use crate::data::Queries;
use crate::data::matrix::iter_sparse_row;
use crate::distances::{DistanceSource, InvertedIndex, PairwiseDistances, SparseQuery};
use crate::error::Result;
use crate::simd::{LANES, Lanes, Scalar, vectorized};

/// The queries of one task, which reuse each segment while it is in the cache.
const QUERIES_PER_TASK: usize = 64;
/// One query's sums over a segment of this many tiles fit the L1 cache.
const TILES_PER_SEGMENT: usize = 64;

/// Considers every member for each query.
pub struct ExhaustiveIndex<T> {
    /// Ascending, so that a later candidate loses a tie.
    pub members: Vec<u32>,
    strategy: Strategy<T>,
}

enum Strategy<T> {
    /// Bounds every distance, and computes only those that can be among the nearest.
    Inverted(InvertedIndex<T>),
    /// Computes every distance.
    Pairwise(PairwiseDistances<T>),
    /// Reads the stored distances of a sparse graph. It holds whether each row is a member.
    Graph(Vec<bool>),
}

impl<T: Scalar> ExhaustiveIndex<T> {
    pub fn new(source: DistanceSource<T>, mut members: Vec<u32>) -> Self {
        members.sort_unstable();
        let (points, metric) = (source.points(), source.metric());
        let strategy = if !metric.has_features() {
            let mut is_member = vec![false; source.len()];
            members.iter().for_each(|&row| is_member[row as usize] = true);
            Strategy::Graph(is_member)
        } else if points.is_sparse()
            && let Some(index) = InvertedIndex::new(points, &members, metric)
        {
            Strategy::Inverted(index)
        } else {
            Strategy::Pairwise(PairwiseDistances::new_reduced(source, members.clone()))
        };
        Self { members, strategy }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.members[..])
            + match &self.strategy {
                Strategy::Inverted(index) => index.memory_bytes(),
                Strategy::Pairwise(pairwise) => pairwise.memory_bytes(),
                Strategy::Graph(is_member) => is_member.len(),
            }
    }

    /// Searches in parallel blocks. `visit` receives the indices of a block's queries, and their
    /// neighbors. All distances are reduced.
    pub fn search<R: Send>(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        query: NeighborQuery<T>,
        visit: &(impl Fn(&[u32], NeighborLists<T>) -> Result<R> + Sync),
    ) -> Result<Vec<R>> {
        let tasks = queries.indices.par_chunks(QUERIES_PER_TASK);
        let search_task =
            |indices| self.search_block(source, Queries { indices, ..queries }, query);
        tasks.map(|indices| visit(indices, search_task(indices))).collect()
    }

    fn search_block(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        query: NeighborQuery<T>,
    ) -> NeighborLists<T> {
        let rows: Vec<_> = queries.indices.iter().map(|&index| queries.matrix.row(index)).collect();
        let mut lists = vec![query.create_list(); rows.len()];
        match &self.strategy {
            Strategy::Inverted(index) => {
                let candidates = self.find_candidates(index, &rows, query);
                for ((row, list), candidates) in rows.iter().zip(&mut lists).zip(candidates) {
                    for candidate in candidates {
                        let distance = source.compute_reduced(row, candidate.row);
                        query.try_insert(list, Neighbor { distance, ..candidate });
                    }
                }
            }
            Strategy::Pairwise(pairwise) => {
                let mut tiles = vec![[T::zero(); LANES]; rows.len()];
                for (tile, members) in self.members.chunks(LANES).enumerate() {
                    pairwise.compute(source, &rows, tile..tile + 1, &mut tiles);
                    vectorized!(_ => for (list, distances) in lists.iter_mut().zip(&tiles) {
                        let max_distance = query.max_distance(list);
                        if distances.iter().fold(false, |any, &x| any | (x <= max_distance)) {
                            for (&distance, &row) in distances.iter().zip(members) {
                                query.try_insert(list, Neighbor { distance, row });
                            }
                        }
                    });
                }
            }
            Strategy::Graph(is_member) => {
                for (row, list) in rows.iter().zip(&mut lists) {
                    for (column, distance) in iter_sparse_row(row) {
                        if is_member[column] {
                            query.try_insert(list, Neighbor { distance, row: column as u32 });
                        }
                    }
                }
            }
        }
        let mut sorted = NeighborLists::with_capacity(rows.len(), 0);
        lists.into_iter().for_each(|list| sorted.push(sort_neighbors(list)));
        sorted
    }

    /// For each of `rows`, a superset of its neighbors.
    fn find_candidates(
        &self,
        index: &InvertedIndex<T>,
        rows: &[&[T]],
        query: NeighborQuery<T>,
    ) -> Vec<Vec<Neighbor<T>>> {
        let mut filters: Vec<_> =
            rows.iter().map(|row| CandidateFilter::new(index, row, query)).collect();
        let tile_count = self.members.len().div_ceil(LANES);
        let mut corrections = [[T::zero(); LANES]; TILES_PER_SEGMENT];
        for first_tile in (0..tile_count).step_by(TILES_PER_SEGMENT) {
            let tile_range = first_tile..tile_count.min(first_tile + TILES_PER_SEGMENT);
            let corrections = &mut corrections[..tile_range.len()];
            for filter in &mut filters {
                index.sum_corrections(&mut filter.row, tile_range.clone(), corrections);
                vectorized!(_ => filter.push_tiles(&self.members, tile_range.clone(), corrections));
            }
        }
        filters.into_iter().map(CandidateFilter::into_candidates).collect()
    }
}

/// Collects the members whose lower bound is below the radius, or the k-th smallest upper bound.
struct CandidateFilter<'a, T> {
    index: &'a InvertedIndex<T>,
    row: SparseQuery<'a, T>,
    /// Its radius is a score, just above the requested one.
    query: NeighborQuery<T>,
    upper_bounds: Vec<Neighbor<T>>,
    /// Each holds its lower bound.
    candidates: Vec<Neighbor<T>>,
}

impl<'a, T: Scalar> CandidateFilter<'a, T> {
    fn new(index: &'a InvertedIndex<T>, row: &[T], mut query: NeighborQuery<T>) -> Self {
        if let NeighborQuery::Radius(radius) = &mut query {
            let padded = *radius + *radius * T::epsilon();
            *radius = index.to_score(padded) + T::min_positive_value();
        }
        let (row, upper_bounds) = (index.create_query(row), query.create_list());
        Self { index, row, query, upper_bounds, candidates: Vec::new() }
    }

    /// Comparisons are negated, so that a bound of NaN excludes no member.
    #[inline(always)]
    #[expect(clippy::neg_cmp_op_on_partial_ord)]
    fn push_tiles(&mut self, members: &[u32], tile_range: Range<usize>, corrections: &[Lanes<T>]) {
        let mut threshold = self.query.max_distance(&mut self.upper_bounds);
        for (tile, corrections) in tile_range.zip(corrections) {
            let lower_bounds = self.index.compute_bounds(&self.row, tile, corrections, T::one());
            if lower_bounds.iter().fold(true, |all, &bound| all & (bound >= threshold)) {
                continue;
            }
            let upper_bounds = self.index.compute_bounds(&self.row, tile, corrections, -T::one());
            for (lane, &row) in members[tile * LANES..].iter().take(LANES).enumerate() {
                if !(lower_bounds[lane] >= threshold) {
                    self.candidates.push(Neighbor { distance: lower_bounds[lane], row });
                    if self.row.has_upper_bounds {
                        let bound = Neighbor { distance: upper_bounds[lane], row };
                        self.query.try_insert(&mut self.upper_bounds, bound);
                        threshold = self.query.max_distance(&mut self.upper_bounds);
                    }
                }
            }
        }
    }

    fn into_candidates(mut self) -> Vec<Neighbor<T>> {
        let threshold = self.query.max_distance(&mut self.upper_bounds);
        self.candidates.retain(|other| other.distance <= threshold || other.distance.is_nan());
        self.candidates
    }
}
