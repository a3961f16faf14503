//! An output in an object store. It is uploaded in parts, and appears only when it is committed.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::{fs, io};

use tempfile::TempDir;

use super::temp_file::TempFile;
use crate::storage::remote::client::Request;
use crate::storage::remote::object::Object;

/// The smallest part that S3 accepts.
const MIN_PART_BYTES: usize = 5 << 20;
/// An upload has at most 10,000 parts, and some stores require equal ones. So the first 8,000 are
/// equal, and then their size doubles after every 200, which reaches 2 TB.
const EQUAL_PART_COUNT: usize = 8_000;
const DOUBLING_PART_COUNT: usize = 200;
/// More concurrent parts would not be faster.
const MAX_BUFFER_BYTES: u64 = 80 << 20;

/// This process's incomplete uploads, by their identifiers.
static REGISTRY: Mutex<BTreeMap<String, Object>> = Mutex::new(BTreeMap::new());
/// Shared while an upload is created or committed; [`abort_uploads`] takes it for good.
static EXIT_LOCK: RwLock<()> = RwLock::new(());

fn lock_registry() -> MutexGuard<'static, BTreeMap<String, Object>> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn delay_exit() -> RwLockReadGuard<'static, ()> {
    EXIT_LOCK.read().unwrap_or_else(PoisonError::into_inner)
}

/// Aborts every incomplete upload, and blocks new ones. For a process that is about to exit.
pub(super) fn abort_uploads() {
    std::mem::forget(EXIT_LOCK.write());
    let registry = lock_registry();
    let abort = |(id, object): (&String, &Object)| object.client.abort_upload(&object.url.key, id);
    registry.iter().map(abort).collect::<Vec<_>>().into_iter().for_each(|request| drop(request()));
    // A writer whose upload was aborted must not report that before the signal ends the process.
    std::mem::forget(registry);
}

#[derive(Clone, Copy, Default)]
pub(crate) struct UploadConfig {
    /// The memory for the parts of one upload. Two parts are always allowed.
    pub buffer_bytes: u64,
    /// Whether the bytes are also written to a temporary file, to be read before the commit.
    pub keeps_local_copy: bool,
}

impl UploadConfig {
    pub fn new(budget_bytes: u64, keeps_local_copy: bool) -> Self {
        // A transform leaves a sixth of the budget unassigned, and complete files need a share.
        Self { buffer_bytes: (budget_bytes / 32).min(MAX_BUFFER_BYTES), keeps_local_copy }
    }
}

/// If dropped before it is committed, it is aborted.
pub(super) struct Upload {
    object: Object,
    /// `None` while the bytes fit a single request, and after the commit.
    upload_id: Option<String>,
    buffer: Vec<u8>,
    part_requests: VecDeque<Request<String>>,
    part_ids: Vec<String>,
    max_request_count: usize,
    local_copy: Option<LocalCopy>,
}

struct LocalCopy {
    file: TempFile,
    _directory: TempDir,
}

impl Upload {
    pub fn new(object: Object) -> Self {
        Self {
            object,
            upload_id: None,
            buffer: Vec::new(),
            part_requests: VecDeque::new(),
            part_ids: Vec::new(),
            max_request_count: 1,
            local_copy: None,
        }
    }

    pub fn configure(&mut self, config: UploadConfig) -> io::Result<()> {
        self.max_request_count = (config.buffer_bytes as usize / MIN_PART_BYTES).max(2) - 1;
        if config.keeps_local_copy {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let directory = builder.prefix("isofold").tempdir()?;
            // The key's directories hold the partition values.
            let path: PathBuf = directory.path().join(&self.object.url.key);
            path.parent().map(fs::create_dir_all).transpose()?;
            self.local_copy =
                Some(LocalCopy { file: TempFile::create(path)?, _directory: directory });
        }
        Ok(())
    }

    pub fn local_path(&self) -> Option<&Path> {
        self.local_copy.as_ref().map(|copy| copy.file.path.as_path())
    }

    /// Starts the multipart upload if it has not been started, and returns its identifier.
    pub fn start(&mut self) -> io::Result<String> {
        if let Some(upload_id) = &self.upload_id {
            return Ok(upload_id.clone());
        }
        let _exit_delay = delay_exit();
        let upload_id = self.object.client.create_upload(&self.object.url.key)()?;
        lock_registry().insert(upload_id.clone(), self.object.clone());
        Ok(self.upload_id.insert(upload_id).clone())
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let doubling_count =
            self.part_count().saturating_sub(EQUAL_PART_COUNT) / DOUBLING_PART_COUNT;
        let part_bytes = MIN_PART_BYTES << doubling_count;
        let mut bytes = &bytes[..bytes.len().min(part_bytes - self.buffer.len())];
        if let Some(copy) = &mut self.local_copy {
            bytes = &bytes[..copy.file.write(bytes)?];
        }
        // Pages that are never written take no memory.
        self.buffer.reserve_exact(part_bytes - self.buffer.len());
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() == part_bytes {
            self.send_part()?;
        }
        Ok(bytes.len())
    }

    /// Uploads the remaining bytes, so that any number of uploads can await a commit.
    pub fn close(&mut self) -> io::Result<()> {
        if !self.buffer.is_empty() || self.part_count() == 0 {
            self.send_part()?;
        }
        self.local_copy.iter_mut().try_for_each(|copy| copy.file.close())?;
        self.wait_for_parts(0)
    }

    /// As [`Upload::close`], but leaves a small file to be committed by a single request.
    pub fn flush_parts(&mut self) -> io::Result<()> {
        if self.upload_id.is_some() { self.close() } else { Ok(()) }
    }

    /// Starts to make the object appear. [`Upload::flush_parts`] must have succeeded.
    pub fn request_commit(&mut self) -> Request<()> {
        let Object { client, url } = &self.object;
        match &self.upload_id {
            Some(upload_id) => client.complete_upload(&url.key, upload_id, self.part_ids.clone()),
            None => client.put(&url.key, std::mem::take(&mut self.buffer).into()),
        }
    }

    /// Records that the commit succeeded, or that an abort has been requested.
    pub fn release(&mut self) -> Option<String> {
        self.upload_id.take().inspect(|upload_id| drop(lock_registry().remove(upload_id)))
    }

    pub fn request_abort(&mut self) -> Option<Request<()>> {
        // A part that arrived after the abort would be stored for good.
        self.part_requests.clear();
        self.release().map(|id| self.object.client.abort_upload(&self.object.url.key, &id))
    }

    /// The memory that the upload holds.
    pub fn buffered_bytes(&self) -> usize {
        self.buffer.len() + self.part_requests.len() * MIN_PART_BYTES
    }

    fn part_count(&self) -> usize {
        self.part_ids.len() + self.part_requests.len()
    }

    fn send_part(&mut self) -> io::Result<()> {
        let upload_id = self.start()?;
        self.wait_for_parts(self.max_request_count - 1)?;
        let (index, bytes) = (self.part_count(), std::mem::take(&mut self.buffer).into());
        let Object { client, url } = &self.object;
        self.part_requests.push_back(client.upload_part(&url.key, &upload_id, index, bytes));
        Ok(())
    }

    fn wait_for_parts(&mut self, max_request_count: usize) -> io::Result<()> {
        while self.part_requests.len() > max_request_count
            && let Some(request) = self.part_requests.pop_front()
        {
            self.part_ids.push(request()?);
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let _ = self.request_abort().map(|request| request());
    }
}
