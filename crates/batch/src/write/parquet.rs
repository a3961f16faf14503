//! Parquet output, with the columns encoded in parallel.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::pending::Pending;
use super::retype::{cast_batch, check_parquet_values, convert_to_parquet_types};
use crate::error::FileError;
use crate::schema::types::count_array_bytes;

/// Large enough to compress well, and small enough to buffer.
const MIN_ROW_GROUP_BYTES: usize = 16 << 20;
/// Keeps the footer, which has an entry for each column chunk, small beside the data.
const MIN_COLUMN_CHUNK_BYTES: usize = 16 << 10;
/// The buffers of the file writer.
const FILE_WRITER_BYTES: usize = 4 << 20;
/// The buffers of one column writer.
const COLUMN_WRITER_BYTES: usize = 64 << 10;

/// Returns the size, before encoding, at which a row group ends.
fn compute_row_group_bytes(column_count: usize) -> usize {
    MIN_ROW_GROUP_BYTES.max(column_count * MIN_COLUMN_CHUNK_BYTES)
}

/// Returns the bytes that encoding needs. Parquet needs the most of any format.
pub(crate) fn estimate_encoder_memory(column_count: usize) -> u64 {
    (compute_row_group_bytes(column_count) + FILE_WRITER_BYTES + column_count * COLUMN_WRITER_BYTES)
        as u64
}

pub(super) struct ParquetEncoder {
    file: SerializedFileWriter<Pending>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    /// For each column of the open row group, a writer for each of its leaves.
    column_writers: Vec<Vec<ArrowColumnWriter>>,
    /// The size of the open row group before encoding.
    unencoded_bytes: usize,
}

impl ParquetEncoder {
    pub fn new(file: Pending, schema: SchemaRef) -> Result<Self> {
        let schema = SchemaRef::new(convert_to_parquet_types(&schema));
        let writer = ArrowWriter::try_new(file, schema.clone(), Some(build_properties(&schema)?))?;
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self { file, factory, schema, column_writers: Vec::new(), unencoded_bytes: 0 })
    }

    pub fn write(&mut self, batches: &[RecordBatch]) -> Result<(), FileError> {
        let convert_batch = |batch| {
            check_parquet_values(batch, &self.schema)?;
            cast_batch(batch, &self.schema)
        };
        let batches = batches.iter().map(convert_batch).collect::<Result<Vec<_>, _>>()?;
        let mut start = 0;
        for (index, batch) in batches.iter().enumerate() {
            self.unencoded_bytes += count_array_bytes(batch.columns());
            if self.unencoded_bytes >= compute_row_group_bytes(batch.num_columns()) {
                self.encode_batches(&batches[start..=index])?;
                self.close_row_group()?;
                start = index + 1;
            }
        }
        Ok(self.encode_batches(&batches[start..])?)
    }

    pub fn finish(mut self) -> Result<Pending, FileError> {
        if !self.column_writers.is_empty() {
            self.close_row_group()?;
        }
        Ok(self.file.into_inner()?)
    }

    fn encode_batches(&mut self, batches: &[RecordBatch]) -> Result<()> {
        if self.column_writers.is_empty() && !batches.is_empty() {
            self.column_writers.resize_with(self.schema.fields().len(), Vec::new);
            let writers =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
            for (leaf, writer) in writers.into_iter().enumerate() {
                self.column_writers[self.file.schema_descr().get_column_root_idx(leaf)]
                    .push(writer);
            }
        }
        self.column_writers.par_iter_mut().enumerate().try_for_each(|(column, writers)| {
            batches.iter().try_for_each(|batch| {
                let leaves = compute_leaves(self.schema.field(column), batch.column(column))?;
                writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))
            })
        })
    }

    fn close_row_group(&mut self) -> Result<()> {
        let writers = std::mem::take(&mut self.column_writers).into_par_iter().flatten();
        let chunks: Vec<_> = writers.map(ArrowColumnWriter::close).collect::<Result<_>>()?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        self.unencoded_bytes = 0;
        group.close().map(drop)
    }
}

fn build_properties(schema: &SchemaRef) -> Result<WriterProperties> {
    let metadata =
        schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    // Page indexes are buffered until the footer, so memory would grow with the row count.
    let mut builder = WriterProperties::builder()
        .set_key_value_metadata(Some(metadata.collect()))
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    // Floats seldom repeat, so dictionary encoding would only cost time.
    for leaf in ArrowSchemaConverter::new().convert(schema)?.columns() {
        if matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE) {
            builder = builder.set_column_dictionary_enabled(leaf.path().clone(), false);
        }
    }
    Ok(builder.build())
}
