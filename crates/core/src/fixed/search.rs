//! Brute-force Euclidean searches over a few hundred rows with a compile-time feature count.

use crate::top_k::{Neighbor, TopK};
use crate::unroll::{UNROLL_COUNT, unroll};

/// The squared distance between two rows.
#[inline(always)]
pub fn squared_distance<const FEATURES: usize>(a: &[f32; FEATURES], b: &[f32; FEATURES]) -> f32 {
    squared_distance_within(a, b, |_| false).unwrap_or_default()
}

/// The squared distance between two rows, or `None` once a partial sum satisfies `exceeds_limit`.
#[inline(always)]
fn squared_distance_within<const FEATURES: usize>(
    a: &[f32; FEATURES],
    b: &[f32; FEATURES],
    exceeds_limit: impl Fn(f32) -> bool,
) -> Option<f32> {
    // Negative zero is the identity of addition, so the first one is optimized away.
    let mut sum = -0.0;
    unroll!(for chunk in ..FEATURES.div_ceil(UNROLL_COUNT) => {
        let start = chunk * UNROLL_COUNT;
        unroll!(for index in ..UNROLL_COUNT.min(FEATURES - start) => {
            let difference = a[start + index] - b[start + index];
            sum += difference * difference;
        });
        if exceeds_limit(sum) {
            return None;
        }
    });
    Some(sum)
}

/// The `K` rows nearest to `query` other than `excluded_row`, in ascending order of squared
/// distance, padded with [`Neighbor::none`].
#[inline(never)]
pub fn find_nearest<const FEATURES: usize, const K: usize>(
    rows: &[[f32; FEATURES]],
    query: &[f32; FEATURES],
    excluded_row: usize,
) -> [Neighbor<f32>; K] {
    // Squares order as their bits do, and integers compare faster.
    let mut slots = [Neighbor { distance: f32::INFINITY.to_bits(), row: u32::MAX }; K];
    let mut limit = f32::INFINITY;
    // A copy can stay in registers.
    let query = *query;
    for (row, values) in rows.iter().enumerate() {
        if let Some(distance) = squared_distance_within(values, &query, |sum| sum >= limit) {
            core::hint::cold_path();
            if row != excluded_row {
                TopK(&mut slots).push(Neighbor { distance: distance.to_bits(), row: row as u32 });
                limit = f32::from_bits(slots[K - 1].distance);
            }
        }
    }
    slots.map(|Neighbor { distance, row }| Neighbor { distance: f32::from_bits(distance), row })
}

/// One step of farthest-point sampling: swaps the row farthest from `rows[..selected_count]` to
/// index `selected_count`. `min_distances` holds each row's squared distance to the selected rows
/// between calls.
pub fn promote_farthest<const FEATURES: usize>(
    rows: &mut [[f32; FEATURES]],
    selected_count: usize,
    min_distances: &mut [f32],
) {
    if selected_count == 1 {
        min_distances.fill(f32::INFINITY);
    }
    let mut farthest = selected_count;
    for row in selected_count..rows.len() {
        min_distances[row] =
            min_distances[row].min(squared_distance(&rows[row], &rows[selected_count - 1]));
        if min_distances[row] > min_distances[farthest] {
            farthest = row;
        }
    }
    rows.swap(selected_count, farthest);
    min_distances.swap(selected_count, farthest);
}
