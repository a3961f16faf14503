//! Reading and writing the sections of a model file. `docs/model-format.md` specifies them.

use std::sync::Arc;

use isofold_core::container::{Container, Element, FormatError, Section, Tag};
use memmap2::MmapMut;

use crate::data::Buffer;
use crate::error::Result;
use crate::simd::Scalar;

/// The tags of the sections that the engine defines.
pub mod tag {
    use super::Tag;

    pub const METADATA: Tag = *b"META";
    pub const SCALES: Tag = *b"SCAL";
    pub const OFFSETS: Tag = *b"OFFS";
    pub const UNIT: Tag = *b"UNIT";
    pub const TRAINING_ROWS: Tag = *b"ROWS";
    pub const ROW_OFFSETS: Tag = *b"RPTR";
    pub const ROW_STEP: Tag = *b"RSTP";
    pub const COORDINATES: Tag = *b"COOR";
    pub const ALIGNMENT: Tag = *b"TURN";
    pub const SEARCH: Tag = *b"SRCH";
    pub const VERTICES: Tag = *b"VERT";
    pub const LANDMARKS: Tag = *b"LAND";
    pub const GEODESICS: Tag = *b"GEOD";
    pub const GEODESIC_STEP: Tag = *b"GSTP";
    pub const MEANS: Tag = *b"MEAN";
    pub const AXES: Tag = *b"AXES";
    pub const BIAS: Tag = *b"BIAS";
    pub const SKETCH_AXES: Tag = *b"SKCH";
    pub const CENTROIDS: Tag = *b"CELL";
    pub const SEARCH_EFFORT: Tag = *b"PROB";
    pub const LIST_ASSIGNMENTS: Tag = *b"LIST";
    pub const NEIGHBOR_GRAPH: Tag = *b"KNNG";
    pub const OUTPUT_SCALE: Tag = *b"SIZE";
    pub const ISOTONIC_CURVE: Tag = *b"RANK";
    pub const CLASSES: Tag = *b"LABL";
    pub const BLOCKS: Tag = *b"BLOK";
    pub const THRESHOLD: Tag = *b"THRS";
    pub const MOMENTS: Tag = *b"MOMS";
    pub const COMPACT_ERROR: Tag = *b"MISS";
}

/// The number of values in [`tag::SEARCH`] that describe the query. The index appends its own.
pub const SEARCH_HEADER_LEN: usize = 3;

/// Collects the sections of a model file, in order, without copying large arrays.
#[derive(Default)]
pub struct SectionWriter<'a>(Vec<SectionData<'a>>);

enum SectionData<'a> {
    Borrowed(Section<'a>),
    Scalars(Tag, Vec<f64>),
    Indices(Tag, Vec<u32>),
    Levels(Tag, Vec<i16>),
}

impl<'a> SectionWriter<'a> {
    pub fn write<E: Element>(&mut self, tag: Tag, values: &'a [E]) {
        self.push(Section::new(tag, values));
    }

    pub fn push(&mut self, section: Section<'a>) {
        self.0.push(SectionData::Borrowed(section));
    }

    pub fn write_levels(&mut self, tag: Tag, levels: Vec<i16>) {
        self.0.push(SectionData::Levels(tag, levels));
    }

    pub fn write_indices(&mut self, tag: Tag, indices: Vec<u32>) {
        self.0.push(SectionData::Indices(tag, indices));
    }

    /// Appends `values` to the section `tag`, which the first call creates.
    pub fn write_scalars(&mut self, tag: Tag, values: &[f64]) {
        for section in &mut self.0 {
            if let SectionData::Scalars(existing_tag, existing) = section
                && *existing_tag == tag
            {
                return existing.extend(values);
            }
        }
        self.0.push(SectionData::Scalars(tag, values.to_vec()));
    }

    pub fn to_sections(&self) -> Vec<Section<'_>> {
        let sections = self.0.iter().map(|data| match data {
            SectionData::Borrowed(section) => *section,
            SectionData::Scalars(tag, values) => Section::new(*tag, values),
            SectionData::Levels(tag, levels) => Section::new(*tag, levels),
            SectionData::Indices(tag, indices) => Section::new(*tag, indices),
        });
        sections.collect()
    }
}

/// Returns sections only after validating them: a file with a correct checksum can still be forged.
///
/// Every method fails with [`FormatError::Section`] if its section is absent or invalid.
pub struct SectionReader<'a> {
    pub container: Container<'a>,
    bytes: &'a Arc<MmapMut>,
}

/// Converts the result of validating the section `tag`.
pub fn require_section<V>(tag: Tag, value: Option<V>) -> Result<V> {
    Ok(value.ok_or(FormatError::Section(tag))?)
}

impl<'a> SectionReader<'a> {
    pub fn open(bytes: &'a Arc<MmapMut>) -> Result<Self> {
        Ok(Self { container: Container::open(bytes)?, bytes })
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.container.has(tag)
    }

    pub fn read_checked<E: Element>(
        &self,
        tag: Tag,
        is_valid: impl Fn(&[E]) -> bool,
    ) -> Result<&'a [E]> {
        let values = self.container.section(tag)?;
        require_section(tag, is_valid(values).then_some(values))
    }

    /// Reads finite values; `expected_len` of them, if that is given.
    pub fn read_finite<T: Scalar>(&self, tag: Tag, expected_len: Option<usize>) -> Result<&'a [T]> {
        self.read_checked(tag, |values: &[T]| {
            expected_len.is_none_or(|len| len == values.len())
                && values.iter().fold(true, |all, x| all & x.is_finite())
        })
    }

    /// Reads from 1 to `row_count` indices, each below `row_count`.
    pub fn read_row_indices(&self, tag: Tag, row_count: usize) -> Result<Vec<u32>> {
        let is_valid = |indices: &[u32]| {
            (1..=row_count).contains(&indices.len())
                && indices.iter().all(|&index| (index as usize) < row_count)
        };
        Ok(self.read_checked(tag, is_valid)?.to_vec())
    }

    /// Keeps a section that this reader returned, without copying it.
    pub fn share<T: bytemuck::Pod>(&self, section: &[T]) -> Buffer<T> {
        Buffer::from_shared(self.bytes, section)
    }
}
