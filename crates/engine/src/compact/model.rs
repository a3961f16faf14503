//! An owned compact model. It transforms with the core crate's code, as a board does.

use isofold_core::compact::{Affine, CompactSections, LEAF_SIZE, Quantization, Scratch, Split};
use isofold_core::container::{self, Container, FormatError};
use isofold_core::sensor::{Prediction, SensorModel, SensorSections, Stream};
use rayon::prelude::*;
use serde::Serialize;

use super::target::{ModelSchema, OwnedSensorSections};
use crate::data::matrix::rows_per_task;
use crate::data::{Embedding, Rows};
use crate::error::{Error, ParamName, Result};
use crate::sections::{SectionWriter, tag};

/// The approximate operations per feature in one transform, which sizes the parallel tasks.
const COST_PER_FEATURE: usize = 64;

/// The metadata of a model from [`Model::to_compact`](crate::Model::to_compact).
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CompactInfo {
    /// The maximum RAM, in bytes, that a board needs to transform a row or a window.
    pub ram: usize,
    /// The RMSE against the full model on held-out rows, as a fraction of the embedding's root mean
    /// square radius.
    pub error: f64,
    /// For a model with labels, the fraction of held-out rows that it labels correctly, if there
    /// were enough rows to hold some out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
}

/// The owned form of [`CompactSections`], with the sensor sections and the measured quality.
#[derive(Default)]
pub struct OwnedCompactModel {
    pub(super) quantization: Quantization,
    pub(super) inputs: Vec<Affine>,
    pub(super) outputs: Vec<Affine>,
    pub(super) leaves: Vec<[u8; LEAF_SIZE]>,
    pub(super) splits: Vec<Split>,
    pub(super) coordinates: Vec<i16>,
    pub(super) basis: Vec<f32>,
    pub(super) extrapolation: Vec<f32>,
    pub(super) leaf_limit: Option<u32>,
    pub(super) sensor: OwnedSensorSections,
    /// [`CompactInfo::error`], then [`CompactInfo::accuracy`] if there is one.
    pub(super) quality: Vec<f64>,
}

impl OwnedCompactModel {
    /// Reads a model's sections, which must agree with the `schema` and `dims` in its metadata.
    pub fn load(container: &Container, schema: ModelSchema, dims: usize) -> Result<Self> {
        let (sections, sensor) =
            (CompactSections::read(container)?, SensorSections::read(container)?);
        let model = sensor.validate(sections.validate()?)?;
        if !schema.is_consistent_with(&model)? || model.compact().dims() != dims {
            return Err(FormatError::Section(tag::METADATA).into());
        }
        let quality = container.section(tag::COMPACT_ERROR)?;
        if !matches!(quality, [_] | [_, 0.0..=1.0]) {
            return Err(FormatError::Section(tag::COMPACT_ERROR).into());
        }
        Ok(Self {
            quantization: *sections.quantization,
            inputs: sections.inputs.into(),
            outputs: sections.outputs.into(),
            leaves: sections.leaves.into(),
            splits: sections.splits.into(),
            coordinates: sections.coordinates.into(),
            basis: sections.basis.into(),
            extrapolation: sections.extrapolation.into(),
            leaf_limit: sections.leaf_limit.first().copied(),
            sensor: sensor.into(),
            quality: quality.into(),
        })
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::COMPACT_ERROR, &self.quality);
        self.as_sections()
            .sections()
            .chain(self.sensor.as_sections().sections())
            .for_each(|section| writer.push(section));
    }

    /// The size of the model's file, with `metadata_json`.
    pub(super) fn file_bytes(&self, metadata_json: &[u8]) -> usize {
        let mut writer = SectionWriter::default();
        writer.write(tag::METADATA, metadata_json);
        self.write_sections(&mut writer);
        container::file_length(&writer.to_sections())
    }

    pub(super) fn as_sections(&self) -> CompactSections<'_> {
        let Self { quantization, inputs, outputs, leaves, splits, coordinates, basis, .. } = self;
        CompactSections {
            quantization,
            inputs,
            outputs,
            leaves,
            splits,
            coordinates,
            basis,
            extrapolation: &self.extrapolation,
            leaf_limit: self.leaf_limit.as_slice(),
        }
    }

    /// Rejects a model whose values overflowed `f32`.
    pub(super) fn into_validated(self) -> Result<Self> {
        let reason = "cannot hold this model: its numbers are beyond a board's 32-bit floats";
        ParamName::Flash.require(self.validate().is_ok(), reason).map(|()| self)
    }

    fn validate(&self) -> Result<SensorModel<'_>, FormatError> {
        self.sensor.as_sections().validate(self.as_sections().validate()?)
    }

    pub(super) fn view(&self) -> SensorModel<'_> {
        self.validate().expect("it was checked when it was made or loaded")
    }

    pub fn transform(&self, rows: Rows, row_indices: &[u32]) -> Result<Embedding> {
        let mut embedding = Embedding::zeroed(row_indices.len(), self.outputs.len());
        let outputs = embedding.coordinates.par_chunks_mut(self.outputs.len());
        let outputs = outputs.zip(&mut embedding.distances);
        self.visit_predictions(rows, row_indices, outputs, |(point, distance), prediction| {
            *distance = prediction.distance.into();
            point.iter_mut().zip(prediction.coordinates).for_each(|(x, &value)| *x = value.into());
        })?;
        Ok(embedding)
    }

    /// The class of each of `rows`, which have passed validation. The model must have labels.
    pub fn predict(&self, rows: Rows) -> Result<Vec<u16>> {
        let mut classes = vec![0; rows.len()];
        self.visit_predictions(
            rows,
            &rows.row_indices(),
            classes.par_iter_mut(),
            |class, output| {
                *class = output.label.expect("the model has labels");
            },
        )?;
        Ok(classes)
    }

    /// Calls `store` with each of `outputs` and the prediction for the corresponding row.
    fn visit_predictions<O: IndexedParallelIterator>(
        &self,
        rows: Rows,
        row_indices: &[u32],
        outputs: O,
        store: impl Fn(O::Item, Prediction) + Sync,
    ) -> Result<()> {
        let (model, feature_count, dims) = (self.view(), rows.width(), self.outputs.len());
        let create_buffers =
            || (vec![0.0; feature_count], vec![Scratch::default(); feature_count], vec![0.0; dims]);
        let tasks =
            outputs.zip(row_indices).with_min_len(rows_per_task(COST_PER_FEATURE * feature_count));
        tasks.try_for_each_init(create_buffers, |(row, scratch, point), (output, &row_index)| {
            let row_index = row_index as usize;
            for (index, value) in row.iter_mut().enumerate() {
                *value = saturate_to_f32(rows.get(row_index, index));
            }
            // The caller validated the rows, so a zero vector is the only possible error.
            let prediction = model.predict(row, scratch, point);
            store(output, prediction.map_err(|_| Error::ZeroVector { row: row_index })?);
            Ok(())
        })
    }

    /// Each prototype's class index; empty if the model has no labels.
    pub fn classes(&self) -> &[u16] {
        &self.sensor.labels
    }

    /// The distance at which the anomaly score is 1. Linear and format 1 models have none.
    pub fn anomaly_threshold(&self) -> Option<f64> {
        self.sensor.threshold.map(f64::from)
    }

    pub fn len(&self) -> usize {
        self.coordinates.len() / self.outputs.len()
    }

    pub fn landmark_count(&self) -> Option<usize> {
        None
    }

    pub fn memory_bytes(&self) -> usize {
        self.file_bytes(&[])
    }

    pub fn info(&self) -> CompactInfo {
        let model = self.view();
        let ram = match model.window() {
            Some(_) => Stream::ram_bytes(&model),
            None => model.compact().ram_bytes(),
        };
        CompactInfo { ram, error: self.quality[0], accuracy: self.quality.get(1).copied() }
    }
}

/// Rejects a `flash_bytes` below `min_bytes`.
pub fn check_flash_budget(min_bytes: usize, flash_bytes: u64) -> Result<()> {
    ParamName::Flash.require(
        min_bytes as u64 <= flash_bytes,
        format_args!("must be at least {min_bytes} bytes for this model"),
    )
}

/// Converts `value` to the nearest finite `f32`.
pub fn saturate_to_f32(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX)
}
