//! The pass that produces a job's output: the transform or its inverse.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use isofold_engine::{Embedding, Model, Monitor};

use super::definition::Job;
use super::inverse::InverseStage;
use super::transform::{TransformStage, WriteSummary};
use crate::error::Result;
use crate::scan::plan::PassthroughMode;
use crate::write::OutputBatch;

impl Job<'_> {
    /// Transforms every row with `model`, and returns the output as at least one record batch.
    /// After [`Job::of_coordinates`] the transform is the inverse one, here and in [`Job::output`].
    ///
    /// # Errors
    ///
    /// If a row cannot be read or transformed, the memory budget is too small, or a new column has
    /// the name of a passthrough column.
    pub fn collect(&self, model: &Model, monitor: &dyn Monitor) -> Result<Vec<RecordBatch>> {
        Ok(self.collect_with_summary(model, monitor)?.0)
    }

    /// As [`Job::collect`], and also counts the skipped rows, imputed cells and unseen categories.
    ///
    /// # Errors
    ///
    /// As [`Job::collect`].
    pub fn collect_with_summary(
        &self,
        model: &Model,
        monitor: &dyn Monitor,
    ) -> Result<(Vec<RecordBatch>, WriteSummary)> {
        let stage = OutputStage::new(self, model, None, PassthroughMode::Typed)?;
        let mut batches = Vec::new();
        let summary = stage.transform_files(&stage.list_files(), monitor, |outputs| {
            batches.extend(outputs.into_iter().map(|output| output.batch));
            Ok(())
        })?;
        batches.extend(batches.is_empty().then(|| RecordBatch::new_empty(stage.schema)));
        Ok((batches, summary))
    }
}

pub(super) struct OutputStage<'a> {
    /// The passthrough columns, then the new ones.
    pub schema: SchemaRef,
    pub direction: Direction<'a>,
}

pub(super) enum Direction<'a> {
    Forward(Box<TransformStage<'a>>),
    Inverse(Box<InverseStage<'a>>),
}

impl<'a> OutputStage<'a> {
    pub fn new(
        job: &Job<'a>,
        model: &'a Model,
        fitted_embedding: Option<&'a Embedding>,
        mode: PassthroughMode,
    ) -> Result<Self> {
        if job.is_inverse {
            let stage = InverseStage::new(job, model, mode)?;
            return Ok(Self {
                schema: stage.schema.clone(),
                direction: Direction::Inverse(stage.into()),
            });
        }
        let stage = TransformStage::new(job, model, fitted_embedding, mode)?;
        Ok(Self { schema: stage.schema.clone(), direction: Direction::Forward(stage.into()) })
    }

    /// Returns the indices of the files that have rows.
    pub fn list_files(&self) -> Vec<usize> {
        match &self.direction {
            Direction::Forward(stage) => stage.plan.list_files(),
            Direction::Inverse(stage) => stage.plan.list_files(),
        }
    }

    /// Calls `emit` with the output rows of the files at `file_indices`, in order.
    pub fn transform_files(
        &self,
        file_indices: &[usize],
        monitor: &dyn Monitor,
        mut emit: impl FnMut(Vec<OutputBatch>) -> Result<()> + Send,
    ) -> Result<WriteSummary> {
        let emit: &mut (dyn FnMut(Vec<OutputBatch>) -> Result<()> + Send) = &mut emit;
        match &self.direction {
            Direction::Forward(stage) => stage.transform_files(file_indices, monitor, emit),
            Direction::Inverse(stage) => stage.transform_files(file_indices, monitor, emit),
        }
    }
}
