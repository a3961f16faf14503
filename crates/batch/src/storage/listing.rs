//! Expands files, directories, globs and tables into an ordered list of files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

#[cfg(feature = "delta")]
use super::delta::table::list_table;
use super::entry::{Entry, get_parent};
use super::file_kind::{FileKind, is_hidden, may_hide_data};
use super::input_file::InputFile;
use super::local::walk_directory;
use super::path::{FileId, resolve_path};
use super::remote::client::Request;
use super::remote::object::Object;
use super::remote::url::{is_remote, reject_url};
use super::stored_file::{StoredFile, list_descendants};
use super::table_format::{TableDetector, is_delta_table};
use super::version::FileVersion;
use crate::error::{Error, Result};

const GLOB_OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// Keeps the message about unrecognized files to a few lines.
const MAX_NAMED_FILES: usize = 5;

/// The locations that the inputs cover, with links resolved.
#[derive(Default)]
pub(crate) struct Listing {
    files: HashSet<FileId>,
    directories: HashSet<PathBuf>,
    globs: Vec<Pattern>,
    tables: TableDetector,
    /// The hidden paths that were considered for a note.
    hidden_paths: HashSet<PathBuf>,
    /// One for each skipped data file, or directory of them, whose name starts with `_`.
    pub notes: Vec<String>,
}

impl Listing {
    /// Lists the files of `inputs`, in order.
    ///
    /// # Errors
    ///
    /// If an input is an unsupported URL, is an Iceberg or Hudi table, is inside any table, has no
    /// data file, or is a directory with an unrecognized file.
    pub fn expand(inputs: &[impl AsRef<Path>]) -> Result<(Self, Vec<Entry>)> {
        let inputs = inputs.iter().map(AsRef::as_ref);
        inputs.clone().try_for_each(reject_url)?;
        let requests = inputs.clone().map(request_object_version).collect::<Result<Vec<_>>>()?;
        let (mut listing, mut entries) = (Self::default(), Vec::new());
        for (input, request) in inputs.zip(requests) {
            let input_entries = match request().map_err(Error::io(input))? {
                None if is_remote(input) => listing.expand_prefix(input)?,
                None => listing.expand_local(input)?,
                version => vec![Entry::from_file(StoredFile { path: input.into(), version })],
            };
            if input_entries.is_empty() {
                let source = io::Error::new(io::ErrorKind::NotFound, "no data files found");
                return Err(Error::io(input)(source));
            }
            entries.extend(input_entries);
        }
        if entries.is_empty() {
            return Err(Error::Usage("there is no input".into()));
        }
        for entry in &entries {
            // Standard input may be redirected from a file.
            let path = if entry.is_stdin() { Path::new("/dev/stdin") } else { &entry.file.path };
            if is_remote(path) || path.is_file() {
                if entry.table_file.is_none() {
                    listing.tables.reject_table(get_parent(path))?;
                }
                listing.files.insert(FileId::from_path(path));
            }
        }
        Ok((listing, entries))
    }

    fn expand_local(&mut self, input: &Path) -> Result<Vec<Entry>> {
        let root = get_literal_prefix(input);
        if input.is_dir() {
            if is_delta_table(input)? {
                return self.expand_table(input);
            }
            Ok(create_entries(input, self.list_directory(input)?))
        } else if input.exists() || root == input {
            Ok(vec![Entry::from_file(input.to_owned().into())])
        } else {
            Ok(create_entries(&root, self.list_glob(input, &root)?))
        }
    }

    fn expand_table(&mut self, root: &Path) -> Result<Vec<Entry>> {
        self.directories.insert(resolve_path(root));
        let entries = list_table(root)?;
        if entries.is_empty() {
            let reason = "this Delta table has no rows at its latest version".into();
            return Err(Error::File { path: root.into(), reason });
        }
        Ok(entries)
    }

    /// Expands a URL that names no object: a prefix, or else a glob.
    fn expand_prefix(&mut self, input: &Path) -> Result<Vec<Entry>> {
        if is_delta_table(input)? {
            return self.expand_table(input);
        }
        let (input, root) = (&resolve_path(input), &resolve_path(&get_literal_prefix(input)));
        if !is_remote(root) {
            return Err(Error::Usage(format!("{}: a bucket cannot be a glob", input.display())));
        }
        let mut files = list_descendants(root)?;
        self.tables.add_listing(root, &files);
        if root == input || files.iter().any(|file| file.path.starts_with(input)) {
            self.tables.reject_table(input)?;
            self.directories.insert(input.clone());
            files.retain(|file| file.path.starts_with(input) && self.is_visible(input, file));
            let mut entries = create_entries(input, self.select_data_files(input, files)?);
            for entry in &mut entries {
                entry.is_assumed_parquet = entry.file.path.extension().is_none();
            }
            return Ok(entries);
        }

        let pattern = self.add_glob(input, root)?;
        let mut matches = Vec::new();
        for file in files {
            let mut paths = file.path.ancestors().take_while(|path| path != root);
            match paths.find(|path| pattern.matches_path_with(path, GLOB_OPTIONS)) {
                Some(_) if !self.is_visible(root, &file) => {}
                Some(path) if path != file.path => {
                    let directory = path.to_owned();
                    matches.extend(self.select_data_files(&directory, vec![file])?);
                    self.directories.insert(directory);
                }
                Some(_) if FileKind::detect(&file) != FileKind::Auxiliary => matches.push(file),
                _ => {}
            }
        }
        matches.sort_by(|first, second| first.path.as_os_str().cmp(second.path.as_os_str()));
        Ok(create_entries(root, matches))
    }

    /// Whether the object `file` has no hidden name below `root`. Notes it if it is hidden data.
    fn is_visible(&mut self, root: &Path, file: &StoredFile) -> bool {
        let paths = file.path.ancestors().take_while(|&path| path != root);
        let hidden_paths: Vec<_> = paths.filter(|path| has_hidden_name(path)).collect();
        if let [path] = hidden_paths[..]
            && FileKind::from_name(&file.path) == FileKind::Data
        {
            self.note_hidden_path(path, || true);
        }
        hidden_paths.is_empty()
    }

    /// Records `pattern`, whose components up to the first wildcard are `root`.
    fn add_glob(&mut self, pattern: &Path, root: &Path) -> Result<Pattern> {
        let escaped_root = Pattern::escape(&resolve_path(&root.join(".")).to_string_lossy());
        let mut resolved = PathBuf::from(escaped_root);
        resolved.extend(pattern.iter().skip(root.iter().count()));
        let glob = Pattern::new(&resolved.to_string_lossy())
            .map_err(|error| Error::Usage(format!("{}: {error}", pattern.display())))?;
        self.globs.push(glob.clone());
        Ok(glob)
    }

    /// Lists the local matches of `pattern`, whose components up to the first wildcard are `root`.
    fn list_glob(&mut self, pattern: &Path, root: &Path) -> Result<Vec<StoredFile>> {
        let to_error = |error| Error::Usage(format!("{}: {error}", pattern.display()));
        let root_depth = root.iter().count();
        self.add_glob(pattern, root)?;

        let mut files = Vec::new();
        for path in glob::glob_with(&pattern.to_string_lossy(), GLOB_OPTIONS).map_err(to_error)? {
            let path = path.map_err(|error| Error::io(pattern)(error.into()))?;
            // `glob` drops a leading `./`.
            let path = if root.starts_with(".") { Path::new(".").join(path) } else { path };
            if let Some(depth) = path.iter().skip(root_depth).position(is_hidden) {
                let path = PathBuf::from_iter(path.iter().take(root_depth + depth + 1));
                self.note_hidden_path(&path, || has_local_data(&path));
            } else if path.is_dir() {
                files.extend(self.list_directory(&path)?);
            } else {
                let file = StoredFile::from(path);
                files.extend((FileKind::detect(&file) != FileKind::Auxiliary).then_some(file));
            }
        }
        files.sort_by(|first, second| first.path.as_os_str().cmp(second.path.as_os_str()));
        files.dedup_by(|first, second| first.path == second.path);
        Ok(files)
    }

    /// Lists the data files below the local `directory`.
    fn list_directory(&mut self, directory: &Path) -> Result<Vec<StoredFile>> {
        self.tables.reject_table(directory)?;
        self.directories.insert(resolve_path(directory));
        let mut is_visible = |path: &Path| {
            let is_visible = !has_hidden_name(path);
            if !is_visible {
                self.note_hidden_path(path, || has_local_data(path));
            } else if path.is_symlink() && path.is_dir() {
                self.directories.insert(resolve_path(path));
            }
            is_visible
        };
        let mut paths = walk_directory(directory, &mut is_visible)?;
        paths.retain(|path| !has_hidden_name(path) || is_visible(path));
        self.select_data_files(directory, paths.into_iter().map(StoredFile::from).collect())
    }

    /// Drops the auxiliary ones of `files`, which lie below `directory`, and rejects unknown ones.
    fn select_data_files(
        &mut self,
        directory: &Path,
        files: Vec<StoredFile>,
    ) -> Result<Vec<StoredFile>> {
        let (mut data_files, mut unknown_names) = (Vec::new(), Vec::new());
        for file in files {
            match FileKind::detect(&file) {
                FileKind::Data => data_files.push(file),
                FileKind::Auxiliary => {}
                FileKind::Unknown => {
                    self.tables.reject_table(get_parent(&file.path))?;
                    let name = file.path.strip_prefix(directory).unwrap_or(&file.path);
                    unknown_names.push(name.display().to_string());
                }
            }
        }
        if unknown_names.is_empty() {
            return Ok(data_files);
        }
        let omitted_count = unknown_names.len().saturating_sub(MAX_NAMED_FILES);
        unknown_names.truncate(MAX_NAMED_FILES);
        unknown_names.extend((omitted_count > 0).then(|| format!("and {omitted_count} more")));
        let reason = format!(
            "cannot tell from the extension whether these files hold rows: {}; select the files \
             to read with a quoted glob, such as '{}'",
            unknown_names.join(", "),
            directory.join("**").join("*.parquet").display()
        );
        Err(Error::File { path: directory.into(), reason })
    }

    fn note_hidden_path(&mut self, path: &Path, has_data: impl FnOnce() -> bool) {
        if path.file_name().is_some_and(may_hide_data)
            && self.hidden_paths.insert(path.into())
            && has_data()
        {
            self.notes.push(format!("{}: skipped, since its name starts with `_`", path.display()));
        }
    }

    /// Fails if `output` is an input, or would be one in the next run of the same command.
    pub fn check_output_path(&self, output: &Path) -> Result<()> {
        reject_url(output)?;
        let reject = |reason| Err(Error::Usage(format!("{} {reason}", output.display())));
        if self.files.contains(&FileId::from_path(output)) {
            return reject("is an input, and an output never replaces one");
        }
        let resolved = resolve_path(output);
        let kind = FileKind::from_name(&resolved);
        let is_in_directory = resolved
            .ancestors()
            .take_while(|path| !has_hidden_name(path))
            .filter_map(Path::parent)
            .any(|directory| self.directories.contains(directory));
        let is_match =
            self.globs.iter().any(|glob| glob.matches_path_with(&resolved, GLOB_OPTIONS));
        if (is_in_directory && kind == FileKind::Data) || (is_match && kind != FileKind::Auxiliary)
        {
            return reject(
                "lies among the inputs, so the next run would read it; write it elsewhere",
            );
        }
        Ok(())
    }
}

#[cfg(not(feature = "delta"))]
fn list_table(root: &Path) -> Result<Vec<Entry>> {
    let reason = "Delta Lake tables need a build with the Cargo feature `delta`".into();
    Err(Error::File { path: root.into(), reason })
}

/// Whether `path` is a regular file or an object that can be read and starts with `magic`.
///
/// # Errors
///
/// [`Error::Usage`] if `path` is an unsupported URL, and [`Error::Io`] if the request for an
/// object's metadata fails.
pub fn has_magic_bytes(path: &Path, magic: &[u8]) -> Result<bool> {
    reject_url(path)?;
    let version = request_object_version(path)?().map_err(Error::io(path))?;
    if version.is_none() && !path.is_file() {
        return Ok(false);
    }
    let mut start = vec![0; magic.len()];
    let file = InputFile::from_stored(&StoredFile { path: path.into(), version });
    Ok(file.and_then(|file| file.open()?.read_exact(&mut start)).is_ok() && start == magic)
}

/// Starts to request the version of the object at `input`. There is none for a path or a prefix.
fn request_object_version(input: &Path) -> Result<Request<Option<FileVersion>>> {
    let is_prefix = |object: &Object| {
        object.url.key.is_empty() || input.as_os_str().as_encoded_bytes().ends_with(b"/")
    };
    let object = Object::from_path(input).map_err(Error::io(input))?;
    let request = (object.filter(|object| !is_prefix(object)))
        .map(|object| object.client.get_version(&object.url.key));
    Ok(Box::new(|| match request.map(|request| request()) {
        // Stores with real directories report one as an empty object.
        Some(Ok(version)) if version.size_bytes == 0 => Ok(None),
        Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        response => response.transpose(),
    }))
}

fn create_entries(root: &Path, files: Vec<StoredFile>) -> Vec<Entry> {
    files.into_iter().map(|file| Entry::from_descendant(root, file)).collect()
}

/// Whether the hidden local `path` is a data file, or a directory with one.
fn has_local_data(path: &Path) -> bool {
    if !path.is_dir() {
        return FileKind::from_name(path) == FileKind::Data;
    }
    // The directory is no input, so a failure to list it must not end the run.
    let paths = walk_directory(path, &mut |subdirectory| !has_hidden_name(subdirectory));
    let is_data =
        |path: PathBuf| !has_hidden_name(&path) && FileKind::detect(&path.into()) == FileKind::Data;
    paths.map_or(true, |paths| paths.into_iter().any(is_data))
}

fn has_hidden_name(path: &Path) -> bool {
    path.file_name().is_some_and(is_hidden)
}

/// The components of `input` before the first that has a wildcard.
fn get_literal_prefix(input: &Path) -> PathBuf {
    let is_glob = |name: &OsStr| name.to_string_lossy().contains(['*', '?', '[']);
    input.iter().take_while(|name| !is_glob(name)).collect()
}
