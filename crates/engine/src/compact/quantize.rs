//! Stores prototypes at 8 bits per feature, and their coordinates at 16.

use isofold_core::compact::{
    Affine, Interpolation, LEAF_SIZE, MAX_LEVEL, Quantization, Scratch, Split,
};
use rayon::prelude::*;

use super::distillation::DistillationSet;
use super::model::OwnedCompactModel;
use super::prototypes::build_kd_tree;
use crate::error::Result;

/// The values that a search of a model with windows may compare. At about 6.7 instructions each, a
/// hop of 25 readings then takes under 100,000 on a Cortex-M4.
const MAX_COMPARED_VALUES: usize = 13_000;

/// Returns each feature's minimum, and the step that fits the largest range into one byte.
pub fn compute_quantization_range(samples: &DistillationSet) -> (Vec<f64>, f64) {
    let bounds = samples.compute_bounds(&samples.row_indices());
    let max_range = bounds.iter().map(|(min, max)| f64::from(max - min)).fold(0.0, f64::max);
    (
        bounds.iter().map(|&(min, _)| min.into()).collect(),
        if max_range > 0.0 { max_range } else { 1.0 } / f64::from(MAX_LEVEL),
    )
}

/// Returns a model that stores `prototypes`, and their indices in storage order.
pub fn quantize_prototypes(prototypes: &DistillationSet) -> Result<(OwnedCompactModel, Vec<u32>)> {
    let (scaler, (minimums, step)) = (prototypes.scaler, compute_quantization_range(prototypes));
    let (mut rows, feature_count) = (prototypes.row_indices(), prototypes.feature_count());
    let level =
        |feature: usize, value: f32| ((f64::from(value) - minimums[feature]) / step).round() as u8;
    let splits = build_kd_tree(prototypes, &mut rows, LEAF_SIZE).into_iter();
    let splits = splits.map(|(feature, value)| Split {
        feature: feature as u16,
        level: level(feature, value).into(),
    });
    let mut leaves = vec![[0; LEAF_SIZE]; rows.len().div_ceil(LEAF_SIZE) * feature_count];
    for (index, &row) in rows.iter().enumerate() {
        for (feature, &value) in prototypes.point(row).iter().enumerate() {
            leaves[index / LEAF_SIZE * feature_count + feature][index % LEAF_SIZE] =
                level(feature, value);
        }
    }
    let inputs =
        scaler.scales.iter().zip(&scaler.offsets).zip(&minimums).map(|((scale, offset), min)| {
            Affine { scale: (scale / step) as f32, offset: ((offset + min) / step) as f32 }
        });
    let length = if scaler.metric.is_angular() { step.recip() } else { 0.0 };
    let stored = prototypes.select_rows(&rows);
    let (outputs, coordinates) = quantize_coordinates(&stored.coordinates, stored.dims());
    let compact = OwnedCompactModel {
        quantization: Quantization { step: (step * scaler.unit) as f32, length: length as f32 },
        inputs: inputs.collect(),
        outputs,
        leaves,
        splits: splits.collect(),
        coordinates,
        leaf_limit: (prototypes.window)
            .map(|_| (MAX_COMPARED_VALUES / (LEAF_SIZE * feature_count)) as u32),
        ..OwnedCompactModel::default()
    };
    Ok((compact.into_validated()?, rows))
}

/// Returns each sample's index with its nearest prototypes and their weights.
pub fn compute_interpolations(
    compact: &OwnedCompactModel,
    samples: &DistillationSet,
) -> Vec<(u32, Interpolation)> {
    let (model, scratch) =
        (*compact.view().compact(), vec![Scratch::default(); samples.feature_count()]);
    let rows = samples.to_input_rows();
    let rows = rows.par_chunks(samples.feature_count()).enumerate();
    rows.map_with(scratch, |scratch, (index, row)| {
        Some((index as u32, model.interpolate(row, scratch).ok()?))
    })
    .flatten()
    .collect()
}

/// Quantizes each axis to `i16`. Returns the dequantizing transform per axis, and the values.
pub fn quantize_coordinates(coordinates: &[f64], dims: usize) -> (Vec<Affine>, Vec<i16>) {
    let axes = (0..dims).map(|dim| {
        let values = coordinates.iter().copied().skip(dim).step_by(dims);
        let (min, max) = (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
        ((max - min) / 2.0 / f64::from(i16::MAX), min.midpoint(max))
    });
    let axes: Vec<_> = axes.collect();
    let stored = coordinates
        .iter()
        .zip(axes.iter().cycle())
        .map(|(value, (unit, midpoint))| ((value - midpoint) / unit).round() as i16);
    let outputs = axes
        .iter()
        .map(|&(unit, midpoint)| Affine { scale: unit as f32, offset: -midpoint as f32 });
    (outputs.collect(), stored.collect())
}
