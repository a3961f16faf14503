//! The second pass: transforms every row, one block of chunks at a time.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use isofold_engine::{
    CellCounts, Drift, DriftAccumulator, Embedding, Error as EngineError, Feature, Model, Monitor,
    ParamName, Stage,
};
use rayon::prelude::*;

use super::annotations::{ScanColumns, describe_absent_windows, get_input_metric};
use super::block_buffer::BlockBuffer;
use super::definition::Job;
use super::drift::{check_drift, describe_high_drift};
use super::new_columns::{BlockResults, NewColumns};
use crate::budget::{PrefetchConfig, WindowSizes, estimate_coordinate_memory, reserve_memory};
use crate::error::{CellError, Error, Location, Result};
use crate::features::MissingPolicy;
use crate::options::Missing;
use crate::scan::chunk::Chunk;
use crate::scan::plan::{PassthroughMode, ScanPlan};
use crate::scan::prefetch::scan_files;
use crate::scan::window::Windower;
use crate::write::OutputBatch;

/// The engine gains little speed from more rows than this in one call.
const MAX_BLOCK_ROWS: u64 = 1 << 20;
/// The same limit for wide rows.
const MAX_BLOCK_BYTES: u64 = 40 << 20;
/// The coordinates whose range one task checks.
const RANGE_TASK_VALUES: usize = 1 << 15;

/// What a run wrote.
#[derive(Clone, Debug, Default)]
pub struct WriteSummary {
    /// The number of rows written.
    pub rows: u64,
    /// How many of them have null coordinates or, for windows, how many readings were skipped.
    pub skipped: u64,
    /// The number of input rows, if the output has a row for each window of them.
    pub reading_count: Option<u64>,
    /// How the rows that were transformed differ from the training rows. [`transform_files`](crate::transform_files)
    /// measures it, as does any job with [`Options::max_drift`](crate::Options::max_drift).
    pub drift: Option<Drift>,
    /// Warnings that the input differs from the model's training data.
    pub notes: Vec<String>,
    /// The number of files in an output directory that were already up to date.
    pub up_to_date_count: usize,
    /// The files in an output directory whose inputs this run lacks. They are kept.
    pub orphans: Vec<PathBuf>,
    /// The number of files in an output directory that are deleted because their inputs are gone.
    pub pruned_count: usize,
    /// Whether the reader of a pipe closed it early, as `head` does. The counts are then zero.
    pub is_pipe_closed: bool,
    /// The number of cells and column names escaped as spreadsheet formulas.
    pub escaped_formula_count: u64,
    /// The cells that were imputed, or whose category the model lacks.
    pub cells: CellCounts,
    /// The elapsed time of the pass.
    pub seconds: f64,
}

pub(super) struct TransformStage<'a> {
    pub plan: ScanPlan<'a>,
    /// The passthrough columns, then the new ones.
    pub schema: SchemaRef,
    /// Whether to fill in [`WriteSummary::drift`].
    pub measures_drift: bool,
    model: &'a Model,
    /// The coordinates of every row, if the fit has already computed them.
    fitted_embedding: Option<&'a Embedding>,
    /// What `plan` reads: the passthrough columns, then any other group columns.
    columns: ScanColumns,
    new_columns: NewColumns<'a>,
    max_drift: Option<f64>,
    notes: Vec<String>,
    prefetch_config: PrefetchConfig,
    max_block_rows: usize,
}

/// A block whose rows have been transformed.
#[derive(Default)]
struct TransformedBlock {
    chunks: Vec<Chunk>,
    /// One for each valid row, unless the fit computed the coordinates.
    distances: Vec<f64>,
    outputs: Vec<OutputBatch>,
}

impl TransformedBlock {
    fn accumulate_drift(&self, drift: &mut Option<DriftAccumulator>) -> Result<()> {
        let Some(drift) = drift else { return Ok(()) };
        let mut start = 0;
        for rows in self.chunks.iter().map(|chunk| chunk.features.rows()) {
            drift.push(rows, self.distances.get(start..start + rows.len()).unwrap_or_default())?;
            start += rows.len();
        }
        Ok(())
    }
}

impl<'a> TransformStage<'a> {
    pub fn new(
        job: &Job<'a>,
        model: &'a Model,
        fitted_embedding: Option<&'a Embedding>,
        mode: PassthroughMode,
    ) -> Result<Self> {
        let (options, params, window) = (&job.options, model.params(), model.window());
        if let Some(fraction) = options.max_drift {
            let reason = format_args!("must be a fraction from 0 to 1, not {fraction}");
            ParamName::MaxDrift.require((0.0..=1.0).contains(&fraction), reason)?;
            model.require_anomaly_threshold(ParamName::MaxDrift)?;
        }
        let needs_features = options.predict || options.max_drift.is_some() || window.is_some();
        let fitted_embedding = fitted_embedding.filter(|embedding| {
            !needs_features && Some(embedding.distances.len() as u64) == job.source().row_count()
        });
        let features = if fitted_embedding.is_some() { &[] } else { model.input_features() };
        let policy =
            MissingPolicy::new(options.missing, params.method, get_input_metric(params, window));
        let columns = job.select_group_columns(job.passthrough.clone(), window)?;
        let mut plan = job.plan_columns(features, policy, &columns, mode)?;
        if options.missing == Missing::Impute && !features.is_empty() {
            plan.extractor.imputer = Some(model.imputer()?.clone());
        }
        let new_columns = NewColumns::new(job, model)?;
        let passthrough_fields = plan.schema.fields()[..job.passthrough.len()].iter().cloned();
        let new_fields = new_columns.fields.iter().cloned().map(Arc::new);
        let fields: Vec<_> = passthrough_fields.chain(new_fields).collect();

        let window_sizes = WindowSizes::new(window, &plan.sizes)?;
        let required_bytes = model.memory_bytes()
            + plan.sizes.estimate_transform_memory(model.dims())
            + window_sizes.fixed_bytes;
        let available_bytes = reserve_memory(options.memory, required_bytes)?;
        let feature_bytes = window_sizes.row_bytes.max(plan.sizes.row_bytes as u64);
        // The previous block's features are kept until their drift is measured.
        let row_bytes =
            2 * feature_bytes + model.bytes_per_row() + estimate_coordinate_memory(model.dims());
        // A block gets a third of the available memory, and prefetching gets half.
        let max_block_rows = (available_bytes / 3 / row_bytes)
            .min(MAX_BLOCK_BYTES / feature_bytes.max(1))
            .clamp(1, MAX_BLOCK_ROWS) as usize;
        let prefetch_bytes = available_bytes / 2 / (1 + window_sizes.expansion);
        Ok(Self {
            prefetch_config: PrefetchConfig::new(&plan.sizes, prefetch_bytes),
            plan,
            schema: Arc::new(Schema::new(fields)),
            measures_drift: false,
            model,
            fitted_embedding,
            columns,
            new_columns,
            max_drift: options.max_drift,
            notes: window.map_or(Ok(Vec::new()), |window| job.compare_with_window(window))?,
            max_block_rows,
        })
    }

    /// Calls `emit` with the output rows of the files at `file_indices`, in order. Each block is
    /// emitted, and its drift measured, while the next is transformed.
    pub fn transform_files(
        &self,
        file_indices: &[usize],
        monitor: &dyn Monitor,
        mut emit: impl FnMut(Vec<OutputBatch>) -> Result<()> + Send,
    ) -> Result<WriteSummary> {
        let start_time = Instant::now();
        let (source, model) = (self.plan.source, self.model);
        let total_row_count = file_indices.iter().map(|&index| source.files[index].row_count).sum();
        monitor.begin(Stage::Transform, total_row_count);
        let mut summary = WriteSummary { notes: self.notes.clone(), ..WriteSummary::default() };
        let measures_drift = self.measures_drift || self.max_drift.is_some();
        let mut drift = measures_drift.then(|| model.start_drift()).transpose()?;
        let mut buffer = BlockBuffer::new(Feature::count_values(model.features()));
        let mut windower = (model.start_window_stream()?)
            .map(|stream| Windower::new(&self.plan, stream, &self.columns.group_indices));
        let (mut pending, mut input_row_count) = (TransformedBlock::default(), 0);
        scan_files(&self.plan, file_indices, self.prefetch_config, |mut chunk_group| {
            let mut unreported_count = count_rows(&chunk_group);
            input_row_count += unreported_count;
            summary.skipped += chunk_group.iter().map(Chunk::skipped_count).sum::<usize>() as u64;
            if let Some(windower) = &mut windower {
                chunk_group = windower.push_group(chunk_group)?;
            }
            let mut report_progress = |row_count: u64| {
                monitor.advance(row_count.min(unreported_count));
                unreported_count = unreported_count.saturating_sub(row_count);
                if monitor.interrupted() { Err(EngineError::Interrupted) } else { Ok(()) }
            };
            for block in split_into_blocks(chunk_group, self.max_block_rows) {
                let row_count = count_rows(&block);
                let outputs = std::mem::take(&mut pending.outputs);
                let measure = || std::mem::take(&mut pending).accumulate_drift(&mut drift);
                let (transformed, (emit_result, drift_result)) = rayon::join(
                    || self.transform_block(block, summary.rows as usize, &mut buffer),
                    || rayon::join(|| emit(outputs), measure),
                );
                pending = emit_result.and(drift_result).and(transformed)?;
                if source.is_streaming() {
                    emit(std::mem::take(&mut pending.outputs))?;
                }
                summary.rows += row_count;
                report_progress(row_count)?;
            }
            // There can be fewer windows than input rows.
            Ok(report_progress(u64::MAX)?)
        })?;
        pending.accumulate_drift(&mut drift)?;
        summary.drift = drift.map(|accumulator| accumulator.finish());
        summary.cells = self.plan.extractor.get_counts();
        if let Some(max_fraction) = self.max_drift {
            let empty_features = self.plan.extractor.list_empty_features();
            check_drift(&summary, max_fraction, input_row_count, &empty_features)?;
        }
        emit(pending.outputs)?;
        summary.notes.extend(summary.drift.as_ref().and_then(describe_high_drift));
        if let Some(window) = model.window() {
            summary.reading_count = Some(input_row_count);
            let has_no_window = input_row_count > 0 && summary.rows == 0;
            summary.notes.extend(has_no_window.then(|| describe_absent_windows(window)));
        }
        Ok(WriteSummary { seconds: start_time.elapsed().as_secs_f64(), ..summary })
    }

    /// `first_row_index` is the index of the block's first row over all files.
    fn transform_block(
        &self,
        block: Vec<Chunk>,
        first_row_index: usize,
        buffer: &mut BlockBuffer,
    ) -> Result<TransformedBlock> {
        let (outputs, distances) = match self.fitted_embedding {
            Some(embedding) => {
                let results = BlockResults { embedding, classes: &[] };
                (self.build_outputs(&block, results, first_row_index)?, Vec::new())
            }
            None => {
                let (rows, add_context) =
                    (buffer.join_rows(&block)?, |error| self.add_context(error, &block));
                let embedding = self.model.transform(rows).map_err(add_context)?;
                let classes = self.new_columns.predict_classes(rows).map_err(add_context)?;
                let results = BlockResults { embedding: &embedding, classes: &classes };
                (self.build_outputs(&block, results, 0)?, embedding.distances)
            }
        };
        Ok(TransformedBlock { chunks: block, distances, outputs })
    }

    /// The rows of `block` start at index `start` of `results`.
    fn build_outputs(
        &self,
        block: &[Chunk],
        results: BlockResults,
        start: usize,
    ) -> Result<Vec<OutputBatch>> {
        let (mut offsets, mut end) = (Vec::new(), start);
        for chunk in block {
            offsets.push(end);
            end += chunk.row_count() - chunk.skipped_count();
        }
        let embedding = results.embedding;
        check_f32_range(&embedding.coordinates[start * embedding.dims..end * embedding.dims])?;
        let outputs = block.par_iter().zip(offsets);
        Ok(outputs.map(|(chunk, offset)| self.build_output(chunk, results, offset)).collect())
    }

    /// Converts an error about a row of `block` to one that names the file and its own row.
    fn add_context(&self, error: EngineError, block: &[Chunk]) -> Error {
        let (row_index, column_index, cause) = match &error {
            EngineError::NotFinite { row, column } => (*row, *column, CellError::Infinite),
            EngineError::ZeroVector { row } => (*row, 0, CellError::Zero),
            EngineError::ConstantRow { row } => (*row, 0, CellError::Constant),
            EngineError::Distance { row, column, reason } => {
                (*row, *column, CellError::Distance(reason.clone()))
            }
            _ => return error.into(),
        };
        // The engine does not see skipped rows, so its index does not count them.
        let mut valid_rows = block.iter().flat_map(|chunk| {
            let is_valid =
                |row: &usize| chunk.features.validity().is_none_or(|mask| mask.is_valid(*row));
            (0..chunk.row_count()).filter(is_valid).map(move |row| (chunk, row as u64))
        });
        let Some((chunk, row)) = valid_rows.nth(row_index) else { return error.into() };
        let path = self.plan.source.files[chunk.file_index].path.clone();
        Error::Cell {
            location: Location { path, row: chunk.first_row_index + row, line: None },
            column: self.plan.extractor.get_cell_name(column_index, &cause),
            cause,
        }
    }

    /// Appends the new columns to `chunk`, whose rows start at index `offset` of `results`.
    fn build_output(&self, chunk: &Chunk, results: BlockResults, offset: usize) -> OutputBatch {
        let passthrough_count = self.schema.fields().len() - self.new_columns.fields.len();
        let mut columns = chunk.passthrough.columns()[..passthrough_count].to_vec();
        columns.extend(self.new_columns.build_arrays(chunk, results, offset));
        let batch = RecordBatch::try_new(self.schema.clone(), columns)
            .expect("the columns match the schema");
        OutputBatch { file_index: chunk.file_index, batch }
    }
}

/// Rejects `coordinates` if, as `f32`, all would underflow or some would overflow.
fn check_f32_range(coordinates: &[f64]) -> Result<()> {
    let find_max = |values: &[f64]| values.iter().fold(0.0, |max: f64, value| max.max(value.abs()));
    let size = coordinates.par_chunks(RANGE_TASK_VALUES).map(find_max).reduce(|| 0.0, f64::max);
    if size == 0.0 || (size as f32).is_normal() { Ok(()) } else { Err(Error::Range { size }) }
}

fn count_rows(chunks: &[Chunk]) -> u64 {
    chunks.iter().map(Chunk::row_count).sum::<usize>() as u64
}

/// Splits `chunk_group` into blocks of about equal size, which exceed `max_rows` by under a chunk.
fn split_into_blocks(chunk_group: Vec<Chunk>, max_rows: usize) -> impl Iterator<Item = Vec<Chunk>> {
    let total_row_count = count_rows(&chunk_group) as usize;
    let target_row_count = total_row_count.div_ceil(total_row_count.div_ceil(max_rows).max(1));
    let mut chunks = chunk_group.into_iter();
    std::iter::from_fn(move || {
        let (mut block, mut row_count) = (Vec::new(), 0);
        while row_count < target_row_count
            && let Some(chunk) = chunks.next()
        {
            row_count += chunk.row_count();
            block.push(chunk);
        }
        (row_count > 0).then_some(block)
    })
}
