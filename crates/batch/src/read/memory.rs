//! Record batches that are already decoded.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::reader::{
    ColumnProjection, DecodedBatch, FormatReader, Fragment, Opened, Stream, select_columns,
};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::types::count_array_bytes;
use crate::schema::{FileSchema, RangeIndex};

struct MemoryReader {
    batches: Arc<[RecordBatch]>,
    range_index: Option<RangeIndex>,
}

pub(crate) fn open_batches(schema: &Schema, batches: Vec<RecordBatch>) -> Opened {
    let row_count = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    let file_schema = FileSchema::new(schema, Some(row_count));
    let range_index = file_schema.range_index.clone();
    (Box::new(MemoryReader { batches: batches.into(), range_index }), file_schema)
}

impl FormatReader for MemoryReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let batches = self.batches.clone();
        let batches = (0..batches.len()).map(move |index| Ok(batches[index].clone()));
        Ok(split_into_fragments(Box::new(batches), self.range_index.as_ref(), projection))
    }

    fn format(&self) -> Option<Format> {
        None
    }
}

/// Splits all the record batches of a file, of any size, into fragments of one batch each.
pub(super) fn split_into_fragments(
    batches: Stream<RecordBatch>,
    range_index: Option<&RangeIndex>,
    projection: &Arc<ColumnProjection>,
) -> Stream<Fragment> {
    let batches = split_batches(batches, range_index, 0, projection);
    Box::new(batches.map(|batch| Ok(Box::new(std::iter::once(Ok(batch?))) as Fragment)))
}

/// Slices record batches of any size, which start at row `first_row` of their file.
pub(super) fn split_batches(
    batches: Stream<RecordBatch>,
    range_index: Option<&RangeIndex>,
    first_row: u64,
    projection: &Arc<ColumnProjection>,
) -> Stream<DecodedBatch> {
    let mut fields = projection.features.iter().chain(&projection.passthrough);
    let range_index =
        range_index.filter(|index| fields.any(|field| index.has_column(field.name())));
    let batches = append_range_index(batches, range_index.cloned(), first_row);
    let projection = projection.clone();
    Box::new(batches.flat_map(move |batch| {
        match batch.and_then(|batch| slice_batch(&batch, &projection)) {
            Ok(slices) => slices.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    }))
}

/// Appends `range_index`, if there is one, to `batches`, which start at row `first_row`.
pub(super) fn append_range_index(
    batches: Stream<RecordBatch>,
    range_index: Option<RangeIndex>,
    mut first_row: u64,
) -> Stream<RecordBatch> {
    let Some(range_index) = range_index else { return batches };
    Box::new(batches.map(move |batch| {
        let batch = range_index.append_to(&batch?, first_row)?;
        first_row += batch.num_rows() as u64;
        Ok(batch)
    }))
}

fn slice_batch(
    batch: &RecordBatch,
    projection: &ColumnProjection,
) -> Result<Vec<DecodedBatch>, FileError> {
    let features = select_columns(batch, &projection.features)?;
    let passthrough = select_columns(batch, &projection.passthrough)?;
    let total_rows = batch.num_rows();
    let batch_rows =
        projection.compute_batch_rows(count_array_bytes(&passthrough) / total_rows.max(1));
    let slice = |start: usize| {
        let row_count = batch_rows.min(total_rows - start);
        let [features, passthrough] = [&features, &passthrough]
            .map(|columns| columns.iter().map(|column| column.slice(start, row_count)).collect());
        DecodedBatch { row_count, features, passthrough, lines: Vec::new() }
    };
    Ok((0..total_rows).step_by(batch_rows).map(slice).collect())
}
