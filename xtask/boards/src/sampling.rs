//! Whether a board's sensor can feed a model, and how.

use anyhow::{Context, Result, ensure};
use isofold_batch::describe_features;
use isofold_engine::Feature;

use crate::board::Board;
use crate::limits::MIN_SAMPLE_RATE;

/// The L475 takes up to 15 ms for a transform and its `point` line.
const MAX_POINTS_PER_SECOND: f32 = 52.0;
/// Rates within this fraction are the same: one from a time column carries its rounding.
const RATE_TOLERANCE: f32 = 0.01;

/// How a board reads its sensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    /// The readings per second.
    pub rate: f32,
    /// For each input of the model, its index in [`Board::channels`].
    pub channels: Vec<u8>,
}

impl Sampling {
    /// Sampling at `rate`, or at the board's default, for no model.
    ///
    /// # Errors
    ///
    /// Fails if `board` cannot sample at `rate`.
    pub fn new(board: Board, rate: Option<f32>) -> Result<Self> {
        let (rate, max_rate) =
            (rate.unwrap_or(board.default_sample_rate()), board.max_sample_rate());
        let supported_rate = rate.clamp(MIN_SAMPLE_RATE, max_rate);
        ensure!(
            is_same_rate(rate, supported_rate),
            "the sample rate is {rate} Hz, and {board} samples at {MIN_SAMPLE_RATE} to {max_rate} Hz"
        );
        Ok(Self { rate: supported_rate, channels: Vec::new() })
    }

    /// The rate that a model records, or else the `requested` one.
    ///
    /// # Errors
    ///
    /// Fails if both are given and differ.
    pub fn resolve_rate(recorded: Option<f32>, requested: Option<f32>) -> Result<Option<f32>> {
        if let Some((recorded, requested)) = recorded.zip(requested) {
            ensure!(
                is_same_rate(requested, recorded),
                "--sample-rate is {requested}, but the model was fitted at {recorded} Hz"
            );
        }
        Ok(recorded.or(requested))
    }

    /// Feeds a model that reads `features` and gives a result every `hop` readings.
    ///
    /// # Errors
    ///
    /// Fails if a feature is not a channel of the sensor, or the results are too frequent.
    pub fn with_model(self, board: Board, features: &[Feature], hop: usize) -> Result<Self> {
        let names = board.channels();
        let find_channel = |feature: &Feature| {
            let index = names.iter().position(|&name| *feature == Feature::new(name, None))?;
            Some(index as u8)
        };
        let channels: Option<Vec<_>> = features.iter().map(find_channel).collect();
        let channels = channels.filter(|channels| channels.len() <= names.len()).with_context(|| {
            format!(
                "the model reads {}, but the sensor of {board} measures {}; fit it with --features \
                 among those, or flash it with --serial to send rows over the serial line",
                describe_features(features),
                names.join(",")
            )
        })?;
        let point_rate = self.rate / hop as f32;
        ensure!(
            point_rate <= MAX_POINTS_PER_SECOND * (1.0 + RATE_TOLERANCE),
            "the model would give {point_rate} results a second, and a board prints at most \
             {MAX_POINTS_PER_SECOND}; use a lower sample rate or a larger --hop"
        );
        Ok(Self { channels, ..self })
    }
}

fn is_same_rate(rate: f32, reference: f32) -> bool {
    (rate - reference).abs() <= RATE_TOLERANCE * reference
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_channels(board: Board, names: &str) -> Result<Vec<u8>> {
        let features: Vec<_> = names.split(',').map(|name| Feature::new(name, None)).collect();
        Ok(Sampling::new(board, None)?.with_model(board, &features, 1)?.channels)
    }

    #[test]
    fn features_must_be_channels_of_the_sensor() {
        assert_eq!(select_channels(Board::L475, "wz,ax").unwrap(), [5, 0]);
        assert_eq!(select_channels(Board::MicrobitV2, "ax,ay,az").unwrap(), [0, 1, 2]);
        for (board, names) in [(Board::L475, "x,y,z"), (Board::MicrobitV2, "ax,ay,az,wx,wy,wz")] {
            assert!(select_channels(board, names).unwrap_err().to_string().contains("--serial"));
        }
    }

    #[test]
    fn sample_rate_must_suit_the_board_and_the_model() {
        for rate in [0.0, -50.0, 0.9, 106.0, f32::NAN, f32::INFINITY] {
            assert!(Sampling::new(Board::L475, Some(rate)).is_err(), "{rate}");
        }
        assert!(Sampling::new(Board::Microbit, Some(50.0)).is_err());
        assert_eq!(Sampling::new(Board::Microbit, Some(10.001)).unwrap().rate, 10.0);
        assert!(Sampling::resolve_rate(Some(50.0), Some(52.0)).is_err());
        assert_eq!(Sampling::resolve_rate(None, Some(52.0)).unwrap(), Some(52.0));

        let sampling = Sampling::new(Board::L475, Some(100.0)).unwrap();
        let features = [Feature::new("ax", None)];
        assert!(sampling.clone().with_model(Board::L475, &features, 1).is_err());
        assert!(sampling.with_model(Board::L475, &features, 2).is_ok());
    }
}
