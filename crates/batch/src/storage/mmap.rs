//! A memory-mapped file, whose pages are released once they have been read.
#![allow(unsafe_code, reason = "mapping a file")]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

use super::backend::OpenFile;

/// A page fault maps the whole aligned block of this size around it.
#[cfg(unix)]
const FAULT_AROUND_BYTES: usize = 64 << 10;
/// Releasing the pages of a smaller file would cost more than keeping them resident.
#[cfg(unix)]
const MIN_RELEASED_FILE_BYTES: usize = 4 << 20;

pub(super) struct MappedFile(Arc<Mmap>);

impl MappedFile {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the map is only read. Another process may still write to the file; every scan
        // ends by checking that none did, and discards its results otherwise.
        Ok(Self(Arc::new(unsafe { Mmap::map(file) }?)))
    }
}

impl OpenFile for MappedFile {
    fn size_bytes(&self) -> u64 {
        self.0.len() as u64
    }

    /// Serves page headers, which are released with the data that follows them.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        buffer.copy_from_slice(&self.0[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let range = offset as usize..offset as usize + length;
        Ok(Bytes::from_owner(MappedRange { map: self.0.clone(), range }))
    }

    fn release(&self, ranges: &mut dyn Iterator<Item = Range<u64>>) {
        for Range { start, end } in ranges {
            drop(MappedRange { map: self.0.clone(), range: start as usize..end as usize });
        }
    }
}

struct MappedRange {
    map: Arc<Mmap>,
    range: Range<usize>,
}

impl AsRef<[u8]> for MappedRange {
    fn as_ref(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }
}

#[cfg(unix)]
impl Drop for MappedRange {
    /// Mapped pages count as resident memory until they are released.
    fn drop(&mut self) {
        if self.map.len() > MIN_RELEASED_FILE_BYTES {
            let start =
                (self.range.start / FAULT_AROUND_BYTES).saturating_sub(1) * FAULT_AROUND_BYTES;
            let length = self.range.end - start;
            // SAFETY: the map is shared and read-only, so a released page reads the same again.
            let _ = unsafe {
                self.map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, length)
            };
        }
    }
}
