//! Atomic outputs: single files, pipes and directories.

mod background;
mod conflicts;
mod directory;
mod formulas;
mod input_root;
mod manifest;
mod marker;
mod new_directories;
mod orphans;
mod parquet;
mod pending;
mod retype;
mod target;
mod temp_file;
mod text;
mod update;
mod upload;
mod writer;

pub(crate) use directory::{DirectoryWriter, read_schema_hints};
pub(crate) use parquet::estimate_encoder_memory;
pub use pending::{Pending, discard_pending};
pub use target::Target;
pub(crate) use update::{DirectoryUpdate, OutputBatch, UpdateConfig};
pub(crate) use upload::UploadConfig;
pub use writer::Writer;
