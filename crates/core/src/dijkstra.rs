//! Shortest paths from one source.

use core::cell::Cell;

use crate::real::Real;
use crate::top_k::Neighbor;

/// A weighted graph whose vertices are numbered from zero.
pub trait Adjacency<T> {
    /// The target vertex and the length of each edge of `vertex`.
    fn edges(&self, vertex: usize) -> impl Iterator<Item = Neighbor<T>>;

    /// Like [`edges`](Self::edges), but may omit edges whose target fails `predicate`. Override it
    /// if edge lengths are expensive to compute.
    fn filtered_edges(
        &self,
        vertex: usize,
        _predicate: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = Neighbor<T>> {
        self.edges(vertex)
    }
}

/// Writes each vertex's distance from `source` into `distances`; infinity where there is no path.
///
/// `scratch` holds two entries per vertex.
pub fn shortest_paths<T: Real>(
    graph: &impl Adjacency<T>,
    source: usize,
    distances: &mut [T],
    scratch: &mut [u32],
) {
    distances.fill(T::infinity());
    let (heap, slots) = scratch.split_at_mut(distances.len());
    let distances = Cell::from_mut(distances).as_slice_of_cells();
    let mut queue = IndexedHeap { heap, slots, distances, len: 0 };
    queue.decrease_key(source, T::zero());
    while let Some((vertex, distance)) = queue.pop() {
        for edge in graph.filtered_edges(vertex, |row| distances[row].get() > distance) {
            let (row, distance) = (edge.row as usize, distance + edge.distance);
            if distance < distances[row].get() {
                queue.decrease_key(row, distance);
            }
        }
    }
}

/// A binary min-heap of vertices, keyed by distance. `slots` maps each vertex to its heap index, so
/// a vertex is stored at most once.
struct IndexedHeap<'a, T> {
    heap: &'a mut [u32],
    slots: &'a mut [u32],
    distances: &'a [Cell<T>],
    len: usize,
}

impl<T: Real> IndexedHeap<'_, T> {
    fn decrease_key(&mut self, vertex: usize, distance: T) {
        let previous = self.distances[vertex].replace(distance);
        let mut slot = if previous.is_finite() { self.slots[vertex] as usize } else { self.len };
        self.len = self.len.max(slot + 1);
        while slot > 0 && distance < self.key((slot - 1) / 2) {
            self.set_slot(slot, self.heap[(slot - 1) / 2]);
            slot = (slot - 1) / 2;
        }
        self.set_slot(slot, vertex as u32);
    }

    fn pop(&mut self) -> Option<(usize, T)> {
        self.len = self.len.checked_sub(1)?;
        let nearest = (self.heap[0] as usize, self.key(0));
        let (last, key) = (self.heap[self.len], self.key(self.len));
        let mut slot = 0;
        while 2 * slot + 1 < self.len {
            let left = 2 * slot + 1;
            let child = left + usize::from(self.key(left + 1) < self.key(left));
            if key <= self.key(child) {
                break;
            }
            self.set_slot(slot, self.heap[child]);
            slot = child;
        }
        self.set_slot(slot, last);
        Some(nearest)
    }

    #[inline(always)]
    fn key(&self, slot: usize) -> T {
        self.distances[self.heap[slot] as usize].get()
    }

    #[inline(always)]
    fn set_slot(&mut self, slot: usize, vertex: u32) {
        self.heap[slot] = vertex;
        self.slots[vertex as usize] = slot as u32;
    }
}
