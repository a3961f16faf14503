//! Classical MDS by subspace iteration. The Gram matrix is never stored.

use core::array;

use nalgebra::{SMatrix, SymmetricEigen};

use crate::error::Error;
use crate::sqrt::sqrt;
use crate::unroll::unroll;

/// The number of vectors iterated together. Iterating several resolves repeated eigenvalues.
pub const BLOCK_SIZE: usize = 6;
/// The maximum output dimensions. The other vectors of the block speed up convergence.
pub const MAX_DIMS: usize = BLOCK_SIZE - 2;
/// One landmark's entry in each vector of the block.
pub type BlockRow = [f32; BLOCK_SIZE];
/// A row-major matrix of shape (`BLOCK_SIZE`, `BLOCK_SIZE`).
pub type BlockMatrix = [BlockRow; BLOCK_SIZE];

/// Bounds the duration of a fit that does not converge.
const MAX_ITERATIONS: usize = 2000;
/// The QR iteration limit for a `BlockMatrix`: 30 per eigenvalue, as in LAPACK.
const MAX_QR_ITERATIONS: usize = 30 * BLOCK_SIZE;
/// The residual tolerance is one epsilon per landmark, but at least this many, so that rounding
/// cannot keep a small fit from converging.
const MIN_TOLERANCE_EPSILONS: usize = 128;
/// Gram-Schmidt is repeated if it leaves at most this fraction of a vector's squared norm, since
/// cancellation then costs orthogonality.
const REORTHOGONALIZE_FRACTION: f32 = 0.5;
/// A vector left with at most this fraction of its squared norm is only `f32` rounding error.
const DEPENDENT_FRACTION: f32 = 1e-16;
/// An eigenvalue below this fraction of the largest is within the table's quantization error.
const MIN_EIGENVALUE_FRACTION: f32 = 1e-4;

/// The state of an iteration on a block of centered, orthonormal vectors.
#[derive(Clone, Copy, Debug)]
pub struct SubspaceIteration {
    iterations: usize,
    /// Added to every eigenvalue. Geodesic distances give large negative eigenvalues, which would
    /// otherwise displace the small positive ones from the block.
    shift: f32,
}

impl SubspaceIteration {
    /// Initializes `block` from a fixed pseudorandom sequence.
    pub fn start(block: &mut [BlockRow]) -> Self {
        let mut state = 1_u32;
        for value in block.as_flattened_mut() {
            state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
            *value = f32::from((state >> 16) as i16);
        }
        orthonormalize(block);
        Self { iterations: 0, shift: 0.0 }
    }

    /// Takes the `product` of the matrix of squared distances and `block`, and improves `block`.
    ///
    /// Returns `None` once the first `dims` vectors have converged. `block` then maps squared
    /// distances to coordinates, on at most `max_axes` axes; its other vectors are zero.
    pub fn advance(
        self,
        block: &mut [BlockRow],
        product: &mut [BlockRow],
        dims: usize,
        max_axes: usize,
    ) -> Result<Option<Self>, Error> {
        let no_convergence = Error::NoConvergence { iterations: self.iterations };
        for column in 0..BLOCK_SIZE {
            center_column(product, column);
            scale_column(product, column, -0.5);
        }
        let values = rayleigh_ritz(block, product).ok_or(no_convergence)?;
        let tolerance = values[0] * f32::EPSILON * block.len().max(MIN_TOLERANCE_EPSILONS) as f32;
        let residual = |column| compute_residual(block, product, column, values[column]);
        if (0..dims).all(|column| residual(column) <= tolerance) {
            let factors: BlockRow = array::from_fn(|column| {
                let is_significant = values[column] > MIN_EIGENVALUE_FRACTION * values[0].abs()
                    && residual(column) < values[column] / 2.0;
                if column < max_axes && is_significant { -0.5 / sqrt(values[column]) } else { 0.0 }
            });
            (0..BLOCK_SIZE).for_each(|column| scale_column(block, column, factors[column]));
            return Ok(None);
        }
        if self.iterations == MAX_ITERATIONS {
            return Err(no_convergence);
        }
        let shift = self.shift.max(-0.5 * values[BLOCK_SIZE - 1]);
        for (value, product) in block.as_flattened_mut().iter_mut().zip(product.as_flattened()) {
            *value = product + shift * *value;
        }
        orthonormalize(block);
        Ok(Some(Self { iterations: self.iterations + 1, shift }))
    }
}

/// Rotates `block` and `product` to the Ritz vectors, and returns the Ritz values.
fn rayleigh_ritz(block: &mut [BlockRow], product: &mut [BlockRow]) -> Option<BlockRow> {
    let mut projected = [[0.0; BLOCK_SIZE]; BLOCK_SIZE];
    block.iter().zip(&*product).for_each(|(left, right)| add_outer(&mut projected, left, right));
    let values = diagonalize(&mut projected)?;
    rotate(block, &projected);
    rotate(product, &projected);
    Some(values)
}

/// Replaces a symmetric matrix with its eigenvectors, one a row, and returns the eigenvalues.
/// The largest by value comes first.
#[inline(never)]
pub fn diagonalize(matrix: &mut BlockMatrix) -> Option<BlockRow> {
    let eigen = SymmetricEigen::try_new(
        SMatrix::<f32, BLOCK_SIZE, BLOCK_SIZE>::from(*matrix),
        f32::EPSILON,
        MAX_QR_ITERATIONS,
    )?;
    let unsorted = eigen.eigenvalues.as_slice();
    let mut values = [0.0; BLOCK_SIZE];
    for (index, vector) in eigen.eigenvectors.data.0.iter().enumerate() {
        let rank = (0..BLOCK_SIZE)
            .filter(|&other| (unsorted[other], other) > (unsorted[index], index))
            .count();
        (values[rank], matrix[rank]) = (unsorted[index], *vector);
    }
    Some(values)
}

/// Adds the outer product of `left` and `right` to `sum`.
#[inline(never)]
pub fn add_outer(sum: &mut [BlockRow], left: &[f32], right: &BlockRow) {
    sum.iter_mut().zip(left).for_each(|(row, &left)| add_scaled(row, left, right));
}

/// Adds `factor` times the first `D` of `values` to `sums`.
#[inline(always)]
pub fn add_scaled<const D: usize>(sums: &mut [f32; D], factor: f32, values: &[f32]) {
    unroll!(for column in ..D => { sums[column] += factor * values[column] });
}

/// Expresses each of `points` along `axes`.
#[inline(never)]
pub fn rotate(points: &mut [BlockRow], axes: &[BlockRow]) {
    for point in points {
        let old = *point;
        for (value, axis) in point.iter_mut().zip(axes) {
            *value = old.iter().zip(axis).map(|(a, b)| a * b).sum();
        }
    }
}

/// Multiplies one vector of the block by `factor`.
#[inline(never)]
pub fn scale_column(block: &mut [BlockRow], column: usize, factor: f32) {
    block.iter_mut().for_each(|entry| entry[column] *= factor);
}

#[inline(never)]
fn center_column(block: &mut [BlockRow], column: usize) {
    let mean = block.iter().map(|entry| entry[column]).sum::<f32>() / block.len() as f32;
    block.iter_mut().for_each(|entry| entry[column] -= mean);
}

#[inline(never)]
fn dot(block: &[BlockRow], a: usize, b: usize) -> f32 {
    block.iter().map(|entry| entry[a] * entry[b]).sum()
}

#[inline(never)]
fn compute_residual(block: &[BlockRow], product: &[BlockRow], column: usize, value: f32) -> f32 {
    let differences =
        block.iter().zip(product).map(|(entry, product)| product[column] - value * entry[column]);
    sqrt(differences.map(|difference| difference * difference).sum())
}

/// Gram-Schmidt with reorthogonalization. A linearly dependent vector becomes zero.
fn orthonormalize(block: &mut [BlockRow]) {
    for column in 0..BLOCK_SIZE {
        let original = dot(block, column, column);
        let mut squared = original;
        let factor = loop {
            center_column(block, column);
            for previous in 0..column {
                let overlap = dot(block, column, previous);
                block.iter_mut().for_each(|entry| entry[column] -= overlap * entry[previous]);
            }
            let before = core::mem::replace(&mut squared, dot(block, column, column));
            if squared > REORTHOGONALIZE_FRACTION * before {
                break sqrt(squared).recip();
            } else if squared <= DEPENDENT_FRACTION * original {
                break 0.0;
            }
        };
        scale_column(block, column, factor);
    }
}
