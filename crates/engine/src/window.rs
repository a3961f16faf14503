//! Windows over a stream of readings: their metadata, and their features by the core's code.

use isofold_core::Real;
use isofold_core::window::{STATISTIC_NAMES, SlidingWindow, WindowSpec, WindowSpecError};
use serde::{Deserialize, Serialize};

use crate::data::{Encoding, Feature, RowBuffer, Rows, Values};
use crate::error::{Error, ParamName, Result};
use crate::limits::MAX_FEATURES;

/// How a model's rows are computed from readings. Each row holds the mean, standard deviation,
/// minimum and maximum of every channel over `length` consecutive readings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// The readings in a window.
    pub length: usize,
    /// The readings from the start of one window to the start of the next.
    pub hop: usize,
    /// The readings per second, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_rate: Option<f64>,
    /// The column that the fit was told holds the time of each reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_column: Option<String>,
    /// The columns in which no training window spans a change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group_by: Vec<String>,
    /// The columns of a reading. A model's file stores them as its `features`.
    #[serde(skip)]
    pub channels: Vec<Feature>,
}

impl Window {
    /// Validates the fields, and returns the core's specification.
    ///
    /// # Errors
    /// [`Error::InvalidParam`] if `length`, `hop` or `sample_rate` is out of range or a channel is
    /// not numeric, and [`Error::TooManyFeatures`] if there are too many channels.
    pub fn to_spec(&self) -> Result<WindowSpec> {
        let is_positive =
            self.sample_rate.is_none_or(|rate| rate > 0.0 && (rate as f32).is_normal());
        ParamName::SampleRate.require(is_positive, "must be a finite number above 0")?;
        if let Some(channel) = self.channels.iter().find(|item| item.encoding != Encoding::Numeric)
        {
            let name = &channel.name;
            return Err(ParamName::Window.reject(format_args!("needs numbers in column `{name}`")));
        }
        let spec = WindowSpec::new(self.length, self.hop, Feature::count_values(&self.channels))
            .map_err(|error| {
                let is_hop = matches!(error, WindowSpecError::Hop(_));
                let name = if is_hop { ParamName::Hop } else { ParamName::Window };
                name.reject(format_args!("is invalid: {error}"))
            })?;
        match spec.feature_count() {
            actual if actual > MAX_FEATURES => Err(Error::TooManyFeatures { actual }),
            _ => Ok(spec),
        }
    }

    /// The features of a window: `ax_mean`, `ax_std`, `ax_min`, `ax_max`, `ay_mean` and so on.
    /// [`Self::to_spec`] must have succeeded, which bounds their number.
    pub fn list_features(&self) -> Vec<Feature> {
        let channel_names = self.channels.iter().flat_map(|channel| {
            (0..channel.length.unwrap_or(1)).map(|index| channel.get_value_name(index))
        });
        let names = channel_names
            .flat_map(|channel| STATISTIC_NAMES.map(|statistic| format!("{channel}_{statistic}")));
        names.map(|name| Feature::new(name, None)).collect()
    }

    /// Starts a stream of readings.
    ///
    /// # Errors
    /// The errors of [`Self::to_spec`].
    pub fn start_stream(&self) -> Result<WindowStream> {
        let spec = self.to_spec()?;
        Ok(WindowStream { spec, window: AnyWindow::Double(create_window(spec)) })
    }

    /// Starts a stream that computes in `f32`, and so gives a board's features bit for bit.
    pub(crate) fn start_board_stream(&self) -> Result<WindowStream> {
        let spec = self.to_spec()?;
        Ok(WindowStream { spec, window: AnyWindow::Single(create_window(spec)) })
    }
}

/// Converts readings to rows. How the stream is split into calls does not affect the rows.
pub struct WindowStream {
    spec: WindowSpec,
    window: AnyWindow,
}

enum AnyWindow {
    Single(SlidingWindow<f32, Vec<f32>>),
    Double(SlidingWindow<f64, Vec<f64>>),
}

impl WindowStream {
    /// An empty buffer for [`Self::push`].
    pub fn create_buffer(&self) -> RowBuffer {
        RowBuffer::new(self.spec.feature_count())
    }

    /// Appends to `output` the row of each window that `readings` complete, and returns the index
    /// in `readings` of each window's last reading.
    ///
    /// # Errors
    /// [`Error::FeatureCount`] if `readings` or `output` has another width than expected, and
    /// [`Error::NotFinite`] for a value that is NaN or beyond ±10¹⁵⁰ (±10¹⁵ for a compact model).
    pub fn push(&mut self, readings: Rows, output: &mut RowBuffer) -> Result<Vec<usize>> {
        match &mut self.window {
            AnyWindow::Single(window) => push_readings(window, readings, output),
            AnyWindow::Double(window) => push_readings(window, readings, output),
        }
    }

    /// Discards the readings so far, so that no window spans a discontinuity.
    pub fn reset(&mut self) {
        match &mut self.window {
            AnyWindow::Single(window) => window.reset(),
            AnyWindow::Double(window) => window.reset(),
        }
    }
}

fn create_window<T: Real>(spec: WindowSpec) -> SlidingWindow<T, Vec<T>> {
    SlidingWindow::new(spec, vec![T::zero(); spec.storage_len()])
        .expect("the storage has the specification's length")
}

fn push_readings<T: Real>(
    window: &mut SlidingWindow<T, Vec<T>>,
    readings: Rows,
    output: &mut RowBuffer,
) -> Result<Vec<usize>>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let (expected, actual) = (window.spec().channel_count(), readings.width());
    if actual != expected {
        return Err(Error::FeatureCount { expected, actual });
    }
    let (mut reading, mut last_indices) = (vec![T::zero(); expected], Vec::new());
    for row in 0..readings.len() {
        for (column, value) in reading.iter_mut().enumerate() {
            *value = T::from_f64(readings.get(row, column));
        }
        let features = window.push(&reading).map_err(|error| match error {
            isofold_core::Error::OutOfRange { feature, .. } => {
                Error::NotFinite { row, column: feature }
            }
            _ => Error::FeatureCount { expected, actual },
        })?;
        if let Some(features) = features {
            output.push(Rows::new(features, features.len())?)?;
            last_indices.push(row);
        }
    }
    Ok(last_indices)
}
