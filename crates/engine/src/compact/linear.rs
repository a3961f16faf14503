//! Compact PCA models, which store the projection in `f32` and need no prototypes.

use isofold_core::Real;
use isofold_core::compact::{Affine, Quantization};

use super::distillation::DistillationSet;
use super::model::{OwnedCompactModel, check_flash_budget};
use super::target::ExportTarget;
use crate::decomposition::LinearProjection;
use crate::error::Result;
use crate::full_model::FullModel;
use crate::simd::Scalar;

/// Builds the compact form of a PCA model.
///
/// # Errors
/// Fails if the file exceeds `target.flash_bytes`, or a value overflows `f32`.
pub fn build_linear_model<T: Scalar>(
    full_model: &FullModel<T>,
    projection: &LinearProjection<T>,
    target: ExportTarget,
) -> Result<OwnedCompactModel> {
    let (scaler, dims, (center, axes)) =
        (&full_model.scaler, full_model.dims, (&projection.center, &projection.axes));
    let feature_count = center.len();
    // The alignment's rotation is multiplied into the basis; its translation offsets the outputs.
    let get_alignment = |dim: usize, index: usize| {
        full_model
            .alignment
            .get(dim * (dims + 1) + index)
            .copied()
            .unwrap_or(f64::from(dim == index))
    };
    let compute_weight = |dim: usize, feature: usize| {
        (0..dims)
            .map(|index| {
                get_alignment(dim, index) * Real::as_f64(axes[index * feature_count + feature])
            })
            .sum::<f64>() as f32
    };
    let create_input = |index: usize| Affine {
        scale: scaler.scales[index] as f32,
        offset: (scaler.offsets[index] + Real::as_f64(center[index])) as f32,
    };
    let create_output =
        |dim| Affine { scale: scaler.unit as f32, offset: -get_alignment(dim, dims) as f32 };
    let compact = OwnedCompactModel {
        quantization: Quantization {
            step: scaler.unit as f32,
            length: if scaler.metric.is_angular() { 1.0 } else { 0.0 },
        },
        inputs: (0..feature_count).map(create_input).collect(),
        outputs: (0..dims).map(create_output).collect(),
        basis: (0..dims * feature_count)
            .map(|index| compute_weight(index / feature_count, index % feature_count))
            .collect(),
        sensor: target.sensor,
        ..OwnedCompactModel::default()
    };
    let compact = compact.into_validated()?;
    check_flash_budget(compact.file_bytes(target.metadata_json), target.flash_bytes)?;

    // PCA stores no training rows, so the error is measured at the center ± each axis.
    let test_points = [1.0, -1.0].into_iter().flat_map(|sign: f64| {
        let pairs = axes.iter().zip(center.iter().cycle());
        pairs.map(move |(&component, &center)| {
            (Real::as_f64(center) + sign * Real::as_f64(component)) as f32
        })
    });
    let mut samples = DistillationSet::empty(full_model, scaler);
    samples.append_points(test_points.collect())?;
    Ok(OwnedCompactModel {
        quality: vec![samples.normalize_rmse(compact.measure_rmse(&samples)?)],
        ..compact
    })
}
