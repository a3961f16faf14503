//! Edges that join the components of a graph.

use isofold_core::Neighbor;
use rayon::prelude::*;

use super::edge::{Edge, build_edges};
use super::union_find::UnionFind;
use crate::data::Queries;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::linalg::quantile::compare_floats;
use crate::neighbors::{NeighborIndex, NeighborLists, NeighborQuery};
use crate::progress::ProgressTracker;
use crate::simd::Scalar;

/// A neighbor this many times closer than the farthest one adds no coverage to the first level.
const NEAR_DUPLICATE_RATIO: f64 = 4.0;
/// Neighbors per representative: enough to leave a cluster while the level stays sparse.
const COARSE_NEIGHBOR_COUNT: usize = 10;
/// A level that retains more is coarsened across components, so that levels shrink geometrically.
const MAX_RETAINED_QUARTERS: usize = 3;

/// Up to this many components, a bridge between every two is cheap at any size.
pub const MAX_BRIDGED_COMPONENTS: usize = 100;

/// The shortest edge between each pair of components, as in scikit-learn.
///
/// # Errors
/// Returns an error if the fit is interrupted or the neighbor search fails.
pub fn find_bridges<T: Scalar>(
    source: DistanceSource<T>,
    components: &mut UnionFind,
    progress: &ProgressTracker,
) -> Result<Vec<Edge<T>>> {
    if components.component_count() == 1 {
        return Ok(Vec::new());
    }
    let groups = components.group_components();
    let mut labels = vec![0; source.len()];
    for (label, group) in groups.iter().enumerate() {
        group.iter().for_each(|&row| labels[row as usize] = label);
    }
    // Each component is indexed once, and searched by the rows of those that are larger.
    let bridges_by_component = (1..groups.len()).into_par_iter().map(|label| {
        let mut shortest: Vec<Option<Edge<T>>> = vec![None; label];
        for edge in find_crossings(source, &groups[..label].concat(), &groups[label], progress)? {
            let best = &mut shortest[labels[edge.ends[0] as usize]];
            if best.is_none_or(|best| {
                compare_floats(&(edge.length, edge.ends), &(best.length, best.ends)).is_lt()
            }) {
                *best = Some(edge);
            }
        }
        Ok(shortest.into_iter().flatten().collect::<Vec<_>>())
    });
    Ok(bridges_by_component.collect::<Result<Vec<_>>>()?.concat())
}

/// An edge from each of `query_rows` to its nearest neighbor in `target_rows`.
///
/// # Errors
/// Returns an error if the fit is interrupted or the neighbor search fails.
pub fn find_crossings<T: Scalar>(
    source: DistanceSource<T>,
    query_rows: &[u32],
    target_rows: &[u32],
    progress: &ProgressTracker,
) -> Result<Vec<Edge<T>>> {
    let index = NeighborIndex::new(source, target_rows.to_vec())?;
    let blocks = index.search(
        source,
        Queries { matrix: source.points(), indices: query_rows },
        NeighborQuery::Knn(1),
        |rows, lists| {
            progress.check_interrupted()?;
            let edges = rows.iter().zip(lists.iter()).filter_map(|(&row, list)| {
                list.first()
                    .map(|nearest| Edge { ends: [row, nearest.row], length: nearest.distance })
            });
            Ok(edges.collect::<Vec<_>>())
        },
    )?;
    Ok(blocks.concat())
}

/// Multilevel graph coarsening: each level selects one representative per neighborhood and connects
/// it to the nearest other representatives.
pub struct Coarsening {
    components: UnionFind,
    /// The rows of the next level; `None` before the first.
    representatives: Option<Vec<u32>>,
}

impl Coarsening {
    pub fn new(components: UnionFind) -> Self {
        Self { components, representatives: None }
    }

    /// The edges of the next level above `base_lists`; empty once a level removes no
    /// representative.
    ///
    /// # Errors
    /// Returns an error if the fit is interrupted or the neighbor search fails.
    pub fn build_next_level<T: Scalar>(
        &mut self,
        source: DistanceSource<T>,
        base_lists: &NeighborLists<T>,
        progress: &ProgressTracker,
    ) -> Result<Vec<Edge<T>>> {
        let is_near_duplicate = |row, other: &Neighbor<T>| {
            base_lists.get(row).last().is_some_and(|last| {
                other.distance * T::from_f64(NEAR_DUPLICATE_RATIO) <= last.distance
            })
        };
        let representatives = self.representatives.get_or_insert_with(|| {
            select_representatives(base_lists, source.points().row_indices(), is_near_duplicate)
        });
        if representatives.len() < 2 {
            return Ok(Vec::new());
        }
        let index = NeighborIndex::new(source, representatives.clone())?;
        let lists = index.build_neighbor_lists(
            source,
            representatives,
            NeighborQuery::Knn(COARSE_NEIGHBOR_COUNT),
            progress,
        )?;
        // Each component keeps a representative as long as possible, to sample the manifold well.
        let mut selected = select_representatives(&lists, representatives.clone(), |row, other| {
            self.components.is_connected([row, other.row])
        });
        if 4 * selected.len() > MAX_RETAINED_QUARTERS * representatives.len() {
            selected = select_representatives(&lists, selected, |_, _| true);
        }
        *representatives =
            if selected.len() < representatives.len() { selected } else { Vec::new() };
        Ok(build_edges(&lists, usize::MAX))
    }
}

/// Greedily selects the `rows` that have no selected neighbor for which `can_represent` holds.
fn select_representatives<T: Scalar>(
    lists: &NeighborLists<T>,
    mut rows: Vec<u32>,
    mut can_represent: impl FnMut(u32, &Neighbor<T>) -> bool,
) -> Vec<u32> {
    let mut is_selected = vec![false; lists.len()];
    rows.retain(|&row| {
        is_selected[row as usize] = !lists
            .get(row)
            .iter()
            .any(|neighbor| is_selected[neighbor.row as usize] && can_represent(row, neighbor));
        is_selected[row as usize]
    });
    rows
}
