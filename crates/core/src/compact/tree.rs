//! A k-d tree over rows of bytes, searched in integers.

use bytemuck::{Pod, Zeroable};

use crate::top_k::{Neighbor, TopK};
use crate::unroll::unroll;

/// The number of prototypes that a query is interpolated from.
pub const NEIGHBOR_COUNT: usize = 10;
/// The rows in a leaf. Their running sums fill the registers of a Cortex-M.
pub const LEAF_SIZE: usize = 8;

/// After this many leaves a search prunes more aggressively, which bounds its instruction count.
const MAX_LEAF_VISITS: usize = 40;

/// An internal node. The node that splits leaves `low..high` at `middle = (low + high) / 2` is
/// stored at index `middle - 1`, so the tree needs no pointers.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Split {
    /// The feature that it tests.
    pub feature: u16,
    /// No row in the lower half is above this, and none in the upper half is below it.
    pub level: u16,
}

/// Reorders `rows` into a k-d tree with `leaf_size` rows per leaf, and passes each split's feature
/// and threshold to `add_split`, in the order of [`Split`]. `select_feature` chooses the feature
/// that splits some rows, and `get_value` takes a row and a feature.
pub fn build_kd_tree(
    rows: &mut [u32],
    leaf_size: usize,
    select_feature: &impl Fn(&[u32]) -> usize,
    get_value: &impl Fn(u32, usize) -> f32,
    add_split: &mut impl FnMut(usize, f32),
) {
    if rows.len() <= leaf_size {
        return;
    }
    let feature = select_feature(rows);
    let split_index = rows.len().div_ceil(leaf_size) / 2 * leaf_size;
    let (_, &mut pivot, _) = rows.select_nth_unstable_by(split_index, |&a, &b| {
        get_value(a, feature).total_cmp(&get_value(b, feature))
    });
    let (lower, upper) = rows.split_at_mut(split_index);
    build_kd_tree(lower, leaf_size, select_feature, get_value, add_split);
    add_split(feature, get_value(pivot, feature));
    build_kd_tree(upper, leaf_size, select_feature, get_value, add_split);
}

/// Working memory for one feature of one transform.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Scratch {
    /// The query's value, in levels.
    pub(super) position: f32,
    /// `position`, rounded and clamped.
    level: i16,
    /// The distance from `level` to the bounding box of the current subtree.
    difference: u16,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tree<'a> {
    /// Levels, of shape (leaf_count, feature_count, `LEAF_SIZE`).
    pub leaves: &'a [[u8; LEAF_SIZE]],
    pub splits: &'a [Split],
    pub row_count: usize,
    /// The largest per-feature difference for which a squared distance fits in 32 bits.
    pub max_difference: i32,
    /// A search stops after this many leaves, or `MAX_LEAF_VISITS` if that is more.
    pub leaf_limit: usize,
}

impl Tree<'_> {
    /// The indices of the rows nearest to the rounded `query`, padded with `u32::MAX`.
    pub fn find_nearest(&self, query: &mut [Scratch]) -> [u32; NEIGHBOR_COUNT] {
        let mut bound = 0;
        for scratch in &mut *query {
            let level = ((scratch.position + 0.5) as i32)
                .min(self.max_difference)
                .max(255 - self.max_difference);
            let difference = level.abs_diff(level.clamp(0, 255));
            (scratch.level, scratch.difference) = (level as i16, difference as u16);
            bound += difference * difference;
        }
        let nearest = [Neighbor { distance: u32::MAX, row: u32::MAX }; NEIGHBOR_COUNT];
        let mut search = Search { tree: *self, query, nearest, leaf_visit_count: 0 };
        search.visit_subtree(0, self.splits.len() + 1, bound);
        search.nearest.map(|neighbor| neighbor.row)
    }

    /// Subtracts a stored row, times `weight`, from the position of `query`.
    #[inline(never)]
    pub fn subtract_row(&self, query: &mut [Scratch], row: usize, weight: f32) {
        for (levels, query) in self.leaves[row / LEAF_SIZE * query.len()..].iter().zip(query) {
            query.position -= weight * f32::from(levels[row % LEAF_SIZE]);
        }
    }

    /// The squared distance from `query`, not rounded, to a stored row.
    #[inline(never)]
    pub fn squared_distance(&self, query: &[Scratch], row: usize) -> f32 {
        let leaf = self.leaves[row / LEAF_SIZE * query.len()..].iter().zip(query);
        let differences =
            leaf.map(|(levels, query)| query.position - f32::from(levels[row % LEAF_SIZE]));
        differences.map(|difference| difference * difference).sum()
    }
}

struct Search<'a> {
    tree: Tree<'a>,
    query: &'a mut [Scratch],
    nearest: [Neighbor<u32>; NEIGHBOR_COUNT],
    leaf_visit_count: usize,
}

impl Search<'_> {
    fn max_distance(&self) -> u32 {
        self.nearest[NEIGHBOR_COUNT - 1].distance
    }

    /// The squared distance at which a subtree is pruned. The nearest row is exact and the others,
    /// which weigh less, are within a factor of √2. After `MAX_LEAF_VISITS`, which mostly outliers
    /// reach, that factor applies to the nearest row too.
    fn prune_bound(&self) -> u32 {
        let nearest = self.nearest[0].distance;
        if self.leaf_visit_count < MAX_LEAF_VISITS {
            nearest.max(self.max_distance() / 2)
        } else if self.leaf_visit_count < self.tree.leaf_limit {
            nearest / 2
        } else {
            0
        }
    }

    /// Searches the leaves `low..high`, which are at a squared distance of at least `bound`.
    fn visit_subtree(&mut self, low: usize, high: usize, bound: u32) {
        if high - low == 1 {
            return self.scan_leaf(low);
        }
        let middle = (low + high) / 2;
        let split = self.tree.splits[middle - 1];
        let feature = usize::from(split.feature);
        let Scratch { level, difference, .. } = self.query[feature];
        let split_offset = i32::from(level) - i32::from(split.level);
        let (near, far) = if split_offset < 0 {
            ((low, middle), (middle, high))
        } else {
            ((middle, high), (low, middle))
        };
        self.visit_subtree(near.0, near.1, bound);
        let bound = bound - u32::from(difference) * u32::from(difference)
            + (split_offset * split_offset) as u32;
        if bound < self.prune_bound() {
            self.query[feature].difference = split_offset.unsigned_abs() as u16;
            self.visit_subtree(far.0, far.1, bound);
            self.query[feature].difference = difference;
        }
    }

    #[inline(never)]
    fn scan_leaf(&mut self, leaf: usize) {
        self.leaf_visit_count += 1;
        let feature_count = self.query.len();
        let mut sums = [0_u32; LEAF_SIZE];
        for (levels, query) in
            self.tree.leaves[leaf * feature_count..][..feature_count].iter().zip(&*self.query)
        {
            unroll!(for offset in ..LEAF_SIZE => {
                let difference = i32::from(query.level) - i32::from(levels[offset]);
                sums[offset] += (difference * difference) as u32;
            });
        }
        unroll!(for offset in ..LEAF_SIZE => {
            if sums[offset] < self.max_distance() {
                self.insert_candidate(sums[offset], leaf * LEAF_SIZE + offset);
            }
        });
    }

    #[inline(never)]
    fn insert_candidate(&mut self, distance: u32, row: usize) {
        // The last leaf is padded.
        if row < self.tree.row_count {
            TopK(&mut self.nearest).push(Neighbor { distance, row: row as u32 });
        }
    }
}
