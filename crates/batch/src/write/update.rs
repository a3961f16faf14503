//! Writes the stale files of an output directory, and commits them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::background::BackgroundJobs;
use super::directory::{DirectoryWriter, OtherOutputs};
use super::marker::Marker;
use super::pending::Pending;
use super::temp_file::remove_abandoned_file;
use super::upload::UploadConfig;
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::schema::Partitions;
use crate::storage::remote::url::is_remote;
use crate::storage::stored_file::{create_empty_files, remove_files};

/// Output rows that come from one input file.
pub(crate) struct OutputBatch {
    pub file_index: usize,
    pub batch: RecordBatch,
}

pub(crate) struct UpdateConfig {
    /// Its `isofold` metadata identifies the model and the options.
    pub schema: SchemaRef,
    pub escape_formulas: bool,
    /// Whether a file that replaces no earlier output is committed as soon as it is complete, so
    /// that an interrupted run can resume. The model must already be saved.
    pub is_resumable: bool,
    /// Whether an output has a row for each window of its input, instead of each row.
    pub has_windows: bool,
    pub upload: UploadConfig,
}

/// Writes the stale files of a directory, in order. If dropped, it leaves earlier files unchanged.
pub(crate) struct DirectoryUpdate<'a> {
    config: UpdateConfig,
    /// One for each file of the source.
    config_hashes: Vec<u64>,
    /// In ascending order.
    stale_indices: Vec<usize>,
    /// How many of `stale_indices` have been opened.
    started_count: usize,
    open_file: Option<OpenFile>,
    /// Uploads of complete files. Each returns its file, unless it has committed it.
    uploads: BackgroundJobs<Result<Option<StagedFile>>>,
    /// Complete files that await the commit, by file index.
    staged_files: BTreeMap<usize, Pending>,
    /// The markers that the commit creates, by file index.
    markers: BTreeMap<usize, Marker>,
    other_outputs: OtherOutputs,
    pub escaped_count: u64,
    /// Dropped last, so that new directories no longer hold temporary files and can be removed.
    writer: DirectoryWriter<'a>,
}

struct OpenFile {
    file_index: usize,
    writer: Writer,
    /// The columns that are not partition keys in the file's path.
    column_indices: Vec<usize>,
}

struct StagedFile {
    file_index: usize,
    file: Pending,
}

impl<'a> DirectoryWriter<'a> {
    /// Finds the outputs that are missing or stale under `config`.
    pub fn begin_update(self, config: UpdateConfig) -> Result<DirectoryUpdate<'a>> {
        let config_hashes = self.hash_configs(&config.schema);
        let (mut stale_indices, mut markers) = (Vec::new(), BTreeMap::new());
        for (index, output) in self.outputs.iter().enumerate() {
            let Some(marker) = self.renew_marker(index, config_hashes[index]) else {
                stale_indices.push(index);
                continue;
            };
            if marker != self.manifest.inventory.markers[&output.relative_path] {
                markers.insert(index, marker);
            }
            let path = self.build_output_path(index);
            remove_abandoned_file(&path).map_err(Error::io(&path))?;
        }
        Ok(DirectoryUpdate {
            other_outputs: self.plan_other_outputs(&stale_indices)?,
            uploads: BackgroundJobs::new(config.upload.buffer_bytes as usize),
            writer: self,
            config,
            config_hashes,
            stale_indices,
            started_count: 0,
            open_file: None,
            staged_files: BTreeMap::new(),
            markers,
            escaped_count: 0,
        })
    }
}

impl DirectoryUpdate<'_> {
    pub fn is_stale(&self, file_index: usize) -> bool {
        self.stale_indices.binary_search(&file_index).is_ok()
    }

    pub fn up_to_date_count(&self) -> usize {
        self.writer.outputs.len() - self.stale_indices.len()
    }

    /// Returns, for each input, the path at which its output can be read before the commit.
    pub fn list_staged_paths(&self) -> Vec<PathBuf> {
        let get_path = |index| match self.staged_files.get(&index).and_then(Pending::staged_path) {
            Some(path) => path.to_owned(),
            None => self.writer.build_output_path(index),
        };
        (0..self.writer.outputs.len()).map(get_path).collect()
    }

    /// The outputs of inputs that this run lacks, which stay.
    pub fn list_orphans(&self) -> Vec<PathBuf> {
        self.other_outputs.kept.clone()
    }

    /// The number of outputs that the commit removes because their inputs are gone.
    pub fn pruned_count(&self) -> usize {
        self.other_outputs.pruned.len()
    }

    /// Appends `outputs`, which come from stale files and are in input order.
    pub fn write(&mut self, outputs: &[OutputBatch]) -> Result<()> {
        for group in outputs.chunk_by(|first, second| first.file_index == second.file_index) {
            // An input without rows is passed here, and so gets an output without rows.
            while self.open_file.as_ref().is_none_or(|file| file.file_index != group[0].file_index)
            {
                self.open_next_file()?;
            }
            if let Some(OpenFile { writer, column_indices, .. }) = &mut self.open_file {
                let batches = group.iter().map(|output| {
                    output.batch.project(column_indices).expect("the indices are in range")
                });
                writer.write(&batches.collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }

    /// Completes the open file, and writes the remaining stale files, which have no rows.
    pub fn finish_files(&mut self) -> Result<()> {
        while self.started_count < self.stale_indices.len() {
            self.open_next_file()?;
        }
        self.close_file()?;
        while let Some(result) = self.uploads.join_next() {
            self.add_staged_file(result?);
        }
        Ok(())
    }

    /// Commits `other_files` and then the staged files, and removes the outputs that they replace.
    pub fn commit(mut self, other_files: Vec<Pending>) -> Result<()> {
        let DirectoryWriter { outputs, manifest, directory, .. } = &mut self.writer;
        manifest.record_roots()?;
        // A file has no marker while it is replaced, so a kill at any point leaves it stale.
        manifest.remove_markers(self.markers.keys().map(|&index| &outputs[index].relative_path))?;
        let staged_files = std::mem::take(&mut self.staged_files).into_values();
        Pending::commit_all(other_files.into_iter().chain(staged_files))?;
        let marker_paths = (self.markers.iter()).map(|(&index, &marker)| {
            manifest.prepare_marker(&outputs[index].relative_path, marker)
        });
        create_empty_files(&marker_paths.collect::<Result<Vec<_>>>()?)?;

        let OtherOutputs { superseded, pruned, modified, .. } = &self.other_outputs;
        let removed = superseded.iter().chain(pruned);
        let paths: Vec<_> = removed.clone().map(|path| directory.join(path)).collect();
        remove_files(&paths)?;
        let marker_paths = manifest.remove_markers(removed.chain(modified))?;
        for path in paths.iter().chain(&marker_paths).filter(|path| !is_remote(path)) {
            // Only an empty directory can be removed.
            let mut parents = path.ancestors().skip(1).take_while(|path| path != directory);
            let _ = parents.try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn close_file(&mut self) -> Result<()> {
        let Some(OpenFile { file_index, writer, .. }) = self.open_file.take() else {
            return Ok(());
        };
        let input = &self.writer.source.files[file_index];
        // Each request for an object's bytes has checked its version.
        if !input.is_remote() {
            self.writer.source.check_unchanged(&[file_index])?;
        }
        self.escaped_count += writer.escaped_count();
        let expected_count =
            input.row_count.filter(|_| !self.config.has_windows).unwrap_or(writer.row_count());
        let mut file = writer.stage(expected_count)?;
        let marker =
            self.writer.create_marker(file_index, self.config_hashes[file_index], file.digest());

        let (manifest, path) =
            (&mut self.writer.manifest, &self.writer.outputs[file_index].relative_path);
        // A file beside one that it replaces would give a reader of the directory each row twice.
        let is_final = self.config.is_resumable
            && !self.other_outputs.has_overlap
            && manifest.inventory.get_size(path).is_none();
        let marker_path = if is_final {
            manifest.record_roots()?;
            manifest.remove_markers([path])?;
            Some(manifest.prepare_marker(path, marker)?)
        } else {
            self.markers.insert(file_index, marker);
            None
        };
        let (buffered_bytes, output_path) = (file.buffered_bytes(), file.path().to_owned());
        let finish = move || match marker_path {
            Some(path) => file.commit().and_then(|()| create_empty_files(&[path])).map(|()| None),
            None => file.close().map(|()| Some(StagedFile { file_index, file })),
        };
        if is_remote(&output_path) {
            self.uploads.spawn(buffered_bytes, finish).map_err(Error::io(&output_path))?;
        } else {
            self.add_staged_file(finish()?);
        }
        while let Some(result) = self.uploads.poll_next() {
            self.add_staged_file(result?);
        }
        Ok(())
    }

    fn add_staged_file(&mut self, staged: Option<StagedFile>) {
        self.staged_files.extend(staged.map(|staged| (staged.file_index, staged.file)));
    }

    fn open_next_file(&mut self) -> Result<()> {
        self.close_file()?;
        let file_index = self.stale_indices[self.started_count];
        self.started_count += 1;
        let (output, path) =
            (&self.writer.outputs[file_index], self.writer.build_output_path(file_index));
        self.writer.manifest.new_directories.create_parents(&path).map_err(Error::io(&path))?;

        let partitions = Partitions::of(&output.relative_path);
        let columns = &self.writer.source.columns;
        let is_key = |name: &str| {
            partitions.has(name)
                && columns.iter().any(|column| column.is_partition && column.name() == name)
        };
        let fields = self.config.schema.fields();
        let column_indices: Vec<_> =
            (0..fields.len()).filter(|&index| !is_key(fields[index].name())).collect();
        let schema = self.config.schema.project(&column_indices).expect("the indices are in range");
        let mut file = Pending::create_unchecked(&path)?;
        file.configure_upload(self.config.upload)?;
        let writer = Writer::new(file, output.format, schema.into(), self.config.escape_formulas)?;
        self.open_file = Some(OpenFile { file_index, writer, column_indices });
        Ok(())
    }
}

impl Drop for DirectoryUpdate<'_> {
    fn drop(&mut self) {
        Pending::abort_uploads(self.staged_files.values_mut());
    }
}
