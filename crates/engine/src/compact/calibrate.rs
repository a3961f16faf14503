//! Measures a compact model's accuracy and anomaly threshold by cross-validation.

use super::distillation::DistillationSet;
use super::quantize::{compute_interpolations, quantize_prototypes};
use super::strategy::PrototypeStrategy;
use crate::error::Result;
use crate::labels::UNLABELED;
use crate::scoring::{COVERAGE, select_threshold};

const FOLD_COUNT: u32 = 5;
/// Prototypes cover nearly the same space when they are selected from more samples than this each.
const SAMPLES_PER_PROTOTYPE: usize = 4;
/// Enough samples to estimate the accuracy to half a point, for any model size.
const MIN_SAMPLE_COUNT: usize = 10_000;

/// The results on held-out samples.
pub struct Calibration {
    /// The distance that about 1% of them exceed, in the model's units.
    pub threshold: f64,
    /// The fraction of the labeled ones that get their own class.
    pub accuracy: Option<f64>,
}

/// Where samples came from, so that dependent ones are held out together.
pub struct SampleOrigins<'a> {
    /// Each sample's index among the training rows.
    pub rows: &'a [u32],
    /// Each training row's block.
    pub blocks: &'a [u32],
}

/// Holds out each of five folds of whole blocks from the selection of `capacity` prototypes.
pub fn cross_validate(
    samples: &DistillationSet,
    origins: SampleOrigins,
    strategy: PrototypeStrategy,
    capacity: usize,
) -> Result<Calibration> {
    let SampleOrigins { rows, blocks } = origins;
    let sample_count = samples.len().min((SAMPLES_PER_PROTOTYPE * capacity).max(MIN_SAMPLE_COUNT));
    let radius = samples.window.map_or(0, |window| window.overlap_count() - 1);
    let (mut distances, mut labeled_count, mut correct_count) = (Vec::new(), 0_u32, 0_u32);
    for fold in 0..FOLD_COUNT {
        let is_held_out = |row: usize| blocks[row.min(blocks.len() - 1)] % FOLD_COUNT == fold;
        let select_samples = |is_selected: &dyn Fn(usize) -> bool| {
            let indices =
                (0..sample_count as u32).filter(|&i| is_selected(rows[i as usize] as usize));
            samples.select_rows(&indices.collect::<Vec<_>>())
        };
        let validation = select_samples(&is_held_out);
        // A window that shares a reading with a held-out one is in neither set.
        let training =
            select_samples(&|row| !(row.saturating_sub(radius)..=row + radius).any(is_held_out));
        if training.len() == 0 || validation.len() == 0 {
            continue;
        }
        let prototypes = strategy.select_prototypes(&training, capacity)?;
        let (compact, order) = quantize_prototypes(&prototypes)?;
        let labels = prototypes.select_rows(&order).classes;
        for (sample, interpolation) in compute_interpolations(&compact, &validation) {
            distances.push(f64::from(interpolation.distance * compact.quantization.step));
            let class = validation.classes[sample as usize];
            if class != UNLABELED {
                labeled_count += 1;
                correct_count += u32::from(interpolation.vote(&labels) == class);
            }
        }
    }
    let unit = samples.scaler.unit;
    Ok(Calibration {
        threshold: unit * select_threshold(distances.iter().map(|x| x / unit).collect(), COVERAGE),
        accuracy: (labeled_count > 0).then(|| f64::from(correct_count) / f64::from(labeled_count)),
    })
}
