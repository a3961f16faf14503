//! NumPy's `.npy`: an array whose first axis is the rows, read as one vector column.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray, make_array, new_empty_array};
use arrow_buffer::MutableBuffer;
use arrow_schema::{DataType, Field, Schema};
use isofold_engine::{Feature, MAX_FEATURES};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::guard::catch_decoder_panic;
use super::reader::{ColumnProjection, DecodedBatch, FormatReader, Fragment, Opened, Stream};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::FileSchema;
use crate::storage::InputFile;

/// `numpy.load` has the same limit. The header of a numeric array is under 1,000 bytes.
const MAX_HEADER_BYTES: u64 = 10_000;

#[derive(Clone)]
struct NpyReader {
    file: Arc<InputFile>,
    data_offset: u64,
    dtype: TypeStr,
    item_bytes: usize,
    order: Order,
    row_count: usize,
    /// The lengths of the axes after the first.
    row_shape: Vec<usize>,
    /// The product of `row_shape`.
    feature_count: usize,
}

/// Returns the header, and its size in bytes.
pub(super) fn read_header(input: impl Read) -> Result<(NpyHeader, u64), FileError> {
    let mut head = input.take(MAX_HEADER_BYTES);
    let header = catch_decoder_panic(|| Ok(NpyHeader::from_reader(&mut head)?))?;
    Ok((header, MAX_HEADER_BYTES - head.limit()))
}

/// Converts `bytes`, which hold whole items of `dtype`, to an array.
pub(super) fn build_items(
    dtype: &TypeStr,
    mut bytes: MutableBuffer,
) -> Result<ArrayRef, FileError> {
    let item_type = to_data_type(dtype).ok_or_else(create_type_error)?;
    let item_bytes = dtype.size_field() as usize;
    let foreign_order =
        if cfg!(target_endian = "big") { Endianness::Little } else { Endianness::Big };
    if dtype.endianness() == foreign_order {
        bytes.chunks_exact_mut(item_bytes).for_each(<[u8]>::reverse);
    }
    let builder = new_empty_array(&item_type).to_data().into_builder();
    Ok(make_array(builder.len(bytes.len() / item_bytes).buffers(vec![bytes.into()]).build()?))
}

fn create_type_error() -> FileError {
    let reason = "the array holds objects, records or other items that are not real numbers";
    FileError::Content(reason.into())
}

pub(super) fn open(file: Arc<InputFile>) -> Result<Opened, FileError> {
    let (header, data_offset) = read_header(file.open()?)?;
    let DType::Plain(dtype) = header.dtype() else { return Err(create_type_error()) };
    let item_type = to_data_type(&dtype).ok_or_else(create_type_error)?;
    let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
    let Some((&row_count, row_shape)) = shape.split_first() else {
        return Err(FileError::Content("the array is a scalar, so it has no rows".into()));
    };
    let feature_count = row_shape.iter().copied().fold(1, usize::saturating_mul);
    if !(1..=MAX_FEATURES).contains(&feature_count) {
        let reason =
            format!("a row has {feature_count} numbers; it must have from 1 to {MAX_FEATURES}");
        return Err(FileError::Content(reason));
    }

    let item_bytes = dtype.size_field() as usize;
    let expected_bytes = (row_count as u64).saturating_mul((feature_count * item_bytes) as u64);
    let actual_bytes = file.open_ranges()?.size_bytes().saturating_sub(data_offset);
    match actual_bytes.checked_sub(expected_bytes) {
        Some(0) => {}
        Some(excess_bytes) => {
            return Err(FileError::concatenated(&format!(
                "{excess_bytes} trailing bytes follow the array of {row_count} rows"
            )));
        }
        None => {
            return Err(FileError::damaged(format_args!("it is too short for {row_count} rows")));
        }
    }

    let name = Feature::unnamed(feature_count).remove(0).name;
    let vector_type = DataType::new_fixed_size_list(item_type, feature_count as i32, false);
    let schema = Schema::new(vec![Field::new(name, vector_type, false)]);
    let reader = NpyReader {
        file,
        data_offset,
        dtype,
        item_bytes,
        order: header.order(),
        row_count,
        row_shape: row_shape.into(),
        feature_count,
    };
    Ok((Box::new(reader), FileSchema::new(&schema, Some(row_count as u64))))
}

fn to_data_type(dtype: &TypeStr) -> Option<DataType> {
    Some(match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Float, 2) => DataType::Float16,
        (TypeChar::Float, 4) => DataType::Float32,
        (TypeChar::Float, 8) => DataType::Float64,
        (TypeChar::Int, 1) => DataType::Int8,
        (TypeChar::Int, 2) => DataType::Int16,
        (TypeChar::Int, 4) => DataType::Int32,
        (TypeChar::Int, 8) => DataType::Int64,
        (TypeChar::Uint | TypeChar::Bool, 1) => DataType::UInt8,
        (TypeChar::Uint, 2) => DataType::UInt16,
        (TypeChar::Uint, 4) => DataType::UInt32,
        (TypeChar::Uint, 8) => DataType::UInt64,
        _ => return None,
    })
}

impl NpyReader {
    /// Returns `rows` as a list array of shape `(rows.len(), feature_count)`.
    fn read_vectors(&self, rows: Range<usize>) -> Result<ArrayRef, FileError> {
        let Self { item_bytes, feature_count, .. } = *self;
        let row_bytes = feature_count * item_bytes;
        let file = self.file.open_ranges()?;
        let read_items = |first_item: usize, item_count| {
            let offset = self.data_offset + first_item as u64 * item_bytes as u64;
            file.read_range(offset, item_count * item_bytes)
        };
        let mut bytes = MutableBuffer::new(rows.len() * row_bytes);
        if self.order == Order::Fortran {
            bytes.resize(rows.len() * row_bytes, 0);
            for column in 0..feature_count {
                let first_item = self.to_fortran_index(column) * self.row_count + rows.start;
                let items = read_items(first_item, rows.len())?;
                for (row, item) in
                    bytes.chunks_exact_mut(row_bytes).zip(items.chunks_exact(item_bytes))
                {
                    row[column * item_bytes..][..item_bytes].copy_from_slice(item);
                }
            }
        } else {
            bytes.extend_from_slice(&read_items(
                rows.start * feature_count,
                rows.len() * feature_count,
            )?);
        }
        let values = build_items(&self.dtype, bytes)?;
        let item = Arc::new(Field::new_list_field(values.data_type().clone(), false));
        let vectors = FixedSizeListArray::try_new(item, feature_count as i32, values, None)?;
        Ok(Arc::new(vectors))
    }

    /// Converts a flat index into `row_shape` from C order to Fortran order.
    fn to_fortran_index(&self, mut c_index: usize) -> usize {
        self.row_shape.iter().rev().fold(0, |fortran_index, axis_length| {
            let axis_index = c_index % axis_length;
            c_index /= axis_length;
            fortran_index * axis_length + axis_index
        })
    }
}

impl FormatReader for NpyReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let passthrough_bytes = self.feature_count * self.item_bytes * projection.passthrough.len();
        let batch_rows = projection.compute_batch_rows(passthrough_bytes);
        let (reader, projection) = (Arc::new(self.clone()), projection.clone());
        let create_fragment = move |start: usize| {
            let (reader, projection) = (reader.clone(), projection.clone());
            let read_batch = move || {
                let vectors =
                    reader.read_vectors(start..reader.row_count.min(start + batch_rows))?;
                Ok(DecodedBatch {
                    row_count: vectors.len(),
                    features: vec![vectors.clone(); projection.features.len()],
                    passthrough: vec![vectors; projection.passthrough.len()],
                    lines: Vec::new(),
                })
            };
            Ok(Box::new(std::iter::once_with(read_batch)) as Fragment)
        };
        Ok(Box::new((0..self.row_count).step_by(batch_rows).map(create_fragment)))
    }

    fn format(&self) -> Option<Format> {
        None
    }
}
