//! Keeps the memory that glibc's allocator retains within the budget.

/// Once a large block has been freed, the arena of each thread may retain this much.
const MAX_ARENA_RETAINED_BYTES: u64 = 64 << 20;
/// Smaller blocks, such as decoded pages, are too frequent to map one at a time.
const MIN_THRESHOLD_BYTES: u64 = 2 << 20;

/// Returns large blocks to the system as they are freed, if the arenas of all threads could
/// otherwise retain over half of `budget_bytes`. That costs page faults.
pub fn limit_retained_memory(budget_bytes: u64) {
    let thread_bytes = budget_bytes / rayon::current_num_threads() as u64;
    if thread_bytes / 2 < MAX_ARENA_RETAINED_BYTES {
        set_thresholds((thread_bytes / 8).max(MIN_THRESHOLD_BYTES));
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the allocator is configured through FFI")]
fn set_thresholds(threshold_bytes: u64) {
    for parameter in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it takes no pointer, and any value of these parameters is valid for live blocks.
        unsafe { libc::mallopt(parameter, threshold_bytes as libc::c_int) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn set_thresholds(_threshold_bytes: u64) {}
