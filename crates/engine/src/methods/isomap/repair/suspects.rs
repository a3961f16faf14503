//! Rows that the neighbor lists show to be abnormal: hubs, and isolated rows far from the rest.

use super::thresholds::*;
use crate::data::Matrix;
use crate::linalg::quantile::median;
use crate::neighbors::NeighborLists;
use crate::simd::Scalar;

/// The rows that are a neighbor of far more rows than usual.
#[derive(Default)]
pub struct Hubs {
    pub row_indices: Vec<u32>,
    /// The largest in-degree of any row, hub or not.
    pub max_in_degree: u32,
}

pub fn find_hubs<T: Scalar>(lists: &NeighborLists<T>) -> Hubs {
    let mut in_degrees = vec![0_u32; lists.len()];
    // Duplicates all list the first of them, which does not make it a hub.
    for neighbor in lists.items().iter().filter(|neighbor| !neighbor.distance.is_zero()) {
        in_degrees[neighbor.row as usize] += 1;
    }
    let threshold = (MIN_HUB_DEGREE_RATIO * lists.items().len() / lists.len())
        .max(MIN_HUB_ROW_PERCENT * lists.len() / 100);
    let max_in_degree = in_degrees.iter().copied().max().unwrap_or_default();
    let hubs = (0..).zip(in_degrees).filter(|&(_, degree)| degree as usize > threshold);
    Hubs { row_indices: hubs.map(|(row, _)| row).collect(), max_in_degree }
}

/// Rows of very low density that hold much of the variance.
pub struct IsolatedRows {
    /// The farthest from the median comes first.
    pub row_indices: Vec<u32>,
    pub variance_fraction: f64,
}

/// `points` must be centered on their median, and `lists` must hold k nearest neighbors.
pub fn find_isolated_rows<T: Scalar>(
    points: &Matrix<T>,
    lists: &NeighborLists<T>,
) -> Option<IsolatedRows> {
    let radii = || lists.iter().map(|list| list.last().map_or(0.0, |last| last.distance.as_f64()));
    let max_radius = MIN_ISOLATION_RATIO * median(radii())?;
    let mut row_indices: Vec<_> =
        (0..).zip(radii()).filter(|&(_, radius)| radius > max_radius).map(|(row, _)| row).collect();
    if row_indices.is_empty() || 100 * row_indices.len() > MAX_ISOLATED_PERCENT * points.len() {
        return None;
    }
    let squares = points.compute_squared_norms();
    let isolated_sum: f64 = row_indices.iter().map(|&row| squares[row as usize]).sum();
    let variance_fraction = isolated_sum / squares.iter().sum::<f64>();
    row_indices.sort_by(|&a, &b| squares[b as usize].total_cmp(&squares[a as usize]));
    (variance_fraction > MIN_ISOLATED_VARIANCE_FRACTION)
        .then_some(IsolatedRows { row_indices, variance_fraction })
}
