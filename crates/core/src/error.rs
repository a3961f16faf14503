//! Errors of fit and transform. Feature indices are zero-based.

/// Why a row was rejected or a fit failed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("the capacity of {capacity} rows is reached")]
    Full { capacity: usize },
    #[error("feature {feature} is {value:e}, which is out of range")]
    OutOfRange { feature: usize, value: f32 },
    #[error("the row has {actual} features and the model has {expected}")]
    FeatureCount { expected: usize, actual: usize },
    #[error("the row is all zeros, so it has no direction for the cosine metric")]
    ZeroVector,
    #[error("a buffer has {actual} entries and needs {expected}")]
    Buffer { expected: usize, actual: usize },
    #[error("a fit needs at least 2 rows; found {actual}")]
    TooFewRows { actual: usize },
    #[error("a fit needs at least {expected} windows; found {actual}")]
    TooFewWindows { expected: usize, actual: usize },
    #[error("the learner's {name} is out of range")]
    Config { name: &'static str },
    #[error("no fit has finished")]
    NotFitted,
    #[error("the eigensolver did not converge in {iterations} iterations")]
    NoConvergence { iterations: usize },
}

/// Rejects a `row` that contains NaN or a magnitude above `limit`.
pub(crate) fn check_range(row: &[f32], limit: f32) -> Result<(), Error> {
    // Magnitudes order as their bits do, with NaN last, and integers need no floating-point unit.
    match row.iter().position(|value| value.abs().to_bits() > limit.to_bits()) {
        Some(feature) => Err(Error::OutOfRange { feature, value: row[feature] }),
        None => Ok(()),
    }
}

/// The first `expected` entries of `buffer`, or [`Error::Buffer`].
pub(crate) fn get_prefix<T>(buffer: &mut [T], expected: usize) -> Result<&mut [T], Error> {
    let actual = buffer.len();
    buffer.get_mut(..expected).ok_or(Error::Buffer { expected, actual })
}
