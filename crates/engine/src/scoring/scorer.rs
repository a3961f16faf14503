//! What a full model stores to label and score rows, and its sections.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::blocks::{self, split_evenly, split_windows};
use super::classifier::predict_classes;
use super::moments::estimate_moments;
use super::threshold::{calibrate_blocks, calibrate_rows};
use crate::data::Matrix;
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::labels::{Annotation, UNLABELED};
use crate::neighbors::{LazyIndex, NeighborIndex};
use crate::once::get_or_build;
use crate::sections::{SectionReader, SectionWriter, tag};
use crate::simd::Scalar;

/// The method's index over every training row, which may have to be built.
pub type GetIndex<'a, T> = &'a dyn Fn() -> Result<&'a NeighborIndex<T>>;

/// The threshold and the moments are computed when they are first needed, so a fit that is neither
/// saved nor scored does not pay for them, and a file without them still has both.
#[derive(Default)]
pub struct Scorer<T> {
    /// Each training row's class index or [`UNLABELED`]; empty if the model has no labels.
    pub classes: Vec<u16>,
    /// An index over the labeled rows, if some rows are unlabeled.
    labeled_index: Option<LazyIndex<T>>,
    /// Each training row's block; empty unless the rows are windows.
    blocks: Vec<u32>,
    /// In scaled units.
    threshold: OnceLock<f64>,
    /// Whether the file holds `threshold`. One that was loaded without it does not.
    pub saves_threshold: bool,
    moments: OnceLock<Vec<[f64; 2]>>,
}

impl<T: Scalar> Scorer<T> {
    /// `annotations` is empty or has one for each row of `source`. `overlap_count` is that of the
    /// windows, if the rows are windows.
    pub fn new(
        source: DistanceSource<T>,
        mut annotations: Vec<Annotation>,
        overlap_count: Option<usize>,
    ) -> Self {
        let has_labels = annotations.iter().any(|annotation| annotation.class != UNLABELED);
        let classes = annotations.iter().filter(|_| has_labels).map(|item| item.class).collect();
        let blocks = overlap_count.map(|overlap_count| {
            annotations.resize(source.len(), Annotation::default());
            split_windows(&annotations, overlap_count)
        });
        let blocks = blocks.unwrap_or_default();
        Self { blocks, saves_threshold: true, ..Self::from_classes(source, classes) }
    }

    /// For a model that discards its training rows, `points`.
    pub fn without_rows(points: &Matrix<T>) -> Self {
        Self { moments: estimate_moments(points).into(), ..Self::default() }
    }

    fn from_classes(source: DistanceSource<T>, classes: Vec<u16>) -> Self {
        let labeled_index = classes.contains(&UNLABELED).then(|| {
            let members = (0..).zip(&classes).filter(|&(_, &class)| class != UNLABELED);
            LazyIndex::with_members(source, members.map(|(row, _)| row).collect())
        });
        Self { classes, labeled_index, ..Self::default() }
    }

    /// Each of the `row_count` training rows' block. Rows of one block may be dependent, so a
    /// held-out set must consist of whole blocks. Blocks are contiguous and numbered from 0.
    pub fn list_blocks(&self, row_count: usize) -> Cow<'_, [u32]> {
        if self.blocks.is_empty() { split_evenly(row_count).into() } else { self.blocks[..].into() }
    }

    /// The scaled distance at which the anomaly score is 1.
    pub fn get_threshold(&self, source: DistanceSource<T>, get_index: GetIndex<T>) -> Result<f64> {
        let calibrate = || {
            let has_blocks = !self.blocks.is_empty();
            match has_blocks.then(|| calibrate_blocks(source, &self.blocks)).flatten() {
                Some(threshold) => Ok(threshold),
                None => calibrate_rows(source, get_index()?),
            }
        };
        get_or_build(&self.threshold, calibrate).copied()
    }

    /// The mean and standard deviation of each feature of the scaled training rows, `points`. It is
    /// empty if the model has neither the rows nor their moments.
    pub fn get_moments(&self, points: &Matrix<T>) -> &[[f64; 2]] {
        self.moments.get_or_init(|| estimate_moments(points))
    }

    /// The class of each of `points`, which are scaled. The model must have labels.
    pub fn predict(
        &self,
        source: DistanceSource<T>,
        get_index: GetIndex<T>,
        points: &Matrix<T>,
    ) -> Result<Vec<u16>> {
        let index = match &self.labeled_index {
            Some(index) => index.get_or_build(source)?,
            None => get_index()?,
        };
        predict_classes(source, index, &self.classes, points)
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.classes[..])
            + size_of_val(&self.blocks[..])
            + self.labeled_index.as_ref().map_or(0, LazyIndex::memory_bytes)
    }

    /// If `saves_threshold` is set, [`Self::get_threshold`] must have been called.
    pub fn write_sections<'a>(&'a self, source: DistanceSource<T>, writer: &mut SectionWriter<'a>) {
        if !self.classes.is_empty() {
            writer.write(tag::CLASSES, &self.classes);
        }
        if !self.blocks.is_empty() {
            writer.write(tag::BLOCKS, &self.blocks);
        }
        if let Some(&threshold) = self.threshold.get().filter(|_| self.saves_threshold) {
            writer.write_scalars(tag::THRESHOLD, &[threshold]);
        }
        let moments = self.moments.get().filter(|moments| source.len() == 0 && !moments.is_empty());
        if let Some(moments) = moments {
            writer.write(tag::MOMENTS, moments.as_flattened());
        }
    }

    /// `class_count` is 0 for a model without labels.
    pub fn read_sections(
        reader: &SectionReader,
        source: DistanceSource<T>,
        class_count: usize,
    ) -> Result<Self> {
        let mut scorer = Self::default();
        if class_count > 0 {
            let classes = reader.read_checked(tag::CLASSES, |classes: &[u16]| {
                let max_class = classes.iter().filter(|&&class| class != UNLABELED).max();
                classes.len() == source.len()
                    && max_class.is_some_and(|&class| usize::from(class) < class_count)
            })?;
            scorer = Self::from_classes(source, classes.to_vec());
        }
        if reader.has(tag::BLOCKS) {
            let is_valid =
                |values: &[u32]| values.len() == source.len() && blocks::is_valid(values);
            scorer.blocks = reader.read_checked(tag::BLOCKS, is_valid)?.to_vec();
        }
        if reader.has(tag::THRESHOLD) {
            let is_valid = |values: &[f64]| matches!(values, &[x] if x > 0.0 && x.is_finite());
            scorer.threshold = reader.read_checked(tag::THRESHOLD, is_valid)?[0].into();
            scorer.saves_threshold = true;
        }
        if reader.has(tag::MOMENTS) {
            let values = reader.read_finite(tag::MOMENTS, Some(2 * source.points().width()))?;
            scorer.moments = values.as_chunks().0.to_vec().into();
        }
        Ok(scorer)
    }
}
