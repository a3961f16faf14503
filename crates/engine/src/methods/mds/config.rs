//! The defaults and the memory estimate of stress minimization.

use super::{dissimilarities, lbfgs};
use crate::context::InputShape;
use crate::decomposition::classical::ClassicalScaling;
use crate::linalg::eigen::AxisCounts;
use crate::params::Params;
use crate::simd::LANES;

const DEFAULT_MAX_ITERATIONS: usize = 1000;
const DEFAULT_MIN_RELATIVE_CHANGE: f64 = 1e-6;
/// A fit this small is cheap to converge fully, and is the kind that is compared with published
/// results.
const MAX_SMALL_SAMPLE_COUNT: usize = 256;
const SMALL_MIN_RELATIVE_CHANGE: f64 = 1e-10;
/// The initial configuration need not be exact, so it uses at most this many landmarks.
const INITIAL_LANDMARK_COUNT: usize = 512;
/// A new row is fitted to this many training rows, or to 64 for each dimension if that is more.
const TRANSFORM_LANDMARK_COUNT: usize = 1024;

/// Time and memory are quadratic in the sample, and sorting the pairs costs several times more.
pub fn get_default_sample_count(params: &Params) -> usize {
    if params.nonmetric { 4000 } else { 10_000 }
}

pub struct MdsConfig {
    pub shape: InputShape,
    pub dims: usize,
    pub seed: u64,
    pub is_nonmetric: bool,
    pub max_iterations: usize,
    pub has_default_max_iterations: bool,
    pub min_relative_change: f64,
    pub initial_landmark_count: usize,
    pub transform_landmark_count: usize,
    is_euclidean: bool,
    has_features: bool,
}

impl MdsConfig {
    pub fn new(params: &Params, shape: InputShape) -> Self {
        let (sample_count, dims) = (shape.sample_count, params.dims);
        let has_features = params.metric.has_features();
        let default_change = match sample_count <= MAX_SMALL_SAMPLE_COUNT {
            true => SMALL_MIN_RELATIVE_CHANGE,
            false => DEFAULT_MIN_RELATIVE_CHANGE,
        };
        Self {
            shape,
            dims,
            seed: params.seed,
            is_nonmetric: params.nonmetric,
            max_iterations: params.max_iterations.unwrap_or(DEFAULT_MAX_ITERATIONS),
            has_default_max_iterations: params.max_iterations.is_none(),
            min_relative_change: params.min_relative_change.unwrap_or(default_change),
            initial_landmark_count: sample_count.min(INITIAL_LANDMARK_COUNT.max(4 * dims)),
            // A row of precomputed distances may know only a few, so none can be left out.
            transform_landmark_count: match has_features {
                true => sample_count.min(TRANSFORM_LANDMARK_COUNT.max(64 * dims)),
                false => sample_count,
            },
            is_euclidean: params.metric.is_euclidean(),
            has_features,
        }
    }

    /// The classical scaling that gives the initial configuration.
    pub fn to_classical_scaling(&self) -> ClassicalScaling {
        ClassicalScaling {
            landmark_count: (!self.is_euclidean).then_some(self.initial_landmark_count),
            axis_counts: AxisCounts::exactly(self.dims),
            seed: self.seed,
        }
    }

    /// The peak bytes of a fit without weights or unknown distances, excluding the training set.
    pub fn estimate_memory(&self, value_bytes: u64) -> u64 {
        let InputShape { sample_count, feature_count, .. } = self.shape;
        let row_count = sample_count as u64;
        let pair_count = row_count * (row_count + LANES as u64) / 2;
        let tile_bytes =
            if self.has_features { row_count * feature_count as u64 * value_bytes } else { 0 };
        let init_bytes = self.to_classical_scaling().estimate_memory(self.shape, value_bytes);
        // A sorted pair, and at worst a block of its own in two more lists.
        let isotonic_bytes =
            if self.is_nonmetric { pair_count * (8 + 2 * value_bytes + 48) } else { 0 };
        let vector_count = 2 * lbfgs::HISTORY_LEN
            + 8
            + dissimilarities::get_task_count(2 * sample_count, self.dims);
        let solver_bytes = isotonic_bytes + row_count * (self.dims * vector_count) as u64 * 8;
        pair_count * value_bytes + tile_bytes.max(init_bytes).max(solver_bytes)
    }
}
