//! Order statistics.

use std::cmp::Ordering;

/// Orders numbers that are not NaN.
#[inline(always)]
pub fn compare_floats<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

/// The lower quantile at `fraction`, without interpolation; `None` if `values` is empty.
pub fn quantile<T: PartialOrd + Copy>(
    values: impl IntoIterator<Item = T>,
    fraction: f64,
) -> Option<T> {
    let mut values: Vec<T> = values.into_iter().collect();
    let rank = (values.len().checked_sub(1)? as f64 * fraction) as usize;
    Some(*values.select_nth_unstable_by(rank, compare_floats).1)
}

pub fn median<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    quantile(values, 0.5)
}
