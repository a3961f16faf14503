//! Converts rows of floats back to the columns of their features.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, FixedSizeListArray, Float64Array, StringArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use isofold_engine::{Encoding, Feature, Rows};

use super::encode::SECONDS_PER_DAY;

/// Returns a column for each of `features`. `rows` holds the rows that `validity` marks, and the
/// others are null. A category is the one with the largest value.
pub(crate) fn decode_columns(
    features: &[Feature],
    rows: Rows,
    validity: Option<&NullBuffer>,
) -> Vec<ArrayRef> {
    let mut valid_rows = 0..rows.len();
    let row_indices: Vec<_> = match validity {
        Some(validity) => {
            validity.iter().map(|is_valid| is_valid.then(|| valid_rows.next()).flatten()).collect()
        }
        None => valid_rows.map(Some).collect(),
    };
    let columns = Feature::iter_ranges(features).map(|(feature, range)| -> ArrayRef {
        let scalars = row_indices.iter().map(|row| row.map(|row| rows.get(row, range.start)));
        match (&feature.encoding, feature.length) {
            (Encoding::Numeric, None) => Arc::new(scalars.collect::<Float64Array>()),
            (Encoding::Numeric, Some(length)) => {
                let mut values = vec![0.0; row_indices.len() * length];
                for (vector, row) in values.chunks_mut(length.max(1)).zip(&row_indices) {
                    let Some(row) = *row else { continue };
                    vector
                        .iter_mut()
                        .zip(range.clone())
                        .for_each(|(x, column)| *x = rows.get(row, column));
                }
                let item = Arc::new(Field::new_list_field(DataType::Float64, true));
                let values = Arc::new(Float64Array::from(values));
                let lists = FixedSizeListArray::try_new_with_length(
                    item,
                    length as i32,
                    values,
                    validity.cloned(),
                    row_indices.len(),
                );
                Arc::new(lists.expect("each row has `length` values"))
            }
            (Encoding::Categories(categories), _) => {
                let find_category = |row| {
                    let best = range
                        .clone()
                        .max_by(|&a, &b| rows.get(row, a).total_cmp(&rows.get(row, b)));
                    best.map(|column| categories[column - range.start].as_str())
                };
                let cells = row_indices.iter().map(|row| row.and_then(find_category));
                match categories.iter().all(|category| category.parse::<bool>().is_ok()) {
                    true => Arc::new(
                        cells.map(|cell| cell.map(|text| text == "true")).collect::<BooleanArray>(),
                    ),
                    false => Arc::new(cells.collect::<StringArray>()),
                }
            }
            (Encoding::Date, _) => {
                let days =
                    scalars.map(|x| x.map(|seconds| (seconds / SECONDS_PER_DAY).round() as i32));
                Arc::new(days.collect::<Date32Array>())
            }
            (Encoding::Timestamp { is_utc }, _) => {
                let ticks = scalars.map(|x| x.map(|seconds| (seconds * 1e6).round() as i64));
                Arc::new(
                    ticks
                        .collect::<TimestampMicrosecondArray>()
                        .with_timezone_opt(is_utc.then_some("UTC")),
                )
            }
        }
    });
    columns.collect()
}
