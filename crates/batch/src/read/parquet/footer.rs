//! Reads a file's footer, and corrects the errors of some writers as other readers do.

use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataReader, ParquetStatisticsPolicy::SkipAll,
};

use super::row_groups::count_rows;
use super::thrift::renumber_private_fields;
use crate::error::FileError;
use crate::read::guard::catch_decoder_panic;
use crate::storage::RangeReader;

/// The end of one file and the start of the next.
const FILE_BOUNDARY: &[u8] = b"PAR1PAR1";

pub(super) fn read_footer(file: &RangeReader) -> Result<ParquetMetaData, FileError> {
    let tail = FooterTail::try_from(&file.read_before_suffix(FOOTER_SIZE, 0)?[..])?;
    let footer = file.read_before_suffix(tail.metadata_length(), FOOTER_SIZE)?;
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(SkipAll)
        .with_encoding_stats_policy(SkipAll);
    let decode = |footer: &[u8]| {
        catch_decoder_panic(|| {
            Ok(ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options))?)
        })
    };
    let metadata =
        decode(&footer).or_else(|error| decode(&renumber_private_fields(&footer).ok_or(error)?))?;
    let metadata = correct_metadata(metadata)?;
    reject_concatenation(file, &metadata, file.size_bytes() - (footer.len() + FOOTER_SIZE) as u64)?;
    Ok(metadata)
}

/// Corrects what `parquet` 60 would misread in two files of apache/parquet-testing: a row count of
/// 0 (`repeated_no_annotation`), and offset 0 for an absent dictionary (`dict-page-offset-zero`).
fn correct_metadata(metadata: ParquetMetaData) -> Result<ParquetMetaData, FileError> {
    let file = metadata.file_metadata().clone();
    let mut groups = metadata.into_builder().take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    let row_count =
        groups.iter().try_fold(0, |sum: i64, group| sum.checked_add(count_rows(group) as i64));
    let row_count = row_count.ok_or_else(|| FileError::damaged("its row count overflows"))?;
    if file.num_rows() > row_count {
        let declared = file.num_rows();
        return Err(FileError::damaged(format_args!(
            "it declares {declared} rows, but its row groups have {row_count}"
        )));
    }
    let key_values = file.key_value_metadata().cloned();
    let file = FileMetaData::new(
        file.version(),
        row_count,
        None,
        key_values,
        file.schema_descr_ptr(),
        None,
    );
    Ok(ParquetMetaData::new(file, groups))
}

/// After `cat a.parquet b.parquet`, the offsets in b's footer index a's bytes. The gap between the
/// last indexed byte and the footer is then the length of a, which locates the boundary.
fn reject_concatenation(
    file: &RangeReader,
    metadata: &ParquetMetaData,
    footer_start: u64,
) -> Result<(), FileError> {
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let magic_bytes = FILE_BOUNDARY.len() as u64 / 2;
    let data_end = chunks.map(find_chunk_end).max().map_or(magic_bytes, |end| end as u64);
    match footer_start.checked_sub(data_end.saturating_add(magic_bytes)) {
        Some(offset) if file.read_range(offset, FILE_BOUNDARY.len())? == FILE_BOUNDARY => {
            Err(FileError::concatenated("trailing bytes follow the first Parquet footer"))
        }
        _ => Ok(()),
    }
}

/// The offset after the last of a chunk's pages, indexes and Bloom filter.
fn find_chunk_end(chunk: &ColumnChunkMetaData) -> i64 {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    [
        chunk.column_index_offset().zip(chunk.column_index_length()),
        chunk.offset_index_offset().zip(chunk.offset_index_length()),
        chunk.bloom_filter_offset().zip(chunk.bloom_filter_length()),
    ]
    .into_iter()
    .flatten()
    .map(|(offset, length)| offset.saturating_add(length.into()))
    .fold(start.saturating_add(chunk.compressed_size()), i64::max)
}
