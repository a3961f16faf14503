//! Records which files of an output directory are complete, and what produced them.
//!
//! Each output has a marker: an empty file at the same relative path under `.isofold`, with its
//! hashes as an extension. Creating or removing one is atomic, so a run can be killed at any point.
//! Markers are empty because Polars reads every other file below a directory as data, hidden or not,
//! and so that one listing reads them all.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::input_root::InputRoot;
use super::marker::Marker;
use super::new_directories::NewDirectories;
use super::temp_file::lock_file_at_path;
use crate::error::{Error, Result};
use crate::storage::remote::url::is_remote;
use crate::storage::stored_file::{create_empty_files, list_descendants, remove_files};

const MARKER_DIRECTORY: &str = ".isofold";
/// Below the markers' directory. No output is there, since hidden inputs are skipped.
const ROOT_DIRECTORY: &str = ".inputs";

/// The state of an output directory when it was listed.
#[derive(Default)]
pub(super) struct Inventory {
    /// By the relative path of their output.
    pub markers: BTreeMap<PathBuf, Marker>,
    pub roots_by_id: HashMap<u64, InputRoot>,
    directory: PathBuf,
    /// By relative path. Local files are not listed.
    object_sizes: HashMap<PathBuf, u64>,
}

impl Inventory {
    pub fn read(directory: &Path) -> Result<Self> {
        let mut inventory = Self { directory: directory.into(), ..Self::default() };
        let marker_directory = directory.join(MARKER_DIRECTORY);
        let files = match is_remote(directory) {
            true => list_descendants(directory)?,
            false if marker_directory.is_dir() => list_descendants(&marker_directory)?,
            false => Vec::new(),
        };
        for file in files {
            if let Ok(path) = file.path.strip_prefix(&marker_directory) {
                match path.strip_prefix(ROOT_DIRECTORY) {
                    Ok(path) => {
                        let root = InputRoot::decode(path);
                        inventory.roots_by_id.extend(root.map(|root| (root.id(), root)));
                    }
                    Err(_) => inventory.markers.extend(Marker::parse(path)),
                }
            } else if let (Ok(path), Some(version)) =
                (file.path.strip_prefix(directory), file.version)
            {
                inventory.object_sizes.insert(path.into(), version.size_bytes);
            }
        }
        Ok(inventory)
    }

    pub fn has_subdirectory(&self, name: &str) -> bool {
        match is_remote(&self.directory) {
            true => self.object_sizes.keys().any(|path| path.starts_with(name)),
            false => self.directory.join(name).is_dir(),
        }
    }

    /// Returns `None` if there is no file at `relative_path`.
    pub fn get_size(&self, relative_path: &Path) -> Option<u64> {
        if is_remote(&self.directory) {
            return self.object_sizes.get(relative_path).copied();
        }
        fs::metadata(self.directory.join(relative_path)).ok().map(|metadata| metadata.len())
    }
}

pub(super) struct Manifest {
    marker_directory: PathBuf,
    /// It loses the markers that this run removes.
    pub inventory: Inventory,
    /// The roots of this run that have yet to be recorded.
    new_roots: Vec<InputRoot>,
    /// Excludes other runs while a local directory is being written.
    _lock: Option<File>,
    /// The lock file, if this run created it and has committed nothing. Dropping removes it.
    new_lock_path: Option<PathBuf>,
    /// Declared after `_lock`, since Windows cannot remove the directory of an open file.
    pub new_directories: NewDirectories,
}

impl Manifest {
    /// Creates or locks the manifest of `directory`, and reads its markers. `name` is the
    /// directory as typed, and `roots` are those of this run.
    pub fn open(directory: &Path, name: &Path, roots: &[InputRoot]) -> Result<Self> {
        let marker_directory = directory.join(MARKER_DIRECTORY);
        let lock_path = marker_directory.join("lock");
        let mut new_directories = NewDirectories::default();
        let is_local = !is_remote(directory);
        let is_new = is_local && !lock_path.exists();
        let lock = is_local.then(|| -> io::Result<_> {
            new_directories.create_parents(&lock_path)?;
            let lock = File::create(&lock_path)?;
            lock_file_at_path(&lock, &lock_path).map(|()| lock)
        });
        let _lock = lock.transpose().map_err(Error::io(name))?;
        let mut inventory = Inventory::read(directory)?;
        let mut new_roots = roots.to_vec();
        new_roots.retain(|root| inventory.roots_by_id.insert(root.id(), root.clone()).is_none());
        let new_lock_path = is_new.then_some(lock_path);
        Ok(Self { marker_directory, inventory, new_roots, _lock, new_lock_path, new_directories })
    }

    /// Removes the markers that the outputs at `relative_paths` have. Returns the markers' paths.
    pub fn remove_markers<'a>(
        &mut self,
        relative_paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let take_marker = |path: &PathBuf| {
            Some(self.inventory.markers.remove(path)?.append_to(&self.marker_directory.join(path)))
        };
        let paths: Vec<_> = relative_paths.into_iter().filter_map(take_marker).collect();
        remove_files(&paths).map(|()| paths)
    }

    /// Whether the directory has a record of the root `root_id`, which is one of this run's.
    pub fn is_root_recorded(&self, root_id: u64) -> bool {
        self.new_roots.iter().all(|root| root.id() != root_id)
    }

    /// Records the roots of this run. It must precede the commit of any output.
    pub fn record_roots(&mut self) -> Result<()> {
        self.new_lock_path = None;
        let root_directory = self.marker_directory.join(ROOT_DIRECTORY);
        let root_paths: Vec<_> =
            self.new_roots.drain(..).map(|root| root_directory.join(root.encode())).collect();
        for path in &root_paths {
            self.new_directories.create_parents(path).map_err(Error::io(path))?;
        }
        create_empty_files(&root_paths)
    }

    /// Returns the path at which an empty file records `marker`, once its directory exists.
    pub fn prepare_marker(&mut self, relative_path: &Path, marker: Marker) -> Result<PathBuf> {
        let path = marker.append_to(&self.marker_directory.join(relative_path));
        self.new_directories.create_parents(&path).map_err(Error::io(&path))?;
        Ok(path)
    }
}

impl Drop for Manifest {
    fn drop(&mut self) {
        if let Some(path) = &self.new_lock_path {
            let _ = fs::remove_file(path);
        }
    }
}
