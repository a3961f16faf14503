//! Streaming means and covariances, independent of the chunk boundaries.

use isofold_core::Real;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::dense::Eigenpairs;
use super::eigen::{self, AxisCounts, EigenOptions};
use super::products::{IntegerBlock, add_products};
use crate::data::{Feature, pool_category_deviations};
use crate::error::Result;
use crate::progress::ProgressTracker;
use crate::simd::vectorized;

/// The relative rounding error of a matrix product in `f64`.
const PRODUCT_NOISE: f64 = 1e-13;

/// A feature's magnitude is raised when a value exceeds it by this factor, before squares overflow.
const MAX_MAGNITUDE_RATIO: f64 = 1e30;

/// The target size of a block: 256 KiB of `f64`, which fits the L2 cache.
const BLOCK_VALUE_COUNT: usize = 1 << 15;
/// Rows per block that amortize a pass over the matrix of products.
const MIN_BLOCK_LEN: usize = 512;
/// Bounds the buffered rows when there are few features.
const MAX_BLOCK_LEN: usize = 4096;
/// Amortizes the scheduling of a parallel task.
const MIN_VALUES_PER_TASK: usize = 8192;

/// Buffers rows until they need more memory than the covariance matrix, then accumulates sums.
pub struct CovarianceAccumulator {
    feature_count: usize,
    sample_count: u64,
    /// The first row. The others are measured from it, so that an offset costs no precision.
    origin: Vec<f64>,
    /// The rows that are not yet in the sums.
    buffered: Vec<f64>,
    /// The power of two that divides each feature, so that no square overflows or underflows.
    magnitudes: Vec<f64>,
    sums: DVector<f64>,
    /// The upper triangle of the sums of products; empty while all rows are buffered.
    products: DMatrix<f64>,
    /// Empty unless [`Self::with_features`] sets them.
    features: Vec<Feature>,
}

/// The transform `(value - mean) * scale` of each feature, under which a covariance was decomposed.
pub struct FeatureScaling {
    pub means: Vec<f64>,
    pub scales: Vec<f64>,
    /// The input distance that scales to 1.
    pub unit: f64,
}

/// The nearest power of two, within a range whose reciprocals are normal numbers too.
pub fn round_to_power_of_two(value: f64) -> f64 {
    value.log2().round().clamp(-1000.0, 1000.0).exp2()
}

/// The number of rows accumulated per block.
fn get_block_len(feature_count: usize) -> usize {
    (BLOCK_VALUE_COUNT / feature_count).clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN)
}

impl CovarianceAccumulator {
    pub fn new(feature_count: usize) -> Self {
        Self {
            feature_count,
            sample_count: 0,
            origin: Vec::new(),
            buffered: Vec::new(),
            magnitudes: vec![f64::MIN_POSITIVE; feature_count],
            sums: DVector::zeros(feature_count),
            products: DMatrix::zeros(0, 0),
            features: Vec::new(),
        }
    }

    /// Makes standardization treat the indicators of each category in `features` as one feature.
    pub fn with_features(self, features: &[Feature]) -> Self {
        Self { features: features.into(), ..self }
    }

    /// The peak memory in bytes to accumulate and decompose `row_count` rows.
    pub fn estimate_memory(row_count: u64, feature_count: u64, dims: u64) -> u64 {
        let (side, block) =
            (row_count.min(feature_count), get_block_len(feature_count as usize) as u64);
        let buffered = row_count.min(feature_count + block) * feature_count;
        let summing = buffered + (side * side + 2 * block * (side + 32)).max(buffered);
        8 * (summing + feature_count * (3 * dims + 40)) + eigen::estimate_memory(side, dims)
    }

    /// Adds `values`, of shape `(row_count, feature_count)`.
    ///
    /// # Errors
    /// Returns an error if the fit is interrupted.
    pub fn push<V: Real>(&mut self, mut values: &[V], progress: &ProgressTracker) -> Result<()> {
        let (feature_count, block) = (self.feature_count, get_block_len(self.feature_count));
        if self.sample_count == 0 {
            self.origin = values.iter().take(feature_count).map(|value| value.as_f64()).collect();
        }
        self.sample_count += (values.len() / feature_count) as u64;
        while !values.is_empty() {
            let rows = if self.products.is_empty() {
                feature_count.next_multiple_of(block)
            } else {
                block
            };
            let (taken, rest) =
                values.split_at(values.len().min(rows * feature_count - self.buffered.len()));
            self.buffered.extend(taken.iter().map(|value| value.as_f64()));
            if self.buffered.len() == rows * feature_count {
                self.flush(progress)?;
            }
            values = rest;
        }
        Ok(())
    }

    fn flush(&mut self, progress: &ProgressTracker) -> Result<()> {
        if self.products.is_empty() {
            self.products = DMatrix::zeros(self.feature_count, self.feature_count);
        }
        let (mut buffered, values) = (
            std::mem::take(&mut self.buffered),
            get_block_len(self.feature_count) * self.feature_count,
        );
        for rows in buffered.chunks(values) {
            progress.check_interrupted()?;
            match IntegerBlock::new(rows, &self.origin) {
                Some(block) => self.accumulate_integers(&block),
                None => add_products(&self.accumulate_sums(rows), &mut self.products),
            }
        }
        buffered.clear();
        buffered.shrink_to(values);
        self.buffered = buffered;
        Ok(())
    }

    fn accumulate_integers(&mut self, block: &IntegerBlock) {
        let factors = block.compute_sums().into_iter().enumerate().map(|(feature, sum)| {
            let Some(sum) = sum else { return 0.0 };
            let magnitude = self.magnitudes[feature].max(1.0);
            self.add_sum(feature, magnitude, f64::from(sum) * 0.5 / magnitude);
            0.5 / magnitude
        });
        block.add_products(&factors.collect::<Vec<_>>(), &mut self.products);
    }

    /// Converts `feature` to units of `magnitude`, which `sum` is in already, and adds `sum`.
    fn add_sum(&mut self, feature: usize, magnitude: f64, sum: f64) {
        let rescale_factor =
            std::mem::replace(&mut self.magnitudes[feature], magnitude) / magnitude;
        self.sums[feature] = self.sums[feature] * rescale_factor + sum;
        if rescale_factor < 1.0 && !self.products.is_empty() {
            self.products.row_mut(feature).scale_mut(rescale_factor);
            self.products.column_mut(feature).scale_mut(rescale_factor);
        }
    }

    /// Adds `rows` to the sums. Returns `(row - origin) / 2`, in units of each feature's magnitude.
    fn accumulate_sums(&mut self, rows: &[f64]) -> DMatrix<f64> {
        const COLUMNS_PER_TASK: usize = 8;
        let (feature_count, len) = (self.feature_count, rows.len() / self.feature_count);
        let mut differences = DMatrix::zeros(len, feature_count);
        let strips = (
            differences.as_mut_slice().par_chunks_mut(COLUMNS_PER_TASK * len),
            self.origin.par_chunks(COLUMNS_PER_TASK),
            self.magnitudes.par_chunks(COLUMNS_PER_TASK),
        );
        let strips = strips.into_par_iter().enumerate().with_min_len(MIN_VALUES_PER_TASK / len);
        let column_sums = strips.flat_map_iter(|(strip, (differences, origin, magnitudes))| {
            let features =
                differences.chunks_mut(len).zip(origin.iter().zip(magnitudes)).enumerate();
            features.map(move |(index, (differences, (&origin, &magnitude)))| {
                for (difference, row) in
                    differences.iter_mut().zip(rows.chunks_exact(feature_count))
                {
                    // Halves, because a whole difference can overflow.
                    *difference = 0.5 * row[strip * COLUMNS_PER_TASK + index] - 0.5 * origin;
                }
                vectorized!(_ => rescale_and_sum(differences, magnitude))
            })
        });
        for (feature, (magnitude, sum)) in column_sums.collect::<Vec<_>>().into_iter().enumerate() {
            self.add_sum(feature, magnitude, sum);
        }
        differences
    }

    /// The top `counts.total` principal components, `counts.accurate` of them to full precision.
    ///
    /// # Errors
    /// Returns an error if the fit is interrupted or the eigensolver does not converge.
    pub fn decompose(
        mut self,
        standardize: bool,
        counts: AxisCounts,
        progress: &ProgressTracker,
    ) -> Result<(FeatureScaling, Eigenpairs)> {
        let sample_count = self.sample_count as f64;
        if self.sample_count >= self.feature_count as u64 {
            self.flush(progress)?;
            let mut scatter = std::mem::replace(&mut self.products, DMatrix::zeros(0, 0));
            scatter.ger(-1.0 / sample_count, &self.sums, &self.sums, 1.0);
            let (scaling, factors) =
                self.compute_scaling(scatter.diagonal().as_slice(), standardize);
            for (mut column, &factor) in scatter.column_iter_mut().zip(&factors) {
                column.iter_mut().zip(&factors).for_each(|(x, other)| *x *= factor * other);
            }
            return Ok((scaling, decompose_symmetric(scatter, counts, progress)?));
        }
        // With fewer rows than features, the Gram matrix is smaller and has the same eigenvalues.
        let buffered = std::mem::take(&mut self.buffered);
        let mut differences = self.accumulate_sums(&buffered);
        drop(buffered);
        differences.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
        let squares: Vec<_> =
            differences.column_iter().map(|column| column.norm_squared()).collect();
        let (scaling, factors) = self.compute_scaling(&squares, standardize);
        differences
            .column_iter_mut()
            .zip(factors)
            .for_each(|(mut column, factor)| column *= factor);
        let (mut gram, step) = (
            DMatrix::zeros(differences.nrows(), differences.nrows()),
            get_block_len(self.feature_count),
        );
        for first in (0..self.feature_count).step_by(step) {
            progress.check_interrupted()?;
            add_products(
                &differences.columns(first, step.min(self.feature_count - first)).transpose(),
                &mut gram,
            );
        }
        let Eigenpairs { values, vectors } = decompose_symmetric(gram, counts, progress)?;
        let mut vectors = (vectors.transpose() * differences).transpose();
        vectors.column_iter_mut().for_each(|mut axis| _ = axis.try_normalize_mut(0.0));
        Ok((scaling, Eigenpairs { values, vectors }))
    }

    /// Computes the scaling from each feature's centered sum of `squares`. Also returns the factors
    /// that convert the stored differences to scaled values.
    fn compute_scaling(&self, squares: &[f64], standardize: bool) -> (FeatureScaling, Vec<f64>) {
        let sample_count = self.sample_count as f64;
        let deviations = squares.iter().zip(&self.magnitudes);
        let mut deviations: Vec<_> = deviations
            .map(|(sum, magnitude)| (sum.max(0.0) / sample_count).sqrt() * magnitude * 2.0)
            .collect();
        pool_category_deviations(if standardize { &self.features } else { &[] }, &mut deviations);
        let max_deviation = deviations.iter().copied().fold(0.0, f64::max);
        let unit = match standardize || max_deviation == 0.0 {
            true => 1.0,
            false => round_to_power_of_two(max_deviation),
        };
        let scale = |deviation: &f64| match standardize && deviation.recip().is_normal() {
            true => deviation.recip(),
            false => unit.recip(),
        };
        let scales: Vec<_> = deviations.iter().map(scale).collect();
        let factors = self
            .magnitudes
            .iter()
            .zip(&scales)
            .map(|(magnitude, scale)| magnitude * scale * 2.0)
            .collect();
        let shifts = self
            .sums
            .iter()
            .zip(&self.magnitudes)
            .map(|(sum, magnitude)| sum / sample_count * magnitude);
        let means =
            self.origin.iter().zip(shifts).map(|(origin, half)| origin + half + half).collect();
        (FeatureScaling { means, scales, unit }, factors)
    }
}

/// Divides `differences` by `magnitude`, raised if necessary. Returns the magnitude and their sum.
#[inline(always)]
fn rescale_and_sum(differences: &mut [f64], mut magnitude: f64) -> (f64, f64) {
    // Positive floats are ordered like their bit patterns, and the integer maximum vectorizes.
    let max_bits =
        differences.iter().fold(0, |max_bits, difference| difference.abs().to_bits().max(max_bits));
    if f64::from_bits(max_bits) > magnitude * MAX_MAGNITUDE_RATIO {
        magnitude = f64::from_bits(max_bits & f64::INFINITY.to_bits());
    }
    let rescale_factor = magnitude.recip();
    differences.iter_mut().for_each(|difference| *difference *= rescale_factor);
    // Independent accumulators hide the latency of addition.
    let mut sums = [0.0; 8];
    differences.chunks(8).for_each(|differences| {
        sums.iter_mut().zip(differences).for_each(|(sum, difference)| *sum += difference)
    });
    (magnitude, sums.iter().sum())
}

/// The leading eigenpairs of the symmetric matrix whose upper triangle is given.
fn decompose_symmetric(
    mut matrix: DMatrix<f64>,
    counts: AxisCounts,
    progress: &ProgressTracker,
) -> Result<Eigenpairs> {
    const COLUMNS_PER_TASK: usize = 128;
    matrix.fill_lower_triangle_with_upper_triangle();
    let len = matrix.nrows();
    eigen::compute_top_eigenpairs(len, EigenOptions { counts, noise: PRODUCT_NOISE }, |block| {
        progress.advance(1)?;
        let (rows, mut product) = (block.transpose(), DMatrix::zeros(block.ncols(), len));
        let strips = product.as_mut_slice().par_chunks_mut(COLUMNS_PER_TASK * block.ncols().max(1));
        strips.enumerate().for_each(|(strip, out)| {
            let columns = matrix.columns(strip * COLUMNS_PER_TASK, out.len() / block.ncols());
            out.copy_from_slice((&rows * columns).as_slice());
        });
        Ok(product.transpose())
    })
}
