//! Turns a decoder's panic into an error: the Arrow, Parquet and NumPy libraries panic on some
//! damaged files. Wrap only calls into them, so that a bug here is not blamed on the file.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::reader::Stream;
use crate::error::FileError;

thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });

/// Whether a panic on this thread would be reported as a damaged file, in which case a panic hook
/// should not print it.
pub fn is_decoding() -> bool {
    IS_DECODING.get()
}

pub(crate) fn catch_decoder_panic<T>(
    decode: impl FnOnce() -> Result<T, FileError>,
) -> Result<T, FileError> {
    let was_decoding = IS_DECODING.replace(true);
    let result = catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    result.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(FileError::damaged(message.unwrap_or("its decoder failed")))
    })
}

/// Calls `decode_next` under [`catch_decoder_panic`] until it returns `None` or fails.
pub(super) fn guard_stream<T>(
    mut decode_next: impl FnMut() -> Result<Option<T>, FileError> + Send + 'static,
) -> Stream<T> {
    let mut has_ended = false;
    Box::new(std::iter::from_fn(move || {
        let item = (!has_ended).then(|| catch_decoder_panic(&mut decode_next))?.transpose();
        has_ended = !matches!(item, Some(Ok(_)));
        item
    }))
}
