//! Geodesic distances from as many landmarks as convergence needs, and their embedding.

use std::ops::Range;

use super::config::IsomapConfig;
use super::repair::CandidateGraph;
use crate::context::FitContext;
use crate::data::matrix::invert_permutation;
use crate::decomposition::{LandmarkDistances, LandmarkProjection};
use crate::error::{ParamName, Result};
use crate::linalg::eigen::AxisCounts;
use crate::progress::Stage;
use crate::quality::{measure_against_landmarks, resolve_axis_counts};
use crate::report::Note;
use crate::shortest_paths::{append_landmarks, compute_all_pairs, run_floyd_warshall};
use crate::simd::{LANES, Scalar};
use crate::{procrustes, random};

/// When two halves of the landmarks differ by this disparity, all together are about 0.01 from
/// exact Isomap.
const MAX_CONVERGED_DISPARITY: f64 = 0.04;
/// A graph whose residual variance is below this is a flat sheet, which a few landmarks embed as
/// well as hundreds do...
const MAX_FLAT_VARIANCE: f64 = 0.002;
const FLAT_LANDMARK_COUNT: usize = 2 * LANES;
/// ...if their halves agree this closely.
const MAX_FLAT_DISPARITY: f64 = 1e-4;
/// The vertices on which the two halves are compared.
const SUBSAMPLE_LEN: usize = 1024;

/// Computes the geodesics from a prefix of `landmarks`, which are vertices in random order. The
/// note says that the embedding did not converge.
pub fn compute_geodesics<T: Scalar>(
    config: &IsomapConfig,
    CandidateGraph { graph, geodesics: pilot, residual_variance, .. }: CandidateGraph<T>,
    landmarks: &[u32],
    context: &FitContext,
) -> Result<(LandmarkDistances<T>, Option<Note>)> {
    let progress = &context.progress;
    if config.is_exact() {
        progress.begin(Stage::Geodesics, Some(graph.len()));
        let geodesics = match context.solver.floyd_warshall {
            true => run_floyd_warshall(&graph, progress)?,
            false => compute_all_pairs(&graph, &pilot, progress)?,
        };
        return Ok((geodesics, None));
    }
    ParamName::Landmarks
        .require(!context.solver.floyd_warshall, "must be all for Floyd-Warshall")?;

    let mut count = config.initial_landmark_count;
    let capacity = config.max_landmark_count.unwrap_or(count);
    let mut geodesics = LandmarkDistances::with_capacity(graph.len(), capacity)?;
    if pilot.landmarks().len() <= count {
        geodesics.append(&pilot);
    }
    let step = config.select_rounding_step(&graph);
    drop(pilot);
    let is_flat = residual_variance < MAX_FLAT_VARIANCE && config.dims <= config.trial_dims();
    if is_flat && config.max_landmark_count.is_some() && count > FLAT_LANDMARK_COUNT {
        let new_landmarks = &landmarks[geodesics.landmarks().len()..FLAT_LANDMARK_COUNT];
        progress.begin(Stage::Geodesics, Some(new_landmarks.len()));
        append_landmarks(&mut geodesics, &graph, new_landmarks, step, progress)?;
        if compare_halves(&geodesics, config.dims, context)? <= MAX_FLAT_DISPARITY {
            return Ok((geodesics, None));
        }
    }
    loop {
        let new_landmarks = &landmarks[geodesics.landmarks().len()..count];
        progress.begin(Stage::Geodesics, Some(new_landmarks.len()));
        append_landmarks(&mut geodesics, &graph, new_landmarks, step, progress)?;
        let Some(max_count) = config.max_landmark_count else { return Ok((geodesics, None)) };

        progress.begin(Stage::Axes, None);
        let disparity = compare_halves(&geodesics, config.dims, context)?;
        if disparity <= MAX_CONVERGED_DISPARITY {
            return Ok((geodesics, None));
        }
        if count == max_count {
            return Ok((geodesics, Some(Note::Unsettled { landmarks: count, disparity })));
        }
        let next_count = max_count.min(2 * count);
        let estimate_bytes = config.estimate_memory(next_count, config.expected_degree());
        context.budget.check(estimate_bytes, || Some((ParamName::Landmarks, count)))?;
        count = next_count;
    }
}

/// The Procrustes disparity between the embeddings that each half of the landmarks gives.
fn compare_halves<T: Scalar>(
    geodesics: &LandmarkDistances<T>,
    dims: usize,
    context: &FitContext,
) -> Result<f64> {
    let subsample_len = SUBSAMPLE_LEN.max(4 * dims);
    let vertices = random::sample_indices(geodesics.vertex_count(), subsample_len, 0, "halves");
    let embed = |columns: Range<usize>| {
        LandmarkProjection::fit_principal(geodesics, columns, AxisCounts::exactly(dims), context)
            .map(|projection| projection.project_vertices(geodesics, &vertices))
    };
    let (middle, end) = (geodesics.panel_count() / 2 * LANES, geodesics.landmarks().len());
    let (first, second) = rayon::join(|| embed(0..middle), || embed(middle..end));
    Ok(procrustes::disparity(&first?, &second?, dims))
}

pub struct LandmarkEmbedding<T> {
    pub projection: LandmarkProjection<T>,
    /// Shape `(vertex_count, dims)`.
    pub coordinates: Vec<f64>,
    pub residual_variance: Vec<f64>,
}

/// Applies classical scaling to `geodesics`.
pub fn embed_geodesics<T: Scalar>(
    config: &IsomapConfig,
    geodesics: &LandmarkDistances<T>,
    context: &FitContext,
) -> Result<LandmarkEmbedding<T>> {
    context.progress.begin(Stage::Axes, None);
    let (columns, axis_counts) = (0..geodesics.landmarks().len(), resolve_axis_counts(config.dims));
    // An exact fit takes the coordinates from the eigenvectors, with no projection error.
    let (mut projection, exact) = if config.is_exact() {
        let (projection, by_column) =
            LandmarkProjection::fit_classical(geodesics, columns, axis_counts, context)?;
        (projection, Some((by_column, invert_permutation(geodesics.landmarks()))))
    } else {
        (LandmarkProjection::fit_principal(geodesics, columns, axis_counts, context)?, None)
    };
    let get_coordinates = |projection: &LandmarkProjection<T>, vertices: &[u32]| match &exact {
        Some((by_column, columns)) => (vertices.iter())
            .map(|&vertex| columns[vertex as usize] as usize)
            .flat_map(|column| (0..projection.dims()).map(move |axis| by_column[(column, axis)]))
            .collect(),
        None => projection.project_vertices(geodesics, vertices),
    };
    let residual_variance = measure_against_landmarks(geodesics, projection.dims(), |vertices| {
        get_coordinates(&projection, vertices)
    });

    projection.truncate(config.dims);
    let vertices = Vec::from_iter(0..geodesics.vertex_count() as u32);
    let mut coordinates = get_coordinates(&projection, &vertices);
    projection.center_and_flip_signs(&mut coordinates);
    Ok(LandmarkEmbedding { projection, coordinates, residual_variance })
}
