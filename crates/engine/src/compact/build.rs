//! Builds a compact model: sizes it, selects the best way to fit it, and calibrates it.

use isofold_core::compact::{Affine, LEAF_SIZE, MAX_FEATURES, Split};

use super::calibrate::{SampleOrigins, cross_validate};
use super::distillation::{DistillationSet, sample_training_rows};
use super::linear;
use super::model::{OwnedCompactModel, check_flash_budget};
use super::refine::refine_model;
use super::strategy::{MIN_SAMPLES_PER_PROTOTYPE, PrototypeStrategy};
use super::target::{ExportTarget, OwnedSensorSections};
use crate::error::{ParamName, Result};
use crate::full_model::FullModel;
use crate::methods::AnyMethodModel;
use crate::metric::Metric;
use crate::simd::Scalar;

/// More samples per prototype do not reduce the error.
const SAMPLES_PER_PROTOTYPE: usize = 20;
/// Enough samples to estimate the error to about 2%, for any model size.
const MIN_SAMPLE_COUNT: usize = 10_000;
/// The tenths of the samples that train each strategy; the remainder suffices to rank them.
const TRAINING_TENTHS: usize = 9;
/// Extrapolation terms may take 1 / this of the flash. More would cost too many prototypes.
const EXTRAPOLATION_DIVISOR: usize = 32;

/// The prototypes that fit in the file, and whether extrapolation terms fit beside them.
#[derive(Clone, Copy)]
struct Capacity {
    prototype_count: usize,
    has_extrapolation: bool,
}

/// A model with the strategy that built it and its RMSE on held-out samples.
struct Candidate<'a> {
    strategy: PrototypeStrategy,
    model: OwnedCompactModel,
    /// In storage order, before any refinement.
    prototypes: DistillationSet<'a>,
    rmse: f64,
}

/// Builds a compact model whose file is at most `target.flash_bytes`.
///
/// # Errors
/// Fails if the metric is precomputed, there are more than [`MAX_FEATURES`] features, the flash is
/// too small, or a value overflows `f32`.
pub fn build_compact_model<T: Scalar>(
    full_model: &FullModel<T>,
    target: ExportTarget,
) -> Result<OwnedCompactModel> {
    let (feature_count, metric) = (full_model.scaler.scales.len(), full_model.scaler.metric);
    ParamName::Metric.require(
        metric.has_features(),
        "is precomputed, so the model has no rows for a board to store",
    )?;
    ParamName::Metric.require(
        metric.has_norm() && metric != Metric::Correlation,
        format_args!("is {metric}, which a board cannot compute"),
    )?;
    ParamName::Flash.require(
        feature_count <= MAX_FEATURES,
        format_args!("holds rows of up to {MAX_FEATURES} features, not {feature_count}"),
    )?;
    if let AnyMethodModel::Pca(pca) = &full_model.method_model {
        return linear::build_linear_model(full_model, &pca.projection, target);
    }
    let reason = "holds dense rows, and this model stores sparse ones; fit it to dense rows";
    ParamName::Flash.require(!full_model.scaler.is_sparse, reason)?;
    let needs_centroids = target.sensor.has_classes() || target.window.is_some();
    let capacity = compute_capacity(full_model, &target, needs_centroids)?;
    let sample_count = (SAMPLES_PER_PROTOTYPE * capacity.prototype_count).max(MIN_SAMPLE_COUNT);
    let rows = sample_training_rows(full_model, sample_count);
    let samples = DistillationSet::from_training_rows(full_model, &rows, target.window);
    let Candidate { strategy, model, prototypes, rmse } =
        fit_model(&samples, capacity, needs_centroids)?;

    let origins =
        SampleOrigins { rows: &rows, blocks: &full_model.scorer.list_blocks(full_model.len()) };
    let calibration = cross_validate(&samples, origins, strategy, capacity.prototype_count)?;
    // The full model's calibration also holds out the most similar block. Its threshold is a lower
    // bound, because it stores more rows.
    let full_threshold = match metric.is_euclidean() {
        true => full_model.get_anomaly_threshold()?.unwrap_or_default(),
        false => 0.0,
    };
    let threshold = calibration.threshold.max(full_threshold) as f32;
    let sensor = OwnedSensorSections {
        labels: if target.sensor.has_classes() { prototypes.classes } else { Vec::new() },
        threshold: Some(threshold.max(model.quantization.max_error(feature_count))),
        ..target.sensor
    };
    let quality = [samples.normalize_rmse(rmse)].into_iter().chain(calibration.accuracy).collect();
    OwnedCompactModel { sensor, quality, ..model }.into_validated()
}

fn compute_capacity<T: Scalar>(
    full_model: &FullModel<T>,
    target: &ExportTarget,
    needs_centroids: bool,
) -> Result<Capacity> {
    let (feature_count, dims) = (full_model.scaler.scales.len(), full_model.dims);
    let has_classes = target.sensor.has_classes();
    let get_file_bytes = |leaf_count: usize, term_count: usize| {
        let row_count = leaf_count * LEAF_SIZE;
        let labels = vec![0; if has_classes { row_count } else { 0 }];
        let compact = OwnedCompactModel {
            inputs: vec![Affine::default(); feature_count],
            outputs: vec![Affine::default(); dims],
            leaves: vec![[0; LEAF_SIZE]; leaf_count * feature_count],
            splits: vec![Split::default(); leaf_count - 1],
            coordinates: vec![0; row_count * dims],
            extrapolation: vec![0.0; term_count],
            leaf_limit: target.window.map(|_| 0),
            sensor: OwnedSensorSections { labels, threshold: Some(0.0), ..target.sensor.clone() },
            quality: vec![0.0; 2],
            ..OwnedCompactModel::default()
        };
        compact.file_bytes(target.metadata_json)
    };
    let min_bytes = get_file_bytes(1, 0);
    check_flash_budget(min_bytes, target.flash_bytes)?;
    let flash_bytes = usize::try_from(target.flash_bytes).unwrap_or(usize::MAX);
    let term_count = dims * (2 + feature_count);
    let term_bytes = get_file_bytes(1, term_count) - min_bytes;
    let has_extrapolation =
        !needs_centroids && term_bytes <= (flash_bytes - min_bytes) / EXTRAPOLATION_DIVISOR;
    let term_count = if has_extrapolation { term_count } else { 0 };

    let leaf_bytes = LEAF_SIZE * (feature_count + 2 * (dims + usize::from(has_classes)));
    let max_leaf_count = (SAMPLES_PER_PROTOTYPE * full_model.len())
        .div_ceil(LEAF_SIZE)
        .min(flash_bytes / leaf_bytes);
    let leaf_count =
        (1..=max_leaf_count).rfind(|&count| get_file_bytes(count, term_count) <= flash_bytes);
    Ok(Capacity { prototype_count: LEAF_SIZE * leaf_count.unwrap_or(1), has_extrapolation })
}

/// Fits each applicable strategy to most of `samples`, and keeps the best on the remainder.
fn fit_model<'a>(
    samples: &DistillationSet<'a>,
    capacity: Capacity,
    needs_centroids: bool,
) -> Result<Candidate<'a>> {
    let Capacity { prototype_count, has_extrapolation } = capacity;
    let rows = samples.row_indices();
    let (training, validation) = rows.split_at((rows.len() * TRAINING_TENTHS / 10).max(1));
    let [training, validation] = [training, validation].map(|rows| samples.select_rows(rows));
    let has_many_samples = samples.len() >= MIN_SAMPLES_PER_PROTOTYPE * prototype_count;
    let fit_candidate = |strategy: PrototypeStrategy| -> Result<_> {
        let (model, prototypes) = strategy.build_model(&training, prototype_count)?;
        Ok(Candidate { strategy, rmse: model.measure_rmse(&validation)?, model, prototypes })
    };

    let mut best = fit_candidate(match needs_centroids {
        true => PrototypeStrategy::Centroids,
        false => PrototypeStrategy::FarthestPoint,
    })?;
    for (strategy, is_applicable) in [
        (PrototypeStrategy::Random, prototype_count < samples.len()),
        (PrototypeStrategy::Augmented, !has_many_samples),
    ] {
        if is_applicable && !needs_centroids {
            let candidate = fit_candidate(strategy)?;
            best = if candidate.rmse < best.rmse { candidate } else { best };
        }
    }
    if needs_centroids || !has_many_samples {
        (best.model, best.prototypes) = best.strategy.build_model(samples, prototype_count)?;
    } else if has_extrapolation
        && let Some(model) = refine_model(&best.model, best.prototypes.clone(), &training)?
    {
        let rmse = model.measure_rmse(&validation)?;
        if rmse < best.rmse {
            (best.model, best.rmse) = (model, rmse);
        }
    }
    Ok(best)
}
