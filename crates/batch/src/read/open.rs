//! Opens one file or pipe, whose first bytes tell its format.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use super::options::ReadOptions;
use super::reader::{Input, Opened};
use super::text::Compression;
use super::{delta, ipc, npy, npz, parquet, text};
use crate::error::FileError;
use crate::format::Format;
use crate::storage::InputFile;
use crate::storage::entry::Entry;

const MAGIC_BYTES: u64 = 6;

/// Opens a local file or a pipe. A pipe that is read as its rows arrive has no [`InputFile`].
pub(super) fn open_local(
    entry: &Entry,
    options: &ReadOptions,
) -> Result<(Opened, Option<Arc<InputFile>>), FileError> {
    let path = &entry.file.path;
    let is_stdin = path == Path::new("-");
    let is_pipe = is_stdin || !fs::metadata(path)?.is_file();
    let mut input: Input =
        if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut magic = Vec::new();
    input.by_ref().take(MAGIC_BYTES).read_to_end(&mut magic)?;
    let mut input: Input = Box::new(Cursor::new(magic.clone()).chain(input));

    let content = Content::detect(&magic, path)?;
    if is_pipe && options.streaming {
        match content {
            Content::Text(Compression::None) => {
                return Ok((text::open_stream(input, options)?, None));
            }
            Content::ArrowStream => return Ok((ipc::open_stream(input)?, None)),
            _ => {}
        }
    }
    let file =
        if is_pipe { InputFile::spool(&mut input) } else { InputFile::from_stored(&entry.file) }?;
    let file = Arc::new(file.with_memory_map(options.memory_map));
    Ok((content.open(entry, file.clone(), options)?, Some(file)))
}

pub(super) fn open_object(
    entry: &Entry,
    file: &Arc<InputFile>,
    options: &ReadOptions,
) -> Result<Opened, FileError> {
    let ranges = file.open_ranges()?;
    let magic = ranges.read_range(0, ranges.size_bytes().min(MAGIC_BYTES) as usize)?;
    let content = Content::detect(&magic, &entry.file.path)?;
    if entry.is_assumed_parquet && content != Content::Parquet {
        let reason = "it has no extension and is not Parquet; select the files to read with a glob";
        return Err(FileError::Content(reason.into()));
    }
    content.open(entry, file.clone(), options)
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Parquet,
    ArrowFile,
    ArrowStream,
    Npy,
    Npz,
    Text(Compression),
}

impl Content {
    fn open(
        self,
        entry: &Entry,
        file: Arc<InputFile>,
        options: &ReadOptions,
    ) -> Result<Opened, FileError> {
        if let Some(table_file) = &entry.table_file {
            return delta::open(file, table_file);
        }
        match self {
            Self::Parquet => parquet::open(file),
            Self::ArrowFile => ipc::open(file, Format::Arrow),
            Self::ArrowStream => ipc::open(file, Format::ArrowStream),
            Self::Npy => npy::open(file),
            Self::Npz => npz::open(file),
            Self::Text(compression) => text::open(file, compression, options),
        }
    }

    fn detect(magic: &[u8], path: &Path) -> Result<Self, FileError> {
        let reject = |reason: &str| Err(FileError::Content(reason.into()));
        match magic {
            [b'P', b'A', b'R', b'1', ..] => Ok(Self::Parquet),
            b"ARROW1" => Ok(Self::ArrowFile),
            [0xff, 0xff, 0xff, 0xff, ..] => Ok(Self::ArrowStream),
            b"\x93NUMPY" => Ok(Self::Npy),
            [0x1f, 0x8b, ..] => Ok(Self::Text(Compression::Gzip)),
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Ok(Self::Text(Compression::Zstd))
            }
            b"\xfd7zXZ\0" | [b'B', b'Z', b'h', _, b'1', b'A'] => {
                reject("xz and bzip2 are not supported; decompress the file, or use gzip or zstd")
            }
            [b'P', b'K', 3, 4, ..] => Ok(Self::Npz),
            _ => match Format::from_path(path) {
                Some(Format::Csv | Format::Tsv) | None => Ok(Self::Text(Compression::None)),
                Some(format) => {
                    Err(FileError::damaged(format_args!("it does not start as {format} does")))
                }
            },
        }
    }
}
