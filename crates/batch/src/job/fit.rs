//! The first scan: every row is pushed to the engine, which samples the rows and fits a model.

use std::collections::HashMap;
use std::time::Instant;

use isofold_engine::{
    Annotation, Error as EngineError, Feature, Fit, Fitter, Labels, Method, Metric, Model, Monitor,
    ParamName, Params, Rows, Stage, ValidParams, Window,
};

use super::annotations::{Annotator, ScanColumns, get_input_metric};
use super::definition::Job;
use super::matrix::DistanceMatrix;
use super::prepare::{fit_imputer, standardize_mixed_features};
use crate::budget::{PrefetchConfig, WindowSizes};
use crate::error::{CellError, Error, Result};
use crate::features::MissingPolicy;
use crate::options::Missing;
use crate::scan::plan::{PassthroughMode, ScanPlan};
use crate::scan::prefetch::scan_files;

/// The inputs of one call of [`Job::fit`].
struct FitTask<'a> {
    job: &'a Job<'a>,
    plan: ScanPlan<'a>,
    /// The label and group columns, which `plan` reads.
    columns: ScanColumns,
    features: &'a [Feature],
    window: Option<Window>,
    window_sizes: WindowSizes,
    /// Its `memory` is the part of the budget that is left for the fit.
    params: ValidParams,
    monitor: &'a dyn Monitor,
}

/// What a scan of the training rows found.
struct ScanResult {
    labels: Option<Labels>,
    seconds: f64,
}

impl Job<'_> {
    /// Fits a model, which is rotated and reflected onto `reference_model` if that is given.
    ///
    /// # Errors
    ///
    /// If a row is invalid, the fit exceeds the memory budget or fails, or the default features
    /// have a dominant column or form a distance matrix.
    pub fn fit(
        &self,
        params: &ValidParams,
        reference_model: Option<Model>,
        monitor: &dyn Monitor,
    ) -> Result<Fit> {
        if self.options.label.is_some() {
            params.require_stored_rows(ParamName::Label)?;
        }
        let is_matrix = params.metric == Metric::Precomputed;
        if is_matrix && self.options.missing == Missing::Skip {
            return Err(Error::Usage("the rows of a distance matrix cannot be skipped".into()));
        } else if !is_matrix && reference_model.is_none() {
            self.check_not_distance_matrix()?;
        }
        let features = (reference_model.as_ref().map(Model::input_features))
            .filter(|features| !is_matrix && self.has_same_features(features))
            .unwrap_or(&self.features)
            .to_vec();
        let window = self.resolve_window(&features)?;
        if window.is_some() && matches!(params.metric, Metric::Jaccard | Metric::Hamming) {
            let reason = format_args!("cannot be {} for the statistics of windows", params.metric);
            return Err(ParamName::Metric.reject(reason).into());
        }
        let columns = self.select_fit_columns(window.as_ref())?;
        let metric = get_input_metric(params, window.as_ref());
        // A blank distance is read as unknown for every method, since its mirror image may be known.
        let policy = MissingPolicy::new(self.options.missing, Method::Mds, metric);
        let transform_plan = self.plan_scan(&features, policy, PassthroughMode::Typed)?;
        let window_sizes = WindowSizes::new(window.as_ref(), &transform_plan.sizes)?;
        let reserved_bytes =
            transform_plan.sizes.estimate_transform_memory(params.dims) + window_sizes.fixed_bytes;
        let params = &standardize_mixed_features(params, &features);
        let mut task = FitTask {
            job: self,
            plan: self.plan_columns(&features, policy, &columns, PassthroughMode::Typed)?,
            columns,
            features: &features,
            window,
            window_sizes,
            params: limit_memory(params, self.options.memory.saturating_sub(reserved_bytes))?,
            monitor,
        };
        let result = match is_matrix {
            _ if self.options.missing == Missing::Impute => task.fit_imputed(reference_model),
            true if !task.plan.extractor.is_sparse() => task.fit_matrix(reference_model),
            _ => task.fit_features(reference_model),
        };
        let result = result.map(|mut fit| {
            fit.report.cells = task.plan.extractor.get_counts();
            fit
        });
        result.map_err(|error| {
            match add_reserved_memory(error, reserved_bytes, self.options.memory) {
                Error::Engine(error) => task.add_context(error),
                other => other,
            }
        })
    }

    /// Whether `features` are this job's, in any order.
    fn has_same_features(&self, features: &[Feature]) -> bool {
        // New rows may have other categories.
        let get_length =
            |feature: &Feature| feature.encoding.is_numeric().then_some(feature.length);
        let index_lengths = |features: &[Feature]| -> HashMap<_, _> {
            features.iter().map(|feature| (feature.name.clone(), get_length(feature))).collect()
        };
        index_lengths(features) == index_lengths(&self.features)
    }
}

impl FitTask<'_> {
    /// Fits an imputer, and then a model, which stores it, to the rows that it completes.
    fn fit_imputed(&mut self, reference_model: Option<Model>) -> Result<Fit> {
        let start = Instant::now();
        let imputer = fit_imputer(&self.job.catalog, self.features, &self.params, self.monitor)?;
        let seconds = start.elapsed().as_secs_f64();
        let (imputer_bytes, budget_bytes) = (imputer.memory_bytes(), self.params.memory);
        self.params = limit_memory(&self.params, budget_bytes.saturating_sub(imputer_bytes))?;
        self.plan.extractor.imputer = Some(imputer.clone());
        let mut fit = (self.fit_features(reference_model))
            .map_err(|error| add_reserved_memory(error, imputer_bytes, budget_bytes))?;
        fit.model = fit.model.with_imputer(imputer)?;
        fit.report.seconds.insert(Stage::Impute, seconds);
        Ok(fit)
    }

    fn fit_features(&self, reference_model: Option<Model>) -> Result<Fit> {
        let checks_variance = !self.params.standardize
            && self.params.metric.depends_on_variances()
            && reference_model.is_none()
            && self.window.is_none();
        let mut variance_check = checks_variance.then(|| self.job.variance_check());
        let row_count = self.plan.source.row_count();
        let mut fitter = self.create_fitter(&self.params, row_count, reference_model)?;
        let mut has_rows = false;
        let ScanResult { labels, seconds } = self.scan_rows(|rows, annotations| {
            has_rows |= !rows.is_empty();
            variance_check.iter_mut().for_each(|check| check.push(rows));
            Ok(fitter.push_annotated(rows, annotations)?)
        })?;
        variance_check.map_or(Ok(()), |check| check.check())?;
        // Without rows, the fit's error names the cause.
        labels.filter(|_| has_rows).map_or(Ok(()), |labels| fitter.set_labels(labels))?;
        Ok(add_scan_time(fitter.fit(self.monitor)?, seconds))
    }

    /// Buffers the whole matrix, because a blank cell is filled from a later or an earlier row.
    fn fit_matrix(&self, reference_model: Option<Model>) -> Result<Fit> {
        // This rejects a matrix that exceeds the budget before any of it is read.
        self.create_fitter(&self.params, self.plan.source.row_count(), None)?;
        let mut matrix = DistanceMatrix::new(self.plan.extractor.feature_count);
        let mut annotations = Vec::new();
        let ScanResult { labels, seconds } = self.scan_rows(|rows, row_annotations| {
            matrix.push(rows);
            annotations.extend(row_annotations);
            Ok(())
        })?;
        let unknown_pair = matrix.complete()?;
        if let Some((row, column)) = unknown_pair.filter(|_| self.params.method != Method::Mds) {
            return Err(self.create_cell_error(row, column, CellError::Unknown));
        }
        let (matrix_bytes, budget_bytes) = (matrix.memory_bytes(), self.params.memory);
        let fit_rows = || -> Result<Fit> {
            let params = limit_memory(&self.params, budget_bytes.saturating_sub(matrix_bytes))?;
            let mut fitter = self.create_fitter(&params, None, reference_model)?;
            labels.map_or(Ok(()), |labels| fitter.set_labels(labels))?;
            Ok(fitter.fit_all_annotated(matrix.rows()?, &annotations, self.monitor)?)
        };
        let fit =
            fit_rows().map_err(|error| add_reserved_memory(error, matrix_bytes, budget_bytes))?;
        Ok(add_scan_time(fit, seconds))
    }

    fn create_fitter(
        &self,
        params: &ValidParams,
        expected_row_count: Option<u64>,
        reference_model: Option<Model>,
    ) -> Result<Fitter> {
        let mut fitter = match &self.window {
            Some(window) => {
                let spec = window.to_spec()?;
                params.create_window_fitter(
                    window.clone(),
                    expected_row_count.map(|count| spec.count_windows(count)),
                )?
            }
            None if self.plan.extractor.is_sparse() => {
                params.create_sparse_fitter(self.features.to_vec(), expected_row_count)?
            }
            None => params.fitter(self.features.to_vec(), expected_row_count)?,
        };
        if let Some(reference_model) = reference_model {
            fitter.align_to(reference_model)?;
        }
        Ok(fitter)
    }

    /// Calls `visit` with all valid rows or windows and their annotations, in order.
    fn scan_rows(
        &self,
        mut visit: impl FnMut(Rows, &[Annotation]) -> Result<()> + Send,
    ) -> Result<ScanResult> {
        let (start, plan, monitor) = (Instant::now(), &self.plan, self.monitor);
        let row_count = plan.source.row_count();
        monitor.begin(Stage::Sample, row_count);
        let capacity = self.params.resolve_sample_capacity(plan.extractor.feature_count);
        let sample_count = row_count.unwrap_or(u64::MAX).min(capacity as u64);
        let row_bytes = self.window_sizes.row_bytes.max(plan.extractor.row_bytes() as u64);
        let sample_bytes = sample_count.saturating_mul(row_bytes);
        let mut annotator = Annotator::new(plan, &self.columns, self.window.as_ref())?;
        let prefetch_bytes = self.params.memory.saturating_sub(sample_bytes) / 2;
        let config = PrefetchConfig::new(&plan.sizes, prefetch_bytes).with_small_groups();
        scan_files(plan, &plan.list_files(), config, |chunk_group| {
            for chunk in chunk_group {
                let row_count = chunk.row_count();
                annotator.visit_rows(chunk, &mut visit)?;
                monitor.advance(row_count as u64);
            }
            if monitor.interrupted() { Err(EngineError::Interrupted.into()) } else { Ok(()) }
        })?;
        Ok(ScanResult { labels: annotator.into_labels(), seconds: start.elapsed().as_secs_f64() })
    }

    /// Adds the file, and the row and column if there are any, to `error`.
    fn add_context(&self, error: EngineError) -> Error {
        let source = self.plan.source;
        match error {
            EngineError::Distance { row, column, reason } => {
                self.create_cell_error(row, column, CellError::Distance(reason))
            }
            EngineError::TooFewRows { actual } if let Some(window) = &self.window => {
                Error::TooFewWindows { length: window.length, actual }
            }
            EngineError::TooFewRows { .. } | EngineError::NotSquare { .. }
                if source.files.len() == 1 =>
            {
                Error::File { path: source.first_path(), reason: error.to_string() }
            }
            other => other.into(),
        }
    }

    fn create_cell_error(&self, row: usize, column: usize, cause: CellError) -> Error {
        Error::Cell {
            location: self.plan.source.find_row_location(row as u64),
            column: self.plan.extractor.get_cell_name(column, &cause),
            cause,
        }
    }
}

fn limit_memory(params: &Params, memory: u64) -> Result<ValidParams> {
    Ok(Params { memory, ..params.clone() }.check()?)
}

/// Restates a memory error for `budget_bytes`, of which `reserved_bytes` were withheld.
fn add_reserved_memory(error: Error, reserved_bytes: u64, budget_bytes: u64) -> Error {
    let Error::Engine(EngineError::Memory { required_bytes, suggestion, .. }) = error else {
        return error;
    };
    let required_bytes = required_bytes.saturating_add(reserved_bytes);
    EngineError::Memory { required_bytes, budget_bytes, suggestion }.into()
}

fn add_scan_time(mut fit: Fit, seconds: f64) -> Fit {
    *fit.report.seconds.entry(Stage::Sample).or_default() += seconds;
    fit
}
