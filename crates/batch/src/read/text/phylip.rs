//! PHYLIP distance matrices: a line with the row count, then a label and distances for each row.
//!
//! A matrix is square, or lower-triangular with or without its diagonal. A row may wrap over lines.

use super::dialect::Dialect;
use super::header::deduplicate_names;
use super::record::{Line, split_lines};
use super::tokenizer::Punctuation;
use crate::cell::NumberFormat;
use crate::error::{FileError, TextOption};

const LABEL_COLUMN: &str = "name";
/// Strict PHYLIP pads labels to this width, and allows spaces and numbers inside it.
const STRICT_LABEL_WIDTH: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Square,
    Lower,
    LowerWithDiagonal,
}

/// A matrix rewritten as a square, tab-separated table whose first column has the labels.
pub(super) struct SquareTable {
    pub dialect: Dialect,
    /// The rows, each on the line where it starts in the file, so that errors name that line.
    pub text: String,
}

/// Whether `head` starts with a row count and the first rows of a matrix.
pub(super) fn is_matrix(head: &str, terminator: u8) -> bool {
    let mut lines = split_lines(head, terminator).map(|line| line.text);
    let has_count = lines.next().and_then(parse_row_count).is_some();
    let (first, second) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    // A square matrix starts with its diagonal; a triangle has one distance in its second row.
    // A padded label may itself end with a number.
    let is_padded_triangle = first.trim().len() <= STRICT_LABEL_WIDTH
        && (second.split_at_checked(STRICT_LABEL_WIDTH))
            .is_some_and(|(_, rest)| count_values(second) == 2 && is_number(rest));
    has_count
        && !first.contains([',', ';'])
        && (starts_with_diagonal(first)
            || is_padded_triangle
            || (count_values(first) == 0 && count_values(second) == 1))
}

/// # Errors
///
/// If the rows or their distances do not match the row count.
pub(super) fn convert_matrix(
    text: &str,
    terminator: u8,
    first_line: u64,
) -> Result<SquareTable, FileError> {
    let lines: Vec<_> = split_lines(text, terminator).collect();
    let rows = parse_rows(&lines).map_err(|(index, problem)| {
        let line = first_line + index as u64;
        FileError::text(
            TextOption::Delimiter,
            format!("line {line} of the PHYLIP matrix {problem}"),
        )
    })?;
    let (mut table, mut line_index) = (String::new(), rows[0].line_index);
    table.extend(std::iter::repeat_n('\n', line_index));
    for (row_index, row) in rows.iter().enumerate() {
        table.extend(std::iter::repeat_n('\n', row.line_index - line_index));
        line_index = row.line_index;
        table.push_str(&row.label);
        for (column, other) in rows.iter().enumerate() {
            let distance = row.distances.get(column).or(other.distances.get(row_index));
            table.extend(["\t", distance.unwrap_or(&"0")]);
        }
    }
    // The label column comes last so that it is the one renamed if a row has its name.
    let mut names: Vec<_> =
        rows.into_iter().map(|row| row.label).chain([LABEL_COLUMN.into()]).collect();
    deduplicate_names(&mut names);
    names.rotate_right(1);
    let punctuation =
        Punctuation { delimiter: b'\t', quote: None, terminator: b'\n', prefix: None };
    let min_cell_count = names.len();
    let dialect = Dialect {
        punctuation,
        is_quote_explicit: true,
        names,
        min_cell_count,
        has_word_column: true,
        is_triangular: false,
    };
    Ok(SquareTable { dialect, text: table })
}

struct MatrixRow<'a> {
    line_index: usize,
    label: String,
    distances: Vec<&'a str>,
}

/// `lines` satisfy [`is_matrix`]. An error has the index of the line, and what is wrong with it.
fn parse_rows<'a>(lines: &[Line<'a>]) -> Result<Vec<MatrixRow<'a>>, (usize, String)> {
    let likely_shape = match (starts_with_diagonal(lines[1].text), count_values(lines[1].text)) {
        (false, _) => Shape::Lower,
        (true, 1) => Shape::LowerWithDiagonal,
        (true, _) => Shape::Square,
    };
    // The number in a label such as `Pond 0` resembles a distance, so the diagonal decides.
    let has_zero_diagonal = |rows: &Vec<MatrixRow>| {
        let mut diagonal = rows.iter().enumerate().filter_map(|(i, row)| row.distances.get(i));
        diagonal.all(|distance| distance.parse() == Ok(0.0))
    };
    let result = parse_shape(lines, likely_shape);
    if result.as_ref().is_ok_and(has_zero_diagonal) {
        return result;
    }
    [Shape::LowerWithDiagonal, Shape::Lower]
        .into_iter()
        .find_map(|shape| parse_shape(lines, shape).ok().filter(has_zero_diagonal))
        .map_or(result, Ok)
}

/// As [`parse_rows`], for a given `shape`.
fn parse_shape<'a>(
    lines: &[Line<'a>],
    shape: Shape,
) -> Result<Vec<MatrixRow<'a>>, (usize, String)> {
    let row_count = parse_row_count(lines[0].text).unwrap_or_default();
    let mut remaining = lines[1..].iter().peekable();
    let mut rows = Vec::new();
    while let Some(line) = remaining.next() {
        let expected = match shape {
            Shape::Square => row_count,
            Shape::Lower => rows.len(),
            Shape::LowerWithDiagonal => rows.len() + 1,
        };
        let mut label: Vec<_> = line.text.split_ascii_whitespace().collect();
        let mut distances = label.split_off(label.len() - count_values(line.text));
        // A label such as `Sample 1` ends with a number, inside the padded field.
        let field = line.text.get(..STRICT_LABEL_WIDTH).unwrap_or(line.text).trim();
        let is_continuation = |line: &&Line| line.text.split_ascii_whitespace().all(is_number);
        while distances.len() < expected
            && let Some(line) = remaining.next_if(is_continuation)
        {
            distances.extend(line.text.split_ascii_whitespace());
        }
        if distances.len() == expected + 1 && field.ends_with(&format!(" {}", distances[0])) {
            label.push(distances.remove(0));
        }
        if distances.len() != expected {
            return Err((
                line.index,
                format!("has {} distances instead of {expected}", distances.len()),
            ));
        }
        rows.push(MatrixRow { line_index: line.index, label: label.join(" "), distances });
    }
    if rows.len() != row_count {
        return Err((
            lines[0].index,
            format!("declares {row_count} rows, but {} follow", rows.len()),
        ));
    }
    Ok(rows)
}

fn parse_row_count(line: &str) -> Option<usize> {
    line.trim().parse().ok().filter(|&row_count| row_count > 1)
}

fn is_number(text: &str) -> bool {
    NumberFormat::STANDARD.parse(text).is_some()
}

/// Counts the numbers at the end of `line`, after at least one word of label.
fn count_values(line: &str) -> usize {
    let words: Vec<_> = line.split_ascii_whitespace().skip(1).collect();
    words.into_iter().rev().take_while(|word| is_number(word)).count()
}

/// Whether the values of `line` start with zero, perhaps after a number that ends its label.
fn starts_with_diagonal(line: &str) -> bool {
    let words: Vec<_> = line.split_ascii_whitespace().collect();
    match words[words.len() - count_values(line)..] {
        [first, ..] if first.parse() == Ok(0.0) => true,
        [first, second, ..] => first.parse::<u32>().is_ok() && second.parse() == Ok(0.0),
        _ => false,
    }
}
