//! Divides the memory budget between the model, decoding, the transform and the encoder.

use isofold_engine::{Error as EngineError, Window};

use crate::error::Result;
use crate::read::{STRIPE_COLUMNS, batch_bytes};
use crate::write::estimate_encoder_memory;

/// Code, stacks and allocator overhead.
const PROCESS_BYTES: u64 = 16 << 20;
/// The path and metadata of one input file.
const FILE_BYTES: u64 = 2 << 10;
/// Enough to decode a typical row group, of a million narrow rows, without pausing.
const MAX_TASK_BYTES: u64 = 36 << 20;
/// Enough rows for the engine to transform them in parallel.
const MAX_GROUP_BYTES: u64 = 20 << 20;
/// Small enough to still be in the CPU cache when it is visited.
const CACHED_GROUP_BYTES: usize = 4 << 20;
/// Keeps every connection to an object store busy.
const MAX_DOWNLOAD_BYTES: u64 = 256 << 20;
/// The same limit for each thread, if there are many.
const THREAD_DOWNLOAD_BYTES: u64 = 16 << 20;
/// The copies of a batch that exist while it is decompressed, decoded and converted.
const BATCH_COPY_COUNT: u64 = 6;
/// Enough batches for each thread to even out their durations.
const THREAD_BATCH_COUNT: u64 = 4;
/// More batches at once would not stay in the CPU cache.
const MAX_PARALLEL_BATCH_COUNT: u64 = 32;

/// The sizes that determine the memory use of a scan.
#[derive(Clone, Copy)]
pub(crate) struct ScanSizes {
    pub file_count: usize,
    /// The largest record batch that a file's reader must load whole.
    pub max_stored_batch_bytes: u64,
    /// The buffers of the readers of one fragment.
    pub reader_bytes: u64,
    /// The columns that are decoded, as features or as passthrough.
    pub decoded_column_count: usize,
    /// The passthrough columns, including partition keys.
    pub passthrough_count: usize,
    /// The features of one row.
    pub row_bytes: usize,
    /// The rows in a decoded batch.
    pub batch_row_count: usize,
    pub is_streaming: bool,
    /// Whether any file is in an object store.
    pub is_remote: bool,
}

impl ScanSizes {
    /// Returns the bytes that a scan, transform and write need with no prefetching, excluding the
    /// model.
    pub fn estimate_transform_memory(&self, dims: usize) -> u64 {
        let scan_bytes = PROCESS_BYTES
            + FILE_BYTES * self.file_count as u64
            + self.max_stored_batch_bytes
            + self.estimate_task_overhead();
        let coordinate_bytes = self.batch_row_count as u64 * estimate_coordinate_memory(dims);
        scan_bytes + coordinate_bytes + estimate_encoder_memory(self.passthrough_count + dims + 1)
    }

    /// Returns the bytes that a decode task holds besides its finished chunks.
    fn estimate_task_overhead(&self) -> u64 {
        self.reader_bytes + self.estimate_batch_overhead()
    }

    /// Returns the bytes that one batch takes while it is decoded.
    fn estimate_batch_overhead(&self) -> u64 {
        BATCH_COPY_COUNT * batch_bytes(self.decoded_column_count).max(self.row_bytes) as u64
    }
}

/// How much is decoded ahead. It affects speed and memory, never results.
#[derive(Clone, Copy)]
pub(crate) struct PrefetchConfig {
    /// The fragments that are decoded in parallel.
    pub task_count: usize,
    /// The batches that the tasks decode at once in total, while there are fewer tasks than threads.
    pub parallel_batch_count: usize,
    /// A task pauses when its buffered chunks reach this size.
    pub task_bytes: usize,
    /// A chunk group is delivered when it reaches this size.
    pub group_bytes: usize,
    /// The bytes of objects that are downloaded before they are decoded.
    pub download_bytes: u64,
}

impl PrefetchConfig {
    /// Returns the fastest configuration that uses about `available_bytes` above the minimum.
    pub fn new(sizes: &ScanSizes, available_bytes: u64) -> Self {
        if sizes.is_streaming {
            return Self {
                task_count: 1,
                parallel_batch_count: 1,
                task_bytes: usize::MAX,
                group_bytes: 1,
                download_bytes: 0,
            };
        }
        let thread_count = rayon::current_num_threads() as u64;
        let max_download_bytes = MAX_DOWNLOAD_BYTES.max(THREAD_DOWNLOAD_BYTES * thread_count);
        let download_bytes =
            if sizes.is_remote { max_download_bytes.min(available_bytes / 3) } else { 0 };
        let available_bytes = available_bytes - download_bytes;
        // Two groups exist at once, and each can overshoot by what all the tasks have buffered.
        let group_bytes = (available_bytes / 8).clamp(1, MAX_GROUP_BYTES);
        let all_task_bytes = available_bytes.saturating_sub(2 * group_bytes);
        let overhead_bytes = sizes.estimate_task_overhead() + sizes.max_stored_batch_bytes;
        let task_count = (1 + all_task_bytes / 2 / overhead_bytes).min(thread_count);
        let buffer_bytes = all_task_bytes - (task_count - 1) * overhead_bytes;
        let batch_overhead_bytes = sizes.estimate_batch_overhead();
        let parallel_batch_count = (task_count + buffer_bytes / 4 / batch_overhead_bytes)
            .min(THREAD_BATCH_COUNT * thread_count)
            .min(MAX_PARALLEL_BATCH_COUNT.max(task_count));
        let buffer_bytes =
            buffer_bytes - (parallel_batch_count - task_count) * batch_overhead_bytes;
        // A single task never waits for an earlier one, so it needs no larger buffer than a group.
        let max_task_bytes = if task_count == 1 { group_bytes } else { MAX_TASK_BYTES };
        Self {
            task_count: task_count as usize,
            parallel_batch_count: parallel_batch_count as usize,
            task_bytes: (buffer_bytes / 2 / task_count).clamp(1, max_task_bytes) as usize,
            group_bytes: group_bytes as usize,
            download_bytes,
        }
    }

    /// Limits groups to the CPU cache, for a visitor that processes one chunk at a time.
    pub fn with_small_groups(self) -> Self {
        Self { group_bytes: self.group_bytes.min(CACHED_GROUP_BYTES), ..self }
    }
}

/// The memory that the column readers of one fragment may use.
pub(crate) struct ReaderBudget {
    pub reader_bytes: u64,
    /// The size of a stripe, if the columns must be read in stripes.
    pub stripe_bytes: Option<usize>,
}

impl ReaderBudget {
    /// Uses stripes if `required_bytes`, for all columns at once, exceeds a quarter of the budget.
    pub fn new(required_bytes: u64, column_count: usize, budget_bytes: u64) -> Self {
        if required_bytes <= budget_bytes / 4 || column_count <= 2 * STRIPE_COLUMNS {
            return Self { reader_bytes: required_bytes, stripe_bytes: None };
        }
        // The features and the passthrough columns each have a stripe.
        let open_reader_bytes = 2 * STRIPE_COLUMNS as u64 * required_bytes / column_count as u64;
        Self {
            reader_bytes: budget_bytes / 4 + open_reader_bytes,
            stripe_bytes: Some((budget_bytes / 8) as usize),
        }
    }
}

/// Returns the bytes of one row's coordinates and distance: once in `f64`, and in `f32` for both
/// the current block and the one being written, whose distance is also kept in `f64`.
pub(crate) fn estimate_coordinate_memory(dims: usize) -> u64 {
    16 * (dims as u64 + 1) + 8
}

/// The memory that converting readings to windows takes. The default is that of no window.
#[derive(Clone, Copy, Default)]
pub(crate) struct WindowSizes {
    /// The features of one window.
    pub row_bytes: u64,
    /// The stream's state, and the windows of one decoded batch.
    pub fixed_bytes: u64,
    /// The bytes of windows for each byte of readings, rounded down.
    pub expansion: u64,
}

impl WindowSizes {
    pub fn new(window: Option<&Window>, sizes: &ScanSizes) -> Result<Self> {
        let Some(spec) = window.map(Window::to_spec).transpose()? else {
            return Ok(Self::default());
        };
        let [row_bytes, storage_bytes] =
            [spec.feature_count(), spec.storage_len()].map(|len| (len * size_of::<f64>()) as u64);
        Ok(Self {
            row_bytes,
            fixed_bytes: storage_bytes
                + row_bytes * sizes.batch_row_count.div_ceil(spec.hop()) as u64,
            expansion: row_bytes / (spec.hop() as u64 * sizes.row_bytes as u64),
        })
    }
}

/// Returns `budget_bytes - required_bytes`, or a memory error if that is negative.
pub(crate) fn reserve_memory(budget_bytes: u64, required_bytes: u64) -> Result<u64> {
    let error = EngineError::Memory { required_bytes, budget_bytes, suggestion: None };
    Ok(budget_bytes.checked_sub(required_bytes).ok_or(error)?)
}
