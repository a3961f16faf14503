//! The actions of a log, as JSON values that the kernel can visit.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use delta_kernel::engine_data::{ListItem, MapItem, StringArrayAccessor};
use delta_kernel::expressions::{ArrayData, ColumnName};
use delta_kernel::schema::SchemaRef;
use delta_kernel::{EngineData, GetData, KernelError, KernelResult, RowVisitor};
use serde_json::Value;

pub(super) struct LogRows {
    pub schema: SchemaRef,
    /// An object for each row. An absent field is null.
    pub rows: Vec<Value>,
}

pub(super) fn get_cell<'a>(row: &'a Value, name: &ColumnName) -> &'a Value {
    name.iter().fold(row, |value, field| &value[field])
}

/// Converts a cell of a checkpoint. Actions have no other types, apart from parsed statistics.
pub(super) fn convert_cell(array: &dyn Array, row: usize) -> KernelResult<Value> {
    let convert_all = |items: &ArrayRef| -> KernelResult<Vec<_>> {
        (0..items.len()).map(|index| convert_cell(items, index)).collect()
    };
    Ok(match array.data_type() {
        DataType::Null => Value::Null,
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::List(_) => convert_all(&array.as_list::<i32>().value(row))?.into(),
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let keys = convert_all(entries.column(0))?;
            let keys = keys.iter().map(|key| key.as_str().unwrap_or_default());
            keys.zip(convert_all(entries.column(1))?).collect()
        }
        DataType::Struct(fields) => (fields.iter().zip(array.as_struct().columns()))
            .map(|(field, column)| Ok((field.name(), convert_cell(column, row)?)))
            .collect::<KernelResult<_>>()?,
        other => return Err(KernelError::invalid_checkpoint(format!("it has a {other} field"))),
    })
}

impl EngineData for LogRows {
    fn visit_rows(&self, names: &[ColumnName], visitor: &mut dyn RowVisitor) -> KernelResult<()> {
        let columns: Vec<_> = names.iter().map(|name| LogColumn::new(&self.rows, name)).collect();
        let getters: Vec<_> = columns.iter().map(|column| column as &dyn GetData).collect();
        visitor.visit(self.rows.len(), &getters)
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn append_columns(&self, _: SchemaRef, _: Vec<ArrayData>) -> KernelResult<Box<dyn EngineData>> {
        Err(KernelError::unsupported("appending columns to the log"))
    }

    fn apply_selection_vector(
        mut self: Box<Self>,
        selection: Vec<bool>,
    ) -> KernelResult<Box<dyn EngineData>> {
        let mut selection = selection.into_iter();
        self.rows.retain(|_| selection.next().unwrap_or(true));
        Ok(self)
    }

    fn has_field(&self, name: &ColumnName) -> bool {
        self.schema.field_at(name).is_ok()
    }
}

#[derive(Default)]
struct Strings<'a>(Vec<Option<&'a str>>);

impl StringArrayAccessor for Strings<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn value(&self, index: usize) -> &str {
        self.0[index].unwrap_or_default()
    }

    fn is_valid(&self, index: usize) -> bool {
        self.0[index].is_some()
    }
}

#[derive(Default)]
struct LogColumn<'a> {
    cells: Vec<&'a Value>,
    /// The keys of all maps.
    keys: Strings<'a>,
    /// The values of all maps, or the items of all lists.
    items: Strings<'a>,
    /// For each row, its range of `items`.
    item_ranges: Vec<Range<usize>>,
}

impl<'a> LogColumn<'a> {
    fn new(rows: &'a [Value], name: &ColumnName) -> Self {
        let mut column = Self::default();
        for cell in rows.iter().map(|row| get_cell(row, name)) {
            let start = column.items.0.len();
            let items = cell.as_array().into_iter().flatten().map(|item| (None, item));
            let entries = cell.as_object().into_iter().flatten();
            for (key, item) in items.chain(entries.map(|(key, item)| (Some(key.as_str()), item))) {
                column.keys.0.push(key);
                column.items.0.push(item.as_str());
            }
            column.item_ranges.push(start..column.items.0.len());
            column.cells.push(cell);
        }
        column
    }

    /// `convert` returns `None` if the cell has another type.
    fn get<T>(
        &self,
        row: usize,
        name: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> KernelResult<Option<T>> {
        let cell = self.cells[row];
        let create_error = || KernelError::unexpected_column_type(format!("{name} is {cell}"));
        (!cell.is_null()).then(|| convert(cell).ok_or_else(create_error)).transpose()
    }
}

impl<'a> GetData<'a> for LogColumn<'_> {
    fn get_bool(&'a self, row: usize, name: &str) -> KernelResult<Option<bool>> {
        self.get(row, name, Value::as_bool)
    }

    fn get_int(&'a self, row: usize, name: &str) -> KernelResult<Option<i32>> {
        self.get(row, name, |cell| cell.as_i64()?.try_into().ok())
    }

    fn get_long(&'a self, row: usize, name: &str) -> KernelResult<Option<i64>> {
        self.get(row, name, Value::as_i64)
    }

    fn get_str(&'a self, row: usize, name: &str) -> KernelResult<Option<&'a str>> {
        self.get(row, name, Value::as_str)
    }

    fn get_list(&'a self, row: usize, name: &str) -> KernelResult<Option<ListItem<'a>>> {
        let list = ListItem::new(&self.items, self.item_ranges[row].clone());
        self.get(row, name, |cell| cell.is_array().then_some(list))
    }

    fn get_map(&'a self, row: usize, name: &str) -> KernelResult<Option<MapItem<'a>>> {
        let map = MapItem::new(&self.keys, &self.items, self.item_ranges[row].clone());
        self.get(row, name, |cell| cell.is_object().then_some(map))
    }
}
