//! A distance matrix in memory, whose blank cells are filled from their mirror images.

use isofold_engine::{Error as EngineError, Rows, Values};
use num_traits::Float;

/// The side of the blocks in which a matrix is mirrored. Two of them fit the L1 cache.
const BLOCK_SIDE: usize = 32;

/// Infinity is an unknown distance.
pub(super) struct DistanceMatrix {
    column_count: usize,
    row_count: usize,
    /// A scan has one precision, so one of these stays empty.
    f32_values: Vec<f32>,
    f64_values: Vec<f64>,
}

impl DistanceMatrix {
    pub fn new(column_count: usize) -> Self {
        Self { column_count, row_count: 0, f32_values: Vec::new(), f64_values: Vec::new() }
    }

    /// Appends `rows`. Once there are too many for a square, they are only counted.
    pub fn push(&mut self, rows: Rows) {
        self.row_count += rows.len();
        match rows.values() {
            _ if self.row_count > self.column_count => {}
            Values::F32(values) => self.f32_values.extend_from_slice(values),
            Values::F64(values) => self.f64_values.extend_from_slice(values),
        }
    }

    /// Sets each unknown cell to its mirror image, or to 0 on the diagonal. Returns the row and
    /// column of the first pair that is unknown on both sides.
    ///
    /// # Errors
    ///
    /// [`EngineError::NotSquare`] if rows are lacking or in excess.
    pub fn complete(&mut self) -> Result<Option<(usize, usize)>, EngineError> {
        let side = self.column_count;
        if self.row_count != side {
            return Err(EngineError::NotSquare { rows: self.row_count, columns: side });
        }
        let index =
            mirror_cells(&mut self.f32_values, side).or(mirror_cells(&mut self.f64_values, side));
        Ok(index.map(|index| (index / side, index % side)))
    }

    pub fn rows(&self) -> Result<Rows<'_>, EngineError> {
        match self.f64_values.is_empty() {
            true => Rows::new(&self.f32_values[..], self.column_count),
            false => Rows::new(&self.f64_values[..], self.column_count),
        }
    }

    pub fn memory_bytes(&self) -> u64 {
        (size_of_val(&self.f32_values[..]) + size_of_val(&self.f64_values[..])) as u64
    }
}

/// Returns the index of the first cell that stays unknown.
fn mirror_cells<T: Float>(values: &mut [T], side: usize) -> Option<usize> {
    let find_unknown = |values: &[T]| values.iter().position(|value| value.is_infinite());
    find_unknown(values)?;
    for first_row in (0..side).step_by(BLOCK_SIDE) {
        for first_column in (0..side).step_by(BLOCK_SIDE) {
            for row in first_row..side.min(first_row + BLOCK_SIDE) {
                for column in first_column..side.min(first_column + BLOCK_SIDE) {
                    if values[row * side + column].is_infinite() {
                        values[row * side + column] =
                            if row == column { T::zero() } else { values[column * side + row] };
                    }
                }
            }
        }
    }
    find_unknown(values)
}
