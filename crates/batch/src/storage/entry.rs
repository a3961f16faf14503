//! One file of the inputs, before it is opened.

use std::path::{Component, Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::stored_file::StoredFile;
use super::table_file::TableFile;
use crate::schema::Partitions;

#[derive(Clone)]
pub(crate) struct Entry {
    pub file: StoredFile,
    /// The path below the input directory, or from the first partition directory on.
    pub relative_path: PathBuf,
    /// The directory that `relative_path` starts from, as typed. `None` if `..` lies between them.
    pub root: Option<PathBuf>,
    /// Whether this is an object with no extension, which is an error unless it is Parquet.
    pub is_assumed_parquet: bool,
    /// Present if the file belongs to a Delta table.
    pub table_file: Option<TableFile>,
}

impl Entry {
    pub fn from_file(file: StoredFile) -> Self {
        Self::from_descendant(get_parent(&file.path.clone()), file)
    }

    pub(super) fn from_descendant(directory: &Path, file: StoredFile) -> Self {
        let root: PathBuf = directory.iter().take_while(|name| !Partitions::is_key(name)).collect();
        let suffix = file.path.components().skip(root.iter().count());
        let root = suffix.clone().all(|part| part != Component::ParentDir).then_some(root);
        let relative_path = suffix.filter(|part| matches!(part, Component::Normal(_))).collect();
        Self { file, relative_path, root, is_assumed_parquet: false, table_file: None }
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.file.path == Path::new("-")
    }

    /// The name of the file in messages.
    pub fn display_path(&self) -> &Path {
        if self.is_stdin() { Path::new("standard input") } else { &self.file.path }
    }

    /// A hash of what determines the file's rows besides its bytes.
    pub fn deletion_hash(&self) -> u64 {
        let deletions = self.table_file.as_ref().and_then(|file| file.deletions.as_ref());
        deletions.map_or(0, |deletions| deletions.hash)
    }

    /// For an object, a hash of `seed` and of all that determines its schema and row count.
    pub fn hash_object(&self, seed: u64) -> Option<u64> {
        let schema_hash = self.table_file.as_ref().map_or(0, |file| file.schema.hash);
        let words = [seed, self.file.version?.fingerprint(), self.deletion_hash(), schema_hash];
        Some(xxh3_64(words.map(u64::to_le_bytes).as_flattened()))
    }

    pub fn parse_partitions(&self) -> Partitions {
        // A table's log has the partition values, which its files' paths need not show.
        Partitions::of(if self.table_file.is_some() {
            &self.relative_path
        } else {
            &self.file.path
        })
    }
}

pub(super) fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}
