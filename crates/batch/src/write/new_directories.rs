//! Directories that a run creates, and removes again if it commits nothing to them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::storage::remote::url::is_remote;

/// When dropped, removes the directories that it created and that are empty.
#[derive(Default)]
pub(super) struct NewDirectories {
    /// Each parent precedes its children.
    paths: Vec<PathBuf>,
}

impl NewDirectories {
    /// Creates the missing ancestors of `file_path`. An object store has no directories.
    pub fn create_parents(&mut self, file_path: &Path) -> io::Result<()> {
        let Some(parent) = file_path.parent().filter(|_| !is_remote(file_path)) else {
            return Ok(());
        };
        let missing: Vec<_> = parent.ancestors().take_while(|path| !path.exists()).collect();
        self.paths.extend(missing.into_iter().rev().map(PathBuf::from));
        fs::create_dir_all(parent)
    }
}

impl Drop for NewDirectories {
    fn drop(&mut self) {
        for path in self.paths.iter().rev() {
            let _ = fs::remove_dir(path);
        }
    }
}
