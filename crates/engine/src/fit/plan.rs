//! The memory that a fit needs, estimated before it starts.

use super::assess;
use crate::context::{InputShape, MemoryBudget};
use crate::error::Result;
use crate::limits::DEFAULT_MEMORY;
use crate::linalg::eigen;
use crate::methods::{AnyMethodModel, SamplingKind};
use crate::params::{Method, Params, Precision};
use crate::preprocess::sampler::count_slots;

/// Allocations that do not grow with the input.
const FIXED_BYTES: u64 = 8 << 20;
/// The sampler's entry, the duplicate lookup and the indices of one training row.
const ROW_OVERHEAD_BYTES: usize = 100;

/// The size of one fit.
#[derive(Clone, Copy)]
pub struct FitPlan<'a> {
    pub params: &'a Params,
    pub shape: InputShape,
    /// The size of each value that the sampler buffers; 0 if the rows are borrowed.
    pub buffered_value_bytes: usize,
}

impl FitPlan<'_> {
    /// Rejects a fit that cannot start within the budget.
    pub fn check(self) -> Result<()> {
        let is_streamed = self.params.resolve_sampling().kind == SamplingKind::Covariance;
        let can_subsample = self.params.metric.has_features() && !is_streamed;
        let budget = MemoryBudget { limit_bytes: self.params.memory, reserved_bytes: 0 };
        budget.check_sample(self.shape, can_subsample, &|shape| {
            let plan = Self { shape, ..self };
            plan.estimate_fit_memory() + plan.estimate_assessment_memory()
        })
    }

    /// Whether the fit is affordable whatever the actual budget, which must not change a result.
    pub fn fits_default_memory(self) -> bool {
        Self { buffered_value_bytes: 0, ..self }.estimate_fit_memory() <= DEFAULT_MEMORY
    }

    /// The budget against which the method checks what it learns during the fit.
    pub fn to_method_budget(self) -> MemoryBudget {
        let reserved_bytes =
            self.estimate_training_set_memory() + FIXED_BYTES + self.estimate_assessment_memory();
        MemoryBudget { limit_bytes: self.params.memory, reserved_bytes }
    }

    fn estimate_training_set_memory(self) -> u64 {
        let row_bytes = self.shape.feature_count * self.params.precision.value_bytes();
        self.shape.sample_count as u64 * (row_bytes + ROW_OVERHEAD_BYTES) as u64
    }

    fn estimate_fit_memory(self) -> u64 {
        let Self { params, shape, .. } = self;
        let method_bytes = match params.precision {
            Precision::Single => AnyMethodModel::<f32>::estimate_memory(params, shape),
            Precision::Double => AnyMethodModel::<f64>::estimate_memory(params, shape),
        };
        let buffered_count = shape.row_count.min(count_slots(shape.sample_count) as u64);
        let sampler_bytes =
            buffered_count * (shape.feature_count * self.buffered_value_bytes) as u64;
        // The sampler is freed before a method runs, but a covariance accumulates beside it.
        let working_bytes = match params.resolve_sampling().kind {
            SamplingKind::Covariance => sampler_bytes + method_bytes,
            _ => sampler_bytes.max(method_bytes),
        };
        // Transforming new rows builds an index, which holds a copy of the features.
        let index_bytes =
            if params.metric.has_features() { self.estimate_training_set_memory() } else { 0 };
        self.estimate_training_set_memory()
            + working_bytes.max(index_bytes)
            + self.estimate_sparse_memory()
            + FIXED_BYTES
    }

    /// What sparse rows need besides their entries, most of it for each column.
    fn estimate_sparse_memory(self) -> u64 {
        /// The scaler's two values, two indexes' offsets, and temporary statistics.
        const COLUMN_BYTES: u64 = 64;
        let (width, dims) = (self.shape.sparse_width.unwrap_or(0) as u64, self.params.dims as u64);
        let is_linear = self.params.method != Method::Isomap && self.params.metric.is_euclidean();
        let solver_bytes = eigen::estimate_memory(width.min(self.shape.sample_count as u64), dims)
            + 16 * width * (dims + 16);
        COLUMN_BYTES * width + if is_linear { solver_bytes } else { 0 }
    }

    fn estimate_assessment_memory(self) -> u64 {
        let sample_count = assess::count_half_rows(self.shape.sample_count);
        if !self.params.assess || sample_count == 0 {
            return 0;
        }
        let params = &assess::limit_landmarks(self.params, self.shape.sample_count);
        let shape = InputShape { sample_count, ..self.shape };
        FitPlan { params, shape, buffered_value_bytes: 0 }.estimate_fit_memory()
    }
}
