//! The optional sections of a compact model's file.

use core::ffi::CStr;

use crate::container::{Container, FormatError, Section, Tag};

pub(super) const WINDOW: Tag = *b"WNDW";
pub(super) const SAMPLE_RATE: Tag = *b"FREQ";
pub(super) const CHANNEL_NAMES: Tag = *b"CHAN";
pub(super) const LABELS: Tag = *b"CIDX";
pub(super) const CLASS_NAMES: Tag = *b"CNAM";
pub(super) const THRESHOLD: Tag = *b"ATHR";

/// The optional sections of a compact model. An empty one is absent from the file.
/// `docs/model-format.md` describes them.
#[derive(Clone, Copy, Debug, Default)]
pub struct SensorSections<'a> {
    /// The window's length and hop, in readings.
    pub window: &'a [u32],
    /// One value: the readings per second.
    pub sample_rate: &'a [f32],
    /// The name of each value of a reading, in UTF-8, each followed by a zero byte.
    pub channel_names: &'a [u8],
    /// Each prototype's class index.
    pub labels: &'a [u16],
    /// The name of each class, encoded as `channel_names` is.
    pub class_names: &'a [u8],
    /// One value: the distance to the nearest prototype at which the anomaly score is 1.
    pub threshold: &'a [f32],
}

impl<'a> SensorSections<'a> {
    /// The number of sections, if none is empty.
    pub const MAX_COUNT: usize = 6;

    /// The sections to write.
    pub fn sections(self) -> impl Iterator<Item = Section<'a>> {
        let sections: [_; SensorSections::MAX_COUNT] = [
            Section::new_optional(WINDOW, self.window),
            Section::new_optional(SAMPLE_RATE, self.sample_rate),
            Section::new_optional(CHANNEL_NAMES, self.channel_names),
            Section::new_optional(LABELS, self.labels),
            Section::new_optional(CLASS_NAMES, self.class_names),
            Section::new_optional(THRESHOLD, self.threshold),
        ];
        sections.into_iter().flatten()
    }

    /// Reads the sections that `file` has, without validating their values.
    ///
    /// # Errors
    ///
    /// [`FormatError::Section`] names a section of the wrong type or out of bounds.
    pub fn read(file: &Container<'a>) -> Result<Self, FormatError> {
        Ok(Self {
            window: file.optional_section(WINDOW)?,
            sample_rate: file.optional_section(SAMPLE_RATE)?,
            channel_names: file.optional_section(CHANNEL_NAMES)?,
            labels: file.optional_section(LABELS)?,
            class_names: file.optional_section(CLASS_NAMES)?,
            threshold: file.optional_section(THRESHOLD)?,
        })
    }
}

/// A list of names, read in place. It is empty if the model does not store them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Names<'a>(&'a str);

impl<'a> Names<'a> {
    /// Returns `None` unless `bytes` is UTF-8 in which every name ends with a zero byte.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        str::from_utf8(bytes).ok().filter(|_| matches!(bytes, [] | [.., 0])).map(Self)
    }

    /// The number of names.
    pub fn len(self) -> usize {
        self.iter_terminated().count()
    }

    /// Whether there are no names.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The names, in order.
    pub fn iter(self) -> impl Iterator<Item = &'a str> + Clone {
        self.0.split_terminator('\0')
    }

    /// The name at `index`.
    pub fn get(self, index: usize) -> Option<&'a str> {
        self.get_c_str(index)?.to_str().ok()
    }

    /// The name at `index`, with its zero byte.
    pub fn get_c_str(self, index: usize) -> Option<&'a CStr> {
        CStr::from_bytes_with_nul(self.iter_terminated().nth(index)?).ok()
    }

    fn iter_terminated(self) -> impl Iterator<Item = &'a [u8]> {
        self.0.as_bytes().split_inclusive(|&byte| byte == 0)
    }
}
