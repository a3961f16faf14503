//! A k-d tree that searches one query per SIMD lane.
//!
//! Queries are sorted by leaf, so the lanes visit nearly the same nodes, and top-k selection is
//! branchless.

use std::ops::Range;

use fearless_simd::prelude::*;
use isofold_core::Norm;
use rayon::prelude::*;

use super::top_k::SimdTopK;
use crate::data::Matrix;
use crate::error::Result;
use crate::linalg::quantile::compare_floats;
use crate::neighbors::counting_sort::sort_by_keys;
use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::NeighborQuery;
use crate::simd::{Scalar, Vector, add_difference, iter_set_bits, lane_count, splat, vectorized};

/// With more features, the inverted file is faster.
pub const MAX_FEATURE_COUNT: usize = 10;
/// Balances the cost of bounding-box tests against that of scanning leaves.
const MAX_LEAF_LEN: usize = 12;
/// The split feature affects only speed, so a small subsample suffices to select it.
const SPLIT_SAMPLE_COUNT: usize = 24;
/// Amortizes the scheduling cost of a partitioning task.
const MIN_ROWS_PER_TASK: usize = 2048;
/// Keeps the queries that descend the tree together in cache.
const QUERIES_PER_SORT_TASK: usize = 1024;
/// Exceeds the depth of any tree, so the traversal stack never reallocates.
pub(super) const STACK_CAPACITY: usize = 64;

#[derive(Clone, Copy, Default)]
struct Split<T> {
    feature: u32,
    value: T,
}

/// A complete binary tree: the root is node 1, and node `i` has children `2i` and `2i + 1`.
pub struct KdTree<T> {
    pub(super) norm: Norm,
    /// The members in leaf order, shape (member_count, feature_count).
    pub(super) points: Matrix<T>,
    /// The training row index of each member.
    rows: Vec<u32>,
    /// Indexed by internal node. Entry 0 is unused, so the length is the leaf count.
    splits: Vec<Split<T>>,
    /// `[min, max]` intervals, shape (node_count, feature_count).
    pub(super) bounding_boxes: Vec<[T; 2]>,
    /// The lowest row index under each node, which prunes subtrees that would lose a tie.
    min_rows: Vec<u32>,
}

/// Reorders `rows` so that each chunk of `chunk_len` rows is spatially compact.
pub fn sort_spatially<T: Scalar>(points: &Matrix<T>, rows: &mut [u32], chunk_len: usize) {
    if rows.len() > chunk_len {
        let middle = rows.len().div_ceil(chunk_len) / 2 * chunk_len;
        partition(points, rows, middle);
        let (left, right) = rows.split_at_mut(middle);
        sort_spatially(points, left, chunk_len);
        sort_spatially(points, right, chunk_len);
    }
}

/// Partitions `rows` at index `middle` along the feature with the largest extent.
fn partition<T: Scalar>(points: &Matrix<T>, rows: &mut [u32], middle: usize) -> Split<T> {
    let subsample =
        rows.iter().step_by(rows.len().div_ceil(SPLIT_SAMPLE_COUNT)).map(|&row| points.row(row));
    let mut bounds = vec![[T::infinity(), T::neg_infinity()]; points.width()];
    subsample.for_each(|point| extend_bounds(&mut bounds, point.iter().map(|&x| [x, x])));
    let extents = bounds.iter().map(|&[low, high]| high - low).enumerate();
    let feature = extents.max_by(|a, b| compare_floats(&a.1, &b.1)).map_or(0, |widest| widest.0);

    let mut keyed: Vec<_> = rows.iter().map(|&row| (points.row(row)[feature], row)).collect();
    let value = keyed.select_nth_unstable_by(middle, compare_floats).1.0;
    rows.iter_mut().zip(keyed).for_each(|(slot, (_, row))| *slot = row);
    Split { feature: feature as u32, value }
}

#[inline(always)]
pub(super) fn extend_bounds<T: Scalar>(
    bounds: &mut [[T; 2]],
    others: impl Iterator<Item = [T; 2]>,
) {
    for (interval, [low, high]) in bounds.iter_mut().zip(others) {
        *interval = [-take_larger(-interval[0], -low), take_larger(interval[1], high)];
    }
}

/// The same as `max` for numbers, in one instruction.
#[inline(always)]
pub(super) fn take_larger<T: Scalar>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The range of members under `node`.
#[inline(always)]
pub(super) fn get_member_range(node: usize, member_count: usize) -> Range<usize> {
    let depth = node.ilog2();
    let rank = node - (1 << depth);
    (rank * member_count) >> depth..((rank + 1) * member_count) >> depth
}

impl<T: Scalar> KdTree<T> {
    pub fn new(points: &Matrix<T>, mut rows: Vec<u32>, norm: Norm) -> Result<Self> {
        let (member_count, feature_count) = (rows.len(), points.width());
        let leaf_count = member_count.div_ceil(MAX_LEAF_LEN).next_power_of_two();
        let mut splits = vec![Split::default()];
        while splits.len() < leaf_count {
            let (level, mut remaining) = (splits.len()..2 * splits.len(), &mut rows[..]);
            let subtrees = level.filter_map(|node| {
                Some((node, remaining.split_off_mut(..get_member_range(node, member_count).len())?))
            });
            let subtrees = subtrees
                .collect::<Vec<_>>()
                .into_par_iter()
                .with_min_len(MIN_ROWS_PER_TASK * splits.len() / member_count);
            splits.par_extend(subtrees.map(|(node, rows)| {
                partition(points, rows, get_member_range(2 * node, member_count).len())
            }));
        }

        let points = points.select_rows(&rows)?;
        let mut bounding_boxes =
            vec![[T::infinity(), T::neg_infinity()]; 2 * leaf_count * feature_count];
        let mut min_rows = vec![u32::MAX; 2 * leaf_count];
        for node in (1..2 * leaf_count).rev() {
            let (preceding, node_bounds) = bounding_boxes.split_at_mut(node * feature_count);
            let node_bounds = &mut node_bounds[..feature_count];
            for index in get_member_range(node, member_count).filter(|_| node >= leaf_count) {
                extend_bounds(node_bounds, points.row(index as u32).iter().map(|&x| [x, x]));
                min_rows[node] = min_rows[node].min(rows[index]);
            }
            extend_bounds(&mut preceding[node / 2 * feature_count..], node_bounds.iter().copied());
            min_rows[node / 2] = min_rows[node / 2].min(min_rows[node]);
        }
        Ok(Self { norm, points, rows, splits, bounding_boxes, min_rows })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.points.values())
            + size_of_val(&self.bounding_boxes[..])
            + 8 * self.rows.len()
    }

    pub(super) fn leaf_count(&self) -> usize {
        self.splits.len()
    }

    pub fn member_rows(&self) -> &[u32] {
        &self.rows
    }

    /// Returns `query_indices` sorted by the leaf that contains each query.
    pub fn sort_by_leaf(&self, queries: &Matrix<T>, query_indices: &[u32]) -> Vec<u32> {
        let leaf_count = self.splits.len();
        let mut nodes = vec![1; query_indices.len()];
        // Level by level, so that the loads of different queries overlap.
        nodes
            .par_chunks_mut(QUERIES_PER_SORT_TASK)
            .zip(query_indices.par_chunks(QUERIES_PER_SORT_TASK))
            .for_each(|(nodes, query_indices)| {
                let rows: Vec<_> = query_indices.iter().map(|&index| queries.row(index)).collect();
                for _ in 0..leaf_count.ilog2() {
                    nodes
                        .iter_mut()
                        .zip(&rows)
                        .for_each(|(node, row)| *node = self.select_child(*node, row));
                }
            });
        sort_by_keys(query_indices, &nodes, 2 * leaf_count)
    }

    #[inline(always)]
    pub(super) fn select_child(&self, node: u32, point: &[T]) -> u32 {
        let split = self.splits[node as usize];
        2 * node + u32::from(point[split.feature as usize] > split.value)
    }

    /// Returns the neighbors of each of `block`, at reduced distances.
    pub(super) fn search_by_traversal(
        &self,
        block: &[&[T]],
        query: NeighborQuery<T>,
    ) -> NeighborLists<T> {
        // Specializing by norm removes a branch from the inner loops. Chebyshev distance is a lower
        // bound for the other Minkowski norms.
        match self.norm {
            Norm::Euclidean => {
                vectorized!(simd => self.search_block(simd, Norm::Euclidean, block, query))
            }
            Norm::Manhattan => {
                vectorized!(simd => self.search_block(simd, Norm::Manhattan, block, query))
            }
            _ => vectorized!(simd => self.search_block(simd, Norm::Chebyshev, block, query)),
        }
    }

    #[inline(always)]
    fn search_block<S: Simd>(
        &self,
        simd: S,
        bound_norm: Norm,
        block: &[&[T]],
        query: NeighborQuery<T>,
    ) -> NeighborLists<T> {
        let (feature_count, group_len) = (self.points.width(), lane_count::<T, S>());
        let mut lists =
            NeighborLists::with_capacity(block.len(), block.len() * query.create_list().len());
        let mut top_k = SimdTopK::new(simd, query);
        let columns = &mut [splat(simd, T::zero()); MAX_FEATURE_COUNT][..feature_count];
        let mut stack = Vec::with_capacity(STACK_CAPACITY);
        for group in block.chunks(group_len) {
            for (lane, &point) in group.iter().cycle().take(group_len).enumerate() {
                columns
                    .iter_mut()
                    .zip(&point[..feature_count])
                    .for_each(|(column, &value)| column[lane] = value);
            }
            let pivot = group[group.len() / 2];
            stack.push(1);
            while let Some(node) = stack.pop() {
                let min_distance =
                    self.compute_box_distance(simd, bound_norm, columns, node as usize);
                if !top_k.accepts(min_distance, self.min_rows[node as usize]).any_true() {
                    continue;
                }
                if (node as usize) < self.splits.len() {
                    let near_child = self.select_child(node, pivot);
                    stack.extend([near_child ^ 1, near_child]);
                } else {
                    self.scan_leaf(simd, bound_norm, columns, node as usize, &mut top_k);
                }
            }
            top_k.drain(simd, group.len(), &mut lists);
        }
        lists
    }

    #[inline(always)]
    fn compute_box_distance<S: Simd>(
        &self,
        simd: S,
        bound_norm: Norm,
        columns: &[Vector<T, S>],
        node: usize,
    ) -> Vector<T, S> {
        let mut total = splat(simd, T::zero());
        for (&column, &[low, high]) in
            columns.iter().zip(&self.bounding_boxes[node * columns.len()..][..columns.len()])
        {
            total = add_difference::<T, S>(bound_norm, total, column - column.max(low).min(high));
        }
        total
    }

    #[inline(always)]
    fn scan_leaf<S: Simd>(
        &self,
        simd: S,
        bound_norm: Norm,
        columns: &[Vector<T, S>],
        node: usize,
        top_k: &mut SimdTopK<T, S>,
    ) {
        let members = get_member_range(node, self.rows.len());
        let points =
            self.points.values()[members.start * columns.len()..].chunks_exact(columns.len());
        for (point, &row) in points.zip(&self.rows[members]) {
            let mut distance = splat(simd, T::zero());
            for (&column, &value) in columns.iter().zip(point) {
                distance = add_difference::<T, S>(bound_norm, distance, column - value);
            }
            let mask = top_k.may_accept(distance).to_bitmask();
            if mask == 0 {
                continue;
            }
            if bound_norm == Norm::Chebyshev && self.norm != bound_norm {
                for lane in iter_set_bits(mask) {
                    let lane_query = &mut [T::zero(); MAX_FEATURE_COUNT][..point.len()];
                    lane_query
                        .iter_mut()
                        .zip(columns)
                        .for_each(|(value, column)| *value = column[lane]);
                    distance[lane] = self.norm.reduced(lane_query, point);
                }
            }
            top_k.try_insert(simd, distance, row);
        }
    }
}
