//! Infers the dialect of a delimited file from its first rows.

use super::dialect::Dialect;
use super::header;
use super::line_prefix::LinePrefix;
use super::sample::{Sample, SampleRow};
use super::tokenizer::Punctuation;
use super::{log_table, serial_log};
use crate::cell::{CellType, DecimalSeparator};
use crate::error::{FileError, TextOption};
use crate::read::options::ReadOptions;

/// The candidates, from the least to the most preferred when scores tie.
const DELIMITERS: [u8; 4] = *b",|;\t";
/// Prose also splits at spaces, so they delimit only a table that is largely numbers.
const MIN_SPACE_SCORE: f64 = 0.4;
/// With fewer values, a text column and numbers are as likely a table with quoted labels.
const MIN_WORD_VECTOR_LENGTH: usize = 2;
/// The units that an error message lists.
const MAX_UNITS_SHOWN: usize = 4;

/// A dialect, and where its rows start.
pub(super) struct SniffedDialect {
    pub dialect: Dialect,
    /// The bytes of titles and header.
    pub header_bytes: usize,
    pub decimal: DecimalSeparator,
    pub notes: Vec<String>,
}

/// Infers whatever `options` leaves unset.
pub(super) struct DialectSniffer<'a> {
    options: &'a ReadOptions,
    sample: Sample<'a>,
    title_count: usize,
    is_triangular: bool,
}

impl<'a> DialectSniffer<'a> {
    pub fn new(head: &'a str, terminator: u8, first_line: u64, options: &'a ReadOptions) -> Self {
        let quote = options.quote.map_or(Some(b'"'), |quote| quote.0);
        let prefix =
            serial_log::has_time_prefix(head, terminator).then_some(LinePrefix::MonitorTime);
        let split_after = |prefix, delimiter| {
            Sample::new(head, Punctuation { delimiter, quote, terminator, prefix }, first_line)
        };
        let split = |delimiter| split_after(prefix, delimiter);
        let sample = match options.delimiter {
            Some(delimiter) => split(delimiter.0),
            None => match choose_delimiter(head, split) {
                sample
                    if options.decimal == Some(DecimalSeparator::Comma)
                        && is_column_of_comma_decimals(&sample) =>
                {
                    split(b';')
                }
                sample => sample,
            },
        };
        let sniffer = Self::from_sample(sample, options);
        // Under a header or with a given delimiter, `lr:0.01` is one cell of an ordinary table.
        if options.delimiter.is_none() && !sniffer.has_header() {
            let log = choose_delimiter(head, |delimiter| {
                split_after(Some(LinePrefix::General), delimiter)
            });
            if log_table::reveals_values(&log, &sniffer.sample) {
                return Self::from_sample(log, options);
            }
        }
        sniffer
    }

    fn from_sample(sample: Sample<'a>, options: &'a ReadOptions) -> Self {
        let is_triangular = options.header != Some(false) && header::is_lower_triangle(&sample);
        let has_titles = options.skip_rows.is_none() && !is_triangular;
        let title_count = if has_titles { header::count_titles(&sample) } else { 0 };
        Self { options, sample, title_count, is_triangular }
    }

    fn has_header(&self) -> bool {
        let detect_header = || header::is_header(&self.sample, self.title_count);
        self.is_triangular || self.options.header.unwrap_or_else(detect_header)
    }

    /// Whether the sample reaches a row of data, so that a stream need not deliver more.
    pub fn has_data_row(&self) -> bool {
        let header_count = usize::from(self.options.header != Some(false));
        let mut rows = self.sample.rows.iter().skip(self.title_count + header_count);
        self.sample.is_full || rows.any(|row| row.count_numeric() > 0)
    }

    /// # Errors
    ///
    /// If the rows can be read in two ways, or any reading would lose values.
    pub fn sniff(&self) -> Result<SniffedDialect, FileError> {
        let (sample, title_count) = (&self.sample, self.title_count);
        let first_row = sample.rows.get(title_count);
        let has_header = self.has_header();
        let header_row = first_row.filter(|_| has_header);
        if !self.is_triangular {
            self.check_sample(has_header)?;
        }

        let mut names = match header_row {
            Some(row) => header::read_names(sample, row),
            None => vec![String::new(); sample.column_count],
        };
        // Trailing delimiters make columns that have neither a name nor a value.
        let is_used = |&index: &usize| match header_row {
            Some(_) => !names[index].is_empty(),
            None => sample.table_rows(title_count).any(|row| row.types[index] != CellType::Empty),
        };
        let mut min_cell_count =
            (0..names.len()).rfind(is_used).map_or(names.len(), |index| index + 1);
        header::fill_blank_names(&mut names, has_header);
        let mut punctuation = sample.punctuation;
        if punctuation.prefix.is_some() {
            names.insert(0, log_table::get_prefix_name(sample).into());
            min_cell_count += 1;
        }
        header::deduplicate_names(&mut names);

        let has_word_column = !has_header && self.is_word_list();
        let is_quote_explicit = self.options.quote.is_some();
        let is_unquoted = sample.has_misplaced_quote && punctuation.is_quoting_optional();
        if !is_quote_explicit && (has_word_column || is_unquoted) {
            punctuation.quote = None;
        }
        let header_bytes = match (header_row, first_row) {
            (Some(row), _) => row.end,
            (None, Some(row)) if title_count > 0 => row.start,
            (None, Some(_)) => 0,
            (None, None) => sample.rows.last().map_or(0, |row| row.end),
        };
        let dialect = Dialect {
            punctuation,
            is_quote_explicit,
            names,
            min_cell_count,
            has_word_column,
            is_triangular: self.is_triangular,
        };
        let decimal = sample.infer_decimal_separator(title_count + usize::from(has_header));
        Ok(SniffedDialect {
            dialect,
            header_bytes,
            decimal,
            notes: self.describe_guesses(has_header),
        })
    }

    fn describe_guesses(&self, has_header: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if self.title_count > 0 {
            notes.push(format!("skipped {} line(s) above the table", self.title_count));
        }
        match self.sample.rows.get(self.title_count) {
            _ if self.options.header.is_some() => {}
            Some(_) if !has_header => notes.push(
                "the first row seems to be data and no header, so the columns are column_0, column_1, ..."
                    .into(),
            ),
            Some(row) if row.count_numeric() > 0 && row.count_numeric() + 1 >= row.count_filled() => {
                notes.push("the first row seems to be a header, though it holds numbers".into());
            }
            _ => {}
        }
        notes
    }

    /// Whether each row is a word and its vector, as GloVe writes them, with no quoting.
    fn is_word_list(&self) -> bool {
        let sample = &self.sample;
        let starts_with_quote = |row: &&SampleRow| row.source.starts_with('"');
        sample.punctuation.delimiter == b' '
            && sample.punctuation.prefix.is_none()
            && self.options.quote.is_none_or(|quote| quote.0.is_none())
            && sample.column_count > MIN_WORD_VECTOR_LENGTH
            && sample.find_numeric_columns(self.title_count).into_iter().eq(1..sample.column_count)
            && sample.rows.iter().filter(starts_with_quote).count() * 2 < sample.rows.len()
    }

    fn check_sample(&self, has_header: bool) -> Result<(), FileError> {
        let sample = &self.sample;
        let data_index = self.title_count + usize::from(has_header);
        let Some(row) = sample.rows.get(data_index) else { return Ok(()) };
        let line = row.line;
        let reject = |option, problem: String| {
            Err(FileError::text(option, format!("line {line} {problem}")))
        };
        if has_header && let Some(units) = find_units(sample, data_index) {
            let problem = format!("seems to be a row of units or a second header ({units})");
            return reject(TextOption::SkipRows, problem);
        }
        if has_unquoted_vector(row) {
            let problem = "has a vector whose items are split into cells; put it in quotes";
            return reject(TextOption::Delimiter, problem.into());
        }
        if self.options.delimiter.is_some() || has_header {
            return Ok(());
        }
        if self.options.decimal.is_none() && is_column_of_comma_decimals(sample) {
            let problem = format!("has {:?}, which could be one number or two", row.source);
            return reject(TextOption::Decimal, problem);
        }
        if sample.column_count > 1 && sample.table_rows(data_index).all(has_prefixed_number) {
            let cell = &row.cells[0];
            let problem = format!("starts with {cell:?}, which joins a number to other text");
            return reject(TextOption::Delimiter, problem);
        }
        log_table::check_last_column(sample, data_index)
    }
}

fn choose_delimiter<'a>(head: &str, split: impl Fn(u8) -> Sample<'a>) -> Sample<'a> {
    let is_certain =
        |sample: &Sample| has_vector_column(sample) || header::is_lower_triangle(sample);
    let rank = |sample: &Sample| sample.score() + f64::from(u8::from(is_certain(sample)));
    let best = DELIMITERS
        .into_iter()
        .filter(|delimiter| head.as_bytes().contains(delimiter))
        .map(&split)
        .filter(|sample| sample.column_count > 1)
        .max_by(|a, b| rank(a).total_cmp(&rank(b)));
    // In a word list, a few words are punctuation, which splits only their own rows.
    let splits_most_rows = |sample: &Sample| sample.table_rows(0).count() * 2 >= sample.rows.len();
    match best {
        Some(sample) if splits_most_rows(&sample) || header::is_lower_triangle(&sample) => sample,
        best => {
            let spaced = split(b' ');
            let is_table = spaced.column_count > 1
                && spaced.score() > MIN_SPACE_SCORE
                && best.as_ref().is_none_or(|best| spaced.score() > best.score())
                && !spaced.table_rows(0).any(has_unquoted_vector);
            if is_table { spaced } else { best.unwrap_or_else(|| split(b',')) }
        }
    }
}

/// Whether every row splits alike and leaves a vector whole. The vector's own separator gives a
/// higher score, but would join its first item to the cell before it.
fn has_vector_column(sample: &Sample) -> bool {
    let Some(start) = sample.rows.iter().position(|row| row.len() == sample.column_count) else {
        return false;
    };
    let rows = &sample.rows[start..];
    let has_vector = |row: &&SampleRow| row.types.iter().any(|cell_type| cell_type.is_vector());
    (start == 0 || rows[0].count_numeric() == 0)
        && rows.iter().all(|row| row.len() == sample.column_count)
        && rows.iter().filter(has_vector).count() * 2 >= rows.len()
}

/// Whether one name stands above lines such as `1,5`, which the comma splits in two.
fn is_column_of_comma_decimals(sample: &Sample) -> bool {
    let is_number = |row: &SampleRow| CellType::classify(row.source).is_scalar();
    sample.punctuation.delimiter == b','
        && sample.column_count == 2
        && sample.rows.split_first().is_some_and(|(first, rest)| {
            first.len() == 1 && rest.iter().all(|row| row.len() == 1 || is_number(row))
        })
}

/// Whether the row has cells such as `[0.1` and `0.3]`.
fn has_unquoted_vector(row: &SampleRow) -> bool {
    let is_item = |text: &str| text.is_empty() || CellType::classify(text).is_scalar();
    let mut cells = row.cells.iter().map(|cell| cell.trim());
    cells.any(|cell| cell.rsplit_once('[').is_some_and(|(_, item)| is_item(item)))
        && cells.any(|cell| cell.split_once(']').is_some_and(|(item, _)| is_item(item)))
}

/// Whether the first cell is like `t=12 0.5`: the table's first value after an unknown prefix.
fn has_prefixed_number(row: &SampleRow) -> bool {
    let is_float = |text| {
        matches!(CellType::classify(text), CellType::PointDecimal | CellType::AmbiguousPoint)
    };
    // A colon is left out, since a time of day ends like `:07.033`.
    let suffix = row.cells[0].trim().rsplit_once([' ', '\t', ',', ';', '|', '=', '>']);
    !row.types[0].is_numeric() && suffix.is_some_and(|(_, number)| is_float(number))
}

/// Lists the cells of the row at `index`, if it has no number and fills most numeric columns.
fn find_units(sample: &Sample, index: usize) -> Option<String> {
    let row = &sample.rows[index];
    let numeric_columns = sample.find_numeric_columns(index + 1);
    // `-` is both a missing value and the unit of a dimensionless quantity.
    let columns = numeric_columns
        .iter()
        .filter(|&&column| row.types.get(column).is_some_and(|&t| t != CellType::Empty));
    // A row of missing values would still have its label.
    let is_dimensionless = (1..sample.column_count).contains(&numeric_columns.len())
        && row.cells.iter().all(|cell| matches!(cell.trim(), "" | "-"));
    let is_units_row = row.count_numeric() == 0
        && columns.clone().any(|&column| is_dimensionless || row.types[column] == CellType::Text)
        && columns.clone().count() * 2 >= numeric_columns.len();
    let units = columns.take(MAX_UNITS_SHOWN).map(|&column| format!("{:?}", row.cells[column]));
    is_units_row.then(|| units.collect::<Vec<_>>().join(", "))
}
