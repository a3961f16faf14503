//! Finds the values that a log joins to other text at the start or end of a delimited line.

use std::collections::HashSet;

use super::line_prefix::{LinePrefix, PREFIX_COLUMN, TIME_COLUMN, split_timestamp};
use super::sample::{Sample, SampleRow};
use super::serial_log::{is_checksum, split_suffix};
use crate::cell::CellType;
use crate::error::FileError;

/// Whether `log`, whose lines are split after a prefix, has a column of values that `table`, the
/// same lines split as usual, leaves inside its first cell.
pub(super) fn reveals_values(log: &Sample, table: &Sample) -> bool {
    let count_scalars = |sample: &Sample| {
        let types = sample.table_rows(0).flat_map(|row| &row.types);
        types.filter(|cell_type| cell_type.is_scalar()).count()
    };
    let values: Vec<_> = log.table_rows(0).filter_map(get_prefixed_value).collect();
    // Unsigned integers that never repeat, as in `user:17`, are identifiers.
    let mut seen = HashSet::new();
    let has_identifiers =
        values.iter().all(|value| value.parse::<u64>().is_ok() && seen.insert(value));
    log.column_count > 1
        && values.len() * 2 > log.table_rows(0).count()
        && !has_identifiers
        && count_scalars(log) > count_scalars(table)
}

/// Returns the number after the row's prefix, unless it is a UTC offset such as `+1000` or `-0500`.
fn get_prefixed_value<'a>(row: &'a SampleRow) -> Option<&'a str> {
    let (value, cell_type) = (&*row.cells[0], row.types[0]);
    let is_offset = cell_type == CellType::Identifier
        || (cell_type == CellType::Integer && value.starts_with('+'));
    LinePrefix::General
        .split(row.source)
        .map(|_| value)
        .filter(|_| cell_type.is_scalar() && !is_offset)
}

/// The name of the column that holds the prefix of each line.
pub(super) fn get_prefix_name(sample: &Sample) -> &'static str {
    let has_tag =
        |row: &SampleRow| LinePrefix::General.split(row.source) != split_timestamp(row.source);
    let is_general = sample.punctuation.prefix == Some(LinePrefix::General);
    if is_general && sample.table_rows(0).all(has_tag) { PREFIX_COLUMN } else { TIME_COLUMN }
}

/// # Errors
///
/// If each row from `first_index` on ends with numbers, the last of which is joined to a checksum
/// or to the same unit. That column would be passed through as text.
pub(super) fn check_last_column(sample: &Sample, first_index: usize) -> Result<(), FileError> {
    fn get_suffix<'a>(row: &'a SampleRow) -> Option<&'a str> {
        let follows_number = matches!(row.types[..], [.., previous, _] if previous.is_scalar());
        Some(split_suffix(row.cells.last()?.trim()).filter(|_| follows_number)?.1)
    }
    let mut rows = sample.table_rows(first_index);
    let Some(first) = rows.next() else { return Ok(()) };
    let Some(suffix) = get_suffix(first) else { return Ok(()) };
    if !rows.all(|row| get_suffix(row).is_some_and(|other| other == suffix || is_checksum(other))) {
        return Ok(());
    }
    let (line, cell) = (first.line, &first.cells[first.len() - 1]);
    Err(FileError::Content(format!(
        "line {line} ends with {cell:?}, which joins a number to a unit or checksum; \
         remove {suffix:?} and its like from each line, or add a header if the column is text"
    )))
}
