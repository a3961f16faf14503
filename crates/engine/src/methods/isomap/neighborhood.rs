//! The first step of Isomap: a connected neighborhood graph.

use super::config::IsomapConfig;
use super::repair::{
    GraphEvaluator, Hubs, IsolatedRows, SelectedGraph, find_hubs, find_isolated_rows, select_graph,
    select_neighbor_count,
};
use crate::context::FitContext;
use crate::data::Queries;
use crate::data::matrix::invert_permutation;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::neighbors::{IndexFit, NeighborIndex, NeighborLists, NeighborQuery};
use crate::params::Neighborhood;
use crate::progress::Stage;
use crate::random;
use crate::simd::{LANES, Scalar};

/// The rows whose neighbors within a radius are counted to estimate the mean degree.
const DEGREE_SUBSAMPLE_LEN: usize = 64;

pub struct NeighborhoodGraph<T> {
    pub index: NeighborIndex<T>,
    pub query: NeighborQuery<T>,
    pub recall: f64,
    /// Each row's vertex.
    pub vertices: Vec<u32>,
    /// Vertices in random order.
    pub landmarks: Vec<u32>,
    pub selected: SelectedGraph<T>,
    pub hubs: Hubs,
    pub isolated_rows: Option<IsolatedRows>,
    /// The fraction of neighbors that are also adjacent in the order of the input.
    pub consecutive_fraction: f64,
}

impl<T: Scalar> NeighborhoodGraph<T> {
    /// `unit` is the input distance that scales to 1.
    pub fn build(
        config: &IsomapConfig,
        source: DistanceSource<T>,
        unit: f64,
        context: &FitContext,
    ) -> Result<Self> {
        let mut query = match config.neighborhood {
            Neighborhood::Radius(radius) => NeighborQuery::Radius(T::from_f64(radius / unit)),
            _ => NeighborQuery::Knn(config.expected_degree().min(source.len() - 1)),
        };
        let mut neighbors = find_neighbors(config, source, query, context)?;

        context.progress.begin(Stage::Graph, None);
        let vertices = invert_permutation(neighbors.index.spatial_order());
        let max_count = config.max_landmark_count.unwrap_or(config.initial_landmark_count);
        let landmarks =
            random::sample_indices(source.len(), max_count.max(LANES), config.seed, "landmarks");
        let evaluator = GraphEvaluator {
            config,
            source,
            vertices: &vertices,
            landmarks: &landmarks,
            context: context.subtask(),
        };
        if config.neighborhood == Neighborhood::Auto {
            let neighbor_count = select_neighbor_count(&evaluator, &neighbors.lists)?;
            query = NeighborQuery::Knn(neighbor_count);
            if neighbors.index.is_exact() {
                neighbors.lists = neighbors.lists.truncated(neighbor_count);
            } else {
                // The recall of an approximate index holds for one number of neighbors.
                drop(neighbors);
                neighbors = find_neighbors(config, source, query, context)?;
                context.progress.begin(Stage::Graph, None);
            }
        }
        let IndexFit { index, lists, recall } = neighbors;
        // Within a radius, degrees follow density, so neither test applies.
        let is_knn = matches!(query, NeighborQuery::Knn(_));
        let hubs = if is_knn { find_hubs(&lists) } else { Hubs::default() };
        let isolated_rows = (is_knn && config.excludes_outliers)
            .then(|| find_isolated_rows(source.points(), &lists))
            .flatten();
        let consecutive_fraction = measure_consecutive_fraction(&lists);
        let selected = select_graph(&evaluator, lists, query)?;
        Ok(Self {
            index,
            query,
            recall,
            vertices,
            landmarks,
            selected,
            hubs,
            isolated_rows,
            consecutive_fraction,
        })
    }
}

/// The fraction of neighbors whose row index is within the list's length of their row's.
fn measure_consecutive_fraction<T: Scalar>(lists: &NeighborLists<T>) -> f64 {
    let counts = (0_u32..).zip(lists.iter()).map(|(row, list)| {
        list.iter().filter(|neighbor| neighbor.row.abs_diff(row) as usize <= list.len()).count()
    });
    counts.sum::<usize>() as f64 / lists.items().len().max(1) as f64
}

fn find_neighbors<T: Scalar>(
    config: &IsomapConfig,
    source: DistanceSource<T>,
    query: NeighborQuery<T>,
    context: &FitContext,
) -> Result<IndexFit<T>> {
    context.progress.begin(Stage::Neighbors, Some(source.len()));
    // Exact Isomap keeps an exact search.
    if let NeighborQuery::Knn(neighbor_count) = query
        && !config.is_exact()
    {
        return NeighborIndex::fit(source, neighbor_count, &context.progress);
    }
    let row_indices = source.points().row_indices();
    let index = NeighborIndex::new(source, row_indices.clone())?;
    if let NeighborQuery::Radius(_) = query {
        let indices = random::sample_indices(source.len(), DEGREE_SUBSAMPLE_LEN, 0, "degree");
        let queries = Queries { matrix: source.points(), indices: &indices };
        let counts = index.search(source, queries, query, |_, lists| Ok(lists.items().len()))?;
        config.check_degree(counts.iter().sum::<usize>() / indices.len(), context.budget)?;
    }
    let lists = index.build_neighbor_lists(source, &row_indices, query, &context.progress)?;
    Ok(IndexFit { index, lists, recall: 1.0 })
}
