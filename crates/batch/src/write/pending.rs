//! An output that gets its name only when it is complete.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use super::target::{is_descriptor, is_special_file};
use super::temp_file::{TempFile, remove_temp_files, rename_all};
use super::upload::{Upload, UploadConfig, abort_uploads, delay_exit};
use crate::error::{Error, Result};
use crate::storage::path::resolve_path;
use crate::storage::remote::object::Object;
use crate::storage::remote::url::reject_url;

/// Removes every uncommitted output, and blocks new ones. For a process that is about to exit.
pub fn discard_pending() {
    remove_temp_files();
    abort_uploads();
}

/// Identifies the bytes of an output.
#[derive(Clone, Copy)]
pub(super) struct Digest {
    pub size_bytes: u64,
    pub content_hash: u64,
}

/// An atomic output. Writes are not buffered.
///
/// Bytes go to a hidden, locked temporary file beside the output, which [`Pending::commit`] renames
/// and dropping removes. Its name depends only on the output's, so the next run removes one that a
/// killed process left. A pipe, a device, or `-` for standard output is written directly. An
/// object is uploaded in parts, which the commit joins and dropping discards.
pub struct Pending {
    path: PathBuf,
    sink: Sink,
    size_bytes: u64,
    hasher: Box<Xxh3>,
}

enum Sink {
    TempFile(TempFile),
    Upload(Box<Upload>),
    Stream(Box<dyn Write + Send>),
}

impl Pending {
    /// Reserves `path`. Any file there is unchanged until [`Pending::commit`].
    ///
    /// # Errors
    ///
    /// [`Error::Usage`] if `path` is an unsupported URL, and [`Error::Io`] if it cannot be created
    /// or another run is writing it.
    pub fn create(path: &Path) -> Result<Self> {
        let mut file = Self::create_unchecked(path)?;
        if let Sink::Upload(upload) = &mut file.sink {
            upload.start().map_err(Error::io(path))?;
        }
        Ok(file)
    }

    /// As [`Pending::create`], without the request that shows whether an object can be written.
    pub(super) fn create_unchecked(path: &Path) -> Result<Self> {
        reject_url(path)?;
        let sink = if let Some(object) = Object::from_path(path).map_err(Error::io(path))? {
            if object.url.key.is_empty() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
                return Err(Error::io(path)(ErrorKind::IsADirectory.into()));
            }
            Ok(Sink::Upload(Upload::new(object).into()))
        } else if path == Path::new("-") || path == Path::new("/dev/stdout") {
            Ok(Sink::Stream(Box::new(io::stdout())))
        } else if is_descriptor(path) || is_special_file(path) {
            File::options().append(true).open(path).map(|file| Sink::Stream(Box::new(file)))
        } else {
            TempFile::create(resolve_path(path)).map(Sink::TempFile)
        };
        Ok(Self {
            path: path.into(),
            sink: sink.map_err(Error::io(path))?,
            size_bytes: 0,
            hasher: Box::default(),
        })
    }

    /// Must be called before the first write. It has no effect on a local file.
    pub(crate) fn configure_upload(&mut self, config: UploadConfig) -> Result<()> {
        match &mut self.sink {
            Sink::Upload(upload) => upload.configure(config).map_err(Error::io(&self.path)),
            _ => Ok(()),
        }
    }

    pub(super) fn digest(&self) -> Digest {
        Digest { size_bytes: self.size_bytes, content_hash: self.hasher.digest() }
    }

    /// The memory that the bytes take until the file is closed.
    pub(super) fn buffered_bytes(&self) -> usize {
        if let Sink::Upload(upload) = &self.sink { upload.buffered_bytes() } else { 0 }
    }

    /// The path that was reserved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The temporary file that holds the bytes so far, or `None` for a pipe, a device or an object.
    pub fn staged_path(&self) -> Option<&Path> {
        match &self.sink {
            Sink::TempFile(file) => Some(&file.path),
            Sink::Upload(upload) => upload.local_path(),
            Sink::Stream(_) => None,
        }
    }

    /// Calls `write` with a buffered writer to this file.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], naming this file, if `write` or the final flush fails.
    pub fn fill(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let path = self.path.clone();
        let mut buffered = BufWriter::new(self);
        write(&mut buffered).and_then(|()| buffered.flush()).map_err(Error::io(&path))
    }

    /// Renames the temporary file to its final path.
    ///
    /// # Errors
    ///
    /// As [`Pending::commit_all`].
    pub fn commit(self) -> Result<()> {
        Self::commit_all([self])
    }

    /// Commits all of `files`, in order, or none. Objects follow local files, and one that has
    /// been committed stays if a later one fails.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if a file cannot be synced or renamed. The earlier files are then restored.
    pub fn commit_all(files: impl IntoIterator<Item = Self>) -> Result<()> {
        let (mut temp_files, mut uploads) = (Vec::new(), Vec::new());
        for Self { path, sink, .. } in files {
            match sink {
                Sink::TempFile(mut file) => {
                    file.sync().map_err(Error::io(&path))?;
                    temp_files.push(file);
                }
                Sink::Upload(mut upload) => {
                    upload.flush_parts().map_err(Error::io(&path))?;
                    uploads.push((path, upload));
                }
                Sink::Stream(mut stream) => match stream.flush() {
                    // A reader that stops early, as `head` does, must not discard the other files.
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                    result => result.map_err(Error::io(&path))?,
                },
            }
        }
        let has_uploads = !uploads.is_empty();
        rename_all(&temp_files, has_uploads.then_some(|| commit_uploads(&mut uploads)))
    }

    /// Aborts the uploads among `files` concurrently, which is faster than dropping each.
    pub(super) fn abort_uploads<'a>(files: impl Iterator<Item = &'a mut Self>) {
        let requests = files.filter_map(|file| match &mut file.sink {
            Sink::Upload(upload) => upload.request_abort(),
            _ => None,
        });
        requests.collect::<Vec<_>>().into_iter().for_each(|request| drop(request()));
    }

    /// Syncs the file and releases its descriptor and lock, so that any number can await a commit.
    pub(super) fn close(&mut self) -> Result<()> {
        match &mut self.sink {
            Sink::TempFile(file) => file.close().map_err(Error::io(&self.path)),
            Sink::Upload(upload) => upload.close().map_err(Error::io(&self.path)),
            Sink::Stream(_) => Ok(()),
        }
    }
}

/// The first is committed alone, since it may be the model. The others are concurrent.
fn commit_uploads(uploads: &mut [(PathBuf, Box<Upload>)]) -> Result<()> {
    let _exit_delay = delay_exit();
    let (first, others) = uploads.split_at_mut(1);
    for group in [first, others] {
        let requests: Vec<_> =
            group.iter_mut().map(|(_, upload)| upload.request_commit()).collect();
        for ((path, upload), request) in group.iter_mut().zip(requests) {
            request().map_err(Error::io(path))?;
            upload.release();
        }
    }
    Ok(())
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let byte_count = match &mut self.sink {
            Sink::TempFile(file) => file.write(bytes)?,
            Sink::Upload(upload) => upload.write(bytes)?,
            Sink::Stream(stream) => return stream.write(bytes),
        };
        self.hasher.update(&bytes[..byte_count]);
        self.size_bytes += byte_count as u64;
        Ok(byte_count)
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::TempFile(_) | Sink::Upload(_) => Ok(()),
            Sink::Stream(stream) => stream.flush(),
        }
    }
}
