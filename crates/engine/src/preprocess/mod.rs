//! From input rows to a training set: sampling, scaling and filtering.

pub mod categories;
pub mod rounding;
pub mod row_filter;
pub mod sampler;
pub mod scaler;
pub mod storage;
mod training_set;
pub mod votes;

pub use sampler::Sampler;
pub use scaler::Scaler;
pub use training_set::TrainingSet;
