//! Parses the numbers and vectors that an Arrow column stores as strings.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringViewArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use crate::cell::{NumberFormat, VectorError, excerpt, is_missing, parse_vector};
use crate::error::{CellError, FileError};

/// Whether `data_type` is a string type, or a dictionary of strings.
pub(super) fn is_string(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, value_type) => value_type.is_string(),
        other => other.is_string(),
    }
}

/// Converts any string type to views, which share its bytes.
pub(crate) fn to_string_views(array: &ArrayRef) -> Result<StringViewArray, FileError> {
    Ok(cast(array, &DataType::Utf8View)?.as_string_view().clone())
}

/// Appends the numbers in `text` to `values`: none if it is a missing-value marker.
///
/// A scalar is never split, so that `1,5` and `(3.20)` are errors.
pub(super) fn parse_cell(
    text: &str,
    is_scalar: bool,
    values: &mut Vec<f64>,
) -> Result<(), CellError> {
    if let Some(value) = NumberFormat::STANDARD.parse(text).filter(|_| is_scalar) {
        values.push(value);
        Ok(())
    } else if is_missing(text) {
        Ok(())
    } else if is_scalar && !text.contains('[') {
        Err(CellError::Text(excerpt(text)))
    } else {
        parse_vector(text, values).map_err(|error| match error {
            VectorError::Elided => CellError::Elided,
            VectorError::Malformed => CellError::Text(excerpt(text)),
        })
    }
}

/// Returns the length of the first non-empty vector in `array`, the strings of column `name`.
pub(super) fn find_string_vector_length(
    array: &ArrayRef,
    name: &str,
) -> Result<Option<usize>, FileError> {
    let mut values = Vec::new();
    for (row, text) in to_string_views(array)?.iter().enumerate() {
        parse_cell(text.unwrap_or_default(), false, &mut values)
            .map_err(|cause| FileError::cell(row, name, cause))?;
        if !values.is_empty() {
            return Ok(Some(values.len()));
        }
    }
    Ok(None)
}
