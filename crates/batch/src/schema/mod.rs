//! Columns, their data types, and how the columns of several files are merged.

mod column;
mod file_schema;
mod merge;
pub(crate) mod pandas;
pub(crate) mod partitions;
mod range_index;
mod text_summary;
pub(crate) mod types;
pub(crate) mod widening;

pub(crate) use column::SourceColumn;
pub(crate) use file_schema::FileSchema;
pub(crate) use merge::SchemaMerger;
pub(crate) use partitions::Partitions;
pub(crate) use range_index::RangeIndex;
pub(crate) use text_summary::TextSummary;
