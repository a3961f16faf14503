//! Regularized barycentric weights: a local linear regression, written as a mean of neighbors.

use crate::simd::{dot, vectorized};

/// Finds the weights `w`, of sum 1, that minimize `|Σ w[i] z[i]|² + ridge Σ penalty[i] w[i]²`, where
/// `z[i]` is neighbor `i` minus the query. A penalty grows with the neighbor's squared distance.
///
/// A small ridge reproduces a linear function exactly, and a large one gives inverse-distance weights.
#[derive(Default)]
pub struct BarycentricSolver {
    /// Each `z[i] * inverse_roots[i]`, of shape `(neighbor_count, width)`.
    differences: Vec<f64>,
    width: usize,
    /// `penalty[i]` to the power -1/2, times a common factor.
    inverse_roots: Vec<f64>,
    /// The lower triangle of the smaller of the two Gram matrices of `differences`.
    gram: Vec<f64>,
    factor: Vec<f64>,
    solution: Vec<f64>,
    weights: Vec<f64>,
}

impl BarycentricSolver {
    /// Starts a query. `differences` yields `width` values for each neighbor. `smoothing` is the
    /// fraction of the mean squared distance that is added to each penalty, and must be positive.
    pub fn set_neighbors(
        &mut self,
        differences: impl Iterator<Item = f64>,
        width: usize,
        smoothing: f64,
    ) {
        self.width = width;
        self.differences.clear();
        differences.for_each(|difference| self.differences.push(difference));
        let rows = self.differences.chunks_exact(width);
        self.inverse_roots.clear();
        self.inverse_roots.extend(rows.map(|row| row.iter().map(|x| x * x).sum::<f64>()));
        let neighbor_count = self.inverse_roots.len();
        let mean = self.inverse_roots.iter().sum::<f64>() / neighbor_count as f64;
        // Neighbors that all equal the query get equal weights.
        let mean = if mean.is_normal() { mean } else { 1.0 };
        let inverse_scale = mean.sqrt().recip();
        for (row, root) in self.differences.chunks_exact_mut(width).zip(&mut self.inverse_roots) {
            *root = (*root / mean + smoothing).sqrt().recip();
            row.iter_mut().for_each(|difference| *difference *= *root * inverse_scale);
        }

        let side = neighbor_count.min(width);
        self.gram.clear();
        self.gram.resize(side * side, 0.0);
        let (gram, rows) = (&mut self.gram, self.differences.chunks_exact(width));
        if width < neighbor_count {
            for row in rows {
                for (products, &x) in gram.chunks_exact_mut(side).zip(row) {
                    products.iter_mut().zip(row).for_each(|(product, y)| *product += x * y);
                }
            }
        } else {
            vectorized!(simd => {
                for (index, a) in rows.clone().enumerate() {
                    for (product, b) in gram[index * side..][..=index].iter_mut().zip(rows.clone()) {
                        *product = dot(simd, a, b);
                    }
                }
            });
        }
    }

    /// Returns each neighbor's weight. `ridge` must be far above the rounding error of 1.
    pub fn solve(&mut self, ridge: f64) -> &[f64] {
        let (rows, roots) = (self.differences.chunks_exact(self.width), &self.inverse_roots);
        self.factor.clone_from(&self.gram);
        self.weights.clone_from(roots);
        if self.width < roots.len() {
            // The Woodbury identity leaves a system of `width` equations.
            self.solution.clear();
            self.solution.resize(self.width, 0.0);
            for (row, root) in rows.clone().zip(roots) {
                self.solution.iter_mut().zip(row).for_each(|(sum, x)| *sum += root * x);
            }
            solve_with_ridge(&mut self.factor, ridge, &mut self.solution);
            for (weight, row) in self.weights.iter_mut().zip(rows) {
                *weight -= sum_products(row, &self.solution);
            }
        } else {
            solve_with_ridge(&mut self.factor, ridge, &mut self.weights);
        }
        self.weights.iter_mut().zip(roots).for_each(|(weight, root)| *weight *= root);
        let total = self.weights.iter().sum::<f64>();
        self.weights.iter_mut().for_each(|weight| *weight /= total);
        &self.weights
    }
}

/// The dot product of short slices, over the length of the shorter.
#[inline]
pub fn sum_products(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Replaces `vector` with the solution of `(gram + ridge I) x = vector`, and the lower triangle of
/// the row-major `gram` with its Cholesky factor. Unlike nalgebra's, it allocates nothing.
pub fn solve_with_ridge(gram: &mut [f64], ridge: f64, vector: &mut [f64]) {
    let side = vector.len();
    for index in 0..side {
        let (above, row) = gram.split_at_mut(index * side);
        for (column, other) in above.chunks_exact(side).enumerate() {
            row[column] = (row[column] - sum_products(&row[..column], other)) / other[column];
        }
        row[index] = (row[index] + ridge - sum_products(&row[..index], row)).max(ridge).sqrt();
        vector[index] = (vector[index] - sum_products(&row[..index], vector)) / row[index];
    }
    for (index, row) in gram.chunks_exact(side).enumerate().rev() {
        vector[index] /= row[index];
        let solved = vector[index];
        vector[..index].iter_mut().zip(row).for_each(|(value, factor)| *value -= factor * solved);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::generate_gaussian;

    #[test]
    fn weights_satisfy_the_optimality_condition_in_both_systems() {
        let (ridge, smoothing, mut solver) = (0.2, 0.3, BarycentricSolver::default());
        for width in [1, 3, 9, 10, 40] {
            let neighbors = generate_gaussian::<f64>(10, width, width as u64);
            solver.set_neighbors(neighbors.values().iter().copied(), width, smoothing);
            let weights = solver.solve(ridge);
            assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            let rows: Vec<_> = neighbors.values().chunks(width).collect();
            let mean = sum_products(neighbors.values(), neighbors.values()) / 10.0;
            // At the constrained minimum, every partial derivative is the same.
            let compute_derivative = |index: usize| {
                let products: Vec<_> =
                    rows.iter().map(|row| sum_products(row, rows[index])).collect();
                sum_products(&products, weights)
                    + ridge * (products[index] + smoothing * mean) * weights[index]
            };
            assert!((1..10).all(|i| (compute_derivative(i) - compute_derivative(0)).abs() < 1e-9));
        }
    }
}
