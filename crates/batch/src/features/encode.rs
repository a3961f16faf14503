//! Converts columns of categories and times to floats.

use std::borrow::Cow;
use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use icu_normalizer::ComposingNormalizerBorrowed;
use isofold_engine::Encoding;

use super::convert::FeatureValue;
use super::strings::{is_string, to_string_views};
use crate::cell::{excerpt, is_missing};
use crate::error::{CellError, FileError};

pub(crate) const SECONDS_PER_DAY: f64 = 86_400.0;
/// Missing-value markers that are also ordinary categories, as in `garage: none`.
const CATEGORY_WORDS: [&str; 2] = ["none", "nil"];

/// Whether `data_type` is a date or a timestamp.
pub(super) fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Date64 | DataType::Timestamp(..))
}

/// Whether a column of `data_type` can be read with `encoding`, which is not numeric.
pub(super) fn is_encodable(data_type: &DataType, encoding: &Encoding) -> bool {
    match encoding {
        _ if is_string(data_type) || data_type.is_null() => true,
        Encoding::Categories(_) => {
            data_type.is_numeric()
                || matches!(data_type, DataType::Boolean | DataType::Dictionary(..))
        }
        // pandas reads a column of blanks as NaN.
        _ => is_time(data_type) || data_type.is_floating(),
    }
}

/// Returns the category that `text` stands for, or `None` if it is missing. Only a text file needs
/// markers such as `NA`, since the other formats have nulls.
pub(crate) fn parse_category(text: &str, is_text_file: bool) -> Option<&str> {
    let text = text.trim();
    let find_word =
        |words: [&'static str; 2]| words.into_iter().find(|word| text.eq_ignore_ascii_case(word));
    let is_marker = is_text_file && is_missing(text) && find_word(CATEGORY_WORDS).is_none();
    (!text.is_empty() && !is_marker).then(|| find_word(["false", "true"]).unwrap_or(text))
}

/// Composes the accents of `text`, which macOS and some programs store as separate characters.
pub(super) fn normalize_category(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// Finds a category by its spelling or else, if that is unambiguous, in any letter case.
pub(super) struct CategoryIndex {
    exact: HashMap<String, usize>,
    /// `None` for a key that several categories share.
    lowercase: HashMap<String, Option<usize>>,
}

impl CategoryIndex {
    fn new(categories: &[String]) -> Self {
        let mut lowercase = HashMap::new();
        for (index, category) in categories.iter().enumerate() {
            let entry = lowercase.entry(category.to_lowercase());
            entry.and_modify(|shared| *shared = None).or_insert(Some(index));
        }
        Self { exact: categories.iter().cloned().zip(0..).collect(), lowercase }
    }

    fn find_index(&self, text: &str) -> Option<usize> {
        // Normalizing every cell would take as long as the rest of its conversion.
        if let Some(&index) = self.exact.get(text) {
            return Some(index);
        }
        let text = normalize_category(text);
        self.exact.get(&*text).copied().or_else(|| *self.lowercase.get(&text.to_lowercase())?)
    }
}

/// Converts one feature that is not numeric.
pub(super) enum CellEncoder {
    Categories { indices: CategoryIndex, is_text_file: bool },
    Time,
}

/// The values of one feature in consecutive rows. A missing cell is NaN in each.
pub(super) struct EncodedColumn<T> {
    pub values: Vec<T>,
    /// The cells whose category the encoder lacks. Their values are all 0.
    pub unseen_count: u64,
}

impl CellEncoder {
    /// Returns `None` for [`Encoding::Numeric`].
    pub fn new(encoding: &Encoding, is_text_file: bool) -> Option<Self> {
        match encoding {
            Encoding::Numeric => None,
            Encoding::Categories(categories) => {
                Some(Self::Categories { indices: CategoryIndex::new(categories), is_text_file })
            }
            Encoding::Date | Encoding::Timestamp { .. } => Some(Self::Time),
        }
    }

    /// The rows in `parent_nulls` count as null.
    ///
    /// # Errors
    ///
    /// If a cell of the column `name` is not a time.
    pub fn encode<T: FeatureValue>(
        &self,
        array: &ArrayRef,
        parent_nulls: Option<&NullBuffer>,
        name: &str,
    ) -> Result<EncodedColumn<T>, FileError> {
        let is_present = |row| parent_nulls.is_none_or(|nulls| nulls.is_valid(row));
        let Self::Categories { indices, is_text_file } = self else {
            let seconds = convert_times(array, name)?.into_iter().enumerate();
            let values = seconds
                .map(|(row, x)| if is_present(row) { T::from_primitive(x) } else { T::nan() });
            return Ok(EncodedColumn { values: values.collect(), unseen_count: 0 });
        };
        let category_count = indices.exact.len();
        let (mut values, mut unseen_count) = (vec![T::zero(); array.len() * category_count], 0);
        let strings = to_string_views(array)?;
        for (row, (text, indicators)) in
            strings.iter().zip(values.chunks_mut(category_count)).enumerate()
        {
            let category = text
                .filter(|_| is_present(row))
                .and_then(|text| parse_category(text, *is_text_file));
            match category.map(|category| indices.find_index(category)) {
                Some(Some(index)) => indicators[index] = T::one(),
                Some(None) => unseen_count += 1,
                None => indicators.fill(T::nan()),
            }
        }
        Ok(EncodedColumn { values, unseen_count })
    }
}

/// Parses ISO 8601 strings to microseconds, with null for any other.
pub(super) fn parse_times(strings: &dyn Array) -> Result<ArrayRef, FileError> {
    Ok(cast(strings, &DataType::Timestamp(TimeUnit::Microsecond, None))?)
}

/// Returns seconds since 1970, and NaN for a missing cell.
fn convert_times(array: &ArrayRef, name: &str) -> Result<Vec<f64>, FileError> {
    let ticks_per_second = match array.data_type() {
        DataType::Date32 | DataType::Timestamp(TimeUnit::Second, _) => 1.0,
        DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => 1e3,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1e6,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1e9,
        _ => return convert_time_strings(array, name),
    };
    let ticks = cast(array, &DataType::Int64)?;
    let to_seconds = |ticks: i64| match array.data_type() {
        DataType::Date32 => ticks as f64 * SECONDS_PER_DAY,
        _ => ticks as f64 / ticks_per_second,
    };
    Ok(ticks.as_primitive::<Int64Type>().iter().map(|x| x.map_or(f64::NAN, to_seconds)).collect())
}

fn convert_time_strings(array: &ArrayRef, name: &str) -> Result<Vec<f64>, FileError> {
    let strings = trim_strings(array)?;
    let times = parse_times(&strings)?;
    let cells = times.as_primitive::<TimestampMicrosecondType>().iter().zip(&strings).enumerate();
    let seconds = cells.map(|(row, cell)| match cell {
        (Some(microseconds), _) => Ok(microseconds as f64 / 1e6),
        (None, Some(text)) => Err(FileError::cell(row, name, CellError::Time(excerpt(text)))),
        (None, None) => Ok(f64::NAN),
    });
    seconds.collect()
}

/// Trims each cell of `array`, and replaces missing-value markers with null. pandas writes `NaT`.
pub(super) fn trim_strings(array: &ArrayRef) -> Result<arrow_array::StringArray, FileError> {
    let strings = to_string_views(array)?;
    let trimmed = strings.iter().map(|text| text.map(str::trim));
    Ok(trimmed.map(|text| text.filter(|text| !is_missing(text) && *text != "NaT")).collect())
}
