//! Principal axes of sparse rows, and the projection onto them. The mean is subtracted from each
//! product instead of from the rows, which therefore stay sparse.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::linear::{LinearProjection, flip_signs};
use crate::data::matrix::iter_sparse_row;
use crate::data::{Embedding, Matrix, Queries};
use crate::error::Result;
use crate::linalg::dense::Eigenpairs;
use crate::linalg::eigen::{self, AxisCounts, EigenOptions};
use crate::progress::ProgressTracker;
use crate::simd::Scalar;

/// The vectors that one pass over the entries multiplies: a cache line of `f64`.
const VECTORS_PER_PASS: usize = 8;
/// The relative rounding error of a product in `f64`.
const PRODUCT_NOISE: f64 = 1e-13;
/// Each task projects the center, which is dense, so it needs many rows.
const ROWS_PER_TASK: usize = 1024;

type Block = [f64; VECTORS_PER_PASS];

/// The matrix `points - means`, of shape `(row_count, feature_count)`.
struct CenteredMatrix<'a, T> {
    points: &'a Matrix<T>,
    means: Vec<f64>,
}

#[inline(always)]
fn add_scaled(sums: &mut Block, factor: f64, block: &Block) {
    sums.iter_mut().zip(block).for_each(|(sum, value)| *sum += factor * value);
}

/// Applies `multiply`, whose results have `len` rows, to each few columns of `vectors`.
fn map_blocks(
    vectors: &DMatrix<f64>,
    len: usize,
    multiply: impl Fn(&[Block]) -> Vec<Block>,
) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(len, vectors.ncols());
    for first in (0..vectors.ncols()).step_by(VECTORS_PER_PASS) {
        let get_block = |row| -> Block {
            std::array::from_fn(|lane| vectors.get((row, first + lane)).map_or(0.0, |&x| x))
        };
        let blocks = multiply(&Vec::from_iter((0..vectors.nrows()).map(get_block)));
        let columns = product.as_mut_slice().chunks_mut(len).skip(first).take(VECTORS_PER_PASS);
        for (lane, column) in columns.enumerate() {
            column.iter_mut().zip(&blocks).for_each(|(slot, block)| *slot = block[lane]);
        }
    }
    product
}

impl<'a, T: Scalar> CenteredMatrix<'a, T> {
    fn new(points: &'a Matrix<T>) -> Self {
        let mut means = vec![0.0; points.width()];
        iter_sparse_row(points.values()).for_each(|(feature, x)| means[feature] += x.as_f64());
        means.iter_mut().for_each(|sum| *sum /= points.len() as f64);
        Self { points, means }
    }

    fn multiply(&self, blocks: &[Block]) -> Vec<Block> {
        let mut bias = Block::default();
        self.means.iter().zip(blocks).for_each(|(mean, block)| add_scaled(&mut bias, -mean, block));
        self.points.map_rows(|row| {
            let mut sums = bias;
            for (feature, value) in iter_sparse_row(row) {
                add_scaled(&mut sums, value.as_f64(), &blocks[feature]);
            }
            sums
        })
    }

    fn multiply_transposed(&self, blocks: &[Block]) -> Vec<Block> {
        let (mut total, mut sums) = (Block::default(), vec![Block::default(); self.means.len()]);
        for (row, block) in (0..).zip(blocks) {
            add_scaled(&mut total, 1.0, block);
            for (feature, value) in iter_sparse_row(self.points.row(row)) {
                add_scaled(&mut sums[feature], value.as_f64(), block);
            }
        }
        sums.iter_mut().zip(&self.means).for_each(|(sums, mean)| add_scaled(sums, -mean, &total));
        sums
    }

    /// The top eigenpairs of the scatter matrix, from the Gram matrix if that is smaller.
    fn decompose(&self, counts: AxisCounts, progress: &ProgressTracker) -> Result<Eigenpairs> {
        let (row_count, feature_count) = (self.points.len(), self.points.width());
        let len = row_count.min(feature_count);
        let options =
            EigenOptions { counts, noise: PRODUCT_NOISE.max(T::epsilon().as_f64() / 16.0) };
        let mut pairs = eigen::compute_top_eigenpairs(len, options, |vectors| {
            progress.advance(1)?;
            Ok(map_blocks(vectors, len, |blocks| match row_count < feature_count {
                true => self.multiply(&self.multiply_transposed(blocks)),
                false => self.multiply_transposed(&self.multiply(blocks)),
            }))
        })?;
        if row_count < feature_count {
            pairs.vectors = map_blocks(&pairs.vectors, feature_count, |blocks| {
                self.multiply_transposed(blocks)
            });
            pairs.vectors.column_iter_mut().for_each(|mut axis| _ = axis.try_normalize_mut(0.0));
        }
        Ok(pairs)
    }
}

impl<T: Scalar> LinearProjection<T> {
    /// The same as [`Self::fit`], for sparse `points`.
    pub(super) fn fit_sparse(
        points: &Matrix<T>,
        axis_counts: AxisCounts,
        progress: &ProgressTracker,
    ) -> Result<Self> {
        let matrix = CenteredMatrix::new(points);
        let Eigenpairs { values, mut vectors } = matrix.decompose(axis_counts, progress)?;
        // An axis beyond the rank of the data is zero.
        let rank = values.iter().filter(|&&value| value > values[0] * PRODUCT_NOISE).count();
        let mut axes = vec![T::zero(); axis_counts.total * points.width()];
        let sources = vectors.as_mut_slice().chunks_mut(points.width()).take(rank);
        for (axis, source) in axes.chunks_mut(points.width()).zip(sources) {
            flip_signs(source, 1);
            axis.iter_mut().zip(source).for_each(|(slot, weight)| *slot = T::from_f64(*weight));
        }
        Ok(Self { center: matrix.means.into_iter().map(T::from_f64).collect(), axes })
    }

    /// The coordinates of sparse `rows`, and their distances to the subspace of the axes.
    pub fn project_sparse(&self, rows: &[&[T]]) -> Embedding {
        let multiply =
            |a: &[T], b: &[T]| a.iter().zip(b).map(|(a, b)| a.as_f64() * b.as_f64()).sum();
        let axes: Vec<_> = self.axes.chunks(self.center.len()).collect();
        let biases: Vec<f64> = axes.iter().map(|axis| multiply(axis, &self.center)).collect();
        let center_square: f64 = multiply(&self.center, &self.center);

        let mut embedding = Embedding::zeroed(rows.len(), axes.len());
        for (index, row) in rows.iter().enumerate() {
            let entries = || iter_sparse_row(row).map(|(feature, value)| (feature, value.as_f64()));
            let mut residual = entries().fold(center_square, |sum, (feature, value)| {
                sum + value * (value - 2.0 * self.center[feature].as_f64())
            });
            for ((slot, axis), bias) in embedding.row_mut(index).iter_mut().zip(&axes).zip(&biases)
            {
                let products = entries().map(|(feature, value)| value * axis[feature].as_f64());
                *slot = products.sum::<f64>() - bias + 0.0;
                residual -= *slot * *slot;
            }
            embedding.distances[index] = residual.max(0.0).sqrt();
        }
        embedding
    }

    /// The same as [`Self::project_sparse`], in parallel.
    pub(super) fn project_sparse_queries(&self, queries: Queries<T>) -> Embedding {
        let rows: Vec<_> = queries.indices.iter().map(|&index| queries.matrix.row(index)).collect();
        let blocks: Vec<_> =
            rows.par_chunks(ROWS_PER_TASK).map(|rows| self.project_sparse(rows)).collect();
        let mut embedding = Embedding::zeroed(0, self.axes.len() / self.center.len());
        blocks.into_iter().for_each(|block| embedding.append(block));
        embedding
    }
}
