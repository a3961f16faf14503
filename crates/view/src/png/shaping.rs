//! Converts text to the characters that are drawn from left to right.

use unicode_bidi::ParagraphBidiInfo;

/// Pairs that swap in right-to-left text.
const MIRRORED_PAIRS: [[char; 2]; 5] = [['(', ')'], ['[', ']'], ['{', '}'], ['<', '>'], ['«', '»']];

/// Joins Arabic letters, and reorders right-to-left runs. Control characters become spaces.
pub fn shape_text(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    if text.is_ascii() {
        return text;
    }
    let text = ar_reshaper::reshape_line(text);
    if text.is_empty() {
        return text;
    }
    let (levels, runs) = ParagraphBidiInfo::new(&text, None).visual_runs(0..text.len());
    let mut shaped = String::new();
    for run in runs {
        match levels[run.start].is_rtl() {
            true => shaped.extend(text[run].chars().rev().map(mirror_character)),
            false => shaped.push_str(&text[run]),
        }
    }
    shaped
}

fn mirror_character(character: char) -> char {
    let pair = MIRRORED_PAIRS.iter().find(|pair| pair.contains(&character));
    pair.map_or(character, |&[open, close]| if character == open { close } else { open })
}

#[cfg(test)]
mod tests {
    use super::shape_text;

    #[test]
    fn right_to_left_text_is_joined_and_reversed() {
        assert_eq!(shape_text("باب"), "\u{fe8f}\u{fe8e}\u{fe91}");
        assert_eq!(shape_text("\u{5d0}\u{5d1} (12)"), "(12) \u{5d1}\u{5d0}");
        assert_eq!(shape_text("café\n(12)"), "café (12)");
    }
}
