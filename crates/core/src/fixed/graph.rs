//! The neighborhood graph, at six bytes per edge.

use bytemuck::{Pod, Zeroable};

use super::search;
use crate::dijkstra::Adjacency;
use crate::sqrt::sqrt;
use crate::top_k::Neighbor;

/// Ends a vertex's list of edges.
const END_OF_LIST: u16 = u16::MAX;
/// The maximum edge count, since edge indices are 16-bit.
pub const MAX_EDGES: usize = END_OF_LIST as usize;

/// An undirected edge, a node in the linked lists of both endpoints.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    /// The XOR of the two endpoints: a traversal always knows one of them.
    ends: u16,
    /// The index of the next edge of the lower endpoint, and of the higher.
    next: [u16; 2],
}

/// A graph over rows. Edge lengths are computed on demand, which halves its size.
pub struct Graph<'a, const FEATURES: usize> {
    /// The vertices.
    pub rows: &'a [[f32; FEATURES]],
    /// Each vertex's first edge.
    pub heads: &'a mut [u16],
    /// The edge storage.
    pub edges: &'a mut [Edge],
    /// The number of entries of `edges` in use.
    pub edge_count: &'a mut u16,
}

impl<const FEATURES: usize> Graph<'_, FEATURES> {
    /// Removes every edge.
    pub fn clear(&mut self) {
        self.heads.fill(END_OF_LIST);
        *self.edge_count = 0;
    }

    /// The number of edges that can still be added.
    pub fn remaining_capacity(&self) -> usize {
        self.edges.len() - usize::from(*self.edge_count)
    }

    /// Adds an edge between `a` and `b`, unless one exists.
    pub fn add_edge(&mut self, a: usize, b: usize) {
        if self.neighbors(a).any(|neighbor| neighbor == b) {
            return;
        }
        let next = [a.min(b), a.max(b)]
            .map(|end| core::mem::replace(&mut self.heads[end], *self.edge_count));
        self.edges[usize::from(*self.edge_count)] = Edge { ends: (a ^ b) as u16, next };
        *self.edge_count += 1;
    }

    #[inline]
    fn neighbors(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let (edges, mut edge_index) = (&*self.edges, self.heads[vertex]);
        core::iter::from_fn(move || {
            let edge = edges.get(usize::from(edge_index))?;
            let other = usize::from(edge.ends) ^ vertex;
            edge_index = edge.next[usize::from(vertex > other)];
            Some(other)
        })
    }
}

impl<const FEATURES: usize> Adjacency<f32> for Graph<'_, FEATURES> {
    fn edges(&self, vertex: usize) -> impl Iterator<Item = Neighbor<f32>> {
        self.filtered_edges(vertex, |_| true)
    }

    #[inline]
    fn filtered_edges(
        &self,
        vertex: usize,
        predicate: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = Neighbor<f32>> {
        let (rows, from) = (self.rows, self.rows[vertex]);
        self.neighbors(vertex).filter(move |&row| predicate(row)).map(move |row| Neighbor {
            distance: sqrt(search::squared_distance(&from, &rows[row])),
            row: row as u32,
        })
    }
}
