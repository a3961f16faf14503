//! Options that say how inputs are parsed.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use encoding_rs::Encoding;

use crate::cell::DecimalSeparator;
use crate::error::{Error, Result, TextOption};

/// How inputs are opened. A text option that is `None` is inferred for each file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// Whether text files have a header row.
    pub header: Option<bool>,
    /// Read a pipe as its rows arrive, which allows one pass only. Otherwise it is first copied to
    /// a temporary file.
    pub streaming: bool,
    /// Map Parquet, Arrow and `.npy` files into memory, which saves a copy. Truncating a mapped
    /// file kills the process with `SIGBUS`; by default that is [`Error::Changed`].
    pub memory_map: bool,
    /// The character between cells.
    pub delimiter: Option<Delimiter>,
    /// The character around a cell that contains delimiters or line breaks.
    pub quote: Option<Quote>,
    /// The decimal separator. When it is set, numbers may also have thousands separators.
    pub decimal: Option<DecimalSeparator>,
    /// The exact number of lines above the header, or above the first row if there is no header.
    pub skip_rows: Option<usize>,
    /// The encoding of files that have no byte-order mark. The default is UTF-8.
    pub encoding: Option<TextEncoding>,
}

impl ReadOptions {
    /// The text options that are set.
    pub(crate) fn text_options(&self) -> impl Iterator<Item = TextOption> {
        [
            self.header.map(|_| TextOption::Header),
            self.delimiter.map(|_| TextOption::Delimiter),
            self.quote.map(|_| TextOption::Quote),
            self.decimal.map(|_| TextOption::Decimal),
            self.skip_rows.map(|_| TextOption::SkipRows),
            self.encoding.map(|_| TextOption::Encoding),
        ]
        .into_iter()
        .flatten()
    }

    /// For a source without text files, of which `path` is the first. Binary formats name their
    /// columns, so `header: Some(true)` holds for them.
    ///
    /// # Errors
    ///
    /// [`Error::InapplicableOption`] if any other text option is set.
    pub(crate) fn reject_text_options(&self, path: &Path) -> Result<()> {
        let is_satisfied = |option| option == TextOption::Header && self.header == Some(true);
        match self.text_options().find(|&option| !is_satisfied(option)) {
            Some(option) => Err(Error::InapplicableOption {
                path: path.into(),
                option,
                format: "not text".into(),
            }),
            None => Ok(()),
        }
    }
}

/// The character between the cells of a row: a tab, ASCII punctuation, or a space, which stands
/// for any run of spaces and tabs. Parsed from the character, `\t`, `tab` or `space`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            b"space" => Ok(Self(b' ')),
            &[byte] if !byte.is_ascii_alphanumeric() && !b"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err("expected one ASCII punctuation character, tab or space"),
        }
    }
}

/// How cells are quoted. Parsed from the character or `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote(pub(crate) Option<u8>);

impl Quote {
    /// No cell is quoted: a quotation mark is an ordinary character.
    pub const NONE: Self = Self(None);
}

impl FromStr for Quote {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"none" => Ok(Self::NONE),
            &[byte] if byte.is_ascii_punctuation() => Ok(Self(Some(byte))),
            _ => Err("expected one ASCII punctuation character, or none"),
        }
    }
}

/// A character encoding. Parsed from a label of the WHATWG Encoding Standard, such as
/// `windows-1252`, `latin1`, `shift_jis` or `utf-16le`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextEncoding(pub(crate) &'static Encoding);

impl FromStr for TextEncoding {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Encoding::for_label_no_replacement(text.as_bytes()).map(Self).ok_or(
            "expected an encoding such as utf-8, windows-1252, latin1, shift_jis or utf-16le",
        )
    }
}

impl fmt::Display for TextEncoding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.name())
    }
}
