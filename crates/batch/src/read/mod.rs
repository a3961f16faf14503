//! One reader for each format, behind one trait.

mod checked;
mod delta;
mod entries;
mod guard;
mod ipc;
mod ipc_blocks;
mod memory;
mod mixed_numbers;
mod model;
mod npy;
mod npz;
mod npz_archive;
mod null_columns;
mod open;
mod options;
mod parquet;
mod reader;
mod text;

pub(crate) use checked::CheckedReader;
pub(crate) use entries::{OpenedFile, SchemaHint, open_entries};
pub use guard::is_decoding;
pub(crate) use memory::open_batches;
pub(crate) use mixed_numbers::MixedNumbers;
pub use model::read_model;
pub(crate) use null_columns::NullColumnReader;
pub use options::{Delimiter, Quote, ReadOptions, TextEncoding};
pub(crate) use reader::*;
