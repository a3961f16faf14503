//! Tells one version of a file from another without reading it.

use std::fs::Metadata;
use std::io;
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64;

/// The size of a file, and a hash of the metadata that changes with its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileVersion {
    pub size_bytes: u64,
    fingerprint: u64,
}

impl FileVersion {
    /// Size and modification time are not enough: `cp -p`, `rsync -t` and archives restore the
    /// time. A replacement has another inode, and no program can restore the status change time.
    pub fn from_metadata(metadata: &Metadata) -> io::Result<Self> {
        let to_nanoseconds = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
        };
        let mut words = vec![metadata.len(), to_nanoseconds(metadata.modified()?)];
        cfg_select! {
            unix => {
                use std::os::unix::fs::MetadataExt;
                // The device number is left out, since it can change at each mount.
                words.extend([metadata.ino(), metadata.ctime() as u64, metadata.ctime_nsec() as u64]);
            }
            _ => {
                words.extend(metadata.created().map(to_nanoseconds));
            }
        }
        let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        Ok(Self { size_bytes: metadata.len(), fingerprint: xxh3_64(&bytes) })
    }

    /// `tag` is an object's entity tag.
    #[cfg(feature = "object-store")]
    pub fn from_tag(size_bytes: u64, tag: &str) -> Self {
        Self { size_bytes, fingerprint: xxh3_64(format!("{size_bytes} {tag}").as_bytes()) }
    }

    /// A hash that is the same in every run until the file is rewritten or replaced.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}
