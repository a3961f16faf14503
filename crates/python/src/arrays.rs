//! Conversions between NumPy arrays and the engine's rows and features.

use isofold_engine::{Feature, Rows};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::error::BindingError;

/// A borrowed array or CSR matrix of shape (row_count, column_count).
pub enum Matrix<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    SparseF64(CsrMatrix<'py, f64>),
    SparseF32(CsrMatrix<'py, f32>),
}

// A derived extraction formats an error for each variant that it rejects, which takes longer than
// transforming a row.
impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = object.cast::<PyArray2<f32>>() {
            return Ok(Self::F32(array.try_readonly()?));
        }
        if let Ok(array) = object.cast::<PyArray2<f64>>() {
            return Ok(Self::F64(array.try_readonly()?));
        }
        let matrix = object
            .extract()
            .map(Self::SparseF64)
            .or_else(|_| object.extract().map(Self::SparseF32));
        matrix.map_err(|_| {
            PyTypeError::new_err("expected a 2-D array or a CSR matrix of float32 or float64")
        })
    }
}

/// The attributes of SciPy's CSR matrices.
#[derive(FromPyObject)]
pub struct CsrMatrix<'py, T: Element> {
    data: PyReadonlyArray1<'py, T>,
    #[pyo3(from_py_with = read_indices)]
    indices: Vec<u32>,
    #[pyo3(from_py_with = read_indices)]
    indptr: Vec<usize>,
    shape: (usize, usize),
}

/// Copies an array of either of SciPy's index types.
fn read_indices<I: TryFrom<i64>>(array: &Bound<'_, PyAny>) -> PyResult<Vec<I>> {
    let convert = |index: i64| I::try_from(index).ok();
    let indices: Option<_> = match array.extract::<PyReadonlyArray1<i32>>() {
        Ok(array) => array.as_array().iter().map(|&index| convert(index.into())).collect(),
        Err(_) => {
            let array = array.extract::<PyReadonlyArray1<i64>>()?;
            array.as_array().iter().copied().map(convert).collect()
        }
    };
    indices.ok_or_else(|| PyValueError::new_err("an index of the sparse matrix is out of range"))
}

/// Copies sparse `rows` to a `scipy.sparse.csr_array`.
pub fn to_csr_array(py: Python, rows: Rows) -> PyResult<Py<PyAny>> {
    let (mut offsets, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for row in 0..rows.len() {
        entries.extend(rows.iter_entries(row).map(|(column, value)| (column as i64, value)));
        offsets.push(entries.0.len() as i64);
    }
    let [columns, offsets] = [entries.0, offsets].map(|indices| PyArray1::from_vec(py, indices));
    let arguments =
        ((PyArray1::from_vec(py, entries.1), columns, offsets), (rows.len(), rows.width()));
    Ok(py.import("scipy.sparse")?.call_method1("csr_array", arguments)?.unbind())
}

impl Matrix<'_> {
    /// Views the array as rows, without copying it.
    ///
    /// # Errors
    /// `ValueError` if the array is not C-contiguous, has no columns, or is a malformed CSR matrix.
    pub fn as_rows(&self) -> PyResult<Rows<'_>> {
        let rows = match self {
            Self::F64(array) if array.is_c_contiguous() => {
                Rows::new(array.as_slice()?, array.shape()[1])
            }
            Self::F32(array) if array.is_c_contiguous() => {
                Rows::new(array.as_slice()?, array.shape()[1])
            }
            Self::SparseF64(CsrMatrix { data, indices, indptr, shape }) => {
                Rows::new_sparse(indptr, indices, data.as_slice()?, shape.1)
            }
            Self::SparseF32(CsrMatrix { data, indices, indptr, shape }) => {
                Rows::new_sparse(indptr, indices, data.as_slice()?, shape.1)
            }
            _ => return Err(PyValueError::new_err("the array must be C-contiguous")),
        };
        Ok(rows.map_err(BindingError::from)?)
    }
}

/// Moves row-major `values` into an array of shape (row_count, `column_count`).
pub fn into_array<T: Element>(
    py: Python,
    values: Vec<T>,
    column_count: usize,
) -> PyResult<Py<PyAny>> {
    let shape = [values.len().checked_div(column_count).unwrap_or_default(), column_count];
    Ok(PyArray1::from_vec(py, values).reshape(shape)?.into_any().unbind())
}

/// The Python form of a [`Feature`]: its name, and its length if it is a vector.
pub type PyFeature = (String, Option<usize>);

pub fn import_features(features: Vec<PyFeature>) -> Vec<Feature> {
    features.into_iter().map(|(name, length)| Feature::new(name, length)).collect()
}

pub fn export_features(features: &[Feature]) -> Vec<PyFeature> {
    features.iter().map(|feature| (feature.name.clone(), feature.length)).collect()
}
