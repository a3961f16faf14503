//! A sparse matrix from `scipy.sparse.save_npz`, read as one column of Spark's vectors.

use std::sync::Arc;

use arrow_array::types::{Int32Type, Int64Type, UInt32Type};
use arrow_array::{
    ArrayRef, Float64Array, Int8Array, Int32Array, ListArray, RecordBatch, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use isofold_engine::{Feature, MAX_FEATURES};

use super::memory::split_into_fragments;
use super::npz_archive::{ArrayStream, NpzArchive};
use super::reader::{ColumnProjection, FormatReader, Fragment, Opened, Stream};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::FileSchema;
use crate::storage::InputFile;

const ARRAY_NAMES: [&str; 7] = ["format", "shape", "data", "indices", "indptr", "row", "col"];
/// The entries of a typical record batch, which then takes about 1.5 MiB.
const BATCH_ENTRY_COUNT: u64 = 1 << 17;
/// Bounds a batch of nearly empty rows.
const MAX_BATCH_ROWS: u64 = 1 << 14;
/// An entry of a matrix that is sorted in memory: its arrays, a decoding buffer, and its copy.
const SORTED_ENTRY_BYTES: u64 = 48;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Compressed rows, which are streamed.
    Csr,
    /// Compressed columns, and coordinates. Both are sorted by row in memory.
    Csc,
    Coo,
}

struct NpzReader {
    file: Arc<InputFile>,
    archive: NpzArchive,
    layout: Layout,
    row_count: u64,
    feature_count: i32,
    batch_rows: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    column: i32,
    value: f64,
}

pub(super) fn open(file: Arc<InputFile>) -> Result<Opened, FileError> {
    let reject = |reason: String| Err(FileError::Content(reason));
    let archive = NpzArchive::open(&file, &ARRAY_NAMES)?;
    if !(archive.contains("format") && archive.contains("shape")) {
        let reason = "this is a zip archive, such as .xlsx, and not a sparse matrix from \
            scipy.sparse.save_npz; save its table as CSV, .npy or Parquet";
        return reject(reason.into());
    }
    // The name is bytes or UTF-32.
    let mut name = archive.open_array(&file, "format")?.read_bytes(1)?;
    name.retain(|&byte| byte != 0);
    let layout = match &name[..] {
        b"csr" => Layout::Csr,
        b"csc" => Layout::Csc,
        b"coo" => Layout::Coo,
        other => {
            let name = other.escape_ascii();
            return reject(format!("the sparse format {name} is not supported; save `.tocsr()`"));
        }
    };
    let shape = archive.open_array(&file, "shape")?.read_all::<Int64Type>()?;
    let &[row_count @ 0..=0xffff_ffff, feature_count] = &shape.values()[..] else {
        return reject(format!("the shape {:?} is not that of a matrix", &shape.values()[..]));
    };
    if !(1..=MAX_FEATURES as i64).contains(&feature_count) {
        return reject(format!(
            "a row has {feature_count} columns; it must have from 1 to {MAX_FEATURES}"
        ));
    }
    let (row_count, feature_count) = (row_count as u64, feature_count as i32);
    let entry_count = archive.open_array(&file, "data")?.remaining_count;
    let mean_entry_count = entry_count.div_ceil(row_count.max(1)).min(MAX_FEATURES as u64);

    let empty = build_batch(
        feature_count,
        &[],
        Int32Array::from_value(0, 0),
        Float64Array::from_value(0.0, 0),
    )?;
    let mut schema = FileSchema::new(&empty.schema(), Some(row_count));
    schema.columns[0].mean_entry_count = Some(mean_entry_count as usize);
    if layout != Layout::Csr {
        schema.batch_bytes = entry_count.saturating_mul(SORTED_ENTRY_BYTES).min(u64::MAX / 2);
    }
    let batch_rows = (BATCH_ENTRY_COUNT / mean_entry_count.max(1)).clamp(1, MAX_BATCH_ROWS);
    Ok((
        Box::new(NpzReader { file, archive, layout, row_count, feature_count, batch_rows }),
        schema,
    ))
}

/// `lengths` holds the number of `columns` and `values` in each row.
fn build_batch(
    feature_count: i32,
    lengths: &[usize],
    columns: Int32Array,
    values: Float64Array,
) -> Result<RecordBatch, FileError> {
    let offsets =
        OffsetBuffer::try_from_lengths(lengths.iter().copied()).map_err(FileError::damaged)?;
    let build_lists = |items: ArrayRef| {
        let field = Field::new_list_field(items.data_type().clone(), false);
        ListArray::try_new(field.into(), offsets.clone(), items, None)
    };
    let fields: [(&str, ArrayRef); 4] = [
        ("type", Arc::new(Int8Array::from_value(0, lengths.len()))),
        ("size", Arc::new(Int32Array::from_value(feature_count, lengths.len()))),
        ("indices", Arc::new(build_lists(Arc::new(columns))?)),
        ("values", Arc::new(build_lists(Arc::new(values))?)),
    ];
    let vectors = StructArray::from(RecordBatch::try_from_iter(fields)?);
    let name = Feature::unnamed(feature_count as usize).remove(0).name;
    Ok(RecordBatch::try_from_iter([(name, Arc::new(vectors) as ArrayRef)])?)
}

/// Converts an `indptr` array to the lengths of its rows or columns.
struct Lengths {
    offsets: ArrayStream,
    previous: i64,
}

impl Lengths {
    fn new(mut offsets: ArrayStream, expected_count: u64) -> Result<Self, FileError> {
        if offsets.remaining_count != expected_count + 1
            || offsets.read_numbers::<Int64Type>(1)?.value(0) != 0
        {
            return Err(FileError::damaged("`indptr` does not match the shape"));
        }
        Ok(Self { offsets, previous: 0 })
    }

    fn read(&mut self, count: u64) -> Result<Vec<usize>, FileError> {
        let ends = self.offsets.read_numbers::<Int64Type>(count)?;
        let lengths = ends.values().iter().map(|&end| {
            usize::try_from(end.checked_sub(std::mem::replace(&mut self.previous, end))?).ok()
        });
        lengths.collect::<Option<_>>().ok_or_else(|| FileError::damaged("`indptr` decreases"))
    }
}

impl NpzReader {
    fn open_array(&self, name: &'static str) -> Result<ArrayStream, FileError> {
        self.archive.open_array(&self.file, name)
    }

    /// The first row and the row count of each batch.
    fn iter_batches(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        let Self { row_count, batch_rows, .. } = *self;
        let starts = (0..row_count).step_by(batch_rows as usize);
        starts.map(move |start| (start, batch_rows.min(row_count - start)))
    }

    fn stream_rows(&self) -> Result<Stream<RecordBatch>, FileError> {
        let mut lengths = Lengths::new(self.open_array("indptr")?, self.row_count)?;
        let (mut columns, mut values) = (self.open_array("indices")?, self.open_array("data")?);
        let feature_count = self.feature_count;
        Ok(Box::new(self.iter_batches().map(move |(_, row_count)| {
            let lengths = lengths.read(row_count)?;
            let entry_count = lengths.iter().sum::<usize>() as u64;
            let columns = columns.read_numbers(entry_count)?;
            build_batch(feature_count, &lengths, columns, values.read_numbers(entry_count)?)
        })))
    }

    /// Reads every entry, by row and then in the order of the file.
    fn read_sorted_entries(&self) -> Result<Vec<Entry>, FileError> {
        let values: Float64Array = self.open_array("data")?.read_all()?;
        let (rows, columns) = if self.layout == Layout::Coo {
            (self.open_array("row")?, self.open_array("col")?.read_all::<Int32Type>()?)
        } else {
            let column_count = self.feature_count as u64;
            let lengths =
                Lengths::new(self.open_array("indptr")?, column_count)?.read(column_count)?;
            let columns =
                (0..).zip(lengths).flat_map(|(column, len)| std::iter::repeat_n(column, len));
            (
                self.open_array("indices")?,
                Int32Array::from_iter_values(columns.take(values.len() + 1)),
            )
        };
        let rows = rows.read_all::<UInt32Type>()?;
        if [rows.len(), columns.len()] != [values.len(); 2]
            || rows.values().iter().any(|&row| u64::from(row) >= self.row_count)
        {
            return Err(FileError::damaged("its indices do not match its shape and `data`"));
        }
        let entries = rows.values().iter().zip(columns.values()).zip(values.values());
        let mut entries: Vec<_> =
            entries.map(|((&row, &column), &value)| Entry { row, column, value }).collect();
        entries.sort_by_key(|entry| entry.row);
        Ok(entries)
    }

    fn sort_rows(&self) -> Result<Stream<RecordBatch>, FileError> {
        let (entries, feature_count) = (self.read_sorted_entries()?, self.feature_count);
        Ok(Box::new(self.iter_batches().map(move |(first_row, row_count)| {
            let find_start = |row: u64| entries.partition_point(|entry| u64::from(entry.row) < row);
            let entries = &entries[find_start(first_row)..find_start(first_row + row_count)];
            let mut lengths = vec![0; row_count as usize];
            entries.iter().for_each(|entry| lengths[entry.row as usize - first_row as usize] += 1);
            let columns = Int32Array::from_iter_values(entries.iter().map(|entry| entry.column));
            let values = Float64Array::from_iter_values(entries.iter().map(|entry| entry.value));
            build_batch(feature_count, &lengths, columns, values)
        })))
    }
}

impl FormatReader for NpzReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let batches =
            if self.layout == Layout::Csr { self.stream_rows() } else { self.sort_rows() };
        Ok(split_into_fragments(batches?, None, projection))
    }

    fn format(&self) -> Option<Format> {
        None
    }
}
