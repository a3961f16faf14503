//! Geodesic distances in 16 bits, which halve a model and double the lanes of its transform.

use fearless_simd::prelude::*;
use isofold_core::Neighbor;
use rayon::prelude::*;

use crate::data::{Buffer, Matrix};
use crate::decomposition::{LandmarkDistances, LandmarkProjection};
use crate::error::Result;
use crate::preprocess::scaler::MAX_SCALED_VALUE;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::{LANES, Lanes, Scalar, prefetch_all, round_to_level, vectorized};

/// The tiles whose minima about fill the registers.
const TILES_PER_STRIP: usize = 4;
/// A table up to this size stays in the cache between queries.
const MAX_CACHED_BYTES: usize = 1 << 20;

/// Keeps the step positive if every distance is 0.
const MIN_RANGE: f64 = 1e-20;

/// A distance is its level times `step`.
pub struct QuantizedDistances {
    /// A row for each vertex, padded to whole tiles.
    levels: Matrix<u16>,
    step: f64,
    /// The vertex of each column.
    pub landmarks: Vec<u32>,
}

impl QuantizedDistances {
    pub fn new<T: Scalar>(distances: &LandmarkDistances<T>) -> Result<Self> {
        let max_distance = find_maximum(distances.values()).max(MIN_RANGE);
        let step = max_distance / f64::from(u16::MAX);
        let scale = T::from_f64(step.recip());
        let levels = Matrix::from_fn(
            distances.vertex_count(),
            distances.panel_count() * LANES,
            |vertex, levels| {
                vectorized!(_ => for (panel, levels) in levels.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                    let values = &distances.panel(panel)[vertex];
                    levels.iter_mut().zip(values).for_each(|(level, &value)| *level = round_to_level(value * scale));
                });
            },
        )?;
        Ok(Self { levels, step, landmarks: distances.landmarks().to_vec() })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.levels.values())
    }

    /// See [`LandmarkDistances::may_be_within`].
    pub fn may_be_within(&self, vertices: [u32; 2], length: f64) -> bool {
        let [a, b] = vertices.map(|vertex| &self.levels.row(vertex)[..LANES]);
        let max_difference = a.iter().zip(b).fold(0, |max, (&a, &b)| a.abs_diff(b).max(max));
        f64::from(max_difference.saturating_sub(1)) * self.step <= length
    }

    /// See [`LandmarkProjection::project_through_neighbors`]. Each list must start with its nearest.
    pub fn project_through_neighbors<T: Scalar>(
        &self,
        projection: &LandmarkProjection<T>,
        neighbor_lists: &[&[Neighbor<T>]],
        output: &mut [f64],
    ) {
        let (step, scale) = (T::from_f64(self.step), T::from_f64(self.step.recip()));
        let (tile_count, tiles) = (self.levels.width() / LANES, self.levels.values().as_chunks().0);
        let (mut shortest, mut paths) = (vec![[0; LANES]; tile_count], Vec::new());
        let mut squares = vec![T::zero(); self.levels.width()];
        let mut previous_row = u32::MAX;
        vectorized!(simd => for (index, output) in output.chunks_exact_mut(projection.dims()).enumerate() {
            let neighbors = neighbor_lists[index];
            // Sorted queries of few features mostly repeat their predecessor's neighbors.
            if let Some(next) = neighbor_lists.get(index + 1) && self.memory_bytes() > MAX_CACHED_BYTES && !next.iter().any(|edge| edge.row == previous_row) {
                next.iter().for_each(|edge| prefetch_all(self.levels.row(edge.row)));
            }
            previous_row = neighbors[0].row;
            // Edges are measured from the nearest one, so the shortest path never saturates.
            let nearest = neighbors[0].distance;
            paths.clear();
            paths.extend(neighbors.iter().map(|edge| (edge.row as usize * tile_count, round_to_level((edge.distance - nearest) * scale))));
            let first = fill_strips::<_, TILES_PER_STRIP>(simd, tiles, &paths, 0, &mut shortest);
            let first = fill_strips::<_, 2>(simd, tiles, &paths, first, &mut shortest);
            fill_strips::<_, 1>(simd, tiles, &paths, first, &mut shortest);
            let distances = shortest.as_flattened().iter().map(|&level| nearest + T::from_f64(level.into()) * step);
            projection.project_row(simd, distances, &mut squares, output);
        });
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::GEODESICS, self.levels.values());
        writer.write_scalars(tag::GEODESIC_STEP, &[self.step]);
    }

    pub fn read_sections(
        reader: &SectionReader,
        vertex_count: usize,
        landmarks: Vec<u32>,
    ) -> Result<Self> {
        let width = landmarks.len().next_multiple_of(LANES);
        let levels = reader.read_checked(tag::GEODESICS, |levels: &[u16]| {
            Some(levels.len()) == vertex_count.checked_mul(width)
        })?;
        let levels: Buffer<u16> = reader.share(levels);
        let step = reader.read_finite::<f64>(tag::GEODESIC_STEP, Some(1))?[0];
        let step = require_section(
            tag::GEODESIC_STEP,
            (step > 0.0 && step <= MAX_SCALED_VALUE).then_some(step),
        )?;
        Ok(Self { levels: Matrix::new(levels, width), step, landmarks })
    }
}

/// The largest distance, in single precision.
fn find_maximum<T: Scalar>(values: &[T]) -> f64 {
    let maxima = values.par_chunks(1 << 16).map(|values| {
        // Positive floats are ordered like their bit patterns, and the integer maximum vectorizes.
        vectorized!(_ => values.iter().fold(0, |max, x| (x.as_f64() as f32).to_bits().max(max)))
    });
    f32::from_bits(maxima.max().unwrap_or(0)).into()
}

/// Fills `shortest` from the tile `first` on, `N` tiles at a time. Returns the first one left over.
#[inline(always)]
fn fill_strips<S: Simd, const N: usize>(
    simd: S,
    tiles: &[Lanes<u16>],
    paths: &[(usize, u16)],
    mut first: usize,
    shortest: &mut [Lanes<u16>],
) -> usize {
    for strip in shortest[first..].as_chunks_mut::<N>().0 {
        *strip = find_shortest(simd, &tiles[first..], paths);
        first += N;
    }
    first
}

/// The minimum over `paths`, each the index of a row's first tile and a level to add to that row.
#[inline(always)]
fn find_shortest<S: Simd, const N: usize>(
    simd: S,
    tiles: &[Lanes<u16>],
    paths: &[(usize, u16)],
) -> [Lanes<u16>; N] {
    let mut shortest = [[u16::MAX; LANES]; N];
    for &(first, level) in paths {
        let (levels, level) = (tiles[first..][..N].as_flattened(), S::u16s::splat(simd, level));
        for vector in 0..N * LANES / S::u16s::LEN {
            let range = vector * S::u16s::LEN..(vector + 1) * S::u16s::LEN;
            let shortest = &mut shortest.as_flattened_mut()[range.clone()];
            let length = S::u16s::from_slice(simd, &levels[range]).saturating_add(level);
            length.min(S::u16s::from_slice(simd, shortest)).store_slice(shortest);
        }
    }
    shortest
}
