//! The arrays of a NumPy `.npz` archive, each read as a stream.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::MutableBuffer;
use arrow_cast::{CastOptions, cast_with_options};
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use npyz::{DType, TypeStr};
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use super::npy::{build_items, read_header};
use super::reader::Input;
use crate::error::FileError;
use crate::storage::InputFile;

struct Member {
    byte_range: Range<u64>,
    compression: CompressionMethod,
    checksum: u32,
}

/// The directory of an archive.
pub(super) struct NpzArchive {
    members: HashMap<&'static str, Member>,
}

impl NpzArchive {
    /// Locates those of the arrays called `names` that `file` has.
    pub fn open(file: &InputFile, names: &[&'static str]) -> Result<Self, FileError> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let archive =
            ZipArchive::from_seekable(file.open()?, &mut buffer).map_err(FileError::damaged)?;
        let (mut entries, mut members) = (archive.entries(&mut buffer), HashMap::new());
        while let Some(entry) = entries.next_entry().map_err(FileError::damaged)? {
            let path = entry.file_path();
            let stem = path.as_ref().strip_suffix(b".npy");
            if let Some(&name) = names.iter().find(|name| Some(name.as_bytes()) == stem) {
                let data = archive.get_entry(entry.wayfinder()).map_err(FileError::damaged)?;
                let (start, end) = data.compressed_data_range();
                let (compression, checksum) = (entry.compression_method(), entry.crc32());
                members.insert(name, Member { byte_range: start..end, compression, checksum });
            }
        }
        Ok(Self { members })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    pub fn open_array(
        &self,
        file: &InputFile,
        name: &'static str,
    ) -> Result<ArrayStream, FileError> {
        let member = self.members.get(name);
        let member = member.ok_or_else(|| FileError::damaged(format_args!("it lacks `{name}`")))?;
        let mut reader = file.open()?;
        reader.seek(SeekFrom::Start(member.byte_range.start))?;
        let stored = reader.take(member.byte_range.end.saturating_sub(member.byte_range.start));
        let mut input = CrcReader::new(match member.compression {
            CompressionMethod::STORE => Box::new(stored) as Input,
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            other => {
                return Err(FileError::damaged(format_args!("`{name}` is compressed by {other}")));
            }
        });
        let header = read_header(&mut input)?.0;
        let DType::Plain(dtype) = header.dtype() else {
            return Err(FileError::damaged(format_args!("`{name}` holds records")));
        };
        let remaining_count = header.shape().iter().copied().fold(1, u64::saturating_mul);
        Ok(ArrayStream { name, input, dtype, remaining_count, checksum: member.checksum })
    }
}

/// The unread items of one array.
pub(super) struct ArrayStream {
    name: &'static str,
    input: CrcReader<Input>,
    dtype: TypeStr,
    pub remaining_count: u64,
    checksum: u32,
}

impl ArrayStream {
    /// Reads `item_count` items, and after the last one verifies the checksum.
    pub fn read_bytes(&mut self, item_count: u64) -> Result<Vec<u8>, FileError> {
        let item_bytes = self.dtype.num_bytes().unwrap_or_default() as u64;
        let (name, byte_count) = (self.name, item_count.saturating_mul(item_bytes));
        // The vector grows as bytes arrive, so that a false count allocates nothing.
        let mut bytes = Vec::new();
        self.input.by_ref().take(byte_count).read_to_end(&mut bytes)?;
        if item_count > self.remaining_count || (bytes.len() as u64) < byte_count {
            return Err(FileError::damaged(format_args!("`{name}` is too short")));
        }
        self.remaining_count -= item_count;
        if self.remaining_count == 0 && self.input.crc().sum() != self.checksum {
            return Err(FileError::damaged(format_args!(
                "the checksum of `{name}` does not match"
            )));
        }
        Ok(bytes)
    }

    /// Reads `item_count` numbers, each of which `T` must hold.
    pub fn read_numbers<T: ArrowPrimitiveType>(
        &mut self,
        item_count: u64,
    ) -> Result<PrimitiveArray<T>, FileError> {
        let mut bytes = MutableBuffer::new(0);
        bytes.extend_from_slice(&self.read_bytes(item_count)?);
        let options = CastOptions { safe: false, ..CastOptions::default() };
        let items = cast_with_options(&build_items(&self.dtype, bytes)?, &T::DATA_TYPE, &options)?;
        Ok(items.as_primitive::<T>().clone())
    }

    /// Reads all the remaining numbers.
    pub fn read_all<T: ArrowPrimitiveType>(mut self) -> Result<PrimitiveArray<T>, FileError> {
        self.read_numbers(self.remaining_count)
    }
}
