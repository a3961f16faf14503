//! The timestamp or tag that a logger writes before the cells of each line.

/// The column that holds a timestamp.
pub(super) const TIME_COLUMN: &str = "time";
/// The column that holds a tag such as `IMU`, and any timestamp before it.
pub(super) const PREFIX_COLUMN: &str = "prefix";

/// How the lines of a delimited file start. The prefix becomes the first cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LinePrefix {
    /// A serial monitor's time, which no ordinary table has.
    MonitorTime,
    /// Any timestamp, a tag, or both. The first cell of an ordinary table can look the same.
    General,
}

impl LinePrefix {
    /// Splits `line` into its prefix and its cells.
    pub fn split(self, line: &str) -> Option<(&str, &str)> {
        if self == Self::MonitorTime {
            return split_monitor_time(line);
        }
        let timestamp = split_timestamp(line);
        match strip_tag(timestamp.map_or(line, |(_, text)| text)) {
            Some(text) => {
                Some((line[..line.len() - text.len()].trim_end_matches([' ', ':']), text))
            }
            None => timestamp,
        }
    }
}

/// Splits `12:34:56.789 -> text` (Arduino), `12:34:56.789 > text` (PlatformIO) or
/// `[12:34:56.789] text` (tio) into the time and the text.
fn split_monitor_time(line: &str) -> Option<(&str, &str)> {
    let bracketed = line.strip_prefix('[');
    let line = bracketed.unwrap_or(line);
    let length = line.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')).count();
    let (time, rest) = line.split_at(length);
    let text = match bracketed {
        Some(_) => rest.strip_prefix("] "),
        None => strip_arrow(rest),
    }?;
    (time.matches(':').count() >= 2).then(|| (time, text.trim_start_matches(' ')))
}

fn strip_arrow(text: &str) -> Option<&str> {
    text.strip_prefix(" ->").or_else(|| text.strip_prefix(" >"))
}

/// Splits `line` after a time of day with an optional date, or after `[0.000123]`.
pub(super) fn split_timestamp(line: &str) -> Option<(&str, &str)> {
    let (time, rest) = match line.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once("] ")?,
        None => {
            let colon = line.find(':')?;
            let (time, rest) = line.split_at(colon + line[colon..].find(' ')?);
            (time.matches(':').count() >= 2).then(|| (time, strip_arrow(rest).unwrap_or(rest)))?
        }
    };
    let is_timestamp =
        time.bytes().all(|byte| byte.is_ascii_digit() || b":.-/+ TZ".contains(&byte));
    is_timestamp.then(|| (time.trim(), rest.trim_start_matches(' ')))
}

/// Removes a tag such as `Accel:` or `I (120) imu:`.
fn strip_tag(text: &str) -> Option<&str> {
    let (tag, rest) = text.split_at(text.find([':', ',', ';', '|', '\t', '"'])?);
    // The last word of `Mon 12:30` is an hour.
    let last_word = tag.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())?;
    let rest = rest.strip_prefix(':')?;
    last_word.starts_with(char::is_alphabetic).then(|| rest.trim_start_matches(' '))
}
