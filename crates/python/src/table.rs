//! Imports and exports record batches through Arrow's C stream interface.

use std::ffi::CStr;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{
    ArrayReader, ArrayRef, Float32Array, Float64Array, Int64Array, LargeStringArray, RecordBatch,
    RecordBatchIterator, RecordBatchOptions,
};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use isofold_batch::{Job, Options, Source};
use isofold_engine::{Feature, Metric, RowBuffer, Rows, Values};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::{self, PyFeature};
use crate::error::{BindingError, Result};
use crate::keywords::{self, Keywords};
use crate::threads;

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

#[pyclass(frozen, module = "isofold._native")]
pub struct ArrowTable {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// The values of a column that is not in Arrow format.
#[derive(FromPyObject)]
enum ColumnValues<'py> {
    Singles(PyReadonlyArray1<'py, f32>),
    Floats(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Strings(Vec<Option<String>>),
}

fn convert_error(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[expect(unsafe_code, reason = "the stream arrives as a pointer")]
fn import_stream(producer: &Bound<PyAny>) -> PyResult<ArrayStreamReader> {
    let capsule = producer.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(CAPSULE_NAME))?;
    // SAFETY: a capsule of this name holds a valid stream, which its consumer is to move out.
    unsafe { ArrayStreamReader::from_raw(stream.cast().as_ptr()) }.map_err(convert_error)
}

#[pymethods]
impl ArrowTable {
    /// Imports a stream's batches without copying them. A stream of one column is named `features`.
    #[new]
    fn new(py: Python, producer: &Bound<PyAny>) -> PyResult<Self> {
        let mut reader = import_stream(producer)?;
        let field = reader.field();
        let schema = Arc::new(match field.data_type() {
            DataType::Struct(fields) => {
                Schema::new(fields.clone()).with_metadata(field.metadata().clone())
            }
            other => Schema::new(vec![Field::new("features", other.clone(), true)]),
        });
        let mut batches = Vec::new();
        while let Some(array) = py.detach(|| reader.next()).transpose().map_err(convert_error)? {
            py.check_signals()?;
            let options = RecordBatchOptions::new().with_row_count(Some(array.len()));
            let columns = match array.as_struct_opt() {
                Some(rows) => rows.flatten().1,
                None => vec![array],
            };
            let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options);
            batches.push(batch.map_err(convert_error)?);
        }
        Ok(Self { schema, batches })
    }

    /// Copies named columns of equal length into one record batch.
    #[staticmethod]
    fn from_columns(columns: Vec<(String, ColumnValues)>) -> PyResult<Self> {
        let to_array = |values| -> ArrayRef {
            match values {
                ColumnValues::Singles(values) => {
                    Arc::new(Float32Array::from(values.as_array().to_vec()))
                }
                ColumnValues::Floats(values) => {
                    Arc::new(Float64Array::from(values.as_array().to_vec()))
                }
                ColumnValues::Integers(values) => {
                    Arc::new(Int64Array::from(values.as_array().to_vec()))
                }
                ColumnValues::Strings(values) => Arc::new(LargeStringArray::from(values)),
            }
        };
        let columns = columns.into_iter().map(|(name, values)| (name, to_array(values)));
        let batch = RecordBatch::try_from_iter(columns).map_err(convert_error)?;
        Ok(Self { schema: batch.schema(), batches: vec![batch] })
    }

    /// Ignores `requested_schema`, as the protocol allows.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, Arc::clone(&self.schema));
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE_NAME)
    }

    /// Each column's name, and whether its type is nested.
    #[getter]
    fn columns(&self) -> Vec<(String, bool)> {
        let fields = self.schema.fields().iter();
        fields.map(|field| (field.name().clone(), field.data_type().is_nested())).collect()
    }

    /// Returns the features that `options` select. Without `allows_encodings`, none is a category or a time.
    #[pyo3(signature = (options, allows_encodings = false))]
    fn select_features(
        &self,
        py: Python,
        options: &Keywords,
        allows_encodings: bool,
    ) -> PyResult<Vec<PyFeature>> {
        let options = keywords::parse_options(options)?;
        threads::run_in_pool(py, 1, |_| {
            let create_job = if allows_encodings { Job::new } else { Job::of_numbers };
            Ok(arrays::export_features(create_job(&self.to_source()?, &options)?.features()))
        })
    }

    /// Returns an array of shape (row_count, feature_count), of `f32` if that is lossless, or a CSR
    /// array if the features are wide sparse vectors.
    fn read_features(
        &self,
        py: Python,
        features: Vec<PyFeature>,
        thread_count: usize,
    ) -> PyResult<Py<PyAny>> {
        let features = arrays::import_features(features);
        let (mut f32_values, mut f64_values) = (Vec::new(), Vec::new());
        let mut sparse_rows = RowBuffer::new(Feature::count_values(&features));
        threads::run_in_pool(py, thread_count, |_| {
            self.scan_features(&features, |rows| {
                match rows.values() {
                    _ if rows.is_sparse() => sparse_rows.push(rows)?,
                    Values::F32(values) => f32_values.extend_from_slice(values),
                    Values::F64(values) => f64_values.extend_from_slice(values),
                }
                Ok(())
            })
        })?;
        match f32_values.is_empty() {
            _ if sparse_rows.rows().is_sparse() => arrays::to_csr_array(py, sparse_rows.rows()),
            true => arrays::into_array(py, f64_values, Feature::count_values(&features)),
            false => arrays::into_array(py, f32_values, Feature::count_values(&features)),
        }
    }
}

impl ArrowTable {
    pub fn to_source(&self) -> Result<Source> {
        Ok(Source::from_batches(Arc::clone(&self.schema), self.batches.clone())?)
    }

    /// Calls `visit` with the `features` of each chunk of rows, in order.
    pub fn scan_features(
        &self,
        features: &[Feature],
        mut visit: impl FnMut(Rows) -> isofold_batch::Result<()> + Send,
    ) -> Result<()> {
        let (source, options) =
            (self.to_source()?, Options { keep: Some(Vec::new()), ..Options::default() });
        let job = Job::with_features(&source, features, &options)?;
        job.scan(Metric::default(), |chunk| visit(chunk.features.rows()))
            .map_err(BindingError::from)
    }
}

impl isofold_view::ColumnSource for ArrowTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn scan(
        &self,
        columns: &[usize],
        visit: &mut (dyn FnMut(&[ArrayRef]) -> isofold_view::Result<()> + Send),
    ) -> isofold_view::Result<()> {
        self.batches.iter().try_for_each(|batch| batch.scan(columns, visit))
    }
}
