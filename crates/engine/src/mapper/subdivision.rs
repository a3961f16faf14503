//! How many clusters automatic clustering gives each bin beyond those that gaps separate.
//!
//! In many dimensions all distances are similar, so distinct classes have no gap between them and
//! only Ward linkage separates them. In few, it would cut an arc across and break a cycle. The
//! counts are continuous in every input, so that similar covers give similar graphs.

use std::ops::Range;

use super::params::MEAN_WARD_CLUSTERS;

/// Subdivision grows from none to full over these intrinsic dimensions. Handwritten digits measure
/// 6 to 9, and tables of a few measurements 2 to 4.
const DIMENSION_RAMP: Range<f64> = 4.0..5.5;
/// It shrinks from full to none as gaps separate this fraction of the rows from the largest
/// cluster of their bin. A cycle separates about a third.
const SEPARATED_FRACTION_RAMP: Range<f64> = 0.05..0.15;
/// Smaller clusters often have no row in an overlap, and become spurious components.
const MIN_MEAN_CLUSTER_SIZE: f64 = 10.0;

/// Whether rows of this intrinsic dimension are subdivided under any cover.
pub fn may_subdivide(dimension: f64) -> bool {
    dimension > DIMENSION_RAMP.start
}

/// Returns the Ward cluster count of each bin. `gap_labels` holds each bin's cut at gaps.
pub fn count_ward_clusters(gap_labels: &[&[u32]], dimension: f64) -> Vec<usize> {
    let sizes = || gap_labels.iter().map(|labels| labels.len() as f64);
    let separated_count: usize = gap_labels.iter().map(|labels| count_separated(labels)).sum();
    let separated_fraction = separated_count as f64 / sizes().sum::<f64>();
    let weight = interpolate_ramp(DIMENSION_RAMP, dimension)
        * (1.0 - interpolate_ramp(SEPARATED_FRACTION_RAMP, separated_fraction));
    // The cube root gives a large bin more clusters, and also larger ones.
    let total_count = MEAN_WARD_CLUSTERS * sizes().filter(|&size| size > 0.0).count();
    let total_share: f64 = sizes().map(f64::cbrt).sum();
    let count_clusters = |size: f64| {
        let share = size.cbrt() / total_share;
        let count = (total_count as f64 * share).min(size / MIN_MEAN_CLUSTER_SIZE);
        (1.0 + weight * (count - 1.0)).max(1.0) as usize
    };
    sizes().map(count_clusters).collect()
}

/// Counts the rows outside the largest cluster.
fn count_separated(labels: &[u32]) -> usize {
    let mut sizes = vec![0; labels.len()];
    labels.iter().for_each(|&label| sizes[label as usize] += 1);
    labels.len() - sizes.into_iter().max().unwrap_or(0)
}

/// 0 up to the start of `ramp`, and 1 from its end.
fn interpolate_ramp(ramp: Range<f64>, value: f64) -> f64 {
    ((value - ramp.start) / (ramp.end - ramp.start)).clamp(0.0, 1.0)
}
