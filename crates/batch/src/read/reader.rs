//! The interface that the reader of each format implements.

use std::collections::HashMap;
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Fields;

use crate::buffer_pool::BufferPool;
use crate::error::FileError;
use crate::format::Format;
use crate::schema::FileSchema;

/// The target size of a batch: small enough to stay in cache while it is converted.
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// The columns of a stripe that are open at once.
pub(crate) const STRIPE_COLUMNS: usize = 32;

/// The target size of a batch. It is at least 1 KiB per column, to amortize the per-column cost.
pub(crate) fn batch_bytes(column_count: usize) -> usize {
    BATCH_BYTES.max(column_count << 10)
}

pub(crate) type Stream<T> = Box<dyn Iterator<Item = Result<T, FileError>> + Send>;
/// Consecutive batches that can be decoded in parallel with other fragments.
pub(crate) type Fragment = Stream<DecodedBatch>;
pub(crate) type Input = Box<dyn Read + Send>;

/// The rows of one file.
pub(crate) trait FormatReader: Send + Sync {
    /// Splits the rows into fragments. Batch boundaries depend on neither the thread count nor
    /// the memory budget, so those cannot change the bytes of an output.
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError>;

    /// The format in which to write this file's output.
    fn format(&self) -> Option<Format>;

    /// Whether rows arrive over time, and can be read only once.
    fn is_streaming(&self) -> bool {
        false
    }
}

/// A key in the metadata of a feature's field. A text file then gives its cells as strings.
pub(crate) const VERBATIM_KEY: &str = "isofold.verbatim";

/// The top-level columns to read.
#[derive(Clone, Default)]
pub(crate) struct ColumnProjection {
    /// The columns that hold the features.
    pub features: Fields,
    /// The length of a feature vector; for a sparse one, its typical size in `f32` values.
    pub feature_count: usize,
    /// The columns to pass through. A text file parses each as its type here.
    pub passthrough: Fields,
    /// For a table too wide to buffer a page of every column: the bytes of rows to decode at a time.
    pub stripe_bytes: Option<usize>,
    pub batch_count_hint: BatchCountHint,
    pub buffer_pool: BufferPool,
}

/// The number of batches that a scan is about to take from each fragment. It exceeds 1 while there
/// are fewer fragments than threads, and a fragment may then decode that many in parallel.
#[derive(Clone, Default)]
pub(crate) struct BatchCountHint(Arc<AtomicUsize>);

impl BatchCountHint {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed).max(1)
    }

    pub fn set(&self, batch_count: usize) {
        self.0.store(batch_count, Relaxed);
    }
}

impl ColumnProjection {
    /// The rows in a batch, given the bytes in a row of the passthrough columns.
    pub fn compute_batch_rows(&self, passthrough_bytes: usize) -> usize {
        let bytes = batch_bytes(self.features.len() + self.passthrough.len());
        (bytes / (self.feature_count * size_of::<f32>() + passthrough_bytes).max(16)).max(1)
    }
}

/// Consecutive rows, with a column for each field of a [`ColumnProjection`].
pub(crate) struct DecodedBatch {
    pub row_count: usize,
    pub features: Vec<ArrayRef>,
    pub passthrough: Vec<ArrayRef>,
    /// The line on which each row starts; empty unless the file is text.
    pub lines: Vec<u64>,
}

/// The columns of `batch` that `fields` name.
pub(crate) fn select_columns(
    batch: &RecordBatch,
    fields: &Fields,
) -> Result<Vec<ArrayRef>, FileError> {
    let batch_fields = batch.schema_ref().fields();
    let indices = positions(batch_fields.iter().map(|field| field.name()), fields)?;
    Ok(indices.into_iter().map(|index| batch.column(index).clone()).collect())
}

/// The index in `names` of each of `fields`. Fails if one is absent.
pub(crate) fn positions<'a>(
    names: impl Iterator<Item = &'a String>,
    fields: &Fields,
) -> Result<Vec<usize>, FileError> {
    let indices_by_name: HashMap<_, _> = names.zip(0..).collect();
    let find = |name| {
        indices_by_name.get(name).copied().ok_or_else(|| format!("there is no column `{name}`"))
    };
    fields.iter().map(|field| find(field.name()).map_err(FileError::Content)).collect()
}

/// Takes the reader of a pipe. Fails on the second call.
pub(crate) fn take_once<T>(pipe: &Mutex<Option<T>>) -> Result<T, FileError> {
    let pipe = pipe.lock().ok().and_then(|mut pipe| pipe.take());
    pipe.ok_or_else(|| FileError::Content("a live pipe can be read only once".into()))
}

/// A file's reader and its schema.
pub(crate) type Opened = (Box<dyn FormatReader>, FileSchema);
