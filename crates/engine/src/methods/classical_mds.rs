//! Classical MDS: exact for a Euclidean metric or few rows, and by landmarks otherwise.

use super::method::{
    DEFAULT_SAMPLE_COUNT, Diagnostics, FitInput, FitOutput, MethodModel, RowFilters, Sampling,
    SamplingKind, SavedFit,
};
use crate::context::{FitContext, InputShape, MAX_EXACT_ROWS};
use crate::data::{Embedding, Queries};
use crate::decomposition::classical::{ClassicalProjection, ClassicalScaling, check_known};
use crate::decomposition::{LandmarkProjection, LinearProjection};
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::error::Result;
use crate::neighbors::{LazyIndex, NeighborIndex};
use crate::params::{Params, RowLimit};
use crate::progress::Stage;
use crate::quality::{measure_against_source, resolve_axis_counts};
use crate::sections::{SectionReader, SectionWriter, tag};
use crate::simd::{LANES, Scalar};

/// The default number of landmarks when the input is too large for an exact fit.
const DEFAULT_LANDMARK_COUNT: usize = 1024;

pub struct ClassicalMdsConfig {
    scaling: ClassicalScaling,
    shape: InputShape,
}

pub struct ClassicalMdsModel<T> {
    /// Only for each new row's distance to the training set.
    index: LazyIndex<T>,
    projection: ClassicalProjection<T>,
}

impl<T: Scalar> ClassicalMdsModel<T> {
    fn landmarks(&self) -> Option<&[u32]> {
        match &self.projection {
            ClassicalProjection::Linear(_) => None,
            ClassicalProjection::Landmark { to_landmarks, .. } => Some(to_landmarks.targets()),
        }
    }

    /// Writes the coordinates of `rows`, with shape `(rows.len(), dims)`.
    fn project(&self, source: DistanceSource<T>, rows: &[&[T]], output: &mut [f64]) {
        let (to_landmarks, projection) = match &self.projection {
            ClassicalProjection::Linear(projection) if source.points().is_sparse() => {
                return output.copy_from_slice(&projection.project_sparse(rows).coordinates);
            }
            ClassicalProjection::Linear(projection) => return projection.project(rows, output),
            ClassicalProjection::Landmark { to_landmarks, projection } => {
                (to_landmarks, projection)
            }
        };
        let (tile_range, mut distances) = (to_landmarks.tile_range(), Vec::new());
        for (rows, output) in rows.chunks(LANES).zip(output.chunks_mut(LANES * projection.dims())) {
            distances.resize(rows.len() * tile_range.len(), [T::zero(); LANES]);
            to_landmarks.compute(source, rows, tile_range.clone(), &mut distances);
            projection.project_distances(&mut distances, output);
        }
    }
}

impl<T: Scalar> MethodModel<T> for ClassicalMdsModel<T> {
    type Config = ClassicalMdsConfig;

    fn resolve_sampling(_: &Params) -> Sampling {
        let default_count = DEFAULT_SAMPLE_COUNT;
        Sampling { kind: SamplingKind::Uniform, default_count, row_filters: RowFilters::Outliers }
    }

    fn resolve_config(params: &Params, shape: InputShape) -> ClassicalMdsConfig {
        let Params { metric, landmarks, dims, seed, .. } = *params;
        let landmark_count = match landmarks {
            Some(RowLimit::Rows(count)) if count < shape.sample_count => Some(count),
            _ if metric.is_euclidean() => None,
            None if metric.has_features() && shape.row_count > MAX_EXACT_ROWS => {
                Some(shape.sample_count.min(DEFAULT_LANDMARK_COUNT.max(4 * dims)))
            }
            _ => Some(shape.sample_count),
        };
        let axis_counts = resolve_axis_counts(dims);
        ClassicalMdsConfig {
            scaling: ClassicalScaling { landmark_count, axis_counts, seed },
            shape,
        }
    }

    fn estimate_memory(config: &ClassicalMdsConfig) -> u64 {
        config.scaling.estimate_memory(config.shape, size_of::<T>() as u64)
    }

    fn fit(
        &ClassicalMdsConfig { scaling, .. }: &ClassicalMdsConfig,
        FitInput { source, .. }: FitInput<T>,
        context: &FitContext,
    ) -> Result<FitOutput<Self>> {
        context.progress.begin(Stage::Axes, None);
        let (mut projection, coordinates) = scaling.fit(source, context)?;
        let diagnostics = Diagnostics {
            landmark_count: Some(scaling.landmark_count.unwrap_or(source.len())),
            residual_variance: measure_against_source(source, &coordinates),
            ..Diagnostics::default()
        };
        let dims = scaling.axis_counts.accurate;
        match &mut projection {
            ClassicalProjection::Linear(projection) => projection.truncate(dims),
            ClassicalProjection::Landmark { projection, .. } => projection.truncate(dims),
        }
        let points = coordinates.chunks(scaling.axis_counts.total);
        let coordinates = points.flat_map(|point| &point[..dims]).copied().collect();
        let model = Self { index: LazyIndex::new(source), projection };
        Ok(FitOutput::new(model, coordinates, diagnostics))
    }

    fn transform(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        output: &mut Embedding,
    ) -> Result<()> {
        if let Some(landmarks) = self.landmarks().filter(|_| source.may_be_incomplete()) {
            check_known(queries.indices, landmarks, |row, index| {
                source.compute_reduced(queries.matrix.row(row), landmarks[index])
            })?;
        }
        self.index.transform(source, queries, 1, output, |rows, _, output| {
            self.project(source, rows, output);
            Ok(())
        })
    }

    fn get_index(&self, source: DistanceSource<T>) -> Result<Option<&NeighborIndex<T>>> {
        self.index.get_or_build(source).map(Some)
    }

    fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        match &self.projection {
            ClassicalProjection::Linear(projection) => projection.write_sections(writer),
            ClassicalProjection::Landmark { to_landmarks, projection } => {
                writer.write(tag::LANDMARKS, to_landmarks.targets());
                projection.write_sections(writer);
            }
        }
    }

    fn read_sections(reader: &SectionReader, saved: SavedFit<T>) -> Result<Self> {
        let (source, dims) = (saved.source, saved.params.dims);
        let projection = if source.metric().is_euclidean() && !reader.has(tag::LANDMARKS) {
            let feature_count = source.points().width();
            ClassicalProjection::Linear(LinearProjection::read_sections(
                reader,
                feature_count,
                dims,
            )?)
        } else {
            let landmarks = reader.read_row_indices(tag::LANDMARKS, source.len())?;
            let projection = LandmarkProjection::read_sections(reader, landmarks.len(), dims)?;
            let to_landmarks = PairwiseDistances::new(source, landmarks);
            ClassicalProjection::Landmark { to_landmarks, projection }
        };
        Ok(Self { index: LazyIndex::new(source), projection })
    }

    fn landmark_count(&self) -> Option<usize> {
        self.landmarks().map(<[_]>::len)
    }

    fn memory_bytes(&self) -> usize {
        let projection_bytes = match &self.projection {
            ClassicalProjection::Linear(projection) => projection.memory_bytes(),
            ClassicalProjection::Landmark { to_landmarks, projection } => {
                to_landmarks.memory_bytes() + projection.memory_bytes()
            }
        };
        projection_bytes + self.index.memory_bytes()
    }
}
