//! The quality measures that take extra computation: trustworthiness and instability.

use crate::context::{FitContext, InputShape};
use crate::data::{Embedding, Queries};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::full_model::FullModel;
use crate::methods::{AnyMethodModel, Diagnostics, FitInput, FitOutput, MdsInputs};
use crate::params::{Neighborhood, Params, RowLimit};
use crate::preprocess::TrainingSet;
use crate::quality::compute_trustworthiness;
use crate::report::Assessment;
use crate::simd::Scalar;
use crate::{procrustes, random};

/// The rows that both measures are computed on. Trustworthiness is quadratic in them.
const SUBSAMPLE_LEN: usize = 1000;
/// The limits on the rows and landmarks of each half, which bound its time and memory.
const MAX_HALF_ROWS: usize = 20_000;
const MAX_HALF_LANDMARKS: usize = 512;
/// A half of at most this many rows differs from the other by chance alone.
const MIN_HALF_ROWS: usize = 10;
/// Above this disparity, the embeddings of two halves look different.
pub const MAX_STABLE_DISPARITY: f64 = 0.1;

/// The number of rows in each half of a sample.
pub fn count_half_rows(sample_count: usize) -> usize {
    MAX_HALF_ROWS.min(sample_count / 2)
}

/// The parameters of a half, when the whole fit has at most `landmark_count` landmarks.
pub fn limit_landmarks(params: &Params, landmark_count: usize) -> Params {
    let count = landmark_count.min(MAX_HALF_LANDMARKS.max(4 * params.dims));
    let count = if let Some(RowLimit::Rows(requested)) = params.landmarks {
        count.min(requested)
    } else {
        count
    };
    Params { landmarks: Some(RowLimit::Rows(count)), ..params.clone() }
}

/// A finished fit to assess.
pub struct Assessor<'a, T> {
    pub params: &'a Params,
    pub shape: InputShape,
    pub model: &'a FullModel<T>,
    pub diagnostics: &'a Diagnostics,
}

impl<T: Scalar> Assessor<'_, T> {
    pub fn assess(&self, context: &FitContext) -> Result<Assessment> {
        let source = self.model.distance_source();
        let subsample =
            random::sample_indices(source.len(), SUBSAMPLE_LEN, self.params.seed, "assess");
        let coordinates = self.model.embed_training_rows(&subsample).coordinates;
        let trustworthiness = compute_trustworthiness(&coordinates, self.model.dims, |a, b| {
            source.compute_reduced(source.points().row(subsample[a]), subsample[b]).as_f64()
        });
        Ok(Assessment {
            trustworthiness,
            instability: self.measure_instability(&subsample, context)?,
        })
    }

    /// The disparity between the embeddings of `subsample` under models of two disjoint halves.
    fn measure_instability(&self, subsample: &[u32], context: &FitContext) -> Result<Option<f64>> {
        let (points, metric) = (&self.model.training_set.points, self.params.metric);
        if !metric.has_features() {
            return Ok(None);
        }
        let (half_len, dims) = (count_half_rows(points.len()), self.model.dims);
        if half_len <= dims.max(MIN_HALF_ROWS) {
            return Ok(None);
        }
        let Diagnostics { neighbor_count, landmark_count, .. } = *self.diagnostics;
        let params = Params {
            neighborhood: neighbor_count.map(Neighborhood::Nearest).or(self.params.neighborhood),
            ..limit_landmarks(self.params, landmark_count.unwrap_or(half_len))
        };
        let shape = InputShape { sample_count: half_len, ..self.shape };
        let query_points = points.select_rows(subsample)?;
        let queries = Queries { matrix: &query_points, indices: &query_points.row_indices() };

        let embed_with_half = |row_indices: &mut [u32]| -> Result<_> {
            row_indices.sort_unstable();
            let half = TrainingSet::new(points.select_rows(row_indices)?);
            let input = FitInput {
                source: DistanceSource::new(&half.points, metric),
                first_duplicates: &half.first_duplicates,
                unit: self.model.scaler.unit,
                mds_inputs: &MdsInputs::default(),
                principal_axes: None,
            };
            let FitOutput { model, kept_rows, .. } =
                AnyMethodModel::fit(&params, shape, input, context)?;
            let kept = kept_rows.map(|rows| half.points.select_rows(&rows)).transpose()?;
            let source = DistanceSource::new(kept.as_ref().unwrap_or(&half.points), metric);
            let mut embedding = Embedding::zeroed(subsample.len(), dims);
            model.transform(source, queries, &mut embedding)?;
            Ok(embedding.coordinates)
        };
        let mut row_indices =
            random::sample_indices(points.len(), 2 * half_len, params.seed, "two halves");
        let (first, second) = row_indices.split_at_mut(half_len);
        Ok(Some(procrustes::disparity(&embed_with_half(first)?, &embed_with_half(second)?, dims)))
    }
}
