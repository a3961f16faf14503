//! Standardization and the anomaly threshold of a fit on windows.

use super::search;
use crate::compact::Affine;
use crate::sqrt::sqrt;
use crate::window::STATISTIC_COUNT;

/// A statistic's standard deviation counts as at least this fraction of the largest among its
/// channel's, which have the same unit. Otherwise one that is nearly constant, such as a saturated
/// maximum, would amplify rounding errors.
const MIN_RELATIVE_DEVIATION: f32 = 0.05;
/// Below this fraction of its magnitude, a feature's deviation is near the rounding of an `f32`.
const MIN_DEVIATION_PER_MAGNITUDE: f32 = 1e-4;
/// A channel that varies less than this is constant, and keeps its unit.
const MIN_DEVIATION: f32 = 1e-18;
/// A held-out block extends at least 1 / this of the windows to each side, because a movement
/// resembles its own continuation more than a later repetition.
const BLOCK_RADIUS_DIVISOR: usize = 16;
/// One in this many held-out distances may exceed the quantile that sets the threshold.
const EXCEEDANCE_DIVISOR: usize = 100;
/// The quantile of n disjoint windows is raised by this / √n of itself. On 20 s recordings of arm
/// exercises, that lowers the false alarms from 14% to 1%, and the detections from 98% to 94%.
const MARGIN: f32 = 2.0;

/// Standardizes `rows` in place, and writes each channel's conversions to `channels`.
pub fn standardize<const FEATURES: usize>(
    rows: &mut [[f32; FEATURES]],
    channels: &mut [[Affine; STATISTIC_COUNT]],
) {
    let weight = (rows.len() as f32).recip();
    for (channel, inputs) in channels.iter_mut().enumerate() {
        let features = channel * STATISTIC_COUNT..;
        let (mut means, mut deviations) = ([0.0; STATISTIC_COUNT], [0.0; STATISTIC_COUNT]);
        for ((mean, deviation), feature) in
            means.iter_mut().zip(&mut deviations).zip(features.clone())
        {
            let values = rows.iter().map(|row| row[feature]);
            let origin = rows[0][feature];
            *mean = origin + weight * values.clone().map(|value| value - origin).sum::<f32>();
            let squares: f32 = values.map(|value| (value - *mean) * (value - *mean)).sum();
            *deviation = sqrt(weight * squares).max(MIN_DEVIATION_PER_MAGNITUDE * mean.abs());
        }
        let largest = deviations.into_iter().fold(0.0, f32::max);
        let floor = if largest > MIN_DEVIATION { MIN_RELATIVE_DEVIATION * largest } else { 1.0 };
        for (index, (input, feature)) in inputs.iter_mut().zip(features).enumerate() {
            let scale = deviations[index].max(floor).recip();
            *input = Affine { scale, offset: means[index] * scale };
            rows.iter_mut().for_each(|row| row[feature] = row[feature] * scale - input.offset);
        }
    }
}

/// The distance from `rows[row]` to the nearest row outside a block around it. The block includes
/// every window that shares a reading with it.
pub fn measure_held_out<const FEATURES: usize>(
    rows: &[[f32; FEATURES]],
    row: usize,
    overlap_count: usize,
) -> f32 {
    let radius = overlap_count.max(rows.len() / BLOCK_RADIUS_DIVISOR);
    let before = &rows[..(row + 1).saturating_sub(radius)];
    let after = rows.get(row + radius..).unwrap_or_default();
    let [before, after] = [before, after]
        .map(|others| search::find_nearest::<FEATURES, 1>(others, &rows[row], usize::MAX)[0]);
    sqrt(before.distance.min(after.distance))
}

/// The anomaly threshold, from every row's held-out distance. It overwrites `distances`.
pub fn compute_threshold(distances: &mut [f32], overlap_count: usize) -> f32 {
    let mut quantile = 0.0;
    // Few distances are above the quantile, so removing each maximum needs no sorting code.
    for _ in 0..=distances.len() / EXCEEDANCE_DIVISOR {
        if let Some(largest) = distances.iter_mut().max_by_key(|distance| distance.to_bits()) {
            quantile = core::mem::take(largest);
        }
    }
    quantile * (1.0 + MARGIN / sqrt((distances.len() / overlap_count) as f32))
}
