//! File formats and their extensions.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

/// A format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Parquet, compressed with Snappy.
    Parquet,
    /// Comma-separated text.
    Csv,
    /// Tab-separated text.
    Tsv,
    /// An Arrow IPC file, also called Feather.
    Arrow,
    /// An Arrow IPC stream.
    ArrowStream,
}

/// The first extension of each format is its name.
const EXTENSIONS: [(&str, Format); 10] = [
    ("parquet", Format::Parquet),
    ("parq", Format::Parquet),
    ("pq", Format::Parquet),
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("tab", Format::Tsv),
    ("arrow", Format::Arrow),
    ("feather", Format::Arrow),
    ("ipc", Format::Arrow),
    ("arrows", Format::ArrowStream),
];

impl Format {
    /// Returns the format that the extension of `path` names.
    pub fn from_path(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok()
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let entry = EXTENSIONS.iter().find(|(extension, _)| text.eq_ignore_ascii_case(extension));
        entry.map(|&(_, format)| format).ok_or("expected parquet, csv, tsv, arrow or arrows")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let entry = EXTENSIONS.iter().find(|(_, format)| format == self);
        formatter.write_str(entry.ok_or(fmt::Error)?.0)
    }
}
