//! Finds rows that would distort an embedding: duplicates, outliers, and a sensor at rest.

use std::collections::HashSet;

use super::training_set::TrainingSet;
use crate::data::Matrix;
use crate::distances::{DistanceSource, SubsampleGeometry};
use crate::linalg::quantile::{compare_floats, median, quantile};
use crate::metric::Metric;
use crate::random::sample_indices;
use crate::report::Repair;
use crate::simd::Scalar;

/// Fewer rows than this say too little about what is typical.
pub const MIN_ROW_COUNT: usize = 30;
/// From this fraction of the rows, duplicates displace real neighbors and are merged.
pub const MIN_DUPLICATE_FRACTION: f64 = 0.25;

/// The rows below this quantile of the radii are never outliers, and set each feature's scale.
const INLIER_QUANTILE: f64 = 0.7;
/// The rows that estimate a feature's scale.
const SUBSAMPLE_LEN: usize = 255;
/// Outliers lie beyond an empty shell with this ratio of radii, which smooth tails do not have.
const MIN_SHELL_RATIO: f64 = 3.0;
/// The ratio needed when the distant rows are too many to be outliers by their count alone.
const MIN_CORRUPT_SHELL_RATIO: f64 = 10.0;
/// With less than this fraction of the total variance, outliers would not take an axis.
const MIN_OUTLIER_VARIANCE_FRACTION: f64 = 0.2;
/// Distant rows are too few to be a cluster up to this percentage of a small sample...
const MAX_OUTLIER_PERCENT: usize = 5;
/// ...and up to this count or one in [`ROWS_PER_OUTLIER`], whichever is more, of a large one.
const MAX_OUTLIER_COUNT: usize = 50;
const ROWS_PER_OUTLIER: usize = 500;
/// Extreme values that each occur this often on average are sentinels, not measurements.
const MIN_SENTINEL_REPEATS: usize = 10;

/// Rest makes the RMS radius at least this multiple of the median radius.
const MIN_RESTING_CONTRAST: f64 = 15.0;
/// A resting row is this many times closer to the median than a typical moving row.
const RESTING_RADIUS_RATIO: f64 = 25.0;
/// Moving rows have radii that vary. If the ratio of their first and last deciles is above this,
/// they are a second cluster instead.
const MAX_MOVING_DECILE_RATIO: f64 = 0.7;
/// Gaussian noise stays within this multiple of its median radius.
const CORE_RADIUS_RATIO: f64 = 5.0;
/// Moving rows have an RMS radius within this multiple of their median radius.
const MAX_MOTION_TAIL_RATIO: f64 = 2.5;
/// About three standard errors of an estimated dimension.
const MIN_DIMENSION_DIFFERENCE: f64 = 0.4;

/// A repair that excludes rows from the fit.
pub struct RowFilter {
    pub repair: Repair,
    /// For each training row, whether it stays.
    pub keep: Vec<bool>,
}

/// Which filters may be applied.
#[derive(Clone, Copy)]
pub struct FilterOptions {
    pub removes_outliers: bool,
    /// Whether many distant rows can be outliers without repeating a sentinel. A linear method
    /// embeds them correctly, and they may be a real cluster.
    pub removes_distant_groups: bool,
    /// Whether duplicates and resting rows are merged.
    pub merges_rows: bool,
    /// Whether a row's distance from the median reflects the metric. Only duplicates are found if not.
    pub has_radii: bool,
    /// Whether the features are standardized, so that outliers have shrunk those they occur in.
    pub is_standardized: bool,
}

/// The next filter that `training_set` needs, given the repairs already `applied`. The rows must be
/// centered on their median.
pub fn find_row_filter<T: Scalar>(
    training_set: &TrainingSet<T>,
    options: FilterOptions,
    applied: &[Repair],
) -> Option<RowFilter> {
    // Only once, or a heavy tail would be removed one shell after another.
    let removes_outliers = options.removes_outliers
        && !applied.iter().any(|repair| matches!(repair, Repair::Outliers { .. }));
    // Without the resting rows the median has moved, and other rows could look like outliers.
    if training_set.points.len() < MIN_ROW_COUNT
        || matches!(applied, [.., Repair::Resting { .. }])
        || !(removes_outliers || options.merges_rows)
    {
        return None;
    }
    options.merges_rows.then(|| find_duplicates(training_set)).flatten().or_else(|| {
        let profile = (options.has_radii)
            .then(|| RadialProfile::new(&training_set.points, options.is_standardized))?;
        (removes_outliers.then(|| profile.find_outliers(options)).flatten())
            .or_else(|| options.merges_rows.then(|| profile.find_resting_rows()).flatten())
    })
}

fn find_duplicates<T: Scalar>(training_set: &TrainingSet<T>) -> Option<RowFilter> {
    let keep: Vec<_> =
        (0..).zip(&training_set.first_duplicates).map(|(row, &first)| row == first).collect();
    let rows = keep.iter().filter(|&&is_kept| !is_kept).count();
    (rows as f64 >= MIN_DUPLICATE_FRACTION * keep.len() as f64 && rows + 1 < keep.len())
        .then_some(RowFilter { repair: Repair::Duplicates { rows }, keep })
}

/// Each row's distance from the median.
struct RadialProfile<'a, T> {
    points: &'a Matrix<T>,
    feature_weights: Vec<f64>,
    radii: Vec<f64>,
}

impl<'a, T: Scalar> RadialProfile<'a, T> {
    fn new(points: &'a Matrix<T>, is_standardized: bool) -> Self {
        let feature_weights = vec![1.0; points.width()];
        let mut profile = Self { points, feature_weights, radii: Vec::new() };
        if !is_standardized {
            profile.radii = points.compute_norms();
            return profile;
        }
        // Divide each feature by a robust scale, which outliers cannot inflate.
        let subsample = sample_indices(points.len(), SUBSAMPLE_LEN, 0, "spread");
        let mut is_stored = vec![false; points.width()];
        for &row in &subsample {
            points.iter_entries(points.row(row)).for_each(|(feature, _)| is_stored[feature] = true);
        }
        let weights = profile.feature_weights.iter_mut().enumerate();
        for (feature, weight) in weights.filter(|&(feature, _)| is_stored[feature]) {
            let values = subsample.iter().map(|&row| points.find_stored(points.row(row), feature));
            let deviations = values.map(|value| value.unwrap_or_default().as_f64().abs());
            let scale = quantile(deviations, INLIER_QUANTILE);
            *weight = scale.filter(|&scale| scale > 0.0).map_or(1.0, f64::recip);
        }
        profile.radii =
            points.map_rows(|row| profile.iter_deviations(row).map(|x| x * x).sum::<f64>().sqrt());
        profile
    }

    /// The weighted distance of each stored cell of `row` from its feature's median.
    fn iter_deviations(&self, row: &[T]) -> impl Iterator<Item = f64> {
        let entries = self.points.iter_entries(row);
        entries.map(|(feature, x)| x.as_f64().abs() * self.feature_weights[feature])
    }

    /// Finds rows beyond a wide empty shell that would take an axis for themselves.
    fn find_outliers(&self, options: FilterOptions) -> Option<RowFilter> {
        let row_count = self.radii.len();
        let max_count = (row_count * MAX_OUTLIER_PERCENT / 100)
            .min(MAX_OUTLIER_COUNT.max(row_count / ROWS_PER_OUTLIER));
        let min_radius = quantile(self.radii.iter().copied(), INLIER_QUANTILE)?;
        let mut tail: Vec<_> = self.radii.iter().copied().filter(|&r| r >= min_radius).collect();
        tail.sort_unstable_by(compare_floats);

        tail.array_windows().enumerate().find_map(|(index, &[inner, outer])| {
            let distant = &tail[index + 1..];
            let are_outliers = inner > 0.0
                && outer >= MIN_SHELL_RATIO * inner
                && sum_squares(distant) > MIN_OUTLIER_VARIANCE_FRACTION * sum_squares(&self.radii)
                && (distant.len() <= max_count
                    || outer >= MIN_CORRUPT_SHELL_RATIO * inner
                        && self.is_corrupt_beyond(inner, options));
            are_outliers.then(|| RowFilter {
                repair: Repair::Outliers { rows: distant.len() },
                keep: self.radii.iter().map(|&radius| radius <= inner).collect(),
            })
        })
    }

    /// Many distant rows are real data, unless most of them are typical in most cells, or their
    /// extreme cells repeat a few values.
    fn is_corrupt_beyond(&self, max_radius: f64, options: FilterOptions) -> bool {
        let distant = (0..).zip(&self.radii).filter(|&(_, &radius)| radius > max_radius);
        let distant: Vec<_> = distant.map(|(index, _)| self.points.row(index)).collect();
        let is_mostly_typical = |row: &&&[T]| {
            2 * self.iter_deviations(row).filter(|&x| x > max_radius).count() <= self.points.width()
        };
        let extremes = distant.iter().map(|row| self.iter_deviations(row).fold(0.0, f64::max));
        options.removes_distant_groups
            && 2 * distant.iter().filter(is_mostly_typical).count() >= distant.len()
            || MIN_SENTINEL_REPEATS * extremes.map(f64::to_bits).collect::<HashSet<_>>().len()
                <= distant.len()
    }

    /// Finds a majority of rows at almost one point, which would take nearly all the landmarks.
    fn find_resting_rows(&self) -> Option<RowFilter> {
        let (row_count, radii) = (self.radii.len(), || self.radii.iter().copied());
        let rms_radius = (sum_squares(&self.radii) / row_count as f64).sqrt();
        if median(radii())? > rms_radius / MIN_RESTING_CONTRAST {
            return None;
        }
        let resting_radius =
            median(radii().filter(|&radius| radius > rms_radius / 2.0))? / RESTING_RADIUS_RATIO;
        let moving = || radii().filter(|&radius| radius > resting_radius);
        let is_motion =
            quantile(moving(), 0.1)? < MAX_MOVING_DECILE_RATIO * quantile(moving(), 0.9)?;
        let moving_count = moving().count();
        if !is_motion || moving_count < MIN_ROW_COUNT || 2 * moving_count >= row_count {
            return None;
        }
        if self.has_heavy_tail() || self.is_structured_within(resting_radius) {
            return None;
        }
        let mut keep: Vec<_> = radii().map(|radius| radius > resting_radius).collect();
        // The most central row represents the others.
        keep[(0..row_count).min_by(|&a, &b| compare_floats(&self.radii[a], &self.radii[b]))?] =
            true;
        Some(RowFilter { repair: Repair::Resting { rows: row_count - moving_count }, keep })
    }

    /// Whether the rows outside the core span many scales, as glitches do and motion does not.
    fn has_heavy_tail(&self) -> bool {
        let core_radius =
            CORE_RADIUS_RATIO * median(self.radii.iter().copied()).unwrap_or_default();
        let tail: Vec<_> =
            self.radii.iter().copied().filter(|&radius| radius > core_radius).collect();
        let rms = (sum_squares(&tail) / tail.len() as f64).sqrt();
        median(tail).is_some_and(|median| rms > MAX_MOTION_TAIL_RATIO * median)
    }

    /// Whether the rows within `max_radius` have a lower intrinsic dimension than the others. They
    /// are then the data, and the others are the noise.
    fn is_structured_within(&self, max_radius: f64) -> bool {
        let source = DistanceSource::new(self.points, Metric::Euclidean);
        let (inner, outer): (Vec<_>, Vec<_>) = self
            .points
            .row_indices()
            .into_iter()
            .partition(|&row| self.radii[row as usize] <= max_radius);
        let [inner, outer] =
            [inner, outer].map(|rows| SubsampleGeometry::new(source, &rows).estimate_dimension());
        inner.zip(outer).is_some_and(|(inner, outer)| inner + MIN_DIMENSION_DIFFERENCE < outer)
    }
}

fn sum_squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}
