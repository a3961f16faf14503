//! Distance functions.
//!
//! A *reduced* distance orders pairs as the distance does and is cheaper to compute. For the
//! Euclidean metric it is the square.

use std::fmt;
use std::str::FromStr;

use isofold_core::{Norm, Real};
use serde::{Deserialize, Serialize};

use crate::error::ParseError;

/// How the distance between two rows is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::AsRefStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Metric {
    /// The L2 norm of the difference.
    #[default]
    Euclidean,
    /// The sum of absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The p-th root of the sum of the p-th powers of the absolute differences.
    Minkowski(f64),
    /// The chord: the Euclidean distance between the normalized rows, `sqrt(2 - 2 cos)`, which is
    /// additive along a path. scikit-learn's `cosine` is [`Self::OneMinusCosine`].
    Cosine,
    /// One minus the cosine similarity: scikit-learn's `cosine`, which is not additive.
    OneMinusCosine,
    /// One minus Pearson's correlation between the values of two rows.
    Correlation,
    /// The sum of `|a - b|` over the sum of `|a + b|`, for abundances; 0 for two rows of zeros.
    #[serde(rename = "braycurtis")]
    #[strum(serialize = "braycurtis")]
    BrayCurtis,
    /// Of the features that are nonzero in either row, the fraction that are zero in the other.
    Jaccard,
    /// The fraction of the features that differ.
    Hamming,
    /// Each row holds its distances to the fitted rows. Infinity marks an unknown distance.
    Precomputed,
}

impl Metric {
    /// Whether only a row's direction counts, so that each row is normalized.
    pub fn is_angular(self) -> bool {
        self == Self::Cosine || self.is_half_square()
    }

    /// Whether a row of `feature_count` features, which are `stored_values` and otherwise 0, has no
    /// direction for an angular metric: it is all zeros, or for correlation constant.
    pub fn is_undefined_for(
        self,
        mut stored_values: impl ExactSizeIterator<Item = f64>,
        feature_count: usize,
    ) -> bool {
        let is_full = self == Self::Correlation && stored_values.len() == feature_count;
        let constant = if is_full { stored_values.next().unwrap_or_default() } else { 0.0 };
        self.is_angular() && stored_values.all(|value| value == constant)
    }

    /// Whether a feature of large variance dominates the distances, unless it is standardized. The
    /// metrics for abundances and sets are meant to be applied to the values as they are.
    pub fn depends_on_variances(self) -> bool {
        self.has_features() && self.has_norm()
    }

    /// What a cell that a sparse row lacks means: 0, or infinity for an unknown distance.
    pub fn absent_value(self) -> f64 {
        if self.has_features() { 0.0 } else { f64::INFINITY }
    }

    /// Whether this is half the squared Euclidean distance between scaled rows.
    pub(crate) fn is_half_square(self) -> bool {
        matches!(self, Self::OneMinusCosine | Self::Correlation)
    }

    /// Whether [`Self::norm`] orders pairs as this metric does. If not, the metric has no unit, rows
    /// are not centered, and no spatial index applies.
    pub(crate) fn has_norm(self) -> bool {
        !matches!(self, Self::BrayCurtis | Self::Jaccard | Self::Hamming)
    }

    /// Converts `distance` to a value that is proportional to a length, as dimension estimates need.
    pub(crate) fn to_length(self, distance: f64) -> f64 {
        if self.is_half_square() { distance.sqrt() } else { distance }
    }

    /// Whether rows are feature vectors, which can be centered, sampled and filtered. The rows of
    /// a distance matrix cannot, because each is also a column.
    pub(crate) fn has_features(self) -> bool {
        self != Self::Precomputed
    }

    /// Whether this is the Euclidean distance between scaled rows.
    pub(crate) fn is_euclidean(self) -> bool {
        matches!(self, Self::Euclidean | Self::Cosine | Self::Minkowski(2.0))
    }

    /// The norm whose reduced distances order pairs of scaled rows as this metric does.
    pub(crate) fn norm(self) -> Norm {
        match self {
            Self::Manhattan | Self::Minkowski(1.0) => Norm::Manhattan,
            // These are their own reduced form, as a Manhattan distance is.
            Self::BrayCurtis | Self::Jaccard | Self::Hamming | Self::Precomputed => Norm::Manhattan,
            Self::Chebyshev => Norm::Chebyshev,
            Self::Minkowski(p) if p != 2.0 => Norm::Minkowski(p),
            _ => Norm::Euclidean,
        }
    }

    /// Converts a reduced distance in [`Self::norm`] to a distance.
    #[inline(always)]
    pub(crate) fn reduced_to_distance<T: Real>(self, reduced: T) -> T {
        match self {
            _ if self.is_half_square() => reduced * T::from_f64(0.5),
            _ => self.norm().from_reduced(reduced),
        }
    }

    /// The inverse of [`Self::reduced_to_distance`].
    pub(crate) fn distance_to_reduced<T: Real>(self, distance: T) -> T {
        match self {
            _ if self.is_half_square() => distance * T::from_f64(2.0),
            _ if self.norm() == Norm::Euclidean => distance * distance,
            _ => distance,
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Minkowski(p) => write!(formatter, "minkowski:{p}"),
            _ => formatter.write_str(self.as_ref()),
        }
    }
}

impl FromStr for Metric {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        use Metric::*;
        let text = text.to_lowercase();
        let metric = match text.strip_prefix("minkowski:") {
            Some(power) => power.parse().ok().map(Minkowski),
            None => [Euclidean, Manhattan, Chebyshev, Cosine, OneMinusCosine, Precomputed]
                .into_iter()
                .chain([Correlation, BrayCurtis, Jaccard, Hamming])
                .find(|metric| metric.as_ref() == text),
        };
        let expected = "euclidean, manhattan, chebyshev, minkowski:P, cosine, correlation, \
            braycurtis, jaccard, hamming or precomputed";
        metric.ok_or(ParseError { expected })
    }
}
