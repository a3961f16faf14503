//! The state of one stream of readings.

use bytemuck::cast_slice_mut;

use super::model::{Prediction, SensorModel};
use crate::compact::Scratch;
use crate::error::{Error, get_prefix};
use crate::window::{SlidingWindow, WindowSpec};

/// The `f32` values of storage that one [`Scratch`] takes.
const SCRATCH_LEN: usize = size_of::<Scratch>() / size_of::<f32>();
/// Upper bound on the size of a [`Stream`] on a 32-bit board, and on the stack that `push` adds to
/// a transform's. The board tests verify it.
const STATE_BYTES: usize = 512;

/// Turns raw readings into [`Prediction`]s, in storage that the caller provides.
///
/// ```no_run
/// # let (file, readings): (&[u8], [[f32; 6]; 0]) = (&[], []);
/// use isofold_core::sensor::{SensorModel, Stream};
///
/// let model = SensorModel::open(file)?;
/// let mut storage = [0.0; 256];
/// let mut stream = Stream::new(model, &mut storage)?;
/// for reading in &readings {
///     if let Some(prediction) = stream.push(reading)? {
///         let class = prediction.label.and_then(|label| model.class_names().get(label.into()));
///         println!("{:?} {class:?} {:?}", prediction.coordinates, prediction.score);
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Stream<'a> {
    model: SensorModel<'a>,
    window: Option<SlidingWindow<f32, &'a mut [f32]>>,
    scratch: &'a mut [Scratch],
    coordinates: &'a mut [f32],
}

impl<'a> Stream<'a> {
    /// The values of storage that [`new`](Self::new) needs for `model`.
    pub fn storage_len(model: &SensorModel) -> usize {
        let compact = model.compact();
        model.window().map_or(0, WindowSpec::storage_len)
            + SCRATCH_LEN * compact.feature_count()
            + compact.dims()
    }

    /// An upper bound on the bytes of RAM that a stream for `model` takes on a 32-bit board: its
    /// state, its storage, a reading and its stack.
    pub fn ram_bytes(model: &SensorModel) -> usize {
        let window_len = model.window().map_or(0, WindowSpec::storage_len);
        model.compact().ram_bytes() + size_of::<f32>() * window_len + STATE_BYTES
    }

    /// A stream with no readings yet. The contents of `storage` do not matter.
    ///
    /// # Errors
    ///
    /// [`Error::Buffer`] if `storage` is shorter than [`storage_len`](Self::storage_len).
    pub fn new(model: SensorModel<'a>, storage: &'a mut [f32]) -> Result<Self, Error> {
        let storage = get_prefix(storage, Self::storage_len(&model))?;
        let (coordinates, rest) = storage.split_at_mut(model.compact().dims());
        let (scratch, rest) = rest.split_at_mut(SCRATCH_LEN * model.compact().feature_count());
        let window = model.window().map(|spec| SlidingWindow::new(spec, rest)).transpose()?;
        Ok(Self { model, window, scratch: cast_slice_mut(scratch), coordinates })
    }

    /// The model given to [`new`](Self::new).
    pub fn model(&self) -> &SensorModel<'a> {
        &self.model
    }

    /// Discards the readings so far, so that no window spans a discontinuity in the stream.
    pub fn reset(&mut self) {
        if let Some(window) = &mut self.window {
            window.reset();
        }
    }

    /// Adds a reading. Returns the prediction for the window that it completes or, for a model
    /// without windows, for the reading itself.
    ///
    /// # Errors
    ///
    /// Those of [`SlidingWindow::push`] and [`SensorModel::predict`]. The stream remains usable.
    pub fn push(&mut self, reading: &[f32]) -> Result<Option<Prediction<'_>>, Error> {
        let features = match &mut self.window {
            Some(window) => window.push(reading)?,
            None => Some(reading),
        };
        features.map(|row| self.model.predict(row, self.scratch, self.coordinates)).transpose()
    }
}
