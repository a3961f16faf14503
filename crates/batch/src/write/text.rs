//! CSV and TSV output, quoted as in RFC 4180.

use std::io::Write;

use arrow_array::{Array, RecordBatch};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, Schema};
use rayon::prelude::*;

use super::formulas::is_formula;
use super::pending::Pending;
use super::retype::convert_to_utc;
use crate::error::FileError;

pub(super) struct TextEncoder {
    pub file: Pending,
    pub escaped_count: u64,
    delimiter: u8,
    escape_formulas: bool,
}

impl TextEncoder {
    /// Writes the header. Formulas are never escaped in a pipe, whose reader is a program.
    pub fn new(
        file: Pending,
        schema: &Schema,
        delimiter: u8,
        escape_formulas: bool,
    ) -> Result<Self, FileError> {
        let escape_formulas = escape_formulas && file.staged_path().is_some();
        let mut encoder = Self { file, escaped_count: 0, delimiter, escape_formulas };
        let mut header = encoder.create_buffer();
        for field in schema.fields() {
            header.text.push_str(field.name());
            header.end_text_cell();
        }
        header.end_row();
        encoder.write_buffer(&header)?;
        Ok(encoder)
    }

    pub fn write(&mut self, batches: &[RecordBatch]) -> Result<(), FileError> {
        // One batch for each thread bounds the text that is buffered.
        for batches in batches.chunks(rayon::current_num_threads()) {
            let mut buffers: Vec<_> = batches.iter().map(|_| self.create_buffer()).collect();
            buffers
                .par_iter_mut()
                .zip(batches)
                .try_for_each(|(buffer, batch)| buffer.push_batch(batch))?;
            buffers.iter().try_for_each(|buffer| self.write_buffer(buffer))?;
        }
        Ok(self.file.flush()?)
    }

    fn create_buffer(&self) -> TextBuffer {
        TextBuffer {
            delimiter: self.delimiter,
            escape_formulas: self.escape_formulas,
            ..TextBuffer::default()
        }
    }

    fn write_buffer(&mut self, buffer: &TextBuffer) -> std::io::Result<()> {
        self.escaped_count += buffer.escaped_count;
        self.file.write_all(buffer.text.as_bytes())
    }
}

/// Encoded rows. A cell is appended to `text`, and then quoted in place if it needs to be.
#[derive(Default)]
struct TextBuffer {
    text: String,
    /// The byte offsets in `text` of the current row and cell.
    row_start: usize,
    cell_start: usize,
    escaped_count: u64,
    delimiter: u8,
    escape_formulas: bool,
}

impl TextBuffer {
    fn push_batch(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let arrays =
            batch.columns().iter().map(|array| cast(array, &convert_to_utc(array.data_type())));
        let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
        // This text shows only inside lists and structs: a null cell is left empty.
        let options = FormatOptions::new().with_null("null");
        let mut columns = Vec::new();
        for array in &arrays {
            let formatter = ArrayFormatter::try_new(array, &options)?;
            columns.push((formatter, array.logical_nulls(), array.data_type().is_numeric()));
        }
        for row in 0..batch.num_rows() {
            for (formatter, nulls, is_numeric) in &columns {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    formatter.value(row).write(&mut self.text)?;
                }
                if *is_numeric { self.end_cell() } else { self.end_text_cell() }
            }
            self.end_row();
        }
        Ok(())
    }

    /// Escapes and quotes the current cell as needed, and ends it.
    fn end_text_cell(&mut self) {
        if self.escape_formulas && is_formula(&self.text[self.cell_start..]) {
            self.text.insert(self.cell_start, '\'');
            self.escaped_count += 1;
        }
        let cell = &self.text[self.cell_start..];
        if cell.bytes().any(|byte| byte == self.delimiter || matches!(byte, b'"' | b'\r' | b'\n')) {
            let escaped = cell.replace('"', "\"\"");
            self.text.truncate(self.cell_start);
            self.text.extend(["\"", &escaped, "\""]);
        }
        self.end_cell();
    }

    fn end_cell(&mut self) {
        self.text.push(self.delimiter.into());
        self.cell_start = self.text.len();
    }

    fn end_row(&mut self) {
        // Removes the last cell's delimiter.
        self.text.truncate(self.row_start.max(self.text.len().saturating_sub(1)));
        // Most readers skip a blank line, so a row of one empty cell is quoted.
        self.text.push_str(if self.text.len() == self.row_start { "\"\"\n" } else { "\n" });
        (self.row_start, self.cell_start) = (self.text.len(), self.text.len());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, StringArray};

    use super::*;

    #[test]
    fn cells_are_quoted_only_where_a_reader_needs_it() {
        let cells = [
            Some("a\tb"),
            Some("a,b"),
            Some("\"é\""),
            Some("a\rb"),
            Some("a\nb"),
            None,
            Some("=F(1,2)"),
        ];
        let column: ArrayRef = Arc::new(StringArray::from_iter(cells));
        let mut buffer =
            TextBuffer { delimiter: b',', escape_formulas: true, ..TextBuffer::default() };
        buffer.push_batch(&RecordBatch::try_from_iter([("text", column)]).unwrap()).unwrap();
        let expected = "a\tb\n\"a,b\"\n\"\"\"é\"\"\"\n\"a\rb\"\n\"a\nb\"\n\"\"\n\"'=F(1,2)\"\n";
        assert_eq!((buffer.text.as_str(), buffer.escaped_count), (expected, 1));
    }
}
