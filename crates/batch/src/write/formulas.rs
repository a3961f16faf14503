//! Detects text that a spreadsheet would execute.

/// Spreadsheets name columns up to `XFD`.
const MAX_COLUMN_LETTERS: usize = 3;

/// Whether `text` is `=` and an expression, or `+`, `-` or `@` and a call, reference or operation.
/// Signed numbers, phone numbers, options and user names are not formulas.
pub(super) fn is_formula(text: &str) -> bool {
    let mut characters = text.trim_start().chars();
    let (prefix, body) = (characters.next(), characters.as_str().trim());
    match prefix {
        Some('=') => {
            body.contains(|character: char| character != '=' && !character.is_whitespace())
        }
        Some('@') => has_call(body),
        Some('+' | '-') => has_call(body) || is_cell_reference(body) || has_operation(body),
        _ => false,
    }
}

/// Whether `body` has a function call, `name(`, or a DDE command, `program|topic!item`.
fn has_call(body: &str) -> bool {
    let ends_with_name = |text: &str| {
        text.trim_end()
            .trim_end_matches(|character: char| character.is_ascii_digit())
            .ends_with(char::is_alphabetic)
    };
    body.match_indices('(').any(|(index, _)| ends_with_name(&body[..index]))
        || (body.contains('|') && body.contains('!'))
}

/// Whether `body` is a reference such as `A1` or `$B$2`.
fn is_cell_reference(body: &str) -> bool {
    let column = body.trim_end_matches(|character: char| character.is_ascii_digit());
    let letters = column.trim_matches('$');
    column.len() < body.len()
        && (1..=MAX_COLUMN_LETTERS).contains(&letters.len())
        && letters.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Whether `body` has an operator between operands. `-` and `/` are common in phone numbers and
/// options, so they do not count.
fn has_operation(body: &str) -> bool {
    // The exponent of `1,5e+3` is no addition.
    body.replace(',', ".").parse::<f64>().is_err()
        && body
            .split(['+', '*', '^', '&'])
            .filter(|operand| operand.contains(char::is_alphanumeric))
            .nth(1)
            .is_some()
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn executable_text_is_a_formula() {
        for text in [
            "=1+1",
            "+SUM(A1)",
            "@SUM(A1)",
            "-LOG10(5)",
            " =A1",
            "\t=1",
            "+1+1",
            "-2*3",
            "+$A$1",
            "-cmd|' /C calc'!A0",
        ] {
            assert!(is_formula(text), "{text}");
        }
    }

    #[test]
    fn ordinary_text_is_not_a_formula() {
        for text in [
            "",
            "@name",
            "-x",
            "+4915",
            "=",
            "==",
            "+",
            "-1.5e+3",
            "-1,5E+3",
            "+1 (555) 010-0199",
            "--dry-run",
            "-c++",
            "a=1+1",
            "é",
        ] {
            assert!(!is_formula(text), "{text}");
        }
    }
}
