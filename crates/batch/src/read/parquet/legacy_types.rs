//! `INT96` and `INTERVAL`, which the `parquet` crate converts lossily by default.
//!
//! It reads `INT96` as nanoseconds with no time zone, which wrap outside the years 1677 to 2262,
//! and it drops the months of an `INTERVAL`.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{DataType as ParquetType, FixedLenByteArrayType, Int96Type};
use parquet::file::serialized_reader::SerializedPageReader;

use super::row_groups::count_rows;
use crate::error::FileError;
use crate::read::guard::catch_decoder_panic;
use crate::storage::{RangeReader, get_chunk_range};

/// Marks Spark's files, whose timestamps are whole microseconds and need no scan.
const SPARK_METADATA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
/// Bounds the memory of a scan.
const SCAN_BATCH_ROWS: usize = 4096;
const NANOSECONDS_PER_MICROSECOND: u64 = 1000;

pub(super) struct LegacyTypes {
    /// The file's schema with each `INT96` as a UTC timestamp, if it has any.
    pub schema_override: Option<SchemaRef>,
    /// For each leaf column, why it cannot be read exactly.
    pub conflicts: Vec<Option<&'static str>>,
}

impl LegacyTypes {
    pub fn inspect(file: &RangeReader, metadata: &ArrowReaderMetadata) -> Result<Self, FileError> {
        let key_values = metadata.metadata().file_metadata().key_value_metadata();
        let has_key = |key| key_values.into_iter().flatten().any(|entry| entry.key == key);
        let leaves = metadata.parquet_schema().columns();
        let (mut units, mut conflicts) = (vec![None; leaves.len()], vec![None; leaves.len()]);
        // An embedded Arrow schema records the types that the values had before they were written.
        if has_key(ARROW_SCHEMA_META_KEY) {
            return Ok(Self { schema_override: None, conflicts });
        }
        for (leaf, descriptor) in leaves.iter().enumerate() {
            let column = LeafColumn { file, metadata, leaf };
            if descriptor.physical_type() == PhysicalType::INT96 {
                let has_nanoseconds = !has_key(SPARK_METADATA_KEY) && column.has_nanoseconds()?;
                units[leaf] = Some(if has_nanoseconds {
                    TimeUnit::Nanosecond
                } else {
                    TimeUnit::Microsecond
                });
                conflicts[leaf] = (has_nanoseconds && column.overflows_nanoseconds()?).then_some(
                    "has INT96 timestamps with nanoseconds and others outside the years 1677 to \
                     2262, which no Arrow timestamp holds together",
                );
            } else if descriptor.converted_type() == ConvertedType::INTERVAL {
                conflicts[leaf] = column.has_months()?.then_some(
                    "is a Parquet INTERVAL with months, which cannot be passed through unless it \
                     is stored as text",
                );
            }
        }
        let schema_override = units.iter().any(Option::is_some).then(|| {
            let (schema, mut units) = (metadata.schema(), units.into_iter());
            let fields: Vec<_> = schema
                .fields()
                .iter()
                .map(|field| set_timestamp_units(field, &mut units))
                .collect();
            Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
        });
        Ok(Self { schema_override, conflicts })
    }
}

/// Takes an item of `units` for each leaf of `field`, and makes the leaf a UTC timestamp if it is
/// `Some`. An inferred schema nests through lists, maps and structs only.
fn set_timestamp_units(
    field: &FieldRef,
    units: &mut dyn Iterator<Item = Option<TimeUnit>>,
) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(set_timestamp_units(item, units)),
        DataType::Map(entry, is_sorted) => {
            DataType::Map(set_timestamp_units(entry, units), *is_sorted)
        }
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| set_timestamp_units(field, units)).collect())
        }
        leaf_type => match units.next().flatten() {
            Some(unit) => DataType::Timestamp(unit, Some("UTC".into())),
            None => leaf_type.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

struct LeafColumn<'a> {
    file: &'a RangeReader,
    metadata: &'a ArrowReaderMetadata,
    leaf: usize,
}

impl LeafColumn<'_> {
    /// An `INT96` starts with the nanoseconds of the day, low word first.
    fn has_nanoseconds(&self) -> Result<bool, FileError> {
        self.has_value::<Int96Type>(|value| {
            let nanoseconds = u64::from(value.data()[1]) << 32 | u64::from(value.data()[0]);
            !nanoseconds.is_multiple_of(NANOSECONDS_PER_MICROSECOND)
        })
    }

    fn overflows_nanoseconds(&self) -> Result<bool, FileError> {
        self.has_value::<Int96Type>(|value| {
            value.to_micros().checked_mul(NANOSECONDS_PER_MICROSECOND as i64).is_none()
        })
    }

    /// An `INTERVAL` is three 32-bit integers: months, days and milliseconds.
    fn has_months(&self) -> Result<bool, FileError> {
        self.has_value::<FixedLenByteArrayType>(|value| !value.data().starts_with(&[0; 4]))
    }

    fn has_value<T: ParquetType>(&self, predicate: fn(&T::T) -> bool) -> Result<bool, FileError> {
        for group in self.metadata.metadata().row_groups() {
            let chunk = group.column(self.leaf);
            let file = Arc::new(self.file.prefetch([get_chunk_range(chunk)]));
            let pages = catch_decoder_panic(|| {
                Ok(SerializedPageReader::new(file, chunk, count_rows(group), None)?)
            })?;
            let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), Box::new(pages));
            loop {
                let (mut definitions, mut repetitions, mut values) =
                    (Vec::new(), Vec::new(), Vec::new());
                let (_, _, level_count) = catch_decoder_panic(|| {
                    Ok(reader.read_records(
                        SCAN_BATCH_ROWS,
                        Some(&mut definitions),
                        Some(&mut repetitions),
                        &mut values,
                    )?)
                })?;
                if values.iter().any(predicate) {
                    return Ok(true);
                }
                if level_count == 0 {
                    break;
                }
            }
        }
        Ok(false)
    }
}
