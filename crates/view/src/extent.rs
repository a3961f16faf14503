//! The range that each axis of a panel shows, and the rows that lie outside it or lack a value.

use crate::column::trim_numeric_suffix;
use crate::error::Result;
use crate::source::ColumnSource;
use crate::stats::{ColumnStats, MAX_RANGE_RATIO, TableStats};

/// The core of a column excludes one value in this many at each end.
const CORE_TAIL_DIVISOR: usize = 50;
/// Among fewer values, none is an outlier.
const MIN_VALUE_COUNT: usize = 25;
/// An outlier is farther from the core than this many times its width: 14 standard deviations from
/// the mean of a normal distribution.
const FENCE_WIDTH_RATIO: f64 = 3.0;
const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

pub struct Extents {
    /// For each axis of each panel, its minimum and maximum.
    pub bounds: Vec<Vec<[f64; 2]>>,
    /// The rows that lack a coordinate in any panel.
    pub missing_count: u64,
    /// The most rows outside the bounds of one panel.
    pub outlier_count: u64,
}

/// The complete rows of one panel, divided by its fences.
struct PanelExtent<'a> {
    columns: &'a [usize],
    fences: Vec<[f64; 2]>,
    inlier_bounds: Vec<[f64; 2]>,
    outlier_count: u64,
}

/// Returns the values beyond which a row is an outlier, for each of the `axes` of one panel.
pub fn compute_fences(axes: &[&ColumnStats]) -> Vec<[f64; 2]> {
    let get_core = |axis: &&ColumnStats| {
        let tail_len = axis.sample.len().div_ceil(CORE_TAIL_DIVISOR);
        axis.get_trimmed_range(tail_len).filter(|_| axis.sample.len() >= MIN_VALUE_COUNT)
    };
    let cores: Vec<_> = axes.iter().map(|axis| get_core(axis).unwrap_or(UNBOUNDED)).collect();
    let max_width = cores.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    // The axes of an embedding share a scale, so a thin one has as much space as the widest.
    let is_embedding = has_common_prefix(axes.iter().map(|axis| &*axis.name));
    let get_fence = |[low, high]: [f64; 2]| {
        let margin = FENCE_WIDTH_RATIO * if is_embedding { max_width } else { high - low };
        if margin > 0.0 { [low - margin, high + margin] } else { UNBOUNDED }
    };
    cores.into_iter().map(get_fence).collect()
}

/// Whether `names` differ only in their numeric suffixes.
pub fn has_common_prefix<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let prefixes: Vec<_> = names.map(trim_numeric_suffix).collect();
    prefixes.array_windows().all(|[a, b]| a == b)
}

/// Measures `panels`, which hold indices into `stats.columns`. A panel excludes its outliers if
/// they would confine the other rows to a small part of an axis.
pub fn measure_panels(
    table: &dyn ColumnSource,
    stats: &TableStats,
    panels: &[Vec<usize>],
) -> Result<Extents> {
    let get_range = |&column: &usize| [stats.columns[column].min, stats.columns[column].max];
    let bounds = panels.iter().map(|panel| panel.iter().map(get_range).collect()).collect();
    let mut extents = Extents { bounds, missing_count: 0, outlier_count: 0 };
    let mut panels: Vec<_> = panels.iter().map(|panel| PanelExtent::new(panel, stats)).collect();
    let is_plain = |(&column, &[low, high]): (&usize, &[f64; 2])| {
        let ColumnStats { min, max, missing_count, .. } = stats.columns[column];
        missing_count == 0 && low <= min && max <= high
    };
    if panels.iter().all(|panel| panel.columns.iter().zip(&panel.fences).all(is_plain)) {
        return Ok(extents);
    }

    table.scan(&stats.schema_indices(), &mut |arrays| {
        let mut is_missing = vec![false; arrays[0].len()];
        for panel in &mut panels {
            let read_axis =
                |&column: &usize| stats.columns[column].kind.cast_to_f64(&arrays[column]);
            let axes = panel.columns.iter().map(read_axis).collect::<Result<Vec<_>>>()?;
            panel.add_rows(&axes, &mut is_missing);
        }
        extents.missing_count += is_missing.iter().filter(|&&is_missing| is_missing).count() as u64;
        Ok(())
    })?;
    for (bounds, panel) in extents.bounds.iter_mut().zip(panels) {
        let is_confined = |(&[min, max], &[low, high]): (&[f64; 2], &[f64; 2])| {
            low <= high && (high - low) * MAX_RANGE_RATIO < max - min
        };
        if bounds.iter().zip(&panel.inlier_bounds).any(is_confined) {
            *bounds = panel.inlier_bounds;
            extents.outlier_count = extents.outlier_count.max(panel.outlier_count);
        }
    }
    Ok(extents)
}

impl<'a> PanelExtent<'a> {
    fn new(columns: &'a [usize], stats: &TableStats) -> Self {
        let axes: Vec<_> = columns.iter().map(|&column| &stats.columns[column]).collect();
        let inlier_bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; columns.len()];
        Self { columns, fences: compute_fences(&axes), inlier_bounds, outlier_count: 0 }
    }

    /// `axes` has shape `(axis_count, row_count)`. Sets `is_missing` for each incomplete row.
    fn add_rows(&mut self, axes: &[Vec<f64>], is_missing: &mut [bool]) {
        for (row, is_missing) in is_missing.iter_mut().enumerate() {
            let point = || axes.iter().map(|axis| axis[row]);
            if point().any(f64::is_nan) {
                *is_missing = true;
            } else if point().zip(&self.fences).any(|(x, &[low, high])| x < low || x > high) {
                self.outlier_count += 1;
            } else {
                for (x, [low, high]) in point().zip(&mut self.inlier_bounds) {
                    (*low, *high) = (low.min(x), high.max(x));
                }
            }
        }
    }
}
