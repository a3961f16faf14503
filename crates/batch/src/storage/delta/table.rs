//! Lists the live files of the latest version of a table.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use delta_kernel::scan::StatsOptions;
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::{KernelError, Snapshot};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::engine::{LogEngine, to_url};
use super::schema::convert_schema;
use crate::error::{Error, FileError, Result};
use crate::schema::Partitions;
use crate::storage::entry::Entry;
use crate::storage::path::resolve_path;
use crate::storage::remote::url::is_remote;
use crate::storage::stored_file::list_descendants;
use crate::storage::table_file::{DeletionVector, TableField, TableFile};

/// Returns an entry for each live file of the table at `root`, in order of their relative paths.
///
/// # Errors
///
/// [`Error::File`] if the log is damaged or needs a feature that is not supported, which it names.
pub(crate) fn list_table(root: &Path) -> Result<Vec<Entry>> {
    let engine = LogEngine::new(root);
    let mut entries = replay_log(root, &engine).map_err(|error| {
        let reason = format!("cannot read this Delta table: {}", describe_error(&error));
        engine.take_failure().unwrap_or(Error::File { path: root.into(), reason })
    })?;
    entries.sort_by(|first, second| first.relative_path.cmp(&second.relative_path));
    if is_remote(root) {
        // The log has no entity tags. One listing gives them for a thousand files.
        let files = list_descendants(&resolve_path(root))?.into_iter();
        let versions: HashMap<_, _> = files.map(|file| (file.path, file.version)).collect();
        for entry in &mut entries {
            entry.file.version = versions.get(&entry.file.path).copied().flatten();
        }
    }
    Ok(entries)
}

fn replay_log(root: &Path, engine: &LogEngine) -> delta_kernel::Result<Vec<Entry>> {
    let snapshot = Snapshot::builder_for(to_url(&resolve_path(root))?).build(engine)?;
    let builder = snapshot.scan_builder().with_stats(StatsOptions::none());
    let scan = builder.without_row_transforms().build()?;
    let (schema, root_url) = (Arc::new(convert_schema(&scan)), scan.table_root());
    let mut entries = Vec::new();
    for metadata in scan.scan_metadata(engine)? {
        let files = metadata?.visit_scan_files(Vec::new(), |files, file| files.push(file))?;
        for ScanFile { path, partition_values, dv_info, .. } in files {
            let path = engine.to_path(&root_url.join(&path).map_err(KernelError::from)?)?;
            let format_directory = |column: &TableField| {
                let value = partition_values.get(&column.physical_name);
                // The protocol reads an empty partition value as null, whatever its type.
                let value = value.map(String::as_str).filter(|value| !value.is_empty());
                Partitions::format_directory(column.field.name(), value)
            };
            let partition_columns = schema.columns.iter().filter(|column| column.is_partition);
            let mut relative_path: PathBuf = partition_columns.map(format_directory).collect();
            relative_path.extend(path.file_name());
            let deletions = convert_deletion_vector(dv_info, engine, root_url)?;
            entries.push(Entry {
                file: path.into(),
                relative_path,
                root: Some(root.into()),
                is_assumed_parquet: false,
                table_file: Some(TableFile { schema: schema.clone(), deletions }),
            });
        }
    }
    Ok(entries)
}

fn convert_deletion_vector(
    descriptor: DvInfo,
    engine: &LogEngine,
    root_url: &Url,
) -> delta_kernel::Result<Option<DeletionVector>> {
    let Some(row_count) = descriptor.cardinality()? else { return Ok(None) };
    let hash = xxh3_64(&serde_json::to_vec(&descriptor).map_err(KernelError::from)?);
    let (engine, root_url) = (engine.clone(), root_url.clone());
    let read_indices = move || match descriptor.get_row_indexes(&engine, &root_url) {
        Ok(indices) => Ok(indices.unwrap_or_default()),
        Err(error) => Err(match engine.take_failure() {
            Some(Error::Io { source, .. }) => FileError::Io(source),
            _ => FileError::Content(format!(
                "cannot read its deletion vector: {}",
                describe_error(&error)
            )),
        }),
    };
    Ok(Some(DeletionVector { row_count, hash, read_indices: Arc::new(read_indices) }))
}

/// With `RUST_BACKTRACE` set, the kernel's message would include a backtrace.
fn describe_error(error: &delta_kernel::Error) -> String {
    match error {
        delta_kernel::Error::Kernel(error) => error.without_backtrace().to_string(),
        other => other.to_string(),
    }
}
