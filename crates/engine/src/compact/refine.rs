//! Optimizes the prototypes' positions and coordinates, and the extrapolation terms, with Adam.
//!
//! New recordings stray from the training rows, and most of a compact model's error is in those
//! that stray farthest. So two thirds of the samples are training rows with noise added.

use isofold_core::compact::NEIGHBOR_COUNT;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{Exp1, StandardNormal};

use super::distillation::DistillationSet;
use super::model::OwnedCompactModel;
use super::quantize::{compute_interpolations, compute_quantization_range, quantize_prototypes};
use crate::error::Result;
use crate::random::create_stream;

/// The noisy samples for each training sample.
const NOISY_COPY_COUNT: usize = 2;
/// The mean length of the noise, in spacings. The length is exponentially distributed.
const NOISE_LENGTH: f32 = 1.8;
const STEP_COUNT: usize = 24;
/// Each prototype is then among the neighbors of about 40 samples of a batch.
const BATCH_SAMPLES_PER_PROTOTYPE: usize = 4;
/// The first step of a position, in spacings. Steps decrease linearly to zero.
const POSITION_STEP: f32 = 0.06;
/// The first step of a term of the output, in units of the initial error.
const OUTPUT_STEP: f32 = 0.2;
/// Adam's decay rates of the gradient and of its square, which suit a few large batches.
const DECAY_RATES: [f32; 2] = [0.8, 0.95];
/// A smaller gradient comes from samples with negligible weight, and takes a smaller step.
const MIN_GRADIENT: f32 = 0.02;

/// The scales that make the step sizes independent of the data.
struct Units {
    /// The mean distance from a sample to the nearest prototype, in scaled units.
    spacing: f32,
    /// The initial RMSE, and the embedding's radius and center.
    error: f64,
    radius: f64,
    center: Vec<f64>,
}

/// A value for each parameter, in [`Units`].
#[derive(Clone)]
struct Gradient {
    /// Of shape `(prototype_count, feature_count)`.
    points: Vec<f32>,
    /// Of shape `(prototype_count, dims)`.
    coordinates: Vec<f32>,
    /// Of shape `(dims, 2 + feature_count)`.
    terms: Vec<f32>,
}

struct Refiner<'a> {
    prototypes: DistillationSet<'a>,
    /// The extrapolation terms, in [`Units`].
    terms: Vec<f32>,
    units: Units,
}

/// Refines the model `initial` of `prototypes`. Returns `None` if it has no error to reduce.
pub fn refine_model(
    initial: &OwnedCompactModel,
    prototypes: DistillationSet,
    samples: &DistillationSet,
) -> Result<Option<OwnedCompactModel>> {
    let batch_len = (BATCH_SAMPLES_PER_PROTOTYPE * prototypes.len()).min(samples.len());
    let batch = samples.select_rows(&samples.row_indices()[..batch_len]);
    let output = initial.transform_samples(&batch)?;
    let spacing = output.distances.iter().sum::<f64>() / batch_len as f64 / samples.scaler.unit;
    let units = Units {
        spacing: spacing as f32,
        error: batch.compute_rmse(&output.coordinates),
        radius: samples.compute_radius(),
        center: samples.compute_center(),
    };
    if !(units.spacing.is_normal() && units.error.is_normal() && units.radius.is_normal()) {
        return Ok(None);
    }

    let mut rng = create_stream(0, "refinement");
    let samples = add_noisy_copies(samples, NOISE_LENGTH * units.spacing, &mut rng)?;
    let mut rows = samples.row_indices();
    rows.shuffle(&mut rng);
    let terms = vec![0.0; samples.dims() * (2 + samples.feature_count())];
    let mut refiner = Refiner { prototypes, terms, units };
    let mut moments = [(); 2].map(|()| refiner.create_gradient());
    let batches = rows.chunks_exact(batch_len).cycle();
    for (step, batch) in batches.take(STEP_COUNT).enumerate() {
        let gradient = refiner.compute_gradient(&samples.select_rows(batch))?;
        refiner.take_step(step, &gradient, &mut moments);
    }
    refiner.into_model().map(Some)
}

fn add_noisy_copies<'a>(
    samples: &DistillationSet<'a>,
    mean_length: f32,
    rng: &mut impl RngExt,
) -> Result<DistillationSet<'a>> {
    let mean_deviation = mean_length / (samples.feature_count() as f32).sqrt();
    let mut points = samples.points.repeat(NOISY_COPY_COUNT);
    for point in points.chunks_mut(samples.feature_count()) {
        let deviation = mean_deviation * rng.sample::<f32, _>(Exp1);
        point.iter_mut().for_each(|x| *x += deviation * rng.sample::<f32, _>(StandardNormal));
    }
    let mut augmented = samples.clone();
    augmented.append_points(points).map(|()| augmented)
}

impl Refiner<'_> {
    fn create_gradient(&self) -> Gradient {
        Gradient {
            points: vec![0.0; self.prototypes.points.len()],
            coordinates: vec![0.0; self.prototypes.coordinates.len()],
            terms: vec![0.0; self.terms.len()],
        }
    }

    /// The direction that reduces the squared error on `batch` fastest. It treats the inputs of the
    /// extrapolation as constants.
    fn compute_gradient(&self, batch: &DistillationSet) -> Result<Gradient> {
        let (prototypes, units) = (&self.prototypes, &self.units);
        let (feature_count, dims) = (batch.feature_count(), batch.dims());
        let (mut compact, order) = quantize_prototypes(prototypes)?;
        // Any terms select the squared weights.
        compact.extrapolation.clone_from(&self.terms);
        let level = compute_quantization_range(prototypes).1 as f32 / units.spacing;
        let mut gradient = self.create_gradient();
        let mut inputs = vec![0.0; 2 + feature_count];
        let mut differences = vec![0.0; NEIGHBOR_COUNT * feature_count];
        for (sample, neighbors) in compute_interpolations(&compact, batch) {
            let (rows, weights) =
                (neighbors.rows.map(|row| order[row as usize]), neighbors.weights);
            inputs.fill(0.0);
            inputs[1] = neighbors.distance * level;
            for (index, offsets) in differences.chunks_mut(feature_count).enumerate() {
                let pairs = batch.point(sample).iter().zip(prototypes.point(rows[index]));
                for ((offset, mean), (x, y)) in offsets.iter_mut().zip(&mut inputs[2..]).zip(pairs)
                {
                    *offset = (x - y) / units.spacing;
                    *mean += weights[index] * *offset;
                }
            }

            // For each neighbor, the derivative with respect to the logarithm of its weight.
            let mut weight_gradients = [0.0; NEIGHBOR_COUNT];
            for (dim, terms) in self.terms.chunks(inputs.len()).enumerate() {
                let target = batch.coordinates(sample)[dim];
                let values = rows
                    .map(|row| ((prototypes.coordinates(row)[dim] - target) / units.error) as f32);
                let mean = compute_dot_product(&weights, &values);
                let coordinate = target + f64::from(mean) * units.error;
                inputs[0] = inputs[1] * ((coordinate - units.center[dim]) / units.radius) as f32;
                let residual = -mean - compute_dot_product(terms, &inputs);
                add_scaled(&mut gradient.terms[dim * inputs.len()..], residual, &inputs);
                for (index, &row) in rows.iter().enumerate() {
                    gradient.coordinates[row as usize * dims + dim] += residual * weights[index];
                    weight_gradients[index] += residual * weights[index] * (values[index] - mean);
                }
            }
            let quantization_variance = level * level * feature_count as f32 / 12.0;
            for (index, offsets) in differences.chunks(feature_count).enumerate() {
                let square = compute_dot_product(offsets, offsets) + quantization_variance;
                let point = &mut gradient.points[rows[index] as usize * feature_count..];
                add_scaled(point, weight_gradients[index] / square, offsets);
            }
        }
        Ok(gradient)
    }

    /// `moments` holds the moving averages of the gradient and of its square.
    fn take_step(&mut self, step: usize, gradient: &Gradient, moments: &mut [Gradient; 2]) {
        let [means, squares] = moments;
        let moves = update_moments(step, &gradient.points, &mut means.points, &mut squares.points);
        add_scaled(&mut self.prototypes.points, POSITION_STEP * self.units.spacing, &moves);
        let moves = update_moments(step, &gradient.terms, &mut means.terms, &mut squares.terms);
        add_scaled(&mut self.terms, OUTPUT_STEP, &moves);
        let (means, squares) = (&mut means.coordinates, &mut squares.coordinates);
        let moves = update_moments(step, &gradient.coordinates, means, squares);
        for (value, change) in self.prototypes.coordinates.iter_mut().zip(moves) {
            *value += f64::from(OUTPUT_STEP * change) * self.units.error;
        }
    }

    /// Quantizes the prototypes, and converts the terms to levels and output coordinates.
    fn into_model(self) -> Result<OwnedCompactModel> {
        let Self { prototypes, mut terms, units } = self;
        let scale =
            units.error * compute_quantization_range(&prototypes).1 / f64::from(units.spacing);
        for (terms, center) in terms.chunks_mut(2 + prototypes.feature_count()).zip(units.center) {
            let gain = f64::from(terms[0]) * scale / units.radius;
            terms.iter_mut().for_each(|term| *term = (f64::from(*term) * scale) as f32);
            terms[0] = gain as f32;
            terms[1] -= (gain * center) as f32;
        }
        let (compact, _) = quantize_prototypes(&prototypes)?;
        OwnedCompactModel { extrapolation: terms, ..compact }.into_validated()
    }
}

/// Adam's update. Returns each parameter's change, as a fraction of its first step.
fn update_moments(
    step: usize,
    gradient: &[f32],
    means: &mut [f32],
    squares: &mut [f32],
) -> Vec<f32> {
    let rate = 1.0 - step as f32 / STEP_COUNT as f32;
    // These weights include the correction for the averages' start at zero.
    let [mean_weight, square_weight] =
        DECAY_RATES.map(|decay| (0..=step).fold(0.0_f32, |total, _| total * decay + 1.0).recip());
    let moves = gradient.iter().zip(means).zip(squares).map(|((value, mean), square)| {
        *mean += mean_weight * (value - *mean);
        *square += square_weight * (value * value - *square);
        rate * *mean / (square.sqrt() + MIN_GRADIENT)
    });
    moves.collect()
}

fn compute_dot_product(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sums: &mut [f32], scale: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}
