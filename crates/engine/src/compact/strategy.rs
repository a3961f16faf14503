//! Selects prototypes, and fits their coordinates to the full model's output.

use isofold_core::compact::Interpolation;
use rand::RngExt;

use super::centroids::{label_prototypes, move_to_centroids};
use super::distillation::DistillationSet;
use super::model::OwnedCompactModel;
use super::prototypes::select_farthest_points;
use super::quantize::{
    compute_interpolations, compute_quantization_range, quantize_coordinates, quantize_prototypes,
};
use crate::error::Result;
use crate::random::create_stream;

/// With fewer samples per prototype, augmentation is tried. It generates up to this many.
pub const MIN_SAMPLES_PER_PROTOTYPE: usize = 8;
/// More iterations of [`fit_coordinates`] would overfit.
const REFINEMENT_ITERATIONS: usize = 12;
/// Two weights below this sum to less than 1, which keeps a synthetic sample inside its triangle.
const MAX_NEIGHBOR_WEIGHT: f32 = 0.5;

/// How the prototypes, the rows that a compact model stores, are selected.
#[derive(Clone, Copy, Debug)]
pub enum PrototypeStrategy {
    /// Farthest-point sampling, which covers a low-dimensional manifold evenly.
    FarthestPoint,
    /// Uniform sampling, for high-dimensional data, where the farthest rows are atypical.
    Random,
    /// Farthest-point sampling after [`augment_samples`], for small training sets.
    Augmented,
    /// Farthest-point sampling, then k-means within each class. With 440 prototypes of arm
    /// exercises, that raises the accuracy from 0.75 to 0.79.
    Centroids,
}

impl PrototypeStrategy {
    /// Returns up to `capacity` prototypes for `samples`, which `Augmented` takes as they are.
    pub fn select_prototypes<'a>(
        self,
        samples: &DistillationSet<'a>,
        capacity: usize,
    ) -> Result<DistillationSet<'a>> {
        if let Self::Random = self {
            return Ok(samples.select_rows(&Vec::from_iter(0..capacity.min(samples.len()) as u32)));
        }
        // Rows within half a quantization step of each other would be duplicates once stored.
        let (_, step) = compute_quantization_range(samples);
        let rows = select_farthest_points(samples, capacity, step as f32 / 2.0);
        let mut prototypes = samples.select_rows(&rows);
        if let Self::Centroids = self {
            move_to_centroids(&mut prototypes, samples)?;
            label_prototypes(&mut prototypes, samples);
        }
        Ok(prototypes)
    }

    /// Returns a model of up to `capacity` prototypes, and those in storage order.
    pub fn build_model<'a>(
        self,
        samples: &DistillationSet<'a>,
        capacity: usize,
    ) -> Result<(OwnedCompactModel, DistillationSet<'a>)> {
        if let Self::Augmented = self {
            return Self::FarthestPoint.build_model(&augment_samples(samples, capacity)?, capacity);
        }
        let prototypes = self.select_prototypes(samples, capacity)?;
        let (mut compact, order) = quantize_prototypes(&prototypes)?;
        let mut prototypes = prototypes.select_rows(&order);
        let interpolations = compute_interpolations(&compact, samples);
        fit_coordinates(samples, &interpolations, &mut prototypes.coordinates);
        (compact.outputs, compact.coordinates) =
            quantize_coordinates(&prototypes.coordinates, samples.dims());
        Ok((compact.into_validated()?, prototypes))
    }
}

/// Adds synthetic samples, each in the triangle of a sample and two of its nearest neighbors.
fn augment_samples<'a>(
    samples: &DistillationSet<'a>,
    capacity: usize,
) -> Result<DistillationSet<'a>> {
    let distinct = PrototypeStrategy::FarthestPoint.select_prototypes(samples, samples.len())?;
    let (compact, stored) = quantize_prototypes(&distinct)?;
    let (mut rng, mut points) = (create_stream(0, "filled"), Vec::new());
    for (row, interpolation) in compute_interpolations(&compact, samples)
        .iter()
        .cycle()
        .take((MIN_SAMPLES_PER_PROTOTYPE * capacity).saturating_sub(samples.len()))
    {
        let [(a, weight_a), (b, weight_b)] = [(); 2].map(|()| {
            let neighbor =
                stored[interpolation.rows[rng.random_range(0..interpolation.rows.len())] as usize];
            (distinct.point(neighbor), rng.random_range(0.0..MAX_NEIGHBOR_WEIGHT))
        });
        let vertices = samples.point(*row).iter().zip(a).zip(b);
        points
            .extend(vertices.map(|((origin, a), b)| {
                origin + weight_a * (a - origin) + weight_b * (b - origin)
            }));
    }
    let mut augmented = samples.clone();
    augmented.append_points(points).map(|()| augmented)
}

/// Adjusts the prototypes' `coordinates` so that their interpolation reproduces the samples'
/// coordinates. Interpolating the prototypes' own coordinates would contract the embedding at its
/// boundary and smooth it where it is curved.
fn fit_coordinates(
    samples: &DistillationSet,
    interpolations: &[(u32, Interpolation)],
    coordinates: &mut [f64],
) {
    let dims = samples.dims();
    let iter_weights = |interpolation: &Interpolation| {
        interpolation
            .rows
            .map(|row| row as usize)
            .into_iter()
            .zip(interpolation.weights.map(f64::from))
    };
    let mut weight_sums = vec![f64::MIN_POSITIVE; coordinates.len() / dims];
    interpolations
        .iter()
        .flat_map(|(_, interpolation)| iter_weights(interpolation))
        .for_each(|(row, weight)| weight_sums[row] += weight);
    for _ in 0..REFINEMENT_ITERATIONS {
        let previous = coordinates.to_vec();
        for (sample, interpolation) in interpolations {
            for (dim, target) in samples.coordinates(*sample).iter().enumerate() {
                let residual = target
                    - iter_weights(interpolation)
                        .map(|(row, weight)| weight * previous[row * dims + dim])
                        .sum::<f64>();
                iter_weights(interpolation).for_each(|(row, weight)| {
                    coordinates[row * dims + dim] += residual * (weight / weight_sums[row])
                });
            }
        }
    }
}
