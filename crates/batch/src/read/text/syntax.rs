//! Detects which text format a file has, and reads the records of any of them.

use super::blocks::Block;
use super::dialect::Dialect;
use super::record::{KeyIndex, Record, split_lines};
use super::sniffer::{DialectSniffer, SniffedDialect};
use super::tokenizer::Punctuation;
use super::word_vectors::CountLine;
use super::{json_lines, phylip, serial_log};
use crate::cell::DecimalSeparator;
use crate::error::{FileError, TextOption};
use crate::read::options::ReadOptions;

/// How lines become cells.
#[derive(Clone)]
pub(super) enum Syntax {
    Delimited(Dialect),
    JsonLines { terminator: u8 },
    NameValue { terminator: u8 },
}

impl Syntax {
    pub fn dialect(&self) -> Option<&Dialect> {
        if let Self::Delimited(dialect) = self { Some(dialect) } else { None }
    }

    pub fn punctuation(&self) -> Option<Punctuation> {
        self.dialect().map(|dialect| dialect.punctuation)
    }

    /// The column names, given the `keys` that the records have had.
    pub fn get_names<'a>(&'a self, keys: &'a KeyIndex) -> &'a [String] {
        self.dialect().map_or(keys.names(), |dialect| &dialect.names)
    }

    /// Calls `visit` with each row of `text`. Schema inference and decoding both read rows here, so
    /// they agree on what a row is.
    ///
    /// # Errors
    ///
    /// If a line that is not blank is not part of a row, or `visit` fails.
    pub fn visit_records(
        &self,
        text: &str,
        first_line: u64,
        keys: &mut KeyIndex,
        mut visit: impl FnMut(&Record) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let terminator = match self {
            Self::Delimited(dialect) => return dialect.visit_records(text, first_line, visit),
            Self::JsonLines { terminator } | Self::NameValue { terminator } => *terminator,
        };
        let mut record = Record::default();
        for line in split_lines(text, terminator) {
            record.reset(first_line + line.index as u64, line.text);
            let is_row = match self {
                Self::JsonLines { .. } => {
                    json_lines::parse_record(&mut record, keys).map(|()| true)
                }
                _ => serial_log::parse_record(&mut record, keys),
            };
            if is_row
                .map_err(|problem| FileError::Content(format!("line {} {problem}", record.line)))?
            {
                visit(&record)?;
            }
        }
        Ok(())
    }
}

/// What the first lines of a file reveal.
pub(super) struct Preamble {
    pub syntax: Syntax,
    /// The bytes before the first row.
    pub header_bytes: usize,
    /// The number of rows that the file says it has.
    pub declared_row_count: Option<u64>,
    /// The separator in the first rows, which are all that a stream can consult.
    pub decimal: DecimalSeparator,
    pub notes: Vec<String>,
}

impl Preamble {
    pub fn new(syntax: Syntax, header_bytes: usize) -> Self {
        Self {
            syntax,
            header_bytes,
            declared_row_count: None,
            decimal: DecimalSeparator::Point,
            notes: Vec::new(),
        }
    }
}

pub(super) enum TextFormat {
    /// Rows that can be read block by block.
    Rows(Preamble),
    /// A matrix that must be read whole.
    Phylip,
}

impl TextFormat {
    /// Whether `head` has enough lines for [`Self::detect`].
    pub fn is_detectable(head: &str, terminator: u8, options: &ReadOptions) -> bool {
        split_lines(head, terminator).next().is_some_and(|line| json_lines::is_record(line.text))
            || serial_log::find_first_row(head, terminator).is_some()
            || DialectSniffer::new(head, terminator, 1, options).has_data_row()
    }

    /// A delimiter in `options` selects delimited text, unless the file is JSON.
    ///
    /// # Errors
    ///
    /// If the format is unsupported or ambiguous, or an option does not apply to it.
    pub fn detect(head: &Block, terminator: u8, options: &ReadOptions) -> Result<Self, FileError> {
        use TextOption::{Decimal, Delimiter, Header, Quote};
        let text = head.to_str()?;
        let reject = |format: &str, inapplicable: &[TextOption]| match options
            .text_options()
            .find(|option| inapplicable.contains(option))
        {
            Some(option) => Err(FileError::InapplicableOption { option, format: format.into() }),
            None => Ok(()),
        };
        if split_lines(text, terminator).next().is_some_and(|line| json_lines::is_record(line.text))
        {
            reject("JSON Lines", &[Header, Delimiter, Quote, Decimal])?;
            return Ok(Self::Rows(Preamble::new(Syntax::JsonLines { terminator }, 0)));
        }
        if options.delimiter.is_none() {
            if json_lines::is_document(text) {
                let reason =
                    "this is one JSON document; save it as JSON Lines, one object per line";
                return Err(FileError::Content(reason.into()));
            } else if let Some(line) = json_lines::find_first_object(text, terminator) {
                let line = head.first_line + line as u64;
                let reason =
                    format!("JSON Lines start at line {line}, below text that is not JSON");
                return Err(FileError::text(TextOption::SkipRows, reason));
            } else if phylip::is_matrix(text, terminator) {
                reject("a PHYLIP matrix", &[Header, Quote, Decimal])?;
                return Ok(Self::Phylip);
            } else if let Some(counts) = CountLine::parse(text, terminator) {
                reject("word2vec text", &[Header, Quote])?;
                let syntax = Syntax::Delimited(counts.to_dialect(terminator));
                let preamble = Preamble::new(syntax, counts.header_bytes);
                return Ok(Self::Rows(Preamble {
                    declared_row_count: Some(counts.row_count),
                    ..preamble
                }));
            } else if let Some(offset) = serial_log::find_first_row(text, terminator) {
                reject("a log of name:value cells", &[Header, Quote, Decimal])?;
                // With `skip_rows` set, nothing more is skipped.
                let offset = if options.skip_rows.is_some() { 0 } else { offset };
                let mut preamble = Preamble::new(Syntax::NameValue { terminator }, offset);
                let line_count = split_lines(&text[..offset], terminator).count();
                if line_count > 0 {
                    preamble.notes.push(format!("skipped {line_count} line(s) above the table"));
                }
                return Ok(Self::Rows(preamble));
            }
        }
        let SniffedDialect { dialect, header_bytes, decimal, notes } =
            DialectSniffer::new(text, terminator, head.first_line, options).sniff()?;
        Ok(Self::Rows(Preamble {
            decimal,
            notes,
            ..Preamble::new(Syntax::Delimited(dialect), header_bytes)
        }))
    }
}
