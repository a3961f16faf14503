//! Cuts a dendrogram, given as merges in ascending order of height, into clusters.

use std::collections::HashMap;

use super::linkage::Merge;
use crate::graph::UnionFind;

/// One or two rows are outliers, however small the bin.
const MIN_CLUSTER_SIZE: usize = 3;
/// A group with under 1% of a bin's rows consists of outliers too.
const CLUSTER_SIZE_DIVISOR: usize = 100;
/// The baseline height lags by 5% of the merges, so that outliers cannot fill a gap.
const BASELINE_LAG_DIVISOR: usize = 20;
/// A height this many times the baseline is a gap, however small relative to the bin.
const STRONG_GAP_RATIO: f32 = 4.0;
/// A height this many times the baseline can be sampling noise, so it must also be a wide gap.
const WEAK_GAP_RATIO: f32 = 1.5;
/// A gap is wide if it exceeds a tenth of the bin's diameter.
const WIDE_GAP_DIVISOR: f32 = 10.0;
/// Outliers over half the diameter from every cluster belong to none, and stay separate.
const REMOTE_OUTLIER_DIVISOR: f32 = 2.0;

/// In a bin of at most this many rows, there are too few merges to establish a baseline.
const MAX_SMALL_BIN_SIZE: usize = 100;
/// A merge this many times as high as the neighborhood radii of its rows crosses empty space.
const EMPTY_SPACE_RATIO: f32 = 2.0;

/// Returns the labels of the coarsest partition that refines both `first` and `second`.
pub fn intersect_cuts(first: &[u32], second: &[u32]) -> Vec<u32> {
    let mut labels = HashMap::new();
    let get_label = |pair| {
        let next_label = labels.len() as u32;
        *labels.entry(pair).or_insert(next_label)
    };
    first.iter().zip(second).map(get_label).collect()
}

/// Returns each row's label among at most `cluster_count` clusters. Duplicate rows share a label.
pub fn cut_to_count(merges: &[Merge], cluster_count: usize) -> Vec<u32> {
    let mut clusters = UnionFind::singletons(merges.len() + 1);
    let duplicate_count = merges.partition_point(|merge| merge.height <= 0.0);
    let merge_count = (merges.len() + 1).saturating_sub(cluster_count).max(duplicate_count);
    merges[..merge_count].iter().for_each(|merge| _ = clusters.union(merge.endpoints()));
    clusters.label_components()
}

/// Stops single linkage at the first gap in its heights. `diameter` is the bin's maximum distance.
///
/// `get_radius` gives a row's neighborhood radius among the rows of all bins. A merge within it is
/// no gap, however it compares with the few other merges of a small bin.
///
/// Outliers merge at any height, so they neither create a gap nor fill one. They join the nearest
/// cluster unless they are remote.
pub fn cut_at_first_gap(
    merges: &[Merge],
    diameter: f32,
    get_radius: impl Fn(u32) -> f32,
) -> Vec<u32> {
    let mut clusters = UnionFind::singletons(merges.len() + 1);
    let (duplicates, merges) = merges.split_at(merges.partition_point(|merge| merge.height <= 0.0));
    let min_size = (clusters.row_count() / CLUSTER_SIZE_DIVISOR).max(MIN_CLUSTER_SIZE);
    duplicates.iter().for_each(|merge| _ = clusters.union(merge.endpoints()));
    let is_small = clusters.row_count() <= MAX_SMALL_BIN_SIZE;
    let lag = merges.len() / BASELINE_LAG_DIVISOR;
    let (mut baseline, mut has_gap) = (0.0_f32, false);
    for (index, merge) in merges.iter().enumerate() {
        if !has_gap && index > lag {
            baseline = baseline.max(merges[index - 1 - lag].height);
        }
        // The lower half of the heights varies too much for ratios to be meaningful.
        let exceeds = |ratio: f32| index * 2 >= merges.len() && merge.height > baseline * ratio;
        let exceeds_radius = |row, ratio: f32| merge.height > get_radius(row) * ratio;
        let ends = || merge.endpoints().into_iter();
        if is_small
            && merge.height > diameter / WIDE_GAP_DIVISOR
            && ends().all(|row| exceeds_radius(row, EMPTY_SPACE_RATIO))
        {
            continue;
        }
        if ends().all(|row| clusters.component_size(row) >= min_size) {
            let is_wide = merge.height - baseline > diameter / WIDE_GAP_DIVISOR;
            let is_high =
                has_gap || exceeds(STRONG_GAP_RATIO) || (exceeds(WEAK_GAP_RATIO) && is_wide);
            if is_high && ends().any(|row| exceeds_radius(row, 1.0)) {
                has_gap = true;
                continue;
            }
            if !has_gap {
                baseline = merge.height;
            }
        } else if exceeds(STRONG_GAP_RATIO)
            && merge.height > diameter / REMOTE_OUTLIER_DIVISOR
            && ends().any(|row| exceeds_radius(row, EMPTY_SPACE_RATIO))
        {
            continue;
        }
        clusters.union(merge.endpoints());
    }
    clusters.label_components()
}
