//! The part of a model that is saved as JSON.

use serde::{Deserialize, Serialize};

use crate::compact::ModelSchema;
use crate::data::Feature;
use crate::labels::Labels;
use crate::limits::MAX_FEATURES;
use crate::params::Params;
use crate::window::Window;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ModelMetadata {
    /// The columns of a row. The JSON has the window's channels instead, which determine them.
    pub features: Vec<Feature>,
    pub params: Params,
    pub rows: u64,
    pub eigenvalues: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
}

impl ModelMetadata {
    pub fn to_json(&self) -> Vec<u8> {
        let saved = (self.window.as_ref())
            .map(|window| Self { features: window.channels.clone(), ..self.clone() });
        serde_json::to_vec(saved.as_ref().unwrap_or(self)).expect("every key is a string")
    }

    /// Returns `None` unless `json` is valid metadata.
    pub fn from_json(json: &[u8]) -> Option<Self> {
        let mut metadata: Self = serde_json::from_slice(json).ok()?;
        let is_valid = (1..=MAX_FEATURES).contains(&Feature::count_values(&metadata.features))
            && metadata.features.iter().all(Feature::is_valid)
            && metadata.params.clone().check().is_ok()
            && metadata.labels.as_ref().is_none_or(Labels::is_valid);
        if let Some(window) = metadata.window.as_mut().filter(|_| is_valid) {
            window.channels = metadata.features;
            window.to_spec().ok()?;
            metadata.features = window.list_features();
        }
        is_valid.then_some(metadata)
    }

    pub fn schema(&self) -> ModelSchema<'_> {
        let Self { features, window, labels, .. } = self;
        ModelSchema { features, window: window.as_ref(), labels: labels.as_ref() }
    }

    /// The number of classes; 0 without labels.
    pub fn count_classes(&self) -> usize {
        self.labels.as_ref().map_or(0, |labels| labels.classes.len())
    }
}
