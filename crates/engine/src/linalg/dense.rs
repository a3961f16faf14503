//! Dense products and eigendecompositions whose results do not depend on the thread count.

use nalgebra::{DMatrix, DMatrixView, SymmetricEigen};
use rayon::prelude::*;

use super::tridiagonal::decompose_large;
use crate::error::{Error, Result};

/// The shape of the part of a product that one task computes. It is fixed, because rounding may
/// depend on it.
const TILE_SHAPE: (usize, usize) = (512, 64);
/// From this order, vector instructions and threads beat nalgebra's solver.
const MIN_LARGE_ORDER: usize = 64;

/// Eigenvalues, largest first, and their eigenvectors as columns.
pub struct Eigenpairs {
    pub values: Vec<f64>,
    pub vectors: DMatrix<f64>,
}

/// `left * right`, in parallel if it is large.
pub fn multiply_matrices(left: &DMatrix<f64>, right: DMatrixView<f64>) -> DMatrix<f64> {
    let (row_count, column_count) = (left.nrows(), right.ncols());
    let corners = (0..row_count)
        .step_by(TILE_SHAPE.0)
        .flat_map(|row| (0..column_count).step_by(TILE_SHAPE.1).map(move |column| (row, column)));
    let tiles = corners.collect::<Vec<_>>().into_par_iter().map(|(row, column)| {
        let rows = left.rows(row, TILE_SHAPE.0.min(row_count - row));
        ((row, column), rows * right.columns(column, TILE_SHAPE.1.min(column_count - column)))
    });
    let mut product = DMatrix::zeros(row_count, column_count);
    for (corner, tile) in tiles.collect::<Vec<_>>() {
        product.view_mut(corner, tile.shape()).copy_from(&tile);
    }
    product
}

/// All eigenpairs of the symmetric matrix whose lower triangle is given.
///
/// # Errors
/// Returns [`Error::NoConvergence`] at the iteration limit.
pub fn compute_all_eigenpairs(matrix: DMatrix<f64>) -> Result<Eigenpairs> {
    let order = matrix.nrows();
    decompose_dense(matrix, order)
}

/// The same as [`compute_all_eigenpairs`], with only the first `vector_count` eigenvectors.
pub fn decompose_dense(matrix: DMatrix<f64>, vector_count: usize) -> Result<Eigenpairs> {
    let (order, vector_count) = (matrix.nrows(), vector_count.min(matrix.nrows()));
    let iterations = 100 * order;
    if order >= MIN_LARGE_ORDER {
        let (values, vectors) = decompose_large(matrix, vector_count)?;
        return Ok(Eigenpairs { values, vectors });
    }
    let eigen = SymmetricEigen::try_new(matrix, f64::EPSILON, iterations);
    let eigen = eigen.ok_or(Error::NoConvergence { iterations })?;
    let mut indices: Vec<_> = (0..order).collect();
    indices.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let values = indices.iter().map(|&index| eigen.eigenvalues[index]).collect();
    Ok(Eigenpairs { values, vectors: eigen.eigenvectors.select_columns(&indices[..vector_count]) })
}
