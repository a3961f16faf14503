//! One interface over the neighbor indexes.

use rayon::prelude::*;

use super::approximate::{ApproximateFit, ApproximateIndex, fit_approximate_index};
use super::exhaustive::ExhaustiveIndex;
use super::ivf::{self, IvfIndex, IvfParams};
use super::kd_tree::{self, KdTree};
use super::lists::NeighborLists;
use super::precomputed::scan_distances;
use super::query::{NeighborQuery, QUERIES_PER_BLOCK};
use crate::data::Queries;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::progress::ProgressTracker;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::Scalar;

/// An index over some training rows, its members. Every method takes the [`DistanceSource`] that
/// the index was built from.
///
/// Ties go to the lower row index, and a query's result never depends on the other queries.
pub enum NeighborIndex<T> {
    KdTree(KdTree<T>),
    Ivf(Box<IvfIndex<T>>),
    /// Answers only [`NeighborQuery::Knn`].
    Approximate(Box<ApproximateIndex<T>>),
    /// The members, which are the columns to scan.
    Precomputed(Vec<u32>),
    Exhaustive(Box<ExhaustiveIndex<T>>),
}

/// An index over all the training rows, and their neighbors.
pub struct IndexFit<T> {
    pub index: NeighborIndex<T>,
    pub lists: NeighborLists<T>,
    pub recall: f64,
}

impl<T: Scalar> NeighborIndex<T> {
    /// Builds an exact index over the rows at `members`.
    pub fn new(source: DistanceSource<T>, members: Vec<u32>) -> Result<Self> {
        Self::build(source, members, None)
    }

    pub(super) fn build(
        source: DistanceSource<T>,
        members: Vec<u32>,
        ivf_params: Option<IvfParams<T>>,
    ) -> Result<Self> {
        if source.points().is_sparse() || !source.metric().has_norm() {
            return Ok(Self::Exhaustive(Box::new(ExhaustiveIndex::new(source, members))));
        }
        let DistanceSource::Dense { points, metric } = source else {
            return Ok(Self::Precomputed(members));
        };
        if ivf_params.is_none() && points.width() <= kd_tree::MAX_FEATURE_COUNT {
            return Ok(Self::KdTree(KdTree::new(points, members, metric.norm())?));
        }
        Ok(Self::Ivf(Box::new(IvfIndex::new(points, members, metric.norm(), ivf_params)?)))
    }

    /// Writes what [`Self::read_sections`] needs to repeat this index's results.
    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        match self {
            Self::Ivf(index) => index.params.write_sections(writer),
            Self::Approximate(index) => index.write_sections(writer),
            _ => {}
        }
    }

    /// Rebuilds an index over all the training rows.
    pub fn read_sections(reader: &SectionReader, source: DistanceSource<T>) -> Result<Self> {
        let points = source.points();
        if let DistanceSource::Dense { metric, .. } = source
            && reader.has(tag::SEARCH_EFFORT)
        {
            return Ok(Self::Approximate(Box::new(ApproximateIndex::read_sections(
                reader,
                points,
                metric.norm(),
            )?)));
        }
        Self::build(source, points.row_indices(), IvfParams::read_sections(reader, points)?)
    }

    /// Indexes all the training rows, and finds the `neighbor_count` nearest others of each. Many
    /// high-dimensional rows get an approximate index, with a recall of at least 0.99.
    pub fn fit(
        source: DistanceSource<T>,
        neighbor_count: usize,
        progress: &ProgressTracker,
    ) -> Result<IndexFit<T>> {
        if let DistanceSource::Dense { points, metric } = source
            && let Some(ApproximateFit { index, mut lists, recall }) =
                fit_approximate_index(points, metric.norm(), neighbor_count, progress)?
        {
            lists.convert_from_reduced(metric);
            return Ok(IndexFit { index: Self::Approximate(Box::new(index)), lists, recall });
        }
        let row_indices = source.points().row_indices();
        let mut index = Self::new(source, row_indices.clone())?;
        let recall = index.calibrate_recall(source, neighbor_count)?;
        let lists = index.build_neighbor_lists(
            source,
            &row_indices,
            NeighborQuery::Knn(neighbor_count),
            progress,
        )?;
        Ok(IndexFit { index, lists, recall })
    }

    /// Makes a large inverted file approximate, for queries of `neighbor_count` neighbors. Returns
    /// the measured recall, which is at least 0.99.
    pub(super) fn calibrate_recall(
        &mut self,
        source: DistanceSource<T>,
        neighbor_count: usize,
    ) -> Result<f64> {
        match self {
            Self::Ivf(index) => ivf::calibrate_recall(index, source.points(), neighbor_count),
            _ => Ok(1.0),
        }
    }

    /// Whether a search always finds the true neighbors.
    pub fn is_exact(&self) -> bool {
        match self {
            Self::Ivf(index) => index.params.pruning == index.get_exact_factors(),
            Self::Approximate(_) => false,
            _ => true,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::KdTree(tree) => tree.memory_bytes(),
            Self::Ivf(index) => index.memory_bytes(),
            Self::Approximate(index) => index.memory_bytes(),
            Self::Precomputed(members) => size_of_val(&members[..]),
            Self::Exhaustive(index) => index.memory_bytes(),
        }
    }

    /// The members, in an order that keeps nearby rows close together.
    pub fn spatial_order(&self) -> &[u32] {
        match self {
            Self::KdTree(tree) => tree.member_rows(),
            Self::Ivf(index) => &index.member_rows,
            Self::Approximate(index) => &index.member_rows,
            Self::Precomputed(members) => members,
            Self::Exhaustive(index) => &index.members,
        }
    }

    /// Searches in parallel blocks of similar queries. `visit` receives the indices of a block's
    /// queries, and a list for each, nearest first.
    pub fn search<R: Send>(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        query: NeighborQuery<T>,
        visit: impl Fn(&[u32], NeighborLists<T>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (metric, Queries { matrix, indices }) = (source.metric(), queries);
        let query = match query {
            NeighborQuery::Knn(k) => NeighborQuery::Knn(k.min(self.spatial_order().len())),
            NeighborQuery::Radius(radius) => {
                NeighborQuery::Radius(metric.distance_to_reduced(radius))
            }
        };
        let finish_block = |block: &[u32], mut lists: NeighborLists<T>| {
            lists.convert_from_reduced(metric);
            visit(block, lists)
        };
        match self {
            Self::KdTree(tree) => {
                (tree.sort_by_leaf(matrix, indices).par_chunks(QUERIES_PER_BLOCK))
                    .map(|block| finish_block(block, tree.search(matrix, block, query)))
                    .collect()
            }
            Self::Ivf(index) => index.search(source.points(), queries, query, &finish_block),
            Self::Exhaustive(index) => index.search(source, queries, query, &finish_block),
            Self::Approximate(index) => match query {
                NeighborQuery::Knn(k) => index.search(source.points(), queries, k, &finish_block),
                // Only a forged model file pairs this index with a radius.
                NeighborQuery::Radius(_) => require_section(tag::SEARCH, None),
            },
            // Each query scans a whole row, so smaller blocks balance the threads better.
            Self::Precomputed(members) => (indices.par_chunks(QUERIES_PER_BLOCK / 8))
                .map(|indices| {
                    finish_block(
                        indices,
                        scan_distances(members, Queries { matrix, indices }, query),
                    )
                })
                .collect(),
        }
    }

    /// One list for each training row. A row at `row_indices` gets its neighbors other than itself,
    /// and any other row an empty list.
    pub fn build_neighbor_lists(
        &self,
        source: DistanceSource<T>,
        row_indices: &[u32],
        query: NeighborQuery<T>,
        progress: &ProgressTracker,
    ) -> Result<NeighborLists<T>> {
        let (query_with_self, max_len) = match query {
            NeighborQuery::Knn(k) => (NeighborQuery::Knn(k + 1), k),
            NeighborQuery::Radius(_) => (query, usize::MAX),
        };
        let queries = Queries { matrix: source.points(), indices: row_indices };
        let blocks = self.search(source, queries, query_with_self, |block, lists| {
            progress.advance(block.len())?;
            Ok((block.to_vec(), lists))
        })?;
        Ok(NeighborLists::without_self(source.len(), &blocks, max_len))
    }
}
