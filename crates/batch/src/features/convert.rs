//! Converts an Arrow column of any numeric layout to row-major floats.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, LargeListArray};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use num_traits::{AsPrimitive, Float};

use super::strings::{is_string, parse_cell, to_string_views};
use crate::buffer_pool::BufferPool;
use crate::error::{CellError, FileError};
use crate::schema::types::{get_item_type, is_spark_vector};

/// `f32` or `f64`.
pub(super) trait FeatureValue: ArrowNativeType + Float {
    type Arrow: ArrowPrimitiveType<Native = Self>;

    fn from_primitive(value: impl AsPrimitive<f32> + AsPrimitive<f64>) -> Self;
}

impl FeatureValue for f32 {
    type Arrow = Float32Type;

    fn from_primitive(value: impl AsPrimitive<f32> + AsPrimitive<f64>) -> Self {
        value.as_()
    }
}

impl FeatureValue for f64 {
    type Arrow = Float64Type;

    fn from_primitive(value: impl AsPrimitive<f32> + AsPrimitive<f64>) -> Self {
        value.as_()
    }
}

/// Returns the number of values in the first non-empty vector of `array`; 1 for scalars.
pub(super) fn find_vector_length(array: &ArrayRef) -> Result<Option<usize>, FileError> {
    if is_spark_vector(array.data_type()) {
        let spark = SparkVectors::new(array)?;
        return Ok((0..array.len()).find(|&row| array.is_valid(row)).map(|row| spark.length(row)));
    }
    let Some(lists) = to_large_lists(array)? else {
        let data_type = array.data_type();
        return Ok((data_type.is_numeric() || is_string(data_type)).then_some(1));
    };
    let Some(first) = lists.iter().flatten().find(|items| !items.is_empty()) else {
        return Ok(None);
    };
    Ok(find_vector_length(&first)?.map(|item_length| item_length * first.len()))
}

/// Converts one feature. A null becomes `fill_value`, as does each item of a null or empty vector.
pub(super) struct Converter<'a, T> {
    pub name: &'a str,
    pub fill_value: T,
    pub pool: &'a BufferPool,
}

impl<T: FeatureValue> Converter<'_, T> {
    /// Returns values of shape (array.len(), length). The rows in `parent_nulls` count as null.
    ///
    /// # Errors
    ///
    /// If a cell does not hold `length` numbers.
    pub fn convert_rows(
        &self,
        array: &ArrayRef,
        parent_nulls: Option<&NullBuffer>,
        length: usize,
    ) -> Result<ScalarBuffer<T>, FileError> {
        let values = match array.data_type() {
            DataType::FixedSizeList(_, items) if *items as usize == length => {
                self.convert_rows(array.as_fixed_size_list().values(), None, 1)?
            }
            data_type if is_spark_vector(data_type) => self.convert_spark_vectors(array, length)?,
            data_type if is_string(data_type) => self.parse_strings(array, length)?,
            DataType::Null => vec![self.fill_value; array.len() * length].into(),
            _ => match to_large_lists(array)? {
                Some(lists) => self.convert_lists(&lists, length)?,
                None => convert_scalars(array, self.pool)?,
            },
        };
        if values.len() != array.len() * length {
            return Err(FileError::cell(
                0,
                self.name,
                CellError::Length { expected: length, actual: 1 },
            ));
        }
        let nulls = NullBuffer::union(parent_nulls, array.logical_nulls().as_ref());
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return Ok(values) };
        let mut values = values.to_vec();
        for row in (!nulls.inner()).set_indices() {
            values[row * length..][..length].fill(self.fill_value);
        }
        Ok(values.into())
    }

    fn parse_strings(&self, array: &ArrayRef, length: usize) -> Result<ScalarBuffer<T>, FileError> {
        let (mut values, mut cell) = (Vec::new(), Vec::new());
        for (row, text) in to_string_views(array)?.iter().enumerate() {
            let to_error = |cause| FileError::cell(row, self.name, cause);
            cell.clear();
            parse_cell(text.unwrap_or_default(), length == 1, &mut cell).map_err(to_error)?;
            match cell.len() {
                0 => values.resize(values.len() + length, self.fill_value),
                actual if actual == length => {
                    values.extend(cell.iter().map(|&value| T::from_primitive(value)))
                }
                actual => return Err(to_error(CellError::Length { expected: length, actual })),
            }
        }
        Ok(values.into())
    }

    fn convert_lists(
        &self,
        lists: &LargeListArray,
        length: usize,
    ) -> Result<ScalarBuffer<T>, FileError> {
        let offsets = lists.value_offsets();
        let first = offsets[0] as usize;
        let items = slice_items(lists);
        let item_length = find_vector_length(&items)?.unwrap_or(1);
        let values = self.convert_rows(&items, None, item_length).map_err(|mut error| {
            if let FileError::Cell { row, .. } = &mut error {
                *row = offsets.partition_point(|&offset| offset as usize <= first + *row) - 1;
            }
            error
        })?;
        let value_range = |row: usize| {
            (offsets[row] as usize - first) * item_length
                ..(offsets[row + 1] as usize - first) * item_length
        };
        if (0..lists.len()).all(|row| value_range(row).len() == length) {
            return Ok(values);
        }
        let mut padded = Vec::with_capacity(lists.len() * length);
        for row in 0..lists.len() {
            match value_range(row).len() {
                actual if actual == length => padded.extend_from_slice(&values[value_range(row)]),
                actual if actual == 0 || lists.is_null(row) => {
                    padded.resize(padded.len() + length, self.fill_value)
                }
                actual => {
                    return Err(FileError::cell(
                        row,
                        self.name,
                        CellError::Length { expected: length, actual },
                    ));
                }
            }
        }
        Ok(padded.into())
    }

    fn convert_spark_vectors(
        &self,
        array: &ArrayRef,
        length: usize,
    ) -> Result<ScalarBuffer<T>, FileError> {
        let mut dense = vec![T::zero(); array.len() * length];
        self.visit_spark_entries(array, length, |row, column, value| {
            dense[row * length + column] = dense[row * length + column] + value;
        })?;
        Ok(dense.into())
    }

    /// Calls `visit` with the row, the column and the value of each entry of the Spark vectors in
    /// `array` that are not null. A sparse vector's columns can repeat, and need not ascend.
    ///
    /// # Errors
    ///
    /// If a vector has another size than `length`, or is malformed.
    pub fn visit_spark_entries(
        &self,
        array: &ArrayRef,
        length: usize,
        mut visit: impl FnMut(usize, usize, T),
    ) -> Result<(), FileError> {
        let spark = SparkVectors::new(array)?;
        let values = self.convert_rows(&slice_items(&spark.values), None, 1)?;
        let indices = convert_scalars::<f64>(&slice_items(&spark.indices), self.pool)?;
        for row in (0..array.len()).filter(|&row| array.is_valid(row)) {
            let to_error = |cause| FileError::cell(row, self.name, cause);
            let (values, indices) = (
                &values[get_item_range(&spark.values, row)],
                &indices[get_item_range(&spark.indices, row)],
            );
            if spark.length(row) != length {
                return Err(to_error(CellError::Length {
                    expected: length,
                    actual: spark.length(row),
                }));
            } else if !spark.is_sparse(row) {
                values.iter().enumerate().for_each(|(column, &value)| visit(row, column, value));
            } else if indices.len() == values.len()
                && indices.iter().all(|index| (0.0..length as f64).contains(index))
            {
                indices.iter().zip(values).for_each(|(&index, &x)| visit(row, index as usize, x));
            } else {
                return Err(to_error(CellError::Sparse));
            }
        }
        Ok(())
    }
}

/// The mean number of values in the Spark vectors of `array`, if any of them is sparse.
pub(super) fn count_sparse_entries(array: &ArrayRef) -> Result<Option<usize>, FileError> {
    let spark = SparkVectors::new(array)?;
    let is_sparse = (0..array.len()).any(|row| array.is_valid(row) && spark.is_sparse(row));
    Ok(is_sparse.then(|| slice_items(&spark.values).len().div_ceil(array.len())))
}

/// The slots of nulls are converted too, whatever they hold.
fn convert_scalars<T: FeatureValue>(
    array: &ArrayRef,
    pool: &BufferPool,
) -> Result<ScalarBuffer<T>, FileError> {
    if let Some(floats) = array.as_primitive_opt::<T::Arrow>() {
        return Ok(floats.values().clone());
    }
    // Arrow's cast checks each value, and so runs several times slower than these loops.
    macro_rules! convert {
        ($($data_type:ty),*) => {$(
            if let Some(array) = array.as_primitive_opt::<$data_type>() {
                return Ok(map_values(array.values(), pool, T::from_primitive));
            }
        )*};
    }
    convert!(Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type);
    convert!(UInt8Type, UInt16Type, UInt32Type, UInt64Type);
    if let Some(halves) = array.as_primitive_opt::<Float16Type>() {
        return Ok(map_values(halves.values(), pool, |value| T::from_primitive(value.to_f32())));
    }
    Ok(cast(array, &T::Arrow::DATA_TYPE)?.as_primitive::<T::Arrow>().values().clone())
}

fn map_values<S: Copy, T: FeatureValue>(
    values: &[S],
    pool: &BufferPool,
    convert: impl Fn(S) -> T,
) -> ScalarBuffer<T> {
    let mut converted = pool.allocate(values.len());
    converted.extend(values.iter().map(|&value| convert(value)));
    pool.share(converted)
}

/// Returns the items of the rows of `lists`, without those that a slice has cut off.
pub(super) fn slice_items(lists: &LargeListArray) -> ArrayRef {
    let offsets = lists.value_offsets();
    lists.values().slice(offsets[0] as usize, (offsets[lists.len()] - offsets[0]) as usize)
}

/// Converts any list type to one that shares its items. Returns `None` for other types.
pub(super) fn to_large_lists(array: &ArrayRef) -> Result<Option<LargeListArray>, FileError> {
    let Some(item) = get_item_type(array.data_type()) else { return Ok(None) };
    Ok(Some(cast(array, &DataType::new_large_list(item.clone(), true))?.as_list().clone()))
}

/// The indices of the items of `row` in the result of [`slice_items`].
fn get_item_range(lists: &LargeListArray, row: usize) -> Range<usize> {
    let offsets = lists.value_offsets();
    (offsets[row] - offsets[0]) as usize..(offsets[row + 1] - offsets[0]) as usize
}

/// The fields of Spark ML's `VectorUDT`.
struct SparkVectors {
    /// 0 for a sparse vector, and 1 for a dense one.
    type_codes: ScalarBuffer<f64>,
    sizes: ScalarBuffer<f64>,
    indices: LargeListArray,
    values: LargeListArray,
}

impl SparkVectors {
    fn new(array: &ArrayRef) -> Result<Self, FileError> {
        let fields = array.as_struct().columns();
        let to_lists = |field| {
            let reason = "the indices and values of a Spark vector must be lists";
            to_large_lists(field)?.ok_or_else(|| FileError::Content(reason.into()))
        };
        let (indices, values) = (to_lists(&fields[2])?, to_lists(&fields[3])?);
        let pool = BufferPool::default();
        Ok(Self {
            type_codes: convert_scalars(&fields[0], &pool)?,
            sizes: convert_scalars(&fields[1], &pool)?,
            indices,
            values,
        })
    }

    fn is_sparse(&self, row: usize) -> bool {
        self.type_codes[row] == 0.0
    }

    fn length(&self, row: usize) -> usize {
        if self.is_sparse(row) {
            self.sizes[row] as usize
        } else {
            get_item_range(&self.values, row).len()
        }
    }
}
