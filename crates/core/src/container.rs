//! The model file: a versioned, checksummed container of typed sections, read in place.
//!
//! `docs/model-format.md` describes the bytes.

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh64::{Xxh64, xxh64};

const _: () =
    assert!(cfg!(target_endian = "little"), "sections are read in place as little-endian");

/// The first bytes of every model file.
pub const MAGIC: [u8; 8] = *b"ISOFOLD\0";
/// The format version that this release writes. It reads every earlier one too.
pub const VERSION: u32 = 2;
/// Sections start on cache lines, so that vector loads never straddle two.
const ALIGNMENT: usize = 64;

/// A section's name.
pub type Tag = [u8; 4];

/// A number type that a section can hold.
pub trait Element: Pod {
    /// The type's name in the table of contents.
    const KIND: [u8; 4];
}

macro_rules! elements {
    ($($element:ty = $kind:literal),*) => {
        $(impl Element for $element {
            const KIND: [u8; 4] = *$kind;
        })*
    };
}
elements!(u8 = b"u8  ", i8 = b"i8  ", u16 = b"u16 ", i16 = b"i16 ", u32 = b"u32 ");
elements!(f32 = b"f32 ", f64 = b"f64 ");

/// Why a byte slice is not a valid model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// The magic bytes are absent.
    #[error("this is not an isofold model")]
    NotAModel,
    /// The format version is unknown.
    #[error("the model has format version {0} and this isofold reads 1 to {VERSION}")]
    Version(u32),
    /// The file is not as long as its header says.
    #[error("the model is damaged: it has {actual} bytes instead of {expected}")]
    Length {
        /// The length in the header.
        expected: u64,
        /// The length of the file.
        actual: u64,
    },
    /// The bytes have changed since they were written.
    #[error("the model is damaged: its checksum does not match")]
    Checksum,
    /// The bytes do not start on an 8-byte boundary, so they cannot be read in place.
    #[error("the model's bytes must be aligned to 8")]
    Misaligned,
    /// A section is absent, or disagrees with the others.
    #[error("the model is damaged: section {} is missing or malformed", .0.escape_ascii())]
    Section(Tag),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    sections: u32,
    length: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    tag: Tag,
    kind: [u8; 4],
    offset: u64,
    length: u64,
}

/// A checked view of a model file's bytes.
#[derive(Clone, Copy, Debug)]
pub struct Container<'a> {
    body: &'a [u8],
    entries: &'a [Entry],
    checksum: u64,
}

impl<'a> Container<'a> {
    /// Validates the magic bytes, version, length and checksum of a whole file.
    ///
    /// # Errors
    ///
    /// The [`FormatError`] of the first check that fails, or [`FormatError::Misaligned`] if `bytes`
    /// is not 8-byte aligned.
    pub fn open(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let header = bytes.get(..size_of::<Header>()).filter(|bytes| bytes.starts_with(&MAGIC));
        let header: &Header = bytemuck::try_from_bytes(header.ok_or(FormatError::NotAModel)?)
            .map_err(|_| FormatError::Misaligned)?;
        if !(1..=VERSION).contains(&header.version) {
            return Err(FormatError::Version(header.version));
        }
        if header.length != bytes.len() as u64 {
            return Err(FormatError::Length {
                expected: header.length,
                actual: bytes.len() as u64,
            });
        }
        let (body, checksum) = bytes.split_last_chunk().ok_or(FormatError::Checksum)?;
        let checksum = u64::from_le_bytes(*checksum);
        if xxh64(body, 0) != checksum {
            return Err(FormatError::Checksum);
        }
        let contents = u64::from(header.sections) * size_of::<Entry>() as u64;
        let entries = get_slice(body, size_of::<Header>() as u64, contents);
        Ok(Self { body, entries: entries.ok_or(FormatError::NotAModel)?, checksum })
    }

    /// The file's format version.
    pub fn version(&self) -> u32 {
        bytemuck::from_bytes::<Header>(&self.body[..size_of::<Header>()]).version
    }

    /// The file's checksum, which also serves as the model's identity.
    pub fn checksum(&self) -> u64 {
        self.checksum
    }

    /// Whether there is a section named `tag`.
    pub fn has(&self, tag: Tag) -> bool {
        self.entries.iter().any(|entry| entry.tag == tag)
    }

    /// The elements of the section named `tag`.
    ///
    /// # Errors
    ///
    /// [`FormatError::Section`] if no such section has element type `E`, or if it is out of bounds
    /// or misaligned.
    pub fn section<E: Element>(&self, tag: Tag) -> Result<&'a [E], FormatError> {
        let entry = self.entries.iter().find(|entry| entry.tag == tag && entry.kind == E::KIND);
        let values = entry.and_then(|entry| get_slice(self.body, entry.offset, entry.length));
        values.ok_or(FormatError::Section(tag))
    }

    /// The elements of the section named `tag`, or none if there is no such section.
    ///
    /// # Errors
    ///
    /// Those of [`section`](Self::section), for a section that is present.
    pub fn optional_section<E: Element>(&self, tag: Tag) -> Result<&'a [E], FormatError> {
        if self.has(tag) { self.section(tag) } else { Ok(&[]) }
    }
}

/// The file at the start of `bytes`, such as a flash partition, by the length in its header. It is
/// all of `bytes` if they do not start with a complete file, and [`Container::open`] then says why.
pub fn trim_to_file(bytes: &[u8]) -> &[u8] {
    let header = get_slice::<Header>(bytes, 0, size_of::<Header>() as u64).and_then(<[_]>::first);
    header.and_then(|header| get_slice(bytes, 0, header.length)).unwrap_or(bytes)
}

fn get_slice<E: Pod>(bytes: &[u8], offset: u64, length: u64) -> Option<&[E]> {
    let bytes = bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?)?;
    bytemuck::try_cast_slice(bytes).ok()
}

/// A section to write.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    tag: Tag,
    kind: [u8; 4],
    bytes: &'a [u8],
}

impl<'a> Section<'a> {
    /// A section named `tag` that holds `values`.
    pub fn new<E: Element>(tag: Tag, values: &'a [E]) -> Self {
        Self { tag, kind: E::KIND, bytes: bytemuck::cast_slice(values) }
    }

    /// The same, or `None` if `values` is empty.
    pub fn new_optional<E: Element>(tag: Tag, values: &'a [E]) -> Option<Self> {
        (!values.is_empty()).then(|| Self::new(tag, values))
    }
}

/// The length in bytes of the file that holds `sections`.
pub fn file_length(sections: &[Section]) -> usize {
    let payload: usize = sections.iter().map(|section| pad_length(section.bytes.len())).sum();
    pad_length(table_of_contents_end(sections)) + payload + size_of::<u64>()
}

/// An upper bound on the length of a file whose `section_count` sections hold `payload_bytes`.
pub const fn max_file_length(section_count: usize, payload_bytes: usize) -> usize {
    let overhead = size_of::<Header>() + section_count * (size_of::<Entry>() + ALIGNMENT);
    (overhead + payload_bytes).next_multiple_of(ALIGNMENT) + ALIGNMENT + size_of::<u64>()
}

/// Serializes `sections` to `sink` in consecutive chunks, and returns the file's checksum.
///
/// # Errors
///
/// The first error that `sink` returns.
pub fn write<E>(
    sections: &[Section],
    mut sink: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<u64, E> {
    let mut hasher = Xxh64::new(0);
    let mut emit = |bytes: &[u8]| {
        hasher.update(bytes);
        sink(bytes)
    };
    let padding = |length: usize| &[0; ALIGNMENT][..pad_length(length) - length];

    let (count, length) = (sections.len() as u32, file_length(sections) as u64);
    emit(bytemuck::bytes_of(&Header { magic: MAGIC, version: VERSION, sections: count, length }))?;
    let mut offset = pad_length(table_of_contents_end(sections)) as u64;
    for &Section { tag, kind, bytes } in sections {
        emit(bytemuck::bytes_of(&Entry { tag, kind, offset, length: bytes.len() as u64 }))?;
        offset += pad_length(bytes.len()) as u64;
    }
    emit(padding(table_of_contents_end(sections)))?;
    for section in sections {
        emit(section.bytes)?;
        emit(padding(section.bytes.len()))?;
    }
    let checksum = hasher.digest();
    sink(&checksum.to_le_bytes())?;
    Ok(checksum)
}

fn table_of_contents_end(sections: &[Section]) -> usize {
    size_of::<Header>() + sections.len() * size_of::<Entry>()
}

fn pad_length(length: usize) -> usize {
    length.next_multiple_of(ALIGNMENT)
}
