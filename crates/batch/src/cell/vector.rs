//! Parses a vector that is stored as text.

use super::number::NumberFormat;

/// Why a cell is not a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VectorError {
    /// An item is not a number, or the brackets are unbalanced.
    Malformed,
    /// NumPy or PyTorch printed `...` instead of most values.
    Elided,
}

/// Appends the numbers in `text` to `values`, in row-major order if lists are nested.
///
/// Accepts square, round, curly or no brackets; items separated by commas, semicolons, bars or
/// whitespace; and the `repr` of NumPy and PyTorch: `array([1., 2.], dtype=float32)`,
/// `tensor([1., 2.])`, `[np.float32(1.0)]`. A single number is a vector of length 1.
/// `null`, `None` and `NA` items are NaN.
///
/// # Errors
///
/// See [`VectorError`]. `values` is then unchanged.
pub(crate) fn parse_vector(text: &str, values: &mut Vec<f64>) -> Result<(), VectorError> {
    let original_length = values.len();
    visit_vector_items(text, |item| parse_item(item).map(|value| values.push(value)).is_some())
        .inspect_err(|_| values.truncate(original_length))
}

pub(super) fn parse_item(item: &str) -> Option<f64> {
    let is_null = || ["null", "NULL", "None", "NA"].contains(&item);
    NumberFormat::AnySeparator.parse(item).or_else(|| is_null().then_some(f64::NAN))
}

/// Calls `visit` with the text of each item. `visit` returns whether the item is valid.
///
/// # Errors
///
/// See [`VectorError`].
pub(crate) fn visit_vector_items(
    text: &str,
    mut visit: impl FnMut(&str) -> bool,
) -> Result<(), VectorError> {
    let text = strip_constructor(text.trim());
    let bytes = text.as_bytes();
    // Beside semicolons or bars, a comma is a decimal separator.
    let splits_at_commas = memchr::memchr2(b';', b'|', bytes).is_none();
    let (mut index, mut depth, mut is_elided) = (0, 0_usize, false);
    // A separator with no item before it would hide a missing value.
    let mut expects_item = true;
    while let Some(&byte) = bytes.get(index) {
        let mut length = 1;
        match byte {
            b'[' | b'(' | b'{' => (depth, expects_item) = (depth + 1, true),
            b']' | b')' | b'}' => {
                depth = depth.checked_sub(1).ok_or(VectorError::Malformed)?;
                expects_item = false;
            }
            b',' | b';' | b'|' if expects_item => return Err(VectorError::Malformed),
            b',' | b';' | b'|' => expects_item = true,
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                let is_in_item = |&&byte: &&u8| {
                    !ENDS_ITEM[usize::from(byte)] || (byte == b',' && !splits_at_commas)
                };
                length = bytes[index..].iter().take_while(is_in_item).count();
                let item = &text[index..index + length];
                let is_scalar_type =
                    bytes.get(index + length) == Some(&b'(') && is_constructor(item);
                if item == "..." {
                    is_elided = true;
                } else if !is_scalar_type && !visit(unquote_float(item)) {
                    return Err(VectorError::Malformed);
                }
                expects_item = false;
            }
        }
        index += length;
    }
    if is_elided {
        Err(VectorError::Elided)
    } else if depth > 0 || text.is_empty() {
        Err(VectorError::Malformed)
    } else {
        Ok(())
    }
}

/// For each byte, whether it is a bracket, a separator or whitespace.
const ENDS_ITEM: [bool; 256] = {
    let (mut table, bytes, mut index) = ([false; 256], b"[](){},;| \t\r\n\x0c", 0);
    while index < bytes.len() {
        table[bytes[index] as usize] = true;
        index += 1;
    }
    table
};

/// Some exports quote each float. A quoted integer is left alone, as it is usually an identifier.
#[inline]
fn unquote_float(item: &str) -> &str {
    match item.as_bytes() {
        [first @ (b'"' | b'\''), inner @ .., last] if first == last && inner.contains(&b'.') => {
            &item[1..item.len() - 1]
        }
        _ => item,
    }
}

/// Reduces `array([1, 2], dtype=int8)` and `{"values": [1, 2]}` to `[1, 2]`, and R's `c(1, 2)` to
/// `(1, 2)`.
fn strip_constructor(text: &str) -> &str {
    let strip = || {
        let (name, arguments) = text.strip_suffix(')')?.split_once('(')?;
        let is_list = is_constructor(name) && arguments.starts_with('[');
        is_list.then_some(&arguments[..=arguments.rfind(']')?])
    };
    let strip_key = || {
        let (key, value) = text.strip_prefix("{\"")?.strip_suffix('}')?.split_once("\":")?;
        (!key.contains('"') && value.trim_start().starts_with('[')).then_some(value)
    };
    let strip_r = || text.strip_prefix('c').filter(|list| list.starts_with('('));
    strip().or_else(strip_key).or_else(strip_r).unwrap_or(text)
}

fn is_constructor(name: &str) -> bool {
    ["array", "tensor", "DenseVector"].contains(&name) || name.starts_with("np.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_parses_to_the_same_values() {
        for text in [
            "[1, -2.5, 3e2]",
            "[ 1.  -2.5\n 300. ]",
            "{1,-2.5,300}",
            "(1, -2.5, 300,)",
            "1 -2.5 300",
            "c(1, -2.5, 300)",
            r#"{"values": [1, -2.5, 300]}"#,
            "['1.0', '-2.5', '300.0']",
            "1;-2,5;300",
            "1|-2.5|300",
            "[[1, -2.5], [300]]",
            "array([  1. ,  -2.5, 300. ], dtype=float32)",
            "tensor([1.0, -2.5, 300.0], device='cuda:0', grad_fn=<AddBackward0>)",
            "[np.float32(1.0), np.float32(-2.5), np.int64(300)]",
        ] {
            let mut values = Vec::new();
            assert_eq!(parse_vector(text, &mut values), Ok(()), "{text}");
            assert_eq!(values, [1.0, -2.5, 300.0], "{text}");
        }
    }

    #[test]
    fn invalid_vectors_leave_the_values_unchanged() {
        let mut values = vec![7.0];
        for text in [
            r#"{"a": [1], "b": [2]}"#,
            "",
            "[1, 2",
            "1, 2]",
            "[1,, 2]",
            "[1, a]",
            "f(1)",
            "[1, 2] 3x",
        ] {
            assert_eq!(parse_vector(text, &mut values), Err(VectorError::Malformed), "{text}");
        }
        for text in ["[1. 2. ... 8. 9.]", "array([1, ..., 9], shape=(2000,))"] {
            assert_eq!(parse_vector(text, &mut values), Err(VectorError::Elided), "{text}");
        }
        assert_eq!(values, [7.0]);
    }
}
