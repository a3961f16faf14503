//! The SIMD kernel that computes distances from many rows to one tile of [`LANES`] targets.

use std::array;

use fearless_simd::prelude::*;
use isofold_core::Norm;

use crate::simd::{
    LANES, Lanes, Scalar, add_difference, lane_count, load, splat, store, vectorized,
};

/// Four rows by two vectors of sums, with their operands, fit the 16 registers of AVX2.
const ROWS_PER_GROUP: usize = 4;

/// What is applied to a reduced distance before it is stored.
#[derive(Clone, Copy)]
pub enum Finalizer {
    Identity,
    SquareRoot,
    Halve,
}

/// [`LANES`] target rows, transposed to shape `(feature_count, LANES)`.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    pub features: &'a [Lanes<T>],
    /// Any norm but Minkowski, which cannot be accumulated in lanes.
    pub norm: Norm,
    pub finalizer: Finalizer,
}

impl<T: Scalar> Tile<'_, T> {
    /// Writes the distances from `rows[i]` to `output[i * stride]`.
    pub fn compute_distances(self, rows: &[&[T]], output: &mut [Lanes<T>], stride: usize) {
        // Each arm passes a constant, so that the inner loop has no branch.
        vectorized!(simd => match self.norm {
            Norm::Euclidean => self.accumulate(simd, Norm::Euclidean, rows, output, stride),
            Norm::Manhattan => self.accumulate(simd, Norm::Manhattan, rows, output, stride),
            _ => self.accumulate(simd, Norm::Chebyshev, rows, output, stride),
        });
    }

    #[inline(always)]
    fn accumulate<S: Simd>(
        self,
        simd: S,
        norm: Norm,
        rows: &[&[T]],
        output: &mut [Lanes<T>],
        stride: usize,
    ) {
        let lanes = lane_count::<T, S>();
        let outputs = output.chunks_mut(ROWS_PER_GROUP * stride);
        for (rows, output) in rows.chunks(ROWS_PER_GROUP).zip(outputs) {
            let group: [&[T]; ROWS_PER_GROUP] = array::from_fn(
                #[inline(always)]
                |index| &rows[index.min(rows.len() - 1)][..self.features.len()],
            );
            for offset in (0..LANES).step_by(2 * lanes) {
                let mut sums = [[splat(simd, T::zero()); 2]; ROWS_PER_GROUP];
                for (feature, targets) in self.features.iter().enumerate() {
                    let low = load(simd, targets, offset);
                    let high = load(simd, targets, offset + lanes);
                    for (sums, row) in sums.iter_mut().zip(group) {
                        sums[0] = add_difference::<T, S>(norm, sums[0], low - row[feature]);
                        sums[1] = add_difference::<T, S>(norm, sums[1], high - row[feature]);
                    }
                }
                for (index, [low, high]) in sums.into_iter().enumerate() {
                    if index < rows.len() {
                        let [low, high] = match self.finalizer {
                            Finalizer::Identity => [low, high],
                            Finalizer::SquareRoot => [low.sqrt(), high.sqrt()],
                            Finalizer::Halve => [low * T::from_f64(0.5), high * T::from_f64(0.5)],
                        };
                        store::<T, S>(low, &mut output[index * stride], offset);
                        store::<T, S>(high, &mut output[index * stride], offset + lanes);
                    }
                }
            }
        }
    }
}
