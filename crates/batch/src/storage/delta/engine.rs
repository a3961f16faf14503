//! Reads the log's files for the kernel, from the local file system or an object store.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::StructArray;
use bytes::Bytes;
use delta_kernel::schema::{DataType, MetadataColumnSpec, SchemaRef, StructField, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize,
    FileSlice, FilteredEngineData, JsonHandler, KernelError, KernelResult, KernelResultIterator,
    ParquetFooter, ParquetHandler, PredicateRef, StorageHandler, keep_listing,
};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::{Position, Url};

use super::expressions::LogEvaluation;
use super::log_rows::{LogRows, convert_cell};
use crate::error::Error;
use crate::storage::input_file::InputFile;
use crate::storage::path::resolve_path;
use crate::storage::readers::{RangeReader, get_chunk_range};
use crate::storage::remote::url::{ObjectUrl, is_remote, reject_url};
use crate::storage::stored_file::{StoredFile, list_descendants};

/// Decodes one file of the log.
type LogReader = fn(Arc<LogFile>, SchemaRef) -> KernelResult<Stream<Box<dyn EngineData>>>;

/// The actions that are decoded at once.
const BATCH_ROWS: usize = 1 << 10;
/// The commits that are downloaded concurrently.
const CONCURRENT_FILE_COUNT: usize = 32;

type Stream<T> = Box<dyn KernelResultIterator<T>>;

#[derive(Clone)]
pub(super) struct LogEngine {
    is_remote: bool,
    state: Arc<Mutex<EngineState>>,
}

#[derive(Default)]
struct EngineState {
    /// Saves a request for the version of each listed object.
    listed_files: HashMap<Url, StoredFile>,
    /// The last small file: consecutive data files often share one file of deletion vectors.
    last_read: Option<(Url, Bytes)>,
    /// The last I/O error, which the kernel reduces to text.
    failure: Option<Error>,
}

/// Returns the URL of the file or directory at `path`, with no final slash.
pub(super) fn to_url(path: &Path) -> KernelResult<Url> {
    let url = match ObjectUrl::parse(path) {
        Some(ObjectUrl { bucket_url, key }) => Url::parse(&bucket_url).ok().and_then(|mut url| {
            url.path_segments_mut().ok()?.extend(key.split('/'));
            Some(url)
        }),
        None => std::path::absolute(path).ok().and_then(|path| Url::from_file_path(path).ok()),
    };
    url.ok_or_else(|| KernelError::invalid_table_location(path.display()))
}

impl LogEngine {
    pub fn new(table_root: &Path) -> Self {
        Self { is_remote: is_remote(table_root), state: Arc::default() }
    }

    /// Fails if a remote log names a local file, or a URL that cannot be opened.
    pub fn to_path(&self, url: &Url) -> KernelResult<PathBuf> {
        if url.scheme() == "file" {
            let path = url.to_file_path().ok().filter(|_| !self.is_remote);
            return path
                .ok_or_else(|| KernelError::generic("its log names a file on another host"));
        }
        let key = percent_decode_str(url.path()).decode_utf8_lossy();
        let path = PathBuf::from(format!("{}{key}", &url[..Position::BeforePath]));
        reject_url(&path).map_err(KernelError::generic)?;
        Ok(resolve_path(&path))
    }

    pub fn take_failure(&self) -> Option<Error> {
        self.lock_state().failure.take()
    }

    fn lock_state(&self) -> MutexGuard<'_, EngineState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record_failure(&self, error: Error) -> KernelError {
        let kernel_error = KernelError::generic(&error);
        self.lock_state().failure = Some(error);
        kernel_error
    }

    fn open_file(&self, url: &Url) -> KernelResult<LogFile> {
        let listed = self.lock_state().listed_files.get(url).cloned();
        let file = listed.map_or_else(|| self.to_path(url).map(StoredFile::from), Ok)?;
        let input = InputFile::from_stored(&file).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => KernelError::file_not_found(file.path.display()),
            _ => self.record_failure(Error::io(&file.path)(error)),
        })?;
        Ok(LogFile { engine: self.clone(), url: url.clone(), path: file.path, input })
    }

    /// Chains the batches that `read` returns for each of `files`.
    fn read_all(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        read: LogReader,
    ) -> FileDataReadResultIterator {
        let groups: Vec<_> = files.chunks(CONCURRENT_FILE_COUNT).map(<[_]>::to_vec).collect();
        let engine = self.clone();
        let files = groups.into_iter().flat_map(move |group| {
            let files = group.iter().map(|file| engine.open_file(&file.location));
            let begin_read = |file: &LogFile| file.input.begin_read(&Arc::default());
            files.map(|file| file.inspect(begin_read)).collect::<Vec<_>>()
        });
        Box::new(files.flat_map(move |file| {
            file.and_then(|file| read(Arc::new(file), schema.clone()))
                .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        }))
    }
}

struct LogFile {
    engine: LogEngine,
    url: Url,
    path: PathBuf,
    input: InputFile,
}

impl LogFile {
    fn add_context(&self, error: impl ToString) -> KernelError {
        match self.input.take_failure() {
            Some(failure) => self.engine.record_failure(Error::io(&self.path)(failure)),
            None => KernelError::generic(format!("{}: {}", self.path.display(), error.to_string())),
        }
    }

    /// Adds the file's URL to each of `rows`, if `schema` has a column for it.
    fn create_batch(&self, schema: &SchemaRef, mut rows: Vec<Value>) -> Box<dyn EngineData> {
        if let Some(field) = schema.metadata_column(&MetadataColumnSpec::FilePath) {
            rows.iter_mut().for_each(|row| row[&field.name] = self.url.as_str().into());
        }
        Box::new(LogRows { schema: schema.clone(), rows })
    }

    fn read_json(self: Arc<Self>, schema: SchemaRef) -> KernelResult<Stream<Box<dyn EngineData>>> {
        let reader = self.input.open().map_err(|error| self.add_context(error))?;
        let is_blank =
            |line: &io::Result<String>| line.as_ref().is_ok_and(|line| line.trim() == "");
        let mut lines = BufReader::new(reader).lines().filter(move |line| !is_blank(line));
        Ok(Box::new(std::iter::from_fn(move || {
            let rows = lines.by_ref().take(BATCH_ROWS).map(|line| parse_action(&line?));
            match rows.collect::<io::Result<Vec<_>>>() {
                Ok(rows) if rows.is_empty() => None,
                Ok(rows) => Some(Ok(self.create_batch(&schema, rows))),
                Err(error) => Some(Err(self.add_context(error))),
            }
        })))
    }

    fn open_parquet(&self) -> KernelResult<ParquetRecordBatchReaderBuilder<RangeReader>> {
        let ranges = self.input.open_ranges().map_err(|error| self.add_context(error))?;
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        ParquetRecordBatchReaderBuilder::try_new_with_options(ranges, options)
            .map_err(|error| self.add_context(error))
    }

    fn read_parquet(
        self: Arc<Self>,
        schema: SchemaRef,
    ) -> KernelResult<Stream<Box<dyn EngineData>>> {
        let builder = self.open_parquet()?;
        let stored_schema = builder.parquet_schema();
        let leaves: Vec<_> = (0..stored_schema.num_columns())
            .filter(|&leaf| is_requested(&schema, stored_schema.column(leaf).path().parts()))
            .collect();
        let groups = builder.metadata().row_groups().iter();
        let chunks = groups.flat_map(|group| leaves.iter().map(|&leaf| group.column(leaf)));
        let ranges = self.input.open_ranges().map_err(|error| self.add_context(error))?;
        let ranges = ranges.prefetch(chunks.map(get_chunk_range));
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let mask = ProjectionMask::leaves(stored_schema, leaves);
        let batches = ParquetRecordBatchReaderBuilder::try_new_with_options(ranges, options)
            .and_then(|builder| builder.with_projection(mask).with_batch_size(BATCH_ROWS).build())
            .map_err(|error| self.add_context(error))?;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch.map_err(|error| self.add_context(error))?;
            let (row_count, actions) = (batch.num_rows(), StructArray::from(batch));
            let rows = (0..row_count).map(|row| convert_cell(&actions, row));
            let rows = rows.collect::<KernelResult<_>>()?;
            Ok(self.create_batch(&schema, rows))
        })))
    }
}

/// The kernel would ignore an action with no path, and so drop or repeat a file's rows.
fn parse_action(line: &str) -> io::Result<Value> {
    let action: Value = serde_json::from_str(line)?;
    let lacks_path = |name| !action[name].is_null() && action[name]["path"].is_null();
    if !action.is_object() || lacks_path("add") || lacks_path("remove") {
        return Err(io::Error::other("a line is not a valid action"));
    }
    Ok(action)
}

/// Whether the Parquet leaf at `path` is, or is within, a leaf of `schema`.
fn is_requested(schema: &StructType, path: &[String]) -> bool {
    let Some((name, rest)) = path.split_first() else { return false };
    schema.field(name).is_some_and(|field| match &field.data_type {
        DataType::Struct(fields) => is_requested(fields, rest),
        _ => true,
    })
}

fn reject_write<T>() -> KernelResult<T> {
    Err(KernelError::unsupported("writing to a Delta table"))
}

impl Engine for LogEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(LogEvaluation)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for LogEngine {
    fn list_from(&self, start: &Url, end: Option<&Url>) -> KernelResult<Stream<FileMeta>> {
        let (directory, start) = (self.to_path(&start.join(".")?)?, self.to_path(start)?);
        let mut files = list_descendants(&directory).map_err(|error| self.record_failure(error))?;
        files.retain(|file| file.path.as_os_str() > start.as_os_str());
        files.sort_by(|first, second| first.path.as_os_str().cmp(second.path.as_os_str()));
        let mut listing = Vec::new();
        for file in files {
            let size_bytes = match file.version {
                Some(version) => version.size_bytes,
                // A writer's temporary file may have been renamed since it was listed.
                None => file.path.metadata().map_or(0, |metadata| metadata.len()),
            };
            let url = to_url(&file.path)?;
            self.lock_state().listed_files.insert(url.clone(), file);
            // The modification time only serves time travel.
            listing.push(Ok(FileMeta::new(url, 0, size_bytes)));
        }
        listing.retain(|file| keep_listing(file, end));
        Ok(Box::new(listing.into_iter()))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<Stream<Bytes>> {
        let engine = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| {
            let last_read = engine.lock_state().last_read.take().filter(|last| last.0 == url);
            let bytes = match last_read {
                Some((_, bytes)) => bytes,
                None => {
                    let file = engine.open_file(&url)?;
                    let read = |file: RangeReader| file.read_range(0, file.size_bytes() as usize);
                    file.input
                        .open_ranges()
                        .and_then(read)
                        .map_err(|error| file.add_context(error))?
                }
            };
            engine.lock_state().last_read = Some((url, bytes.clone()));
            let to_index = |offset: u64| bytes.len().min(offset as usize);
            let range = range.unwrap_or(0..u64::MAX);
            Ok(bytes.slice(to_index(range.start)..to_index(range.end)))
        })))
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        let version = self.open_file(url)?.input.get_version();
        Ok(FileMeta::new(url.clone(), 0, version.map_or(0, |version| version.size_bytes)))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        reject_write()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        reject_write()
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        reject_write()
    }
}

impl JsonHandler for LogEngine {
    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _predicate: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(self.read_all(files, schema, LogFile::read_json))
    }

    fn parse_json(
        &self,
        _: Box<dyn EngineData>,
        _: SchemaRef,
    ) -> KernelResult<Box<dyn EngineData>> {
        Err(KernelError::unsupported("parsing statistics"))
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: Box<dyn KernelResultIterator<FilteredEngineData> + '_>,
        _: bool,
    ) -> KernelResult<FileSize> {
        reject_write()
    }
}

impl ParquetHandler for LogEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _predicate: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(self.read_all(files, schema, LogFile::read_parquet))
    }

    /// Returns the actions without their fields: with no statistics to read, the kernel only asks
    /// whether a checkpoint has sidecars.
    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let builder = self.open_file(&file.location)?.open_parquet()?;
        let no_fields = StructType::try_new([])?;
        let actions = builder
            .schema()
            .fields()
            .iter()
            .map(|action| StructField::nullable(action.name(), no_fields.clone()));
        Ok(ParquetFooter { schema: Arc::new(StructType::try_new(actions)?) })
    }

    fn write_parquet_file(&self, _: Url, _: Stream<Box<dyn EngineData>>) -> KernelResult<FileSize> {
        reject_write()
    }
}
