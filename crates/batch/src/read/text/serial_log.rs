//! Logs of a serial monitor: a time before each line, and `name:value` cells.

use std::borrow::Cow;

use super::line_prefix::{LinePrefix, PREFIX_COLUMN, TIME_COLUMN, split_timestamp};
use super::record::{Cell, KeyIndex, Record, split_lines};
use crate::cell::CellType;

/// Enough lines to outvote a boot message.
const SAMPLE_LINE_COUNT: usize = 100;
/// A lone `name: 1` is as likely a line of a boot message, until it repeats this often.
const MIN_SINGLE_CELL_LINE_COUNT: usize = 3;
const CELL_SEPARATORS: [char; 5] = [',', ';', '|', '\t', ' '];

/// A cell of a log. The name includes any unit, so that values in two units never share a column.
struct Pair<'a> {
    name: Cow<'a, str>,
    value: &'a str,
}

/// Whether most lines of `head` have a time prefix.
pub(super) fn has_time_prefix(head: &str, terminator: u8) -> bool {
    let lines = split_lines(head, terminator).take(SAMPLE_LINE_COUNT);
    let has_time = |line| LinePrefix::MonitorTime.split(line).is_some();
    lines.map(|line| if has_time(line.text) { 1 } else { -1 }).sum::<i32>() > 0
}

/// Splits `0.64g` into the number and its suffix. Only a checksum such as `*4A` may follow an
/// integer, since `12ab` is more often a key.
pub(super) fn split_suffix(cell: &str) -> Option<(&str, &str)> {
    let (number, suffix) = cell.split_at(cell.find(|c| !matches!(c, '0'..='9' | '.' | '-'))?);
    let has_suffix = (number.contains('.') || is_checksum(suffix))
        && is_scalar(number)
        && !CellType::classify(cell).is_numeric();
    has_suffix.then_some((number, suffix))
}

/// Whether `suffix` is an NMEA checksum.
pub(super) fn is_checksum(suffix: &str) -> bool {
    matches!(suffix.as_bytes(), [b'*', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

fn is_scalar(text: &str) -> bool {
    CellType::classify(text).is_scalar()
}

fn is_unit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || matches!(c, '°' | '%'))
        && !text.contains([':', '=', ' '])
}

/// Splits `text` into a name, its value and the remaining text.
fn split_name_value(text: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = text.split_once([':', '='])?;
    let rest = rest.trim_start_matches(' ');
    let (value, rest) = rest.split_at(rest.find(CELL_SEPARATORS).unwrap_or(rest.len()));
    let is_name =
        name.starts_with(char::is_alphabetic) && !name.contains([',', ';', '|', '\t', '"']);
    is_name.then(|| (name.trim_end(), value, rest))
}

/// Splits `IMU: x=1` into the tag and the cells. Read as a pair, it would hide `x` in a text value.
fn split_tag(text: &str) -> Option<(&str, &str)> {
    let (tag, _, _) = split_name_value(text)?;
    let cells = text[tag.len()..].strip_prefix(':')?.trim_start();
    let (name, value, _) = split_name_value(cells)?;
    let is_number = is_scalar(value) || split_suffix(value).is_some();
    (is_number && !name.contains(' ')).then_some((tag, cells))
}

/// Splits the first pair from `text`.
fn split_pair(text: &str) -> Option<(Pair<'_>, &str)> {
    let (tag, text) = split_tag(text).map_or((None, text), |(tag, cells)| (Some(tag), cells));
    let (name, mut value, mut rest) = split_name_value(text)?;
    let mut name = tag.map_or(Cow::from(name), |tag| format!("{tag} {name}").into());
    let (word, after_word) = rest.split_at(rest.find([',', ';', '|', '\t']).unwrap_or(rest.len()));
    if let Some((number, unit)) = split_suffix(value).filter(|(_, suffix)| is_unit(suffix)) {
        (name, value) = (format!("{name} ({unit})").into(), number);
    } else if is_unit(word.trim()) && is_scalar(value) {
        (name, rest) = (format!("{name} ({})", word.trim()).into(), after_word);
    }
    Some((Pair { name, value }, rest))
}

/// Splits `x:1, y = 2` into pairs. Yields `None` at text that is no such pair.
fn split_pairs(mut text: &str) -> impl Iterator<Item = Option<Pair<'_>>> {
    std::iter::from_fn(move || {
        // Teleplot marks a name with `>`.
        let cells = std::mem::take(&mut text).trim_start_matches(CELL_SEPARATORS);
        (!cells.is_empty()).then(|| {
            let pair;
            (pair, text) = split_pair(cells.strip_prefix('>').unwrap_or(cells))?;
            Some(pair)
        })
    })
}

/// If `head` is a log of `name:value` cells, returns the byte offset of its first row.
pub(super) fn find_first_row(head: &str, terminator: u8) -> Option<usize> {
    let parse = |line| {
        let text = split_timestamp(line).map_or(line, |(_, text)| text);
        let text = split_tag(text).map_or(text, |(_, cells)| cells);
        let pairs: Vec<_> = split_pairs(text).collect::<Option<_>>()?;
        pairs.iter().any(|pair| is_scalar(pair.value)).then_some(pairs)
    };
    let lines = split_lines(head, terminator).take(SAMPLE_LINE_COUNT);
    let lines: Vec<_> = lines.map(|line| (line.offset, parse(line.text))).collect();
    let last_row = lines.iter().rev().find_map(|(_, pairs)| pairs.as_ref())?;
    let is_row = |pairs: &Option<Vec<Pair>>| {
        pairs.iter().flatten().any(|pair| last_row.iter().any(|other| pair.name == other.name))
    };
    let table = &lines[lines.iter().position(|(_, pairs)| is_row(pairs))?..];
    let row_count = table.iter().filter(|(_, pairs)| pairs.is_some()).count();
    let is_log = row_count * 2 > table.len()
        && (last_row.len() > 1 || row_count >= MIN_SINGLE_CELL_LINE_COUNT);
    is_log.then(|| table[0].0)
}

/// Parses `record.source` into `record.cells`. Returns whether the line is a row.
///
/// # Errors
///
/// The predicate of a sentence about the line.
pub(super) fn parse_record(record: &mut Record, keys: &mut KeyIndex) -> Result<bool, String> {
    let mut text = record.source;
    if let Some((time, rest)) = split_timestamp(text) {
        text = rest;
        keys.set_cell(record, TIME_COLUMN, Cell::from_prefix(time))?;
    }
    let has_time = text.len() < record.source.len();
    if let Some((tag, cells)) = split_tag(text) {
        text = cells;
        keys.set_cell(record, PREFIX_COLUMN, Cell::from_prefix(tag))?;
    }
    for pair in split_pairs(text) {
        let Pair { name, value } = pair.ok_or("is not a list of name:value cells")?;
        if split_suffix(value).is_some_and(|(_, suffix)| is_checksum(suffix)) {
            return Err(format!("has {value:?}, which joins a number to a checksum; remove it"));
        }
        let name = if has_time && name == TIME_COLUMN { "time_1" } else { &name };
        keys.set_cell(record, name, Cell::new(value))?;
    }
    Ok(!text.is_empty())
}
