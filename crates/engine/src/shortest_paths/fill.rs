//! Chooses a shortest-path algorithm, and runs it on panels of landmarks in parallel.

use isofold_core::Norm;
use rayon::prelude::*;

use super::frontier::{self, GROUP_LEN};
use super::sweep;
use crate::data::{Buffer, Matrix};
use crate::decomposition::LandmarkDistances;
use crate::error::Result;
use crate::graph::CsrGraph;
use crate::neighbors::sort_spatially;
use crate::progress::ProgressTracker;
use crate::simd::{LANES, Lanes, Scalar};

/// With more hops than this, paths from scattered landmarks take too many sweeps.
const MAX_SWEEP_HOPS: usize = 40;
/// A panel of fewer vertices stays in the cache without rounding.
const MIN_ROUNDED_VERTEX_COUNT: usize = 15_001;
/// Leaves some of the 16 bits for the rounding of a path's edges.
const MAX_PATH_LEVEL: f64 = 65_000.0;
/// The limit on a step, as a fraction of the median edge.
const MAX_RELATIVE_STEP: f64 = 3e-3;

/// The distances between all vertices. `pilot` holds those from a few scattered landmarks.
pub fn compute_all_pairs<T: Scalar>(
    graph: &CsrGraph<T>,
    pilot: &LandmarkDistances<T>,
    progress: &ProgressTracker,
) -> Result<LandmarkDistances<T>> {
    let mut landmarks = Vec::from_iter(0..graph.len() as u32);
    sort_spatially(&compute_positions(pilot, &landmarks), &mut landmarks, LANES);
    let mut distances = LandmarkDistances::with_capacity(graph.len(), graph.len())?;
    distances.hop_count = graph.hop_count;
    let run = |sources: &[u32], panel: &mut _| {
        sweep::run_clustered_sources(graph, sources, panel);
        Ok(())
    };
    fill_panels(&mut distances, &landmarks, run, progress)?;
    Ok(distances)
}

/// A step to which the edges of a large graph with short paths may be rounded, so that every path
/// fits in 16 bits.
pub fn select_rounding_step<T: Scalar>(graph: &CsrGraph<T>) -> Option<T> {
    if graph.len() < MIN_ROUNDED_VERTEX_COUNT || graph.hop_count > MAX_SWEEP_HOPS {
        return None;
    }
    // No shortest path is longer than one through vertex 0.
    let step = 2.0 * graph.hop_count as f64 * graph.find_max_length() / MAX_PATH_LEVEL;
    (step > 0.0 && step <= MAX_RELATIVE_STEP * graph.estimate_median_length())
        .then(|| T::from_f64(step))
}

/// Appends a column for each of `landmarks`, not necessarily in the order given. `step` is from
/// [`select_rounding_step`], or `None` for exact sums.
pub fn append_landmarks<T: Scalar>(
    distances: &mut LandmarkDistances<T>,
    graph: &CsrGraph<T>,
    landmarks: &[u32],
    step: Option<T>,
    progress: &ProgressTracker,
) -> Result<()> {
    distances.hop_count = graph.hop_count;
    if graph.hop_count <= MAX_SWEEP_HOPS {
        let run = |sources: &[u32], panel: &mut _| match step {
            Some(step) => sweep::run_rounded_sources(graph, step, sources, panel),
            None => {
                sweep::run_scattered_sources(graph, sources, panel);
                Ok(())
            }
        };
        return fill_panels(distances, landmarks, run, progress);
    }
    if distances.landmarks().is_empty() {
        let run = |index: usize, output: &mut _| {
            frontier::run_single_source(graph, landmarks[index], output)
        };
        return fill_groups(distances, landmarks, run, progress);
    }
    let (landmarks, diameters) = group_nearby_landmarks(distances, landmarks);
    let groups: Vec<_> = landmarks.chunks(GROUP_LEN).collect();
    let run = |index: usize, output: &mut _| {
        frontier::run_multi_source(graph, groups[index], diameters[index], output);
    };
    fill_groups(distances, &landmarks, run, progress)
}

/// The distances from `vertices` to the first panel of landmarks, which serve as coordinates.
fn compute_positions<T: Scalar>(distances: &LandmarkDistances<T>, vertices: &[u32]) -> Matrix<T> {
    let values = vertices.iter().flat_map(|&vertex| distances.panel(0)[vertex as usize]);
    Matrix::from_vec(values.collect(), LANES)
}

/// Orders `landmarks` into groups of [`GROUP_LEN`] nearby vertices, and estimates each group's diameter.
fn group_nearby_landmarks<T: Scalar>(
    distances: &LandmarkDistances<T>,
    landmarks: &[u32],
) -> (Vec<u32>, Vec<T>) {
    let positions = compute_positions(distances, landmarks);
    let mut order = positions.row_indices();
    sort_spatially(&positions, &mut order, GROUP_LEN);
    // Even groups come before odd ones, so that each half of the columns covers the whole graph.
    let (groups, remainder) = order.as_chunks::<GROUP_LEN>();
    let interleaved = groups.iter().step_by(2).chain(groups.iter().skip(1).step_by(2));
    let order: Vec<u32> = interleaved.flatten().chain(remainder).copied().collect();
    let compute_diameter = |group: &[u32]| {
        let pairs = group.iter().flat_map(|&a| group.iter().map(move |&b| (a, b)));
        let bounds =
            pairs.map(|(a, b)| Norm::Chebyshev.reduced(positions.row(a), positions.row(b)));
        bounds.fold(T::zero(), T::max)
    };
    (
        order.iter().map(|&index| landmarks[index as usize]).collect(),
        order.chunks(GROUP_LEN).map(compute_diameter).collect(),
    )
}

/// Appends the panels of `landmarks`. `run` receives the index of a group of `N` of them, and fills
/// a contiguous array of shape `(vertex_count, N)`. The groups are then interleaved into panels.
fn fill_groups<T: Scalar, const N: usize>(
    distances: &mut LandmarkDistances<T>,
    landmarks: &[u32],
    run: impl Fn(usize, &mut [[T; N]]) + Sync,
    progress: &ProgressTracker,
) -> Result<()> {
    const VERTICES_PER_TASK: usize = 128;
    const COPY_CHUNK_LEN: usize = 1 << 16;
    let (vertex_count, panels) = (distances.vertex_count(), distances.reserve_panels(landmarks));
    let outputs = panels.as_flattened_mut().as_chunks_mut::<N>().0.par_chunks_mut(vertex_count);
    let tasks = outputs.zip(landmarks.par_chunks(N)).enumerate().with_max_len(1);
    tasks.try_for_each(|(index, (output, group))| {
        run(index, output);
        progress.advance(group.len())
    })?;

    let mut scratch = Buffer::<T>::zeroed(vertex_count * LANES)?;
    for panel in panels.chunks_mut(vertex_count) {
        (scratch
            .par_chunks_mut(COPY_CHUNK_LEN)
            .zip(panel.as_flattened().par_chunks(COPY_CHUNK_LEN)))
        .for_each(|(target, source)| target.copy_from_slice(source));
        let groups = scratch.as_chunks::<N>().0.chunks(vertex_count);
        panel.par_chunks_mut(VERTICES_PER_TASK).enumerate().for_each(|(task, rows)| {
            for (index, group) in groups.clone().enumerate() {
                for (row, &values) in rows.iter_mut().zip(&group[task * VERTICES_PER_TASK..]) {
                    row.as_chunks_mut().0[index] = values;
                }
            }
        });
    }
    Ok(())
}

/// Appends the panels of `landmarks`, each filled by one call of `run`.
fn fill_panels<T: Scalar>(
    distances: &mut LandmarkDistances<T>,
    landmarks: &[u32],
    run: impl Fn(&[u32], &mut [Lanes<T>]) -> Result<()> + Sync,
    progress: &ProgressTracker,
) -> Result<()> {
    let vertex_count = distances.vertex_count();
    let panels = distances.reserve_panels(landmarks).par_chunks_mut(vertex_count);
    panels.zip(landmarks.par_chunks(LANES)).with_max_len(1).try_for_each(|(panel, landmarks)| {
        run(landmarks, panel)?;
        progress.advance(landmarks.len())
    })
}

#[cfg(test)]
mod tests {
    use isofold_core::dijkstra;

    use super::*;
    use crate::distances::DistanceSource;
    use crate::graph::bridges::find_bridges;
    use crate::graph::{UnionFind, build_edges};
    use crate::metric::Metric;
    use crate::neighbors::{NeighborIndex, NeighborQuery};
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    fn assert_matches_dijkstra<T: Scalar>(feature_count: usize) {
        let (points, progress) =
            (generate_gaussian::<T>(500, feature_count, 1), &ProgressTracker::NONE);
        let (source, rows) =
            (DistanceSource::new(&points, Metric::Euclidean), points.row_indices());
        let index = NeighborIndex::new(source, rows.clone()).unwrap();
        let lists = index.build_neighbor_lists(source, &rows, NeighborQuery::Knn(5), progress);
        let mut edges = build_edges(&lists.unwrap(), 5);
        edges.iter_mut().step_by(9).for_each(|edge| edge.length = T::zero());
        let mut components = UnionFind::new(500, &edges);
        let bridges = find_bridges(source, &mut components, progress).unwrap();
        edges.extend(components.add_spanning_edges(bridges));
        let graph = CsrGraph::new(&rows, edges.iter());

        let mut pilot = LandmarkDistances::with_capacity(500, 203).unwrap();
        append_landmarks(&mut pilot, &graph, &rows[..LANES], None, progress).unwrap();
        append_landmarks(&mut pilot, &graph, &rows[LANES..203], None, progress).unwrap();
        assert!(rows[..203].iter().all(|row| pilot.landmarks().contains(row)));
        for actual in [compute_all_pairs(&graph, &pilot, progress).unwrap(), pilot] {
            let (mut expected, mut scratch) = (vec![T::zero(); 500], vec![0; 1000]);
            for (column, &landmark) in actual.landmarks().iter().enumerate() {
                dijkstra::shortest_paths(&graph, landmark as usize, &mut expected, &mut scratch);
                assert!(rows.iter().all(|&row| actual.get(row, column) == expected[row as usize]));
            }
        }
    }

    #[test]
    fn every_algorithm_is_bit_identical_to_dijkstra_on_every_backend() {
        // One feature gives long paths, which select the frontier algorithms.
        for feature_count in [1, 2, 8] {
            run_on_every_backend(|| assert_matches_dijkstra::<f32>(feature_count));
            run_on_every_backend(|| assert_matches_dijkstra::<f64>(feature_count));
        }
    }

    #[test]
    fn rounded_paths_are_within_half_a_step_for_each_edge_on_every_backend() {
        let (points, progress) = (generate_gaussian::<f32>(500, 8, 2), &ProgressTracker::NONE);
        let (source, rows) =
            (DistanceSource::new(&points, Metric::Euclidean), points.row_indices());
        let lists = NeighborIndex::fit(source, 8, progress).unwrap().lists;
        let (graph, step) = (CsrGraph::new(&rows, build_edges(&lists, 8).iter()), 1e-3);
        run_on_every_backend(|| {
            let [expected, actual] = [None, Some(step)].map(|step| {
                let mut distances = LandmarkDistances::with_capacity(500, 40).unwrap();
                append_landmarks(&mut distances, &graph, &rows[..40], step, progress).unwrap();
                distances
            });
            let errors = expected.values().iter().zip(actual.values()).map(|(a, b)| (a - b).abs());
            let max_error = errors.fold(0.0, f32::max);
            assert!(max_error > 0.0 && max_error <= step * graph.hop_count as f32, "{max_error}");
        });
    }
}
