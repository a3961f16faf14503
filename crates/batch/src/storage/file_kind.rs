//! Decides which files of a directory hold rows.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::input_file::InputFile;
use super::stored_file::StoredFile;
use crate::format::Format;
use crate::schema::Partitions;

/// Formats that are read but not written.
const INPUT_EXTENSIONS: &[&str] = &["npy", "npz", "txt", "jsonl", "ndjson", "vec", "dist"];
const COMPRESSION_EXTENSIONS: &[&str] = &["gz", "zst"];
/// Documents, plots, checksums, scripts, settings and models.
const AUXILIARY_EXTENSIONS: &[&str] = &[
    "md", "rst", "pdf", "html", "htm", "cff", "bib", "png", "jpg", "jpeg", "gif", "svg", "crc",
    "md5", "sha1", "sha256", "py", "pyc", "ipynb", "r", "sh", "yaml", "yml", "toml", "ini",
    "isofold",
];
/// Auxiliary with no extension or with `.txt`. `license.csv` is data.
const DOCUMENT_STEMS: &[&str] =
    &["readme", "license", "licence", "copying", "notice", "changelog", "requirements"];
/// Written beside the data by Windows and by Hugging Face's `save_to_disk`.
const AUXILIARY_NAMES: &[&str] =
    &["thumbs.db", "dataset_info.json", "dataset_dict.json", "state.json"];
/// Directories of Spark, Delta Lake, Python and macOS archives, whose files are not a table's rows.
const BOOKKEEPING_DIRECTORIES: &[&str] = &[
    "_temporary",
    "_spark_metadata",
    "_delta_log",
    "_symlink_format_manifest",
    "__pycache__",
    "__MACOSX",
];
/// Covers the magic numbers of Parquet and of a model.
const MAGIC_BYTES: u64 = 16;
/// A larger JSON file is not a report.
const MAX_REPORT_BYTES: u64 = 1 << 20;
const MODEL_MAGIC: &[u8] = b"ISOFOLD\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    Data,
    /// Known to hold no rows.
    Auxiliary,
    /// May hold rows, so it must not be skipped silently.
    Unknown,
}

impl FileKind {
    pub fn from_name(path: &Path) -> Self {
        let is_plain_text = path.extension().is_none() || is_one_of(path.extension(), &["txt"]);
        if (is_plain_text && is_one_of(path.file_stem(), DOCUMENT_STEMS))
            || is_one_of(path.extension(), AUXILIARY_EXTENSIONS)
            || is_one_of(path.file_name(), AUXILIARY_NAMES)
        {
            return Self::Auxiliary;
        }
        let inner = remove_compression_extension(path);
        if Format::from_path(&inner).is_some() || is_one_of(inner.extension(), INPUT_EXTENSIONS) {
            Self::Data
        } else {
            Self::Unknown
        }
    }

    /// As [`FileKind::from_name`], but reads the start of a file whose name does not decide.
    pub fn detect(file: &StoredFile) -> Self {
        let (path, kind) = (&file.path, Self::from_name(&file.path));
        match file.version {
            _ if kind != Self::Unknown => return kind,
            Some(version) if version.size_bytes == 0 => return Self::Auxiliary,
            // A request for each such object would make listing slow. It is checked when opened.
            Some(_) if path.extension().is_none() => return Self::Data,
            None if !path.is_file() => return kind,
            _ => {}
        }
        let length =
            if is_one_of(path.extension(), &["json"]) { MAX_REPORT_BYTES } else { MAGIC_BYTES };
        let mut head = Vec::new();
        let reader = InputFile::from_stored(file).and_then(|file| file.open());
        match reader.and_then(|reader| reader.take(length).read_to_end(&mut head)) {
            // Hive and Trino name their files without an extension.
            Ok(_) if head.starts_with(b"PAR1") && path.extension().is_none() => Self::Data,
            Ok(_) if head.is_empty() || head.starts_with(MODEL_MAGIC) || is_report(&head) => {
                Self::Auxiliary
            }
            _ => Self::Unknown,
        }
    }
}

/// Returns `path` without a final `.gz` or `.zst`.
pub(crate) fn remove_compression_extension(path: &Path) -> PathBuf {
    let is_compressed = is_one_of(path.extension(), COMPRESSION_EXTENSIONS);
    if is_compressed { path.with_extension("") } else { path.into() }
}

/// As in Spark: `.crc` files, `_SUCCESS` and `_temporary/`, but not a partition such as `_day=1`.
pub(super) fn is_hidden(name: &OsStr) -> bool {
    let text = name.to_string_lossy();
    text.starts_with('.') || (text.starts_with('_') && !Partitions::is_key(name))
}

/// Whether a hidden `name` may be a user's file or directory, and not a program's bookkeeping.
pub(super) fn may_hide_data(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"_") && !is_one_of(Some(name), BOOKKEEPING_DIRECTORIES)
}

fn is_one_of(name: Option<&OsStr>, candidates: &[&str]) -> bool {
    name.is_some_and(|name| candidates.iter().any(|candidate| name.eq_ignore_ascii_case(candidate)))
}

/// Whether `json` is the report of a fit.
fn is_report(json: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(json).is_ok_and(|report| {
        report["repairs"].is_array() && report.get("residual_variance").is_some()
    })
}
