//! Converts chunks of readings to chunks of windows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, LargeStringArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_select::take::take_arrays;
use isofold_engine::{Error as EngineError, WindowStream};

use super::chunk::Chunk;
use super::plan::ScanPlan;
use crate::error::{CellError, Error, FileError, Location, Result};
use crate::features::{FeatureBatch, to_string_views};

/// Keeps the overlap between chunks, so that the windows do not depend on the chunking. No window
/// spans two files, a change in a group column, or a skipped reading.
pub(crate) struct Windower<'a> {
    plan: &'a ScanPlan<'a>,
    stream: WindowStream,
    /// The indices of the group columns among the plan's passthrough columns.
    group_indices: &'a [usize],
    previous: Option<LastReading>,
    /// The number of changes of file or group so far.
    group: u32,
}

struct LastReading {
    file_index: usize,
    /// One cell for each group column.
    keys: Vec<ArrayRef>,
}

/// The windows that end in one chunk of readings.
pub(crate) struct WindowChunk {
    /// A row for each window, with the passthrough columns of its last reading.
    pub chunk: Chunk,
    /// Each window's group.
    pub groups: Vec<u32>,
}

impl<'a> Windower<'a> {
    pub fn new(plan: &'a ScanPlan, stream: WindowStream, group_indices: &'a [usize]) -> Self {
        Self { plan, stream, group_indices, previous: None, group: 0 }
    }

    /// Returns the chunks of windows that end in `chunk_group`, without the empty ones.
    pub fn push_group(&mut self, chunk_group: Vec<Chunk>) -> Result<Vec<Chunk>> {
        let chunks = chunk_group.into_iter().map(|chunk| Ok(self.push(chunk)?.chunk));
        chunks.filter(|chunk| !matches!(chunk, Ok(Chunk { passthrough, .. }) if passthrough.num_rows() == 0)).collect()
    }

    /// Adds `chunk`, which has rows and follows the previous one.
    pub fn push(&mut self, chunk: Chunk) -> Result<WindowChunk> {
        let (row_count, readings) = (chunk.row_count(), chunk.features.rows());
        let is_valid = |row| chunk.features.validity().is_none_or(|mask| mask.is_valid(row));
        let starts_group = self.find_group_starts(&chunk);
        let mut rows = self.stream.create_buffer();
        let (mut last_rows, mut groups) = (Vec::new(), Vec::new());
        // `readings` lacks the skipped rows, so it has an index of its own.
        let (mut start, mut reading_index) = (0, 0);
        while start < row_count {
            if starts_group[start] || !is_valid(start) {
                self.stream.reset();
                self.group = self.group.wrapping_add(starts_group[start].into());
            }
            if !is_valid(start) {
                start += 1;
                continue;
            }
            let end = (start + 1..row_count).find(|&row| starts_group[row] || !is_valid(row));
            let len = end.unwrap_or(row_count) - start;
            let offsets = (self.stream)
                .push(readings.slice(reading_index..reading_index + len), &mut rows)
                .map_err(|error| self.add_context(error, &chunk, start))?;
            last_rows.extend(offsets.into_iter().map(|offset| (start + offset) as u32));
            groups.resize(last_rows.len(), self.group);
            (start, reading_index) = (start + len, reading_index + len);
        }

        let options = RecordBatchOptions::new().with_row_count(Some(last_rows.len()));
        let passthrough =
            take_arrays(chunk.passthrough.columns(), &UInt32Array::from(last_rows), None)
                .and_then(|columns| {
                    RecordBatch::try_new_with_options(chunk.passthrough.schema(), columns, &options)
                })
                .map_err(|error| {
                    self.plan.source.files[chunk.file_index].add_context(FileError::from(error), 0)
                })?;
        let features = FeatureBatch::from_rows(rows);
        Ok(WindowChunk { chunk: Chunk { features, passthrough, ..chunk }, groups })
    }

    /// For each row of `chunk`, whether its file or a group column differs from the previous row's.
    fn find_group_starts(&mut self, chunk: &Chunk) -> Vec<bool> {
        let (file_index, row_count) = (chunk.file_index, chunk.row_count());
        let columns = self.group_indices.iter().map(|&index| chunk.passthrough.column(index));
        let columns: Vec<_> = columns.map(trim_keys).collect();
        let slice_row = |row| columns.iter().map(|column| column.slice(row, 1)).collect::<Vec<_>>();
        let previous =
            self.previous.replace(LastReading { file_index, keys: slice_row(row_count - 1) });
        let mut starts_group = vec![false; row_count];
        starts_group[0] =
            previous.is_some_and(|last| last.file_index != file_index || last.keys != slice_row(0));
        columns.iter().for_each(|column| mark_changes(column, 1..row_count, &mut starts_group));
        starts_group
    }

    /// Names the cell that `error` is about. Its row counts from `first_row` of `chunk`.
    fn add_context(&self, error: EngineError, chunk: &Chunk, first_row: usize) -> Error {
        let EngineError::NotFinite { row, column } = error else { return error.into() };
        let (path, cause) =
            (self.plan.source.files[chunk.file_index].path.clone(), CellError::Overflow);
        let row = chunk.first_row_index + (first_row + row) as u64;
        let column = self.plan.extractor.get_cell_name(column, &cause);
        Error::Cell { location: Location { path, row, line: None }, column, cause }
    }
}

/// Returns `column`, without the spaces around its cells if they are strings.
fn trim_keys(column: &ArrayRef) -> ArrayRef {
    let strings = column.data_type().is_string().then(|| to_string_views(column).ok()).flatten();
    let Some(strings) = strings else { return column.clone() };
    Arc::new(strings.iter().map(|text| text.map(str::trim)).collect::<LargeStringArray>())
}

/// Marks each of `rows` whose cell differs from the one above. Bisection with Arrow's equality works
/// for every type, and compares a long run as fast as memory.
fn mark_changes(column: &ArrayRef, rows: Range<usize>, is_change: &mut [bool]) {
    let (start, len) = (rows.start, rows.len());
    if len == 0 || column.slice(start - 1, len) == column.slice(start, len) {
        return;
    }
    if len == 1 {
        is_change[start] = true;
    } else {
        mark_changes(column, start..start + len / 2, is_change);
        mark_changes(column, start + len / 2..rows.end, is_change);
    }
}
