//! Selects the feature columns, and converts them to rows of floats.

mod batch;
mod catalog;
mod content;
mod convert;
mod decode;
mod describe;
mod detect;
mod encode;
mod extract;
mod identifiers;
mod interleave;
mod leaf;
mod omission;
mod sample;
mod sample_rate;
mod selection;
mod sparse;
mod strings;
mod variance;

pub use batch::FeatureBatch;
pub(crate) use catalog::ColumnCatalog;
pub(crate) use decode::decode_columns;
pub use describe::describe_features;
pub(crate) use detect::CategoryCollector;
pub(crate) use encode::parse_category;
pub(crate) use extract::{FeatureExtractor, MissingPolicy};
pub use omission::{OmissionReason, OmittedColumn};
pub(crate) use sample_rate::{detect_sample_rate, measure_sample_rate};
pub(crate) use selection::{
    Selection, select_features, select_matrix_features, select_passthrough,
};
pub(crate) use strings::to_string_views;
pub use variance::VarianceCheck;
