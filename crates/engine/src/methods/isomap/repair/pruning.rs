//! Removes short-circuit edges, which connect different folds of a manifold.

use isofold_core::Neighbor;
use rayon::iter::Either::{Left, Right};
use rayon::prelude::*;

use super::connected::ConnectedGraph;
use super::evaluator::{CandidateGraph, GraphEvaluator};
use super::thresholds::*;
use crate::error::Result;
use crate::graph::{Edge, UnionFind};
use crate::linalg::quantile::{compare_floats, quantile};
use crate::neighbors::NeighborLists;
use crate::report::Repair;
use crate::simd::Scalar;

/// Which edges are suspected of being short circuits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EdgePruning {
    /// Those at rows of low density relative to their neighbors.
    LowDensity,
    /// Those whose ends have few neighbors in common.
    FewSharedNeighbors,
}

pub struct PruningTrial<T> {
    pub candidate: CandidateGraph<T>,
    pub repair: Repair,
    /// The residual variance without any suspect edge.
    pub pruned_variance: f64,
}

impl EdgePruning {
    /// Removes the suspect edges, then restores those that prove not to be short circuits. Returns
    /// `None` early unless removing them all brings the residual variance down to `max_variance`.
    pub fn evaluate<T: Scalar>(
        self,
        evaluator: &GraphEvaluator<T>,
        lists: &NeighborLists<T>,
        connected: &ConnectedGraph<T>,
        max_variance: f64,
    ) -> Result<Option<PruningTrial<T>>> {
        let ConnectedGraph { edges, bridges, .. } = connected;
        let (is_trusted, trusted_fraction) = match self {
            Self::LowDensity => (find_dense_rows(lists), 1.0 - LOW_DENSITY_FRACTION),
            Self::FewSharedNeighbors => (vec![true; lists.len()], 1.0),
        };
        let count_suspect_ends =
            |edge: &Edge<T>| edge.ends.iter().filter(|&&row| !is_trusted[row as usize]).count();
        let (mut kept, mut suspects): (Vec<Edge<T>>, Vec<Edge<T>>) = match self {
            Self::LowDensity => edges.iter().partition(|edge| count_suspect_ends(edge) == 0),
            Self::FewSharedNeighbors => partition_by_shared_neighbors(lists, edges),
        };
        let mut components = UnionFind::new(lists.len(), &kept);
        let min_size = MIN_INTACT_PERCENT as f64 / 100.0
            * trusted_fraction
            * connected.components.max_component_size() as f64;
        if (components.max_component_size() as f64) < min_size {
            return Ok(None);
        }
        // Reattach disconnected rows by edges that close no cycle. Edges to trusted rows come
        // first, because a chain of outliers may lead to the wrong fold.
        for suspect_end_count in 0..=2 {
            let group =
                suspects.iter().filter(|edge| count_suspect_ends(edge) == suspect_end_count);
            kept.extend(components.add_spanning_edges(group.copied().collect()));
        }
        let pruned = evaluator.evaluate(&[&kept, bridges])?;
        if pruned.residual_variance > max_variance {
            return Ok(None);
        }

        let suspect_count = suspects.len();
        suspects.retain(|edge| {
            let ends = edge.ends.map(|row| evaluator.vertices[row as usize]);
            pruned.geodesics.may_be_within(ends, T::from_f64(MIN_DETOUR_RATIO) * edge.length)
        });
        let pruned_variance = pruned.residual_variance;
        drop(pruned);
        let removed_count = suspect_count - suspects.len();
        let repair = match self {
            Self::LowDensity => Repair::SparseRows { edges: removed_count },
            _ if 100 * removed_count > MAX_SHORT_CIRCUIT_PERCENT * edges.len() => return Ok(None),
            Self::FewSharedNeighbors => Repair::Shortcuts { edges: removed_count },
        };
        let candidate = evaluator.evaluate(&[&kept, &suspects, bridges])?;
        Ok(Some(PruningTrial { candidate, repair, pruned_variance }))
    }
}

/// Whether each row is about as dense as its neighbors. A global density threshold would instead
/// cut through a thinly sampled part of the manifold.
fn find_dense_rows<T: Scalar>(lists: &NeighborLists<T>) -> Vec<bool> {
    // Radius over count is an inverse density for both kinds of query.
    let compute_spacing = |list: &[Neighbor<T>]| {
        list.last().map_or(0.0, |last| last.distance.as_f64() / list.len() as f64)
    };
    let spacings: Vec<_> = lists.iter().map(compute_spacing).collect();
    let ratios = lists.iter().zip(&spacings).map(|(list, spacing)| {
        let min =
            list.iter().map(|neighbor| spacings[neighbor.row as usize]).min_by(compare_floats);
        spacing / min.unwrap_or_default().max(f64::MIN_POSITIVE)
    });
    let ratios: Vec<_> = ratios.collect();
    let max_ratio =
        quantile(ratios.iter().copied(), 1.0 - LOW_DENSITY_FRACTION).unwrap_or_default();
    ratios.iter().map(|&ratio| ratio <= max_ratio).collect()
}

/// Splits `edges` into those whose ends share enough neighbors, and the others.
fn partition_by_shared_neighbors<T: Scalar>(
    lists: &NeighborLists<T>,
    edges: &[Edge<T>],
) -> (Vec<Edge<T>>, Vec<Edge<T>>) {
    // Each task allocates an array over all rows, so there are few.
    const TASK_COUNT: usize = 16;
    let tasks = edges.par_chunks(edges.len().div_ceil(TASK_COUNT).max(1)).flat_map_iter(|edges| {
        // For each row, the last row seen to have it as a neighbor.
        let (mut listed_by, mut marked_row) = (vec![u32::MAX; lists.len()], u32::MAX);
        edges.iter().map(move |&edge| {
            let ([row, _], [first, second]) = (edge.ends, edge.ends.map(|row| lists.get(row)));
            if std::mem::replace(&mut marked_row, row) != row {
                first.iter().for_each(|neighbor| listed_by[neighbor.row as usize] = row);
            }
            let shared_count =
                second.iter().filter(|item| listed_by[item.row as usize] == row).count();
            match 100 * shared_count >= MIN_SHARED_NEIGHBOR_PERCENT * first.len().min(second.len())
            {
                true => Left(edge),
                false => Right(edge),
            }
        })
    });
    tasks.partition_map(|edge| edge)
}
