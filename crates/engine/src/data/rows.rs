//! Borrowed input rows.

use std::ops::Range;

use isofold_core::Real;

use super::sparse_layout::SparseLayout;
use crate::error::{Error, Result};

/// A slice of either precision. Equal values give equal results in both.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

impl<'a> From<&'a [f32]> for Values<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::F32(values)
    }
}

impl<'a> From<&'a [f64]> for Values<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::F64(values)
    }
}

/// Evaluates `$body` with the slice inside a [`Values`] of either precision.
macro_rules! with_values {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::data::Values::F32($slice) => $body,
            $crate::data::Values::F64($slice) => $body,
        }
    };
}
pub(crate) use with_values;

/// A borrowed matrix of shape `(len, width)`: dense and row-major, or sparse.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    values: Values<'a>,
    feature_count: usize,
    layout: Option<SparseLayout<'a>>,
}

impl<'a> Rows<'a> {
    /// Views a slice of `f32` or `f64` as rows of `feature_count` values.
    ///
    /// # Errors
    /// [`Error::Shape`] if `feature_count` is 0 or does not divide the length of `values`.
    pub fn new<V>(values: &'a [V], feature_count: usize) -> Result<Self>
    where
        &'a [V]: Into<Values<'a>>,
    {
        if feature_count == 0 || !values.len().is_multiple_of(feature_count) {
            return Err(Error::Shape { value_count: values.len(), feature_count });
        }
        Ok(Self { values: values.into(), feature_count, layout: None })
    }

    /// Views a matrix in compressed sparse row (CSR) format. Row `i` has the entries at
    /// `offsets[i]..offsets[i + 1]` of `columns` and `values`. An absent cell is 0, or an unknown
    /// distance for [`Metric::Precomputed`](crate::Metric::Precomputed).
    ///
    /// # Errors
    /// [`Error::Shape`] if `feature_count` is 0, and [`Error::SparseLayout`] unless the offsets
    /// ascend, and the columns of each row strictly ascend below `feature_count`.
    pub fn new_sparse<V>(
        offsets: &'a [usize],
        columns: &'a [u32],
        values: &'a [V],
        feature_count: usize,
    ) -> Result<Self>
    where
        &'a [V]: Into<Values<'a>>,
    {
        if feature_count == 0 {
            return Err(Error::Shape { value_count: values.len(), feature_count });
        }
        if columns.len() != values.len() {
            let reason = format!("there are {} columns for {} values", columns.len(), values.len());
            return Err(Error::SparseLayout { reason });
        }
        let layout = SparseLayout::from_csr(offsets, columns, feature_count)?;
        Ok(Self { values: values.into(), feature_count, layout: Some(layout) })
    }

    /// `feature_count` must be positive and divide the length of `values`.
    pub(crate) fn new_unchecked(values: Values<'a>, feature_count: usize) -> Self {
        Self { values, feature_count, layout: None }
    }

    pub(super) fn with_layout(self, layout: Option<SparseLayout<'a>>) -> Self {
        Self { layout, ..self }
    }

    pub(super) fn layout(self) -> Option<SparseLayout<'a>> {
        self.layout
    }

    /// Whether only some cells of each row are stored.
    pub fn is_sparse(self) -> bool {
        self.layout.is_some()
    }

    /// All values of dense rows, in row-major order. For sparse rows it is the whole array that
    /// their entries index; [`Self::iter_entries`] and [`Self::get`] read both kinds.
    pub fn values(self) -> Values<'a> {
        self.values
    }

    /// The number of values in each row.
    pub fn width(self) -> usize {
        self.feature_count
    }

    /// The number of rows.
    pub fn len(self) -> usize {
        match self.layout {
            Some(layout) => layout.starts.len(),
            None => with_values!(self.values, values => values.len() / self.feature_count),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The rows in `range`.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        if let Some(layout) = self.layout {
            return self.with_layout(Some(layout.slice(range)));
        }
        let range = range.start * self.feature_count..range.end * self.feature_count;
        Self { values: with_values!(self.values, values => values[range].into()), ..self }
    }

    /// The value of one cell; 0 if it is absent.
    #[inline]
    pub fn get(self, row: usize, column: usize) -> f64 {
        self.find_stored(row, column).unwrap_or_default()
    }

    /// The value of one cell, unless it is absent.
    #[inline]
    pub(crate) fn find_stored(self, row: usize, column: usize) -> Option<f64> {
        let index = match self.layout {
            Some(layout) => layout.find_entry(row, column)?,
            None => row * self.feature_count + column,
        };
        Some(with_values!(self.values, values => values[index].as_f64()))
    }

    /// The column and the value of each stored cell of `row`, by ascending column.
    #[inline]
    pub fn iter_entries(self, row: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone {
        let start = row * self.feature_count;
        let range = self.layout.map_or(start..start + self.feature_count, |x| x.get_range(row));
        range.map(move |index| {
            let column = match self.layout {
                Some(layout) => layout.columns[index] as usize,
                None => index - start,
            };
            (column, with_values!(self.values, values => values[index].as_f64()))
        })
    }

    /// The number of stored cells.
    pub fn count_entries(self) -> usize {
        match self.layout {
            Some(layout) => (0..self.len()).map(|row| layout.get_range(row).len()).sum(),
            None => self.len() * self.feature_count,
        }
    }

    /// Whether `f32` holds every stored value exactly.
    pub(crate) fn fits_f32(self) -> bool {
        let is_exact = |(_, value): (usize, f64)| f64::from(value as f32) == value;
        (0..self.len()).all(|row| self.iter_entries(row).all(is_exact))
    }

    /// Splits the rows into chunks of at most `chunk_len`, each with the index of its first row.
    pub(crate) fn chunks(self, chunk_len: usize) -> impl Iterator<Item = (usize, Self)> {
        let starts = (0..self.len()).step_by(chunk_len);
        starts.map(move |start| (start, self.slice(start..self.len().min(start + chunk_len))))
    }

    /// `0..len`.
    pub(crate) fn row_indices(self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }
}
