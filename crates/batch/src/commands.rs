//! The embed and transform sequences that the command and the Python package share.
//!
//! Each reserves its outputs before the work starts, and commits them together at the end.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use isofold_engine::{Error as EngineError, Fit, Model, Monitor, ParamName, Report, ValidParams};

use crate::error::{Error, Result};
use crate::job::{Job, StagedOutput, WriteSummary};
use crate::options::Options;
use crate::source::Source;
use crate::write::{Pending, Target};

/// The input and output of [`embed_files`] and [`transform_files`].
#[derive(Clone, Copy)]
pub struct RunConfig<'a> {
    /// The rows to read.
    pub source: &'a Source,
    /// The columns to read and write.
    pub options: &'a Options,
    /// Where the rows are written.
    pub target: &'a Target,
    /// Receives progress, and can interrupt.
    pub monitor: &'a dyn Monitor,
}

/// The fit of [`embed_files`].
pub struct FitConfig<'a> {
    /// The method and its parameters.
    pub params: &'a ValidParams,
    /// A model onto which the new one is rotated and reflected.
    pub reference_model: Option<Model>,
    /// Where to save the model.
    pub model_path: Option<&'a Path>,
}

/// A run whose rows are written but not committed.
pub struct StagedRun<'a> {
    /// The model that transformed the rows.
    pub model: &'a Model,
    /// The report of the fit, if the run had one.
    pub report: Option<&'a Report>,
    /// What was written.
    pub summary: &'a WriteSummary,
    /// The files from which the output can be read. Empty for a pipe.
    pub paths: &'a [PathBuf],
}

/// Adds files, such as a report or a plot, to a run's commit. `()` adds none.
pub trait RunHooks {
    /// Called when the columns are selected and the output is reserved, before any fit.
    ///
    /// # Errors
    ///
    /// Any error ends the run.
    fn begin_run(&mut self, _job: &Job) -> Result<()> {
        Ok(())
    }

    /// Whether [`RunHooks::stage_files`] reads [`StagedRun::paths`]. An output in an object store
    /// is then also written to a temporary file.
    fn reads_output(&self) -> bool {
        false
    }

    /// Returns complete files to commit together with the output.
    ///
    /// # Errors
    ///
    /// Any error ends the run, and leaves earlier files unchanged.
    fn stage_files(&mut self, _run: &StagedRun) -> Result<Vec<Pending>> {
        Ok(Vec::new())
    }
}

impl RunHooks for () {}

/// Fits a model to the source, and writes every row's coordinates to the target.
///
/// # Errors
///
/// As [`Job::for_metric`], [`Job::output`], [`Job::fit`] and `hooks`, or if a row or the model
/// cannot be written. No file is then added or changed, and each directory that the run created
/// is removed, unless it held the model or a file of `hooks`.
pub fn embed_files(
    run: RunConfig,
    fit: FitConfig,
    hooks: &mut dyn RunHooks,
) -> Result<(Fit, WriteSummary)> {
    let FitConfig { params, reference_model, model_path } = fit;
    let Options { predict, anomaly, max_drift, label, .. } = run.options;
    ParamName::Predict.require(!predict || label.is_some(), "needs a label column")?;
    ParamName::MaxDrift.require(max_drift.is_none(), "applies only to a transform")?;
    anomaly.then(|| params.require_stored_rows(ParamName::Anomaly)).transpose()?;
    let job = Job::for_metric(run.source, params.metric, run.options)?;
    let mut output = job.output(run.target, params.dims)?;
    // The model is not saved before the commit, so no file may appear earlier.
    output.is_resumable = false;
    model_path.map(|path| run.source.check_output_path(path)).transpose()?;
    let mut model_file = model_path.map(Pending::create).transpose()?;
    hooks.begin_run(&job)?;
    output.keeps_local_copy = hooks.reads_output();

    let fit = job.fit(params, reference_model, run.monitor)?;
    model_file.iter_mut().try_for_each(|file| write_model(&fit.model, file))?;
    let mut staged = output.stage(&fit.model, fit.placed.as_ref(), run.monitor)?;
    // The output may reuse the fit's coordinates, without reading any feature.
    staged.summary.cells = fit.report.cells.clone();
    let hook_files = stage_hook_files(hooks, &staged, &fit.model, Some(&fit.report))?;
    // The model is renamed first, so even SIGKILL leaves no output of an unsaved model.
    let summary = staged.commit(model_file.into_iter().chain(hook_files).collect())?;
    Ok((fit, summary))
}

/// Writes the coordinates that `model` gives every row of the source to the target.
///
/// # Errors
///
/// As [`Job::with_features`], [`Job::output`] and `hooks`, or if a row cannot be read, transformed
/// or written. Earlier files are then unchanged. A directory keeps its complete new files, so that
/// the next run resumes.
pub fn transform_files(
    run: RunConfig,
    model: &Model,
    hooks: &mut dyn RunHooks,
) -> Result<WriteSummary> {
    let job = Job::with_features(run.source, model.input_features(), run.options)?;
    let mut output = job.output(run.target, model.dims())?;
    output.measures_drift = true;
    hooks.begin_run(&job)?;
    output.keeps_local_copy = hooks.reads_output();
    let staged = output.stage(model, None, run.monitor)?;
    let hook_files = stage_hook_files(hooks, &staged, model, None)?;
    staged.commit(hook_files)
}

/// Writes `model` to `file`, without committing it.
///
/// # Errors
///
/// [`Error::Io`], naming the file, if a write fails.
pub fn write_model(model: &Model, file: &mut Pending) -> Result<()> {
    let path = file.path().to_owned();
    let mut buffered = BufWriter::new(file);
    model.write(&mut buffered).and_then(|_| Ok(buffered.flush()?)).map_err(|error| match error {
        EngineError::Io(source) => Error::Io { path, source },
        other => other.into(),
    })
}

fn stage_hook_files(
    hooks: &mut dyn RunHooks,
    output: &StagedOutput,
    model: &Model,
    report: Option<&Report>,
) -> Result<Vec<Pending>> {
    hooks.stage_files(&StagedRun {
        model,
        report,
        summary: &output.summary,
        paths: &output.list_staged_paths(),
    })
}
