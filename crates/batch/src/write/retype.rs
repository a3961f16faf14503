//! Converts schemas and batches to the types that a format can store.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};

use crate::error::FileError;
use crate::schema::widening::is_exact_cast;

/// Replaces each dictionary type with that of its values. An Arrow file allows one dictionary for
/// a field, whereas each input batch may have its own.
pub(super) fn remove_dictionaries(schema: &Schema) -> Schema {
    map_schema(schema, |data_type| match data_type {
        DataType::Dictionary(_, values) => *values,
        other => other,
    })
}

/// Replaces the temporal types that Parquet cannot annotate, which would be read as integers.
pub(super) fn convert_to_parquet_types(schema: &Schema) -> Schema {
    map_schema(schema, |data_type| match data_type {
        DataType::Date64 => DataType::Date32,
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone)
        }
        other => other,
    })
}

/// Sets every time zone in `data_type` to UTC, which can be formatted without a zone database.
pub(super) fn convert_to_utc(data_type: &DataType) -> DataType {
    map_type(data_type, |data_type| match data_type {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(unit, Some("+00:00".into())),
        other => other,
    })
}

/// Casts each column of `batch` to its type in `schema`. Fails if a value overflows.
pub(super) fn cast_batch(
    batch: &RecordBatch,
    schema: &SchemaRef,
) -> Result<RecordBatch, FileError> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let cast_column = |(column, field): (&ArrayRef, &FieldRef)| {
        if column.data_type() == field.data_type() {
            return Ok(column.clone());
        }
        cast_with_options(column, field.data_type(), &options)
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(cast_column);
    Ok(RecordBatch::try_new(Arc::clone(schema), columns.collect::<Result<_, ArrowError>>()?)?)
}

/// Fails if the types of `schema` cannot hold a value of `batch`, such as a `Date64` with a time
/// of day, which a cast would truncate.
pub(super) fn check_parquet_values(batch: &RecordBatch, schema: &Schema) -> Result<(), FileError> {
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        let (source, target) = (column.data_type(), field.data_type());
        if source != target && !is_exact_cast(column, target) {
            return Err(FileError::Content(format!(
                "column `{}` has a {source} value that Parquet's {target} cannot hold exactly; \
                 write an Arrow file",
                field.name()
            )));
        }
    }
    Ok(())
}

fn map_schema(schema: &Schema, convert: fn(DataType) -> DataType) -> Schema {
    let fields = schema.fields().iter().map(|field| map_field(field, convert));
    Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())
}

/// No converted format keeps a dictionary's order: the Parquet encoder builds its own dictionary,
/// in order of first appearance. The result is therefore not marked as ordered.
fn map_field(field: &Field, convert: fn(DataType) -> DataType) -> FieldRef {
    let data_type = map_type(field.data_type(), convert);
    Arc::new(field.clone().with_dict_is_ordered(false).with_data_type(data_type))
}

/// Applies `convert` to `data_type` and every type nested in it, innermost first. The members of
/// a union are unchanged, since they cannot be cast.
fn map_type(data_type: &DataType, convert: fn(DataType) -> DataType) -> DataType {
    use DataType::*;
    let map_child = |field: &FieldRef| map_field(field, convert);
    convert(match data_type {
        Struct(fields) => Struct(fields.iter().map(map_child).collect()),
        List(item) => List(map_child(item)),
        LargeList(item) => LargeList(map_child(item)),
        ListView(item) => ListView(map_child(item)),
        LargeListView(item) => LargeListView(map_child(item)),
        FixedSizeList(item, length) => FixedSizeList(map_child(item), *length),
        Map(entry, is_sorted) => Map(map_child(entry), *is_sorted),
        RunEndEncoded(run_ends, values) => RunEndEncoded(run_ends.clone(), map_child(values)),
        Dictionary(keys, values) => Dictionary(keys.clone(), map_type(values, convert).into()),
        other => other.clone(),
    })
}
