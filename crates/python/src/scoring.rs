//! Labels, anomaly scores and windows.

use isofold_batch::{Job, Options};
use isofold_engine::{self as engine, RowBuffer};

use pyo3::prelude::*;

use crate::arrays::{self, Matrix, PyFeature};
use crate::completion::{into_array, map_blocks};
use crate::keywords::{self, Keywords};
use crate::model::Model;
use crate::table::ArrowTable;
use crate::threads;

/// Predicts the class index of each row. See [`map_rows`].
#[pyfunction]
pub fn predict_rows(
    py: Python,
    model: &Model,
    rows: Matrix,
    row_offset: usize,
    thread_count: usize,
) -> PyResult<Py<PyAny>> {
    map_rows(py, &rows, row_offset, thread_count, |block| {
        Ok(model.0.predict(block)?.into_iter().map(f64::from).collect())
    })
}

/// Computes the anomaly score of each row. See [`map_rows`].
#[pyfunction]
pub fn score_rows(
    py: Python,
    model: &Model,
    rows: Matrix,
    row_offset: usize,
    thread_count: usize,
) -> PyResult<Py<PyAny>> {
    map_rows(py, &rows, row_offset, thread_count, |block| model.0.score_anomalies(block))
}

/// Returns the results of `function` with shape (row_count, 1). Errors count rows from `row_offset`.
fn map_rows(
    py: Python,
    rows: &Matrix,
    row_offset: usize,
    thread_count: usize,
    function: impl Fn(engine::Rows) -> engine::Result<Vec<f64>> + Sync,
) -> PyResult<Py<PyAny>> {
    let rows = rows.as_rows()?;
    let output = threads::run_in_pool(py, thread_count, |cancel| {
        map_blocks(rows, 1, cancel, |block| {
            RowBuffer::from_f64(
                function(block).map_err(|error| error.map_row_index(|row| row_offset + row))?,
                1,
            )
        })
    })?;
    into_array(py, &output)
}

/// Returns the statistics of each window of `model` over the `channels` of `table`, and warnings.
#[pyfunction]
pub fn read_windows(
    py: Python,
    model: &Model,
    table: &ArrowTable,
    channels: Vec<PyFeature>,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<(Py<PyAny>, Vec<String>)> {
    let options = Options { keep: Some(Vec::new()), ..keywords::parse_options(options)? };
    let (windows, notes) = threads::run_in_pool(py, thread_count, |_| {
        let (source, channels) = (table.to_source()?, arrays::import_features(channels));
        Ok(Job::with_features(&source, &channels, &options)?.collect_windows(&model.0)?)
    })?;
    Ok((into_array(py, &windows)?, notes))
}
