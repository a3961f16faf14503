//! The largest eigenvalues, by value, of a symmetric matrix known only through its products.
//!
//! Block Lanczos with restarts, written as "add the residuals to the basis", which is stable under
//! rounding errors in the products. It needs about a tenth of the products of power iteration.

use nalgebra::DMatrix;
use rand::RngExt;

use super::dense::{Eigenpairs, decompose_dense, multiply_matrices};
use crate::error::{Error, Result};
use crate::random;

/// The vectors per matrix product, and the multiplicity that is resolved beyond the requested
/// count.
pub const BLOCK_SIZE: usize = 8;
const MAX_ITERATIONS: usize = 1000;
/// The residual tolerance of diagnostic eigenpairs, relative to the largest eigenvalue.
const DIAGNOSTIC_TOLERANCE: f64 = 2e-3;

/// Beyond this many eigenpairs, decomposing the projected matrix costs more than a product, so the
/// basis grows by several smaller blocks in between. Those also reach a higher polynomial degree.
const MIN_BATCHED_COUNT: usize = 24;
/// The requested eigenpairs for each vector of such a block.
const COUNT_PER_BLOCK_VECTOR: usize = 12;

/// A column whose norm shrinks to this fraction under projection is linearly dependent.
const RANK_TOLERANCE: f64 = 1e-10;
/// Widens the tolerance of large eigenvalues, whose products have the most rounding error.
pub const EIGENVALUE_NOISE_FACTOR: f64 = 10.0;

/// How many eigenpairs to compute.
#[derive(Clone, Copy, Debug)]
pub struct AxisCounts {
    pub total: usize,
    /// How many of the first are computed to full precision. The others are only diagnostic.
    pub accurate: usize,
}

impl AxisCounts {
    /// `dims` axes, all of them accurate.
    pub fn exactly(dims: usize) -> Self {
        Self { total: dims, accurate: dims }
    }
}

/// The bytes of the basis, its images and their working copies, for a matrix of order `len`.
pub fn estimate_memory(len: u64, dims: u64) -> u64 {
    let basis_len = 5 * dims + 64;
    // Decomposing the projected matrix takes several copies of it.
    8 * (3 * len * basis_len + 5 * basis_len.min(len).pow(2))
}

#[derive(Clone, Copy)]
pub struct EigenOptions {
    pub counts: AxisCounts,
    /// The rounding error of a product, relative to the largest eigenvalue.
    pub noise: f64,
}

/// How the basis grows.
struct Schedule {
    /// The most vectors in one product.
    block_len: usize,
    /// The vectors that are added before the first test of convergence, and between later ones.
    first_len: usize,
    expansion_len: usize,
    /// A basis that would exceed `max_len` restarts from `retained_len` vectors. A matrix of no
    /// higher order is formed and decomposed whole.
    max_len: usize,
    retained_len: usize,
}

impl Schedule {
    fn new(count: usize, accurate_count: usize) -> Self {
        if accurate_count < MIN_BATCHED_COUNT {
            let (retained_len, expansion_len) =
                (count + BLOCK_SIZE, accurate_count.next_multiple_of(BLOCK_SIZE));
            let (first_len, max_len) =
                (count.next_multiple_of(BLOCK_SIZE), retained_len + 4 * expansion_len);
            return Self { block_len: first_len, first_len, expansion_len, max_len, retained_len };
        }
        let block_len =
            (count / COUNT_PER_BLOCK_VECTOR).next_multiple_of(BLOCK_SIZE).max(2 * BLOCK_SIZE);
        Self {
            block_len,
            first_len: 7 * count / 2,
            expansion_len: 3 * count / 4,
            max_len: 5 * count + 64,
            retained_len: 2 * count,
        }
    }
}

/// The top eigenpairs of the `(len, len)` matrix that `multiply` applies to a block of columns.
///
/// # Errors
/// Returns [`Error::NoConvergence`] at the iteration limit, or the error of `multiply`.
pub fn compute_top_eigenpairs(
    len: usize,
    options: EigenOptions,
    multiply: impl Fn(&DMatrix<f64>) -> Result<DMatrix<f64>>,
) -> Result<Eigenpairs> {
    let count = options.counts.total.min(len);
    let schedule = Schedule::new(count, options.counts.accurate);
    let mut target_len = schedule.first_len;
    let mut random = random::create_stream(0, "eigen");
    let mut generate_block =
        || DMatrix::from_fn(len, schedule.block_len, |_, _| random.random_range(-1.0..1.0));
    if len <= schedule.max_len {
        let matrix = multiply(&DMatrix::identity(len, len))?;
        let Eigenpairs { mut values, vectors } = decompose_dense(matrix, count)?;
        values.truncate(count);
        return Ok(Eigenpairs { values, vectors });
    }
    let mut candidates = generate_block();
    let (mut basis, mut images) = (DMatrix::zeros(len, 0), DMatrix::zeros(len, 0));
    let mut projected = DMatrix::zeros(0, 0);
    for _ in 0..MAX_ITERATIONS {
        let previous_len = basis.ncols();
        loop {
            let mut block = orthonormalize(&basis, candidates);
            if block.ncols() == 0 && basis.ncols() < schedule.first_len.min(len) {
                // The basis spans an invariant subspace, which may lack copies of a tied eigenvalue.
                block = orthonormalize(&basis, generate_block());
            }
            candidates = multiply(&block)?;
            basis.extend(block.column_iter());
            images.extend(candidates.column_iter());
            // The solver reads only the lower triangle, so the new rows are all that it needs.
            projected.resize_mut(basis.ncols(), basis.ncols(), 0.0);
            let new_rows = multiply_matrices(&candidates.transpose(), basis.as_view());
            projected.rows_mut(basis.ncols() - block.ncols(), block.ncols()).copy_from(&new_rows);
            if basis.ncols() >= target_len || block.ncols() == 0 {
                break;
            }
        }

        let must_restart = basis.ncols() + schedule.expansion_len > schedule.max_len;
        let vector_count = if must_restart { schedule.retained_len } else { count };
        let Eigenpairs { mut values, vectors } = decompose_dense(projected.clone(), vector_count)?;

        // The residual is the part orthogonal to the basis, which excludes asymmetry due to
        // rounding.
        let mut residuals = multiply_matrices(&images, vectors.columns(0, count));
        remove_projection(&basis, &mut residuals);
        let spectral_radius = values[0].abs().max(values[values.len() - 1].abs());
        let unconverged = (0..count).filter(|&index| {
            let tolerance =
                options.noise * (spectral_radius + EIGENVALUE_NOISE_FACTOR * values[index].abs());
            residuals.column(index).norm()
                > if index < options.counts.accurate {
                    tolerance
                } else {
                    DIAGNOSTIC_TOLERANCE * spectral_radius
                }
        });
        let unconverged: Vec<_> =
            unconverged.take(schedule.block_len.min(schedule.expansion_len)).collect();
        if unconverged.is_empty() || basis.ncols() == len || basis.ncols() == previous_len {
            values.truncate(count);
            return Ok(Eigenpairs {
                values,
                vectors: multiply_matrices(&basis, vectors.columns(0, count)),
            });
        }
        candidates = residuals.select_columns(&unconverged);
        if must_restart {
            let retained_count = schedule.retained_len;
            (basis, images) = (
                multiply_matrices(&basis, vectors.columns(0, retained_count)),
                multiply_matrices(&images, vectors.columns(0, retained_count)),
            );
            projected = DMatrix::from_partial_diagonal(
                retained_count,
                retained_count,
                &values[..retained_count],
            );
        }
        let is_batched = options.counts.accurate >= MIN_BATCHED_COUNT;
        target_len = basis.ncols() + if is_batched { schedule.expansion_len } else { 1 };
    }
    Err(Error::NoConvergence { iterations: MAX_ITERATIONS })
}

/// Leaves the part of `block` that is orthogonal to the orthonormal `basis`.
fn remove_projection(basis: &DMatrix<f64>, block: &mut DMatrix<f64>) {
    let weights = multiply_matrices(&block.transpose(), basis.as_view()).transpose();
    *block -= multiply_matrices(basis, weights.as_view());
}

/// Orthonormal columns that span what `block` adds to the orthonormal `basis`.
pub fn orthonormalize(basis: &DMatrix<f64>, mut block: DMatrix<f64>) -> DMatrix<f64> {
    // The second pass removes what rounding left after the first.
    for _ in 0..2 {
        let norms: Vec<_> = block.column_iter().map(|column| column.norm()).collect();
        remove_projection(basis, &mut block);
        let mut retained_count = 0;
        for (index, norm) in norms.into_iter().enumerate() {
            let mut column = block.column(index).clone_owned();
            for previous in block.columns(0, retained_count).column_iter() {
                column.axpy(-previous.dot(&column), &previous, 1.0);
            }
            if column.try_normalize_mut(RANK_TOLERANCE * norm).is_some() {
                block.set_column(retained_count, &column);
                retained_count += 1;
            }
        }
        block.resize_horizontally_mut(retained_count, 0.0);
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::generate_gaussian;

    #[test]
    fn top_eigenpairs_include_ties_and_exclude_large_negative_eigenvalues() {
        let len = 200;
        let random = DMatrix::from_column_slice(len, len, generate_gaussian(len, len, 5).values());
        let rotation = orthonormalize(&DMatrix::zeros(len, 0), random);
        let mut values = vec![9.0, 9.0, 9.0, 2.0, 1.9, -50.0, -50.0];
        values.extend((7..len).map(|index| 1.0 / index as f64));
        let matrix =
            &rotation * DMatrix::from_partial_diagonal(len, len, &values) * rotation.transpose();

        let options = EigenOptions { counts: AxisCounts::exactly(5), noise: 1e-13 };
        let actual = compute_top_eigenpairs(len, options, |block| Ok(&matrix * block)).unwrap();
        for (index, vector) in actual.vectors.column_iter().enumerate() {
            assert!((actual.values[index] - values[index]).abs() < 1e-10);
            assert!((&matrix * vector - vector * values[index]).norm() < 1e-9);
        }
    }

    #[test]
    fn many_eigenpairs_equal_those_of_a_whole_decomposition() {
        let len = 500;
        let random = DMatrix::from_column_slice(len, len, generate_gaussian(len, len, 6).values());
        let rotation = orthonormalize(&DMatrix::zeros(len, 0), random);
        let slow_decay = |index: usize| 1.0 / (1.0 + index as f64).sqrt();
        let low_rank = |index: usize| if index < 20 { 20.0 - index as f64 } else { 0.0 };
        let tied = |index: usize| if index < 50 { 2.0 } else { 1.0 };
        for get_value in [slow_decay, low_rank, tied] {
            let values = Vec::from_iter((0..len).map(get_value));
            let matrix = &rotation
                * DMatrix::from_partial_diagonal(len, len, &values)
                * rotation.transpose();
            for count in [60, 130] {
                let options = EigenOptions { counts: AxisCounts::exactly(count), noise: 1e-13 };
                let actual =
                    compute_top_eigenpairs(len, options, |block| Ok(&matrix * block)).unwrap();
                assert!(actual.vectors.is_orthogonal(1e-9));
                for (index, vector) in actual.vectors.column_iter().enumerate() {
                    assert!((actual.values[index] - values[index]).abs() < 1e-9, "{count} {index}");
                    assert!((&matrix * vector - vector * values[index]).norm() < 1e-8);
                }
            }
        }
    }
}
