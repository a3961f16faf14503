//! The Gram matrix of classical MDS on the landmarks, as a matrix-free operator.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::prelude::*;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::landmark_distances::LandmarkDistances;
use crate::context::FitContext;
use crate::error::{Error, Result};
use crate::linalg::dense::Eigenpairs;
use crate::linalg::eigen::{self, AxisCounts, BLOCK_SIZE, EigenOptions};
use crate::simd::{
    LANES, Lanes, Scalar, lane_count, load, prefetch_all, splat, store, vector_offsets, vectorized,
};

/// Panel rows that amortize the scheduling of a parallel task.
const MIN_ROWS_PER_TASK: usize = 4096;
/// Short chunks stay in cache across vector offsets and bound the rounding error of a sum.
const TERMS_PER_CHUNK: usize = 128;
/// The relative rounding error of the `f64` eigensolver, whatever the storage type.
const MIN_NOISE: f64 = 1e-13;

/// The double-centered squared distances among the landmarks of whole panels. Each product reads
/// `distances`; the matrix is never formed.
pub struct GramOperator<'a, T> {
    distances: &'a LandmarkDistances<T>,
    columns: Range<usize>,
    /// Each landmark's vertex and its index in `columns`, sorted by vertex.
    rows: Vec<(u32, usize)>,
}

impl<'a, T: Scalar> GramOperator<'a, T> {
    pub fn new(distances: &'a LandmarkDistances<T>, columns: Range<usize>) -> Self {
        let mut rows: Vec<_> =
            distances.landmarks()[columns.clone()].iter().copied().zip(0..).collect();
        rows.sort_unstable();
        Self { distances, columns, rows }
    }

    /// Each landmark's mean squared distance to the landmarks.
    pub fn compute_means(&self) -> Vec<f64> {
        let len = self.rows.len();
        self.multiply_squared_distances(&DMatrix::repeat(len, 1, 1.0 / len as f64)).data.into()
    }

    /// The top eigenpairs of the Gram matrix.
    ///
    /// # Errors
    /// Returns an error if the fit is interrupted or the eigensolver does not converge.
    pub fn compute_eigenpairs(
        &self,
        counts: AxisCounts,
        context: &FitContext,
    ) -> Result<Eigenpairs> {
        let (solver, products) = (context.solver, Cell::new(0));
        // The residual tolerance of the solver is at most `1 + EIGENVALUE_NOISE_FACTOR` times
        // `noise`.
        let options = EigenOptions {
            counts,
            noise: get_noise_floor::<T>()
                .max(solver.tolerance / (1.0 + eigen::EIGENVALUE_NOISE_FACTOR)),
        };
        eigen::compute_top_eigenpairs(self.rows.len(), options, |block| {
            context.progress.advance(1)?;
            if Some(products.replace(products.get() + 1)) == solver.max_products {
                return Err(Error::NoConvergence { iterations: products.get() - 1 });
            }
            Ok(center_columns(self.multiply_squared_distances(&center_columns(block.clone())))
                * -0.5)
        })
    }

    /// The squared distances times `block`.
    fn multiply_squared_distances(&self, block: &DMatrix<f64>) -> DMatrix<f64> {
        // The last unconverged vectors need only half the arithmetic.
        match block.ncols() <= BLOCK_SIZE / 2 {
            true => self.multiply::<{ BLOCK_SIZE / 2 }>(block),
            false => self.multiply::<BLOCK_SIZE>(block),
        }
    }

    /// Multiplies groups of `N` columns, all of them while a chunk of distances is in the cache.
    fn multiply<const N: usize>(&self, block: &DMatrix<f64>) -> DMatrix<f64> {
        let len = self.rows.len();
        let factor =
            |index, vector| block.get((index, vector)).map_or(T::zero(), |&x| T::from_f64(x));
        let groups = (0..block.ncols()).step_by(N).map(|first| {
            let terms = self.rows.iter().map(|&(row, index)| {
                (row, std::array::from_fn(|vector| factor(index, first + vector)))
            });
            terms.collect::<Vec<(u32, [T; N])>>()
        });
        let groups: Vec<_> = groups.collect();
        let panels = (self.columns.start / LANES..self.columns.end.div_ceil(LANES)).into_par_iter();
        let sums = panels.with_min_len(MIN_ROWS_PER_TASK / len).map(|panel| {
            let mut totals = vec![[[0.0; LANES]; N]; groups.len()];
            for start in (0..len).step_by(TERMS_PER_CHUNK) {
                for (terms, totals) in groups.iter().zip(&mut totals) {
                    let terms = &terms[start..len.min(start + TERMS_PER_CHUNK)];
                    vectorized!(simd => add_products(simd, self.distances.panel(panel), terms, totals));
                }
            }
            totals
        });
        let sums: Vec<_> = sums.collect();
        let mut product = DMatrix::zeros(len, block.ncols());
        for (vector, column) in product.as_mut_slice().chunks_mut(len).enumerate() {
            for (output, sums) in column.chunks_mut(LANES).zip(&sums) {
                output.copy_from_slice(&sums.as_flattened()[vector][..output.len()]);
            }
        }
        product
    }
}

/// The rounding error of distances stored as `T`, relative to the largest eigenvalue.
pub fn get_noise_floor<T: Scalar>() -> f64 {
    (8.0 * T::epsilon().as_f64()).max(MIN_NOISE)
}

pub fn center_columns(mut block: DMatrix<f64>) -> DMatrix<f64> {
    block.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
    block
}

#[inline(always)]
fn add_products<T: Scalar, S: Simd, const N: usize>(
    simd: S,
    panel: &[Lanes<T>],
    terms: &[(u32, [T; N])],
    totals: &mut [Lanes<f64>; N],
) {
    let mut sums = [[T::zero(); LANES]; N];
    for index in vector_offsets::<T, S>() {
        let mut partial = [splat(simd, T::zero()); N];
        for (row, factors) in terms {
            let distance = load(simd, &panel[*row as usize], index);
            let square = distance * distance;
            for (sum, &factor) in partial.iter_mut().zip(factors) {
                *sum = square.mul_add(factor, *sum);
            }
            // In an exact fit the rows are consecutive, so this loads the next chunk meanwhile.
            if index == lane_count::<T, S>()
                && let Some(upcoming) = panel.get(*row as usize + TERMS_PER_CHUNK)
            {
                prefetch_all(upcoming);
            }
        }
        for (sums, partial) in sums.iter_mut().zip(partial) {
            store::<T, S>(partial, sums, index);
        }
    }
    for (total, sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
        *total += sum.as_f64();
    }
}
