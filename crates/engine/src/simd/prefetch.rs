//! Software prefetching, which overlaps cache misses.

/// A longer prefetch would evict too much of the L1 cache.
const MAX_PREFETCH_BYTES: usize = 8192;
/// The cache line size of x86-64.
const CACHE_LINE_BYTES: usize = 64;

/// Starts to load the first, middle and last cache lines of a short slice.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    for offset in [0, values.len() / 2, values.len().saturating_sub(1)] {
        prefetch_line(values.as_ptr().wrapping_add(offset).cast());
    }
}

/// Prefetches up to [`MAX_PREFETCH_BYTES`] of `values`.
#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    for offset in (0..size_of_val(values).min(MAX_PREFETCH_BYTES)).step_by(CACHE_LINE_BYTES) {
        prefetch_line(values.as_ptr().cast::<i8>().wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "a vector instruction")]
#[inline(always)]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has the instruction, and it faults on no address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

/// Stable Rust has the instruction for x86 alone.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const i8) {}
