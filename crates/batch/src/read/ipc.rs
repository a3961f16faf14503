//! Arrow IPC that is read from start to end: a stream, or a file in an object store.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::SchemaRef;

use super::guard::{catch_decoder_panic, guard_stream};
use super::ipc_blocks::{self, Footer};
use super::memory::split_into_fragments;
use super::reader::{ColumnProjection, FormatReader, Fragment, Input, Opened, Stream, take_once};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::types::count_array_bytes;
use crate::schema::{FileSchema, RangeIndex};
use crate::storage::{InputFile, SequentialReader};

struct Decoder {
    schema: SchemaRef,
    batches: Stream<RecordBatch>,
}

impl Decoder {
    fn new(file: &InputFile, format: Format) -> Result<Self, FileError> {
        match format {
            Format::ArrowStream => Self::from_stream(Box::new(file.open()?)),
            _ => Self::from_file(file.open()?),
        }
    }

    fn from_file(file: SequentialReader) -> Result<Self, FileError> {
        let mut reader = catch_decoder_panic(|| Ok(FileReader::try_new_buffered(file, None)?))?;
        let schema = reader.schema();
        Ok(Self { schema, batches: guard_stream(move || Ok(reader.next().transpose()?)) })
    }

    fn from_stream(input: Input) -> Result<Self, FileError> {
        let input = BufReader::new(input);
        let mut reader = catch_decoder_panic(|| Ok(StreamReader::try_new(input, None)?))?;
        let schema = reader.schema();
        let batches = guard_stream(move || {
            let batch = reader.next().transpose()?;
            if batch.is_none() && !reader.get_mut().fill_buf()?.is_empty() {
                return Err(FileError::concatenated("trailing bytes follow the Arrow stream"));
            }
            Ok(batch)
        });
        Ok(Self { schema, batches })
    }
}

struct IpcReader {
    file: Arc<InputFile>,
    format: Format,
    range_index: Option<RangeIndex>,
}

/// Only its batches record their row counts and decoded sizes, so a stream is read whole. So is an
/// object, for which a request for each buffer's size would be slower.
pub(super) fn open(file: Arc<InputFile>, format: Format) -> Result<Opened, FileError> {
    let footer =
        (format == Format::Arrow).then(|| Footer::read(&file.open_ranges()?)).transpose()?;
    let Decoder { schema, batches } = Decoder::new(&file, format)?;
    if let Some(footer) = footer.filter(|_| !file.is_remote()) {
        return ipc_blocks::open(file, &footer, schema);
    }
    let (mut row_count, mut max_batch_bytes) = (0_u64, 0);
    for batch in batches {
        let batch = batch?;
        row_count = row_count.saturating_add(batch.num_rows() as u64);
        max_batch_bytes = max_batch_bytes.max(count_array_bytes(batch.columns()) as u64);
    }
    let mut file_schema = FileSchema::new(&schema, Some(row_count));
    // A batch is read whole, while the previous one may still be in use.
    file_schema.batch_bytes = 2 * max_batch_bytes;
    let range_index = file_schema.range_index.clone();
    Ok((Box::new(IpcReader { file, format, range_index }), file_schema))
}

impl FormatReader for IpcReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let batches = Decoder::new(&self.file, self.format)?.batches;
        Ok(split_into_fragments(batches, self.range_index.as_ref(), projection))
    }

    fn format(&self) -> Option<Format> {
        Some(self.format)
    }
}

struct PipeReader {
    batches: Mutex<Option<Stream<RecordBatch>>>,
    range_index: Option<RangeIndex>,
}

/// Opens a stream whose batches are read as they arrive.
pub(super) fn open_stream(input: Input) -> Result<Opened, FileError> {
    let Decoder { schema, batches } = Decoder::from_stream(input)?;
    let file_schema = FileSchema::new(&schema, None);
    let range_index = file_schema.range_index.clone();
    Ok((Box::new(PipeReader { batches: Mutex::new(Some(batches)), range_index }), file_schema))
}

impl FormatReader for PipeReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        Ok(split_into_fragments(take_once(&self.batches)?, self.range_index.as_ref(), projection))
    }

    fn format(&self) -> Option<Format> {
        Some(Format::ArrowStream)
    }

    fn is_streaming(&self) -> bool {
        true
    }
}
