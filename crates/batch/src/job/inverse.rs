//! The inverse transform of a source: from columns of coordinates to columns of features.

use std::sync::Arc;
use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use isofold_engine::{Error as EngineError, Feature, Method, Metric, Model, Monitor, Rows, Stage};
use rayon::prelude::*;

use super::definition::Job;
use super::transform::WriteSummary;
use crate::budget::{PrefetchConfig, reserve_memory};
use crate::error::{Error, Result};
use crate::features::{ColumnCatalog, MissingPolicy, decode_columns};
use crate::options::{Missing, Options};
use crate::scan::chunk::Chunk;
use crate::scan::plan::{PassthroughMode, ScanPlan};
use crate::scan::prefetch::scan_files;
use crate::source::Source;
use crate::write::OutputBatch;

/// The feature values in an output batch. A batch of coordinates would expand to far more.
const BATCH_VALUE_COUNT: usize = 1 << 17;
/// Enough batches at once to occupy the threads.
const GROUP_BATCH_COUNT: usize = 8;
/// The engine's two copies of a group's values, its columns, and the encoder's copy.
const GROUP_BYTES: u64 = (4 * GROUP_BATCH_COUNT * BATCH_VALUE_COUNT * size_of::<f64>()) as u64;

impl<'a> Job<'a> {
    /// Selects the coordinates of an embedding by `model`: the columns that [`Options::axis_name`]
    /// names or, without them, the source's only column if it holds vectors.
    ///
    /// # Errors
    ///
    /// If `model` has no inverse, `source` has other coordinates than its dimensions, a passthrough
    /// column has the name of a feature, or `options` requests what only a transform does.
    pub fn of_coordinates(source: &'a Source, model: &Model, options: &Options) -> Result<Self> {
        // This builds the model's index, or finds that it has no inverse.
        model.inverse_transform(Rows::new(&[0.0; 0][..], model.dims())?)?;
        let usage = |message: &str| Err(Error::Usage(message.into()));
        if options.missing == Missing::Impute {
            return usage("coordinates cannot be imputed; skip the rows that lack them");
        } else if options.distance
            || options.predict
            || options.anomaly
            || options.max_drift.is_some()
        {
            return usage("an inverse transform has no distances, labels or anomaly scores");
        }
        let (catalog, dims) = (ColumnCatalog::new(source), model.dims());
        let has_axis = |axis| catalog.find_leaf(&options.axis_name(axis)).is_some();
        let axis_count = (0..).take_while(|&axis| has_axis(axis)).count();
        let axes = match &catalog.leaves[..] {
            [only] if axis_count == 0 && only.data_type.is_nested() => {
                vec![Feature::new(&only.name, Some(dims))]
            }
            _ if axis_count == dims => {
                (0..dims).map(|axis| Feature::new(options.axis_name(axis), None)).collect()
            }
            _ => {
                let (first, available) = (options.axis_name(0), catalog.list_names());
                let reason = format!(
                    "expected the model's {dims} coordinate column(s), from `{first}`, and found {axis_count} among {available}"
                );
                return Err(Error::File { path: source.first_path(), reason });
            }
        };
        let job = Self { is_inverse: true, ..Self::build(catalog, axes, options)? };
        // Column names are case-insensitive in Spark and DuckDB.
        let is_feature =
            |name: &str| model.features().iter().any(|x| x.name.eq_ignore_ascii_case(name));
        if let Some(column) = job.passthrough_columns().find(|column| is_feature(column.name())) {
            return Err(Error::DuplicateFeature { name: column.name().into() });
        }
        Ok(job)
    }
}

/// The counterpart of [`TransformStage`](super::transform::TransformStage) for a job of coordinates.
pub(super) struct InverseStage<'a> {
    pub plan: ScanPlan<'a>,
    /// The passthrough columns, then the features.
    pub schema: SchemaRef,
    model: &'a Model,
    prefetch_config: PrefetchConfig,
}

/// Some consecutive rows of a chunk.
struct ChunkSlice<'a> {
    chunk: &'a Chunk,
    offset: usize,
    row_count: usize,
    /// The coordinates of those that were not skipped.
    coordinates: Rows<'a>,
}

impl<'a> InverseStage<'a> {
    pub fn new(job: &Job<'a>, model: &'a Model, mode: PassthroughMode) -> Result<Self> {
        let policy = MissingPolicy::new(job.options.missing, Method::default(), Metric::default());
        let plan = job.plan_scan(&job.features, policy, mode)?;
        let no_rows = model.inverse_transform(Rows::new(&[0.0; 0][..], model.dims())?)?;
        let columns = decode_columns(model.features(), no_rows.rows(), None);
        let new_fields = model.features().iter().zip(columns).map(|(feature, column)| {
            let is_nullable = job.options.missing == Missing::Skip;
            Arc::new(Field::new(&feature.name, column.data_type().clone(), is_nullable))
        });
        let fields: Vec<_> = plan.schema.fields().iter().cloned().chain(new_fields).collect();
        let mut sizes = plan.sizes;
        sizes.passthrough_count = fields.len();
        let required_bytes =
            model.memory_bytes() + sizes.estimate_transform_memory(model.dims()) + GROUP_BYTES;
        let available_bytes = reserve_memory(job.options.memory, required_bytes)?;
        let prefetch_config =
            PrefetchConfig::new(&plan.sizes, available_bytes / 2).with_small_groups();
        Ok(Self { plan, schema: Arc::new(Schema::new(fields)), model, prefetch_config })
    }

    /// Calls `emit` with the output rows of the files at `file_indices`, in order.
    pub fn transform_files(
        &self,
        file_indices: &[usize],
        monitor: &dyn Monitor,
        mut emit: impl FnMut(Vec<OutputBatch>) -> Result<()> + Send,
    ) -> Result<WriteSummary> {
        let (start_time, files) = (Instant::now(), &self.plan.source.files);
        monitor.begin(
            Stage::Transform,
            file_indices.iter().map(|&index| files[index].row_count).sum(),
        );
        let mut summary = WriteSummary::default();
        scan_files(&self.plan, file_indices, self.prefetch_config, |chunk_group| {
            let slices: Vec<_> =
                chunk_group.iter().flat_map(|chunk| self.split_chunk(chunk)).collect();
            for group in slices.chunks(GROUP_BATCH_COUNT) {
                emit(
                    group
                        .par_iter()
                        .map(|slice| self.build_output(slice))
                        .collect::<Result<_>>()?,
                )?;
                for slice in group {
                    summary.rows += slice.row_count as u64;
                    summary.skipped += (slice.row_count - slice.coordinates.len()) as u64;
                    monitor.advance(slice.row_count as u64);
                }
                if monitor.interrupted() {
                    return Err(EngineError::Interrupted.into());
                }
            }
            Ok(())
        })?;
        Ok(WriteSummary { seconds: start_time.elapsed().as_secs_f64(), ..summary })
    }

    fn split_chunk<'b>(&self, chunk: &'b Chunk) -> impl Iterator<Item = ChunkSlice<'b>> + use<'b> {
        let max_row_count =
            BATCH_VALUE_COUNT.div_ceil(Feature::count_values(self.model.features()));
        let mut valid_end = 0;
        (0..chunk.row_count()).step_by(max_row_count).map(move |offset| {
            let row_count = max_row_count.min(chunk.row_count() - offset);
            let validity = chunk.features.validity();
            let valid_start = valid_end;
            valid_end +=
                row_count - validity.map_or(0, |x| x.slice(offset, row_count).null_count());
            ChunkSlice {
                chunk,
                offset,
                row_count,
                coordinates: chunk.features.rows().slice(valid_start..valid_end),
            }
        })
    }

    fn build_output(&self, slice: &ChunkSlice) -> Result<OutputBatch> {
        let ChunkSlice { chunk, offset, row_count, coordinates } = *slice;
        let rows = self.model.inverse_transform(coordinates)?;
        let validity = chunk.features.validity().map(|validity| validity.slice(offset, row_count));
        let mut columns = chunk.passthrough.slice(offset, row_count).columns().to_vec();
        columns.extend(decode_columns(self.model.features(), rows.rows(), validity.as_ref()));
        let batch = RecordBatch::try_new(self.schema.clone(), columns)
            .expect("the columns match the schema");
        Ok(OutputBatch { file_index: chunk.file_index, batch })
    }
}
