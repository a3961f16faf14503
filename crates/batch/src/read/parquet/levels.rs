//! Checks a page's repetition and definition levels run by run, without expanding them.

use super::runs::{Run, split_run};

/// Calls `predicate` with each run, its first level index and its length, up to `level_count` levels.
/// Returns `None` if it fails or the encoding is invalid.
fn check_runs(
    mut bytes: &[u8],
    bit_width: usize,
    level_count: usize,
    mut predicate: impl FnMut(Run, usize, usize) -> bool,
) -> Option<()> {
    let mut level_index = 0;
    while level_index < level_count {
        let (run, length) = split_run(&mut bytes, bit_width)?;
        let length = length.min(level_count - level_index);
        predicate(run, level_index, length).then_some(())?;
        level_index += length;
    }
    Some(())
}

/// Whether all `level_count` definition levels are `max_level`, so that nothing is null or empty.
pub(super) fn is_fully_defined(bytes: &[u8], level_count: usize, max_level: u8) -> bool {
    let bit_width = max_level.ilog2() as usize + 1;
    let predicate = |run: Run, _, length: usize| match run {
        Run::Repeated(level) => level == u32::from(max_level),
        Run::Packed(packed) => (0..length * bit_width)
            .all(|bit| packed[bit / 8] >> (bit % 8) & 1 == max_level >> (bit % bit_width) & 1),
    };
    check_runs(bytes, bit_width, level_count, predicate).is_some()
}

/// Whether `level_count` one-bit repetition levels start a row every `row_length` values and
/// nowhere else, when `preceding_count` values precede them.
pub(super) fn has_uniform_rows(
    bytes: &[u8],
    level_count: usize,
    row_length: usize,
    preceding_count: usize,
) -> bool {
    let mut next_start = preceding_count.next_multiple_of(row_length) - preceding_count;
    let predicate = |run: Run, level_index: usize, length: usize| match run {
        Run::Repeated(1) => level_index + length <= next_start,
        Run::Repeated(_) => (level_index..level_index + length).all(|index| {
            let is_row_start = index == next_start;
            next_start += row_length;
            is_row_start
        }),
        Run::Packed(packed) => (0..length).step_by(8).zip(packed).all(|(bit, &actual)| {
            let (start, count) = (level_index + bit, (length - bit).min(8));
            let mut expected = u8::MAX;
            while next_start < start + count {
                expected ^= 1 << (next_start - start);
                next_start += row_length;
            }
            (actual ^ expected) << (8 - count) == 0
        }),
    };
    check_runs(bytes, 1, level_count, predicate).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two rows of twelve: a packed 0 and seven 1s, four 1s, a 0, eleven 1s.
    const TWO_ROWS: [u8; 8] = [0b11, 0b1111_1110, 4 << 1, 1, 1 << 1, 0, 11 << 1, 1];

    #[test]
    fn repetition_levels_must_match_the_row_length() {
        assert!(has_uniform_rows(&TWO_ROWS, 24, 12, 0));
        assert!(has_uniform_rows(&TWO_ROWS, 24, 12, 36));
        for (row_length, preceding_count) in [(11, 0), (13, 0), (24, 0), (6, 0), (12, 1)] {
            assert!(!has_uniform_rows(&TWO_ROWS, 24, row_length, preceding_count));
        }
        assert!(!has_uniform_rows(&TWO_ROWS[..7], 24, 12, 0));
    }

    #[test]
    fn one_null_is_found_among_packed_levels() {
        assert!(is_fully_defined(&[0b11, 0b1010_1010, 0b0000_0010], 5, 2));
        assert!(!is_fully_defined(&[0b11, 0b1001_1010, 0b0000_0010], 5, 2));
        assert!(is_fully_defined(&[0x80, 0x01, 3], 64, 3));
        assert!(!is_fully_defined(&[0x80, 0x01, 3], 65, 3));
    }
}
