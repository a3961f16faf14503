//! Keeps each row's [`Annotation`] with it while rows are sampled, merged and filtered.

use std::collections::HashMap;

use super::row_filter::RowFilter;
use crate::labels::{Annotation, UNLABELED};
use crate::report::Repair;

/// The annotation of one or more equal rows. Its class is that of their majority, if they have one,
/// by the Boyer-Moore algorithm.
#[derive(Clone, Copy, Debug)]
pub struct LabelVote {
    pub annotation: Annotation,
    /// The votes for the class that no other class has canceled.
    margin: u32,
}

impl From<Annotation> for LabelVote {
    fn from(annotation: Annotation) -> Self {
        Self { annotation, margin: (annotation.class != UNLABELED).into() }
    }
}

impl LabelVote {
    fn merge(&mut self, other: Self) {
        if other.annotation.class == self.annotation.class {
            self.margin = self.margin.saturating_add(other.margin);
            return;
        }
        if other.margin > self.margin || self.annotation.class == UNLABELED {
            self.annotation.class = other.annotation.class;
        }
        self.margin = self.margin.abs_diff(other.margin);
    }
}

/// The votes of a sampler's rows. It stays empty if the rows have no annotations.
#[derive(Default)]
pub struct SampledVotes {
    /// In stream order, while the sampler keeps every row.
    pub buffered: Vec<Annotation>,
    by_key: HashMap<u64, LabelVote>,
}

impl SampledVotes {
    /// Counts a row whose sample key is `key`, which equal rows may share.
    pub fn insert(&mut self, key: u64, annotation: Option<Annotation>) {
        if let Some(vote) = annotation.map(LabelVote::from) {
            self.by_key.entry(key).and_modify(|existing| existing.merge(vote)).or_insert(vote);
        }
    }

    pub fn retain_up_to(&mut self, max_key: u64) {
        self.by_key.retain(|&key, _| key <= max_key);
    }

    /// The votes of the rows with the listed keys, or of the buffered rows if none has a key.
    pub fn list<I: Iterator<Item = u64>>(&self, list_keys: impl FnOnce() -> I) -> Vec<LabelVote> {
        match self.by_key.is_empty() {
            true => self.buffered.iter().map(|&annotation| annotation.into()).collect(),
            false => list_keys().map(|key| self.by_key[&key]).collect(),
        }
    }
}

/// Removes the votes of the rows that `filter` excludes. A merged duplicate votes for the row at
/// its index in `first_duplicates`.
pub fn filter_votes(votes: &mut Vec<LabelVote>, filter: &RowFilter, first_duplicates: &[u32]) {
    if matches!(filter.repair, Repair::Duplicates { .. }) {
        for index in (0..votes.len()).filter(|&index| !filter.keep[index]) {
            let vote = votes[index];
            votes[first_duplicates[index] as usize].merge(vote);
        }
    }
    let mut keep = filter.keep.iter();
    votes.retain(|_| keep.next() == Some(&true));
}
