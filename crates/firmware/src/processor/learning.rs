//! Learns what is normal from windows of readings, and saves the model in flash.

use core::convert::Infallible;
use core::fmt;
use core::task::Poll;

use isofold_core::window::{STATISTIC_COUNT, SlidingWindow, WindowSpec};
use isofold_core::{FitSummary, Learner, LearnerConfig};

use super::interface::{DIMS, ProcessError, ProcessorKind, Response, RowProcessor};
use crate::store::{Flash, save_record};

/// About two minutes of movement. The model then takes about 9 KiB of flash.
const CAPACITY: usize = 256;
/// The delay before an anomaly shows.
const HOP_SECONDS: f32 = 0.5;
/// A window then lasts 2 s, about one repetition of a movement.
const HOPS_PER_WINDOW: usize = 4;

/// The values of storage that [`WindowLearner::new`] needs.
pub const fn learner_storage_len<const FEATURES: usize>() -> usize {
    window_storage_len(FEATURES) + Learner::<FEATURES>::storage_len(CAPACITY)
}

const fn window_storage_len(feature_count: usize) -> usize {
    (HOPS_PER_WINDOW + 1) * feature_count
}

/// Collects windows of `FEATURES` statistics, then fits and saves a model.
pub struct WindowLearner<'a, F, const FEATURES: usize> {
    window: SlidingWindow<f32, &'a mut [f32]>,
    learner: Learner<'a, FEATURES>,
    flash: &'a mut F,
}

impl<'a, F: Flash, const FEATURES: usize> WindowLearner<'a, F, FEATURES> {
    /// A learner with no windows, for `sample_rate` readings a second.
    ///
    /// # Panics
    ///
    /// If `storage` is shorter than [`learner_storage_len`], or `sample_rate` is outside the
    /// firmware's limits.
    pub fn new(sample_rate: f32, storage: &'a mut [f32], flash: &'a mut F) -> Self {
        let hop = (HOP_SECONDS * sample_rate + 0.5) as usize;
        let (window_storage, storage) = storage.split_at_mut(window_storage_len(FEATURES));
        let create = || {
            let window =
                WindowSpec::new(HOPS_PER_WINDOW * hop, hop, FEATURES / STATISTIC_COUNT).ok()?;
            let sample_rate = Some(sample_rate);
            let config = LearnerConfig {
                window,
                capacity: CAPACITY,
                dims: DIMS,
                sample_rate,
                channel_names: "",
            };
            let learner = Learner::new(config, storage).ok()?;
            Some(Self { window: SlidingWindow::new(window, window_storage).ok()?, learner, flash })
        };
        create().expect("the sample rate and the storage are valid")
    }
}

impl<F: Flash, const FEATURES: usize> RowProcessor for WindowLearner<'_, F, FEATURES> {
    fn kind(&self) -> ProcessorKind {
        ProcessorKind::Learning
    }

    fn feature_count(&self) -> Option<usize> {
        Some(self.window.spec().channel_count())
    }

    fn is_collecting(&self) -> bool {
        true
    }

    fn process_row(&mut self, row: &[f32]) -> Result<Response<'_>, ProcessError> {
        let Some(features) = self.window.push(row)? else { return Ok(Response::Pending) };
        self.learner.push(features)?;
        if self.learner.len() < CAPACITY {
            return Ok(Response::Sample(self.learner.len()));
        }
        self.fit().map(Response::Fitted)
    }

    fn fit(&mut self) -> Result<FitSummary, ProcessError> {
        let summary = loop {
            if let Poll::Ready(summary) = self.learner.fit_step()? {
                break summary;
            }
        };
        let file = self.learner.file()?;
        let result = save_record(self.flash, |sink| {
            let Ok(_) = file.write(|bytes| {
                sink(bytes);
                Ok::<_, Infallible>(())
            });
        });
        drop(file);
        self.reset();
        result?;
        Ok(summary)
    }

    fn reset(&mut self) {
        self.learner.clear();
        self.window.reset();
    }

    fn reset_window(&mut self) -> bool {
        self.window.reset();
        true
    }
}

impl<F, const FEATURES: usize> fmt::Display for WindowLearner<'_, F, FEATURES> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (spec, rows) = (self.window.spec(), self.learner.len());
        let (features, length, hop) = (spec.channel_count(), spec.length(), spec.hop());
        write!(
            formatter,
            "features={features} dims={DIMS} rows={rows} capacity={CAPACITY} window={length} hop={hop}"
        )
    }
}

#[cfg(test)]
mod tests {
    use isofold_core::sensor::SensorModel;

    use super::*;
    use crate::limits::{MAX_SAMPLE_RATE, MIN_SAMPLE_RATE};
    use crate::mock::MockFlash;
    use crate::store::load_record;

    /// Learns from `window_count` windows of a sine of `amplitude`, at one reading a second.
    fn learn_sine(
        flash: &mut MockFlash,
        amplitude: f32,
        window_count: usize,
    ) -> Result<(), ProcessError> {
        let mut storage = [0.0; learner_storage_len::<4>()];
        let mut learner = WindowLearner::<_, 4>::new(MIN_SAMPLE_RATE, &mut storage, flash);
        for step in 0..window_count + 3 {
            learner.process_row(&[amplitude * (step as f32).sin()])?;
        }
        learner.fit().map(drop)
    }

    #[test]
    fn power_cut_at_any_step_of_saving_keeps_the_previous_model() {
        let mut before = MockFlash::new(8192);
        learn_sine(&mut before, 1.0, 32).unwrap();
        let mut after = before.clone();
        learn_sine(&mut after, 2.0, 32).unwrap();
        assert_ne!(load_record(&before), load_record(&after));
        for step in 0..after.step_count - before.step_count {
            let mut flash = before.clone();
            flash.cut_power_at(step, 1);
            assert!(matches!(learn_sine(&mut flash, 2.0, 32), Err(ProcessError::Store(_))));
            assert_eq!(load_record(&flash), load_record(&before));
        }
        assert_eq!(SensorModel::open(load_record(&before)).unwrap().compact().row_count(), 32);
    }

    #[test]
    fn largest_model_fits_a_bank_at_the_maximum_sample_rate() {
        let (mut storage, mut flash) =
            ([0.0; learner_storage_len::<24>()], MockFlash::new(32 << 10));
        let mut learner = WindowLearner::<_, 24>::new(MAX_SAMPLE_RATE, &mut storage, &mut flash);
        let rows = (0..).map(|step| {
            [1.0, 2.0, 3.0, 5.0, 7.0, 11.0].map(|rate| (step as f32 * rate / 999.0).sin())
        });
        let mut results =
            rows.map(|row| matches!(learner.process_row(&row).unwrap(), Response::Fitted(_)));
        assert_eq!(results.position(|is_fitted| is_fitted), Some((CAPACITY + 3) * 52 - 1));
        assert_eq!(SensorModel::open(load_record(&flash)).unwrap().sample_rate(), Some(104.0));
    }
}
