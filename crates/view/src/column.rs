//! Conversion of Arrow arrays to the three kinds of value that a plot distinguishes.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Schema, TimeUnit};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::time::{UTC_OFFSET, parse_time};

/// Longer text is truncated, which bounds the memory of the statistics and the size of a page.
const MAX_TEXT_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ValueKind {
    Number,
    /// Milliseconds since the Unix epoch, in UTC.
    Time,
    Text,
}

impl ValueKind {
    /// `None` if the column at `index` is nested or binary.
    pub fn from_column(schema: &Schema, index: usize) -> Option<Self> {
        Self::from_data_type(schema.field(index).data_type())
    }

    fn from_data_type(data_type: &DataType) -> Option<Self> {
        match get_value_type(data_type) {
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => Some(Self::Time),
            numeric if numeric.is_numeric() => Some(Self::Number),
            other if other.is_nested() || other.is_binary() => None,
            _ => Some(Self::Text),
        }
    }

    /// The same as [`Self::cast_keeping_infinities`], with NaN for each infinity.
    pub fn cast_to_f64(self, array: &ArrayRef) -> Result<Vec<f64>> {
        let numbers = self.cast_keeping_infinities(array)?.into_iter();
        Ok(numbers.map(|number| if number.is_finite() { number } else { f64::NAN }).collect())
    }

    /// Converts an array of numbers, times or times as text to `f64`, with NaN for each null.
    pub fn cast_keeping_infinities(self, array: &ArrayRef) -> Result<Vec<f64>> {
        if self == Self::Time && get_value_type(array.data_type()).is_string() {
            let mut times = Vec::with_capacity(array.len());
            for_each_text(array, |text| times.push(text.and_then(parse_time).unwrap_or(f64::NAN)))?;
            return Ok(times);
        }
        if self == Self::Time {
            let times = cast(array, &DataType::Timestamp(TimeUnit::Millisecond, None))?;
            let times = cast(&times, &DataType::Int64)?;
            let times = times.as_primitive::<Int64Type>().iter();
            return Ok(times.map(|time| time.map_or(f64::NAN, |time| time as f64)).collect());
        }
        let numbers = cast(array, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>().iter();
        Ok(numbers.map(|number| number.unwrap_or(f64::NAN)).collect())
    }
}

/// The type of the values of an array, which may be dictionary-encoded.
pub fn get_value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        other => other,
    }
}

/// The same as [`for_each_full_text`], with long text truncated by [`limit_text`].
pub fn for_each_text(array: &ArrayRef, mut visit: impl FnMut(Option<&str>)) -> Result<()> {
    for_each_full_text(array, |text| visit(text.map(limit_text).as_deref()))
}

/// Truncates long `text`, and appends a hash of the whole so that distinct values stay distinct.
pub fn limit_text(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_TEXT_BYTES {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    format!("{start}… #{:016x}", xxh3_64(text.as_bytes())).into()
}

/// Calls `visit` with each value formatted as text, or with `None` for a null. A zoned timestamp
/// is in UTC, and ends with `Z`.
pub fn for_each_full_text(array: &ArrayRef, mut visit: impl FnMut(Option<&str>)) -> Result<()> {
    let array = &match get_value_type(array.data_type()) {
        DataType::Timestamp(unit, Some(_)) => {
            cast(array, &DataType::Timestamp(*unit, Some(UTC_OFFSET.into())))?
        }
        _ => array.clone(),
    };
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
    let nulls = array.logical_nulls();
    let mut text = String::new();
    for row in 0..array.len() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            visit(None);
            continue;
        }
        text.clear();
        formatter.value(row).write(&mut text)?;
        visit(Some(&text));
    }
    Ok(())
}

/// Removes the numeric suffix of `text`: `dim_10` becomes `dim_`.
pub fn trim_numeric_suffix(text: &str) -> &str {
    text.trim_end_matches(|last: char| last.is_ascii_digit())
}

/// Returns a sort key that orders "run 9" before "run 10".
pub fn get_natural_sort_key(text: &str) -> (&str, usize, &str) {
    (trim_numeric_suffix(text), text.len(), text)
}
