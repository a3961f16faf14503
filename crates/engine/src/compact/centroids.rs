//! Prototypes that represent classes.

use isofold_core::Norm;
use rayon::prelude::*;

use super::distillation::DistillationSet;
use super::quantize::{compute_interpolations, quantize_prototypes};
use crate::error::Result;
use crate::labels::UNLABELED;
use crate::simd::{reduced_distance, vectorized};

/// Lloyd's algorithm changes little after this many iterations.
const ITERATION_COUNT: usize = 3;

/// Moves each prototype to the mean of the samples of its class that are nearest to it.
pub fn move_to_centroids(
    prototypes: &mut DistillationSet,
    samples: &DistillationSet,
) -> Result<()> {
    let (feature_count, dims) = (samples.feature_count(), samples.dims());
    for _ in 0..ITERATION_COUNT {
        let (compact, order) = quantize_prototypes(prototypes)?;
        let mut member_counts = vec![0.0; prototypes.len()];
        for (sample, interpolation) in compute_interpolations(&compact, samples) {
            let mut neighbors = interpolation.rows.iter().map(|&row| order[row as usize] as usize);
            let class = samples.classes[sample as usize];
            let Some(row) = neighbors.find(|&row| prototypes.classes[row] == class) else {
                continue;
            };
            // A running mean, whose first member replaces the prototype.
            member_counts[row] += 1.0;
            let point = prototypes.points[row * feature_count..].iter_mut();
            for (mean, value) in point.zip(samples.point(sample)) {
                *mean += (value - *mean) / member_counts[row] as f32;
            }
            let coordinates = prototypes.coordinates[row * dims..].iter_mut();
            for (mean, value) in coordinates.zip(samples.coordinates(sample)) {
                *mean += (value - *mean) / member_counts[row];
            }
        }
    }
    Ok(())
}

/// Gives each unlabeled prototype the class of the nearest labeled sample, if there is one.
pub fn label_prototypes(prototypes: &mut DistillationSet, samples: &DistillationSet) {
    let mut labeled_rows = samples.row_indices();
    labeled_rows.retain(|&row| samples.classes[row as usize] != UNLABELED);
    let points = prototypes.points.par_chunks(samples.feature_count());
    let unlabeled = points.zip(&mut prototypes.classes).filter(|(_, class)| **class == UNLABELED);
    unlabeled.for_each(|(point, class)| {
        let mut min_distance = f32::INFINITY;
        vectorized!(simd => for &row in &labeled_rows {
            let distance = reduced_distance(simd, Norm::Euclidean, samples.point(row), point);
            if distance < min_distance {
                (min_distance, *class) = (distance, samples.classes[row as usize]);
            }
        });
    });
}
