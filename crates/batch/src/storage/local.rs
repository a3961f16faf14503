//! The local file system.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::backend::{Access, FileHandle, OpenFile};
use super::mmap::MappedFile;
use super::version::FileVersion;
use crate::error::{Error, Result};

/// Lists the files at any depth below `directory`, sorted by name at each level. It does not enter
/// a subdirectory for which `should_enter` is false.
pub(super) fn walk_directory(
    directory: &Path,
    should_enter: &mut dyn FnMut(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut entries =
        WalkDir::new(directory).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() => paths.push(entry.into_path()),
            Ok(entry) if should_enter(entry.path()) => {}
            Ok(_) => entries.skip_current_dir(),
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                if error.loop_ancestor().is_none() && path.is_symlink() && !path.exists() {
                    // A broken link, such as an editor's lock file: the caller judges its name.
                    paths.push(path);
                } else {
                    return Err(Error::Io { path, source: error.into() });
                }
            }
        }
    }
    Ok(paths)
}

pub(super) fn get_version(path: &Path) -> io::Result<FileVersion> {
    FileVersion::from_metadata(&fs::metadata(path)?)
}

/// Opens the file at `path`, and fails unless it still has `version`.
pub(super) fn open_file(
    path: &Path,
    version: FileVersion,
    access: Access,
) -> io::Result<FileHandle> {
    let file = File::open(path)?;
    if FileVersion::from_metadata(&file.metadata()?)? != version {
        return Err(io::Error::other("the file changed while it was being read"));
    }
    create_handle(file, version.size_bytes, access)
}

pub(super) fn create_handle(file: File, size_bytes: u64, access: Access) -> io::Result<FileHandle> {
    Ok(match access {
        Access::Positional => Arc::new(PositionalFile { file, size_bytes }),
        Access::MemoryMap => Arc::new(MappedFile::new(&file)?),
    })
}

struct PositionalFile {
    file: File,
    size_bytes: u64,
}

impl OpenFile for PositionalFile {
    fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    #[cfg(unix)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset)
    }

    #[cfg(windows)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.seek_read(&mut buffer[filled..], offset + filled as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                byte_count => filled += byte_count,
            }
        }
        Ok(())
    }
}
