//! The best candidates of one query.

/// A squared distance between codes in the high half and an index in the low half, so that integer
/// order is by distance, then by index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate(u64);

impl Candidate {
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn squared_distance(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32)
    }
}

/// Keeps the `capacity` nearest candidates, whatever the order in which they arrive.
///
/// Appending and selecting in batches mispredicts fewer branches than a sorted list or a heap.
#[derive(Clone)]
pub struct CandidatePool {
    pub candidates: Vec<Candidate>,
    pub capacity: usize,
    /// No candidate beyond this squared distance can be kept.
    pub threshold: f32,
}

impl CandidatePool {
    pub fn new(capacity: usize) -> Self {
        Self { candidates: Vec::with_capacity(2 * capacity + 32), capacity, threshold: f32::MAX }
    }

    /// `squared_distance` must not be negative.
    #[inline(always)]
    pub fn push(&mut self, squared_distance: f32, index: u32) {
        self.candidates
            .push(Candidate(u64::from(squared_distance.to_bits()) << 32 | u64::from(index)));
    }

    /// Adds a candidate unless it is beyond the threshold.
    #[inline(always)]
    pub fn try_insert(&mut self, squared_distance: f32, index: u32) {
        if squared_distance <= self.threshold {
            self.push(squared_distance, index);
            self.prune_if_full();
        }
    }

    /// Lowers the threshold if enough candidates have arrived to repay a selection.
    #[inline(always)]
    pub fn prune_if_full(&mut self) {
        if self.candidates.len() >= 2 * self.capacity {
            self.prune();
        }
    }

    fn prune(&mut self) {
        if self.candidates.len() >= self.capacity {
            let last = self.candidates.select_nth_unstable(self.capacity - 1).1;
            self.threshold = last.squared_distance();
            self.candidates.truncate(self.capacity);
        }
    }

    pub fn raise_capacity(&mut self, capacity: usize) {
        if capacity > self.capacity {
            (self.capacity, self.threshold) = (capacity, f32::MAX);
        }
    }

    /// Leaves at most `capacity` candidates, nearest first.
    pub fn sort(&mut self) {
        self.prune();
        self.candidates.sort_unstable();
    }

    pub fn iter_indices(&self) -> impl Iterator<Item = u32> + Clone {
        self.candidates.iter().map(|candidate| candidate.index())
    }
}
