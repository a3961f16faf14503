//! Finds the titles and the header in a sample, and names the columns.

use std::collections::HashSet;

use super::sample::{Sample, SampleRow};
use crate::cell::CellType;

/// A row of integers `0,1,2` is plausible data in a table of integers; `0,1,2,3` is not.
const MIN_INDEX_HEADER_LENGTH: usize = 4;
/// Random values rise over 8 cells once in 40,320 rows.
const MIN_RISING_LENGTH: usize = 8;
/// A text cell before the values is more evidence, so 6 suffice (once in 720 rows).
const MIN_LABELED_RISING_LENGTH: usize = 6;
/// Equal steps need three values.
const MIN_EVEN_STEP_LENGTH: usize = 3;
/// Years and wavelengths are at least this; `1,2,3` is plausible data.
const MIN_EVEN_STEP_START: f64 = 100.0;

/// Counts the titles and comments above the table.
pub(super) fn count_titles(sample: &Sample) -> usize {
    let filled_count = sample.table_rows(0).map(SampleRow::count_filled).max().unwrap_or(0);
    (0..sample.rows.len()).take_while(|&index| is_title(sample, index, filled_count)).count()
}

/// Whether a row is a comment, or text that fills too few of `filled_count` columns to name them.
fn is_title(sample: &Sample, index: usize, filled_count: usize) -> bool {
    let row = &sample.rows[index];
    let is_above_data = sample
        .rows
        .get(index + 1)
        .is_none_or(|next| !is_comment(sample, next) && !is_header(sample, index + 1));
    // pandas leaves the name of the index blank, and R omits it.
    let has_index = row.cells[0].is_empty()
        || (is_above_data && filled_count > 2 && row.len() + 1 == sample.column_count);
    let name_count = row.count_filled() + usize::from(has_index);
    let starts_with_text = matches!(row.types[0], CellType::Text | CellType::ShortList);
    if is_above_data {
        // With every delimiter, and above other labels, it is a row whose values are missing.
        let could_be_data = row.len() == sample.column_count
            && !sample.find_numeric_columns(index + 1).contains(&0);
        starts_with_text && name_count * 2 <= filled_count && !could_be_data
    } else {
        is_comment(sample, row)
            || (name_count < filled_count && (starts_with_text || row.count_numeric() == 0))
    }
}

/// A row that starts with `#` is data, such as a hashtag or a color, if it has the table's numbers.
fn is_comment(sample: &Sample, row: &SampleRow) -> bool {
    let has_same_numbers = |other: &SampleRow| {
        let is_numeric = |cell_type: &CellType| cell_type.is_numeric();
        row.types.iter().map(is_numeric).eq(other.types.iter().map(is_numeric))
    };
    row.cells[0].starts_with('#')
        && !(row.count_numeric() > 0 && sample.table_rows(0).last().is_some_and(has_same_numbers))
}

/// Whether the row at `index` names the columns of the rows below it.
pub(super) fn is_header(sample: &Sample, index: usize) -> bool {
    let Some(row) = sample.rows.get(index) else { return false };
    let numeric_columns = sample.find_numeric_columns(index + 1);
    let types = numeric_columns.iter().filter_map(|&column| row.types.get(column));
    let count = |expected| types.clone().filter(|&&actual| actual == expected).count();
    // One marker can be a name (`Na` is sodium); only markers or only blanks are missing values.
    let has_only_missing_values = row.len() == sample.column_count
        && numeric_columns.len() > 1
        && count(CellType::Missing).max(count(CellType::Empty)) == numeric_columns.len();
    let below: Vec<_> = sample.table_rows(index + 1).collect();
    count(CellType::Text) * 2 >= types.clone().count().max(1)
        || (row.count_numeric() == 0
            && row.types.contains(&CellType::Text)
            && !has_only_missing_values)
        || is_index_header(row, &below)
        || is_matrix_header(row, &below)
        || is_series_header(row, &below)
}

/// pandas names columns 0, 1, 2, ...
fn is_index_header(row: &SampleRow, below: &[&SampleRow]) -> bool {
    let names = row.cells.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
    let name_count = row.count_numeric();
    let is_sequence =
        names.take(name_count).zip(0..).all(|(name, index)| name == index.to_string());
    let has_only_integers = |row: &SampleRow| row.types.iter().all(|&t| t == CellType::Integer);
    let could_be_data = name_count < MIN_INDEX_HEADER_LENGTH
        && has_only_integers(row)
        && below.iter().all(|row| has_only_integers(row));
    is_sequence && name_count >= 2 && !could_be_data
}

/// A square matrix has the same labels across as down.
fn is_matrix_header(row: &SampleRow, below: &[&SampleRow]) -> bool {
    let mut labels = below.iter().zip(&row.cells[1..]);
    below.len() >= 2
        && row.len() >= 2
        && !row.types[0].is_numeric()
        && labels.all(|(row, name)| row.cells[0] == *name)
}

/// Whether the sample is a header and the lower triangle of a matrix with the same labels, each
/// row ending at the diagonal or just before it.
pub(super) fn is_lower_triangle(sample: &Sample) -> bool {
    let [header, rows @ ..] = &sample.rows[..] else { return false };
    let has_label = |(index, row): (usize, &SampleRow)| {
        header.cells.get(index + 1) == Some(&row.cells[0]) && row.len() == rows[0].len() + index
    };
    rows.len() >= 2 && rows[0].len() <= 2 && rows.iter().enumerate().all(has_label)
}

/// Years and wavelengths rise along the row, while no row of data does.
fn is_series_header(row: &SampleRow, below: &[&SampleRow]) -> bool {
    let is_rising = |row: &SampleRow| row.parse_numbers().is_sorted_by(|a, b| a < b);
    // A row of centered features that rises by chance starts below zero.
    if row.parse_numbers().first().is_some_and(|&first| first < 0.0) {
        return false;
    }
    let has_even_steps = |row: &SampleRow| {
        let values = row.parse_numbers();
        values.len() >= MIN_EVEN_STEP_LENGTH
            && values[0] >= MIN_EVEN_STEP_START
            && values.array_windows().all(|[a, b, c]| a < b && b - a == c - b)
    };
    let is_unique =
        |test: &dyn Fn(&SampleRow) -> bool| test(row) && !below.iter().any(|row| test(row));
    let min_length =
        if row.types[0].is_numeric() { MIN_RISING_LENGTH } else { MIN_LABELED_RISING_LENGTH };
    !below.is_empty()
        && (is_unique(&has_even_steps)
            || (row.count_numeric() >= min_length && is_unique(&is_rising)))
}

/// Returns the names in `header`, aligned with the table's columns. Some may be empty.
pub(super) fn read_names(sample: &Sample, header: &SampleRow) -> Vec<String> {
    let mut names: Vec<String> = header.cells.iter().map(|name| name.trim().into()).collect();
    // NumPy writes its header as a comment.
    if names[0] == "#" && names.len() == sample.column_count + 1 {
        names.remove(0);
    } else if let Some(name) = names[0].strip_prefix("# ") {
        names[0] = name.into();
    }
    // R omits the name of its row labels.
    let is_last_cell_filled = |row: &SampleRow| row.types.last() != Some(&CellType::Empty);
    if names.len() + 1 == sample.column_count && sample.table_rows(0).all(is_last_cell_filled) {
        names.insert(0, String::new());
    }
    names
}

/// Names blank columns. The blank first cell of a header stays, as the mark of an index.
pub(super) fn fill_blank_names(names: &mut [String], has_header: bool) {
    for (index, name) in names.iter_mut().enumerate() {
        if name.is_empty() && (index > 0 || !has_header) {
            *name = format!("column_{index}");
        }
    }
}

/// Appends its index to each repeated name.
pub(super) fn deduplicate_names(names: &mut [String]) {
    let mut seen = HashSet::new();
    for (index, name) in names.iter_mut().enumerate() {
        while !seen.insert(name.clone()) {
            *name = format!("{name}_{index}");
        }
    }
}
