//! Decodes the pages of one numeric leaf column to Arrow arrays.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::Type as PhysicalType;
use rayon::prelude::*;

use super::codec::BLOCK_BYTES;
use super::pages::{ChunkReader, EncodedValues, ValuePage};
use super::row_groups::{RowGroupRange, count_rows};
use crate::buffer_pool::BufferPool;

/// The values that are decoded at once when the start of a page is skipped.
const MAX_DISCARDED_COUNT: usize = 1 << 14;

/// Returns an array for each of the given value counts, or `None` as [`ChunkReader`] does. Several
/// arrays are decoded in parallel.
pub(super) type ValueReader = Box<dyn FnMut(&[usize]) -> Option<Vec<ArrayRef>> + Send>;

/// Returns a reader of `rows` of `leaf`, if `data_type` is a number. `row_length` is `None` unless
/// the column is a list, which is read only from its first row.
pub(super) fn create_value_reader(
    range: &Arc<RowGroupRange>,
    rows: Range<usize>,
    leaf: usize,
    data_type: &DataType,
    row_length: Option<usize>,
    pool: BufferPool,
) -> Option<ValueReader> {
    use PhysicalType::{DOUBLE, FIXED_LEN_BYTE_ARRAY, FLOAT, INT32, INT64};
    (rows.start == 0 || row_length.is_none()).then_some(())?;
    let pages = PageQueue {
        range: range.clone(),
        leaf,
        row_length,
        next_group: 0,
        chunk: None,
        pages: VecDeque::new(),
        value_count: 0,
        skipped_count: rows.start,
        unread_count: rows.len().checked_mul(row_length.unwrap_or(1))?,
    };
    // A narrower integer is the low bytes of the stored one.
    macro_rules! create {
        ($arrow:ty, $stored_bytes:literal) => {
            create_typed_reader::<$arrow, $stored_bytes>(pages, pool, |bytes| {
                <$arrow as ArrowPrimitiveType>::Native::from_le_bytes(std::array::from_fn(
                    |index| bytes[index],
                ))
            })
        };
    }
    let column = range.metadata.parquet_schema().column(leaf);
    Some(match (data_type, column.physical_type()) {
        (DataType::Float16, FIXED_LEN_BYTE_ARRAY) if column.type_length() == 2 => {
            create!(Float16Type, 2)
        }
        (DataType::Float32, FLOAT) => create!(Float32Type, 4),
        (DataType::Float64, DOUBLE) => create!(Float64Type, 8),
        (DataType::Int8, INT32) => create!(Int8Type, 4),
        (DataType::Int16, INT32) => create!(Int16Type, 4),
        (DataType::Int32, INT32) => create!(Int32Type, 4),
        (DataType::Int64, INT64) => create!(Int64Type, 8),
        (DataType::UInt8, INT32) => create!(UInt8Type, 4),
        (DataType::UInt16, INT32) => create!(UInt16Type, 4),
        _ => return None,
    })
}

fn create_typed_reader<A: ArrowPrimitiveType, const N: usize>(
    mut pages: PageQueue,
    pool: BufferPool,
    convert: impl Fn(&[u8; N]) -> A::Native + Copy + Send + Sync + 'static,
) -> ValueReader {
    Box::new(move |value_counts| {
        while pages.skipped_count > 0 {
            pages.skip_pages(N)?;
            let count = pages.skipped_count.min(MAX_DISCARDED_COUNT);
            pages.fill(count, N, false)?;
            PendingArray::read(&mut pages, count, &BufferPool::default(), convert)?;
            pages.skipped_count -= count;
        }
        let total_count = value_counts.iter().sum();
        pages.fill(total_count, N, value_counts.len() > 1)?;
        let arrays =
            value_counts.iter().map(|&count| PendingArray::read(&mut pages, count, &pool, convert));
        let arrays = arrays.collect::<Option<Vec<_>>>()?;
        pages.unread_count -= total_count;
        if pages.unread_count == 0 {
            // The next column of a stripe reuses this memory.
            (pages.chunk, pages.pages) = (None, VecDeque::new());
        }
        let finish = |mut array: PendingArray<A::Native>| {
            array.copy_plain_values(convert);
            Arc::new(PrimitiveArray::<A>::new(pool.share(array.values), None)) as ArrayRef
        };
        Some(arrays.into_par_iter().map(finish).collect())
    })
}

/// The decoded pages of one leaf column over a range of row groups.
struct PageQueue {
    range: Arc<RowGroupRange>,
    leaf: usize,
    row_length: Option<usize>,
    next_group: usize,
    chunk: Option<ChunkReader>,
    pages: VecDeque<ValuePage>,
    /// The total over `pages`.
    value_count: usize,
    /// The values that remain to be skipped, before any is returned.
    skipped_count: usize,
    /// The values that remain to be returned.
    unread_count: usize,
}

impl PageQueue {
    /// Reads pages until the queue has `value_count` values, which must end a row.
    fn fill(&mut self, value_count: usize, value_bytes: usize, is_parallel: bool) -> Option<()> {
        // A list could continue in the next page, so the start of the next row is checked too.
        let checked_count = value_count + usize::from(self.row_length.is_some());
        loop {
            if let Some(chunk) = self.chunk.as_mut().filter(|_| self.value_count < checked_count) {
                let pages = chunk.read_pages(checked_count - self.value_count, is_parallel)?;
                self.value_count += pages.iter().map(|page| page.value_count).sum::<usize>();
                self.pages.extend(pages);
                self.chunk.take_if(|chunk| chunk.is_at_end());
            }
            if self.value_count >= value_count {
                return Some(());
            }
            self.chunk = Some(self.open_next_chunk(value_bytes)?);
        }
    }

    /// Skips the pages within the first `skipped_count` values, unless a page has been decoded.
    fn skip_pages(&mut self, value_bytes: usize) -> Option<()> {
        while self.skipped_count > 0 && self.chunk.is_none() && self.pages.is_empty() {
            let mut chunk = self.open_next_chunk(value_bytes)?;
            self.skipped_count -= chunk.skip_pages(self.skipped_count)?;
            self.chunk = Some(chunk).filter(|chunk| !chunk.is_at_end());
        }
        Some(())
    }

    fn open_next_chunk(&mut self, value_bytes: usize) -> Option<ChunkReader> {
        let group = self.range.row_groups().get(self.next_group)?;
        self.next_group += 1;
        let (file, chunk) = (&self.range.file, group.columns().get(self.leaf)?);
        ChunkReader::open(file, chunk, count_rows(group), self.row_length, value_bytes)
    }
}

/// An array whose last values are still in their pages, so that another thread can copy them.
struct PendingArray<T> {
    values: Vec<T>,
    plain_parts: Vec<Bytes>,
}

impl<T: ArrowNativeType> PendingArray<T> {
    /// Removes `value_count` values from `queue`, which must have them.
    fn read<const N: usize>(
        queue: &mut PageQueue,
        mut value_count: usize,
        pool: &BufferPool,
        convert: impl Fn(&[u8; N]) -> T + Copy,
    ) -> Option<Self> {
        let mut array = Self { values: pool.allocate(value_count), plain_parts: Vec::new() };
        queue.value_count -= value_count;
        while value_count > 0 {
            let page = queue.pages.front_mut()?;
            let count = value_count.min(page.value_count);
            match &mut page.values {
                EncodedValues::Plain(bytes) => array.plain_parts.push(bytes.split_to(count * N)),
                EncodedValues::Indexed { indices, dictionary } => {
                    array.copy_plain_values(convert);
                    let blocks: Vec<_> = dictionary.iter().map(|x| x.as_chunks().0).collect();
                    let start = array.values.len();
                    array.values.resize(start + count, T::default());
                    let values = &mut array.values[start..];
                    match &blocks[..] {
                        &[entries] => {
                            indices.read(values, move |index| entries.get(index).map(convert))
                        }
                        blocks => indices.read(values, move |index| {
                            let block_len = BLOCK_BYTES / N;
                            blocks.get(index / block_len)?.get(index % block_len).map(convert)
                        }),
                    }?;
                }
            }
            (value_count, page.value_count) = (value_count - count, page.value_count - count);
            queue.pages.pop_front_if(|page| page.value_count == 0);
        }
        Some(array)
    }

    fn copy_plain_values<const N: usize>(&mut self, convert: impl Fn(&[u8; N]) -> T + Copy) {
        for part in self.plain_parts.drain(..) {
            self.values.extend(part.as_chunks().0.iter().map(convert));
        }
    }
}
