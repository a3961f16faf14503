//! A source with its columns selected, and the operations on it.

mod annotations;
mod block_buffer;
mod definition;
mod distances;
mod drift;
mod fit;
mod inverse;
mod matrix;
mod new_columns;
mod output;
mod prepare;
mod row_source;
mod stage;
mod transform;

pub use definition::Job;
pub use output::Output;
pub(crate) use output::StagedOutput;
pub use row_source::FileRowSource;
pub use transform::WriteSummary;
