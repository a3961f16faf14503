//! Rows that can be read more than once.

use super::row_buffer::RowBuffer;
use super::rows::Rows;
use crate::error::Result;

/// Rows that can be scanned repeatedly, one chunk at a time, so that they need not fit in memory.
pub trait RowSource {
    /// The number of rows.
    fn row_count(&self) -> usize;

    /// The number of values in each row.
    fn feature_count(&self) -> usize;

    /// Calls `visit` with the index of each chunk's first row and the chunk, in order. Chunk
    /// boundaries do not affect any result.
    ///
    /// # Errors
    /// Any error of `visit`, or [`Error::Source`](crate::Error::Source) if reading fails.
    fn scan(&self, visit: &mut (dyn FnMut(usize, Rows) -> Result<()> + Send)) -> Result<()>;

    /// All the rows, if they are in memory.
    fn in_memory(&self) -> Option<Rows<'_>> {
        None
    }

    /// The mean number of entries in a row, if the rows are sparse.
    fn mean_entry_count(&self) -> Option<usize> {
        let rows = self.in_memory().filter(|rows| rows.is_sparse())?;
        Some(rows.count_entries().div_ceil(rows.len().max(1)))
    }

    /// Copies the rows at `row_indices`, which must be sorted, as dense rows.
    ///
    /// # Errors
    /// The errors of [`Self::scan`].
    fn fetch_rows(&self, row_indices: &[u32]) -> Result<Vec<f64>> {
        let selected = select_rows(self, row_indices)?;
        let (rows, width) = (selected.rows(), self.feature_count());
        let mut values = vec![0.0; rows.len() * width];
        for (row, cells) in values.chunks_mut(width).enumerate() {
            rows.iter_entries(row).for_each(|(column, value)| cells[column] = value);
        }
        Ok(values)
    }
}

/// Copies the rows of `source` at `row_indices`, which must be sorted.
pub fn select_rows(
    source: &(impl RowSource + ?Sized),
    mut row_indices: &[u32],
) -> Result<RowBuffer> {
    let mut selected = RowBuffer::with_capacity(source.feature_count(), row_indices.len());
    source.scan(&mut |first_row, rows| {
        while let Some(row) = row_indices.first().map(|&row| row as usize - first_row)
            && row < rows.len()
        {
            selected.push(rows.slice(row..row + 1))?;
            row_indices = &row_indices[1..];
        }
        Ok(())
    })?;
    Ok(selected)
}

impl RowSource for Rows<'_> {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn feature_count(&self) -> usize {
        self.width()
    }

    fn scan(&self, visit: &mut (dyn FnMut(usize, Rows) -> Result<()> + Send)) -> Result<()> {
        visit(0, *self)
    }

    fn in_memory(&self) -> Option<Rows<'_>> {
        Some(*self)
    }
}
