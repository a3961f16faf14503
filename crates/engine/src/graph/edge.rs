//! Undirected edges between rows.

use isofold_core::Neighbor;
use rayon::prelude::*;

use crate::neighbors::{NeighborLists, compare_neighbors};
use crate::simd::{Scalar, prefetch};

/// An undirected weighted edge between two rows.
#[derive(Clone, Copy, Debug)]
pub struct Edge<T> {
    pub ends: [u32; 2],
    pub length: T,
}

/// Symmetrizes `lists`: one edge per pair of rows of which either has the other among its first
/// `max_neighbors` neighbors.
pub fn build_edges<T: Scalar>(lists: &NeighborLists<T>, max_neighbors: usize) -> Vec<Edge<T>> {
    const ROWS_PER_TASK: u32 = 4096;
    let get_neighbors = |row| &lists.get(row)[..max_neighbors.min(lists.get(row).len())];
    let row_count = lists.len() as u32;
    let blocks = (0..row_count.div_ceil(ROWS_PER_TASK)).into_par_iter().map(|block| {
        let mut edges = Vec::new();
        for row in block * ROWS_PER_TASK..row_count.min((block + 1) * ROWS_PER_TASK) {
            get_neighbors((row + 2).min(row_count - 1))
                .iter()
                .for_each(|upcoming| prefetch(get_neighbors(upcoming.row)));
            for &Neighbor { distance, row: other } in get_neighbors(row) {
                let reverse = Neighbor { distance, row };
                if row < other
                    || get_neighbors(other)
                        .binary_search_by(|neighbor| compare_neighbors(neighbor, &reverse))
                        .is_err()
                {
                    edges.push(Edge { ends: [row, other], length: distance });
                }
            }
        }
        edges
    });
    blocks.collect::<Vec<_>>().concat()
}
