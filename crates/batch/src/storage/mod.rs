//! Where the bytes of an input come from: local files, object stores and Delta tables.

mod backend;
#[cfg(feature = "delta")]
mod delta;
pub(crate) mod entry;
mod file_kind;
mod input_file;
pub(crate) mod listing;
mod local;
mod mmap;
pub(crate) mod path;
mod readers;
pub(crate) mod remote;
pub(crate) mod stored_file;
pub(crate) mod table_file;
pub(crate) mod table_format;
pub(crate) mod version;

pub(crate) use file_kind::remove_compression_extension;
pub(crate) use input_file::InputFile;
pub(crate) use readers::{PAGE_HEADER_BYTES, RangeReader, SequentialReader, get_chunk_range};
