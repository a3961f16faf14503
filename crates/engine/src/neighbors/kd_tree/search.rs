//! Searches a block of queries: among shared candidates if many fall in each leaf, else by traversal.

use fearless_simd::Simd;
use isofold_core::{Neighbor, Norm};

use super::shared::{Candidates, LaneSelector};
use super::tree::{
    KdTree, MAX_FEATURE_COUNT, STACK_CAPACITY, extend_bounds, get_member_range, take_larger,
};
use crate::data::Matrix;
use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::NeighborQuery;
use crate::simd::{Scalar, iter_set_bits, lane_count, prefetch, vectorized};

/// With fewer queries in each leaf, collecting their candidates costs more than it saves.
const MIN_SHARED_QUERY_COUNT: usize = 12;
/// More candidates than this cost more than traversals do, as in many intrinsic dimensions.
const MAX_CANDIDATE_COUNT: usize = 192;
/// A leaf's candidates lie within this multiple of the squared radius that its predecessor needed.
const RADIUS_GROWTH: f64 = 1.4;

impl<T: Scalar> KdTree<T> {
    /// Returns the neighbors of the rows of `queries` at `block`, at reduced distances. `block` must
    /// be in the order of [`Self::sort_by_leaf`].
    pub fn search(
        &self,
        queries: &Matrix<T>,
        block: &[u32],
        query: NeighborQuery<T>,
    ) -> NeighborLists<T> {
        let block: Vec<_> = block.iter().map(|&index| queries.row(index)).collect();
        block.iter().for_each(|point| prefetch(point));
        match (query, &block[..]) {
            (NeighborQuery::Knn(k @ 1..), [first, .., last])
                if self.norm == Norm::Euclidean
                    && self.find_leaf(first).abs_diff(self.find_leaf(last))
                        < block.len() / MIN_SHARED_QUERY_COUNT =>
            {
                vectorized!(simd => self.search_by_leaf(simd, &block, k))
            }
            _ => self.search_by_traversal(&block, query),
        }
    }

    fn find_leaf(&self, point: &[T]) -> usize {
        (0..self.leaf_count().ilog2()).fold(1, |node, _| self.select_child(node, point)) as usize
    }

    /// Gives the queries of each leaf shared candidates, and traverses for those that need others.
    #[inline(always)]
    fn search_by_leaf<S: Simd>(&self, simd: S, block: &[&[T]], k: usize) -> NeighborLists<T> {
        let (query, group_len) = (NeighborQuery::Knn(k), lane_count::<T, S>());
        let mut items = vec![Neighbor::default(); block.len() * k];
        let mut selector = LaneSelector::new(simd, self.points.width(), k);
        let mut candidates =
            Candidates { points: Vec::new(), rows: Vec::new(), squared_radius: T::infinity() };
        let (mut start, mut uncertain) = (0, Vec::new());
        let mut needed_radius = T::infinity();
        while start < block.len() {
            let leaf = self.find_leaf(block[start]);
            let end = start
                + block[start..].partition_point(|point| self.find_leaf(point) == leaf).max(1);
            if needed_radius.is_infinite() {
                needed_radius =
                    self.search_by_traversal(&block[start..=start], query).items()[k - 1].distance;
            }
            candidates.squared_radius = needed_radius * T::from_f64(RADIUS_GROWTH);
            if self.collect_candidates(&block[start..end], &mut candidates) {
                needed_radius = T::zero();
                for first in (start..end).step_by(group_len) {
                    let group = &block[first..end.min(first + group_len)];
                    let (mask, radius) = selector.select(
                        simd,
                        &candidates,
                        group,
                        &mut items[first * k..][..group.len() * k],
                    );
                    uncertain.extend(iter_set_bits(mask).map(|lane| first + lane));
                    needed_radius = needed_radius.max(radius);
                }
            } else {
                uncertain.extend(start..end);
                needed_radius = T::infinity();
            }
            start = end;
        }
        let points: Vec<_> = uncertain.iter().map(|&index| block[index]).collect();
        for (index, list) in
            uncertain.into_iter().zip(self.search_by_traversal(&points, query).iter())
        {
            items[index * k..][..k].copy_from_slice(list);
        }
        NeighborLists::with_equal_lengths(items, k)
    }

    /// Fills `candidates` with the members within its radius of the bounding box of `queries`. Returns
    /// `false` if they are too many.
    fn collect_candidates(&self, queries: &[&[T]], candidates: &mut Candidates<T>) -> bool {
        // A constant width unrolls the loops over the features.
        match self.points.width() {
            2 => self.collect_with_width(2, queries, candidates),
            3 => self.collect_with_width(3, queries, candidates),
            width => self.collect_with_width(width, queries, candidates),
        }
    }

    #[inline(always)]
    fn collect_with_width(
        &self,
        width: usize,
        queries: &[&[T]],
        candidates: &mut Candidates<T>,
    ) -> bool {
        let bounds = &mut [[T::infinity(), T::neg_infinity()]; MAX_FEATURE_COUNT][..width];
        queries
            .iter()
            .for_each(|point| extend_bounds(bounds, point[..width].iter().map(|&x| [x, x])));
        let squared_radius = candidates.squared_radius;
        let compute_square = |[low, high]: [T; 2], [other_low, other_high]: [T; 2]| {
            let gap = take_larger(take_larger(other_low - high, low - other_high), T::zero());
            gap * gap
        };
        candidates.points.clear();
        candidates.rows.clear();
        let (mut stack, mut depth) = ([1; STACK_CAPACITY], 1);
        while depth > 0 && candidates.rows.len() <= MAX_CANDIDATE_COUNT {
            depth -= 1;
            let node = stack[depth];
            if node < self.leaf_count() {
                for child in [2 * node, 2 * node + 1] {
                    let pairs = bounds.iter().zip(&self.bounding_boxes[child * width..][..width]);
                    // An unconditional store is cheaper than an unpredictable branch.
                    stack[depth] = child;
                    depth += usize::from(
                        pairs.map(|(&a, &b)| compute_square(a, b)).sum::<T>() <= squared_radius,
                    );
                }
                continue;
            }
            for member in get_member_range(node, self.member_rows().len()) {
                let point = &self.points.values()[member * width..][..width];
                if bounds.iter().zip(point).map(|(&a, &x)| compute_square(a, [x, x])).sum::<T>()
                    <= squared_radius
                {
                    candidates.points.extend(point.iter().copied());
                    candidates.rows.push(self.member_rows()[member]);
                }
            }
        }
        candidates.rows.len() <= MAX_CANDIDATE_COUNT
    }
}
