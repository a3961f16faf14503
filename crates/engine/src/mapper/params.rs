//! The parameters of Mapper.

use std::convert::Infallible;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{ParseError, Result};
use crate::limits::DEFAULT_MEMORY;
use crate::metric::Metric;
use crate::params::{Params, RowLimit};

/// The maximum number of bins in a cover, over all its lenses.
pub const MAX_BINS: usize = 10_000;
/// The maximum number of clusters per bin.
pub const MAX_CLUSTERS: usize = 1000;
/// The mean number of clusters per bin when [`Clusters::Auto`] subdivides bins in full.
pub const MEAN_WARD_CLUSTERS: usize = 10;
/// The default of [`MapperParams::min_samples`], as in KeplerMapper.
pub const DEFAULT_MIN_SAMPLES: usize = 3;
/// An edge needs a row in an overlap, so a small input gets fewer bins: 2, plus one for this many
/// rows.
const ROWS_PER_DEFAULT_BIN: usize = 40;
const DEFAULT_BINS: RangeInclusive<usize> = 3..=10;
/// The default overlap loses a percentage point for this many rows. From 50%, three bins would meet.
const ROWS_PER_OVERLAP_PERCENT: usize = 20;
const DEFAULT_OVERLAP_PERCENT: RangeInclusive<usize> = 30..=45;
/// The rows from which the default overlap is the smallest.
const MIN_OVERLAP_ROW_COUNT: usize = 500;
/// The condensed distances of this many rows take 200 MB.
const DEFAULT_SAMPLE_COUNT: usize = 10_000;

/// A function from rows to numbers, whose range the bins cover.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lens {
    /// The count of rows within [`MapperParams::lens_radius`].
    Density,
    /// The mean distance to all rows.
    Eccentricity,
    /// The first principal component, or the second if this is the second such lens.
    Pca,
    /// The first Isomap coordinate, or the second if this is the second such lens.
    Isomap,
    /// Values that the caller supplies, under this name.
    #[serde(untagged)]
    Column(String),
}

/// How a lens is cut into bins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = ParseError, parse_err_fn = reject_spacing)]
pub enum Spacing {
    /// Each bin spans the same range of values.
    #[default]
    EqualWidth,
    /// Each bin holds the same number of rows, as far as ties allow.
    EqualCount,
}

/// How the rows of a bin are grouped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clusters {
    /// Single linkage, cut at gaps in its merge heights. Rows of high intrinsic dimension that have
    /// few gaps are subdivided by Ward linkage, into more clusters the larger their bin.
    #[default]
    Auto,
    /// DBSCAN, with [`MapperParams::eps`] and [`MapperParams::min_samples`]. Noise is in no node.
    Dbscan,
    /// This many by Ward linkage, or one for each distinct row if there are fewer.
    #[serde(untagged)]
    Ward(usize),
}

/// The parameters of a Mapper graph.
#[derive(Clone, Debug, PartialEq)]
pub struct MapperParams {
    /// One lens or two.
    pub lenses: Vec<Lens>,
    /// The radius of [`Lens::Density`]: by default, the 10th percentile of the distances.
    pub lens_radius: Option<f64>,
    /// The number of bins: one value for all lenses, or one for each. If empty, 10, or fewer for
    /// under 320 rows.
    pub bins: Vec<usize>,
    /// The fraction of a bin that overlaps the next: one value for all lenses, or one for each. If
    /// empty, 0.3, or up to 0.45 for under 500 rows.
    pub overlap: Vec<f64>,
    /// How a lens is cut into bins.
    pub spacing: Spacing,
    /// How the rows of a bin are grouped.
    pub clusters: Clusters,
    /// The radius of [`Clusters::Dbscan`]: by default, the distance within which 95% of the rows
    /// have 10 neighbors.
    pub eps: Option<f64>,
    /// The rows within `eps` of a core row, itself included: by default, [`DEFAULT_MIN_SAMPLES`].
    pub min_samples: Option<usize>,
    /// The distance function.
    pub metric: Metric,
    /// Whether to scale each feature to unit variance.
    pub standardize: bool,
    /// The rows clustered, 10,000 by default. Each other row joins the nearest of them in its bins.
    pub sample: Option<RowLimit>,
    /// The seed of every random choice.
    pub seed: u64,
    /// The memory budget in bytes. It decides whether the fit runs, and never changes the result.
    pub memory: u64,
}

impl Default for MapperParams {
    fn default() -> Self {
        Self {
            lenses: vec![Lens::Density],
            lens_radius: None,
            bins: Vec::new(),
            overlap: Vec::new(),
            eps: None,
            min_samples: None,
            spacing: Spacing::default(),
            clusters: Clusters::default(),
            metric: Metric::default(),
            standardize: false,
            sample: None,
            seed: 0,
            memory: DEFAULT_MEMORY,
        }
    }
}

impl MapperParams {
    /// The parameters that also apply to an embedding.
    pub(super) fn to_embedding_params(&self) -> Params {
        let Self { metric, standardize, seed, memory, .. } = *self;
        Params { metric, standardize, seed, memory, ..Params::default() }
    }

    /// Returns these parameters with one of `bins` and of `overlap` for each lens.
    pub(super) fn resolve_cover(&self, row_count: usize) -> Self {
        fn expand<T: Copy>(values: &[T], default: T, lens_count: usize) -> Vec<T> {
            let get_value = |lens| *values.get(lens).or(values.first()).unwrap_or(&default);
            (0..lens_count).map(get_value).collect()
        }
        let bins = (2 + row_count / ROWS_PER_DEFAULT_BIN)
            .clamp(*DEFAULT_BINS.start(), *DEFAULT_BINS.end());
        let extra = MIN_OVERLAP_ROW_COUNT.saturating_sub(row_count) / ROWS_PER_OVERLAP_PERCENT;
        let percent = (DEFAULT_OVERLAP_PERCENT.start() + extra).min(*DEFAULT_OVERLAP_PERCENT.end());
        Self {
            bins: expand(&self.bins, bins, self.lenses.len()),
            overlap: expand(&self.overlap, percent as f64 / 100.0, self.lenses.len()),
            ..self.clone()
        }
    }

    /// The number of rows to cluster, out of `row_count`.
    pub(super) fn resolve_sample_count(&self, row_count: usize) -> usize {
        match self.sample {
            Some(RowLimit::Rows(sample)) => row_count.min(sample),
            None if self.metric.has_features() => row_count.min(DEFAULT_SAMPLE_COUNT),
            _ => row_count,
        }
    }
}

impl fmt::Display for Lens {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The name of a built-in lens or of a column. `column:NAME` always names a column.
impl FromStr for Lens {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let built_in = [Self::Density, Self::Eccentricity, Self::Pca, Self::Isomap];
        let column = || Self::Column(text.strip_prefix("column:").unwrap_or(text).into());
        Ok(built_in.into_iter().find(|lens| lens.to_string() == text).unwrap_or_else(column))
    }
}

fn reject_spacing(_: &str) -> ParseError {
    ParseError { expected: "equal-width or equal-count" }
}

impl FromStr for Clusters {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        if text.eq_ignore_ascii_case("dbscan") {
            return Ok(Self::Dbscan);
        }
        let error = ParseError { expected: "a whole number, `auto` or `dbscan`" };
        text.parse().map(Self::Ward).map_err(|_| error)
    }
}
