//! A column of a source.

use arrow_schema::{DataType, Field};

use super::text_summary::TextSummary;
use crate::error::{Error, Result};

/// A top-level column of a source.
#[derive(Clone, Debug)]
pub(crate) struct SourceColumn {
    /// Has a type that holds the values of every file.
    pub field: Field,
    /// Whether pandas wrote the column to hold its index.
    pub is_index: bool,
    /// The column's level in a pandas `MultiIndex`, or else 0.
    pub index_level: usize,
    /// Whether the column is pandas' default index, the row numbers, in every file. It is then
    /// dropped; it exists so that it can merge with another file's index.
    pub is_default_index: bool,
    /// pandas' description of the column, as JSON, if all files have the same.
    pub pandas: Option<String>,
    pub is_partition: bool,
    /// Whether any file stores the column as 64-bit integers.
    pub has_wide_integers: bool,
    /// For a column of a text file, whether most of its cells are numbers.
    pub text: Option<bool>,
    /// `None` unless every file is text whose cells were all read.
    pub text_summary: Option<TextSummary>,
    /// For sparse vectors, the mean number of entries in one, if the file states it.
    pub mean_entry_count: Option<usize>,
    /// The bytes that a reader of this column buffers.
    pub reader_bytes: u64,
    /// Why the column cannot be read exactly, such as two files that disagree about its type. It
    /// is an error only if the column is used.
    pub conflict: Option<String>,
    /// Whether the only conflict is that some files lack the column. It is null in their rows.
    pub is_optional: bool,
}

impl SourceColumn {
    pub fn new(field: Field) -> Self {
        Self {
            has_wide_integers: matches!(field.data_type(), DataType::Int64 | DataType::UInt64),
            field,
            is_index: false,
            index_level: 0,
            is_default_index: false,
            pandas: None,
            is_partition: false,
            text: None,
            text_summary: None,
            mean_entry_count: None,
            reader_bytes: 0,
            conflict: None,
            is_optional: false,
        }
    }

    pub fn name(&self) -> &str {
        self.field.name()
    }

    /// As [`SourceColumn::check`], but a passthrough column need not be in every file.
    pub fn check_passthrough(&self) -> Result<()> {
        if self.is_optional { Ok(()) } else { self.check() }
    }

    /// Fails with [`Error::Mismatch`] if the column has a conflict.
    pub fn check(&self) -> Result<()> {
        self.conflict.clone().map_or(Ok(()), |difference| {
            Err(Error::Mismatch { column: self.name().into(), difference })
        })
    }
}
