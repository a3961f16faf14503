//! Optional per-row inputs of [`Method::Mds`](crate::Method::Mds): the start, and pair weights.

use crate::data::Rows;
use crate::data::validate::RELATIVE_TOLERANCE;
use crate::error::{ParamName, Result};

/// The initial configuration of stress minimization.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Start {
    /// Classical MDS.
    #[default]
    Classical,
    /// Random points, drawn with [`Params::seed`](crate::Params::seed).
    Random,
    /// Row-major coordinates of shape `(row_count, dims)`, at any scale.
    Given(Vec<f64>),
}

/// The weight of each pair of rows in the stress.
pub struct Weights {
    row_count: usize,
    /// The strict lower triangle, divided by `max`.
    normalized: Vec<f64>,
    pub max: f64,
}

impl Weights {
    pub fn new(matrix: Rows) -> Result<Self> {
        let (row_count, column_count) = (matrix.len(), matrix.width());
        let reason = format_args!("must be square, not {row_count} by {column_count}");
        ParamName::Weights.require(row_count == column_count, reason)?;
        let mut normalized = Vec::with_capacity(row_count * row_count / 2);
        for row in 0..row_count {
            for column in 0..row {
                let (weight, transposed) = (matrix.get(row, column), matrix.get(column, row));
                let reason = format_args!(
                    "must be finite, symmetric and not negative; row {row}, column {column} has \
                     {weight}, and {transposed} the other way"
                );
                let is_symmetric = (weight - transposed).abs() <= RELATIVE_TOLERANCE * weight;
                ParamName::Weights.require(weight.is_finite() && is_symmetric, reason)?;
                normalized.push(weight);
            }
        }
        let max = normalized.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        for weight in normalized.iter_mut().filter(|weight| **weight > 0.0) {
            // A positive weight must stay positive in single precision.
            *weight = (*weight / max).max(f32::MIN_POSITIVE.into());
        }
        Ok(Self { row_count, normalized, max })
    }

    /// The normalized weights between row `index` and the rows before it.
    pub fn row(&self, index: usize) -> &[f64] {
        &self.normalized[(index * index - index) / 2..][..index]
    }
}

#[derive(Default)]
pub struct MdsInputs {
    pub start: Start,
    pub weights: Option<Weights>,
}

impl MdsInputs {
    /// Whether the inputs refer to particular rows, so that none may be excluded.
    pub fn needs_every_row(&self) -> bool {
        self.weights.is_some() || matches!(self.start, Start::Given(_))
    }

    /// Rejects inputs unless they cover `row_count` rows, all of which are in the sample.
    pub fn check(&self, row_count: u64, sample_count: usize, dims: usize) -> Result<()> {
        let require_all_rows = |name: ParamName| {
            let reason =
                format_args!("needs all {row_count} rows in the sample, which has {sample_count}");
            name.require(row_count == sample_count as u64, reason)
        };
        if let Start::Given(coordinates) = &self.start {
            require_all_rows(ParamName::Start)?;
            let actual = coordinates.len();
            let reason = format_args!("must have {row_count} rows of {dims}, not {actual} values");
            ParamName::Start.require(actual == sample_count * dims, reason)?;
            ParamName::Start
                .require(coordinates.iter().all(|x| x.is_finite()), "must be finite")?;
            let is_varied = coordinates.chunks(dims).any(|point| point != &coordinates[..dims]);
            ParamName::Start.require(is_varied, "must not give every row the same coordinates")?;
        }
        if let Some(Weights { row_count: actual, .. }) = self.weights {
            require_all_rows(ParamName::Weights)?;
            let reason = format_args!("must have {row_count} rows, not {actual}");
            ParamName::Weights.require(actual == sample_count, reason)?;
        }
        Ok(())
    }
}
