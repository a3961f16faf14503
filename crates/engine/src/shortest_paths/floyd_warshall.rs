//! Floyd-Warshall, taking the intermediate vertices a panel at a time.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::decomposition::LandmarkDistances;
use crate::error::Result;
use crate::graph::CsrGraph;
use crate::progress::ProgressTracker;
use crate::simd::{LANES, Lanes, Scalar, load, store, vector_offsets, vectorized};

/// All-pairs shortest paths, with the sources in vertex order.
///
/// # Errors
/// Returns an error if allocation fails or the fit is interrupted.
pub fn run_floyd_warshall<T: Scalar>(
    graph: &CsrGraph<T>,
    progress: &ProgressTracker,
) -> Result<LandmarkDistances<T>> {
    let vertex_count = graph.len();
    let mut distances = LandmarkDistances::with_capacity(vertex_count, vertex_count)?;
    let panels = distances.reserve_panels(&(0..vertex_count as u32).collect::<Vec<_>>());
    let panel_chunks = panels.par_chunks_mut(vertex_count).enumerate();
    panel_chunks
        .for_each(|(panel_index, panel)| initialize_panel(graph, panel_index * LANES, panel));

    for first in (0..vertex_count).step_by(LANES) {
        let pivots = first..vertex_count.min(first + LANES);
        let mut to_pivots = panels[first / LANES * vertex_count..][..vertex_count].to_vec();
        for (lane, pivot) in pivots.clone().enumerate() {
            let from_pivots = [to_pivots[pivot]];
            vectorized!(simd => for row in &mut to_pivots {
                relax(simd, row, &[row[lane]], &from_pivots);
            });
        }
        // The distance from the last pivot of a path to its end is already known.
        panels.par_chunks_mut(vertex_count).for_each(|panel| {
            let from_pivots = panel[pivots.clone()].to_vec();
            vectorized!(simd => for (row, to_pivots) in panel.iter_mut().zip(&to_pivots) {
                relax(simd, row, to_pivots, &from_pivots);
            });
        });
        progress.advance(pivots.len())?;
    }
    Ok(distances)
}

/// Fills a panel with the edge lengths of its sources. Padding lanes repeat the last vertex.
fn initialize_panel<T: Scalar>(graph: &CsrGraph<T>, first: usize, panel: &mut [Lanes<T>]) {
    panel.fill([T::infinity(); LANES]);
    for lane in 0..LANES {
        let source = (first + lane).min(graph.len() - 1);
        panel[source][lane] = T::zero();
        for edge in graph.edges_of(source as u32) {
            let slot = &mut panel[edge.row as usize][lane];
            *slot = slot.min(edge.distance);
        }
    }
}

/// Relaxes the distances in `row` through each pivot.
#[inline(always)]
fn relax<T: Scalar, S: Simd>(
    simd: S,
    row: &mut Lanes<T>,
    to_pivots: &[T],
    from_pivots: &[Lanes<T>],
) {
    for offset in vector_offsets::<T, S>() {
        let mut shortest = load(simd, row, offset);
        for (&to_pivot, from_pivots) in to_pivots.iter().zip(from_pivots) {
            shortest = shortest.min(load(simd, from_pivots, offset) + to_pivot);
        }
        store::<T, S>(shortest, row, offset);
    }
}

#[cfg(test)]
mod tests {
    use isofold_core::dijkstra;
    use rand::RngExt;

    use super::*;
    use crate::graph::Edge;
    use crate::simd::run_on_every_backend;

    #[test]
    fn floyd_warshall_matches_dijkstra_on_every_backend() {
        for vertex_count in [2, 32, 33, 150] {
            // Whole lengths add up without rounding. A chain keeps the graph connected.
            let mut random = crate::random::create_stream(vertex_count.into(), "test");
            let mut ends: Vec<_> = (1..vertex_count).map(|row| [row - 1, row]).collect();
            ends.extend((0..vertex_count).map(|row| [row, random.random_range(0..vertex_count)]));
            let edge = |ends| Edge { ends, length: f32::from(random.random_range(0..20_u8)) };
            let edges: Vec<_> = ends.into_iter().map(edge).collect();
            let graph = CsrGraph::new(&(0..vertex_count).collect::<Vec<_>>(), edges.iter());

            run_on_every_backend(|| {
                let distances = run_floyd_warshall(&graph, &ProgressTracker::NONE).unwrap();
                assert!(distances.values().iter().all(|value| value.is_finite()));
                let (mut expected, mut scratch) =
                    (vec![0.0; graph.len()], vec![0; 2 * graph.len()]);
                for source in 0..graph.len() {
                    dijkstra::shortest_paths(&graph, source, &mut expected, &mut scratch);
                    assert!(
                        (0..vertex_count)
                            .all(|row| distances.get(row, source) == expected[row as usize])
                    );
                }
            });
        }
    }
}
