//! Dimensionality reduction for pruning. The sketch of a row is its leading principal coordinates,
//! followed by the norm of the residual.
//!
//! The Euclidean distance between two sketches is a lower bound on that between their rows.

use std::sync::Arc;

use rayon::prelude::*;

use crate::data::{Buffer, Matrix};
use crate::error::Result;
use crate::simd::{PackedMatrix, Scalar, dot, vectorized};

/// Keeps the output of one projection task in cache.
const ROWS_PER_TASK: usize = 48;
/// Covers the operations outside the dot product, in units of machine epsilon.
const EXTRA_ROUNDING_STEPS: f64 = 64.0;

/// Bounds the rounding error of a squared distance computed from dot products, as a fraction of the
/// squared norms of the two rows.
pub fn compute_rounding_bound<T: Scalar>(feature_count: usize) -> T {
    T::epsilon() * T::from_f64(feature_count as f64 + EXTRA_ROUNDING_STEPS)
}

pub struct SketchProjector<T> {
    projection: PackedMatrix<T>,
    axis_count: usize,
    feature_count: usize,
}

/// The sketches of the rows of `source` at `rows`. Methods take an index into `rows`.
pub struct Sketches<'a, T> {
    pub source: &'a Matrix<T>,
    pub rows: &'a [u32],
    pub data: Arc<SketchData<T>>,
}

/// The owned part of [`Sketches`], which can outlive the source matrix.
pub struct SketchData<T> {
    /// A lower bound on the squared norm of each row, allowing for rounding error.
    squared_norms: Vec<T>,
    /// Shape (row_count, axis_count + 1). `None` if there are no axes: each row is then its own
    /// sketch.
    projected: Option<Matrix<T>>,
}

impl<T: Scalar> SketchProjector<T> {
    pub fn new(axes: &[T], feature_count: usize) -> Self {
        let projection = PackedMatrix::products_with(feature_count, axes.chunks(feature_count));
        Self { projection, axis_count: axes.len() / feature_count, feature_count }
    }

    /// The length of an input row.
    pub fn feature_count(&self) -> usize {
        self.feature_count
    }

    pub fn project<'a>(&self, source: &'a Matrix<T>, rows: &'a [u32]) -> Result<Sketches<'a, T>> {
        let (axis_count, rounding_bound) =
            (self.axis_count, compute_rounding_bound::<T>(source.width()));
        let compute_squared_norm = |row: &[T]| vectorized!(simd => dot(simd, row, row));
        let mut squared_norms = vec![T::zero(); rows.len()];
        let mut projected = Buffer::zeroed(rows.len() * (axis_count + 1))?;
        let blocks = (
            rows.par_chunks(ROWS_PER_TASK),
            squared_norms.par_chunks_mut(ROWS_PER_TASK),
            projected.par_chunks_mut(ROWS_PER_TASK * (axis_count + 1)),
        );
        blocks.into_par_iter().for_each_init(
            Vec::new,
            |scratch, (rows, squared_norms, sketches)| {
                let rows: Vec<_> = rows.iter().map(|&row| source.row(row)).collect();
                let coordinates = self.projection.apply(self.projection.tiles(), &rows, scratch);
                let stride = coordinates.len() / rows.len();
                for (index, sketch) in sketches.chunks_mut(axis_count + 1).enumerate() {
                    let (squared_norm, coordinates) = (
                        compute_squared_norm(rows[index]),
                        &coordinates[index * stride..][..axis_count],
                    );
                    sketch[..axis_count].copy_from_slice(coordinates);
                    // Rounded up, so that cancellation never underestimates the residual norm.
                    sketch[axis_count] = ((squared_norm - compute_squared_norm(coordinates))
                        .max(T::zero())
                        + squared_norm * rounding_bound)
                        .sqrt();
                    squared_norms[index] = squared_norm - squared_norm * rounding_bound;
                }
            },
        );
        let projected = (axis_count > 0).then(|| Matrix::new(projected, axis_count + 1));
        Ok(Sketches { source, rows, data: Arc::new(SketchData { squared_norms, projected }) })
    }
}

impl<T: Scalar> SketchData<T> {
    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.squared_norms[..])
            + self.projected.as_ref().map_or(0, |projected| size_of_val(projected.values()))
    }
}

impl<T: Scalar> Sketches<'_, T> {
    pub fn sketch_len(&self) -> usize {
        self.data.projected.as_ref().unwrap_or(self.source).width()
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> &[T] {
        self.data
            .projected
            .as_ref()
            .map_or_else(|| self.row(index), |projected| projected.row(index))
    }

    /// The source row of the sketch at `index`.
    #[inline(always)]
    pub fn row(&self, index: u32) -> &[T] {
        self.source.row(self.rows[index as usize])
    }

    pub fn squared_norm(&self, index: u32) -> T {
        self.data.squared_norms[index as usize]
    }

    /// The norm of the component orthogonal to the axes, or 0 if there are no axes.
    pub fn residual_norm(&self, index: u32) -> T {
        self.data
            .projected
            .as_ref()
            .map_or(T::zero(), |projected| projected.row(index)[projected.width() - 1])
    }

    /// The indices of all sketches, in ascending order.
    pub fn indices(&self) -> Vec<u32> {
        (0..self.rows.len() as u32).collect()
    }
}
