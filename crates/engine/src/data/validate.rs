//! Validation of input values.

use isofold_core::Real;
use rayon::prelude::*;

use super::matrix::rows_per_task;
use super::rows::{Rows, Values, with_values};
use crate::error::{Error, Result};
use crate::metric::Metric;
use crate::simd::vectorized;

/// Values that differ by less than this fraction are one value, rounded differently.
pub const RELATIVE_TOLERANCE: f64 = 1e-5;
/// `1 - similarity` has a rounding error relative to 1, however small the distances are. This is
/// ten times the largest seen for cosine similarities in `f32`.
const ABSOLUTE_TOLERANCE: f64 = 1e-5;
/// The absolute tolerance is at most this fraction of a row's largest distance, so that it hides
/// no error in a matrix of very small units.
const MAX_TOLERANCE_FRACTION: f64 = 0.01;
/// Amortizes the scheduling of a task over rows of about a hundred entries.
const SPARSE_ROWS_PER_TASK: usize = 256;

/// Rejects rows of another width than `feature_count`, and the first value that `metric` cannot use.
pub fn check_rows(rows: Rows, feature_count: usize, metric: Metric) -> Result<()> {
    if rows.width() != feature_count {
        return Err(Error::FeatureCount { expected: feature_count, actual: rows.width() });
    }
    if rows.is_sparse() {
        let indices = (0..rows.len()).into_par_iter().with_min_len(SPARSE_ROWS_PER_TASK);
        return indices.find_map_first(|row| find_row_error(rows, row, metric)).map_or(Ok(()), Err);
    }
    let task_len = rows_per_task(feature_count);
    let error = with_values!(rows.values(), values => {
        values.par_chunks(task_len * feature_count).enumerate().find_map_first(|(task, values)| {
            if is_block_valid(values, feature_count, metric) {
                return None;
            }
            let mut indices = (task * task_len..).take(values.len() / feature_count);
            indices.find_map(|row| find_row_error(rows, row, metric))
        })
    });
    error.map_or(Ok(()), Err)
}

/// The same as `Iterator::all`, without the early exit that prevents vectorization.
fn test_all<V: Real>(values: &[V], predicate: impl Fn(V) -> bool) -> bool {
    vectorized!(_ => values.iter().fold(true, |all, &value| all & predicate(value)))
}

/// A fast test of dense rows that passes only if [`find_row_error`] would find no error.
fn is_block_valid<V: Real>(values: &[V], width: usize, metric: Metric) -> bool {
    if !metric.has_features() {
        return test_all(values, |value| value >= V::zero());
    }
    let is_undefined = |row: &[V]| metric.is_undefined_for(row.iter().map(|x| x.as_f64()), width);
    test_all(values, V::is_finite)
        && !(metric.is_angular() && values.chunks(width).any(is_undefined))
}

fn find_row_error(rows: Rows, row: usize, metric: Metric) -> Option<Error> {
    let values = rows.iter_entries(row).map(|(_, value)| value);
    if metric.has_features() {
        if let Some((column, _)) = rows.iter_entries(row).find(|(_, value)| !value.is_finite()) {
            return Some(Error::NotFinite { row, column });
        }
        return metric.is_undefined_for(values, rows.width()).then_some(match metric {
            Metric::Correlation => Error::ConstantRow { row },
            _ => Error::ZeroVector { row },
        });
    }
    // Infinity is an unknown distance, and a negative distance within rounding counts as 0.
    let tolerance = compute_tolerance(values);
    let (column, distance) = rows.iter_entries(row).find(|&(_, x)| x.is_nan() || x < -tolerance)?;
    if distance.is_nan() {
        return Some(Error::NotFinite { row, column });
    }
    let reason = match rows.values() {
        Values::F32(_) => format!("is negative: {:?}", distance as f32),
        Values::F64(_) => format!("is negative: {distance:?}"),
    };
    Some(Error::Distance { row, column, reason })
}

/// The largest error in one row of `distances` that rounding can explain.
fn compute_tolerance(distances: impl Iterator<Item = f64>) -> f64 {
    let max = distances.filter(|distance| distance.is_finite()).fold(0.0, f64::max);
    (RELATIVE_TOLERANCE * max).max(ABSOLUTE_TOLERANCE.min(MAX_TOLERANCE_FRACTION * max))
}

/// Rejects a distance matrix that is not square and symmetric with a zero diagonal.
pub fn check_distance_matrix(rows: Rows) -> Result<()> {
    let len = rows.len();
    if rows.width() != len {
        return Err(Error::NotSquare { rows: len, columns: rows.width() });
    }
    let error = (0..len).into_par_iter().find_map_first(|row| {
        let tolerance = compute_tolerance(rows.iter_entries(row).map(|(_, distance)| distance));
        rows.iter_entries(row).take_while(|&(column, _)| column <= row).find_map(
            |(column, actual)| {
                let expected = if row == column { 0.0 } else { rows.find_stored(column, row)? };
                if !(actual - expected).is_finite() || (actual - expected).abs() <= tolerance {
                    return None;
                }
                let reason = match row == column {
                    true => format!("is {actual}, but a row's distance to itself is 0"),
                    false => {
                        format!(
                            "is {actual}, but {expected} the other way; the matrix is not symmetric"
                        )
                    }
                };
                Some(Error::Distance { row, column, reason })
            },
        )
    });
    error.map_or(Ok(()), Err)
}
