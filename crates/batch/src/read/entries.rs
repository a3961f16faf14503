//! Opens the files of a source in parallel, except objects whose schema is already known.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use xxhash_rust::xxh3::xxh3_64;

use super::open::{open_local, open_object};
use super::options::ReadOptions;
use super::reader::{ColumnProjection, FormatReader, Fragment, Opened, Stream};
use crate::error::{Error, FileError, Result};
use crate::format::Format;
use crate::schema::FileSchema;
use crate::storage::InputFile;
use crate::storage::entry::Entry;
use crate::storage::remote::url::is_remote;

/// Files opened in parallel. It bounds the schemas that are buffered before they are merged.
const OPEN_BATCH_FILES: usize = 64;
/// As many as the concurrent requests to a store.
const MAX_REQUEST_THREADS: usize = 32;

/// What an earlier run learned by opening an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SchemaHint {
    pub schema_hash: u64,
    pub row_count: u64,
}

impl SchemaHint {
    /// Masks or unmasks the hash. Unmasked with another key, it equals no schema's hash.
    pub fn toggle_mask(self, key: u64) -> Self {
        Self { schema_hash: self.schema_hash ^ key, ..self }
    }
}

pub(crate) struct OpenedFile {
    pub reader: Box<dyn FormatReader>,
    pub schema: FileSchema,
    /// Equal for files that differ only in their rows.
    pub schema_hash: u64,
    pub input: Option<Arc<InputFile>>,
}

impl OpenedFile {
    pub fn new(opened: Opened, input: Option<Arc<InputFile>>) -> Self {
        let (reader, schema) = opened;
        let schema_hash =
            xxh3_64(format!("{:?} {}", reader.format(), schema.describe()).as_bytes());
        Self { reader, schema, schema_hash, input }
    }
}

/// Opens each of `entries`. Of those whose hints have one hash, only the first costs a request.
pub(crate) fn open_entries<'a>(
    entries: &'a [Entry],
    hints: &'a [Option<SchemaHint>],
    options: &'a ReadOptions,
) -> impl Iterator<Item = Result<OpenedFile>> {
    let mut hashes = HashSet::new();
    let deferrals: Vec<_> =
        hints.iter().map(|hint| hint.filter(|hint| !hashes.insert(hint.schema_hash))).collect();
    let eager_entries = entries.iter().zip(&deferrals).filter(|(_, deferral)| deferral.is_none());
    let mut eager_files = open_in_batches(eager_entries.map(|(entry, _)| entry).collect(), options);
    let mut templates = HashMap::new();
    entries.iter().zip(deferrals).map(move |(entry, deferral)| {
        let Some(SchemaHint { schema_hash, row_count }) = deferral else {
            let file = eager_files.next().expect("each entry that is not deferred is opened")?;
            if hashes.contains(&file.schema_hash) {
                let schema = FileSchema { notes: Vec::new(), ..file.schema.clone() };
                templates.insert(file.schema_hash, (schema, file.reader.format()));
            }
            return Ok(file);
        };
        let Some((schema, format)) = templates.get(&schema_hash) else {
            return open_entry(entry, begin_open(entry), options);
        };
        let file =
            Arc::new(InputFile::from_stored(&entry.file).map_err(Error::io(&entry.file.path))?);
        let (entry, options, input) = (entry.clone(), options.clone(), Some(file.clone()));
        let reader = Box::new(DeferredReader { entry, file, options, format: *format });
        let schema = FileSchema { row_count: Some(row_count), ..schema.clone() };
        Ok(OpenedFile { reader, schema, schema_hash, input })
    })
}

/// The footers of each batch are downloaded while the batch before it is opened.
fn open_in_batches<'a>(
    entries: Vec<&'a Entry>,
    options: &'a ReadOptions,
) -> impl Iterator<Item = Result<OpenedFile>> {
    let mut entries = entries.into_iter();
    let mut begin_batch = move || -> Vec<_> {
        entries.by_ref().take(OPEN_BATCH_FILES).map(|entry| (entry, begin_open(entry))).collect()
    };
    let mut next_batch = begin_batch();
    std::iter::from_fn(move || {
        let batch = std::mem::replace(&mut next_batch, begin_batch());
        let pool = create_request_pool(batch.iter().map(|&(entry, _)| entry));
        let open_all = || -> Vec<_> {
            batch
                .into_par_iter()
                .map(|(entry, object)| open_entry(entry, object, options))
                .collect()
        };
        let files = match pool {
            Some(pool) => pool.install(open_all),
            None => open_all(),
        };
        (!files.is_empty()).then_some(files)
    })
    .flatten()
}

/// Returns more threads than the caller has, if `entries` are Parquet objects. Opening one mostly
/// waits for the page headers that its footer locates.
fn create_request_pool<'a>(
    mut entries: impl ExactSizeIterator<Item = &'a Entry>,
) -> Option<ThreadPool> {
    let thread_count = entries.len().min(MAX_REQUEST_THREADS);
    let is_parquet_object = |entry: &Entry| {
        let path = &entry.file.path;
        is_remote(path)
            && (entry.is_assumed_parquet || Format::from_path(path) == Some(Format::Parquet))
    };
    (thread_count > rayon::current_num_threads() && entries.all(is_parquet_object))
        .then(|| ThreadPoolBuilder::new().num_threads(thread_count).build().ok())?
}

/// Starts to download the ends of `entry`, if it is an object.
fn begin_open(entry: &Entry) -> Option<Result<Arc<InputFile>>> {
    is_remote(&entry.file.path).then(|| {
        let file = InputFile::from_stored(&entry.file).map_err(Error::io(&entry.file.path))?;
        file.begin_read(&Arc::default());
        Ok(Arc::new(file))
    })
}

fn open_entry(
    entry: &Entry,
    object: Option<Result<Arc<InputFile>>>,
    options: &ReadOptions,
) -> Result<OpenedFile> {
    let path = entry.display_path();
    let Some(file) = object.transpose()? else {
        let (opened, input) =
            open_local(entry, options).map_err(|error| error.add_context(path, 0))?;
        return Ok(OpenedFile::new(opened, input));
    };
    let opened = open_object(entry, &file, options)
        .map_err(|error| file.explain_error(path, error.add_context(path, 0)))?;
    file.end_read();
    Ok(OpenedFile::new(opened, Some(file)))
}

/// Opens its object only if its rows are read.
struct DeferredReader {
    entry: Entry,
    file: Arc<InputFile>,
    options: ReadOptions,
    format: Option<Format>,
}

impl FormatReader for DeferredReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        open_object(&self.entry, &self.file, &self.options)?.0.split_fragments(projection)
    }

    fn format(&self) -> Option<Format> {
        self.format
    }
}
