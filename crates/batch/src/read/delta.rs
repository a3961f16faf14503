//! A Parquet file of a Delta table, with the table's columns and without its deleted rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, ListArray, MapArray, StructArray, new_null_array,
};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};
use arrow_select::filter::FilterBuilder;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use xxhash_rust::xxh3::Xxh3;

use super::parquet::ParquetReader;
use super::reader::{ColumnProjection, DecodedBatch, FormatReader, Fragment, Opened, Stream};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::types::{cast_strictly, get_item_type};
use crate::schema::{FileSchema, SourceColumn};
use crate::storage::InputFile;
use crate::storage::table_file::{TableField, TableFile};

struct DeltaReader {
    parquet: ParquetReader,
    table_file: TableFile,
    /// By logical name, the columns that this file stores.
    columns: HashMap<String, StoredColumn>,
}

#[derive(Clone)]
struct StoredColumn {
    /// The index in the table's schema.
    index: usize,
    field: FieldRef,
}

pub(super) fn open(file: Arc<InputFile>, table_file: &TableFile) -> Result<Opened, FileError> {
    let (parquet, stored_schema) = ParquetReader::open(file)?;
    let stored_fields: Fields =
        stored_schema.columns.iter().map(|column| column.field.clone()).collect();
    let stored_indices = match_fields(&table_file.schema.columns, &stored_fields);
    let (mut schema, mut columns, mut mapping) =
        (FileSchema::default(), HashMap::new(), Xxh3::new());
    for (index, table_field) in table_file.schema.columns.iter().enumerate() {
        let mut column = SourceColumn::new(table_field.field.clone());
        column.is_partition = table_field.is_partition;
        match stored_indices[index] {
            _ if column.is_partition => {}
            Some(stored_index) => {
                let stored = &stored_schema.columns[stored_index];
                (column.reader_bytes, column.conflict) =
                    (stored.reader_bytes, stored.conflict.clone());
                let field = stored_fields[stored_index].clone();
                columns.insert(column.name().into(), StoredColumn { index, field });
                mapping.update(format!("{table_field:?}").as_bytes());
            }
            None => schema.unstored_names.push(column.name().into()),
        }
        if let Some(name) = &table_field.unsupported_type {
            column.conflict = Some(format!("has the Delta type {name}, which is not supported"));
        }
        schema.columns.push(column);
    }
    let deleted_count = table_file.deletions.as_ref().map_or(0, |deletions| deletions.row_count);
    let row_count = stored_schema.row_count.and_then(|count| count.checked_sub(deleted_count));
    let reason = "its deletion vector has more rows than the file";
    schema.row_count = Some(row_count.ok_or_else(|| FileError::damaged(reason))?);
    schema.mapping_hash = mapping.digest();
    Ok((Box::new(DeltaReader { parquet, table_file: table_file.clone(), columns }), schema))
}

/// Returns, for each of `table_fields`, its index in `stored_fields`.
fn match_fields(table_fields: &[TableField], stored_fields: &Fields) -> Vec<Option<usize>> {
    let get_id = |field: &Field| field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok();
    // Delta's names are case-insensitive.
    let by_name: HashMap<_, _> =
        stored_fields.iter().map(|field| field.name().to_lowercase()).zip(0..).collect();
    let by_id: HashMap<i64, _> = (stored_fields.iter().enumerate())
        .filter_map(|(index, field)| Some((get_id(field)?, index)))
        .collect();
    let find = |field: &TableField| match field.field_id {
        Some(id) if !by_id.is_empty() => by_id.get(&id).copied(),
        _ => by_name.get(&field.physical_name.to_lowercase()).copied(),
    };
    table_fields.iter().map(find).collect()
}

impl FormatReader for DeltaReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let find_columns = |fields: &Fields| -> Arc<[StoredColumn]> {
            fields.iter().map(|field| self.columns[field.name()].clone()).collect()
        };
        let (features, passthrough) =
            (find_columns(&projection.features), find_columns(&projection.passthrough));
        let stored_projection = ColumnProjection {
            features: features.iter().map(|column| column.field.clone()).collect(),
            passthrough: passthrough.iter().map(|column| column.field.clone()).collect(),
            ..ColumnProjection::clone(projection)
        };
        let deletions = self.table_file.deletions.as_ref();
        let deleted_rows = deletions.map(|deletions| (deletions.read_indices)()).transpose()?;
        let converter = Arc::new(BatchConverter {
            table_file: self.table_file.clone(),
            features,
            passthrough,
            deleted_rows: deleted_rows.unwrap_or_default(),
        });
        let fragments = self.parquet.split_with_offsets(&Arc::new(stored_projection))?;
        Ok(Box::new(fragments.map(move |fragment| {
            let ((mut first_row, batches), converter) = (fragment?, converter.clone());
            Ok(Box::new(batches.map(move |batch| {
                let batch = batch?;
                let start = first_row;
                first_row += batch.row_count as u64;
                Ok(converter.convert_batch(batch, start)?)
            })) as Fragment)
        })))
    }

    fn format(&self) -> Option<Format> {
        Some(Format::Parquet)
    }
}

struct BatchConverter {
    table_file: TableFile,
    features: Arc<[StoredColumn]>,
    passthrough: Arc<[StoredColumn]>,
    /// In ascending order.
    deleted_rows: Vec<u64>,
}

impl BatchConverter {
    /// `first_row` is the index in the file of the first row of `batch`.
    fn convert_batch(
        &self,
        batch: DecodedBatch,
        first_row: u64,
    ) -> Result<DecodedBatch, ArrowError> {
        let [start, end] = [first_row, first_row + batch.row_count as u64]
            .map(|limit| self.deleted_rows.partition_point(|&row| row < limit));
        let filter = (start < end).then(|| {
            let mut is_live = BooleanBufferBuilder::new(batch.row_count);
            is_live.append_n(batch.row_count, true);
            for &row in &self.deleted_rows[start..end] {
                is_live.set_bit((row - first_row) as usize, false);
            }
            FilterBuilder::new(&BooleanArray::new(is_live.finish(), None)).optimize().build()
        });
        let convert_column = |(array, column): (&ArrayRef, &StoredColumn)| {
            let array = filter.as_ref().map_or(Ok(array.clone()), |filter| filter.filter(array))?;
            // The fast path for vectors has its own type, which holds the same numbers.
            if array.data_type() != column.field.data_type() {
                return Ok(array);
            }
            convert_array(&array, &self.table_file.schema.columns[column.index])
        };
        let convert_all = |arrays: &[ArrayRef], columns: &[StoredColumn]| {
            arrays.iter().zip(columns).map(convert_column).collect::<Result<_, _>>()
        };
        Ok(DecodedBatch {
            row_count: batch.row_count - (end - start),
            features: convert_all(&batch.features, &self.features)?,
            passthrough: convert_all(&batch.passthrough, &self.passthrough)?,
            ..batch
        })
    }
}

/// Gives `array` the names and types of `target`. A struct's field that it lacks is null.
fn convert_array(array: &ArrayRef, target: &TableField) -> Result<ArrayRef, ArrowError> {
    let (children, nulls) = (&target.children, array.nulls().cloned());
    Ok(match (target.field.data_type(), array.data_type()) {
        (DataType::Struct(fields), DataType::Struct(stored_fields)) => {
            let columns = children.iter().zip(match_fields(children, stored_fields));
            let columns = columns.map(|(child, index)| match index {
                Some(index) => convert_array(array.as_struct().column(index), child),
                None => Ok(new_null_array(child.field.data_type(), array.len())),
            });
            let columns = columns.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len())?)
        }
        (DataType::List(item), DataType::List(_)) => {
            let lists = array.as_list::<i32>();
            let items = convert_array(lists.values(), &children[0])?;
            Arc::new(ListArray::try_new(item.clone(), lists.offsets().clone(), items, nulls)?)
        }
        (DataType::List(_), stored_type) if let Some(item_type) = get_item_type(stored_type) => {
            let list_type = DataType::new_list(item_type.clone(), true);
            convert_array(&cast_strictly(array, &list_type)?, target)?
        }
        (DataType::Map(entry, _), DataType::Map(..)) => {
            let maps = array.as_map();
            let keys = convert_array(maps.keys(), &children[0])?;
            let values = convert_array(maps.values(), &children[1])?;
            let fields = children.iter().map(|child| child.field.clone()).collect();
            let entries = StructArray::try_new(fields, vec![keys, values], None)?;
            Arc::new(MapArray::try_new(
                entry.clone(),
                maps.offsets().clone(),
                entries,
                nulls,
                false,
            )?)
        }
        (data_type, _) => cast_strictly(array, data_type)?,
    })
}
