//! Reads a saved model.

use std::io::{self, BufReader, Read};
use std::path::Path;

use isofold_engine::{Error as EngineError, Model};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::storage::remote::url::reject_url;
use crate::storage::{InputFile, RangeReader};

/// The bytes of a local file that one task reads.
const TASK_BYTES: usize = 4 << 20;

/// Reads a saved model from a file or an object store.
///
/// # Errors
///
/// [`Error::Usage`] if `path` is an unsupported URL, [`Error::Io`] if it cannot be read, and
/// [`Error::File`] if it is not a valid model.
pub fn read_model(path: &Path) -> Result<Model> {
    reject_url(path)?;
    let (file, size_bytes) = open_model(path).map_err(Error::io(path))?;
    Model::read(&mut BufReader::new(file), size_bytes).map_err(|error| match error {
        EngineError::Io(source) => Error::io(path)(source),
        other => Error::File { path: path.into(), reason: other.to_string() },
    })
}

fn open_model(path: &Path) -> io::Result<(Box<dyn Read>, u64)> {
    let file = InputFile::from_stored(&path.to_owned().into())?;
    let ranges = file.open_ranges()?;
    let size_bytes = ranges.size_bytes();
    // Outside a thread pool, reading must not start the global one, which a fork would not inherit.
    if file.is_remote() || rayon::current_thread_index().is_none() {
        return Ok((Box::new(file.open()?), size_bytes));
    }
    Ok((Box::new(ParallelReader { file: ranges, offset: 0 }), size_bytes))
}

/// Fills a large buffer on every thread: its page faults and the copy take most of a model's load.
struct ParallelReader {
    file: RangeReader,
    offset: u64,
}

impl Read for ParallelReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.file.size_bytes() - self.offset).min(buffer.len() as u64) as usize;
        buffer[..length].par_chunks_mut(TASK_BYTES).enumerate().try_for_each(|(index, part)| {
            self.file.read_exact_at(part, self.offset + (index * TASK_BYTES) as u64)
        })?;
        self.offset += length as u64;
        Ok(length)
    }
}
