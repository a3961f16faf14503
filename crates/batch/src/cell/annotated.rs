//! Recognizes a number that has a unit or a tag in the same cell.

use super::cell_type::CellType;

/// `m/s^2` and `mmol/L` fit, and most words of prose that follow a number do not.
const MAX_UNIT_LENGTH: usize = 8;

/// Whether `text` is like `0.37 kg`, `12 ms`, `21.5°C` or `acc:0.1`. An integer needs a space before
/// its unit, since `12ab` and `3rd` are more often labels.
pub(crate) fn is_annotated_number(text: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_alphabetic() || c == '°') && !word.contains([' ', '.'])
    };
    let (tag, value) = text.trim().split_once([':', '=']).unwrap_or(("", text));
    let value = value.trim();
    let number_length = value.find(|c| !matches!(c, '0'..='9' | '.' | ',' | '-' | '+'));
    let (number, suffix) = value.split_at(number_length.unwrap_or(value.len()));
    let unit = suffix.trim_start();
    let has_unit = is_word(unit)
        && unit.chars().count() <= MAX_UNIT_LENGTH
        && (number.contains(['.', ',']) || unit.len() < suffix.len());
    let is_number = |text| CellType::classify(text).is_scalar();
    let has_tag = is_word(tag.trim());
    (has_tag && is_number(value)) || ((has_tag || tag.is_empty()) && has_unit && is_number(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_annotated_number_accepts_units_and_tags_and_no_labels() {
        for text in ["0.37 kg", "-9,8 m/s^2", "12 ms", "21.5°C", "acc:0.1", "x = 3", "t:1.5s"] {
            assert!(is_annotated_number(text), "{text}");
        }
        for text in
            ["3rd", "12ab", "12 Main Street", "12:30", "v1.2", "1.5.jpg", "2024-01-02 UTC", ""]
        {
            assert!(!is_annotated_number(text), "{text}");
        }
    }
}
