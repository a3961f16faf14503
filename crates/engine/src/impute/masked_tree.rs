//! Exact nearest-neighbor search for queries that each have only some of the features.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use isofold_core::{Neighbor, TopK};

use crate::data::Matrix;
use crate::simd::{AlignedLanes, LANES, Lanes, iter_set_bits, vectorized};

/// Above this size the leaves exceed the L2 cache, so several queries share each visit of one.
const MAX_CACHED_BYTES: usize = 256 << 10;
/// With this many features or fewer, a query visits too few leaves to share them.
const MAX_UNSHARED_WIDTH: usize = 16;
/// Enough queries to hide the time that a leaf takes to arrive from memory.
const SHARED_QUERY_COUNT: usize = 64;
/// The features that are summed between two tests of whether a leaf can be abandoned.
const FEATURES_PER_TEST: usize = 32;
/// The rows that estimate which feature varies most.
const SPLIT_SAMPLE_COUNT: usize = 32;

/// A cell that a query has.
#[derive(Clone, Copy)]
pub struct KnownCell {
    pub feature: u32,
    pub value: f32,
}

/// A query and its result.
#[derive(Default)]
pub struct MaskedQuery {
    pub cells: Vec<KnownCell>,
    /// The nearest rows by squared distance over `cells`, nearest first. Ties go to the lower index.
    pub neighbors: Vec<Neighbor<f32>>,
}

impl MaskedQuery {
    /// Starts a search for `row`, in which NaN marks a missing cell.
    pub fn reset(&mut self, row: &[f32], neighbor_count: usize) {
        let cells = (0..).zip(row).map(|(feature, &value)| KnownCell { feature, value });
        self.cells.clear();
        self.cells.extend(cells.filter(|cell| !cell.value.is_nan()));
        self.neighbors.clear();
        self.neighbors.resize(neighbor_count, Neighbor::none());
    }

    fn get_max_distance(&self) -> f32 {
        self.neighbors[self.neighbors.len() - 1].distance
    }
}

/// The bounds of one feature in the [`LANES`] children of a node.
#[derive(Clone)]
#[repr(align(64))]
struct Bounds {
    min: Lanes<f32>,
    max: Lanes<f32>,
}

/// A tree of bounding boxes with [`LANES`] children per node, and as many rows per leaf. A box
/// bounds the distance over any subset of the features, which a split plane or a centroid does not.
pub struct MaskedTree {
    width: usize,
    /// The row in each lane of each leaf.
    row_indices: Vec<u32>,
    /// Shape `(leaf_count, width)`. Padding lanes are infinite.
    leaves: Vec<AlignedLanes<f32>>,
    /// From the parents of the leaves up to the root, each of shape `(node_count, width)`.
    levels: Vec<Vec<Bounds>>,
}

impl MaskedTree {
    /// `points` must have a row, and finite values.
    pub fn new(points: &Matrix<f32>) -> Self {
        let (width, mut row_indices) = (points.width(), points.row_indices());
        sort_into_leaves(points, &mut row_indices);
        let mut leaves =
            vec![AlignedLanes([f32::INFINITY; LANES]); points.len().div_ceil(LANES) * width];
        for (index, &row) in row_indices.iter().enumerate() {
            let lines = leaves[index / LANES * width..].iter_mut();
            lines.zip(points.row(row)).for_each(|(line, &value)| line.0[index % LANES] = value);
        }
        let mut levels = vec![build_level(leaves.iter().map(|line| (&line.0, &line.0)), width)];
        while let Some(level) = levels.last().filter(|level| level.len() > width) {
            levels.push(build_level(level.iter().map(|bounds| (&bounds.min, &bounds.max)), width));
        }
        Self { width, row_indices, leaves, levels }
    }

    pub fn memory_bytes(&self) -> usize {
        let level_bytes = self.levels.iter().map(|level| size_of_val(&level[..])).sum::<usize>();
        size_of_val(&self.leaves[..]) + size_of_val(&self.row_indices[..]) + level_bytes
    }

    /// The fastest number of queries for one call of [`Self::search`]. It never changes a result.
    pub fn get_block_len(&self) -> usize {
        let is_cached = size_of_val(&self.leaves[..]) <= MAX_CACHED_BYTES;
        if is_cached || self.width <= MAX_UNSHARED_WIDTH { 1 } else { SHARED_QUERY_COUNT }
    }

    /// Fills the neighbors of from 1 to 64 `queries`. Each must have a cell, and request no more
    /// neighbors than there are rows.
    pub fn search(&self, queries: &mut [MaskedQuery]) {
        let mut distances = vec![[0.0; LANES]; queries.len() * self.levels.len()];
        let active = u64::MAX >> (64 - queries.len());
        self.visit_node(self.levels.len(), 0, active, queries, &mut distances);
    }

    /// A leaf has `height` 0. `active` has a bit for each query that the node may improve.
    fn visit_node(
        &self,
        height: usize,
        node: usize,
        active: u64,
        queries: &mut [MaskedQuery],
        scratch: &mut [Lanes<f32>],
    ) {
        if height == 0 {
            return iter_set_bits(active)
                .for_each(|query| self.scan_leaf(node, &mut queries[query]));
        }
        let bounds = &self.levels[height - 1][node * self.width..][..self.width];
        let (distances, scratch) = scratch.split_at_mut(queries.len());
        // Every query first visits its own nearest child, which bounds its search of the others.
        let mut first_visitors = [0_u64; LANES];
        for query in iter_set_bits(active) {
            distances[query] = compute_box_distances(bounds, &queries[query].cells);
            first_visitors[find_nearest_lane(&distances[query])] |= 1 << query;
        }
        let mut visit_child = |child: usize, candidates: u64, queries: &mut [MaskedQuery]| {
            let may_improve = |&query: &usize| {
                distances[query][child] <= queries[query].get_max_distance().min(f32::MAX)
            };
            let active = iter_set_bits(candidates).filter(may_improve);
            let active = active.fold(0, |bits, query| bits | 1 << query);
            if active != 0 {
                self.visit_node(height - 1, node * LANES + child, active, queries, scratch);
            }
        };
        for child in (0..LANES).filter(|&child| first_visitors[child] != 0) {
            visit_child(child, first_visitors[child], queries);
        }
        // The bits of a nonnegative float sort as it does.
        let (mut keys, mut key_count) = ([0_u64; LANES], 0);
        let leader = active.trailing_zeros() as usize;
        let limit =
            if active.is_power_of_two() { queries[leader].get_max_distance() } else { f32::MAX };
        for (child, distance) in (0..).zip(distances[leader]) {
            keys[key_count] = u64::from(distance.to_bits()) << 32 | child;
            key_count += usize::from(distance <= limit);
        }
        keys[..key_count].sort_unstable();
        for child in keys[..key_count].iter().map(|&key| key as u32 as usize) {
            visit_child(child, active & !first_visitors[child], queries);
        }
    }

    fn scan_leaf(&self, leaf: usize, query: &mut MaskedQuery) {
        let lines = &self.leaves[leaf * self.width..][..self.width];
        let max_distance = query.get_max_distance().min(f32::MAX);
        vectorized!(simd => {
            let mut sums = [f32x16::splat(simd, 0.0); 2];
            let mut candidates = 0;
            for cells in query.cells.chunks(FEATURES_PER_TEST) {
                for cell in cells {
                    let [low, high] = load_halves(simd, &lines[cell.feature as usize].0);
                    let (low, high) = (low - cell.value, high - cell.value);
                    sums = [low.mul_add(low, sums[0]), high.mul_add(high, sums[1])];
                }
                candidates = sums[0].simd_le(max_distance).to_bitmask()
                    | sums[1].simd_le(max_distance).to_bitmask() << (LANES / 2);
                if candidates == 0 {
                    break;
                }
            }
            let distances = store_halves(sums);
            for lane in iter_set_bits(candidates) {
                let row = self.row_indices[leaf * LANES + lane];
                TopK(&mut query.neighbors).try_insert(Neighbor { distance: distances[lane], row });
            }
        });
    }
}

/// Rounding is monotonic, so no result exceeds what `scan_leaf` computes for a row in that box.
fn compute_box_distances(bounds: &[Bounds], cells: &[KnownCell]) -> Lanes<f32> {
    vectorized!(simd => {
        let zero = f32x16::splat(simd, 0.0);
        let mut sums = [zero; 2];
        for cell in cells {
            let Bounds { min, max } = &bounds[cell.feature as usize];
            let (min, max) = (load_halves(simd, min), load_halves(simd, max));
            let value = f32x16::splat(simd, cell.value);
            for half in 0..2 {
                let excess = (min[half] - value).max(value - max[half]).max(zero);
                sums[half] = excess.mul_add(excess, sums[half]);
            }
        }
        store_halves(sums)
    })
}

#[inline(always)]
fn load_halves<S: Simd>(simd: S, line: &Lanes<f32>) -> [f32x16<S>; 2] {
    let (low, high) = line.split_at(LANES / 2);
    [f32x16::from_slice(simd, low), f32x16::from_slice(simd, high)]
}

#[inline(always)]
fn store_halves<S: Simd>([low, high]: [f32x16<S>; 2]) -> Lanes<f32> {
    let mut line = [0.0; LANES];
    low.store_slice(&mut line[..LANES / 2]);
    high.store_slice(&mut line[LANES / 2..]);
    line
}

fn find_nearest_lane(distances: &Lanes<f32>) -> usize {
    (0..LANES).min_by_key(|&lane| distances[lane].to_bits()).unwrap_or_default()
}

/// `children` yields the minima and maxima of each feature of each child.
fn build_level<'a>(
    children: impl ExactSizeIterator<Item = (&'a Lanes<f32>, &'a Lanes<f32>)>,
    width: usize,
) -> Vec<Bounds> {
    let padding = Bounds { min: [f32::INFINITY; LANES], max: [f32::INFINITY; LANES] };
    let mut level = vec![padding; (children.len() / width).div_ceil(LANES) * width];
    for (index, (minima, maxima)) in children.enumerate() {
        let (child, feature) = (index / width, index % width);
        let bounds = &mut level[child / LANES * width + feature];
        bounds.min[child % LANES] = minima.iter().copied().fold(f32::INFINITY, f32::min);
        bounds.max[child % LANES] =
            maxima.iter().copied().filter(|max| max.is_finite()).fold(f32::MIN, f32::max);
    }
    level
}

/// Sorts as a k-d tree does. Each split is at a power of two, so that every node is a subtree.
fn sort_into_leaves(points: &Matrix<f32>, row_indices: &mut [u32]) {
    if row_indices.len() <= LANES {
        return;
    }
    let (origin, mut squares) = (points.row(row_indices[0]), vec![0.0; points.width()]);
    for &row in row_indices.iter().step_by(row_indices.len() / SPLIT_SAMPLE_COUNT) {
        let differences = points.row(row).iter().zip(origin).map(|(x, origin)| x - origin);
        squares.iter_mut().zip(differences).for_each(|(sum, x)| *sum += x * x);
    }
    let feature = (0..squares.len()).max_by_key(|&feature| squares[feature].to_bits());
    let get_value = |&row: &u32| points.row(row)[feature.unwrap_or_default()];
    let split = row_indices.len().next_power_of_two() / 2;
    row_indices.select_nth_unstable_by(split, |a, b| get_value(a).total_cmp(&get_value(b)));
    let (left, right) = row_indices.split_at_mut(split);
    rayon::join(|| sort_into_leaves(points, left), || sort_into_leaves(points, right));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    #[test]
    fn masked_search_matches_a_scan_in_any_block_on_every_backend() {
        for (row_count, width) in [(7, 3), (1100, 2), (1100, 5), (200, 70)] {
            // Integers make the distances exact, and give ties.
            let generate = |row_count, seed| {
                let values = generate_gaussian::<f32>(row_count, width, seed);
                values.values().iter().map(|value| (4.0 * value).round()).collect::<Vec<_>>()
            };
            let (points, mut rows) =
                (Matrix::from_vec(generate(row_count, 1), width), generate(20, 2));
            rows.iter_mut().step_by(4).for_each(|value| *value = f32::NAN);
            let tree = MaskedTree::new(&points);
            run_on_every_backend(|| {
                for block_len in [1, 20] {
                    let mut queries: Vec<_> = (0..20).map(|_| MaskedQuery::default()).collect();
                    queries
                        .iter_mut()
                        .zip(rows.chunks(width))
                        .for_each(|(query, row)| query.reset(row, 7));
                    queries.chunks_mut(block_len).for_each(|block| tree.search(block));
                    for query in queries {
                        let mut expected = vec![Neighbor::none(); 7];
                        for row in points.row_indices() {
                            let get_square = |cell: &KnownCell| {
                                (points.row(row)[cell.feature as usize] - cell.value).powi(2)
                            };
                            let distance = query.cells.iter().map(get_square).sum();
                            TopK(&mut expected).try_insert(Neighbor { distance, row });
                        }
                        assert_eq!(query.neighbors, expected);
                    }
                }
            });
        }
    }
}
