//! Signs that an embedding means less than its residual variance suggests.

use super::config::IsomapConfig;
use super::neighborhood::NeighborhoodGraph;
use super::repair::is_locally_flat;
use crate::data::Matrix;
use crate::distances::{DistanceSource, SubsampleGeometry};
use crate::linalg::quantile::median;
use crate::neighbors::NeighborQuery;
use crate::report::{Note, Repair};
use crate::simd::Scalar;

/// A random walk has over 0.95 of its neighbors next to it in the file. Sensor logs that revisit
/// their states have up to 0.7.
const MIN_CONSECUTIVE_FRACTION: f64 = 0.85;
/// With fewer rows for each neighbor than this, any sorted table has consecutive neighbors.
const MIN_ROWS_PER_NEIGHBOR: usize = 20;
/// Gaussian noise of many dimensions has hubs at over 0.8 of the median radius, although its norms
/// hardly vary and the cosine metric would not help.
const MAX_HUB_RADIUS_RATIO: f64 = 0.7;
/// A torus overlaps in about a quarter of its rows, and a recorded trajectory in about a tenth.
const MIN_OVERLAP_FRACTION: f64 = 0.16;
/// Below this residual variance, overlapping rows are close in the input too.
const MIN_OVERLAP_VARIANCE: f64 = 0.02;
/// Fewer rows than this estimate the overlap too roughly.
const MIN_OVERLAP_ROWS: usize = 200;

pub fn find_graph_notes<T: Scalar>(
    config: &IsomapConfig,
    source: DistanceSource<T>,
    graph: &NeighborhoodGraph<T>,
) -> Vec<Note> {
    let components = graph.selected.component_count;
    // Near-duplicates are often adjacent, and this repair has already connected past them.
    let has_clumps =
        graph.selected.repairs.iter().any(|repair| matches!(repair, Repair::Clumps { .. }));
    let is_consecutive = !has_clumps
        && graph.consecutive_fraction >= MIN_CONSECUTIVE_FRACTION
        && matches!(graph.query, NeighborQuery::Knn(k) if graph.vertices.len() >= MIN_ROWS_PER_NEIGHBOR * k);
    let has_hubs =
        config.is_sensitive_to_norms && has_central_row(source.points(), &graph.hubs.row_indices);
    [
        (components > 1).then_some(Note::Joined { components }),
        has_hubs.then_some(Note::Hubs { rows: graph.hubs.row_indices.len() }),
        is_consecutive
            .then_some(Note::ConsecutiveNeighbors { fraction: graph.consecutive_fraction }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Whether any of the centered `points` at `row_indices` is far closer to the center than is typical.
fn has_central_row<T: Scalar>(points: &Matrix<T>, row_indices: &[u32]) -> bool {
    if row_indices.is_empty() {
        return false;
    }
    let radii = points.compute_norms();
    let max_radius = MAX_HUB_RADIUS_RATIO * median(radii.iter().copied()).unwrap_or_default();
    row_indices.iter().any(|&row| radii[row as usize] < max_radius)
}

/// Reports distant rows that overlap in `coordinates`, of shape `(sample_count, dims)`. Data of a
/// higher intrinsic dimension always overlaps, and its residual variance already says so.
pub fn find_overlap_note<T: Scalar>(
    source: DistanceSource<T>,
    coordinates: &[f64],
    residual_variance: f64,
) -> Option<Note> {
    if residual_variance < MIN_OVERLAP_VARIANCE || source.len() < MIN_OVERLAP_ROWS {
        return None;
    }
    let dims = coordinates.len() / source.len();
    let geometry = SubsampleGeometry::new(source, &source.points().row_indices());
    let fraction =
        is_locally_flat(&geometry, dims).then(|| geometry.measure_overlap(coordinates, dims))?;
    (fraction >= MIN_OVERLAP_FRACTION).then_some(Note::Overlap { fraction })
}
