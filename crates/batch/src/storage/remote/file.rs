//! An object as an input file.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use super::client::Request;
use super::download::{Block, DownloadBudget, ObjectVersion, Reservation, Window, copy_error};
use super::object::Object;
use crate::storage::backend::{FileHandle, OpenFile};
use crate::storage::version::FileVersion;

/// Covers the magic numbers of every format.
const HEAD_BYTES: u64 = 16;
/// Covers most Parquet footers, and the whole of a small file.
const TAIL_BYTES: u64 = 64 << 10;
/// A larger footer is requested only when it is read, since many tails are held at once.
const MAX_TAIL_BYTES: u64 = 512 << 10;
/// What the reader of a column allocates before it decodes anything.
const COLUMN_READER_BYTES: u64 = 128 << 10;

pub(crate) struct RemoteFile {
    source: ObjectVersion,
    state: Mutex<FileState>,
}

struct FileState {
    head: Option<Arc<Block>>,
    tail: Option<Arc<Block>>,
    tail_bytes: u64,
    budget: Option<Arc<DownloadBudget>>,
    /// The last failed request. Decoders reduce an I/O error to text, as if the file were damaged.
    failure: Option<io::Error>,
}

impl RemoteFile {
    pub fn new(object: Object, version: FileVersion) -> Self {
        let state = FileState {
            head: None,
            tail: None,
            tail_bytes: TAIL_BYTES,
            budget: None,
            failure: None,
        };
        Self { source: ObjectVersion { object, version }, state: Mutex::new(state) }
    }

    pub fn version(&self) -> FileVersion {
        self.source.version
    }

    pub fn request_current_version(&self) -> Request<FileVersion> {
        self.source.object.client.get_version(&self.source.object.url.key)
    }

    /// Starts to download both ends of the file. Files opened afterward draw on `budget`.
    pub fn begin_read(&self, budget: &Arc<DownloadBudget>) {
        let (mut state, size_bytes) = (self.lock_state(), self.source.version.size_bytes);
        state.budget = Some(budget.clone());
        let tail = size_bytes.saturating_sub(state.tail_bytes)..size_bytes;
        if tail.start > 0 && state.head.is_none() {
            state.head = Some(Block::request(&self.source, 0..HEAD_BYTES, None));
        }
        if !tail.is_empty() && state.tail.is_none() {
            state.tail = Some(Block::request(&self.source, tail, None));
        }
    }

    /// Releases the tail, once the files that are open have been dropped.
    pub fn end_read(&self) {
        self.lock_state().tail = None;
    }

    pub fn take_failure(&self) -> Option<io::Error> {
        let mut state = self.lock_state();
        state.head = None;
        state.failure.take()
    }

    /// Opens the file for reads in any order, each of which is a request.
    pub fn open_ranges(self: &Arc<Self>) -> FileHandle {
        Arc::new(self.create_handle())
    }

    /// Opens the file to be read from start to end.
    pub fn open_sequential(self: &Arc<Self>) -> FileHandle {
        let handle = self.create_handle();
        let window =
            Window::new(0..handle.size_bytes(), handle.budget.fragment_bytes, &handle.budget);
        Arc::new(RemoteHandle { windows: vec![window], ..handle })
    }

    fn create_handle(self: &Arc<Self>) -> RemoteHandle {
        let state = self.lock_state();
        RemoteHandle {
            file: self.clone(),
            ends: state.head.iter().chain(&state.tail).cloned().collect(),
            budget: state.budget.clone().unwrap_or_default(),
            windows: Vec::new(),
            _reservation: None,
        }
    }

    fn lock_state(&self) -> MutexGuard<'_, FileState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct RemoteHandle {
    file: Arc<RemoteFile>,
    /// The head and the tail, if they were requested.
    ends: Vec<Arc<Block>>,
    budget: Arc<DownloadBudget>,
    /// In order of their offsets.
    windows: Vec<Window>,
    _reservation: Option<Reservation>,
}

impl RemoteHandle {
    fn find_end(&self, range: &Range<u64>) -> Option<&Arc<Block>> {
        self.ends.iter().find(|end| end.range.start <= range.start && range.end <= end.range.end)
    }

    fn find_window(&self, offset: u64) -> Option<&Window> {
        let count = self.windows.partition_point(|window| window.range.start <= offset);
        self.windows[..count].last().filter(|window| offset < window.range.end)
    }

    fn download(&self, range: &Range<u64>) -> io::Result<Bytes> {
        let source = &self.file.source;
        if let Some(block) = self.find_end(range) {
            return block.read_overlap(range);
        }
        if let Some(window) = self.find_window(range.start)
            && range.end <= window.range.end
        {
            return window.read(source, range);
        }
        // A long footer is read again by each scan, which then finds it in the tail.
        let tail_bytes = self.size_bytes() - range.start;
        if self.size_bytes() - range.end <= HEAD_BYTES && tail_bytes <= MAX_TAIL_BYTES {
            self.file.lock_state().tail_bytes = tail_bytes.max(TAIL_BYTES);
        }
        Block::request(source, range.clone(), None).read_overlap(range)
    }
}

impl OpenFile for RemoteHandle {
    fn size_bytes(&self) -> u64 {
        self.file.source.version.size_bytes
    }

    fn find_extent_end(&self, offset: u64) -> u64 {
        self.find_window(offset).map_or(self.size_bytes(), |window| window.range.end)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        buffer.copy_from_slice(&self.read_range(offset, buffer.len())?);
        Ok(())
    }

    fn read_range(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        self.download(&(offset..offset + length as u64))
            .inspect_err(|error| self.file.lock_state().failure = Some(copy_error(error)))
    }

    fn prefetch(&self, ranges: &mut dyn Iterator<Item = Range<u64>>) -> Option<FileHandle> {
        let mut reader_bytes = 0;
        let ranges: Vec<_> = ranges
            .inspect(|_| reader_bytes += COLUMN_READER_BYTES)
            .map(|range| range.start..range.end.min(self.size_bytes()))
            .filter(|range| !range.is_empty() && self.find_end(range).is_none())
            .collect();
        let max_bytes = self.budget.fragment_bytes;
        let total_bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        Some(Arc::new(Self {
            file: self.file.clone(),
            ends: self.ends.clone(),
            budget: self.budget.clone(),
            windows: Window::start_all(&self.file.source, ranges, &self.budget),
            _reservation: Some(self.budget.reserve(total_bytes.min(max_bytes) + reader_bytes)),
        }))
    }
}
