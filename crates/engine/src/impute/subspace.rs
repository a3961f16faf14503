//! Imputation for a PCA model that stores no rows: the point of its subspace that fits best.

use crate::linalg::barycentric::{solve_with_ridge, sum_products};

/// An axis that lies mostly in the missing cells amplifies noise by at most 1 / (2 √RIDGE).
const RIDGE: f64 = 0.002;

/// An affine subspace, in scaled units.
pub struct Subspace {
    pub center: Vec<f64>,
    /// Orthonormal, of shape `(dims, feature_count)`.
    pub axes: Vec<f64>,
}

impl Subspace {
    /// Replaces each NaN in `row`.
    pub fn fill_row(&self, row: &mut [f32]) {
        let axes: Vec<_> = self.axes.chunks_exact(row.len()).collect();
        let known = || (0..row.len()).filter(|&feature| !row[feature].is_nan());
        let centered: Vec<_> = known().map(|i| f64::from(row[i]) - self.center[i]).collect();
        let masked: Vec<Vec<_>> =
            axes.iter().map(|axis| known().map(|i| axis[i]).collect()).collect();
        let pairs = masked.iter().flat_map(|a| masked.iter().map(move |b| sum_products(a, b)));
        let mut coordinates: Vec<_> =
            masked.iter().map(|axis| sum_products(axis, &centered)).collect();
        solve_with_ridge(&mut pairs.collect::<Vec<_>>(), RIDGE, &mut coordinates);
        for (feature, value) in row.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
            let terms = axes.iter().zip(&coordinates).map(|(axis, x)| axis[feature] * x);
            *value = (self.center[feature] + terms.sum::<f64>()) as f32;
        }
    }
}
