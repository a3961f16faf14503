//! The 16-bit table of geodesic distances, of shape (row_count, landmark_count).

use super::power::{BlockRow, add_scaled};
use crate::top_k::Neighbor;
use crate::unroll::unroll;

/// The table's quantization step, given the geodesic `distances` from any one row.
pub fn compute_step_length(distances: &[f32]) -> f32 {
    // By the triangle inequality, no distance exceeds twice the longest of these.
    let longest = distances.iter().copied().fold(0.0, f32::max);
    (2.0 * longest / f32::from(u16::MAX)).max(f32::MIN_POSITIVE)
}

/// Stores the `distances` from one landmark. The landmarks are the first rows, taken in order.
pub fn store(
    table: &mut [u16],
    landmarks: usize,
    landmark: usize,
    distances: &[f32],
    step_length: f32,
) {
    let steps_per_unit = step_length.recip();
    for (row, distance) in distances.iter().enumerate() {
        table[row * landmarks + landmark] = if row < landmark {
            // The two directions may round apart, and the eigensolver relies on symmetry.
            table[landmark * landmarks + row]
        } else {
            (distance * steps_per_unit + 0.5) as u16
        };
    }
}

/// The product of one row's squared geodesics and `block`.
#[inline(never)]
pub fn project(table: &[u16], row: usize, block: &[BlockRow]) -> BlockRow {
    let mut sums = BlockRow::default();
    for (entry, &steps) in block.iter().zip(&table[row * block.len()..]) {
        add_scaled(&mut sums, (u32::from(steps) * u32::from(steps)) as f32, entry);
    }
    sums
}

/// A query's uncentered coordinates, given its `neighbors` in ascending order of distance.
///
/// Its geodesic distance to a landmark is the minimum over paths through those neighbors.
pub fn triangulate<const K: usize, const D: usize>(
    table: &[u16],
    step_length: f32,
    projection: &[BlockRow],
    neighbors: &[Neighbor<f32>; K],
) -> [f32; D] {
    let (landmarks, nearest) = (projection.len(), neighbors[0].distance);
    let routes = neighbors.map(|Neighbor { distance, row }| {
        let extra_steps = ((distance - nearest) / step_length + 0.5) as u16;
        (u32::from(extra_steps), &table[row as usize * landmarks..][..landmarks])
    });
    let mut sums = [0.0; D];
    for (landmark, entry) in projection.iter().enumerate() {
        let mut steps = u32::MAX;
        unroll!(for index in ..K => {
            let (extra_steps, geodesics) = routes[index];
            steps = steps.min(extra_steps + u32::from(geodesics[landmark]));
        });
        // Each axis of the projection sums to zero, so the square of `nearest` can be left out of
        // every term. For a distant row it would absorb the other terms.
        add_scaled(&mut sums, steps as f32 * (2.0 * nearest + steps as f32 * step_length), entry);
    }
    sums
}
