//! Selects the number of neighbors by comparing graphs.

use super::evaluator::GraphEvaluator;
use super::thresholds::{MAX_AUTO_VARIANCE_RATIO, MIN_INTACT_PERCENT};
use crate::error::Result;
use crate::graph::bridges::MAX_BRIDGED_COMPONENTS;
use crate::graph::{UnionFind, build_edges};
use crate::methods::isomap::config::AUTO_NEIGHBOR_COUNTS;
use crate::neighbors::NeighborLists;
use crate::simd::Scalar;

/// The smallest k whose residual variance is near the lowest. `lists` is for the largest k.
pub fn select_neighbor_count<T: Scalar>(
    evaluator: &GraphEvaluator<T>,
    lists: &NeighborLists<T>,
) -> Result<usize> {
    let max_k = lists.iter().map(<[_]>::len).max().unwrap_or_default().max(1);
    let mut neighbor_counts = AUTO_NEIGHBOR_COUNTS.map(|k| k.min(max_k)).to_vec();
    neighbor_counts.dedup();
    let (mut scores, mut max_size) = (Vec::new(), 0);
    for k in neighbor_counts.into_iter().rev() {
        let edges = build_edges(lists, k);
        let mut components = UnionFind::new(lists.len(), &edges);
        max_size = max_size.max(components.max_component_size());
        if components.component_count() > MAX_BRIDGED_COMPONENTS
            || 100 * components.max_component_size() < MIN_INTACT_PERCENT * max_size
        {
            break;
        }
        let bridges = evaluator.find_bridges(&mut components)?;
        components.add_spanning_edges(bridges.clone());
        if components.component_count() == 1 {
            scores.push((k, evaluator.evaluate(&[&edges, &bridges])?.residual_variance));
        }
    }
    let min_variance = scores.iter().map(|&(_, variance)| variance).fold(1.0, f64::min);
    let best =
        scores.iter().rfind(|&&(_, variance)| variance <= MAX_AUTO_VARIANCE_RATIO * min_variance);
    Ok(best.map_or(max_k, |&(k, _)| k))
}
