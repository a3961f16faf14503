//! Bottom-k sampling of a stream of rows. The sample does not depend on chunk boundaries.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use isofold_core::Real;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::votes::{LabelVote, SampledVotes};
use crate::data::matrix::rows_per_task;
use crate::data::{RowBuffer, Rows, Values};
use crate::error::Result;
use crate::labels::Annotation;
use crate::random;

/// Rows hashed at once. Each chunk is filtered by a threshold that earlier chunks have lowered.
const CHUNK_LEN: usize = 1 << 17;
const SPARSE_ROWS_PER_TASK: usize = 64;
/// A smaller sample estimates the number of distinct rows with an error above 3%.
const MIN_ROWS_TO_ESTIMATE: usize = 1000;

/// The maximum number of rows that a sampler of `capacity` buffers. Truncating the surplus in
/// batches is much faster than maintaining a heap.
pub fn count_slots(capacity: usize) -> usize {
    capacity.saturating_add(capacity.div_ceil(8))
}

/// What a row's random key is a hash of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleKey {
    /// Its index in the stream, so that duplicates keep their weight.
    RowIndex,
    /// Its values, so that the sample holds distinct rows however long a sensor rests.
    RowValues,
}

/// Keeps every row up to its capacity, and after that the rows with the lowest keys.
pub struct Sampler {
    capacity: usize,
    key: SampleKey,
    seed: u64,
    buffer: RowBuffer,
    seen_count: u64,
    /// Empty until the stream exceeds the capacity.
    entries: Vec<SampleEntry>,
    keys: HashTable<u64>,
    /// The highest key that can still enter the sample.
    threshold: u64,
    /// Rows of `buffer` that hold no sampled row.
    free_slots: Vec<u32>,
    votes: SampledVotes,
}

#[derive(Clone, Copy)]
struct SampleEntry {
    key: u64,
    stream_index: u64,
    slot: u32,
}

impl Sampler {
    /// `buffer` must be empty. It should have [`count_slots`] rows of capacity, at most.
    pub fn new(buffer: RowBuffer, capacity: usize, key: SampleKey, seed: u64) -> Self {
        Self {
            capacity,
            key,
            seed: random::derive_seed(seed, "sample"),
            buffer,
            seen_count: 0,
            entries: Vec::new(),
            keys: HashTable::new(),
            threshold: u64::MAX,
            free_slots: Vec::new(),
            votes: SampledVotes::default(),
        }
    }

    pub fn seen_count(&self) -> u64 {
        self.seen_count
    }

    /// `annotations` has one for each row in every call, or is empty in every call.
    pub fn push(&mut self, rows: Rows, annotations: &[Annotation]) -> Result<()> {
        if self.seen_count + rows.len() as u64 <= self.capacity as u64 {
            self.seen_count += rows.len() as u64;
            self.votes.buffered.extend(annotations);
            return self.buffer.push(rows);
        }
        if self.entries.is_empty() {
            // The buffered rows keep their slots, and duplicates among them free theirs.
            for (key, index) in self.find_candidates(self.rows(), 0) {
                let (stream_index, slot) = (index as u64, index as u32);
                self.votes.insert(key, self.votes.buffered.get(index).copied());
                match self.insert_key(key) {
                    true => self.entries.push(SampleEntry { key, stream_index, slot }),
                    false => self.free_slots.push(slot),
                }
            }
        }
        rows.chunks(CHUNK_LEN).try_for_each(|(start, chunk)| {
            self.insert_chunk(chunk, annotations.get(start..).unwrap_or_default())
        })
    }

    /// The key and index of each of `rows` that passes the threshold. `stream_start` is the index
    /// of the first in the stream.
    fn find_candidates(&self, rows: Rows, stream_start: u64) -> Vec<(u64, usize)> {
        // A task allocates a dense row, which one sparse row would not repay.
        let task_len =
            if rows.is_sparse() { SPARSE_ROWS_PER_TASK } else { rows_per_task(rows.width()) };
        let tasks = (0..rows.len().div_ceil(task_len)).into_par_iter().flat_map_iter(|task| {
            let mut scratch = vec![0.0; rows.width()];
            let indices = task * task_len..rows.len().min((task + 1) * task_len);
            let keyed = indices.map(move |index| {
                let key = match self.key {
                    SampleKey::RowIndex => self.hash(&[(stream_start + index as u64).to_le()]),
                    SampleKey::RowValues if rows.is_sparse() => {
                        self.hash_entries(rows.iter_entries(index), &mut scratch)
                    }
                    SampleKey::RowValues => {
                        self.hash_values(rows.slice(index..index + 1).values(), &mut scratch)
                    }
                };
                (key, index)
            });
            keyed.filter(|&(key, _)| key <= self.threshold)
        });
        tasks.collect()
    }

    fn insert_chunk(&mut self, rows: Rows, annotations: &[Annotation]) -> Result<()> {
        for (key, index) in self.find_candidates(rows, self.seen_count) {
            self.votes.insert(key, annotations.get(index).copied());
            if key <= self.threshold && self.insert_key(key) {
                let slot = self.free_slots.pop().unwrap_or(self.entries.len() as u32);
                let stream_index = self.seen_count + index as u64;
                self.entries.push(SampleEntry { key, stream_index, slot });
                self.buffer.write_at(slot as usize, rows.slice(index..index + 1))?;
                if self.entries.len() == count_slots(self.capacity) {
                    self.truncate();
                }
            }
        }
        self.seen_count += rows.len() as u64;
        Ok(())
    }

    /// Returns whether `key` is new.
    fn insert_key(&mut self, key: u64) -> bool {
        let entry = self.keys.entry(mix_key(&key), |&other| other == key, mix_key);
        matches!(entry, Entry::Vacant(_)).then(|| entry.insert(key)).is_some()
    }

    /// Drops the rows beyond the capacity. It must be called after the last [`Self::push`].
    pub fn truncate(&mut self) {
        if self.entries.len() >= self.capacity {
            let (_, last, _) =
                self.entries.select_nth_unstable_by_key(self.capacity - 1, |e| e.key);
            self.threshold = last.key;
            self.free_slots.extend(self.entries.drain(self.capacity..).map(|entry| entry.slot));
            self.keys.retain(|key| *key <= self.threshold);
            self.votes.retain_up_to(self.threshold);
        }
    }

    fn hash<V: bytemuck::Pod>(&self, values: &[V]) -> u64 {
        xxh3_64_with_seed(bytemuck::cast_slice(values), self.seed)
    }

    /// A row has the same key in either precision. Adding zero turns -0 into 0.
    fn hash_values(&self, row: Values, scratch: &mut [f64]) -> u64 {
        let feature_count = scratch.len();
        let singles: &mut [f32] = &mut bytemuck::cast_slice_mut(scratch)[..feature_count];
        match row {
            Values::F64(values) if values.iter().any(|&x| f64::from(x as f32) != x) => {
                scratch.iter_mut().zip(values).for_each(|(slot, x)| *slot = x + 0.0);
                return self.hash(scratch);
            }
            Values::F64(values) => {
                singles.iter_mut().zip(values).for_each(|(slot, &x)| *slot = x as f32 + 0.0)
            }
            Values::F32(values) => {
                singles.iter_mut().zip(values).for_each(|(slot, x)| *slot = x + 0.0)
            }
        }
        self.hash(singles)
    }

    /// The key of the equal dense row, so that both give the same sample. `zeros` is left as it is.
    fn hash_entries(
        &self,
        entries: impl Iterator<Item = (usize, f64)> + Clone,
        zeros: &mut [f64],
    ) -> u64 {
        if entries.clone().any(|(_, value)| f64::from(value as f32) != value) {
            return self.hash_scattered(entries, zeros);
        }
        let feature_count = zeros.len();
        self.hash_scattered::<f32>(entries, &mut bytemuck::cast_slice_mut(zeros)[..feature_count])
    }

    fn hash_scattered<V: Real>(
        &self,
        entries: impl Iterator<Item = (usize, f64)> + Clone,
        zeros: &mut [V],
    ) -> u64 {
        entries.clone().for_each(|(column, value)| zeros[column] = V::from_f64(value + 0.0));
        let key = self.hash(zeros);
        entries.for_each(|(column, _)| zeros[column] = V::zero());
        key
    }

    /// Every slot. [`Self::sample_indices`] selects the sample from them.
    pub fn rows(&self) -> Rows<'_> {
        self.buffer.rows()
    }

    /// Indices into [`Self::rows`], in stream order.
    pub fn sample_indices(&self) -> Vec<u32> {
        if self.entries.is_empty() {
            return (0..self.seen_count as u32).collect();
        }
        self.iter_in_stream_order().map(|entry| entry.slot).collect()
    }

    /// A vote for each of [`Self::sample_indices`]; empty if the rows had no annotations.
    pub fn list_votes(&self) -> Vec<LabelVote> {
        self.votes.list(|| self.iter_in_stream_order().map(|entry| entry.key))
    }

    fn iter_in_stream_order(&self) -> impl Iterator<Item = SampleEntry> {
        let mut entries = self.entries.clone();
        entries.sort_unstable_by_key(|entry| entry.stream_index);
        entries.into_iter()
    }

    /// About how many rows were dropped as duplicates; 0 if the sample is too small to tell.
    pub fn estimate_duplicate_count(&self) -> u64 {
        let is_imprecise =
            self.entries.len() == self.capacity && self.capacity < MIN_ROWS_TO_ESTIMATE;
        if self.key == SampleKey::RowIndex || self.entries.is_empty() || is_imprecise {
            return 0;
        }
        let distinct_count = self.entries.len() as f64 / (self.threshold as f64 / u64::MAX as f64);
        self.seen_count.saturating_sub(distinct_count as u64)
    }
}

/// Fibonacci hashing. The retained keys are small, and a hash table needs their high bits to vary.
fn mix_key(key: &u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
