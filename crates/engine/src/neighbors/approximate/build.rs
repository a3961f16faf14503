//! Builds the approximate index, and the neighbor lists of its own rows with it.

use isofold_core::Norm;
use rayon::prelude::*;

use super::all_pairs::{BLOCK_LEN, scan_all_pairs};
use super::calibrate::{GroundTruth, QueryKind};
use super::codes::Codes;
use super::encoder::Encoder;
use super::index::{ApproximateIndex, SearchEffort, pack_centroids};
use super::pool::CandidatePool;
use super::refine::{NeighborGraph, OUT_DEGREE};
use super::search::{BlockSearch, get_block_len};
use crate::data::matrix::gather_rows;
use crate::data::{Matrix, Queries};
use crate::error::Result;
use crate::linalg::quantile::median;
use crate::neighbors::kmeans::{count_centroids, train_centroids};
use crate::neighbors::lists::{ListBlock, NeighborLists};
use crate::neighbors::query::MIN_APPROXIMATE_ROW_COUNT;
use crate::progress::ProgressTracker;
use crate::random::sample_indices;
use crate::simd::{Scalar, vectorized};

/// With fewer features, the bounds of the inverted file prune well enough.
const MIN_FEATURE_COUNT: usize = 32;
/// With more neighbors, a search reranks so many rows that codes save little.
const MAX_NEIGHBOR_COUNT: usize = 64;
/// The rows whose neighbors show whether codes are precise enough.
const PRECISION_QUERY_COUNT: usize = 8;
/// Codes order neighbors if those are this many rounding errors away.
const MIN_PRECISION_RATIO: f32 = 4.0;
/// The fractions of the true neighbors that a scan is tried with, if no graph follows it...
const SCAN_COVERAGES: [f64; 3] = [0.9965, 0.998, 1.0];
/// ...and if the graph supplies the rest.
const SEED_COVERAGES: [f64; 4] = [0.935, 0.97, 0.99, 1.0];
/// If a scan must cover over this percentage of the rows, comparing each pair once costs less.
const MAX_SCANNED_PERCENT: usize = 35;
/// An expansion costs about as much as scanning this many rows.
const EXPANSION_COST_ROWS: usize = 3000;
/// Beam widths, for 10 neighbors. A wider beam would cost more than doubling the probes.
const BEAM_WIDTHS: [usize; 10] = [2, 4, 8, 12, 15, 19, 24, 30, 40, 52];
const ROWS_PER_ASSIGNMENT_TASK: usize = 96;

pub struct ApproximateFit<T> {
    pub index: ApproximateIndex<T>,
    /// At reduced distances.
    pub lists: NeighborLists<T>,
    /// The lower of the recalls measured for training rows and for new rows.
    pub recall: f64,
}

/// Indexes `points`, and finds the `neighbor_count` nearest others of each. Returns `None` if an
/// inverted file suits the rows better.
pub fn fit_approximate_index<T: Scalar>(
    points: &Matrix<T>,
    norm: Norm,
    neighbor_count: usize,
    progress: &ProgressTracker,
) -> Result<Option<ApproximateFit<T>>> {
    if points.len() < MIN_APPROXIMATE_ROW_COUNT
        || points.width() < MIN_FEATURE_COUNT
        || neighbor_count > MAX_NEIGHBOR_COUNT
        || norm == Norm::Chebyshev
    {
        return Ok(None);
    }
    // Codes of whole rows remain, if those of projected rows do not order the neighbors.
    let encoders = Encoder::fit_projection(points)
        .into_iter()
        .chain([Encoder::new(Vec::new(), points.width())]);
    let mut trials =
        encoders.map(|encoder| try_encoder(points, norm, encoder, neighbor_count, progress));
    let Some((mut index, truth)) = trials.find_map(Result::transpose).transpose()? else {
        return Ok(None);
    };
    let builder = Builder { truth, neighbor_count, progress };
    let Some((searches, recall)) = builder.search_members(&mut index)? else { return Ok(None) };
    let lists = rerank_members(&index, points, &searches, neighbor_count, progress)?;
    Ok(Some(ApproximateFit { index, lists, recall }))
}

struct Builder<'a> {
    truth: GroundTruth,
    neighbor_count: usize,
    progress: &'a ProgressTracker<'a>,
}

impl Builder<'_> {
    /// Finds the candidates of every vertex in the cheapest way that reaches the target recall, and
    /// sets the graph and the effort of `index`. Also returns the recall.
    fn search_members<T: Scalar>(
        &self,
        index: &mut ApproximateIndex<T>,
    ) -> Result<Option<(Vec<MemberBlock>, f64)>> {
        let Self { truth, neighbor_count, progress } = self;
        let scans = SCAN_COVERAGES.map(|coverage| truth.plan_scan(coverage));
        let seeds = SEED_COVERAGES.map(|coverage| truth.plan_scan(coverage));
        let [scan_rows, seed_rows] =
            [scans[0], seeds[0]].map(|effort| truth.count_scanned_rows(index, effort));
        let max_rows = index.member_rows.len() * MAX_SCANNED_PERCENT / 100;
        if scan_rows <= max_rows.min(seed_rows + EXPANSION_COST_ROWS)
            && let Some((effort, recall)) = truth.select_effort(index, scans, QueryKind::Unseen)
        {
            index.effort = effort;
            let capacity = effort.get_pool_capacity(*neighbor_count) + 1;
            return Ok(Some((scan_members(index, effort, capacity, progress)?, recall)));
        }

        let mut result = None;
        for seed in seeds {
            if result.is_none()
                && truth.count_scanned_rows(index, seed) + EXPANSION_COST_ROWS <= max_rows
            {
                result = self.scan_and_expand(index, seed)?;
            }
        }
        let (searches, member_recall) = match result {
            Some(result) => result,
            None => (self.compare_all_pairs(&index.codes, scans[0])?, 1.0),
        };
        index.graph = Some(build_graph(&searches));
        let efforts = seeds.into_iter().flat_map(|seed| self.list_expansions(seed));
        let Some((effort, recall)) = truth.select_effort(index, efforts, QueryKind::Unseen) else {
            return Ok(None);
        };
        index.effort = effort;
        Ok(Some((searches, recall.min(member_recall))))
    }

    /// Expands the results of a scan through the graph that they form themselves.
    fn scan_and_expand<T: Scalar>(
        &self,
        index: &mut ApproximateIndex<T>,
        seed: SearchEffort,
    ) -> Result<Option<(Vec<MemberBlock>, f64)>> {
        let efforts = self.list_expansions(seed);
        let capacity =
            efforts[efforts.len() - 4].get_pool_capacity(self.neighbor_count).max(OUT_DEGREE) + 1;
        let mut searches = scan_members(index, seed, capacity, self.progress)?;
        index.graph = Some(build_graph(&searches));
        let Some((effort, recall)) = self.truth.select_effort(index, efforts, QueryKind::Member)
        else {
            return Ok(None);
        };
        searches.par_iter_mut().with_max_len(1).try_for_each(|(vertices, search)| {
            search.pools.iter_mut().for_each(|pool| pool.raise_capacity(effort.beam_width + 1));
            index.expand_pools(&index.codes.to_queries(vertices), effort.beam_width, search);
            self.progress.check_interrupted()
        })?;
        Ok(Some((searches, recall)))
    }

    fn compare_all_pairs(&self, codes: &Codes, effort: SearchEffort) -> Result<Vec<MemberBlock>> {
        let capacity = effort.get_pool_capacity(self.neighbor_count).max(OUT_DEGREE) + 1;
        let (vertices, blocks) =
            (codes.words.row_indices(), scan_all_pairs(codes, capacity, self.progress)?);
        let blocks = vertices.chunks(BLOCK_LEN).zip(blocks);
        Ok(blocks
            .map(|(vertices, pools)| (vertices.to_vec(), BlockSearch { probes: Vec::new(), pools }))
            .collect())
    }

    fn list_expansions(&self, seed: SearchEffort) -> [SearchEffort; BEAM_WIDTHS.len()] {
        BEAM_WIDTHS.map(|width| SearchEffort {
            beam_width: width * self.neighbor_count.max(10) / 10,
            ..seed
        })
    }
}

/// Whether the distance to a typical row's last neighbor is well above the rounding error of its
/// code. On a low-dimensional sheet it is not.
fn resolves_neighbors(codes: &Codes, neighbor_count: usize) -> bool {
    let rows = sample_indices(codes.terms.len(), PRECISION_QUERY_COUNT, 0, "precision");
    let (queries, row_count) = (codes.to_queries(&rows), codes.terms.len() as u32);
    let ratios = rows.par_iter().enumerate().map(|(offset, &row)| {
        let mut pool = CandidatePool::new(neighbor_count + 1);
        vectorized!(simd => for other in 0..row_count {
            pool.try_insert(codes.compute_squared_distance(simd, queries.get(offset), other), other);
        });
        pool.sort();
        pool.threshold.sqrt() / codes.estimate_error(row)
    });
    median(ratios.collect::<Vec<_>>()).is_some_and(|ratio| ratio >= MIN_PRECISION_RATIO)
}

/// Partitions the rows by their codes. Returns `None` if those do not order the neighbors.
fn try_encoder<T: Scalar>(
    points: &Matrix<T>,
    norm: Norm,
    encoder: Encoder<T>,
    neighbor_count: usize,
    progress: &ProgressTracker,
) -> Result<Option<(ApproximateIndex<T>, GroundTruth)>> {
    let row_indices = points.row_indices();
    let projected = encoder.project(points, &row_indices)?;
    let vectors = projected.as_ref().unwrap_or(points);
    let codes = Codes::new(vectors, &row_indices)?;
    if !resolves_neighbors(&codes, neighbor_count) {
        return Ok(None);
    }
    let assign_rows = |centroids: &Matrix<T>, rows: &[u32]| {
        progress.check_interrupted()?;
        let packed = pack_centroids(centroids)?;
        let blocks = rows
            .par_chunks(ROWS_PER_ASSIGNMENT_TASK)
            .flat_map_iter(|block| packed.find_nearest(&codes.to_queries(block), 1));
        Ok(blocks.map(|pool| pool.iter_indices().next().unwrap_or(0)).collect())
    };
    let centroids = train_centroids(
        points.len(),
        count_centroids(points.len()),
        |row| vectors.row(row),
        assign_rows,
    )?;
    let assignments = assign_rows(&centroids, &row_indices)?;
    let index = ApproximateIndex::new(norm, encoder, centroids, assignments, move |_, rows| {
        codes.select_rows(rows)
    })?;
    Ok(GroundTruth::new(&index, points, neighbor_count).map(|truth| (index, truth)))
}

/// Consecutive vertices, and the state of their search.
type MemberBlock = (Vec<u32>, BlockSearch);

fn scan_members<T: Scalar>(
    index: &ApproximateIndex<T>,
    effort: SearchEffort,
    pool_capacity: usize,
    progress: &ProgressTracker,
) -> Result<Vec<MemberBlock>> {
    let vertices = index.codes.words.row_indices();
    let blocks = vertices.par_chunks(get_block_len(vertices.len())).with_max_len(1).map(|block| {
        progress.check_interrupted()?;
        let codes = index.codes.to_queries(block);
        let mut search =
            index.scan_lists(&codes, index.select_probes(&codes, effort), pool_capacity);
        search.pools.iter_mut().for_each(|pool| pool.candidates.shrink_to_fit());
        Ok((block.to_vec(), search))
    });
    blocks.collect()
}

fn build_graph(searches: &[MemberBlock]) -> NeighborGraph {
    let blocks = searches.par_iter().map(|(vertices, search)| {
        let lists = vertices.iter().zip(&search.pools).flat_map(|(&vertex, pool)| {
            let others = pool.iter_indices().filter(move |&other| other != vertex);
            others.chain(std::iter::repeat(vertex)).take(OUT_DEGREE)
        });
        lists.collect::<Vec<_>>()
    });
    NeighborGraph::new(&Matrix::from_vec(blocks.collect::<Vec<_>>().concat(), OUT_DEGREE))
}

fn rerank_members<T: Scalar>(
    index: &ApproximateIndex<T>,
    points: &Matrix<T>,
    searches: &[MemberBlock],
    neighbor_count: usize,
    progress: &ProgressTracker,
) -> Result<NeighborLists<T>> {
    let blocks = searches.par_iter().with_max_len(1).map(|(vertices, search)| {
        let rows = gather_rows(&index.member_rows, 1, vertices);
        let queries = Queries { matrix: points, indices: &rows };
        let lists = index.rerank(points, queries, &search.pools, neighbor_count + 1, index.effort);
        progress.advance(rows.len())?;
        Ok((rows, lists))
    });
    let blocks: Vec<ListBlock<T>> = blocks.collect::<Result<_>>()?;
    Ok(NeighborLists::without_self(points.len(), &blocks, neighbor_count))
}
