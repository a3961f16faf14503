//! Builds an Arrow array from the cells of one column.

use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Float64Builder, Int64Builder, StringBuilder,
};
use arrow_array::{ArrayRef, ListArray, NullArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::record::{Cell, DeclaredType};
use crate::cell::{NumberFormat, is_missing, parse_integer, visit_vector_items};
use crate::schema::types::get_item_type;

/// An `f64` holds every integer up to this magnitude.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

/// Every builder starts with no capacity, since a block of a wide table has few rows.
pub(super) enum ColumnBuilder {
    Null { row_count: usize },
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Float { values: Float64Builder, format: NumberFormat, allows_rounding: bool },
    List(Box<ListBuilder>),
    Text(StringBuilder),
}

pub(super) struct ListBuilder {
    lengths: Vec<usize>,
    nulls: NullBufferBuilder,
    items: ColumnBuilder,
}

impl ColumnBuilder {
    /// A feature is a float or a flat list of floats, whatever else its column holds.
    pub fn for_feature(data_type: &DataType, format: NumberFormat) -> Self {
        match get_item_type(data_type) {
            Some(_) => Self::new_list(Self::new_float(NumberFormat::AnySeparator, true)),
            None => Self::new_float(format, true),
        }
    }

    /// `data_type` is the column's type over all files, to which the array is cast later.
    pub fn for_passthrough(data_type: &DataType, format: NumberFormat) -> Self {
        match data_type {
            DataType::Null => Self::Null { row_count: 0 },
            DataType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(0)),
            _ if data_type.is_floating() => Self::new_float(format, false),
            _ if data_type.is_numeric() => Self::Integer(Int64Builder::with_capacity(0)),
            _ => match get_item_type(data_type) {
                Some(item_type) => {
                    Self::new_list(Self::for_passthrough(item_type, NumberFormat::AnySeparator))
                }
                None => Self::Text(StringBuilder::with_capacity(0, 0)),
            },
        }
    }

    fn new_float(format: NumberFormat, allows_rounding: bool) -> Self {
        Self::Float { values: Float64Builder::with_capacity(0), format, allows_rounding }
    }

    fn new_list(items: Self) -> Self {
        Self::List(Box::new(ListBuilder {
            lengths: Vec::new(),
            nulls: NullBufferBuilder::new(0),
            items,
        }))
    }

    /// Returns `false` if `cell` is not of this column's type.
    #[inline]
    pub fn append(&mut self, cell: &Cell) -> bool {
        let text = &*cell.text;
        match self {
            Self::Float { values, format, allows_rounding } => match format.parse(text) {
                Some(value) if *allows_rounding || !is_rounded_integer(value, text) => {
                    values.append_value(value)
                }
                None if cell.declared_type == DeclaredType::Boolean => {
                    values.append_value(f64::from(text == "true"))
                }
                None if is_missing(text) || cell.is_blank() => values.append_null(),
                _ => return false,
            },
            Self::Integer(values) => match parse_integer(text) {
                None if !is_missing(text) => return false,
                value => values.append_option(value),
            },
            Self::Text(values) => {
                let is_present = !text.is_empty() || cell.declared_type == DeclaredType::String;
                values.append_option(is_present.then_some(text));
            }
            Self::List(list) => return list.append(text),
            Self::Boolean(values) => values.append_option(text.parse().ok()),
            Self::Null { row_count } => *row_count += 1,
        }
        true
    }

    fn len(&self) -> usize {
        match self {
            Self::Null { row_count } => *row_count,
            Self::Boolean(values) => values.len(),
            Self::Integer(values) => values.len(),
            Self::Float { values, .. } => values.len(),
            Self::List(list) => list.lengths.len(),
            Self::Text(values) => values.len(),
        }
    }

    pub fn finish(self) -> ArrayRef {
        match self {
            Self::Null { row_count } => Arc::new(NullArray::new(row_count)),
            Self::Boolean(mut values) => Arc::new(values.finish()),
            Self::Integer(mut values) => Arc::new(values.finish()),
            Self::Float { mut values, .. } => Arc::new(values.finish()),
            Self::Text(mut values) => Arc::new(values.finish()),
            Self::List(list) => {
                let ListBuilder { lengths, mut nulls, items } = *list;
                let items = items.finish();
                let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(ListArray::new(
                    field,
                    OffsetBuffer::from_lengths(lengths),
                    items,
                    nulls.finish(),
                ))
            }
        }
    }
}

impl ListBuilder {
    fn append(&mut self, text: &str) -> bool {
        let (start, is_present) = (self.items.len(), !is_missing(text));
        let is_nested = matches!(self.items, ColumnBuilder::List(_));
        let append_item = |item: &str| self.items.append(&Cell::new(item));
        let is_valid = match is_nested {
            _ if !is_present => true,
            true => visit_sublists(text, append_item),
            false => visit_vector_items(text, append_item).is_ok(),
        };
        self.lengths.push(self.items.len() - start);
        self.nulls.append(is_present);
        is_valid
    }
}

/// Calls `visit` with each list directly inside `text`. Returns `false` if `visit` does, or if a
/// number stands beside the lists.
fn visit_sublists(text: &str, mut visit: impl FnMut(&str) -> bool) -> bool {
    let (mut depth, mut start) = (0, 0);
    text.bytes().enumerate().all(|(index, byte)| match byte {
        b'[' => {
            depth += 1;
            start = if depth == 2 { index } else { start };
            true
        }
        b']' => {
            depth -= 1;
            depth != 1 || visit(&text[start..=index])
        }
        _ => depth != 1 || !byte.is_ascii_digit(),
    })
}

/// Whether `text` is an integer that `value` does not equal.
fn is_rounded_integer(value: f64, text: &str) -> bool {
    value.abs() >= MAX_EXACT_INTEGER as f64
        && text.trim().parse::<i128>().is_ok_and(|integer| integer != value as i128)
}
