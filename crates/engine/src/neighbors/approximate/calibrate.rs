//! Measures recall on a subsample of the training rows, and finds the effort that reaches the target.

use isofold_core::Norm;
use rayon::prelude::*;

use super::index::{ApproximateIndex, SearchEffort, compute_probe_cost};
use super::search::{BlockSearch, get_block_len};
use crate::data::matrix::gather_rows;
use crate::data::{Matrix, Queries};
use crate::linalg::quantile::quantile;
use crate::random::sample_indices;
use crate::simd::Scalar;

const QUERY_COUNT: usize = 768;
/// The documented recall of 0.99, plus about three standard errors of its measurement.
const TARGET_RECALL: f64 = 0.9935;
/// The fraction of true neighbors that must be among the reranked candidates.
const RERANK_COVERAGE: f64 = 0.9985;
/// The true neighbors are sought among this many candidates for each requested one. The codes order
/// rows by Euclidean distance, so other norms need more, as do codes of projected rows.
const EUCLIDEAN_CANDIDATE_RATIO: usize = 6;
const OTHER_CANDIDATE_RATIO: usize = 40;

/// The limit on the number of probes loses this fraction of the neighbors that the limit on their
/// cost does.
const PROBE_COUNT_LOSS_RATIO: f64 = 0.3;

/// Whether a query's own vertex takes part in the search.
#[derive(Clone, Copy, PartialEq)]
pub enum QueryKind {
    /// A training row, whose incoming edges help.
    Member,
    /// A new row, which a training row imitates if its vertex is hidden.
    Unseen,
}

/// Some vertices and their true neighbors.
pub struct GroundTruth {
    vertices: Vec<u32>,
    queries: Vec<TrueNeighbors>,
    neighbor_count: usize,
    extra_rerank_count: usize,
}

struct TrueNeighbors {
    vertices: Vec<u32>,
    /// Of each neighbor, among all vertices by the distance between codes.
    code_ranks: Vec<usize>,
    /// The rank and the cost of each neighbor's list, among the query's probes.
    probes: Vec<(usize, f32)>,
}

impl GroundTruth {
    /// Scans every list, and reranks many candidates. Returns `None` if true neighbors occur late
    /// among them: others would then be beyond them, so the codes do not suit these rows.
    pub fn new<T: Scalar>(
        index: &ApproximateIndex<T>,
        points: &Matrix<T>,
        neighbor_count: usize,
    ) -> Option<Self> {
        let ratio = if index.norm == Norm::Euclidean && !index.encoder.is_projecting() {
            EUCLIDEAN_CANDIDATE_RATIO
        } else {
            OTHER_CANDIDATE_RATIO
        };
        let candidate_count = ratio * neighbor_count.max(10);
        let mut vertices = sample_indices(points.len(), QUERY_COUNT, 0, "recall");
        vertices.sort_unstable();
        let effort = SearchEffort {
            max_probe_count: index.lists.len(),
            max_probe_cost: f32::MAX,
            beam_width: 0,
            extra_rerank_count: candidate_count - neighbor_count,
        };
        let blocks = vertices.par_chunks(get_block_len(QUERY_COUNT)).flat_map_iter(|block| {
            let centroids = index
                .centroid_codes
                .find_nearest(&index.codes.to_queries(block), index.lists.len());
            let BlockSearch { pools, .. } =
                search_vertices(index, block, neighbor_count, effort, QueryKind::Unseen);
            let queries =
                Queries { matrix: points, indices: &gather_rows(&index.member_rows, 1, block) };
            let lists = index.rerank(points, queries, &pools, neighbor_count, effort);
            let queries =
                lists.iter().zip(pools.iter().zip(&centroids)).map(|(list, (pool, centroids))| {
                    let is_neighbor = |&(_, vertex): &(usize, u32)| {
                        list.iter()
                            .any(|neighbor| neighbor.row == index.member_rows[vertex as usize])
                    };
                    let (code_ranks, vertices): (Vec<_>, Vec<_>) =
                        pool.iter_indices().enumerate().filter(is_neighbor).unzip();
                    let find_probe = |&vertex| {
                        let rank = centroids
                            .iter_indices()
                            .position(|list| list == index.get_list(vertex))?;
                        let [distance, nearest] =
                            [rank, 0].map(|rank| centroids.candidates[rank].squared_distance());
                        Some((rank, compute_probe_cost(rank, distance, nearest)))
                    };
                    TrueNeighbors {
                        probes: vertices.iter().filter_map(find_probe).collect(),
                        vertices,
                        code_ranks,
                    }
                });
            queries.collect::<Vec<_>>()
        });
        let queries: Vec<_> = blocks.collect();
        let rerank_count = 1 + quantile(
            queries.iter().flat_map(|query| query.code_ranks.clone()),
            RERANK_COVERAGE,
        )?;
        let extra_rerank_count = rerank_count.saturating_sub(neighbor_count);
        (2 * rerank_count <= candidate_count).then_some(Self {
            vertices,
            queries,
            neighbor_count,
            extra_rerank_count,
        })
    }

    /// A scan whose lists hold about `coverage` of the true neighbors, with no expansion.
    pub fn plan_scan(&self, coverage: f64) -> SearchEffort {
        let probes = || self.queries.iter().flat_map(|query| &query.probes);
        let (count_loss, cost_loss) = ((1.0 - coverage) * PROBE_COUNT_LOSS_RATIO, 1.0 - coverage);
        SearchEffort {
            max_probe_count: 1 + quantile(probes().map(|probe| probe.0), 1.0 - count_loss)
                .unwrap_or(0),
            max_probe_cost: quantile(probes().map(|probe| probe.1), 1.0 - cost_loss).unwrap_or(0.0),
            beam_width: 0,
            extra_rerank_count: self.extra_rerank_count,
        }
    }

    /// The mean number of rows that a query scans.
    pub fn count_scanned_rows<T: Scalar>(
        &self,
        index: &ApproximateIndex<T>,
        effort: SearchEffort,
    ) -> usize {
        let blocks = self.vertices.par_chunks(get_block_len(QUERY_COUNT));
        let probes = blocks.flat_map_iter(|block| {
            index.select_probes(&index.codes.to_queries(block), effort).concat()
        });
        probes.map(|list| index.lists[list as usize].indices.len()).sum::<usize>()
            / self.vertices.len()
    }

    /// The first of `efforts` that reaches the target, and its recall.
    pub fn select_effort<T: Scalar>(
        &self,
        index: &ApproximateIndex<T>,
        efforts: impl IntoIterator<Item = SearchEffort>,
        kind: QueryKind,
    ) -> Option<(SearchEffort, f64)> {
        let mut trials =
            efforts.into_iter().map(|effort| (effort, self.measure_recall(index, effort, kind)));
        trials.find(|&(_, recall)| recall >= TARGET_RECALL)
    }

    /// A true neighbor that is reranked is always returned, so no exact distance is needed.
    fn measure_recall<T: Scalar>(
        &self,
        index: &ApproximateIndex<T>,
        effort: SearchEffort,
        kind: QueryKind,
    ) -> f64 {
        let block_len = get_block_len(QUERY_COUNT);
        let blocks = self.vertices.par_chunks(block_len).zip(self.queries.par_chunks(block_len));
        let hit_counts = blocks.map(|(block, queries)| {
            let search = search_vertices(index, block, self.neighbor_count, effort, kind);
            let counts = search.pools.iter().zip(queries).map(|(pool, query)| {
                let reranked =
                    pool.iter_indices().take(self.neighbor_count + effort.extra_rerank_count);
                reranked.filter(|vertex| query.vertices.contains(vertex)).count()
            });
            counts.sum::<usize>()
        });

        hit_counts.sum::<usize>() as f64 / (self.vertices.len() * self.neighbor_count) as f64
    }
}

/// The candidates of each of `vertices`, other than itself.
fn search_vertices<T: Scalar>(
    index: &ApproximateIndex<T>,
    vertices: &[u32],
    neighbor_count: usize,
    effort: SearchEffort,
    kind: QueryKind,
) -> BlockSearch {
    let codes = index.codes.to_queries(vertices);
    let probes = index.select_probes(&codes, effort);
    let mut search = index.scan_lists(&codes, probes, effort.get_pool_capacity(neighbor_count) + 1);
    let remove_queries = |search: &mut BlockSearch, capacity_decrease| {
        for (pool, &vertex) in search.pools.iter_mut().zip(vertices) {
            pool.candidates.retain(|candidate| candidate.index() != vertex);
            pool.capacity -= capacity_decrease;
        }
    };
    if kind == QueryKind::Unseen {
        remove_queries(&mut search, 1);
    }
    if effort.beam_width > 0 {
        index.expand_pools(&codes, effort.beam_width, &mut search);
    }
    remove_queries(&mut search, 0);
    search
}
