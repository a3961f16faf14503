//! A file that is opened many times, and must have the same contents each time.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::{Access, FileHandle};
use super::local::{self, create_handle};
use super::readers::{RangeReader, SequentialReader};
use super::remote::client::Request;
use super::remote::download::DownloadBudget;
use super::remote::file::RemoteFile;
use super::remote::object::Object;
use super::stored_file::StoredFile;
use super::version::FileVersion;
use crate::error::{Error, Result};

pub(crate) struct InputFile {
    origin: Origin,
    /// How [`InputFile::open_ranges`] reads a local file.
    range_access: Access,
}

enum Origin {
    /// Not kept open, since a source may have more files than a process has descriptors.
    Local {
        path: PathBuf,
        version: FileVersion,
    },
    Remote(Arc<RemoteFile>),
    /// A pipe's bytes in an unnamed file, which is deleted however the process ends.
    Spooled {
        file: File,
        size_bytes: u64,
    },
}

impl InputFile {
    /// Records the version of `file`: that of its listing, or else the current one.
    pub fn from_stored(file: &StoredFile) -> io::Result<Self> {
        let origin = match Object::from_path(&file.path)? {
            Some(object) => {
                let request_version = || object.client.get_version(&object.url.key)();
                let version = file.version.map_or_else(request_version, Ok)?;
                Origin::Remote(Arc::new(RemoteFile::new(object, version)))
            }
            None => {
                Origin::Local { path: file.path.clone(), version: local::get_version(&file.path)? }
            }
        };
        Ok(Self { origin, range_access: Access::Positional })
    }

    /// Copies `pipe` to a temporary file.
    pub fn spool(pipe: &mut dyn Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        let size_bytes = io::copy(pipe, &mut file)?;
        Ok(Self { origin: Origin::Spooled { file, size_bytes }, range_access: Access::Positional })
    }

    /// Sets whether [`InputFile::open_ranges`] maps a local file into memory.
    pub fn with_memory_map(self, memory_map: bool) -> Self {
        let range_access = if memory_map { Access::MemoryMap } else { Access::Positional };
        Self { range_access, ..self }
    }

    /// Opens the file to read it from its start. It, or a read, fails if the file has changed.
    pub fn open(&self) -> io::Result<SequentialReader> {
        let file = match &self.origin {
            Origin::Remote(file) => file.open_sequential(),
            _ => self.open_handle(Access::Positional)?,
        };
        Ok(SequentialReader { file, offset: 0 })
    }

    /// Opens the file to read byte ranges. It, or a read, fails if the file has changed.
    pub fn open_ranges(&self) -> io::Result<RangeReader> {
        self.open_handle(self.range_access).map(RangeReader)
    }

    /// As [`InputFile::open_ranges`], but each read copies its bytes.
    pub fn open_unmapped_ranges(&self) -> io::Result<RangeReader> {
        self.open_handle(Access::Positional).map(RangeReader)
    }

    fn open_handle(&self, access: Access) -> io::Result<FileHandle> {
        match &self.origin {
            Origin::Local { path, version } => local::open_file(path, *version, access),
            Origin::Remote(file) => Ok(file.open_ranges()),
            Origin::Spooled { file, size_bytes } => {
                create_handle(file.try_clone()?, *size_bytes, access)
            }
        }
    }

    /// The version that is being read, or `None` for a pipe.
    pub fn get_version(&self) -> Option<FileVersion> {
        match &self.origin {
            Origin::Local { version, .. } => Some(*version),
            Origin::Remote(file) => Some(file.version()),
            Origin::Spooled { .. } => None,
        }
    }

    /// Starts to check that the file still has the version that is being read. The check fails with
    /// [`Error::Changed`], naming `path`, if it does not.
    pub fn begin_version_check<'a>(&self, path: &'a Path) -> impl FnOnce() -> Result<()> + use<'a> {
        let request: Request<Option<FileVersion>> = match &self.origin {
            Origin::Local { path, .. } => {
                let version = local::get_version(path).ok();
                Box::new(move || Ok(version))
            }
            Origin::Remote(file) => {
                let request = file.request_current_version();
                Box::new(|| request().map(Some))
            }
            Origin::Spooled { .. } => Box::new(|| Ok(None)),
        };
        let expected_version = self.get_version();
        move || match request() {
            Ok(version) if version == expected_version => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io(path)(error)),
            _ => Err(Error::Changed { path: path.into() }),
        }
    }

    /// Returns `error`, which reading the file at `path` raised, or its likelier cause: a change
    /// of the file, or a failed request.
    pub fn explain_error(&self, path: &Path, error: Error) -> Error {
        let failure = self.take_failure().filter(|_| matches!(error, Error::File { .. }));
        match self.begin_version_check(path)() {
            Err(changed @ Error::Changed { .. }) => changed,
            _ => failure.map_or(error, Error::io(path)),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.origin, Origin::Remote(_))
    }

    /// Announces that the file will soon be read, so that an object's footer is downloaded.
    pub fn begin_read(&self, budget: &Arc<DownloadBudget>) {
        if let Origin::Remote(file) = &self.origin {
            file.begin_read(budget);
        }
    }

    /// Releases what [`InputFile::begin_read`] downloaded.
    pub fn end_read(&self) {
        if let Origin::Remote(file) = &self.origin {
            file.end_read();
        }
    }

    /// Returns the error of the last failed request for an object's bytes.
    pub fn take_failure(&self) -> Option<io::Error> {
        if let Origin::Remote(file) = &self.origin { file.take_failure() } else { None }
    }
}
