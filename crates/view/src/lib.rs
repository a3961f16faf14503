//! Scatter plots and Mapper graphs as single HTML files and PNG images.
//!
//! Rows come from a [`ColumnSource`]: an Arrow record batch, or any table that can be scanned
//! more than once.
//!
//! ```
//! use std::sync::Arc;
//! use arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray};
//!
//! let table = RecordBatch::try_from_iter([
//!     ("dim_0", Arc::new(Float32Array::from(vec![0.0, 1.0, 2.0, 3.0])) as ArrayRef),
//!     ("dim_1", Arc::new(Float32Array::from(vec![1.0, 0.0, 1.0, 0.0]))),
//!     ("label", Arc::new(StringArray::from(vec!["cat", "dog", "cat", "dog"]))),
//! ])?;
//! let page = isofold_view::Plot::default().html(&table)?;
//! assert!(page.content.starts_with("<!doctype html>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod abbreviate;
mod column;
mod error;
mod extent;
mod image;
mod mapper;
mod page;
mod plot;
mod png;
mod rendered;
mod sampling;
mod scale;
mod scene;
mod selection;
mod source;
mod stats;
mod time;

pub use error::{Error, Result};
pub use image::{ImageOption, ImageShape};
pub use mapper::{
    Label, LabeledGraph, LabeledNode, Labels, MAX_LABELS, MapperView, PerLens, PreviewSource,
};
pub use page::row_images::{RowImages, RowImagesBuilder};
pub use page::scatter::Curve;
pub use plot::Plot;
pub use rendered::{PlotWarning, Rendered};
pub use scene::Panel;
pub use selection::select_tooltip_columns;
pub use source::ColumnSource;
pub use stats::read_times;
