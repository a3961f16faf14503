//! The kinds of neighbor query.

use isofold_core::{Neighbor, TopK};

use super::lists::compare_neighbors;
use crate::simd::Scalar;

/// The queries that one task answers together.
pub const QUERIES_PER_BLOCK: usize = 512;

/// Smaller indexes stay exact, because approximation would save little time.
pub const MIN_APPROXIMATE_ROW_COUNT: usize = 10_000;

/// Which rows a search returns.
#[derive(Clone, Copy, Debug)]
pub enum NeighborQuery<T> {
    /// The k nearest.
    Knn(usize),
    /// All within a distance.
    Radius(T),
}

impl<T: Scalar> NeighborQuery<T> {
    /// The candidate list that a search starts with.
    pub(super) fn create_list(self) -> Vec<Neighbor<T>> {
        match self {
            Self::Knn(k) => vec![Neighbor::none(); k],
            Self::Radius(_) => Vec::new(),
        }
    }

    /// The distance beyond which no candidate can enter `list`.
    #[inline(always)]
    pub(super) fn max_distance(self, list: &mut [Neighbor<T>]) -> T {
        match self {
            Self::Knn(_) => TopK(list).max_distance(),
            Self::Radius(radius) => radius,
        }
    }

    #[inline(always)]
    pub(super) fn try_insert(self, list: &mut Vec<Neighbor<T>>, candidate: Neighbor<T>) {
        match self {
            Self::Knn(_) => TopK(list).try_insert(candidate),
            Self::Radius(radius) if candidate.distance <= radius => list.push(candidate),
            Self::Radius(_) => {}
        }
    }
}

/// Sorts a finished candidate list, and removes its empty slots and unknown distances.
pub fn sort_neighbors<T: Scalar>(mut list: Vec<Neighbor<T>>) -> Vec<Neighbor<T>> {
    list.retain(|neighbor| neighbor.distance.is_finite());
    list.sort_unstable_by(compare_neighbors);
    list
}
