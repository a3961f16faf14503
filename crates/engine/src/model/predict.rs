//! The labels, anomaly scores and windows of a [`Model`].

use super::fitted::{Model, ModelVariant};
use crate::data::{Feature, Rows};
use crate::error::{ParamName, Result};
use crate::labels::Labels;
use crate::window::{Window, WindowStream};

impl Model {
    /// The classes that [`Self::predict`] returns indices into, if the fit had labels.
    pub fn labels(&self) -> Option<&Labels> {
        self.metadata.labels.as_ref()
    }

    /// How readings become this model's rows, if those are windows.
    pub fn window(&self) -> Option<&Window> {
        self.metadata.window.as_ref()
    }

    /// Starts a stream that converts readings to this model's rows, if those are windows. A compact
    /// model's stream computes exactly as a board does.
    ///
    /// # Errors
    /// The errors of [`Window::start_stream`].
    pub fn start_window_stream(&self) -> Result<Option<WindowStream>> {
        let start = match self.variant {
            ModelVariant::Compact(_) => Window::start_board_stream,
            _ => Window::start_stream,
        };
        self.window().map(start).transpose()
    }

    /// The columns of an input: the window's channels, or else [`Self::features`].
    pub fn input_features(&self) -> &[Feature] {
        self.window().map_or(self.features(), |window| &window.channels)
    }

    /// [`Self::labels`], for a caller that needs them.
    ///
    /// # Errors
    /// [`Error::InvalidParam`](crate::Error::InvalidParam) if the model has none.
    pub fn require_labels(&self) -> Result<&Labels> {
        let reason = "needs a model that was fitted with labels";
        self.labels().ok_or_else(|| ParamName::Predict.reject(reason))
    }

    /// Predicts each row's index into [`Labels::classes`], by a vote of the 10 nearest labeled
    /// training rows, weighted by 1 / distance². A compact model's prototypes vote as on a board.
    ///
    /// # Errors
    /// The errors of [`Self::require_labels`] and [`Self::transform`].
    pub fn predict(&self, rows: Rows) -> Result<Vec<u16>> {
        self.require_labels()?;
        let mut classes = Vec::with_capacity(rows.len());
        self.visit_chunks(rows, |chunk| {
            classes.extend(match &self.variant {
                ModelVariant::Single(model) => model.predict(chunk)?,
                ModelVariant::Double(model) => model.predict(chunk)?,
                ModelVariant::Compact(model) => model.predict(chunk)?,
            });
            Ok(())
        })?;
        Ok(classes)
    }

    /// The classes of which no row was fitted, so that they are never predicted.
    pub fn list_unfitted_classes(&self) -> Vec<&str> {
        let Some(labels) = self.labels() else { return Vec::new() };
        let mut is_fitted = vec![false; usize::from(u16::MAX) + 1];
        self.get_row_classes().iter().for_each(|&class| is_fitted[usize::from(class)] = true);
        let classes = labels.classes.iter().zip(is_fitted);
        classes.filter(|(_, is_fitted)| !is_fitted).map(|(class, _)| class.as_str()).collect()
    }

    fn get_row_classes(&self) -> &[u16] {
        match &self.variant {
            ModelVariant::Single(model) => &model.scorer.classes,
            ModelVariant::Double(model) => &model.scorer.classes,
            ModelVariant::Compact(model) => model.classes(),
        }
    }

    /// The distance to the nearest training row that about 1% of unseen rows like them exceed, or
    /// `None` if the model stores no rows. A row's anomaly score is its entry in
    /// [`Embedding::distances`](crate::Embedding::distances) over this.
    ///
    /// It is calibrated by the first call or write, unless the model's file holds it.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if allocation fails.
    pub fn anomaly_threshold(&self) -> Result<Option<f64>> {
        match &self.variant {
            ModelVariant::Single(model) => model.get_anomaly_threshold(),
            ModelVariant::Double(model) => model.get_anomaly_threshold(),
            ModelVariant::Compact(model) => Ok(model.anomaly_threshold()),
        }
    }

    /// [`Self::anomaly_threshold`], for the parameter `name`, which needs it.
    ///
    /// # Errors
    /// [`Error::InvalidParam`](crate::Error::InvalidParam) if the model has none.
    pub fn require_anomaly_threshold(&self, name: ParamName) -> Result<f64> {
        self.params().require_stored_rows(name)?;
        let reason = "needs a model with an anomaly threshold; export this one again";
        self.anomaly_threshold()?.ok_or_else(|| name.reject(reason))
    }

    /// Each row's distance to the nearest training row, over [`Self::anomaly_threshold`]. A score
    /// above 1 is an anomaly.
    ///
    /// # Errors
    /// The errors of [`Self::require_anomaly_threshold`] and [`Self::transform`].
    pub fn score_anomalies(&self, rows: Rows) -> Result<Vec<f64>> {
        let threshold = self.require_anomaly_threshold(ParamName::Anomaly)?;
        Ok(self.transform(rows)?.distances.into_iter().map(|x| x / threshold).collect())
    }

    /// Computes the threshold if the model's file must hold it.
    pub(super) fn calibrate_for_file(&self) -> Result<()> {
        let saves_threshold = match &self.variant {
            ModelVariant::Single(model) => model.scorer.saves_threshold,
            ModelVariant::Double(model) => model.scorer.saves_threshold,
            ModelVariant::Compact(_) => false,
        };
        saves_threshold.then(|| self.anomaly_threshold()).transpose().map(drop)
    }
}
