//! Lists, creates and removes files, whether they are local or in an object store.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::local::walk_directory;
use super::remote::client::{ListScope, Request};
use super::remote::object::Object;
use super::remote::url::is_remote;
use super::version::FileVersion;
use crate::error::{Error, Result};

#[derive(Clone)]
pub(crate) struct StoredFile {
    pub path: PathBuf,
    /// The version of an object, as its listing gave it.
    pub version: Option<FileVersion>,
}

impl From<PathBuf> for StoredFile {
    fn from(path: PathBuf) -> Self {
        Self { path, version: None }
    }
}

/// Lists the files at any depth below `directory`, sorted by name at each level.
pub(crate) fn list_descendants(directory: &Path) -> Result<Vec<StoredFile>> {
    if is_remote(directory) {
        let scope = ListScope::Descendants { max_count: usize::MAX };
        return request_listing(directory, scope)().map_err(Error::io(directory));
    }
    walk_directory(directory, &mut |_| true)
        .map(|paths| paths.into_iter().map(Into::into).collect())
}

/// Starts to list the paths directly in `directory`. One that does not exist has none.
pub(crate) fn request_children(directory: &Path) -> Request<Vec<PathBuf>> {
    if is_remote(directory) {
        let request = request_listing(directory, ListScope::Children);
        return Box::new(|| Ok(request()?.into_iter().map(|file| file.path).collect()));
    }
    let directory = directory.to_owned();
    Box::new(move || match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    })
}

/// Starts to list the objects below the URL `prefix`, sorted by name at each level.
pub(super) fn request_listing(prefix: &Path, scope: ListScope) -> Request<Vec<StoredFile>> {
    let Object { client, url } = match Object::from_path(prefix) {
        Ok(object) => object.expect("the prefix is a URL"),
        Err(error) => return Box::new(|| Err(error)),
    };
    let (request, prefix) = (client.list(&url.key, scope), prefix.to_owned());
    Box::new(move || {
        let objects = request()?;
        // Consoles and Hadoop mark a directory with an empty object, whose final slash is dropped.
        let directories: HashSet<_> = (objects.iter())
            .flat_map(|info| info.key.match_indices('/').map(|(end, _)| &info.key[..end]))
            .collect();
        let mut files = Vec::new();
        for info in &objects {
            let name = info.key.strip_prefix(&url.key).unwrap_or_default().trim_start_matches('/');
            let is_marker = info.version.size_bytes == 0 && directories.contains(info.key.as_str());
            if !name.is_empty() && !is_marker {
                files.push(StoredFile { path: prefix.join(name), version: Some(info.version) });
            }
        }
        files.sort_by(|first, second| first.path.cmp(&second.path));
        Ok(files)
    })
}

/// Creates an empty file at each of `paths`. A local file's directory must exist.
pub(crate) fn create_empty_files(paths: &[PathBuf]) -> Result<()> {
    apply_to_each(
        paths,
        |path| File::create(path).map(drop),
        |object| object.client.put(&object.url.key, Bytes::new()),
    )
}

pub(crate) fn remove_files(paths: &[PathBuf]) -> Result<()> {
    apply_to_each(
        paths,
        |path| fs::remove_file(path),
        |object| object.client.delete(&object.url.key),
    )
}

/// The requests run concurrently.
fn apply_to_each(
    paths: &[PathBuf],
    apply_locally: fn(&Path) -> io::Result<()>,
    start_request: fn(&Object) -> Request<()>,
) -> Result<()> {
    let mut requests = Vec::new();
    for path in paths {
        match Object::from_path(path).map_err(Error::io(path))? {
            Some(object) => requests.push((path, start_request(&object))),
            None => apply_locally(path).map_err(Error::io(path))?,
        }
    }
    requests.into_iter().try_for_each(|(path, request)| request().map_err(Error::io(path)))
}
