//! Neighbor lists in compressed sparse row (CSR) layout.

use isofold_core::Neighbor;

use crate::linalg::quantile::compare_floats;
use crate::metric::Metric;
use crate::simd::{Scalar, vectorized};

/// Orders neighbors by distance, then by row index, as [`Neighbor::is_closer_than`] does.
pub fn compare_neighbors<T: Scalar>(a: &Neighbor<T>, b: &Neighbor<T>) -> std::cmp::Ordering {
    compare_floats(&a.distance, &b.distance).then(a.row.cmp(&b.row))
}

/// Variable-length neighbor lists. List `i` is `items[offsets[i]..offsets[i + 1]]`.
pub struct NeighborLists<T> {
    offsets: Vec<usize>,
    items: Vec<Neighbor<T>>,
}

/// Some row indices, and a list for each.
pub type ListBlock<T> = (Vec<u32>, NeighborLists<T>);

impl<T: Scalar> NeighborLists<T> {
    /// One list for each of `row_count` rows: up to `max_len` of its neighbors in `blocks`, other
    /// than itself.
    pub fn without_self(row_count: usize, blocks: &[ListBlock<T>], max_len: usize) -> Self {
        let mut lists_by_row: Vec<&[Neighbor<T>]> = vec![&[]; row_count];
        for (rows, lists) in blocks {
            rows.iter()
                .zip(lists.iter())
                .for_each(|(&row, list)| lists_by_row[row as usize] = list);
        }
        let item_count = blocks.iter().map(|(_, lists)| lists.items().len()).sum();
        let mut lists = Self::with_capacity(row_count, item_count);
        for (row, list) in (0..).zip(lists_by_row) {
            lists.push(list.iter().copied().filter(|neighbor| neighbor.row != row).take(max_len));
        }
        lists
    }

    pub fn with_capacity(list_count: usize, item_count: usize) -> Self {
        let mut offsets = Vec::with_capacity(list_count + 1);
        offsets.push(0);
        Self { offsets, items: Vec::with_capacity(item_count) }
    }

    /// Consecutive lists of `list_len` items each, which must not be 0.
    pub fn with_equal_lengths(items: Vec<Neighbor<T>>, list_len: usize) -> Self {
        Self { offsets: (0..=items.len()).step_by(list_len).collect(), items }
    }

    /// Groups `(list_index, neighbor)` items into `list_count` lists with a stable counting sort.
    pub fn grouped(
        list_count: usize,
        items: impl Iterator<Item = (u32, Neighbor<T>)> + Clone,
    ) -> Self {
        let mut offsets = vec![0; list_count + 2];
        items.clone().for_each(|(list_index, _)| offsets[list_index as usize + 2] += 1);
        (2..list_count + 2).for_each(|list_index| offsets[list_index] += offsets[list_index - 1]);
        let mut sorted = vec![Neighbor::default(); offsets[list_count + 1]];
        items.for_each(|(list_index, item)| {
            sorted[offsets[list_index as usize + 1]] = item;
            offsets[list_index as usize + 1] += 1;
        });
        offsets.pop();
        Self { offsets, items: sorted }
    }

    #[inline(always)]
    pub fn push(&mut self, list: impl IntoIterator<Item = Neighbor<T>>) {
        self.items.extend(list);
        self.offsets.push(self.items.len());
    }

    /// Copies the first `max_len` neighbors of each list.
    pub fn truncated(&self, max_len: usize) -> Self {
        let mut truncated = Self::with_capacity(self.len(), self.len() * max_len);
        self.iter().for_each(|list| truncated.push(list.iter().copied().take(max_len)));
        truncated
    }

    /// Replaces each reduced distance by the distance under `metric`.
    pub fn convert_from_reduced(&mut self, metric: Metric) {
        match metric {
            // The common case has a loop of its own, which vectorizes.
            Metric::Euclidean => vectorized!(_ => for item in &mut self.items {
                *item = Neighbor { distance: item.distance.sqrt(), ..*item };
            }),
            _ => self
                .items
                .iter_mut()
                .for_each(|item| item.distance = metric.reduced_to_distance(item.distance)),
        }
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, list_index: u32) -> &[Neighbor<T>] {
        &self.items[self.offsets[list_index as usize]..self.offsets[list_index as usize + 1]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Neighbor<T>]> + Clone {
        self.offsets.array_windows().map(|&[start, end]| &self.items[start..end])
    }

    pub fn items(&self) -> &[Neighbor<T>] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut [Neighbor<T>] {
        &mut self.items
    }
}
