//! Predicts a class by a distance-weighted vote of the nearest labeled rows.

use isofold_core::Neighbor;

use crate::data::{Matrix, Queries};
use crate::distances::DistanceSource;
use crate::error::{Error, Result};
use crate::labels::UNLABELED;
use crate::neighbors::{NeighborIndex, NeighborQuery};
use crate::simd::Scalar;

/// The rows that vote, as on a board. Accuracy on windows of motion is flat from 5 to 30.
const VOTER_COUNT: usize = 10;

/// The class of each of `points`. `index` holds labeled rows only, and `classes` has the class of
/// every row of `source`.
pub fn predict_classes<T: Scalar>(
    source: DistanceSource<T>,
    index: &NeighborIndex<T>,
    classes: &[u16],
    points: &Matrix<T>,
) -> Result<Vec<u16>> {
    let queries = Queries { matrix: points, indices: &points.row_indices() };
    let blocks =
        index.search(source, queries, NeighborQuery::Knn(VOTER_COUNT), |rows, lists| {
            let votes = lists.iter().map(|neighbors| count_votes(neighbors, classes));
            Ok(rows.iter().copied().zip(votes).collect::<Vec<_>>())
        })?;
    let mut predictions = vec![UNLABELED; points.len()];
    for (row, class) in blocks.into_iter().flatten() {
        predictions[row as usize] = class.ok_or_else(|| Error::no_known_distance(row))?;
    }
    Ok(predictions)
}

/// The class with the greatest sum of 1 / distance² among `neighbors`, which are sorted. A tie goes
/// to the nearer row. Without weights, a class whose rows were merged into one would be outvoted.
fn count_votes<T: Scalar>(neighbors: &[Neighbor<T>], classes: &[u16]) -> Option<u16> {
    let min_distance = neighbors.first()?.distance;
    let mut totals = [(UNLABELED, 0.0); VOTER_COUNT];
    for &Neighbor { row, distance } in neighbors {
        let class = classes[row as usize];
        let ratio = if distance == min_distance { 1.0 } else { (min_distance / distance).as_f64() };
        let total = totals.iter_mut().find(|total| total.0 == class || total.0 == UNLABELED)?;
        *total = (class, total.1 + ratio * ratio);
    }
    let best = totals.into_iter().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map(|(class, _)| class)
}
