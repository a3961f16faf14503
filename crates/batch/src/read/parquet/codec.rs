//! Decompresses pages outside the `parquet` crate's page reader, so that threads can share a column.

use bytes::Bytes;
use parquet::basic::Compression;

use super::runs::{decode_integer, decode_varint};

/// Snappy compresses blocks of this size independently.
pub(super) const BLOCK_BYTES: usize = 64 << 10;
/// Three bytes of Snappy expand to at most 64.
const MAX_SNAPPY_RATIO: usize = 22;
/// A literal's tag holds a length below this; a larger tag counts the bytes of the length.
const MIN_LONG_LITERAL_TAG: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    /// The pages are uncompressed, or the page reader decompresses them.
    None,
    Snappy,
    Zstd,
}

impl Codec {
    pub fn new(compression: Compression) -> Self {
        match compression {
            Compression::SNAPPY => Self::Snappy,
            Compression::ZSTD(_) => Self::Zstd,
            _ => Self::None,
        }
    }

    /// Returns `None` if `bytes` are damaged, or expand beyond `max_bytes`.
    pub fn decompress(self, bytes: Bytes, max_bytes: usize) -> Option<Bytes> {
        let output = match self {
            Self::None => return Some(bytes),
            Self::Snappy => {
                let length = snap::raw::decompress_len(&bytes).ok()?;
                (length <= max_bytes.min(bytes.len().saturating_mul(MAX_SNAPPY_RATIO)))
                    .then_some(())?;
                snap::raw::Decoder::new().decompress_vec(&bytes).ok()?
            }
            Self::Zstd => {
                let length = zstd::zstd_safe::get_frame_content_size(&bytes).ok()?;
                let mut output = Vec::new();
                output
                    .try_reserve_exact(max_bytes.min(length.unwrap_or(u64::MAX) as usize))
                    .ok()?;
                let mut decompressor = zstd::bulk::Decompressor::new().ok()?;
                decompressor.decompress_to_buffer(&bytes, &mut output).ok()?;
                output
            }
        };
        Some(output.into())
    }

    /// As [`Self::decompress`], in one block of any size or in several of [`BLOCK_BYTES`].
    ///
    /// Snappy cannot compress distinct floats, so a dictionary of them is borrowed instead of being
    /// copied. In a wide table, that avoids a page fault for each 4 KiB of every dictionary.
    pub fn decompress_blocks(self, bytes: Bytes, max_bytes: usize) -> Option<Vec<Bytes>> {
        let literals = (self == Self::Snappy).then(|| split_literals(&bytes)).flatten();
        literals.or_else(|| Some(vec![self.decompress(bytes, max_bytes)?]))
    }
}

/// Returns the blocks of a Snappy stream, if each is stored as one literal.
fn split_literals(stream: &Bytes) -> Option<Vec<Bytes>> {
    let (total_bytes, header_bytes) = decode_varint(stream)?;
    let (mut rest, mut blocks) = (&stream[header_bytes..], Vec::new());
    for start in (0..total_bytes).step_by(BLOCK_BYTES) {
        let tag = usize::from(*rest.split_off_first().filter(|&&tag| tag & 0b11 == 0)? >> 2);
        let length = 1 + match tag.checked_sub(MIN_LONG_LITERAL_TAG) {
            Some(extra_bytes) => decode_integer(rest.split_off(..=extra_bytes)?),
            None => tag as u64,
        };
        (length == (total_bytes - start).min(BLOCK_BYTES as u64)).then_some(())?;
        blocks.push(stream.slice_ref(rest.split_off(..length as usize)?));
    }
    rest.is_empty().then_some(blocks)
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn only_incompressible_blocks_are_borrowed() {
        let noise = (0..20_000_u64).flat_map(|index| xxh3_64(&index.to_le_bytes()).to_le_bytes());
        let noise: Vec<_> = noise.collect();
        let cases = [(&noise[..], 3), (&noise[..BLOCK_BYTES + 8], 2), (&[7; 200_000], 1)];
        for (expected, block_count) in cases {
            let stream = Bytes::from(snap::raw::Encoder::new().compress_vec(expected).unwrap());
            let blocks = Codec::Snappy.decompress_blocks(stream.clone(), expected.len()).unwrap();
            assert_eq!(blocks.len(), block_count);
            assert!(blocks.concat() == expected);
            let truncated = stream.slice(..stream.len() - 1);
            assert!(Codec::Snappy.decompress_blocks(truncated, expected.len()).is_none());
        }
    }
}
