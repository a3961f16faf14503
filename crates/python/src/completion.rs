//! Rows with missing cells, and the inverse transform.

use isofold_batch::{Job, Missing, Options};
use isofold_engine::{self as engine, CellCounts, Feature, Monitor, RowBuffer, Rows, Values};
use pyo3::prelude::*;

use crate::arrays::{self, Matrix, PyFeature};
use crate::error::Result;
use crate::imputer::Imputer;
use crate::keywords::{self, Keywords};
use crate::model::Model;
use crate::table::ArrowTable;
use crate::threads::{self, CancelFlag};

/// A signal is handled between blocks of this many values.
const BLOCK_VALUE_COUNT: usize = 1 << 20;

/// Returns a warning for each column in which `counts` has unseen categories.
pub fn format_unseen_warnings(counts: &CellCounts) -> Vec<String> {
    let warnings = counts.unseen_categories.iter().map(|(name, count)| {
        format!("{count} row(s) have a category of `{name}` that the model lacks")
    });
    warnings.collect()
}

/// Applies `function` to blocks of `rows`, and concatenates its results, of `output_width` values.
pub fn map_blocks(
    rows: Rows,
    output_width: usize,
    cancel: &CancelFlag,
    function: impl Fn(Rows) -> engine::Result<RowBuffer>,
) -> Result<RowBuffer> {
    let mut output = RowBuffer::with_capacity(output_width, rows.len());
    let block_len = BLOCK_VALUE_COUNT.div_ceil(output_width.max(rows.width()));
    for start in (0..rows.len().max(1)).step_by(block_len) {
        if cancel.interrupted() {
            return Err(engine::Error::Interrupted.into());
        }
        let block = function(rows.slice(start..rows.len().min(start + block_len)));
        output.push(block.map_err(|error| error.map_row_index(|row| start + row))?.rows())?;
    }
    Ok(output)
}

pub fn into_array(py: Python, buffer: &RowBuffer) -> PyResult<Py<PyAny>> {
    match buffer.rows().values() {
        Values::F32(values) => arrays::into_array(py, values.to_vec(), buffer.rows().width()),
        Values::F64(values) => arrays::into_array(py, values.to_vec(), buffer.rows().width()),
    }
}

/// Fits an imputer to `rows`, and returns it with the completed rows.
#[pyfunction]
pub fn fit_imputer(
    py: Python,
    rows: Matrix,
    features: Option<Vec<PyFeature>>,
    params: &Keywords,
    thread_count: usize,
) -> PyResult<(Imputer, Py<PyAny>)> {
    let (rows, params) = (rows.as_rows()?, keywords::parse_params(params)?);
    let features = features.map_or_else(|| Feature::unnamed(rows.width()), arrays::import_features);
    let (imputer, completed) = threads::run_in_pool(py, thread_count, |cancel| {
        let mut fitter = params.create_imputer_fitter(features)?;
        fitter.push(rows)?;
        let imputer = fitter.fit(cancel)?;
        let completed = map_blocks(rows, rows.width(), cancel, |block| imputer.impute(block))?;
        Ok((imputer, completed))
    })?;
    Ok((Imputer(imputer), into_array(py, &completed)?))
}

/// Returns `rows` with the estimates of the imputer of `model` in place of NaN.
#[pyfunction]
pub fn impute_rows(
    py: Python,
    model: &Model,
    rows: Matrix,
    thread_count: usize,
) -> PyResult<Py<PyAny>> {
    let rows = rows.as_rows()?;
    let completed = threads::run_in_pool(py, thread_count, |cancel| {
        map_blocks(rows, rows.width(), cancel, |block| model.0.imputer()?.impute(block))
    })?;
    into_array(py, &completed)
}

/// Returns features of shape (row_count, feature_count).
#[pyfunction]
pub fn inverse_transform_rows(
    py: Python,
    model: &Model,
    coordinates: Matrix,
    thread_count: usize,
) -> PyResult<Py<PyAny>> {
    let (coordinates, width) = (coordinates.as_rows()?, Feature::count_values(model.0.features()));
    let rows = threads::run_in_pool(py, thread_count, |cancel| {
        map_blocks(coordinates, width, cancel, |block| model.0.inverse_transform(block))
    })?;
    into_array(py, &rows)
}

/// Returns the coordinates and then the distance of each row, in an array of shape
/// (row_count, dims + 1). They are NaN for a row that the `missing` of `options` skips.
#[pyfunction]
pub fn transform_incomplete(
    py: Python,
    model: &Model,
    rows: Matrix,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<Py<PyAny>> {
    let (model, rows, missing) =
        (&model.0, rows.as_rows()?, keywords::parse_options(options)?.missing);
    let output = threads::run_in_pool(py, thread_count, |cancel| {
        map_blocks(rows, model.dims() + 1, cancel, |block| transform_block(model, block, missing))
    })?;
    into_array(py, &output)
}

fn transform_block(
    model: &engine::Model,
    rows: Rows,
    missing: Missing,
) -> engine::Result<RowBuffer> {
    let metric = model.params().metric;
    // The imputer of a model with a window has already completed the readings of these rows.
    let missing = match missing {
        Missing::Impute if model.window().is_some() => Missing::Skip,
        other => other,
    };
    let is_valid = |&row: &usize| {
        let values = || rows.iter_entries(row).map(|(_, value)| value);
        let is_blank = || values().len() == rows.width() && values().all(f64::is_nan);
        let zeroed = || values().map(|value| if value.is_nan() { 0.0 } else { value });
        let is_empty = || is_blank() || metric.is_undefined_for(zeroed(), rows.width());
        match missing {
            Missing::Error => true,
            Missing::Skip => !is_empty() && values().all(f64::is_finite),
            Missing::Impute => !is_empty(),
        }
    };
    let valid_indices: Vec<_> = (0..rows.len()).filter(is_valid).collect();
    let completed =
        (missing == Missing::Impute).then(|| model.imputer()?.impute(rows)).transpose()?;
    let rows = completed.as_ref().map_or(rows, RowBuffer::rows);
    let mut valid_rows = RowBuffer::with_capacity(rows.width(), valid_indices.len());
    for run in valid_indices.chunk_by(|a, b| a + 1 == *b) {
        valid_rows.push(rows.slice(run[0]..run[0] + run.len()))?;
    }
    let (embedding, dims) = (model.transform(valid_rows.rows())?, model.dims());
    let mut output = vec![f64::NAN; rows.len() * (dims + 1)];
    for (index, row) in valid_indices.into_iter().enumerate() {
        output[row * (dims + 1)..][..dims].copy_from_slice(embedding.row(index));
        output[row * (dims + 1) + dims] = embedding.distances[index];
    }
    RowBuffer::from_f64(output, dims + 1)
}

/// Returns the `features` of `table` with NaN in each missing cell, and warnings. A feature of
/// `model` is encoded as in its fit.
#[pyfunction]
pub fn read_incomplete(
    py: Python,
    table: &ArrowTable,
    features: Vec<PyFeature>,
    model: Option<&Model>,
    thread_count: usize,
) -> PyResult<(Py<PyAny>, Vec<String>)> {
    let model_features = model.map(|model| model.0.input_features());
    let features = match model_features.filter(|own| arrays::export_features(own) == features) {
        Some(model_features) => model_features.to_vec(),
        None => arrays::import_features(features),
    };
    let mut rows = RowBuffer::new(Feature::count_values(&features));
    let counts = threads::run_in_pool(py, thread_count, |_| {
        let (source, options) =
            (table.to_source()?, Options { keep: Some(Vec::new()), ..Options::default() });
        Ok(Job::with_features(&source, &features, &options)?
            .scan_incomplete(|chunk| Ok(rows.push(chunk)?))?)
    })?;
    Ok((into_array(py, &rows)?, format_unseen_warnings(&counts)))
}
