//! What a method knows about a fit besides its rows: the shape, the budget and the solver options.

use crate::error::{Error, ParamName, Result};
use crate::params::Solver;
use crate::progress::ProgressTracker;

/// Inputs of up to this many rows get an exact fit by default, which takes under a second.
pub const MAX_EXACT_ROWS: u64 = 5000;

/// The size of a fit's input.
#[derive(Clone, Copy, Debug)]
pub struct InputShape {
    /// The number of input rows.
    pub row_count: u64,
    /// The number of rows that are fitted.
    pub sample_count: usize,
    /// The values that a row takes in memory: for sparse rows, two for each entry, on average.
    pub feature_count: usize,
    /// The number of columns, if the rows are sparse.
    pub sparse_width: Option<usize>,
}

/// The memory that a fit may use. It decides whether a fit runs, and never changes its result.
#[derive(Clone, Copy, Debug)]
pub struct MemoryBudget {
    pub limit_bytes: u64,
    /// What the pipeline needs in addition to the method's estimate.
    pub reserved_bytes: u64,
}

impl MemoryBudget {
    pub fn allows(self, estimate_bytes: u64) -> bool {
        estimate_bytes + self.reserved_bytes <= self.limit_bytes
    }

    /// Returns [`Error::Memory`] unless the budget allows `estimate_bytes`.
    pub fn check(
        self,
        estimate_bytes: u64,
        suggest: impl FnOnce() -> Option<(ParamName, usize)>,
    ) -> Result<()> {
        if self.allows(estimate_bytes) {
            return Ok(());
        }
        Err(Error::Memory {
            required_bytes: estimate_bytes + self.reserved_bytes,
            budget_bytes: self.limit_bytes,
            suggestion: suggest(),
        })
    }

    /// Checks `estimate(shape)`. If `can_subsample`, the error suggests a sample that would fit.
    pub fn check_sample(
        self,
        shape: InputShape,
        can_subsample: bool,
        estimate: &dyn Fn(InputShape) -> u64,
    ) -> Result<()> {
        self.check(estimate(shape), || {
            let shrink = |&count: &usize| Some(round_down_to_two_digits(count * 9 / 10));
            std::iter::successors(can_subsample.then_some(shape.sample_count), shrink)
                .take_while(|&sample_count| sample_count >= 2)
                .find(|&sample_count| self.allows(estimate(InputShape { sample_count, ..shape })))
                .map(|sample_count| (ParamName::Sample, sample_count))
        })
    }
}

fn round_down_to_two_digits(value: usize) -> usize {
    let step = 10_usize.pow(value.max(10).ilog10() - 1);
    value / step * step
}

/// The environment of one fit.
pub struct FitContext<'a> {
    pub progress: ProgressTracker<'a>,
    pub solver: Solver,
    pub budget: MemoryBudget,
}

impl FitContext<'_> {
    /// The context of an auxiliary fit, which reports no progress and uses the default solver.
    pub fn subtask(&self) -> Self {
        Self { progress: self.progress.subtask(), solver: Solver::default(), budget: self.budget }
    }
}
