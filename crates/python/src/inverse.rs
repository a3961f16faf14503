//! The inverse transform of files and Arrow tables.

use std::path::PathBuf;

use isofold_batch::{Job, Source, Target};
use pyo3::prelude::*;

use crate::jobs::format_warnings;
use crate::keywords::{self, Keywords};
use crate::model::Model;
use crate::table::ArrowTable;
use crate::threads;

/// Writes the features for the coordinates in `inputs` to `output`. Returns the row count and warnings.
#[pyfunction]
pub fn inverse_transform_files(
    py: Python,
    model: &Model,
    inputs: Vec<PathBuf>,
    output: PathBuf,
    read_options: &Keywords,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<(u64, Vec<String>)> {
    let (model, options) = (&model.0, keywords::parse_options(options)?);
    let read_options = keywords::parse_read_options(read_options)?;
    threads::run_in_pool(py, thread_count, |cancel| {
        let source = Source::open_with(&inputs, read_options)?;
        let job = Job::of_coordinates(&source, model, &options)?;
        let summary = job.output(&Target::new(output), model.dims())?.write(model, None, cancel)?;
        Ok((summary.rows, format_warnings(&source, &summary)))
    })
}

/// Returns the passthrough columns of `table`, followed by the features for its coordinates.
#[pyfunction]
pub fn inverse_transform_table(
    py: Python,
    model: &Model,
    table: &ArrowTable,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<ArrowTable> {
    let (model, options) = (&model.0, keywords::parse_options(options)?);
    threads::run_in_pool(py, thread_count, |cancel| {
        let source = table.to_source()?;
        let batches = Job::of_coordinates(&source, model, &options)?.collect(model, cancel)?;
        Ok(ArrowTable { schema: batches[0].schema(), batches })
    })
}
