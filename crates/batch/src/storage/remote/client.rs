//! The requests that isofold makes of an object store.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use crate::buffer_pool::BufferPool;
use crate::storage::version::FileVersion;

/// A request that has been started. Calling it waits for the response, and dropping it cancels it.
pub(crate) type Request<T> = Box<dyn FnOnce() -> io::Result<T> + Send>;

pub(crate) struct ObjectInfo {
    pub key: String,
    pub version: FileVersion,
}

/// Which of the objects below a prefix are listed.
#[derive(Clone, Copy)]
pub(crate) enum ListScope {
    /// Those at any depth, up to a number.
    Descendants {
        #[cfg_attr(
            not(feature = "object-store"),
            expect(dead_code, reason = "there is no client")
        )]
        max_count: usize,
    },
    /// Those with no further slash in their key.
    Children,
}

/// One bucket. No method blocks; transient failures are retried.
pub(crate) trait ObjectClient: Send + Sync {
    fn list(&self, prefix: &str, scope: ListScope) -> Request<Vec<ObjectInfo>>;

    fn get_version(&self, key: &str) -> Request<FileVersion>;

    /// Fails unless the object still has `version`. The response is stored in a buffer of `pool`.
    fn read_range(
        &self,
        key: &str,
        version: FileVersion,
        range: Range<u64>,
        pool: BufferPool,
    ) -> Request<Bytes>;

    fn put(&self, key: &str, bytes: Bytes) -> Request<()>;

    fn delete(&self, key: &str) -> Request<()>;

    /// Returns the identifier of a new multipart upload, which is invisible until it is completed.
    fn create_upload(&self, key: &str) -> Request<String>;

    /// Returns the identifier of the part.
    fn upload_part(
        &self,
        key: &str,
        upload_id: &str,
        index: usize,
        bytes: Bytes,
    ) -> Request<String>;

    fn complete_upload(&self, key: &str, upload_id: &str, part_ids: Vec<String>) -> Request<()>;

    fn abort_upload(&self, key: &str, upload_id: &str) -> Request<()>;
}
