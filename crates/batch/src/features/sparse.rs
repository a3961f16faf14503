//! Gathers sparse vectors, and any other features beside them, into sparse rows.

use isofold_engine::{RowBuffer, Rows};

use super::catalog::ColumnCatalog;
use super::convert::count_sparse_entries;
use super::leaf::Leaf;
use super::sample::sample_column;
use crate::error::Result;
use crate::schema::types::is_spark_vector;

/// The least that is assumed of a column whose first rows are nearly empty, or cannot be read twice.
const MIN_MEAN_ENTRY_COUNT: usize = 128;

/// The typical number of entries in a row of `leaf`; `None` unless it holds sparse vectors.
///
/// # Errors
///
/// If its first rows cannot be read.
pub(super) fn estimate_entry_count(catalog: &ColumnCatalog, leaf: &Leaf) -> Result<Option<usize>> {
    let count = match catalog.column(leaf).mean_entry_count {
        _ if !is_spark_vector(&leaf.data_type) => None,
        Some(count) => Some(count),
        None if catalog.source.is_streaming() => Some(0),
        None => sample_column(catalog.source, leaf, |array| {
            let has_vectors = array.null_count() < array.len();
            has_vectors.then(|| count_sparse_entries(array)).transpose()
        })?
        .flatten(),
    };
    Ok(count.map(|count| count.max(MIN_MEAN_ENTRY_COUNT)))
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub row: usize,
    pub column: u32,
    pub value: f64,
}

/// Sorts `entries` by row and column, and sums those of one cell, as SciPy does.
pub(super) fn merge_entries(entries: &mut Vec<Entry>) {
    // Stable sorts are linear on sorted runs, and keep the order of each sum.
    entries.sort_by_key(|entry| entry.row);
    for row in entries.chunk_by_mut(|a, b| a.row == b.row) {
        row.sort_by_key(|entry| entry.column);
    }
    entries.dedup_by(|next, first| {
        let is_same_cell = (next.row, next.column) == (first.row, first.column);
        first.value += if is_same_cell { next.value } else { 0.0 };
        is_same_cell
    });
}

/// Sparse rows in CSR format.
pub(super) struct CsrBuilder {
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl CsrBuilder {
    pub fn new() -> Self {
        Self { offsets: vec![0], columns: Vec::new(), values: Vec::new() }
    }

    /// `entries` must have been merged.
    pub fn push_row(&mut self, entries: &[Entry]) {
        self.columns.extend(entries.iter().map(|entry| entry.column));
        self.values.extend(entries.iter().map(|entry| entry.value));
        self.offsets.push(self.values.len());
    }

    /// # Errors
    ///
    /// If a column is not below `feature_count`, or allocation fails.
    pub fn finish(self, feature_count: usize) -> isofold_engine::Result<RowBuffer> {
        let mut buffer = RowBuffer::new(feature_count);
        buffer.push(Rows::new_sparse(
            &self.offsets,
            &self.columns,
            &self.values[..],
            feature_count,
        )?)?;
        Ok(buffer)
    }
}
