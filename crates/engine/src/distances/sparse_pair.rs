//! The distance between two sparse rows, from their differences.

use isofold_core::Norm;

use super::coefficient::Coefficient;
use crate::data::matrix::as_entries;
use crate::metric::Metric;
use crate::simd::Scalar;

/// Folds `step` over the values of each feature that is stored in either of two sparse rows.
#[inline(always)]
fn fold_union<T: Scalar, S>(a: &[T], b: &[T], mut state: S, step: impl Fn(S, f64, f64) -> S) -> S {
    let (a, b) = (as_entries(a), as_entries(b));
    let (mut a_index, mut b_index) = (0, 0);
    while let (Some(&[a_feature, a_value]), Some(&[b_feature, b_value])) =
        (a.get(a_index), b.get(b_index))
    {
        // A branch on the order of the features would be mispredicted half the time.
        let (has_a, has_b) = (a_feature <= b_feature, b_feature <= a_feature);
        let mask = |value: T, is_kept: bool| {
            f64::from_bits(value.as_f64().to_bits() & u64::from(is_kept).wrapping_neg())
        };
        state = step(state, mask(a_value, has_a), mask(b_value, has_b));
        a_index += usize::from(has_a);
        b_index += usize::from(has_b);
    }
    state = a[a_index..].iter().fold(state, |state, [_, value]| step(state, value.as_f64(), 0.0));
    b[b_index..].iter().fold(state, |state, [_, value]| step(state, 0.0, value.as_f64()))
}

/// The reduced distance between two scaled sparse rows of `feature_count` features.
pub fn compute_sparse_reduced<T: Scalar>(
    metric: Metric,
    feature_count: usize,
    [a, b]: [&[T]; 2],
) -> T {
    let feature_count = feature_count as f64;
    let compute_chebyshev = || fold_union(a, b, 0.0, |max: f64, a, b| max.max((a - b).abs()));
    T::from_f64(match (Coefficient::from_metric(metric), metric.norm()) {
        (Some(Coefficient::Hamming), _) => {
            fold_union(a, b, 0.0, |count, a, b| count + f64::from(a != b)) / feature_count
        }
        (Some(coefficient), _) => {
            let [difference, total] = fold_union(a, b, [0.0; 2], |[difference, total], a, b| {
                [difference + (a - b).abs(), total + (a + b).abs()]
            });
            coefficient.to_distance(difference, total, feature_count)
        }
        // Subtracting its mean would make a row dense, so it is subtracted from the difference.
        _ if metric == Metric::Correlation => {
            let [sum, square_sum] = fold_union(a, b, [0.0; 2], |[sum, square_sum], a, b| {
                [sum + (a - b), square_sum + (a - b) * (a - b)]
            });
            (square_sum - sum * sum / feature_count).max(0.0)
        }
        (_, Norm::Euclidean) => fold_union(a, b, 0.0, |sum, a, b| sum + (a - b) * (a - b)),
        (_, Norm::Manhattan) => fold_union(a, b, 0.0, |sum, a, b| sum + (a - b).abs()),
        (_, Norm::Chebyshev) => compute_chebyshev(),
        (_, Norm::Minkowski(p)) => {
            // High powers overflow unless the differences are first divided by the largest.
            let max = compute_chebyshev().max(f64::MIN_POSITIVE);
            let sum = fold_union(a, b, 0.0, |sum, a, b| sum + ((a - b).abs() / max).powf(p));
            max * sum.powf(p.recip())
        }
    })
}
