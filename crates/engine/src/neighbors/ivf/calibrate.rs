//! Calibrates the pruning factors to the target recall.

use isofold_core::Norm;

use super::assign::assign_to_centroids;
use super::storage::{IvfIndex, PruningFactors, quantizes_rows};
use crate::data::{Matrix, Queries};
use crate::error::Result;
use crate::linalg::quantile::quantile;
use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::{MIN_APPROXIMATE_ROW_COUNT, NeighborQuery};
use crate::random::sample_items;
use crate::simd::Scalar;

/// Queries whose exact neighbors determine the candidate factors.
const CALIBRATION_QUERY_COUNT: usize = 300;
/// Held-out queries that measure the recall without bias.
const VALIDATION_QUERY_COUNT: usize = 300;
/// The documented recall of 0.99, plus a margin for the sampling error of the validation.
const TARGET_RECALL: f64 = 0.993;
/// Candidate settings, from the most aggressive pruning to the least.
const SCHEDULE: [CalibrationStep; 5] = [
    CalibrationStep { level: 0.996, margin: 0.0 },
    CalibrationStep { level: 0.996, margin: 0.05 },
    CalibrationStep { level: 0.996, margin: 0.12 },
    CalibrationStep { level: 1.0, margin: 0.1 },
    CalibrationStep { level: 1.0, margin: 0.4 },
];
/// Keeps a factor positive, since it may multiply an infinite search radius.
const MIN_FACTOR: f64 = 0.01;
/// Avoids division by zero for duplicate rows and zero residuals.
const MIN_DIVISOR: f64 = 1e-100;

struct CalibrationStep {
    /// The quantile of the required factors to use, in [0, 1].
    level: f64,
    /// The relative increase applied to that quantile.
    margin: f64,
}

/// Sets the first factors of [`SCHEDULE`] that meet [`TARGET_RECALL`], or exact ones if none do.
/// Returns the measured recall.
pub fn calibrate_recall<T: Scalar>(
    index: &mut IvfIndex<T>,
    points: &Matrix<T>,
    neighbor_count: usize,
) -> Result<f64> {
    if index.member_rows.len() < MIN_APPROXIMATE_ROW_COUNT {
        return Ok(1.0);
    }
    let exact = index.get_exact_factors();
    index.params.pruning = exact;
    let query_rows = sample_items(
        &index.member_rows,
        CALIBRATION_QUERY_COUNT + VALIDATION_QUERY_COUNT,
        "recall",
    );
    let ground_truth = search_members(index, points, &query_rows, neighbor_count)?;
    let required_factors = compute_required_factors(
        index,
        points,
        &query_rows[..CALIBRATION_QUERY_COUNT],
        &ground_truth,
    )?;
    for CalibrationStep { level, margin } in SCHEDULE {
        let select_factor = |get_factor: fn(&PruningFactors) -> f64| {
            let required = quantile(required_factors.iter().map(get_factor), level)
                .unwrap_or(get_factor(&exact));
            (required * (1.0 + margin)).clamp(MIN_FACTOR, get_factor(&exact))
        };
        index.params.pruning =
            PruningFactors { boundary: select_factor(|pruning| pruning.boundary), ..exact };
        if index.norm == Norm::Euclidean {
            index.params.pruning.residual_cosine = select_factor(|pruning| pruning.residual_cosine);
        } else if !quantizes_rows(index.norm) {
            index.params.pruning.sketch_distance = select_factor(|pruning| pruning.sketch_distance);
        }
        let results =
            search_members(index, points, &query_rows[CALIBRATION_QUERY_COUNT..], neighbor_count)?;
        let (mut hit_count, mut neighbor_total) = (0, 0);
        for (results, ground_truth) in
            results.iter().zip(ground_truth.iter().skip(CALIBRATION_QUERY_COUNT))
        {
            hit_count +=
                ground_truth[1..].iter().filter(|neighbor| results.contains(neighbor)).count();
            neighbor_total += ground_truth.len() - 1;
        }

        if hit_count as f64 >= TARGET_RECALL * neighbor_total as f64 {
            return Ok(hit_count as f64 / neighbor_total as f64);
        }
    }
    index.params.pruning = exact;
    Ok(1.0)
}

/// Returns a list per query row: the row itself, then its `neighbor_count` nearest neighbors, at
/// reduced distances.
fn search_members<T: Scalar>(
    index: &IvfIndex<T>,
    points: &Matrix<T>,
    query_rows: &[u32],
    neighbor_count: usize,
) -> Result<NeighborLists<T>> {
    let collect_block = |rows: &[u32], lists: NeighborLists<T>| {
        Ok(rows
            .iter()
            .zip(lists.iter())
            .map(|(&row, list)| (row, list.to_vec()))
            .collect::<Vec<_>>())
    };
    let blocks = index.search(
        points,
        Queries { matrix: points, indices: query_rows },
        NeighborQuery::Knn(neighbor_count + 1),
        &collect_block,
    )?;
    let mut results: std::collections::HashMap<_, _> = blocks.into_iter().flatten().collect();
    let mut lists = NeighborLists::with_capacity(query_rows.len(), 0);
    query_rows
        .iter()
        .for_each(|query_row| lists.push(results.remove(query_row).unwrap_or_default()));
    Ok(lists)
}

/// Returns, for each true neighbor of each query row, the smallest factors that do not prune it.
fn compute_required_factors<T: Scalar>(
    index: &IvfIndex<T>,
    points: &Matrix<T>,
    query_rows: &[u32],
    ground_truth: &NeighborLists<T>,
) -> Result<Vec<PruningFactors>> {
    let (mut required_factors, mut scratch) = (Vec::new(), Vec::new());
    for (&query_row, list) in query_rows.iter().zip(ground_truth.iter()) {
        let kth_distance =
            index.norm.from_reduced(list[list.len() - 1].distance).as_f64().max(MIN_DIVISOR);
        let rows: Vec<_> =
            [query_row].into_iter().chain(list[1..].iter().map(|neighbor| neighbor.row)).collect();
        let sketches = index.projector.project(points, &rows)?;
        let assignments = assign_to_centroids(&index.centroids, &sketches, &sketches.indices());
        let boundary_distances =
            index.centroids.apply(index.centroids.tiles(), &[sketches.get(0)], &mut scratch);
        index.compute_boundary_distances(
            assignments[0],
            sketches.squared_norm(0),
            boundary_distances,
        );
        for rank in 1..rows.len() as u32 {
            let squared_bound =
                Norm::Euclidean.reduced(sketches.get(0), sketches.get(rank)).as_f64();
            let residual_product =
                2.0 * (sketches.residual_norm(0) * sketches.residual_norm(rank)).as_f64();
            required_factors.push(PruningFactors {
                boundary: boundary_distances[assignments[rank as usize] as usize].as_f64().max(0.0)
                    / kth_distance,
                sketch_distance: squared_bound.sqrt() / kth_distance,
                residual_cosine: (1.0
                    - (kth_distance * kth_distance - squared_bound)
                        / residual_product.max(MIN_DIVISOR))
                .max(0.0),
            });
        }
    }
    Ok(required_factors)
}
