//! Hive partitions: directories named `key=value`.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, UInt32Array};
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use percent_encoding::percent_decode_str;

use super::column::SourceColumn;
use super::types::cast_strictly;
use crate::error::FileError;

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values in a file's path.
pub(crate) struct Partitions(Vec<(String, String)>);

impl Partitions {
    pub fn of(file: &Path) -> Self {
        Self(file.parent().into_iter().flatten().filter_map(parse_key_value).collect())
    }

    pub fn is_key(directory_name: &OsStr) -> bool {
        parse_key_value(directory_name).is_some()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// The name of the directory in which `key` has `value`, or is null.
    #[cfg(feature = "delta")]
    pub fn format_directory(key: &str, value: Option<&str>) -> String {
        use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
        /// Hive escapes these, and Windows forbids most of them.
        const RESERVED: &AsciiSet = &CONTROLS
            .add(b'"')
            .add(b'#')
            .add(b'%')
            .add(b'\'')
            .add(b'*')
            .add(b'/')
            .add(b':')
            .add(b'=')
            .add(b'?')
            .add(b'\\')
            .add(b'[')
            .add(b']')
            .add(b'^')
            .add(b'{')
            .add(b'<')
            .add(b'>')
            .add(b'|');
        let [key, value] =
            [key, value.unwrap_or(NULL_VALUE)].map(|text| utf8_percent_encode(text, RESERVED));
        format!("{key}={value}")
    }

    pub fn get_value(&self, key: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name == key)?;
        (value != NULL_VALUE).then_some(value)
    }

    /// The value of `field`, `row_count` times. Fails if it does not have the field's type, which
    /// a Delta table declares.
    pub fn repeat(&self, field: &Field, row_count: usize) -> Result<ArrayRef, FileError> {
        let text: ArrayRef = Arc::new(StringArray::from(vec![self.get_value(field.name())]));
        let value = cast_strictly(&text, field.data_type()).map_err(|error| {
            FileError::Content(format!("partition key `{}` is invalid: {error}", field.name()))
        })?;
        Ok(take(&value, &UInt32Array::from_value(0, row_count), None)?)
    }
}

fn parse_key_value(directory_name: &OsStr) -> Option<(String, String)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = directory_name.to_str()?.split_once('=')?;
    (!key.is_empty()).then(|| (decode(key), decode(value)))
}

/// `7` is a number, whereas `007` is text.
fn parse_integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}

/// Returns a column for each key of `partitions` that is not among `stored_columns`.
pub(crate) fn infer_columns(
    partitions: &[&Partitions],
    stored_columns: &[SourceColumn],
) -> Vec<SourceColumn> {
    let mut keys: Vec<&str> = Vec::new();
    for (key, _) in partitions.iter().flat_map(|file| &file.0) {
        if !keys.contains(&key.as_str()) {
            keys.push(key);
        }
    }
    keys.retain(|key| stored_columns.iter().all(|column| column.field.name() != key));
    let column = |key: &str| {
        let mut values = partitions.iter().filter_map(|file| file.get_value(key));
        let is_integer = values.all(|value| parse_integer(value).is_some());
        let field =
            Field::new(key, if is_integer { DataType::Int64 } else { DataType::Utf8 }, true);
        SourceColumn { is_partition: true, ..SourceColumn::new(field) }
    };
    keys.into_iter().map(column).collect()
}
