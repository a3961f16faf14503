//! Multidimensional scaling that minimizes stress: the sum over pairs of rows of
//! weight × (embedded distance - target distance)².

mod config;
mod dissimilarities;
mod fit;
mod init;
mod isotonic;
mod lbfgs;
mod model;
mod stress;

use config::MdsConfig;
pub use model::MdsModel;

use super::method::{
    FitInput, FitOutput, MethodModel, RowFilters, Sampling, SamplingKind, SavedFit,
};
use crate::context::{FitContext, InputShape};
use crate::data::{Embedding, Queries};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::neighbors::NeighborIndex;
use crate::params::Params;
use crate::sections::{SectionReader, SectionWriter};
use crate::simd::Scalar;

impl<T: Scalar> MethodModel<T> for MdsModel<T> {
    type Config = MdsConfig;

    fn resolve_sampling(params: &Params) -> Sampling {
        let default_count = config::get_default_sample_count(params);
        Sampling { kind: SamplingKind::Uniform, default_count, row_filters: RowFilters::Outliers }
    }

    fn resolve_config(params: &Params, shape: InputShape) -> MdsConfig {
        MdsConfig::new(params, shape)
    }

    fn estimate_memory(config: &MdsConfig) -> u64 {
        config.estimate_memory(size_of::<T>() as u64)
    }

    fn fit(
        config: &MdsConfig,
        input: FitInput<T>,
        context: &FitContext,
    ) -> Result<FitOutput<Self>> {
        fit::fit_mds(config, input, context)
    }

    fn transform(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()> {
        self.transform_queries(source, queries, output)
    }

    fn get_index(&self, source: DistanceSource<T>) -> Result<Option<&NeighborIndex<T>>> {
        self.index.get_or_build(source).map(Some)
    }

    fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        self.write(writer);
    }

    fn read_sections(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self> {
        Self::read(reader, saved)
    }

    fn landmark_count(&self) -> Option<usize> {
        Some(self.to_landmarks.targets().len())
    }

    fn memory_bytes(&self) -> usize {
        self.index.memory_bytes()
            + self.to_landmarks.memory_bytes()
            + size_of_val(&self.landmark_tiles[..])
            + size_of_val(&self.configuration[..])
    }
}
