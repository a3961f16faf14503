//! Converts the cells of a label column to class indices, and class indices back to cells.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeStringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field};
use isofold_engine::{LabelType, Labels, MAX_CLASSES, UNLABELED};

use crate::error::{Error, Result};
use crate::features::parse_category;

/// Numbers the classes in the order in which they first appear.
pub(crate) struct LabelEncoder {
    labels: Labels,
    class_indices: HashMap<String, u16>,
    is_text_file: bool,
}

impl LabelEncoder {
    /// # Errors
    ///
    /// If the column `field` is nested.
    pub fn new(field: &Field, is_text_file: bool) -> Result<Self> {
        let (column, data_type) = match field.data_type() {
            DataType::Dictionary(_, value_type) => (field.name().clone(), &**value_type),
            other => (field.name().clone(), other),
        };
        let label_type = match data_type {
            DataType::Boolean => LabelType::Boolean,
            _ if data_type.is_integer() => LabelType::Integer,
            _ if data_type.is_floating() => LabelType::Float,
            _ if data_type.is_nested() => {
                return Err(Error::Usage(format!(
                    "column `{column}` is {data_type}, which cannot be a label"
                )));
            }
            _ => LabelType::Text,
        };
        let labels = Labels { column, label_type, classes: Vec::new() };
        Ok(Self { labels, class_indices: HashMap::new(), is_text_file })
    }

    /// Returns each cell's class index, or [`UNLABELED`] for a null, a NaN, a blank string, or a
    /// text file's missing-value marker.
    pub fn encode(&mut self, cells: &ArrayRef) -> Result<Vec<u16>> {
        let texts = cast(cells, &DataType::LargeUtf8).map_err(|error| {
            Error::Usage(format!("column `{}` cannot be a label: {error}", self.labels.column))
        })?;
        let is_float = self.labels.label_type == LabelType::Float;
        let classes = texts.as_string::<i64>().iter().map(|text| match text {
            None => Ok(UNLABELED),
            // A class keeps its letter case, so that a prediction equals the label.
            Some(text) if parse_category(text, self.is_text_file).is_none() => Ok(UNLABELED),
            Some("NaN") if is_float => Ok(UNLABELED),
            Some(text) => self.find_or_insert_class(text.trim()),
        });
        classes.collect()
    }

    fn find_or_insert_class(&mut self, text: &str) -> Result<u16> {
        if let Some(&index) = self.class_indices.get(text) {
            return Ok(index);
        }
        let Labels { column, label_type, classes } = &mut self.labels;
        if classes.len() == MAX_CLASSES {
            return Err(Error::Usage(format!(
                "the label column `{column}` has over {MAX_CLASSES} distinct values"
            )));
        }
        // An unsigned 64-bit integer may not fit.
        if *label_type == LabelType::Integer && text.parse::<i64>().is_err() {
            *label_type = LabelType::Text;
        }
        let index = classes.len() as u16;
        classes.push(text.into());
        self.class_indices.insert(text.into(), index);
        Ok(index)
    }

    pub fn into_labels(self) -> Labels {
        self.labels
    }
}

/// Returns a cell for each class of `labels`, in its type.
pub(crate) fn build_class_array(labels: &Labels) -> ArrayRef {
    let data_type = match labels.label_type {
        LabelType::Text => DataType::Utf8,
        LabelType::Integer => DataType::Int64,
        LabelType::Float => DataType::Float64,
        LabelType::Boolean => DataType::Boolean,
    };
    let texts: ArrayRef = Arc::new(LargeStringArray::from_iter_values(&labels.classes));
    cast(&texts, &data_type).unwrap_or(texts)
}
