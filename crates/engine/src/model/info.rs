//! A serializable summary of a model.

use serde::Serialize;

use super::fitted::{Model, ModelVariant, with_variant};
use super::metadata::ModelMetadata;
use crate::compact::CompactInfo;
use crate::data::Feature;
use crate::labels::Labels;
use crate::params::Params;
use crate::window::Window;

/// The metadata of a [`Model`].
#[derive(Clone, Debug, Serialize)]
pub struct ModelInfo {
    /// [`Model::identity`], in hexadecimal.
    pub identity: String,
    /// The version of the file format.
    pub format_version: u32,
    /// The parameters of the fit.
    #[serde(flatten)]
    pub params: Params,
    /// The input columns.
    pub features: Vec<Feature>,
    /// The number of input rows of the fit.
    pub rows: u64,
    /// The number of rows that the model stores.
    pub stored_rows: usize,
    /// The number of landmarks that the model stores.
    pub stored_landmarks: Option<usize>,
    /// The eigenvalue of each output dimension.
    pub eigenvalues: Vec<f64>,
    /// How readings become rows, if those are windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// The classes that the model predicts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
    /// [`Model::anomaly_threshold`].
    pub anomaly_threshold: Option<f64>,
    /// The metadata of a compact model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compact: Option<CompactInfo>,
}

impl Model {
    /// The model's metadata.
    pub fn info(&self) -> ModelInfo {
        let ModelMetadata { params, rows, eigenvalues, window, labels, .. } = self.metadata.clone();
        ModelInfo {
            identity: format!("{:016x}", self.identity()),
            format_version: self.format_version,
            params,
            features: self.input_features().to_vec(),
            rows,
            stored_rows: with_variant!(&self.variant, model => model.len()),
            stored_landmarks: with_variant!(&self.variant, model => model.landmark_count()),
            eigenvalues,
            window,
            labels,
            anomaly_threshold: self.anomaly_threshold().ok().flatten(),
            compact: if let ModelVariant::Compact(model) = &self.variant {
                Some(model.info())
            } else {
                None
            },
        }
    }
}
