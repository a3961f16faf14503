//! The fit on the device.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use isofold_core::window::{STATISTIC_COUNT, SlidingWindow, WindowSpec};
use isofold_core::{Learner, LearnerConfig};

use crate::handle::{self, Words, borrow_slice, borrow_storage};
use crate::status::Status;

/// The maximum number of values in a learner's reading.
pub const ISOFOLD_LEARNER_MAX_CHANNELS: usize = 6;
/// The floats of storage that a learner needs for any capacity.
pub const ISOFOLD_LEARNER_BASE_LEN: usize = 320;
/// The floats of storage that a learner needs for each window of its capacity.
pub const ISOFOLD_LEARNER_LEN_PER_WINDOW: usize = 51;

const FEATURE_COUNT: usize = ISOFOLD_LEARNER_MAX_CHANNELS * STATISTIC_COUNT;
type CoreLearner = Learner<'static, FEATURE_COUNT>;

const fn compute_storage_len(capacity: usize) -> usize {
    ISOFOLD_LEARNER_BASE_LEN + ISOFOLD_LEARNER_LEN_PER_WINDOW * capacity
}

// The header's formula must cover the core's storage, and the longest window that it accepts.
const _: () = {
    let mut capacity = 0;
    while capacity <= CoreLearner::MAX_CAPACITY {
        let window_len = (1 + capacity / CoreLearner::MIN_DISJOINT_WINDOW_COUNT) * FEATURE_COUNT;
        assert!(CoreLearner::storage_len(capacity) + window_len <= compute_storage_len(capacity));
        capacity += 1;
    }
};

/// Learns what is normal. Zero it, as a `static` is, or open it before any other use.
#[repr(C)]
pub struct LearnerHandle {
    opaque: [MaybeUninit<usize>; 112],
}

/// What a learner fits.
#[repr(C)]
pub struct LearnerOptions {
    /// The values in a reading, up to `ISOFOLD_LEARNER_MAX_CHANNELS`.
    pub channel_count: usize,
    /// The readings in a window; at least 2.
    pub window_length: usize,
    /// The readings from the start of one window to the start of the next.
    pub hop: usize,
    /// The maximum number of windows: from 8 * ceil(window_length / hop), which a fit needs, to 8191.
    pub capacity: usize,
    /// The output dimensions, from 1 to 4.
    pub dims: usize,
    /// The readings per second, saved in the model; 0 if unknown.
    pub sample_rate: f32,
}

/// Receives the next `length` bytes of a model. It returns false to abandon the write, and must not
/// use the learner.
pub type WriteCallback =
    Option<unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, length: usize) -> bool>;

struct State {
    window: SlidingWindow<f32, &'static mut [f32]>,
    learner: CoreLearner,
}

impl State {
    fn new(options: &LearnerOptions, storage: &'static mut [f32]) -> Result<Self, Status> {
        let &LearnerOptions { channel_count, window_length, hop, capacity, dims, sample_rate } =
            options;
        let window = WindowSpec::new(window_length, hop, channel_count).ok();
        let window = window.filter(|_| capacity <= CoreLearner::MAX_CAPACITY);
        let window = window.ok_or(Status::InvalidOptions)?;
        let sample_rate = (sample_rate != 0.0).then_some(sample_rate);
        let config = LearnerConfig { window, capacity, dims, sample_rate, channel_names: "" };
        let storage = storage.get_mut(..compute_storage_len(capacity));
        let (learner_storage, window_storage) = storage
            .ok_or(Status::StorageTooSmall)?
            .split_at_mut(CoreLearner::storage_len(capacity));
        let learner = Learner::new(config, learner_storage)?;
        Ok(Self { window: SlidingWindow::new(window, window_storage)?, learner })
    }
}

fn get_words(learner: Option<&mut LearnerHandle>) -> Option<&mut Words<112>> {
    learner.map(|learner| &mut learner.opaque)
}

/// # Safety
///
/// `learner` must be zeroed or opened.
unsafe fn get_state(learner: Option<&mut LearnerHandle>) -> Result<&mut State, Status> {
    // SAFETY: `isofold_learner_open` stores only this type in a `LearnerHandle`.
    unsafe { handle::get_value(get_words(learner)) }
}

/// Starts a learner with no windows. `storage_len` must be at least
/// `ISOFOLD_LEARNER_STORAGE_LEN(options->capacity)`. There is nothing to close.
///
/// # Safety
///
/// While the learner is used, `storage` must point to `storage_len` floats that nothing else uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_learner_open(
    learner: Option<&mut LearnerHandle>,
    options: Option<&LearnerOptions>,
    storage: *mut f32,
    storage_len: usize,
) -> Status {
    let create = || {
        // SAFETY: The caller guarantees it.
        let storage = unsafe { borrow_storage(storage, storage_len) }?;
        State::new(options.ok_or(Status::InvalidPointer)?, storage)
    };
    Status::from_call(|| handle::open(get_words(learner), create))
}

/// Adds a reading of normal behavior. Returns `ISOFOLD_STATUS_OK` if it fills the learner's
/// capacity, and otherwise `ISOFOLD_STATUS_PENDING`.
///
/// # Safety
///
/// `reading` must point to `channel_count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_learner_push(
    learner: Option<&mut LearnerHandle>,
    reading: *const f32,
    channel_count: usize,
) -> Status {
    Status::from_call(|| {
        // SAFETY: The caller guarantees both pointers.
        let (State { window, learner }, reading) =
            unsafe { (get_state(learner)?, borrow_slice(reading, channel_count)?) };
        if learner.is_full() {
            return Err(Status::Full);
        }
        if let Some(features) = window.push(reading)? {
            learner.push(features)?;
        }
        Ok(if learner.is_full() { Status::Ok } else { Status::Pending })
    })
}

/// Discards the current window, so that no window spans a pause in the readings.
///
/// # Safety
///
/// `learner` must be zeroed or opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_learner_reset_window(
    learner: Option<&mut LearnerHandle>,
) -> Status {
    Status::from_call(|| {
        // SAFETY: The caller guarantees it.
        unsafe { get_state(learner) }?.window.reset();
        Ok(Status::Ok)
    })
}

/// Runs one step of the fit, which may start before the learner is full. Call it until it returns
/// something other than `ISOFOLD_STATUS_PENDING`.
///
/// # Safety
///
/// `learner` must be zeroed or opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_learner_fit_step(learner: Option<&mut LearnerHandle>) -> Status {
    Status::from_call(|| {
        // SAFETY: The caller guarantees it.
        let step = unsafe { get_state(learner) }?.learner.fit_step()?;
        Ok(if step.is_ready() { Status::Ok } else { Status::Pending })
    })
}

/// Returns the bytes of the fitted model, a multiple of 8; or 0 if the fit has not finished.
///
/// # Safety
///
/// `learner` must be zeroed or opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_learner_get_model_bytes(
    learner: Option<&mut LearnerHandle>,
) -> usize {
    // SAFETY: The caller guarantees it.
    let state = unsafe { get_state(learner) }.ok();
    state.and_then(|state| state.learner.file().ok()).map_or(0, |file| file.length())
}

/// Passes the fitted model to `callback` in consecutive chunks of any length. Store them at an
/// address that is a multiple of 8, and give that to `isofold_stream_open`.
///
/// # Safety
///
/// `callback` must be safe to call with `context`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_learner_write_model(
    learner: Option<&mut LearnerHandle>,
    callback: WriteCallback,
    context: *mut c_void,
) -> Status {
    Status::from_call(|| {
        let callback = callback.ok_or(Status::InvalidPointer)?;
        // SAFETY: The caller guarantees it.
        let file = unsafe { get_state(learner) }?.learner.file()?;
        file.write(|bytes| {
            // SAFETY: The caller guarantees `context`, and `bytes` outlives the call.
            let is_written = unsafe { callback(context, bytes.as_ptr(), bytes.len()) };
            is_written.then_some(()).ok_or(Status::WriteFailed)
        })?;
        Ok(Status::Ok)
    })
}
