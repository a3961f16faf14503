//! Graphs of denoised rows. Averaging a row with its neighbors moves it toward the manifold, which
//! reopens the space between folds that noise has filled.

use super::evaluator::{CandidateGraph, GraphEvaluator};
use crate::data::Matrix;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::graph::{UnionFind, build_edges};
use crate::neighbors::{NeighborIndex, NeighborLists, NeighborQuery};
use crate::progress::ProgressTracker;
use crate::simd::Scalar;

/// Replaces each row by the mean of itself and its nearest rows, `pass_count` times.
#[derive(Clone, Copy)]
pub struct Smoothing {
    pub neighbor_count: usize,
    pub pass_count: usize,
}

impl Smoothing {
    /// Evaluates the graph that `query` gives on the smoothed rows. Returns `None` if it is
    /// disconnected, or if the distances are precomputed.
    pub fn evaluate<T: Scalar>(
        self,
        evaluator: &GraphEvaluator<T>,
        query: NeighborQuery<T>,
    ) -> Result<Option<CandidateGraph<T>>> {
        let DistanceSource::Dense { points, metric } = evaluator.source else { return Ok(None) };
        // The input and output of a pass, and an index, each hold a copy of the rows.
        let GraphEvaluator { config, context, .. } = evaluator;
        let graph_bytes = config.estimate_memory(0, config.expected_degree());
        context.budget.check(graph_bytes + 3 * size_of_val(points.values()) as u64, || None)?;

        let progress = &context.progress;
        let mut smoothed = None;
        for _ in 0..self.pass_count {
            let input = smoothed.as_ref().unwrap_or(points);
            let query = NeighborQuery::Knn(self.neighbor_count);
            let lists = find_neighbors(DistanceSource::new(input, metric), query, progress)?;
            smoothed = Some(average_neighbors(input, &lists)?);
        }
        let source = DistanceSource::new(smoothed.as_ref().unwrap_or(points), metric);
        let edges = build_edges(&find_neighbors(source, query, progress)?, usize::MAX);
        let is_connected = UnionFind::new(points.len(), &edges).component_count() == 1;
        is_connected.then(|| evaluator.evaluate(&[&edges])).transpose()
    }
}

fn find_neighbors<T: Scalar>(
    source: DistanceSource<T>,
    query: NeighborQuery<T>,
    progress: &ProgressTracker,
) -> Result<NeighborLists<T>> {
    let row_indices = source.points().row_indices();
    NeighborIndex::new(source, row_indices.clone())?.build_neighbor_lists(
        source,
        &row_indices,
        query,
        progress,
    )
}

fn average_neighbors<T: Scalar>(points: &Matrix<T>, lists: &NeighborLists<T>) -> Result<Matrix<T>> {
    Matrix::from_fn(points.len(), points.width(), |index, mean| {
        let neighbors = lists.get(index as u32);
        mean.copy_from_slice(points.row(index as u32));
        for neighbor in neighbors {
            mean.iter_mut().zip(points.row(neighbor.row)).for_each(|(sum, &x)| *sum += x);
        }
        let count = T::from_f64(neighbors.len() as f64 + 1.0);
        mean.iter_mut().for_each(|sum| *sum /= count);
    })
}
