//! Scalar quantization to `i16`, which has twice the SIMD throughput of `f32` and exact arithmetic.
//!
//! Vectors out of range are projected onto the range, which never increases a distance. The
//! distance between two codes is therefore a lower bound, up to one quantization step per
//! dimension.

use fearless_simd::prelude::*;
use isofold_core::Norm;

use crate::linalg::quantile::quantile;
use crate::simd::{PackedMatrix, Scalar, dot, round_to_bits, vectorized};

/// The range as a multiple of the largest inlier magnitude, to cover rows outside the subsample.
const HEADROOM: f64 = 1.5;
/// Training ignores vectors above this multiple of the typical magnitude, which would make the step
/// too coarse for the others.
const OUTLIER_RATIO: f64 = 16.0;
/// The quantile that defines the typical magnitude. It tolerates 20% outliers.
const TYPICAL_QUANTILE: f64 = 0.8;
/// Keeps the scale finite if all training vectors are zero.
const MIN_MAGNITUDE: f64 = 1e-15;
/// Components fit in `i16`, and Euclidean scores in `i32`.
const MAX_BALL_RADIUS: usize = 32_000;
/// The difference of two components fits in `i16`.
const MAX_CUBE_RADIUS: usize = 16_000;
/// Manhattan scores fit in `i32`.
const MAX_COMPONENT_SUM: usize = 1 << 29;
/// Covers the relative rounding error of scaling a vector.
const SCALE_MARGIN: f64 = 1.0001;
/// Covers the truncation of the biases, in steps.
const MARGIN_STEPS: f64 = 4.0;
/// Rounding in `f32` can make the error per dimension slightly exceed one step.
const DIMENSION_MARGIN: f64 = 1.01;

/// A uniform quantizer. Each `i32` of a code packs two `i16` components.
pub struct ScalarQuantizer {
    /// Euclidean, Manhattan or Chebyshev.
    norm: Norm,
    dimension: usize,
    /// The range in steps: a ball for Euclidean codes, otherwise a cube.
    radius: f64,
    steps_per_unit: f64,
}

impl ScalarQuantizer {
    /// Fits the scale to `rows`, each of length `dimension`.
    pub fn train<'a, T: Scalar>(
        norm: Norm,
        dimension: usize,
        rows: impl Iterator<Item = &'a [T]>,
    ) -> Self {
        let (range_norm, radius) = match norm {
            Norm::Euclidean => (norm, MAX_BALL_RADIUS),
            _ => (Norm::Chebyshev, MAX_CUBE_RADIUS.min(MAX_COMPONENT_SUM / dimension)),
        };
        let origin = vec![T::zero(); dimension];
        let magnitudes: Vec<_> =
            rows.map(|row| range_norm.distance(row, &origin).as_f64()).collect();
        let typical = quantile(
            magnitudes.iter().copied().filter(|&magnitude| magnitude > 0.0),
            TYPICAL_QUANTILE,
        );
        let is_inlier =
            |magnitude: &f64| typical.is_some_and(|typical| *magnitude <= OUTLIER_RATIO * typical);
        let max_magnitude = magnitudes.into_iter().filter(is_inlier).fold(MIN_MAGNITUDE, f64::max);
        let radius = radius as f64;
        Self { norm, dimension, radius, steps_per_unit: radius / (HEADROOM * max_magnitude) }
    }

    /// The number of `i32` words in a code.
    pub fn code_len(&self) -> usize {
        self.dimension.div_ceil(2)
    }

    /// Writes the code of `row`, and returns its bias: the term of a score that depends on `row`
    /// alone.
    pub fn encode<T: Scalar>(&self, row: &[T], code: &mut [i32]) -> i32 {
        let code: &mut [i16] = bytemuck::cast_slice_mut(code);
        vectorized!(simd => {
            let mut scale = self.steps_per_unit;
            if self.norm == Norm::Euclidean {
                scale = scale.min(self.radius / dot(simd, row, row).as_f64().sqrt());
            }
            let (scale, radius) = (T::from_f64(scale), self.radius as f32);
            for (code, &value) in code.iter_mut().zip(row) {
                let steps = ((value * scale).as_f64() as f32).clamp(-radius, radius);
                *code = round_to_bits(steps) as i16;
            }
            let steps = code.iter().map(|&steps| i32::from(steps));
            match self.norm {
                Norm::Euclidean => steps.map(|steps| steps * steps).sum::<i32>() / 2,
                Norm::Manhattan => -steps.sum::<i32>() / 2,
                _ => 0,
            }
        })
    }

    /// Encodes the members of an inverted list for [`Self::compute_scores`].
    pub fn pack<'a, T: Scalar>(&self, rows: impl Iterator<Item = &'a [T]>) -> PackedMatrix<i32> {
        let codes = rows.map(|row| {
            let mut code = vec![0; self.code_len()];
            let bias = self.encode(row, &mut code);
            // Negated codes let the kernel use a multiply-add instruction.
            if self.norm == Norm::Euclidean {
                bytemuck::cast_slice_mut::<_, i16>(&mut code).iter_mut().for_each(|x| *x = -*x);
            }
            (bias, code)
        });
        PackedMatrix::new(self.code_len(), 0, codes)
    }

    /// Returns scores of shape (query_count, padded member count) that increase with distance. They
    /// omit the bias of the query.
    ///
    /// Uses `|a - b|² / 2 = a² / 2 + b² / 2 - ab` and `|a - b| / 2 = max(a, b) - a / 2 - b / 2`.
    pub fn compute_scores<'a>(
        &self,
        packed: &PackedMatrix<i32>,
        codes: &[&[i32]],
        scratch: &'a mut Vec<i32>,
    ) -> &'a mut [i32] {
        match self.norm {
            Norm::Euclidean => {
                vectorized!(simd => accumulate_scores(simd, Norm::Euclidean, packed, codes, scratch))
            }
            Norm::Manhattan => {
                vectorized!(simd => accumulate_scores(simd, Norm::Manhattan, packed, codes, scratch))
            }
            _ => vectorized!(simd => {
                let scores = accumulate_scores(simd, Norm::Chebyshev, packed, codes, scratch);
                scores.iter_mut().for_each(|pair| *pair = (*pair >> 16).max(*pair & 0xffff));
                scores
            }),
        }
    }

    /// An upper bound on the score of any row within `distance` of a query with the given `bias`.
    #[inline(always)]
    pub fn compute_max_score(&self, distance: f64, bias: i32) -> i32 {
        // The margins cover floating-point rounding and the integer halving of each bias.
        let (steps, dimension) = (
            distance * self.steps_per_unit * SCALE_MARGIN + MARGIN_STEPS,
            self.dimension as f64 * DIMENSION_MARGIN,
        );
        let score = match self.norm {
            Norm::Euclidean => (steps + dimension.sqrt()).powi(2) / 2.0,
            Norm::Manhattan => (steps + dimension) / 2.0,
            _ => steps,
        };
        (score - f64::from(bias)).min(f64::from(i32::MAX - 1)) as i32
    }
}

#[inline(always)]
fn accumulate_scores<'a, S: Simd>(
    simd: S,
    norm: Norm,
    packed: &PackedMatrix<i32>,
    codes: &[&[i32]],
    scratch: &'a mut Vec<i32>,
) -> &'a mut [i32] {
    packed.fold(
        simd,
        packed.tiles(),
        codes,
        scratch,
        #[inline(always)]
        |total: S::i32s, members, pair| {
            let (a, b): (S::i16s, S::i16s) =
                (members.bitcast(), S::i32s::splat(simd, pair).bitcast());
            match norm {
                Norm::Euclidean => total + a.pairwise_dot_product(b),
                Norm::Manhattan => total + a.max(b).pairwise_widening_add(),
                _ => (a - b).abs().max(total.bitcast::<S::i16s>()).bitcast(),
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    fn assert_score_bounds(norm: Norm, dimension: usize, outlier_scale: f32) {
        let mut values = generate_gaussian::<f32>(20, dimension, 1).values().to_vec();
        // The last 10 rows are excluded from training, and may be far out of range.
        values[10 * dimension..].iter_mut().for_each(|value| *value *= outlier_scale);
        let rows: Vec<_> = values.chunks(dimension).collect();
        let quantizer = ScalarQuantizer::train(norm, dimension, rows[..10].iter().copied());
        let packed = quantizer.pack(rows.iter().copied());
        for (query_index, query) in rows.iter().enumerate() {
            let (mut code, mut scratch) = (vec![0; quantizer.code_len()], Vec::new());
            let bias = quantizer.encode(query, &mut code);
            for (row, &score) in
                rows.iter().zip(&*quantizer.compute_scores(&packed, &[&code], &mut scratch))
            {
                let distance = f64::from(norm.distance(query, row));
                assert!(
                    score <= quantizer.compute_max_score(distance, bias),
                    "{norm:?} {dimension}"
                );
                let is_tight =
                    distance < 0.5 || score > quantizer.compute_max_score(0.98 * distance, bias);
                assert!(
                    is_tight || outlier_scale > 1.0 || query_index >= 10,
                    "{norm:?} {dimension}"
                );
            }
        }
    }

    #[test]
    fn training_ignores_an_outlier_when_setting_the_scale() {
        let mut values = generate_gaussian::<f32>(100, 32, 1).values().to_vec();
        let train_scale = |values: &[f32]| {
            ScalarQuantizer::train(Norm::Euclidean, 32, values.chunks(32)).steps_per_unit
        };
        let clean_scale = train_scale(&values);
        values[5] = -9999.0;
        assert!(train_scale(&values) >= clean_scale);
    }

    #[test]
    fn max_score_is_a_tight_upper_bound_on_every_backend() {
        run_on_every_backend(|| {
            for norm in [Norm::Euclidean, Norm::Manhattan, Norm::Chebyshev] {
                for (dimension, outlier_scale) in [(11, 1.0), (700, 1.0), (12, 1e12), (70_001, 1e6)]
                {
                    assert_score_bounds(norm, dimension, outlier_scale);
                }
            }
        });
    }
}
