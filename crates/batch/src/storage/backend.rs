//! The interface to an open local file or object.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

/// How an open local file is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Each read copies bytes. A read past the end of a truncated file is an error.
    Positional,
    /// Ranges borrow a memory map. Truncation raises `SIGBUS`.
    MemoryMap,
}

pub(crate) type FileHandle = Arc<dyn OpenFile>;

/// An open file. It has no cursor, so threads can share it.
pub(crate) trait OpenFile: Send + Sync {
    /// The size of the file when it was opened.
    fn size_bytes(&self) -> u64;

    /// The offset at which a buffered read from `offset` stops: the end of its prefetched range.
    fn find_extent_end(&self, _offset: u64) -> u64 {
        self.size_bytes()
    }

    /// Fills `buffer` from `offset`. The caller keeps the range within [`Self::size_bytes`].
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Returns `length` bytes from `offset`. The caller keeps them within [`Self::size_bytes`].
    fn read_range(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut buffer = vec![0; length];
        self.read_exact_at(&mut buffer, offset)?;
        Ok(buffer.into())
    }

    /// Frees the pages of `ranges`, if the file is mapped. They can still be read.
    fn release(&self, _ranges: &mut dyn Iterator<Item = Range<u64>>) {}

    /// Returns a handle that has started to download `ranges`, or `None` for a local file.
    fn prefetch(&self, _ranges: &mut dyn Iterator<Item = Range<u64>>) -> Option<FileHandle> {
        None
    }
}
