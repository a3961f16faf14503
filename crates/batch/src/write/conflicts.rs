//! Files in an output directory that a run must not replace.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

use super::directory::DirectoryWriter;
use super::marker::hash_path;
use crate::error::{Error, Result};
use crate::storage::path::is_same_file;
use crate::storage::stored_file::request_children;
use crate::storage::table_format::DELTA_LOG;

impl DirectoryWriter<'_> {
    /// Fails if the run would write to a Delta table, replace a file that isofold did not write, or
    /// replace the output of another input that still exists. `name` is the directory as typed.
    pub(super) fn reject_conflicts(&self, name: &Path) -> Result<()> {
        if self.manifest.inventory.has_subdirectory(DELTA_LOG) {
            return Err(Error::Usage(format!(
                "{} is a Delta table, whose log would not list the outputs; use another output \
                 directory",
                name.display()
            )));
        }
        self.reject_unrecorded_files(name)?;
        self.reject_outputs_of_other_inputs(name)
    }

    /// A killed run can leave a file without a marker, but only after it has recorded its roots.
    fn reject_unrecorded_files(&self, name: &Path) -> Result<()> {
        let inventory = &self.manifest.inventory;
        let has_unknown_root = inventory.markers.values().any(|marker| marker.provenance.is_none());
        let unrecorded = self.outputs.iter().find(|output| {
            !has_unknown_root
                && !output.root_id.is_some_and(|id| self.manifest.is_root_recorded(id))
                && !inventory.markers.contains_key(&output.relative_path)
                && inventory.get_size(&output.relative_path).is_some()
        });
        unrecorded.map_or(Ok(()), |output| {
            Err(Error::Usage(format!(
                "{} exists and is not recorded as an output of isofold, so it is not replaced; \
                 remove it, or use another output directory",
                name.join(&output.relative_path).display()
            )))
        })
    }

    fn reject_outputs_of_other_inputs(&self, name: &Path) -> Result<()> {
        let inventory = &self.manifest.inventory;
        let (mut indices_by_path, mut indices_by_hash) = (HashMap::new(), HashMap::new());
        for (index, output) in self.outputs.iter().enumerate() {
            indices_by_path.insert(&output.relative_path, index);
            indices_by_hash.insert(output.input_hash, index);
        }
        let (mut replacements, mut requests) = (Vec::new(), HashMap::new());
        for (path, marker) in &inventory.markers {
            // An output is overwritten, or is superseded by one in another format.
            let index = indices_by_path.get(path).or(indices_by_hash.get(&marker.input_hash));
            let (Some(&index), Some(provenance)) = (index, marker.provenance) else { continue };
            let Some(root) = inventory.roots_by_id.get(&provenance.root_id) else { continue };
            let output = &self.outputs[index];
            let is_same_input = (output.root_id, output.input_hash)
                == (Some(provenance.root_id), marker.input_hash);
            if is_same_input || root.is_table_in(&self.roots) || inventory.get_size(path).is_none()
            {
                continue;
            }
            let parent = path.parent().unwrap_or(Path::new(""));
            let listed = root.path.join(if root.is_table { Path::new(DELTA_LOG) } else { parent });
            requests.entry(listed.clone()).or_insert_with(|| request_children(&listed));
            replacements.push((path, marker.input_hash, index, root, listed));
        }
        let mut listings = HashMap::new();
        for (directory, request) in requests {
            let paths = match request() {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                Err(error) if error.kind() == ErrorKind::NotADirectory => Vec::new(),
                result => result.map_err(Error::io(&directory))?,
            };
            listings.insert(directory, paths);
        }
        let mut inputs_by_root = HashMap::new();
        for (path, input_hash, index, root, listed) in &replacements {
            let inputs_by_hash = inputs_by_root.entry((root.id(), listed)).or_insert_with(|| {
                let inputs = listings[listed].iter().filter_map(|input| {
                    Some((hash_path(input.strip_prefix(&root.path).ok()?), input))
                });
                inputs.collect::<HashMap<_, _>>()
            });
            let recorded_input = match root.is_table {
                true => (!inputs_by_hash.is_empty()).then_some(&root.path),
                false => inputs_by_hash.get(input_hash).copied(),
            };
            let input = &self.source.files[*index].path;
            if let Some(other) = recorded_input.filter(|other| !is_same_file(other, input)) {
                let (input, path, other) = (input.display(), name.join(path), other.display());
                return Err(Error::Usage(format!(
                    "the output of {input} would replace {}, the output of {other}, which still \
                     exists; name the directory that holds both, or use another output directory",
                    path.display()
                )));
            }
        }
        Ok(())
    }
}
