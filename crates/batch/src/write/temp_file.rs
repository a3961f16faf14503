//! Temporary files, and renaming several of them as one transaction.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};

/// A background sync starts after this many bytes, so that the final sync is short.
const SYNC_INTERVAL_BYTES: usize = 8 << 20;

/// The paths of this process's temporary files.
static REGISTRY: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn lock_registry() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary file, and blocks new ones. For a process that is about to exit.
pub(super) fn remove_temp_files() {
    let registry = lock_registry();
    for path in registry.iter() {
        let _ = fs::remove_file(path);
    }
    std::mem::forget(registry);
}

/// A hidden, locked file beside `output_path`, which is removed when dropped.
pub(super) struct TempFile {
    pub path: PathBuf,
    output_path: PathBuf,
    /// `None` once closed.
    file: Option<File>,
    id: Option<FileId>,
    unsynced_bytes: usize,
    sync_thread: Option<JoinHandle<io::Result<()>>>,
}

impl TempFile {
    pub fn create(output_path: PathBuf) -> io::Result<Self> {
        remove_abandoned_file(&output_path)?;
        let path = build_temp_path(&output_path);
        let mut registry = lock_registry();
        let file = File::create_new(&path)?;
        registry.insert(path.clone());
        drop(registry);

        let id = file.metadata().ok().map(get_file_id);
        let mut temp_file =
            Self { path, output_path, file: None, id, unsynced_bytes: 0, sync_thread: None };
        lock_file(&file)?;
        if let Ok(metadata) = fs::metadata(&temp_file.output_path) {
            // Not every file system has permissions.
            let _ = file.set_permissions(metadata.permissions());
        }
        temp_file.file = Some(file);
        Ok(temp_file)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_bytes >= SYNC_INTERVAL_BYTES
            && self.sync_thread.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.join_sync_thread()?;
            let file = self.open_file().try_clone()?;
            self.sync_thread = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            self.unsynced_bytes = 0;
        }
        self.open_file().write(bytes).inspect(|byte_count| self.unsynced_bytes += byte_count)
    }

    /// Makes the contents durable. Otherwise a power failure could leave an empty renamed file.
    pub fn sync(&mut self) -> io::Result<()> {
        self.join_sync_thread()?;
        self.file.as_ref().map_or(Ok(()), File::sync_data)?;
        if self.is_at_path() { Ok(()) } else { Err(create_busy_error()) }
    }

    /// Syncs and closes the file. Nothing may be written afterward.
    pub fn close(&mut self) -> io::Result<()> {
        self.sync().map(|()| self.file = None)
    }

    fn open_file(&self) -> &File {
        self.file.as_ref().expect("a closed file is not written")
    }

    fn join_sync_thread(&mut self) -> io::Result<()> {
        self.sync_thread
            .take()
            .map_or(Ok(()), |thread| thread.join().expect("a sync does not panic"))
    }

    /// Another run may have removed the file as abandoned, just before it was locked.
    fn is_at_path(&self) -> bool {
        fs::metadata(&self.path).ok().map(get_file_id) == self.id
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let mut registry = lock_registry();
        if self.is_at_path() {
            let _ = fs::remove_file(&self.path);
        }
        registry.remove(&self.path);
    }
}

/// Distinguishes files that have had the same path.
#[cfg(unix)]
type FileId = u64;
#[cfg(not(unix))]
type FileId = Option<std::time::SystemTime>;

fn get_file_id(metadata: fs::Metadata) -> FileId {
    cfg_select! {
        unix => std::os::unix::fs::MetadataExt::ino(&metadata),
        _ => metadata.created().ok(),
    }
}

fn build_temp_path(output_path: &Path) -> PathBuf {
    let hash = xxh3_64(output_path.file_name().unwrap_or_default().as_encoded_bytes());
    output_path.with_file_name(format!(".isofold-{hash:016x}.partial"))
}

/// Removes the temporary file of `output_path` that a killed process left. Fails if it is in use.
pub(super) fn remove_abandoned_file(output_path: &Path) -> io::Result<()> {
    let path = build_temp_path(output_path);
    let Ok(file) = File::open(&path) else { return Ok(()) };
    lock_file(&file)?;
    fs::remove_file(&path)
}

/// Fails only if another process holds the lock: some network file systems have no locks.
fn lock_file(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(create_busy_error()),
        _ => Ok(()),
    }
}

/// As [`lock_file`], and fails if the lock's previous holder removed `path` after it was opened.
pub(super) fn lock_file_at_path(file: &File, path: &Path) -> io::Result<()> {
    lock_file(file)?;
    let is_at_path =
        fs::metadata(path).ok().map(get_file_id) == Some(get_file_id(file.metadata()?));
    if is_at_path { Ok(()) } else { Err(create_busy_error()) }
}

fn create_busy_error() -> io::Error {
    io::Error::new(ErrorKind::ResourceBusy, "it is already being written")
}

/// Renames each of `files` to its output path. Then calls `finish`. If any step fails, restores the
/// earlier outputs.
pub(super) fn rename_all(
    files: &[TempFile],
    finish: Option<impl FnOnce() -> Result<()>>,
) -> Result<()> {
    // `remove_temp_files` waits for this lock, so a signal cannot end the process between renames.
    let _registry = (!files.is_empty()).then(lock_registry);
    let mut backups = Vec::new();
    let result = files.iter().enumerate().try_for_each(|(index, file)| {
        let to_error = Error::io(&file.output_path);
        // The last step needs no backup.
        if index + 1 < files.len() || finish.is_some() {
            backups.push((&file.output_path, create_backup(file).map_err(&to_error)?));
        }
        fs::rename(&file.path, &file.output_path).map_err(to_error)
    });
    let result = result.and_then(|()| finish.map_or(Ok(()), |finish| finish()));
    for (output_path, backup_path) in backups {
        let _ = match (backup_path, &result) {
            (Some(backup_path), Ok(())) => fs::remove_file(backup_path),
            // Renaming a file to one of its own hard links removes neither name.
            (Some(backup_path), Err(_)) => {
                fs::rename(&backup_path, output_path).and_then(|()| fs::remove_file(&backup_path))
            }
            (None, Err(_)) => fs::remove_file(output_path),
            (None, Ok(())) => Ok(()),
        };
    }
    result
}

/// Preserves the output that `file` will replace, if there is one, and returns the backup's path.
fn create_backup(file: &TempFile) -> io::Result<Option<PathBuf>> {
    if !file.output_path.is_file() {
        return Ok(None);
    }
    let backup_path = file.path.with_extension("backup");
    let _ = fs::remove_file(&backup_path);
    // Some file systems have no hard links.
    fs::hard_link(&file.output_path, &backup_path)
        .or_else(|_| fs::rename(&file.output_path, &backup_path))?;
    Ok(Some(backup_path))
}
