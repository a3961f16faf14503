//! Projects wide rows onto their principal axes, so that their codes are shorter.

use std::ops::Range;

use rayon::prelude::*;

use super::codes::Codes;
use crate::data::{Buffer, Matrix};
use crate::error::Result;
use crate::neighbors::principal_axes::compute_principal_axes;
use crate::sections::{SectionReader, SectionWriter, tag};
use crate::simd::{PackedMatrix, Scalar};

/// Narrower rows are scanned about as fast as they are projected and reranked.
const MIN_FEATURE_COUNT: usize = 512;
/// Axes that explain less of the variance would leave too many rows to rerank, and more would
/// cost more to scan than they save.
const VARIANCE_FRACTIONS: Range<f64> = 0.75..0.95;
/// Keeps the output of one task in the cache.
const ROWS_PER_TASK: usize = 96;

/// Turns rows into codes, of the rows themselves or of their coordinates on some axes.
pub struct Encoder<T> {
    /// Row-major, of shape `(axis_count, feature_count)`. Empty if rows are not projected.
    axes: Vec<T>,
    projection: PackedMatrix<T>,
    feature_count: usize,
}

impl<T: Scalar> Encoder<T> {
    pub fn new(axes: Vec<T>, feature_count: usize) -> Self {
        let projection = PackedMatrix::products_with(feature_count, axes.chunks(feature_count));
        Self { axes, projection, feature_count }
    }

    /// An encoder that projects, if few axes hold most of the variance of `points`.
    pub fn fit_projection(points: &Matrix<T>) -> Option<Self> {
        let axes = (points.width() >= MIN_FEATURE_COUNT)
            .then(|| compute_principal_axes(points, &points.row_indices(), VARIANCE_FRACTIONS))?;
        (!axes.is_empty()).then(|| Self::new(axes, points.width()))
    }

    pub fn is_projecting(&self) -> bool {
        !self.axes.is_empty()
    }

    /// The number of components in a code.
    pub fn output_len(&self) -> usize {
        if self.is_projecting() { self.axes.len() / self.feature_count } else { self.feature_count }
    }

    /// The coordinates of the rows at `row_indices`, or `None` if rows are not projected.
    pub fn project(&self, matrix: &Matrix<T>, row_indices: &[u32]) -> Result<Option<Matrix<T>>> {
        if !self.is_projecting() {
            return Ok(None);
        }
        let width = self.output_len();
        let mut values = Buffer::zeroed(row_indices.len() * width)?;
        let tasks =
            values.par_chunks_mut(ROWS_PER_TASK * width).zip(row_indices.par_chunks(ROWS_PER_TASK));
        tasks.for_each_init(Vec::new, |scratch, (output, row_indices)| {
            let rows: Vec<_> = row_indices.iter().map(|&row| matrix.row(row)).collect();
            let coordinates = self.projection.apply(self.projection.tiles(), &rows, scratch);
            let padded_rows = coordinates.chunks(coordinates.len() / rows.len());
            output
                .chunks_mut(width)
                .zip(padded_rows)
                .for_each(|(output, row)| output.copy_from_slice(&row[..width]));
        });
        Ok(Some(Matrix::new(values, width)))
    }

    pub fn encode(&self, matrix: &Matrix<T>, row_indices: &[u32]) -> Result<Codes> {
        match self.project(matrix, row_indices)? {
            Some(projected) => Codes::new(&projected, &projected.row_indices()),
            None => Codes::new(matrix, row_indices),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        2 * size_of_val(&self.axes[..])
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::SKETCH_AXES, &self.axes);
    }

    pub fn read_sections(reader: &SectionReader, feature_count: usize) -> Result<Self> {
        let axes = reader.read_checked(tag::SKETCH_AXES, |axes: &[T]| {
            // An entry of a unit vector is at most 1, give or take rounding.
            axes.len().is_multiple_of(feature_count)
                && axes.len() / feature_count <= feature_count
                && axes.iter().all(|x| x.abs() < T::from_f64(2.0))
        })?;
        Ok(Self::new(axes.to_vec(), feature_count))
    }
}
