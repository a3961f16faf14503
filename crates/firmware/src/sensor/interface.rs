//! The interface that the sensor drivers implement.

use crate::limits::CHANNELS;

/// One reading. The channels that a sensor lacks are zero.
pub type Reading = [f32; CHANNELS.len()];

/// Why the sensor cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum SensorError {
    #[error("the motion sensor does not answer")]
    NoResponse,
    #[error("the motion sensor gives no readings")]
    NoReadings,
    #[error("the motion sensor is not an {0}")]
    WrongDeviceId(&'static str),
    #[error("the model has {features} features and the sensor gives {channels}")]
    FeatureCount { features: usize, channels: usize },
    #[error("the model was not flashed for the motion sensor")]
    NoChannels,
}

/// A motion sensor.
pub trait Sensor {
    /// The number of leading `CHANNELS` that it measures.
    const CHANNEL_COUNT: usize;
    /// Verifies the device id and starts measuring, often enough to be read `sample_rate` times a
    /// second. Returns the seconds until the readings have settled.
    ///
    /// # Errors
    ///
    /// [`SensorError::NoResponse`] on a bus error; [`SensorError::WrongDeviceId`] for another chip.
    fn start(&mut self, sample_rate: f32) -> Result<f32, SensorError>;
    /// The latest reading, or `None` if it has already been read.
    ///
    /// # Errors
    ///
    /// [`SensorError::NoResponse`] on a bus error.
    fn read(&mut self) -> Result<Option<Reading>, SensorError>;
}

/// The sensor of a board that has none. Every call fails.
pub struct NoSensor;

impl Sensor for NoSensor {
    const CHANNEL_COUNT: usize = CHANNELS.len();

    fn start(&mut self, _: f32) -> Result<f32, SensorError> {
        Err(SensorError::NoResponse)
    }

    fn read(&mut self) -> Result<Option<Reading>, SensorError> {
        Err(SensorError::NoResponse)
    }
}
