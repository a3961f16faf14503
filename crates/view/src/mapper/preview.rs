//! The row contents that a page displays for the selected node.

use std::collections::BTreeSet;

use isofold_engine::mapper::{Lens, MapperResult};
use isofold_engine::{Rows, Values};
use serde::Serialize;

use super::source::{MAX_FEATURE_COLUMNS, PreviewSource, find_lens_column};
use super::view::MapperView;
use crate::error::Result;
use crate::image::{ImageOption, ImageShape};
use crate::page::column_sample::{ColumnSample, EncodedColumn, read_column_samples};
use crate::page::encoded_array::EncodedArray;
use crate::page::row_images::{RowImages, RowImagesBuilder};
use crate::sampling::sample_stratified;
use crate::selection::select_tooltip_columns;
use crate::stats::ColumnStats;

/// The rows that the page displays for one node.
const MAX_ROWS_PER_NODE: usize = 100;
/// Limits on the feature values and the rows in a preview, which bound the size of the page.
const MAX_VALUES: usize = 8_000_000;
const MAX_ROWS: usize = 20_000;
/// Limits on the tooltip columns of every row, which a search reads if the preview is partial.
const MAX_SEARCH_ROWS: usize = 1_000_000;
const MAX_SEARCH_BYTES: usize = 6_000_000;

/// `EncodedPreview` in `web/mapper/rows.js`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    row_deltas: EncodedArray,
    columns: Vec<EncodedColumn>,
    pub images: Option<RowImages>,
    /// The tooltip columns of every row, if the preview is partial and they fit.
    search_columns: Vec<EncodedColumn>,
    /// The table columns that the page contains.
    #[serde(skip)]
    pub stats: Vec<ColumnStats>,
}

pub fn build_preview(view: &MapperView, source: &PreviewSource) -> Result<Preview> {
    let feature_count = source.rows.feature_count();
    let selected = select_rows(view.result, (MAX_VALUES / feature_count).clamp(2, MAX_ROWS));
    let values = source.rows.fetch_rows(&selected)?;
    let rows = Rows::new(&values[..], feature_count)?;
    let selected_rows = || selected.iter().map(|&row| u64::from(row));
    let shape = match source.image {
        ImageOption::Auto => ImageShape::detect(rows),
        ImageOption::Off => None,
        ImageOption::Shape(shape) => Some(shape),
    };
    let mut images = shape
        .map(|shape| RowImagesBuilder::with_rows(shape, feature_count, selected_rows().collect()))
        .transpose()?;
    images.iter_mut().for_each(|images| images.push_rows(selected_rows(), rows));

    let shown_count = if images.is_some() { 0 } else { MAX_FEATURE_COLUMNS };
    let stats = source.compute_stats(view, shown_count)?;
    let input_indices: Vec<_> = selected.iter().map(|&row| view.get_input_index(row)).collect();
    let mut table_columns =
        read_column_samples(source.columns, &Vec::from_iter(&stats), &input_indices)?;
    let mut take_table_column = |name: &str| {
        table_columns.iter().position(|column| column.name == name).map(|i| table_columns.remove(i))
    };
    let is_f32 = has_f32_values(source)?;
    let mut columns = Vec::new();
    for (feature, name) in source.list_feature_names().take(shown_count).enumerate() {
        let values = (0..rows.len()).map(|row| rows.get(row, feature)).collect();
        columns.push(
            take_table_column(&name)
                .unwrap_or_else(|| ColumnSample::from_numbers(&name, values, is_f32)),
        );
    }
    for (lens, values) in view.result.params.lenses.iter().zip(&view.result.lenses) {
        let name = lens.to_string();
        let is_column = matches!(lens, Lens::Column(_));
        if find_lens_column(lens, &stats).is_some() {
            columns.extend(take_table_column(&name));
        } else if !is_column || columns.iter().all(|column| column.name != name) {
            // The built-in lenses are computed in single precision.
            let values = selected.iter().map(|&row| values[row as usize]).collect();
            columns.push(ColumnSample::from_numbers(&name, values, !is_column));
        }
    }
    columns.extend(table_columns);
    let is_partial = selected.len() < view.result.clustering().rows.len();
    Ok(Preview {
        row_deltas: EncodedArray::from_sorted_indices(selected_rows()),
        columns: columns.iter().map(ColumnSample::encode).collect(),
        images: images.map(RowImagesBuilder::finish),
        search_columns: if is_partial {
            encode_search_columns(view, source, &stats)?
        } else {
            Vec::new()
        },
        stats,
    })
}

/// Whether the input stores its features in single precision.
fn has_f32_values(source: &PreviewSource) -> Result<bool> {
    let is_f32 = |rows: Rows| matches!(rows.values(), Values::F32(_));
    if let Some(rows) = source.rows.in_memory() {
        return Ok(is_f32(rows));
    }
    let mut is_all_f32 = true;
    source.rows.scan(&mut |_, rows| {
        is_all_f32 &= is_f32(rows);
        Ok(())
    })?;
    Ok(is_all_f32)
}

/// Encodes the tooltip columns of every row, or none if they exceed the limits.
fn encode_search_columns(
    view: &MapperView,
    source: &PreviewSource,
    stats: &[ColumnStats],
) -> Result<Vec<EncodedColumn>> {
    let row_count = view.result.clustering().rows.len();
    let tooltip = select_tooltip_columns(&source.columns.schema(), source.tooltip)?;
    if tooltip.is_empty() || row_count > MAX_SEARCH_ROWS {
        return Ok(Vec::new());
    }
    let input_indices: Vec<_> =
        (0..row_count as u32).map(|row| view.get_input_index(row)).collect();
    let (mut encoded, mut used_bytes) = (Vec::new(), 0);
    for column in stats.iter().filter(|column| tooltip.contains(&column.schema_index)) {
        let column = read_column_samples(source.columns, &[column], &input_indices)?[0].encode();
        used_bytes += column.encoded_bytes();
        if used_bytes > MAX_SEARCH_BYTES {
            return Ok(Vec::new());
        }
        encoded.push(column);
    }
    Ok(encoded)
}

/// Selects up to `max_rows` rows, ascending: three quarters for the nodes of the initial graph,
/// then one for each microcluster at every slider position, then a stratified sample.
fn select_rows(result: &MapperResult, max_rows: usize) -> Vec<u32> {
    let row_count = result.clustering().rows.len();
    let nodes = result.graph().nodes;
    let is_within_quota = |&rows_per_node: &usize| {
        let total: usize = nodes.iter().map(|node| node.rows.len().min(rows_per_node)).sum();
        total <= max_rows / 4 * 3
    };
    let rows_per_node = (1..=MAX_ROWS_PER_NODE).rfind(is_within_quota).unwrap_or(1);
    let node_rows = nodes.iter().flat_map(|node| {
        let len = node.rows.len();
        let indices = sample_stratified(rows_per_node.min(len) as u64, len as u64);
        indices.into_iter().map(|index| node.rows[index as usize])
    });
    let microcluster_rows = result.clusterings.iter().flat_map(|clustering| {
        let mut is_covered = vec![false; clustering.microcluster_bins.len()];
        (0..).zip(&clustering.rows).filter_map(move |(row, &membership)| {
            let mut covers_new = false;
            for &microcluster in &clustering.memberships[membership as usize] {
                covers_new |= !std::mem::replace(&mut is_covered[microcluster as usize], true);
            }
            covers_new.then_some(row)
        })
    });
    let mut selected = BTreeSet::new();
    for row in node_rows.chain(microcluster_rows) {
        if selected.len() < max_rows {
            selected.insert(row);
        }
    }
    let sample_count = if row_count <= max_rows { row_count } else { max_rows - selected.len() };
    let sample = sample_stratified(sample_count as u64, row_count as u64);
    selected.extend(sample.into_iter().map(|row| row as u32));
    selected.into_iter().collect()
}
