//! Shortest paths from one source in each vector lane.
//!
//! Bellman-Ford: forward and backward sweeps relax the edges of each vertex whose distance
//! decreased.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use crate::data::Buffer;
use crate::error::Result;
use crate::graph::CsrGraph;
use crate::simd::{LANES, Lanes, Scalar, Vector, prefetch_all, round_to_level, splat, vectorized};

/// The minimum vertex count of a band, which amortizes the overhead per window.
const MIN_BAND_LEN: usize = 256;

/// Sweeps outward from nearby `sources` in breadth-first order. Each band converges before the
/// next, so that overestimates do not propagate.
pub fn run_clustered_sources<T: Scalar>(
    graph: &CsrGraph<T>,
    sources: &[u32],
    panel: &mut [Lanes<T>],
) {
    let mut pending = initialize_panel(sources, panel, T::infinity());
    let (order, _) = graph.breadth_first(sources[sources.len() / 2]);
    let source_extent =
        order.iter().rposition(|&vertex| pending[vertex as usize]).unwrap_or_default();
    let band = MIN_BAND_LEN.max(2 * source_extent);
    let windows = (0..order.len())
        .step_by(band)
        .map(|start| &order[start.saturating_sub(band)..order.len().min(start + band)]);
    windows.chain([&order[..]]).for_each(|window| {
        relax_until_converged::<T, _, false>(graph, Exact, window, panel, &mut pending)
    });
}

/// Sweeps in vertex order, for cache locality: no order suits all of the scattered `sources`.
pub fn run_scattered_sources<T: Scalar>(
    graph: &CsrGraph<T>,
    sources: &[u32],
    panel: &mut [Lanes<T>],
) {
    sweep_all_vertices(graph, Exact, sources, panel);
}

/// The same as [`run_scattered_sources`], with each edge rounded to a multiple of `step`. A panel then
/// takes half the memory, whose latency limits a sweep. No path may exceed 65,535 steps.
pub fn run_rounded_sources<T: Scalar>(
    graph: &CsrGraph<T>,
    step: T,
    sources: &[u32],
    panel: &mut [Lanes<T>],
) -> Result<()> {
    let mut levels = Buffer::zeroed(panel.len() * LANES)?;
    sweep_all_vertices(graph, Rounded(step.recip()), sources, levels.as_chunks_mut().0);
    vectorized!(_ => for (distance, &level) in panel.as_flattened_mut().iter_mut().zip(&*levels) {
        *distance = T::from_f64(level.into()) * step;
    });
    Ok(())
}

fn sweep_all_vertices<T: Scalar, A: Arithmetic<T>>(
    graph: &CsrGraph<T>,
    arithmetic: A,
    sources: &[u32],
    panel: &mut [Lanes<A::Length>],
) {
    let (mut pending, vertices) = (
        initialize_panel(sources, panel, A::get_infinity()),
        Vec::from_iter(0..graph.len() as u32),
    );
    relax_until_converged::<T, A, true>(graph, arithmetic, &vertices, panel, &mut pending);
}

/// How the lengths of paths are stored and added.
trait Arithmetic<T>: Copy {
    type Length: Pod;

    fn get_infinity() -> Self::Length;

    /// Lowers each of `target` to the sum of `source` and `length`. Returns whether any decreased.
    fn relax_edge<S: Simd>(
        self,
        simd: S,
        source: &Lanes<Self::Length>,
        length: T,
        target: &mut Lanes<Self::Length>,
    ) -> bool;
}

#[derive(Clone, Copy)]
struct Exact;

impl<T: Scalar> Arithmetic<T> for Exact {
    type Length = T;

    fn get_infinity() -> T {
        T::infinity()
    }

    #[inline(always)]
    fn relax_edge<S: Simd>(
        self,
        simd: S,
        source: &Lanes<T>,
        length: T,
        target: &mut Lanes<T>,
    ) -> bool {
        let length = splat(simd, length);
        lower_lanes(
            simd,
            source,
            target,
            #[inline(always)]
            |source: Vector<T, S>| source + length,
        )
    }
}

/// The levels in a unit of length.
#[derive(Clone, Copy)]
struct Rounded<T>(T);

impl<T: Scalar> Arithmetic<T> for Rounded<T> {
    type Length = u16;

    fn get_infinity() -> u16 {
        u16::MAX
    }

    #[inline(always)]
    fn relax_edge<S: Simd>(
        self,
        simd: S,
        source: &Lanes<u16>,
        length: T,
        target: &mut Lanes<u16>,
    ) -> bool {
        let length = S::u16s::splat(simd, round_to_level(length * self.0));
        lower_lanes(
            simd,
            source,
            target,
            #[inline(always)]
            |source: S::u16s| source.saturating_add(length),
        )
    }
}

#[inline(always)]
fn lower_lanes<S: Simd, V: SimdBase<S>>(
    simd: S,
    source: &Lanes<V::Element>,
    target: &mut Lanes<V::Element>,
    extend: impl Fn(V) -> V,
) -> bool {
    let mut improved = V::Mask::splat(simd, false);
    for vector in 0..LANES / V::LEN {
        let range = vector * V::LEN..(vector + 1) * V::LEN;
        let candidate = extend(V::from_slice(simd, &source[range.clone()]));
        let previous = V::from_slice(simd, &target[range.clone()]);
        improved = candidate.simd_lt(previous) | improved;
        candidate.min(previous).store_slice(&mut target[range]);
    }
    improved.any_true()
}

/// Assigns a source to each lane. Returns, per vertex, whether its edges need relaxing.
fn initialize_panel<L: Pod>(sources: &[u32], panel: &mut [Lanes<L>], infinity: L) -> Vec<bool> {
    panel.fill([infinity; LANES]);
    let mut pending = vec![false; panel.len()];
    for (lane, &source) in sources.iter().cycle().take(LANES).enumerate() {
        panel[source as usize][lane] = L::zeroed();
        pending[source as usize] = true;
    }
    pending
}

/// Sweeps `window` until none of its vertices is pending. A window too large for the cache gains by
/// `PREFETCH`.
fn relax_until_converged<T: Scalar, A: Arithmetic<T>, const PREFETCH: bool>(
    graph: &CsrGraph<T>,
    arithmetic: A,
    window: &[u32],
    panel: &mut [Lanes<A::Length>],
    pending: &mut [bool],
) {
    vectorized!(simd => {
        while window.iter().any(|&vertex| pending[vertex as usize]) {
            let visit_order = window.iter().chain(window.iter().rev());
            let mut ahead = visit_order.clone().skip(3);
            for &vertex in visit_order {
                if PREFETCH && let Some(&upcoming) = ahead.next() && pending[upcoming as usize] {
                    graph.edges_of(upcoming).iter().for_each(|edge| prefetch_all(&panel[edge.row as usize]));
                }
                if std::mem::take(&mut pending[vertex as usize]) {
                    let (source, pending) = (panel[vertex as usize], &mut pending[..panel.len()]);
                    for edge in graph.edges_of(vertex) {
                        pending[edge.row as usize] |= arithmetic.relax_edge(simd, &source, edge.distance, &mut panel[edge.row as usize]);
                    }
                }
            }
        }
    });
}
