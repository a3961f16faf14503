//! Converts errors to built-in Python exceptions whose messages name the relevant argument.

use isofold_batch::{CellError, Error, TextOption};
use isofold_engine::{Error as EngineError, Feature, ParamName};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub type Result<T> = std::result::Result<T, BindingError>;

/// An error of the engine, batch or view crate.
pub enum BindingError {
    Batch(Error),
    View(isofold_view::Error),
}

impl From<Error> for BindingError {
    fn from(error: Error) -> Self {
        Self::Batch(error)
    }
}

impl From<EngineError> for BindingError {
    fn from(error: EngineError) -> Self {
        Self::Batch(error.into())
    }
}

impl From<isofold_view::Error> for BindingError {
    fn from(error: isofold_view::Error) -> Self {
        match error {
            isofold_view::Error::Engine(error) => error.into(),
            other => Self::View(other),
        }
    }
}

impl From<BindingError> for PyErr {
    fn from(error: BindingError) -> Self {
        let error = match error {
            BindingError::Batch(error) => error,
            BindingError::View(error) => return PyValueError::new_err(error.to_string()),
        };
        let message = format_message(&error);
        match error {
            // Given an errno, Python selects the subclass, such as `FileNotFoundError`.
            Error::Io { path, source } if let Some(errno) = source.raw_os_error() => {
                let cause = source.to_string().replace(&format!(" (os error {errno})"), "");
                PyOSError::new_err((errno, cause, path.into_os_string()))
            }
            Error::Io { source, .. } | Error::Engine(EngineError::Io(source)) => {
                std::io::Error::new(source.kind(), message).into()
            }
            Error::Changed { .. } => PyOSError::new_err(message),
            Error::Engine(EngineError::Memory { .. }) => PyMemoryError::new_err(message),
            Error::Engine(EngineError::Disconnected { .. } | EngineError::NoConvergence { .. }) => {
                PyRuntimeError::new_err(message)
            }
            _ => PyValueError::new_err(message),
        }
    }
}

fn format_message(error: &Error) -> String {
    match (error, get_hint(error)) {
        (Error::Engine(EngineError::InvalidParam { name, reason }), _) => {
            format!("{} {reason}", get_argument_name(*name))
        }
        (_, Some(hint)) => format!("{error}; {hint}"),
        (_, None) => error.to_string(),
    }
}

/// Returns the Python argument that sets `param`.
fn get_argument_name(param: ParamName) -> String {
    match param {
        ParamName::Dims => "n_components".into(),
        ParamName::Neighbors => "n_neighbors".into(),
        ParamName::MaxIterations => "max_iter".into(),
        ParamName::Start => "init".into(),
        other => other.to_string().replace('-', "_"),
    }
}

fn get_hint(error: &Error) -> Option<String> {
    Some(match error {
        Error::Cell { cause: CellError::Missing, .. } => {
            r#"pass missing="impute" or, except to an estimator, missing="skip""#.into()
        }
        Error::Engine(EngineError::NotFinite { .. }) => {
            r#"missing="impute" estimates a NaN among features"#.into()
        }
        Error::Cell {
            cause: CellError::Infinite | CellError::Zero | CellError::Constant, ..
        } => "drop such rows or, for files and Spark, pass missing=\"skip\"".into(),
        Error::Cell { cause: CellError::Text(_), column, .. } => {
            format!("correct the cell or, for files and Spark, pass exclude=[{column:?}]")
        }
        Error::Cell { cause: CellError::Separator(_), .. } => {
            get_text_hint(TextOption::Decimal).into()
        }
        Error::Cell { cause: CellError::Inexact(_), .. } => {
            "write CSV, or omit the column from keep=[...]".into()
        }
        Error::Cell { cause: CellError::Elided, .. } => {
            "save the vectors as lists, with .tolist()".into()
        }
        Error::Cell { cause: CellError::Unknown, .. } => {
            r#"method="mds" accepts a blank cell as an unknown distance"#.into()
        }
        Error::Text { option, .. } => get_text_hint(*option).into(),
        Error::InapplicableOption { option, .. } => format!("omit the argument {option}"),
        Error::SampleRate { .. } => {
            "end its name with _s, _ms, _us or _ns, or pass sample_rate=...".into()
        }
        Error::TooFewWindows { .. } => {
            "pass a smaller window; each file and each group has windows of its own".into()
        }
        Error::Range { .. } => "pass standardize=True, or rescale the features".into(),
        Error::NoFeature { name, .. } if *name == Feature::unnamed(1)[0].name => {
            "the model was fitted to an array; fit it to a table to use named columns".into()
        }
        Error::NoFeatures { .. } | Error::SeveralVectors { .. } | Error::Mismatch { .. } => {
            "select the columns or, for files and Spark, pass features=[...]".into()
        }
        Error::DistanceMatrix { .. } => {
            r#"pass metric="precomputed", or features=["*"] to use the columns as features"#.into()
        }
        Error::Cell { cause: CellError::Length { .. }, column, .. } => {
            format!(
                "give every vector one length or, for files and Spark, pass exclude=[{column:?}]"
            )
        }
        Error::Dominant { columns, .. } => {
            format!("pass standardize=True, exclude={columns:?} or features=[...]")
        }
        Error::DuplicateFeature { .. } => "choose the passthrough columns with keep=[...]".into(),
        Error::DuplicateRows { .. } => {
            "prune=True deletes those files, and prune=False keeps them".into()
        }
        Error::DuplicateColumn { .. } => "rename the new columns with prefix=...".into(),
        Error::Extension { .. } => "end it with .parquet, .csv, .tsv or .arrow, or with /".into(),
        Error::Engine(EngineError::Memory { suggestion: Some((name, value)), .. }) => {
            format!("try {}={value}", get_argument_name(*name))
        }
        Error::Engine(EngineError::Disconnected { .. }) => {
            "the number of connected components must be 1, so provide more distances".into()
        }
        Error::Engine(EngineError::NoConvergence { .. }) => "try a larger max_iter or tol".into(),
        _ => return None,
    })
}

/// Returns how to pass `option` against an error that it may resolve.
fn get_text_hint(option: TextOption) -> &'static str {
    match option {
        TextOption::Header => "pass header=True or header=False",
        TextOption::Delimiter => "correct the line, or pass delimiter=... or skip_rows=...",
        TextOption::Quote => {
            r#"quote="none" reads quotes as text; quote='"' lets cells span lines"#
        }
        TextOption::Decimal => r#"pass decimal="." or decimal=",""#,
        TextOption::SkipRows => "delete the line, or skip it and those above it with skip_rows=...",
        TextOption::Encoding => r#"pass the file's encoding, such as encoding="windows-1252""#,
    }
}
