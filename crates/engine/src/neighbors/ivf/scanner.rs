//! Scans the inverted lists of an [`IvfIndex`] for one block of queries.

use fearless_simd::prelude::*;
use isofold_core::Neighbor;

use super::sketch::{Sketches, compute_rounding_bound};
use super::storage::{InvertedList, IvfIndex, quantizes_rows};
use crate::data::Matrix;
use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::{NeighborQuery, sort_neighbors};
use crate::simd::{
    LANES, Scalar, dot, iter_set_bits, mask_at_most, prefetch_all, reduced_distance, splat,
    vectorized,
};

pub struct ListScanner<'a, T> {
    index: &'a IvfIndex<T>,
    points: &'a Matrix<T>,
    query: NeighborQuery<T>,
    queries: Vec<QueryState<'a, T>>,
    /// Row-major query codes, shape (query_count, code_len).
    codes: Vec<i32>,
    scores: Vec<i32>,
    shortlist: Vec<Candidate>,
}

struct QueryState<'a, T> {
    sketch_index: u32,
    row: &'a [T],
    sketch: &'a [T],
    /// A lower bound on the squared norm of `row`.
    squared_norm: T,
    /// The squared norm of the encoded sketch minus `squared_norm`. Zero if whole rows are
    /// quantized.
    norm_excess: T,
    /// The query's constant term, which its scores omit.
    bias: i32,
    neighbors: Vec<Neighbor<T>>,
    /// The search radius: for k-NN, the distance of the k-th neighbor so far.
    radius: T,
    /// Candidates with a higher score are pruned.
    max_score: i32,
}

impl<T: Scalar> QueryState<'_, T> {
    /// Recomputes `radius` and `max_score` from `neighbors`.
    #[inline(always)]
    fn update_bounds(&mut self, index: &IvfIndex<T>, query: NeighborQuery<T>) {
        self.radius = index.norm.from_reduced(query.max_distance(&mut self.neighbors));
        let mut bound = self.radius.as_f64();
        if !quantizes_rows(index.norm) {
            bound *= index.params.pruning.sketch_distance;
            // A member's sketch has an excess too, proportional to its squared norm.
            let max_norm = self.squared_norm.as_f64().sqrt() + bound;
            let member_excess = MEMBER_EXCESS_FACTOR
                * compute_rounding_bound::<T>(self.row.len()).as_f64()
                * max_norm
                * max_norm;
            bound = (bound * bound + self.norm_excess.as_f64() + member_excess).max(0.0).sqrt();
        }
        self.max_score = index.quantizer.compute_max_score(bound, self.bias);
    }

    /// Returns a tight upper bound on the k-th lowest of `scores`. Returns `None` if the radius is
    /// already finite or k exceeds `LANES`.
    #[inline(always)]
    fn estimate_kth_score(&self, scores: &[i32]) -> Option<i32> {
        let rank = self.neighbors.len().checked_sub(1)?;
        if self.radius.is_finite() || rank >= LANES {
            return None;
        }
        let mut lane_minima = [i32::MAX - 1; LANES];
        for tile in scores.chunks(LANES) {
            lane_minima.iter_mut().zip(tile).for_each(|(min, &score)| *min = score.min(*min));
        }
        Some(*lane_minima.select_nth_unstable(rank).1)
    }
}

/// The scores of this many queries for one list fit in the L1 cache.
pub const QUERIES_PER_BATCH: usize = 24;
/// Candidates are buffered before refinement, so that their rows can be prefetched.
const CANDIDATES_PER_BATCH: usize = 1024;
/// Bounds the norm excess of a sketch, in rounding bounds: one each for the padding of its
/// residual, the deduction from its squared norm and the rounding error itself.
const MEMBER_EXCESS_FACTOR: f64 = 3.0;

impl<'a, T: Scalar> ListScanner<'a, T> {
    pub fn new(
        index: &'a IvfIndex<T>,
        points: &'a Matrix<T>,
        sketches: &'a Sketches<T>,
        block: &[u32],
        query: NeighborQuery<T>,
    ) -> Self {
        let (mut codes, mut scaled_sketch) =
            (vec![0; block.len() * index.quantizer.code_len()], Vec::new());
        let queries = block.iter().zip(codes.chunks_mut(index.quantizer.code_len())).map(
            |(&sketch_index, code)| {
                let (row, sketch, squared_norm) = (
                    sketches.row(sketch_index),
                    sketches.get(sketch_index),
                    sketches.squared_norm(sketch_index),
                );
                let (norm_excess, bias) = if quantizes_rows(index.norm) {
                    (T::zero(), index.quantizer.encode(row, code))
                } else {
                    sketch.clone_into(&mut scaled_sketch);
                    if let Some(residual_norm) =
                        scaled_sketch.last_mut().filter(|_| !index.params.axes.is_empty())
                    {
                        *residual_norm *= T::from_f64(index.params.pruning.residual_cosine);
                    }
                    let norm_excess = vectorized!(simd => dot(simd, &scaled_sketch, &scaled_sketch))
                        - squared_norm;
                    (norm_excess, index.quantizer.encode(&scaled_sketch, code))
                };
                let (neighbors, radius, max_score) = (query.create_list(), T::infinity(), 0);
                let mut state = QueryState {
                    sketch_index,
                    row,
                    sketch,
                    squared_norm,
                    norm_excess,
                    bias,
                    neighbors,
                    radius,
                    max_score,
                };
                state.update_bounds(index, query);
                state
            },
        );
        Self {
            index,
            points,
            query,
            queries: queries.collect(),
            codes,
            scores: Vec::new(),
            shortlist: Vec::new(),
        }
    }

    /// Scans each query's own list, then the other lists within its radius. `assignments` holds the
    /// nearest centroid of each sketch.
    pub fn run(mut self, assignments: &[u32]) -> NeighborLists<T> {
        let assignments: Vec<_> =
            self.queries.iter().map(|state| assignments[state.sketch_index as usize]).collect();
        let query_indices: Vec<_> = (0..assignments.len()).collect();
        for group in query_indices.chunk_by(|&a, &b| assignments[a] == assignments[b]) {
            self.scan(assignments[group[0]] as usize, group);
        }
        let boundary = T::from_f64(self.index.params.pruning.boundary);
        let mut remaining = Vec::new();
        for (list_index, probes) in self.select_probes(&assignments).into_iter().enumerate() {
            let near = probes.into_iter().filter(|probe| {
                probe.boundary_distance <= boundary * self.queries[probe.query_index].radius
            });
            remaining.clear();
            remaining.extend(near.map(|probe| probe.query_index));
            self.scan(list_index, &remaining);
        }
        let mut lists = NeighborLists::with_capacity(assignments.len(), 0);
        self.queries.into_iter().for_each(|state| lists.push(sort_neighbors(state.neighbors)));
        lists
    }

    /// Returns, for each list, the queries assigned to other lists that may have a neighbor in it.
    fn select_probes(&self, assignments: &[u32]) -> Vec<Vec<Probe<T>>> {
        let (index, boundary) = (self.index, T::from_f64(self.index.params.pruning.boundary));
        let (mut probes, mut scratch) = (vec![Vec::new(); index.lists.len()], Vec::new());
        for (batch_index, queries) in self.queries.chunks(QUERIES_PER_BATCH).enumerate() {
            let sketches: Vec<_> = queries.iter().map(|state| state.sketch).collect();
            let distances = index.centroids.apply(index.centroids.tiles(), &sketches, &mut scratch);
            let per_query = distances.chunks_mut(index.centroids.tiles().len() * LANES);
            for (query_index, (state, boundary_distances)) in
                (batch_index * QUERIES_PER_BATCH..).zip(queries.iter().zip(per_query))
            {
                let radius = (boundary * state.radius).min(T::max_value());
                vectorized!(simd => {
                    index.compute_boundary_distances(assignments[query_index], state.squared_norm, boundary_distances);
                    boundary_distances[assignments[query_index] as usize] = T::infinity();
                    for (tile, boundary_distances) in boundary_distances.as_chunks::<LANES>().0.iter().enumerate() {
                        for lane in iter_set_bits(mask_at_most(boundary_distances, #[inline(always)] |_| splat(simd, radius))) {
                            probes[tile * LANES + lane].push(Probe { query_index, boundary_distance: boundary_distances[lane] });
                        }
                    }
                });
            }
        }
        probes
    }

    /// Scans one inverted list for the queries at `query_indices`.
    fn scan(&mut self, list_index: usize, query_indices: &[usize]) {
        let (index, code_len) = (self.index, self.index.quantizer.code_len());
        let InvertedList { members, codes } = &index.lists[list_index];
        if members.is_empty() {
            return;
        }
        let members = &index.member_rows[members.clone()];
        for query_indices in query_indices.chunks(QUERIES_PER_BATCH) {
            let query_codes: Vec<_> = query_indices
                .iter()
                .map(|&query_index| &self.codes[query_index * code_len..])
                .collect();
            let scores = index.quantizer.compute_scores(codes, &query_codes, &mut self.scores);
            // The seed pass refines the lowest scores first, so that the main pass has a small
            // radius.
            for is_seed_pass in [true, false] {
                let stride = codes.tiles().len() * LANES;
                let (queries, candidates) = (&mut self.queries[..], &mut self.shortlist);
                vectorized!(simd => {
                    for (offset, scores) in scores.chunks_mut(stride).enumerate() {
                        let (query_index, state) = (query_indices[offset], &queries[query_indices[offset]]);
                        let member_scores = &scores[..members.len()];
                        let max_score = if is_seed_pass { state.estimate_kth_score(member_scores) } else { Some(state.max_score) };
                        if let Some(max_score) = max_score {
                            let emit = |row, score| candidates.push(Candidate { query_index, row, score });
                            take_candidates(simd, scores, members, max_score, emit);
                        }
                        if candidates.len() >= CANDIDATES_PER_BATCH || offset + 1 == query_indices.len() {
                            refine_candidates(simd, index, self.points, self.query, candidates, queries);
                            candidates.clear();
                        }
                    }
                });
            }
        }
    }
}

/// A query that may have to scan a list other than its own.
#[derive(Clone)]
struct Probe<T> {
    query_index: usize,
    /// A lower bound on the distance from the query to the Voronoi region of the list.
    boundary_distance: T,
}

/// A member that its score does not prune for a query.
struct Candidate {
    query_index: usize,
    row: u32,
    score: i32,
}

/// Calls `emit(row, score)` for each member that scores at most `max_score`, and sets its score to
/// `i32::MAX` so that a later pass skips it.
#[inline(always)]
fn take_candidates<S: Simd>(
    simd: S,
    scores: &mut [i32],
    members: &[u32],
    max_score: i32,
    mut emit: impl FnMut(u32, i32),
) {
    for (scores, members) in scores.as_chunks_mut().0.iter_mut().zip(members.chunks(LANES)) {
        let mask = mask_at_most(
            scores,
            #[inline(always)]
            |_| S::i32s::splat(simd, max_score),
        );
        for lane in iter_set_bits(mask & ((1 << members.len()) - 1)) {
            emit(members[lane], std::mem::replace(&mut scores[lane], i32::MAX));
        }
    }
}

/// Computes the exact distances of `candidates`, and updates the neighbors of their queries.
#[inline(always)]
fn refine_candidates<T: Scalar, S: Simd>(
    simd: S,
    index: &IvfIndex<T>,
    points: &Matrix<T>,
    query: NeighborQuery<T>,
    candidates: &[Candidate],
    queries: &mut [QueryState<T>],
) {
    for (offset, &Candidate { query_index, row, score }) in candidates.iter().enumerate() {
        if let Some(next) = candidates
            .get(offset + 1)
            .filter(|next| next.score <= queries[next.query_index].max_score)
        {
            prefetch_all(points.row(next.row));
        }
        let state = &mut queries[query_index];
        if score <= state.max_score {
            let distance = reduced_distance(simd, index.norm, state.row, points.row(row));
            if distance <= query.max_distance(&mut state.neighbors) {
                query.try_insert(&mut state.neighbors, Neighbor { distance, row });
                state.update_bounds(index, query);
            }
        }
    }
}
