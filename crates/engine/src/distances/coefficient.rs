//! The dissimilarity coefficients that are not norms, and their kernels on dense rows.

use fearless_simd::prelude::*;
use isofold_core::Real;

use crate::metric::Metric;
use crate::simd::{LANES, Lanes, Scalar, Vector, lane_count, load, splat, store, vectorized};

/// The Bray-Curtis dissimilarity of opposite rows is infinite, which would mean unknown.
const MAX_BRAY_CURTIS: f64 = (1 << 20) as f64;

/// Each is a function of two sums over the features of rows `a` and `b`: the `difference`, of
/// `|a - b|` or for Hamming of `a != b`, and the `total`, of `|a + b|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coefficient {
    BrayCurtis,
    /// Scaled values are 0 or 1.
    Jaccard,
    Hamming,
}

impl Coefficient {
    pub fn from_metric(metric: Metric) -> Option<Self> {
        match metric {
            Metric::BrayCurtis => Some(Self::BrayCurtis),
            Metric::Jaccard => Some(Self::Jaccard),
            Metric::Hamming => Some(Self::Hamming),
            _ => None,
        }
    }

    /// The distance that the two sums give. It is 0 for two rows of zeros.
    #[inline(always)]
    pub fn to_distance<T: Real>(self, difference: T, total: T, feature_count: T) -> T {
        // Unlike `Float::max`, this is one instruction.
        let max = |a: T, b: T| if a > b { a } else { b };
        match self {
            Self::BrayCurtis => {
                let min_total = difference * T::from_f64(MAX_BRAY_CURTIS.recip());
                difference / max(total, max(min_total, T::min_positive_value()))
            }
            Self::Jaccard => (difference + difference) / max(total + difference, T::one()),
            Self::Hamming => difference / feature_count,
        }
    }

    /// Adds one vector of features to `[difference, total]`.
    #[inline(always)]
    fn accumulate<T: Scalar, S: Simd>(
        self,
        simd: S,
        [difference, total]: [Vector<T, S>; 2],
        [a, b]: [Vector<T, S>; 2],
    ) -> [Vector<T, S>; 2] {
        match self {
            Self::Hamming => {
                let (zero, one) = (splat(simd, T::zero()), splat(simd, T::one()));
                [difference + a.simd_eq(b).select(zero, one), total]
            }
            _ => [difference + (a - b).abs(), total + (a + b).abs()],
        }
    }

    /// The distance between two dense rows.
    pub fn compute_pair<T: Scalar>(self, a: &[T], b: &[T]) -> T {
        let [difference, total] = vectorized!(simd => self.sum_pair(simd, a, b));
        self.to_distance(difference, total, T::from_f64(a.len() as f64))
    }

    #[inline(always)]
    fn sum_pair<T: Scalar, S: Simd>(self, simd: S, a: &[T], b: &[T]) -> [T; 2] {
        let (lanes, zero) = (lane_count::<T, S>(), splat(simd, T::zero()));
        let (mut sums, tail_start) = ([zero; 2], a.len() / lanes * lanes);
        for offset in (0..tail_start).step_by(lanes) {
            let vectors = [load(simd, a, offset), load(simd, b, offset)];
            sums = self.accumulate::<T, S>(simd, sums, vectors);
        }
        let mut tails = [zero; 2];
        for (tail, row) in tails.iter_mut().zip([a, b]) {
            tail.as_mut_slice()[..row.len() - tail_start].copy_from_slice(&row[tail_start..]);
        }
        let [difference, total] = self.accumulate::<T, S>(simd, sums, tails);
        [difference.reduce_sum(), total.reduce_sum()]
    }

    /// Writes the distances from `rows[i]` to the [`LANES`] targets of `tile`, which has shape
    /// `(feature_count, LANES)`, to `output[i * stride]`.
    pub fn compute_tile<T: Scalar>(
        self,
        tile: &[Lanes<T>],
        rows: &[&[T]],
        output: &mut [Lanes<T>],
        stride: usize,
    ) {
        // Each arm passes a constant, so that the inner loop has no branch.
        vectorized!(simd => for (row, output) in rows.iter().zip(output.iter_mut().step_by(stride)) {
            *output = match self {
                Self::BrayCurtis => Self::BrayCurtis.compute_row(simd, tile, row),
                Self::Jaccard => Self::Jaccard.compute_row(simd, tile, row),
                Self::Hamming => Self::Hamming.compute_row(simd, tile, row),
            };
        });
    }

    #[inline(always)]
    fn compute_row<T: Scalar, S: Simd>(self, simd: S, tile: &[Lanes<T>], row: &[T]) -> Lanes<T> {
        let lanes = lane_count::<T, S>();
        let (mut differences, mut totals) = ([T::zero(); LANES], [T::zero(); LANES]);
        for offset in (0..LANES).step_by(2 * lanes) {
            let mut sums = [[splat(simd, T::zero()); 2]; 2];
            for (targets, &value) in tile.iter().zip(row) {
                for (half, sums) in sums.iter_mut().enumerate() {
                    let vectors = [load(simd, targets, offset + half * lanes), splat(simd, value)];
                    *sums = self.accumulate::<T, S>(simd, *sums, vectors);
                }
            }
            for (half, [difference, total]) in sums.into_iter().enumerate() {
                store::<T, S>(difference, &mut differences, offset + half * lanes);
                store::<T, S>(total, &mut totals, offset + half * lanes);
            }
        }
        let feature_count = T::from_f64(tile.len() as f64);
        for (difference, total) in differences.iter_mut().zip(totals) {
            *difference = self.to_distance(*difference, total, feature_count);
        }
        differences
    }
}
