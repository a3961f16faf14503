//! The columns that a transform adds: coordinates, distance, predicted label and anomaly score.

use std::sync::Arc;

use arrow_array::types::{ArrowPrimitiveType, Float32Type, UInt16Type};
use arrow_array::{ArrayRef, PrimitiveArray};
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use isofold_engine::{Embedding, Model, ParamName, Rows};

use super::definition::Job;
use crate::error::{Error, Result};
use crate::options::Missing;
use crate::scan::chunk::Chunk;
use crate::scan::labels::build_class_array;

impl Job<'_> {
    /// Returns the fields of the `dims` coordinates, then of the optional distance, predicted label
    /// and anomaly score.
    pub(super) fn build_new_fields(
        &self,
        dims: usize,
        label_type: &DataType,
    ) -> Result<Vec<Field>> {
        let options = &self.options;
        let is_nullable = options.missing != Missing::Error;
        let create_field =
            |name, data_type: &DataType| Field::new(name, data_type.clone(), is_nullable);
        let axes = (0..dims).map(|axis| create_field(options.axis_name(axis), &DataType::Float32));
        let optional = [
            (options.distance, "distance", &DataType::Float32),
            (options.predict, "predicted_label", label_type),
            (options.anomaly, "anomaly_score", &DataType::Float32),
        ];
        let optional = (optional.into_iter().filter(|&(is_requested, ..)| is_requested))
            .map(|(_, name, data_type)| create_field(options.add_prefix(name), data_type));
        let fields: Vec<_> = axes.chain(optional).collect();
        // Column names are case-insensitive in Spark and DuckDB.
        let duplicate = self.passthrough_columns().find(|column| {
            fields.iter().any(|field| field.name().eq_ignore_ascii_case(column.name()))
        });
        match duplicate {
            Some(column) => Err(Error::DuplicateColumn { name: column.name().into() }),
            None => Ok(fields),
        }
    }
}

/// Builds the arrays of [`Job::build_new_fields`].
pub(super) struct NewColumns<'a> {
    pub fields: Vec<Field>,
    model: &'a Model,
    has_distance: bool,
    /// A cell for each class, if labels are predicted.
    classes: Option<ArrayRef>,
    /// The anomaly threshold, if scores are written.
    threshold: Option<f64>,
}

/// The results for consecutive valid rows.
#[derive(Clone, Copy)]
pub(super) struct BlockResults<'a> {
    pub embedding: &'a Embedding,
    /// Empty unless labels are predicted.
    pub classes: &'a [u16],
}

impl<'a> NewColumns<'a> {
    pub fn new(job: &Job, model: &'a Model) -> Result<Self> {
        let options = &job.options;
        let classes = options.predict.then(|| model.require_labels()).transpose()?;
        let classes = classes.map(build_class_array);
        let threshold =
            options.anomaly.then(|| model.require_anomaly_threshold(ParamName::Anomaly));
        let label_type = classes.as_ref().map_or(&DataType::Null, |classes| classes.data_type());
        Ok(Self {
            fields: job.build_new_fields(model.dims(), label_type)?,
            model,
            has_distance: options.distance,
            classes,
            threshold: threshold.transpose()?,
        })
    }

    /// Returns [`BlockResults::classes`] for `rows`.
    pub fn predict_classes(&self, rows: Rows) -> isofold_engine::Result<Vec<u16>> {
        self.classes.as_ref().map_or(Ok(Vec::new()), |_| self.model.predict(rows))
    }

    /// Returns the arrays for `chunk`, whose valid rows start at index `offset` of `results`.
    pub fn build_arrays(
        &self,
        chunk: &Chunk,
        results: BlockResults,
        offset: usize,
    ) -> Vec<ArrayRef> {
        let Embedding { dims, coordinates, distances, .. } = results.embedding;
        let (coordinates, distances) = (&coordinates[offset * dims..], &distances[offset..]);
        let divide_distances = |divisor: f64| -> ArrayRef {
            Arc::new(build_array::<Float32Type>(chunk, |row| (distances[row] / divisor) as f32))
        };
        let axes = (0..*dims).map(|axis| {
            let values =
                build_array::<Float32Type>(chunk, |row| coordinates[row * dims + axis] as f32);
            Arc::new(values) as ArrayRef
        });
        let labels = self.classes.as_ref().map(|classes| {
            let indices = build_array::<UInt16Type>(chunk, |row| results.classes[offset + row]);
            take(classes, &indices, None).expect("the labels of a chunk take under 2 GiB")
        });
        (axes.chain(self.has_distance.then(|| divide_distances(1.0))))
            .chain(labels)
            .chain(self.threshold.map(divide_distances))
            .collect()
    }
}

/// Returns `get_value(i)` for the i-th valid row of `chunk`, and null for each skipped row.
fn build_array<T: ArrowPrimitiveType>(
    chunk: &Chunk,
    get_value: impl Fn(usize) -> T::Native,
) -> PrimitiveArray<T> {
    let Some(validity) = chunk.features.validity() else {
        return PrimitiveArray::from_iter_values((0..chunk.row_count()).map(get_value));
    };
    let mut values = vec![T::Native::default(); chunk.row_count()];
    for (index, row) in validity.valid_indices().enumerate() {
        values[row] = get_value(index);
    }
    PrimitiveArray::new(values.into(), Some(validity.clone()))
}
