//! Containers for rows and coordinates, and validation of input values.

pub mod buffer;
pub mod embedding;
mod feature;
pub mod matrix;
mod row_buffer;
mod row_source;
mod rows;
mod sparse_layout;
pub mod validate;

pub use buffer::Buffer;
pub use embedding::Embedding;
pub use feature::{Encoding, Feature, pool_category_deviations};
pub use matrix::{Matrix, Queries};
pub use row_buffer::RowBuffer;
pub use row_source::{RowSource, select_rows};
pub(crate) use rows::with_values;
pub use rows::{Rows, Values};
