//! Detects a few features whose variance dominates that of all the others.

use std::ops::Range;

use isofold_engine::{Feature, Rows};
use rayon::prelude::*;

use crate::error::{Error, Result};

/// Above this fraction of the total variance, an embedding shows only the features that have it.
const MAX_VARIANCE_FRACTION: f64 = 0.95;
/// With two features, one that dominates is still an axis of a faithful embedding.
const MIN_FEATURE_COUNT: usize = 3;
/// More large features than this are the data itself, such as the active pixels of an image.
const MAX_DOMINANT_COUNT: usize = 8;
/// A smaller ratio between consecutive standard deviations is an ordinary step of a spectrum.
const MIN_GAP_RATIO: f64 = 5.0;
/// Features within this ratio of standard deviations may share a unit, as a surface and its noise do.
const MIN_UNIT_RATIO: f64 = 40.0;
/// One small feature beside several large ones is the thickness of a sheet.
const MIN_DOMINATED_COUNT: usize = 2;
/// Units are chosen so that measurements vary by more than this, as a 0/1 flag set in 5% of rows does.
const MAX_NOISE_DEVIATION: f64 = 0.2;
/// The |mean| / deviation of a measurement in a large unit. Noise around 0 is below this range, even
/// if it is nonnegative, and noise around a constant is above it.
const MEASUREMENT_MEAN_RATIOS: Range<f64> = 3.0..50.0;
/// Fewer features are often in descending order of variance by chance.
const MIN_COMPONENT_COUNT: usize = 10;
/// Sampling and trimming change a principal component's deviation by less than this factor, and its
/// mean by less than the deviation divided by it.
const COMPONENT_TOLERANCE: f64 = 2.0;
/// The deviations of equal-variance features differ by a smaller ratio, from 200 rows on.
const MIN_TAIL_DECAY: f64 = 1.3;
/// Components below this fraction of the first one's deviation are single-precision rounding error.
const COMPONENT_EPSILON: f64 = 1e-6;
/// The largest sample. It has at least half as many rows, once the input does.
const MAX_SAMPLE_ROWS: usize = 1024;
/// Limits the sample of very wide rows to 4 MiB.
const MAX_SAMPLE_VALUES: usize = 1 << 19;
/// The sample limit for the widest rows, which still estimates a variance.
const MIN_SAMPLE_ROWS: usize = 32;
/// Multiples of the golden ratio are equidistributed, and alias with no period in the data.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
/// With fewer values, an outlier cannot be told from the rest.
const MIN_TRIMMED_COUNT: usize = 10;
/// One value in this many is in each tail, which leaves the central 90%.
const TAIL_RATIO: usize = 20;
/// An outlier is this many central ranges beyond the central values.
const OUTLIER_RANGES: f64 = 3.0;
/// A sentinel such as -9999 is this many ranges from the midpoint of the other values.
const SENTINEL_RANGES: f64 = 5.0;
/// A value in a larger percentage of the rows is data, and no sentinel.
const MAX_SENTINEL_PERCENT: usize = 30;

/// Compares the variances of scalar features, on rows sampled evenly from the input.
#[derive(Clone, Debug)]
pub struct VarianceCheck {
    /// Empty if there is nothing to check.
    feature_names: Vec<String>,
    seen_count: u64,
    /// A row is sampled if its key is at most this.
    max_key: u64,
    sample: Vec<SampledRow>,
}

#[derive(Clone, Debug)]
struct SampledRow {
    key: u64,
    values: Vec<f64>,
}

/// The statistics of one feature, without its sentinels and outliers.
#[derive(Clone, Copy, Debug)]
struct Moments {
    mean: f64,
    /// The standard deviation.
    deviation: f64,
}

impl Moments {
    /// Whether the feature is a constant plus, at most, near-zero noise.
    fn is_padding(&self) -> bool {
        self.deviation < MAX_NOISE_DEVIATION
            && !MEASUREMENT_MEAN_RATIOS.contains(&(self.mean.abs() / self.deviation))
    }
}

impl VarianceCheck {
    /// Creates a check of `features`. It always passes if one of them is a vector.
    pub fn new(features: &[Feature]) -> Self {
        let is_applicable = features.len() >= MIN_FEATURE_COUNT
            && features.iter().all(|feature| feature.length.is_none());
        let names = features.iter().filter(|_| is_applicable).map(|feature| feature.name.clone());
        Self {
            feature_names: names.collect(),
            seen_count: 0,
            max_key: u64::MAX,
            sample: Vec::new(),
        }
    }

    /// Samples from the next `rows` of the input.
    pub fn push(&mut self, rows: Rows) {
        if self.feature_names.is_empty() {
            return;
        }
        let capacity = (MAX_SAMPLE_VALUES / rows.width()).clamp(MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS);
        for row in 0..rows.len() {
            let key = (self.seen_count + row as u64).wrapping_mul(GOLDEN_RATIO);
            if key > self.max_key {
                continue;
            }
            let values = (0..rows.width()).map(|column| rows.get(row, column)).collect();
            self.sample.push(SampledRow { key, values });
            if self.sample.len() > capacity {
                self.max_key /= 2;
                self.sample.retain(|row| row.key <= self.max_key);
            }
        }
        self.seen_count += rows.len() as u64;
    }

    /// Checks the rows pushed so far.
    ///
    /// # Errors
    ///
    /// [`Error::Dominant`] if a few features have over 95% of the variance, ignoring outliers, and
    /// the others are on a far smaller scale.
    pub fn check(&self) -> Result<()> {
        let moments: Vec<_> = (0..self.feature_names.len())
            .into_par_iter()
            .map(|column| self.sample.iter().map(|row| row.values[column]).collect())
            .map(compute_trimmed_moments)
            .collect();
        let mut sorted = moments.clone();
        sorted.sort_by(|a, b| b.deviation.total_cmp(&a.deviation));
        // The largest count, so that excluding the named columns does not reveal further ones.
        let dominant_count = (1..sorted.len().min(MAX_DOMINANT_COUNT + 1))
            .rfind(|&count| is_dominant(&sorted, count));
        match dominant_count {
            Some(count) if !are_principal_components(&moments) => Err(Error::Dominant {
                columns: (self.feature_names.iter().zip(&moments))
                    .filter(|(_, feature)| feature.deviation >= sorted[count - 1].deviation)
                    .map(|(name, _)| name.clone())
                    .collect(),
                fraction: compute_variance_fraction(&sorted, count),
            }),
            _ => Ok(()),
        }
    }
}

/// Whether the first `count` features of `sorted`, in descending order of deviation, dominate the rest.
fn is_dominant(sorted: &[Moments], count: usize) -> bool {
    let has_unit_gap = || {
        let min_deviation = sorted[count - 1].deviation;
        let dominated: Vec<_> =
            sorted[count..].iter().filter(|feature| !feature.is_padding()).collect();
        dominated.len() >= MIN_DOMINATED_COUNT
            && min_deviation > MIN_GAP_RATIO * sorted[count].deviation
            && min_deviation > MIN_UNIT_RATIO * dominated[dominated.len() / 2].deviation
    };
    // Several features can be a surface with padding. An embedding of one feature is never useful.
    compute_variance_fraction(sorted, count) > MAX_VARIANCE_FRACTION
        && (count == 1 || has_unit_gap())
}

/// Computes the fraction of the total variance in the first `count` of `features`.
fn compute_variance_fraction(features: &[Moments], count: usize) -> f64 {
    let sum_variances = |features: &[Moments]| {
        features.iter().map(|feature| feature.deviation.powi(2)).sum::<f64>()
    };
    sum_variances(&features[..count]) / sum_variances(features)
}

/// Whether `features`, in column order, are centered and their deviations decay throughout.
/// Such features share one unit, and standardizing them would amplify noise.
fn are_principal_components(features: &[Moments]) -> bool {
    if features.len() < MIN_COMPONENT_COUNT {
        return false;
    }
    let epsilon = COMPONENT_EPSILON * features[0].deviation;
    let is_centered =
        |feature: &Moments| feature.mean.abs() <= feature.deviation / COMPONENT_TOLERANCE + epsilon;
    let is_descending =
        |[a, b]: &[Moments; 2]| b.deviation <= COMPONENT_TOLERANCE * a.deviation + epsilon;
    // Unit-variance features after a few large ones are in descending order too, but do not decay.
    let tail = &features[MAX_DOMINANT_COUNT.min(features.len() / 2)..];
    features.iter().all(is_centered)
        && features.array_windows().all(is_descending)
        && tail[0].deviation > MIN_TAIL_DECAY * tail[tail.len() - 1].deviation
}

/// Computes the moments of `values` without sentinels and outliers.
fn compute_trimmed_moments(mut values: Vec<f64>) -> Moments {
    values.sort_unstable_by(f64::total_cmp);
    let mut values = &values[..];
    if values.len() >= MIN_TRIMMED_COUNT {
        values = trim_sentinels(values);
        let tail_count = values.len().div_ceil(TAIL_RATIO);
        let (low, high) = (values[tail_count], values[values.len() - 1 - tail_count]);
        let margin = OUTLIER_RANGES * (high - low);
        // In a nearly constant column, the rare values are the data.
        if margin > 0.0 {
            values = &values[values.partition_point(|&value| value < low - margin)
                ..values.partition_point(|&value| value <= high + margin)];
        }
    }
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    Moments { mean, deviation: variance.sqrt() }
}

/// Removes every copy of the minimum and of the maximum of `sorted`, if that is a sentinel.
fn trim_sentinels(mut sorted: &[f64]) -> &[f64] {
    let (min, max) = (sorted[0], sorted[sorted.len() - 1]);
    for (sentinel, is_min) in [(min, true), (max, false)] {
        let rest = match is_min {
            true => &sorted[sorted.partition_point(|&value| value <= sentinel)..],
            false => &sorted[..sorted.partition_point(|&value| value < sentinel)],
        };
        if let [low, .., high] = *rest
            && low < high
            && (sentinel - low.midpoint(high)).abs() > SENTINEL_RANGES * (high - low)
            && 100 * (sorted.len() - rest.len()) <= MAX_SENTINEL_PERCENT * sorted.len()
        {
            sorted = rest;
        }
    }
    sorted
}
