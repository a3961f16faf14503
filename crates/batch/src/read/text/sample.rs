//! The first rows of a file, split at one candidate delimiter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::record::Record;
use super::tokenizer::{Punctuation, QuoteError, Tokenizer};
use crate::cell::{CellType, DecimalSeparator, NumberFormat};

/// Enough rows to outvote any preamble of titles and comments.
const MAX_ROW_COUNT: usize = 100;
/// Bounds the work on wide tables, once there are [`MIN_ROW_COUNT`] rows.
const MAX_CELL_COUNT: usize = 4096;
/// Enough rows to tell a header from data.
const MIN_ROW_COUNT: usize = 12;

/// A record that is not blank, without its prefix.
pub(super) struct SampleRow<'a> {
    pub line: u64,
    /// The byte offsets of the record and of the next one.
    pub start: usize,
    pub end: usize,
    pub source: &'a str,
    pub cells: Vec<Cow<'a, str>>,
    pub types: Vec<CellType>,
}

impl SampleRow<'_> {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn count_numeric(&self) -> usize {
        self.types.iter().filter(|cell_type| cell_type.is_numeric()).count()
    }

    pub fn count_filled(&self) -> usize {
        self.types.iter().filter(|&&cell_type| cell_type != CellType::Empty).count()
    }

    pub fn parse_numbers(&self) -> Vec<f64> {
        self.cells.iter().filter_map(|text| NumberFormat::AnySeparator.parse(text)).collect()
    }
}

pub(super) struct Sample<'a> {
    pub punctuation: Punctuation,
    pub rows: Vec<SampleRow<'a>>,
    /// The most frequent number of cells among the rows that have numbers.
    pub column_count: usize,
    /// Whether the text has more rows than a sample takes.
    pub is_full: bool,
    /// Whether some record had to be split as if it had no quotes.
    pub has_misplaced_quote: bool,
}

impl<'a> Sample<'a> {
    pub fn new(text: &'a str, punctuation: Punctuation, first_line: u64) -> Self {
        let mut tokenizer = Tokenizer::new(text, punctuation, first_line);
        let (mut record, mut rows) = (Record::default(), Vec::new());
        let (mut cell_count, mut has_misplaced_quote) = (0, false);
        while !tokenizer.is_at_end()
            && rows.len() < MAX_ROW_COUNT
            && (cell_count < MAX_CELL_COUNT || rows.len() < MIN_ROW_COUNT)
        {
            let start = tokenizer.offset();
            if let Err(error) = tokenizer.read_record(&mut record) {
                // An unclosed quote may close after the end of `text`.
                has_misplaced_quote |= error == QuoteError::TextAfterQuote;
                tokenizer.read_unquoted_record(&mut record);
            }
            record.cells.drain(..usize::from(punctuation.prefix.is_some()));
            if !record.is_blank() {
                let cells: Vec<_> = record.cells.drain(..).map(|cell| cell.text).collect();
                let types = cells.iter().map(|text| CellType::classify(text)).collect();
                cell_count += cells.len();
                let (line, source, end) = (record.line, record.source, tokenizer.offset());
                rows.push(SampleRow { line, start, end, source, cells, types });
            }
        }
        let mut votes = BTreeMap::<usize, (usize, usize)>::new();
        for row in &rows {
            let (numeric_row_count, row_count) = votes.entry(row.len()).or_default();
            *numeric_row_count += row.count_numeric().min(1);
            *row_count += 1;
        }
        let column_count = votes.into_iter().max_by_key(|vote| vote.1).map_or(0, |vote| vote.0);
        Self {
            punctuation,
            rows,
            column_count,
            is_full: !tokenizer.is_at_end(),
            has_misplaced_quote,
        }
    }

    /// The rows from `first_index` on that have [`Self::column_count`] cells.
    pub fn table_rows(&self, first_index: usize) -> impl Iterator<Item = &SampleRow<'a>> + Clone {
        self.rows.iter().skip(first_index).filter(|row| row.len() == self.column_count)
    }

    /// The columns that have more numbers than text in the rows from `first_index` on.
    pub fn find_numeric_columns(&self, first_index: usize) -> Vec<usize> {
        let is_numeric = |&column: &usize| {
            let types = self.table_rows(first_index).map(|row| row.types[column]);
            types.clone().filter(|cell_type| cell_type.is_numeric()).count()
                > types.filter(|&cell_type| cell_type == CellType::Text).count()
        };
        (0..self.column_count).filter(is_numeric).collect()
    }

    /// The separator that most numbers have in the rows from `first_index` on.
    pub fn infer_decimal_separator(&self, first_index: usize) -> DecimalSeparator {
        let columns = self.find_numeric_columns(first_index);
        let types = (self.table_rows(first_index))
            .flat_map(|row| columns.iter().map(|&column| row.types[column]));
        let count = |expected| types.clone().filter(|&actual| actual == expected).count();
        let point_count = count(CellType::PointDecimal) + count(CellType::AmbiguousPoint);
        let is_comma = count(CellType::CommaDecimal) > point_count;
        if is_comma { DecimalSeparator::Comma } else { DecimalSeparator::Point }
    }

    /// From 0 to 1. The right delimiter gives rows of equal length and leaves numbers whole.
    pub fn score(&self) -> f64 {
        let points: usize = self.table_rows(0).map(|row| row.count_numeric() + 1).sum();
        points as f64 / ((self.column_count + 1) * self.rows.len().max(1)) as f64
    }
}
