//! Top-k selection for one query per SIMD lane.

use fearless_simd::prelude::*;
use isofold_core::Neighbor;

use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::{NeighborQuery, sort_neighbors};
use crate::simd::{Scalar, Vector, iter_set_bits, lane_count, splat};

type Mask<T, S> = <Vector<T, S> as SimdBase<S>>::Mask;

pub struct SimdTopK<T: Scalar, S: Simd> {
    query: NeighborQuery<T>,
    /// The `[distance, row]` that a candidate must precede to be inserted.
    threshold: [Vector<T, S>; 2],
    /// For [`NeighborQuery::Knn`]: k `[distance, row]` entries, nearest first.
    slots: Vec<[Vector<T, S>; 2]>,
    /// A double buffer: in-place updates compile to masked stores, which are very slow on Zen 2.
    next_slots: Vec<[Vector<T, S>; 2]>,
    /// For [`NeighborQuery::Radius`]: an unsorted list per lane.
    lists: Vec<Vec<Neighbor<T>>>,
}

/// [`Neighbor::is_closer_than`], on vectors of distances and rows.
#[inline(always)]
fn is_closer_than<T: Scalar, S: Simd>(a: [Vector<T, S>; 2], b: [Vector<T, S>; 2]) -> Mask<T, S> {
    a[0].simd_lt(b[0]) | (a[0].simd_eq(b[0]) & a[1].simd_lt(b[1]))
}

impl<T: Scalar, S: Simd> SimdTopK<T, S> {
    #[inline(always)]
    pub fn new(simd: S, query: NeighborQuery<T>) -> Self {
        let mut initial_list = query.create_list();
        let threshold =
            [splat(simd, query.max_distance(&mut initial_list)), splat(simd, T::infinity())];
        Self {
            query,
            threshold,
            slots: vec![threshold; initial_list.len()],
            next_slots: vec![threshold; initial_list.len()],
            lists: vec![Vec::new(); lane_count::<T, S>()],
        }
    }

    /// The lanes in which `row` at `distance` would be inserted.
    #[inline(always)]
    pub fn accepts(&self, distance: Vector<T, S>, row: u32) -> Mask<T, S> {
        is_closer_than::<T, S>(
            [distance, splat(distance.token(), T::from_row(row))],
            self.threshold,
        )
    }

    /// A cheaper superset of [`Self::accepts`] that skips the tie-break by row index.
    #[inline(always)]
    pub fn may_accept(&self, distance: Vector<T, S>) -> Mask<T, S> {
        distance.simd_le(self.threshold[0])
    }

    #[inline(always)]
    pub fn try_insert(&mut self, simd: S, distance: Vector<T, S>, row: u32) {
        let candidate = [distance, splat(simd, T::from_row(row))];
        let mut displaced = candidate;
        for (next, &current) in self.next_slots.iter_mut().zip(&self.slots) {
            // Branchless insertion sort: entries after the candidate shift by one slot.
            let is_closer = is_closer_than::<T, S>(candidate, current);
            *next = [displaced[0].min(current[0]), is_closer.select(displaced[1], current[1])];
            displaced = [distance.max(current[0]), is_closer.select(current[1], candidate[1])];
        }
        std::mem::swap(&mut self.slots, &mut self.next_slots);
        if let Some(&last) = self.slots.last() {
            self.threshold = last;
            return;
        }
        for lane in iter_set_bits(self.accepts(distance, row).to_bitmask()) {
            self.lists[lane].push(Neighbor { distance: distance[lane], row });
        }
    }

    /// Appends the lists of the first `query_count` lanes to `output`, and resets them.
    #[inline(always)]
    pub fn drain(&mut self, simd: S, query_count: usize, output: &mut NeighborLists<T>) {
        if let NeighborQuery::Radius(_) = self.query {
            self.lists[..query_count]
                .iter_mut()
                .for_each(|list| output.push(sort_neighbors(std::mem::take(list))));
            return;
        }
        for lane in 0..query_count {
            let slots = self.slots.iter();
            output.push(
                slots.map(|slot| Neighbor { distance: slot[0][lane], row: slot[1][lane].to_row() }),
            );
        }
        self.threshold = [splat(simd, T::infinity()); 2];
        self.slots.fill(self.threshold);
    }
}
