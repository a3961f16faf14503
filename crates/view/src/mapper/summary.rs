//! Selects and reads the columns whose means a page contains.

use arrow_schema::DataType;
use isofold_engine::{Encoding, Feature};

use super::means::{MeanAccumulator, MeanColumn};
use super::source::{PreviewSource, find_lens_column};
use super::view::MapperView;
use crate::column::ValueKind;
use crate::error::Result;
use crate::stats::ColumnStats;

/// Limits on the features, and on their means over all slider positions, which take 4 bytes each.
const MAX_FEATURES: usize = 256;
const MAX_FEATURE_MEANS: usize = 1_000_000;
/// Bounds the temporary copy of the values.
const ROWS_PER_BLOCK: usize = 4096;

/// Averages the leading features, unless they are pixels, then the lenses, then the numbers, times
/// and booleans among `stats`.
pub fn compute_means<'a>(
    view: &MapperView<'a>,
    source: &PreviewSource,
    stats: &[ColumnStats],
    has_images: bool,
) -> Result<MeanAccumulator<'a>> {
    let (result, schema) = (view.result, source.columns.schema());
    let microcluster_count: usize =
        result.clusterings.iter().map(|c| c.microcluster_bins.len()).sum();
    let max_features =
        if has_images { 0 } else { MAX_FEATURES.min(MAX_FEATURE_MEANS / microcluster_count) };
    // The features of a time are in seconds, so its mean is taken from the table's column instead.
    let is_time =
        |encoding: &Encoding| matches!(encoding, Encoding::Date | Encoding::Timestamp { .. });
    let time_indices: Vec<_> = Feature::iter_ranges(source.features)
        .filter_map(|(feature, range)| is_time(&feature.encoding).then_some(range.start))
        .collect();
    let features =
        source.list_feature_names().enumerate().filter(|(index, _)| !time_indices.contains(index));
    let (feature_indices, features): (Vec<_>, Vec<_>) = features.take(max_features).unzip();
    let mut columns: Vec<_> =
        features.iter().map(|name| MeanColumn::new(name, ValueKind::Number, None, true)).collect();
    let feature_count = columns.len();
    let mut add_column = |name: &str, time_column: Option<&ColumnStats>| {
        let is_new = columns.iter().all(|column| column.name != name);
        let time_column = time_column.filter(|column| column.kind == ValueKind::Time);
        let kind = time_column.map_or(ValueKind::Number, |column| column.kind);
        let zone = time_column.and_then(|column| column.zone.clone());
        columns.extend(is_new.then(|| MeanColumn::new(name, kind, zone, false)));
        is_new
    };
    let lenses = result.params.lenses.iter().zip(&result.lenses);
    let lenses: Vec<_> = lenses
        .filter(|(lens, _)| add_column(&lens.to_string(), find_lens_column(lens, stats)))
        .map(|(_, values)| values)
        .collect();
    let table_columns = stats.iter().filter(|column| {
        let is_boolean = *schema.field(column.schema_index).data_type() == DataType::Boolean;
        (column.kind != ValueKind::Text || is_boolean) && add_column(&column.name, Some(column))
    });
    let table_columns: Vec<_> = table_columns.collect();

    let (column_count, row_count) = (columns.len(), result.clustering().rows.len());
    let mut means = MeanAccumulator::new(columns, &result.clusterings);
    let split_rows = |start: usize, end: usize| {
        (start..end).step_by(ROWS_PER_BLOCK).map(move |row| row..end.min(row + ROWS_PER_BLOCK))
    };
    if feature_count > 0 {
        source.rows.scan(&mut |first_row, rows| {
            for block in split_rows(first_row, first_row + rows.len()) {
                means.add_block(block, 0..feature_count, |row, column| {
                    rows.get(row - first_row, feature_indices[column])
                });
            }
            Ok(())
        })?;
    }
    let table_start = feature_count + lenses.len();
    for block in split_rows(0, row_count) {
        means.add_block(block, feature_count..table_start, |row, column| {
            lenses[column - feature_count][row]
        });
    }
    if table_columns.is_empty() {
        return Ok(means);
    }
    let schema_indices: Vec<_> = table_columns.iter().map(|column| column.schema_index).collect();
    let (mut input_start, mut start) = (0, 0);
    source.columns.scan(&schema_indices, &mut |arrays| {
        let values = table_columns.iter().zip(arrays).map(|(c, array)| c.kind.cast_to_f64(array));
        let values = values.collect::<Result<Vec<_>>>()?;
        let input_end = input_start + arrays[0].len() as u64;
        let is_past_batch = |&row: &usize| view.get_input_index(row as u32) >= input_end;
        let end = (start..row_count).find(is_past_batch).unwrap_or(row_count);
        for block in split_rows(start, end) {
            means.add_block(block, table_start..column_count, |row, column| {
                values[column - table_start]
                    [(view.get_input_index(row as u32) - input_start) as usize]
            });
        }
        (input_start, start) = (input_end, end);
        Ok(())
    })?;
    Ok(means)
}
