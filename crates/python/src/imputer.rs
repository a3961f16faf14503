//! An imputer between its fit and that of the model that stores it.

use pyo3::prelude::*;

#[pyclass(frozen, module = "isofold._native")]
pub struct Imputer(pub isofold_engine::Imputer);
