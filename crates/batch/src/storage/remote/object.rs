//! An object or prefix, with the client of its bucket.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::client::ObjectClient;
#[cfg(feature = "object-store")]
use super::store_client::connect;
use super::url::ObjectUrl;

#[derive(Clone)]
pub(crate) struct Object {
    pub client: Arc<dyn ObjectClient>,
    pub url: ObjectUrl,
}

impl Object {
    /// Returns `None` for a local path. It makes no request.
    pub fn from_path(path: &Path) -> io::Result<Option<Self>> {
        let to_object = |url: ObjectUrl| Ok(Self { client: connect(&url.bucket_url)?, url });
        ObjectUrl::parse(path).map(to_object).transpose()
    }
}

#[cfg(not(feature = "object-store"))]
fn connect(_bucket_url: &str) -> io::Result<Arc<dyn ObjectClient>> {
    Err(io::Error::other("object stores need a build with the Cargo feature `object-store`"))
}
