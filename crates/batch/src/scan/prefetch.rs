//! Decodes fragments in parallel, and delivers their chunks in input order, in groups.
//!
//! Each task decodes one fragment. The first task's chunks join the group immediately; the other
//! tasks buffer theirs, and pause at a size limit. Small row groups are thus decoded in parallel,
//! and a very large one is streamed, several batches at a time. The next group is decoded while the
//! current one is visited.
//!
//! For Parquet objects, more tasks are started than are decoded, so that their bytes are downloaded.

use std::collections::VecDeque;
use std::sync::Arc;

use rayon::prelude::*;

use super::chunk::Chunk;
use super::plan::ScanPlan;
use crate::budget::PrefetchConfig;
use crate::buffer_pool::BufferPool;
use crate::error::{FileError, Result};
use crate::format::Format;
use crate::read::{Fragment, Stream};
use crate::schema::types::count_array_bytes;
use crate::storage::remote::download::DownloadBudget;

/// The fixed overhead of a chunk.
const CHUNK_BYTES: usize = 1 << 10;
/// Bounds the rows in a group when no column is decoded.
const MIN_ROW_BYTES: usize = 8;
/// The most objects whose footers, and the most fragments whose pages, are downloaded early.
const MAX_LOOKAHEAD_COUNT: u64 = 64;
/// The download budget that allows one more of each.
const LOOKAHEAD_BYTES: u64 = 2 << 20;

/// Calls `visit` with each chunk group of the files at `file_indices`, in order.
pub(crate) fn scan_files(
    plan: &ScanPlan,
    file_indices: &[usize],
    config: PrefetchConfig,
    mut visit: impl FnMut(Vec<Chunk>) -> Result<()> + Send,
) -> Result<()> {
    // Responses have other sizes than chunks, so in one pool each would evict the other.
    let download_pool = BufferPool::default();
    let download_budget =
        DownloadBudget::new(config.download_bytes, config.task_count, Some(download_pool.clone()));
    let mut prefetcher = Prefetcher {
        plan,
        config,
        unopened_files: file_indices,
        download_budget: Arc::new(download_budget),
        lookahead_count: (config.download_bytes / LOOKAHEAD_BYTES).clamp(1, MAX_LOOKAHEAD_COUNT)
            as usize,
        open_file: None,
        tasks: VecDeque::new(),
        delivered_file_index: 0,
        delivered_row_count: 0,
    };
    let mut chunk_group = prefetcher.read_group()?;
    while !chunk_group.is_empty() {
        chunk_group = if plan.source.is_streaming() {
            // A read that blocks on the pipe must not delay an error from `visit`.
            visit(chunk_group)?;
            prefetcher.read_group()?
        } else {
            let (result, next_group) =
                rayon::join(|| visit(chunk_group), || prefetcher.read_group());
            result.and(next_group)?
        };
    }
    plan.extractor.buffer_pool.clear();
    download_pool.clear();
    plan.source.check_unchanged(file_indices)
}

struct Prefetcher<'a> {
    plan: &'a ScanPlan<'a>,
    config: PrefetchConfig,
    unopened_files: &'a [usize],
    download_budget: Arc<DownloadBudget>,
    lookahead_count: usize,
    open_file: Option<OpenFile>,
    tasks: VecDeque<DecodeTask>,
    /// The file of the last delivered chunk.
    delivered_file_index: usize,
    /// The rows delivered from that file.
    delivered_row_count: u64,
}

struct OpenFile {
    file_index: usize,
    fragments: Stream<Fragment>,
}

impl Prefetcher<'_> {
    /// Returns the next chunk group, which is empty only at the end of the input.
    fn read_group(&mut self) -> Result<Vec<Chunk>> {
        let (mut chunk_group, mut group_bytes) = (Vec::new(), 0);
        while group_bytes < self.config.group_bytes {
            while (self.tasks.len() < self.config.task_count || self.can_download_more())
                && let Some(task) = self.start_task()
            {
                self.tasks.push_back(task);
            }
            if self.tasks.is_empty() {
                break;
            }
            self.run_tasks();
            group_bytes += self.drain_tasks(&mut chunk_group)?;
        }
        Ok(chunk_group)
    }

    /// Runs the first tasks until each pauses or ends.
    fn run_tasks(&mut self) {
        let PrefetchConfig { task_count, parallel_batch_count, task_bytes, .. } = self.config;
        let tasks = self.tasks.iter_mut().take(task_count);
        let tasks: Vec<_> = tasks.filter(|task| task.is_runnable(task_bytes)).collect();
        let has_idle_threads = (1..rayon::current_num_threads()).contains(&tasks.len());
        let batch_count = if has_idle_threads { parallel_batch_count / tasks.len() } else { 1 };
        let plan = self.plan;
        plan.projection.batch_count_hint.set(batch_count);
        tasks.into_par_iter().with_max_len(1).for_each(|task| {
            while task.is_runnable(task_bytes) {
                task.decode_chunks(plan, batch_count);
            }
        });
    }

    /// The fragments of other formats hold their bytes, which the download budget does not count.
    fn can_download_more(&self) -> bool {
        let file = self.open_file.as_ref().map(|file| &self.plan.source.files[file.file_index]);
        file.is_some_and(|file| file.is_remote() && file.reader.format() == Some(Format::Parquet))
            && self.tasks.len() < self.config.task_count + self.lookahead_count
            && self.download_budget.has_capacity()
    }

    /// Returns a task for the next fragment, or `None` after the last file.
    fn start_task(&mut self) -> Option<DecodeTask> {
        loop {
            if let Some(file) = &mut self.open_file
                && let Some(fragment) = file.fragments.next()
            {
                let file_index = file.file_index;
                self.open_file.take_if(|_| fragment.is_err());
                return Some(DecodeTask::new(file_index, fragment));
            }
            let get_input = |index: usize| self.plan.source.files[index].input.as_ref();
            if let Some(input) = self.open_file.take().and_then(|file| get_input(file.file_index)) {
                input.end_read();
            }
            let next_files = self.unopened_files.iter().take(self.lookahead_count);
            for input in next_files.filter_map(|&index| get_input(index)) {
                input.begin_read(&self.download_budget);
            }
            let &file_index = self.unopened_files.split_off_first()?;
            match self.plan.source.files[file_index].reader.split_fragments(&self.plan.projection) {
                Ok(fragments) => self.open_file = Some(OpenFile { file_index, fragments }),
                Err(error) => return Some(DecodeTask::new(file_index, Err(error))),
            }
        }
    }

    /// Moves the chunks that are next in input order to `chunk_group`, and returns their bytes.
    fn drain_tasks(&mut self, chunk_group: &mut Vec<Chunk>) -> Result<usize> {
        let mut drained_bytes = 0;
        while let Some(task) = self.tasks.front_mut() {
            if self.delivered_file_index != task.file_index {
                (self.delivered_file_index, self.delivered_row_count) = (task.file_index, 0);
            }
            for chunk in &mut task.chunks {
                chunk.first_row_index = self.delivered_row_count;
                self.delivered_row_count += chunk.row_count() as u64;
            }
            if let Some(error) = task.error.take() {
                let file = &self.plan.source.files[task.file_index];
                return Err(file.add_context(error, self.delivered_row_count));
            }
            chunk_group.append(&mut task.chunks);
            drained_bytes += std::mem::take(&mut task.buffered_bytes);
            if task.fragment.is_some() {
                break;
            }
            self.tasks.pop_front();
        }
        Ok(drained_bytes)
    }
}

struct DecodeTask {
    file_index: usize,
    /// `None` once it has ended or failed.
    fragment: Option<Fragment>,
    chunks: Vec<Chunk>,
    buffered_bytes: usize,
    /// The error after `chunks`. It is delivered in order, so the input's first error is reported.
    error: Option<FileError>,
}

impl DecodeTask {
    fn new(file_index: usize, fragment: Result<Fragment, FileError>) -> Self {
        let (fragment, error) = match fragment {
            Ok(fragment) => (Some(fragment), None),
            Err(error) => (None, Some(error)),
        };
        Self { file_index, fragment, chunks: Vec::new(), buffered_bytes: 0, error }
    }

    fn is_runnable(&self, max_bytes: usize) -> bool {
        self.fragment.is_some() && self.buffered_bytes < max_bytes
    }

    /// Decodes up to `batch_count` batches, and converts them in parallel.
    fn decode_chunks(&mut self, plan: &ScanPlan, batch_count: usize) {
        let mut batches = Vec::new();
        while batches.len() < batch_count
            && let Some(fragment) = &mut self.fragment
        {
            match fragment.next().transpose() {
                Ok(Some(batch)) => batches.push(batch),
                end => (self.fragment, self.error) = (None, end.err()),
            }
        }
        let file_index = self.file_index;
        let chunks = batches.into_par_iter().map(|batch| plan.build_chunk(file_index, batch));
        for chunk in chunks.collect::<Vec<_>>() {
            match chunk {
                Ok(chunk) if chunk.row_count() == 0 => {}
                Ok(chunk) => {
                    let data_bytes = chunk.features.memory_bytes()
                        + count_array_bytes(chunk.passthrough.columns());
                    self.buffered_bytes +=
                        CHUNK_BYTES + data_bytes.max(MIN_ROW_BYTES * chunk.row_count());
                    self.chunks.push(chunk);
                }
                Err(error) => {
                    (self.fragment, self.error) = (None, Some(error));
                    return;
                }
            }
        }
    }
}
