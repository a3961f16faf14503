//! The k nearest of a stream of candidates.

use crate::real::Real;

/// A row and its distance from a query.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Neighbor<T> {
    /// The distance, or the reduced distance while a search is under way.
    pub distance: T,
    /// The row's index.
    pub row: u32,
}

impl<T: Real> Neighbor<T> {
    /// An empty slot. Every candidate is closer than it.
    pub fn none() -> Self {
        Self { distance: T::infinity(), row: u32::MAX }
    }
}

impl<T: Copy + PartialOrd> Neighbor<T> {
    /// Whether `self` is closer than `other`. Ties go to the lower row index, so a search's result
    /// does not depend on the order in which it visits rows.
    #[inline]
    pub fn is_closer_than(self, other: Self) -> bool {
        self.distance < other.distance || (self.distance == other.distance && self.row < other.row)
    }
}

/// The nearest candidates so far, nearest first, in slots that start as [`Neighbor::none`].
#[derive(Debug)]
pub struct TopK<'a, T>(pub &'a mut [Neighbor<T>]);

impl<T: Real> TopK<'_, T> {
    /// The distance beyond which no candidate is kept.
    #[inline]
    pub fn max_distance(&self) -> T {
        self.0.last().map_or(T::neg_infinity(), |last| last.distance)
    }
}

impl<T: Copy + PartialOrd> TopK<'_, T> {
    /// Inserts `candidate` if it is closer than the last slot.
    #[inline]
    pub fn try_insert(&mut self, candidate: Neighbor<T>) {
        if self.0.last().is_some_and(|&last| candidate.is_closer_than(last)) {
            self.insert(candidate, |other| candidate.is_closer_than(other));
        }
    }

    /// Inserts `candidate`, which must be closer than the last slot. Ties keep insertion order.
    #[inline(always)]
    pub(crate) fn push(&mut self, candidate: Neighbor<T>) {
        self.insert(candidate, |other| candidate.distance < other.distance);
    }

    #[inline(always)]
    fn insert(&mut self, candidate: Neighbor<T>, precedes: impl Fn(Neighbor<T>) -> bool) {
        let Some((mut hole, mut before)) = self.0.split_last_mut() else { return };
        while let Some((other, rest)) = before.split_last_mut()
            && precedes(*other)
        {
            *hole = *other;
            (hole, before) = (other, rest);
        }
        *hole = candidate;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn top_k_keeps_the_nearest_and_breaks_ties_by_row() {
        let mut slots = [Neighbor::none(); 3];
        let mut nearest = TopK(&mut slots);
        for (row, distance) in [(7, 2.0), (5, 9.0), (4, 2.0), (9, 1.0), (8, 2.0), (1, 3.0)] {
            nearest.try_insert(Neighbor { distance, row });
        }
        assert_eq!(nearest.max_distance(), 2.0);
        assert_eq!(slots.map(|slot| slot.row), [9, 4, 7]);
    }
}
