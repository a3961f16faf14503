//! Writes transformed rows to a file, a pipe or a directory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef};
use isofold_engine::{Embedding, Model, Monitor, ParamName};

use super::definition::Job;
use super::stage::{Direction, OutputStage};
use super::transform::WriteSummary;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::scan::plan::PassthroughMode;
use crate::schema::pandas;
use crate::storage::remote::url::reject_url;
use crate::write::{
    DirectoryUpdate, DirectoryWriter, Pending, Target, UpdateConfig, UploadConfig, Writer,
};

/// An output that has been checked and reserved, so that a bad path fails before a long fit.
pub struct Output<'a> {
    job: &'a Job<'a>,
    destination: Destination<'a>,
    /// See [`UpdateConfig::is_resumable`].
    pub(crate) is_resumable: bool,
    /// See [`UploadConfig::keeps_local_copy`].
    pub(crate) keeps_local_copy: bool,
    /// Whether to fill in [`WriteSummary::drift`].
    pub(crate) measures_drift: bool,
}

enum Destination<'a> {
    File(Pending, Format),
    Directory(DirectoryWriter<'a>),
}

/// An output that is complete but not committed.
pub(crate) struct StagedOutput<'a> {
    pub summary: WriteSummary,
    files: StagedFiles<'a>,
}

enum StagedFiles<'a> {
    /// `None` if the reader of a pipe closed it early.
    File(Option<Pending>),
    Directory(Box<DirectoryUpdate<'a>>),
}

impl Job<'_> {
    /// Reserves `target` for an embedding of `dims` dimensions.
    ///
    /// # Errors
    ///
    /// If `target` is an unsupported URL, is or would become an input, names no format or cannot be created, or
    /// if a new column has the name of a passthrough column.
    pub fn output(&self, target: &Target, dims: usize) -> Result<Output<'_>> {
        reject_url(&target.path)?;
        if !self.is_inverse {
            self.build_new_fields(dims, &DataType::Null)?;
        }
        let has_gate = self.options.max_drift.is_some();
        let reason =
            "needs a file or a directory as the output, because a pipe cannot retract rows";
        ParamName::MaxDrift.require(!(has_gate && target.is_stream()), reason)?;
        let destination = if target.is_directory() {
            Destination::Directory(DirectoryWriter::new(self.source(), target, self.options.prune)?)
        } else if self.options.prune.is_some() {
            let path = target.path.display();
            return Err(Error::Usage(format!(
                "pruning applies only to an output directory, and {path} is not one"
            )));
        } else {
            self.source().check_output_path(&target.path)?;
            let format = target.select_format(self.source().format())?;
            Destination::File(Pending::create(&target.path)?, format)
        };
        // The gate is decided after the last row, so no file may appear earlier.
        Ok(Output {
            job: self,
            destination,
            keeps_local_copy: false,
            is_resumable: !has_gate,
            measures_drift: false,
        })
    }
}

impl<'a> Output<'a> {
    /// Transforms every row and commits the output. `fitted_embedding` is the `placed` field of
    /// this job's own fit, which avoids reading the features again.
    ///
    /// # Errors
    ///
    /// If a row cannot be read, transformed or written. Earlier files are then unchanged.
    pub fn write(
        self,
        model: &Model,
        fitted_embedding: Option<&Embedding>,
        monitor: &dyn Monitor,
    ) -> Result<WriteSummary> {
        self.stage(model, fitted_embedding, monitor)?.commit(Vec::new())
    }

    /// As [`Output::write`], without the commit.
    pub(crate) fn stage(
        self,
        model: &Model,
        fitted_embedding: Option<&Embedding>,
        monitor: &dyn Monitor,
    ) -> Result<StagedOutput<'a>> {
        match self.write_rows(model, fitted_embedding, monitor) {
            Err(error) if error.is_closed_pipe() => Ok(StagedOutput {
                summary: WriteSummary { is_pipe_closed: true, ..WriteSummary::default() },
                files: StagedFiles::File(None),
            }),
            result => result,
        }
    }

    fn write_rows(
        self,
        model: &Model,
        fitted_embedding: Option<&Embedding>,
        monitor: &dyn Monitor,
    ) -> Result<StagedOutput<'a>> {
        let Self { job, destination, keeps_local_copy, is_resumable, measures_drift } = self;
        let upload = UploadConfig::new(job.options.memory, keeps_local_copy);
        let has_windows = model.window().is_some() && !job.is_inverse;
        let escape_formulas = job.options.escape_formulas;
        let create_stage = |fitted_embedding, is_text| -> Result<_> {
            let mode = if is_text { PassthroughMode::Verbatim } else { PassthroughMode::Typed };
            let mut stage = OutputStage::new(job, model, fitted_embedding, mode)?;
            if let Direction::Forward(stage) = &mut stage.direction {
                stage.measures_drift = measures_drift;
            }
            Ok(stage)
        };
        match destination {
            Destination::File(mut file, format) => {
                file.configure_upload(upload)?;
                let stage = create_stage(fitted_embedding, format.is_text())?;
                let schema = add_metadata(&stage.schema, job, model);
                let mut writer = Writer::new(file, format, schema, escape_formulas)?;
                let mut summary =
                    stage.transform_files(&stage.list_files(), monitor, |outputs| {
                        writer.write(
                            &outputs.into_iter().map(|output| output.batch).collect::<Vec<_>>(),
                        )
                    })?;
                summary.escaped_formula_count = writer.escaped_count();
                let expected_count = job.source().row_count().filter(|_| !has_windows);
                let file = writer.stage(expected_count.unwrap_or(summary.rows))?;
                Ok(StagedOutput { summary, files: StagedFiles::File(Some(file)) })
            }
            Destination::Directory(writer) => {
                // `fitted_embedding` is indexed over all files, and up-to-date files are not read.
                let stage = create_stage(None, writer.is_text())?;
                let schema = add_metadata(&stage.schema, job, model);
                let mut update = writer.begin_update(UpdateConfig {
                    schema,
                    upload,
                    escape_formulas,
                    is_resumable,
                    has_windows,
                })?;
                let mut file_indices = stage.list_files();
                file_indices.retain(|&index| update.is_stale(index));
                let summary = stage
                    .transform_files(&file_indices, monitor, |outputs| update.write(&outputs))?;
                update.finish_files()?;
                let summary = WriteSummary {
                    up_to_date_count: update.up_to_date_count(),
                    orphans: update.list_orphans(),
                    pruned_count: update.pruned_count(),
                    escaped_formula_count: update.escaped_count,
                    ..summary
                };
                Ok(StagedOutput { summary, files: StagedFiles::Directory(update.into()) })
            }
        }
    }
}

impl StagedOutput<'_> {
    /// Returns the paths from which the rows can be read before the commit: none for a pipe.
    pub fn list_staged_paths(&self) -> Vec<PathBuf> {
        match &self.files {
            StagedFiles::File(file) => {
                file.iter().filter_map(Pending::staged_path).map(PathBuf::from).collect()
            }
            StagedFiles::Directory(update) => update.list_staged_paths(),
        }
    }

    /// Commits `other_files` and then the output, as one transaction.
    pub fn commit(self, other_files: Vec<Pending>) -> Result<WriteSummary> {
        match self.files {
            StagedFiles::File(file) => Pending::commit_all(other_files.into_iter().chain(file))?,
            StagedFiles::Directory(update) => update.commit(other_files)?,
        }
        Ok(self.summary)
    }
}

/// Returns `schema` with the model's identity, the options, and the metadata that pandas reads.
fn add_metadata(schema: &SchemaRef, job: &Job, model: &Model) -> SchemaRef {
    let provenance = serde_json::json!({
        "version": env!("CARGO_PKG_VERSION"),
        "model": format!("{:016x}", model.identity()),
        "params": model.params(),
        "options": job.options,
    });
    let pandas_entry = pandas::metadata(job.passthrough_columns());
    let metadata = pandas_entry.into_iter().chain([("isofold".to_owned(), provenance.to_string())]);
    Arc::new(Schema::clone(schema).with_metadata(metadata.collect::<BTreeMap<_, _>>()))
}
