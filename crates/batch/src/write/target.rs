//! The path and format of an output.

use std::fs;
use std::iter::successors;
use std::path::{Path, PathBuf, is_separator};

use crate::error::{Error, Result};
use crate::format::Format;
use crate::storage::remote::url::ObjectUrl;

const DESCRIPTOR_PREFIXES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
/// Ends a cycle of symbolic links.
const MAX_LINK_DEPTH: usize = 8;

/// A file, a directory that mirrors the input, or `-` for standard output.
#[derive(Clone, Debug)]
pub struct Target {
    /// A directory if it ends with a separator, if a local one exists there, or if it is a bucket.
    pub path: PathBuf,
    /// By default: a file's extension; in a directory, each input's own format; and for standard
    /// output, an Arrow stream if the input is Arrow, else text.
    pub format: Option<Format>,
}

impl Target {
    /// A target in its default format.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), format: None }
    }

    /// Whether this is standard output.
    pub fn is_stdout(&self) -> bool {
        self.path == Path::new("-")
    }

    /// Whether this is a directory.
    pub fn is_directory(&self) -> bool {
        !self.is_stdout()
            && (self.path.to_string_lossy().ends_with(is_separator)
                || self.path.is_dir()
                || ObjectUrl::parse(&self.path).is_some_and(|url| url.key.is_empty()))
    }

    /// Whether this is a pipe, a device or an open descriptor, which cannot be read back.
    pub fn is_stream(&self) -> bool {
        !self.is_directory()
            && (self.is_stdout() || is_descriptor(&self.path) || is_special_file(&self.path))
    }

    /// Returns the format of a single output, given that of the input.
    pub(crate) fn select_format(&self, input_format: Option<Format>) -> Result<Format> {
        match (self.format.or_else(|| Format::from_path(&self.path)), input_format) {
            (Some(Format::Arrow), _) if self.is_stdout() => Ok(Format::ArrowStream),
            (Some(format), _) => Ok(format),
            _ if !self.is_stream() => Err(Error::Extension { path: self.path.clone() }),
            (_, Some(Format::Arrow | Format::ArrowStream)) => Ok(Format::ArrowStream),
            (_, Some(Format::Tsv)) => Ok(Format::Tsv),
            _ => Ok(Format::Csv),
        }
    }
}

/// Whether `path` is, or links to, an open file descriptor. Its file belongs to the caller's shell.
pub(super) fn is_descriptor(path: &Path) -> bool {
    successors(Some(path.to_owned()), |link| Some(link.parent()?.join(fs::read_link(link).ok()?)))
        .take(MAX_LINK_DEPTH)
        .any(|path| DESCRIPTOR_PREFIXES.iter().any(|prefix| path.starts_with(prefix)))
}

/// Whether `path` exists and is not a regular file.
pub(super) fn is_special_file(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}
