//! Lazy initialization that is safe inside a rayon pool.

use std::sync::OnceLock;

use crate::error::Result;

/// Returns the value of `cell`, which `build` supplies if it is empty. `build` runs outside the
/// lock, or its holder could steal a rayon task that waits for the lock.
///
/// # Errors
/// The error of `build`.
pub fn get_or_build<V>(cell: &OnceLock<V>, build: impl FnOnce() -> Result<V>) -> Result<&V> {
    match cell.get() {
        Some(value) => Ok(value),
        None => build().map(|value| cell.get_or_init(|| value)),
    }
}
