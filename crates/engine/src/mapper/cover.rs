//! Overlapping bins over the range of each lens.

use std::ops::Range;

use rayon::prelude::*;

use super::params::Spacing;

/// The values of one lens, prepared for division into bins.
pub struct LensRange<'a> {
    values: &'a [f64],
    /// Every value for [`Spacing::EqualCount`]; otherwise the minimum and the maximum.
    sorted_values: Vec<f64>,
    spacing: Spacing,
}

impl<'a> LensRange<'a> {
    pub fn new(values: &'a [f64], spacing: Spacing) -> Self {
        let mut sorted_values = match spacing {
            Spacing::EqualCount => values.to_vec(),
            Spacing::EqualWidth => {
                [f64::min, f64::max].map(|end| values.iter().copied().fold(values[0], end)).into()
            }
        };
        sorted_values.par_sort_unstable_by(f64::total_cmp);
        Self { values, sorted_values, spacing }
    }

    /// The value at `fraction` of the range, or of the rows for [`Spacing::EqualCount`].
    fn get_value_at(&self, fraction: f64) -> f64 {
        let sorted_values = &self.sorted_values;
        match self.spacing {
            Spacing::EqualWidth if sorted_values[0] == sorted_values[1] => sorted_values[0],
            Spacing::EqualWidth => {
                sorted_values[0] * (1.0 - fraction) + sorted_values[1] * fraction
            }
            Spacing::EqualCount => {
                sorted_values[((fraction * sorted_values.len() as f64).round() as usize)
                    .min(sorted_values.len() - 1)]
            }
        }
    }

    fn compute_intervals(&self, bin_count: usize, overlap: f64) -> Vec<[f64; 2]> {
        let step = 1.0 - overlap;
        let length = 1.0 + (bin_count - 1) as f64 * step;
        let start = |bin: usize| self.get_value_at(bin as f64 * step / length);
        // Rounding must not leave values uncovered between consecutive bins.
        let end = |bin: usize| match bin + 1 {
            next if next == bin_count => self.get_value_at(1.0),
            next => self.get_value_at((bin as f64 * step + 1.0) / length).max(start(next)),
        };
        (0..bin_count).map(|bin| [start(bin), end(bin)]).collect()
    }
}

/// The values of one lens, and the bounds of its bins.
struct LensBins<'a> {
    values: &'a [f64],
    intervals: Vec<[f64; 2]>,
}

/// A grid of half-open bins. The last bin of a lens includes its upper bound.
pub struct Cover<'a> {
    lenses: Vec<LensBins<'a>>,
}

impl<'a> Cover<'a> {
    /// `bin_counts` and `overlaps` have a value for each of `ranges`.
    pub fn new(ranges: &[LensRange<'a>], bin_counts: &[usize], overlaps: &[f64]) -> Self {
        let divide_range = |(lens, range): (usize, &LensRange<'a>)| LensBins {
            values: range.values,
            intervals: range.compute_intervals(bin_counts[lens], overlaps[lens]),
        };
        Self { lenses: ranges.iter().enumerate().map(divide_range).collect() }
    }

    pub fn len(&self) -> usize {
        self.bin_counts().product()
    }

    pub fn bin_counts(&self) -> impl Iterator<Item = usize> {
        self.lenses.iter().map(|lens| lens.intervals.len())
    }

    /// The bounds of each bin of each lens.
    pub fn intervals(&self) -> Vec<Vec<[f64; 2]>> {
        self.lenses.iter().map(|lens| lens.intervals.clone()).collect()
    }

    /// The indices of the bins that contain `row`, ascending. There is at least one.
    pub fn find_bins(&self, row: usize) -> impl Iterator<Item = usize> + use<> {
        let find_along_lens = |LensBins { values, intervals }: &LensBins| -> Range<usize> {
            let first =
                intervals[..intervals.len() - 1].partition_point(|bin| bin[1] <= values[row]);
            first..intervals.partition_point(|bin| bin[0] <= values[row]).max(first + 1)
        };
        let inner = self.lenses.get(1).map_or(0..1, find_along_lens);
        let stride = self.lenses.get(1).map_or(1, |lens| lens.intervals.len());
        find_along_lens(&self.lenses[0])
            .flat_map(move |outer| inner.clone().map(move |offset| outer * stride + offset))
    }

    /// Returns the members of each bin, as indices into `row_indices`.
    pub fn group_by_bin(&self, row_indices: &[u32]) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); self.len()];
        for (index, &row) in (0..).zip(row_indices) {
            self.find_bins(row as usize).for_each(|bin| members[bin].push(index));
        }
        members
    }
}
