//! A fast estimate of a graph's residual variance, from one panel of landmarks.

use crate::context::FitContext;
use crate::decomposition::{LandmarkDistances, LandmarkProjection};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::graph::{CsrGraph, Edge, UnionFind, bridges};
use crate::linalg::eigen::AxisCounts;
use crate::methods::isomap::config::IsomapConfig;
use crate::quality::measure_against_landmarks;
use crate::shortest_paths::append_landmarks;
use crate::simd::{LANES, Scalar};

/// What the candidate graphs of one fit share.
pub struct GraphEvaluator<'a, T> {
    pub config: &'a IsomapConfig,
    pub source: DistanceSource<'a, T>,
    /// Each row's vertex.
    pub vertices: &'a [u32],
    /// Vertices in random order. Every candidate uses the first panel of them.
    pub landmarks: &'a [u32],
    pub context: FitContext<'a>,
}

pub struct CandidateGraph<T> {
    pub graph: CsrGraph<T>,
    pub geodesics: LandmarkDistances<T>,
    pub residual_variance: f64,
    /// The residual variance in one dimension.
    pub residual_variance_1d: f64,
}

/// An embedding by one panel of landmarks.
pub struct TrialEmbedding<T> {
    geodesics: LandmarkDistances<T>,
    projection: LandmarkProjection<T>,
}

impl<T: Scalar> TrialEmbedding<T> {
    /// Coordinates of shape `(vertices.len(), dims)`.
    pub fn project(&self, vertices: &[u32]) -> Vec<f64> {
        self.projection.project_vertices(&self.geodesics, vertices)
    }
}

/// `landmarks` holds at most [`LANES`] vertices.
pub fn embed_with_landmarks<T: Scalar>(
    config: &IsomapConfig,
    graph: &CsrGraph<T>,
    landmarks: &[u32],
    context: &FitContext,
) -> Result<TrialEmbedding<T>> {
    let mut geodesics = LandmarkDistances::with_capacity(graph.len(), LANES)?;
    append_landmarks(
        &mut geodesics,
        graph,
        landmarks,
        config.select_rounding_step(graph),
        &context.progress,
    )?;
    let (columns, axis_counts) = (0..landmarks.len(), AxisCounts::exactly(config.trial_dims()));
    let (projection, _) =
        LandmarkProjection::fit_classical(&geodesics, columns, axis_counts, context)?;
    Ok(TrialEmbedding { geodesics, projection })
}

impl<T: Scalar> GraphEvaluator<'_, T> {
    /// Evaluates the union of `edge_sets`, which must be connected.
    pub fn evaluate(&self, edge_sets: &[&[Edge<T>]]) -> Result<CandidateGraph<T>> {
        let graph = CsrGraph::new(self.vertices, edge_sets.iter().copied().flatten());
        let landmarks = &self.landmarks[..self.landmarks.len().min(LANES)];
        let dims = self.config.trial_dims();
        let embedding = embed_with_landmarks(self.config, &graph, landmarks, &self.context)?;
        let variances = measure_against_landmarks(&embedding.geodesics, dims, |vertices| {
            embedding.project(vertices)
        });
        let geodesics = embedding.geodesics;
        let (residual_variance, residual_variance_1d) = (variances[dims - 1], variances[0]);
        Ok(CandidateGraph { graph, geodesics, residual_variance, residual_variance_1d })
    }

    /// The shortest edge between every two components, if the budget allows that many.
    pub fn find_bridges(&self, components: &mut UnionFind) -> Result<Vec<Edge<T>>> {
        let bridge_count = components.component_count().pow(2) / 2;
        let degree = self.config.expected_degree() + bridge_count / self.source.len();
        self.config.check_degree(degree, self.context.budget)?;
        bridges::find_bridges(self.source, components, &self.context.progress)
    }
}
