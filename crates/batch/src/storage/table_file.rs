//! What the log of a Delta table says about one of its files.

use std::sync::Arc;

use arrow_schema::Field;

use crate::error::FileError;

#[derive(Clone)]
pub(crate) struct TableFile {
    pub schema: Arc<TableSchema>,
    pub deletions: Option<DeletionVector>,
}

pub(crate) struct TableSchema {
    pub columns: Vec<TableField>,
    /// Changes with any name, type or mapping.
    pub hash: u64,
}

/// A column, or a field within one.
#[derive(Debug)]
pub(crate) struct TableField {
    /// The logical name and type.
    pub field: Field,
    pub physical_name: String,
    /// The Parquet field ID, if the table maps its columns by ID.
    pub field_id: Option<i64>,
    /// The fields of a struct, the item of a list, or the key and value of a map.
    pub children: Vec<TableField>,
    pub is_partition: bool,
    /// The name of a type in this field that cannot be read.
    pub unsupported_type: Option<String>,
}

/// The rows of a file that have been deleted from the table.
#[derive(Clone)]
pub(crate) struct DeletionVector {
    pub row_count: u64,
    /// Changes with the set of rows.
    pub hash: u64,
    /// Returns their indices in the file, in ascending order.
    pub read_indices: Arc<dyn Fn() -> Result<Vec<u64>, FileError> + Send + Sync>,
}
