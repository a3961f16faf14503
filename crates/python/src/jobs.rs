//! Jobs over files and Arrow tables, with the command's column rules.

use std::path::PathBuf;

use isofold_batch::{
    FitConfig, Job, OmissionReason, RunConfig, RunHooks, Source, Target, TransformConfig,
    WriteSummary,
};
use pyo3::prelude::*;

use crate::completion::format_unseen_warnings;
use crate::keywords::{self, Keywords};
use crate::model::{FitResult, Model};
use crate::table::ArrowTable;
use crate::threads;

/// Returns the notes that the command prints about `source` and the output.
pub fn format_warnings(source: &Source, summary: &WriteSummary) -> Vec<String> {
    let orphans = summary.orphans.first().map(|path| {
        let (file_count, path) = (summary.orphans.len(), path.display());
        format!("kept {file_count} output file(s) from inputs that this run lacks, such as {path}")
    });
    let escaped = (summary.escaped_formula_count > 0).then(|| {
        let cell_count = summary.escaped_formula_count;
        format!("escaped {cell_count} formula cell(s); escape_formulas=False writes them unchanged")
    });
    let unseen = format_unseen_warnings(&summary.cells);
    source
        .notes()
        .iter()
        .chain(&summary.notes)
        .cloned()
        .chain(unseen)
        .chain(orphans)
        .chain(escaped)
        .collect()
}

/// Warns of each column whose numbers cannot be read. Identifiers and labels need no warning.
fn format_omissions(job: &Job) -> Vec<String> {
    use OmissionReason::{AnnotatedStrings, FormattedStrings, RawBytes, UnsupportedType};
    (job.omitted_columns().iter())
        .filter(|column| {
            matches!(
                column.reason,
                AnnotatedStrings | FormattedStrings | RawBytes | UnsupportedType
            )
        })
        .map(|column| format!("column `{}` is not a feature: {}", column.name, column.reason))
        .collect()
}

#[derive(Default)]
struct OmissionWarnings(Vec<String>);

impl RunHooks for OmissionWarnings {
    fn begin_run(&mut self, job: &Job) -> isofold_batch::Result<()> {
        self.0 = format_omissions(job);
        Ok(())
    }
}

/// Fits a model to the rows of `inputs`, and writes their coordinates to `output`.
#[pyfunction]
pub fn embed_files(
    py: Python,
    inputs: Vec<PathBuf>,
    output: PathBuf,
    read_options: &Keywords,
    params: &Keywords,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<FitResult> {
    let (params, options) = (keywords::parse_params(params)?, keywords::parse_options(options)?);
    let read_options = keywords::parse_read_options(read_options)?;
    threads::run_in_pool(py, thread_count, |cancel| {
        let source = Source::open_with(&inputs, read_options)?;
        let target = Target::new(output);
        let mut omissions = OmissionWarnings::default();
        let (fit, summary) = isofold_batch::embed_files(
            RunConfig { source: &source, options: &options, target: &target, monitor: cancel },
            FitConfig { params: &params, reference_model: None, model_path: None },
            &mut omissions,
        )?;
        let mut result = FitResult::from(fit);
        result.warnings.extend([omissions.0, format_warnings(&source, &summary)].concat());
        Ok(result)
    })
}

/// Writes the coordinates of the rows of `inputs` to `output`. Returns the row count and warnings.
#[pyfunction]
pub fn transform_files(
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
        let target = Target::new(output);
        let config = TransformConfig { model, options: &options, target: &target };
        let source = Source::open_for_transform(&inputs, read_options, config)?;
        let run =
            RunConfig { source: &source, options: &options, target: &target, monitor: cancel };
        let summary = isofold_batch::transform_files(run, model, &mut ())?;
        Ok((summary.rows, format_warnings(&source, &summary)))
    })
}

/// Fits a model to the rows of `table`.
#[pyfunction]
pub fn fit_table(
    py: Python,
    table: &ArrowTable,
    params: &Keywords,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<FitResult> {
    let (params, options) = (keywords::parse_params(params)?, keywords::parse_options(options)?);
    threads::run_in_pool(py, thread_count, |cancel| {
        let source = table.to_source()?;
        let job = Job::for_metric(&source, params.metric, &options)?;
        let mut result = FitResult::from(job.fit(&params, None, cancel)?);
        result.warnings.extend(format_omissions(&job));
        Ok(result)
    })
}

/// Returns the passthrough columns of `table`, followed by its coordinates, and warnings.
#[pyfunction]
pub fn transform_table(
    py: Python,
    model: &Model,
    table: &ArrowTable,
    options: &Keywords,
    thread_count: usize,
) -> PyResult<(ArrowTable, Vec<String>)> {
    let (model, options) = (&model.0, keywords::parse_options(options)?);
    threads::run_in_pool(py, thread_count, |cancel| {
        let source = table.to_source()?;
        let (batches, summary) = Job::with_features(&source, model.input_features(), &options)?
            .collect_with_summary(model, cancel)?;
        Ok((
            ArrowTable { schema: batches[0].schema(), batches },
            format_unseen_warnings(&summary.cells),
        ))
    })
}
