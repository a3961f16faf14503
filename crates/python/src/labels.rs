//! The labels of an estimator's training rows.

use isofold_engine::{Annotation, Labels};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// A tuple of [`Labels`] as JSON, and each row's class index.
#[derive(FromPyObject)]
pub struct RowLabels<'py>(String, PyReadonlyArray1<'py, u16>);

impl RowLabels<'_> {
    pub fn parse_labels(&self) -> PyResult<Labels> {
        serde_json::from_str(&self.0).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    pub fn to_annotations(&self) -> Vec<Annotation> {
        self.1.as_array().iter().map(|&class| Annotation { class, group: 0 }).collect()
    }
}
