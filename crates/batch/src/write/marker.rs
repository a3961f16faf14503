//! The record of one output file, which is encoded in the name of an empty file.

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::read::SchemaHint;

/// The longest file name on common file systems.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Marker {
    /// A hash of the input's relative path, which is the same for every output format.
    pub input_hash: u64,
    /// A hash of everything that determines the output's contents, and of its size.
    pub version_hash: u64,
    /// An output without it is never pruned.
    pub provenance: Option<Provenance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Provenance {
    /// Identifies the directory that the input's relative path starts from.
    pub root_id: u64,
    /// A hash of the output's bytes.
    pub content_hash: u64,
    /// Counts the runs that have written to the directory.
    pub generation: u64,
    /// Masked, so that it holds only for the same input, model and options.
    pub schema_hint: Option<SchemaHint>,
}

pub(super) fn hash_path(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_encoded_bytes())
}

impl Marker {
    /// Returns the marker and the path of its output.
    pub fn parse(marker_path: &Path) -> Option<(PathBuf, Self)> {
        let mut fields = marker_path.extension()?.to_str()?.split('-');
        let bits = u128::from_str_radix(fields.next()?, 16).ok()?;
        let fields = fields.map(|field| u64::from_str_radix(field, 16).ok());
        let provenance = match fields.collect::<Option<Vec<_>>>()?[..] {
            [root_id, content_hash, generation, ref hint @ ..] => {
                let schema_hint = hint
                    .as_array()
                    .map(|&[schema_hash, row_count]| SchemaHint { schema_hash, row_count });
                Some(Provenance { root_id, content_hash, generation, schema_hint })
            }
            _ => None,
        };
        let marker =
            Self { input_hash: (bits >> 64) as u64, version_hash: bits as u64, provenance };
        Some((marker_path.with_extension(""), marker))
    }

    /// Appends the marker to `path`. It omits the provenance if the name would be too long.
    pub fn append_to(self, path: &Path) -> PathBuf {
        let bits = u128::from(self.input_hash) << 64 | u128::from(self.version_hash);
        let fields = self.provenance.into_iter().flat_map(|provenance| {
            let hint = provenance.schema_hint.map(|hint| [hint.schema_hash, hint.row_count]);
            [provenance.root_id, provenance.content_hash, provenance.generation]
                .into_iter()
                .chain(hint.into_iter().flatten())
        });
        let suffix: String = fields.map(|field| format!("-{field:x}")).collect();
        let full_path = path.with_added_extension(format!("{bits:016x}{suffix}"));
        if full_path.file_name().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            return path.with_added_extension(format!("{bits:016x}"));
        }
        full_path
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marker_round_trips_and_drops_its_provenance_for_a_long_name() {
        let schema_hint = Some(SchemaHint { schema_hash: u64::MAX, row_count: 0 });
        let provenance =
            Provenance { root_id: 3, content_hash: u64::MAX, generation: 1, schema_hint };
        let marker = Marker { input_hash: u64::MAX, version_hash: 2, provenance: Some(provenance) };
        let path = PathBuf::from("day=1/a-b.c.parquet");
        assert_eq!(Marker::parse(&marker.append_to(&path)), Some((path, marker)));
        let path = PathBuf::from("a".repeat(220));
        let expected = Marker { provenance: None, ..marker };
        assert_eq!(Marker::parse(&marker.append_to(&path)), Some((path, expected)));
    }
}
