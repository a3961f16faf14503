//! A fitted MDS. A new row gets the coordinates that minimize its stress against the landmarks.

use super::isotonic::interpolate_disparity;
use super::lbfgs::{Lbfgs, StopCriteria};
use super::stress::{StressKernel, tile_coordinates};
use crate::data::matrix::gather_rows;
use crate::data::{Embedding, Matrix, Queries};
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::error::Result;
use crate::methods::method::SavedFit;
use crate::neighbors::{LazyIndex, NeighborLists, sort_spatially};
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::{LANES, Lanes, Scalar, vectorized};

/// A new row starts from the coordinates of the best of this many nearest training rows.
const START_CANDIDATE_COUNT: usize = 4;
const MAX_ITERATIONS: usize = 100;
/// The rows whose distances are computed together, and stay in the cache until they are used.
const ROWS_PER_GROUP: usize = 32;

pub struct MdsModel<T> {
    pub(super) index: LazyIndex<T>,
    pub(super) to_landmarks: PairwiseDistances<T>,
    /// The training rows' coordinates in the units of the distances, before [`OutputMapping::scale`].
    pub(super) configuration: Vec<f64>,
    /// The landmarks' rows of `configuration`, tiled for [`StressKernel`].
    pub(super) landmark_tiles: Vec<Lanes<T>>,
    mapping: OutputMapping,
}

/// What non-metric scaling adds to a model.
pub struct OutputMapping {
    /// The factor from the configuration to the coordinates; 1 for metric scaling.
    pub scale: f64,
    /// The knots of the function from distances to disparities; empty for metric scaling.
    pub curve: Vec<[f64; 2]>,
}

/// Selects `count` rows spread evenly over `coordinates`, which represent the embedding better
/// than a random sample does.
pub fn select_landmarks(coordinates: &[f64], dims: usize, count: usize) -> Vec<u32> {
    let points = Matrix::from_vec(coordinates.to_vec(), dims);
    let mut order = points.row_indices();
    if count < points.len() {
        sort_spatially(&points, &mut order, 4);
    }
    (0..count).map(|index| order[(2 * index + 1) * points.len() / (2 * count)]).collect()
}

impl<T: Scalar> MdsModel<T> {
    pub(super) fn new(
        source: DistanceSource<T>,
        coordinates: &[f64],
        landmarks: Vec<u32>,
        mapping: OutputMapping,
    ) -> Self {
        let dims = coordinates.len() / source.len();
        let configuration: Vec<_> = coordinates.iter().map(|x| x / mapping.scale).collect();
        Self {
            index: LazyIndex::new(source),
            landmark_tiles: tile_coordinates(&gather_rows(&configuration, dims, &landmarks), dims),
            to_landmarks: PairwiseDistances::new(source, landmarks),
            configuration,
            mapping,
        }
    }

    pub(super) fn transform_queries(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()> {
        self.index.transform(
            source,
            queries,
            START_CANDIDATE_COUNT,
            output,
            |rows, lists, output| self.transform_block(source, rows, lists, output),
        )
    }

    fn transform_block(
        &self,
        source: DistanceSource<T>,
        rows: &[&[T]],
        lists: &NeighborLists<T>,
        output: &mut [f64],
    ) -> Result<()> {
        let (dims, tile_range) = (output.len() / rows.len().max(1), self.to_landmarks.tile_range());
        let tile_count = tile_range.len();
        let min_relative_change = T::epsilon().as_f64().sqrt() / 32.0;
        let criteria = StopCriteria {
            max_iterations: MAX_ITERATIONS,
            min_relative_change,
            stress_tolerance: 0.0,
        };
        let (mut solver, mut scratch, mut kernel_scratch) =
            (Lbfgs::default(), vec![0.0; dims], Vec::new());
        let mut distances = vec![[T::zero(); LANES]; tile_count * ROWS_PER_GROUP.min(rows.len())];

        for (index, (neighbors, point)) in lists.iter().zip(output.chunks_mut(dims)).enumerate() {
            if index % ROWS_PER_GROUP == 0 {
                let group = &rows[index..rows.len().min(index + ROWS_PER_GROUP)];
                let output = &mut distances[..group.len() * tile_count];
                self.to_landmarks.compute(source, group, tile_range.clone(), output);
            }
            let targets = &mut distances[index % ROWS_PER_GROUP * tile_count..][..tile_count];
            let known_count = self.convert_to_targets(targets.as_flattened_mut());
            let kernel = StressKernel { point_tiles: &self.landmark_tiles, targets, weights: None };
            let mut evaluate = |point: &[f64], gradient: &mut [f64]| vectorized!(simd => kernel.compute_stress(simd, point, gradient, &mut kernel_scratch, None));

            let starts = neighbors
                .iter()
                .map(|item| &self.configuration[item.row as usize * dims..][..dims]);
            let starts = starts.map(|start| (evaluate(start, &mut scratch), start));
            if let Some((_, start)) = starts.min_by(|a, b| a.0.total_cmp(&b.0)) {
                point.copy_from_slice(start);
            }
            let preconditioner = &mut scratch;
            preconditioner.fill(1.0 / known_count as f64);
            solver.minimize(point, preconditioner, criteria, |point, gradient| {
                Ok(evaluate(point, gradient))
            })?;
            point.iter_mut().for_each(|x| *x *= self.mapping.scale);
        }
        Ok(())
    }

    /// Converts a row's padded `distances` to its target distances, and counts the known ones.
    fn convert_to_targets(&self, distances: &mut [T]) -> usize {
        let (distances, padding) = distances.split_at_mut(self.to_landmarks.targets().len());
        padding.fill(T::infinity());
        let curve = &self.mapping.curve;
        if !curve.is_empty() {
            distances
                .iter_mut()
                .for_each(|x| *x = T::from_f64(interpolate_disparity(curve, x.as_f64())));
        }
        vectorized!(_ => distances.iter().map(|x| u32::from(x.is_finite())).sum::<u32>() as usize)
    }

    pub(super) fn write<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::LANDMARKS, self.to_landmarks.targets());
        writer.write_scalars(tag::OUTPUT_SCALE, &[self.mapping.scale]);
        writer.write(tag::ISOTONIC_CURVE, self.mapping.curve.as_flattened());
    }

    pub(super) fn read(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self> {
        let landmarks = reader.read_row_indices(tag::LANDMARKS, saved.source.len())?;
        let scale = reader.read_checked(
            tag::OUTPUT_SCALE,
            |values: &[f64]| matches!(values, [x] if x.is_normal()),
        )?[0];
        let (curve, remainder) =
            reader.read_finite::<f64>(tag::ISOTONIC_CURVE, None)?.as_chunks::<2>();
        let is_valid = remainder.is_empty()
            && curve.is_empty() != saved.params.nonmetric
            && curve.is_sorted_by(|a, b| a[0] < b[0]);
        let curve = require_section(tag::ISOTONIC_CURVE, is_valid.then(|| curve.to_vec()))?;
        Ok(Self::new(saved.source, saved.coordinates, landmarks, OutputMapping { scale, curve }))
    }
}
