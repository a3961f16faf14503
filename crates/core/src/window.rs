//! Statistics of a sliding window over a stream of readings.
//!
//! The stream is summarized in *panes* of `hop` readings, so no reading is stored and each is
//! visited once. A window is `length / hop` whole panes and the first `length % hop` readings of
//! the next. Its features depend on its own readings alone, bit for bit, so a stream may be
//! restarted at the first reading of any window.

use core::marker::PhantomData;

use crate::error::Error;
use crate::real::Real;

/// The statistics of each channel, in feature order. `std` divides by the window's length.
pub const STATISTIC_NAMES: [&str; STATISTIC_COUNT] = ["mean", "std", "min", "max"];
/// Statistic `s` of channel `c` is feature `c * STATISTIC_COUNT + s`.
pub const STATISTIC_COUNT: usize = 4;
/// The maximum `length` and `hop`: larger counts are not exact in an `f32`.
pub const MAX_LENGTH: usize = 1 << 24;
/// The maximum [`WindowSpec::storage_len`], so that its bytes fit in a 32-bit `isize`.
pub const MAX_STORAGE_LEN: usize = 1 << 27;

/// Why [`WindowSpec::new`] rejected its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum WindowSpecError {
    #[error("the window length must be from 2 to {MAX_LENGTH}; found {0}")]
    Length(usize),
    #[error("the hop must be from 1 to {MAX_LENGTH}; found {0}")]
    Hop(usize),
    #[error("a window needs at least 1 channel")]
    NoChannels,
    #[error("the window needs over {MAX_STORAGE_LEN} values of storage; increase the hop")]
    Storage,
}

/// Windows of `length` consecutive readings, which start every `hop` readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowSpec {
    length: usize,
    hop: usize,
    channel_count: usize,
}

impl WindowSpec {
    /// A specification for readings of `channel_count` values. If `hop` exceeds `length`, the
    /// readings between two windows are skipped.
    ///
    /// # Errors
    ///
    /// A [`WindowSpecError`] that names the argument out of range.
    pub const fn new(
        length: usize,
        hop: usize,
        channel_count: usize,
    ) -> Result<Self, WindowSpecError> {
        if length < 2 || length > MAX_LENGTH {
            Err(WindowSpecError::Length(length))
        } else if hop == 0 || hop > MAX_LENGTH {
            Err(WindowSpecError::Hop(hop))
        } else if channel_count == 0 {
            Err(WindowSpecError::NoChannels)
        } else if (length / hop + 2).saturating_mul(channel_count)
            > MAX_STORAGE_LEN / STATISTIC_COUNT
        {
            Err(WindowSpecError::Storage)
        } else {
            Ok(Self { length, hop, channel_count })
        }
    }

    /// The readings in a window.
    pub const fn length(self) -> usize {
        self.length
    }

    /// The readings from the start of one window to the start of the next.
    pub const fn hop(self) -> usize {
        self.hop
    }

    /// The values in a reading.
    pub const fn channel_count(self) -> usize {
        self.channel_count
    }

    /// The features of a window.
    pub const fn feature_count(self) -> usize {
        self.channel_count * STATISTIC_COUNT
    }

    /// The number of consecutive windows that share a reading. Windows whose indices differ by at
    /// least this much are disjoint.
    pub const fn overlap_count(self) -> usize {
        self.length.div_ceil(self.hop)
    }

    /// The number of windows in `reading_count` consecutive readings.
    pub const fn count_windows(self, reading_count: u64) -> u64 {
        match reading_count.checked_sub(self.length as u64) {
            Some(remainder) => remainder / self.hop as u64 + 1,
            None => 0,
        }
    }

    /// The values of storage that a [`SlidingWindow`] needs: its features and its panes.
    pub const fn storage_len(self) -> usize {
        (1 + self.overlap_count()) * self.feature_count()
    }
}

/// Computes the features of each window of a stream, in storage that the caller provides: an
/// array, a slice or a `Vec` of [`WindowSpec::storage_len`] values.
///
/// ```
/// use isofold_core::window::{SlidingWindow, WindowSpec};
///
/// let spec = WindowSpec::new(2, 1, 1).unwrap();
/// let mut window = SlidingWindow::new(spec, [0.0_f32; 12])?;
/// assert_eq!(window.push(&[1.0])?, None);
/// assert_eq!(window.push(&[5.0])?, Some(&[3.0, 2.0, 1.0, 5.0][..]));
/// # Ok::<(), isofold_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SlidingWindow<T, S> {
    spec: WindowSpec,
    /// The last window's features, then a ring of panes of shape (overlap_count, channel_count,
    /// 4): the mean, the sum of squared deviations, the minimum and the maximum.
    storage: S,
    pane_index: usize,
    /// The readings in the pane at `pane_index`.
    pane_length: usize,
    /// The readings until a window is complete.
    remaining_count: usize,
    element: PhantomData<T>,
}

impl<T: Real, S: AsMut<[T]>> SlidingWindow<T, S> {
    /// An empty window. The contents of `storage` do not matter.
    ///
    /// # Errors
    ///
    /// [`Error::Buffer`] if `storage` is shorter than [`WindowSpec::storage_len`].
    pub fn new(spec: WindowSpec, mut storage: S) -> Result<Self, Error> {
        let (expected, actual) = (spec.storage_len(), storage.as_mut().len());
        if actual < expected {
            return Err(Error::Buffer { expected, actual });
        }
        Ok(Self {
            spec,
            storage,
            pane_index: 0,
            pane_length: 0,
            remaining_count: spec.length,
            element: PhantomData,
        })
    }

    /// The specification given to [`new`](Self::new).
    pub fn spec(&self) -> WindowSpec {
        self.spec
    }

    /// Discards the readings so far, so that no window spans a discontinuity in the stream.
    pub fn reset(&mut self) {
        (self.pane_index, self.pane_length, self.remaining_count) = (0, 0, self.spec.length);
    }

    /// Adds a reading, and returns the features of the window that it completes, if any.
    ///
    /// # Errors
    ///
    /// [`Error::FeatureCount`] if `reading` does not have `channel_count` values;
    /// [`Error::OutOfRange`] if one is NaN, or outside ±10¹⁵ (`f32`) or ±10¹⁵⁰ (`f64`), where a sum
    /// of squares could overflow. The window is then unchanged.
    pub fn push(&mut self, reading: &[T]) -> Result<Option<&[T]>, Error> {
        let spec = self.spec;
        check_reading(reading, spec.channel_count)?;
        if self.pane_length == spec.hop {
            self.pane_index = (self.pane_index + 1) % spec.overlap_count();
            self.pane_length = 0;
        }
        self.pane_length += 1;
        let (features, panes) = self.storage.as_mut().split_at_mut(spec.feature_count());
        let panes = panes.as_chunks_mut().0;
        update_pane(&mut panes[self.pane_index * spec.channel_count..], reading, self.pane_length);

        self.remaining_count -= 1;
        if self.remaining_count > 0 {
            return Ok(None);
        }
        self.remaining_count = spec.hop;
        let (newer, older) = panes[..spec.overlap_count() * spec.channel_count]
            .split_at(self.pane_index * spec.channel_count);
        let (last, older) = older.split_at(spec.channel_count);
        let whole_panes = [older, newer].map(|panes| panes.chunks_exact(spec.channel_count));
        let whole_panes = whole_panes.into_iter().flatten();
        merge_panes(spec, last, whole_panes, features.as_chunks_mut().0);
        Ok(Some(features))
    }
}

type Statistics<T> = [T; STATISTIC_COUNT];

fn check_reading<T: Real>(reading: &[T], expected: usize) -> Result<(), Error> {
    if reading.len() != expected {
        return Err(Error::FeatureCount { expected, actual: reading.len() });
    }
    let limit = T::from_f64(if size_of::<T>() == size_of::<f32>() { 1e15 } else { 1e150 });
    let is_in_range = |value: &T| value.abs() <= limit;
    match reading.iter().position(|value| !is_in_range(value)) {
        Some(feature) => {
            Err(Error::OutOfRange { feature, value: reading[feature].to_f32().unwrap_or(f32::NAN) })
        }
        None => Ok(()),
    }
}

/// Adds the `pane_length`-th reading to `pane`, by Welford's update.
#[inline(always)]
fn update_pane<T: Real>(pane: &mut [Statistics<T>], reading: &[T], pane_length: usize) {
    if pane_length == 1 {
        for (statistics, &value) in pane.iter_mut().zip(reading) {
            *statistics = [value, T::zero(), value, value];
        }
        return;
    }
    let weight = convert_count::<T>(pane_length).recip();
    for ([mean, squares, min, max], &value) in pane.iter_mut().zip(reading) {
        let deviation = value - *mean;
        *mean += deviation * weight;
        *squares += deviation * (value - *mean);
        widen_range(min, max, value, value);
    }
}

/// Writes the features of the window that consists of `whole_panes`, oldest first, and `last`.
fn merge_panes<'a, T: Real>(
    spec: WindowSpec,
    last: &[Statistics<T>],
    whole_panes: impl Iterator<Item = &'a [Statistics<T>]>,
    features: &mut [Statistics<T>],
) {
    features.copy_from_slice(last);
    let hop = convert_count::<T>(spec.hop);
    let mut merged_count = convert_count::<T>((spec.length - 1) % spec.hop + 1);
    for pane in whole_panes {
        // Chan's pairwise update, which is exact for a constant channel.
        let weight = hop / (merged_count + hop);
        for ([mean, squares, min, max], &[pane_mean, pane_squares, low, high]) in
            features.iter_mut().zip(pane)
        {
            let deviation = pane_mean - *mean;
            *mean += deviation * weight;
            *squares += pane_squares + deviation * deviation * (weight * merged_count);
            widen_range(min, max, low, high);
        }
        merged_count += hop;
    }
    for [_, squares, ..] in features {
        *squares = (*squares / merged_count).sqrt();
    }
}

/// Compares directly: `Float::min` is a library call on a Cortex-M4.
#[inline(always)]
fn widen_range<T: Real>(min: &mut T, max: &mut T, low: T, high: T) {
    *min = if low < *min { low } else { *min };
    *max = if high > *max { high } else { *max };
}

/// Converts through `u32`, because `f64` arithmetic is emulated on a board.
#[inline(always)]
fn convert_count<T: Real>(count: usize) -> T {
    T::from(count as u32).unwrap_or_default()
}
