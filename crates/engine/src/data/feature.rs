//! The named columns that a row's values come from.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A named input column: a scalar, a vector, a category or a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feature {
    /// The column's name.
    pub name: String,
    /// The length of a vector column, or the number of categories; `None` for a scalar column.
    pub length: Option<usize>,
    /// How the column's cells become values.
    #[serde(default, skip_serializing_if = "Encoding::is_numeric")]
    pub encoding: Encoding,
}

/// How the cells of a [`Feature`] become the values of a row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    /// The cells are numbers or vectors.
    #[default]
    Numeric,
    /// One-hot: a value for each of these sorted categories, which is 1 for the cell's and 0 for
    /// the others. Standardization gives these values a total variance of 1.
    Categories(Vec<String>),
    /// Seconds from 1970-01-01 to the start of a day.
    Date,
    /// Seconds since 1970-01-01 00:00.
    Timestamp {
        /// Whether the column has a time zone, so that the seconds are in UTC.
        is_utc: bool,
    },
}

impl Encoding {
    /// Whether this is [`Self::Numeric`].
    pub fn is_numeric(&self) -> bool {
        *self == Self::Numeric
    }
}

impl Feature {
    /// A column of numbers, or of vectors of `length` numbers.
    pub fn new(name: impl Into<String>, length: Option<usize>) -> Self {
        Self { name: name.into(), length, encoding: Encoding::Numeric }
    }

    /// A column of `categories`, which are sorted and deduplicated.
    pub fn categorical(name: impl Into<String>, mut categories: Vec<String>) -> Self {
        categories.sort_unstable();
        categories.dedup();
        let length = Some(categories.len());
        Self { name: name.into(), length, encoding: Encoding::Categories(categories) }
    }

    /// The features of an array without column names: one vector called `features`.
    pub fn unnamed(feature_count: usize) -> Vec<Self> {
        vec![Self::new("features", Some(feature_count))]
    }

    /// The number of values in a row that holds `features`.
    pub fn count_values(features: &[Self]) -> usize {
        features.iter().map(|feature| feature.length.unwrap_or(1)).fold(0, usize::saturating_add)
    }

    /// Pairs each of `features` with the indices of its values in a row.
    pub fn iter_ranges(features: &[Self]) -> impl Iterator<Item = (&Self, Range<usize>)> {
        features.iter().scan(0, |end, feature| {
            let start = *end;
            *end += feature.length.unwrap_or(1);
            Some((feature, start..*end))
        })
    }

    /// The name of this feature's value at `index`: `x`, `pixels[12]` or `color=red`.
    pub fn get_value_name(&self, index: usize) -> String {
        match (&self.encoding, self.length) {
            (Encoding::Categories(categories), _) => format!("{}={}", self.name, categories[index]),
            (_, Some(_)) => format!("{}[{index}]", self.name),
            (_, None) => self.name.clone(),
        }
    }

    /// Whether `length` agrees with `encoding`.
    pub(crate) fn is_valid(&self) -> bool {
        match &self.encoding {
            Encoding::Numeric => true,
            Encoding::Categories(categories) => {
                !categories.is_empty()
                    && self.length == Some(categories.len())
                    && categories.is_sorted_by(|a, b| a < b)
            }
            Encoding::Date | Encoding::Timestamp { .. } => self.length.is_none(),
        }
    }
}

/// Replaces the deviation of each indicator with the root of its category's total variance.
pub fn pool_category_deviations(features: &[Feature], deviations: &mut [f64]) {
    for (feature, range) in Feature::iter_ranges(features) {
        if let Encoding::Categories(_) = feature.encoding {
            let pooled = deviations[range.clone()].iter().copied().fold(0.0, f64::hypot);
            deviations[range].fill(pooled);
        }
    }
}
