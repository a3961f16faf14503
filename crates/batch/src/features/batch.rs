//! The rows that a feature extractor yields.

use arrow_buffer::NullBuffer;
use isofold_engine::{RowBuffer, Rows};

/// The features of consecutive rows. Every number is finite.
#[derive(Clone, Debug)]
pub struct FeatureBatch {
    pub(super) values: RowBuffer,
    pub(super) validity: Option<NullBuffer>,
}

impl FeatureBatch {
    pub(crate) fn from_rows(values: RowBuffer) -> Self {
        Self { values, validity: None }
    }

    /// The rows that were not skipped: `f32` if that holds every feature exactly, else `f64`.
    pub fn rows(&self) -> Rows<'_> {
        self.values.rows()
    }

    /// Which of the input rows [`Self::rows`] holds, if any were skipped.
    pub fn validity(&self) -> Option<&NullBuffer> {
        self.validity.as_ref()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.values.memory_bytes()
    }
}
