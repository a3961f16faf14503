//! Neighbor search in rows of precomputed distances.

use isofold_core::Neighbor;

use super::lists::NeighborLists;
use super::query::{NeighborQuery, sort_neighbors};
use crate::data::Queries;
use crate::simd::Scalar;

/// Finds each query's neighbors among the training rows at `members`, which are its columns.
pub fn scan_distances<T: Scalar>(
    members: &[u32],
    queries: Queries<T>,
    query: NeighborQuery<T>,
) -> NeighborLists<T> {
    let mut lists = NeighborLists::with_capacity(queries.indices.len(), 0);
    for &index in queries.indices {
        let (distances, mut list) = (queries.matrix.row(index), query.create_list());
        for &row in members {
            query.try_insert(&mut list, Neighbor { distance: distances[row as usize], row });
        }
        lists.push(sort_neighbors(list));
    }
    lists
}
