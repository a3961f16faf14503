//! Errors. They name parameters by [`ParamName`], so that each interface can use its own spelling.

use std::fmt::Display;

use isofold_core::container::FormatError;

use crate::limits::MAX_FEATURES;

/// The result type of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a fit or a transform failed. `row` and `column` are zero-based indices into the rows passed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("{name} {reason}")]
    InvalidParam { name: ParamName, reason: String },
    #[error("{value_count} values cannot be split into rows of {feature_count} features")]
    Shape { value_count: usize, feature_count: usize },
    #[error("the rows have {actual} features and the model has {expected}")]
    FeatureCount { expected: usize, actual: usize },
    #[error("the rows have {actual} coordinates and the embedding has {expected} dimensions")]
    CoordinateCount { expected: usize, actual: usize },
    #[error("there are {actual} features; the limit is {MAX_FEATURES}")]
    TooManyFeatures { actual: usize },
    #[error("a fit needs at least 2 rows; found {actual}")]
    TooFewRows { actual: usize },
    #[error("row {row}, column {column} is NaN or infinite")]
    NotFinite { row: usize, column: usize },
    #[error("`{name}` is missing in every sampled row, so it cannot be imputed")]
    EmptyFeature { name: String },
    #[error("the model has no inverse transform: {reason}")]
    NoInverse { reason: &'static str },
    #[error("row {row} is all zeros, so it has no direction for the cosine metric")]
    ZeroVector { row: usize },
    #[error("row {row} is constant, so it has no correlation with another row")]
    ConstantRow { row: usize },
    #[error("the sparse rows are malformed: {reason}")]
    SparseLayout { reason: String },
    #[error("a distance matrix must be square; this one has {rows} rows and {columns} columns")]
    NotSquare { rows: usize, columns: usize },
    #[error("the distance in row {row}, column {column} {reason}")]
    Distance { row: usize, column: usize, reason: String },
    #[error("the known distances leave the rows in {components} connected components")]
    Disconnected { components: usize },
    /// `suggestion` is a parameter value with which the job would fit the budget, if there is one.
    #[error(
        "this job needs about {} MiB and the budget is {} MiB",
        required_bytes.div_ceil(1 << 20),
        budget_bytes >> 20
    )]
    Memory { required_bytes: u64, budget_bytes: u64, suggestion: Option<(ParamName, usize)> },
    #[error("the eigensolver did not converge in {iterations} iterations")]
    NoConvergence { iterations: usize },
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The error of a caller's [`RowSource`](crate::mapper::RowSource), which it can downcast.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// A row of precomputed distances is infinite in every column.
    pub(crate) fn no_known_distance(row_index: u32) -> Self {
        let reason = "is unknown, like all the others in its row".into();
        Self::Distance { row: row_index as usize, column: 0, reason }
    }

    /// Converts the row index, if there is one, from a subset of the rows to the caller's rows.
    #[must_use]
    pub fn map_row_index(mut self, convert: impl FnOnce(usize) -> usize) -> Self {
        if let Self::NotFinite { row, .. }
        | Self::ZeroVector { row }
        | Self::ConstantRow { row }
        | Self::Distance { row, .. } = &mut self
        {
            *row = convert(*row);
        }
        self
    }
}

/// The parameter that an [`Error`] is about. It displays in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "each is the parameter of that name")]
pub enum ParamName {
    Dims,
    Metric,
    Neighbors,
    Radius,
    Graph,
    Sample,
    Landmarks,
    MaxIterations,
    MinRelativeChange,
    Nonmetric,
    Start,
    Weights,
    Standardize,
    Missing,
    AlignTo,
    Lens,
    LensRadius,
    Bins,
    Overlap,
    Clusters,
    Eps,
    MinSamples,
    Flash,
    Features,
    Noise,
    Window,
    Hop,
    SampleRate,
    TimeColumn,
    GroupBy,
    Label,
    Predict,
    Anomaly,
    MaxDrift,
}

impl ParamName {
    /// An [`Error::InvalidParam`]. `reason` is a predicate that follows the parameter's name.
    pub fn reject(self, reason: impl Display) -> Error {
        Error::InvalidParam { name: self, reason: reason.to_string() }
    }

    /// Checks a condition on this parameter.
    ///
    /// # Errors
    /// [`Self::reject`] unless `is_valid`.
    pub fn require(self, is_valid: bool, reason: impl Display) -> Result<()> {
        if is_valid { Ok(()) } else { Err(self.reject(reason)) }
    }
}

/// A string is not a value of a parameter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
pub struct ParseError {
    pub(crate) expected: &'static str,
}

impl ParseError {
    /// For a parameter that takes an integer or `auto`.
    pub(crate) const INTEGER_OR_AUTO: Self = Self { expected: "a whole number or `auto`" };
}
