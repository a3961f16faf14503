//! Opens a Parquet file, estimates its readers' memory, and splits it into fragments.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::footer::read_footer;
use super::fragment::create_fragment;
use super::legacy_types::LegacyTypes;
use super::row_groups::{RowGroupRange, count_rows, estimate_row_bytes, to_projection_mask};
use crate::error::FileError;
use crate::format::Format;
use crate::read::guard::catch_decoder_panic;
use crate::read::reader::{ColumnProjection, FormatReader, Fragment, Opened, Stream};
use crate::schema::{FileSchema, RangeIndex};
use crate::storage::{InputFile, PAGE_HEADER_BYTES, RangeReader};

/// What a column's reader buffers under the usual 1 MiB page limit: a dictionary and two pages.
const PAGE_BUFFER_BYTES: u64 = 3 << 20;
/// What each column's Zstandard decoder allocates.
const ZSTD_DECODER_BYTES: u64 = 100 << 10;
/// Two pages are resident at once, each both compressed and decompressed.
const RESIDENT_PAGE_COUNT: f64 = 4.0;

/// The footer is not kept, since a source may have many thousands of files.
pub(crate) struct ParquetReader {
    file: Arc<InputFile>,
    /// Replaces the schema that the `parquet` crate would infer.
    schema_override: Option<SchemaRef>,
    range_index: Option<RangeIndex>,
}

pub(crate) fn open(file: Arc<InputFile>) -> Result<Opened, FileError> {
    let (reader, schema) = ParquetReader::open(file)?;
    Ok((Box::new(reader), schema))
}

impl ParquetReader {
    pub fn open(file: Arc<InputFile>) -> Result<(Self, FileSchema), FileError> {
        let ranges = file.open_ranges()?;
        let metadata = read_metadata(&ranges, None)?;
        let LegacyTypes { schema_override, conflicts } = LegacyTypes::inspect(&ranges, &metadata)?;
        let schema = schema_override.as_ref().unwrap_or(metadata.schema());
        let row_count = metadata.metadata().file_metadata().num_rows() as u64;
        let mut file_schema = FileSchema::new(schema, Some(row_count));
        let find_largest_chunk = |leaf| {
            let chunks = metadata.metadata().row_groups().iter().map(|group| group.column(leaf));
            chunks.max_by_key(|chunk| chunk.uncompressed_size())
        };
        let largest_chunks = (0..conflicts.len()).filter_map(find_largest_chunk);
        let ranges = ranges.prefetch(largest_chunks.flat_map(list_inspected_ranges));
        for (leaf, conflict) in conflicts.into_iter().enumerate() {
            let root = metadata.parquet_schema().get_column_root_idx(leaf);
            let column = file_schema.columns.get_mut(root);
            let column =
                column.ok_or_else(|| FileError::damaged("its schema has an empty group"))?;
            if let Some(largest) = find_largest_chunk(leaf) {
                column.reader_bytes += estimate_reader_bytes(&ranges, largest);
            }
            // A batch that spans row groups gets a new dictionary, in order of first appearance.
            if column.field.dict_is_ordered() == Some(true) {
                column.field = column.field.clone().with_dict_is_ordered(false);
            }
            column.conflict = column.conflict.take().or(conflict.map(String::from));
        }
        let range_index = file_schema.range_index.clone();
        Ok((Self { file, schema_override, range_index }, file_schema))
    }

    /// As [`FormatReader::split_fragments`], with the index of each fragment's first row.
    pub fn split_with_offsets(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<(u64, Fragment)>, FileError> {
        let metadata = read_metadata(&self.file.open_ranges()?, self.schema_override.clone())?;
        let passthrough = to_projection_mask(&metadata, &projection.passthrough);
        let row_bytes = estimate_row_bytes(metadata.metadata().row_groups(), &passthrough);
        let batch_rows = projection.compute_batch_rows(row_bytes);

        let (file, range_index) = (self.file.clone(), self.range_index.clone());
        let projection = projection.clone();
        let (mut next_group, mut next_row) = (0, 0);
        Ok(Box::new(std::iter::from_fn(move || {
            // Small row groups are joined until they fill a batch.
            let (first_group, first_row) = (next_group, next_row);
            while next_row - first_row < batch_rows as u64
                && let Some(group) = metadata.metadata().row_groups().get(next_group)
            {
                next_row += count_rows(group) as u64;
                next_group += 1;
            }
            (next_group > first_group).then(|| {
                let mut range = RowGroupRange {
                    // Each fragment opens the file itself, so no mapped page outlives it.
                    file: file.open_ranges()?,
                    metadata: metadata.clone(),
                    range_index: range_index.clone(),
                    group_indices: first_group..next_group,
                    first_row,
                    batch_rows,
                };
                let fields = [&projection.features, &projection.passthrough].into_iter();
                range.file =
                    range.file.prefetch(fields.flat_map(|fields| range.list_chunk_ranges(fields)));
                Ok((first_row, create_fragment(&range, &projection)?))
            })
        })))
    }
}

fn read_metadata(
    file: &RangeReader,
    schema: Option<SchemaRef>,
) -> Result<ArrowReaderMetadata, FileError> {
    let footer = Arc::new(read_footer(file)?);
    let options =
        schema.into_iter().fold(ArrowReaderOptions::new(), ArrowReaderOptions::with_schema);
    catch_decoder_panic(|| Ok(ArrowReaderMetadata::try_new(footer, options)?))
}

fn estimate_reader_bytes(file: &RangeReader, chunk: &ColumnChunkMetaData) -> u64 {
    let is_zstd = matches!(chunk.compression(), Compression::ZSTD(_));
    let decoder_bytes = if is_zstd { ZSTD_DECODER_BYTES } else { 0 };
    let chunk_bytes = chunk.uncompressed_size().max(0) as u64;
    if chunk_bytes <= PAGE_BUFFER_BYTES {
        return chunk_bytes + decoder_bytes;
    }
    // DuckDB writes pages of up to 100 MB. An unreadable page is reported when it is decoded.
    let page_values = count_first_page_values(file, chunk).ok().flatten().unwrap_or(0);
    let page_bytes = page_values as f64 / chunk.num_values() as f64 * chunk_bytes as f64;
    ((RESIDENT_PAGE_COUNT * page_bytes) as u64).clamp(PAGE_BUFFER_BYTES, 2 * chunk_bytes)
        + decoder_bytes
}

/// The page headers that [`estimate_reader_bytes`] reads.
fn list_inspected_ranges(chunk: &ColumnChunkMetaData) -> impl Iterator<Item = Range<u64>> {
    let offsets = chunk.dictionary_page_offset().into_iter().chain([chunk.data_page_offset()]);
    let is_inspected = chunk.uncompressed_size() > PAGE_BUFFER_BYTES as i64;
    let offsets = offsets.filter(move |_| is_inspected).map(|offset| offset.max(0) as u64);
    offsets.map(|offset| offset..offset + PAGE_HEADER_BYTES as u64)
}

fn count_first_page_values(
    file: &RangeReader,
    chunk: &ColumnChunkMetaData,
) -> Result<Option<usize>, FileError> {
    catch_decoder_panic(|| {
        let mut pages = SerializedPageReader::new(Arc::new(file.clone()), chunk, 0, None)?;
        if pages.peek_next_page()?.is_some_and(|page| page.is_dict) {
            pages.skip_next_page()?;
        }
        Ok(pages.peek_next_page()?.and_then(|page| page.num_levels))
    })
}

impl FormatReader for ParquetReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        Ok(Box::new(self.split_with_offsets(projection)?.map(|fragment| Ok(fragment?.1))))
    }

    fn format(&self) -> Option<Format> {
        Some(Format::Parquet)
    }
}
