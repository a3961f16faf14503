//! Resolves paths, and tells whether two name one file.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::remote::url::{ObjectUrl, is_remote};

/// The most symbolic links followed in one path, as on Linux. It ends a cycle of links.
const MAX_LINK_COUNT: usize = 40;

/// Returns the absolute path that `path` names once its missing directories have been created.
///
/// Symbolic links are followed even if their target does not exist, and `..` is applied after the
/// links before it. Two hard links resolve to different paths: see [`is_same_file`]. The URL
/// of an object is only normalized.
pub fn resolve_path(path: &Path) -> PathBuf {
    if let Some(url) = ObjectUrl::parse(path) {
        return url.to_string().into();
    }
    let mut resolved = PathBuf::new();
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    push_resolved(&mut resolved, &absolute, &mut 0);
    resolved
}

fn push_resolved(resolved: &mut PathBuf, path: &Path, link_count: &mut usize) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                if *link_count < MAX_LINK_COUNT
                    && let Ok(target) = fs::read_link(&resolved)
                {
                    *link_count += 1;
                    resolved.pop();
                    push_resolved(resolved, &target, link_count);
                }
            }
        }
    }
}

/// Whether two paths name one file, through any symbolic or hard links. Neither has to exist.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    FileId::from_path(first) == FileId::from_path(second)
}

/// Equal for all paths of one file.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    #[cfg(unix)]
    Inode {
        device: u64,
        inode: u64,
    },
    Path(PathBuf),
}

impl FileId {
    pub fn from_path(path: &Path) -> Self {
        let resolved = resolve_path(path);
        if is_remote(path) {
            return Self::Path(resolved);
        }
        #[cfg(unix)]
        if let Ok(metadata) = fs::metadata(&resolved) {
            use std::os::unix::fs::MetadataExt;
            return Self::Inode { device: metadata.dev(), inode: metadata.ino() };
        }
        // Where names ignore letter case, this gives the stored spelling.
        Self::Path(resolved.canonicalize().unwrap_or(resolved))
    }
}
