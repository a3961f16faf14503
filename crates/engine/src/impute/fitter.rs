//! Samples incomplete rows, and completes them from each other to serve as donors.

use super::donors::{Donors, Relation};
use super::imputer::{Imputer, Scaling, check_incomplete_rows, get_donor_capacity, is_discrete};
use crate::context::MemoryBudget;
use crate::data::{Feature, Matrix, RowBuffer, Rows, pool_category_deviations};
use crate::error::{Error, ParamName, Result};
use crate::linalg::covariance::round_to_power_of_two;
use crate::linalg::quantile::{median, quantile};
use crate::linalg::ranges::compute_feature_ranges;
use crate::params::{Params, ValidParams};
use crate::preprocess::Sampler;
use crate::preprocess::sampler::{SampleKey, count_slots};
use crate::progress::{Monitor, ProgressTracker, Stage};
use crate::random;

/// The donors of the first round are too inexact for a regression with a smaller ridge.
const FIRST_RIDGE: f64 = 0.3;
/// Each round multiplies the error by about the fraction of missing cells, until noise dominates.
const MAX_ROUND_COUNT: usize = 12;
/// The rounds end with one that multiplies the validation error by more than this.
const MAX_ERROR_RATIO: f64 = 0.95;
/// The rows that estimate a feature's scale.
const SCALE_ROW_COUNT: usize = 4096;
/// A feature's deviation ignores values beyond this many times its 90th percentile of deviations.
const OUTLIER_RATIO: f64 = 20.0;
/// The sample in `f64`, and in `f32` the known cells, the donors, their tree and the next donors.
const BYTES_PER_VALUE: u64 = 8 + 4 * 4;

/// Takes a stream of rows in which NaN marks a missing cell, and fits an [`Imputer`] to a sample of
/// them. No row needs to be complete.
pub struct ImputerFitter {
    features: Vec<Feature>,
    params: Params,
    sampler: Sampler,
}

impl ValidParams {
    /// Starts the fit of an imputer for rows that hold `features`. It compares rows by the Euclidean
    /// distance, after standardization if these parameters ask for it.
    ///
    /// # Errors
    /// [`Error::Shape`] if there are no features, and [`Error::InvalidParam`] if the metric is
    /// precomputed.
    pub fn create_imputer_fitter(&self, features: Vec<Feature>) -> Result<ImputerFitter> {
        let reason = "cannot impute precomputed distances; the method mds accepts unknown ones";
        ParamName::Missing.require(self.metric.has_features(), reason)?;
        let feature_count = Feature::count_values(&features);
        if feature_count == 0 {
            return Err(Error::Shape { value_count: 0, feature_count });
        }
        let (buffer, capacity) = (RowBuffer::new(feature_count), get_donor_capacity(feature_count));
        let sampler = Sampler::new(buffer, capacity, SampleKey::RowIndex, self.seed);
        Ok(ImputerFitter { features, params: Params::clone(self), sampler })
    }
}

impl ImputerFitter {
    /// Adds the next rows. How the stream is split into calls does not affect the result.
    ///
    /// # Errors
    /// [`Error::FeatureCount`], [`Error::NotFinite`] for an infinity, or [`Error::Memory`] if the
    /// sample outgrows the budget.
    pub fn push(&mut self, rows: Rows) -> Result<()> {
        check_incomplete_rows(rows, Feature::count_values(&self.features))?;
        let slot_count = count_slots(get_donor_capacity(rows.width())) as u64;
        let required_bytes = |row_count| row_count * rows.width() as u64 * BYTES_PER_VALUE;
        let row_count = slot_count.min(self.sampler.seen_count() + rows.len() as u64);
        let budget = MemoryBudget { limit_bytes: self.params.memory, reserved_bytes: 0 };
        // The error states what a stream of any length needs.
        if !budget.allows(required_bytes(row_count)) {
            budget.check(required_bytes(slot_count), || None)?;
        }
        self.sampler.push(rows, &[])
    }

    /// Fits the rows pushed so far.
    ///
    /// # Errors
    /// [`Error::TooFewRows`], [`Error::EmptyFeature`] or [`Error::Interrupted`].
    pub fn fit(mut self, monitor: &dyn Monitor) -> Result<Imputer> {
        let progress = ProgressTracker::new(monitor);
        progress.begin(Stage::Impute, None);
        self.sampler.truncate();
        let (rows, mut indices) = (self.sampler.rows(), self.sampler.sample_indices());
        indices.retain(|&row| {
            (0..rows.width()).any(|column| !rows.get(row as usize, column).is_nan())
        });
        if indices.len() < 2 {
            return Err(Error::TooFewRows { actual: indices.len() });
        }
        // Ties go to the first donors, which in a sorted input would not be typical.
        let indices = random::sample_items(&indices, indices.len(), "donors");
        let scaling = self.fit_scaling(rows, &indices)?;
        let known = Matrix::from_fn(indices.len(), rows.width(), |index, row| {
            for (feature, slot) in row.iter_mut().enumerate() {
                *slot = scaling.scale(feature, rows.get(indices[index] as usize, feature), 1.0);
            }
        })?;
        drop(self.sampler);
        let (donors, ridge) = complete_donors(&known, is_discrete(self.params.metric), &progress)?;
        Ok(Imputer::new(scaling, donors, ridge))
    }

    /// Centers on medians and scales by powers of two, or close to the deviations, so that `f32`
    /// holds integers exactly and no square overflows.
    fn fit_scaling(&self, rows: Rows, indices: &[u32]) -> Result<Scaling> {
        let (mut medians, mut deviations) = (Vec::new(), Vec::new());
        for (feature, range) in Feature::iter_ranges(&self.features) {
            for column in range.clone() {
                let values = indices.iter().map(|&row| rows.get(row as usize, column));
                let values: Vec<_> = values.filter(|x| !x.is_nan()).take(SCALE_ROW_COUNT).collect();
                let center = median(values.iter().copied()).ok_or_else(|| Error::EmptyFeature {
                    name: feature.get_value_name(column - range.start),
                })?;
                medians.push(center);
                deviations.push(compute_trimmed_deviation(&values, center));
            }
        }
        match self.params.standardize {
            true => pool_category_deviations(&self.features, &mut deviations),
            false => {
                let max = deviations.iter().copied().fold(0.0, f64::max);
                deviations.fill(if max > 0.0 { round_to_power_of_two(max) } else { 1.0 });
            }
        }
        let get_scale = |deviation: &f64| Some(deviation.recip()).filter(|scale| scale.is_normal());
        let scales: Vec<_> = deviations.iter().map(|x| get_scale(x).unwrap_or(1.0)).collect();
        let offsets = medians.iter().zip(&scales).map(|(median, scale)| median * scale).collect();
        Ok(Scaling { scales, offsets, norm: None })
    }
}

/// The standard deviation of `values`, whose median is `center`, without sentinels and glitches.
fn compute_trimmed_deviation(values: &[f64], center: f64) -> f64 {
    let differences = values.iter().map(|value| value - center);
    let magnitudes = differences.clone().map(f64::abs);
    // In a nearly constant feature, the rare values are the data.
    let limit = quantile(magnitudes.clone(), 0.9).filter(|&magnitude| magnitude > 0.0);
    let limit =
        limit.map_or_else(|| magnitudes.fold(f64::MIN_POSITIVE, f64::max), |x| OUTLIER_RATIO * x);
    let kept: Vec<_> = differences.map(|x| x / limit).filter(|x| x.abs() <= 1.0).collect();
    let mean = kept.iter().sum::<f64>() / kept.len() as f64;
    (kept.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / kept.len() as f64).sqrt() * limit
}

/// Starts from the means, and estimates the missing cells of `known` in synchronous rounds, each
/// from the donors of the last. Returns the final donors and their best ridge.
fn complete_donors(
    known: &Matrix<f32>,
    is_discrete: bool,
    progress: &ProgressTracker,
) -> Result<(Donors, f64)> {
    let ranges = compute_feature_ranges(known);
    let initial = Matrix::from_fn(known.len(), known.width(), |index, row| {
        for ((slot, &value), range) in row.iter_mut().zip(known.row(index as u32)).zip(&ranges) {
            // The offsets are medians, so 0 is a value that occurs.
            let fill_value = if is_discrete { 0.0 } else { range.mean as f32 };
            *slot = if value.is_nan() { fill_value } else { value };
        }
    })?;
    let refine = |donors: Donors, ridge, relation| -> Result<Donors> {
        let mut values = known.values().to_vec();
        donors.fill_rows(&mut values, ridge, relation, progress)?;
        drop(donors);
        Ok(Donors::new(Matrix::from_vec(values, known.width()), is_discrete))
    };
    let mut donors = Donors::new(initial, is_discrete);
    if !known.values().iter().any(|value| value.is_nan()) {
        let ridge = donors.select_ridge(known).ridge;
        return Ok((donors, ridge));
    }
    donors = refine(donors, FIRST_RIDGE, Relation::SameUnfilled(known))?;
    let mut validation = donors.select_ridge(known);
    for _ in 0..MAX_ROUND_COUNT {
        donors = refine(donors, validation.ridge, Relation::Same)?;
        let previous = std::mem::replace(&mut validation, donors.select_ridge(known));
        if validation.error >= MAX_ERROR_RATIO * previous.error {
            break;
        }
    }
    Ok((donors, validation.ridge))
}
