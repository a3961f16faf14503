//! Object stores: S3, Google Cloud Storage and Azure Blob Storage.

pub(crate) mod client;
pub(crate) mod download;
pub(super) mod file;
pub(crate) mod object;
#[cfg(feature = "object-store")]
mod redaction;
#[cfg(feature = "object-store")]
mod store_client;
pub(crate) mod url;
