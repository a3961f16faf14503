//! The engine's Mapper result, joined with input row numbers and labels.

use isofold_engine::mapper::{Clusters, MapperResult};
use serde::Serialize;

use super::labels::{Label, Labels};

/// A Mapper graph, ready to be serialized or rendered.
#[derive(Clone, Copy)]
pub struct MapperView<'a> {
    /// The heading of a page.
    pub title: &'a str,
    /// The engine's result.
    pub result: &'a MapperResult,
    /// The input index of each of the engine's rows, ascending. `None` if no row was skipped.
    pub row_indices: Option<&'a [u64]>,
    /// The label of each of the engine's rows.
    pub labels: Option<&'a Labels>,
}

/// The graph for the requested parameters. It serializes to the JSON output.
#[derive(Debug, Serialize)]
pub struct LabeledGraph<'a> {
    /// The names of the lenses.
    pub lens: Vec<String>,
    /// The radius of the density lens, if there is one.
    pub lens_radius: Option<f64>,
    /// The number of bins along each lens.
    pub bins: PerLens<usize>,
    /// The fraction of a bin that overlaps the next.
    pub overlap: PerLens<f64>,
    /// How the rows of a bin are grouped.
    pub clusters: Clusters,
    /// The radius of DBSCAN, if it was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eps: Option<f64>,
    /// The mean purity of the nodes, weighted by row count.
    pub purity: Option<f64>,
    /// The clusters, ordered by bin.
    pub nodes: Vec<LabeledNode<'a>>,
    /// The ids of each pair of nodes that have a row in common.
    pub edges: Vec<[usize; 2]>,
}

/// A parameter of the cover.
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum PerLens<T> {
    /// The value of every lens.
    Common(T),
    /// The values of the first and the second lens, which differ.
    Distinct([T; 2]),
}

impl<T: Copy + PartialEq> PerLens<T> {
    fn new(values: &[T]) -> Self {
        match *values {
            [first, second] if first != second => Self::Distinct([first, second]),
            _ => Self::Common(values[0]),
        }
    }
}

/// One cluster in one bin.
#[derive(Debug, Serialize)]
pub struct LabeledNode<'a> {
    /// The index of the node in [`LabeledGraph::nodes`].
    pub id: usize,
    /// The index of its bin.
    pub bin: usize,
    /// The most frequent label of its rows. A tie goes to the first in sort order.
    pub label: Option<&'a Label>,
    /// The fraction of its rows that have `label`.
    pub purity: Option<f64>,
    /// The input indices of its rows.
    pub rows: Vec<u64>,
}

impl<'a> MapperView<'a> {
    /// The graph for the requested parameters, with each node's rows and majority label.
    pub fn graph(&self) -> LabeledGraph<'a> {
        let (graph, params) = (self.result.graph(), &self.result.params);
        let (mut majority_count, mut member_count) = (0, 0);
        let mut nodes = Vec::with_capacity(graph.nodes.len());
        for (id, node) in graph.nodes.into_iter().enumerate() {
            let majority = self.labels.and_then(|labels| labels.find_majority(&node.rows));
            majority_count += majority.map_or(0, |majority| majority.row_count);
            member_count += node.rows.len();
            nodes.push(LabeledNode {
                id,
                bin: node.bin,
                label: majority.map(|majority| majority.label),
                purity: majority.map(|majority| majority.row_count as f64 / node.rows.len() as f64),
                rows: node.rows.iter().map(|&row| self.get_input_index(row)).collect(),
            });
        }
        LabeledGraph {
            lens: params.lenses.iter().map(ToString::to_string).collect(),
            lens_radius: self.result.lens_radius,
            bins: PerLens::new(&params.bins),
            overlap: PerLens::new(&params.overlap),
            clusters: params.clusters,
            eps: self.result.eps,
            purity: self
                .labels
                .filter(|_| member_count > 0)
                .map(|_| majority_count as f64 / member_count as f64),
            nodes,
            edges: graph.edges,
        }
    }

    pub(super) fn get_input_index(&self, row: u32) -> u64 {
        self.row_indices.map_or(row.into(), |indices| indices[row as usize])
    }
}
