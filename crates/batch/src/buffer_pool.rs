//! Reuses the large buffers of a scan. They are freed in bursts, so the allocator would return
//! their pages to the kernel each time, and the faults would take a third of the time of decoding.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer};

/// The allocator reuses smaller blocks well, and they would make the list long.
const MIN_POOLED_BYTES: usize = 128 << 10;

/// Holds a reference to each buffer that it shared. One that has no other reference is idle.
/// It never holds more bytes than were in use at once.
#[derive(Clone, Default)]
pub(crate) struct BufferPool(Arc<Mutex<Vec<Buffer>>>);

impl BufferPool {
    /// Returns an empty vector with capacity for `len` values, and at most an eighth more.
    pub fn allocate<T: ArrowNativeType>(&self, len: usize) -> Vec<T> {
        let size_bytes = len * size_of::<T>();
        let buffer = (size_bytes >= MIN_POOLED_BYTES).then(|| self.remove_idle(size_bytes));
        let mut values = buffer.flatten().and_then(|x| x.into_vec().ok()).unwrap_or_default();
        values.clear();
        values.reserve_exact(len);
        values
    }

    /// Wraps `values`, whose allocation is reused once the result and its clones are dropped.
    pub fn share<T: ArrowNativeType>(&self, values: Vec<T>) -> ScalarBuffer<T> {
        let values = ScalarBuffer::from(values);
        if values.inner().capacity() >= MIN_POOLED_BYTES {
            self.lock_buffers().push(values.inner().clone());
        }
        values
    }

    pub fn clear(&self) {
        self.lock_buffers().clear();
    }

    /// Returns an idle buffer of about `size_bytes`, or else frees that many bytes of others.
    fn remove_idle(&self, size_bytes: usize) -> Option<Buffer> {
        let mut buffers = self.lock_buffers();
        let is_idle = |buffer: &Buffer| buffer.strong_count() == 1;
        let capacities = size_bytes..=size_bytes + size_bytes / 8;
        // The most recent one is the likeliest to be in the cache.
        let index = buffers.iter().rposition(|x| capacities.contains(&x.capacity()) && is_idle(x));
        if index.is_none() {
            let mut freed_bytes = 0;
            buffers.retain(|buffer| {
                let is_freed = freed_bytes < size_bytes && is_idle(buffer);
                freed_bytes += if is_freed { buffer.capacity() } else { 0 };
                !is_freed
            });
        }
        Some(buffers.remove(index?))
    }

    fn lock_buffers(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = MIN_POOLED_BYTES;

    #[test]
    fn a_buffer_is_reused_only_after_its_last_slice_is_dropped() {
        let pool = BufferPool::default();
        let slice = pool.share(vec![1.0_f32; LEN]).slice(0, 1);
        let address = slice.as_ptr();
        let other = pool.allocate::<f32>(LEN);
        assert_ne!(other.as_ptr(), address);
        drop(slice);
        assert_eq!(pool.lock_buffers().len(), 1);
        let values = pool.allocate::<f32>(LEN);
        assert_eq!((values.as_ptr(), values.len()), (address, 0));
    }

    #[test]
    fn idle_buffers_of_other_sizes_are_freed() {
        let pool = BufferPool::default();
        (0..5).for_each(|_| drop(pool.share(vec![0_u8; LEN])));
        assert_eq!(pool.allocate::<u8>(3 * LEN).capacity(), 3 * LEN);
        assert_eq!(pool.lock_buffers().len(), 2);
    }
}
