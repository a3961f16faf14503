//! Finding a graph's components, and joining them by the closest pair between every two.

use super::graph::Graph;
use super::search;

/// A union-find forest. The root of each component is its lowest row index.
pub struct UnionFind<'a>(pub &'a mut [u32]);

impl UnionFind<'_> {
    /// Makes each row a component of its own.
    pub fn clear(&mut self) {
        self.0.iter_mut().zip(0..).for_each(|(parent, row)| *parent = row);
    }

    /// Merges the components of two rows.
    pub fn union(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find_root(a), self.find_root(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }

    fn find_root(&mut self, mut row: usize) -> usize {
        while self.0[row] as usize != row {
            self.0[row] = self.0[self.0[row] as usize];
            row = self.0[row] as usize;
        }
        row
    }

    /// Sets every row's parent to its root, and returns the component count.
    pub fn flatten(&mut self) -> usize {
        for row in 0..self.0.len() {
            self.0[row] = self.0[self.0[row] as usize];
        }
        iter_roots(self.0, 0).count()
    }
}

/// The roots with an index of at least `start`.
fn iter_roots(labels: &[u32], start: usize) -> impl Iterator<Item = usize> {
    (start..labels.len()).filter(|&row| labels[row] as usize == row)
}

/// The state of a join, which connects each component to those with a higher root.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    row: usize,
    /// False if the edge capacity is too small for every pair; each component then gets only its
    /// shortest edge. Those always fit: a component's closest two rows are mutual neighbors, which
    /// saves an edge.
    joins_all_pairs: bool,
}

/// The closest pair so far between the current component and each other, indexed by root.
pub struct ClosestPairs<'a> {
    /// Squared lengths.
    pub lengths: &'a mut [f32],
    /// The rows at both ends.
    pub ends: &'a mut [[u16; 2]],
}

impl Join {
    /// Starts to join `components` with at most `remaining_capacity` edges.
    pub fn new(components: usize, remaining_capacity: usize) -> Self {
        Self { row: 0, joins_all_pairs: components * (components - 1) / 2 <= remaining_capacity }
    }

    /// Updates `closest_pairs` from one row. Returns the next state, or `None` when finished.
    pub fn step<const FEATURES: usize>(
        self,
        graph: &mut Graph<FEATURES>,
        labels: &[u32],
        closest_pairs: ClosestPairs,
    ) -> Option<Self> {
        let root = labels[self.row] as usize;
        let later_roots = || iter_roots(labels, root + 1);
        let next_component = later_roots().next()?;
        if self.row == root {
            closest_pairs.lengths.fill(f32::INFINITY);
        }
        for (row, &label) in labels.iter().enumerate().filter(|&(_, &label)| label as usize > root)
        {
            let length = search::squared_distance(&graph.rows[self.row], &graph.rows[row]);
            if length < closest_pairs.lengths[label as usize] {
                closest_pairs.lengths[label as usize] = length;
                closest_pairs.ends[label as usize] = [self.row as u16, row as u16];
            }
        }
        if let Some(row) = (self.row + 1..labels.len()).find(|&row| labels[row] as usize == root) {
            return Some(Self { row, ..self });
        }
        let shortest = later_roots().min_by_key(|&other| closest_pairs.lengths[other].to_bits());
        for other in later_roots().filter(|&other| self.joins_all_pairs || Some(other) == shortest)
        {
            let [from, to] = closest_pairs.ends[other];
            graph.add_edge(from.into(), to.into());
        }
        Some(Self { row: next_component, ..self })
    }
}
