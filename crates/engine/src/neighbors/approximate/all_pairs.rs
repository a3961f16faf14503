//! Compares every pair of codes once, for rows that inverted lists do not separate.

use std::sync::Mutex;

use rayon::prelude::*;

use super::codes::Codes;
use super::pool::CandidatePool;
use super::scan::{CandidateSink, PackedCodes};
use crate::error::Result;
use crate::progress::ProgressTracker;
use crate::simd::{LANES, Lanes};

/// The codes of a block stay in the L2 cache. The length is fixed, because rounding depends on which
/// code of a pair is the query.
pub const BLOCK_LEN: usize = 384;

/// Collects the pairs of two blocks that either code's pool may keep.
struct PairSink {
    query_thresholds: Vec<f32>,
    /// Padded to whole tiles.
    member_thresholds: Vec<f32>,
    /// The distance, the query's index in its block, and the index of the other code.
    pairs: Vec<(f32, u32, u32)>,
}

impl CandidateSink for PairSink {
    #[inline(always)]
    fn get_thresholds(&self, query_index: u32, tile: usize) -> Lanes<f32> {
        let (threshold, members) = (
            self.query_thresholds[query_index as usize],
            &self.member_thresholds.as_chunks::<LANES>().0[tile],
        );
        std::array::from_fn(
            #[inline(always)]
            |lane| if members[lane] > threshold { members[lane] } else { threshold },
        )
    }

    #[inline(always)]
    fn extend(&mut self, query_index: u32, candidates: impl Iterator<Item = (f32, u32)>) {
        self.pairs.extend(candidates.map(|(distance, index)| (distance, query_index, index)));
    }
}

/// The `capacity` nearest codes of each code, itself included, in blocks of [`BLOCK_LEN`] pools.
pub fn scan_all_pairs(
    codes: &Codes,
    capacity: usize,
    progress: &ProgressTracker,
) -> Result<Vec<Vec<CandidatePool>>> {
    let indices = codes.words.row_indices();
    let blocks: Vec<_> = indices.chunks(BLOCK_LEN).collect();
    let pack = |block: &[u32]| PackedCodes::new(codes, block[0]..block[0] + block.len() as u32);
    // A block's own codes, which are near each other, set the first thresholds.
    let pools = blocks
        .par_iter()
        .map(|block| Mutex::new(pack(block).find_nearest(&codes.to_queries(block), capacity)));
    let pools: Vec<_> = pools.collect();
    let lock = |block: usize| pools[block].lock().expect("no lock holder panics");
    let copy_thresholds = |block| {
        let mut thresholds: Vec<_> = lock(block).iter().map(|pool| pool.threshold).collect();
        thresholds.resize(BLOCK_LEN, 0.0);
        thresholds
    };
    (0..blocks.len()).into_par_iter().rev().with_max_len(1).try_for_each(|block| {
        let (packed, mut scratch) = (pack(blocks[block]), Vec::new());
        for other in (0..block).rev() {
            progress.check_interrupted()?;
            let mut sink = PairSink {
                query_thresholds: copy_thresholds(other),
                member_thresholds: copy_thresholds(block),
                pairs: Vec::new(),
            };
            packed.scan(
                &codes.to_queries(blocks[other]),
                &indices[..BLOCK_LEN],
                &mut sink,
                &mut scratch,
            );
            let mut pools = lock(other);
            sink.pairs.iter().for_each(|&(distance, query, index)| {
                pools[query as usize].try_insert(distance, index)
            });
            drop(pools);
            let mut pools = lock(block);
            for (distance, query, index) in sink.pairs {
                pools[index as usize % BLOCK_LEN]
                    .try_insert(distance, blocks[other][query as usize]);
            }
        }
        Result::<()>::Ok(())
    })?;
    let blocks = pools.into_par_iter().map(|pools| {
        let mut pools = pools.into_inner().expect("no lock holder panics");
        pools.iter_mut().for_each(CandidatePool::sort);
        pools
    });
    Ok(blocks.collect())
}
