//! Matrices owned by the engine, dense or sparse.

use bytemuck::Pod;
use rayon::prelude::*;

use super::buffer::Buffer;
use crate::error::Result;
use crate::simd::{Scalar, dot, vectorized};

/// A pass over fewer values than this is not worth a task of its own.
const MIN_VALUES_PER_TASK: usize = 1 << 15;

/// A row-major matrix of shape `(len, width)`.
///
/// A row of a sparse matrix is a slice too: `[column, value]` pairs by ascending column, with
/// each column as a `T`, which holds it exactly. Code that only compares, copies or forwards rows
/// therefore serves both kinds. Code that reads cells uses [`Self::iter_entries`].
pub struct Matrix<T> {
    values: Buffer<T>,
    /// Row `i` is `values[offsets[i]..offsets[i + 1]]`. Empty for a dense matrix.
    offsets: Vec<usize>,
    len: usize,
    width: usize,
}

impl<T: Pod + Send + Sync> Matrix<T> {
    /// `width` must be at least 1.
    pub fn new(values: Buffer<T>, width: usize) -> Self {
        Self { len: values.len() / width, values, offsets: Vec::new(), width }
    }

    /// `offsets` must ascend from 0 to the length of `values`.
    pub fn new_sparse(values: Buffer<T>, offsets: Vec<usize>, width: usize) -> Self {
        Self { len: offsets.len() - 1, values, offsets, width }
    }

    /// Calls `append` with the index of each sparse row and a vector to extend with it, in parallel.
    pub fn from_sparse_fn(
        len: usize,
        width: usize,
        append: impl Fn(usize, &mut Vec<T>) + Sync,
    ) -> Self {
        const ROWS_PER_TASK: usize = 64;
        let tasks = (0..len).into_par_iter().step_by(ROWS_PER_TASK).map(|first| {
            let (mut values, mut ends) = (Vec::new(), Vec::new());
            for index in first..len.min(first + ROWS_PER_TASK) {
                append(index, &mut values);
                ends.push(values.len());
            }
            (values.into_boxed_slice(), ends)
        });
        let tasks: Vec<_> = tasks.collect();
        let mut values = Vec::with_capacity(tasks.iter().map(|(values, _)| values.len()).sum());
        let mut offsets = vec![0];
        for (task_values, ends) in tasks {
            offsets.extend(ends.into_iter().map(|end| values.len() + end));
            values.extend_from_slice(&task_values);
        }
        Self::new_sparse(Buffer::Heap(values), offsets, width)
    }

    pub fn from_vec(values: Vec<T>, width: usize) -> Self {
        Self::new(Buffer::Heap(values), width)
    }

    /// Calls `fill` with the index and the storage of each row, in parallel.
    pub fn from_fn(
        len: usize,
        width: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<Self> {
        let mut values = Buffer::zeroed(len * width)?;
        let rows = values.par_chunks_mut(width).with_min_len(rows_per_task(width));
        rows.enumerate().for_each(|(index, row)| fill(index, row));
        Ok(Self::new(values, width))
    }

    /// A matrix of the same kind and width, without rows.
    pub fn to_empty(&self) -> Self {
        let offsets = Vec::from_iter(self.is_sparse().then_some(0));
        Self { offsets, ..Self::from_vec(Vec::new(), self.width) }
    }

    /// Copies the rows at `row_indices`.
    pub fn select_rows(&self, row_indices: &[u32]) -> Result<Self> {
        if self.is_sparse() {
            return Ok(Self::from_sparse_fn(row_indices.len(), self.width, |index, values| {
                values.extend_from_slice(self.row(row_indices[index]));
            }));
        }
        Self::from_fn(row_indices.len(), self.width, |index, row| {
            row.copy_from_slice(self.row(row_indices[index]));
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    pub fn is_sparse(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// Where each sparse row starts in [`Self::values`], and where the last one ends.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The mean length of [`Self::row`], which is at least 1.
    pub fn mean_row_len(&self) -> usize {
        if self.is_sparse() { self.values.len() / self.len.max(1) + 1 } else { self.width }
    }

    /// The concatenated rows.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub fn row(&self, index: u32) -> &[T] {
        if self.is_sparse() {
            return &self.values[self.offsets[index as usize]..self.offsets[index as usize + 1]];
        }
        &self.values[index as usize * self.width..][..self.width]
    }

    /// `0..len`.
    pub fn row_indices(&self) -> Vec<u32> {
        (0..self.len as u32).collect()
    }

    /// Applies `function` to each row, in parallel.
    pub fn map_rows<R: Send>(&self, function: impl Fn(&[T]) -> R + Sync + Send) -> Vec<R> {
        let indices = (0..self.len as u32).into_par_iter();
        let indices = indices.with_min_len(rows_per_task(self.mean_row_len()));
        indices.map(|index| function(self.row(index))).collect()
    }
}

impl<T: Scalar> Matrix<T> {
    /// The column and the value of each stored cell of `row`, a row like those of this matrix.
    #[inline(always)]
    pub fn iter_entries<'a>(&self, row: &'a [T]) -> impl Iterator<Item = (usize, T)> + use<'a, T> {
        let (dense, sparse) = row.split_at(if self.is_sparse() { 0 } else { row.len() });
        dense.iter().copied().enumerate().chain(iter_sparse_row(sparse))
    }

    /// The value in `column` of `row`, a row like those of this matrix, unless it is absent.
    #[inline(always)]
    pub fn find_stored(&self, row: &[T], column: usize) -> Option<T> {
        if !self.is_sparse() {
            return Some(row[column]);
        }
        let (entries, column) = (as_entries(row), T::from_f64(column as f64));
        let &[actual, value] = entries.get(entries.partition_point(|entry| entry[0] < column))?;
        (actual == column).then_some(value)
    }

    /// The squared Euclidean norm of each row.
    pub fn compute_squared_norms(&self) -> Vec<f64> {
        if self.is_sparse() {
            return self
                .map_rows(|row| as_entries(row).iter().map(|x| x[1].as_f64().powi(2)).sum());
        }
        self.map_rows(|row| vectorized!(simd => dot(simd, row, row)).as_f64())
    }

    /// The Euclidean norm of each row.
    pub fn compute_norms(&self) -> Vec<f64> {
        self.compute_squared_norms().into_iter().map(f64::sqrt).collect()
    }
}

/// The `[column, value]` pairs of a row of a sparse [`Matrix`].
#[inline(always)]
pub fn as_entries<T>(row: &[T]) -> &[[T; 2]] {
    row.as_chunks().0
}

/// The column and the value of each entry of a row of a sparse [`Matrix`].
#[inline(always)]
pub fn iter_sparse_row<T: Scalar>(row: &[T]) -> impl Iterator<Item = (usize, T)> {
    as_entries(row).iter().map(|&[column, value]| (column.as_f64() as u32 as usize, value))
}

/// The rows of `matrix` at `indices`.
#[derive(Clone, Copy)]
pub struct Queries<'a, T> {
    pub matrix: &'a Matrix<T>,
    pub indices: &'a [u32],
}

/// The minimum number of rows that makes a cheap pass worth a task of its own.
pub fn rows_per_task(width: usize) -> usize {
    MIN_VALUES_PER_TASK.div_ceil(width)
}

/// For each of `0..permutation.len()`, its index in `permutation`.
pub fn invert_permutation(permutation: &[u32]) -> Vec<u32> {
    let mut inverse = vec![0; permutation.len()];
    for (index, &item) in (0..).zip(permutation) {
        inverse[item as usize] = index;
    }
    inverse
}

/// Concatenates the rows at `row_indices` of `values`, a row-major matrix of `width` columns.
pub fn gather_rows<T: Copy>(values: &[T], width: usize, row_indices: &[u32]) -> Vec<T> {
    let mut gathered = Vec::with_capacity(row_indices.len() * width);
    for &index in row_indices {
        gathered.extend(values[index as usize * width..][..width].iter().copied());
    }
    gathered
}
