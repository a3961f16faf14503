//! A Mapper graph with its row numbers and labels, as JSON or as a page.

mod labels;
mod means;
mod page;
mod preview;
mod source;
mod summary;
mod view;

pub use labels::{Label, Labels, MAX_LABELS};
pub use source::PreviewSource;
pub use view::{LabeledGraph, LabeledNode, MapperView, PerLens};
