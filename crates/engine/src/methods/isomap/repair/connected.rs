//! The standard neighborhood graph, and the edges that make it connected.

use super::evaluator::GraphEvaluator;
use super::thresholds::MAX_BRIDGING_COST;
use crate::error::{Error, Result};
use crate::graph::bridges::{Coarsening, MAX_BRIDGED_COMPONENTS};
use crate::graph::{Edge, UnionFind, build_edges};
use crate::neighbors::NeighborLists;
use crate::simd::Scalar;

pub struct ConnectedGraph<T> {
    /// The number of components that the neighbor lists alone give.
    pub initial_component_count: usize,
    /// Whether those were too many to bridge, so that `edges` includes coarser levels.
    pub has_many_components: bool,
    pub edges: Vec<Edge<T>>,
    /// The components of `edges`.
    pub components: UnionFind,
    /// The shortest edge between every two components.
    pub bridges: Vec<Edge<T>>,
    /// The minimum spanning tree of `bridges`.
    pub spanning_tree: Vec<Edge<T>>,
    pub coarsening: Coarsening,
}

impl<T: Scalar> ConnectedGraph<T> {
    pub fn new(evaluator: &GraphEvaluator<T>, lists: &NeighborLists<T>) -> Result<Self> {
        let mut edges = build_edges(lists, usize::MAX);
        let mut components = UnionFind::new(lists.len(), &edges);
        let initial_component_count = components.component_count();
        let has_many_components = initial_component_count > MAX_BRIDGED_COMPONENTS
            && (evaluator.config.allows_repairs
                || initial_component_count * lists.len() > MAX_BRIDGING_COST);

        let mut coarsening = Coarsening::new(components.clone());
        while has_many_components && components.component_count() > MAX_BRIDGED_COMPONENTS {
            let progress = &evaluator.context.progress;
            let level = coarsening.build_next_level(evaluator.source, lists, progress)?;
            if level.is_empty() {
                break;
            }
            components.add_edges(&level);
            edges.extend(level);
        }
        let bridges = evaluator.find_bridges(&mut components)?;
        let spanning_tree = components.clone().add_spanning_edges(bridges.clone());
        let remaining_count = components.component_count() - spanning_tree.len();
        if remaining_count > 1 {
            return Err(Error::Disconnected { components: remaining_count });
        }
        Ok(Self {
            initial_component_count,
            has_many_components,
            edges,
            components,
            bridges,
            spanning_tree,
            coarsening,
        })
    }
}
