//! The dot products of all pairs of columns of a block, which a covariance accumulates.

use fearless_simd::prelude::*;
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::data::matrix::rows_per_task;
use crate::simd::{LANES, PackedMatrix, dot, round_to_bits, vectorized};

/// Fewer columns fill too little of a tile.
const MIN_PACKED_COLUMN_COUNT: usize = LANES / 2 + 1;

/// Adds the dot product of each pair of columns of `vectors` to the upper triangle of `sums`.
pub fn add_products(vectors: &DMatrix<f64>, sums: &mut DMatrix<f64>) {
    let columns: Vec<_> = vectors.as_slice().chunks(vectors.nrows()).collect();
    if columns.len() < MIN_PACKED_COLUMN_COUNT {
        return vectorized!(simd => {
            for (a, b) in (0..columns.len()).flat_map(|b| (0..=b).map(move |a| (a, b))) {
                sums[(a, b)] += dot(simd, columns[a], columns[b]);
            }
        });
    }
    add_bands(
        &columns,
        sums,
        |product, _| product,
        |band, others, scratch| {
            PackedMatrix::products_with(vectors.nrows(), band.iter().copied()).apply(
                0..1,
                others,
                scratch,
            )
        },
    );
}

/// For each band of [`LANES`] columns, `multiply` gives their products with the columns up to its
/// end. `convert` receives each product and the indices of its two columns.
fn add_bands<E: Copy + Send + Sync>(
    columns: &[&[E]],
    sums: &mut DMatrix<f64>,
    convert: impl Fn(E, [usize; 2]) -> f64 + Sync,
    multiply: impl for<'a> Fn(&[&[E]], &[&[E]], &'a mut Vec<E>) -> &'a mut [E] + Sync,
) {
    let bands =
        sums.as_mut_slice().par_chunks_mut(LANES * columns.len()).zip(columns.par_chunks(LANES));
    bands.enumerate().with_max_len(1).for_each_init(Vec::new, |scratch, (index, (sums, band))| {
        let products = multiply(band, &columns[..index * LANES + band.len()], scratch);
        for (lane, sums) in sums.chunks_mut(columns.len()).enumerate() {
            for (row, (sum, products)) in
                sums.iter_mut().zip(products.as_chunks::<LANES>().0).enumerate()
            {
                *sum += convert(products[lane], [row, index * LANES + lane]);
            }
        }
    });
}

/// A block of small integers, such as pixels or counts. Its products are exact, and take a quarter
/// of the time in 16 bits.
pub struct IntegerBlock {
    /// Column by column, with two consecutive rows in each word.
    words: Vec<i32>,
    pair_count: usize,
}

impl IntegerBlock {
    /// The differences of `rows` from `origin`, if they are integers whose products fit in `i32`.
    pub fn new(rows: &[f64], origin: &[f64]) -> Option<Self> {
        let (width, row_count) = (origin.len(), rows.len() / origin.len());
        let is_fractional =
            |row: &[f64]| row.iter().zip(origin).any(|(x, origin)| (x - origin).fract() != 0.0);
        if width < MIN_PACKED_COLUMN_COUNT || rows.rchunks(width).take(1).any(is_fractional) {
            return None;
        }
        let max_value =
            (i32::MAX as usize / row_count.max(2)).isqrt().min(i16::MAX as usize) as f64;
        let pair_count = row_count.div_ceil(2);
        let mut levels = vec![0_i16; 2 * pair_count * width];
        let tasks = levels
            .par_chunks_mut(width)
            .zip(rows.par_chunks(width))
            .with_min_len(rows_per_task(width));
        let is_exact = tasks.all(|(levels, row)| {
            vectorized!(_ => {
                let mut is_exact = true;
                for (level, (value, origin)) in levels.iter_mut().zip(row.iter().zip(origin)) {
                    let difference = value - origin;
                    *level = round_to_bits(difference) as i16;
                    is_exact &= (f64::from(*level) == difference) & (difference.abs() <= max_value);
                }
                is_exact
            })
        });
        if !is_exact {
            return None;
        }
        let mut words = vec![0; pair_count * width];
        words.par_chunks_mut(LANES * pair_count).enumerate().for_each(|(band, words)| {
            for (pair, levels) in levels.chunks_exact(2 * width).enumerate() {
                let cells = levels[band * LANES..].iter().zip(&levels[width + band * LANES..]);
                for (column, (&low, &high)) in words.chunks_exact_mut(pair_count).zip(cells) {
                    column[pair] = bytemuck::cast([low, high]);
                }
            }
        });
        Some(Self { words, pair_count })
    }

    /// Each column's sum, or `None` if it is all zeros.
    pub fn compute_sums(&self) -> Vec<Option<i32>> {
        vectorized!(_ => {
            let columns = self.words.chunks(self.pair_count).map(#[inline(always)] |words| {
                let levels: &[i16] = bytemuck::cast_slice(words);
                words.iter().any(|&word| word != 0).then_some(levels.iter().map(|&x| i32::from(x)).sum())
            });
            let mut sums = Vec::new();
            for sum in columns {
                sums.push(sum);
            }
            sums
        })
    }

    /// The same as [`add_products`], with each column multiplied by its entry of `factors`.
    pub fn add_products(&self, factors: &[f64], sums: &mut DMatrix<f64>) {
        let columns: Vec<_> = self.words.chunks(self.pair_count).collect();
        let convert = |product, [a, b]: [usize; 2]| f64::from(product) * factors[a] * factors[b];
        add_bands(&columns, sums, convert, |band, others, scratch| {
            let packed = PackedMatrix::new(
                self.pair_count,
                0,
                band.iter().map(|words| (0, words.iter().copied())),
            );
            vectorized!(simd => multiply_words(simd, &packed, others, scratch))
        });
    }
}

#[inline(always)]
fn multiply_words<'a, S: Simd>(
    simd: S,
    packed: &PackedMatrix<i32>,
    columns: &[&[i32]],
    scratch: &'a mut Vec<i32>,
) -> &'a mut [i32] {
    packed.fold(
        simd,
        0..1,
        columns,
        scratch,
        #[inline(always)]
        |total: S::i32s, words, word| {
            total
                + words
                    .bitcast::<S::i16s>()
                    .pairwise_dot_product(S::i32s::splat(simd, word).bitcast::<S::i16s>())
        },
    )
}
