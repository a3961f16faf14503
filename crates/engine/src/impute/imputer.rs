//! [`Imputer`], which converts between input units and those of its estimator.

use std::sync::Arc;

use isofold_core::Real;
use isofold_core::container::Tag;
use rayon::prelude::*;

use super::donors::{Donors, RIDGES, Relation};
use super::subspace::Subspace;
use crate::data::{Matrix, RowBuffer, Rows, Values};
use crate::decomposition::LinearProjection;
use crate::error::{Error, Result};
use crate::metric::Metric;
use crate::preprocess::Scaler;
use crate::preprocess::scaler::MAX_SCALED_VALUE;
use crate::progress::{ProgressTracker, Silent};
use crate::random;
use crate::sections::{SectionReader, SectionWriter};
use crate::simd::Scalar;

const DONORS_TAG: Tag = *b"DONR";
const PARAMS_TAG: Tag = *b"IMPU";
/// Limits the donors to 64 MiB, and the time of a search that can prune nothing.
const MAX_DONOR_VALUES: usize = 1 << 24;
const MIN_DONOR_CAPACITY: usize = 32;
/// As many as a fit samples by default.
const MAX_DONOR_COUNT: usize = 100_000;
/// The rounds in which a row's norm and its missing cells are estimated from each other.
const NORM_ROUND_COUNT: usize = 4;

/// The maximum number of donors of `feature_count` values.
pub(super) fn get_donor_capacity(feature_count: usize) -> usize {
    (MAX_DONOR_VALUES / feature_count).clamp(MIN_DONOR_CAPACITY, MAX_DONOR_COUNT)
}

/// Estimates missing cells from similar rows. Clones share their data.
///
/// [`ImputerFitter`](crate::ImputerFitter) fits one, and [`Model::imputer`](crate::Model::imputer)
/// returns that of a model.
#[derive(Clone)]
pub struct Imputer {
    scaling: Arc<Scaling>,
    estimator: Arc<Estimator>,
}

/// `scaled = value * scale - offset` for each feature.
pub(super) struct Scaling {
    pub scales: Vec<f64>,
    pub offsets: Vec<f64>,
    /// For an angular metric, the norm that the estimator expects of `value * scale`.
    pub norm: Option<f64>,
}

impl Scaling {
    /// Scales `value * factor`. NaN stays NaN.
    pub fn scale(&self, feature: usize, value: f64, factor: f64) -> f32 {
        let scaled = value * factor * self.scales[feature] - self.offsets[feature];
        scaled.clamp(-MAX_SCALED_VALUE, MAX_SCALED_VALUE) as f32
    }

    fn from_scaler(scaler: &Scaler) -> Self {
        let (scales, offsets) = (scaler.scales.clone(), scaler.offsets.clone());
        Self { scales, offsets, norm: scaler.metric.is_angular().then(|| scaler.unit.recip()) }
    }
}

enum Estimator {
    Donors { donors: Donors, ridge: f64 },
    Subspace(Subspace),
}

impl Imputer {
    pub(super) fn new(scaling: Scaling, donors: Donors, ridge: f64) -> Self {
        Self { scaling: scaling.into(), estimator: Estimator::Donors { donors, ridge }.into() }
    }

    /// Uses a model's scaled training rows as donors.
    pub(crate) fn from_training_rows<T: Scalar>(scaler: &Scaler, rows: &Matrix<T>) -> Result<Self> {
        let indices =
            random::sample_indices(rows.len(), get_donor_capacity(rows.width()), 0, "donors");
        let points = Matrix::from_fn(indices.len(), rows.width(), |index, donor: &mut [f32]| {
            let entries = rows.iter_entries(rows.row(indices[index]));
            entries.for_each(|(feature, value)| donor[feature] = value.as_f64() as f32);
        })?;
        let donors = Donors::new(points, is_discrete(scaler.metric));
        let ridge = donors.select_ridge(&donors.points).ridge;
        Ok(Self::new(Scaling::from_scaler(scaler), donors, ridge))
    }

    /// Uses the axes of a model that stores no rows.
    pub(crate) fn from_projection<T: Scalar>(
        scaler: &Scaler,
        projection: &LinearProjection<T>,
    ) -> Self {
        let widen = |values: &[T]| values.iter().map(|value| value.as_f64()).collect();
        let subspace =
            Subspace { center: widen(&projection.center), axes: widen(&projection.axes) };
        Self {
            scaling: Scaling::from_scaler(scaler).into(),
            estimator: Estimator::Subspace(subspace).into(),
        }
    }

    /// The number of values in a row.
    pub fn feature_count(&self) -> usize {
        self.scaling.scales.len()
    }

    /// The approximate size in memory.
    pub fn memory_bytes(&self) -> u64 {
        match &*self.estimator {
            Estimator::Donors { donors, .. } => donors.memory_bytes() as u64,
            Estimator::Subspace(subspace) => size_of_val(&subspace.axes[..]) as u64,
        }
    }

    /// Returns `rows`, dense, with an estimate in place of each NaN. No row's estimates
    /// depend on the other rows. A row without any value becomes the mean of the donors.
    ///
    /// # Errors
    /// [`Error::FeatureCount`] if `rows` has another width, and [`Error::NotFinite`] for an infinity.
    pub fn impute(&self, rows: Rows) -> Result<RowBuffer> {
        check_incomplete_rows(rows, self.feature_count())?;
        match rows.values() {
            _ if rows.is_sparse() => {
                let mut values = vec![0.0; rows.len() * rows.width()];
                for (index, row) in values.chunks_mut(rows.width()).enumerate() {
                    rows.iter_entries(index).for_each(|(column, value)| row[column] = value);
                }
                RowBuffer::from_f64(self.impute_values(&values)?, rows.width())
            }
            Values::F32(values) => RowBuffer::from_f32(self.impute_values(values)?, rows.width()),
            Values::F64(values) => RowBuffer::from_f64(self.impute_values(values)?, rows.width()),
        }
    }

    fn impute_values<V: Real>(&self, values: &[V]) -> Result<Vec<V>> {
        let (scaling, width, mut values) = (&*self.scaling, self.feature_count(), values.to_vec());
        let mut rows: Vec<_> = (values.chunks_exact_mut(width))
            .filter(|row| row.iter().any(|value| value.is_nan()))
            .collect();
        let mut scaled = vec![0.0; rows.len() * width];
        let mut factors = vec![1.0; rows.len()];
        for round in 0..if scaling.norm.is_some() { NORM_ROUND_COUNT } else { 1 } {
            for ((row, scaled), factor) in
                rows.iter().zip(scaled.chunks_mut(width)).zip(&mut factors)
            {
                if scaling.norm.is_some() {
                    *factor =
                        self.estimate_inverse_norm(row, (round > 0).then_some(scaled), *factor);
                }
                for (feature, (slot, value)) in scaled.iter_mut().zip(&**row).enumerate() {
                    *slot = scaling.scale(feature, value.as_f64(), *factor);
                }
            }
            self.fill_scaled_rows(&mut scaled)?;
        }
        for ((row, scaled), factor) in rows.iter_mut().zip(scaled.chunks(width)).zip(factors) {
            for (feature, value) in row.iter_mut().enumerate().filter(|(_, x)| x.is_nan()) {
                let estimate = f64::from(scaled[feature]) + scaling.offsets[feature];
                *value = V::from_f64(estimate / (scaling.scales[feature] * factor));
            }
        }
        Ok(values)
    }

    /// The factor that normalizes `row` once it is complete. `previous` is its completion under
    /// `previous_factor`; without one, the missing cells are as large as the others.
    fn estimate_inverse_norm<V: Real>(
        &self,
        row: &[V],
        previous: Option<&[f32]>,
        previous_factor: f64,
    ) -> f64 {
        let Scaling { scales, offsets, .. } = &*self.scaling;
        let norm = match previous {
            Some(scaled) => {
                let squares =
                    scaled.iter().zip(offsets).map(|(&x, offset)| (f64::from(x) + offset).powi(2));
                squares.sum::<f64>().sqrt() / previous_factor
            }
            None => {
                let known = row.iter().zip(scales).filter(|(value, _)| !value.is_nan());
                let norm = known
                    .clone()
                    .fold(0.0, |norm, (x, scale)| f64::hypot(norm, x.as_f64() * scale));
                norm * (row.len() as f64 / known.count() as f64).sqrt()
            }
        };
        self.scaling
            .norm
            .map(|expected| expected / norm)
            .filter(|factor| factor.is_normal())
            .unwrap_or(previous_factor)
    }

    fn fill_scaled_rows(&self, rows: &mut [f32]) -> Result<()> {
        match &*self.estimator {
            Estimator::Donors { donors, ridge } => {
                donors.fill_rows(rows, *ridge, Relation::Separate, &ProgressTracker::new(&Silent))
            }
            Estimator::Subspace(subspace) => {
                rows.par_chunks_mut(self.feature_count()).for_each(|row| subspace.fill_row(row));
                Ok(())
            }
        }
    }

    /// Whether [`Self::write_sections`] preserves this imputer: a fitter's does, and a model's own
    /// needs no saving.
    pub(crate) fn is_storable(&self) -> bool {
        self.scaling.norm.is_none() && matches!(*self.estimator, Estimator::Donors { .. })
    }

    pub(crate) fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        if let Estimator::Donors { donors, ridge } = &*self.estimator {
            writer.write_scalars(PARAMS_TAG, &[*ridge]);
            writer.write_scalars(PARAMS_TAG, &self.scaling.scales);
            writer.write_scalars(PARAMS_TAG, &self.scaling.offsets);
            writer.write(DONORS_TAG, donors.points.values());
        }
    }

    /// Returns `None` if the file has no imputer.
    pub(crate) fn read_sections(
        reader: &SectionReader,
        width: usize,
        metric: Metric,
    ) -> Result<Option<Self>> {
        if !reader.has(PARAMS_TAG) {
            return Ok(None);
        }
        let params = reader.read_checked(PARAMS_TAG, |params: &[f64]| {
            params.len() == 1 + 2 * width
                && params[0] >= RIDGES[0]
                && params[1..=width].iter().all(|scale| scale.is_normal())
                && params.iter().all(|value| value.is_finite())
        })?;
        let values = reader.read_checked(DONORS_TAG, |values: &[f32]| {
            !values.is_empty()
                && values.len().is_multiple_of(width)
                && values.iter().all(|value| f64::from(value.abs()) <= MAX_SCALED_VALUE)
        })?;
        let (scales, offsets) = (params[1..=width].to_vec(), params[1 + width..].to_vec());
        let donors = Donors::new(Matrix::new(reader.share(values), width), is_discrete(metric));
        Ok(Some(Self::new(Scaling { scales, offsets, norm: None }, donors, params[0])))
    }
}

/// Whether `metric` compares values for equality, so that a mean of them differs from them all.
pub(super) fn is_discrete(metric: Metric) -> bool {
    matches!(metric, Metric::Hamming | Metric::Jaccard)
}

/// Rejects rows of another width than `feature_count`, and the first infinity.
pub(super) fn check_incomplete_rows(rows: Rows, feature_count: usize) -> Result<()> {
    if rows.width() != feature_count {
        return Err(Error::FeatureCount { expected: feature_count, actual: rows.width() });
    }
    (0..rows.len()).try_for_each(|row| {
        match rows.iter_entries(row).find(|(_, x)| x.is_infinite()) {
            Some((column, _)) => Err(Error::NotFinite { row, column }),
            None => Ok(()),
        }
    })
}
