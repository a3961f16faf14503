//! An output directory with one file for each input file, and which of them a run must write.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use arrow_schema::SchemaRef;
use xxhash_rust::xxh3::xxh3_64;

use super::input_root::InputRoot;
use super::manifest::{Inventory, Manifest};
use super::marker::{Marker, Provenance, hash_path};
use super::orphans::{
    CurrentOutput, Orphan, retain_missing_inputs, retain_overlapping, verify_contents,
};
use super::pending::Digest;
use super::target::Target;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::read::SchemaHint;
use crate::source::{Source, SourceFile};
use crate::storage::path::resolve_path;
use crate::storage::remove_compression_extension;

/// The output of one input file.
pub(super) struct OutputFile {
    pub relative_path: PathBuf,
    pub format: Format,
    pub input_hash: u64,
    input_fingerprint: u64,
    pub root_id: Option<u64>,
}

impl OutputFile {
    fn new(
        input: &SourceFile,
        requested_format: Option<Format>,
        root_id: Option<u64>,
    ) -> Result<Self> {
        let Some(version) = input.input.as_ref().and_then(|file| file.get_version()) else {
            let path = input.path.display();
            return Err(Error::Usage(format!(
                "{path} is not a file, so a directory cannot mirror it"
            )));
        };
        let path = remove_compression_extension(&input.relative_path);
        let format = requested_format.or(input.reader.format()).unwrap_or(Format::Parquet);
        // An extension that can be written is kept, whatever delimiter or framing the input had.
        let (relative_path, format) = match Format::from_path(&path) {
            Some(named) if requested_format.is_none() || named == format => (path, named),
            _ => (path.with_extension(format.to_string()), format),
        };
        let input_hash = hash_path(&input.relative_path);
        let input_fingerprint = version.fingerprint() ^ input.table_hash.unwrap_or(0);
        Ok(Self { relative_path, format, input_hash, input_fingerprint, root_id })
    }
}

/// The recorded outputs that a run does not write.
#[derive(Default)]
pub(super) struct OtherOutputs {
    /// The relative paths of its inputs' outputs in other formats, which the commit removes.
    pub superseded: Vec<PathBuf>,
    /// The relative paths of the outputs of inputs that are gone, which the commit removes.
    pub pruned: Vec<PathBuf>,
    /// The relative paths of files that would be removed, had another program not changed them.
    pub modified: Vec<PathBuf>,
    /// The full paths of all that stay.
    pub kept: Vec<PathBuf>,
    /// Whether a new output may repeat the rows of one that is removed.
    pub has_overlap: bool,
}

/// A locked output directory whose paths have been checked.
pub(crate) struct DirectoryWriter<'a> {
    pub(super) source: &'a Source,
    pub(super) directory: PathBuf,
    /// One for each file of `source`.
    pub(super) outputs: Vec<OutputFile>,
    pub(super) roots: Vec<InputRoot>,
    prune: Option<bool>,
    /// That of the files that this run writes.
    generation: u64,
    pub(super) manifest: Manifest,
}

/// Returns the masked hints of the files in `target`, by the relative paths of their inputs.
pub(crate) fn read_schema_hints(
    target: &Target,
) -> Result<impl Fn(&Path) -> Option<SchemaHint> + use<>> {
    let inventory = Inventory::read(&resolve_path(&target.path))?;
    let hints: HashMap<_, _> = (inventory.markers.iter())
        .filter(|(relative_path, _)| inventory.get_size(relative_path).is_some())
        .filter_map(|(_, marker)| Some((marker.input_hash, marker.provenance?.schema_hint?)))
        .collect();
    Ok(move |relative_path: &Path| hints.get(&hash_path(relative_path)).copied())
}

impl<'a> DirectoryWriter<'a> {
    /// `prune` is as in [`Options`](crate::Options).
    pub fn new(source: &'a Source, target: &Target, prune: Option<bool>) -> Result<Self> {
        let mut roots_by_path = HashMap::new();
        let outputs = source.files.iter().map(|file| {
            let is_table = file.table_hash.is_some();
            let create_root = || InputRoot::new(file.root.as_ref()?, is_table);
            let root = roots_by_path.entry((&file.root, is_table)).or_insert_with(create_root);
            OutputFile::new(file, target.format, root.as_ref().map(InputRoot::id))
        });
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let mut inputs_by_output = HashMap::new();
        for (input, output) in source.paths().zip(&outputs) {
            let path = target.path.join(&output.relative_path);
            if let Some(other) = inputs_by_output.insert(&output.relative_path, input) {
                let (other, input, path) = (other.display(), input.display(), path.display());
                return Err(Error::Usage(format!(
                    "{other} and {input} would both be written to {path}; name the directory \
                     that holds both, or quote the glob"
                )));
            }
            source.check_output_path(&path)?;
        }
        let directory = resolve_path(&target.path);
        let roots: Vec<_> = roots_by_path.into_values().flatten().collect();
        let manifest = Manifest::open(&directory, &target.path, &roots)?;
        let provenances =
            manifest.inventory.markers.values().filter_map(|marker| marker.provenance);
        let generation = 1 + provenances.map(|provenance| provenance.generation).max().unwrap_or(0);
        let writer = Self { source, directory, outputs, roots, prune, generation, manifest };
        writer.reject_conflicts(&target.path)?;
        // Stale files are known only after a fit, but new ones show most duplicates before it.
        if prune.is_none() {
            writer.reject_duplicates(&writer.list_other_outputs().1, &[])?;
        }
        Ok(writer)
    }

    pub fn is_text(&self) -> bool {
        self.outputs.iter().all(|output| output.format.is_text())
    }

    pub(super) fn build_output_path(&self, index: usize) -> PathBuf {
        self.directory.join(&self.outputs[index].relative_path)
    }

    /// Returns a hash, for each file, of the model, the options and the columns of `schema`. It
    /// omits the passthrough columns that the file lacks, so that a new one leaves it up to date.
    pub(super) fn hash_configs(&self, schema: &SchemaRef) -> Vec<u64> {
        let (metadata, dialect) = (schema.metadata().get("isofold"), &self.source.text_options);
        let input_names: HashSet<_> =
            self.source.columns.iter().map(|column| column.name()).collect();
        let mut hashes_by_layout = HashMap::new();
        let hash_config = |file: &SourceFile| {
            let keys: Vec<_> = file.partitions.keys().map(String::from).collect();
            *hashes_by_layout.entry((file.schema_hash, keys)).or_insert_with(|| {
                let columns: Vec<_> = (schema.fields().iter())
                    .filter(|field| {
                        file.has_column(field.name())
                            || !input_names.contains(field.name().as_str())
                    })
                    .map(|field| format!("{} {}", field.name(), field.data_type()))
                    .collect();
                xxh3_64(format!("{metadata:?} {dialect:?} {columns:?}").as_bytes())
            })
        };
        self.source.files.iter().map(hash_config).collect()
    }

    /// Returns the marker of the output at `index`, written by this run with `digest`.
    pub(super) fn create_marker(&self, index: usize, config_hash: u64, digest: Digest) -> Marker {
        let output = &self.outputs[index];
        let words =
            [config_hash, output.input_fingerprint, digest.size_bytes].map(u64::to_le_bytes);
        let provenance = output.root_id.map(|root_id| Provenance {
            root_id,
            content_hash: digest.content_hash,
            generation: self.generation,
            schema_hint: self.source.files[index].schema_hint,
        });
        Marker {
            input_hash: output.input_hash,
            version_hash: xxh3_64(words.as_flattened()),
            provenance,
        }
    }

    /// Returns the marker that the output at `index` should have, or `None` if it is stale. It
    /// differs from the recorded one if the input has moved, or has gained a schema hint.
    pub(super) fn renew_marker(&self, index: usize, config_hash: u64) -> Option<Marker> {
        let (inventory, path) = (&self.manifest.inventory, &self.outputs[index].relative_path);
        let (recorded, size_bytes) = (inventory.markers.get(path)?, inventory.get_size(path)?);
        let marker = self.create_marker(index, config_hash, Digest { size_bytes, content_hash: 0 });
        let provenance = recorded.provenance.zip(marker.provenance).map(|(old, new)| Provenance {
            root_id: new.root_id,
            schema_hint: new.schema_hint.or(old.schema_hint),
            ..old
        });
        let is_current = (recorded.input_hash, recorded.version_hash)
            == (marker.input_hash, marker.version_hash);
        is_current.then_some(Marker { provenance, ..marker })
    }

    /// Decides whether to remove or keep each recorded output that this run does not write.
    ///
    /// # Errors
    ///
    /// [`Error::DuplicateRows`] if `prune` is `None` and keeping them may repeat rows.
    pub(super) fn plan_other_outputs(&self, stale_indices: &[usize]) -> Result<OtherOutputs> {
        let (superseded, orphan_paths) = self.list_other_outputs();
        let mut plan =
            OtherOutputs { has_overlap: !superseded.is_empty(), ..OtherOutputs::default() };
        let mut pruned = Vec::new();
        if self.prune.is_none() {
            self.reject_duplicates(&orphan_paths, stale_indices)?;
        } else if self.prune == Some(true) {
            let mut orphans = self.describe_orphans(&orphan_paths);
            retain_missing_inputs(&mut orphans);
            pruned.extend(orphans.iter().map(|orphan| orphan.relative_path.to_owned()));
            retain_overlapping(&mut orphans, &self.list_current_outputs(stale_indices));
            plan.has_overlap |= !orphans.is_empty();
        }
        for (paths, removed) in [(superseded, &mut plan.superseded), (pruned, &mut plan.pruned)] {
            let unchanged_flags =
                verify_contents(&self.directory, &self.manifest.inventory, &paths)?;
            for (path, is_unchanged) in paths.into_iter().zip(unchanged_flags) {
                if is_unchanged { removed.push(path) } else { plan.modified.push(path) }
            }
        }
        let decided: HashSet<_> = plan.pruned.iter().chain(&plan.modified).collect();
        let kept = orphan_paths.iter().filter(|path| !decided.contains(path)).chain(&plan.modified);
        plan.kept = kept.map(|path| self.directory.join(path)).collect();
        Ok(plan)
    }

    fn reject_duplicates(&self, orphan_paths: &[PathBuf], stale_indices: &[usize]) -> Result<()> {
        let mut orphans = self.describe_orphans(orphan_paths);
        retain_overlapping(&mut orphans, &self.list_current_outputs(stale_indices));
        retain_missing_inputs(&mut orphans);
        orphans.first().map_or(Ok(()), |orphan| {
            let path = self.directory.join(orphan.relative_path);
            Err(Error::DuplicateRows { path, file_count: orphans.len() })
        })
    }

    /// Returns the relative paths of the recorded outputs that this run does not write: first its
    /// inputs' outputs in other formats, then those of other inputs.
    fn list_other_outputs(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let current_paths: HashSet<_> =
            self.outputs.iter().map(|output| &output.relative_path).collect();
        let input_hashes: HashSet<_> =
            self.outputs.iter().map(|output| output.input_hash).collect();
        let inventory = &self.manifest.inventory;
        let is_superseded = |path: &PathBuf| {
            input_hashes.contains(&inventory.markers[path].input_hash) && self.may_remove(path)
        };
        let paths = inventory.markers.keys();
        let paths = paths
            .filter(|path| !current_paths.contains(path) && inventory.get_size(path).is_some());
        paths.cloned().partition(is_superseded)
    }

    /// An earlier output may be an input of this run.
    fn may_remove(&self, relative_path: &Path) -> bool {
        self.source.check_output_path(&self.directory.join(relative_path)).is_ok()
    }

    fn describe_orphans<'b>(&'b self, relative_paths: &'b [PathBuf]) -> Vec<Orphan<'b>> {
        let inventory = &self.manifest.inventory;
        let tables = inventory.roots_by_id.iter().filter(|(_, root)| root.is_table_in(&self.roots));
        let table_ids = tables.map(|(&id, _)| id).collect();
        let paths = relative_paths.iter().filter(|path| self.may_remove(path));
        paths.filter_map(|path| Orphan::new(path, inventory, &table_ids)).collect()
    }

    fn list_current_outputs(&self, stale_indices: &[usize]) -> Vec<CurrentOutput<'_>> {
        let outputs = self.outputs.iter().enumerate().map(|(index, output)| {
            let generation = match self.manifest.inventory.markers.get(&output.relative_path) {
                Some(marker) if stale_indices.binary_search(&index).is_err() => {
                    marker.provenance.map_or(0, |provenance| provenance.generation)
                }
                _ => self.generation,
            };
            CurrentOutput { relative_path: &output.relative_path, generation }
        });
        outputs.collect()
    }
}
