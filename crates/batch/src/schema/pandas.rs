//! pandas' schema metadata, which it needs to restore an index and nullable types.

use std::collections::HashMap;

use arrow_schema::Schema;
use serde_json::{Value, json};

use super::column::SourceColumn;

const METADATA_KEY: &str = "pandas";

/// Returns pandas' metadata, or null if `schema` has none.
pub(super) fn parse_metadata(schema: &Schema) -> Value {
    schema
        .metadata()
        .get(METADATA_KEY)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

/// Marks the columns that hold an index, and keeps pandas' description of each.
pub(super) fn annotate_columns(columns: &mut [SourceColumn], schema: &Schema) {
    let metadata = parse_metadata(schema);
    let get_array = |key: &str| metadata[key].as_array().into_iter().flatten();
    let descriptions: HashMap<_, _> =
        get_array("columns").map(|column| (column["field_name"].as_str(), column)).collect();
    for column in columns {
        let level = get_array("index_columns").position(|name| name == column.name());
        (column.is_index, column.index_level) = (level.is_some(), level.unwrap_or(0));
        column.pandas = descriptions.get(&Some(column.name())).map(ToString::to_string);
    }
}

/// The schema metadata that describes these columns to pandas, if it wrote any of them.
pub(crate) fn metadata<'a>(
    columns: impl Iterator<Item = &'a SourceColumn>,
) -> Option<(String, String)> {
    let (mut index, mut descriptions) = (Vec::new(), Vec::new());
    for column in columns {
        if let Some(Ok(mut description)) =
            column.pandas.as_deref().map(serde_json::from_str::<Value>)
        {
            index.extend(column.is_index.then_some(column));
            // Parquet does not keep the order of categories. An Arrow stream's field records it.
            if let Some(is_ordered) = description.pointer_mut("/metadata/ordered") {
                *is_ordered = false.into();
            }
            descriptions.push(description);
        }
    }
    index.sort_by_key(|column| column.index_level);
    let index: Vec<_> = index.into_iter().map(SourceColumn::name).collect();
    let metadata = json!({ "index_columns": index, "column_indexes": [], "columns": descriptions });
    (!descriptions.is_empty()).then(|| (METADATA_KEY.into(), metadata.to_string()))
}
