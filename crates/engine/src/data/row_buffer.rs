//! Owned rows of either precision.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use isofold_core::Real;

use super::buffer::{Buffer, touch_pages};
use super::rows::{Rows, Values, with_values};
use super::sparse_layout::OwnedLayout;
use crate::error::{Error, Result};

/// Owned rows, of `f32` until it is given an `f64` row. It is sparse if its first rows are.
#[derive(Clone)]
pub struct RowBuffer {
    values: OwnedValues,
    feature_count: usize,
    layout: Option<OwnedLayout>,
}

#[derive(Clone)]
enum OwnedValues {
    F32(Storage<f32>),
    F64(Storage<f64>),
}

impl RowBuffer {
    /// An empty buffer for rows of `feature_count` values, or of 1 if that is 0.
    pub fn new(feature_count: usize) -> Self {
        Self::with_capacity(feature_count, 0)
    }

    /// An empty buffer that allocates `row_count` rows at its first write, and grows beyond them.
    pub fn with_capacity(feature_count: usize, row_count: usize) -> Self {
        let storage = Storage::with_capacity(row_count.saturating_mul(feature_count));
        Self {
            values: OwnedValues::F32(storage),
            feature_count: feature_count.max(1),
            layout: None,
        }
    }

    /// Wraps `values`, such as a `Vec` or an Arrow buffer, without copying them.
    ///
    /// # Errors
    /// [`Error::Shape`] if `feature_count` is 0 or does not divide the number of values.
    pub fn from_f32(
        values: impl AsRef<[f32]> + Send + Sync + 'static,
        feature_count: usize,
    ) -> Result<Self> {
        Rows::new(values.as_ref(), feature_count)?;
        Ok(Self {
            values: OwnedValues::F32(Storage::Shared(Arc::new(values))),
            feature_count,
            layout: None,
        })
    }

    /// The same as [`Self::from_f32`], in double precision.
    ///
    /// # Errors
    /// [`Error::Shape`] if `feature_count` is 0 or does not divide the number of values.
    pub fn from_f64(
        values: impl AsRef<[f64]> + Send + Sync + 'static,
        feature_count: usize,
    ) -> Result<Self> {
        Rows::new(values.as_ref(), feature_count)?;
        Ok(Self {
            values: OwnedValues::F64(Storage::Shared(Arc::new(values))),
            feature_count,
            layout: None,
        })
    }

    /// Copies `rows`, sparse or not, to dense rows in which each absent cell is `absent_value`.
    ///
    /// # Errors
    /// [`Error::Io`] if allocation fails.
    pub fn expand(rows: Rows, absent_value: f64) -> Result<Self> {
        let mut buffer = Self::with_capacity(rows.width(), rows.len());
        let mut cells = vec![absent_value; rows.width()];
        for row in 0..rows.len() {
            rows.iter_entries(row).for_each(|(column, value)| cells[column] = value);
            buffer.write_in_precision(row * rows.width(), &cells, rows.values())?;
            rows.iter_entries(row).for_each(|(column, _)| cells[column] = absent_value);
        }
        Ok(buffer)
    }

    /// Copies the cells of `rows` that differ from `absent_value` to sparse rows.
    ///
    /// # Errors
    /// [`Error::Io`] if allocation fails.
    pub fn compress(rows: Rows, absent_value: f64) -> Result<Self> {
        let (mut buffer, mut layout) = (Self::new(rows.width()), OwnedLayout::default());
        for row in 0..rows.len() {
            let entries = rows.iter_entries(row).filter(|&(_, value)| value != absent_value);
            let (columns, values): (Vec<_>, Vec<_>) =
                entries.map(|(column, value)| (column as u32, value)).unzip();
            buffer.write_in_precision(layout.write_row(row, &columns), &values, rows.values())?;
        }
        Ok(Self { layout: Some(layout), ..buffer })
    }

    /// Writes `values` from the index `start`, in the precision of `original`.
    fn write_in_precision(&mut self, start: usize, values: &[f64], original: Values) -> Result<()> {
        match (&mut self.values, original) {
            (OwnedValues::F32(storage), Values::F32(_)) => {
                storage.write_at(start, values.iter().map(|&value| value as f32))
            }
            _ => self.write_values(start, values.into()),
        }
    }

    /// A view of the rows.
    pub fn rows(&self) -> Rows<'_> {
        let values = match &self.values {
            OwnedValues::F32(storage) => Values::F32(storage.as_slice()),
            OwnedValues::F64(storage) => Values::F64(storage.as_slice()),
        };
        Rows::new_unchecked(values, self.feature_count)
            .with_layout(self.layout.as_ref().map(OwnedLayout::as_layout))
    }

    /// The size of the rows.
    pub fn memory_bytes(&self) -> usize {
        with_values!(self.rows().values(), values => size_of_val(values))
            + self.layout.as_ref().map_or(0, OwnedLayout::memory_bytes)
    }

    /// Appends `rows`. If only one of them and the buffer is sparse, an absent cell equals 0.
    ///
    /// # Errors
    /// [`Error::FeatureCount`] if `rows` has another width, and [`Error::Io`] if allocation fails.
    pub fn push(&mut self, rows: Rows) -> Result<()> {
        self.write_at(self.rows().len(), rows)
    }

    /// Removes every row, and keeps the allocation.
    pub fn clear(&mut self) {
        self.layout = None;
        match &mut self.values {
            OwnedValues::F32(storage) => storage.clear(),
            OwnedValues::F64(storage) => storage.clear(),
        }
    }

    /// Overwrites or appends rows from `row_index`, which is at most the number of rows.
    pub(crate) fn write_at(&mut self, row_index: usize, rows: Rows) -> Result<()> {
        if rows.width() != self.feature_count {
            return Err(Error::FeatureCount { expected: self.feature_count, actual: rows.width() });
        }
        if rows.is_sparse() && self.layout.is_none() && self.rows().is_empty() {
            // The capacity was that of dense rows.
            *self = Self { layout: Some(OwnedLayout::default()), ..Self::new(self.feature_count) };
        }
        let Some(source) = rows.layout() else {
            return match self.layout {
                None => self.write_values(row_index * self.feature_count, rows.values()),
                Some(_) => self.write_at(row_index, Self::compress(rows, 0.0)?.rows()),
            };
        };
        for row in 0..rows.len() {
            let Some(layout) = &mut self.layout else {
                return self.write_at(row_index, Self::expand(rows, 0.0)?.rows());
            };
            let range = source.get_range(row);
            let start = layout.write_row(row_index + row, &source.columns[range.clone()]);
            self.write_values(start, with_values!(rows.values(), values => values[range].into()))?;
        }
        if self.layout.as_ref().is_some_and(OwnedLayout::needs_compaction) {
            let mut compacted = Self::new(self.feature_count);
            compacted.push(self.rows())?;
            *self = compacted;
        }
        Ok(())
    }

    /// Overwrites or appends `values` from the index `start`.
    fn write_values(&mut self, start: usize, values: Values) -> Result<()> {
        match (&mut self.values, values) {
            (OwnedValues::F32(storage), Values::F32(values)) => {
                storage.write_at(start, values.iter().copied())
            }
            (OwnedValues::F64(storage), values) => {
                with_values!(values, values => storage.write_at(start, values.iter().map(|x| x.as_f64())))
            }
            (OwnedValues::F32(storage), Values::F64(_)) => {
                let mut widened = Storage::with_capacity(storage.capacity());
                widened.write_at(0, storage.as_slice().iter().map(|x| x.as_f64()))?;
                self.values = OwnedValues::F64(widened);
                self.write_values(start, values)
            }
        }
    }
}

impl fmt::Debug for RowBuffer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.rows().fmt(formatter)
    }
}

enum Storage<T> {
    /// The first `len` values of `buffer`, which gets `capacity` values at the first write.
    Owned { buffer: Buffer<T>, len: usize, capacity: usize },
    /// The caller's values, which are copied at the first write.
    Shared(Arc<dyn AsRef<[T]> + Send + Sync>),
}

impl<T: Pod> Storage<T> {
    fn with_capacity(capacity: usize) -> Self {
        Self::Owned { buffer: Buffer::Heap(Vec::new()), len: 0, capacity }
    }

    fn from_slice(values: &[T]) -> Self {
        Self::Owned { buffer: Buffer::Heap(values.to_vec()), len: values.len(), capacity: 0 }
    }

    fn capacity(&self) -> usize {
        if let Self::Owned { capacity, .. } = self { *capacity } else { 0 }
    }

    fn as_slice(&self) -> &[T] {
        match self {
            Self::Owned { buffer, len, .. } => &buffer[..*len],
            Self::Shared(values) => (**values).as_ref(),
        }
    }

    fn clear(&mut self) {
        match self {
            Self::Owned { len, .. } => *len = 0,
            Self::Shared(_) => *self = Self::with_capacity(0),
        }
    }

    fn write_at(&mut self, start: usize, values: impl ExactSizeIterator<Item = T>) -> Result<()> {
        let Self::Owned { buffer, len, capacity } = self else {
            *self = Self::from_slice(self.as_slice());
            return self.write_at(start, values);
        };
        let end = start + values.len();
        match buffer {
            _ if end <= buffer.len() => {}
            _ if end <= *capacity => {
                *buffer = Buffer::zeroed(*capacity)?;
                touch_pages(bytemuck::cast_slice_mut(buffer));
            }
            // `realloc` can extend a large block without a second copy of it.
            Buffer::Heap(heap) => heap.resize(end, T::zeroed()),
            _ => {
                let mut heap = Vec::with_capacity(end);
                heap.extend_from_slice(buffer);
                heap.resize(end, T::zeroed());
                *buffer = Buffer::Heap(heap);
            }
        }
        buffer[start..end].iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        *len = end.max(*len);
        Ok(())
    }
}

impl<T: Pod> Clone for Storage<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Owned { .. } => Self::from_slice(self.as_slice()),
            Self::Shared(values) => Self::Shared(Arc::clone(values)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn row_buffer_keeps_its_values_through_growth_and_widening() {
        let doubles: Vec<_> = (0..300_000).map(f64::from).collect();
        let singles: Vec<_> = doubles.iter().map(|&x| x as f32).collect();
        let shared = RowBuffer::from_f32(singles[..50_000].to_vec(), 2).unwrap();
        let empty = [0, 10, 50_000, 500_000].map(|capacity| RowBuffer::with_capacity(2, capacity));
        for mut buffer in empty.into_iter().chain([shared]) {
            for start in (2 * buffer.rows().len()..300_000).step_by(50_000) {
                let rows = match start {
                    150_000 => Rows::new(&doubles[start..][..50_000], 2),
                    _ => Rows::new(&singles[start..][..50_000], 2),
                };
                buffer.push(rows.unwrap()).unwrap();
            }
            assert!(matches!(buffer.rows().values(), Values::F64(values) if values == doubles));
        }
    }

    #[test]
    fn row_buffer_rejects_rows_of_another_width() {
        let result = RowBuffer::new(3).push(Rows::new(&[1.0_f32, 2.0][..], 2).unwrap());
        assert!(matches!(result, Err(Error::FeatureCount { expected: 3, actual: 2 })));
    }
}
