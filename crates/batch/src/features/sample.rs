//! Reads the first rows of a column, for the rules that depend on its values.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::Fields;

use super::leaf::{Leaf, get_nested_field};
use crate::error::{FileError, Result};
use crate::read::ColumnProjection;
use crate::source::Source;

/// Calls `visit` with consecutive batches of `leaf`, from the first row, until it returns a value.
///
/// # Errors
///
/// If a file cannot be read, or `visit` fails.
pub(super) fn sample_column<T>(
    source: &Source,
    leaf: &Leaf,
    mut visit: impl FnMut(&ArrayRef) -> Result<Option<T>, FileError>,
) -> Result<Option<T>> {
    let projection = Arc::new(ColumnProjection {
        features: Fields::empty(),
        feature_count: 0,
        passthrough: vec![source.columns[leaf.column_index].field.clone()].into(),
        ..ColumnProjection::default()
    });
    for file in source.files.iter().filter(|file| file.row_count != Some(0)) {
        let mut first_row = 0;
        let mut visit_batches = || {
            for fragment in file.reader.split_fragments(&projection)? {
                for batch in fragment? {
                    let (array, _) = get_nested_field(&batch?.passthrough[0], &leaf.path)?;
                    if let Some(result) = visit(&array)? {
                        return Ok(Some(result));
                    }
                    first_row += array.len() as u64;
                }
            }
            Ok(None)
        };
        let result = visit_batches().map_err(|error| file.add_context(error, first_row))?;
        if result.is_some() {
            return Ok(result);
        }
    }
    Ok(None)
}
