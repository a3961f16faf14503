//! Reads the digits of a number such as `-0.1234567` eight at a time. The length and the sign of
//! such cells vary at random, so a loop over their bytes mispredicts a branch or two in each.

/// The bytes that are loaded at once.
const WORD_BYTES: usize = 8;
/// An `f64` holds every integer of this many digits, and the powers of ten that scale them.
const MAX_DIGIT_COUNT: usize = 15;
const POWERS_OF_TEN: [u64; MAX_DIGIT_COUNT + 1] = {
    let (mut powers, mut exponent) = ([1; MAX_DIGIT_COUNT + 1], 1);
    while exponent <= MAX_DIGIT_COUNT {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// Parses an optional minus sign, digits, a point and digits, as `str::parse` does. Returns `None`
/// for other text, and for a number that is very short or very long.
#[inline]
pub(super) fn parse_short_decimal(text: &[u8]) -> Option<f64> {
    (WORD_BYTES..=MAX_DIGIT_COUNT + 2).contains(&text.len()).then_some(())?;
    let sign_length = usize::from(text[0] == b'-');
    let (mut integer, mut point_index) = (0, sign_length);
    while let digit @ 0..=9 = text.get(point_index)?.wrapping_sub(b'0') {
        (integer, point_index) = (10 * integer + u64::from(digit), point_index + 1);
    }
    (text[point_index] == b'.' && text.len() - sign_length <= MAX_DIGIT_COUNT + 1).then_some(())?;
    let fraction_length = text.len() - point_index - 1;
    let [high, low] = load_last_digits(text, fraction_length)?.map(combine_digits);
    let scale = POWERS_OF_TEN[fraction_length];
    // Both operands are exact, so the quotient is correctly rounded.
    let magnitude = (integer * scale + high * POWERS_OF_TEN[WORD_BYTES] + low) as i64 as f64
        / scale as i64 as f64;
    Some(f64::from_bits(magnitude.to_bits() | (sign_length as u64) << 63))
}

/// Returns the last `count` bytes of `text` as 16 digits, one in each byte, padded with leading
/// zeros. Returns `None` unless all are digits, `count` is at most 16, and `text` fills a word.
#[inline]
pub(super) fn load_last_digits(text: &[u8], count: usize) -> Option<[u64; 2]> {
    let last_start = text.len().checked_sub(WORD_BYTES).filter(|_| count <= 2 * WORD_BYTES)?;
    let load = |start: usize| {
        Some(u64::from_le_bytes(*text[start..].first_chunk()?) ^ u64::from_ne_bytes([b'0'; 8]))
    };
    let low_count = count.min(WORD_BYTES);
    let count_padding_bits = |digit_count: usize| 8 * (WORD_BYTES - digit_count) as u32;
    let low = load(last_start)? & u64::MAX.unbounded_shl(count_padding_bits(low_count));
    let high = load((text.len() - count).min(last_start))?
        .unbounded_shl(count_padding_bits(count - low_count));
    // A byte above 9 has its high bit set, or gains it.
    let flag_bytes = |word: u64| word | word.wrapping_add(u64::from_ne_bytes([0x80 - 10; 8]));
    ((flag_bytes(high) | flag_bytes(low)) & u64::from_ne_bytes([0x80; 8]) == 0)
        .then_some([high, low])
}

/// Converts eight digits, of which the lowest byte is the first, to their number.
#[inline]
fn combine_digits(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (quads.wrapping_mul(10_000) + (quads >> 32)) & 0xffff_ffff
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn a_short_decimal_has_the_bits_that_the_standard_parser_gives() {
        let mut parsed_count = 0;
        for seed in 0..200_000_u64 {
            let draw = |stream: u64, limit: usize| {
                xxh3_64(&(100 * seed + stream).to_le_bytes()) as usize % limit
            };
            let mut text: Vec<_> = (0..1 + draw(0, 19))
                .map(|index| b'0' + draw(10 + index as u64, 10) as u8)
                .collect();
            let length = text.len();
            text[draw(1, length)] = b'.';
            text[0] = [text[0], b'-'][draw(2, 2)];
            if draw(3, 4) == 0 {
                text[draw(4, length)] = b"/:e-. \xb0\xff"[draw(5, 8)];
            }
            if let Some(actual) = parse_short_decimal(&text) {
                let expected: f64 = str::from_utf8(&text).unwrap().parse().unwrap();
                assert_eq!(actual.to_bits(), expected.to_bits(), "{expected}");
                parsed_count += 1;
            }
        }
        assert!(parsed_count > 60_000, "{parsed_count}");
        assert_eq!(parse_short_decimal(b"-0.000000").map(f64::to_bits), Some(1 << 63));
    }
}
