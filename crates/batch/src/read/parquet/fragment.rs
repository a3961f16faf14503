//! Chooses how to decode the columns of a row group range. Every strategy gives the same batches.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::Fields;
use rayon::prelude::*;

use super::numbers::read_numbers;
use super::row_groups::{ColumnStream, RowGroupRange, estimate_row_bytes, to_projection_mask};
use crate::error::FileError;
use crate::read::reader::{
    BatchCountHint, ColumnProjection, DecodedBatch, Fragment, STRIPE_COLUMNS,
};

/// A task with fewer columns would not repay its scheduling.
const MIN_TASK_COLUMNS: usize = STRIPE_COLUMNS / 2;

pub(super) fn create_fragment(
    range: &RowGroupRange,
    projection: &ColumnProjection,
) -> Result<Fragment, FileError> {
    let (total_rows, batch_rows) = (range.row_count(), range.batch_rows);
    let read = |fields: &Fields, are_features: bool| {
        let mut reader = SubsetReader {
            range: range.clone(),
            projection: are_features.then(|| projection.clone()),
        };
        match projection.stripe_bytes {
            Some(stripe_bytes) if fields.len() > STRIPE_COLUMNS => {
                // All the batches of a stripe are decoded at once.
                if let Some(projection) = &mut reader.projection {
                    projection.batch_count_hint = BatchCountHint::default();
                    projection.batch_count_hint.set(usize::MAX);
                }
                Ok(read_stripes(reader, fields, stripe_bytes))
            }
            _ if fields.len() > STRIPE_COLUMNS && total_rows > batch_rows => {
                read_in_parallel(&reader, fields)
            }
            _ => reader.read(fields, 0..total_rows),
        }
    };
    let mut features = read(&projection.features, true)?;
    let mut passthrough = read(&projection.passthrough, false)?;
    Ok(Box::new((0..total_rows).step_by(batch_rows).map(move |start| {
        let row_count = batch_rows.min(total_rows - start);
        let read_next = |columns: &mut ColumnStream| {
            let arrays = columns.next().transpose()?;
            let is_complete =
                |arrays: &Vec<ArrayRef>| arrays.iter().all(|array| array.len() == row_count);
            arrays.filter(is_complete).ok_or_else(create_row_count_error)
        };
        let (features, passthrough) = (read_next(&mut features)?, read_next(&mut passthrough)?);
        Ok(DecodedBatch { row_count, features, passthrough, lines: Vec::new() })
    })))
}

/// Reads any subset of the features, or of the passthrough columns.
struct SubsetReader {
    range: RowGroupRange,
    /// `None` for passthrough columns, whose arrays must not depend on the subsets.
    projection: Option<ColumnProjection>,
}

impl SubsetReader {
    fn read(&self, fields: &Fields, rows: Range<usize>) -> Result<ColumnStream, FileError> {
        (self.projection.as_ref())
            .and_then(|projection| read_numbers(&self.range, fields, rows.clone(), projection))
            .map_or_else(|| self.range.read_columns(fields, rows), Ok)
    }
}

/// Decodes a subset of `fields` on each thread.
fn read_in_parallel(reader: &SubsetReader, fields: &Fields) -> Result<ColumnStream, FileError> {
    let task_columns = fields.len().div_ceil(rayon::current_num_threads()).max(MIN_TASK_COLUMNS);
    let readers = fields
        .par_chunks(task_columns)
        .map(|subset| reader.read(&subset.into(), 0..reader.range.row_count()));
    let mut readers: Vec<_> = readers.collect::<Result<_, _>>()?;
    Ok(Box::new(std::iter::repeat_with(move || {
        let read_next =
            |reader: &mut ColumnStream| reader.next().ok_or_else(create_row_count_error)?;
        // Collected in order, so that the error reported does not depend on the threads.
        let results: Vec<_> = readers.par_iter_mut().map(read_next).collect();
        let subsets = results.into_iter().collect::<Result<Vec<Vec<_>>, _>>()?;
        Ok(subsets.into_iter().flatten().collect())
    })))
}

/// Avoids buffering a page of every column: each stripe of about `stripe_bytes` is read a few
/// columns at a time. A page is decoded again for each stripe that it overlaps.
fn read_stripes(reader: SubsetReader, fields: &Fields, stripe_bytes: usize) -> ColumnStream {
    let range = &reader.range;
    let row_bytes =
        estimate_row_bytes(range.row_groups(), &to_projection_mask(&range.metadata, fields));
    let batch_bytes = range.batch_rows.saturating_mul(row_bytes).max(1);
    let stripe_rows = range.batch_rows * (stripe_bytes / batch_bytes).max(1);
    let (fields, total_rows) = (fields.clone(), range.row_count());
    Box::new((0..total_rows).step_by(stripe_rows).flat_map(move |start| {
        match read_stripe(&reader, &fields, start..total_rows.min(start + stripe_rows)) {
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    }))
}

fn read_stripe(
    reader: &SubsetReader,
    fields: &Fields,
    rows: Range<usize>,
) -> Result<Vec<Vec<ArrayRef>>, FileError> {
    let mut batches = vec![Vec::new(); rows.len().div_ceil(reader.range.batch_rows)];
    for open_fields in fields.chunks(STRIPE_COLUMNS) {
        let results: Vec<Result<Vec<_>, _>> = open_fields
            .par_chunks(MIN_TASK_COLUMNS)
            .map(|subset| reader.read(&subset.into(), rows.clone())?.collect())
            .collect();
        // The headers of skipped pages would stay resident.
        reader.range.file.release(reader.range.list_chunk_ranges(&open_fields.into()));
        for result in results {
            let subset_batches = result?;
            if subset_batches.len() != batches.len() {
                return Err(create_row_count_error());
            }
            batches.iter_mut().zip(subset_batches).for_each(|(batch, arrays)| batch.extend(arrays));
        }
    }
    Ok(batches)
}

fn create_row_count_error() -> FileError {
    FileError::damaged("its pages and its footer count different rows")
}
