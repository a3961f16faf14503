//! Parsers for the text of one cell: numbers, vectors and missing-value markers.

mod annotated;
mod cell_type;
mod number;
mod short_decimal;
mod vector;

pub(crate) use annotated::is_annotated_number;
pub(crate) use cell_type::{CellType, excerpt, is_missing};
pub use number::DecimalSeparator;
pub(crate) use number::{NumberFormat, NumberParts, parse_integer, trim_cell};
pub(crate) use vector::{VectorError, parse_vector, visit_vector_items};
