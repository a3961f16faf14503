//! Stress minimization by L-BFGS, from an initial configuration.

use nalgebra::DMatrix;

use super::config::MdsConfig;
use super::dissimilarities::Dissimilarities;
use super::init;
use super::isotonic::IsotonicStress;
use super::lbfgs::{Lbfgs, LbfgsResult, StopCriteria};
use super::model::{MdsModel, OutputMapping, select_landmarks};
use crate::context::FitContext;
use crate::decomposition::linear::flip_signs;
use crate::error::Result;
use crate::linalg::dense::compute_all_eigenpairs;
use crate::methods::mds_inputs::Start;
use crate::methods::method::{Diagnostics, FitInput, FitOutput, StressSummary};
use crate::progress::{ProgressTracker, Stage};
use crate::quality::measure_against_source;
use crate::report::Note;
use crate::simd::Scalar;

pub fn fit_mds<T: Scalar>(
    config: &MdsConfig,
    input: FitInput<T>,
    context: &FitContext,
) -> Result<FitOutput<MdsModel<T>>> {
    let FitInput { source, unit, mds_inputs, .. } = input;
    context.progress.begin(Stage::Axes, None);
    let problem = StressProblem::new(config, input, context)?;
    let mut coordinates = problem.initialize(&context.subtask())?;

    context.progress.begin(Stage::Stress, None);
    let (square_sum, weight_sum) = (problem.square_sum, problem.degrees.iter().sum::<f64>() / 2.0);
    let (result, curve) = problem.minimize(&mut coordinates, &context.progress)?;
    if mds_inputs.start == Start::Classical {
        rotate_to_principal_axes(&mut coordinates, config.dims)?;
    }
    // Ranks have no unit, so by convention the mean squared disparity is 1.
    let scale = match config.is_nonmetric && square_sum > 0.0 {
        true => (weight_sum / square_sum).sqrt() / unit,
        false => 1.0,
    };
    let landmarks = select_landmarks(&coordinates, config.dims, config.transform_landmark_count);
    let residual_variance = measure_against_source(source, &coordinates);
    coordinates.iter_mut().for_each(|x| *x *= scale);

    let max_weight = mds_inputs.weights.as_ref().map_or(1.0, |weights| weights.max);
    let stress = StressSummary {
        raw: (result.stress * (scale * unit) * (scale * unit) * max_weight).min(f64::MAX),
        stress_1: (result.stress / square_sum.max(f64::MIN_POSITIVE)).sqrt(),
        iteration_count: result.iteration_count,
    };
    let is_unconverged =
        config.has_default_max_iterations && result.iteration_count == config.max_iterations;
    let notes = Vec::from_iter(
        is_unconverged.then_some(Note::StillFalling { iterations: result.iteration_count }),
    );
    let diagnostics =
        Diagnostics { residual_variance, stress: Some(stress), notes, ..Diagnostics::default() };
    let model = MdsModel::new(source, &coordinates, landmarks, OutputMapping { scale, curve });
    Ok(FitOutput::new(model, coordinates, diagnostics))
}

/// The target distances of one fit.
struct StressProblem<'a, T> {
    config: &'a MdsConfig,
    input: FitInput<'a, T>,
    dissimilarities: Dissimilarities<T>,
    /// The weighted sum of the squared target distances.
    square_sum: f64,
    /// For each row, the sum of the weights of its pairs.
    degrees: Vec<f64>,
    /// Whether every pair has a known distance and a positive weight.
    is_complete: bool,
}

impl<'a, T: Scalar> StressProblem<'a, T> {
    fn new(config: &'a MdsConfig, input: FitInput<'a, T>, context: &FitContext) -> Result<Self> {
        let (row_count, weights) = (input.source.len(), input.mds_inputs.weights.as_ref());
        let check_extra_memory = |extra_bytes: usize| {
            let estimate_bytes = config.estimate_memory(size_of::<T>() as u64) + extra_bytes as u64;
            context.budget.check(estimate_bytes, || None)
        };
        let weight_bytes = weights.map_or(0, |_| row_count * row_count / 2 * (8 + size_of::<T>()));
        check_extra_memory(weight_bytes)?;
        let dissimilarities = Dissimilarities::new(input.source, weights, &context.progress)?;

        let (mut degrees, mut is_complete) = (vec![row_count as f64 - 1.0; row_count], true);
        if input.source.may_be_incomplete() || weights.is_some() {
            let mut known_count = 0;
            degrees.fill(0.0);
            dissimilarities.iter_known_pairs().for_each(|pair| {
                pair.rows.iter().for_each(|&row| degrees[row as usize] += pair.weight.as_f64());
                known_count += 1;
            });
            is_complete = known_count == row_count * (row_count - 1) / 2;
            if !is_complete {
                // Each known pair becomes an edge, and then an adjacency entry at both its ends.
                check_extra_memory(weight_bytes + known_count * 7 * size_of::<T>())?;
            }
        }
        let square_sum = dissimilarities.compute_square_sum(&context.progress)?;
        Ok(Self { config, input, dissimilarities, square_sum, degrees, is_complete })
    }

    /// The initial configuration, of shape `(sample_count, dims)`.
    fn initialize(&self, context: &FitContext) -> Result<Vec<f64>> {
        let (config, source) = (self.config, self.input.source);
        // Building the graph also checks that it is connected, which every start needs.
        let graph =
            (!self.is_complete).then(|| init::build_graph(&self.dissimilarities)).transpose()?;
        let rescale = |coordinates| {
            init::rescale_optimally(
                coordinates,
                &self.dissimilarities,
                self.square_sum,
                &context.progress,
            )
        };
        let mut coordinates = match (&self.input.mds_inputs.start, graph) {
            (Start::Classical, None) => config.to_classical_scaling().fit(source, context)?.1,
            (Start::Classical, Some(graph)) => init::embed_shortest_paths(config, &graph, context)?,
            (Start::Random, _) => {
                rescale(init::generate_random(source.len() * config.dims, config.seed))?
            }
            (Start::Given(coordinates), _) => rescale(coordinates.clone())?,
        };
        init::jitter_coincident::<T>(&mut coordinates, self.input.first_duplicates);
        self.copy_to_duplicates(&mut coordinates);
        Ok(coordinates)
    }

    /// Minimizes the stress of `coordinates`. Non-metric scaling also returns its isotonic curve.
    fn minimize(
        self,
        coordinates: &mut [f64],
        progress: &ProgressTracker,
    ) -> Result<(LbfgsResult, Vec<[f64; 2]>)> {
        let criteria = StopCriteria {
            max_iterations: self.config.max_iterations,
            min_relative_change: self.config.min_relative_change,
            stress_tolerance: self.square_sum * T::epsilon().as_f64().powi(2),
        };
        let isotonic = (self.config.is_nonmetric)
            .then(|| IsotonicStress::new(&self.dissimilarities, self.config.dims, self.square_sum));
        let (multiplicities, preconditioner) = self.compute_preconditioner();
        let evaluate = |point: &[f64], gradient: &mut [f64]| {
            let stress = match &isotonic {
                Some(isotonic) => isotonic.compute_stress(point, gradient, progress)?,
                None => self.dissimilarities.compute_stress(point, gradient, progress)?,
            };
            self.average_over_duplicates(gradient, &multiplicities);
            progress.advance(1).map(|()| stress)
        };
        let result = Lbfgs::default().minimize(coordinates, &preconditioner, criteria, evaluate)?;
        Ok((result, isotonic.map_or_default(|isotonic| isotonic.compute_curve(coordinates))))
    }

    /// Returns the multiplicity of each distinct row, and for each coordinate the factor that turns
    /// half its gradient into SMACOF's step. The step is exact when all weights are equal.
    fn compute_preconditioner(&self) -> (Vec<f64>, Vec<f64>) {
        let (first_duplicates, row_count) = (self.input.first_duplicates, self.degrees.len());
        let (mut multiplicities, mut degrees) = (vec![0.0; row_count], vec![0.0; row_count]);
        for (&first, degree) in first_duplicates.iter().zip(&self.degrees) {
            multiplicities[first as usize] += 1.0;
            degrees[first as usize] += degree * row_count as f64 / (row_count - 1) as f64;
        }
        let factors = first_duplicates.iter().flat_map(|&first| {
            let factor = multiplicities[first as usize] / degrees[first as usize];
            std::iter::repeat_n(factor, self.config.dims)
        });
        let preconditioner = factors.collect();
        (multiplicities, preconditioner)
    }

    /// Gives equal rows the mean of their gradients, so that they move together.
    fn average_over_duplicates(&self, gradient: &mut [f64], multiplicities: &[f64]) {
        let dims = self.config.dims;
        for (row, &first) in self.input.first_duplicates.iter().enumerate() {
            let first = first as usize;
            for axis in (0..dims).filter(|_| multiplicities[first] > 1.0) {
                let term = std::mem::take(&mut gradient[row * dims + axis]) / multiplicities[first];
                gradient[first * dims + axis] += term;
            }
        }
        self.copy_to_duplicates(gradient);
    }

    /// Copies the row of `values` at each first duplicate to the rows that equal it.
    fn copy_to_duplicates(&self, values: &mut [f64]) {
        let dims = self.config.dims;
        for (row, &first) in self.input.first_duplicates.iter().enumerate() {
            if row != first as usize {
                let start = first as usize * dims;
                values.copy_within(start..start + dims, row * dims);
            }
        }
    }
}

/// Stress is invariant under rotation, so the result gets the orientation of classical MDS.
fn rotate_to_principal_axes(coordinates: &mut [f64], dims: usize) -> Result<()> {
    let mut points = DMatrix::from_column_slice(dims, coordinates.len() / dims, coordinates);
    let mean = points.column_mean();
    points.column_iter_mut().for_each(|mut point| point -= &mean);
    let axes = compute_all_eigenpairs(&points * points.transpose())?.vectors;
    coordinates.copy_from_slice((axes.transpose() * points).as_slice());
    flip_signs(coordinates, dims);
    Ok(())
}
