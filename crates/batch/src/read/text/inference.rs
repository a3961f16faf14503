//! Infers the schema from every cell, so that no late row can contradict a column's type.

use std::collections::HashMap;

use arrow_schema::{DataType, Field};

use super::blocks::Block;
use super::record::{KeyIndex, Record};
use super::syntax::Syntax;
use super::type_counts::TypeCounts;
use crate::cell::{CellType, DecimalSeparator, excerpt, is_annotated_number};
use crate::error::{FileError, TextOption};
use crate::schema::{FileSchema, SourceColumn};

/// The labels of a spreadsheet's summary row, in lowercase.
const TOTAL_LABELS: [&str; 6] = ["total", "totals", "total:", "grand total", "sum", "average"];
/// Up to this many keys, columns of nulls cost little memory.
const MAX_SPARSE_KEY_COUNT: u64 = 1024;
/// With more keys, the most cells for each value, which keeps a decoded block under 100 MiB.
const MAX_SPARSITY: u64 = 64;

/// A cell to show in a message.
#[derive(Clone)]
pub(super) struct CellExample {
    pub row: u64,
    pub line: u64,
    pub cell_type: CellType,
    pub text: String,
}

#[derive(Clone, Default)]
struct ColumnStats {
    counts: TypeCounts,
    /// The first cell of each type that [`SchemaInference::add_record`] keeps an example of.
    examples: Vec<CellExample>,
}

impl ColumnStats {
    fn find_example(&self, cell_types: &[CellType]) -> Option<&CellExample> {
        self.examples.iter().find(|example| cell_types.contains(&example.cell_type))
    }
}

/// The rows at the end of the file that have no text in any cell.
#[derive(Clone, Copy)]
struct BlankTail {
    first_line: u64,
    row_count: u64,
}

/// Statistics of consecutive rows. Those of blocks are merged in order.
#[derive(Default)]
pub(super) struct SchemaInference {
    columns: Vec<ColumnStats>,
    keys: KeyIndex,
    row_count: u64,
    blank_tail: Option<BlankTail>,
    /// The first cell like `1.500`, and the first like `1,500`.
    ambiguous_point: Option<CellExample>,
    ambiguous_comma: Option<CellExample>,
    total_row_count: u64,
    /// The line of the last row that is not blank, if it is labeled as a total.
    last_total_line: Option<u64>,
}

/// The result of inference, with what decoding needs besides the schema.
pub(super) struct InferredSchema {
    pub schema: FileSchema,
    pub keys: KeyIndex,
    pub decimal: DecimalSeparator,
    /// Records from this line on are padding.
    pub end_line: u64,
    /// For each column of vectors that has a cell that is no vector, the first such cell.
    pub invalid_vectors: HashMap<String, CellExample>,
}

impl SchemaInference {
    /// # Errors
    ///
    /// If the block has a line that is not a row.
    pub fn from_block(block: &Block, syntax: &Syntax) -> Result<Self, FileError> {
        let (mut inference, mut keys) = (Self::default(), KeyIndex::default());
        syntax.visit_records(block.to_str()?, block.first_line, &mut keys, |record| {
            inference.add_record(record, syntax);
            Ok(())
        })?;
        Ok(Self { keys, ..inference })
    }

    fn add_record(&mut self, record: &Record, syntax: &Syntax) {
        use CellType::{AmbiguousComma, AmbiguousPoint, ElidedVector, Identifier, ShortList, Text};
        if self.columns.len() < record.cells.len() {
            self.columns.resize_with(record.cells.len(), ColumnStats::default);
        }
        let (row, line) = (self.row_count, record.line);
        let mut first_type = None;
        for (column, cell) in self.columns.iter_mut().zip(&record.cells) {
            let cell_type = column.counts.add(cell);
            first_type.get_or_insert(cell_type);
            let example = || CellExample { row, line, cell_type, text: excerpt(&cell.text) };
            match cell_type {
                AmbiguousPoint => _ = self.ambiguous_point.get_or_insert_with(example),
                AmbiguousComma => _ = self.ambiguous_comma.get_or_insert_with(example),
                Text | ElidedVector | ShortList | Identifier
                    if column.counts.count(&[cell_type]) == 1 =>
                {
                    column.examples.push(example());
                }
                _ => {}
            }
        }
        self.row_count += 1;

        let Some(dialect) = syntax.dialect() else { return };
        if first_type.is_some_and(CellType::is_scalar) {
            (self.last_total_line, self.blank_tail) = (None, None);
            return;
        }
        match record.cells.iter().find(|cell| !cell.is_blank()) {
            Some(label) => {
                let is_total = !dialect.has_word_column
                    && TOTAL_LABELS.iter().any(|total| label.text.eq_ignore_ascii_case(total));
                self.total_row_count += u64::from(is_total);
                self.last_total_line = is_total.then_some(line);
                self.blank_tail = None;
            }
            // pandas writes `""` for a missing value in a single column.
            None if dialect.names.len() == 1 && record.source.contains('"') => {
                self.blank_tail = None
            }
            None => {
                self.blank_tail
                    .get_or_insert(BlankTail { first_line: line, row_count: 0 })
                    .row_count += 1;
            }
        }
    }

    /// Appends the rows of `later`.
    ///
    /// # Errors
    ///
    /// If the rows have too many distinct keys.
    pub fn merge(&mut self, later: Self) -> Result<(), FileError> {
        for (later_index, later_column) in later.columns.into_iter().enumerate() {
            let index = match later.keys.names().get(later_index) {
                Some(key) => (self.keys.get_or_insert(key))
                    .map_err(|problem| FileError::Content(format!("the file {problem}")))?,
                None => later_index,
            };
            if self.columns.len() <= index {
                self.columns.resize_with(index + 1, ColumnStats::default);
            }
            let column = &mut self.columns[index];
            for example in later_column.examples {
                if column.counts.count(&[example.cell_type]) == 0 {
                    column
                        .examples
                        .push(CellExample { row: self.row_count + example.row, ..example });
                }
            }
            column.counts.merge(&later_column.counts);
        }
        let later_blank_count = later.blank_tail.map_or(0, |tail| tail.row_count);
        if later_blank_count < later.row_count {
            (self.blank_tail, self.last_total_line) = (later.blank_tail, later.last_total_line);
        } else if let Some(tail) = &mut self.blank_tail {
            tail.row_count += later_blank_count;
        } else {
            self.blank_tail = later.blank_tail;
        }
        self.row_count += later.row_count;
        self.total_row_count += later.total_row_count;
        self.ambiguous_point = self.ambiguous_point.take().or(later.ambiguous_point);
        self.ambiguous_comma = self.ambiguous_comma.take().or(later.ambiguous_comma);
        Ok(())
    }

    /// # Errors
    ///
    /// If the last row is a total, or `decimal` is `None` and the numbers do not decide it.
    pub fn finish(
        mut self,
        syntax: &Syntax,
        decimal: Option<DecimalSeparator>,
    ) -> Result<InferredSchema, FileError> {
        if let (Some(line), 1) = (self.last_total_line, self.total_row_count) {
            // It would be embedded as a distant outlier.
            return Err(FileError::Content(format!(
                "line {line} seems to be a row of totals; delete it, or label it otherwise if it is data"
            )));
        }
        self.check_key_density()?;
        let names = syntax.get_names(&self.keys);
        self.columns.resize_with(names.len(), ColumnStats::default);
        let decimal = decimal.map_or_else(|| self.infer_decimal_separator(syntax), Ok)?;

        let (mut schema, mut invalid_vectors) = (FileSchema::default(), HashMap::new());
        for (index, (name, column)) in names.iter().zip(&self.columns).enumerate() {
            let counts = &column.counts;
            let is_word =
                index == 0 && syntax.dialect().is_some_and(|dialect| dialect.has_word_column);
            let is_identifier = is_identifier_name(name);
            let data_type = if is_word {
                DataType::Utf8
            } else {
                counts.infer_data_type(decimal, is_identifier)
            };
            if data_type.is_null() && is_placeholder(syntax, names, index) {
                continue;
            }
            // A column of broken vectors counts as numeric, so that using it reports the broken cell.
            let has_broken_vectors = data_type == DataType::Utf8
                && counts.is_mostly(&[CellType::Vector, CellType::ElidedVector]);
            let invalid_vector = column
                .find_example(&[CellType::ElidedVector, CellType::Text])
                .filter(|_| has_broken_vectors);
            let is_numeric = !is_word && (counts.is_numeric() || has_broken_vectors);
            invalid_vectors.extend(invalid_vector.map(|example| (name.clone(), example.clone())));
            if !is_numeric && !is_word && !is_identifier {
                schema.notes.extend(explain_text_column(name, column));
            }
            let field = Field::new(name, data_type, true);
            schema.columns.push(SourceColumn {
                text: Some(is_numeric),
                text_summary: (!is_word).then(|| counts.to_summary()),
                ..SourceColumn::new(field)
            });
        }

        // A blank last line is an editor's, and a spreadsheet pads its table with rows of delimiters.
        // If every column is numeric, such a row is what pandas writes for missing values.
        let has_text_column =
            self.columns.iter().any(|column| column.counts.is_mostly(&[CellType::Text]));
        let padding = self.blank_tail.filter(|_| names.len() <= 1 || has_text_column);
        if let Some(tail) = padding.filter(|_| names.len() > 1) {
            schema.notes.push(format!("skipped {} empty row(s) below the table", tail.row_count));
        }
        schema.row_count = Some(self.row_count - padding.map_or(0, |tail| tail.row_count));
        let end_line = padding.map_or(u64::MAX, |tail| tail.first_line);
        Ok(InferredSchema { schema, keys: self.keys, decimal, end_line, invalid_vectors })
    }

    /// Rejects keys that are data, such as the words of word counts, since each takes a column.
    fn check_key_density(&self) -> Result<(), FileError> {
        let key_count = self.keys.names().len() as u64;
        let value_count: u64 =
            self.columns.iter().map(|column| column.counts.count_present()).sum();
        if key_count > MAX_SPARSE_KEY_COUNT
            && key_count * self.row_count > value_count * MAX_SPARSITY
        {
            return Err(FileError::Content(format!(
                "the rows have {key_count} distinct keys, and each has under 1 in {MAX_SPARSITY} of them; \
                 store such values as a list"
            )));
        }
        Ok(())
    }

    /// Returns the separator that most numbers have.
    fn infer_decimal_separator(&self, syntax: &Syntax) -> Result<DecimalSeparator, FileError> {
        use CellType::{AmbiguousComma, AmbiguousPoint, CommaDecimal, Integer, PointDecimal};
        let Some(dialect) = syntax.dialect().filter(|dialect| !dialect.has_word_column) else {
            return Ok(DecimalSeparator::Point);
        };
        let numeric =
            || self.columns.iter().map(|column| &column.counts).filter(|c| c.is_numeric());
        let count = |cell_type| numeric().map(|counts| counts.count(&[cell_type])).sum::<u64>();
        if count(PointDecimal) + count(CommaDecimal) > 0 {
            let is_comma = count(CommaDecimal) > count(PointDecimal) + count(AmbiguousPoint);
            return Ok(if is_comma { DecimalSeparator::Comma } else { DecimalSeparator::Point });
        }
        // Always three decimals, beside integers that have none, is how thousands look.
        let is_beside_integers = |cell_type| {
            numeric().any(|counts| counts.count(&[cell_type]).min(counts.count(&[Integer])) > 0)
        };
        let delimiter = dialect.punctuation.delimiter;
        // Commas between cells imply a decimal point, and semicolons a decimal comma.
        let implies_point = delimiter == b',' && dialect.names.len() > 1;
        let (example, separator) = match (&self.ambiguous_point, &self.ambiguous_comma) {
            (Some(example), _) if !implies_point && is_beside_integers(AmbiguousPoint) => {
                (example, "point")
            }
            _ if count(AmbiguousPoint) > 0 || count(AmbiguousComma) == 0 => {
                return Ok(DecimalSeparator::Point);
            }
            (_, Some(example)) if delimiter != b';' || is_beside_integers(AmbiguousComma) => {
                (example, "comma")
            }
            _ => return Ok(DecimalSeparator::Comma),
        };
        let CellExample { line, text, .. } = example;
        let reason = format!(
            "line {line} has {text:?}, whose {separator} could separate decimals or thousands"
        );
        Err(FileError::text(TextOption::Decimal, reason))
    }
}

/// Whether a column without values is an artifact: trailing delimiters, or a JSON `null` in place of
/// an object that other rows have.
fn is_placeholder(syntax: &Syntax, names: &[String], index: usize) -> bool {
    let is_member =
        |name: &String| name.strip_prefix(&names[index]).is_some_and(|rest| rest.starts_with('.'));
    match syntax.dialect() {
        Some(dialect) => index >= dialect.min_cell_count,
        None => names.iter().any(is_member),
    }
}

fn is_identifier_name(name: &str) -> bool {
    let last_word = name.rsplit(['_', ' ', '.', '-']).next().unwrap_or(name);
    ["id", "version"].iter().any(|word| last_word.eq_ignore_ascii_case(word))
}

/// Says why a column that is made of digits is not numeric.
fn explain_text_column(name: &str, column: &ColumnStats) -> Option<String> {
    let (cell_type, description) = if column.counts.is_mostly_digits() {
        (CellType::Identifier, "identifiers")
    } else if column.counts.is_mostly(&[CellType::ShortList]) {
        (CellType::ShortList, "short lists without square brackets")
    } else if column.counts.is_mostly(&[CellType::Text])
        && is_annotated_number(&column.find_example(&[CellType::Text])?.text)
    {
        (CellType::Text, "numbers with a unit or a tag")
    } else {
        return None;
    };
    let text = &column.find_example(&[cell_type]).filter(|example| example.text != "[]")?.text;
    Some(format!(
        "column `{name}` seems to hold {description}, such as {text:?}, so it is text and no default feature"
    ))
}
