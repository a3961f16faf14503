//! The operations of a [`Model`] that yield features: imputation and the inverse transform.

use std::sync::OnceLock;

use super::fitted::{Model, ModelVariant};
use crate::data::{Feature, RowBuffer, Rows, validate};
use crate::error::{Error, ParamName, Result};
use crate::full_model::FullModel;
use crate::impute::Imputer;
use crate::inverse::{Inverse, get_projection};
use crate::metric::Metric;
use crate::once::get_or_build;
use crate::simd::Scalar;

impl Model {
    /// Stores `imputer`, which completed the rows of the fit, in the model and its file.
    ///
    /// # Errors
    /// [`Error::FeatureCount`] if `imputer` has another width than the model, and
    /// [`Error::InvalidParam`] if it depends on another model.
    pub fn with_imputer(mut self, imputer: Imputer) -> Result<Self> {
        let (expected, actual) = (self.count_input_values(), imputer.feature_count());
        if actual != expected {
            return Err(Error::FeatureCount { expected, actual });
        }
        ParamName::Missing.require(imputer.is_storable(), "needs an imputer from ImputerFitter")?;
        (self.completion.saved_imputer, self.checksum) = (Some(imputer), OnceLock::new());
        Ok(self)
    }

    /// The values in an input row, which for a model with a window is one reading.
    pub(super) fn count_input_values(&self) -> usize {
        Feature::count_values(self.input_features())
    }

    /// The stored imputer; without one, an imputer that uses the training rows or, for PCA, the axes.
    ///
    /// # Errors
    /// [`Error::InvalidParam`] if the model stores no imputer and is compact, has a window, or has
    /// the precomputed, correlation or Jaccard metric.
    pub fn imputer(&self) -> Result<&Imputer> {
        if let Some(imputer) = &self.completion.saved_imputer {
            return Ok(imputer);
        }
        let reason = "cannot impute precomputed distances; the method mds accepts unknown ones";
        ParamName::Missing.require(self.params().metric.has_features(), reason)?;
        let reason = "cannot impute with this model of windows; fit it again with imputation";
        ParamName::Missing.require(self.window().is_none(), reason)?;
        // The training rows have lost their means, or their magnitudes.
        let metric = self.params().metric;
        let reason = format_args!("can impute for the metric {metric} only if the fit did");
        ParamName::Missing
            .require(!matches!(metric, Metric::Correlation | Metric::Jaccard), reason)?;
        get_or_build(&self.completion.derived_imputer, || match &self.variant {
            ModelVariant::Single(model) => derive_imputer(model),
            ModelVariant::Double(model) => derive_imputer(model),
            ModelVariant::Compact(_) => {
                Err(ParamName::Missing
                    .reject("cannot impute with a compact model; use the full one"))
            }
        })
    }

    /// Maps `coordinates`, of shape `(row_count, dims)`, to `f64` rows of features in input units.
    ///
    /// PCA is inverted exactly. The other methods interpolate between the training rows that are
    /// nearest in the embedding. An angular metric discards a row's norm, so it is 1 in the result.
    ///
    /// # Errors
    /// [`Error::FeatureCount`] unless `coordinates` has `dims` columns, [`Error::NotFinite`], and
    /// [`Error::NoInverse`] if the model is compact or its metric is precomputed.
    pub fn inverse_transform(&self, coordinates: Rows) -> Result<RowBuffer> {
        validate::check_rows(coordinates, self.dims(), Metric::Euclidean).map_err(|error| {
            match error {
                Error::FeatureCount { expected, actual } => {
                    Error::CoordinateCount { expected, actual }
                }
                other => other,
            }
        })?;
        let values = match &self.variant {
            _ if !self.params().metric.has_features() => {
                Err(Error::NoInverse { reason: "it was fitted to distances, and has no features" })
            }
            ModelVariant::Single(model) => self.invert(model, coordinates),
            ModelVariant::Double(model) => self.invert(model, coordinates),
            ModelVariant::Compact(_) => {
                Err(Error::NoInverse { reason: "it is compact; use the full model" })
            }
        };
        RowBuffer::from_f64(values?, Feature::count_values(self.features()))
    }

    fn invert<T: Scalar>(&self, model: &FullModel<T>, coordinates: Rows) -> Result<Vec<f64>> {
        get_or_build(&self.completion.inverse, || Inverse::new(model))?.apply(model, coordinates)
    }
}

fn derive_imputer<T: Scalar>(model: &FullModel<T>) -> Result<Imputer> {
    match get_projection(model) {
        Some(projection) => Ok(Imputer::from_projection(&model.scaler, projection)),
        None => Imputer::from_training_rows(&model.scaler, &model.training_set.points),
    }
}
