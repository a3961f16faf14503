//! Measures how far a stream of rows has drifted from a model's training rows.

use serde::Serialize;

use super::fitted::{Model, ModelVariant};
use crate::data::{Feature, Rows};
use crate::error::Result;
use crate::preprocess::Scaler;
use crate::scoring::moments::MomentAccumulator;

/// The features that a [`Drift`] lists.
const LISTED_FEATURE_COUNT: usize = 5;
/// A histogram bin holds the scores whose `f32` bits differ only in this many low bits. It is under
/// 1% wide.
const BIN_SHIFT: u32 = 16;
/// The moments include this many first rows, and every anomaly.
const EXHAUSTIVE_ROW_COUNT: u64 = 4096;
/// They include one in this many of the other rows, with that weight.
const SUBSAMPLE_WEIGHT: u64 = 32;
/// The values that are scaled at once for the moments.
const MAX_BATCH_VALUES: usize = 1 << 17;
/// A feature's standard deviation counts as at least this fraction of the RMS over all features, so
/// that a nearly constant one does not rank first for a negligible change.
const MIN_RELATIVE_STD: f64 = 0.01;

/// How some rows differ from a model's training rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Drift {
    /// The number of rows measured.
    pub rows: u64,
    /// The fraction with an anomaly score above 1; `None` without rows or without a threshold.
    pub anomaly_fraction: Option<f64>,
    /// Their anomaly scores, under the same conditions.
    pub score_quantiles: Option<ScoreQuantiles>,
    /// Up to 5 features, in descending order of [`FeatureShift::shift`].
    pub features: Vec<FeatureShift>,
}

/// Percentiles of the anomaly score, within 1%, and its exact maximum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "each field is the percentile in its name")]
pub struct ScoreQuantiles {
    pub p50: f32,
    pub p90: f32,
    pub p99: f32,
    pub max: f32,
}

/// One feature's moments, in input units. An angular metric normalizes the rows first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FeatureShift {
    /// The column, with an index if it is a vector.
    pub name: String,
    /// The Euclidean norm of the changes in mean and standard deviation, over `fitted_std`.
    pub shift: f64,
    /// The mean of the measured rows.
    pub mean: f64,
    /// Their standard deviation.
    pub std: f64,
    /// The mean of the training rows.
    pub fitted_mean: f64,
    /// Their standard deviation.
    pub fitted_std: f64,
}

/// Accumulates a [`Drift`] in bounded memory. How the stream is split does not affect it.
pub struct DriftAccumulator<'a> {
    features: &'a [Feature],
    threshold: Option<f64>,
    reference: Option<ReferenceMoments<'a>>,
    row_count: u64,
    anomaly_count: u64,
    max_score: f32,
    histogram: Vec<u64>,
    moments: MomentAccumulator,
}

#[derive(Clone, Copy)]
struct ReferenceMoments<'a> {
    scaler: &'a Scaler,
    /// Each feature's scaled mean and standard deviation.
    moments: &'a [[f64; 2]],
}

impl Model {
    /// Starts to measure the drift of a stream of rows.
    ///
    /// # Errors
    /// The errors of [`Self::anomaly_threshold`].
    pub fn start_drift(&self) -> Result<DriftAccumulator<'_>> {
        let reference = match &self.variant {
            _ if !self.params().metric.has_features() => None,
            ModelVariant::Single(model) => Some((&model.scaler, model.get_moments())),
            ModelVariant::Double(model) => Some((&model.scaler, model.get_moments())),
            ModelVariant::Compact(_) => None,
        };
        let reference = (reference.map(|(scaler, moments)| ReferenceMoments { scaler, moments }))
            .filter(|reference| !reference.moments.is_empty());
        Ok(DriftAccumulator {
            features: self.features(),
            threshold: self.anomaly_threshold()?,
            reference,
            row_count: 0,
            anomaly_count: 0,
            max_score: 0.0,
            histogram: vec![0; (f32::MAX.to_bits() >> BIN_SHIFT) as usize + 1],
            moments: MomentAccumulator::new(reference.map_or(0, |item| item.moments.len())),
        })
    }
}

impl DriftAccumulator<'_> {
    /// Adds the next `rows`, given the `distances` that [`Model::transform`] returned for them.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if allocation fails.
    pub fn push(&mut self, rows: Rows, distances: &[f64]) -> Result<()> {
        let (mut selected, mut weights) = (Vec::new(), Vec::new());
        for (row, &distance) in (0..rows.len() as u32).zip(distances) {
            let is_anomaly = self.threshold.is_some_and(|x| self.push_score(distance / x));
            let is_certain = is_anomaly || self.row_count < EXHAUSTIVE_ROW_COUNT;
            // A Weyl sequence, unlike a fixed stride, does not alias with periodic rows.
            let phase = self.row_count.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            if is_certain || phase <= u64::MAX / SUBSAMPLE_WEIGHT {
                selected.push(row);
                weights.push(if is_certain { 1.0 } else { SUBSAMPLE_WEIGHT as f64 });
            }
            self.row_count += 1;
        }
        let Some(ReferenceMoments { scaler, .. }) = self.reference else { return Ok(()) };
        let stored_width = match scaler.is_sparse && rows.is_sparse() {
            true => rows.count_entries() / rows.len().max(1),
            false => rows.width(),
        };
        let batch_len = MAX_BATCH_VALUES.div_ceil(stored_width.max(1));
        for (selected, weights) in selected.chunks(batch_len).zip(weights.chunks(batch_len)) {
            let points = scaler.scale_rows::<f64>(rows, selected)?;
            (0..).zip(weights).for_each(|(row, &weight)| self.moments.push(&points, row, weight));
        }
        Ok(())
    }

    /// Returns whether `score` is above 1 as an `f32`, the type in which it is written.
    fn push_score(&mut self, score: f64) -> bool {
        let score = (score as f32).abs().min(f32::MAX);
        self.histogram[(score.to_bits() >> BIN_SHIFT) as usize] += 1;
        self.max_score = self.max_score.max(score);
        self.anomaly_count += u64::from(score > 1.0);
        score > 1.0
    }

    /// The drift of the rows so far.
    pub fn finish(&self) -> Drift {
        let has_scores = self.threshold.is_some() && self.row_count > 0;
        Drift {
            rows: self.row_count,
            anomaly_fraction: has_scores.then(|| self.anomaly_count as f64 / self.row_count as f64),
            score_quantiles: has_scores.then(|| {
                let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|fraction| self.find_quantile(fraction));
                ScoreQuantiles { p50, p90, p99, max: self.max_score }
            }),
            features: self.reference.map(|item| self.rank_features(item)).unwrap_or_default(),
        }
    }

    /// The lower edge of the bin that holds the quantile at `fraction`.
    fn find_quantile(&self, fraction: f64) -> f32 {
        let (rank, mut count) = ((fraction * self.row_count as f64).ceil() as u64, 0);
        let bin = self.histogram.iter().position(|bin_count| {
            count += bin_count;
            count >= rank
        });
        bin.map_or(self.max_score, |bin| f32::from_bits((bin as u32) << BIN_SHIFT))
    }

    fn rank_features(&self, reference: ReferenceMoments) -> Vec<FeatureShift> {
        let (ReferenceMoments { scaler, moments: fitted }, actual) =
            (reference, self.moments.finish());
        let variance = fitted.iter().map(|[_, std]| std * std).sum::<f64>() / fitted.len() as f64;
        let min_std = MIN_RELATIVE_STD * if variance > 0.0 { variance.sqrt() } else { 1.0 };
        let shifts = fitted.iter().zip(&actual).map(|([fitted_mean, fitted_std], [mean, std])| {
            (mean - fitted_mean).hypot(std - fitted_std) / fitted_std.max(min_std)
        });
        let mut ranked: Vec<_> = shifts.enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let shifts = ranked.into_iter().take(LISTED_FEATURE_COUNT).filter_map(|(index, shift)| {
            let (feature, range) =
                Feature::iter_ranges(self.features).find(|(_, range)| range.contains(&index))?;
            let (scale, offset) = (scaler.scales[index], scaler.offsets[index]);
            let unscale = |[mean, std]: [f64; 2]| [(mean + offset) / scale, std / scale];
            let ([mean, std], [fitted_mean, fitted_std]) =
                (unscale(actual[index]), unscale(fitted[index]));
            let name = feature.get_value_name(index - range.start);
            Some(FeatureShift { name, shift, mean, std, fitted_mean, fitted_std })
        });
        shifts.collect()
    }
}
