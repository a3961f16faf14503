//! Storage for the large arrays of a fit.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::error::Result;

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Below this size, zeroing a whole huge page costs more than the page faults that it saves.
const MIN_MAPPED_BYTES: usize = HUGE_PAGE_BYTES / 8;

/// An array on the heap, or in an anonymous mapping that the sections of a loaded model share.
///
/// A mapping is aligned, is returned to the system when dropped, is not resident until it is
/// touched, and can use huge pages, which save a large array most of its page faults.
pub enum Buffer<T> {
    Heap(Vec<T>),
    /// A mapping, and the byte range of the array within it.
    Mapped(Arc<MmapMut>, Range<usize>),
}

/// Allocates zeroed, page-aligned memory.
pub fn map_anonymous(byte_count: usize) -> Result<MmapMut> {
    let mapping = MmapMut::map_anon(byte_count)?;
    #[cfg(target_os = "linux")]
    let _ = mapping.advise(memmap2::Advice::HugePage); // Only a hint; some kernels lack it.
    Ok(mapping)
}

/// Makes zeroed `bytes` resident, in parallel. Otherwise the one thread that fills them would spend
/// most of its time in page faults.
pub fn touch_pages(bytes: &mut [u8]) {
    const PAGE_BYTES: usize = 4096;
    bytes.par_chunks_mut(HUGE_PAGE_BYTES).for_each(|chunk| {
        chunk.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *byte = 0);
    });
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let byte_count = len * size_of::<T>();
        if byte_count < MIN_MAPPED_BYTES {
            return Ok(Self::Heap(bytemuck::zeroed_vec(len)));
        }
        let mapping = map_anonymous(byte_count.next_multiple_of(HUGE_PAGE_BYTES))?;
        Ok(Self::Mapped(Arc::new(mapping), 0..byte_count))
    }

    /// Shares `values`, which must lie inside `mapping`.
    pub fn from_shared(mapping: &Arc<MmapMut>, values: &[T]) -> Self {
        let start = values.as_ptr().addr() - mapping.as_ptr().addr();
        Self::Mapped(Arc::clone(mapping), start..start + size_of_val(values))
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Heap(values) => values,
            Self::Mapped(mapping, range) => bytemuck::cast_slice(&mapping[range.clone()]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Heap(values) => values,
            Self::Mapped(mapping, range) => {
                let mapping = Arc::get_mut(mapping).expect("a loaded model is never written to");
                bytemuck::cast_slice_mut(&mut mapping[range.clone()])
            }
        }
    }
}
