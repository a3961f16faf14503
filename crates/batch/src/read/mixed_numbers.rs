//! Chooses the type of a column that has 64-bit integers in one file and floats in another.
//!
//! pandas writes an integer column as floats once it has a null, and `Float64` rounds a 19-digit
//! id. Only the values tell which type holds both files exactly.

use std::sync::Arc;

use arrow_schema::{DataType, Fields};

use super::reader::{ColumnProjection, FormatReader};
use crate::error::FileError;
use crate::schema::SourceColumn;
use crate::schema::widening::is_exact_cast;

/// In order of preference.
const CANDIDATE_TYPES: [DataType; 3] = [DataType::Float64, DataType::Int64, DataType::UInt64];

pub(crate) struct MixedNumbers {
    column_indices: Vec<usize>,
    /// For each column, the types that hold every value scanned so far.
    exact_types: Vec<Vec<DataType>>,
    projection: Arc<ColumnProjection>,
}

impl MixedNumbers {
    /// Returns `None` if no binary column mixes 64-bit integers and floats.
    pub fn new(columns: &[SourceColumn]) -> Option<Self> {
        let is_mixed = |column: &SourceColumn| {
            let is_binary = column.text.is_none() && column.check_passthrough().is_ok();
            is_binary && column.has_wide_integers && *column.field.data_type() == DataType::Float64
        };
        let column_indices: Vec<_> =
            (0..columns.len()).filter(|&index| is_mixed(&columns[index])).collect();
        let projection = Arc::new(ColumnProjection {
            features: column_indices.iter().map(|&index| columns[index].field.clone()).collect(),
            feature_count: column_indices.len(),
            passthrough: Fields::empty(),
            ..ColumnProjection::default()
        });
        let exact_types = vec![CANDIDATE_TYPES.to_vec(); column_indices.len()];
        (!column_indices.is_empty()).then_some(Self { column_indices, exact_types, projection })
    }

    pub fn scan_file(&mut self, reader: &dyn FormatReader) -> Result<(), FileError> {
        for fragment in reader.split_fragments(&self.projection)? {
            for batch in fragment? {
                for (array, types) in batch?.features.iter().zip(&mut self.exact_types) {
                    types.retain(|data_type| is_exact_cast(array, data_type));
                }
            }
        }
        Ok(())
    }

    /// A column that no type holds stays `Float64`: it can be a feature, but not passed through.
    pub fn set_types(self, columns: &mut [SourceColumn]) {
        for (index, types) in self.column_indices.into_iter().zip(self.exact_types) {
            if let Some(data_type) = types.into_iter().next() {
                columns[index].field.set_data_type(data_type);
            }
        }
    }
}
