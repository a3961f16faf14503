//! Isomap (Tenenbaum, de Silva and Langford, 2000). Exact Isomap is landmark Isomap with every row
//! a landmark.

mod config;
mod exclusion;
mod fit;
mod geodesics;
mod landmarks;
mod model;
mod neighborhood;
mod notes;
mod quantized;
mod repair;
mod table;

use config::IsomapConfig;
pub use model::IsomapModel;

use super::method::{
    DEFAULT_SAMPLE_COUNT, FitInput, FitOutput, MethodModel, RowFilters, Sampling, SamplingKind,
    SavedFit,
};
use crate::context::{FitContext, InputShape};
use crate::data::{Embedding, Queries};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::neighbors::NeighborIndex;
use crate::params::{GraphMode, Params};
use crate::sections::{SectionReader, SectionWriter};
use crate::simd::Scalar;

impl<T: Scalar> MethodModel<T> for IsomapModel<T> {
    type Config = IsomapConfig;

    fn resolve_sampling(params: &Params) -> Sampling {
        Sampling {
            kind: SamplingKind::Distinct,
            default_count: DEFAULT_SAMPLE_COUNT,
            row_filters: match params.graph {
                Some(GraphMode::Plain) => RowFilters::None,
                _ => RowFilters::All,
            },
        }
    }

    fn resolve_config(params: &Params, shape: InputShape) -> IsomapConfig {
        IsomapConfig::new(params, shape)
    }

    fn estimate_memory(config: &IsomapConfig) -> u64 {
        config.estimate_memory(config.initial_landmark_count, config.expected_degree())
    }

    fn fit(
        config: &IsomapConfig,
        input: FitInput<T>,
        context: &FitContext,
    ) -> Result<FitOutput<Self>> {
        fit::fit_isomap(config, input, context)
    }

    fn transform(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()> {
        self.transform_queries(source, queries, output)
    }

    fn get_index(&self, _: DistanceSource<T>) -> Result<Option<&NeighborIndex<T>>> {
        Ok(Some(&self.index))
    }

    fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        self.write(writer);
    }

    fn read_sections(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self> {
        Self::read(reader, saved.source, saved.params.dims)
    }

    fn landmark_count(&self) -> Option<usize> {
        Some(self.geodesics.landmarks().len())
    }

    fn memory_bytes(&self) -> usize {
        self.geodesics.memory_bytes() + self.projection.memory_bytes() + self.index.memory_bytes()
    }
}
