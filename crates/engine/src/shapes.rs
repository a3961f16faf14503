//! Synthetic manifolds with known intrinsic coordinates, for demonstrations and tests.

use std::f64::consts::PI;
use std::ops::Range;

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::data::matrix::rows_per_task;
use crate::error::{ParamName, Result};
use crate::limits::MAX_FEATURES;
use crate::linalg::eigen::orthonormalize;
use crate::random;

/// A 2-D manifold in 3-D, with the proportions of scikit-learn's generators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One and a half turns of a spiral.
    SwissRoll,
    /// Two arcs that form an S.
    SCurve,
}

impl Shape {
    /// The 3-D point and its intrinsic coordinates, for `along` and `across` from 0 to 1.
    pub fn at(self, along: f64, across: f64) -> ([f64; 3], [f64; 2]) {
        match self {
            Self::SwissRoll => {
                let (angle, height) = (1.5 * PI * (1.0 + 2.0 * along), 21.0 * across);
                let arc_length = 0.5 * (angle * angle.hypot(1.0) + angle.asinh());
                ([angle * angle.cos(), height, angle * angle.sin()], [arc_length, height])
            }
            Self::SCurve => {
                let (angle, height) = (3.0 * PI * (along - 0.5), 2.0 * across);
                ([angle.sin(), height, angle.signum() * (angle.cos() - 1.0)], [angle, height])
            }
        }
    }
}

/// Random points on a [`Shape`]. Each depends only on the seed and its row index.
#[derive(Clone, Debug)]
pub struct Generator {
    shape: Shape,
    noise: f64,
    /// An orthonormal basis of shape `(feature_count, 3)`.
    basis: DMatrix<f64>,
    seed: u64,
}

/// Some rows of a [`Generator`].
#[derive(Clone, Debug)]
pub struct Generated {
    /// The features, row-major, of shape `(row_count, feature_count)`.
    pub points: Vec<f64>,
    /// The intrinsic coordinates of each row.
    pub truth: Vec<[f64; 2]>,
}

impl Generator {
    /// Rows of `feature_count` values with Gaussian noise of standard deviation `noise`.
    ///
    /// # Errors
    /// Returns an error if `noise` is negative or not finite, or `feature_count` is below 3 or
    /// above the feature limit.
    pub fn new(shape: Shape, noise: f64, feature_count: usize, seed: u64) -> Result<Self> {
        ParamName::Noise.require(noise.is_finite() && noise >= 0.0, "must be 0 or more")?;
        let range = format_args!("must be from 3 to {MAX_FEATURES}");
        ParamName::Features.require((3..=MAX_FEATURES).contains(&feature_count), range)?;
        // The basis ignores the seed, so that files of different seeds share one manifold.
        let mut random = random::create_stream(0, "basis");
        let basis = match feature_count {
            3 => DMatrix::identity(3, 3),
            _ => DMatrix::from_fn(feature_count, 3, |_, _| random.sample(StandardNormal)),
        };
        let basis = orthonormalize(&DMatrix::zeros(feature_count, 0), basis);
        Ok(Self { shape, noise, basis, seed: random::derive_seed(seed, "shapes") })
    }

    /// Generates the rows whose indices are in `range`.
    pub fn rows(&self, range: Range<u64>) -> Generated {
        let feature_count = self.basis.nrows();
        let mut points = vec![0.0; range.end.saturating_sub(range.start) as usize * feature_count];
        let rows = points
            .par_chunks_mut(feature_count)
            .with_min_len(rows_per_task(feature_count))
            .enumerate();
        let truth =
            rows.map(|(offset, row)| self.generate_row(range.start + offset as u64, row)).collect();
        Generated { points, truth }
    }

    fn generate_row(&self, row_index: u64, row: &mut [f64]) -> [f64; 2] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed.wrapping_add(row_index));
        let (point, truth) = self.shape.at(random.random(), random.random());
        for (feature, value) in row.iter_mut().enumerate() {
            let noise = if self.noise > 0.0 {
                self.noise * random.sample::<f64, _>(StandardNormal)
            } else {
                0.0
            };
            *value =
                (0..3).map(|axis| self.basis[(feature, axis)] * point[axis]).sum::<f64>() + noise;
        }
        truth
    }
}
