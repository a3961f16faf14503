//! Expands a query's candidates through the neighbor graph.

use std::ops::Range;

use fearless_simd::Simd;
use rayon::prelude::*;

use super::codes::{Codes, QueryCode};
use super::pool::CandidatePool;
use crate::data::Matrix;
use crate::simd::{iter_set_bits, prefetch_all};

/// The outgoing edges of a vertex. Fewer need a wider beam, and more only enlarge the model.
pub const OUT_DEGREE: usize = 18;
/// The limit on outgoing and incoming edges together, so that a hub is cheap to expand.
const MAX_DEGREE: usize = 48;
/// Codes that are requested from memory ahead of the one being scored.
const PREFETCH_DISTANCE: usize = 4;

/// The nearest vertices of each vertex.
pub struct NeighborGraph {
    /// The outgoing edges, then incoming ones from the vertices that rank this one highest. Padding
    /// is the vertex itself.
    edges: Vec<[u32; MAX_DEGREE]>,
}

impl NeighborGraph {
    /// `outgoing` has shape `(vertex_count, OUT_DEGREE)`, nearest first.
    pub fn new(outgoing: &Matrix<u32>) -> Self {
        let vertices = (0..outgoing.len() as u32).into_par_iter();
        let (mut edges, one_way_masks): (Vec<_>, Vec<_>) = vertices
            .map(|vertex| {
                let (mut edges, mut mask) = ([vertex; MAX_DEGREE], 0_u32);
                edges[..OUT_DEGREE].copy_from_slice(outgoing.row(vertex));
                for (rank, &target) in outgoing.row(vertex).iter().enumerate() {
                    mask |= u32::from(!outgoing.row(target).contains(&vertex)) << rank;
                }
                (edges, mask)
            })
            .unzip();
        // Each task owns a range of targets, and reads all the edges in the same order.
        let task_len = edges.len().div_ceil(rayon::current_num_threads());
        edges.par_chunks_mut(task_len).enumerate().for_each(|(task, edges)| {
            let mut incoming = vec![Vec::new(); OUT_DEGREE];
            for ((source, targets), mask) in
                (0_u32..).zip(outgoing.values().as_chunks::<OUT_DEGREE>().0).zip(&one_way_masks)
            {
                for rank in iter_set_bits((*mask).into()) {
                    let offset = (targets[rank] as usize).wrapping_sub(task * task_len);
                    if offset < edges.len() {
                        incoming[rank].push((offset as u32, source));
                    }
                }
            }
            let mut degrees = vec![OUT_DEGREE as u8; edges.len()];
            for (offset, source) in incoming.into_iter().flatten() {
                let degree = &mut degrees[offset as usize];
                if let Some(slot) = edges[offset as usize].get_mut(usize::from(*degree)) {
                    (*slot, *degree) = (source, *degree + 1);
                }
            }
        });
        Self { edges }
    }

    /// What [`Self::new`] was given, row by row.
    pub fn iter_outgoing(&self) -> impl Iterator<Item = u32> {
        self.edges.iter().flat_map(|edges| &edges[..OUT_DEGREE]).copied()
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.edges[..])
    }
}

/// The scratch memory of one thread's expansions.
pub struct Expander<'a> {
    graph: &'a NeighborGraph,
    codes: &'a Codes,
    /// One bit for each vertex whose distance the current query has computed.
    visited: Vec<u64>,
    expanded: Vec<u32>,
    reached: Vec<u32>,
}

impl<'a> Expander<'a> {
    pub fn new(graph: &'a NeighborGraph, codes: &'a Codes) -> Self {
        let visited = vec![0; graph.edges.len().div_ceil(64)];
        Self { graph, codes, visited, expanded: Vec::new(), reached: Vec::new() }
    }

    /// Adds the neighbors of the first `beam_width` candidates to `pool`, until those candidates no
    /// longer change. `pool` must be sorted, and hold the best of the vertices in `scanned`.
    #[inline(always)]
    pub fn expand<S: Simd>(
        &mut self,
        simd: S,
        query: QueryCode,
        scanned: impl Iterator<Item = Range<u32>>,
        beam_width: usize,
        pool: &mut CandidatePool,
    ) {
        self.visited.fill(0);
        scanned.for_each(|range| set_bits(&mut self.visited, range));
        self.expanded.clear();
        self.reached.resize(beam_width * MAX_DEGREE, 0);
        loop {
            let start = self.expanded.len();
            for vertex in pool.iter_indices().take(beam_width) {
                if !self.expanded[..start].contains(&vertex) {
                    prefetch_all(&self.graph.edges[vertex as usize]);
                    self.expanded.push(vertex);
                }
            }
            let mut reached_count = 0;
            for &vertex in &self.expanded[start..] {
                for &target in &self.graph.edges[vertex as usize] {
                    // An unconditional store is cheaper than an unpredictable branch.
                    let (word, bit) = (&mut self.visited[target as usize / 64], 1 << (target % 64));
                    self.reached[reached_count] = target;
                    reached_count += usize::from(*word & bit == 0);
                    *word |= bit;
                }
            }
            let (reached, previous_len) = (&self.reached[..reached_count], pool.candidates.len());
            for offset in 0..reached_count + PREFETCH_DISTANCE {
                if let Some(&upcoming) = reached.get(offset) {
                    prefetch_all(self.codes.words.row(upcoming));
                    prefetch_all(&self.codes.terms[upcoming as usize..][..1]);
                }
                if let Some(&vertex) = reached.get(offset.wrapping_sub(PREFETCH_DISTANCE)) {
                    let distance = self.codes.compute_squared_distance(simd, query, vertex);
                    if distance <= pool.threshold {
                        pool.push(distance, vertex);
                    }
                }
            }
            if pool.candidates.len() == previous_len {
                return;
            }
            pool.sort();
        }
    }
}

fn set_bits(words: &mut [u64], Range { mut start, end }: Range<u32>) {
    while start < end {
        let count = (end - start).min(64 - start % 64);
        words[start as usize / 64] |= u64::MAX >> (64 - count) << (start % 64);
        start += count;
    }
}
