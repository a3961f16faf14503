//! Parses keyword arguments into parameters and options. `None` selects the default.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::LazyLock;

use isofold_batch::{Missing, Options, ReadOptions};
use isofold_engine::mapper::{MapperParams, ValidMapperParams};
use isofold_engine::{DEFAULT_MEMORY, Neighborhood, Params, Precision, ValidParams};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::BindingError;

pub type Keywords<'py> = Bound<'py, PyDict>;

/// Returns the machine's memory in bytes, or the container's limit if that is lower.
#[pyfunction]
pub fn get_memory_limit() -> u64 {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let Ok(mut system) = sysinfo::System::new() else { return DEFAULT_MEMORY };
        system.refresh_memory();
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    *LIMIT
}

/// Returns the maximum size of the training set for the parameters in `keywords`.
#[pyfunction]
pub fn get_sample_size(keywords: &Keywords) -> PyResult<usize> {
    Ok(parse_params(keywords)?.sample_size())
}

/// Parses and validates the parameters of a fit.
pub fn parse_params(keywords: &Keywords) -> PyResult<ValidParams> {
    let mut params = Params::default();
    visit_keywords(keywords, |name, value| {
        match name {
            "method" => params.method = parse_value(value)?,
            "n_components" => params.dims = value.extract()?,
            "metric" => params.metric = parse_value(value)?,
            "n_neighbors" | "radius" if params.neighborhood.is_some() => {
                return Err(PyValueError::new_err("pass n_neighbors or radius, not both"));
            }
            "n_neighbors" => params.neighborhood = Some(parse_value(value)?),
            "radius" => params.neighborhood = Some(Neighborhood::Radius(value.extract()?)),
            "graph" => params.graph = Some(parse_value(value)?),
            "sample" => params.sample = Some(parse_value(value)?),
            "landmarks" => params.landmarks = Some(parse_value(value)?),
            "max_iter" => params.max_iterations = Some(value.extract()?),
            "min_relative_change" => params.min_relative_change = Some(value.extract()?),
            "nonmetric" => params.nonmetric = value.extract()?,
            "standardize" => params.standardize = value.extract()?,
            "keep_outliers" => params.keep_outliers = value.extract()?,
            "random_state" => params.seed = value.extract()?,
            "memory" => params.memory = value.extract()?,
            "assess" => params.assess = value.extract()?,
            "double" if value.extract()? => params.precision = Precision::Double,
            "double" => params.precision = Precision::Single,
            "floyd_warshall" => params.solver.floyd_warshall = value.extract()?,
            "tol" => params.solver.tolerance = value.extract()?,
            "max_products" => params.solver.max_products = Some(value.extract()?),
            _ => return Err(create_unexpected_keyword_error()),
        }
        Ok(())
    })?;
    Ok(params.check().map_err(BindingError::from)?)
}

/// Parses and validates the parameters of a Mapper graph.
pub fn parse_mapper_params(keywords: &Keywords) -> PyResult<ValidMapperParams> {
    let mut params = MapperParams { memory: get_memory_limit(), ..MapperParams::default() };
    visit_keywords(keywords, |name, value| {
        match name {
            "lens" => {
                params.lenses =
                    value.try_iter()?.map(|lens| parse_value(&lens?)).collect::<PyResult<_>>()?;
            }
            "lens_radius" => params.lens_radius = Some(value.extract()?),
            "bins" => {
                params.bins = value.extract().or_else(|_| value.extract().map(|n| vec![n]))?
            }
            "overlap" => {
                params.overlap = value.extract().or_else(|_| value.extract().map(|x| vec![x]))?;
            }
            "eps" => params.eps = Some(value.extract()?),
            "min_samples" => params.min_samples = Some(value.extract()?),
            "spacing" => params.spacing = parse_value(value)?,
            "clusters" => params.clusters = parse_value(value)?,
            "metric" => params.metric = parse_value(value)?,
            "standardize" => params.standardize = value.extract()?,
            "sample" => params.sample = Some(parse_value(value)?),
            "random_state" => params.seed = value.extract()?,
            _ => return Err(create_unexpected_keyword_error()),
        }
        Ok(())
    })?;
    Ok(params.check().map_err(BindingError::from)?)
}

/// Parses the options that select input and output columns.
pub fn parse_options(keywords: &Keywords) -> PyResult<Options> {
    let mut options = Options::default();
    visit_keywords(keywords, |name, value| {
        match name {
            "features" => options.features = parse_names(value)?,
            "exclude" => options.exclude = parse_names(value)?,
            "keep" => options.keep = Some(parse_names(value)?),
            "missing" if value.eq("error")? => options.missing = Missing::Error,
            "missing" if value.eq("skip")? => options.missing = Missing::Skip,
            "missing" if value.eq("impute")? => options.missing = Missing::Impute,
            "missing" => {
                return Err(PyValueError::new_err(r#"expected "error", "skip" or "impute""#));
            }
            "distance" => options.distance = value.extract()?,
            "predict" => options.predict = value.extract()?,
            "anomaly" => options.anomaly = value.extract()?,
            "max_drift" => options.max_drift = Some(value.extract()?),
            "label" => options.label = Some(value.extract()?),
            "window" => options.window = Some(value.extract()?),
            "hop" => options.hop = Some(value.extract()?),
            "sample_rate" => options.sample_rate = Some(value.extract()?),
            "time_column" => options.time_column = Some(value.extract()?),
            "group_by" => options.group_by = Some(parse_names(value)?),
            "escape_formulas" => options.escape_formulas = value.extract()?,
            "prune" => options.prune = Some(value.extract()?),
            "prefix" => options.prefix = Some(value.extract()?),
            "memory" => options.memory = value.extract()?,
            _ => return Err(create_unexpected_keyword_error()),
        }
        Ok(())
    })?;
    Ok(options)
}

/// Parses the options that override the inferred dialect of text files.
pub fn parse_read_options(keywords: &Keywords) -> PyResult<ReadOptions> {
    let mut options = ReadOptions::default();
    visit_keywords(keywords, |name, value| {
        match name {
            "header" => options.header = Some(value.extract()?),
            "delimiter" => options.delimiter = Some(parse_value(value)?),
            "quote" => options.quote = Some(parse_value(value)?),
            "decimal" => options.decimal = Some(parse_value(value)?),
            "skip_rows" => options.skip_rows = Some(value.extract()?),
            "encoding" => options.encoding = Some(parse_value(value)?),
            _ => return Err(create_unexpected_keyword_error()),
        }
        Ok(())
    })?;
    Ok(options)
}

/// Calls `visit` with each keyword whose value is not `None`, and prefixes errors with `name=value`.
fn visit_keywords(
    keywords: &Keywords,
    mut visit: impl FnMut(&str, &Bound<PyAny>) -> PyResult<()>,
) -> PyResult<()> {
    let py = keywords.py();
    for (name, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        visit(&name.extract::<String>()?, &value).map_err(|error| {
            let message = format!("{name}={value:?}: {}", error.value(py));
            match error.is_instance_of::<PyTypeError>(py) {
                true => PyTypeError::new_err(message),
                false => PyValueError::new_err(message),
            }
        })?;
    }
    Ok(())
}

fn create_unexpected_keyword_error() -> PyErr {
    PyTypeError::new_err("unexpected keyword argument")
}

/// Parses `str(value)` with the command's syntax.
fn parse_value<T: FromStr<Err: Display>>(value: &Bound<PyAny>) -> PyResult<T> {
    value.to_string().parse().map_err(|error: T::Err| PyValueError::new_err(error.to_string()))
}

/// Accepts one column name or an iterable of names.
fn parse_names(value: &Bound<PyAny>) -> PyResult<Vec<String>> {
    match value.is_instance_of::<PyString>() {
        true => Ok(vec![value.extract()?]),
        false => value.try_iter()?.map(|name| name?.extract()).collect(),
    }
}
