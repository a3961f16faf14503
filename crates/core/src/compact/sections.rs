//! The sections of a compact model's file.

use bytemuck::{Pod, Zeroable, cast_slice, try_cast_slice};

use super::tree::{LEAF_SIZE, Split};
use crate::container::{Container, Element, FormatError, Section, Tag};
use crate::sqrt::sqrt;

/// The section that only compact models have.
pub const QUANTIZATION_TAG: Tag = *b"GRID";
pub(super) const INPUTS: Tag = *b"GAIN";
pub(super) const OUTPUTS: Tag = *b"AXES";
pub(super) const LEAVES: Tag = *b"LEAF";
pub(super) const SPLITS: Tag = *b"FORK";
pub(super) const BASIS: Tag = *b"LINE";
pub(super) const COORDINATES: Tag = *b"SPOT";
pub(super) const EXTRAPOLATION: Tag = *b"EXTR";
pub(super) const LEAF_LIMIT: Tag = *b"MAXL";

/// The largest quantized feature value, as each is stored in one byte.
pub const MAX_LEVEL: f32 = u8::MAX as f32;

/// The 8-bit scalar quantization of the prototypes.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Quantization {
    /// The distance between two levels, in the units of the full model's scaled rows.
    pub step: f32,
    /// For the cosine metric, the length in levels to which a row is scaled; otherwise zero.
    pub length: f32,
}

impl Quantization {
    /// The largest distance from a row of `feature_count` values to its quantized form. An anomaly
    /// threshold below it would flag the stored rows themselves.
    pub fn max_error(&self, feature_count: usize) -> f32 {
        0.5 * self.step * sqrt(feature_count as f32)
    }
}

/// The function `x * scale - offset`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs, reason = "the formula explains both")]
pub struct Affine {
    pub scale: f32,
    pub offset: f32,
}

/// The sections of a compact model. `docs/model-format.md` describes them.
#[derive(Clone, Copy, Debug)]
pub struct CompactSections<'a> {
    /// The quantization parameters.
    pub quantization: &'a Quantization,
    /// Per feature, the conversion from a value to a level.
    pub inputs: &'a [Affine],
    /// Per dimension, the conversion from a stored coordinate to an output coordinate.
    pub outputs: &'a [Affine],
    /// The prototypes' levels, of shape (leaf_count, feature_count, `LEAF_SIZE`).
    pub leaves: &'a [[u8; LEAF_SIZE]],
    /// The internal nodes of the k-d tree.
    pub splits: &'a [Split],
    /// The prototypes' coordinates, of shape (row_count, dims).
    pub coordinates: &'a [i16],
    /// A linear model's unit axes, of shape (dims, feature_count). Empty for other models.
    pub basis: &'a [f32],
    /// Empty, or of shape (dims, 2 + feature_count): each dimension's gain and bias, which are
    /// multiplied by the distance to the nearest prototype, and its slope along each feature.
    pub extrapolation: &'a [f32],
    /// Empty, or one value: the number of leaves after which a search stops.
    pub leaf_limit: &'a [u32],
}

impl<'a> CompactSections<'a> {
    /// The number of sections, if none is optional and empty.
    pub const MAX_COUNT: usize = 9;

    /// The sections to write.
    pub fn sections(self) -> impl Iterator<Item = Section<'a>> {
        let optional = [
            Section::new_optional(EXTRAPOLATION, self.extrapolation),
            Section::new_optional(LEAF_LIMIT, self.leaf_limit),
        ];
        let required = [
            Section::new::<f32>(
                QUANTIZATION_TAG,
                cast_slice(core::slice::from_ref(self.quantization)),
            ),
            Section::new::<f32>(INPUTS, cast_slice(self.inputs)),
            Section::new::<f32>(OUTPUTS, cast_slice(self.outputs)),
            Section::new::<u8>(LEAVES, cast_slice(self.leaves)),
            Section::new::<u16>(SPLITS, cast_slice(self.splits)),
            Section::new(COORDINATES, self.coordinates),
            Section::new(BASIS, self.basis),
        ];
        required.into_iter().chain(optional.into_iter().flatten())
    }

    /// Reads the sections of `file`, without validating them against each other.
    ///
    /// # Errors
    ///
    /// [`FormatError::Section`] names a section that is missing or ends in a partial record.
    pub fn read(file: &Container<'a>) -> Result<Self, FormatError> {
        Ok(Self {
            quantization: read_records::<f32, _>(file, QUANTIZATION_TAG)?
                .first()
                .ok_or(FormatError::Section(QUANTIZATION_TAG))?,
            inputs: read_records::<f32, _>(file, INPUTS)?,
            outputs: read_records::<f32, _>(file, OUTPUTS)?,
            leaves: read_records::<u8, _>(file, LEAVES)?,
            splits: read_records::<u16, _>(file, SPLITS)?,
            coordinates: file.section(COORDINATES)?,
            basis: file.section(BASIS)?,
            extrapolation: file.optional_section(EXTRAPOLATION)?,
            leaf_limit: file.optional_section(LEAF_LIMIT)?,
        })
    }
}

fn read_records<'a, E: Element, R: Pod>(
    file: &Container<'a>,
    tag: Tag,
) -> Result<&'a [R], FormatError> {
    try_cast_slice(file.section::<E>(tag)?).map_err(|_| FormatError::Section(tag))
}
