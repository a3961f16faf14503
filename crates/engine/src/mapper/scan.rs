//! Repeated reads of a [`RowSource`], in bounded memory.

use crate::data::Matrix;
use crate::data::RowSource;
use crate::data::{Rows, select_rows};
use crate::error::Result;
use crate::preprocess::Scaler;
use crate::preprocess::storage::is_wide_and_sparse;

/// Calls `read` with rows that include those at `row_indices`, and their indices among these.
pub fn with_selected_rows<R>(
    source: &dyn RowSource,
    row_indices: &[u32],
    read: impl FnOnce(Rows, &[u32]) -> Result<R>,
) -> Result<R> {
    if let Some(rows) = source.in_memory() {
        return read(rows, row_indices);
    }
    let selected = select_rows(source, row_indices)?;
    read(selected.rows(), &selected.rows().row_indices())
}

/// Bounds the per-row buffers of a chunk, such as its neighbor lists.
const MAX_CHUNK_ROWS: usize = 1 << 16;
/// Bounds the scaled copy of a chunk to 16 MiB.
const MAX_CHUNK_VALUES: usize = 1 << 22;

/// The number of values that a scaled row of `source` takes in memory.
pub fn estimate_row_len(source: &dyn RowSource) -> usize {
    let width = source.feature_count();
    let entry_count = source.mean_entry_count().filter(|&count| is_wide_and_sparse(width, count));
    entry_count.map_or(width, |count| 2 * count + 1)
}

/// The same as [`RowSource::scan`], in chunks of bounded size.
pub fn scan_chunks(
    source: &dyn RowSource,
    mut visit: impl FnMut(usize, Rows) -> Result<()> + Send,
) -> Result<()> {
    let chunk_size = (MAX_CHUNK_VALUES / estimate_row_len(source)).clamp(1, MAX_CHUNK_ROWS);
    source.scan(&mut |first_row, rows| {
        let visit_chunk = |start: usize| {
            visit(first_row + start, rows.slice(start..rows.len().min(start + chunk_size)))
        };
        (0..rows.len()).step_by(chunk_size).try_for_each(visit_chunk)
    })
}

/// The same as [`scan_chunks`], with scaled rows.
pub fn scan_scaled(
    source: &dyn RowSource,
    scaler: &Scaler,
    mut visit: impl FnMut(usize, &Matrix<f32>) -> Result<()> + Send,
) -> Result<()> {
    scan_chunks(source, |first_row, rows| {
        visit(first_row, &scaler.scale_rows(rows, &(0..rows.len() as u32).collect::<Vec<_>>())?)
    })
}
