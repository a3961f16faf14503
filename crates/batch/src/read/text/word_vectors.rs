//! The text format of word2vec and fastText: a line of counts, then a word and its vector per line.

use super::dialect::{Dialect, is_word_end};
use super::header::fill_blank_names;
use super::record::split_lines;
use super::tokenizer::Punctuation;
use crate::cell::CellType;

/// The first line of a file: `row_count vector_length`.
pub(super) struct CountLine {
    pub row_count: u64,
    vector_length: usize,
    /// The byte offset of the first word.
    pub header_bytes: usize,
}

impl CountLine {
    /// Returns `None` unless the second line of `head` has a word and that many numbers.
    pub fn parse(head: &str, terminator: u8) -> Option<Self> {
        let mut lines = split_lines(head, terminator);
        let (row_count, vector_length) = lines.next()?.text.trim().split_once(' ')?;
        let (row_count, vector_length) = (row_count.parse().ok()?, vector_length.parse().ok()?);
        let first_row = lines.next()?;
        let parts: Vec<_> = first_row.text.split_ascii_whitespace().collect();
        let (word, values) = parts.split_at(parts.len().checked_sub(vector_length)?);
        let is_scalar = |text: &&str| CellType::classify(text).is_scalar();
        let is_word = match word {
            [] => false,
            // A numeral is a word too, unless the rows are as long as the count line itself.
            [only] => vector_length > 1 || !is_scalar(only),
            [first, .., last] if is_scalar(first) => !is_scalar(last),
            [.., last] => is_word_end(last, values.iter().copied()),
        };
        (is_word && !values.is_empty() && values.iter().all(is_scalar)).then_some(Self {
            row_count,
            vector_length,
            header_bytes: first_row.offset,
        })
    }

    /// The columns are named as in a GloVe file, so that one model reads both.
    pub fn to_dialect(&self, terminator: u8) -> Dialect {
        let mut names = vec![String::new(); self.vector_length + 1];
        fill_blank_names(&mut names, false);
        Dialect {
            punctuation: Punctuation { delimiter: b' ', quote: None, terminator, prefix: None },
            is_quote_explicit: true,
            min_cell_count: names.len(),
            names,
            has_word_column: true,
            is_triangular: false,
        }
    }
}
