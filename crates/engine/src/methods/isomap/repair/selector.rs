//! Selects the graph: the standard one, or a repaired one that is clearly flatter.

use super::connected::ConnectedGraph;
use super::evaluator::{CandidateGraph, GraphEvaluator};
use super::pruning::{EdgePruning, PruningTrial};
use super::smoothing::Smoothing;
use super::thresholds::*;
use crate::distances::{SubsampleGeometry, estimate_dimension};
use crate::error::Result;
use crate::graph::bridges::find_crossings;
use crate::graph::{Edge, UnionFind};
use crate::neighbors::{NeighborLists, NeighborQuery};
use crate::report::Repair;
use crate::simd::Scalar;

/// From the weakest to the strongest. Each repairs some noisy sheets that the others do not.
const SMOOTHINGS: [Smoothing; 4] = [
    Smoothing { neighbor_count: 10, pass_count: 1 },
    Smoothing { neighbor_count: 19, pass_count: 1 },
    Smoothing { neighbor_count: 19, pass_count: 2 },
    Smoothing { neighbor_count: 24, pass_count: 2 },
];

/// Whether small neighborhoods of the data fit in `dims` dimensions.
pub fn is_locally_flat(geometry: &SubsampleGeometry, dims: usize) -> bool {
    geometry
        .estimate_dimension()
        .is_some_and(|dimension| dimension < dims as f64 + MAX_EXCESS_DIMENSION)
}

pub struct SelectedGraph<T> {
    pub candidate: CandidateGraph<T>,
    pub repairs: Vec<Repair>,
    /// The number of components before the graph was connected.
    pub component_count: usize,
}

/// Builds a connected graph from `lists`, which `query` gave.
pub fn select_graph<T: Scalar>(
    evaluator: &GraphEvaluator<T>,
    lists: NeighborLists<T>,
    query: NeighborQuery<T>,
) -> Result<SelectedGraph<T>> {
    let connected = ConnectedGraph::new(evaluator, &lists)?;
    let components = connected.initial_component_count;
    let best = evaluator.evaluate(&[&connected.edges, &connected.bridges])?;
    let mut selector = GraphSelector {
        evaluator,
        lists: &lists,
        standard_variance: best.residual_variance,
        best,
        repairs: Vec::from_iter(
            connected.has_many_components.then_some(Repair::Clumps { components }),
        ),
        connected,
    };
    if evaluator.config.allows_repairs && !selector.is_flat() {
        let connection_repairs = selector.try_connections()?;
        if lists.len() >= MIN_ROWS_TO_PRUNE {
            selector.try_prunings(&connection_repairs)?;
            selector.try_smoothings(query)?;
        }
    }
    Ok(SelectedGraph {
        candidate: selector.best,
        repairs: selector.repairs,
        component_count: components,
    })
}

struct GraphSelector<'a, T> {
    evaluator: &'a GraphEvaluator<'a, T>,
    lists: &'a NeighborLists<T>,
    connected: ConnectedGraph<T>,
    /// The residual variance of the standard graph.
    standard_variance: f64,
    /// The best graph so far, and its repairs.
    best: CandidateGraph<T>,
    repairs: Vec<Repair>,
}

impl<T: Scalar> GraphSelector<'_, T> {
    fn is_flat(&self) -> bool {
        self.best.residual_variance <= MAX_FLAT_VARIANCE
    }

    fn accept_if_better(&mut self, candidate: CandidateGraph<T>, repairs: Vec<Repair>) {
        let variance = candidate.residual_variance;
        let min_gain =
            if variance < MAX_NEARLY_FLAT_VARIANCE { MIN_NEARLY_FLAT_GAIN } else { MIN_GAIN };
        if variance * min_gain < self.standard_variance && variance < self.best.residual_variance {
            (self.best, self.repairs) = (candidate, repairs);
        }
    }

    /// Evaluates other ways to connect the components. Leaves in `connected` the bridges that suit
    /// one manifold, and returns the repairs that those amount to.
    fn try_connections(&mut self) -> Result<Vec<Repair>> {
        let (evaluator, mut repairs) = (self.evaluator, self.repairs.clone());
        let ConnectedGraph { initial_component_count: components, has_many_components, .. } =
            self.connected;
        let is_one_manifold = components > 1 && self.has_short_bridges();
        if is_one_manifold && !has_many_components {
            self.connected.bridges = self.find_seams()?;
            repairs.push(Repair::Seams { components });
            let candidate =
                evaluator.evaluate(&[&self.connected.edges, &self.connected.bridges])?;
            self.accept_if_better(candidate, repairs.clone());
        }
        if has_many_components || is_one_manifold && components >= MIN_COMPONENTS_TO_COARSEN {
            let mut coarse_edges = Vec::new();
            for _ in 0..MAX_COARSENING_LEVELS {
                if self.is_flat() {
                    break;
                }
                let ConnectedGraph { edges, spanning_tree, coarsening, .. } = &mut self.connected;
                let progress = &evaluator.context.progress;
                coarse_edges.extend(coarsening.build_next_level(
                    evaluator.source,
                    self.lists,
                    progress,
                )?);
                let candidate = evaluator.evaluate(&[edges, &coarse_edges, spanning_tree])?;
                self.accept_if_better(candidate, vec![Repair::Clumps { components }]);
            }
        }
        Ok(repairs)
    }

    fn try_prunings(&mut self, connection_repairs: &[Repair]) -> Result<()> {
        if self.is_flat() {
            return Ok(());
        }
        let max_variance =
            self.best.residual_variance.min(self.standard_variance / MIN_PRUNING_GAIN);
        let evaluate = |pruning: EdgePruning| {
            pruning.evaluate(self.evaluator, self.lists, &self.connected, max_variance)
        };
        // A trial is mostly serial, so the two run at once.
        let trials = rayon::join(
            || evaluate(EdgePruning::LowDensity),
            || evaluate(EdgePruning::FewSharedNeighbors),
        );
        for trial in <[_; 2]>::from(trials) {
            if !self.is_flat()
                && let Some(PruningTrial { candidate, repair, pruned_variance }) = trial?
                && pruned_variance <= self.best.residual_variance
                && !self.opens_loop(&candidate)
            {
                self.accept_if_better(candidate, [connection_repairs, &[repair]].concat());
            }
        }
        Ok(())
    }

    fn try_smoothings(&mut self, query: NeighborQuery<T>) -> Result<()> {
        let source = self.evaluator.source;
        // Smoothing contracts the rows, so a radius would find too many neighbors.
        if !matches!(query, NeighborQuery::Knn(_))
            || self.best.residual_variance < MIN_VARIANCE_TO_SMOOTH
            || source.len() > MAX_ROWS_TO_SMOOTH
            || !self.is_noisy_manifold()
        {
            return Ok(());
        }
        for smoothing in SMOOTHINGS {
            if !self.is_flat()
                && source.len() >= MIN_ROWS_PER_SMOOTHED_NEIGHBOR * smoothing.neighbor_count
                && let Some(candidate) = smoothing.evaluate(self.evaluator, query)?
                && !self.opens_loop(&candidate)
            {
                self.accept_if_better(
                    candidate,
                    vec![Repair::Smoothed { neighbors: smoothing.neighbor_count }],
                );
            }
        }
        Ok(())
    }

    /// Whether the rows are flat at a coarse scale, and thickened by noise at the scale of the graph.
    fn is_noisy_manifold(&self) -> bool {
        let GraphEvaluator { source, config, .. } = *self.evaluator;
        let distances = self.lists.iter().filter_map(|list| list.first_chunk());
        let Some(fine_dimension) = estimate_dimension(distances.map(|list| {
            list.map(|neighbor| source.metric().to_length(neighbor.distance.as_f64()))
        })) else {
            return false;
        };
        let dims = (2..=config.trial_dims())
            .rfind(|&dims| fine_dimension > dims as f64 + MIN_NOISE_DIMENSION);
        dims.is_some_and(|dims| {
            is_locally_flat(&SubsampleGeometry::new(source, &source.points().row_indices()), dims)
        })
    }

    /// Whether `candidate` is flat only because it has cut a closed loop into a line.
    fn opens_loop(&self, candidate: &CandidateGraph<T>) -> bool {
        self.standard_variance <= MAX_LOOP_VARIANCE
            && candidate.residual_variance_1d <= MAX_FLAT_VARIANCE
    }

    fn has_short_bridges(&mut self) -> bool {
        let ConnectedGraph { spanning_tree, components, .. } = &mut self.connected;
        let diameter = self.best.geodesics.values().iter().copied().fold(T::zero(), T::max);
        let mut major = spanning_tree.iter().filter(|bridge| is_major(bridge, components));
        major.all(|bridge| bridge.length < diameter * T::from_f64(MAX_BRIDGE_FRACTION))
    }

    /// The spanning tree, with each major bridge widened to a seam of parallel edges, so that paths
    /// between two components need not pass through one point.
    fn find_seams(&mut self) -> Result<Vec<Edge<T>>> {
        let ConnectedGraph { spanning_tree, components, .. } = &mut self.connected;
        let (source, progress) = (self.evaluator.source, &self.evaluator.context.progress);
        let mut seams = spanning_tree.clone();
        for bridge in spanning_tree {
            if is_major(bridge, components) {
                let [from, to] = bridge.ends.map(|row| components.collect_component(row));
                let max_length = bridge.length * T::from_f64(MAX_SEAM_RATIO);
                let crossings = find_crossings(source, &from, &to, progress)?;
                seams.extend(crossings.into_iter().filter(|edge| edge.length <= max_length));
            }
        }
        Ok(seams)
    }
}

/// Whether both ends of `bridge` are in major components.
fn is_major<T>(bridge: &Edge<T>, components: &mut UnionFind) -> bool {
    let min_size = MIN_MAJOR_COMPONENT_PERCENT * components.row_count();
    bridge.ends.iter().all(|&row| 100 * components.component_size(row) > min_size)
}
