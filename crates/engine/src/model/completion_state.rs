//! What a model holds for imputation and the inverse transform.

use std::sync::OnceLock;

use crate::impute::Imputer;
use crate::inverse::Inverse;

/// The imputer that a model saves, and the indexes that it builds at their first use.
#[derive(Default)]
pub(super) struct CompletionState {
    pub saved_imputer: Option<Imputer>,
    pub derived_imputer: OnceLock<Imputer>,
    pub inverse: OnceLock<Inverse>,
}

impl CompletionState {
    /// The size of the imputer, once there is one.
    pub fn memory_bytes(&self) -> u64 {
        self.saved_imputer.as_ref().or(self.derived_imputer.get()).map_or(0, Imputer::memory_bytes)
    }
}
