//! The row processors: what a board does with each row or reading.

mod interface;
mod learning;
mod readings;
mod stored;

pub use interface::{Point, ProcessError, ProcessorKind, Response, RowProcessor};
pub use learning::{WindowLearner, learner_storage_len};
pub use readings::OnDeviceModel;
pub use stored::FlashModel;
