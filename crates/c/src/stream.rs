//! Predictions from a compact model.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use isofold_core::container::trim_to_file;
use isofold_core::sensor::{Names, SensorModel, Stream};
use isofold_core::window::WindowSpec;

use crate::handle::{self, Words, borrow_slice, borrow_storage};
use crate::status::Status;

/// A model and its current window. Zero it, as a `static` is, or open it before any other use.
#[repr(C)]
pub struct StreamHandle {
    opaque: [MaybeUninit<usize>; 64],
}

/// What a model takes and gives.
#[repr(C)]
pub struct ModelInfo {
    /// The floats of storage that `isofold_stream_open` needs.
    pub storage_len: usize,
    /// The values in a reading.
    pub channel_count: usize,
    /// The coordinates in a prediction.
    pub dims: usize,
    /// The number of classes; 0 if the model has no labels.
    pub class_count: usize,
    /// The readings until the first prediction; 1 if the model has no window.
    pub window_length: usize,
    /// The readings from one prediction to the next.
    pub hop: usize,
    /// The readings per second that the model expects; 0 if unknown.
    pub sample_rate: f32,
    /// The distance at which the score is 1; 0 if the model gives no scores.
    pub threshold: f32,
}

/// The result for one window or, for a model without windows, one reading.
#[repr(C)]
pub struct Prediction {
    /// `dims` coordinates, valid until the next call that takes the stream.
    pub coordinates: *const f32,
    /// The number of coordinates.
    pub dims: usize,
    /// The name of the class, in UTF-8; null if the model has no labels.
    pub class_name: *const c_char,
    /// The index of the class; -1 if the model has no labels.
    pub label: i32,
    /// The anomaly score, which is above 1 for an anomaly; NaN if the model has no threshold.
    pub score: f32,
    /// The distance to the nearest stored row.
    pub distance: f32,
}

/// # Safety
///
/// `model` must be null, or point to `max_bytes` bytes that stay unchanged for `'a`.
unsafe fn open_model<'a>(
    model: *const c_void,
    max_bytes: usize,
) -> Result<SensorModel<'a>, Status> {
    // SAFETY: The caller guarantees it.
    let bytes = unsafe { borrow_slice(model.cast::<u8>(), max_bytes) }?;
    Ok(SensorModel::open(trim_to_file(bytes))?)
}

fn get_words(stream: Option<&mut StreamHandle>) -> Option<&mut Words<64>> {
    stream.map(|stream| &mut stream.opaque)
}

/// # Safety
///
/// `stream` must be zeroed or opened.
unsafe fn get_stream(stream: Option<&mut StreamHandle>) -> Result<&mut Stream<'static>, Status> {
    // SAFETY: `isofold_stream_open` stores only this type in a `StreamHandle`.
    unsafe { handle::get_value(get_words(stream)) }
}

fn get_name(names: Names, index: usize) -> *const c_char {
    names.get_c_str(index).map_or(ptr::null(), CStr::as_ptr)
}

/// Validates a model and describes it in `info`. `max_bytes` may exceed the model's length.
///
/// # Safety
///
/// `model` must point to `max_bytes` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_get_model_info(
    model: *const c_void,
    max_bytes: usize,
    info: Option<&mut MaybeUninit<ModelInfo>>,
) -> Status {
    Status::from_call(|| {
        // SAFETY: The caller guarantees it.
        let model = unsafe { open_model(model, max_bytes) }?;
        info.ok_or(Status::InvalidPointer)?.write(ModelInfo {
            storage_len: Stream::storage_len(&model),
            channel_count: model.channel_count(),
            dims: model.compact().dims(),
            class_count: model.class_names().len(),
            window_length: model.window().map_or(1, WindowSpec::length),
            hop: model.window().map_or(1, WindowSpec::hop),
            sample_rate: model.sample_rate().unwrap_or(0.0),
            threshold: model.threshold().unwrap_or(0.0),
        });
        Ok(Status::Ok)
    })
}

/// Validates a model and starts a stream, without copying the model. `max_bytes` may exceed the
/// model's length, as a flash partition does. There is nothing to close.
///
/// # Safety
///
/// While the stream is used, `model` must point to `max_bytes` unchanged bytes, and `storage` to
/// `storage_len` floats that nothing else uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_stream_open(
    stream: Option<&mut StreamHandle>,
    model: *const c_void,
    max_bytes: usize,
    storage: *mut f32,
    storage_len: usize,
) -> Status {
    // SAFETY: The caller guarantees both pointers.
    let create = || unsafe {
        Ok(Stream::new(open_model(model, max_bytes)?, borrow_storage(storage, storage_len)?)?)
    };
    Status::from_call(|| handle::open(get_words(stream), create))
}

/// Adds a reading. Returns `ISOFOLD_STATUS_OK` and fills `prediction` if it completes a window, and
/// otherwise `ISOFOLD_STATUS_PENDING`. The stream remains usable after an error.
///
/// # Safety
///
/// `reading` must point to `channel_count` floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_stream_push(
    stream: Option<&mut StreamHandle>,
    reading: *const f32,
    channel_count: usize,
    prediction: Option<&mut MaybeUninit<Prediction>>,
) -> Status {
    Status::from_call(|| {
        // SAFETY: The caller guarantees both pointers.
        let (stream, reading) =
            unsafe { (get_stream(stream)?, borrow_slice(reading, channel_count)?) };
        let (output, class_names) =
            (prediction.ok_or(Status::InvalidPointer)?, stream.model().class_names());
        let Some(result) = stream.push(reading)? else { return Ok(Status::Pending) };
        output.write(Prediction {
            coordinates: result.coordinates.as_ptr(),
            dims: result.coordinates.len(),
            class_name: result
                .label
                .map_or(ptr::null(), |label| get_name(class_names, label.into())),
            label: result.label.map_or(-1, i32::from),
            score: result.score.unwrap_or(f32::NAN),
            distance: result.distance,
        });
        Ok(Status::Ok)
    })
}

/// Discards the current window, so that no window spans a pause in the readings.
///
/// # Safety
///
/// `stream` must be zeroed or opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_stream_reset(stream: Option<&mut StreamHandle>) -> Status {
    Status::from_call(|| {
        // SAFETY: The caller guarantees it.
        unsafe { get_stream(stream) }?.reset();
        Ok(Status::Ok)
    })
}

/// Returns the name of a value of a reading, in UTF-8, or null if the model has none at `index`.
///
/// # Safety
///
/// `stream` must be zeroed or opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_stream_get_channel_name(
    stream: Option<&mut StreamHandle>,
    index: usize,
) -> *const c_char {
    // SAFETY: The caller guarantees it.
    let stream = unsafe { get_stream(stream) };
    stream.map_or(ptr::null(), |stream| get_name(stream.model().channel_names(), index))
}

/// Returns the name of a class, in UTF-8, or null if the model has none at `index`.
///
/// # Safety
///
/// `stream` must be zeroed or opened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn isofold_stream_get_class_name(
    stream: Option<&mut StreamHandle>,
    index: usize,
) -> *const c_char {
    // SAFETY: The caller guarantees it.
    let stream = unsafe { get_stream(stream) };
    stream.map_or(ptr::null(), |stream| get_name(stream.model().class_names(), index))
}
