//! Detects Delta, Iceberg and Hudi tables. Only their logs say which files and rows are live, so
//! reading their Parquet files as a directory would include deleted and superseded rows.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::path::resolve_path;
use super::remote::client::{ListScope, Request};
use super::remote::url::is_remote;
use super::stored_file::{StoredFile, request_children, request_listing};
use crate::error::{Error, Result};

pub(crate) const DELTA_LOG: &str = "_delta_log";
const HUDI_METADATA: &str = ".hoodie";
const ICEBERG_METADATA: &str = "metadata";
const ICEBERG_SUFFIX: &str = ".metadata.json";

#[derive(Clone, Copy, PartialEq, Eq)]
enum TableFormat {
    Delta,
    Hudi,
    Iceberg,
}

/// Examines each directory once, however many inputs are below it.
#[derive(Default)]
pub(super) struct TableDetector {
    /// Directories that are not tables, and are not inside one.
    examined: HashSet<PathBuf>,
    /// Prefixes whose objects have all been listed.
    listed_prefixes: HashSet<PathBuf>,
    /// The only directories below `listed_prefixes` that may be tables.
    candidates: HashSet<PathBuf>,
}

impl TableDetector {
    /// Records all `files` below the URL `prefix`, so that its directories cost no requests.
    pub fn add_listing(&mut self, prefix: &Path, files: &[StoredFile]) {
        self.listed_prefixes.insert(resolve_path(prefix));
        for file in files {
            let is_iceberg = file.path.to_string_lossy().contains(ICEBERG_SUFFIX);
            let is_metadata = |path: &&Path| {
                path.ends_with(DELTA_LOG)
                    || path.ends_with(HUDI_METADATA)
                    || (is_iceberg && path.ends_with(ICEBERG_METADATA))
            };
            let roots = file.path.ancestors().filter(is_metadata).filter_map(Path::parent);
            self.candidates.extend(roots.map(resolve_path));
        }
    }

    /// Fails, naming the table and its format, if `directory` is a table or is inside one.
    pub fn reject_table(&mut self, directory: &Path) -> Result<()> {
        if self.examined.contains(directory) {
            return Ok(());
        }
        let (is_url, mut requests) = (is_remote(directory), Vec::new());
        let resolved = match is_url {
            true => resolve_path(directory),
            false => resolve_path(&Path::new(".").join(directory)),
        };
        for ancestor in resolved.ancestors().take_while(|path| is_remote(path) == is_url) {
            if !self.examined.insert(ancestor.into()) {
                break;
            }
            let is_listed = ancestor.ancestors().any(|path| self.listed_prefixes.contains(path));
            if !is_listed || self.candidates.contains(ancestor) {
                requests.push((ancestor, request_format(ancestor)));
            }
        }
        for (path, request) in requests {
            if let Some(format) = request().map_err(Error::io(path))? {
                return Err(Error::File { path: path.into(), reason: describe_rejection(format) });
            }
        }
        self.examined.insert(directory.into());
        Ok(())
    }
}

pub(super) fn is_delta_table(directory: &Path) -> Result<bool> {
    request_has_directory(&directory.join(DELTA_LOG))().map_err(Error::io(directory))
}

fn describe_rejection(format: TableFormat) -> String {
    let name = match format {
        TableFormat::Delta => {
            return "this is a Delta Lake table, whose files hold deleted rows too; give its root \
                    directory as the input, so that it is read through its log"
                .into();
        }
        TableFormat::Hudi => "Hudi",
        TableFormat::Iceberg => "Iceberg",
    };
    format!(
        "{name} tables are not supported, since their files hold deleted rows too; export the \
         table to a plain Parquet directory"
    )
}

fn request_format(directory: &Path) -> Request<Option<TableFormat>> {
    let is_delta = request_has_directory(&directory.join(DELTA_LOG));
    let is_hudi = request_has_directory(&directory.join(HUDI_METADATA));
    let (metadata, is_url) =
        (request_children(&directory.join(ICEBERG_METADATA)), is_remote(directory));
    Box::new(move || {
        let paths = match metadata() {
            Err(_) if !is_url => Vec::new(),
            result => ignore_denial(result)?,
        };
        let has_file = |suffix: &str| {
            let mut names = paths.iter().filter_map(|path| path.file_name());
            names.any(|name| name.to_string_lossy().contains(suffix))
        };
        Ok(if is_delta()? {
            Some(TableFormat::Delta)
        } else if is_hudi()? {
            Some(TableFormat::Hudi)
        } else {
            // `metadata` is a common name, so Iceberg needs both its table metadata and a manifest.
            (has_file(ICEBERG_SUFFIX) && has_file(".avro")).then_some(TableFormat::Iceberg)
        })
    })
}

fn request_has_directory(path: &Path) -> Request<bool> {
    if !is_remote(path) {
        let is_directory = path.is_dir();
        return Box::new(move || Ok(is_directory));
    }
    // The first object may be the directory's own marker.
    let request = request_listing(path, ListScope::Descendants { max_count: 2 });
    Box::new(|| Ok(!ignore_denial(request())?.is_empty()))
}

/// Credentials are often limited to one prefix, and cannot list those above it.
fn ignore_denial<T>(listing: io::Result<Vec<T>>) -> io::Result<Vec<T>> {
    match listing {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(Vec::new()),
        result => result,
    }
}
