//! [`Model`], which hides the precision and whether a model is compact.

use std::fmt;
use std::sync::OnceLock;

use isofold_core::Real;

use super::completion_state::CompletionState;
use super::metadata::ModelMetadata;
use crate::compact::{self, ExportTarget, OwnedCompactModel};
use crate::data::{Embedding, Feature, Rows, validate};
use crate::error::{ParamName, Result};
use crate::full_model::FullModel;
use crate::params::Params;

/// The most values and rows that are transformed at once. More would be no faster, and would need
/// scratch memory in proportion.
const MAX_CHUNK_VALUES: usize = 1 << 25;
const MAX_CHUNK_ROWS: usize = 1 << 20;

/// A fitted model. It is immutable, and any number of threads may use it at once.
pub struct Model {
    pub(super) metadata: ModelMetadata,
    pub(super) variant: ModelVariant,
    /// The checksum of the model's file, once it has been read or written.
    pub(super) checksum: OnceLock<u64>,
    /// The version of the file that the model was read from, or else the current one.
    pub(super) format_version: u32,
    pub(super) completion: CompletionState,
}

pub(crate) enum ModelVariant {
    Single(FullModel<f32>),
    Double(FullModel<f64>),
    Compact(OwnedCompactModel),
}

/// Evaluates `$body` with the model inside any [`ModelVariant`].
macro_rules! with_variant {
    ($variant:expr, $model:ident => $body:expr) => {
        match $variant {
            ModelVariant::Single($model) => $body,
            ModelVariant::Double($model) => $body,
            ModelVariant::Compact($model) => $body,
        }
    };
}
pub(super) use with_variant;

impl Model {
    pub(crate) fn new(metadata: ModelMetadata, variant: ModelVariant) -> Self {
        Self {
            metadata,
            variant,
            checksum: OnceLock::new(),
            completion: CompletionState::default(),
            format_version: isofold_core::container::VERSION,
        }
    }

    /// Transforms `rows` in parallel. No row's coordinates depend on the other rows.
    ///
    /// # Errors
    /// [`Error::FeatureCount`](crate::Error::FeatureCount) if the rows have another width than the
    /// training rows, and an error that holds an index into `rows` if the metric cannot use a value.
    pub fn transform(&self, rows: Rows) -> Result<Embedding> {
        let mut embedding = Embedding::zeroed(0, self.dims());
        self.visit_chunks(rows, |chunk| {
            embedding.append(self.transform_rows(chunk, &chunk.row_indices())?);
            Ok(())
        })?;
        Ok(embedding)
    }

    /// Validates `rows`, and calls `visit` with chunks of them that bound its scratch memory.
    pub(super) fn visit_chunks(
        &self,
        rows: Rows,
        mut visit: impl FnMut(Rows) -> Result<()>,
    ) -> Result<()> {
        self.check_rows(rows)?;
        let row_len = match self.is_sparse() {
            true => 2 * rows.count_entries() / rows.len().max(1) + self.count_row_values(),
            false => rows.width(),
        };
        for (start, chunk) in rows.chunks(MAX_CHUNK_VALUES.div_ceil(row_len).min(MAX_CHUNK_ROWS)) {
            visit(chunk).map_err(|error| error.map_row_index(|row| start + row))?;
        }
        Ok(())
    }

    /// Transforms the rows at `row_indices`, which have passed validation.
    pub(crate) fn transform_rows(&self, rows: Rows, row_indices: &[u32]) -> Result<Embedding> {
        with_variant!(&self.variant, model => model.transform(rows, row_indices))
    }

    fn check_rows(&self, rows: Rows) -> Result<()> {
        validate::check_rows(rows, Feature::count_values(self.features()), self.params().metric)
    }

    /// The square matrix of geodesic distances between `rows`, or between the training rows for
    /// `None`. A new row enters the graph through the nearest training row.
    ///
    /// # Errors
    /// [`Error::InvalidParam`](crate::Error::InvalidParam) unless this is a full, exact Isomap, and
    /// the errors of [`Self::transform`].
    pub fn geodesics<V: Real>(&self, rows: Option<Rows>) -> Result<Vec<V>> {
        rows.map(|rows| self.check_rows(rows)).transpose()?;
        match &self.variant {
            ModelVariant::Single(model) => model.compute_geodesics(rows),
            ModelVariant::Double(model) => model.compute_geodesics(rows),
            ModelVariant::Compact(_) => {
                Err(ParamName::Flash.reject("has left the model without its geodesics"))
            }
        }
    }

    /// Builds a model for a board, with the same coordinates, whose file takes at most
    /// `flash_bytes`. [`ModelInfo::compact`](crate::ModelInfo::compact) has its error.
    ///
    /// # Errors
    /// [`Error::InvalidParam`](crate::Error::InvalidParam) if `flash_bytes` is too small, the
    /// metric is precomputed, or the model is already compact.
    pub fn to_compact(&self, flash_bytes: u64) -> Result<Self> {
        let metadata_json = self.metadata.to_json();
        let target = ExportTarget::new(self.metadata.schema(), &metadata_json, flash_bytes)?;
        let compact = match &self.variant {
            ModelVariant::Single(model) => compact::build_compact_model(model, target)?,
            ModelVariant::Double(model) => compact::build_compact_model(model, target)?,
            ModelVariant::Compact(_) => {
                return Err(
                    ParamName::Flash.reject("cannot be applied twice; start from the full model")
                );
            }
        };
        Ok(Self::new(self.metadata.clone(), ModelVariant::Compact(compact)))
    }

    /// The number of training rows that [`Self::to_compact`] excludes as outliers.
    pub fn count_outliers(&self) -> usize {
        match &self.variant {
            ModelVariant::Single(model) => model.len() - compact::select_inliers(model).len(),
            ModelVariant::Double(model) => model.len() - compact::select_inliers(model).len(),
            ModelVariant::Compact(_) => 0,
        }
    }

    /// The columns of a row, in order. For a model with a [`Self::window`], they are statistics.
    pub fn features(&self) -> &[Feature] {
        &self.metadata.features
    }

    /// The parameters of the fit.
    pub fn params(&self) -> &Params {
        &self.metadata.params
    }

    /// The number of output dimensions.
    pub fn dims(&self) -> usize {
        self.params().dims
    }

    /// Whether the model scales rows to sparse ones. It transforms either kind in any case.
    pub fn is_sparse(&self) -> bool {
        match &self.variant {
            ModelVariant::Single(model) => model.scaler.is_sparse,
            ModelVariant::Double(model) => model.scaler.is_sparse,
            ModelVariant::Compact(_) => false,
        }
    }

    /// The typical length of a scaled row.
    fn count_row_values(&self) -> usize {
        match &self.variant {
            ModelVariant::Single(model) => model.training_set.points.mean_row_len(),
            ModelVariant::Double(model) => model.training_set.points.mean_row_len(),
            ModelVariant::Compact(_) => Feature::count_values(self.features()),
        }
    }

    /// The approximate size of the model in memory.
    pub fn memory_bytes(&self) -> u64 {
        with_variant!(&self.variant, model => model.memory_bytes() as u64)
            + self.completion.memory_bytes()
    }

    /// The approximate memory that [`Self::transform`] needs for each row, including its result.
    pub fn bytes_per_row(&self) -> u64 {
        let value_bytes = if matches!(self.variant, ModelVariant::Double(_)) { 8 } else { 4 };
        // The scaled row and its sketch, two copies of the coordinates, and indices.
        (self.count_row_values() * value_bytes * 3 / 2 + 16 * self.dims() + 56) as u64
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Model").field(&self.metadata).finish()
    }
}
