//! The unit of rows that a scan delivers.

use arrow_array::RecordBatch;

use crate::features::FeatureBatch;

/// Consecutive rows of one file.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The features of the rows that were not skipped.
    pub features: FeatureBatch,
    /// The passthrough columns of every row.
    pub passthrough: RecordBatch,
    /// The index of the file in [`Source::paths`](crate::Source::paths).
    pub file_index: usize,
    /// The index in that file of the first row.
    pub first_row_index: u64,
}

impl Chunk {
    /// The number of rows, including skipped ones.
    pub fn row_count(&self) -> usize {
        self.passthrough.num_rows()
    }

    /// The number of rows that were skipped for a missing value.
    pub fn skipped_count(&self) -> usize {
        self.features.validity().map_or(0, |validity| validity.null_count())
    }
}
