//! Streams Parquet, Arrow, CSV and NumPy files of any length through an isofold model.
//!
//! A [`Source`] is a set of files or record batches. A [`Job`] is a source with its columns
//! selected: it fits a model, transforms rows, or scans them in [`Chunk`]s. [`embed_files`] and
//! [`transform_files`] run the whole sequence, from input files to committed outputs.
#![cfg_attr(doctest, doc = include_str!("../../../docs/rust.md"))]

mod budget;
mod buffer_pool;
mod cell;
mod commands;
mod error;
mod features;
mod format;
mod job;
mod options;
mod read;
mod resume;
mod scan;
mod schema;
mod source;
mod storage;
mod write;

pub use cell::DecimalSeparator;
pub use commands::{
    FitConfig, RunConfig, RunHooks, StagedRun, embed_files, transform_files, write_model,
};
pub use error::{CellError, Error, ErrorKind, Location, Result, TextOption};
pub use features::{FeatureBatch, OmissionReason, OmittedColumn, VarianceCheck, describe_features};
pub use format::Format;
pub use job::{FileRowSource, Job, Output, WriteSummary};
pub use options::{Missing, Options};
pub use read::{Delimiter, Quote, ReadOptions, TextEncoding};
pub use read::{is_decoding, read_model};
pub use resume::TransformConfig;
pub use scan::chunk::Chunk;
pub use source::Source;
pub use storage::listing::has_magic_bytes;
pub use storage::path::{is_same_file, resolve_path};
pub use storage::remote::url::reject_url;
pub use write::{Pending, Target, Writer, discard_pending};
