//! Inputs: which files, in which order, with which columns.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use crate::error::{Error, FileError, Location, Result};
use crate::format::Format;
use crate::read::{
    self, CheckedReader, FormatReader, MixedNumbers, NullColumnReader, OpenedFile, ReadOptions,
    SchemaHint,
};
use crate::schema::{Partitions, SchemaMerger, SourceColumn, partitions};
use crate::storage::InputFile;
use crate::storage::entry::Entry;
use crate::storage::listing::Listing;

/// Rows in files or in memory, whose columns match by name.
pub struct Source {
    pub(crate) files: Vec<SourceFile>,
    pub(crate) columns: Vec<SourceColumn>,
    /// The options that determine how text is parsed.
    pub(crate) text_options: ReadOptions,
    listing: Listing,
    notes: Vec<String>,
}

/// One file of a source.
pub(crate) struct SourceFile {
    pub path: PathBuf,
    /// The path of this file's output within an output directory.
    pub relative_path: PathBuf,
    /// The directory that `relative_path` starts from, if there is one.
    pub root: Option<PathBuf>,
    pub partitions: Partitions,
    pub reader: Box<dyn FormatReader>,
    /// `None` for rows in memory and for a streaming pipe.
    pub input: Option<Arc<InputFile>>,
    pub row_count: Option<u64>,
    pub batch_bytes: u64,
    /// Equal for files that differ only in their rows.
    pub schema_hash: u64,
    /// For a file of a Delta table, a hash of its deleted rows and of its columns' names and types.
    pub table_hash: Option<u64>,
    /// What an output directory records, so that the next run need not open this object.
    pub schema_hint: Option<SchemaHint>,
    stored_names: Arc<HashSet<String>>,
}

impl Source {
    /// Opens files, directories, globs and Delta tables, in the order given; `-` is standard input.
    /// Each may be local, or in an object store.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if an input cannot be read or has no data file, [`Error::Usage`] if it is an
    /// unsupported URL, and [`Error::File`] if it is damaged, is an Iceberg or Hudi table, is inside
    /// any table, or is a directory with an unrecognized file.
    pub fn open(inputs: &[impl AsRef<Path>]) -> Result<Self> {
        Self::open_with(inputs, ReadOptions::default())
    }

    /// As [`Source::open`], with options.
    ///
    /// # Errors
    ///
    /// As [`Source::open`], and [`Error::InapplicableOption`] if no input uses a text option.
    pub fn open_with(inputs: &[impl AsRef<Path>], options: ReadOptions) -> Result<Self> {
        let (listing, entries) = Listing::expand(inputs)?;
        Self::open_entries(listing, &entries, &vec![None; entries.len()], options)
    }

    /// There is one of `hints` for each of `entries`.
    pub(crate) fn open_entries(
        listing: Listing,
        entries: &[Entry],
        hints: &[Option<SchemaHint>],
        options: ReadOptions,
    ) -> Result<Self> {
        let options = ReadOptions { streaming: options.streaming && entries.len() == 1, ..options };
        let source =
            Self::from_files(listing, entries, read::open_entries(entries, hints, &options))?;
        let is_binary = |column: &SourceColumn| column.text.is_none();
        if !source.columns.is_empty() && source.columns.iter().all(is_binary) {
            options.reject_text_options(&source.first_path())?;
        }
        let text_options = ReadOptions { streaming: false, memory_map: false, ..options };
        Ok(Self { text_options, ..source })
    }

    /// Wraps record batches, each of which must have the columns of `schema`.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if two columns have the same name.
    pub fn from_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        let entry = Entry::from_file(PathBuf::from("the table").into());
        let file = OpenedFile::new(read::open_batches(&schema, batches), None);
        Self::from_files(Listing::default(), &[entry], [Ok(file)])
    }

    fn from_files(
        mut listing: Listing,
        entries: &[Entry],
        opened: impl IntoIterator<Item = Result<OpenedFile>>,
    ) -> Result<Self> {
        let (mut files, mut merger) = (Vec::new(), SchemaMerger::default());
        let mut names_by_schema = HashMap::new();
        let mut notes = std::mem::take(&mut listing.notes);
        for (entry, opened) in entries.iter().zip(opened) {
            let (opened, path) = (opened?, entry.display_path());
            let schema = &opened.schema;
            merger.add_file(path, schema)?;
            notes.extend(schema.notes.iter().map(|note| format!("{}: {note}", path.display())));
            let names = names_by_schema
                .entry(opened.schema_hash)
                .or_insert_with(|| Arc::new(schema.list_stored_names()));
            files.push(SourceFile::new(entry, opened, names.clone()));
        }
        let mut columns = merger.finish();
        // Nulls would replace the values that another file has in its path.
        for column in columns.iter_mut().filter(|column| column.is_optional && !column.is_partition)
        {
            let is_in_path_only = |file: &SourceFile| {
                file.partitions.has(column.name()) && !file.stored_names.contains(column.name())
            };
            column.is_optional = !files.iter().any(is_in_path_only);
        }
        if let Some(mut mixed) = MixedNumbers::new(&columns) {
            for file in files.iter().filter(|file| file.row_count != Some(0)) {
                mixed.scan_file(&*file.reader).map_err(|error| file.add_context(error, 0))?;
            }
            mixed.set_types(&mut columns);
        }
        let file_partitions: Vec<_> = files.iter().map(|file| &file.partitions).collect();
        columns.extend(partitions::infer_columns(&file_partitions, &columns));
        Ok(Self { files, columns, text_options: ReadOptions::default(), listing, notes })
    }

    /// Every column of any file, then the partition keys.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(
            self.columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>(),
        ))
    }

    /// The number of rows, unless a pipe has yet to deliver them.
    pub fn row_count(&self) -> Option<u64> {
        self.files.iter().map(|file| file.row_count).sum()
    }

    /// The files, in the order in which they are read.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// The format of the first file, if it is one that can also be written.
    pub fn format(&self) -> Option<Format> {
        self.files[0].reader.format()
    }

    /// What was skipped or assumed: hidden data files, titles, empty rows, a missing header.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Checks that writing `output` leaves the inputs as they are.
    ///
    /// # Errors
    ///
    /// [`Error::Usage`] if `output` is an unsupported URL, is an input through any link, or would be read as
    /// one by the next run of the same command.
    pub fn check_output_path(&self, output: &Path) -> Result<()> {
        self.listing.check_output_path(output)
    }

    /// The first file, which stands for all of them in a message about columns.
    pub(crate) fn first_path(&self) -> PathBuf {
        self.files[0].path.clone()
    }

    pub(crate) fn is_streaming(&self) -> bool {
        self.files[0].reader.is_streaming()
    }

    /// Fails with [`Error::Changed`] unless the files at `file_indices` are the versions that were
    /// opened.
    pub(crate) fn check_unchanged(&self, file_indices: &[usize]) -> Result<()> {
        let files = file_indices.iter().map(|&index| &self.files[index]);
        let checks =
            files.filter_map(|file| Some(file.input.as_ref()?.begin_version_check(&file.path)));
        // Collected first, so that the requests are concurrent.
        checks.collect::<Vec<_>>().into_iter().try_for_each(|check| check())
    }

    /// Converts `row`, an index over all files, to a file and an index within it.
    pub(crate) fn find_row_location(&self, mut row: u64) -> Location {
        let mut file = &self.files[0];
        for next in &self.files[1..] {
            let Some(rest) = file.row_count.and_then(|row_count| row.checked_sub(row_count)) else {
                break;
            };
            (file, row) = (next, rest);
        }
        Location { path: file.path.clone(), row, line: None }
    }
}

impl SourceFile {
    fn new(entry: &Entry, opened: OpenedFile, stored_names: Arc<HashSet<String>>) -> Self {
        let OpenedFile { reader, schema, schema_hash, input } = opened;
        let reader = Box::new(NullColumnReader { reader, stored_names: stored_names.clone() });
        Self {
            path: entry.display_path().into(),
            relative_path: entry.relative_path.clone(),
            root: entry.root.clone(),
            partitions: entry.parse_partitions(),
            reader: Box::new(CheckedReader { reader, declared_row_count: schema.row_count }),
            input,
            row_count: schema.row_count,
            batch_bytes: schema.batch_bytes,
            schema_hash,
            table_hash: entry
                .table_file
                .as_ref()
                .map(|_| entry.deletion_hash() ^ schema.mapping_hash),
            schema_hint: None,
            stored_names,
        }
    }

    pub fn is_remote(&self) -> bool {
        self.input.as_ref().is_some_and(|input| input.is_remote())
    }

    /// Whether the file or its path has values for the column called `name`.
    pub fn has_column(&self, name: &str) -> bool {
        self.stored_names.contains(name) || self.partitions.has(name)
    }

    pub fn describe_schema(&self) -> Option<SchemaHint> {
        Some(SchemaHint { schema_hash: self.schema_hash, row_count: self.row_count? })
    }

    /// Adds this file's path to `error`, or returns its likelier cause, such as [`Error::Changed`].
    pub fn add_context(&self, error: FileError, first_row: u64) -> Error {
        let error = error.add_context(&self.path, first_row);
        match &self.input {
            Some(input) => input.explain_error(&self.path, error),
            None => error,
        }
    }
}
