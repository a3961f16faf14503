//! Opens the inputs of a transform without requests for the objects whose outputs are up to date.

use std::path::Path;

use isofold_engine::Model;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Result;
use crate::options::Options;
use crate::read::ReadOptions;
use crate::source::Source;
use crate::storage::listing::Listing;
use crate::storage::remote::url::reject_url;
use crate::write::{Target, read_schema_hints};

/// The transform for which [`Source::open_for_transform`] opens its inputs.
#[derive(Clone, Copy)]
pub struct TransformConfig<'a> {
    /// The model that transforms the rows.
    pub model: &'a Model,
    /// The columns to read and write.
    pub options: &'a Options,
    /// Where the rows are written.
    pub target: &'a Target,
}

impl Source {
    /// As [`Source::open_with`]. If the target is a directory, objects whose outputs there are up
    /// to date are not read, apart from one of each schema.
    ///
    /// # Errors
    ///
    /// As [`Source::open_with`], or if the target cannot be listed.
    pub fn open_for_transform(
        inputs: &[impl AsRef<Path>],
        read_options: ReadOptions,
        transform: TransformConfig,
    ) -> Result<Self> {
        let TransformConfig { model, options, target } = transform;
        reject_url(&target.path)?;
        let (listing, entries) = Listing::expand(inputs)?;
        let mut hints = vec![None; entries.len()];
        let text_options =
            ReadOptions { streaming: false, memory_map: false, ..read_options.clone() };
        let (identity, options) = (model.identity(), serde_json::json!(options));
        let run_hash = xxh3_64(format!("{identity} {options} {text_options:?}").as_bytes());
        let keys: Vec<_> = entries.iter().map(|entry| entry.hash_object(run_hash)).collect();
        if target.is_directory() && keys.iter().any(Option::is_some) {
            let find_hint = read_schema_hints(target)?;
            for ((hint, entry), key) in hints.iter_mut().zip(&entries).zip(&keys) {
                *hint = key.and_then(|key| Some(find_hint(&entry.relative_path)?.toggle_mask(key)));
            }
        }
        let mut source = Self::open_entries(listing, &entries, &hints, read_options)?;
        for (file, key) in source.files.iter_mut().zip(keys) {
            file.schema_hint = key.and_then(|key| Some(file.describe_schema()?.toggle_mask(key)));
        }
        Ok(source)
    }
}
