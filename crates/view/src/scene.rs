//! A plot with its columns resolved and measured: the input of both renderers.

use serde::Serialize;

use crate::column::ValueKind;
use crate::error::{Error, Result};
use crate::extent::{has_common_prefix, measure_panels};
use crate::rendered::PlotWarning;
use crate::scale::Scale;
use crate::selection::{
    find_scalar_column, list_color_candidates, select_axes, select_tooltip_columns,
};
use crate::source::ColumnSource;
use crate::stats::{ColumnStats, TableStats};

/// Two rows of three panels; more would be too small to read.
const MAX_PANELS: usize = 6;
/// Bounds the cost of computing statistics for columns that may not be used.
const MAX_COLOR_CANDIDATES: usize = 8;
/// Axes with unrelated names share a scale only if their extents are within this ratio.
const MAX_SHARED_EXTENT_RATIO: f64 = 4.0;
/// An axis is extended if it is shorter than the longest by more, so that its ticks fit.
const MAX_ASPECT_RATIO: f64 = 10.0;
/// Keeps the extreme points off the edge of the frame.
const PADDING_FACTOR: f64 = 1.04;

/// One view of the rows.
#[derive(Clone, Debug, Default)]
pub struct Panel {
    /// The caption, which may be empty.
    pub title: String,
    /// The names of 1, 2 or 3 columns, or empty to infer them. A single column is plotted against
    /// the row number.
    pub axes: Vec<String>,
}

/// The fields of `Plot` that both renderers use.
pub struct SceneOptions<'a> {
    pub title: &'a str,
    pub panels: &'a [Panel],
    pub color: Option<&'a str>,
    pub label: Option<&'a str>,
    pub tooltip: &'a [String],
}

/// Column indices in a scene refer to `stats.columns`, not to the schema.
pub struct Scene {
    pub title: String,
    /// The axes, the color, the label and the tooltip columns only. A renderer reads no other
    /// column, so this determines what a page discloses.
    pub stats: TableStats,
    pub frames: Vec<Frame>,
    pub color_column: Option<usize>,
    pub label_column: Option<usize>,
    /// The rows that lack a coordinate in any panel.
    pub missing_count: u64,
    /// The most rows outside the frame of one panel.
    pub outlier_count: u64,
}

/// The bounding box of a panel's points, without distant outliers.
#[derive(Serialize)]
pub struct Frame {
    pub title: String,
    pub axes: Vec<Axis>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Axis {
    pub name: String,
    /// `None` for the row number.
    pub column: Option<usize>,
    pub is_time: bool,
    pub center: f64,
    pub half_extent: f64,
    /// The distance, in data units, that has the same length on screen along every axis.
    pub unit: f64,
}

impl Scene {
    /// Resolves the columns of `options`, and scans `table` for their statistics.
    pub fn build(options: &SceneOptions, table: &dyn ColumnSource) -> Result<Self> {
        if options.panels.len() > MAX_PANELS {
            return Err(Error::PanelCount { actual: options.panels.len(), limit: MAX_PANELS });
        }
        let schema = table.schema();
        let default_panels = [Panel::default()];
        let panels = if options.panels.is_empty() { &default_panels } else { options.panels };
        let panel_axes = panels.iter().map(|panel| select_axes(&schema, &panel.axes));
        let panel_axes = panel_axes.collect::<Result<Vec<_>>>()?;
        let axes = panel_axes.concat();
        let tooltip = select_tooltip_columns(&schema, options.tooltip)?;
        let mut candidates = match options.color {
            Some(name) => vec![find_scalar_column(&schema, name)?],
            None => list_color_candidates(&schema, &tooltip),
        };
        candidates.truncate(MAX_COLOR_CANDIDATES);

        let label = options.label.map(|name| find_scalar_column(&schema, name)).transpose()?;

        let scanned = [&axes[..], &tooltip, &candidates, label.as_slice()].concat();
        let mut stats = TableStats::compute(table, scanned, &axes)?;
        let get_stats = |index| &stats.columns[stats.find_column(index).expect("it was scanned")];
        for &index in &axes {
            let ColumnStats { name, kind, min, max, .. } = get_stats(index);
            if *kind == ValueKind::Text {
                let actual = schema.field(index).data_type().clone();
                return Err(Error::NotNumeric { name: name.clone(), actual });
            }
            if min > max {
                return Err(Error::NoRows { name: name.clone() });
            }
        }
        let color = match options.color {
            Some(_) => candidates.pop(),
            None => label
                .filter(|&index| get_stats(index).is_grouping(stats.row_count))
                .or(candidates.into_iter().find(|&index| !get_stats(index).is_identifying_text())),
        };
        stats.columns.retain(|ColumnStats { schema_index: index, .. }| {
            axes.contains(index)
                || tooltip.contains(index)
                || [color, label].contains(&Some(*index))
        });

        let find_columns =
            |axes: &Vec<_>| axes.iter().filter_map(|&i| stats.find_column(i)).collect();
        let panel_columns: Vec<Vec<_>> = panel_axes.iter().map(find_columns).collect();
        let extents = measure_panels(table, &stats, &panel_columns)?;
        let frames = panels.iter().zip(&panel_columns).zip(&extents.bounds);
        let frames = frames
            .map(|((panel, columns), bounds)| Frame::new(&panel.title, columns, bounds, &stats));
        Ok(Self {
            title: options.title.into(),
            frames: frames.collect(),
            color_column: color.and_then(|index| stats.find_column(index)),
            label_column: label.and_then(|index| stats.find_column(index)),
            missing_count: extents.missing_count,
            outlier_count: extents.outlier_count,
            stats,
        })
    }

    pub fn build_scale(&self, column: usize) -> Scale {
        Scale::new(&self.stats.columns[column], self.stats.row_count)
    }

    /// The columns that any panel uses as an axis, with repeats.
    pub fn axis_columns(&self) -> impl Iterator<Item = usize> {
        self.frames.iter().flat_map(|frame| &frame.axes).filter_map(|axis| axis.column)
    }

    /// Returns a warning for any rows without coordinates, and one if `outlier_count` is not zero.
    pub fn list_undrawn_rows(&self, outlier_count: u64) -> impl Iterator<Item = PlotWarning> {
        let missing = PlotWarning::MissingCoordinates { row_count: self.missing_count };
        let outliers = PlotWarning::OutliersOutOfView { row_count: outlier_count };
        (self.missing_count > 0)
            .then_some(missing)
            .into_iter()
            .chain((outlier_count > 0).then_some(outliers))
    }
}

impl Frame {
    /// `fitAxes` in `web/scatter/frame.js` does the same when a page's axes change.
    fn new(title: &str, columns: &[usize], bounds: &[[f64; 2]], stats: &TableStats) -> Self {
        let create_axis = |(&column, &[min, max]): (&usize, &[f64; 2])| {
            let stats = &stats.columns[column];
            Axis {
                is_time: stats.kind == ValueKind::Time,
                ..Axis::new(&stats.format_title(), Some(column), min, max)
            }
        };
        let mut axes: Vec<_> = columns.iter().zip(bounds).map(create_axis).collect();
        let is_isometric = axes.len() > 1 && has_common_unit(&axes);
        if axes.len() == 1 {
            axes.insert(0, Axis::new("row", None, 0.0, (stats.row_count - 1) as f64));
        }
        let max_half_extent = axes.iter().map(|axis| axis.half_extent).fold(0.0, f64::max);
        for axis in &mut axes {
            let unit = if is_isometric { max_half_extent } else { axis.half_extent };
            axis.unit = if unit > 0.0 { unit } else { axis.center.abs().max(1.0) };
            let half_extent = axis.half_extent.max(axis.unit / MAX_ASPECT_RATIO);
            axis.half_extent = (half_extent * PADDING_FACTOR).min(f64::MAX);
        }
        Self { title: title.into(), axes }
    }
}

/// Whether `axes` should share one scale, as an embedding's must to preserve distances.
fn has_common_unit(axes: &[Axis]) -> bool {
    let is_comparable =
        |a: &Axis| axes.iter().all(|b| a.half_extent <= b.half_extent * MAX_SHARED_EXTENT_RATIO);
    axes.iter().all(|axis| !axis.is_time)
        && (has_common_prefix(axes.iter().map(|axis| &*axis.name))
            || axes.iter().all(is_comparable))
}

impl Axis {
    fn new(name: &str, column: Option<usize>, min: f64, max: f64) -> Self {
        // Halving first avoids overflow.
        let half_extent = max / 2.0 - min / 2.0;
        Self {
            name: name.into(),
            column,
            is_time: false,
            center: min.midpoint(max),
            half_extent,
            unit: half_extent,
        }
    }
}
