//! The dialect of a delimited file, and the rule that each of its lines is a row or an error.

use super::record::{Cell, Record};
use super::tokenizer::{Punctuation, QuoteError, Tokenizer};
use crate::cell::CellType;
use crate::error::{FileError, TextOption};

/// How a delimited file is split into rows and columns.
#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub punctuation: Punctuation,
    /// Whether the quote character was set, which disables [`Self::check_multiline_record`].
    pub is_quote_explicit: bool,
    pub names: Vec<String>,
    /// The cells that a row must have. Columns after the last named one may be omitted.
    pub min_cell_count: usize,
    /// Whether the first column is text whatever it holds, and may contain the delimiter, as the
    /// words of GloVe and word2vec do.
    pub has_word_column: bool,
    /// Whether rows may end early, as those of a lower-triangular matrix do.
    pub is_triangular: bool,
}

/// Whether `part` ends a word such as `route 66`, and is no extra value before `values`. An
/// integer does only if no value is one.
pub(super) fn is_word_end<'a>(part: &str, mut values: impl Iterator<Item = &'a str>) -> bool {
    let is_integer = |text| CellType::classify(text) == CellType::Integer;
    !CellType::classify(part).is_scalar()
        || (part.bytes().all(|byte| byte.is_ascii_digit()) && !values.any(is_integer))
}

impl Dialect {
    /// Calls `visit` with each row of `text`. Only a blank line in a table of several columns is
    /// not a row.
    ///
    /// # Errors
    ///
    /// If a record has misplaced quotes or the wrong number of cells, or `visit` fails.
    pub fn visit_records(
        &self,
        text: &str,
        first_line: u64,
        mut visit: impl FnMut(&Record) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let mut tokenizer = Tokenizer::new(text, self.punctuation, first_line);
        let mut record = Record::default();
        while !tokenizer.is_at_end() {
            let line_count = tokenizer.read_record(&mut record).map_err(|error| {
                let problem = match error {
                    QuoteError::Unclosed => "a quote that is never closed",
                    QuoteError::TextAfterQuote => "a quoted cell with text after its closing quote",
                };
                FileError::text(TextOption::Quote, format!("line {} has {problem}", record.line))
            })?;
            if line_count > 1 && !self.is_quote_explicit {
                self.check_multiline_record(&record, line_count)?;
            }
            if record.cells.len() == self.names.len() || self.fit_record(&mut record)? {
                visit(&record)?;
            }
        }
        Ok(())
    }

    /// Handles a record with too few or too many cells. Returns whether it is a row.
    fn fit_record(&self, record: &mut Record) -> Result<bool, FileError> {
        let (actual, expected) = (record.cells.len(), self.names.len());
        let content = &record.cells[usize::from(self.punctuation.prefix.is_some())..];
        if content.iter().all(Cell::is_blank) {
            return Ok(expected == 1 || (content.len() > 1 && actual >= self.min_cell_count));
        }
        if self.has_word_column && actual > expected {
            // The word ends before the last `expected - 1` cells.
            let last_part = &record.cells[actual - expected].text;
            let values = record.cells[actual - expected + 1..].iter().map(|cell| &*cell.text);
            if is_word_end(last_part, values) {
                let source = record.source.trim_ascii_start();
                let length = last_part.as_ptr().addr() + last_part.len() - source.as_ptr().addr();
                record.cells.splice(..=actual - expected, [Cell::new(&source[..length])]);
                return Ok(true);
            }
        }
        let has_enough_cells = self.is_triangular || actual >= self.min_cell_count;
        if has_enough_cells && record.cells.iter().skip(expected).all(Cell::is_blank) {
            return Ok(true);
        }
        let line = record.line;
        let reason = format!("line {line} has {actual} cells and the table has {expected} columns");
        Err(FileError::text(TextOption::Delimiter, reason))
    }

    /// Rejects a record whose quotes enclose lines that are each a complete row, as happens when a
    /// file without quoting has one cell that starts with a quote and a later one that ends with one.
    fn check_multiline_record(&self, record: &Record, line_count: u64) -> Result<(), FileError> {
        let mut is_numeric = vec![true; self.names.len()];
        let mut cells = Vec::new();
        let lines = record.source.split(char::from(self.punctuation.terminator));
        for line in lines.filter(|line| !line.trim().is_empty()) {
            cells.clear();
            self.punctuation.split_unquoted(line, &mut cells);
            if !(self.min_cell_count..=self.names.len()).contains(&cells.len()) {
                return Ok(());
            }
            for (is_numeric, cell) in is_numeric.iter_mut().zip(&cells) {
                *is_numeric &= CellType::classify(&cell.text) != CellType::Text;
            }
        }
        let is_vector = |cell: &Cell| {
            cell.text.contains(['\r', '\n']) && CellType::classify(&cell.text).is_vector()
        };
        if !is_numeric[..self.min_cell_count].contains(&true) || record.cells.iter().any(is_vector)
        {
            return Ok(());
        }
        let (first, last) = (record.line, record.line + line_count - 1);
        let reason = format!(
            "a quote on line {first} closes on line {last}, but each of those lines is a complete row"
        );
        Err(FileError::text(TextOption::Quote, reason))
    }
}
