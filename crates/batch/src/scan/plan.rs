//! The columns that a scan decodes, and the conversion of decoded batches to chunks.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};

use super::chunk::Chunk;
use crate::budget::{ReaderBudget, ScanSizes};
use crate::error::FileError;
use crate::features::FeatureExtractor;
use crate::read::{BatchCountHint, ColumnProjection, DecodedBatch};
use crate::source::Source;

/// How a scan reads the passthrough columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PassthroughMode {
    /// They are not read.
    Omit,
    /// Each has its type over all files.
    Typed,
    /// The cells of text files stay strings, exactly as typed.
    Verbatim,
}

pub(crate) struct ScanPlan<'a> {
    pub source: &'a Source,
    pub extractor: FeatureExtractor,
    pub projection: Arc<ColumnProjection>,
    /// The passthrough columns, including partition keys.
    pub schema: SchemaRef,
    pub sizes: ScanSizes,
    /// The index in a decoded batch of each passthrough column that is not a partition key.
    batch_indices: HashMap<String, usize>,
}

impl<'a> ScanPlan<'a> {
    /// `passthrough` holds indices into the columns of `source`.
    pub fn new(
        source: &'a Source,
        extractor: FeatureExtractor,
        passthrough: &[usize],
        mode: PassthroughMode,
        budget_bytes: u64,
    ) -> Self {
        let passthrough = if mode == PassthroughMode::Omit { &[] } else { passthrough };
        let (mut fields, mut stored_fields) = (Vec::<FieldRef>::new(), Vec::new());
        let mut required_bytes = extractor.reader_bytes;
        for column in passthrough.iter().map(|&index| &source.columns[index]) {
            let mut field = column.field.clone();
            if mode == PassthroughMode::Verbatim && column.text.is_some() {
                field.set_data_type(DataType::Utf8);
            }
            let field = Arc::new(field);
            stored_fields.extend((!column.is_partition).then(|| field.clone()));
            fields.push(field);
            required_bytes += column.reader_bytes;
        }
        let batch_indices =
            stored_fields.iter().map(|field| field.name().clone()).zip(0..).collect();
        let decoded_column_count = extractor.fields.len() + stored_fields.len();
        let ReaderBudget { reader_bytes, stripe_bytes } =
            ReaderBudget::new(required_bytes, decoded_column_count, budget_bytes);
        let projection = Arc::new(ColumnProjection {
            features: extractor.fields.clone(),
            feature_count: extractor.row_len(),
            passthrough: stored_fields.into(),
            stripe_bytes,
            batch_count_hint: BatchCountHint::default(),
            buffer_pool: extractor.buffer_pool.clone(),
        });
        let sizes = ScanSizes {
            file_count: source.files.len(),
            max_stored_batch_bytes: source
                .files
                .iter()
                .map(|file| file.batch_bytes)
                .max()
                .unwrap_or(0),
            reader_bytes,
            decoded_column_count,
            passthrough_count: fields.len(),
            row_bytes: extractor.row_bytes(),
            batch_row_count: projection.compute_batch_rows(0),
            is_streaming: source.is_streaming(),
            is_remote: source.files.iter().any(|file| file.is_remote()),
        };
        let schema = Arc::new(Schema::new(fields));
        Self { source, extractor, projection, schema, sizes, batch_indices }
    }

    /// Returns the indices of the files that have rows.
    pub fn list_files(&self) -> Vec<usize> {
        let files = &self.source.files;
        (0..files.len()).filter(|&index| files[index].row_count != Some(0)).collect()
    }

    /// Converts `batch`. The prefetcher sets `first_row_index`, once earlier rows are counted.
    pub fn build_chunk(&self, file_index: usize, batch: DecodedBatch) -> Result<Chunk, FileError> {
        let features =
            self.extractor.extract(&batch.features, batch.row_count).map_err(|mut error| {
                if let FileError::Cell { row, line, .. } = &mut error {
                    *line = batch.lines.get(*row).copied();
                }
                error
            })?;
        let build_column = |field: &FieldRef| match self.batch_indices.get(field.name()) {
            Some(&index) => cast_to_field(&batch.passthrough[index], field),
            None => self.source.files[file_index].partitions.repeat(field, batch.row_count),
        };
        let columns = self.schema.fields().iter().map(build_column).collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.row_count));
        let passthrough =
            RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        Ok(Chunk { features, passthrough, file_index, first_row_index: 0 })
    }
}

/// Casts one file's `array` to the type of `field`, which covers all files.
fn cast_to_field(array: &ArrayRef, field: &FieldRef) -> Result<ArrayRef, FileError> {
    let (name, data_type) = (field.name(), field.data_type());
    if array.data_type() == data_type {
        return Ok(array.clone());
    }
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, data_type, &options).map_err(|error| {
        FileError::Content(format!(
            "column `{name}` does not fit the other files' {data_type}: {error}"
        ))
    })
}
