//! The target distances between training rows, and the metric stress of an embedding.

use std::ops::Range;

use rayon::prelude::*;

use super::stress::{StressKernel, tile_coordinates};
use crate::data::Buffer;
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::error::Result;
use crate::methods::mds_inputs::Weights;
use crate::progress::ProgressTracker;
use crate::simd::{LANES, Lanes, Scalar, vectorized};

/// The entries of the square matrix that amortize scheduling a task and summing its gradient.
const MIN_ENTRIES_PER_TASK: usize = 1 << 18;
/// Limits `task_count * dims`, and with it the memory of the tasks' gradients.
const MAX_GRADIENT_VALUES_PER_ROW: usize = 256;
/// The memory limit always allows this many tasks, so that a large `dims` still runs in parallel.
const MIN_TASK_LIMIT: usize = 4;
/// More tasks would lengthen the sequential sum of their gradients.
const MAX_TASK_COUNT: usize = 64;

/// Two row indices, with their target distance and weight.
#[derive(Clone, Copy)]
pub struct Pair<T> {
    pub rows: [u32; 2],
    pub distance: T,
    pub weight: T,
}

/// The lower triangle of the distance matrix, in bands of [`LANES`] rows padded to whole tiles.
/// Unknown distances, and entries on or above the diagonal, are infinity.
pub struct Dissimilarities<T> {
    row_count: usize,
    distances: Buffer<T>,
    weights: Option<Buffer<T>>,
}

/// The indices of the tiles of `row` in the lower triangle.
fn get_tile_range(row: usize) -> Range<usize> {
    let band = row / LANES;
    let start = (LANES * band / 2 + row % LANES) * (band + 1);
    start..start + band + 1
}

/// Allocates a lower triangle, and calls `fill` in parallel with each band's rows and tiles.
fn build_lower_triangle<T: Scalar>(
    row_count: usize,
    fill: impl Fn(Range<usize>, &mut [Lanes<T>]) -> Result<()> + Sync,
) -> Result<Buffer<T>> {
    let mut values = Buffer::zeroed(get_tile_range(row_count).start * LANES)?;
    let mut remaining = values.as_chunks_mut().0;
    let bands = (0..row_count).step_by(LANES).map(|first| {
        let rows = first..row_count.min(first + LANES);
        let band = remaining.split_off_mut(..rows.len() * get_tile_range(first).len());
        (rows, band.expect("the buffer holds every band"))
    });
    let bands = bands.collect::<Vec<_>>().into_par_iter().with_max_len(1);
    bands.try_for_each(|(rows, band)| fill(rows, band))?;
    Ok(values)
}

impl<T: Scalar> Dissimilarities<T> {
    pub fn new(
        source: DistanceSource<T>,
        weights: Option<&Weights>,
        progress: &ProgressTracker,
    ) -> Result<Self> {
        let (row_count, pairwise) =
            (source.len(), PairwiseDistances::new(source, source.points().row_indices()));
        let distances = build_lower_triangle(row_count, |rows, band| {
            let stride = get_tile_range(rows.start).len();
            pairwise.compute_from_training_rows(
                source,
                &pairwise.targets()[rows.clone()],
                0..stride,
                band,
            );
            for (row, distances) in rows.zip(band.chunks_mut(stride)) {
                let distances = distances.as_flattened_mut();
                distances[row..].fill(T::infinity());
                let entries =
                    distances.iter_mut().zip(weights.map_or(&[][..], |weights| weights.row(row)));
                entries.filter(|&(_, &weight)| weight == 0.0).for_each(|(x, _)| *x = T::infinity());
            }
            progress.check_interrupted()
        })?;
        let weights = weights.map(|weights| {
            build_lower_triangle(row_count, |rows, band| {
                for (row, output) in
                    rows.clone().zip(band.chunks_mut(get_tile_range(rows.start).len()))
                {
                    let entries = output.as_flattened_mut().iter_mut().zip(weights.row(row));
                    entries.for_each(|(slot, &weight)| *slot = T::from_f64(weight));
                }
                Ok(())
            })
        });
        Ok(Self { row_count, distances, weights: weights.transpose()? })
    }

    pub fn len(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    fn get_kernel<'a>(&'a self, row: usize, point_tiles: &'a [Lanes<T>]) -> StressKernel<'a, T> {
        let get_row = |values: &'a Buffer<T>| &values.as_chunks().0[get_tile_range(row)];
        StressKernel {
            point_tiles,
            targets: get_row(&self.distances),
            weights: self.weights.as_ref().map(get_row),
        }
    }

    /// Iterates over the pairs that have a finite distance and a nonzero weight.
    pub fn iter_known_pairs(&self) -> impl Iterator<Item = Pair<T>> {
        (0..self.row_count).flat_map(|row| {
            let StressKernel { targets, weights, .. } = self.get_kernel(row, &[]);
            let entries = targets.as_flattened().iter().enumerate();
            entries.filter(|(_, distance)| distance.is_finite()).map(move |(other, &distance)| {
                Pair {
                    rows: [row as u32, other as u32],
                    distance,
                    weight: weights.map_or(T::one(), |weights| weights.as_flattened()[other]),
                }
            })
        })
    }

    /// The weighted sum of the squared distances, which is the stress of an all-zero embedding.
    pub fn compute_square_sum(&self, progress: &ProgressTracker) -> Result<f64> {
        self.compute_stress(&vec![0.0; self.row_count], &mut vec![0.0; self.row_count], progress)
    }

    /// Returns the stress of `coordinates`, of shape `(row_count, dims)`, and writes half its
    /// gradient.
    ///
    /// # Errors
    /// Fails if `progress` is interrupted.
    pub fn compute_stress(
        &self,
        coordinates: &[f64],
        gradient: &mut [f64],
        progress: &ProgressTracker,
    ) -> Result<f64> {
        let dims = coordinates.len() / self.row_count;
        let point_tiles = tile_coordinates::<T>(coordinates, dims);
        let mut remaining = &mut *gradient;
        let partitions = partition_rows(self.row_count, dims).map(|rows| {
            let own_gradient =
                remaining.split_off_mut(..rows.len() * dims).expect("the parts cover the rows");
            (rows, own_gradient)
        });
        let partitions = partitions.collect::<Vec<_>>().into_par_iter().with_max_len(1).map(|(rows, own_gradient)| {
            let mut other_gradients = vec![[T::zero(); LANES]; rows.end.div_ceil(LANES) * dims];
            let (mut stress, mut axes) = (0.0, Vec::new());
            vectorized!(simd => {
                for (row, own_gradient) in rows.zip(own_gradient.chunks_exact_mut(dims)) {
                    let point = &coordinates[row * dims..][..dims];
                    let kernel = self.get_kernel(row, &point_tiles);
                    stress += kernel.compute_stress(simd, point, own_gradient, &mut axes, Some(&mut other_gradients));
                }
            });
            progress.check_interrupted().map(|()| (stress, other_gradients))
        });
        let partitions = partitions.collect::<Result<Vec<_>>>()?;

        let mut sums = vec![0.0; point_tiles.len() * LANES];
        for (_, other_gradients) in &partitions {
            sums.iter_mut()
                .zip(other_gradients.as_flattened())
                .for_each(|(sum, x)| *sum += x.as_f64());
        }
        for (row, gradient) in gradient.chunks_exact_mut(dims).enumerate() {
            let sums = sums[row / LANES * LANES * dims + row % LANES..].iter().step_by(LANES);
            gradient.iter_mut().zip(sums).for_each(|(derivative, sum)| *derivative += sum);
        }
        Ok(partitions.iter().map(|(stress, _)| stress).sum())
    }
}

/// The number of tasks in one stress evaluation, each with its own gradient buffer. It is
/// independent of the thread count, so that sums are reproducible.
pub fn get_task_count(row_count: usize, dims: usize) -> usize {
    (row_count * row_count / MIN_ENTRIES_PER_TASK)
        .min(MAX_GRADIENT_VALUES_PER_ROW / dims.min(MAX_GRADIENT_VALUES_PER_ROW / MIN_TASK_LIMIT))
        .clamp(1, MAX_TASK_COUNT)
}

/// Splits the rows into one range per task, with about equal numbers of pairs.
fn partition_rows(row_count: usize, dims: usize) -> impl Iterator<Item = Range<usize>> {
    let task_count = get_task_count(row_count, dims);
    let get_boundary =
        move |index: usize| (row_count as f64 * (index as f64 / task_count as f64).sqrt()) as usize;
    (0..task_count).map(move |index| get_boundary(index)..get_boundary(index + 1))
}

#[cfg(test)]
mod tests {
    use isofold_core::Norm;

    use super::*;
    use crate::metric::Metric;
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    #[test]
    fn stress_and_gradient_match_the_definition_on_every_backend() {
        let (row_count, progress) = (750, &ProgressTracker::NONE);
        let points = generate_gaussian::<f64>(row_count, 6, 1);
        let pairs =
            Dissimilarities::new(DistanceSource::new(&points, Metric::Euclidean), None, progress)
                .unwrap();
        assert!(get_task_count(row_count, 5) > 1);
        for dims in [1, 2, 3, 5] {
            let embedding = generate_gaussian::<f64>(row_count, dims, 2);
            let (mut stress, mut gradient) = (0.0, vec![0.0; row_count * dims]);
            for (a, b) in
                (0..row_count as u32).flat_map(|a| (0..row_count as u32).map(move |b| (a, b)))
            {
                let distance = Norm::Euclidean.distance(embedding.row(a), embedding.row(b));
                let residual = distance - Norm::Euclidean.distance(points.row(a), points.row(b));
                stress += residual * residual / 2.0;
                for axis in (0..dims).filter(|_| a != b) {
                    let difference = embedding.row(a)[axis] - embedding.row(b)[axis];
                    gradient[a as usize * dims + axis] += residual * difference / distance;
                }
            }
            run_on_every_backend(|| {
                let mut actual_gradient = vec![0.0; row_count * dims];
                let actual = pairs
                    .compute_stress(embedding.values(), &mut actual_gradient, progress)
                    .unwrap();
                assert!((actual / stress - 1.0).abs() < 1e-10);
                assert!(actual_gradient.iter().zip(&gradient).all(|(a, b)| (a - b).abs() < 1e-8));
            });
        }
    }
}
