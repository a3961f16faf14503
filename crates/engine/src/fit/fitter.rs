//! [`Fitter`], which samples a stream of rows for the pipeline.

use super::pipeline::{Fit, Pipeline};
use super::plan::FitPlan;
use super::prepare::{TrainingData, push_to_covariance};
use crate::context::InputShape;
use crate::data::{Feature, RowBuffer, Rows, Values, validate};
use crate::error::{Error, ParamName, Result};
use crate::labels::{Annotation, Labels, MAX_CLASSES, UNLABELED};
use crate::limits::MAX_FEATURES;
use crate::linalg::covariance::CovarianceAccumulator;
use crate::methods::{DEFAULT_SAMPLE_COUNT, MdsInputs, SamplingKind, Start, Weights};
use crate::model::Model;
use crate::params::{Method, Params, ValidParams};
use crate::preprocess::Sampler;
use crate::preprocess::sampler::{SampleKey, count_slots};
use crate::preprocess::storage::stays_sparse;
use crate::progress::{Monitor, ProgressTracker, Silent};
use crate::window::Window;

/// Rows that are converted between dense and sparse at once have about this many cells.
const CONVERTED_CELL_COUNT: usize = 1 << 20;
/// The mean number of entries is extrapolated to a whole stream only from this many sparse rows.
const MIN_REPRESENTATIVE_ROWS: u64 = 10_000;

/// Takes a stream of rows of any length, and fits a model to a sample of them.
pub struct Fitter {
    pipeline: Pipeline,
    expected_row_count: u64,
    sampler: Sampler,
    /// The covariance of every row, for a method that needs it.
    covariance: Option<CovarianceAccumulator>,
    /// Whether the rows so far have annotations; `None` before the first row.
    is_annotated: Option<bool>,
    /// The highest class index so far.
    max_class: Option<u16>,
    /// The number of entries so far, if the sample is sparse.
    entry_count: Option<u64>,
}

impl ValidParams {
    /// Starts a fit of rows that hold `features`.
    ///
    /// # Errors
    /// [`Error::Shape`] or [`Error::TooManyFeatures`] if there are no features or too many, and
    /// [`Error::Memory`] if `expected_row_count` rows would exceed the budget.
    pub fn fitter(
        &self,
        features: Vec<Feature>,
        expected_row_count: Option<u64>,
    ) -> Result<Fitter> {
        self.create_fitter(features, expected_row_count, false)
    }

    /// The same as [`Self::fitter`] for sparse rows, whose sample then stays sparse if they are
    /// wide. Either kind of fitter accepts either kind of rows.
    ///
    /// # Errors
    /// The errors of [`Self::fitter`].
    pub fn create_sparse_fitter(
        &self,
        features: Vec<Feature>,
        expected_row_count: Option<u64>,
    ) -> Result<Fitter> {
        self.create_fitter(features, expected_row_count, true)
    }

    fn create_fitter(
        &self,
        features: Vec<Feature>,
        expected_row_count: Option<u64>,
        is_sparse: bool,
    ) -> Result<Fitter> {
        let feature_count = Feature::count_values(&features);
        let is_sparse = is_sparse && self.metric.keeps_sparse_rows(feature_count);
        if feature_count == 0 {
            return Err(Error::Shape { value_count: 0, feature_count });
        }
        if feature_count > MAX_FEATURES {
            return Err(Error::TooManyFeatures { actual: feature_count });
        }
        let expected_row_count = expected_row_count.unwrap_or_default();
        let (params, mds_inputs) = (Params::clone(self), MdsInputs::default());
        let fitter = Fitter {
            pipeline: Pipeline {
                params,
                features,
                reference_model: None,
                mds_inputs,
                window: None,
                labels: None,
            },
            expected_row_count,
            sampler: create_sampler(self, feature_count, expected_row_count, is_sparse),
            covariance: None,
            is_annotated: None,
            max_class: None,
            entry_count: is_sparse.then_some(0),
        };
        // The input's precision is unknown yet, so an error's suggestion must hold for `f64` too.
        fitter
            .check_memory(0, size_of::<f32>())
            .or_else(|_| fitter.check_memory(0, size_of::<f64>()))?;
        Ok(fitter)
    }

    /// Starts a fit of the rows of a [`WindowStream`](crate::WindowStream) of `window`. They are
    /// always standardized, because their statistics have different scales.
    ///
    /// # Errors
    /// The errors of [`Window::to_spec`] and [`Self::fitter`], and [`Error::InvalidParam`] for
    /// precomputed distances.
    pub fn create_window_fitter(
        &self,
        window: Window,
        expected_row_count: Option<u64>,
    ) -> Result<Fitter> {
        let reason = "has no meaning for precomputed distances";
        ParamName::Window.require(self.metric.has_features(), reason)?;
        window.to_spec()?;
        let params = Params { standardize: true, ..Params::clone(self) }.check()?;
        let mut fitter = params.fitter(window.list_features(), expected_row_count)?;
        fitter.pipeline.window = Some(window);
        Ok(fitter)
    }

    /// Fits `rows`, and transforms all of them into [`Fit::placed`].
    ///
    /// # Errors
    /// The errors of [`Self::fitter`] and [`Fitter::fit_all`].
    pub fn fit(&self, rows: Rows, monitor: &dyn Monitor) -> Result<Fit> {
        let (features, row_count) = (Feature::unnamed(rows.width()), Some(rows.len() as u64));
        self.create_fitter(features, row_count, rows.is_sparse())?.fit_all(rows, monitor)
    }
}

/// Sparse rows have no streamed covariance, so PCA fits a larger sample of them instead.
fn resolve_capacity(params: &Params, feature_count: usize, is_sparse: bool) -> usize {
    match params.resolve_sampling().kind {
        SamplingKind::Covariance if is_sparse => DEFAULT_SAMPLE_COUNT,
        _ if is_sparse => params.sample_size(),
        _ => params.resolve_sample_capacity(feature_count),
    }
}

fn create_sampler(
    params: &Params,
    feature_count: usize,
    expected_row_count: u64,
    is_sparse: bool,
) -> Sampler {
    let capacity = resolve_capacity(params, feature_count, is_sparse);
    let buffered_count = expected_row_count.min(count_slots(capacity) as u64) as usize;
    let key = match params.resolve_sampling().kind {
        SamplingKind::Distinct => SampleKey::RowValues,
        SamplingKind::Uniform | SamplingKind::Covariance => SampleKey::RowIndex,
    };
    Sampler::new(
        RowBuffer::with_capacity(feature_count, buffered_count),
        capacity,
        key,
        params.seed,
    )
}

impl Fitter {
    /// Aligns the embedding to that of `reference_model`, by a rigid transform.
    ///
    /// # Errors
    /// [`Error::InvalidParam`] if `reference_model` has other dimensions, features, metric, scaling or
    /// window length.
    pub fn align_to(&mut self, reference_model: Model) -> Result<()> {
        let (expected, actual) = (self.params().dims, reference_model.dims());
        let reason = format_args!("needs a model of {expected} dimensions, not {actual}");
        ParamName::AlignTo.require(actual == expected, reason)?;
        let reason = "needs a model of the same features, in the same order";
        ParamName::AlignTo.require(reference_model.features() == self.pipeline.features, reason)?;
        let (expected, actual) = (self.params().metric, reference_model.params().metric);
        let reason = format_args!("needs a model with the metric {expected}, not {actual}");
        ParamName::AlignTo.require(actual == expected, reason)?;
        let expected = self.params().standardize;
        let reason = format_args!(
            "needs a model fitted {} standardization, as this one is",
            if expected { "with" } else { "without" }
        );
        ParamName::AlignTo.require(reference_model.params().standardize == expected, reason)?;
        if let Some((own, other)) = self.pipeline.window.as_ref().zip(reference_model.window()) {
            let (expected, actual) = (own.length, other.length);
            let reason =
                format_args!("needs a model with a window of {expected} readings, not {actual}");
            ParamName::AlignTo.require(actual == expected, reason)?;
        }
        self.pipeline.reference_model = Some(reference_model);
        Ok(())
    }

    /// Sets the initial configuration of [`Method::Mds`]. Only the result of a classical start is
    /// rotated to its principal axes.
    ///
    /// # Errors
    /// [`Error::InvalidParam`] for any other method.
    pub fn start_from(&mut self, start: Start) -> Result<()> {
        self.params().require_method(ParamName::Start, &[Method::Mds])?;
        self.pipeline.mds_inputs.start = start;
        Ok(())
    }

    /// Sets the weight of each pair in the stress of [`Method::Mds`]. `weights` has shape
    /// `(row_count, row_count)`. A weight of 0 excludes a pair, and the diagonal is ignored.
    ///
    /// # Errors
    /// [`Error::InvalidParam`] for any other method, or unless `weights` is symmetric, finite and
    /// not negative.
    pub fn weigh(&mut self, weights: Rows) -> Result<()> {
        self.params().require_method(ParamName::Weights, &[Method::Mds])?;
        self.pipeline.mds_inputs.weights = Some(Weights::new(weights)?);
        Ok(())
    }

    /// Names the classes of the rows' [`Annotation`]s, so that the model can predict them. It may be
    /// called after the last row.
    ///
    /// # Errors
    /// [`Error::InvalidParam`] if the method stores no rows, or `labels` has no classes, too many,
    /// or one that is not of its type.
    pub fn set_labels(&mut self, labels: Labels) -> Result<()> {
        self.params().require_stored_rows(ParamName::Label)?;
        let (count, label_type) = (labels.classes.len(), labels.label_type);
        ParamName::Label.require(count > 0, "has no value in any fitted row")?;
        let reason = format_args!("needs at most {MAX_CLASSES} classes of the type {label_type:?}");
        ParamName::Label.require(labels.is_valid(), reason)?;
        self.pipeline.labels = Some(labels);
        Ok(())
    }

    /// Adds the next rows. How the stream is split into calls does not affect the result.
    ///
    /// # Errors
    /// [`Error::FeatureCount`], an error that holds an index into `rows` if the metric cannot use a
    /// value, or [`Error::Memory`] if the sample outgrows the budget.
    pub fn push(&mut self, rows: Rows) -> Result<()> {
        self.push_annotated(rows, &[])
    }

    /// The same as [`Self::push`], with an annotation for each row.
    ///
    /// # Errors
    /// The errors of [`Self::push`], and [`Error::InvalidParam`] if only some rows of the stream have
    /// an annotation.
    pub fn push_annotated(&mut self, rows: Rows, annotations: &[Annotation]) -> Result<()> {
        self.check_annotations(rows, annotations)?;
        self.push_interruptibly(rows, annotations, &Silent)
    }

    fn check_annotations(&mut self, rows: Rows, annotations: &[Annotation]) -> Result<()> {
        let (row_count, actual) = (rows.len(), annotations.len());
        let is_annotated = row_count > 0 && *self.is_annotated.get_or_insert(actual > 0);
        let expected = if is_annotated { row_count } else { 0 };
        let reason = format_args!("needs {expected} values for {row_count} rows; found {actual}");
        ParamName::Label.require(actual == expected, reason)?;
        let classes = annotations.iter().map(|item| item.class).filter(|&x| x != UNLABELED);
        self.max_class = self.max_class.max(classes.max());
        Ok(())
    }

    fn check_classes(&self) -> Result<()> {
        let expected = self.max_class.map_or(0, |class| usize::from(class) + 1);
        let actual = self.pipeline.labels.as_ref().map_or(0, |labels| labels.classes.len());
        let reason = format_args!("needs names for {expected} classes; found {actual}");
        ParamName::Label.require(actual >= expected, reason)
    }

    fn push_interruptibly(
        &mut self,
        rows: Rows,
        annotations: &[Annotation],
        monitor: &dyn Monitor,
    ) -> Result<()> {
        validate::check_rows(rows, self.feature_count(), self.params().metric)?;
        if rows.is_sparse() == self.is_sparse() {
            return self.push_valid_rows(rows, annotations, monitor);
        }
        let convert = if self.is_sparse() { RowBuffer::compress } else { RowBuffer::expand };
        rows.chunks(CONVERTED_CELL_COUNT.div_ceil(rows.width())).try_for_each(|(start, chunk)| {
            let converted = convert(chunk, self.params().metric.absent_value())?;
            let annotations = annotations.get(start..start + chunk.len()).unwrap_or_default();
            self.push_valid_rows(converted.rows(), annotations, monitor)
        })
    }

    /// `rows` must be sparse if and only if the sample is.
    fn push_valid_rows(
        &mut self,
        rows: Rows,
        annotations: &[Annotation],
        monitor: &dyn Monitor,
    ) -> Result<()> {
        self.entry_count = self.entry_count.map(|count| count + rows.count_entries() as u64);
        let is_double =
            [rows, self.sampler.rows()].iter().any(|rows| matches!(rows.values(), Values::F64(_)));
        let value_bytes = if is_double { size_of::<f64>() } else { size_of::<f32>() };
        self.check_memory(self.sampler.seen_count() + rows.len() as u64, value_bytes)?;
        self.sampler.push(rows, annotations)?;
        if self.needs_covariance() {
            let covariance =
                self.covariance.get_or_insert_with(|| CovarianceAccumulator::new(rows.width()));
            let progress = ProgressTracker::new(monitor).subtask();
            push_to_covariance(covariance, rows, self.pipeline.params.metric, &progress)?;
        }
        Ok(())
    }

    /// Fits the rows pushed so far.
    ///
    /// # Errors
    /// [`Error::TooFewRows`], [`Error::Memory`] if the graph or the landmarks outgrow the budget,
    /// [`Error::Interrupted`], or an error about an invalid or disconnected distance matrix.
    pub fn fit(self, monitor: &dyn Monitor) -> Result<Fit> {
        self.check_classes()?;
        let Self { pipeline, mut sampler, covariance, .. } = self;
        sampler.truncate();
        pipeline.run(
            TrainingData::Sampled {
                sampler: Box::new(sampler),
                covariance: covariance.map(Box::new),
            },
            monitor,
        )
    }

    /// Fits `rows` alone, and transforms all of them into [`Fit::placed`]. Rows that fit in the
    /// sample are not buffered.
    ///
    /// # Errors
    /// The errors of [`Self::push`] and [`Self::fit`].
    pub fn fit_all(self, rows: Rows, monitor: &dyn Monitor) -> Result<Fit> {
        self.fit_all_annotated(rows, &[], monitor)
    }

    /// The same as [`Self::fit_all`], with an annotation for each row.
    ///
    /// # Errors
    /// The errors of [`Self::push_annotated`] and [`Self::fit`].
    pub fn fit_all_annotated(
        mut self,
        rows: Rows,
        annotations: &[Annotation],
        monitor: &dyn Monitor,
    ) -> Result<Fit> {
        (self.is_annotated, self.max_class) = (None, None);
        self.check_annotations(rows, annotations)?;
        self.check_classes()?;
        let is_sparse = rows.is_sparse() && self.params().metric.keeps_sparse_rows(rows.width());
        self.entry_count = is_sparse.then_some(0);
        let capacity = resolve_capacity(self.params(), self.feature_count(), is_sparse);
        let mut fit = if rows.len() <= capacity && !self.needs_covariance() {
            validate::check_rows(rows, self.feature_count(), self.params().metric)?;
            self.entry_count = is_sparse.then(|| rows.count_entries() as u64);
            self.check_memory(rows.len() as u64, 0)?;
            self.pipeline.run(TrainingData::Borrowed(rows, annotations), monitor)?
        } else {
            self.sampler =
                create_sampler(self.params(), self.feature_count(), rows.len() as u64, is_sparse);
            self.covariance = None;
            self.push_interruptibly(rows, annotations, monitor)?;
            self.fit(monitor)?
        };
        if fit.placed.is_none() {
            fit.placed = Some(fit.model.transform(rows)?);
        }
        Ok(fit)
    }

    fn params(&self) -> &Params {
        &self.pipeline.params
    }

    fn feature_count(&self) -> usize {
        Feature::count_values(&self.pipeline.features)
    }

    fn is_sparse(&self) -> bool {
        self.entry_count.is_some()
    }

    fn needs_covariance(&self) -> bool {
        self.params().resolve_sampling().kind == SamplingKind::Covariance && !self.is_sparse()
    }

    fn check_memory(&self, seen_count: u64, buffered_value_bytes: usize) -> Result<()> {
        let row_count = seen_count.max(self.expected_row_count);
        let (params, width) = (self.params(), self.feature_count());
        let capacity = resolve_capacity(params, width, self.is_sparse());
        let sample_count = row_count.min(capacity as u64) as usize;
        let mut shape =
            InputShape { row_count, sample_count, feature_count: width, sparse_width: None };
        // The first few rows may be atypical, so they count only for themselves.
        let divisor = seen_count.max(row_count.min(MIN_REPRESENTATIVE_ROWS)).max(1);
        if let Some(mean_count) = self.entry_count.map(|count| (count / divisor) as usize)
            && stays_sparse(params, width, mean_count)
        {
            (shape.feature_count, shape.sparse_width) = (2 * mean_count + 1, Some(width));
        }
        FitPlan { params: self.params(), shape, buffered_value_bytes }.check()
    }
}
