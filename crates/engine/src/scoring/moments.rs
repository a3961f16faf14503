//! The weighted mean and standard deviation of each feature of scaled rows.

use crate::data::Matrix;
use crate::simd::{Scalar, vectorized};

/// The training rows' moments are estimated from at most this many values.
const MAX_VALUES: usize = 1 << 24;

/// Sums in the order of the rows. Scaled rows are centered, so the sums do not cancel.
pub struct MomentAccumulator {
    total_weight: f64,
    sums: Vec<f64>,
    square_sums: Vec<f64>,
}

impl MomentAccumulator {
    pub fn new(feature_count: usize) -> Self {
        let sums = vec![0.0; feature_count];
        Self { total_weight: 0.0, square_sums: sums.clone(), sums }
    }

    /// Adds the row of `points` at `row_index`.
    pub fn push<T: Scalar>(&mut self, points: &Matrix<T>, row_index: u32, weight: f64) {
        let row = points.row(row_index);
        self.total_weight += weight;
        if points.is_sparse() {
            for (feature, value) in points.iter_entries(row) {
                self.sums[feature] += weight * value.as_f64();
                self.square_sums[feature] += weight * value.as_f64().powi(2);
            }
            return;
        }
        let cells = self.sums.iter_mut().zip(&mut self.square_sums).zip(row);
        vectorized!(_ => {
            for ((sum, square_sum), value) in cells {
                let value = value.as_f64();
                *sum += weight * value;
                *square_sum += weight * value * value;
            }
        });
    }

    /// Each feature's mean and standard deviation; empty if there were no rows.
    pub fn finish(&self) -> Vec<[f64; 2]> {
        let sums = self.sums.iter().zip(&self.square_sums).filter(|_| self.total_weight > 0.0);
        let moments = sums.map(|(sum, square_sum)| {
            let mean = sum / self.total_weight;
            [mean, (square_sum / self.total_weight - mean * mean).max(0.0).sqrt()]
        });
        moments.collect()
    }
}

/// The moments of evenly spaced rows of `points`.
pub fn estimate_moments<T: Scalar>(points: &Matrix<T>) -> Vec<[f64; 2]> {
    let mut accumulator = MomentAccumulator::new(points.width());
    let step = points.values().len().div_ceil(MAX_VALUES).max(1);
    (0..points.len() as u32).step_by(step).for_each(|row| accumulator.push(points, row, 1.0));
    accumulator.finish()
}
