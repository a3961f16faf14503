//! Decides whether a run's drift is high or exceeds its limit, and describes it.

use isofold_engine::{Drift, FeatureShift};

use super::transform::WriteSummary;
use crate::error::{Error, Result};

/// The fraction of anomalies among rows like the training rows.
const EXPECTED_FRACTION: f64 = 0.01;
/// A fraction is high if it exceeds this by three standard errors. Calibration alone can double
/// the expected fraction.
const HIGH_FRACTION: f64 = 0.05;
/// Without scores, drift is high from this shift of one feature, which sampling does not cause.
const HIGH_SHIFT: f64 = 10.0;
/// A message names up to this many features, each with at least this fraction of the largest shift.
const MAX_NAMED_FEATURES: usize = 3;
const MIN_RELATIVE_SHIFT: f64 = 0.25;
/// A feature can be missing in each of fewer rows by chance.
const MIN_EMPTY_ROWS: u64 = 20;

/// Rejects a run that read `row_count` rows if more than `max_fraction` of them are anomalies or
/// have an unseen category, or if its scores omit most rows or one of the `empty_features`.
pub(super) fn check_drift(
    summary: &WriteSummary,
    max_fraction: f64,
    row_count: u64,
    empty_features: &[&str],
) -> Result<()> {
    let Some(drift) = summary.drift.as_ref().filter(|_| row_count > 0) else { return Ok(()) };
    let is_excessive = |fraction: f64| fraction > max_fraction;
    let reject_unmeasured = |reason| Err(Error::UnmeasuredDrift { reason });
    let mut unseen_counts = summary.cells.unseen_categories.iter();
    if drift.rows == 0 {
        reject_unmeasured(format!("all {row_count} rows were skipped or are in no whole window"))
    } else if 2 * summary.skipped > row_count {
        reject_unmeasured(format!("{} of {row_count} rows were skipped", summary.skipped))
    } else if let Some(name) = empty_features.first().filter(|_| row_count >= MIN_EMPTY_ROWS) {
        reject_unmeasured(format!("`{name}` is missing in all {row_count} rows"))
    } else if let Some((name, count)) =
        unseen_counts.find(|&(_, &count)| is_excessive(count as f64 / row_count as f64))
    {
        // A row without an indicator is near the rows of every category, so it can score low.
        let description =
            format!("in {count} of {row_count} rows, `{name}` has a category that the model lacks");
        Err(Error::Drift { max_fraction, description })
    } else if drift.anomaly_fraction.is_some_and(is_excessive) {
        Err(Error::Drift { max_fraction, description: describe_drift(drift) })
    } else {
        Ok(())
    }
}

/// Describes `drift` if it is high.
pub(super) fn describe_high_drift(drift: &Drift) -> Option<String> {
    let standard_error = (EXPECTED_FRACTION / drift.rows as f64).sqrt();
    let is_high = match drift.anomaly_fraction {
        Some(fraction) => fraction > HIGH_FRACTION + 3.0 * standard_error,
        None => drift.features.first().is_some_and(|feature| feature.shift > HIGH_SHIFT),
    };
    is_high
        .then(|| format!("the input has drifted from the fitted rows: {}", describe_drift(drift)))
}

fn describe_drift(drift: &Drift) -> String {
    let scores = drift.anomaly_fraction.map(|fraction| {
        let (percent, row_count) = (100.0 * fraction, drift.rows);
        format!(
            "{percent:.1}% of {row_count} rows have an anomaly score above 1, where 1% is usual"
        )
    });
    let min_shift = MIN_RELATIVE_SHIFT * drift.features.first().map_or(0.0, |first| first.shift);
    let features = drift.features.iter().filter(|feature| feature.shift >= min_shift);
    let features = features.take(MAX_NAMED_FEATURES).map(describe_shift);
    scores.into_iter().chain(features).collect::<Vec<_>>().join("; ")
}

fn describe_shift(feature: &FeatureShift) -> String {
    let FeatureShift { name, mean, std, fitted_mean, fitted_std, .. } = feature;
    let [mean, std, fitted_mean, fitted_std] = [mean, std, fitted_mean, fitted_std]
        .map(|value| format!("{value:.3e}").parse::<f64>().unwrap_or(*value));
    format!("`{name}` moved from {fitted_mean:?} ± {fitted_std:?} to {mean:?} ± {std:?}")
}
