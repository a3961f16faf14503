//! Scores a batch of queries against consecutive codes, as a matrix product.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::codes::{CodeTerms, Codes, MAX_COMPONENT, QueryCodes};
use super::pool::CandidatePool;
use crate::simd::{
    LANES, Lanes, PackedMatrix, iter_set_bits, load, mask_at_most, multiply_byte_pairs, vectorized,
};

/// The products of this many queries with one list fit in the L1 cache.
const QUERIES_PER_BATCH: usize = 24;

/// Receives the results of a scan. Distances are squared.
pub trait CandidateSink {
    /// The largest distance of interest between a query and each code of a tile.
    fn get_thresholds(&self, query_index: u32, tile: usize) -> Lanes<f32>;

    /// `candidates` yields a distance and the index of a code.
    fn extend(&mut self, query_index: u32, candidates: impl Iterator<Item = (f32, u32)>);
}

/// One pool for each query.
impl CandidateSink for [CandidatePool] {
    #[inline(always)]
    fn get_thresholds(&self, query_index: u32, _: usize) -> Lanes<f32> {
        [self[query_index as usize].threshold; LANES]
    }

    #[inline(always)]
    fn extend(&mut self, query_index: u32, candidates: impl Iterator<Item = (f32, u32)>) {
        let pool = &mut self[query_index as usize];
        candidates.for_each(|(distance, index)| pool.push(distance, index));
        pool.prune_if_full();
    }
}

/// A range of [`Codes`], packed for scanning.
pub struct PackedCodes {
    pub indices: Range<u32>,
    words: PackedMatrix<i32>,
    /// Padded to whole tiles, as `squared_norms` is.
    steps: Vec<f32>,
    squared_norms: Vec<f32>,
}

impl PackedCodes {
    pub fn new(codes: &Codes, indices: Range<u32>) -> Self {
        let terms = &codes.terms[indices.start as usize..indices.end as usize];
        let functions = indices.clone().zip(terms).map(|(index, terms)| {
            // The bias cancels the offset of the query's components, modulo 2¹⁶.
            let bias = terms.sums.map(|sum| (-MAX_COMPONENT * sum) as i16);
            (bytemuck::cast(bias), codes.words.row(index)[..codes.word_count].iter().copied())
        });
        let (mut steps, mut squared_norms): (Vec<_>, Vec<_>) =
            terms.iter().map(|terms| (terms.step, terms.squared_norm)).unzip();
        steps.resize(terms.len().next_multiple_of(LANES), 0.0);
        squared_norms.resize(steps.len(), f32::INFINITY);
        Self {
            words: PackedMatrix::new(codes.word_count, 0, functions),
            indices,
            steps,
            squared_norms,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.words.memory_bytes() + 2 * size_of_val(&self.steps[..])
    }

    /// Gives `sink` the codes within its thresholds of each query at `query_indices`.
    pub fn scan(
        &self,
        queries: &QueryCodes,
        query_indices: &[u32],
        sink: &mut (impl CandidateSink + ?Sized),
        scratch: &mut Vec<i32>,
    ) {
        if self.indices.is_empty() {
            return;
        }
        for batch in query_indices.chunks(QUERIES_PER_BATCH) {
            let sums = self.multiply(queries, batch, scratch);
            vectorized!(simd => for (&index, sums) in batch.iter().zip(sums.chunks(self.steps.len())) {
                let terms = queries.get(index as usize).terms;
                for (tile, sums) in sums.as_chunks::<LANES>().0.iter().enumerate() {
                    let distances = self.compute_distances(simd, tile, sums, terms);
                    let thresholds = sink.get_thresholds(index, tile);
                    let mask = mask_at_most(&distances, #[inline(always)] |offset| load(simd, &thresholds, offset));
                    if mask != 0 {
                        let first = self.indices.start + (tile * LANES) as u32;
                        sink.extend(index, iter_set_bits(mask).map(|lane| (distances[lane % LANES], first + lane as u32)));
                    }
                }
            });
        }
    }

    /// Finds the `count` nearest codes of every query, nearest first.
    pub fn find_nearest(&self, queries: &QueryCodes, count: usize) -> Vec<CandidatePool> {
        let mut pools: Vec<_> = (0..queries.len()).map(|_| CandidatePool::new(count)).collect();
        self.scan(
            queries,
            &Vec::from_iter(0..queries.len() as u32),
            &mut pools[..],
            &mut Vec::new(),
        );
        pools.iter_mut().for_each(CandidatePool::sort);
        pools
    }

    /// Each word of the result holds the two halves of a dot product.
    fn multiply<'a>(
        &self,
        queries: &QueryCodes,
        batch: &[u32],
        scratch: &'a mut Vec<i32>,
    ) -> &'a mut [i32] {
        let rows: [_; QUERIES_PER_BATCH] = std::array::from_fn(|offset| {
            queries.get(batch[offset.min(batch.len() - 1)] as usize).words
        });
        vectorized!(simd => multiply_codes(simd, &self.words, &rows[..batch.len()], scratch))
    }

    #[inline(always)]
    fn compute_distances<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        sums: &Lanes<i32>,
        query: CodeTerms,
    ) -> Lanes<f32> {
        let (steps, squared_norms) = (
            &self.steps.as_chunks::<LANES>().0[tile],
            &self.squared_norms.as_chunks::<LANES>().0[tile],
        );
        let mut distances = [0.0; LANES];
        for vector in 0..LANES / S::f32s::LEN {
            let range = vector * S::f32s::LEN..(vector + 1) * S::f32s::LEN;
            let halves: S::i16s = S::i32s::from_slice(simd, &sums[range.clone()]).bitcast();
            let products: S::f32s = halves.pairwise_widening_add().to_float();
            let norms =
                S::f32s::from_slice(simd, &squared_norms[range.clone()]) + query.squared_norm;
            let factors = S::f32s::from_slice(simd, &steps[range.clone()]) * (-2.0 * query.step);
            products.mul_add(factors, norms).abs().store_slice(&mut distances[range]);
        }
        distances
    }
}

#[inline(always)]
fn multiply_codes<'a, S: Simd>(
    simd: S,
    words: &PackedMatrix<i32>,
    rows: &[&[i32]],
    scratch: &'a mut Vec<i32>,
) -> &'a mut [i32] {
    words.fold(
        simd,
        words.tiles(),
        rows,
        scratch,
        #[inline(always)]
        |total: S::i32s, members, word| {
            let products = multiply_byte_pairs::<S>(S::i32s::splat(simd, word), members);
            (total.bitcast::<S::i16s>() + products).bitcast()
        },
    )
}
