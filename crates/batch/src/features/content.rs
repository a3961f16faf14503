//! Classifies what a column holds, from its data type and, for strings, from its first values.

use arrow_array::cast::AsArray;
use arrow_cast::cast;
use arrow_schema::DataType;

use super::convert::{slice_items, to_large_lists};
use super::leaf::Leaf;
use super::sample::sample_column;
use super::strings::{is_string, to_string_views};
use crate::cell::{CellType, is_annotated_number};
use crate::error::Result;
use crate::schema::types::{get_item_type, is_vector};
use crate::source::Source;

/// Enough values to measure a fraction of a tenth, and few enough to classify at once.
const SAMPLE_VALUE_COUNT: usize = 256;
/// Strings are numbers if one in this many has a fraction, which codes and labels rarely have.
const MIN_FRACTION_RATIO: usize = 10;
/// Values of this length are keys rather than vectors, and a vector is at least half as long.
const UUID_BYTES: usize = 16;

/// What the cells of a column hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Number,
    Vector,
    /// Booleans, or a dictionary of numbers.
    Category,
    /// Strings such as `90210`, `007` or `+4915112345678`.
    DigitStrings,
    /// Strings such as `52.5, 13.4`, or `1.500` beside `925`.
    FormattedStrings,
    /// Strings such as `0.37 kg` or `acc:0.1`.
    AnnotatedStrings,
    /// Bytes of one length, as NumPy's `tobytes` gives.
    RawBytes,
    /// Numbers inside a type that is no vector, such as a map or a list of structs.
    NestedNumbers,
    /// No value in any row.
    Empty,
    Other,
}

impl Content {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Vector)
    }
}

/// # Errors
///
/// If the first rows of a string column cannot be read.
pub(super) fn classify_column(source: &Source, leaf: &Leaf) -> Result<Content> {
    let column = &source.columns[leaf.column_index];
    Ok(match &leaf.data_type {
        data_type if is_vector(data_type) => Content::Vector,
        // The text reader has classified every cell, and its notes explain the doubtful columns.
        data_type if column.text.unwrap_or_else(|| data_type.is_numeric()) => Content::Number,
        DataType::Null => Content::Empty,
        DataType::Boolean => Content::Category,
        DataType::Dictionary(_, value_type) if value_type.is_numeric() => Content::Category,
        _ if column.text.is_some() || column.is_partition || source.is_streaming() => {
            Content::Other
        }
        data_type if has_strings(data_type) || data_type.is_binary() => {
            let classify = if data_type.is_binary() { classify_bytes } else { classify_strings };
            match classify(source, leaf) {
                // A column that differs between files is an error only if it is used.
                Err(_) if column.conflict.is_some() => Content::Other,
                content => content?,
            }
        }
        data_type if contains_numbers(data_type) => Content::NestedNumbers,
        _ => Content::Other,
    })
}

/// Whether `data_type` is a string, or a list of strings at any depth.
pub(super) fn has_strings(data_type: &DataType) -> bool {
    is_string(data_type) || get_item_type(data_type).is_some_and(has_strings)
}

fn contains_numbers(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| contains_numbers(field.data_type())),
        DataType::Map(field, _) | DataType::RunEndEncoded(_, field) => {
            contains_numbers(field.data_type())
        }
        DataType::Dictionary(_, value_type) => contains_numbers(value_type),
        DataType::Boolean => true,
        other => other.is_numeric() || get_item_type(other).is_some_and(contains_numbers),
    }
}

/// Classifies a binary leaf by the lengths of its first values.
fn classify_bytes(source: &Source, leaf: &Leaf) -> Result<Content> {
    let content = sample_column(source, leaf, |array| {
        let values =
            cast(&array.slice(0, array.len().min(SAMPLE_VALUE_COUNT)), &DataType::LargeBinary)?;
        let mut lengths = values.as_binary::<i64>().iter().flatten().map(<[u8]>::len);
        Ok(lengths.next().map(|first| {
            let is_vector =
                first != UUID_BYTES && first >= UUID_BYTES / 2 && first.is_multiple_of(2);
            if is_vector && lengths.all(|length| length == first) {
                Content::RawBytes
            } else {
                Content::Other
            }
        }))
    })?;
    Ok(content.unwrap_or(Content::Other))
}

/// Classifies a leaf that [`has_strings`] by its first values that are not missing.
pub(super) fn classify_strings(source: &Source, leaf: &Leaf) -> Result<Content> {
    let (mut cell_types, mut row_count, mut annotated_count) = (Vec::new(), 0, 0);
    sample_column(source, leaf, |array| {
        row_count += array.len();
        let mut array = array.clone();
        while let Some(lists) = to_large_lists(&array)? {
            array = slice_items(&lists);
        }
        let strings = to_string_views(&array)?;
        let present = (strings.iter().flatten().filter(|text| text.trim() != "[]"))
            .map(|text| (CellType::classify(text), text))
            .filter(|(cell_type, _)| !matches!(cell_type, CellType::Empty | CellType::Missing));
        for (cell_type, text) in present.take(SAMPLE_VALUE_COUNT) {
            cell_types.push(cell_type);
            annotated_count +=
                usize::from(cell_type == CellType::Text && is_annotated_number(text));
        }
        Ok((row_count >= SAMPLE_VALUE_COUNT && !cell_types.is_empty()).then_some(()))
    })?;
    let is_list = !is_string(&leaf.data_type);
    Ok(match classify_cells(&cell_types) {
        Content::Number if leaf.name.to_lowercase().ends_with("version") => Content::DigitStrings,
        Content::Other if 2 * annotated_count >= cell_types.len() => Content::AnnotatedStrings,
        Content::Number if is_list => Content::Vector,
        Content::Vector if is_list => Content::NestedNumbers,
        content => content,
    })
}

fn classify_cells(cell_types: &[CellType]) -> Content {
    use CellType::*;
    let count = |types: &[CellType]| cell_types.iter().filter(|cell| types.contains(cell)).count();
    let is_majority = |cell_count: usize| 2 * cell_count >= cell_types.len();
    let scalar_count = cell_types.iter().filter(|cell_type| cell_type.is_scalar()).count();
    let fraction_count = count(&[PointDecimal, AmbiguousPoint, Float]);
    // `1.500` beside `925` may have a thousands separator.
    let has_thousands =
        count(&[PointDecimal]) == 0 && count(&[AmbiguousPoint]).min(count(&[Integer])) > 0;
    if cell_types.is_empty() {
        Content::Empty
    } else if is_majority(count(&[Vector, ElidedVector])) {
        Content::Vector
    } else if !is_majority(scalar_count + count(&[ShortList])) {
        Content::Other
    } else if fraction_count * MIN_FRACTION_RATIO >= cell_types.len() && !has_thousands {
        Content::Number
    } else if is_majority(count(&[Integer, Identifier])) && !has_thousands {
        Content::DigitStrings
    } else if is_majority(scalar_count) && count(&[Formatted, CommaDecimal, AmbiguousComma]) > 0 {
        // As in a text file, reading such a cell is an error that names it.
        Content::Number
    } else {
        Content::FormattedStrings
    }
}
