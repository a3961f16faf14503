//! Adapts an open file to the reader traits of the standard library and the `parquet` crate.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use bytes::Bytes;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::backend::FileHandle;

/// Holds a Parquet page header with its statistics, so that one read usually suffices.
pub(crate) const PAGE_HEADER_BYTES: usize = 512;

/// The offsets of a chunk's pages. Unlike `byte_range`, it does not panic on a damaged footer.
pub(crate) fn get_chunk_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// Reads byte ranges in any order, from any thread.
#[derive(Clone)]
pub(crate) struct RangeReader(pub(super) FileHandle);

impl RangeReader {
    pub fn size_bytes(&self) -> u64 {
        self.0.size_bytes()
    }

    /// Returns a reader that has started to download `ranges`, if the file is an object.
    pub fn prefetch(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        self.0.prefetch(&mut ranges.into_iter()).map_or_else(|| self.clone(), Self)
    }

    /// Frees the pages of `ranges`, if the file is mapped.
    pub fn release(&self, ranges: impl IntoIterator<Item = Range<u64>>) {
        let ranges = ranges.into_iter();
        self.0.release(&mut ranges.filter(|range| range.end <= self.size_bytes()));
    }

    /// Returns `length` bytes from `offset`, or an error if they pass the end of the file.
    pub fn read_range(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.check_range(offset, length)?;
        self.0.read_range(offset, length)
    }

    /// As [`Self::read_range`], into `buffer`.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.check_range(offset, buffer.len())?;
        self.0.read_exact_at(buffer, offset)
    }

    fn check_range(&self, offset: u64, length: usize) -> io::Result<()> {
        if offset.checked_add(length as u64).is_none_or(|end| end > self.size_bytes()) {
            let reason = format!("{length} bytes at offset {offset} pass the end of the file");
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, reason));
        }
        Ok(())
    }

    /// Returns the `length` bytes that precede the last `suffix_bytes` of the file.
    pub fn read_before_suffix(&self, length: usize, suffix_bytes: usize) -> io::Result<Bytes> {
        let offset = self.size_bytes().checked_sub(length as u64 + suffix_bytes as u64);
        self.read_range(
            offset.ok_or_else(|| io::Error::other("it is too short for its footer"))?,
            length,
        )
    }
}

impl Length for RangeReader {
    fn len(&self) -> u64 {
        self.size_bytes()
    }
}

impl ChunkReader for RangeReader {
    type T = BufReader<SequentialReader>;

    fn get_read(&self, offset: u64) -> ParquetResult<Self::T> {
        let reader = SequentialReader { file: self.0.clone(), offset };
        Ok(BufReader::with_capacity(PAGE_HEADER_BYTES, reader))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> ParquetResult<Bytes> {
        Ok(self.read_range(offset, length)?)
    }
}

/// A cursor of its own over a shared file. It is not buffered.
pub(crate) struct SequentialReader {
    pub(super) file: FileHandle,
    pub(super) offset: u64,
}

impl Read for SequentialReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let remaining_bytes = self.file.find_extent_end(self.offset).saturating_sub(self.offset);
        let length = remaining_bytes.min(buffer.len() as u64) as usize;
        if length > 0 {
            self.file.read_exact_at(&mut buffer[..length], self.offset)?;
            self.offset += length as u64;
        }
        Ok(length)
    }
}

impl Seek for SequentialReader {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let offset = match position {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.file.size_bytes().checked_add_signed(delta),
            SeekFrom::Current(delta) => self.offset.checked_add_signed(delta),
        };
        self.offset = offset.ok_or_else(|| io::Error::other("an offset is outside the file"))?;
        Ok(self.offset)
    }
}
