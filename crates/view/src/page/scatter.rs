//! The page of a scatter plot.

use serde::Serialize;
use serde_json::json;

use super::column_sample::{EncodedColumn, read_column_samples};
use super::document::{build_document, build_palette, include_web_files};
use super::encoded_array::EncodedArray;
use super::rare_classes::add_rare_classes;
use super::row_images::RowImages;
use crate::error::{Error, Result};
use crate::extent::compute_fences;
use crate::rendered::{PlotWarning, Rendered};
use crate::sampling::sample_stratified;
use crate::scale::Scale;
use crate::scene::Scene;
use crate::source::ColumnSource;

/// The points that a browser redraws at interactive speed without a GPU.
const MAX_POINTS: u64 = 1_000_000;
/// The budget for the encoded columns and images. The scripts and other JSON fit in the rest of 20 MB.
const MAX_ARRAY_BYTES: usize = 19_700_000;
/// A reduced sample aims at this much of the budget, since size is only roughly proportional to
/// row count.
const RETRY_PERCENT: u64 = 97;

/// The residual variance of one fit, for embeddings of 1, 2, ... dimensions.
#[derive(Clone, Debug, Serialize)]
pub struct Curve {
    /// The name in the chart's legend.
    pub name: String,
    /// The `residual_variance` of the fit's report.
    pub values: Vec<f64>,
}

/// `EncodedScatterColumn` in `web/scatter/state.js`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScatterColumn {
    #[serde(flatten)]
    encoded: EncodedColumn,
    scale: Scale,
    /// Over the whole table, not only the sample.
    missing_count: u64,
    /// The values beyond which a row is an outlier. JSON has null for an infinite bound.
    fence: [f64; 2],
}

/// The rows that a page contains.
struct EncodedRows {
    sample_count: u64,
    row_deltas: EncodedArray,
    /// A tooltip column that does not fit is `None`.
    columns: Vec<Option<ScatterColumn>>,
    is_rounded: bool,
    /// The size of the row numbers, axes, color and label.
    required_bytes: usize,
}

impl ScatterColumn {
    fn encoded_bytes(&self) -> usize {
        self.encoded.encoded_bytes() + json!(self.scale).to_string().len()
    }
}

pub fn render_page(
    scene: &Scene,
    curves: &[Curve],
    images: Option<&RowImages>,
    table: &dyn ColumnSource,
) -> Result<Rendered<String>> {
    let row_count = scene.stats.row_count;
    if let Some(images) = images.filter(|images| images.row_count != row_count) {
        return Err(Error::ImageCount { actual: images.row_count, expected: row_count });
    }
    let budget_bytes = MAX_ARRAY_BYTES - images.map_or(0, RowImages::encoded_bytes);
    let mut stratum_count = row_count.min(MAX_POINTS);
    let EncodedRows { sample_count, row_deltas, columns, is_rounded, .. } = loop {
        let rows = encode_sample(scene, table, stratum_count, budget_bytes)?;
        if rows.required_bytes <= budget_bytes || stratum_count <= 1 {
            break rows;
        }
        let target_bytes = budget_bytes as u64 * RETRY_PERCENT / 100;
        stratum_count = (stratum_count * target_bytes / rows.required_bytes as u64).max(1);
    };
    let omitted_count = columns.iter().filter(|column| column.is_none()).count();
    let image_count = images.map_or(row_count, |images| images.image_count);
    let omissions = [
        (sample_count < row_count).then_some(PlotWarning::Sampled { sample_count, row_count }),
        (omitted_count > 0).then_some(PlotWarning::ColumnsOmitted { column_count: omitted_count }),
        is_rounded.then_some(PlotWarning::ValuesRounded),
        (image_count < row_count).then_some(PlotWarning::ImagesSampled { image_count, row_count }),
    ];
    let list_warnings = |outlier_count| {
        omissions.iter().flatten().cloned().chain(scene.list_undrawn_rows(outlier_count))
    };
    let payload = json!({
        "title": scene.title,
        // Each panel counts the rows that are out of view as it moves.
        "warnings": list_warnings(0).map(|warning| warning.to_string()).collect::<Vec<_>>(),
        "rowCount": row_count,
        "rowDeltas": row_deltas,
        "columns": columns,
        "frames": scene.frames,
        "colorColumn": scene.color_column,
        "labelColumn": scene.label_column,
        "curves": curves,
        "images": images,
        "palette": build_palette(),
    });
    let modules = include_web_files!(
        "scatter/canvas.js",
        "scatter/camera.js",
        "scatter/axes.js",
        "scatter/colors.js",
        "scatter/state.js",
        "scatter/frame.js",
        "scatter/points.js",
        "scatter/density.js",
        "scatter/names.js",
        "scatter/brush.js",
        "scatter/panel.js",
        "scatter/curves.js",
        "scatter/snapshot.js",
        "scatter/controls.js",
        "scatter/main.js"
    );
    let warnings = list_warnings(scene.outlier_count).collect();
    Ok(Rendered { content: build_document(&modules, &payload), warnings })
}

/// Encodes a row of each of `stratum_count` strata: the axes, the color and the label, rounded if
/// they exceed `budget_bytes`, then each tooltip column that fits.
fn encode_sample(
    scene: &Scene,
    table: &dyn ColumnSource,
    stratum_count: u64,
    budget_bytes: usize,
) -> Result<EncodedRows> {
    let stats = &scene.stats.columns;
    let mut row_indices = sample_stratified(stratum_count, scene.stats.row_count);
    if let Some(column) = scene.color_column.filter(|_| stratum_count < scene.stats.row_count) {
        add_rare_classes(table, &stats[column], &mut row_indices)?;
    }
    let row_deltas = EncodedArray::from_sorted_indices(row_indices.iter().copied());
    let samples = read_column_samples(table, &Vec::from_iter(stats), &row_indices)?;
    let encode_column = |index: usize| ScatterColumn {
        encoded: samples[index].encode(),
        scale: scene.build_scale(index),
        missing_count: stats[index].missing_count,
        fence: compute_fences(&[&stats[index]])[0],
    };

    let required: Vec<_> =
        scene.axis_columns().chain(scene.color_column).chain(scene.label_column).collect();
    let mut columns: Vec<_> =
        (0..samples.len()).map(|i| required.contains(&i).then(|| encode_column(i))).collect();
    let count_bytes = |columns: &[Option<ScatterColumn>]| {
        row_deltas.encoded_bytes()
            + columns.iter().flatten().map(ScatterColumn::encoded_bytes).sum::<usize>()
    };
    let mut is_rounded = false;
    if count_bytes(&columns) > budget_bytes {
        for (index, column) in columns.iter_mut().enumerate() {
            // A legend matches values exactly.
            if let Some(ScatterColumn { encoded, scale: Scale::Bar { .. }, .. }) = column
                && encoded.is_wider_than_f32()
                && let Some(rounded) = samples[index].encode_rounded(&stats[index])
            {
                (*encoded, is_rounded) = (rounded, true);
            }
        }
    }
    let required_bytes = count_bytes(&columns);
    let mut remaining_bytes = budget_bytes.saturating_sub(required_bytes);
    for (index, slot) in columns.iter_mut().enumerate() {
        if slot.is_none() && remaining_bytes > 0 {
            *slot = Some(encode_column(index))
                .filter(|column| column.encoded_bytes() <= remaining_bytes);
            remaining_bytes -= slot.as_ref().map_or(0, ScatterColumn::encoded_bytes);
        }
    }
    Ok(EncodedRows {
        sample_count: row_indices.len() as u64,
        row_deltas,
        columns,
        is_rounded,
        required_bytes,
    })
}
