//! Shortest paths on a graph whose paths are long, without a heap.
//!
//! Each round expands the nearer half of the frontier at once, in any order. A few vertices are
//! expanded twice, but no step waits on a branch that cannot be predicted.

use fearless_simd::prelude::*;
use isofold_core::Neighbor;

use crate::graph::CsrGraph;
use crate::linalg::quantile::compare_floats;
use crate::simd::{Scalar, prefetch, vectorized};

/// The number of sources per frontier. A larger group has too large a diameter to share paths.
pub const GROUP_LEN: usize = 8;

/// Entries sampled for the median. An inexact split costs only repeated expansions.
const MEDIAN_SAMPLE_COUNT: usize = 7;

/// Paths from one source.
pub fn run_single_source<T: Scalar>(graph: &CsrGraph<T>, source: u32, distances: &mut [[T; 1]]) {
    distances.fill([T::infinity()]);
    run_within_radius(graph, source, 0, T::infinity(), distances);
}

/// Shortest paths from `sources`, which are at most about `diameter` apart.
///
/// Each source is searched separately up to `diameter`. Beyond it their paths nearly coincide, so
/// they share one frontier, with one source per SIMD lane.
pub fn run_multi_source<T: Scalar>(
    graph: &CsrGraph<T>,
    sources: &[u32],
    diameter: T,
    distances: &mut [[T; GROUP_LEN]],
) {
    distances.fill([T::infinity(); GROUP_LEN]);
    let (mut pending, mut queued) = (vec![false; graph.len()], Vec::new());
    for (&source, lane) in sources.iter().cycle().zip(0..GROUP_LEN) {
        let boundary = run_within_radius(graph, source, lane, diameter, distances).into_iter();
        queued.extend(
            boundary.filter(|entry| !std::mem::replace(&mut pending[entry.row as usize], true)),
        );
    }
    for entry in &mut queued {
        entry.distance = distances[entry.row as usize].into_iter().fold(entry.distance, T::min);
    }
    let mut frontier = Frontier::new(queued);
    vectorized!(simd => {
        while frontier.split(graph, |_| true).is_some() {
            frontier.expand(graph, #[inline(always)] |entry, edges, mut reached| {
                pending[entry.row as usize] = false;
                let source_distances = T::Eight::from_slice(simd, &distances[entry.row as usize]);
                let nearest = source_distances.reduce_min();
                for &Neighbor { distance, row } in edges {
                    let (target_distances, is_pending) = (&mut distances[row as usize], &mut pending[row as usize]);
                    let (candidate, previous) = (source_distances + distance, T::Eight::from_slice(simd, target_distances));
                    candidate.min(previous).store_slice(target_distances);
                    let improved = candidate.simd_lt(previous).any_true();
                    reached.push_if(improved & !*is_pending, Neighbor { distance: nearest + distance, row });
                    *is_pending |= improved;
                }
                reached
            });
        }
    });
}

/// Computes the distances in `lane` up to about `radius`. Returns the unexpanded vertices.
fn run_within_radius<T: Scalar, const N: usize>(
    graph: &CsrGraph<T>,
    source: u32,
    lane: usize,
    radius: T,
    distances: &mut [[T; N]],
) -> Vec<Neighbor<T>> {
    distances[source as usize][lane] = T::zero();
    let mut frontier = Frontier::new(vec![Neighbor { distance: T::zero(), row: source }]);
    while let Some(threshold) =
        frontier.split(graph, |entry| entry.distance == distances[entry.row as usize][lane])
    {
        frontier.expand(graph, |entry, edges, mut reached| {
            for &Neighbor { distance, row } in edges {
                let (distance, previous) =
                    (entry.distance + distance, &mut distances[row as usize][lane]);
                let improved = distance < *previous;
                *previous = std::hint::select_unpredictable(improved, distance, *previous);
                reached.push_if(improved, Neighbor { distance, row });
            }
            reached
        });
        if threshold > radius {
            break;
        }
    }
    frontier.far.truncate(frontier.len);
    frontier.far
}

/// The queue of vertices to expand, each with its tentative distance.
struct Frontier<T> {
    /// The first `len` entries are queued; the rest is capacity.
    far: Vec<Neighbor<T>>,
    len: usize,
    /// The entries to expand in the current round.
    near: Vec<Neighbor<T>>,
}

/// Appends to a preallocated slice whose first `len` entries are in use.
struct AppendCursor<'a, T> {
    entries: &'a mut [Neighbor<T>],
    len: usize,
}

impl<T> AppendCursor<'_, T> {
    /// An unconditional store is cheaper than an unpredictable branch.
    #[inline(always)]
    fn push_if(&mut self, condition: bool, entry: Neighbor<T>) {
        self.entries[self.len] = entry;
        self.len += usize::from(condition);
    }
}

impl<T: Scalar> Frontier<T> {
    fn new(far: Vec<Neighbor<T>>) -> Self {
        Self { len: far.len(), far, near: Vec::new() }
    }

    /// Moves the nearer half to `near`. Returns the threshold distance, or `None` if the queue is
    /// empty.
    #[inline(always)]
    fn split(
        &mut self,
        graph: &CsrGraph<T>,
        is_current: impl Fn(Neighbor<T>) -> bool,
    ) -> Option<T> {
        let queued = Some(&mut self.far[..self.len]).filter(|queued| !queued.is_empty())?;
        // A sampled median needs no step length, which would have to suit every part of the graph.
        let mut samples: [T; MEDIAN_SAMPLE_COUNT] =
            std::array::from_fn(|sample| queued[sample * self.len / MEDIAN_SAMPLE_COUNT].distance);
        samples.sort_unstable_by(compare_floats);
        let threshold = samples[MEDIAN_SAMPLE_COUNT / 2];

        self.near.resize(self.len, Neighbor::default());
        let (mut near, mut far) = (
            AppendCursor { entries: &mut self.near, len: 0 },
            AppendCursor { entries: queued, len: 0 },
        );
        for index in 0..self.len {
            let entry = far.entries[index];
            let (current, is_near) = (is_current(entry), entry.distance <= threshold);
            near.push_if(current & is_near, entry);
            far.push_if(current & !is_near, entry);
        }
        let near_count = near.len;
        self.len = far.len;
        self.near.truncate(near_count);
        self.near.iter().for_each(|entry| prefetch(graph.edges_of(entry.row)));
        Some(threshold)
    }

    /// Calls `visit` with each entry of `near`, its edges, and a cursor that appends to the queue.
    #[inline(always)]
    fn expand(
        &mut self,
        graph: &CsrGraph<T>,
        mut visit: impl for<'a> FnMut(
            Neighbor<T>,
            &[Neighbor<T>],
            AppendCursor<'a, T>,
        ) -> AppendCursor<'a, T>,
    ) {
        for &entry in &self.near {
            let edges = graph.edges_of(entry.row);
            if self.far.len() < self.len + edges.len() {
                self.far.resize(2 * (self.len + edges.len()), Neighbor::default());
            }
            self.len =
                visit(entry, edges, AppendCursor { entries: &mut self.far, len: self.len }).len;
        }
    }
}
