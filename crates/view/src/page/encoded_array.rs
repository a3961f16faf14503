//! Binary arrays as text, which `web/payload.js` decodes.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use rayon::prelude::*;
use serde::Serialize;

/// Favors speed: the low bytes of floats, which are most of a page, do not compress at any level.
const COMPRESSION_LEVEL: u32 = 2;

/// An array split into byte planes, least significant first, each compressed with zlib and encoded
/// as Base64. Bytes of equal significance are similar, so planes compress better than elements.
#[derive(Clone, Debug, Serialize)]
pub struct EncodedArray {
    #[serde(rename = "type")]
    element_type: &'static str,
    planes: Vec<String>,
}

impl EncodedArray {
    pub fn from_u8(values: &[u8]) -> Self {
        Self::new("u8", values, u8::to_le_bytes)
    }

    pub fn from_u32(values: &[u32]) -> Self {
        Self::new("u32", values, u32::to_le_bytes)
    }

    pub fn from_f32(values: &[f32]) -> Self {
        Self::new("f32", values, f32::to_le_bytes)
    }

    pub fn from_f64(values: &[f64]) -> Self {
        Self::new("f64", values, f64::to_le_bytes)
    }

    /// Delta-encodes ascending `indices`.
    pub fn from_sorted_indices(indices: impl Iterator<Item = u64>) -> Self {
        let deltas = indices.scan(0, |last, i| Some((i - std::mem::replace(last, i)) as u32));
        Self::from_u32(&deltas.collect::<Vec<_>>())
    }

    pub fn from_json(value: &impl Serialize) -> Self {
        Self::from_u8(&serde_json::to_vec(value).expect("all map keys are strings"))
    }

    fn new<T: Copy + Sync, const N: usize>(
        element_type: &'static str,
        values: &[T],
        to_bytes: impl Fn(T) -> [u8; N] + Sync,
    ) -> Self {
        let planes = (0..N).into_par_iter().map(|byte| {
            encode_plane(&values.iter().map(|&value| to_bytes(value)[byte]).collect::<Vec<_>>())
        });
        Self { element_type, planes: planes.collect() }
    }

    pub fn element_bytes(&self) -> usize {
        self.planes.len()
    }

    pub fn encoded_bytes(&self) -> usize {
        self.planes.iter().map(String::len).sum()
    }
}

fn encode_plane(bytes: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(COMPRESSION_LEVEL));
    let compressed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    BASE64_STANDARD.encode(compressed.expect("writing to a Vec cannot fail"))
}
