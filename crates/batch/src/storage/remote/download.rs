//! Downloads byte ranges of an object before they are read, in bounded memory.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use bytes::Bytes;

use super::object::Object;
use crate::buffer_pool::BufferPool;
use crate::error::RequestError;
use crate::storage::version::FileVersion;

/// The largest request. Several in parallel are faster than one, which a store limits to ~90 MB/s.
const MAX_BLOCK_BYTES: u64 = 4 << 20;
/// Holds a page header and a small page.
const MIN_BLOCK_BYTES: u64 = 16 << 10;
/// The blocks in a sliding window.
const WINDOW_BLOCK_COUNT: u64 = 4;
/// Downloading a gap this small costs less than another request.
const MAX_GAP_BYTES: u64 = 8 << 10;
/// The window of a fragment. It sustains 600 MB/s when a request takes 50 ms.
const MAX_FRAGMENT_BYTES: u64 = 32 << 20;

/// The bytes that the fragments of one scan may download before they decode them.
pub(crate) struct DownloadBudget {
    total_bytes: u64,
    /// The limit for one fragment.
    pub(super) fragment_bytes: u64,
    reserved_bytes: AtomicU64,
    /// `None` outside a scan, where nothing would clear it.
    pool: Option<BufferPool>,
}

impl DownloadBudget {
    /// Half of `total_bytes` is for the `task_count` fragments that are being decoded.
    pub fn new(total_bytes: u64, task_count: usize, pool: Option<BufferPool>) -> Self {
        let fragment_bytes = (total_bytes / 2 / task_count as u64).min(MAX_FRAGMENT_BYTES);
        Self { total_bytes, fragment_bytes, reserved_bytes: AtomicU64::new(0), pool }
    }

    /// Whether a fragment that is not yet needed may start to download.
    pub fn has_capacity(&self) -> bool {
        self.reserved_bytes.load(Relaxed) < self.total_bytes / 2
    }

    pub(super) fn reserve(self: &Arc<Self>, byte_count: u64) -> Reservation {
        self.reserved_bytes.fetch_add(byte_count, Relaxed);
        Reservation { budget: self.clone(), byte_count }
    }
}

impl Default for DownloadBudget {
    /// For reads outside a scan, which are few and short.
    fn default() -> Self {
        Self::new(4 * MAX_BLOCK_BYTES, 1, None)
    }
}

/// Returns its bytes to the budget when dropped.
pub(super) struct Reservation {
    budget: Arc<DownloadBudget>,
    byte_count: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.reserved_bytes.fetch_sub(self.byte_count, Relaxed);
    }
}

/// One version of an object.
pub(super) struct ObjectVersion {
    pub object: Object,
    pub version: FileVersion,
}

type Response = io::Result<Bytes>;

/// The response to one range request, which any number of threads can wait for.
pub(super) struct Block {
    pub range: Range<u64>,
    response: LazyLock<Response, Box<dyn FnOnce() -> Response + Send>>,
}

impl Block {
    pub fn request(
        source: &ObjectVersion,
        range: Range<u64>,
        pool: Option<BufferPool>,
    ) -> Arc<Self> {
        let Object { client, url } = &source.object;
        let request =
            client.read_range(&url.key, source.version, range.clone(), pool.unwrap_or_default());
        let expected_bytes = range.end - range.start;
        let wait = move || match request()? {
            bytes if bytes.len() as u64 != expected_bytes => Err(io::Error::other(format!(
                "the store sent {} bytes instead of {expected_bytes}",
                bytes.len()
            ))),
            bytes => Ok(bytes),
        };
        Arc::new(Self { range, response: LazyLock::new(Box::new(wait)) })
    }

    /// Waits for the bytes that this block shares with `range`.
    pub fn read_overlap(&self, range: &Range<u64>) -> io::Result<Bytes> {
        let to_index = |offset: u64| {
            (offset.clamp(self.range.start, self.range.end) - self.range.start) as usize
        };
        match &*self.response {
            Ok(bytes) => Ok(bytes.slice(to_index(range.start)..to_index(range.end))),
            Err(error) => Err(copy_error(error)),
        }
    }
}

pub(super) fn copy_error(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), RequestError(error.to_string()))
}

/// A range that is read from start to end, such as a column chunk. Any other order is correct too,
/// but downloads some bytes again.
pub(super) struct Window {
    pub range: Range<u64>,
    block_bytes: u64,
    /// The most bytes that are requested past a read. If that is the whole range, none is dropped.
    max_ahead_bytes: u64,
    pool: Option<BufferPool>,
    state: Mutex<WindowState>,
}

struct WindowState {
    /// Contiguous.
    blocks: VecDeque<Arc<Block>>,
    ahead_bytes: u64,
}

impl Window {
    /// A window that requests nothing until it is read, and then grows with the bytes read.
    pub fn new(range: Range<u64>, window_bytes: u64, budget: &DownloadBudget) -> Self {
        let length = range.end - range.start;
        let (block_bytes, max_ahead_bytes) = if window_bytes >= length {
            (MAX_BLOCK_BYTES, length)
        } else {
            let block_bytes =
                (window_bytes / WINDOW_BLOCK_COUNT).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
            // The first and last blocks extend beyond the bytes that are needed.
            (block_bytes, window_bytes.saturating_sub(2 * block_bytes))
        };
        let state = Mutex::new(WindowState { blocks: VecDeque::new(), ahead_bytes: 0 });
        Self { range, block_bytes, max_ahead_bytes, pool: budget.pool.clone(), state }
    }

    /// Starts to download `ranges`, whose windows total about a fragment's budget. Returns them
    /// in order.
    pub fn start_all(
        source: &ObjectVersion,
        mut ranges: Vec<Range<u64>>,
        budget: &DownloadBudget,
    ) -> Vec<Self> {
        let max_bytes = budget.fragment_bytes;
        ranges.sort_by_key(|range| range.start);
        let total_bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        let fraction = max_bytes as f64 / total_bytes as f64;
        // Columns are read in parallel, so they can share a window only if it never slides.
        if total_bytes <= max_bytes {
            ranges.dedup_by(|next, joined| {
                let is_adjacent = next.start <= joined.end + MAX_GAP_BYTES;
                joined.end = if is_adjacent { joined.end.max(next.end) } else { joined.end };
                is_adjacent
            });
        }
        let start = |range: Range<u64>| {
            let first_byte = range.start..range.start;
            let window_bytes = (range.end - range.start) as f64 * fraction;
            let mut window = Self::new(range, window_bytes as u64, budget);
            window.state.get_mut().expect("it is new").ahead_bytes = window.max_ahead_bytes;
            window.request_blocks(source, &first_byte);
            window
        };
        ranges.into_iter().map(start).collect()
    }

    /// Returns the bytes of `range`, which lies within this window's.
    pub fn read(&self, source: &ObjectVersion, range: &Range<u64>) -> io::Result<Bytes> {
        let blocks = self.request_blocks(source, range);
        let parts = blocks.iter().map(|block| block.read_overlap(range));
        let parts = parts.collect::<io::Result<Vec<_>>>()?;
        Ok(if let [part] = &parts[..] { part.clone() } else { parts.concat().into() })
    }

    /// Slides the window to `range`, and returns the blocks that overlap it.
    fn request_blocks(&self, source: &ObjectVersion, range: &Range<u64>) -> Vec<Arc<Block>> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let WindowState { blocks, ahead_bytes } = &mut *state;
        if blocks.front().is_some_and(|block| block.range.start > range.start) {
            blocks.clear();
        }
        if self.max_ahead_bytes < self.range.end - self.range.start {
            while blocks.pop_front_if(|block| block.range.end <= range.start).is_some() {}
        }
        let mut start = blocks.back().map_or(range.start, |block| block.range.end);
        while start < self.range.end.min(range.end + *ahead_bytes) {
            let length = range.end.saturating_sub(start).clamp(self.block_bytes, MAX_BLOCK_BYTES);
            let end = self.range.end.min(start + length);
            blocks.push_back(Block::request(source, start..end, self.pool.clone()));
            start = end;
        }
        *ahead_bytes = self.max_ahead_bytes.min(*ahead_bytes + 2 * (range.end - range.start));
        let overlaps =
            |block: &&Arc<Block>| block.range.start < range.end && range.start < block.range.end;
        blocks.iter().filter(overlaps).cloned().collect()
    }
}
