//! Non-metric MDS, which preserves only the rank order of the dissimilarities.
//!
//! Stress is measured against disparities: the isotonic regression of the embedded distances on the
//! dissimilarities, equal for ties and scaled to the dissimilarities' sum of squares.

use std::ops::Range;

use rayon::prelude::*;

use super::dissimilarities::{Dissimilarities, Pair, get_task_count};
use crate::error::Result;
use crate::progress::ProgressTracker;
use crate::simd::Scalar;

/// The knots of the isotonic curve that a model stores, which bounds it to 4 KiB.
const MAX_KNOT_COUNT: usize = 256;

/// The known pairs, sorted by ascending dissimilarity.
pub struct IsotonicStress<T> {
    pairs: Vec<Pair<T>>,
    /// One range of `pairs` per task. Tied dissimilarities are never split across ranges.
    partitions: Vec<Range<usize>>,
    dims: usize,
    square_sum: f64,
}

/// A block of the pool-adjacent-violators algorithm (PAVA): the ranks from the previous block's
/// `end` to this `end`, exclusive. Their fitted value is `sum / weight`.
#[derive(Clone, Copy)]
struct PavaBlock {
    end: usize,
    sum: f64,
    weight: f64,
}

/// Appends `block`, merging it with preceding blocks until the means are strictly increasing.
#[inline]
fn merge_violators(blocks: &mut Vec<PavaBlock>, mut block: PavaBlock) {
    while let Some(last) = blocks.pop_if(|last| last.sum * block.weight >= block.sum * last.weight)
    {
        block = PavaBlock {
            end: block.end,
            sum: block.sum + last.sum,
            weight: block.weight + last.weight,
        };
    }
    blocks.push(block);
}

/// Row-major coordinates of shape `(row_count, dims)`.
#[derive(Clone, Copy)]
struct EmbeddingView<'a> {
    coordinates: &'a [f64],
    dims: usize,
}

impl EmbeddingView<'_> {
    #[inline(always)]
    fn iter_differences(&self, rows: [u32; 2]) -> impl Iterator<Item = f64> {
        let get_point = |row: u32| &self.coordinates[row as usize * self.dims..][..self.dims];
        get_point(rows[0]).iter().zip(get_point(rows[1])).map(|(a, b)| a - b)
    }

    #[inline(always)]
    fn compute_distance(&self, rows: [u32; 2]) -> f64 {
        self.iter_differences(rows).map(|difference| difference * difference).sum::<f64>().sqrt()
    }

    /// The isotonic regression of the embedded distances of `pairs`, whose first rank is `end`.
    #[inline(always)]
    fn fit_blocks<T: Scalar>(self, pairs: &[Pair<T>], mut end: usize) -> Vec<PavaBlock> {
        let mut blocks = Vec::new();
        for tied in pairs.chunk_by(|a, b| a.distance == b.distance) {
            end += tied.len();
            let mut block = PavaBlock { end, sum: 0.0, weight: 0.0 };
            for pair in tied {
                block.sum += pair.weight.as_f64() * self.compute_distance(pair.rows);
                block.weight += pair.weight.as_f64();
            }
            merge_violators(&mut blocks, block);
        }
        blocks
    }

    /// Returns the stress of `pairs` against `disparity`, and adds half its gradient to
    /// `partial_gradient`.
    #[inline(always)]
    fn compute_stress<T: Scalar>(
        self,
        pairs: &[Pair<T>],
        disparity: f64,
        partial_gradient: &mut [f64],
    ) -> f64 {
        let mut stress = 0.0;
        for &Pair { rows, weight, .. } in pairs {
            let distance = self.compute_distance(rows);
            let weighted_residual = weight.as_f64() * (distance - disparity);
            stress += weighted_residual * (distance - disparity);
            let coefficient = if distance > 0.0 { weighted_residual / distance } else { 0.0 };
            for (axis, difference) in self.iter_differences(rows).enumerate() {
                partial_gradient[rows[0] as usize * self.dims + axis] += coefficient * difference;
                partial_gradient[rows[1] as usize * self.dims + axis] -= coefficient * difference;
            }
        }
        stress
    }
}

/// The disparities of all pairs, run-length encoded by rank.
struct Disparities(Vec<DisparityRun>);

/// The disparity of the ranks from the previous run's `end` to this `end`, exclusive.
struct DisparityRun {
    end: usize,
    disparity: f64,
}

impl Disparities {
    /// Splits the rank range `pairs` into runs of equal disparity.
    fn iter_runs(&self, pairs: Range<usize>) -> impl Iterator<Item = (Range<usize>, f64)> {
        let (first, mut start) =
            (self.0.partition_point(|run| run.end <= pairs.start), pairs.start);
        let runs = self.0[first..].iter().map(move |&DisparityRun { end, disparity }| {
            let end = end.min(pairs.end);
            (std::mem::replace(&mut start, end)..end, disparity)
        });
        runs.take_while(|(run, _)| !run.is_empty())
    }
}

impl<T: Scalar> IsotonicStress<T> {
    /// Sorts the known pairs. Disparities are scaled to the weighted sum of squares `square_sum`.
    pub fn new(dissimilarities: &Dissimilarities<T>, dims: usize, square_sum: f64) -> Self {
        let mut pairs = Vec::with_capacity(dissimilarities.iter_known_pairs().count());
        pairs.extend(dissimilarities.iter_known_pairs());
        // Non-negative floats sort as their bits do. A stable sort keeps sums reproducible.
        pairs.par_sort_by_key(|pair| pair.distance.as_f64().abs().to_bits());
        let task_count = get_task_count(2 * dissimilarities.len(), dims);
        let get_boundary = |partition: usize| match pairs.get(pairs.len() * partition / task_count)
        {
            Some(first) => pairs.partition_point(|pair| pair.distance < first.distance),
            None => pairs.len(),
        };
        let partitions = (0..task_count)
            .map(|partition| get_boundary(partition)..get_boundary(partition + 1))
            .collect();
        Self { pairs, partitions, dims, square_sum }
    }

    /// Runs PAVA within each partition in parallel, and then across the partitions.
    fn compute_disparities(&self, coordinates: &[f64]) -> Disparities {
        // A constant `dims` unrolls the axis loops in the common case, as in `compute_stress`.
        let partitions = self.partitions.par_iter().map(|partition| match self.dims {
            2 => EmbeddingView { coordinates, dims: 2 }
                .fit_blocks(&self.pairs[partition.clone()], partition.start),
            dims => EmbeddingView { coordinates, dims }
                .fit_blocks(&self.pairs[partition.clone()], partition.start),
        });
        let mut blocks = Vec::new();
        partitions
            .collect::<Vec<_>>()
            .into_iter()
            .flatten()
            .for_each(|block| merge_violators(&mut blocks, block));
        let squares: f64 = blocks.iter().map(|block| block.sum * block.sum / block.weight).sum();
        let scale = (self.square_sum / squares).sqrt().min(f64::MAX);
        Disparities(
            blocks
                .into_iter()
                .map(|block| DisparityRun {
                    end: block.end,
                    disparity: block.sum / block.weight * scale,
                })
                .collect(),
        )
    }

    /// Returns the stress of `coordinates`, and writes half its gradient.
    ///
    /// # Errors
    /// Fails if `progress` is interrupted.
    pub fn compute_stress(
        &self,
        coordinates: &[f64],
        gradient: &mut [f64],
        progress: &ProgressTracker,
    ) -> Result<f64> {
        let disparities = self.compute_disparities(coordinates);
        let partitions = self.partitions.par_iter().map(|partition| {
            let (mut stress, mut partial_gradient) = (0.0, vec![0.0; coordinates.len()]);
            for (run, disparity) in disparities.iter_runs(partition.clone()) {
                let pairs = &self.pairs[run];
                stress += match self.dims {
                    2 => EmbeddingView { coordinates, dims: 2 }.compute_stress(
                        pairs,
                        disparity,
                        &mut partial_gradient,
                    ),
                    dims => EmbeddingView { coordinates, dims }.compute_stress(
                        pairs,
                        disparity,
                        &mut partial_gradient,
                    ),
                };
            }
            progress.check_interrupted().map(|()| (stress, partial_gradient))
        });
        let partitions = partitions.collect::<Result<Vec<_>>>()?;
        gradient.fill(0.0);
        for (_, partial_gradient) in &partitions {
            gradient.iter_mut().zip(partial_gradient).for_each(|(sum, term)| *sum += term);
        }
        Ok(partitions.iter().map(|(stress, _)| stress).sum())
    }

    /// Returns ascending `[dissimilarity, disparity]` knots. Half are evenly spaced by rank, and
    /// half by value to cover the tails.
    pub fn compute_curve(&self, coordinates: &[f64]) -> Vec<[f64; 2]> {
        let (disparities, last) = (self.compute_disparities(coordinates), self.pairs.len() - 1);
        let get_distance = |rank: usize| self.pairs[rank].distance.as_f64();
        let mut ranks = Vec::new();
        for fraction in
            (0..MAX_KNOT_COUNT / 2).map(|knot| knot as f64 / (MAX_KNOT_COUNT / 2 - 1) as f64)
        {
            let value = get_distance(0) + fraction * (get_distance(last) - get_distance(0));
            ranks.push(self.pairs[..last].partition_point(|pair| pair.distance.as_f64() < value));
            ranks.push((fraction * last as f64) as usize);
        }
        ranks.sort_unstable();
        ranks.dedup_by_key(|&mut rank| get_distance(rank));
        let knots = ranks.into_iter().flat_map(|rank| {
            disparities
                .iter_runs(rank..rank + 1)
                .map(move |(_, disparity)| [get_distance(rank), disparity])
        });
        knots.collect()
    }
}

/// Interpolates linearly in a curve from [`IsotonicStress::compute_curve`]. Outside its range, the
/// disparity is proportional to `distance`.
pub fn interpolate_disparity(curve: &[[f64; 2]], distance: f64) -> f64 {
    let upper_index = curve.partition_point(|&[knot, _]| knot <= distance);
    let [from, low] = upper_index.checked_sub(1).map_or([0.0; 2], |index| curve[index]);
    match curve.get(upper_index) {
        Some(&[to, high]) => low + (distance - from) / (to - from) * (high - low),
        None if from > 0.0 && low > 0.0 => distance * (low / from),
        None => distance,
    }
}
