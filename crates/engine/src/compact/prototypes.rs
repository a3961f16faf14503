//! K-d tree construction and farthest-point sampling of prototypes.

use std::collections::HashSet;

use isofold_core::Norm;
use rayon::prelude::*;

use super::distillation::DistillationSet;
use crate::data::matrix::rows_per_task;
use crate::simd::{reduced_distance, vectorized};

/// The rows that share a bounding box, so that one test can skip all their distance updates.
const ROWS_PER_BLOCK: usize = 128;
/// The approximate cost of a block, in rows: most blocks are pruned by their bounding box.
const UPDATED_ROWS_PER_BLOCK: usize = 8;

/// Reorders `rows` into a k-d tree with `leaf_size` rows per leaf. Returns each split's feature and
/// threshold, in the order of [`Split`](isofold_core::compact::Split).
pub fn build_kd_tree(
    samples: &DistillationSet,
    rows: &mut [u32],
    leaf_size: usize,
) -> Vec<(usize, f32)> {
    let select_widest_feature = |rows: &[u32]| {
        let ranges = samples.compute_bounds(rows).into_iter().map(|(min, max)| max - min);
        ranges.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default().0
    };
    let mut splits = Vec::new();
    isofold_core::compact::build_kd_tree(
        rows,
        leaf_size,
        &select_widest_feature,
        &|row, feature| samples.point(row)[feature],
        &mut |feature, threshold| splits.push((feature, threshold)),
    );
    splits
}

/// Selects up to `count` samples: the first of each class, then each the farthest from those already
/// selected. Stops early when all samples are within `min_distance` of the selection.
pub fn select_farthest_points(
    samples: &DistillationSet,
    count: usize,
    min_distance: f32,
) -> Vec<u32> {
    let mut rows = samples.row_indices();
    build_kd_tree(samples, &mut rows, ROWS_PER_BLOCK);
    let mut blocks: Vec<_> =
        rows.chunks(ROWS_PER_BLOCK).map(|rows| Block::new(samples, rows)).collect();
    let (mut selected, mut classes) = (samples.row_indices(), HashSet::new());
    selected.retain(|&row| classes.insert(samples.classes[row as usize]));
    selected.truncate(count);
    for index in 0..count - 1 {
        let latest = samples.point(selected[index]);
        let tasks = blocks
            .par_iter_mut()
            .with_min_len(rows_per_task(samples.feature_count()).div_ceil(UPDATED_ROWS_PER_BLOCK));
        let candidates = tasks.map(|block| block.add_prototype(samples, latest));
        match candidates.max_by_key(|&(squared_distance, row)| (squared_distance.to_bits(), row)) {
            _ if index + 1 < selected.len() => {}
            Some((squared_distance, row)) if squared_distance > min_distance * min_distance => {
                selected.push(row)
            }
            _ => break,
        }
    }
    selected
}

/// The rows of one k-d tree leaf, with their squared distances to the nearest prototype.
struct Block<'a> {
    rows: &'a [u32],
    bounds: Vec<(f32, f32)>,
    squared_distances: Vec<f32>,
    farthest: (f32, u32),
}

impl<'a> Block<'a> {
    fn new(samples: &DistillationSet, rows: &'a [u32]) -> Self {
        let squared_distances = vec![f32::INFINITY; rows.len()];
        Self {
            rows,
            bounds: samples.compute_bounds(rows),
            squared_distances,
            farthest: (f32::INFINITY, rows[0]),
        }
    }

    /// Updates the distances for a new `prototype`. Returns the largest squared distance, and its
    /// row.
    fn add_prototype(&mut self, samples: &DistillationSet, prototype: &[f32]) -> (f32, u32) {
        let box_differences =
            prototype.iter().zip(&self.bounds).map(|(&x, &(min, max))| x - x.max(min).min(max));
        if box_differences.map(|difference| difference * difference).sum::<f32>() < self.farthest.0
        {
            self.farthest.0 = 0.0;
            vectorized!(simd => for (squared_distance, &row) in self.squared_distances.iter_mut().zip(self.rows) {
                *squared_distance = squared_distance.min(reduced_distance(simd, Norm::Euclidean, samples.point(row), prototype));
                if *squared_distance > self.farthest.0 {
                    self.farthest = (*squared_distance, row);
                }
            });
        }
        self.farthest
    }
}
