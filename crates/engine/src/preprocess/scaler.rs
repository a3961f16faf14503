//! Centers and scales input rows in `f64`, then narrows them to the model's precision.

use isofold_core::Real;
use rayon::prelude::*;

use super::storage::selects_sparse_storage;
use crate::data::{Matrix, Rows, with_values};
use crate::error::Result;
use crate::linalg::covariance::round_to_power_of_two;
use crate::linalg::quantile::median;
use crate::metric::Metric;
use crate::params::Params;
use crate::random::sample_items;
use crate::simd::{Scalar, vectorized};

/// Scaled values are clamped to this magnitude, so that no square overflows an `f32`.
pub const MAX_SCALED_VALUE: f64 = (1_u64 << 40) as f64;
/// The rows that estimate a median. It only conditions the arithmetic, so a rough one suffices.
const SUBSAMPLE_LEN: usize = 127;

/// For a metric without a unit, the largest value scales to about this, which leaves a wide range
/// on both sides.
const UNITLESS_MAGNITUDE: f64 = (1 << 20) as f64;

/// `scaled = (value * scale - shift) * factor - offset` for each feature, where `shift` and `factor`
/// are the row's [`Normalization`]. For Jaccard, a nonzero value scales to 1.
pub struct Scaler {
    pub metric: Metric,
    pub scales: Vec<f64>,
    pub offsets: Vec<f64>,
    /// Whether scaled rows are sparse, whichever kind the input is.
    pub is_sparse: bool,
    /// The input distance that scales to 1. It is a power of two, so that scaling is exact.
    pub unit: f64,
}

/// Centers a row for correlation, and gives it the length 1 for an angular metric.
#[derive(Clone, Copy)]
struct Normalization {
    shift: f64,
    factor: f64,
}

impl Scaler {
    /// A scaler that only normalizes each row, if `metric` does.
    pub fn new(metric: Metric, feature_count: usize) -> Self {
        let (scales, offsets) = (vec![1.0; feature_count], vec![0.0; feature_count]);
        Self { metric, scales, offsets, is_sparse: false, unit: 1.0 }
    }

    /// Moves the median of the rows at `row_indices` to the origin, and their scale near 1.
    ///
    /// A median is one of the values, so integers stay integers and ties stay ties. It is 0 for a
    /// feature that most rows lack, so sparse rows stay sparse.
    pub fn fit(params: &Params, rows: Rows, row_indices: &[u32]) -> Self {
        let metric = params.metric;
        let is_sparse = selects_sparse_storage(params, rows, row_indices);
        let mut scaler = Self { is_sparse, ..Self::new(metric, rows.width()) };
        if params.standardize {
            for (scale, deviation) in
                scaler.scales.iter_mut().zip(compute_deviations(rows, row_indices))
            {
                *scale = Some(deviation.recip()).filter(|scale| scale.is_normal()).unwrap_or(1.0);
            }
        }
        if metric == Metric::Jaccard {
            return scaler;
        } else if !metric.has_norm() {
            let norms = row_indices.iter().map(|&row| scaler.compute_max_norm(rows, row, &[]));
            let divisor = round_to_power_of_two(norms.fold(0.0, f64::max) / UNITLESS_MAGNITUDE);
            scaler.scales.iter_mut().for_each(|scale| *scale /= divisor);
            return scaler;
        }
        if metric.has_features() {
            scaler.offsets = scaler.compute_medians(rows, row_indices);
        }
        if !metric.is_angular() {
            let unit = scaler.compute_unit(rows, row_indices);
            scaler.scales.iter_mut().chain(&mut scaler.offsets).for_each(|value| *value /= unit);
            scaler.unit = unit;
        }
        scaler
    }

    fn compute_medians(&self, rows: Rows, row_indices: &[u32]) -> Vec<f64> {
        let subsample = sample_items(row_indices, SUBSAMPLE_LEN, "median").into_iter();
        let subsample: Vec<_> =
            subsample.map(|row| (row as usize, self.compute_normalization(rows, row))).collect();
        let mut nonzero_counts = vec![0; rows.width()];
        for &(row, Normalization { shift, .. }) in &subsample {
            match rows.is_sparse() && shift == 0.0 {
                true => {
                    rows.iter_entries(row).for_each(|(feature, _)| nonzero_counts[feature] += 1)
                }
                false => nonzero_counts.iter_mut().for_each(|count| *count += 1),
            }
        }
        let medians =
            self.scales.par_iter().enumerate().with_min_len(128).map(|(feature, scale)| {
                let values = subsample.iter().map(|&(row, Normalization { shift, factor })| {
                    (rows.get(row, feature) * scale - shift) * factor
                });
                (2 * nonzero_counts[feature] >= subsample.len()).then(|| median(values))?
            });
        medians.map(Option::unwrap_or_default).collect()
    }

    /// The features whose offset is not 0, so that an absent cell scales to a stored one.
    fn list_offset_features(&self) -> Vec<usize> {
        (0..self.offsets.len()).filter(|&feature| self.offsets[feature] != 0.0).collect()
    }

    /// The Chebyshev norm of the finite cells of the centered `row`.
    fn compute_max_norm(&self, rows: Rows, row: u32, offset_features: &[usize]) -> f64 {
        let mut max = 0.0_f64;
        visit_union(rows, row, offset_features, |feature, value| {
            let centered = value * self.scales[feature] - self.offsets[feature];
            max = if centered.is_finite() { max.max(centered.abs()) } else { max };
        });
        max
    }

    /// The power of two nearest to the median nonzero Chebyshev norm of the centered rows.
    fn compute_unit(&self, rows: Rows, row_indices: &[u32]) -> f64 {
        let offset_features = self.list_offset_features();
        let compute_norm = |&row: &u32| self.compute_max_norm(rows, row, &offset_features);
        let compute_median =
            |indices: &[u32]| median(indices.iter().map(compute_norm).filter(|&norm| norm > 0.0));
        compute_median(&sample_items(row_indices, SUBSAMPLE_LEN, "spread"))
            .or_else(|| compute_median(row_indices))
            .map_or(1.0, round_to_power_of_two)
    }

    #[inline(always)]
    fn compute_normalization(&self, rows: Rows, row: u32) -> Normalization {
        let row = row as usize;
        if !self.metric.is_angular() {
            Normalization { shift: 0.0, factor: 1.0 }
        } else if rows.is_sparse() {
            let entries = rows.iter_entries(row);
            self.normalize(entries.map(|(feature, value)| (feature, value * self.scales[feature])))
        } else {
            with_values!(rows.slice(row..row + 1).values(), values => {
                let pairs = values.iter().zip(&self.scales);
                self.normalize(pairs.map(|(value, scale)| value.as_f64() * scale).enumerate())
            })
        }
    }

    /// `entries` holds the index and the weighted value of each stored feature of a row.
    #[inline(always)]
    fn normalize(
        &self,
        entries: impl ExactSizeIterator<Item = (usize, f64)> + Clone,
    ) -> Normalization {
        let feature_count = self.scales.len() as f64;
        let mean = match self.metric {
            Metric::Correlation => entries.clone().map(|(_, value)| value / feature_count).sum(),
            _ => 0.0,
        };
        let compute_inverse_norm = |prescale: f64| {
            // Independent accumulators hide the latency of the additions.
            let mut sums = [0.0; 8];
            for (feature, value) in entries.clone() {
                sums[feature % 8] += ((value - mean) * prescale).powi(2);
            }
            let absent_sum = (feature_count - entries.len() as f64) * (mean * prescale).powi(2);
            prescale / (sums.iter().sum::<f64>() + absent_sum).sqrt()
        };
        // The squares of very large or very small values need rescaling first.
        let mut factors = [1.0, 1e-170, 1e170].into_iter().map(compute_inverse_norm);
        let factor = factors.find(|factor| factor.is_normal()).unwrap_or(0.0);
        // The kernels of sparse rows subtract the means themselves.
        Normalization { shift: if self.is_sparse { 0.0 } else { mean }, factor }
    }

    /// Scales one value of a feature that has the given `scale` and `offset`.
    #[inline(always)]
    fn scale_value<T: Scalar>(
        &self,
        value: f64,
        [scale, offset]: [f64; 2],
        row: Normalization,
    ) -> T {
        let value =
            if matches!(self.metric, Metric::Jaccard) { f64::from(value != 0.0) } else { value };
        // A precomputed distance can be negative by a rounding error.
        let min = if matches!(self.metric, Metric::Precomputed) { 0.0 } else { -MAX_SCALED_VALUE };
        let scaled =
            ((value * scale - row.shift) * row.factor - offset).clamp(min, MAX_SCALED_VALUE);
        // Infinity, an unknown distance, is kept. Adding zero turns -0 into 0, so that equal rows
        // have equal bytes.
        T::from_f64(if value.is_finite() { scaled } else { f64::INFINITY }) + T::zero()
    }

    /// Scales the rows at `row_indices`, which have passed validation.
    pub fn scale_rows<T: Scalar>(&self, rows: Rows, row_indices: &[u32]) -> Result<Matrix<T>> {
        let (len, width) = (row_indices.len(), rows.width());
        if self.is_sparse {
            return Ok(self.scale_to_sparse(rows, row_indices, false));
        }
        let parameters =
            || self.scales.iter().zip(&self.offsets).map(|(&scale, &offset)| [scale, offset]);
        if rows.is_sparse() {
            let absent_value = self.metric.absent_value();
            return Matrix::from_fn(len, width, |index, output| {
                let row = self.compute_normalization(rows, row_indices[index]);
                vectorized!(_ => for (slot, parameters) in output.iter_mut().zip(parameters()) {
                    *slot = self.scale_value(absent_value, parameters, row);
                });
                for (feature, value) in rows.iter_entries(row_indices[index] as usize) {
                    let parameters = [self.scales[feature], self.offsets[feature]];
                    output[feature] = self.scale_value(value, parameters, row);
                }
            });
        }
        with_values!(rows.values(), values => Matrix::from_fn(len, width, |index, output| {
            let values = &values[row_indices[index] as usize * width..][..width];
            let row = self.compute_normalization(rows, row_indices[index]);
            vectorized!(_ => for ((slot, value), parameters) in output.iter_mut().zip(values).zip(parameters()) {
                *slot = self.scale_value(value.as_f64(), parameters, row);
            });
        }))
    }

    /// The same as [`Self::scale_rows`], for the rows of a fit. A sparse graph gets its diagonal,
    /// without which two rows with the same neighbors would be duplicates.
    pub fn scale_training_rows<T: Scalar>(
        &self,
        rows: Rows,
        row_indices: &[u32],
    ) -> Result<Matrix<T>> {
        match self.is_sparse && !self.metric.has_features() {
            true => Ok(self.scale_to_sparse(rows, row_indices, true)),
            false => self.scale_rows(rows, row_indices),
        }
    }

    fn scale_to_sparse<T: Scalar>(
        &self,
        rows: Rows,
        row_indices: &[u32],
        adds_diagonal: bool,
    ) -> Matrix<T> {
        let offset_features = self.list_offset_features();
        let absent_value = T::from_f64(self.metric.absent_value());
        Matrix::from_sparse_fn(row_indices.len(), rows.width(), |index, output| {
            let row = self.compute_normalization(rows, row_indices[index]);
            let added_features = if adds_diagonal { &[index][..] } else { &offset_features };
            visit_union(rows, row_indices[index], added_features, |feature, value| {
                let scaled =
                    self.scale_value(value, [self.scales[feature], self.offsets[feature]], row);
                if scaled != absent_value {
                    output.extend([T::from_f64(feature as f64), scaled]);
                }
            });
        })
    }
}

/// Calls `visit` with each stored cell of `row`, and with 0 for each of `added_features` that is
/// absent, by ascending feature. `added_features` must ascend.
#[inline(always)]
fn visit_union(rows: Rows, row: u32, added_features: &[usize], mut visit: impl FnMut(usize, f64)) {
    let mut added = added_features.iter().copied().peekable();
    for (feature, value) in rows.iter_entries(row as usize) {
        while let Some(absent) = added.next_if(|&other| other < feature) {
            visit(absent, 0.0);
        }
        added.next_if_eq(&feature);
        visit(feature, value);
    }
    added.for_each(|absent| visit(absent, 0.0));
}

/// Each feature's standard deviation among the rows at `row_indices`.
pub fn compute_deviations(rows: Rows, row_indices: &[u32]) -> Vec<f64> {
    const FEATURES_PER_TASK: usize = 64;
    if rows.is_sparse() {
        return compute_sparse_deviations(rows, row_indices);
    }
    let mut deviations = vec![0.0; rows.width()];
    deviations.par_chunks_mut(FEATURES_PER_TASK).enumerate().for_each(|(task, deviations)| {
        // Shifting by the first row avoids cancellation in the variance.
        let get_shifted = |row: u32, offset| {
            let feature = task * FEATURES_PER_TASK + offset;
            rows.get(row as usize, feature) - rows.get(row_indices[0] as usize, feature)
        };
        // Dividing by the maximum keeps the squares from overflowing or underflowing.
        let mut maxima = vec![f64::MIN_POSITIVE; deviations.len()];
        for &row in row_indices {
            for (offset, max) in maxima.iter_mut().enumerate() {
                *max = max.max(get_shifted(row, offset).abs());
            }
        }
        let mut moments = vec![(0.0, 0.0); deviations.len()];
        for &row in row_indices {
            for (offset, (sum, square_sum)) in moments.iter_mut().enumerate() {
                let value = get_shifted(row, offset) / maxima[offset];
                (*sum, *square_sum) = (*sum + value, *square_sum + value * value);
            }
        }
        let count = row_indices.len() as f64;
        for ((deviation, (sum, square_sum)), max) in deviations.iter_mut().zip(moments).zip(maxima)
        {
            *deviation = (square_sum / count - (sum / count).powi(2)).sqrt() * max;
        }
    });
    deviations
}

fn compute_sparse_deviations(rows: Rows, row_indices: &[u32]) -> Vec<f64> {
    let entries = || row_indices.iter().flat_map(|&row| rows.iter_entries(row as usize));
    let row_count = row_indices.len() as f64;
    // Dividing by the maximum keeps the squares in range, and makes a constant's mean exact.
    let mut maxima = vec![f64::MIN_POSITIVE; rows.width()];
    entries().for_each(|(feature, value)| maxima[feature] = maxima[feature].max(value.abs()));
    let (mut means, mut absent_counts) = (vec![0.0; rows.width()], vec![row_count; rows.width()]);
    for (feature, value) in entries() {
        means[feature] += value / maxima[feature];
        absent_counts[feature] -= 1.0;
    }
    means.iter_mut().for_each(|sum| *sum /= row_count);
    let mut sums: Vec<_> =
        means.iter().zip(absent_counts).map(|(x, count)| count * x * x).collect();
    for (feature, value) in entries() {
        sums[feature] += (value / maxima[feature] - means[feature]).powi(2);
    }
    sums.iter().zip(maxima).map(|(sum, max)| (sum / row_count).sqrt() * max).collect()
}
