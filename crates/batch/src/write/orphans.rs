//! Outputs of inputs that a run lacks: whether those inputs are gone, and whether the run's own
//! outputs may repeat their rows, as they do after a compaction.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::input_root::InputRoot;
use super::manifest::Inventory;
use super::marker::{Provenance, hash_path};
use crate::error::{Error, Result};
use crate::schema::Partitions;
use crate::storage::InputFile;
use crate::storage::stored_file::request_children;

const READ_BUFFER_BYTES: usize = 256 << 10;

/// An output whose input is not in this run, and whose origin is recorded.
pub(super) struct Orphan<'a> {
    pub relative_path: &'a Path,
    pub provenance: Provenance,
    input_hash: u64,
    root: &'a InputRoot,
    /// Whether this run reads the table that the input belonged to, so the input has left it.
    has_left_table: bool,
}

impl<'a> Orphan<'a> {
    /// `table_ids` are the ids of the recorded roots that are tables which this run reads.
    pub fn new(
        relative_path: &'a Path,
        inventory: &'a Inventory,
        table_ids: &HashSet<u64>,
    ) -> Option<Self> {
        let marker = inventory.markers.get(relative_path)?;
        let provenance = marker.provenance?;
        let root = inventory.roots_by_id.get(&provenance.root_id)?;
        let has_left_table = table_ids.contains(&provenance.root_id);
        Some(Self {
            relative_path,
            provenance,
            input_hash: marker.input_hash,
            root,
            has_left_table,
        })
    }

    fn directory(&self) -> &'a Path {
        self.relative_path.parent().unwrap_or(Path::new(""))
    }
}

/// An output of this run.
pub(super) struct CurrentOutput<'a> {
    pub relative_path: &'a Path,
    pub generation: u64,
}

/// Keeps the `orphans` whose rows one of `outputs` may hold: one that was written by a later run,
/// and is not in another partition. Rows can move between the partitions of a table.
pub(super) fn retain_overlapping(orphans: &mut Vec<Orphan>, outputs: &[CurrentOutput]) {
    let mut indexes_by_keys = HashMap::new();
    orphans.retain(|orphan| {
        let partitions = Partitions::of(orphan.relative_path);
        let keys: Vec<_> = partitions.keys().map(String::from).collect();
        let index = indexes_by_keys
            .entry(keys)
            .or_insert_with_key(|keys| PartitionIndex::new(keys, outputs));
        orphan.has_left_table || index.find_generation(&partitions) > orphan.provenance.generation
    });
}

/// The latest generation of outputs, by their values for some partition keys.
struct PartitionIndex {
    /// An output's path need not have every key. So the outer key is those that it has.
    generations: HashMap<Vec<String>, HashMap<Vec<Option<String>>, u64>>,
}

impl PartitionIndex {
    fn new(keys: &[String], outputs: &[CurrentOutput]) -> Self {
        let mut generations = HashMap::<_, HashMap<_, u64>>::new();
        for output in outputs {
            let partitions = Partitions::of(output.relative_path);
            let keys: Vec<_> = keys.iter().filter(|key| partitions.has(key)).cloned().collect();
            let values = get_values(&partitions, &keys);
            let generation = generations.entry(keys).or_default().entry(values).or_default();
            *generation = output.generation.max(*generation);
        }
        Self { generations }
    }

    /// Returns the latest generation that agrees with `partitions` on every key that both have.
    fn find_generation(&self, partitions: &Partitions) -> u64 {
        let matches = self.generations.iter();
        let matches =
            matches.filter_map(|(keys, by_values)| by_values.get(&get_values(partitions, keys)));
        matches.copied().max().unwrap_or(0)
    }
}

/// Integers are normalized, since other programs read `day=01` and `day=1` as one partition.
fn get_values(partitions: &Partitions, keys: &[String]) -> Vec<Option<String>> {
    let normalize =
        |text: &str| text.parse::<i128>().map_or(text.into(), |value| value.to_string());
    keys.iter().map(|key| partitions.get_value(key).map(normalize)).collect()
}

/// Keeps the `orphans` whose inputs no longer exist. One that cannot be checked counts as existing.
pub(super) fn retain_missing_inputs(orphans: &mut Vec<Orphan>) {
    let mut requests = HashMap::new();
    for orphan in orphans.iter().filter(|orphan| !orphan.root.is_table) {
        requests
            .entry((orphan.provenance.root_id, orphan.directory()))
            .or_insert_with(|| request_children(&orphan.root.path.join(orphan.directory())));
    }
    let mut input_hashes = HashMap::new();
    for ((root_id, directory), request) in requests {
        let Ok(paths) = request() else { continue };
        let names = paths.iter().filter_map(|path| path.file_name());
        let hashes: HashSet<_> = names.map(|name| hash_path(&directory.join(name))).collect();
        input_hashes.insert((root_id, directory), hashes);
    }
    orphans.retain(|orphan| {
        let hashes = input_hashes.get(&(orphan.provenance.root_id, orphan.directory()));
        orphan.has_left_table || hashes.is_some_and(|hashes| !hashes.contains(&orphan.input_hash))
    });
}

/// Returns whether each of `relative_paths` in `directory` still has the bytes that were written.
pub(super) fn verify_contents(
    directory: &Path,
    inventory: &Inventory,
    relative_paths: &[PathBuf],
) -> Result<Vec<bool>> {
    let verify = |relative_path: &PathBuf| {
        let Some(provenance) = inventory.markers[relative_path].provenance else { return Ok(true) };
        let path = directory.join(relative_path);
        Ok(hash_file(&path).map_err(Error::io(&path))? == provenance.content_hash)
    };
    relative_paths.par_iter().map(verify).collect()
}

fn hash_file(path: &Path) -> io::Result<u64> {
    let mut reader = InputFile::from_stored(&path.to_owned().into())?.open()?;
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; READ_BUFFER_BYTES]);
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hasher.digest()),
            byte_count => hasher.update(&buffer[..byte_count]),
        }
    }
}
