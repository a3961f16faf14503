//! Initial configurations for stress minimization.

use rand::RngExt;

use super::config::MdsConfig;
use super::dissimilarities::{Dissimilarities, Pair};
use super::lbfgs;
use crate::context::FitContext;
use crate::data::Matrix;
use crate::decomposition::{LandmarkDistances, classical};
use crate::error::{Error, Result};
use crate::graph::{CsrGraph, Edge, UnionFind};
use crate::linalg::eigen::AxisCounts;
use crate::preprocess::TrainingSet;
use crate::progress::ProgressTracker;
use crate::random;
use crate::shortest_paths::append_landmarks;
use crate::simd::Scalar;

/// Jitter is at most this fraction of an axis's extent: well above `f32` rounding, and too small to
/// change which minimum is found.
const MAX_JITTER: f64 = 1e-4;

/// The graph of the known distances. Fails with [`Error::Disconnected`] unless it is connected.
pub fn build_graph<T: Scalar>(dissimilarities: &Dissimilarities<T>) -> Result<CsrGraph<T>> {
    let row_count = dissimilarities.len();
    let edges: Vec<_> = dissimilarities
        .iter_known_pairs()
        .map(|Pair { rows, distance, .. }| Edge { ends: rows, length: distance })
        .collect();
    match UnionFind::new(row_count, &edges).component_count() {
        1 => Ok(CsrGraph::new(&Vec::from_iter(0..row_count as u32), edges.iter())),
        components => Err(Error::Disconnected { components }),
    }
}

/// Classical scaling of the shortest paths in `graph`.
pub fn embed_shortest_paths<T: Scalar>(
    config: &MdsConfig,
    graph: &CsrGraph<T>,
    context: &FitContext,
) -> Result<Vec<f64>> {
    let landmarks =
        classical::select_landmarks(graph.len(), config.initial_landmark_count, config.seed);
    let mut distances = LandmarkDistances::with_capacity(graph.len(), landmarks.len())?;
    append_landmarks(&mut distances, graph, &landmarks, None, &context.progress)?;
    Ok(classical::embed_distances(&distances, AxisCounts::exactly(config.dims), context)?.1)
}

pub fn generate_random(value_count: usize, seed: u64) -> Vec<f64> {
    let mut rng = random::create_stream(seed, "start");
    (0..value_count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Separates distinct rows that have equal coordinates, as symmetric data can give them. The
/// gradient between such rows has no direction, so minimization would not.
pub fn jitter_coincident<T: Scalar>(coordinates: &mut [f64], first_duplicates: &[u32]) {
    let dims = coordinates.len() / first_duplicates.len();
    let narrowed = coordinates.iter().map(|&x| T::from_f64(x) + T::zero()).collect();
    let first_coincident = TrainingSet::new(Matrix::from_vec(narrowed, dims)).first_duplicates;
    let mut rng = random::create_stream(0, "part");
    for axis in 0..dims {
        let extent = coordinates[axis..].iter().step_by(dims).fold(0.0, |max, x| x.abs().max(max));
        for (row, &first) in first_coincident.iter().enumerate() {
            if first_duplicates[row] != first_duplicates[first as usize] {
                coordinates[row * dims + axis] +=
                    extent * rng.random_range(-MAX_JITTER..MAX_JITTER);
            }
        }
    }
}

/// Centers `coordinates`, and scales them to minimize stress. `square_sum` is the weighted sum of
/// the squared dissimilarities.
pub fn rescale_optimally<T: Scalar>(
    mut coordinates: Vec<f64>,
    dissimilarities: &Dissimilarities<T>,
    square_sum: f64,
    progress: &ProgressTracker,
) -> Result<Vec<f64>> {
    let row_count = dissimilarities.len();
    let dims = coordinates.len() / row_count;
    let compute_mean =
        |axis| coordinates[axis..].iter().step_by(dims).map(|x| x / row_count as f64).sum();
    let means: Vec<f64> = (0..dims).map(compute_mean).collect();
    // Halving first keeps the differences finite.
    coordinates
        .iter_mut()
        .zip(means.iter().cycle())
        .for_each(|(x, mean)| *x = *x / 2.0 - mean / 2.0);
    let extent = coordinates.iter().fold(f64::MIN_POSITIVE, |max, x| x.abs().max(max));
    let typical_distance = square_sum.sqrt() / row_count as f64;
    coordinates.iter_mut().for_each(|x| *x = *x / extent * typical_distance);

    // Stress is quadratic in the scale, so its value and slope here determine its minimum.
    let mut gradient = vec![0.0; coordinates.len()];
    let stress = dissimilarities.compute_stress(&coordinates, &mut gradient, progress)?;
    let slope = lbfgs::dot(&coordinates, &gradient);
    let cross_sum = square_sum - stress + slope;
    let scale = cross_sum / (cross_sum + slope);
    if scale.is_normal() && scale > 0.0 {
        coordinates.iter_mut().for_each(|x| *x *= scale);
    }
    Ok(coordinates)
}
