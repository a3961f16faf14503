//! The steps of a fit once its rows have been read: scale, filter, fit, assess and align.

use super::assess::{Assessor, MAX_STABLE_DISPARITY};
use super::plan::FitPlan;
use super::prepare::{Preprocessed, Preprocessor, SampleSummary, TrainingData};
use crate::context::{FitContext, MemoryBudget};
use crate::data::matrix::gather_rows;
use crate::data::{Embedding, Feature};
use crate::distances::DistanceSource;
use crate::error::{ParamName, Result};
use crate::full_model::FullModel;
use crate::labels::{Labels, loses_class};
use crate::methods::{AnyMethodModel, Diagnostics, FitInput, FitOutput, MdsInputs, SamplingKind};
use crate::metric::Metric;
use crate::model::{Model, ModelMetadata, ModelVariant};
use crate::params::{Params, Precision};
use crate::procrustes;
use crate::progress::{Monitor, ProgressTracker, Stage};
use crate::quality::suggest_dims;
use crate::report::{Assessment, Note, Repair, Report};
use crate::scoring::Scorer;
use crate::simd::Scalar;
use crate::window::Window;

/// A dimension is suggested only up to this residual variance. Handwritten digits have about 0.14
/// at their elbow, and Gaussian noise in 12 dimensions has 0.38.
const MAX_SUGGESTED_VARIANCE: f64 = 0.2;

/// The result of a fit.
pub struct Fit {
    /// The fitted model.
    pub model: Model,
    /// The diagnostics.
    pub report: Report,
    /// What [`Model::transform`] returns for the input rows, if the fit has already computed it.
    /// [`ValidParams::fit`](crate::ValidParams::fit) always sets it.
    pub placed: Option<Embedding>,
}

/// Everything about a fit but its rows.
pub struct Pipeline {
    pub params: Params,
    pub features: Vec<Feature>,
    pub reference_model: Option<Model>,
    pub mds_inputs: MdsInputs,
    pub window: Option<Window>,
    pub labels: Option<Labels>,
}

impl Pipeline {
    pub fn run(mut self, mut data: TrainingData, monitor: &dyn Monitor) -> Result<Fit> {
        let progress = ProgressTracker::new(monitor);
        progress.begin(Stage::Scale, None);
        // Rounding would make different values equal.
        if self.params.metric == Metric::Hamming && !data.rows().fits_f32() {
            self.params.precision = Precision::Double;
        }
        if self.params.precision == Precision::Single {
            let preprocessed = self.to_preprocessor(&progress).run::<f32>(&mut data)?;
            let params = &Params { precision: Precision::Double, ..self.params.clone() };
            let plan = FitPlan {
                params,
                shape: preprocessed.shape(),
                buffered_value_bytes: data.buffered_value_bytes(),
            };
            if !(preprocessed.needs_double_precision() && plan.fits_default_memory()) {
                drop(data);
                return self.fit_model(preprocessed, progress, ModelVariant::Single);
            }
            plan.check()?;
            self.params.precision = Precision::Double;
        }
        let preprocessed = self.to_preprocessor(&progress).run::<f64>(&mut data)?;
        drop(data);
        self.fit_model(preprocessed, progress, ModelVariant::Double)
    }

    fn to_preprocessor<'a>(&'a self, progress: &'a ProgressTracker<'a>) -> Preprocessor<'a> {
        let (params, mds_inputs) = (&self.params, &self.mds_inputs);
        Preprocessor {
            params,
            features: &self.features,
            mds_inputs,
            reference_model: self.reference_model.as_ref(),
            progress,
        }
    }

    fn fit_model<T: Scalar>(
        self,
        preprocessed: Preprocessed<T>,
        progress: ProgressTracker,
        to_variant: fn(FullModel<T>) -> ModelVariant,
    ) -> Result<Fit> {
        let (params, dims, shape) = (&self.params, self.params.dims, preprocessed.shape());
        let Preprocessed {
            scaler,
            mut training_set,
            mut annotations,
            principal_axes,
            mut alignment_targets,
            summary,
        } = preprocessed;

        if params.allows_rounding() {
            training_set = training_set.try_round();
        }
        let points = &training_set.points;
        let budget = FitPlan { params, shape, buffered_value_bytes: 0 }.to_method_budget();
        let context = FitContext { progress, solver: params.solver, budget };
        let input = FitInput {
            source: DistanceSource::new(points, params.metric),
            first_duplicates: &training_set.first_duplicates,
            unit: scaler.unit,
            mds_inputs: &self.mds_inputs,
            principal_axes: principal_axes.as_ref(),
        };
        let mut output = AnyMethodModel::fit(params, shape, input, &context)?;
        if let Some(kept_rows) = &output.kept_rows
            && loses_class(
                (0..)
                    .zip(&annotations)
                    .map(|(row, &annotation)| (annotation, kept_rows.binary_search(&row).is_ok())),
            )
        {
            drop(output);
            let params = Params { keep_outliers: true, ..params.clone() };
            output = AnyMethodModel::fit(&params, shape, input, &context)?;
        }
        let FitOutput { model: method_model, coordinates, diagnostics, kept_rows } = output;
        if let Some(kept_rows) = &kept_rows {
            training_set = training_set.select_rows(kept_rows)?;
            alignment_targets = alignment_targets.map(|targets| targets.retain_rows(kept_rows));
            if !annotations.is_empty() {
                annotations = gather_rows(&annotations, 1, kept_rows);
            }
        }
        let spec = self.window.as_ref().map(Window::to_spec).transpose()?;
        let source = DistanceSource::new(&training_set.points, params.metric);
        let scorer = Scorer::new(source, annotations, spec.map(|spec| spec.overlap_count()));
        let has_labeled_row = self.labels.is_none() || !scorer.classes.is_empty();
        ParamName::Label.require(has_labeled_row, "has no value in any fitted row")?;
        let mut model = FullModel {
            scaler,
            training_set,
            method_model,
            scorer,
            dims,
            coordinates,
            alignment: Vec::new(),
        };

        let assessment = params.assess.then(|| {
            context.progress.begin(Stage::Assess, None);
            // The plan has already counted the memory of these fits.
            let budget = MemoryBudget { reserved_bytes: 0, ..budget };
            let assessor = Assessor { params, shape, model: &model, diagnostics: &diagnostics };
            assessor.assess(&FitContext { budget, ..context.subtask() })
        });
        let mut report = self.build_report(&model, summary, diagnostics, assessment.transpose()?);

        if let Some(targets) = alignment_targets {
            let actual = model.embed_training_rows(&targets.training_indices).coordinates;
            model.alignment = procrustes::fit_rigid_transform(&actual, &targets.coordinates, dims);
            let aligned = model.embed_training_rows(&targets.training_indices).coordinates;
            report.alignment_error = Some(targets.measure_error(&aligned));
        }
        if params.resolve_sampling().kind == SamplingKind::Covariance {
            model.clear_training_set();
        }
        let has_every_row =
            [model.len(), report.sample].iter().all(|&count| count as u64 == report.rows);
        let placed = has_every_row
            .then(|| model.embed_training_rows(&model.training_set.points.row_indices()));
        report.seconds = context.progress.into_stage_seconds();

        let Self { params, features, window, labels, .. } = self;
        let metadata = ModelMetadata {
            features,
            params,
            rows: report.rows,
            eigenvalues: report.eigenvalues.clone(),
            window,
            labels,
        };
        Ok(Fit { model: Model::new(metadata, to_variant(model)), report, placed })
    }

    fn build_report<T: Scalar>(
        &self,
        model: &FullModel<T>,
        summary: SampleSummary,
        diagnostics: Diagnostics,
        assessment: Option<Assessment>,
    ) -> Report {
        let Diagnostics { residual_variance, stress, mut notes, .. } = diagnostics;
        let (dims, unit) = (model.dims, model.scaler.unit);
        let iter_axis = |axis| model.coordinates.iter().skip(axis).step_by(dims);
        let sum_squares =
            |axis| (iter_axis(axis).map(|x| x * x).sum::<f64>() * unit * unit).min(f64::MAX);

        let axes = (0..dims).filter(|&axis| iter_axis(axis).all(|&x| x == 0.0)).count();
        notes.extend((axes > 0).then_some(Note::ZeroAxes { axes }));
        let instability = assessment.as_ref().and_then(|assessment| assessment.instability);
        if let Some(disparity) = instability.filter(|&disparity| disparity > MAX_STABLE_DISPARITY) {
            notes.push(Note::Unstable { disparity, neighbors: diagnostics.neighbor_count });
        }
        let count_outliers =
            |repair: &Repair| if let Repair::Outliers { rows } = repair { *rows } else { 0 };
        let is_misleading = notes
            .iter()
            .any(|note| matches!(note, Note::ConsecutiveNeighbors { .. } | Note::Overlap { .. }));
        let repairs = [summary.repairs, diagnostics.repairs].concat();
        Report {
            rows: summary.row_count,
            features: self.features.iter().map(|feature| feature.name.clone()).collect(),
            sample: summary.sample_count,
            landmarks: diagnostics.landmark_count,
            neighbors: diagnostics.neighbor_count,
            recall: diagnostics.recall,
            components: diagnostics.component_count,
            outliers: repairs.iter().map(count_outliers).sum(),
            eigenvalues: diagnostics
                .eigenvalues
                .unwrap_or_else(|| (0..dims).map(sum_squares).collect()),
            // Minimizing stress in `dims` dimensions says nothing about what more would gain.
            suggested_dims: suggest_dims(&residual_variance).filter(|&dims| {
                stress.is_none()
                    && !is_misleading
                    && dims <= model.training_set.points.width()
                    && residual_variance[dims - 1] <= MAX_SUGGESTED_VARIANCE
            }),
            residual_variance,
            repairs,
            notes,
            stress: stress.map(|stress| stress.raw),
            stress_1: stress.map(|stress| stress.stress_1),
            iterations: stress.map(|stress| stress.iteration_count),
            alignment_error: None,
            assessment,
            cells: Default::default(),
            seconds: Default::default(),
        }
    }
}
