//! Splits a batch of queries into blocks that scan the same inverted lists.

use rayon::prelude::*;

use super::assign::assign_to_centroids;
use super::scanner::{ListScanner, QUERIES_PER_BATCH};
use super::sketch::Sketches;
use super::storage::{IvfIndex, MemberCache};
use crate::data::{Matrix, Queries};
use crate::error::Result;
use crate::neighbors::counting_sort::sort_by_keys;
use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::{NeighborQuery, QUERIES_PER_BLOCK};
use crate::simd::Scalar;

/// Blocks differ in cost, so each thread gets several to balance the load.
const BLOCKS_PER_THREAD: usize = 4;

impl<T: Scalar> IvfIndex<T> {
    /// Searches in parallel blocks of queries, sorted by nearest centroid. `finish_block` receives
    /// the row indices of a block and their neighbor lists, at reduced distances.
    pub fn search<R: Send>(
        &self,
        points: &Matrix<T>,
        queries: Queries<T>,
        query: NeighborQuery<T>,
        finish_block: &(impl Fn(&[u32], NeighborLists<T>) -> Result<R> + Sync),
    ) -> Result<Vec<R>> {
        let Queries { matrix, indices: query_indices } = queries;
        let cache = self
            .member_cache
            .as_ref()
            .filter(|cache| std::ptr::eq(points, matrix) && cache.rows == query_indices);
        let (sketches, assignments) = match cache {
            Some(MemberCache { sketch_data, assignments, .. }) => (
                Sketches { source: matrix, rows: query_indices, data: sketch_data.clone() },
                assignments.clone(),
            ),
            None => {
                let sketches = self.projector.project(matrix, query_indices)?;
                let assignments =
                    assign_to_centroids(&self.centroids, &sketches, &sketches.indices());
                (sketches, assignments)
            }
        };
        let sorted_indices = sort_by_keys(&sketches.indices(), &assignments, self.lists.len());
        let block_len = query_indices
            .len()
            .div_ceil(BLOCKS_PER_THREAD * rayon::current_num_threads())
            .clamp(QUERIES_PER_BATCH, QUERIES_PER_BLOCK);
        let blocks = sorted_indices.par_chunks(block_len).with_max_len(1).map(|block| {
            let rows: Vec<_> = block.iter().map(|&index| query_indices[index as usize]).collect();
            finish_block(
                &rows,
                ListScanner::new(self, points, &sketches, block, query).run(&assignments),
            )
        });
        blocks.collect()
    }
}
