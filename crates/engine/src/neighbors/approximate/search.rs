//! The steps of a search: probe, scan, expand and rerank.

use isofold_core::Neighbor;
use rayon::prelude::*;

use super::codes::QueryCodes;
use super::index::{ApproximateIndex, SearchEffort, compute_probe_cost};
use super::pool::CandidatePool;
use super::refine::Expander;
use crate::data::matrix::gather_rows;
use crate::data::{Matrix, Queries};
use crate::error::Result;
use crate::neighbors::counting_sort::sort_by_keys;
use crate::neighbors::lists::{NeighborLists, compare_neighbors};
use crate::simd::{Scalar, prefetch_all, reduced_distance, vectorized};

/// Larger blocks share more of each list's scan, until their codes and pools outgrow the cache.
const MAX_BLOCK_LEN: usize = 2048;
const MIN_BLOCK_LEN: usize = 48;
/// Blocks differ in cost, so each thread gets several to balance the load.
const BLOCKS_PER_THREAD: usize = 6;
/// Bounds the memory of the probes of a batch.
const MAX_BATCH_PROBE_COUNT: usize = 1 << 22;

/// The number of queries in a parallel task. It affects only speed.
pub fn get_block_len(query_count: usize) -> usize {
    query_count
        .div_ceil(BLOCKS_PER_THREAD * rayon::current_num_threads())
        .clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN)
}

/// The state of the search for a block of queries.
pub struct BlockSearch {
    /// The lists that each query has scanned, nearest first.
    pub probes: Vec<Vec<u32>>,
    /// The best vertices of each query, nearest first.
    pub pools: Vec<CandidatePool>,
}

impl SearchEffort {
    pub fn get_pool_capacity(self, neighbor_count: usize) -> usize {
        self.beam_width.max(neighbor_count + self.extra_rerank_count)
    }
}

impl<T: Scalar> ApproximateIndex<T> {
    /// Searches in parallel blocks of queries, sorted by nearest centroid. `finish_block` receives
    /// the row indices of a block and their neighbor lists, at reduced distances.
    pub fn search<R: Send>(
        &self,
        points: &Matrix<T>,
        queries: Queries<T>,
        neighbor_count: usize,
        finish_block: &(impl Fn(&[u32], NeighborLists<T>) -> Result<R> + Sync),
    ) -> Result<Vec<R>> {
        let (effort, mut results) = (self.effort, Vec::new());
        for row_indices in
            queries.indices.chunks(MAX_BATCH_PROBE_COUNT.div_ceil(effort.max_probe_count))
        {
            let codes = self.encoder.encode(queries.matrix, row_indices)?;
            let indices = codes.words.row_indices();
            let probes: Vec<_> = (indices.par_chunks(MIN_BLOCK_LEN))
                .flat_map_iter(|block| self.select_probes(&codes.to_queries(block), effort))
                .collect();
            let nearest_lists: Vec<_> = probes.iter().map(|lists| lists[0]).collect();
            let indices = sort_by_keys(&indices, &nearest_lists, self.lists.len());
            let blocks =
                indices.par_chunks(get_block_len(indices.len())).with_max_len(1).map(|block| {
                    let (codes, rows) =
                        (codes.to_queries(block), gather_rows(row_indices, 1, block));
                    let probes =
                        block.iter().map(|&index| probes[index as usize].clone()).collect();
                    let mut search =
                        self.scan_lists(&codes, probes, effort.get_pool_capacity(neighbor_count));
                    self.expand_pools(&codes, effort.beam_width, &mut search);
                    let queries = Queries { indices: &rows, ..queries };
                    finish_block(
                        &rows,
                        self.rerank(points, queries, &search.pools, neighbor_count, effort),
                    )
                });
            results.extend(blocks.collect::<Result<Vec<_>>>()?);
        }
        Ok(results)
    }

    /// The lists that each query scans, nearest first.
    pub(super) fn select_probes(
        &self,
        queries: &QueryCodes,
        effort: SearchEffort,
    ) -> Vec<Vec<u32>> {
        let to_probes = |pool: &CandidatePool| {
            // Only the centroids of a damaged model are all infinitely far away.
            let Some(nearest) = pool.candidates.first() else { return vec![0] };
            let probes = pool.candidates.iter().enumerate().take_while(|(rank, list)| {
                compute_probe_cost(*rank, list.squared_distance(), nearest.squared_distance())
                    <= effort.max_probe_cost
            });
            probes.map(|(_, list)| list.index()).collect()
        };
        self.centroid_codes
            .find_nearest(queries, effort.max_probe_count)
            .iter()
            .map(to_probes)
            .collect()
    }

    pub(super) fn scan_lists(
        &self,
        queries: &QueryCodes,
        mut probes: Vec<Vec<u32>>,
        pool_capacity: usize,
    ) -> BlockSearch {
        let mut pools: Vec<_> = probes.iter().map(|_| CandidatePool::new(pool_capacity)).collect();
        let (list_count, mut scratch) = (self.lists.len(), Vec::new());
        // Each query scans its nearest list in an earlier pass, which lowers its threshold.
        let (mut query_indices, mut keys) = (Vec::new(), Vec::new());
        for (index, lists) in (0..).zip(&mut probes) {
            let member_count: usize =
                lists.iter().map(|&list| self.lists[list as usize].indices.len()).sum();
            if member_count < pool_capacity {
                *lists = Vec::from_iter(0..list_count as u32);
            }
            query_indices.extend(lists.iter().map(|_| index));
            keys.push(lists[0]);
            keys.extend(lists[1..].iter().map(|list| list + list_count as u32));
        }
        let mut counts = vec![0; 2 * list_count];
        keys.iter().for_each(|&key| counts[key as usize] += 1);
        let mut remaining = &sort_by_keys(&query_indices, &keys, 2 * list_count)[..];
        for (list, count) in self.lists.iter().cycle().zip(counts) {
            let group;
            (group, remaining) = remaining.split_at(count);
            list.scan(queries, group, &mut pools[..], &mut scratch);
        }
        pools.iter_mut().for_each(CandidatePool::sort);
        BlockSearch { probes, pools }
    }

    pub(super) fn expand_pools(
        &self,
        queries: &QueryCodes,
        beam_width: usize,
        search: &mut BlockSearch,
    ) {
        let Some(graph) = &self.graph else { return };
        let mut expander = Expander::new(graph, &self.codes);
        vectorized!(simd => {
            for (index, (lists, pool)) in search.probes.iter().zip(&mut search.pools).enumerate() {
                let scanned = lists.iter().map(|&list| self.lists[list as usize].indices.clone());
                expander.expand(simd, queries.get(index), scanned, beam_width, pool);
            }
        });
    }

    /// The `neighbor_count` nearest rows among the first candidates of each pool, at exact reduced
    /// distances.
    pub(super) fn rerank(
        &self,
        points: &Matrix<T>,
        queries: Queries<T>,
        pools: &[CandidatePool],
        neighbor_count: usize,
        effort: SearchEffort,
    ) -> NeighborLists<T> {
        let mut lists = NeighborLists::with_capacity(pools.len(), pools.len() * neighbor_count);
        let mut neighbors = Vec::new();
        for (&query, pool) in queries.indices.iter().zip(pools) {
            let vertices = pool.iter_indices().take(neighbor_count + effort.extra_rerank_count);
            neighbors.clear();
            neighbors.extend(vertices.map(|vertex| Neighbor {
                distance: T::zero(),
                row: self.member_rows[vertex as usize],
            }));
            vectorized!(simd => {
                for offset in 0..neighbors.len() {
                    if let Some(next) = neighbors.get(offset + 1) {
                        prefetch_all(points.row(next.row));
                    }
                    let neighbor = &mut neighbors[offset];
                    neighbor.distance = reduced_distance(simd, self.norm, queries.matrix.row(query), points.row(neighbor.row));
                }
            });
            if neighbors.len() > 2 * neighbor_count {
                neighbors.select_nth_unstable_by(neighbor_count, compare_neighbors);
                neighbors.truncate(neighbor_count);
            }
            neighbors.sort_by(compare_neighbors);
            lists.push(neighbors.iter().copied().take(neighbor_count));
        }
        lists
    }
}
