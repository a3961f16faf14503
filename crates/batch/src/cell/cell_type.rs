//! Classifies the text of a cell.

use super::number::{
    DecimalSeparator, GROUP_DIGITS, GROUP_SEPARATORS, NumberParts, parse_integer, strip_sign,
};
use super::vector::{VectorError, parse_item, visit_vector_items};

/// The missing-value markers of spreadsheets, R, pandas and databases, in lowercase.
const MISSING_MARKERS: [&str; 14] = [
    "na", "n/a", "nan", "-nan", "null", "none", "nil", "#n/a", "#na", "<na>", "\\n", "-", "?", ".",
];
/// With a plus sign, this many digits are an international telephone number.
const MIN_PHONE_DIGITS: usize = 8;
/// Every integer of this many digits fits an `i64`.
const MAX_SAFE_I64_DIGITS: usize = 18;
/// Without brackets, a pair such as `52.5, 13.4` is more often a location than the features.
const MIN_BARE_FLOAT_ITEMS: usize = 3;
/// Without brackets, fewer integers are more often a telephone number, a date or a set of tags.
const MIN_BARE_INTEGER_ITEMS: usize = 8;
/// The characters of a cell that a message shows.
const MAX_EXCERPT_LENGTH: usize = 60;

/// The syntactic class of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellType {
    /// Empty, or only whitespace.
    Empty,
    /// A missing-value marker such as `NA`.
    Missing,
    /// `-12`.
    Integer,
    /// Digits that a number would not preserve: `007`, a telephone number, a 20-digit key.
    Identifier,
    /// `1e3` or `inf`: a float without a decimal separator.
    Float,
    /// `1.5`.
    PointDecimal,
    /// `1.500`, whose point could separate thousands.
    AmbiguousPoint,
    /// `1,5`.
    CommaDecimal,
    /// `1,500`, whose comma could separate thousands.
    AmbiguousComma,
    /// `1,234.5`, `$5` or `12%`: a number in a display format.
    Formatted,
    /// `[1, 2.5]` or `0.1 0.2 0.3`.
    Vector,
    /// `[1 2 ... 8 9]`.
    ElidedVector,
    /// `1.5 2.5` or `1;2;3`: too few numbers to count as a vector without square brackets.
    ShortList,
    /// Anything else.
    Text,
}

impl CellType {
    /// The number of variants.
    pub const COUNT: usize = Self::Text as usize + 1;

    pub fn classify(text: &str) -> Self {
        let text = text.trim();
        match NumberParts::split(text) {
            Some(parts) => Self::classify_number(text, &parts),
            None => Self::classify_other(text),
        }
    }

    /// `parts` is the result of splitting `text`.
    #[inline]
    pub fn classify_number(text: &str, parts: &NumberParts) -> Self {
        match parts.separator {
            Some(DecimalSeparator::Point) if parts.is_ambiguous() => Self::AmbiguousPoint,
            Some(DecimalSeparator::Point) => Self::PointDecimal,
            Some(DecimalSeparator::Comma) if parts.is_ambiguous() => Self::AmbiguousComma,
            Some(DecimalSeparator::Comma) => Self::CommaDecimal,
            None if !parts.exponent.is_empty() => Self::Float,
            None => {
                let digit_count = parts.integer.len();
                let is_identifier = parts.is_zero_padded()
                    || (parts.has_plus_sign && digit_count >= MIN_PHONE_DIGITS)
                    || (digit_count > MAX_SAFE_I64_DIGITS && parse_integer(text).is_none());
                if is_identifier { Self::Identifier } else { Self::Integer }
            }
        }
    }

    fn classify_other(text: &str) -> Self {
        let is_infinity = |word: &&str| strip_sign(text).eq_ignore_ascii_case(word);
        if text.is_empty() {
            Self::Empty
        } else if is_missing(text) {
            Self::Missing
        } else if ["inf", "infinity"].iter().any(is_infinity) {
            Self::Float
        } else if is_formatted(text) {
            Self::Formatted
        } else {
            Self::classify_list(text)
        }
    }

    fn classify_list(text: &str) -> Self {
        let (mut item_count, mut has_fraction) = (0, false);
        let result = visit_vector_items(text, |item| {
            let parts = NumberParts::split(item);
            item_count += 1;
            has_fraction |= parts.is_some_and(|parts| parts.separator.is_some());
            parts.is_some() || parse_item(item).is_some()
        });
        let min_items = if has_fraction { MIN_BARE_FLOAT_ITEMS } else { MIN_BARE_INTEGER_ITEMS };
        match result {
            Ok(()) if item_count >= min_items || text.contains('[') => Self::Vector,
            Ok(()) if item_count > 1 => Self::ShortList,
            Err(VectorError::Elided) if item_count > 1 => Self::ElidedVector,
            _ => Self::Text,
        }
    }

    /// Whether the cell is meant as one number.
    pub fn is_scalar(self) -> bool {
        (Self::Integer as u8..=Self::Formatted as u8).contains(&(self as u8))
    }

    /// Whether the cell is meant as a vector.
    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector | Self::ElidedVector)
    }

    /// Whether the cell is meant as a number or a vector.
    pub fn is_numeric(self) -> bool {
        self.is_scalar() || self.is_vector()
    }
}

/// Returns the start of `text`, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(MAX_EXCERPT_LENGTH).collect()
}

/// Whether `text` is empty or a missing-value marker, ignoring surrounding whitespace.
pub(crate) fn is_missing(text: &str) -> bool {
    let text = text.trim();
    text.is_empty() || MISSING_MARKERS.iter().any(|marker| text.eq_ignore_ascii_case(marker))
}

/// Whether `text` is a number with a currency, percent or comparison sign, parentheses, or
/// thousands separators.
fn is_formatted(text: &str) -> bool {
    let number = text.trim_matches(|character: char| {
        character.is_whitespace() || "$€£¥%()<>-+−".contains(character)
    });
    let is_separator =
        |character| matches!(character, '.' | ',') || GROUP_SEPARATORS.contains(&character);
    let (mut group_count, mut first_length, mut last_length) = (0, 0, 0);
    for group in number.split(is_separator) {
        let has_invalid_middle =
            group_count >= 2 && (last_length != GROUP_DIGITS || first_length > GROUP_DIGITS);
        if group.is_empty() || has_invalid_middle || !group.bytes().all(|b| b.is_ascii_digit()) {
            return false;
        }
        first_length = if group_count == 0 { group.len() } else { first_length };
        (group_count, last_length) = (group_count + 1, group.len());
    }
    let has_decimal_separator = || number[..number.len() - last_length].ends_with(['.', ',']);
    let is_ip_address = group_count == 4 && number.matches('.').count() == 3;
    // `0.125 0.250` and `1.250,2.500` are lists: a point inside a number separates thousands.
    let mixes_separators = || {
        let integer = number[..number.len() - last_length].trim_end_matches(is_separator);
        let mut separators = integer.matches(is_separator);
        separators.next().is_some_and(|first| separators.any(|other| other != first))
    };
    let is_last_group_valid = (first_length <= GROUP_DIGITS && last_length == GROUP_DIGITS)
        || group_count == 1
        || has_decimal_separator();
    is_last_group_valid && !is_ip_address && !mixes_separators()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classify_distinguishes_every_type() {
        let cases: [(CellType, &[&str]); CellType::COUNT] = [
            (CellType::Empty, &["", " "]),
            (CellType::Missing, &["NA", "#N/A", "null", "NaN"]),
            (CellType::Integer, &["0", "-12", " 7 ", "+5", "−3", "9223372036854775807"]),
            (CellType::Identifier, &["007", "+4915112345678", "9223372036854775808"]),
            (CellType::Float, &["1e3", "-inf", "2E-07"]),
            (CellType::PointDecimal, &["1.5", ".5", "5.", "-1.5e-3"]),
            (CellType::AmbiguousPoint, &["1.500"]),
            (CellType::CommaDecimal, &["1,5", "0,125", "1234,567"]),
            (CellType::AmbiguousComma, &["1,500", "-12,345"]),
            (CellType::Formatted, &["1,234.5", "1.234,5", "$5", "12.5%", "(3.20)", "1 234"]),
            (CellType::Vector, &["[1, 2.5]", "[ 1.  -2.\n 3.]", "0.5|1|2", "1 2 3 4 5 6 7 8"]),
            (CellType::ElidedVector, &["[1. 2. ... 8. 9.]"]),
            (CellType::ShortList, &["52.5, 13.4", "1;2;3", "555 123 4567"]),
            (
                CellType::Text,
                &["a", "2024-01-02", "01.02.2024", "12:30", "10.100.200.1", "1.2.3", "[a]", "..."],
            ),
        ];
        for (expected, texts) in cases {
            for text in texts {
                assert_eq!(CellType::classify(text), expected, "{text}");
            }
        }
    }
}
