//! The order in which Ward linkage and single linkage merge the rows of a bin.

use fearless_simd::prelude::*;
use isofold_core::Norm;

use super::condensed::SquareDistances;
use crate::simd::{LANES, load, prefetch_all, splat, vector_offsets, vectorized};

/// The `f32` values per prefetch call: 4 KiB, one page.
const PREFETCH_CHUNK_LEN: usize = 1024;

/// The union of the clusters that contain rows `a` and `b`.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    pub a: usize,
    pub b: usize,
    pub height: f32,
}

impl Merge {
    pub fn endpoints(&self) -> [u32; 2] {
        [self.a as u32, self.b as u32]
    }
}

fn sort_by_height(mut merges: Vec<Merge>) -> Vec<Merge> {
    merges.sort_by(|x, y| x.height.total_cmp(&y.height));
    merges
}

/// Returns the merges of single linkage, by Prim's algorithm, and the bin's maximum distance.
pub fn compute_single_linkage(distances: &SquareDistances, norm: Norm) -> (Vec<Merge>, f32) {
    let SquareDistances { values, len, stride } = distances;
    let (mut min_distances, mut parents) = (vec![f32::INFINITY; *stride], vec![0_u32; *stride]);
    // Infinity for the rows already in the spanning tree, which excludes them without a branch.
    let mut penalties = vec![0.0; *stride];
    let (mut merges, mut newest, mut max_distance_bits) = (Vec::with_capacity(*len), 0, 0);
    for _ in 1..*len {
        (penalties[newest], min_distances[newest]) = (f32::INFINITY, f32::INFINITY);
        let row = &values[newest * stride..][..*stride];
        newest = vectorized!(simd => {
            for (((min_distance, parent), &distance), &penalty) in min_distances.iter_mut().zip(&mut parents).zip(row).zip(&penalties) {
                let candidate = distance + penalty;
                *parent = if candidate < *min_distance { newest as u32 } else { *parent };
                *min_distance = if candidate < *min_distance { candidate } else { *min_distance };
                // Non-negative floats order as their bits do, and the integer maximum vectorizes.
                max_distance_bits = max_distance_bits.max(if distance < f32::INFINITY { distance.to_bits() } else { 0 });
            }
            find_argmin(simd, &min_distances)
        });
        merges.push(Merge {
            a: parents[newest] as usize,
            b: newest,
            height: norm.from_reduced(min_distances[newest]),
        });
    }
    (sort_by_height(merges), norm.from_reduced(f32::from_bits(max_distance_bits)))
}

/// The index of the first minimum of `values`, whose length is a multiple of [`LANES`].
#[inline(always)]
fn find_argmin<S: Simd>(simd: S, values: &[f32]) -> usize {
    let (tiles, _) = values.as_chunks::<LANES>();
    let mut minimum = splat(simd, f32::INFINITY);
    for tile in tiles {
        let mut tile_minimum = load(simd, tile, 0);
        for offset in vector_offsets::<f32, S>().skip(1) {
            tile_minimum = tile_minimum.min(load(simd, tile, offset));
        }
        minimum = minimum.min(tile_minimum);
    }
    let minimum = minimum.reduce_min();
    for (tile_index, tile) in tiles.iter().enumerate() {
        for offset in vector_offsets::<f32, S>() {
            let mask = load(simd, tile, offset).simd_eq(minimum).to_bitmask();
            if mask != 0 {
                return tile_index * LANES + offset + mask.trailing_zeros() as usize;
            }
        }
    }
    0
}

/// Returns the merges of Ward linkage, by the nearest-neighbor chain. Heights are squared.
pub fn compute_ward_linkage(mut distances: SquareDistances, norm: Norm) -> Vec<Merge> {
    if norm != Norm::Euclidean {
        distances.values.iter_mut().for_each(|distance| *distance *= *distance);
    }
    let len = distances.len;
    let mut state = WardState {
        sizes: vec![1.0; distances.stride],
        applied_counts: vec![0; len],
        merge_log: Vec::new(),
        distances,
    };
    // Each link is a cluster and its distance from the one before.
    let mut chain: Vec<(usize, f32)> = Vec::new();
    while state.merge_log.len() + 1 < len {
        // A merged cluster keeps the lower index, so cluster 0 always exists.
        if chain.is_empty() {
            chain.push((0, f32::INFINITY));
        }
        let (last, link_distance) = chain[chain.len() - 1];
        let row = state.refresh_row(last);
        let next = vectorized!(simd => find_argmin(simd, row));
        // Rounding can make distances asymmetric, so check for a cycle in the chain.
        if row[next] < link_distance && chain.iter().all(|&(cluster, _)| cluster != next) {
            chain.push((next, row[next]));
        } else {
            let previous = chain[chain.len() - 2].0;
            chain.truncate(chain.len() - 2);
            state.merge_clusters(last.min(previous), last.max(previous), link_distance);
        }
    }
    sort_by_height(state.merge_log.iter().map(|entry| entry.merge).collect())
}

/// Squared distances between clusters. Updating a column costs a cache miss per row, so merges
/// are logged instead, and applied to a row when it is next read.
struct WardState {
    distances: SquareDistances,
    sizes: Vec<f32>,
    /// For each row, the number of logged merges that have been applied to it.
    applied_counts: Vec<usize>,
    merge_log: Vec<LoggedMerge>,
}

struct LoggedMerge {
    merge: Merge,
    sizes: [f32; 2],
}

impl LoggedMerge {
    /// The Lance-Williams update: the distance to the merged cluster from one of `size` rows.
    #[inline(always)]
    fn update_distance(&self, size: f32, to_a: f32, to_b: f32) -> f32 {
        let [a, b] = self.sizes;
        ((a + size) * to_a + (b + size) * to_b - size * self.merge.height) / (a + b + size)
    }
}

impl WardState {
    fn refresh_row(&mut self, cluster: usize) -> &[f32] {
        let stride = self.distances.stride;
        let (row, size) =
            (&mut self.distances.values[cluster * stride..][..stride], self.sizes[cluster]);
        // A sequential prefetch is much faster than the random accesses below.
        row.chunks(PREFETCH_CHUNK_LEN).for_each(prefetch_all);
        for entry in &self.merge_log[self.applied_counts[cluster]..] {
            let Merge { a, b, .. } = entry.merge;
            (row[a], row[b]) = (entry.update_distance(size, row[a], row[b]), f32::INFINITY);
        }
        self.applied_counts[cluster] = self.merge_log.len();
        row
    }

    /// Merges cluster `b` into `a`, where `a < b`.
    fn merge_clusters(&mut self, a: usize, b: usize, height: f32) {
        self.refresh_row(a);
        self.refresh_row(b);
        let entry =
            LoggedMerge { merge: Merge { a, b, height }, sizes: [self.sizes[a], self.sizes[b]] };
        let stride = self.distances.stride;
        let (before, from_b) = self.distances.values.split_at_mut(b * stride);
        vectorized!(_ => {
            for ((to_a, &to_b), &size) in before[a * stride..][..stride].iter_mut().zip(&*from_b).zip(&self.sizes) {
                *to_a = entry.update_distance(size, *to_a, to_b);
            }
        });
        self.sizes[a] += self.sizes[b];
        self.merge_log.push(entry);
        self.applied_counts[a] = self.merge_log.len();
    }
}
