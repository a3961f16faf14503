//! The reduced distance between every pair of sampled rows.

use std::array;

use fearless_simd::prelude::*;
use rand::RngExt;
use rayon::prelude::*;

use super::block_distances::{BlockDistances, ROWS_PER_BLOCK};
use crate::data::Buffer;
use crate::data::Matrix;
use crate::error::Result;
use crate::metric::Metric;
use crate::progress::ProgressTracker;
use crate::random;
use crate::simd::{LANES, iter_set_bits, lane_count, load, vectorized};

/// With this many pairs, the bracket of a quantile contains under 3% of the distances.
const SUBSAMPLE_PAIR_COUNT: usize = 1 << 16;
/// The half-width of the bracket, which then misses with a probability of about 1e-12.
const BRACKET_STANDARD_ERRORS: f64 = 7.0;
/// The `f32` values in a cache line of 64 bytes.
const ROWS_PER_BAND: usize = 16;

/// The lower triangle of the distance matrix. Each block of rows has the stride of its last row.
pub struct CondensedDistances {
    values: Buffer<f32>,
    len: usize,
}

impl CondensedDistances {
    pub fn compute(
        points: &Matrix<f32>,
        metric: Metric,
        progress: &ProgressTracker,
    ) -> Result<Self> {
        let targets = BlockDistances::new(points, metric);
        Self::build(points.len(), |first_row, output, stride| {
            let count = output.len() / stride;
            targets.compute(points, first_row..first_row + count, output, stride);
            progress.advance(count)
        })
    }

    /// Copies the lower triangle of `matrix`.
    pub fn from_square(matrix: &Matrix<f32>) -> Result<Self> {
        Self::build(matrix.len(), |first_row, output, stride| {
            for (row, output) in (first_row..).zip(output.chunks_mut(stride)) {
                let entries = matrix.iter_entries(matrix.row(row as u32)).take(row);
                entries.for_each(|(column, distance)| output[column] = distance);
            }
            Ok(())
        })
    }

    /// Calls `fill` with each block's first row, its storage and its stride.
    fn build(
        len: usize,
        fill: impl Fn(usize, &mut [f32], usize) -> Result<()> + Sync,
    ) -> Result<Self> {
        let mut values = Buffer::zeroed(Self::get_row_offset(len, len))?;
        let mut remaining = &mut values[..];
        let split_block = |first_row: usize| {
            let size = ROWS_PER_BLOCK.min(len - first_row) * Self::get_stride(len, first_row);
            (first_row, remaining.split_off_mut(..size).expect("the blocks add up to the whole"))
        };
        let blocks: Vec<_> = (0..len).step_by(ROWS_PER_BLOCK).map(split_block).collect();
        // The largest blocks go first, to balance the load of the threads.
        (blocks.into_iter().rev().par_bridge()).try_for_each(|(first_row, output)| {
            fill(first_row, output, Self::get_stride(len, first_row))
        })?;
        Ok(Self { values, len })
    }

    fn get_stride(len: usize, row: usize) -> usize {
        (row + 1).next_multiple_of(ROWS_PER_BLOCK).min(len.next_multiple_of(LANES))
    }

    fn get_row_offset(len: usize, row: usize) -> usize {
        let blocks = row / ROWS_PER_BLOCK;
        blocks * (blocks + 1) / 2 * ROWS_PER_BLOCK * ROWS_PER_BLOCK
            + row % ROWS_PER_BLOCK * Self::get_stride(len, row)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The distances from `row` to the rows before it.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[Self::get_row_offset(self.len, row)..][..row]
    }

    /// The quantile of the distances at `fraction`.
    ///
    /// A subsample of pairs brackets it, so only the distances in the bracket need to be ranked.
    pub fn compute_quantile(&self, fraction: f64) -> f32 {
        let margin = BRACKET_STANDARD_ERRORS
            * (fraction * (1.0 - fraction) / SUBSAMPLE_PAIR_COUNT as f64).sqrt();
        let mut random = random::create_stream(0, "pairs");
        let mut draw_pair = || [self.len, self.len - 1].map(|len| random.random_range(0..len));
        // All are drawn before any is read, so that the cache misses overlap.
        let pairs: Vec<_> =
            std::iter::repeat_with(&mut draw_pair).take(SUBSAMPLE_PAIR_COUNT).collect();
        let lookup = |[a, b]: [usize; 2]| self.row(a.max(b + 1))[a.min(b)];
        let subsample: Vec<_> = pairs.into_par_iter().map(lookup).collect();
        let [low, high] = [fraction - margin, fraction + margin].map(|fraction| {
            crate::linalg::quantile::quantile(subsample.iter().copied(), fraction)
                .expect("pairs were drawn")
        });
        let visit_row = |(below_count, mut bracketed): (usize, Vec<f32>), row| {
            let row_below_count = vectorized!(simd => partition_by_bracket(simd, self.row(row), [low, high], &mut bracketed));
            (below_count + row_below_count, bracketed)
        };
        let concatenate =
            |a: (usize, Vec<f32>), b: (usize, Vec<f32>)| (a.0 + b.0, [a.1, b.1].concat());
        let rows = (0..self.len).into_par_iter();
        let (below_count, mut bracketed) =
            rows.fold(Default::default, visit_row).reduce(Default::default, concatenate);
        let rank = ((self.len * (self.len - 1) / 2 - 1) as f64 * fraction) as usize;
        match rank.checked_sub(below_count) {
            None => low,
            Some(rank) if rank >= bracketed.len() => high,
            Some(rank) => *bracketed.select_nth_unstable_by(rank, f32::total_cmp).1,
        }
    }

    /// The distances between `members`, which are ascending row indices.
    pub fn extract_square(&self, members: &[u32]) -> Result<SquareDistances> {
        let (len, stride) = (members.len(), members.len().next_multiple_of(LANES));
        let mut values = Buffer::zeroed(len * stride)?;
        for (first_row, rows) in (0..).step_by(ROWS_PER_BAND).zip(members.chunks(ROWS_PER_BAND)) {
            let (above, band) = values.split_at_mut(first_row * stride);
            for ((index, &row), output) in (first_row..).zip(rows).zip(band.chunks_mut(stride)) {
                let distances = self.row(row as usize);
                output
                    .iter_mut()
                    .zip(&members[..index])
                    .for_each(|(slot, &member)| *slot = distances[member as usize]);
                output[index] = f32::INFINITY;
                output[len..].fill(f32::INFINITY);
            }
            // Transposes the band, writing one cache line to each earlier row.
            let lines: [_; ROWS_PER_BAND] =
                array::from_fn(|line| &band[line.min(rows.len() - 1) * stride..][..first_row]);
            for (column, output) in above.chunks_exact_mut(stride).enumerate() {
                output[first_row..][..rows.len()]
                    .iter_mut()
                    .zip(lines)
                    .for_each(|(slot, line)| *slot = line[column]);
            }
            for (a, b) in (0..rows.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                band[b * stride + first_row + a] = band[a * stride + first_row + b];
            }
        }
        Ok(SquareDistances { values, len, stride })
    }
}

/// Counts the `values` up to `low`, and appends those strictly between `low` and `high` to
/// `bracketed`.
#[inline(always)]
fn partition_by_bracket<S: Simd>(
    simd: S,
    values: &[f32],
    [low, high]: [f32; 2],
    bracketed: &mut Vec<f32>,
) -> usize {
    let chunks = values.chunks_exact(lane_count::<f32, S>());
    bracketed.extend(chunks.remainder().iter().filter(|&&value| low < value && value < high));
    let mut below_count = chunks.remainder().iter().filter(|&&value| value <= low).count();
    for chunk in chunks {
        let vector = load(simd, chunk, 0);
        let (low_mask, high_mask) =
            (vector.simd_le(low).to_bitmask(), vector.simd_lt(high).to_bitmask());
        below_count += low_mask.count_ones() as usize;
        bracketed.extend(iter_set_bits(high_mask & !low_mask).map(|lane| chunk[lane]));
    }
    below_count
}

/// The reduced distances within one bin, of shape `(len, stride)`. The diagonal is infinite, as is
/// the padding that makes `stride` a multiple of [`LANES`].
pub struct SquareDistances {
    pub values: Buffer<f32>,
    pub len: usize,
    pub stride: usize,
}
