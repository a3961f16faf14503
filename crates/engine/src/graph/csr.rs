//! A graph in compressed sparse row form.

use isofold_core::Neighbor;
use isofold_core::dijkstra::Adjacency;

use super::edge::Edge;
use crate::linalg::quantile::median;
use crate::neighbors::NeighborLists;
use crate::simd::Scalar;

/// An undirected graph whose vertices are the rows, reordered for memory locality.
pub struct CsrGraph<T> {
    lists: NeighborLists<T>,
    /// An estimate of the diameter in edges: the eccentricity of vertex 0.
    pub hop_count: usize,
}

impl<T: Scalar> CsrGraph<T> {
    /// `vertices` holds each row's vertex.
    pub fn new<'a>(vertices: &[u32], edges: impl Iterator<Item = &'a Edge<T>> + Clone) -> Self {
        let directed_edges = edges.flat_map(|&Edge { ends, length: distance }| {
            let [a, b] = ends.map(|row| vertices[row as usize]);
            [(a, Neighbor { distance, row: b }), (b, Neighbor { distance, row: a })]
        });
        let graph =
            Self { lists: NeighborLists::grouped(vertices.len(), directed_edges), hop_count: 0 };
        Self { hop_count: graph.breadth_first(0).1, ..graph }
    }

    pub fn len(&self) -> usize {
        self.lists.len()
    }

    #[inline(always)]
    pub fn edges_of(&self, vertex: u32) -> &[Neighbor<T>] {
        self.lists.get(vertex)
    }

    pub fn find_max_length(&self) -> f64 {
        self.lists.items().iter().fold(0.0, |max, edge| edge.distance.as_f64().max(max))
    }

    /// The median length of a subsample of the edges.
    pub fn estimate_median_length(&self) -> f64 {
        const SUBSAMPLE_LEN: usize = 1024;
        let edges = self.lists.items().iter().step_by(self.lists.items().len() / SUBSAMPLE_LEN + 1);
        median(edges.map(|edge| edge.distance.as_f64())).unwrap_or_default()
    }

    /// The vertices in breadth-first order from `source`, and the hop count of the last one.
    pub fn breadth_first(&self, source: u32) -> (Vec<u32>, usize) {
        let (mut order, mut visited) = (vec![source; self.len() + 1], vec![false; self.len()]);
        visited[source as usize] = true;
        let (mut level, mut level_count) = (0..1, 0);
        while !level.is_empty() {
            let mut end = level.end;
            for index in level.clone() {
                for edge in self.edges_of(order[index]) {
                    // An unconditional store is cheaper than an unpredictable branch.
                    order[end] = edge.row;
                    end += usize::from(!std::mem::replace(&mut visited[edge.row as usize], true));
                }
            }
            (level, level_count) = (level.end..end, level_count + 1);
        }
        order.truncate(level.end);
        (order, level_count - 1)
    }
}

impl<T: Scalar> Adjacency<T> for CsrGraph<T> {
    fn edges(&self, vertex: usize) -> impl Iterator<Item = Neighbor<T>> {
        self.edges_of(vertex as u32).iter().copied()
    }
}
