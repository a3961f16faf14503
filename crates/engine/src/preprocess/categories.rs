//! Standardizes the indicators of a category together, so that it weighs as much as one number.

use super::scaler::{Scaler, compute_deviations};
use crate::data::{Encoding, Feature, Rows, pool_category_deviations};

/// Corrects `scaler`, which has standardized each value of the rows at `row_indices` separately.
pub fn pool_category_scales(
    scaler: &mut Scaler,
    features: &[Feature],
    rows: Rows,
    row_indices: &[u32],
) {
    let is_category = |feature: &Feature| matches!(feature.encoding, Encoding::Categories(_));
    if !features.iter().any(is_category) {
        return;
    }
    let deviations = compute_deviations(rows, row_indices);
    let mut pooled = deviations.clone();
    pool_category_deviations(features, &mut pooled);
    for (column, (own, pooled)) in deviations.into_iter().zip(pooled).enumerate() {
        if pooled > own {
            // The scaler has not divided a constant indicator.
            let factor = if own > 0.0 { own / pooled } else { pooled.recip() };
            scaler.scales[column] *= factor;
            scaler.offsets[column] *= factor;
        }
    }
}
