//! Limited-memory BFGS with a backtracking line search, so stress decreases monotonically.
//!
//! The first step equals SMACOF's. Later steps use curvature estimates, and need several times
//! fewer stress evaluations.

use crate::error::Result;

/// The slots for correction pairs. One is scratch space for a pair that may be rejected.
pub const HISTORY_LEN: usize = 8;
/// The trial steps of one line search; after that many, rounding error dominates.
const MAX_BACKTRACKS: usize = 10;
/// A step must achieve this fraction of the decrease that the slope predicts (Armijo condition).
const ARMIJO_FACTOR: f64 = 1e-2;
/// Backtracking keeps at least this fraction of a step, in case the interpolation is inaccurate.
const MIN_BACKTRACK_RATIO: f64 = 0.1;
/// Backtracking keeps at most this fraction of a step, so that the search ends quickly.
const MAX_BACKTRACK_RATIO: f64 = 0.5;
/// The independent partial sums of a dot product, which let it vectorize.
const ACCUMULATOR_COUNT: usize = 8;

/// Minimization stops when any one of these is met.
#[derive(Clone, Copy, Debug)]
pub struct StopCriteria {
    pub max_iterations: usize,
    /// The fraction by which an iteration must decrease the stress.
    pub min_relative_change: f64,
    /// A stress at or below this is rounding error.
    pub stress_tolerance: f64,
}

/// The final stress, and the number of accepted steps.
#[derive(Clone, Copy, Debug)]
pub struct LbfgsResult {
    pub stress: f64,
    pub iteration_count: usize,
}

/// A step `s`, the gradient change `y` over it, and the curvature `s · y`.
#[derive(Clone, Default)]
struct CorrectionPair {
    step: Vec<f64>,
    gradient_change: Vec<f64>,
    curvature: f64,
}

/// The solver's buffers, which successive minimizations reuse.
#[derive(Default)]
pub struct Lbfgs {
    /// The first `pair_count` are valid, newest first.
    history: [CorrectionPair; HISTORY_LEN],
    pair_count: usize,
    gradient: Vec<f64>,
    direction: Vec<f64>,
    trial_point: Vec<f64>,
    trial_gradient: Vec<f64>,
}

impl Lbfgs {
    /// Minimizes stress from `point`, in place. `evaluate` returns the stress and writes half its
    /// gradient. `preconditioner` is the diagonal of the initial inverse Hessian.
    ///
    /// # Errors
    /// Returns the first error of `evaluate`.
    pub fn minimize(
        &mut self,
        point: &mut [f64],
        preconditioner: &[f64],
        criteria: StopCriteria,
        mut evaluate: impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
    ) -> Result<LbfgsResult> {
        self.pair_count = 0;
        self.gradient.resize(point.len(), 0.0);
        self.trial_gradient.resize(point.len(), 0.0);
        let mut result =
            LbfgsResult { stress: evaluate(point, &mut self.gradient)?, iteration_count: 0 };
        while result.iteration_count < criteria.max_iterations
            && result.stress > criteria.stress_tolerance
        {
            self.compute_direction(preconditioner);
            let Some(new_stress) = self.search_line(point, result.stress, &mut evaluate)? else {
                if std::mem::take(&mut self.pair_count) == 0 {
                    break;
                }
                continue;
            };
            self.accept_trial(point);
            let is_converged =
                result.stress - new_stress < criteria.min_relative_change * result.stress;
            result =
                LbfgsResult { stress: new_stress, iteration_count: result.iteration_count + 1 };
            if is_converged {
                break;
            }
        }
        Ok(result)
    }

    /// Computes the search direction by the two-loop recursion (Nocedal, 1980).
    fn compute_direction(&mut self, preconditioner: &[f64]) {
        let (history, direction) = (&self.history[..self.pair_count], &mut self.direction);
        direction.clear();
        direction.extend(self.gradient.iter().map(|slope| -slope));
        let mut alphas = [0.0; HISTORY_LEN];
        for (alpha, pair) in alphas.iter_mut().zip(history) {
            *alpha = dot(&pair.step, direction) / pair.curvature;
            add_scaled(direction, -*alpha, &pair.gradient_change);
        }
        let gamma =
            history.first().map_or(1.0, |CorrectionPair { gradient_change, curvature, .. }| {
                curvature
                    / gradient_change
                        .iter()
                        .zip(preconditioner)
                        .map(|(x, factor)| x * x * factor)
                        .sum::<f64>()
            });
        direction.iter_mut().zip(preconditioner).for_each(|(x, factor)| *x *= factor * gamma);
        for (alpha, pair) in alphas.iter().zip(history).rev() {
            let beta = dot(&pair.gradient_change, direction) / pair.curvature;
            add_scaled(direction, alpha - beta, &pair.step);
        }
    }

    /// Backtracks until `trial_point` meets the Armijo condition, and returns its stress, or `None`
    /// if no step does.
    fn search_line(
        &mut self,
        point: &[f64],
        current_stress: f64,
        evaluate: &mut impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
    ) -> Result<Option<f64>> {
        let (slope, mut step_length) = (2.0 * dot(&self.gradient, &self.direction), 1.0);
        for _ in 0..MAX_BACKTRACKS {
            let predicted_decrease = -slope * step_length;
            if predicted_decrease.is_nan() || predicted_decrease <= f64::EPSILON * current_stress {
                break;
            }
            self.trial_point.clear();
            self.trial_point
                .extend(point.iter().zip(&self.direction).map(|(x, step)| x + step_length * step));
            let trial_stress = evaluate(&self.trial_point, &mut self.trial_gradient)?;
            if current_stress - trial_stress > ARMIJO_FACTOR * predicted_decrease {
                return Ok(Some(trial_stress));
            }
            // The minimum of the quadratic through both stresses and the initial slope.
            let ratio =
                predicted_decrease / (2.0 * (trial_stress - current_stress + predicted_decrease));
            step_length *= if ratio > MIN_BACKTRACK_RATIO {
                ratio.min(MAX_BACKTRACK_RATIO)
            } else {
                MIN_BACKTRACK_RATIO
            };
        }
        Ok(None)
    }

    /// Moves `point` to `trial_point`, and records the correction pair.
    fn accept_trial(&mut self, point: &mut [f64]) {
        let CorrectionPair { step, gradient_change, curvature } =
            &mut self.history[HISTORY_LEN - 1];
        subtract(step, &self.trial_point, point);
        subtract(gradient_change, &self.trial_gradient, &self.gradient);
        *curvature = dot(step, gradient_change);
        // Non-positive curvature would make the inverse Hessian estimate indefinite.
        if *curvature > 0.0 {
            self.history.rotate_right(1);
            self.pair_count += 1;
        }
        self.pair_count = self.pair_count.min(HISTORY_LEN - 1);
        point.copy_from_slice(&self.trial_point);
        std::mem::swap(&mut self.gradient, &mut self.trial_gradient);
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) =
        (a.as_chunks::<ACCUMULATOR_COUNT>(), b.as_chunks::<ACCUMULATOR_COUNT>());
    let mut sums = [0.0; ACCUMULATOR_COUNT];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>() + sums.iter().sum::<f64>()
}

fn add_scaled(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

fn subtract(output: &mut Vec<f64>, a: &[f64], b: &[f64]) {
    output.clear();
    output.extend(a.iter().zip(b).map(|(a, b)| a - b));
}
