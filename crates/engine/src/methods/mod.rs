//! The embedding methods, and the one dispatch on [`Method`]. No method imports another.

mod classical_mds;
mod isomap;
mod mds;
mod mds_inputs;
mod method;
mod pca;

use classical_mds::ClassicalMdsModel;
use isomap::IsomapModel;
use mds::MdsModel;
pub use mds_inputs::{MdsInputs, Start, Weights};
use method::MethodModel;
pub use method::{
    DEFAULT_SAMPLE_COUNT, Diagnostics, FitInput, FitOutput, RowFilters, Sampling, SamplingKind,
    SavedFit,
};
use pca::PcaModel;

use crate::context::{FitContext, InputShape};
use crate::data::{Embedding, Queries};
use crate::distances::DistanceSource;
use crate::error::{ParamName, Result};
use crate::limits::MAX_SAMPLE;
use crate::neighbors::NeighborIndex;
use crate::params::{Method, Params, Precision, RowLimit};
use crate::sections::{SectionReader, SectionWriter};
use crate::simd::Scalar;

/// Defines [`AnyMethodModel`], which forwards each function of [`MethodModel`] to one model type.
macro_rules! define_any_method_model {
    ($($method:ident($model:ident)),* $(,)?) => {
        /// The model of any method.
        pub enum AnyMethodModel<T> {
            $($method($model<T>),)*
        }

        impl<T: Scalar> AnyMethodModel<T> {
            pub fn resolve_sampling(params: &Params) -> Sampling {
                match params.method {
                    $(Method::$method => $model::<T>::resolve_sampling(params),)*
                }
            }

            pub fn estimate_memory(params: &Params, shape: InputShape) -> u64 {
                match params.method {
                    $(Method::$method => {
                        $model::<T>::estimate_memory(&$model::<T>::resolve_config(params, shape))
                    })*
                }
            }

            pub fn fit(
                params: &Params,
                shape: InputShape,
                input: FitInput<T>,
                context: &FitContext,
            ) -> Result<FitOutput<Self>> {
                match params.method {
                    $(Method::$method => {
                        let config = $model::<T>::resolve_config(params, shape);
                        Ok($model::fit(&config, input, context)?.map_model(Self::$method))
                    })*
                }
            }

            pub fn read_sections(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self> {
                match saved.params.method {
                    $(Method::$method => $model::read_sections(reader, saved).map(Self::$method),)*
                }
            }

            pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
                match self {
                    $(Self::$method(model) => model.write_sections(writer),)*
                }
            }

            pub fn transform(
                &self,
                source: DistanceSource<T>,
                queries: Queries<T>,
                output: &mut Embedding,
            ) -> Result<()> {
                match self {
                    $(Self::$method(model) => model.transform(source, queries, output),)*
                }
            }

            pub fn get_index(&self, source: DistanceSource<T>) -> Result<Option<&NeighborIndex<T>>> {
                match self {
                    $(Self::$method(model) => model.get_index(source),)*
                }
            }

            pub fn landmark_count(&self) -> Option<usize> {
                match self {
                    $(Self::$method(model) => model.landmark_count(),)*
                }
            }

            pub fn memory_bytes(&self) -> usize {
                match self {
                    $(Self::$method(model) => model.memory_bytes(),)*
                }
            }
        }
    };
}

define_any_method_model!(
    Isomap(IsomapModel),
    Mds(MdsModel),
    ClassicalMds(ClassicalMdsModel),
    Pca(PcaModel),
);

impl Params {
    pub(crate) fn resolve_sampling(&self) -> Sampling {
        // Sampling does not depend on the precision.
        AnyMethodModel::<f32>::resolve_sampling(self)
    }

    /// Checks that the method's models store rows, which the parameter `name` needs.
    ///
    /// # Errors
    /// [`Error::InvalidParam`](crate::Error::InvalidParam) for [`Method::Pca`].
    pub fn require_stored_rows(&self, name: ParamName) -> Result<()> {
        let reason = format_args!(
            "needs the fitted rows, and the method {} stores none; classical-mds gives the same \
             embedding and stores them",
            self.method
        );
        name.require(self.resolve_sampling().kind != SamplingKind::Covariance, reason)
    }

    /// The maximum number of rows that a fit keeps in memory.
    pub fn sample_size(&self) -> usize {
        match self.sample {
            Some(RowLimit::Rows(count)) => count,
            None if self.metric.has_features() => self.resolve_sampling().default_count,
            Some(RowLimit::All) | None => MAX_SAMPLE,
        }
    }

    /// The maximum number of rows that a fit keeps in memory if they have `feature_count` features.
    pub fn resolve_sample_capacity(&self, feature_count: usize) -> usize {
        /// A sample beside a covariance is limited to this many values, so that it costs little time.
        const MAX_VALUES: usize = 1 << 21;
        const MIN_ROWS: usize = 2000;
        /// A default sample fits the default budget: 100,000 rows of 1,536 features, or half of 3,072.
        const MAX_DEFAULT_VALUES: usize = 153_600_000;
        match self.resolve_sampling().kind {
            SamplingKind::Covariance => {
                (MAX_VALUES / feature_count.max(1)).max(MIN_ROWS).min(self.sample_size())
            }
            _ if self.sample.is_none() && self.metric.has_features() => {
                (MAX_DEFAULT_VALUES / feature_count.max(1)).max(MIN_ROWS).min(self.sample_size())
            }
            _ => self.sample_size(),
        }
    }

    /// Whether the training rows may be rounded to 16 bits, which only landmark Isomap in single
    /// precision allows.
    pub(crate) fn allows_rounding(&self) -> bool {
        self.method == Method::Isomap
            && self.precision == Precision::Single
            && self.landmarks != Some(RowLimit::All)
            && self.metric.has_features()
            && self.metric.has_norm()
    }
}
