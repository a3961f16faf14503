//! The range and mean of each feature.

use crate::data::Matrix;
use crate::simd::Scalar;

#[derive(Clone, Copy)]
pub struct FeatureRange {
    min: f64,
    max: f64,
    pub mean: f64,
}

impl FeatureRange {
    /// `mean` holds the sum until every value has been added.
    fn add(&mut self, value: f64) {
        *self =
            Self { min: self.min.min(value), max: self.max.max(value), mean: self.mean + value };
    }

    /// Limits an estimate to the values seen, so that a count is never negative.
    pub fn clamp(&self, value: f64) -> f64 {
        value.max(self.min).min(self.max)
    }
}

/// Ignores NaN. A cell that a sparse row lacks is 0.
pub fn compute_feature_ranges<T: Scalar>(points: &Matrix<T>) -> Vec<FeatureRange> {
    let empty = FeatureRange { min: f64::INFINITY, max: f64::NEG_INFINITY, mean: 0.0 };
    let (mut ranges, mut counts) = (vec![empty; points.width()], vec![0; points.width()]);
    for row in 0..points.len() as u32 {
        let entries = points.iter_entries(points.row(row)).filter(|(_, value)| !value.is_nan());
        entries.for_each(|(feature, value)| {
            ranges[feature].add(value.as_f64());
            counts[feature] += 1;
        });
    }
    for (range, mut count) in ranges.iter_mut().zip(counts) {
        if points.is_sparse() && count < points.len() {
            range.add(0.0);
            count = points.len();
        }
        range.mean /= count as f64;
    }
    ranges
}
