//! Error types. They name no option: each interface adds its own.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use arrow_schema::ArrowError;
use isofold_engine::Error as EngineError;
use parquet::errors::ParquetError;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} changed while it was being read", path.display())]
    Changed { path: PathBuf },
    #[error("{}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
    /// Setting `option` may make the file readable.
    #[error("{}: {reason}", path.display())]
    Text { path: PathBuf, reason: String, option: TextOption },
    #[error("the option `{option}` does not apply to {}, which is {format}", path.display())]
    InapplicableOption { path: PathBuf, option: TextOption, format: String },
    #[error("{location}, column `{column}`: {cause}")]
    Cell { location: Location, column: String, cause: CellError },
    #[error("coordinates of about {size:.0e} are beyond the range of float32")]
    Range { size: f64 },
    #[error("column `{column}` {difference}")]
    Mismatch { column: String, difference: String },
    #[error("{} has no column `{name}`; it has {available}", path.display())]
    NoColumn { path: PathBuf, name: String, available: String },
    #[error("{} lacks the model's feature `{name}`; it has {available}", path.display())]
    NoFeature { path: PathBuf, name: String, available: String },
    #[error("{} has no numeric column to use as a feature among {available}", path.display())]
    NoFeatures { path: PathBuf, available: String },
    #[error("{} has several vector columns: {names}", path.display())]
    SeveralVectors { path: PathBuf, names: String },
    #[error(
        "{:.1}% of the features' variance is in `{}`, so the embedding would ignore the other columns",
        fraction * 100.0,
        columns.join("`, `")
    )]
    Dominant { columns: Vec<String>, fraction: f64 },
    #[error(
        "{} seems to be a distance matrix: it is square and symmetric, with a zero diagonal",
        path.display()
    )]
    DistanceMatrix { path: PathBuf },
    #[error("the input already has a column called `{name}`")]
    DuplicateColumn { name: String },
    #[error("the input already has a column called `{name}`, as a feature of the model is")]
    DuplicateFeature { name: String },
    #[error(
        "{file_count} output file(s), such as {}, come from inputs that no longer exist, and newer \
         outputs may hold the same rows, as they do after a compaction",
        path.display()
    )]
    DuplicateRows { path: PathBuf, file_count: usize },
    #[error("cannot tell from its name which format {} should have", path.display())]
    Extension { path: PathBuf },
    #[error("column `{column}` gives no sample rate: it needs increasing times in a known unit")]
    SampleRate { column: String },
    #[error("the input has {actual} window(s) of {length} readings, and a fit needs at least 2")]
    TooFewWindows { length: usize, actual: usize },
    #[error(
        "drift exceeds the limit of {}%, so nothing was written: {description}",
        (100.0 * max_fraction) as f32
    )]
    Drift { max_fraction: f64, description: String },
    #[error("the drift limit cannot be checked, because {reason}")]
    UnmeasuredDrift { reason: String },
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

/// The origin of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The contents of an input.
    Data,
    /// The options.
    Usage,
    /// The file system.
    Io,
}

impl Error {
    /// The origin of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Io { .. } | Self::Changed { .. } | Self::Engine(EngineError::Io(_)) => {
                ErrorKind::Io
            }
            Self::NoColumn { .. }
            | Self::SeveralVectors { .. }
            | Self::DuplicateColumn { .. }
            | Self::DuplicateFeature { .. }
            | Self::DuplicateRows { .. }
            | Self::Extension { .. }
            | Self::InapplicableOption { .. }
            | Self::SampleRate { .. }
            | Self::Usage(_)
            | Self::Engine(EngineError::InvalidParam { .. } | EngineError::Memory { .. }) => {
                ErrorKind::Usage
            }
            _ => ErrorKind::Data,
        }
    }

    /// Whether the reader of an output closed the pipe early, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}

/// A field of `ReadOptions` that applies to text files. It is displayed as the field's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is named after its field")]
pub enum TextOption {
    Header,
    Delimiter,
    Quote,
    Decimal,
    SkipRows,
    Encoding,
}

impl fmt::Display for TextOption {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Header => "header",
            Self::Delimiter => "delimiter",
            Self::Quote => "quote",
            Self::Decimal => "decimal",
            Self::SkipRows => "skip_rows",
            Self::Encoding => "encoding",
        })
    }
}

/// A row of an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file.
    pub path: PathBuf,
    /// The row within the file, from 0.
    pub row: u64,
    /// The line on which the row starts, from 1, if the file is text.
    pub line: Option<u64>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, row {}", self.path.display(), self.row + 1)?;
        match self.line {
            Some(line) => write!(f, " (line {line})"),
            None => f.write_str(" (counting from 1)"),
        }
    }
}

/// Why a cell is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum CellError {
    #[error("the value is missing (null, blank or NaN)")]
    Missing,
    #[error("the value is infinite")]
    Infinite,
    #[error("the value is beyond ±1e150, so the variance of its window would overflow")]
    Overflow,
    #[error("the row is all zeros, so it has no direction for the cosine metric")]
    Zero,
    #[error("the row is constant, so it has no correlation with another row")]
    Constant,
    #[error("{0:?} is not a number")]
    Text(String),
    #[error(
        "{0:?} is not an ISO 8601 date or timestamp, such as 2024-01-31 or 2024-01-31T12:00:00"
    )]
    Time(String),
    #[error("{0:?} has a thousands separator, or another decimal separator than the file")]
    Separator(String),
    #[error("{0:?} cannot be stored exactly in the type that the column has over all files")]
    Inexact(String),
    #[error("NumPy or PyTorch elided the vector's values with `...` when it was saved as text")]
    Elided,
    #[error("the vector has {actual} numbers instead of {expected}")]
    Length { expected: usize, actual: usize },
    #[error("the sparse vector's indices do not fit its size and values")]
    Sparse,
    #[error("the distance is blank, NaN or infinite")]
    Unknown,
    #[error("the distance {0}")]
    Distance(String),
}

/// The cause of an I/O error that an object store raised.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct RequestError(pub String);

/// An error inside one file, raised by code that does not know the file's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error(transparent)]
    Io(io::Error),
    #[error("{0}")]
    Content(String),
    #[error("{reason}")]
    Text { reason: String, option: TextOption },
    #[error("the option `{option}` does not apply to {format}")]
    InapplicableOption { option: TextOption, format: String },
    /// An error or a panic from a decoder.
    #[error("the file is damaged or unsupported: {0}")]
    Damaged(String),
    /// `row` counts within the batch being read.
    #[error("{cause}")]
    Cell { row: usize, line: Option<u64>, column: String, cause: CellError },
}

impl FileError {
    pub fn cell(row: usize, column: &str, cause: CellError) -> Self {
        Self::Cell { row, line: None, column: column.into(), cause }
    }

    /// Adds the file's `path`. `first_row` is the index in the file of the batch's first row.
    pub fn add_context(self, path: &Path, first_row: u64) -> Error {
        let path = path.to_owned();
        match self {
            Self::Io(source) => Error::Io { path, source },
            Self::Text { reason, option } => Error::Text { path, reason, option },
            Self::InapplicableOption { option, format } => {
                Error::InapplicableOption { path, option, format }
            }
            Self::Content(_) | Self::Damaged(_) => Error::File { path, reason: self.to_string() },
            Self::Cell { row, line, column, cause } => {
                let location = Location { path, row: first_row + row as u64, line };
                Error::Cell { location, column, cause }
            }
        }
    }

    /// An error in a text file that setting `option` may cure.
    pub fn text(option: TextOption, reason: String) -> Self {
        Self::Text { reason, option }
    }

    /// An error for data after the end of the file's first table.
    pub fn concatenated(reason: &str) -> Self {
        Self::Content(format!("{reason}; if files were concatenated, give each as its own input"))
    }

    pub fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<io::Error> for FileError {
    /// Decompressors report bad data as I/O errors too, but with no code from the system.
    fn from(error: io::Error) -> Self {
        let is_request = error.get_ref().is_some_and(|cause| cause.is::<RequestError>());
        if is_request || error.raw_os_error().is_some() {
            Self::Io(error)
        } else {
            Self::damaged(error)
        }
    }
}

impl From<ArrowError> for FileError {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            ArrowError::ParquetError(cause) => Self::damaged(cause),
            other => Self::damaged(other),
        }
    }
}

impl From<ParquetError> for FileError {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => {
                cause.downcast::<io::Error>().map_or_else(Self::damaged, |error| (*error).into())
            }
            other => Self::damaged(other),
        }
    }
}
