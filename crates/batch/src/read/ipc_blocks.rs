//! A local Arrow IPC file. Its footer locates each record batch, so the file is opened without
//! decoding them, and they are decoded in parallel.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileDecoder, read_footer_length};
use arrow_ipc::{Block, MetadataVersion};
use arrow_schema::SchemaRef;

use super::guard::catch_decoder_panic;
use super::memory::split_batches;
use super::reader::{ColumnProjection, FormatReader, Fragment, Opened, Stream};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::{FileSchema, RangeIndex};
use crate::storage::{InputFile, RangeReader};

/// The footer's length and the magic number, which end a file.
const TRAILER_BYTES: usize = 10;
/// Only padding and the end-of-stream marker lie between the last block and the footer.
const MAX_FOOTER_GAP_BYTES: u64 = 64 + 8;
/// Precedes the length of a message, except in files from before Arrow 0.15.
const CONTINUATION_MARKER: [u8; 4] = [0xff; 4];
/// Exceeds any budget, and keeps a damaged size from overflowing the estimates.
const MAX_DECODED_BYTES: u64 = 1 << 56;

pub(super) struct Footer {
    version: MetadataVersion,
    dictionaries: Vec<Block>,
    batches: Vec<Block>,
}

impl Footer {
    /// Rejects concatenated files, where the last file's footer would index the first file's bytes.
    pub fn read(file: &RangeReader) -> Result<Self, FileError> {
        let trailer = file.read_before_suffix(TRAILER_BYTES, 0)?;
        let footer_bytes = read_footer_length(trailer[..].try_into().map_err(FileError::damaged)?)?;
        let footer = file.read_before_suffix(footer_bytes, TRAILER_BYTES)?;
        let footer_start = file.size_bytes() - (footer_bytes + TRAILER_BYTES) as u64;
        let footer = arrow_ipc::root_as_footer(&footer)
            .map_err(|_| FileError::damaged("its footer cannot be parsed"))?;
        let [dictionaries, batches]: [Vec<Block>; 2] =
            [footer.dictionaries(), footer.recordBatches()]
                .map(|blocks| blocks.into_iter().flatten().copied().collect());
        let block_ends = batches.iter().chain(&dictionaries).map(|block| {
            block
                .offset()
                .saturating_add(block.metaDataLength().into())
                .saturating_add(block.bodyLength())
        });
        match block_ends.max().map(|end| footer_start.checked_sub(end as u64)) {
            Some(None) => Err(FileError::damaged("a record batch overlaps the footer")),
            Some(Some(gap_bytes)) if gap_bytes > MAX_FOOTER_GAP_BYTES => {
                Err(FileError::concatenated("trailing bytes follow the last Arrow record batch"))
            }
            _ => Ok(Self { version: footer.version(), dictionaries, batches }),
        }
    }
}

struct BlockFileReader {
    file: Arc<InputFile>,
    schema: SchemaRef,
    range_index: Option<RangeIndex>,
}

pub(super) fn open(
    file: Arc<InputFile>,
    footer: &Footer,
    schema: SchemaRef,
) -> Result<Opened, FileError> {
    // Mapped pages would stay resident after each of these small reads.
    let ranges = file.open_unmapped_ranges()?;
    let (mut row_count, mut max_batch_bytes, mut dictionary_bytes) = (0_u64, 0, 0_u64);
    for block in &footer.batches {
        let header = BlockHeader::read(&ranges, block)?;
        row_count = row_count.saturating_add(header.row_count);
        max_batch_bytes = max_batch_bytes.max(header.measure_decoded_bytes(&ranges)?);
    }
    for block in &footer.dictionaries {
        let decoded_bytes = BlockHeader::read(&ranges, block)?.measure_decoded_bytes(&ranges)?;
        dictionary_bytes = dictionary_bytes.saturating_add(decoded_bytes);
    }
    let mut file_schema = FileSchema::new(&schema, Some(row_count));
    // A batch is read whole, beside its compressed form or the previous batch.
    file_schema.batch_bytes =
        2 * max_batch_bytes.saturating_add(dictionary_bytes).min(MAX_DECODED_BYTES);
    let range_index = file_schema.range_index.clone();
    Ok((Box::new(BlockFileReader { file, schema, range_index }), file_schema))
}

/// The metadata of a record batch or a dictionary.
struct BlockHeader {
    row_count: u64,
    body_bytes: u64,
    /// The file offset and the size of each buffer, if they are compressed.
    compressed_buffers: Option<Vec<(u64, u64)>>,
}

impl BlockHeader {
    fn read(file: &RangeReader, block: &Block) -> Result<Self, FileError> {
        let bytes = file.read_range(block.offset() as u64, block.metaDataLength() as usize)?;
        let parse = || {
            let message = bytes.strip_prefix(&CONTINUATION_MARKER).unwrap_or(&bytes).get(4..)?;
            let message = arrow_ipc::root_as_message(message).ok()?;
            let batch = (message.header_as_record_batch())
                .or_else(|| message.header_as_dictionary_batch()?.data())?;
            let body_start = block.offset() as u64 + bytes.len() as u64;
            let locate = |buffer: &arrow_ipc::Buffer| {
                (body_start.saturating_add(buffer.offset() as u64), buffer.length() as u64)
            };
            let buffers = batch.buffers()?.iter().map(locate);
            Some(Self {
                row_count: batch.length().try_into().ok()?,
                body_bytes: block.bodyLength().try_into().ok()?,
                compressed_buffers: batch.compression().map(|_| buffers.collect()),
            })
        };
        parse().ok_or_else(|| FileError::damaged("the header of a record batch cannot be parsed"))
    }

    fn measure_decoded_bytes(&self, file: &RangeReader) -> Result<u64, FileError> {
        let Some(buffers) = &self.compressed_buffers else { return Ok(self.body_bytes) };
        let mut total_bytes = 0_u64;
        for &(offset, stored_bytes) in buffers.iter().filter(|&&(_, size)| size > 0) {
            // A buffer starts with its decoded size, or with -1 if it is stored as it is.
            let prefix = file.read_range(offset, size_of::<i64>())?;
            let size = i64::from_le_bytes(prefix[..].try_into().map_err(FileError::damaged)?);
            total_bytes = total_bytes.saturating_add(size.try_into().unwrap_or(stored_bytes));
        }
        Ok(total_bytes)
    }
}

impl BlockFileReader {
    /// Returns a decoder of the columns in `projection`, which has read the dictionaries.
    fn create_decoder(
        &self,
        file: &RangeReader,
        footer: &Footer,
        projection: &ColumnProjection,
    ) -> Result<FileDecoder, FileError> {
        let fields = projection.features.iter().chain(&projection.passthrough);
        let names: HashSet<_> = fields.map(|field| field.name()).collect();
        let stored_fields = self.schema.fields();
        let indices =
            (0..stored_fields.len()).filter(|&index| names.contains(stored_fields[index].name()));
        let mut decoder = FileDecoder::new(self.schema.clone(), footer.version)
            .with_projection(indices.collect());
        for block in &footer.dictionaries {
            let buffer = read_block(file, block)?;
            catch_decoder_panic(|| Ok(decoder.read_dictionary(block, &buffer)?))?;
        }
        Ok(decoder)
    }
}

impl FormatReader for BlockFileReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let file = self.file.open_ranges()?;
        let footer = Footer::read(&file)?;
        let decoder = Arc::new(self.create_decoder(&file, &footer, projection)?);
        let (range_index, projection) = (self.range_index.clone(), projection.clone());
        let mut next_row = 0_u64;
        Ok(Box::new(footer.batches.into_iter().map(move |block| {
            let first_row = next_row;
            next_row = next_row.saturating_add(BlockHeader::read(&file, &block)?.row_count);
            let (file, decoder) = (file.clone(), decoder.clone());
            let batch = std::iter::once_with(move || decode_batch(&file, &decoder, &block));
            Ok(split_batches(Box::new(batch), range_index.as_ref(), first_row, &projection))
        })))
    }

    fn format(&self) -> Option<Format> {
        Some(Format::Arrow)
    }
}

fn decode_batch(
    file: &RangeReader,
    decoder: &FileDecoder,
    block: &Block,
) -> Result<RecordBatch, FileError> {
    let buffer = read_block(file, block)?;
    let batch = catch_decoder_panic(|| Ok(decoder.read_record_batch(block, &buffer)?))?;
    batch.ok_or_else(|| FileError::damaged("a record batch is empty"))
}

fn read_block(file: &RangeReader, block: &Block) -> Result<Buffer, FileError> {
    let length = block.bodyLength().saturating_add(block.metaDataLength().into());
    Ok(file.read_range(block.offset() as u64, length as usize)?.into())
}
