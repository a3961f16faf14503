//! The crate's error type. Messages name no option: each interface adds the name of its own.

use arrow_schema::{ArrowError, DataType};

/// The result of a fallible operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that rendering failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("there is no column `{name}`; the columns are {columns}")]
    NoColumn { name: String, columns: String },
    #[error("column `{name}` has type {actual}; an axis must hold numbers, dates or timestamps")]
    NotNumeric { name: String, actual: DataType },
    #[error("column `{name}` has type {actual}; expected one scalar value per row")]
    NotScalar { name: String, actual: DataType },
    #[error("cannot infer the axes: there is no numeric column `dim_0`; the columns are {columns}")]
    NoAxes { columns: String },
    #[error("a plot has 1, 2 or 3 axes, not {actual}")]
    AxisCount { actual: usize },
    #[error("there are {actual} panels; the limit is {limit}")]
    PanelCount { actual: usize, limit: usize },
    #[error("column `{name}` has no finite value")]
    NoRows { name: String },
    #[error("residual variance curves apply to an .html page, not to an image")]
    CurvesInImage,
    #[error("tooltip columns apply to an .html page, not to an image")]
    TooltipInImage,
    #[error("row images apply to an .html page, not to an image")]
    RowImagesInImage,
    #[error("there are images for {actual} rows, but the plot has {expected} rows")]
    ImageCount { actual: u64, expected: u64 },
    #[error("an image of {width} x {height} does not match rows of {feature_count} features")]
    ImageShape { width: usize, height: usize, feature_count: usize },
    #[error("label column `{name}` has more than {limit} distinct values")]
    TooManyLabels { name: String, limit: usize },
    #[error(transparent)]
    Engine(#[from] isofold_engine::Error),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// An error from a [`ColumnSource`](crate::ColumnSource).
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
}
