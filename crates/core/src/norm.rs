//! Distances between rows.

use crate::real::Real;

/// How differences in each feature add up to a distance.
///
/// Searches compare *reduced* distances, which order pairs as distances do but skip the root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Norm {
    /// The root of the sum of squares.
    Euclidean,
    /// The sum of absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The p-th root of the sum of p-th powers.
    Minkowski(f64),
}

impl Norm {
    /// The distance between two rows.
    pub fn distance<T: Real>(self, a: &[T], b: &[T]) -> T {
        self.from_reduced(self.reduced(a, b))
    }

    /// The reduced distance between two rows.
    pub fn reduced<T: Real>(self, a: &[T], b: &[T]) -> T {
        let differences = a.iter().zip(b).map(|(&a, &b)| (a - b).abs());
        match self {
            Self::Euclidean => differences.map(|difference| difference * difference).sum(),
            Self::Manhattan => differences.sum(),
            Self::Chebyshev => differences.fold(T::zero(), T::max),
            Self::Minkowski(p) => {
                // High powers overflow unless the differences are first divided by the largest.
                let largest = differences.clone().fold(T::min_positive_value(), T::max);
                let sum: T =
                    differences.map(|difference| (difference / largest).powf(T::from_f64(p))).sum();
                largest * sum.powf(T::from_f64(p.recip()))
            }
        }
    }

    /// Converts a reduced distance into a distance.
    #[inline]
    pub fn from_reduced<T: Real>(self, reduced: T) -> T {
        if self == Self::Euclidean { reduced.sqrt() } else { reduced }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_norm_measures_a_3_4_5_triangle() {
        let distance = |norm: Norm| norm.distance(&[1.0, 1.0], &[4.0_f64, -3.0]);
        assert_eq!(distance(Norm::Euclidean), 5.0);
        assert_eq!(distance(Norm::Manhattan), 7.0);
        assert_eq!(distance(Norm::Chebyshev), 4.0);
        assert!((distance(Norm::Minkowski(3.0)) - 91.0_f64.cbrt()).abs() < 1e-12);
    }

    #[test]
    fn minkowski_with_large_p_neither_overflows_nor_underflows() {
        for size in [1e-10_f32, 1e10] {
            let distance = Norm::Minkowski(200.0).distance(&[size, size / 2.0], &[0.0, 0.0]);
            assert!((distance / size - 1.0).abs() < 1e-6);
        }
        assert_eq!(Norm::Minkowski(3.0).distance(&[1.0_f32], &[1.0]), 0.0);
    }
}
