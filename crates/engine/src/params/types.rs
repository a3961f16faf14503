//! [`Params`] and the types of its fields.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::solver::Solver;
use crate::error::ParseError;
use crate::limits::DEFAULT_MEMORY;
use crate::metric::Metric;

/// What to fit. `None` selects the default, and a parameter that the method cannot use is rejected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Params {
    /// The embedding method.
    pub method: Method,
    /// The number of output dimensions.
    pub dims: usize,
    /// The distance between rows.
    pub metric: Metric,
    /// Isomap's neighborhood: the 10 nearest rows by default.
    pub neighborhood: Option<Neighborhood>,
    /// Whether Isomap's graph may be repaired: it may by default.
    pub graph: Option<GraphMode>,
    /// The rows fitted: 100,000 by default, and 10,000 for [`Method::Mds`].
    pub sample: Option<RowLimit>,
    /// By default, all rows up to 5,000; above that, doubling from 256 until convergence.
    pub landmarks: Option<RowLimit>,
    /// The maximum number of iterations of [`Method::Mds`].
    pub max_iterations: Option<usize>,
    /// [`Method::Mds`] stops when an iteration lowers stress by less than this fraction.
    pub min_relative_change: Option<f64>,
    /// Whether [`Method::Mds`] preserves only the rank order of the distances. Its disparities
    /// then have a mean square of 1, and it fits 4,000 rows by default.
    #[serde(default)]
    pub nonmetric: bool,
    /// Whether to scale each feature to unit variance.
    pub standardize: bool,
    /// Whether outliers and hubs stay in the fit. By default they are excluded, and transformed like
    /// new rows. It is not saved with a model.
    #[serde(skip)]
    pub keep_outliers: bool,
    /// The seed of every random choice.
    pub seed: u64,
    /// The floating-point precision of the model. Single precision is raised to double if the
    /// distances span too many orders of magnitude for it.
    pub precision: Precision,
    /// The memory budget in bytes. It decides whether a fit runs, and never changes its result.
    #[serde(skip, default = "get_default_memory")]
    pub memory: u64,
    /// Whether to compute [`Report::assessment`](crate::Report::assessment), which takes two more
    /// fits.
    #[serde(skip)]
    pub assess: bool,
    /// Solver options.
    #[serde(skip)]
    pub solver: Solver,
}

fn get_default_memory() -> u64 {
    DEFAULT_MEMORY
}

impl Default for Params {
    fn default() -> Self {
        Self {
            method: Method::default(),
            dims: 2,
            metric: Metric::default(),
            neighborhood: None,
            graph: None,
            sample: None,
            landmarks: None,
            max_iterations: None,
            min_relative_change: None,
            nonmetric: false,
            standardize: false,
            keep_outliers: false,
            seed: 0,
            precision: Precision::default(),
            memory: DEFAULT_MEMORY,
            assess: false,
            solver: Solver::default(),
        }
    }
}

/// An embedding method.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = ParseError, parse_err_fn = reject_method)]
pub enum Method {
    /// Preserves geodesic distances along a neighborhood graph.
    #[default]
    Isomap,
    /// Minimizes stress.
    Mds,
    /// Preserves inner products, by an eigendecomposition.
    ClassicalMds,
    /// Projects onto the directions of largest variance.
    Pca,
}

fn reject_method(_: &str) -> ParseError {
    ParseError { expected: "isomap, mds, classical-mds or pca" }
}

/// Whether Isomap repairs a graph that would distort the embedding.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = ParseError, parse_err_fn = reject_graph_mode)]
pub enum GraphMode {
    /// The same as `Plain`, unless a repair is clearly better.
    #[default]
    Auto,
    /// Standard Isomap.
    Plain,
}

fn reject_graph_mode(_: &str) -> ParseError {
    ParseError { expected: "auto or plain" }
}

/// Which rows are a row's neighbors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Neighborhood {
    /// The k nearest, capped at the number of other rows.
    Nearest(usize),
    /// All rows within a distance.
    Radius(f64),
    /// The k nearest, for the smallest k whose residual variance is near the lowest.
    Auto,
}

impl FromStr for Neighborhood {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        text.parse().map(Self::Nearest).map_err(|_| ParseError::INTEGER_OR_AUTO)
    }
}

/// A maximum number of rows, or all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowLimit {
    /// At most this many rows.
    Rows(usize),
    /// Every row.
    All,
}

impl FromStr for RowLimit {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse().map(Self::Rows).map_err(|_| ParseError { expected: "a whole number or `all`" })
    }
}

/// The floating-point type of a model's rows and distances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Precision {
    /// `f32`.
    #[default]
    Single,
    /// `f64`.
    Double,
}

impl Precision {
    /// The size of one value.
    pub(crate) fn value_bytes(self) -> usize {
        match self {
            Self::Single => size_of::<f32>(),
            Self::Double => size_of::<f64>(),
        }
    }
}
