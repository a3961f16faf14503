//! Excludes hubs or isolated rows from the fit, if the graph without them shows that they did harm.

use super::config::IsomapConfig;
use super::neighborhood::NeighborhoodGraph;
use super::repair::thresholds::*;
use super::repair::{IsolatedRows, embed_with_landmarks};
use crate::context::{FitContext, InputShape};
use crate::data::matrix::gather_rows;
use crate::data::{Matrix, Queries};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::methods::method::FitInput;
use crate::neighbors::NeighborQuery;
use crate::preprocess::row_filter::MIN_ROW_COUNT;
use crate::procrustes;
use crate::random::sample_indices;
use crate::report::Repair;
use crate::simd::{LANES, Scalar};

/// The rows on which the embeddings with and without the isolated rows are compared.
const SUBSAMPLE_LEN: usize = 1024;

/// The training set without some rows, and its graph.
pub struct ReducedFit<T> {
    /// Indices into the original training set, ascending.
    pub kept_rows: Vec<u32>,
    pub points: Matrix<T>,
    pub config: IsomapConfig,
    pub graph: NeighborhoodGraph<T>,
}

/// A fit, and the graph of all its training rows.
pub struct RowExcluder<'a, T> {
    pub config: &'a IsomapConfig,
    pub input: FitInput<'a, T>,
    pub graph: &'a NeighborhoodGraph<T>,
    pub context: &'a FitContext<'a>,
}

impl<T: Scalar> RowExcluder<'_, T> {
    pub fn try_exclusions(&self) -> Result<Option<(ReducedFit<T>, Repair)>> {
        let count_excluded = |fit: &ReducedFit<T>| self.input.source.len() - fit.kept_rows.len();
        if !self.config.excludes_outliers || self.input.source.len() < MIN_ROW_COUNT {
            return Ok(None);
        }
        // Where the norms vary widely, excluding hubs only reveals others.
        if !self.predicts_other_hubs()?
            && let Some(fit) = self.exclude_rows(&self.graph.hubs.row_indices)?
            && fit.graph.hubs.row_indices.is_empty()
            && MIN_HUB_CONTRAST * fit.graph.hubs.max_in_degree <= self.graph.hubs.max_in_degree
        {
            let rows = count_excluded(&fit);
            return Ok(Some((fit, Repair::Hubs { rows })));
        }
        if let Some(isolated) = &self.graph.isolated_rows
            && let Some(fit) = self.exclude_rows(&isolated.row_indices)?
            && self.is_improvement(&fit, isolated)?
        {
            let rows = count_excluded(&fit);
            return Ok(Some((fit, Repair::Outliers { rows })));
        }
        Ok(None)
    }

    /// Whether a subsample already shows that other rows would become hubs, which saves a large fit
    /// a second search.
    fn predicts_other_hubs(&self) -> Result<bool> {
        /// The in-degree within the subsample that a hub has, with a margin for sampling error.
        const MIN_IN_DEGREE: usize = 2 * MIN_HUB_ROW_PERCENT * SUBSAMPLE_LEN / 100;
        let (source, hubs) = (self.input.source, &self.graph.hubs.row_indices);
        let NeighborQuery::Knn(k) = self.graph.query else { return Ok(false) };
        if hubs.is_empty() || self.graph.index.is_exact() {
            return Ok(false);
        }
        let indices = sample_indices(source.len(), SUBSAMPLE_LEN, 0, "hubs");
        let (queries, query) = (
            Queries { matrix: source.points(), indices: &indices },
            NeighborQuery::Knn(k + hubs.len() + 1),
        );
        let blocks = self.graph.index.search(source, queries, query, |_, lists| {
            let neighbors = lists.iter().flat_map(|list| {
                let others = list.iter().filter(|neighbor| !neighbor.distance.is_zero());
                others
                    .map(|neighbor| neighbor.row)
                    .filter(|row| hubs.binary_search(row).is_err())
                    .take(k)
            });
            Ok(neighbors.collect::<Vec<_>>())
        })?;
        let mut neighbors = blocks.concat();
        neighbors.sort_unstable();
        Ok(neighbors.chunk_by(u32::eq).any(|copies| copies.len() >= MIN_IN_DEGREE))
    }

    /// Builds the graph without the rows at `row_indices` and their duplicates.
    fn exclude_rows(&self, row_indices: &[u32]) -> Result<Option<ReducedFit<T>>> {
        let FitInput { source, first_duplicates, unit, .. } = self.input;
        if row_indices.is_empty() {
            return Ok(None);
        }
        let mut is_excluded = vec![false; source.len()];
        row_indices
            .iter()
            .for_each(|&row| is_excluded[first_duplicates[row as usize] as usize] = true);
        let mut kept_rows = source.points().row_indices();
        kept_rows.retain(|&row| !is_excluded[first_duplicates[row as usize] as usize]);
        if 2 * kept_rows.len() < source.len() {
            return Ok(None);
        }
        // A second copy of the rows, of the index and of the graph.
        let config = self
            .config
            .with_shape(InputShape { sample_count: kept_rows.len(), ..self.config.shape });
        let graph_bytes = config.estimate_memory(0, config.expected_degree());
        let row_bytes = size_of_val(source.points().values()) as u64;
        self.context.budget.check(2 * graph_bytes + row_bytes, || None)?;

        let points = source.points().select_rows(&kept_rows)?;
        let graph = NeighborhoodGraph::build(
            &config,
            DistanceSource::new(&points, source.metric()),
            unit,
            self.context,
        )?;
        Ok(Some(ReducedFit { kept_rows, points, config, graph }))
    }

    /// Whether the isolated rows distort the embedding of the others. A long tail of valid rows
    /// also changes it, so the others must be flat without them, or be swamped by them.
    fn is_improvement(&self, fit: &ReducedFit<T>, isolated: &IsolatedRows) -> Result<bool> {
        if fit.graph.selected.candidate.residual_variance >= MAX_NEARLY_FLAT_VARIANCE
            && isolated.variance_fraction < MIN_SWAMPING_VARIANCE_FRACTION
        {
            return Ok(false);
        }
        let (dims, context) = (self.config.trial_dims(), &self.context.subtask());
        let rows = sample_indices(fit.kept_rows.len(), SUBSAMPLE_LEN, 0, "exclusion");
        let vertices = gather_rows(&fit.graph.vertices, 1, &rows);
        let landmarks = &vertices[..vertices.len().min(LANES)];
        let without = embed_with_landmarks(
            self.config,
            &fit.graph.selected.candidate.graph,
            landmarks,
            context,
        )?;

        // Random landmarks could miss the farthest rows, which an exact fit would not.
        let original_vertices =
            gather_rows(&self.graph.vertices, 1, &gather_rows(&fit.kept_rows, 1, &rows));
        let farthest =
            isolated.row_indices.iter().take(dims).map(|&row| self.graph.vertices[row as usize]);
        let landmarks: Vec<_> =
            farthest.chain(original_vertices.iter().copied()).take(LANES).collect();
        let with = embed_with_landmarks(
            self.config,
            &self.graph.selected.candidate.graph,
            &landmarks,
            context,
        )?;
        let disparity = procrustes::disparity(
            &without.project(&vertices),
            &with.project(&original_vertices),
            dims,
        );
        Ok(disparity > MIN_EXCLUSION_DISPARITY)
    }
}
