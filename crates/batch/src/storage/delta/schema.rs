//! Converts the schema of a table to Arrow types, with each field's name in the Parquet files.

use arrow_schema::{DataType as ArrowType, Field, Fields, TimeUnit};
use delta_kernel::scan::Scan;
use delta_kernel::schema::{ColumnMetadataKey, DataType, PrimitiveType, StructField};
use delta_kernel::table_features::ColumnMappingMode;
use xxhash_rust::xxh3::xxh3_64;

use crate::storage::table_file::{TableField, TableSchema};

pub(super) fn convert_schema(scan: &Scan) -> TableSchema {
    let mode = scan.snapshot().table_properties().column_mapping_mode;
    let convert_column = |field| {
        let column = convert_field(field, mode.unwrap_or(ColumnMappingMode::None));
        TableField {
            is_partition: !scan.physical_schema().contains(&column.physical_name),
            ..column
        }
    };
    let columns: Vec<_> = scan.logical_schema().fields().map(convert_column).collect();
    TableSchema { hash: xxh3_64(format!("{columns:?}").as_bytes()), columns }
}

fn convert_field(field: &StructField, mode: ColumnMappingMode) -> TableField {
    let physical_name = field
        .get_config_value(&ColumnMetadataKey::ColumnMappingPhysicalName)
        .filter(|_| mode != ColumnMappingMode::None);
    TableField {
        physical_name: physical_name.map_or_else(|| field.name.clone(), ToString::to_string),
        field_id: field.column_mapping_id().filter(|_| mode == ColumnMappingMode::Id),
        ..convert_type(&field.name, &field.data_type, mode)
    }
}

fn convert_type(name: &str, data_type: &DataType, mode: ColumnMappingMode) -> TableField {
    let children = match data_type {
        DataType::Struct(fields) => {
            fields.fields().map(|field| convert_field(field, mode)).collect()
        }
        DataType::Array(array) => vec![convert_type("element", &array.element_type, mode)],
        DataType::Map(map) => {
            let mut key = convert_type("key", &map.key_type, mode);
            key.field.set_nullable(false);
            vec![key, convert_type("value", &map.value_type, mode)]
        }
        _ => Vec::new(),
    };
    let fields: Fields = children.iter().map(|child| child.field.clone()).collect();
    let arrow_type = match data_type {
        DataType::Primitive(primitive) => convert_primitive(primitive),
        DataType::Struct(_) => Some(ArrowType::Struct(fields)),
        DataType::Array(_) => Some(ArrowType::List(fields[0].clone())),
        DataType::Map(_) => {
            Some(ArrowType::Map(Field::new_struct("key_value", fields, false).into(), false))
        }
        _ => None,
    };
    let unsupported_type = match arrow_type {
        Some(_) => children.iter().find_map(|child| child.unsupported_type.clone()),
        None => Some(data_type.to_string()),
    };
    TableField {
        field: Field::new(name, arrow_type.unwrap_or(ArrowType::Binary), true),
        physical_name: name.into(),
        field_id: None,
        children,
        is_partition: false,
        unsupported_type,
    }
}

fn convert_primitive(primitive: &PrimitiveType) -> Option<ArrowType> {
    Some(match primitive {
        PrimitiveType::String => ArrowType::Utf8,
        PrimitiveType::Long => ArrowType::Int64,
        PrimitiveType::Integer => ArrowType::Int32,
        PrimitiveType::Short => ArrowType::Int16,
        PrimitiveType::Byte => ArrowType::Int8,
        PrimitiveType::Float => ArrowType::Float32,
        PrimitiveType::Double => ArrowType::Float64,
        PrimitiveType::Boolean => ArrowType::Boolean,
        PrimitiveType::Binary => ArrowType::Binary,
        PrimitiveType::Date => ArrowType::Date32,
        PrimitiveType::Timestamp => ArrowType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        PrimitiveType::TimestampNtz => ArrowType::Timestamp(TimeUnit::Microsecond, None),
        PrimitiveType::Void => ArrowType::Null,
        PrimitiveType::Decimal(decimal) => {
            ArrowType::Decimal128(decimal.precision(), decimal.scale() as i8)
        }
        _ => return None,
    })
}
