//! An inverted index over sparse rows, which estimates a query's distance to each of them.
//!
//! A distance is a function of the sum, over the features, of a *term* of the difference. That sum
//! is the *mass* of each row, the sum of its own terms, plus a correction for each feature that
//! both rows have. Only the corrections depend on the pair, and an inverted index finds them.

use std::ops::Range;

use isofold_core::{Norm, Real};

use super::coefficient::Coefficient;
use crate::data::Matrix;
use crate::data::matrix::{as_entries, iter_sparse_row};
use crate::metric::Metric;
use crate::simd::{LANES, Lanes, Scalar, prefetch_all, vectorized};

/// A feature that one row in this many has is stored as a dense column. SIMD then reads it faster
/// than its postings can be scattered, in at most four times their memory.
const DENSE_COLUMN_RATIO: usize = 8;
/// Two cache lines, which hold what a typical feature has in one range of tiles.
const PREFETCHED_POSTING_COUNT: usize = 16;
/// The roundings in an estimate besides the one for each entry of the query.
const FIXED_ROUNDING_COUNT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Term {
    Square,
    Absolute,
    IsNonzero,
    Power(f64),
}

impl Term {
    #[inline(always)]
    fn apply<T: Real>(self, difference: T) -> T {
        match self {
            Self::Square => difference * difference,
            Self::Absolute => difference.abs(),
            Self::IsNonzero if difference == T::zero() => T::zero(),
            Self::IsNonzero => T::one(),
            Self::Power(p) => difference.abs().powf(T::from_f64(p)),
        }
    }

    /// It is 0 if either value is.
    #[inline(always)]
    fn compute_correction<T: Real>(self, a: T, b: T) -> T {
        match self {
            Self::Square => a * T::from_f64(-2.0) * b,
            _ => self.apply(a - b) - self.apply(a) - self.apply(b),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Posting<T> {
    /// An index into the members.
    member: u32,
    value: T,
}

/// An index over some rows of a sparse matrix, its members.
pub struct InvertedIndex<T> {
    metric: Metric,
    term: Term,
    /// The postings of feature `f` are at `offsets[f]..offsets[f + 1]`, in the order of the members.
    offsets: Vec<usize>,
    postings: Vec<Posting<T>>,
    /// The features that have a dense column instead of postings, ascending.
    dense_features: Vec<u32>,
    /// Shape `(tile_count, dense_features.len(), LANES)`.
    dense_columns: Vec<Lanes<T>>,
    /// Each member's mass, in tiles.
    masses: Vec<Lanes<T>>,
    /// Each member's component along the vector of ones, which correlation subtracts. It is 0 for
    /// the other metrics.
    shifts: Vec<Lanes<T>>,
    has_negative_values: bool,
}

/// A query row, resolved against one [`InvertedIndex`].
pub struct SparseQuery<'a, T> {
    /// Each entry whose feature has a dense column: the index of the column, and the value.
    dense_entries: Vec<(usize, T)>,
    /// Each other entry: the postings of its feature that have not been summed, and the value.
    sparse_entries: Vec<(&'a [Posting<T>], T)>,
    mass: T,
    shift: T,
    /// Bounds the rounding error of a sum of terms, relative to the magnitudes in it.
    pub relative_error: T,
    /// Whether [`InvertedIndex::compute_bounds`] can give finite upper bounds.
    pub has_upper_bounds: bool,
}

impl<T: Scalar> InvertedIndex<T> {
    /// Returns `None` for the Chebyshev metric, which is not a sum.
    pub fn new(points: &Matrix<T>, members: &[u32], metric: Metric) -> Option<Self> {
        let term = match metric.norm() {
            _ if metric == Metric::Hamming => Term::IsNonzero,
            Norm::Euclidean => Term::Square,
            Norm::Manhattan => Term::Absolute,
            Norm::Minkowski(p) => Term::Power(p),
            Norm::Chebyshev => return None,
        };
        let iter_entries = |row: u32| iter_sparse_row(points.row(row));
        // `offsets[f + 1]` is first a count, then the next free posting, and last the end.
        let mut offsets = vec![0; points.width() + 1];
        for &row in members {
            iter_entries(row).for_each(|(feature, _)| offsets[feature + 1] += 1);
        }
        let (mut dense_features, mut posting_count) = (Vec::new(), 0);
        for (feature, offset) in (0..).zip(&mut offsets[1..]) {
            let count = std::mem::replace(offset, posting_count);
            // A power is too expensive to compute for zeros.
            if count * DENSE_COLUMN_RATIO >= members.len().max(LANES)
                && !matches!(term, Term::Power(_))
            {
                dense_features.push(feature);
            } else {
                posting_count += count;
            }
        }
        let tiles = vec![[T::zero(); LANES]; members.len().div_ceil(LANES)];
        let mut index = Self {
            metric,
            term,
            offsets,
            postings: vec![Posting::default(); posting_count],
            dense_columns: tiles.repeat(dense_features.len()),
            dense_features,
            masses: tiles.clone(),
            shifts: tiles,
            has_negative_values: false,
        };
        for (member, &row) in members.iter().enumerate() {
            index.insert_row(member, points.row(row));
        }
        Some(index)
    }

    fn insert_row(&mut self, member: usize, row: &[T]) {
        let (tile, lane) = (member / LANES, member % LANES);
        [self.masses[tile][lane], self.shifts[tile][lane]] = self.compute_mass_and_shift(row);
        for (feature, value) in iter_sparse_row(row) {
            self.has_negative_values |= value < T::zero();
            if let Some(column) = self.find_dense_column(feature) {
                self.dense_columns[tile * self.dense_features.len() + column][lane] = value;
            } else {
                self.postings[self.offsets[feature + 1]] = Posting { member: member as u32, value };
                self.offsets[feature + 1] += 1;
            }
        }
    }

    fn find_dense_column(&self, feature: usize) -> Option<usize> {
        self.dense_features.binary_search(&(feature as u32)).ok()
    }

    fn feature_count(&self) -> usize {
        self.offsets.len() - 1
    }

    fn compute_mass_and_shift(&self, row: &[T]) -> [T; 2] {
        let values = || as_entries(row).iter().map(|[_, value]| value.as_f64());
        let shift = match self.metric {
            Metric::Correlation => values().sum::<f64>() / (self.feature_count() as f64).sqrt(),
            _ => 0.0,
        };
        [values().map(|value| self.term.apply(value)).sum(), shift].map(T::from_f64)
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.offsets[..])
            + size_of_val(&self.postings[..])
            + size_of_val(&self.dense_columns[..])
            + 2 * size_of_val(&self.masses[..])
    }

    /// `row` is scaled and sparse.
    pub fn create_query(&self, row: &[T]) -> SparseQuery<'_, T> {
        let (mut dense_entries, mut sparse_entries) = (Vec::new(), Vec::new());
        let mut has_negative_values = self.has_negative_values;
        for (feature, value) in iter_sparse_row(row) {
            has_negative_values |= value < T::zero();
            let postings = &self.postings[self.offsets[feature]..self.offsets[feature + 1]];
            if postings.is_empty() {
                dense_entries.extend(self.find_dense_column(feature).map(|column| (column, value)));
            } else {
                sparse_entries.push((postings, value));
            }
        }
        let rounding_count = dense_entries.len() + sparse_entries.len() + FIXED_ROUNDING_COUNT;
        let amplification = match self.term {
            // Counts are exact.
            _ if matches!(self.metric, Metric::Jaccard | Metric::Hamming) => 0.0,
            Term::Power(p) => 2.0 * p,
            _ => 2.0,
        };
        let [mass, shift] = self.compute_mass_and_shift(row);
        SparseQuery {
            dense_entries,
            sparse_entries,
            mass,
            shift,
            relative_error: T::from_f64(amplification * rounding_count as f64) * T::epsilon(),
            // The masses are the denominator of Bray-Curtis only if no values cancel.
            has_upper_bounds: !(self.metric == Metric::BrayCurtis && has_negative_values),
        }
    }

    /// Writes the sum of the corrections between `query` and each member of the tiles in
    /// `tile_range`. `output` has an element for each tile. Successive ranges of a query must ascend.
    pub fn sum_corrections(
        &self,
        query: &mut SparseQuery<T>,
        tile_range: Range<usize>,
        output: &mut [Lanes<T>],
    ) {
        // Each arm passes a constant, so that the inner loops have no branch.
        vectorized!(_ => match self.term {
            Term::Square => self.accumulate(Term::Square, query, tile_range, output),
            Term::Absolute => self.accumulate(Term::Absolute, query, tile_range, output),
            Term::IsNonzero => self.accumulate(Term::IsNonzero, query, tile_range, output),
            Term::Power(p) => self.accumulate(Term::Power(p), query, tile_range, output),
        });
    }

    #[inline(always)]
    fn accumulate(
        &self,
        term: Term,
        query: &mut SparseQuery<T>,
        tile_range: Range<usize>,
        output: &mut [Lanes<T>],
    ) {
        let (first_member, column_count) = (tile_range.start * LANES, self.dense_features.len());
        // The postings are scattered in memory, and arrive while the dense columns are summed.
        for (postings, _) in &query.sparse_entries {
            prefetch_all(&postings[..postings.len().min(PREFETCHED_POSTING_COUNT)]);
        }
        for (tile, output) in tile_range.zip(output.iter_mut()) {
            let columns = &self.dense_columns[tile * column_count..][..column_count];
            let mut sums = [T::zero(); LANES];
            for &(column, value) in &query.dense_entries {
                for (sum, &other) in sums.iter_mut().zip(&columns[column]) {
                    *sum += term.compute_correction(value, other);
                }
            }
            *output = sums;
        }
        let sums = output.as_flattened_mut();
        for (postings, value) in &mut query.sparse_entries {
            let is_before = |other: &Posting<T>| (other.member as usize) < first_member;
            let (mut remaining, value) = (*postings, *value);
            // A binary search misses the cache at each step, and consecutive ranges need none.
            if remaining.first().is_some_and(is_before) {
                remaining = &remaining[remaining.partition_point(is_before)..];
            }
            while let [other, rest @ ..] = remaining
                && let Some(sum) = sums.get_mut(other.member as usize - first_member)
            {
                *sum += term.compute_correction(value, other.value);
                remaining = rest;
            }
            *postings = remaining;
        }
    }

    /// For each member of `tile`, the sum of the terms minus `error_factor` times its error bound,
    /// converted to a *score*. A score is the reduced distance, or for Minkowski its p-th power. It
    /// is NaN after an overflow.
    ///
    /// The factors 1 and -1 give lower and upper bounds, and 0 gives the best estimate.
    #[inline(always)]
    pub fn compute_bounds(
        &self,
        query: &SparseQuery<T>,
        tile: usize,
        corrections: &Lanes<T>,
        error_factor: T,
    ) -> Lanes<T> {
        let (masses, shifts) = (&self.masses[tile], &self.shifts[tile]);
        let relative_error = error_factor * query.relative_error;
        // Terms below this may have underflowed.
        let min_magnitude = T::min_positive_value() / (T::epsilon() * T::epsilon());
        let mut scores = [T::zero(); LANES];
        for (lane, score) in scores.iter_mut().enumerate() {
            let (total, shift) = (query.mass + masses[lane], query.shift - shifts[lane]);
            let error = relative_error * (total + corrections[lane].abs() + min_magnitude);
            *score = total + corrections[lane] - shift * shift - error;
        }
        let feature_count = T::from_f64(self.feature_count() as f64);
        if let Some(coefficient) = Coefficient::from_metric(self.metric) {
            for (score, &mass) in scores.iter_mut().zip(masses) {
                *score = coefficient.to_distance(*score, query.mass + mass, feature_count);
            }
        }
        scores
    }

    /// Converts a reduced distance to a score.
    pub fn to_score(&self, reduced: T) -> T {
        if let Term::Power(p) = self.term { reduced.powf(T::from_f64(p)) } else { reduced }
    }

    /// Converts a score to a reduced distance.
    pub fn to_reduced(&self, score: T) -> T {
        if let Term::Power(p) = self.term { score.powf(T::from_f64(p.recip())) } else { score }
    }

    /// The reduced distances to the members of `tile`; NaN for each that has lost precision to
    /// cancellation, and must be computed from differences.
    #[inline(always)]
    pub fn estimate_reduced(
        &self,
        query: &SparseQuery<T>,
        tile: usize,
        corrections: &Lanes<T>,
    ) -> Lanes<T> {
        /// Subtraction that leaves less than this fraction of the masses loses over three bits.
        const CANCELLATION_RATIO: f64 = 1.0 / 8.0;
        let mut estimates = self.compute_bounds(query, tile, corrections, T::zero());
        for (lane, estimate) in estimates.iter_mut().enumerate() {
            let total = query.mass + self.masses[tile][lane];
            let shift = query.shift - self.shifts[tile][lane];
            let min_sum = total * T::from_f64(CANCELLATION_RATIO) + T::min_positive_value();
            let is_precise =
                query.has_upper_bounds && total + corrections[lane] - shift * shift > min_sum;
            *estimate = if is_precise { self.to_reduced(*estimate) } else { T::nan() };
        }
        estimates
    }
}
