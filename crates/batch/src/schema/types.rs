//! Predicates and sizes of Arrow data types.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType};

/// Casts `array`, and fails if a value does not fit. A time without a zone is taken as UTC.
pub(crate) fn cast_strictly(
    array: &ArrayRef,
    data_type: &DataType,
) -> Result<ArrayRef, ArrowError> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    match data_type {
        _ if array.data_type() == data_type => Ok(array.clone()),
        // Arrow would need the time zone database even for `UTC`.
        DataType::Timestamp(unit, Some(_)) => {
            let times = cast_with_options(array, &DataType::Timestamp(*unit, None), &options)?;
            Ok(make_array(times.to_data().into_builder().data_type(data_type.clone()).build()?))
        }
        _ => cast_with_options(array, data_type, &options),
    }
}

/// The type of a list's items.
pub(crate) fn get_item_type(data_type: &DataType) -> Option<&DataType> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => Some(item.data_type()),
        ListView(item) | LargeListView(item) => Some(item.data_type()),
        _ => None,
    }
}

/// Whether this is Spark ML's vector, which is dense or sparse from row to row.
pub(crate) fn is_spark_vector(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    fields.iter().map(|field| field.name()).eq(["type", "size", "indices", "values"])
        && is_vector(fields[3].data_type())
}

/// Whether this is a list of numbers, or of such lists.
pub(crate) fn is_vector(data_type: &DataType) -> bool {
    is_spark_vector(data_type)
        || get_item_type(data_type).is_some_and(|item| item.is_numeric() || is_vector(item))
}

/// Whether `f32` holds every value of this type exactly.
pub(crate) fn fits_f32(data_type: &DataType) -> bool {
    use DataType::{Boolean, Float16, Float32, Int8, Int16, UInt8, UInt16};
    matches!(data_type, Boolean | Float16 | Float32 | Int8 | Int16 | UInt8 | UInt16)
        || get_item_type(data_type).is_some_and(fits_f32)
}

/// Estimates the bytes in the rows of `arrays`, excluding the buffers they were sliced from.
pub(crate) fn count_array_bytes(arrays: &[ArrayRef]) -> usize {
    let count_bytes = |array: &ArrayRef| {
        if let Some(size) = array.data_type().primitive_width() {
            return size * array.len();
        }
        let count_list_bytes = |values: &ArrayRef, start: usize, end: usize| {
            8 * array.len() + count_array_bytes(&[values.slice(start, end - start)])
        };
        match array.data_type() {
            DataType::List(_) => {
                let (list, last) = (array.as_list::<i32>(), array.len());
                count_list_bytes(
                    list.values(),
                    list.offsets()[0] as usize,
                    list.offsets()[last] as usize,
                )
            }
            DataType::LargeList(_) => {
                let (list, last) = (array.as_list::<i64>(), array.len());
                count_list_bytes(
                    list.values(),
                    list.offsets()[0] as usize,
                    list.offsets()[last] as usize,
                )
            }
            DataType::Struct(_) => count_array_bytes(array.as_struct().columns()),
            DataType::Dictionary(..) => 8 * array.len(),
            DataType::Utf8View => {
                16 * array.len() + array.as_string_view().total_buffer_bytes_used()
            }
            _ => array.to_data().get_slice_memory_size().unwrap_or(0),
        }
    };
    arrays.iter().map(count_bytes).sum()
}
