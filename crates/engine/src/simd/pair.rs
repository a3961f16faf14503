//! Kernels on one pair of rows.

use fearless_simd::prelude::*;
use isofold_core::Norm;

use super::vector::{Scalar, Vector, lane_count, load, splat};

/// Bounds the multiplications per feature, which grow with the Minkowski power.
const MAX_MULTIPLIED_POWER: f64 = 16.0;

/// Adds the `difference` in one feature to a reduced distance. For Minkowski norms it gives the
/// Chebyshev distance, which is a lower bound.
#[inline(always)]
pub fn add_difference<T: Scalar, S: Simd>(
    norm: Norm,
    total: Vector<T, S>,
    difference: Vector<T, S>,
) -> Vector<T, S> {
    match norm {
        Norm::Euclidean => difference.mul_add(difference, total),
        Norm::Manhattan => total + difference.abs(),
        Norm::Chebyshev | Norm::Minkowski(_) => total.max(difference.abs()),
    }
}

/// Folds `step` over two zero-padded rows, with four independent accumulators to hide its latency.
#[inline(always)]
fn fold<T: Scalar, S: Simd>(
    simd: S,
    a: &[T],
    b: &[T],
    step: impl Fn(Vector<T, S>, Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) -> [Vector<T, S>; 4] {
    let (lanes, zero) = (lane_count::<T, S>(), splat(simd, T::zero()));
    let mut totals = [zero; 4];
    // Zipped `chunks_exact` iterators are not always inlined, and then divide on every call.
    let (b, mut offset) = (&b[..a.len()], 0);
    while offset + 4 * lanes <= a.len() {
        let (a, b) = (&a[offset..][..4 * lanes], &b[offset..][..4 * lanes]);
        for (chain, total) in totals.iter_mut().enumerate() {
            *total = step(*total, load(simd, a, chain * lanes), load(simd, b, chain * lanes));
        }
        offset += 4 * lanes;
    }
    while offset + lanes <= a.len() {
        totals[0] = step(totals[0], load(simd, a, offset), load(simd, b, offset));
        offset += lanes;
    }
    if offset < a.len() && a.len() >= lanes {
        // The last whole vector, without the lanes that were already counted.
        let start = a.len() - lanes;
        let tail_mask =
            <Vector<T, S> as SimdBase<S>>::Mask::from_bitmask(simd, !0 << (offset - start));
        let (a, b) = (load(simd, a, start), load(simd, b, start));
        totals[1] = step(totals[1], tail_mask.select(a, zero), tail_mask.select(b, zero));
    } else if offset < a.len() {
        let (mut padded_a, mut padded_b) = (zero, zero);
        padded_a.as_mut_slice()[..a.len()].copy_from_slice(a);
        padded_b.as_mut_slice()[..b.len()].copy_from_slice(b);
        totals[1] = step(totals[1], padded_a, padded_b);
    }
    totals
}

#[inline(always)]
fn sum_accumulators<T: Scalar, S: Simd>([a, b, c, d]: [Vector<T, S>; 4]) -> T {
    ((a + b) + (c + d)).reduce_sum()
}

#[inline(always)]
pub fn dot<T: Scalar, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    sum_accumulators::<T, S>(fold(
        simd,
        a,
        b,
        #[inline(always)]
        |total, a, b| a.mul_add(b, total),
    ))
}

/// [`Norm::reduced`], on vectors.
#[inline(always)]
pub fn reduced_distance<T: Scalar, S: Simd>(simd: S, norm: Norm, a: &[T], b: &[T]) -> T {
    match norm {
        Norm::Euclidean => {
            sum_accumulators::<T, S>(accumulate_differences(simd, Norm::Euclidean, a, b))
        }
        Norm::Manhattan => {
            sum_accumulators::<T, S>(accumulate_differences(simd, Norm::Manhattan, a, b))
        }
        Norm::Chebyshev => compute_chebyshev(simd, a, b),
        Norm::Minkowski(p) if (2.0 * p).fract() == 0.0 && p <= MAX_MULTIPLIED_POWER => {
            compute_half_integer_minkowski(simd, p, a, b)
        }
        Norm::Minkowski(_) => norm.reduced(a, b),
    }
}

#[inline(always)]
fn accumulate_differences<T: Scalar, S: Simd>(
    simd: S,
    norm: Norm,
    a: &[T],
    b: &[T],
) -> [Vector<T, S>; 4] {
    fold(
        simd,
        a,
        b,
        #[inline(always)]
        |total, a, b| add_difference::<T, S>(norm, total, a - b),
    )
}

#[inline(always)]
fn compute_chebyshev<T: Scalar, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    let [a, b, c, d] = accumulate_differences(simd, Norm::Chebyshev, a, b);
    a.max(b).max(c.max(d)).reduce_max()
}

/// The Minkowski distance where `p` is a multiple of 0.5, which needs no `powf` per feature.
#[inline(always)]
fn compute_half_integer_minkowski<T: Scalar, S: Simd>(simd: S, p: f64, a: &[T], b: &[T]) -> T {
    let max_difference = compute_chebyshev(simd, a, b).max(T::min_positive_value());
    let (inverse_scale, integer_power, has_half_power) =
        (max_difference.recip(), p as usize, p.fract() != 0.0);
    let totals = fold(
        simd,
        a,
        b,
        #[inline(always)]
        |total, a, b| {
            let difference = (a - b).abs() * inverse_scale;
            let mut power =
                if has_half_power { difference * difference.sqrt() } else { difference };
            for _ in 1..integer_power {
                power *= difference;
            }
            total + power
        },
    );
    max_difference * sum_accumulators::<T, S>(totals).powf(T::from_f64(p.recip()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::dispatch::vectorized;
    use crate::simd::run_on_every_backend;
    use crate::testing::{NORMS, generate_gaussian};

    fn assert_matches_scalar<T: Scalar>() {
        for feature_count in (1..70).chain([784]) {
            let rows = generate_gaussian::<T>(2, feature_count, feature_count as u64);
            let (a, b) = (rows.row(0), rows.row(1));
            for norm in NORMS {
                let ratio =
                    vectorized!(simd => reduced_distance(simd, norm, a, b)) / norm.reduced(a, b);
                assert!(
                    (ratio.as_f64() - 1.0).abs() < 50.0 * T::epsilon().as_f64(),
                    "{norm:?} {feature_count}"
                );
            }
            let expected: T = a.iter().zip(b).map(|(&a, &b)| a * b).sum();
            assert!(
                (vectorized!(simd => dot(simd, a, b)) - expected).abs()
                    < T::from_f64(1e3) * T::epsilon()
            );
        }
    }

    #[test]
    fn pair_kernels_match_scalar_kernels_on_every_backend() {
        run_on_every_backend(assert_matches_scalar::<f32>);
        run_on_every_backend(assert_matches_scalar::<f64>);
    }
}
