//! Searches many queries of one leaf among the same few candidates, as a long stream has them.
//!
//! One traversal collects the members near the queries' bounding box. Each query then selects its
//! neighbors among them without a branch. A result is kept only if no other member can be nearer
//! and no distances are tied, so it equals that of a traversal for the query alone.

use fearless_simd::prelude::*;
use isofold_core::{Neighbor, Norm};

use crate::simd::{Scalar, Vector, add_difference, lane_count, splat};

/// The distances that are sorted in registers at once.
const SLOTS_PER_PASS: usize = 4;
/// Covers the rounding of a distance to the box.
const RADIUS_MARGIN: f64 = 1.001;

/// Members of a tree, and a squared radius around some queries within which there is no other.
pub struct Candidates<T> {
    /// Shape `(rows.len(), feature_count)`.
    pub points: Vec<T>,
    pub rows: Vec<u32>,
    pub squared_radius: T,
}

/// The scratch memory of a selection, with one query in each lane.
pub struct LaneSelector<T: Scalar, S: Simd> {
    neighbor_count: usize,
    columns: Vec<Vector<T, S>>,
    /// For each candidate.
    distances: Vec<Vector<T, S>>,
    /// What the passes so far have left of `distances`.
    remaining: Vec<Vector<T, S>>,
    /// The smallest distances, ascending: more than `neighbor_count`, so that a tie shows.
    nearest: Vec<[Vector<T, S>; SLOTS_PER_PASS]>,
    nearest_rows: Vec<[Vector<T, S>; SLOTS_PER_PASS]>,
    /// The candidates that are a neighbor in some lane.
    selected: Vec<usize>,
}

impl<T: Scalar, S: Simd> LaneSelector<T, S> {
    #[inline(always)]
    pub fn new(simd: S, feature_count: usize, neighbor_count: usize) -> Self {
        let zero = splat(simd, T::zero());
        let nearest = vec![[zero; SLOTS_PER_PASS]; neighbor_count / SLOTS_PER_PASS + 1];
        Self {
            neighbor_count,
            columns: vec![zero; feature_count],
            distances: Vec::new(),
            remaining: Vec::new(),
            nearest_rows: nearest.clone(),
            nearest,
            selected: Vec::new(),
        }
    }

    /// Writes a list for each of `queries`, at most a vector of them, to `output`. Returns a bit for
    /// each list that may be wrong, and the largest distance of a last neighbor.
    #[inline(always)]
    pub fn select(
        &mut self,
        simd: S,
        candidates: &Candidates<T>,
        queries: &[&[T]],
        output: &mut [Neighbor<T>],
    ) -> (u64, T) {
        for lane in 0..lane_count::<T, S>() {
            let query = queries[lane.min(queries.len() - 1)];
            self.columns.iter_mut().zip(query).for_each(|(column, &value)| column[lane] = value);
        }
        self.compute_distances(simd, candidates);
        self.sort_distances(simd);
        let nearest = &self.nearest.as_flattened()[..=self.neighbor_count];
        let last = nearest[self.neighbor_count - 1];
        let mut is_certain = (last * T::from_f64(RADIUS_MARGIN)).simd_lt(candidates.squared_radius);
        for slot in 0..self.neighbor_count {
            is_certain &= nearest[slot].simd_lt(nearest[slot + 1]);
        }
        self.find_rows(simd, candidates, last);
        let slots = self.nearest.as_flattened().iter().zip(self.nearest_rows.as_flattened());
        for (lane, list) in output.chunks_exact_mut(self.neighbor_count).enumerate() {
            for (neighbor, (distances, rows)) in list.iter_mut().zip(slots.clone()) {
                *neighbor = Neighbor { distance: distances[lane], row: rows[lane].to_row() };
            }
        }
        (!is_certain.to_bitmask() & ((1 << queries.len()) - 1), last.reduce_max())
    }

    #[inline(always)]
    fn compute_distances(&mut self, simd: S, candidates: &Candidates<T>) {
        self.distances.clear();
        self.distances.resize(candidates.rows.len(), splat(simd, T::zero()));
        for (feature, &column) in self.columns.iter().enumerate() {
            let values = candidates.points.get(feature..).unwrap_or_default();
            for (index, total) in self.distances.iter_mut().enumerate() {
                *total = add_difference::<T, S>(
                    Norm::Euclidean,
                    *total,
                    column - values[index * self.columns.len()],
                );
            }
        }
    }

    /// Insertion by minimum and maximum. Each pass keeps the smallest that the earlier ones left.
    #[inline(always)]
    fn sort_distances(&mut self, simd: S) {
        self.remaining.clone_from(&self.distances);
        for nearest in &mut self.nearest {
            let mut slots = [splat(simd, T::infinity()); SLOTS_PER_PASS];
            for remaining in &mut self.remaining {
                let mut distance = *remaining;
                for slot in &mut slots {
                    (*slot, distance) = (slot.min(distance), slot.max(distance));
                }
                *remaining = distance;
            }
            *nearest = slots;
        }
    }

    /// Matches each sorted distance with its candidate. `last` is that of the last neighbor.
    #[inline(always)]
    fn find_rows(&mut self, simd: S, candidates: &Candidates<T>, last: Vector<T, S>) {
        self.selected.resize(self.distances.len(), 0);
        let mut selected_count = 0;
        for (index, distance) in self.distances.iter().enumerate() {
            // An unconditional store is cheaper than an unpredictable branch.
            self.selected[selected_count] = index;
            selected_count += usize::from(distance.simd_le(last).any_true());
        }
        for (nearest, nearest_rows) in self.nearest.iter().zip(&mut self.nearest_rows) {
            let mut rows = [splat(simd, T::from_row(0)); SLOTS_PER_PASS];
            for &index in &self.selected[..selected_count] {
                let (distance, row) =
                    (self.distances[index], splat(simd, T::from_row(candidates.rows[index])));
                for slot in 0..SLOTS_PER_PASS {
                    rows[slot] = distance.simd_eq(nearest[slot]).select(row, rows[slot]);
                }
            }
            *nearest_rows = rows;
        }
    }
}
