//! pandas' `RangeIndex`, which a file stores as metadata and not as a column.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use serde_json::{Value, json};

use super::column::SourceColumn;
use super::pandas::parse_metadata;
use crate::error::FileError;

/// The levels of an index that are ranges. Any level of a `MultiIndex` may be one.
#[derive(Clone)]
pub(crate) struct RangeIndex {
    levels: Arc<[RangeLevel]>,
    is_multi_index: bool,
}

/// A level whose value in row `i` is `start + i * step`.
struct RangeLevel {
    field: FieldRef,
    /// The name in pandas: a string or null.
    name: Value,
    /// The position among all levels, stored or not.
    index_level: usize,
    start: i64,
    step: i64,
    row_count: u64,
}

impl RangeIndex {
    /// Reads the index from the metadata of `schema`. Like pandas, it ignores a range whose
    /// length is not `row_count`: filtering a table leaves its metadata stale.
    pub fn from_schema(schema: &Schema, row_count: Option<u64>) -> Option<Self> {
        let metadata = parse_metadata(schema);
        let descriptions = metadata["index_columns"].as_array()?;
        let mut used_names = schema.fields().iter().map(|field| field.name().clone()).collect();
        let levels: Arc<[_]> = (descriptions.iter().enumerate())
            .filter_map(|(level, range)| RangeLevel::parse(range, level, &mut used_names))
            .filter(|level| row_count.is_none_or(|row_count| row_count == level.row_count))
            .collect();
        (!levels.is_empty()).then_some(Self { levels, is_multi_index: descriptions.len() > 1 })
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.levels.iter().any(|level| level.field.name() == name)
    }

    /// Describes each level as pyarrow does one that is stored as a column.
    pub(super) fn to_columns(&self) -> impl Iterator<Item = SourceColumn> {
        self.levels.iter().map(|level| {
            let description = json!({
                "name": level.name,
                "field_name": level.field.name(),
                "pandas_type": "int64",
                "numpy_type": "int64",
                "metadata": null,
            });
            let is_row_number = level.name.is_null() && level.start == 0 && level.step == 1;
            SourceColumn {
                is_index: true,
                index_level: level.index_level,
                is_default_index: is_row_number && !self.is_multi_index,
                pandas: Some(description.to_string()),
                ..SourceColumn::new(Field::clone(&level.field))
            }
        })
    }

    /// Appends each level as a column to `batch`, which starts at row `first_row` of the file.
    pub fn append_to(&self, batch: &RecordBatch, first_row: u64) -> Result<RecordBatch, FileError> {
        let rows = first_row..first_row + batch.num_rows() as u64;
        let (mut fields, mut columns) =
            (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        for RangeLevel { field, start, step, row_count, .. } in self.levels.iter() {
            if rows.end > *row_count {
                let reason = format!("it has more rows than the {row_count} of its pandas index");
                return Err(FileError::Content(reason));
            }
            // The product may wrap, but the sum lies between `start` and `stop`.
            let values = rows.clone().map(|row| start.wrapping_add(step.wrapping_mul(row as i64)));
            fields.push(field.clone());
            columns.push(Arc::new(Int64Array::from_iter_values(values)));
        }
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
    }
}

impl RangeLevel {
    /// Returns `None` unless `range` describes a range. Adds the column's name to `used_names`.
    fn parse(range: &Value, index_level: usize, used_names: &mut HashSet<String>) -> Option<Self> {
        if range["kind"] != "range" {
            return None;
        }
        let [start, stop, step] = ["start", "stop", "step"].map(|key| range[key].as_i64());
        let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
        let is_empty = (stop > start) != (step > 0);
        let row_count =
            if is_empty { 0 } else { stop.abs_diff(start).div_ceil(step.unsigned_abs()) };
        let name = match &range["name"] {
            name @ (Value::Null | Value::String(_)) => name.clone(),
            other => other.to_string().into(),
        };
        // pyarrow gives this name to a level that is unnamed, or is named like a column.
        let generated_name = format!("__index_level_{index_level}__");
        let mut field_names = name.as_str().map(String::from).into_iter().chain([generated_name]);
        let field_name = field_names.find(|name| used_names.insert(name.clone()))?;
        let field = Arc::new(Field::new(field_name, DataType::Int64, false));
        Some(Self { field, name, index_level, start, step, row_count })
    }
}
