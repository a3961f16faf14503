//! Turns the rows that were read into a scaled and filtered training set.

use isofold_core::Norm;

use crate::context::InputShape;
use crate::data::matrix::gather_rows;
use crate::data::{Feature, Rows, Values, pool_category_deviations, validate, with_values};
use crate::decomposition::PrincipalAxes;
use crate::distances::{DistanceSource, SubsampleGeometry};
use crate::error::{Error, Result};
use crate::labels::{Annotation, loses_class};
use crate::linalg::covariance::CovarianceAccumulator;
use crate::methods::{MdsInputs, RowFilters};
use crate::metric::Metric;
use crate::model::Model;
use crate::params::Params;
use crate::preprocess::categories::pool_category_scales;
use crate::preprocess::row_filter::{FilterOptions, MIN_DUPLICATE_FRACTION, find_row_filter};
use crate::preprocess::scaler::compute_deviations;
use crate::preprocess::votes::{LabelVote, filter_votes};
use crate::preprocess::{Sampler, Scaler, TrainingSet};
use crate::progress::{ProgressTracker, Stage};
use crate::quality::resolve_axis_counts;
use crate::random;
use crate::report::Repair;
use crate::simd::Scalar;

/// The rows that determine the alignment to a reference model.
const ALIGNMENT_ROW_COUNT: usize = 4096;
/// Beyond this ratio of the largest distance to a typical small one, `f32` rounding of the squared
/// distances hides the local structure. A long curve has a ratio of up to about 750.
const MAX_SINGLE_PRECISION_RANGE: f64 = 2000.0;

/// The rows that the pipeline starts from.
pub enum TrainingData<'a> {
    /// The whole input, and an annotation for each row or for none.
    Borrowed(Rows<'a>, &'a [Annotation]),
    Sampled {
        sampler: Box<Sampler>,
        covariance: Option<Box<CovarianceAccumulator>>,
    },
}

impl TrainingData<'_> {
    /// The rows that the sample is selected from.
    pub fn rows(&self) -> Rows<'_> {
        match self {
            Self::Borrowed(rows, _) => *rows,
            Self::Sampled { sampler, .. } => sampler.rows(),
        }
    }

    /// The size of each value that the sampler holds; 0 if there is no sampler.
    pub fn buffered_value_bytes(&self) -> usize {
        match self {
            Self::Borrowed(..) => 0,
            Self::Sampled { sampler, .. } if matches!(sampler.rows().values(), Values::F32(_)) => {
                size_of::<f32>()
            }
            Self::Sampled { .. } => size_of::<f64>(),
        }
    }
}

pub struct Preprocessed<T> {
    pub scaler: Scaler,
    pub training_set: TrainingSet<T>,
    /// One for each training row, or empty.
    pub annotations: Vec<Annotation>,
    pub principal_axes: Option<PrincipalAxes>,
    pub alignment_targets: Option<AlignmentTargets>,
    pub summary: SampleSummary,
}

pub struct SampleSummary {
    pub row_count: u64,
    /// The number of rows that the method sees, before filtering.
    pub sample_count: usize,
    /// The number of rows that the method's statistics describe.
    population_count: u64,
    pub repairs: Vec<Repair>,
}

impl<T: Scalar> Preprocessed<T> {
    pub fn shape(&self) -> InputShape {
        let points = &self.training_set.points;
        InputShape {
            row_count: self.summary.population_count,
            sample_count: points.len(),
            feature_count: points.mean_row_len(),
            sparse_width: points.is_sparse().then_some(points.width()),
        }
    }

    pub fn needs_double_precision(&self) -> bool {
        let points = &self.training_set.points;
        let source = DistanceSource::new(points, self.scaler.metric);
        // A covariance is accumulated in double precision anyway.
        self.principal_axes.is_none()
            && SubsampleGeometry::new(source, &points.row_indices()).compute_dynamic_range()
                > MAX_SINGLE_PRECISION_RANGE
    }
}

/// Some training rows, and their coordinates under the reference model.
pub struct AlignmentTargets {
    pub training_indices: Vec<u32>,
    /// Shape `(training_indices.len(), dims)`.
    pub coordinates: Vec<f64>,
    dims: usize,
}

impl AlignmentTargets {
    /// The targets of a training set that has been reduced to `kept_rows`, which are sorted.
    pub fn retain_rows(self, kept_rows: &[u32]) -> Self {
        let (target_indices, training_indices): (Vec<u32>, Vec<u32>) = (0..)
            .zip(&self.training_indices)
            .filter_map(|(index, row)| Some((index, kept_rows.binary_search(row).ok()? as u32)))
            .unzip();
        let coordinates = gather_rows(&self.coordinates, self.dims, &target_indices);
        Self { training_indices, coordinates, ..self }
    }

    /// The RMS distance from `aligned` to the targets, over the targets' RMS radius.
    pub fn measure_error(&self, aligned: &[f64]) -> f64 {
        let count = self.training_indices.len();
        let compute_mean = |axis| {
            self.coordinates.iter().skip(axis).step_by(self.dims).sum::<f64>() / count as f64
        };
        let means = (0..self.dims).map(compute_mean).collect::<Vec<_>>().repeat(count);
        let radius = Norm::Euclidean.distance(&self.coordinates, &means).max(f64::MIN_POSITIVE);
        (Norm::Euclidean.distance(&self.coordinates, aligned) / radius).min(f64::MAX)
    }
}

pub struct Preprocessor<'a> {
    pub params: &'a Params,
    pub features: &'a [Feature],
    pub mds_inputs: &'a MdsInputs,
    pub reference_model: Option<&'a Model>,
    pub progress: &'a ProgressTracker<'a>,
}

/// The sampled rows that remain, and the repairs that removed the others.
struct Sample<'a> {
    rows: Rows<'a>,
    row_indices: Vec<u32>,
    /// One for each of `row_indices`, or empty.
    votes: Vec<LabelVote>,
    summary: SampleSummary,
}

impl Preprocessor<'_> {
    /// Consumes the covariance in `data`, if there is one.
    pub fn run<T: Scalar>(&self, data: &mut TrainingData) -> Result<Preprocessed<T>> {
        let covariance = match data {
            TrainingData::Sampled { covariance, .. } => covariance.take(),
            TrainingData::Borrowed(..) => None,
        };
        let mut sample = self.validate_sample(data)?;
        let (mut scaler, mut training_set) = self.scale_and_filter(&mut sample)?;
        let principal_axes =
            covariance.map(|covariance| self.fit_principal_axes::<T>(*covariance, &mut sample));
        let mut principal_axes = principal_axes.transpose()?;
        let Sample { rows, row_indices, votes, summary } = sample;
        let annotations = votes.into_iter().map(|vote| vote.annotation).collect();
        if let Some(axes) = &mut principal_axes {
            scaler = axes.to_scaler(self.params.metric);
            // Normalization would cancel any unit but 1.
            if scaler.metric.is_angular() {
                let unit = std::mem::replace(&mut scaler.unit, 1.0);
                scaler.scales.iter_mut().chain(&mut scaler.offsets).for_each(|x| *x *= unit);
                axes.square_sums.iter_mut().for_each(|sum| *sum *= unit * unit);
            }
            training_set = TrainingSet::new(scaler.scale_rows(rows, &row_indices)?);
        }
        let alignment_targets = self.reference_model.map(|reference| -> Result<_> {
            let training_indices =
                random::sample_indices(row_indices.len(), ALIGNMENT_ROW_COUNT, 0, "align");
            let embedding =
                reference.transform_rows(rows, &gather_rows(&row_indices, 1, &training_indices))?;
            Ok(AlignmentTargets {
                training_indices,
                coordinates: embedding.coordinates,
                dims: embedding.dims,
            })
        });
        let alignment_targets = alignment_targets.transpose()?;
        Ok(Preprocessed {
            scaler,
            training_set,
            annotations,
            principal_axes,
            alignment_targets,
            summary,
        })
    }

    fn validate_sample<'a>(&self, data: &'a TrainingData) -> Result<Sample<'a>> {
        let (rows, mut row_indices, row_count, duplicate_count) = match data {
            TrainingData::Borrowed(rows, _) => (*rows, rows.row_indices(), rows.len() as u64, 0),
            TrainingData::Sampled { sampler, .. } => (
                sampler.rows(),
                sampler.sample_indices(),
                sampler.seen_count(),
                sampler.estimate_duplicate_count(),
            ),
        };
        if row_count < 2 {
            return Err(Error::TooFewRows { actual: row_count as usize });
        }
        if !self.params.metric.has_features() {
            validate::check_distance_matrix(rows)?;
        }
        let sample_count = row_indices.len();
        self.mds_inputs.check(row_count, sample_count, self.params.dims)?;

        let has_many_duplicates =
            duplicate_count as f64 >= MIN_DUPLICATE_FRACTION * row_count as f64;
        let repairs = Vec::from_iter(
            has_many_duplicates.then_some(Repair::Duplicates { rows: duplicate_count as usize }),
        );
        let mut votes = match data {
            TrainingData::Borrowed(_, annotations) => {
                annotations.iter().map(|&x| x.into()).collect()
            }
            TrainingData::Sampled { sampler, .. } => sampler.list_votes(),
        };
        // A sample of distinct rows can have one row, and a method needs two.
        if let [only] = row_indices[..] {
            row_indices.push(only);
            votes.extend_from_within(..);
        }
        let summary =
            SampleSummary { row_count, sample_count, population_count: row_count, repairs };
        Ok(Sample { rows, row_indices, votes, summary })
    }

    fn scale_and_filter<T: Scalar>(&self, sample: &mut Sample) -> Result<(Scaler, TrainingSet<T>)> {
        let mut options = self.resolve_filter_options();
        // Removing rows changes the scaler, which can reveal more rows to remove.
        loop {
            let mut scaler = Scaler::fit(self.params, sample.rows, &sample.row_indices);
            if self.params.standardize {
                pool_category_scales(&mut scaler, self.features, sample.rows, &sample.row_indices);
            }
            let training_set =
                TrainingSet::new(scaler.scale_training_rows(sample.rows, &sample.row_indices)?);
            let Some(filter) = find_row_filter(&training_set, options, &sample.summary.repairs)
            else {
                return Ok((scaler, training_set));
            };
            let annotations = sample.votes.iter().map(|vote| vote.annotation);
            if matches!(filter.repair, Repair::Outliers { .. })
                && loses_class(annotations.zip(filter.keep.iter().copied()))
            {
                options.removes_outliers = false;
                continue;
            }
            filter_votes(&mut sample.votes, &filter, &training_set.first_duplicates);
            let mut keep = filter.keep.into_iter();
            sample.row_indices.retain(|_| keep.next() == Some(true));
            sample.summary.repairs.push(filter.repair);
        }
    }

    fn resolve_filter_options(&self) -> FilterOptions {
        let filters = match self.params.metric.has_features() && !self.mds_inputs.needs_every_row()
        {
            true => self.params.resolve_sampling().row_filters,
            false => RowFilters::None,
        };
        FilterOptions {
            removes_outliers: filters != RowFilters::None && !self.params.keep_outliers,
            removes_distant_groups: filters == RowFilters::All,
            merges_rows: filters == RowFilters::All,
            has_radii: self.params.metric.has_norm(),
            is_standardized: self.params.standardize,
        }
    }

    fn compute_pooled_deviations(&self, rows: Rows, row_indices: &[u32]) -> Vec<f64> {
        let mut deviations = compute_deviations(rows, row_indices);
        if self.params.standardize {
            pool_category_deviations(self.features, &mut deviations);
        }
        deviations
    }

    /// Fits the `covariance` of every row or, if it includes outliers, that of the filtered sample.
    fn fit_principal_axes<T: Scalar>(
        &self,
        covariance: CovarianceAccumulator,
        sample: &mut Sample,
    ) -> Result<PrincipalAxes> {
        let Params { standardize, dims, metric, .. } = *self.params;
        let Sample { rows, row_indices, summary, .. } = sample;
        let fit = |covariance: CovarianceAccumulator| {
            PrincipalAxes::fit::<T>(
                covariance.with_features(self.features),
                standardize,
                resolve_axis_counts(dims),
                self.progress,
            )
        };
        self.progress.begin(Stage::Axes, None);
        if summary.repairs.is_empty() {
            let axes = fit(covariance)?;
            let has_unsampled_outliers = self.resolve_filter_options().removes_outliers
                && !metric.is_angular()
                && summary.row_count > row_indices.len() as u64
                && axes.exceeds_sample(
                    summary.row_count,
                    &self.compute_pooled_deviations(*rows, row_indices),
                    standardize,
                );
            if !has_unsampled_outliers {
                summary.sample_count = summary.row_count as usize;
                return Ok(axes);
            }
            summary.repairs.push(Repair::Subsampled { rows: row_indices.len() });
        } else {
            drop(covariance);
        }
        let mut covariance = CovarianceAccumulator::new(rows.width());
        for &index in row_indices.iter() {
            let row = rows.slice(index as usize..index as usize + 1);
            push_to_covariance(&mut covariance, row, metric, self.progress)?;
        }
        summary.population_count = row_indices.len() as u64;
        fit(covariance)
    }
}

/// Adds dense `rows` to `covariance`, as unit vectors if `metric` is angular.
pub fn push_to_covariance(
    covariance: &mut CovarianceAccumulator,
    rows: Rows,
    metric: Metric,
    progress: &ProgressTracker,
) -> Result<()> {
    /// Bounds the normalized copy to 8 MiB.
    const MAX_CHUNK_VALUES: usize = 1 << 20;
    if !metric.is_angular() {
        return with_values!(rows.values(), values => covariance.push(values, progress));
    }
    let scaler = Scaler::new(metric, rows.width());
    rows.chunks(MAX_CHUNK_VALUES.div_ceil(rows.width())).try_for_each(|(_, chunk)| {
        covariance.push(scaler.scale_rows::<f64>(chunk, &chunk.row_indices())?.values(), progress)
    })
}
