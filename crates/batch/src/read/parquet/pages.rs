//! Reads the pages of a column chunk of fixed-width values, as long as no value is null and every
//! row has the same length. A function returns `None` for any other page, or a damaged one.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use rayon::prelude::*;

use super::codec::Codec;
use super::levels::{has_uniform_rows, is_fully_defined};
use super::runs::IndexDecoder;
use crate::read::guard::catch_decoder_panic;
use crate::storage::RangeReader;

/// Bounds a value and its two levels, each in a run of its own.
const MAX_ENCODED_VALUE_BYTES: usize = 16;
/// Bounds the length prefixes and the padding of a page's sections.
const MAX_PAGE_OVERHEAD_BYTES: usize = 4 << 10;

/// The values of a data page that have not been read.
pub(super) struct ValuePage {
    pub value_count: usize,
    pub values: EncodedValues,
}

pub(super) enum EncodedValues {
    /// Little-endian values.
    Plain(Bytes),
    /// Indices into the result of [`Codec::decompress_blocks`].
    Indexed { indices: IndexDecoder, dictionary: Arc<[Bytes]> },
}

pub(super) struct ChunkReader {
    pages: SerializedPageReader<RangeReader>,
    layout: ChunkLayout,
    /// The values in the pages that have been read.
    read_count: usize,
    total_count: usize,
}

struct ChunkLayout {
    codec: Codec,
    value_bytes: usize,
    /// `None` unless the column is a list.
    row_length: Option<usize>,
    /// The definition level of a value that is present.
    max_definition_level: u8,
    uncompressed_bytes: usize,
    dictionary: Arc<[Bytes]>,
}

impl ChunkReader {
    pub fn open(
        file: &RangeReader,
        chunk: &ColumnChunkMetaData,
        row_count: usize,
        row_length: Option<usize>,
        value_bytes: usize,
    ) -> Option<Self> {
        let total_count = row_count.checked_mul(row_length.unwrap_or(1))?;
        let has_expected_shape = usize::try_from(chunk.num_values()) == Ok(total_count)
            && chunk.column_descr().max_rep_level() == i16::from(row_length.is_some());
        has_expected_shape.then_some(())?;
        let layout = ChunkLayout {
            codec: Codec::new(chunk.compression()),
            value_bytes,
            row_length,
            max_definition_level: chunk.column_descr().max_def_level().try_into().ok()?,
            uncompressed_bytes: chunk.uncompressed_size().try_into().ok()?,
            dictionary: Arc::default(),
        };
        let mut chunk = chunk.clone().into_builder();
        if layout.codec != Codec::None {
            chunk = chunk.set_compression(Compression::UNCOMPRESSED);
        }
        let file = Arc::new(file.clone());
        let open = || Ok(SerializedPageReader::new(file, &chunk.build()?, row_count, None)?);
        Some(Self { pages: catch_decoder_panic(open).ok()?, layout, read_count: 0, total_count })
    }

    pub fn is_at_end(&self) -> bool {
        self.read_count == self.total_count
    }

    /// Skips the whole pages within the first `value_count` values, and returns how many values they
    /// have. The column must not be a list, whose levels would go unchecked.
    pub fn skip_pages(&mut self, value_count: usize) -> Option<usize> {
        while self.read_count < value_count.min(self.total_count) {
            let header = catch_decoder_panic(|| Ok(self.pages.peek_next_page()?)).ok()??;
            if header.is_dict {
                let page = self.read_raw_page()?;
                self.set_dictionary(&page)?;
                continue;
            }
            let end = self.read_count.checked_add(header.num_levels?)?;
            if end > value_count {
                break;
            }
            catch_decoder_panic(|| Ok(self.pages.skip_next_page()?)).ok()?;
            self.read_count = end;
        }
        (self.read_count <= self.total_count).then_some(self.read_count)
    }

    /// Returns the next pages, until they have `value_count` values or the chunk ends.
    pub fn read_pages(&mut self, value_count: usize, is_parallel: bool) -> Option<Vec<ValuePage>> {
        let (mut pages, end) = (Vec::new(), self.total_count.min(self.read_count + value_count));
        while self.read_count < end {
            let page = self.read_raw_page()?;
            if page.is_dictionary_page() {
                self.set_dictionary(&page)?;
            } else {
                let preceding_count = self.read_count;
                self.read_count += page.num_values() as usize;
                pages.push((page, preceding_count));
            }
        }
        (self.read_count <= self.total_count).then_some(())?;
        let decode = |(page, preceding_count)| self.layout.decode_page(&page, preceding_count);
        match is_parallel {
            true => pages.into_par_iter().map(decode).collect(),
            false => pages.into_iter().map(decode).collect(),
        }
    }

    fn read_raw_page(&mut self) -> Option<Page> {
        catch_decoder_panic(|| Ok(self.pages.get_next_page()?)).ok()?
    }

    fn set_dictionary(&mut self, page: &Page) -> Option<()> {
        self.layout.dictionary = self.layout.decode_dictionary(page)?;
        (self.read_count == 0).then_some(())
    }
}

impl ChunkLayout {
    fn decode_dictionary(&self, page: &Page) -> Option<Arc<[Bytes]>> {
        matches!(page.encoding(), Encoding::PLAIN | Encoding::PLAIN_DICTIONARY).then_some(())?;
        let expected_bytes = (page.num_values() as usize).checked_mul(self.value_bytes)?;
        let max_bytes = expected_bytes.min(self.uncompressed_bytes);
        let blocks = self.codec.decompress_blocks(page.buffer().clone(), max_bytes)?;
        (blocks.iter().map(Bytes::len).sum::<usize>() == expected_bytes).then(|| blocks.into())
    }

    /// `preceding_count` values of the chunk precede `page`.
    fn decode_page(&self, page: &Page, preceding_count: usize) -> Option<ValuePage> {
        let (value_count, max_level) = (page.num_values() as usize, self.max_definition_level);
        let [repetition, definition, bytes] = self.split_page(page)?;
        let is_uniform =
            |row_length| has_uniform_rows(&repetition, value_count, row_length, preceding_count);
        let is_full = self.row_length.is_none_or(is_uniform)
            && (max_level == 0 || is_fully_defined(&definition, value_count, max_level));
        is_full.then_some(())?;
        let values = match page.encoding() {
            Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY => EncodedValues::Indexed {
                indices: IndexDecoder::new(bytes)?,
                dictionary: self.dictionary.clone(),
            },
            _ if Some(bytes.len()) != value_count.checked_mul(self.value_bytes) => return None,
            Encoding::PLAIN => EncodedValues::Plain(bytes),
            Encoding::BYTE_STREAM_SPLIT => {
                EncodedValues::Plain(join_byte_streams(&bytes, self.value_bytes).into())
            }
            _ => return None,
        };
        Some(ValuePage { value_count, values })
    }

    /// Returns a data page's repetition levels, definition levels and values, decompressed.
    fn split_page(&self, page: &Page) -> Option<[Bytes; 3]> {
        let max_bytes = (page.num_values() as usize)
            .saturating_mul(MAX_ENCODED_VALUE_BYTES)
            .saturating_add(MAX_PAGE_OVERHEAD_BYTES)
            .min(self.uncompressed_bytes);
        let mut rest = page.buffer().clone();
        match *page {
            Page::DataPageV2 {
                rep_levels_byte_len, def_levels_byte_len, is_compressed, ..
            } => {
                let repetition = split_prefix(&mut rest, rep_levels_byte_len)?;
                let definition = split_prefix(&mut rest, def_levels_byte_len)?;
                let codec = if is_compressed { self.codec } else { Codec::None };
                Some([repetition, definition, codec.decompress(rest, max_bytes)?])
            }
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
                rest = self.codec.decompress(rest, max_bytes)?;
                let mut split_levels = |is_stored: bool, encoding| match encoding {
                    _ if !is_stored => Some(Bytes::new()),
                    Encoding::RLE => {
                        let length = split_prefix(&mut rest, 4)?[..].try_into().ok()?;
                        split_prefix(&mut rest, u32::from_le_bytes(length))
                    }
                    _ => None,
                };
                let repetition = split_levels(self.row_length.is_some(), rep_level_encoding)?;
                let definition = split_levels(self.max_definition_level > 0, def_level_encoding)?;
                Some([repetition, definition, rest])
            }
            Page::DictionaryPage { .. } => None,
        }
    }
}

fn split_prefix(bytes: &mut Bytes, length: u32) -> Option<Bytes> {
    (length as usize <= bytes.len()).then(|| bytes.split_to(length as usize))
}

/// Converts `streams`, of the first byte of every value, then the second, and so on, to values.
fn join_byte_streams(streams: &[u8], value_bytes: usize) -> Vec<u8> {
    fn join<const N: usize>(streams: &[u8]) -> Vec<u8> {
        let count = streams.len() / N;
        let streams: [_; N] = std::array::from_fn(|byte| &streams[byte * count..][..count]);
        let values = (0..count).map(|index| std::array::from_fn(|byte| streams[byte][index]));
        values.collect::<Vec<[u8; N]>>().into_flattened()
    }
    match value_bytes {
        2 => join::<2>(streams),
        4 => join::<4>(streams),
        _ => join::<8>(streams),
    }
}
