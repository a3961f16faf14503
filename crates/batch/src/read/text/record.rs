//! A row of cells, in any text format.

use std::borrow::Cow;
use std::collections::HashMap;

/// A file whose keys are data, such as word counts, would otherwise take rows × keys memory.
const MAX_KEY_COUNT: usize = 1 << 16;

/// The type that the file itself declares for a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum DeclaredType {
    #[default]
    None,
    String,
    Boolean,
    /// The timestamp or tag of a log, which is text even if it is like `0.000123`.
    LinePrefix,
}

/// The text of a cell, borrowed from its block unless it had escape sequences.
#[derive(Clone, Debug, Default)]
pub(super) struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub declared_type: DeclaredType,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), declared_type: DeclaredType::None }
    }

    pub fn from_prefix(text: &'a str) -> Self {
        Self { text: text.into(), declared_type: DeclaredType::LinePrefix }
    }

    /// Old DOS programs end a file with a Ctrl-Z.
    pub fn is_blank(&self) -> bool {
        self.text.chars().all(|character| character.is_whitespace() || character == '\x1a')
    }
}

/// One row. Cells past the end of `cells` are empty.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub cells: Vec<Cell<'a>>,
    /// The line on which the record starts, from 1.
    pub line: u64,
    /// The record as it is in the file, without its line terminator.
    pub source: &'a str,
}

impl<'a> Record<'a> {
    pub fn reset(&mut self, line: u64, source: &'a str) {
        self.cells.clear();
        (self.line, self.source) = (line, source);
    }

    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(Cell::is_blank)
    }
}

/// Assigns column indices to the keys of a format whose rows name their cells.
#[derive(Clone, Default)]
pub(super) struct KeyIndex {
    names: Vec<String>,
    indices: HashMap<String, usize>,
    /// Rows usually repeat their keys in order, so this index is tried before hashing.
    next_index: usize,
    is_frozen: bool,
}

impl KeyIndex {
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Makes any further key an error, once the schema is fixed.
    pub fn freeze(&mut self) {
        self.is_frozen = true;
    }

    /// # Errors
    ///
    /// The predicate of a sentence about the line, if `key` is new and cannot be added.
    pub fn get_or_insert(&mut self, key: &str) -> Result<usize, String> {
        let index = if self.names.get(self.next_index).is_some_and(|name| name == key) {
            self.next_index
        } else if let Some(&index) = self.indices.get(key) {
            index
        } else if self.is_frozen {
            return Err(format!(
                "has the key `{key}`, which the first row of the stream lacks; \
                 give that row every key, or read a file"
            ));
        } else if self.names.len() == MAX_KEY_COUNT {
            return Err(format!("exceeds the limit of {MAX_KEY_COUNT} distinct keys"));
        } else {
            self.indices.insert(key.into(), self.names.len());
            self.names.push(key.into());
            self.names.len() - 1
        };
        self.next_index = (index + 1) % self.names.len();
        Ok(index)
    }

    /// Stores `cell` in the column of `key`.
    ///
    /// # Errors
    ///
    /// As [`Self::get_or_insert`], and if `record` already has a value for `key`.
    pub fn set_cell<'a>(
        &mut self,
        record: &mut Record<'a>,
        key: &str,
        cell: Cell<'a>,
    ) -> Result<(), String> {
        let index = self.get_or_insert(key)?;
        if record.cells.len() <= index {
            record.cells.resize_with(index + 1, Cell::default);
        }
        let previous = std::mem::replace(&mut record.cells[index], cell);
        if previous.text.is_empty() { Ok(()) } else { Err(format!("has the key `{key}` twice")) }
    }
}

/// Removes what remains of a CRLF or LFCR terminator around a line.
#[inline]
pub(super) fn trim_line(line: &str) -> &str {
    line.trim_matches(['\r', '\n'])
}

/// A line that is not blank.
pub(super) struct Line<'a> {
    /// From 0, counting blank lines too.
    pub index: usize,
    pub offset: usize,
    pub text: &'a str,
}

/// Splits `text` at `terminator`, omitting blank lines.
pub(super) fn split_lines(text: &str, terminator: u8) -> impl Iterator<Item = Line<'_>> {
    let mut end = 0;
    text.split_inclusive(char::from(terminator)).enumerate().filter_map(move |(index, line)| {
        let offset = end;
        end += line.len();
        (!Cell::new(line).is_blank()).then(|| Line { index, offset, text: trim_line(line) })
    })
}
