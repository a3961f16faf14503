//! JSON Lines: one object, or one array of numbers, on each line.
//!
//! Values keep their source text, so integers of any size stay exact. Nested objects become columns
//! with dotted names.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::record::{Cell, DeclaredType, KeyIndex, Record, split_lines};
use crate::cell::CellType;

/// The column of a file whose lines are arrays, named as for a `.npy` file.
const ARRAY_COLUMN: &str = "features";
/// Bounds recursion. It is `serde_json`'s own limit.
const MAX_DEPTH: usize = 128;
/// The lines of comments that are searched for an object below them.
const MAX_PREAMBLE_LINE_COUNT: usize = 10;

/// Returns the index of the first line of `head` that is an object, unless it may be a quoted cell.
pub(super) fn find_first_object(head: &str, terminator: u8) -> Option<usize> {
    let mut lines = split_lines(head, terminator).take(MAX_PREAMBLE_LINE_COUNT);
    let is_object =
        |text: &str| text.starts_with("{\"") && !text.starts_with("{\"\"") && is_record(text);
    lines.find(|line| is_object(line.text)).map(|line| line.index)
}

/// Whether `line`, the first of a file, is a record of JSON Lines.
pub(super) fn is_record(line: &str) -> bool {
    let line = line.trim();
    match line.strip_prefix('{') {
        Some(rest) => rest.trim_start().starts_with(['"', '}']) && line.ends_with('}'),
        None => line.starts_with('[') && line.ends_with(']') && is_vector(line),
    }
}

/// Whether `head` starts as one JSON document does: indented, or an array of objects.
pub(super) fn is_document(head: &str) -> bool {
    let mut tokens = head.bytes().filter(|byte| !byte.is_ascii_whitespace());
    matches!(
        (tokens.next(), tokens.next()),
        (Some(b'['), Some(b'{' | b'[')) | (Some(b'{'), Some(b'"'))
    )
}

/// Parses `record.source` into `record.cells`.
///
/// # Errors
///
/// The predicate of a sentence about the line.
pub(super) fn parse_record(record: &mut Record, keys: &mut KeyIndex) -> Result<(), String> {
    let line = record.source.trim();
    if line.starts_with('[') {
        return keys.set_cell(record, ARRAY_COLUMN, Cell::new(line));
    }
    let mut parser = ObjectParser { line, rest: line, path: String::new(), record, keys };
    parser.parse_object(0)?;
    if parser.rest.is_empty() { Ok(()) } else { Err(parser.describe_error("the end of the line")) }
}

fn is_vector(text: &str) -> bool {
    !is_document(text) && CellType::classify(text).is_vector()
}

struct ObjectParser<'a, 'b> {
    line: &'a str,
    rest: &'a str,
    /// The dotted name of the member being parsed.
    path: String,
    record: &'b mut Record<'a>,
    keys: &'b mut KeyIndex,
}

impl<'a> ObjectParser<'a, '_> {
    fn parse_object(&mut self, depth: usize) -> Result<(), String> {
        if depth == MAX_DEPTH {
            return Err(format!("nests objects more than {MAX_DEPTH} deep"));
        }
        self.expect('{')?;
        if self.consume('}') {
            return Ok(());
        }
        let prefix_length = self.path.len();
        loop {
            let key = self.parse_string()?;
            self.expect(':')?;
            self.path.truncate(prefix_length);
            self.path.push_str(&key);
            self.parse_member(depth)?;
            if !self.consume(',') {
                return self.expect('}');
            }
        }
    }

    fn parse_member(&mut self, depth: usize) -> Result<(), String> {
        self.rest = self.rest.trim_ascii_start();
        let cell = match self.rest.as_bytes().first() {
            Some(b'{') => {
                self.path.push('.');
                return self.parse_object(depth + 1);
            }
            Some(b'"') => Cell { text: self.parse_string()?, declared_type: DeclaredType::String },
            _ => match self.take_value()? {
                "null" => Cell::default(),
                text @ ("true" | "false") => {
                    Cell { text: text.into(), declared_type: DeclaredType::Boolean }
                }
                text => Cell::new(text),
            },
        };
        self.keys.set_cell(self.record, &self.path, cell)
    }

    fn parse_string(&mut self) -> Result<Cow<'a, str>, String> {
        self.rest = self.rest.trim_ascii_start();
        if !self.rest.starts_with('"') {
            return Err(self.describe_error("a string"));
        }
        let literal = self.take_value()?;
        if literal.contains('\\') {
            let text = serde_json::from_str::<String>(literal);
            return text
                .map(Cow::Owned)
                .map_err(|_| self.describe_error("a valid escape sequence"));
        }
        Ok(literal[1..literal.len() - 1].into())
    }

    /// Consumes one value and returns its source text.
    fn take_value(&mut self) -> Result<&'a str, String> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => values.byte_offset(),
            _ => self.measure_non_finite().ok_or_else(|| self.describe_error("a value"))?,
        };
        let value;
        (value, self.rest) = self.rest.split_at(length);
        Ok(value)
    }

    /// Python's `json` writes `NaN` and `Infinity`, alone or in a vector, though JSON has neither.
    fn measure_non_finite(&self) -> Option<usize> {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|w| self.rest.starts_with(w));
        word.map(str::len).or_else(|| {
            let vector = &self.rest[..=self.rest.find(']')?];
            (vector.starts_with('[') && is_vector(vector)).then_some(vector.len())
        })
    }

    fn consume(&mut self, token: char) -> bool {
        self.rest.trim_ascii_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: char) -> Result<(), String> {
        if self.consume(token) { Ok(()) } else { Err(self.describe_error(&format!("`{token}`"))) }
    }

    fn describe_error(&self, expected: &str) -> String {
        let byte = self.line.len() - self.rest.len() + 1;
        format!("is not a JSON object: expected {expected} at byte {byte}")
    }
}
