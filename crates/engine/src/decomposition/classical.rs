//! Classical scaling (Torgerson, 1952): the top eigenvectors of the double-centered squared
//! distances. For Euclidean distances they are the principal components, which need no distances.

use rayon::prelude::*;

use super::landmark_distances::LandmarkDistances;
use super::landmark_projection::LandmarkProjection;
use super::linear::{LinearProjection, flip_signs};
use crate::context::{FitContext, InputShape};
use crate::data::Buffer;
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::error::{Error, Result};
use crate::linalg::covariance::CovarianceAccumulator;
use crate::linalg::eigen::{self, AxisCounts};
use crate::random;
use crate::simd::{LANES, Scalar};

const ROWS_PER_TASK: usize = 256;

/// What to compute.
#[derive(Clone, Copy)]
pub struct ClassicalScaling {
    /// `None` for principal components, which require a Euclidean metric.
    pub landmark_count: Option<usize>,
    pub axis_counts: AxisCounts,
    pub seed: u64,
}

/// The function from a row to its coordinates.
#[expect(clippy::large_enum_variant, reason = "a model holds one")]
pub enum ClassicalProjection<T> {
    Linear(LinearProjection<T>),
    /// Gower's formula, which is linear in the squared distances to the landmarks.
    Landmark {
        to_landmarks: PairwiseDistances<T>,
        projection: LandmarkProjection<T>,
    },
}

impl ClassicalScaling {
    /// Returns the projection, and coordinates of shape `(sample_count, axis_counts.total)`.
    pub fn fit<T: Scalar>(
        self,
        source: DistanceSource<T>,
        context: &FitContext,
    ) -> Result<(ClassicalProjection<T>, Vec<f64>)> {
        let Some(landmark_count) = self.landmark_count else {
            let mut projection =
                LinearProjection::fit(source.points(), self.axis_counts, &context.progress)?;
            let mut coordinates = projection.project_all(source.points());
            projection.multiply_axes(&flip_signs(&mut coordinates, self.axis_counts.total));
            return Ok((ClassicalProjection::Linear(projection), coordinates));
        };
        let landmarks = select_landmarks(source.len(), landmark_count, self.seed);
        let to_landmarks = PairwiseDistances::new(source, landmarks);
        let distances = compute_landmark_distances(source, &to_landmarks, context)?;
        let (projection, coordinates) = embed_distances(&distances, self.axis_counts, context)?;
        Ok((ClassicalProjection::Landmark { to_landmarks, projection }, coordinates))
    }

    /// The peak memory of [`Self::fit`], for values of `value_bytes` each.
    pub fn estimate_memory(self, shape: InputShape, value_bytes: u64) -> u64 {
        let (row_count, feature_count) = (shape.sample_count as u64, shape.feature_count as u64);
        let dims = self.axis_counts.accurate as u64;
        let solver_bytes = match self.landmark_count {
            Some(count) => {
                let column_count = count.next_multiple_of(LANES) as u64;
                column_count * (row_count + feature_count) * value_bytes
                    + eigen::estimate_memory(column_count, dims)
            }
            None => CovarianceAccumulator::estimate_memory(row_count, feature_count, dims),
        };
        // Three copies of the coordinates, with their diagnostic axes.
        solver_bytes + row_count * 8 * 3 * (dims + 16)
    }
}

fn compute_landmark_distances<T: Scalar>(
    source: DistanceSource<T>,
    to_landmarks: &PairwiseDistances<T>,
    context: &FitContext,
) -> Result<LandmarkDistances<T>> {
    let (row_count, row_indices) = (source.len(), source.points().row_indices());
    let mut values = Buffer::zeroed(row_count * to_landmarks.tile_range().len() * LANES)?;
    let panels = values.as_chunks_mut().0.par_chunks_mut(row_count).enumerate();
    panels.try_for_each(|(tile, panel)| {
        let tasks = panel.par_chunks_mut(ROWS_PER_TASK).zip(row_indices.par_chunks(ROWS_PER_TASK));
        tasks.try_for_each(|(output, rows)| {
            to_landmarks.compute_from_training_rows(source, rows, tile..tile + 1, output);
            context.progress.check_interrupted()
        })
    })?;
    let distances = LandmarkDistances::from_parts(values, row_count, to_landmarks.targets().into())
        .expect("there is a column for each landmark");
    if source.may_be_incomplete() {
        check_known(&row_indices, distances.landmarks(), |row, column| distances.get(row, column))?;
    }
    Ok(distances)
}

/// Rejects the first of `row_indices` whose distance to a landmark is unknown. `get_distance` takes
/// a row index and an index into `landmarks`.
pub fn check_known<T: Scalar>(
    row_indices: &[u32],
    landmarks: &[u32],
    get_distance: impl Fn(u32, usize) -> T + Sync,
) -> Result<()> {
    let error = row_indices.par_iter().find_map_first(|&row| {
        let index = (0..landmarks.len()).find(|&index| get_distance(row, index).is_infinite())?;
        let reason = "is unknown, and classical MDS needs them all".into();
        Some(Error::Distance { row: row as usize, column: landmarks[index] as usize, reason })
    });
    error.map_or(Ok(()), Err)
}

/// Random row indices, sorted so that when every row is a landmark, column `i` is row `i`.
pub fn select_landmarks(row_count: usize, landmark_count: usize, seed: u64) -> Vec<u32> {
    let mut landmarks = random::sample_indices(row_count, landmark_count, seed, "landmarks");
    landmarks.sort_unstable();
    landmarks
}

/// Classical scaling of `distances`, whose landmarks are sorted. Returns the projection, and
/// coordinates of shape `(vertex_count, axis_counts.total)`.
pub fn embed_distances<T: Scalar>(
    distances: &LandmarkDistances<T>,
    axis_counts: AxisCounts,
    context: &FitContext,
) -> Result<(LandmarkProjection<T>, Vec<f64>)> {
    let columns = 0..distances.landmarks().len();
    let (mut projection, mut coordinates) = if columns.len() == distances.vertex_count() {
        let (projection, coordinates) =
            LandmarkProjection::fit_classical(distances, columns, axis_counts, context)?;
        (projection, coordinates.transpose().data.into())
    } else {
        let projection =
            LandmarkProjection::fit_principal(distances, columns, axis_counts, context)?;
        let vertices = Vec::from_iter(0..distances.vertex_count() as u32);
        let coordinates = projection.project_vertices(distances, &vertices);
        (projection, coordinates)
    };
    projection.center_and_flip_signs(&mut coordinates);
    Ok((projection, coordinates))
}
