//! Fits arrays in memory, and exposes a fitted model.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use isofold_batch::{Pending, VarianceCheck, write_model};
use isofold_engine::{
    self as engine, Feature, Fit, Method, Monitor, Note, Precision, Report, RowBuffer, Rows, Start,
};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;

use crate::arrays::{self, Matrix, PyFeature};
use crate::error::BindingError;
use crate::imputer::Imputer;
use crate::keywords::{self, Keywords};
use crate::labels::RowLabels;
use crate::table::ArrowTable;
use crate::threads::{self, CancelFlag};

/// The row count of the first block of a transform.
const MIN_BLOCK_ROWS: usize = 1 << 14;
/// Larger blocks are no faster, and need more temporary memory.
const MAX_BLOCK_ROWS: usize = 1 << 20;
/// Blocks stop growing once one takes this long, because a signal is handled only between blocks.
const MAX_BLOCK_DURATION: Duration = Duration::from_millis(100);

/// Up to this many rows are transformed on the calling thread.
const MAX_INLINE_ROWS: usize = 4;

/// Pickles refer to this class by module and name.
#[pyclass(frozen, module = "isofold._native")]
pub struct Model(pub engine::Model);

/// The result of a fit. Python receives it as a dict.
#[derive(IntoPyObject)]
pub struct FitResult {
    pub model: Model,
    /// The report as JSON.
    pub report: String,
    /// The messages of the `IsofoldWarning`s to issue.
    pub warnings: Vec<String>,
}

impl From<Fit> for FitResult {
    fn from(Fit { model, report, .. }: Fit) -> Self {
        let mut warnings = format_warnings(&report, model.params().method);
        if let classes @ [first, ..] = &model.list_unfitted_classes()[..] {
            warnings.push(format!(
                "{} class(es), such as `{first}`, have no fitted row and are never predicted",
                classes.len()
            ));
        }
        Self { model: Model(model), report: to_json(&report), warnings }
    }
}

/// The initial embedding of MDS: coordinates, or whether to draw random ones.
#[derive(FromPyObject)]
pub enum Init<'py> {
    Given(Matrix<'py>),
    Random(bool),
}

impl Init<'_> {
    fn to_start(&self) -> PyResult<Option<Start>> {
        Ok(match self {
            Self::Random(random) => random.then_some(Start::Random),
            Self::Given(embedding) => {
                let rows = embedding.as_rows()?;
                let indices = 0..rows.len() * rows.width();
                let values =
                    indices.map(|index| rows.get(index / rows.width(), index % rows.width()));
                Some(Start::Given(values.collect()))
            }
        })
    }
}

/// Fits `rows`, and returns their embedding, of shape (row_count, n_components), with the model.
/// `init` and `weights` apply to MDS only.
/// The model stores `imputer`, which completed `rows`.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "Python passes each by position")]
pub fn fit_array(
    py: Python,
    rows: Matrix,
    features: Option<Vec<PyFeature>>,
    params: &Keywords,
    init: Init,
    weights: Option<Matrix>,
    imputer: Option<&Imputer>,
    labels: Option<RowLabels>,
    thread_count: usize,
) -> PyResult<(FitResult, Py<PyAny>)> {
    let (rows, params) = (rows.as_rows()?, keywords::parse_params(params)?);
    let features = features.map(arrays::import_features);
    let (start, weights) = (init.to_start()?, weights.as_ref().map(Matrix::as_rows).transpose()?);
    let annotations = labels.as_ref().map(RowLabels::to_annotations).unwrap_or_default();
    let labels = labels.as_ref().map(RowLabels::parse_labels).transpose()?;
    let mut fit = threads::run_in_pool(py, thread_count, |cancel| {
        let features = features.clone().unwrap_or_else(|| Feature::unnamed(rows.width()));
        let mut fitter = match rows.is_sparse() {
            true => params.create_sparse_fitter(features, Some(rows.len() as u64))?,
            false => params.fitter(features, Some(rows.len() as u64))?,
        };
        start.map_or(Ok(()), |start| fitter.start_from(start))?;
        weights.map_or(Ok(()), |weights| fitter.weigh(weights))?;
        labels.map_or(Ok(()), |labels| fitter.set_labels(labels))?;
        if rows.len() <= params.sample_size() {
            return Ok(fitter.fit_all_annotated(rows, &annotations, cancel)?);
        }
        fitter.push_annotated(rows, &annotations)?;
        Ok(fitter.fit(cancel)?)
    })?;
    let coordinates = match fit.placed.take() {
        Some(embedding) => embedding.coordinates,
        None => threads::run_in_pool(py, thread_count, |cancel| {
            Ok(transform_blocks(&fit.model, rows, 0, cancel)?)
        })?,
    };
    if let Some(Imputer(imputer)) = imputer {
        fit.model = fit.model.with_imputer(imputer.clone()).map_err(BindingError::from)?;
    }
    let mut result = FitResult::from(fit);
    if params.metric.depends_on_variances() && !result.model.0.is_sparse() {
        let warning =
            threads::run_in_pool(py, thread_count, |_| Ok(find_variance_warning(rows, features)))?;
        result.warnings.extend(warning);
    }
    Ok((result, arrays::into_array(py, coordinates, params.dims)?))
}

/// Returns a warning if a few columns of `rows` dominate the variance. Without `features`, the
/// columns have scikit-learn's default names.
fn find_variance_warning(rows: Rows, features: Option<Vec<Feature>>) -> Option<String> {
    let features = features.unwrap_or_else(|| {
        (0..rows.width()).map(|index| Feature::new(format!("x{index}"), None)).collect()
    });
    let mut variance_check = VarianceCheck::new(&features);
    variance_check.push(rows);
    let error = variance_check.check().err()?;
    Some(format!("{error}; scale the columns with StandardScaler, or omit the dominant ones"))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map key is a string")
}

fn format_warnings(report: &Report, method: Method) -> Vec<String> {
    let repairs = report.repairs.iter().map(|repair| match method {
        Method::Isomap => format!(
            "the neighbor graph was repaired ({repair}); graph=\"plain\" gives standard Isomap"
        ),
        // The other methods have no graph, and only exclude outliers.
        _ => format!("the fit was repaired ({repair}); keep_outliers=True includes the outliers"),
    });
    let notes = report.notes.iter().map(|note| match note {
        // Warning filters written for scikit-learn match this prefix.
        Note::Joined { components } => {
            format!(
                "The number of connected components of the neighbors graph is {components}: {note}"
            )
        }
        Note::Hubs { .. } => format!("{note}: metric=\"cosine\""),
        _ => note.to_string(),
    });
    repairs.chain(notes).collect()
}

/// Transforms `rows`, checking `cancel` between blocks. Errors count rows from `row_offset`.
fn transform_blocks(
    model: &engine::Model,
    rows: Rows,
    row_offset: usize,
    cancel: &CancelFlag,
) -> engine::Result<Vec<f64>> {
    let mut coordinates = Vec::with_capacity(rows.len() * model.dims());
    let (mut start, mut block_rows) = (0, MIN_BLOCK_ROWS);
    while start < rows.len() {
        if cancel.interrupted() {
            return Err(engine::Error::Interrupted);
        }
        let (end, start_time) = (rows.len().min(start + block_rows), Instant::now());
        let embedding = model.transform(rows.slice(start..end));
        coordinates.extend(
            embedding
                .map_err(|error| error.map_row_index(|row| row_offset + start + row))?
                .coordinates,
        );
        if start_time.elapsed() < MAX_BLOCK_DURATION {
            block_rows = (4 * block_rows).min(MAX_BLOCK_ROWS);
        }
        start = end;
    }
    Ok(coordinates)
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<Self> {
        threads::run_in_pool(py, 0, |_| Ok(Self(engine::Model::from_bytes(bytes)?)))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        let mut bytes = Vec::with_capacity(self.0.memory_bytes() as usize);
        threads::run_in_pool(py, 0, |_| Ok(self.0.write(&mut bytes)?))?;
        Ok((PyBytes::new(py, &bytes),))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        threads::run_in_pool(py, 0, |_| Ok(Self(isofold_batch::read_model(&path)?)))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        threads::run_in_pool(py, 0, |_| {
            let mut file = Pending::create(&path)?;
            write_model(&self.0, &mut file)?;
            Ok(file.commit()?)
        })
    }

    /// Returns the model's settings, features and size as JSON.
    fn get_info(&self, py: Python) -> PyResult<String> {
        threads::run_in_pool(py, 0, |_| Ok(to_json(&self.0.info())))
    }

    #[getter]
    fn features(&self) -> Vec<PyFeature> {
        arrays::export_features(self.0.input_features())
    }

    /// The model's classes as JSON. Raises `ValueError` if it has none.
    fn get_labels(&self) -> PyResult<String> {
        Ok(to_json(self.0.require_labels().map_err(BindingError::from)?))
    }

    #[getter]
    fn has_window(&self) -> bool {
        self.0.window().is_some()
    }

    /// The name of each value in a row.
    #[getter]
    fn value_names(&self) -> Vec<String> {
        let features = Feature::iter_ranges(self.0.features());
        features
            .flat_map(|(feature, range)| (0..range.len()).map(|i| feature.get_value_name(i)))
            .collect()
    }

    /// Whether a feature is a category or a time.
    #[getter]
    fn has_encodings(&self) -> bool {
        self.0.features().iter().any(|feature| !feature.encoding.is_numeric())
    }

    #[getter]
    fn is_double(&self) -> bool {
        self.0.params().precision == Precision::Double
    }

    /// Returns coordinates of shape (row_count, dims). Errors count rows from `row_offset`.
    fn transform(
        this: Bound<Self>,
        rows: Matrix,
        row_offset: usize,
        thread_count: usize,
    ) -> PyResult<Py<PyAny>> {
        let (py, model, rows) = (this.py(), &this.get().0, rows.as_rows()?);
        if rows.len() <= MAX_INLINE_ROWS && !rows.is_sparse() {
            let (mut buffer, owner) = (RowBuffer::new(rows.width()), this.clone().unbind());
            buffer.push(rows).map_err(BindingError::from)?;
            // The reference is returned, because only a thread with the GIL can release it at once.
            let (coordinates, _owner) = threads::run_inline(py, move || {
                let cancel = CancelFlag::default();
                Ok((transform_blocks(&owner.get().0, buffer.rows(), row_offset, &cancel)?, owner))
            })?;
            return arrays::into_array(py, coordinates, model.dims());
        }
        let coordinates = threads::run_in_pool(py, thread_count, |cancel| {
            Ok(transform_blocks(model, rows, row_offset, cancel)?)
        })?;
        arrays::into_array(py, coordinates, model.dims())
    }

    /// Transforms the `features` of `table`. A vector column is read without copying.
    fn transform_table(
        &self,
        py: Python,
        table: &ArrowTable,
        features: Vec<PyFeature>,
        thread_count: usize,
    ) -> PyResult<Py<PyAny>> {
        let coordinates = threads::run_in_pool(py, thread_count, |cancel| {
            let (mut coordinates, dims) = (Vec::new(), self.0.dims());
            table.scan_features(&arrays::import_features(features), |rows| {
                coordinates.extend(transform_blocks(
                    &self.0,
                    rows,
                    coordinates.len() / dims,
                    cancel,
                )?);
                Ok(())
            })?;
            Ok(coordinates)
        })?;
        arrays::into_array(py, coordinates, self.0.dims())
    }

    /// Returns the geodesic distances among `rows`, or among the training set if that is `None`.
    fn compute_geodesics(
        &self,
        py: Python,
        rows: Option<Matrix>,
        thread_count: usize,
    ) -> PyResult<Py<PyAny>> {
        let rows = rows.as_ref().map(Matrix::as_rows).transpose()?;
        if self.is_double() {
            into_square_array(
                py,
                threads::run_in_pool(py, thread_count, |_| Ok(self.0.geodesics::<f64>(rows)?))?,
            )
        } else {
            into_square_array(
                py,
                threads::run_in_pool(py, thread_count, |_| Ok(self.0.geodesics::<f32>(rows)?))?,
            )
        }
    }
}

fn into_square_array<T: numpy::Element>(py: Python, values: Vec<T>) -> PyResult<Py<PyAny>> {
    let row_count = values.len().isqrt();
    arrays::into_array(py, values, row_count)
}
