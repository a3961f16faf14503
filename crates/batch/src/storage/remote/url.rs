//! Tells URLs from local paths, and splits those of object stores into a bucket and a key.
//!
//! A URL is held in a `Path`. Its key is literal, as in the stores' own tools: `%` is no escape.

use std::fmt;
use std::path::{Component, Path};

use crate::error::{Error, Result};

const SCHEMES: [&str; 6] = ["s3", "s3a", "gs", "az", "abfs", "abfss"];
/// Query parameters of presigned URLs and of Azure's shared access signatures, in lower case.
const SIGNATURE_PARAMETERS: [&str; 4] = ["sig=", "signature=", "x-amz-", "x-goog-"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectUrl {
    /// Such as `s3://bucket`.
    pub bucket_url: String,
    /// Has no slash at either end. It is empty for the whole bucket.
    pub key: String,
}

impl ObjectUrl {
    /// Returns `None` unless `path` is a valid URL of an object store.
    pub fn parse(path: &Path) -> Option<Self> {
        let scheme = get_scheme(path).filter(|scheme| SCHEMES.contains(&scheme.as_str()))?;
        let mut names = path.components().skip(1).map(|component| match component {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
        let scheme = if scheme == "s3a" { "s3" } else { &scheme };
        let bucket_url = format!("{scheme}://{}", names.next()??);
        Some(Self { bucket_url, key: names.collect::<Option<Vec<_>>>()?.join("/") })
    }
}

impl fmt::Display for ObjectUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.bucket_url, self.key)
    }
}

/// Whether `path` names an object, or a prefix of objects.
pub(crate) fn is_remote(path: &Path) -> bool {
    ObjectUrl::parse(path).is_some()
}

/// Accepts `scheme:/` too, as Databricks and Python's `pathlib` write it.
fn get_scheme(path: &Path) -> Option<String> {
    let text = path.to_string_lossy();
    let (scheme, _) = text.split_once(":/")?;
    // RFC 3986, section 3.1. A single letter is a Windows drive.
    let is_scheme = scheme.len() > 1
        && scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    is_scheme.then(|| scheme.to_ascii_lowercase())
}

/// Rejects a URL that cannot be opened, which the file system would read as a relative path.
///
/// # Errors
///
/// [`Error::Usage`] if `path` is a URL that holds credentials or is not that of an object store, or
/// if this crate was built without its `object-store` feature. The message names only the scheme.
pub fn reject_url(path: &Path) -> Result<()> {
    let Some(scheme) = get_scheme(path) else { return Ok(()) };
    let reason = if !SCHEMES.contains(&scheme.as_str()) {
        "are not supported; use s3://, gs://, az://, or a local or mounted path"
    } else if !cfg!(feature = "object-store") {
        "need a build with the Cargo feature `object-store`"
    } else if has_credentials(path) {
        "cannot hold credentials; set them in the store's environment variables"
    } else if !is_remote(path) {
        "need a bucket, and a UTF-8 key with no `..`"
    } else {
        return Ok(());
    };
    Err(Error::Usage(format!("{scheme}:// URLs {reason}")))
}

fn has_credentials(path: &Path) -> bool {
    // A secret key may hold a slash, so the `@` after it need not be in the same component.
    let has_password = path.iter().nth(1).is_some_and(|name| name.to_string_lossy().contains(':'));
    let text = path.to_string_lossy().to_ascii_lowercase();
    let mut parameters = text.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    has_password
        || parameters.any(|text| SIGNATURE_PARAMETERS.iter().any(|name| text.starts_with(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_normalizes_the_scheme_and_slashes_and_keeps_the_key_literal() {
        for text in ["s3://b/a b/%20", "s3:/b/a b/%20/", "S3A://b//a b/./%20"] {
            assert_eq!(ObjectUrl::parse(text.as_ref()).unwrap().to_string(), "s3://b/a b/%20");
        }
        for text in ["s3://", "s3://b/../c", "hdfs://b/c", "s3/b", "./s3://b"] {
            assert_eq!(ObjectUrl::parse(text.as_ref()), None, "{text}");
        }
    }

    #[test]
    fn reject_url_does_not_repeat_credentials() {
        for text in [
            "s3://id:SECRET@b/k",
            "s3://id:SECRET/x@b/k",
            "az://c/k?sv=1&sig=SECRET",
            "https://b/k?X-Amz-Signature=SECRET",
        ] {
            assert!(!reject_url(text.as_ref()).unwrap_err().to_string().contains("SECRET"));
        }
    }
}
