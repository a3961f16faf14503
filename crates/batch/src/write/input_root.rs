//! The location of an output directory's inputs, which tells whether they still exist.

use std::path::{Component, Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::marker::hash_path;
use crate::storage::path::resolve_path;
use crate::storage::remote::url::is_remote;

/// Leaves space for an extension within the limit on a file name.
const MAX_SEGMENT_BYTES: usize = 200;
const DIRECTORY_EXTENSION: &str = "directory";
const TABLE_EXTENSION: &str = "table";

/// The directory that the relative paths of some inputs start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct InputRoot {
    /// Absolute, without `..`. Links after the last `..` are not resolved, since one may be
    /// redirected to the compacted files.
    pub path: PathBuf,
    /// Whether it is a Delta table, whose log decides which files exist.
    pub is_table: bool,
}

impl InputRoot {
    /// Returns `None` if `path` cannot be recorded.
    pub fn new(path: &Path, is_table: bool) -> Option<Self> {
        let path = match is_remote(path) {
            true => resolve_path(path),
            false => {
                resolve_parent_components(&std::path::absolute(Path::new(".").join(path)).ok()?)
            }
        };
        path.to_str().is_some().then_some(Self { path, is_table })
    }

    /// Whether this is a table that is also one of `roots`, under any path.
    pub fn is_table_in(&self, roots: &[Self]) -> bool {
        let is_same = |other: &Self| {
            other.is_table
                && (other == self || resolve_path(&other.path) == resolve_path(&self.path))
        };
        self.is_table && roots.iter().any(is_same)
    }

    pub fn id(&self) -> u64 {
        hash_path(&self.path).wrapping_add(self.is_table.into())
    }

    /// Encodes the root as a relative path, for an empty file.
    pub fn encode(&self) -> PathBuf {
        let text = utf8_percent_encode(&self.path.to_string_lossy(), NON_ALPHANUMERIC).to_string();
        let segments = text.as_bytes().chunks(MAX_SEGMENT_BYTES).map(String::from_utf8_lossy);
        let path: PathBuf = segments.map(String::from).collect();
        path.with_extension(if self.is_table { TABLE_EXTENSION } else { DIRECTORY_EXTENSION })
    }

    pub fn decode(encoded: &Path) -> Option<Self> {
        let text: String =
            encoded.with_extension("").iter().map(|name| name.to_str()).collect::<Option<_>>()?;
        let path = percent_decode_str(&text).decode_utf8().ok()?.into_owned().into();
        Some(Self { path, is_table: encoded.extension()? == TABLE_EXTENSION })
    }
}

/// Resolves the absolute `path` up to its last `..`, so that it stays valid when a directory that
/// it only passes through, such as the working directory, is deleted.
fn resolve_parent_components(path: &Path) -> PathBuf {
    let components: Vec<_> = path.components().collect();
    let Some(index) = components.iter().rposition(|&item| item == Component::ParentDir) else {
        return components.iter().collect();
    };
    let mut resolved = resolve_path(&components[..=index].iter().collect::<PathBuf>());
    resolved.extend(&components[index + 1..]);
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn table_matches_itself_through_a_symlink_or_a_parent_component() {
        let directory = tempfile::tempdir().unwrap();
        let create_root =
            |name, is_table| InputRoot::new(&directory.path().join(name), is_table).unwrap();
        std::fs::create_dir(directory.path().join("table")).unwrap();
        std::os::unix::fs::symlink("table", directory.path().join("link")).unwrap();
        let roots = [create_root("table", true)];
        for name in ["table/", "link", "table/../table"] {
            assert!(create_root(name, true).is_table_in(&roots), "{name}");
            assert!(roots[0].is_table_in(&[create_root(name, true)]), "{name}");
        }
        assert!(!create_root("other", true).is_table_in(&roots));
        assert!(!create_root("table", false).is_table_in(&roots));
    }

    #[test]
    fn root_round_trips_through_its_encoding() {
        for path in ["/a b/%2F.é/".repeat(40), "s3://bucket/a.b".into()] {
            let root = InputRoot::new(path.as_ref(), true).unwrap();
            assert_eq!(InputRoot::decode(&root.encode()), Some(root));
        }
    }
}
