//! Decodes columns of consecutive row groups with the `parquet` crate's Arrow reader.

use std::collections::HashSet;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::Fields;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use crate::error::FileError;
use crate::read::guard::{catch_decoder_panic, guard_stream};
use crate::read::memory::append_range_index;
use crate::read::reader::{Stream, select_columns};
use crate::schema::RangeIndex;
use crate::storage::{RangeReader, get_chunk_range};

/// For each batch, an array for each requested field.
pub(super) type ColumnStream = Stream<Vec<ArrayRef>>;

#[derive(Clone)]
pub(super) struct RowGroupRange {
    pub file: RangeReader,
    pub metadata: ArrowReaderMetadata,
    pub range_index: Option<RangeIndex>,
    pub group_indices: Range<usize>,
    /// The rows of the file that precede the first row group.
    pub first_row: u64,
    pub batch_rows: usize,
}

impl RowGroupRange {
    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        &self.metadata.metadata().row_groups()[self.group_indices.clone()]
    }

    pub fn row_count(&self) -> usize {
        self.row_groups().iter().map(count_rows).sum()
    }

    /// The offsets of the column chunks of `fields`. Nothing is computed until the iterator is used.
    pub fn list_chunk_ranges(&self, fields: &Fields) -> impl Iterator<Item = Range<u64>> {
        std::iter::once(fields).flat_map(|fields| {
            let mask = to_projection_mask(&self.metadata, fields);
            let chunks =
                self.row_groups().iter().flat_map(|group| group.columns().iter().enumerate());
            chunks
                .filter(move |&(leaf, _)| mask.leaf_included(leaf))
                .map(|(_, chunk)| get_chunk_range(chunk))
        })
    }

    /// Reads `fields`, of any type. `rows` counts from the start of this range.
    pub fn read_columns(
        &self,
        fields: &Fields,
        rows: Range<usize>,
    ) -> Result<ColumnStream, FileError> {
        if fields.is_empty() {
            return Ok(Box::new(std::iter::repeat_with(|| Ok(Vec::new()))));
        }
        let (file, metadata) = (self.file.clone(), self.metadata.clone());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata)
            .with_projection(to_projection_mask(&self.metadata, fields))
            .with_row_groups(self.group_indices.clone().collect())
            .with_batch_size(self.batch_rows);
        if rows.len() < self.row_count() {
            builder = builder.with_offset(rows.start).with_limit(rows.len());
        }
        let mut reader = catch_decoder_panic(|| Ok(builder.build()?))?;
        let batches = guard_stream(move || Ok(reader.next().transpose()?));
        let range_index = self
            .range_index
            .clone()
            .filter(|index| fields.iter().any(|field| index.has_column(field.name())));
        let batches = append_range_index(batches, range_index, self.first_row + rows.start as u64);
        let fields = fields.clone();
        Ok(Box::new(batches.map(move |batch| select_columns(&batch?, &fields))))
    }
}

pub(super) fn count_rows(group: &RowGroupMetaData) -> usize {
    group.num_rows().max(0) as usize
}

/// Selects those of `fields` that the file stores.
pub(super) fn to_projection_mask(
    metadata: &ArrowReaderMetadata,
    fields: &Fields,
) -> ProjectionMask {
    let names: HashSet<_> = fields.iter().map(|field| field.name()).collect();
    let stored_fields = metadata.schema().fields();
    let roots = (0..stored_fields.len()).filter(|&root| names.contains(stored_fields[root].name()));
    ProjectionMask::roots(metadata.parquet_schema(), roots)
}

/// Estimates the bytes in a decoded row of `columns`: the maximum over `groups`.
pub(super) fn estimate_row_bytes(groups: &[RowGroupMetaData], columns: &ProjectionMask) -> usize {
    let estimate_chunk = |chunk: &ColumnChunkMetaData| {
        let string_bytes =
            chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size());
        string_bytes.max(chunk.num_values().saturating_mul(size_of::<f64>() as i64)).max(0) as usize
    };
    let estimate_row = |group: &RowGroupMetaData| {
        let chunks = group.columns().iter().enumerate();
        let selected = chunks.filter(|&(leaf, _)| columns.leaf_included(leaf));
        let sizes = selected.map(|(_, chunk)| estimate_chunk(chunk) / count_rows(group).max(1));
        sizes.fold(0, usize::saturating_add)
    };
    groups.iter().map(estimate_row).max().unwrap_or(0)
}
