//! Quantization of rows to signed bytes, each row with a step of its own.
//!
//! Each `i32` word holds four components. A dot product accumulates the first two of every word in
//! one wrapping `i16` and the last two in another. Both halves of a code have a squared norm that
//! fits in `i16`, so by the Cauchy-Schwarz inequality both sums do too.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::data::matrix::{gather_rows, rows_per_task};
use crate::data::{Buffer, Matrix};
use crate::error::Result;
use crate::simd::{Scalar, multiply_byte_pairs, round_to_bits, vectorized};

/// The largest component, which is also the offset that makes a query unsigned. A pair of products
/// is then at most 2 x 180 x 90, which fits in `i16`.
pub const MAX_COMPONENT: i32 = 90;
/// The squared norm that the larger half of a code is scaled to. Rounding usually adds less than
/// the remainder of the `i16` range.
const TARGET_SQUARED_NORM: f32 = 31_500.0;
/// Shrinks a code that rounding has made too long.
const RETRY_FACTOR: f32 = 0.97;
/// Keeps the scale of a zero row finite.
const MIN_MAGNITUDE: f32 = 1e-15;
/// Codes are padded to whole cache lines, which are whole vectors on every backend.
const WORDS_PER_LINE: usize = 16;

/// The terms of a distance that depend on one code alone.
#[derive(Clone, Copy, Default)]
pub struct CodeTerms {
    /// The value of a component of 1.
    pub step: f32,
    /// Of the decoded row.
    pub squared_norm: f32,
    /// The sum of the components of each half.
    pub sums: [i32; 2],
}

pub struct Codes {
    pub words: Matrix<i32>,
    pub terms: Vec<CodeTerms>,
    /// The words of a code that are not padding.
    pub word_count: usize,
}

impl Codes {
    /// Encodes the rows of `matrix` at `row_indices`.
    pub fn new<T: Scalar>(matrix: &Matrix<T>, row_indices: &[u32]) -> Result<Self> {
        let word_count = matrix.width().div_ceil(4);
        let stride = word_count.next_multiple_of(WORDS_PER_LINE);
        let mut words = Buffer::zeroed(row_indices.len() * stride)?;
        let rows = words.par_chunks_mut(stride).zip(row_indices);
        let terms = rows.with_min_len(rows_per_task(matrix.width())).map_init(
            || vec![0.0; 4 * stride],
            |values, (words, &row)| {
                vectorized!(_ => {
                    values.iter_mut().zip(matrix.row(row)).for_each(|(slot, x)| *slot = x.as_f64() as f32);
                    encode_row(values, bytemuck::cast_slice_mut(words))
                })
            },
        );
        Ok(Self { terms: terms.collect(), words: Matrix::new(words, stride), word_count })
    }

    pub fn select_rows(&self, indices: &[u32]) -> Result<Self> {
        let (words, terms) =
            (self.words.select_rows(indices)?, gather_rows(&self.terms, 1, indices));
        Ok(Self { words, terms, word_count: self.word_count })
    }

    /// Copies the codes at `indices` in the form that the kernels take for queries.
    pub fn to_queries(&self, indices: &[u32]) -> QueryCodes {
        let mut words = gather_rows(self.words.values(), self.words.width(), indices);
        let components = bytemuck::cast_slice_mut::<_, u8>(&mut words).iter_mut();
        components.for_each(|component| *component = component.wrapping_add(MAX_COMPONENT as u8));
        QueryCodes {
            words,
            stride: self.words.width(),
            terms: gather_rows(&self.terms, 1, indices),
        }
    }

    /// The squared distance between the decoded `query` and the decoded row at `index`.
    #[inline(always)]
    pub fn compute_squared_distance<S: Simd>(&self, simd: S, query: QueryCode, index: u32) -> f32 {
        let (words, terms) = (self.words.row(index), self.terms[index as usize]);
        let mut total = S::i32s::splat(simd, 0);
        for (query_line, line) in query
            .words
            .as_chunks::<WORDS_PER_LINE>()
            .0
            .iter()
            .zip(words.as_chunks::<WORDS_PER_LINE>().0)
        {
            for vector in 0..WORDS_PER_LINE / S::i32s::LEN {
                let range = vector * S::i32s::LEN..(vector + 1) * S::i32s::LEN;
                let unsigned = S::i32s::from_slice(simd, &query_line[range.clone()]);
                let signed = S::i32s::from_slice(simd, &line[range]);
                total += multiply_byte_pairs::<S>(unsigned, signed).pairwise_widening_add();
            }
        }
        let product = total.reduce_sum() - MAX_COMPONENT * (terms.sums[0] + terms.sums[1]);
        let cross_term = 2.0 * query.terms.step * terms.step * product as f32;
        (query.terms.squared_norm + terms.squared_norm - cross_term).abs()
    }

    /// The root mean square of the Euclidean norm of the rounding error of the row at `index`.
    pub fn estimate_error(&self, index: u32) -> f32 {
        // A uniform error has a variance of 1/12 of the squared step.
        self.terms[index as usize].step * (4.0 * self.word_count as f32 / 12.0).sqrt()
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.words.values()) + size_of_val(&self.terms[..])
    }
}

/// Codes whose components have [`MAX_COMPONENT`] added.
pub struct QueryCodes {
    words: Vec<i32>,
    stride: usize,
    terms: Vec<CodeTerms>,
}

#[derive(Clone, Copy)]
pub struct QueryCode<'a> {
    pub words: &'a [i32],
    pub terms: CodeTerms,
}

impl QueryCodes {
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> QueryCode<'_> {
        QueryCode {
            words: &self.words[index * self.stride..][..self.stride],
            terms: self.terms[index],
        }
    }
}

/// Folds `step` over `values` with one accumulator for each offset in a group of 16, which
/// vectorizes without reordering any sum.
#[inline(always)]
fn fold_lanes<V: Copy, A: Copy + Default>(values: &[V], step: impl Fn(A, V) -> A) -> [A; 16] {
    let mut totals = [A::default(); 16];
    for group in values.as_chunks::<16>().0 {
        totals = std::array::from_fn(
            #[inline(always)]
            |lane| step(totals[lane], group[lane]),
        );
    }
    totals
}

#[inline(always)]
fn sum_halves<A: Copy + std::iter::Sum>(totals: [A; 16]) -> [A; 2] {
    [0, 2].map(|first| {
        totals.as_chunks::<4>().0.iter().flat_map(|word| [word[first], word[first + 1]]).sum()
    })
}

#[inline(always)]
fn encode_row(values: &[f32], components: &mut [i8]) -> CodeTerms {
    let [first, second] = sum_halves(fold_lanes(values, |sum: f32, x| sum + x * x));
    // Positive floats are ordered like their bit patterns, and the integer maximum vectorizes.
    let max_value = f32::from_bits(values.iter().fold(0, |max, x| x.abs().to_bits().max(max)));
    let mut scale = (TARGET_SQUARED_NORM / first.max(second))
        .sqrt()
        .min(MAX_COMPONENT as f32 / max_value.max(MIN_MAGNITUDE));
    loop {
        for (component, value) in components.iter_mut().zip(values) {
            *component = round_to_bits(value * scale) as i8;
        }
        let squares = sum_halves(fold_lanes(components, |sum: i32, x| sum + i32::from(x).pow(2)));
        if squares.iter().all(|&square| square <= i32::from(i16::MAX)) {
            let step = scale.recip();
            let sums = sum_halves(fold_lanes(components, |sum: i32, x| sum + i32::from(x)));
            return CodeTerms {
                step,
                squared_norm: (squares[0] + squares[1]) as f32 * step * step,
                sums,
            };
        }
        scale *= RETRY_FACTOR;
    }
}
