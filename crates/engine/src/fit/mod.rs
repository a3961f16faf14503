//! From a stream of rows to a model.

mod assess;
mod fitter;
mod pipeline;
mod plan;
mod prepare;

pub use fitter::Fitter;
pub use pipeline::Fit;
