//! Connected components as a disjoint-set forest.

use std::cmp::Reverse;

use super::edge::Edge;
use crate::linalg::quantile::compare_floats;
use crate::simd::Scalar;

/// Disjoint sets of rows.
#[derive(Clone)]
pub struct UnionFind {
    parents: Vec<u32>,
    /// The row count of each component, valid only at its root.
    sizes: Vec<u32>,
    component_count: usize,
}

impl UnionFind {
    pub fn singletons(row_count: usize) -> Self {
        Self {
            parents: (0..row_count as u32).collect(),
            sizes: vec![1; row_count],
            component_count: row_count,
        }
    }

    pub fn new<T>(row_count: usize, edges: &[Edge<T>]) -> Self {
        let mut components = Self::singletons(row_count);
        components.add_edges(edges);
        components
    }

    pub fn add_edges<T>(&mut self, edges: &[Edge<T>]) {
        edges.iter().for_each(|edge| _ = self.union(edge.ends));
    }

    pub fn row_count(&self) -> usize {
        self.parents.len()
    }

    /// The rows in the component of `row`.
    pub fn collect_component(&mut self, row: u32) -> Vec<u32> {
        let find_root = self.find_root(row);
        (0..self.row_count() as u32).filter(|&other| self.find_root(other) == find_root).collect()
    }

    pub fn component_count(&self) -> usize {
        self.component_count
    }

    fn find_root(&mut self, row: u32) -> usize {
        let mut row = row as usize;
        while self.parents[row] as usize != row {
            self.parents[row] = self.parents[self.parents[row] as usize];
            row = self.parents[row] as usize;
        }
        row
    }

    pub fn is_connected(&mut self, [a, b]: [u32; 2]) -> bool {
        self.find_root(a) == self.find_root(b)
    }

    /// Merges the components of two rows. Returns whether they were distinct.
    pub fn union(&mut self, rows: [u32; 2]) -> bool {
        let [a, b] = rows.map(|row| self.find_root(row));
        if a != b {
            let (small, large) = if self.sizes[a] < self.sizes[b] { (a, b) } else { (b, a) };
            self.parents[small] = large as u32;
            self.sizes[large] += self.sizes[small];
            self.component_count -= 1;
        }
        a != b
    }

    /// Kruskal's algorithm: adds and returns a minimum spanning forest of `edges` over the current
    /// components.
    pub fn add_spanning_edges<T: Scalar>(&mut self, mut edges: Vec<Edge<T>>) -> Vec<Edge<T>> {
        edges.retain(|edge| !self.is_connected(edge.ends));
        edges.sort_by(|a, b| compare_floats(&a.length, &b.length));
        edges.retain(|edge| self.union(edge.ends));
        edges
    }

    /// The number of rows in the component of `row`.
    pub fn component_size(&mut self, row: u32) -> usize {
        let find_root = self.find_root(row);
        self.sizes[find_root] as usize
    }

    /// The number of rows in the largest component.
    pub fn max_component_size(&self) -> usize {
        self.sizes.iter().max().map_or(0, |&size| size as usize)
    }

    /// Each row's component, numbered in the order of their first rows.
    pub fn label_components(&mut self) -> Vec<u32> {
        let row_count = self.row_count();
        let (mut labels, mut next) = (vec![None; row_count], 0..);
        let get_label = |row| {
            *labels[self.find_root(row)].get_or_insert_with(|| next.next().unwrap_or_default())
        };
        (0..row_count as u32).map(get_label).collect()
    }

    /// The rows of each component, the largest first.
    pub fn group_components(&mut self) -> Vec<Vec<u32>> {
        let mut groups = vec![Vec::new(); self.parents.len()];
        (0..self.parents.len() as u32).for_each(|row| groups[self.find_root(row)].push(row));
        groups.retain(|group| !group.is_empty());
        groups.sort_by_key(|group| Reverse(group.len()));
        groups
    }
}
