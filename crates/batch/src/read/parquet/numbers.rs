//! A fast path for features that are numbers, or one list of numbers.
//!
//! Parquet stores up to two levels beside each number, and expanding them takes longer than
//! decoding the numbers. While the levels show that every row has the expected length and no null,
//! the pages are decoded without them, several batches at a time if threads are idle. From the
//! first page that shows anything else, the general reader is used.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray};
use arrow_schema::{Field, Fields};
use rayon::prelude::*;

use super::row_groups::{ColumnStream, RowGroupRange};
use super::values::{ValueReader, create_value_reader};
use crate::read::reader::{BatchCountHint, ColumnProjection};
use crate::schema::types::get_item_type;

/// Reads `rows` of `fields`, which are some of the features of `projection`, if all suit the fast
/// path.
pub(super) fn read_numbers(
    range: &RowGroupRange,
    fields: &Fields,
    rows: Range<usize>,
    projection: &ColumnProjection,
) -> Option<ColumnStream> {
    let (range, schema) = (Arc::new(range.clone()), range.metadata.parquet_schema());
    let stored_fields = range.metadata.schema().fields();
    let mut leaves_by_name: HashMap<_, _> =
        fields.iter().map(|field| (field.name(), None)).collect();
    for leaf in 0..schema.num_columns() {
        let field = stored_fields.get(schema.get_column_root_idx(leaf))?;
        if let Some(entry) = leaves_by_name.get_mut(field.name()) {
            *entry = Some((leaf, field.data_type()));
        }
    }
    let mut row_length = None;
    let create_reader = |field: &Arc<Field>| {
        let (leaf, mut data_type) = leaves_by_name[field.name()]?;
        // Only the length of all features together is known.
        if let Some(item_type) = get_item_type(data_type).filter(|_| projection.features.len() == 1)
        {
            let length = Some(projection.feature_count).filter(|&length| length > 0)?;
            (data_type, row_length) = (item_type, Some(length));
        }
        create_value_reader(
            &range,
            rows.clone(),
            leaf,
            data_type,
            row_length,
            projection.buffer_pool.clone(),
        )
    };
    let columns = fields.iter().map(create_reader).collect::<Option<Vec<_>>>()?;
    (!columns.is_empty()).then_some(())?;
    Some(Box::new(NumberStream {
        unread_rows: rows,
        range,
        fields: fields.clone(),
        batch_count_hint: projection.batch_count_hint.clone(),
        row_length,
        columns,
        batches: VecDeque::new(),
        general_reader: None,
    }))
}

struct NumberStream {
    range: Arc<RowGroupRange>,
    fields: Fields,
    batch_count_hint: BatchCountHint,
    /// `None` unless the one column is a list.
    row_length: Option<usize>,
    columns: Vec<ValueReader>,
    /// The rows after `batches`.
    unread_rows: Range<usize>,
    batches: VecDeque<Vec<ArrayRef>>,
    general_reader: Option<ColumnStream>,
}

impl NumberStream {
    fn decode_batches(&mut self) -> Option<()> {
        let (batch_rows, end) = (self.range.batch_rows, self.unread_rows.end);
        let starts = self.unread_rows.clone().step_by(batch_rows).take(self.batch_count_hint.get());
        let row_counts: Vec<_> = starts.map(|start| batch_rows.min(end - start)).collect();
        self.batches = match self.row_length {
            Some(row_length) => read_lists(&mut self.columns[0], &row_counts, row_length),
            None => read_scalars(&mut self.columns, &row_counts),
        }?;
        self.unread_rows.start += row_counts.iter().sum::<usize>();
        Some(())
    }
}

impl Iterator for NumberStream {
    type Item = <ColumnStream as Iterator>::Item;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(reader) = &mut self.general_reader {
            return reader.next();
        }
        if self.batches.is_empty()
            && !self.unread_rows.is_empty()
            && self.decode_batches().is_none()
        {
            self.columns.clear();
            // If the pages are damaged, the general reader reports how.
            let reader = self.range.read_columns(&self.fields, self.unread_rows.clone());
            let reader = reader.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            return self.general_reader.insert(reader).next();
        }
        self.batches.pop_front().map(Ok)
    }
}

fn read_lists(
    column: &mut ValueReader,
    row_counts: &[usize],
    row_length: usize,
) -> Option<VecDeque<Vec<ArrayRef>>> {
    let value_counts: Vec<_> = row_counts.iter().map(|count| count * row_length).collect();
    let to_batch = |items: ArrayRef| {
        let item = Arc::new(Field::new_list_field(items.data_type().clone(), false));
        vec![Arc::new(FixedSizeListArray::new(item, row_length as i32, items, None)) as ArrayRef]
    };
    Some(column(&value_counts)?.into_iter().map(to_batch).collect())
}

/// Each column is decoded to one array, since a batch of a wide table has few rows.
fn read_scalars(
    columns: &mut [ValueReader],
    row_counts: &[usize],
) -> Option<VecDeque<Vec<ArrayRef>>> {
    let read = |column: &mut ValueReader| column(&[row_counts.iter().sum()])?.pop();
    if let [_] = row_counts {
        return Some([columns.iter_mut().map(read).collect::<Option<_>>()?].into());
    }
    let arrays: Vec<_> = columns.par_iter_mut().map(read).collect::<Option<_>>()?;
    let mut end = 0;
    let slice_batch = |&row_count| {
        end += row_count;
        arrays.iter().map(|array| array.slice(end - row_count, row_count)).collect()
    };
    Some(row_counts.iter().map(slice_batch).collect())
}
