//! The encoding of levels and of dictionary indices.
//!
//! It is a sequence of runs: a varint header, then either one value that repeats (an even header)
//! or groups of eight values packed into bits (an odd header).

use bytes::Bytes;

/// The values in a packed group.
const GROUP_LEN: usize = 8;
/// The groups that are unpacked at once.
const BUFFERED_GROUP_COUNT: usize = 16;
/// Covers a group of 32-bit values, and the 8 bytes that are loaded for its last one.
const PADDED_GROUP_BYTES: usize = 40;

pub(super) enum Run<'a> {
    Repeated(u32),
    /// The bytes from the first group to the end of the input, so that wide loads stay in bounds.
    Packed(&'a [u8]),
}

/// Decodes an unsigned LEB128 integer, and returns it with its length in bytes.
#[inline]
pub(super) fn decode_varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Some((number, index + 1));
        }
    }
    None
}

/// Decodes a little-endian integer of up to 8 bytes.
#[inline]
pub(super) fn decode_integer(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Removes the first run from `bytes`, and returns it with its number of values.
#[inline]
pub(super) fn split_run<'a>(bytes: &mut &'a [u8], bit_width: usize) -> Option<(Run<'a>, usize)> {
    let (header, header_bytes) = decode_varint(bytes)?;
    let length = u32::try_from(header).ok()? as usize >> 1;
    *bytes = &bytes[header_bytes..];
    if header & 1 == 0 {
        let value = decode_integer(bytes.split_off(..bit_width.div_ceil(8))?);
        return Some((Run::Repeated(value as u32), length));
    }
    let packed = *bytes;
    bytes.split_off(..length.checked_mul(bit_width)?)?;
    Some((Run::Packed(packed), length.checked_mul(GROUP_LEN)?))
}

/// A cursor over the dictionary indices of a page.
pub(super) struct IndexDecoder {
    bytes: Bytes,
    bit_width: usize,
    /// The offset of the current run.
    offset: usize,
    /// The values of that run that have been read.
    read_count: usize,
}

impl IndexDecoder {
    /// The first of `bytes` is the bit width.
    pub fn new(bytes: Bytes) -> Option<Self> {
        let bit_width = usize::from(*bytes.first()?);
        (bit_width <= u32::BITS as usize).then(|| Self {
            bytes,
            bit_width,
            offset: 1,
            read_count: 0,
        })
    }

    /// Fills `values` with the entries at the next indices. Returns `None` if the encoding is
    /// invalid, or `get_entry` does.
    pub fn read<T: Copy>(
        &mut self,
        mut values: &mut [T],
        get_entry: impl Fn(usize) -> Option<T> + Copy,
    ) -> Option<()> {
        let mut rest = &self.bytes[self.offset..];
        while !values.is_empty() {
            self.offset = self.bytes.len() - rest.len();
            let (run, length) = split_run(&mut rest, self.bit_width)?;
            let start = self.read_count;
            let run_values = values.split_off_mut(..values.len().min(length - start))?;
            self.read_count = if values.is_empty() { start + run_values.len() } else { 0 };
            match run {
                Run::Repeated(index) => run_values.fill(get_entry(index as usize)?),
                Run::Packed(packed) if self.bit_width == 8 => {
                    for (value, &index) in run_values.iter_mut().zip(&packed[start..]) {
                        *value = get_entry(index.into())?;
                    }
                }
                Run::Packed(packed) => {
                    read_packed(packed, self.bit_width, start, run_values, get_entry)?;
                }
            }
        }
        Some(())
    }
}

/// Fills `values` with the entries at the indices in `packed`, from the one at `start`.
#[inline(never)]
fn read_packed<T>(
    packed: &[u8],
    bit_width: usize,
    mut start: usize,
    values: &mut [T],
    get_entry: impl Fn(usize) -> Option<T>,
) -> Option<()> {
    let mut groups = [[0; GROUP_LEN]; BUFFERED_GROUP_COUNT + 1];
    for values in values.chunks_mut(BUFFERED_GROUP_COUNT * GROUP_LEN) {
        let groups = &mut groups[..(start % GROUP_LEN + values.len()).div_ceil(GROUP_LEN)];
        UNPACKERS[bit_width](&packed[start / GROUP_LEN * bit_width..], groups);
        for (value, &index) in values.iter_mut().zip(&groups.as_flattened()[start % GROUP_LEN..]) {
            *value = get_entry(index as usize)?;
        }
        start += values.len();
    }
    Some(())
}

type Unpacker = fn(&[u8], &mut [[u32; GROUP_LEN]]);

/// One for each bit width, so that its shifts and offsets are constants.
#[rustfmt::skip]
const UNPACKERS: [Unpacker; 33] = {
    macro_rules! list { ($($width:literal)*) => { [$(unpack_groups::<$width>),*] } }
    list!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
};

fn unpack_groups<const BIT_WIDTH: usize>(packed: &[u8], groups: &mut [[u32; GROUP_LEN]]) {
    for (group_index, group) in groups.iter_mut().enumerate() {
        let mut padded;
        let rest = &packed[group_index * BIT_WIDTH..];
        let bytes = match rest.first_chunk() {
            Some(bytes) => bytes,
            None => {
                padded = [0; PADDED_GROUP_BYTES];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        for (index, value) in group.iter_mut().enumerate() {
            let bit = index * BIT_WIDTH;
            let word = bytes[bit / 8..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
            *value = (word >> (bit % 8) & ((1 << BIT_WIDTH) - 1)) as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three bits each: five 6s, then 0 to 7 packed.
    const INDICES: &[u8] = &[3, 5 << 1, 6, 0b11, 0b1000_1000, 0b1100_0110, 0b1111_1010];

    fn decode(bytes: &'static [u8], counts: &[usize], entry_count: usize) -> Option<Vec<usize>> {
        let (mut decoder, mut values) = (IndexDecoder::new(bytes.into())?, Vec::new());
        for &count in counts {
            let mut part = vec![0; count];
            decoder.read(&mut part, |index| (index < entry_count).then_some(index))?;
            values.extend(part);
        }
        Some(values)
    }

    #[test]
    fn a_read_resumes_at_any_index() {
        for count in 0..=13 {
            let values = decode(INDICES, &[count, 13 - count], 8).unwrap();
            assert_eq!(values, [6, 6, 6, 6, 6, 0, 1, 2, 3, 4, 5, 6, 7]);
        }
    }

    #[test]
    fn invalid_indices_and_truncated_runs_are_rejected() {
        assert_eq!(decode(INDICES, &[13], 7), None);
        assert_eq!(decode(INDICES, &[14], 8), None);
        assert_eq!(decode(&INDICES[..6], &[13], 8), None);
        assert_eq!(decode(&[33, 2, 0, 0, 0, 0, 0], &[1], 8), None);
    }
}
