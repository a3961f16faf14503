//! The unit of feature selection.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};

use crate::error::FileError;
use crate::schema::types::is_spark_vector;

/// A top-level column or a field of a struct, which is not itself a struct.
pub(crate) struct Leaf {
    /// Dotted, for a field.
    pub name: String,
    /// The index of the top-level column in the source.
    pub column_index: usize,
    /// The field names from the top-level column down to this leaf.
    pub path: Vec<String>,
    pub data_type: DataType,
}

/// Appends the leaves of the top-level column `field` to `leaves`.
pub(super) fn collect_leaves(field: &Field, column_index: usize, leaves: &mut Vec<Leaf>) {
    let (name, data_type) = (field.name().clone(), field.data_type().clone());
    expand_structs(Leaf { name, column_index, path: Vec::new(), data_type }, leaves);
}

fn expand_structs(parent: Leaf, leaves: &mut Vec<Leaf>) {
    match &parent.data_type {
        DataType::Struct(fields) if !fields.is_empty() && !is_spark_vector(&parent.data_type) => {
            for field in fields {
                let child = Leaf {
                    name: format!("{}.{}", parent.name, field.name()),
                    column_index: parent.column_index,
                    path: parent.path.iter().chain([field.name()]).cloned().collect(),
                    data_type: field.data_type().clone(),
                };
                expand_structs(child, leaves);
            }
        }
        _ => leaves.push(parent),
    }
}

/// Returns the field at `path` in `column`, and the nulls of the structs that contain it.
pub(super) fn get_nested_field(
    column: &ArrayRef,
    path: &[String],
) -> Result<(ArrayRef, Option<NullBuffer>), FileError> {
    path.iter().try_fold((column.clone(), None), |(array, nulls), name| {
        let field = array.as_struct_opt().and_then(|fields| fields.column_by_name(name));
        let field =
            field.ok_or_else(|| FileError::Content(format!("there is no field `{name}`")))?;
        Ok((field.clone(), NullBuffer::union(nulls.as_ref(), array.nulls())))
    })
}
