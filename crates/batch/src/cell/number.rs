//! Parses integers and floats, with either decimal separator.

use std::str::FromStr;

use super::short_decimal::{load_last_digits, parse_short_decimal};

/// U+2212, which spreadsheets and typeset tables write for a hyphen-minus.
pub(super) const MINUS_SIGN: char = '−';
/// Thousands separators besides the point and the comma: apostrophes and spaces.
pub(super) const GROUP_SEPARATORS: [char; 5] = [' ', '\'', '’', '\u{a0}', '\u{202f}'];
/// The digits between two thousands separators.
pub(super) const GROUP_DIGITS: usize = 3;
/// The exponent of an `f64` has at most three digits; `12e4567` is an identifier.
const MAX_EXPONENT_DIGITS: usize = 3;
/// Numbers up to this length are normalized on the stack. An `f64` needs 24 bytes.
const STACK_BUFFER_BYTES: usize = 64;

/// The character between the integer part and the fraction of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// `1.5`
    Point,
    /// `1,5`
    Comma,
}

impl DecimalSeparator {
    pub(crate) fn to_char(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    fn thousands_separator(self) -> char {
        match self {
            Self::Point => ',',
            Self::Comma => '.',
        }
    }
}

impl FromStr for DecimalSeparator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err("expected `.`, `,`, point or comma"),
        }
    }
}

/// The separators that the numbers of a file may contain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NumberFormat {
    /// This decimal separator, and no thousands separators.
    Plain(DecimalSeparator),
    /// This decimal separator, and optional thousands separators.
    Grouped(DecimalSeparator),
    /// Either decimal separator, and no thousands separators.
    AnySeparator,
}

impl NumberFormat {
    /// The format that programming languages print.
    pub const STANDARD: Self = Self::Plain(DecimalSeparator::Point);

    /// Parses a float, ignoring surrounding whitespace. `NaN` and `inf` are floats.
    #[inline]
    pub fn parse(self, text: &str) -> Option<f64> {
        use DecimalSeparator::Comma;
        if !matches!(self, Self::Plain(Comma) | Self::Grouped(Comma))
            && let Some(number) = parse_short_decimal(text.as_bytes()).or_else(|| text.parse().ok())
        {
            return Some(number);
        }
        self.parse_localized(text)
    }

    fn parse_localized(self, text: &str) -> Option<f64> {
        let text = text.trim();
        match self {
            Self::AnySeparator => parse_normalized(text, |_| false),
            Self::Plain(decimal) if text.contains(decimal.thousands_separator()) => None,
            Self::Plain(_) => parse_normalized(text, |_| false),
            Self::Grouped(decimal) => parse_grouped(text, decimal),
        }
    }
}

fn parse_grouped(text: &str, decimal: DecimalSeparator) -> Option<f64> {
    let is_separator = |character| {
        character == decimal.thousands_separator() || GROUP_SEPARATORS.contains(&character)
    };
    if text.contains(is_separator) {
        let unsigned = strip_sign(text);
        let (integer, fraction) = unsigned.split_once(decimal.to_char()).unwrap_or((unsigned, ""));
        let mut groups = integer.split(is_separator);
        let is_valid = groups.next().is_some_and(is_leading_group)
            && groups.all(|group| group.len() == GROUP_DIGITS)
            && !fraction.contains(is_separator);
        if !is_valid {
            return None;
        }
    }
    parse_normalized(text, is_separator)
}

/// Parses `text` without the characters that are `is_ignored`, reading a comma as a point.
fn parse_normalized(text: &str, is_ignored: impl Fn(char) -> bool) -> Option<f64> {
    let (mut stack, mut heap) = ([0; STACK_BUFFER_BYTES], Vec::new());
    let buffer = if text.len() <= STACK_BUFFER_BYTES {
        &mut stack[..]
    } else {
        heap.resize(text.len(), 0);
        &mut heap[..]
    };
    let mut length = 0;
    for character in text.chars().filter(|&character| !is_ignored(character)) {
        buffer[length] = match character {
            ',' => b'.',
            MINUS_SIGN => b'-',
            other => u8::try_from(other).ok()?,
        };
        length += 1;
    }
    str::from_utf8(&buffer[..length]).ok()?.parse().ok()
}

/// Parses a decimal integer, ignoring surrounding whitespace.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    let text = trim_cell(text);
    match text.strip_prefix(MINUS_SIGN) {
        Some(digits) => 0_i64.checked_sub_unsigned(digits.parse().ok()?),
        None => text.parse().ok(),
    }
}

/// As [`str::trim`], which decodes characters even if there is nothing to remove.
#[inline]
pub(crate) fn trim_cell(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// The syntax of a decimal number without thousands separators, such as `-12.50e3`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NumberParts<'a> {
    pub has_plus_sign: bool,
    pub integer: &'a [u8],
    pub separator: Option<DecimalSeparator>,
    pub fraction: &'a [u8],
    /// What follows the `e`, with its sign; empty if there is no exponent.
    pub exponent: &'a [u8],
}

impl<'a> NumberParts<'a> {
    /// Returns `None` unless `text`, which must be trimmed, is such a number.
    #[inline]
    pub fn split(text: &'a str) -> Option<Self> {
        let (integer, rest) = split_digits(strip_sign(text).as_bytes());
        let (separator, rest) = match rest {
            [b'.', rest @ ..] => (Some(DecimalSeparator::Point), rest),
            [b',', rest @ ..] => (Some(DecimalSeparator::Comma), rest),
            _ => (None, rest),
        };
        let (fraction, rest) = match load_last_digits(text.as_bytes(), rest.len()) {
            Some(_) => (rest, &[][..]),
            None => split_digits(rest),
        };
        let exponent = match rest {
            [] => rest,
            [b'e' | b'E', exponent @ ..] if is_exponent(exponent) => exponent,
            _ => return None,
        };
        let has_plus_sign = text.starts_with('+');
        (integer.len() + fraction.len() > 0).then_some(Self {
            has_plus_sign,
            integer,
            separator,
            fraction,
            exponent,
        })
    }

    /// Whether the integer part has a leading zero, as in `007`.
    pub fn is_zero_padded(&self) -> bool {
        self.integer.len() > 1 && self.integer[0] == b'0'
    }

    /// Whether the separator could be a thousands separator, as in `1,500` and `1.500`.
    pub fn is_ambiguous(&self) -> bool {
        self.fraction.len() == GROUP_DIGITS
            && self.exponent.is_empty()
            && matches!(self.integer, [b'1'..=b'9', ..])
            && self.integer.len() <= GROUP_DIGITS
    }
}

fn is_leading_group(group: &str) -> bool {
    (1..=GROUP_DIGITS).contains(&group.len()) && !group.starts_with('0')
}

fn is_exponent(text: &[u8]) -> bool {
    let unsigned = if let [b'+' | b'-', unsigned @ ..] = text { unsigned } else { text };
    (1..=MAX_EXPONENT_DIGITS).contains(&unsigned.len()) && unsigned.iter().all(u8::is_ascii_digit)
}

#[inline]
pub(super) fn strip_sign(text: &str) -> &str {
    // Signs alternate at random, so an ASCII one is skipped without a branch.
    let first_byte = text.bytes().next().unwrap_or(0);
    match first_byte.is_ascii() {
        true => &text[usize::from(first_byte == b'-') + usize::from(first_byte == b'+')..],
        false => text.strip_prefix(MINUS_SIGN).unwrap_or(text),
    }
}

#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[cfg(test)]
mod tests {
    use super::DecimalSeparator::{Comma, Point};
    use super::NumberFormat::{Grouped, Plain};

    #[test]
    fn plain_format_rejects_the_other_separator() {
        assert_eq!(Plain(Comma).parse(" −1,5"), Some(-1.5));
        assert_eq!(Plain(Comma).parse("1.500"), None);
        assert_eq!(Plain(Point).parse("1,500"), None);
    }

    #[test]
    fn grouped_format_accepts_only_groups_of_three_digits() {
        assert_eq!(Grouped(Point).parse("-1,234,567.5"), Some(-1_234_567.5));
        assert_eq!(Grouped(Comma).parse("1.234,5"), Some(1234.5));
        assert_eq!(Grouped(Comma).parse("1 234"), Some(1234.0));
        for text in ["1,5", "0,125", "1234,567", "1.234,5", ",123"] {
            assert_eq!(Grouped(Point).parse(text), None, "{text}");
        }
    }
}
