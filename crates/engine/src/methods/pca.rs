//! Principal component analysis, over every row of a stream.

use super::method::{
    Diagnostics, FitInput, FitOutput, MethodModel, RowFilters, Sampling, SamplingKind, SavedFit,
};
use crate::context::{FitContext, InputShape};
use crate::data::{Embedding, Queries};
use crate::decomposition::LinearProjection;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::linalg::covariance::CovarianceAccumulator;
use crate::linalg::eigen::AxisCounts;
use crate::neighbors::NeighborIndex;
use crate::params::Params;
use crate::progress::Stage;
use crate::quality::{measure_against_source, resolve_axis_counts};
use crate::sections::{SectionReader, SectionWriter};
use crate::simd::Scalar;

/// The rows kept beside the covariance. If there are outliers, the axes are fitted to these, and
/// this many leave nearly tied axes within a disparity of about 0.002.
const SAMPLE_COUNT: usize = 20_000;

pub struct PcaConfig {
    dims: usize,
    shape: InputShape,
}

pub struct PcaModel<T> {
    pub projection: LinearProjection<T>,
}

impl<T: Scalar> MethodModel<T> for PcaModel<T> {
    type Config = PcaConfig;

    fn resolve_sampling(_: &Params) -> Sampling {
        Sampling {
            kind: SamplingKind::Covariance,
            default_count: SAMPLE_COUNT,
            row_filters: RowFilters::Outliers,
        }
    }

    fn resolve_config(params: &Params, shape: InputShape) -> PcaConfig {
        PcaConfig { dims: params.dims, shape }
    }

    fn estimate_memory(&PcaConfig { dims, shape }: &PcaConfig) -> u64 {
        let feature_count = shape.feature_count as u64;
        CovarianceAccumulator::estimate_memory(shape.row_count, feature_count, dims as u64)
    }

    fn fit(
        config: &PcaConfig,
        input: FitInput<T>,
        context: &FitContext,
    ) -> Result<FitOutput<Self>> {
        let (points, dims) = (input.source.points(), config.dims);
        let mut diagnostics = Diagnostics::default();
        let mut projection;
        if let Some(axes) = input.principal_axes {
            projection = axes.to_projection();
            diagnostics.residual_variance =
                measure_against_source(input.source, &projection.project_all(points));
            let variances = axes.square_sums[..dims].iter().map(|sum| {
                (sum / (config.shape.row_count - 1) as f64 * input.unit * input.unit).min(f64::MAX)
            });
            diagnostics.eigenvalues = Some(variances.collect());
            projection.truncate(dims);
        } else if points.is_sparse() {
            let axis_counts = resolve_axis_counts(dims);
            context.progress.begin(Stage::Axes, None);
            projection = LinearProjection::fit(points, axis_counts, &context.progress)?;
            let coordinates = projection.project_all(points);
            diagnostics.residual_variance = measure_against_source(input.source, &coordinates);
            let variances = (0..dims).map(|axis| {
                let values = coordinates[axis..].iter().step_by(axis_counts.total);
                let sum: f64 = values.map(|x| x * x).sum();
                (sum / (points.len() - 1) as f64 * input.unit * input.unit).min(f64::MAX)
            });
            diagnostics.eigenvalues = Some(variances.collect());
            projection.truncate(dims);
        } else {
            projection =
                LinearProjection::fit(points, AxisCounts::exactly(dims), &context.progress)?;
        }
        let coordinates = projection.project_all(points);
        Ok(FitOutput::new(Self { projection }, coordinates, diagnostics))
    }

    fn transform(
        &self,
        _: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()> {
        self.projection.transform(queries, output);
        Ok(())
    }

    fn get_index(&self, _: DistanceSource<T>) -> Result<Option<&NeighborIndex<T>>> {
        Ok(None)
    }

    fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        self.projection.write_sections(writer);
    }

    fn read_sections(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self> {
        let (feature_count, dims) = (saved.source.points().width(), saved.params.dims);
        Ok(Self { projection: LinearProjection::read_sections(reader, feature_count, dims)? })
    }

    fn landmark_count(&self) -> Option<usize> {
        None
    }

    fn memory_bytes(&self) -> usize {
        self.projection.memory_bytes()
    }
}
