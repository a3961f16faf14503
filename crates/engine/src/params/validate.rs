//! Checks that parameters are in range, and apply to the method and the metric.

use std::ops::{Deref, RangeInclusive};

use super::types::{Method, Neighborhood, Params, RowLimit};
use crate::error::{ParamName, Result};
use crate::limits::{MAX_DIMS, MAX_NEIGHBORS, MAX_SAMPLE};
use crate::metric::Metric;

/// [`Params`] that have passed [`Params::check`]. Only these can be fitted.
#[derive(Clone, Debug, PartialEq)]
pub struct ValidParams(Params);

impl Deref for ValidParams {
    type Target = Params;

    fn deref(&self) -> &Params {
        &self.0
    }
}

impl Params {
    /// Validates the parameters.
    ///
    /// # Errors
    /// [`Error::InvalidParam`](crate::Error::InvalidParam) if a parameter is out of range, or does
    /// not apply to the method or the metric.
    pub fn check(mut self) -> Result<ValidParams> {
        self.check_ranges()?;
        self.check_applicability()?;
        if let Some(Neighborhood::Radius(radius)) = &mut self.neighborhood {
            // A model's parameters are saved as JSON, which has no infinity.
            *radius = radius.min(f64::MAX);
        }
        Ok(ValidParams(self))
    }

    fn check_ranges(&self) -> Result<()> {
        check_range(ParamName::Dims, self.dims, 1..=MAX_DIMS)?;
        match self.neighborhood {
            Some(Neighborhood::Nearest(k)) => {
                check_range(ParamName::Neighbors, k, 1..=MAX_NEIGHBORS)?;
            }
            Some(Neighborhood::Radius(radius)) => {
                ParamName::Radius.require(radius > 0.0, "must be above 0")?;
            }
            _ => {}
        }
        if let Some(RowLimit::Rows(count)) = self.sample {
            check_range(ParamName::Sample, count, 2..=MAX_SAMPLE)?;
        }
        if let Some(RowLimit::Rows(count)) = self.landmarks {
            check_range(ParamName::Landmarks, count, self.dims + 1..=MAX_SAMPLE)?;
        }
        if let Metric::Minkowski(p) = self.metric {
            let reason = "minkowski needs a finite power of at least 1";
            ParamName::Metric.require(p.is_finite() && p >= 1.0, reason)?;
        }
        let is_fraction = (0.0..1.0).contains(&self.min_relative_change.unwrap_or_default());
        ParamName::MinRelativeChange.require(is_fraction, "must be from 0 to under 1")
    }

    fn check_applicability(&self) -> Result<()> {
        use Method::{ClassicalMds, Isomap, Mds};
        let has_radius = matches!(self.neighborhood, Some(Neighborhood::Radius(_)));
        // Each parameter, whether it is set, and the methods that take it.
        let table: [(ParamName, bool, &[Method]); _] = [
            (ParamName::Radius, has_radius, &[Isomap]),
            (ParamName::Neighbors, self.neighborhood.is_some(), &[Isomap]),
            (ParamName::Graph, self.graph.is_some(), &[Isomap]),
            (ParamName::Landmarks, self.landmarks.is_some(), &[Isomap, ClassicalMds]),
            (ParamName::MaxIterations, self.max_iterations.is_some(), &[Mds]),
            (ParamName::MinRelativeChange, self.min_relative_change.is_some(), &[Mds]),
            (ParamName::Nonmetric, self.nonmetric, &[Mds]),
            (ParamName::Sample, self.sample.is_some(), &[Isomap, Mds, ClassicalMds]),
        ];
        for (name, is_set, methods) in table {
            if is_set {
                self.require_method(name, methods)?;
            }
        }
        if self.method == Method::Pca {
            let reason = "must be euclidean or cosine for the method pca; classical-mds takes any";
            let is_linear = matches!(self.metric, Metric::Euclidean | Metric::Cosine);
            ParamName::Metric.require(is_linear, reason)?;
            // The rows of a stream cannot be normalized before their deviations are known.
            let reason = "cannot precede the cosine metric in the method pca; use classical-mds";
            ParamName::Standardize
                .require(!(self.standardize && self.metric.is_angular()), reason)?;
        }
        if matches!(self.metric, Metric::Jaccard | Metric::Hamming) {
            let reason = format_args!("has no meaning for the metric {}", self.metric);
            ParamName::Standardize.require(!self.standardize, reason)?;
        }
        if !self.metric.has_features() {
            let reason = "has no meaning for precomputed distances";
            ParamName::Standardize.require(!self.standardize, reason)?;
            ParamName::Sample.require(!matches!(self.sample, Some(RowLimit::Rows(_))), reason)?;
        }
        Ok(())
    }

    /// Rejects the parameter `name` unless the method is one of `methods`.
    pub(crate) fn require_method(&self, name: ParamName, methods: &[Method]) -> Result<()> {
        let reason = format_args!("has no meaning for the method {}", self.method);
        name.require(methods.contains(&self.method), reason)
    }
}

fn check_range(name: ParamName, value: usize, range: RangeInclusive<usize>) -> Result<()> {
    let (min, max) = (range.start(), range.end());
    name.require(range.contains(&value), format_args!("must be from {min} to {max}, not {value}"))
}
