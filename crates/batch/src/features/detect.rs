//! Decides whether a column that the user named holds numbers, categories or times.

use std::collections::BTreeSet;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use isofold_engine::{Encoding, Feature};

use super::catalog::ColumnCatalog;
use super::content::{Content, classify_strings};
use super::encode::{normalize_category, parse_category, parse_times, trim_strings};
use super::leaf::{Leaf, get_nested_field};
use super::sample::sample_column;
use super::strings::{is_string, to_string_views};
use crate::cell::excerpt;
use crate::error::{Error, FileError, Result};

/// Each category adds a value to every row, and a column with more is an identifier or free text.
const MAX_CATEGORIES: usize = 1000;
/// More distinct values such as `12 kg` or `007` are measurements. Fewer are classes, such as `2nd`.
const MAX_NUMBERED_CATEGORIES: usize = 20;
/// `2024-01-31`.
const DATE_LENGTH: usize = 10;

/// Returns the encoding of `leaf`. Categories are left empty, for a [`CategoryCollector`] to find.
///
/// # Errors
///
/// If the first rows of a string column cannot be read.
pub(super) fn detect_encoding(
    catalog: &ColumnCatalog,
    leaf: &Leaf,
    content: Content,
) -> Result<Encoding> {
    let (source, column) = (catalog.source, catalog.column(leaf));
    if content.is_numeric() || column.is_partition || source.is_streaming() {
        return Ok(Encoding::Numeric);
    }
    column.check()?;
    Ok(match &leaf.data_type {
        DataType::Date32 | DataType::Date64 => Encoding::Date,
        DataType::Timestamp(_, zone) => Encoding::Timestamp { is_utc: zone.is_some() },
        _ if content == Content::Category => Encoding::Categories(Vec::new()),
        data_type if is_string(data_type) => match classify_strings(source, leaf)? {
            Content::Other | Content::DigitStrings | Content::AnnotatedStrings | Content::Empty => {
                let encoding = sample_column(source, leaf, detect_time_encoding)?;
                encoding.flatten().unwrap_or(Encoding::Categories(Vec::new()))
            }
            _ if matches!(data_type, DataType::Dictionary(..)) => Encoding::Categories(Vec::new()),
            _ => Encoding::Numeric,
        },
        _ => Encoding::Numeric,
    })
}

/// Returns `None` if `array` has no value, and `Some(None)` unless most are ISO 8601 times.
fn detect_time_encoding(array: &ArrayRef) -> Result<Option<Option<Encoding>>, FileError> {
    let strings = trim_strings(array)?;
    let times = parse_times(&strings)?;
    let texts: Vec<_> =
        (0..times.len()).filter(|&row| times.is_valid(row)).map(|row| strings.value(row)).collect();
    let present_count = strings.len() - strings.null_count();
    let has_zone = |text: &&str| text.bytes().skip(DATE_LENGTH).any(|byte| b"Zz+-".contains(&byte));
    let encoding = match texts.iter().all(|text| text.len() <= DATE_LENGTH) {
        true => Encoding::Date,
        false => Encoding::Timestamp { is_utc: texts.iter().any(has_zone) },
    };
    Ok((present_count > 0).then(|| (2 * texts.len() >= present_count).then_some(encoding)))
}

/// Collects the distinct values of one column.
pub(crate) struct CategoryCollector<'a> {
    pub leaf: &'a Leaf,
    is_text_file: bool,
    categories: BTreeSet<String>,
    present_count: usize,
}

impl<'a> CategoryCollector<'a> {
    pub fn new(catalog: &ColumnCatalog, leaf: &'a Leaf) -> Self {
        let is_text_file = catalog.column(leaf).text.is_some();
        Self { leaf, is_text_file, categories: BTreeSet::new(), present_count: 0 }
    }

    /// Adds the cells of the top-level `column`.
    ///
    /// # Errors
    ///
    /// If they cannot be converted to strings.
    pub fn push(&mut self, column: &ArrayRef) -> Result<(), FileError> {
        let (array, parent_nulls) = get_nested_field(column, &self.leaf.path)?;
        for (row, text) in to_string_views(&array)?.iter().enumerate() {
            let text =
                text.filter(|_| parent_nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            let Some(category) = text.and_then(|text| parse_category(text, self.is_text_file))
            else {
                continue;
            };
            self.present_count += 1;
            if !self.is_full() && !self.categories.contains(category) {
                self.categories.insert(normalize_category(category).into());
            }
        }
        Ok(())
    }

    /// Whether further rows cannot change the result.
    pub fn is_full(&self) -> bool {
        self.categories.len() > MAX_CATEGORIES
    }

    /// Returns a categorical feature or, for a column of measurements, a number or a date, whose parser
    /// then names any malformed cell.
    ///
    /// # Errors
    ///
    /// If the column has no value, or more than [`MAX_CATEGORIES`] distinct ones.
    pub fn finish(self, catalog: &ColumnCatalog) -> Result<Feature> {
        let (name, distinct_count) = (&self.leaf.name, self.categories.len());
        let numbered_count = self
            .categories
            .iter()
            .filter(|text| resembles_number(text) || resembles_date(text))
            .count();
        let is_measurement = self.leaf.data_type.is_string()
            && 2 * numbered_count >= distinct_count
            && (numbered_count > MAX_NUMBERED_CATEGORIES
                || 2 * distinct_count > self.present_count);
        let reason = match self.categories.first() {
            None => format!("column `{name}` has no value"),
            Some(example) if is_measurement && resembles_date(example) => {
                return Ok(Feature { encoding: Encoding::Date, ..Feature::new(name, None) });
            }
            Some(_) if is_measurement => return Ok(Feature::new(name, None)),
            Some(example) if self.is_full() => format!(
                "column `{name}` has over {MAX_CATEGORIES} distinct values, such as {:?}, which is too many \
                 categories for a feature; omit it, or group its values",
                excerpt(example)
            ),
            Some(_) => {
                return Ok(Feature::categorical(name, self.categories.into_iter().collect()));
            }
        };
        Err(Error::File { path: catalog.source.first_path(), reason })
    }
}

/// Whether `text` starts with a number or contains a fraction: `12 kg`, `~3` or `acc:0.1`.
fn resembles_number(text: &str) -> bool {
    let is_fraction =
        |[a, b, c]: &[u8; 3]| a.is_ascii_digit() && b".,".contains(b) && c.is_ascii_digit();
    text.chars()
        .find(|character| character.is_alphanumeric())
        .is_some_and(|first| first.is_ascii_digit())
        || text.as_bytes().array_windows().any(is_fraction)
}

/// Whether `text` has a recent year and a day: `01/02/2024` or `Feb 1, 2024`.
fn resembles_date(text: &str) -> bool {
    let numbers = || text.split(|character: char| !character.is_ascii_digit());
    numbers()
        .any(|digits| digits.len() == 4 && (digits.starts_with("19") || digits.starts_with("20")))
        && numbers().any(|digits| matches!(digits.len(), 1 | 2))
}
