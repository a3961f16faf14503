//! The input of a plot.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use crate::error::Result;

/// Bounds the temporary buffers that a scan of an in-memory table allocates.
const BATCH_ROW_COUNT: usize = 1 << 16;

/// A table that can be scanned repeatedly, in batches, so that it need not fit in memory.
pub trait ColumnSource {
    /// The names and types of the columns.
    fn schema(&self) -> SchemaRef;

    /// Calls `visit` with each batch of rows, in order. A batch has one array for each of
    /// `columns`, which are ascending indices into the schema.
    ///
    /// # Errors
    ///
    /// The first error from reading or from `visit`.
    fn scan(
        &self,
        columns: &[usize],
        visit: &mut (dyn FnMut(&[ArrayRef]) -> Result<()> + Send),
    ) -> Result<()>;
}

impl ColumnSource for RecordBatch {
    fn schema(&self) -> SchemaRef {
        RecordBatch::schema(self)
    }

    fn scan(
        &self,
        columns: &[usize],
        visit: &mut (dyn FnMut(&[ArrayRef]) -> Result<()> + Send),
    ) -> Result<()> {
        let (batch, row_count) = (self.project(columns)?, self.num_rows());
        (0..row_count).step_by(BATCH_ROW_COUNT).try_for_each(|start| {
            visit(batch.slice(start, BATCH_ROW_COUNT.min(row_count - start)).columns())
        })
    }
}
