//! Local regression on complete rows, in scaled units. NaN marks a missing cell.

use rand::RngExt;
use rayon::prelude::*;

use super::masked_tree::{MaskedQuery, MaskedTree};
use crate::data::Matrix;
use crate::error::Result;
use crate::linalg::barycentric::BarycentricSolver;
use crate::linalg::ranges::{FeatureRange, compute_feature_ranges};
use crate::progress::ProgressTracker;
use crate::random;

/// Enough donors to average noise out, and to span a manifold of several dimensions.
const NEIGHBOR_COUNT: usize = 24;
/// Keeps a donor that matches a few known cells by chance from taking all the weight.
const SMOOTHING: f64 = 0.3;
/// From a regression, which suits a smooth manifold, to a mean, which suits noise.
pub const RIDGES: [f64; 7] = [0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 30.0];
/// Enough rows to rank ridges whose errors differ by a few percent.
const VALIDATION_ROW_COUNT: usize = 512;
/// The fraction of a validation row's known cells that is hidden.
const HIDDEN_FRACTION: f64 = 0.15;
/// A task searches long enough to pay for its buffers.
const ROWS_PER_TASK: usize = 64;

/// Complete rows, and their index.
pub struct Donors {
    pub points: Matrix<f32>,
    pub ranges: Vec<FeatureRange>,
    /// Whether an estimate must be a value that a neighbor has.
    pub is_discrete: bool,
    tree: MaskedTree,
}

/// A ridge, and the mean RMS error of a row's hidden cells under it.
pub struct Validation {
    pub ridge: f64,
    pub error: f64,
}

/// How the rows to fill relate to the donors.
#[derive(Clone, Copy)]
pub enum Relation<'a> {
    /// The rows are new.
    Separate,
    /// Each row is the donor with its index, which is therefore not its neighbor.
    Same,
    /// As `Same`, and a donor's value counts only if this matrix has it.
    SameUnfilled(&'a Matrix<f32>),
}

impl Donors {
    pub fn new(points: Matrix<f32>, is_discrete: bool) -> Self {
        let (tree, ranges) = (MaskedTree::new(&points), compute_feature_ranges(&points));
        Self { points, ranges, is_discrete, tree }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(self.points.values()) + self.tree.memory_bytes()
    }

    /// Replaces each NaN in `rows`, in parallel. A row without a value becomes the mean.
    pub fn fill_rows(
        &self,
        rows: &mut [f32],
        ridge: f64,
        relation: Relation,
        progress: &ProgressTracker,
    ) -> Result<()> {
        let width = self.points.width();
        let mut incomplete = Vec::new();
        for (index, row) in (0..).zip(rows.chunks_exact_mut(width)) {
            match row.iter().filter(|value| value.is_nan()).count() {
                0 => {}
                missing_count if missing_count < width => {
                    let donor = (!matches!(relation, Relation::Separate)).then_some(index);
                    incomplete.push(IncompleteRow { values: row, donor });
                }
                _ => row.iter_mut().zip(&self.ranges).for_each(|(x, range)| *x = range.mean as f32),
            }
        }
        incomplete.par_chunks_mut(ROWS_PER_TASK).try_for_each(|rows| {
            self.visit_neighborhoods(rows, |row, query, solver| {
                let weights = solver.solve(ridge);
                for (feature, value) in row.iter_mut().enumerate().filter(|(_, x)| x.is_nan()) {
                    *value = self.estimate_cell(feature, query, weights, relation);
                }
            });
            progress.check_interrupted()
        })
    }

    /// Hides cells of `known`, which is the donors with NaN for each estimate, and selects the ridge
    /// that recovers them best.
    pub fn select_ridge(&self, known: &Matrix<f32>) -> Validation {
        let (width, mut random) = (known.width(), random::create_stream(0, "hidden cells"));
        let indices = random::sample_indices(known.len(), VALIDATION_ROW_COUNT, 0, "validation");
        let mut values = vec![0.0; indices.len() * width];
        let mut rows = Vec::new();
        for (row, &index) in values.chunks_exact_mut(width).zip(&indices) {
            row.copy_from_slice(known.row(index));
            let mut features: Vec<_> =
                (0..width).filter(|&feature| !row[feature].is_nan()).collect();
            if features.len() >= 2 {
                for _ in 0..(HIDDEN_FRACTION * features.len() as f64).ceil() as usize {
                    row[features.swap_remove(random.random_range(0..features.len()))] = f32::NAN;
                }
                rows.push(IncompleteRow { values: row, donor: Some(index) });
            }
        }
        let errors = rows.par_chunks_mut(ROWS_PER_TASK).flat_map_iter(|rows| {
            let (mut errors, donors): (_, Vec<_>) =
                (Vec::new(), rows.iter().flat_map(|row| row.donor).collect());
            self.visit_neighborhoods(rows, |row, query, solver| {
                let expected = known.row(donors[errors.len()]);
                let hidden: Vec<_> =
                    (0..width).filter(|&i| row[i].is_nan() && !expected[i].is_nan()).collect();
                errors.push(RIDGES.map(|ridge| {
                    let weights = solver.solve(ridge);
                    let squares = hidden.iter().map(|&feature| {
                        let estimate = self.estimate_cell(feature, query, weights, Relation::Same);
                        f64::from(estimate - expected[feature]).powi(2)
                    });
                    (squares.sum::<f64>() / hidden.len() as f64).sqrt()
                }));
            });
            errors
        });
        let errors: Vec<_> = errors.collect();
        // A tie, as when no row has two cells, goes to the largest ridge.
        let candidates = RIDGES.iter().enumerate().rev().map(|(index, &ridge)| Validation {
            ridge,
            error: errors.iter().map(|row| row[index]).sum::<f64>() / errors.len().max(1) as f64,
        });
        candidates.min_by(|a, b| a.error.total_cmp(&b.error)).expect("there are several ridges")
    }

    /// Calls `visit` with each of `rows` in order, its neighbors, and a solver for their weights.
    fn visit_neighborhoods(
        &self,
        rows: &mut [IncompleteRow],
        mut visit: impl FnMut(&mut [f32], &MaskedQuery, &mut BarycentricSolver),
    ) {
        let block_len = self.tree.get_block_len();
        let mut queries: Vec<_> = (0..block_len).map(|_| MaskedQuery::default()).collect();
        let mut solver = BarycentricSolver::default();
        for block in rows.chunks_mut(block_len) {
            for (query, row) in queries.iter_mut().zip(&*block) {
                let neighbor_count = NEIGHBOR_COUNT + usize::from(row.donor.is_some());
                query.reset(row.values, neighbor_count.min(self.points.len()));
            }
            self.tree.search(&mut queries[..block.len()]);
            for (query, row) in queries.iter_mut().zip(block) {
                if self.points.len() > 1 {
                    query.neighbors.retain(|neighbor| Some(neighbor.row) != row.donor);
                }
                let differences = query.neighbors.iter().flat_map(|neighbor| {
                    let donor = self.points.row(neighbor.row);
                    query
                        .cells
                        .iter()
                        .map(|cell| f64::from(donor[cell.feature as usize] - cell.value))
                });
                solver.set_neighbors(differences, query.cells.len(), SMOOTHING);
                visit(row.values, query, &mut solver);
            }
        }
    }

    fn estimate_cell(
        &self,
        feature: usize,
        query: &MaskedQuery,
        weights: &[f64],
        relation: Relation,
    ) -> f32 {
        let get_values = |points| {
            query
                .neighbors
                .iter()
                .map(move |neighbor| f64::from(Matrix::<f32>::row(points, neighbor.row)[feature]))
        };
        let estimate: f64 = match relation {
            Relation::SameUnfilled(known) => {
                let values = get_values(known).filter(|value| !value.is_nan());
                let (sum, count) =
                    values.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
                let mean = if count > 0.0 { sum / count } else { self.ranges[feature].mean };
                let values =
                    get_values(known).map(|value| if value.is_nan() { mean } else { value });
                values.zip(weights).map(|(value, weight)| value * weight).sum()
            }
            _ => get_values(&self.points).zip(weights).map(|(value, weight)| value * weight).sum(),
        };
        if self.is_discrete {
            let values = get_values(&self.points);
            let sum_votes = |candidate: &f64| -> f64 {
                values
                    .clone()
                    .zip(weights)
                    .filter(|(value, _)| value == candidate)
                    .map(|(_, weight)| weight)
                    .sum()
            };
            let winner = values.clone().max_by(|a, b| sum_votes(a).total_cmp(&sum_votes(b)));
            return winner.unwrap_or(estimate) as f32;
        }
        self.ranges[feature].clamp(estimate) as f32
    }
}

struct IncompleteRow<'a> {
    values: &'a mut [f32],
    /// The donor that is this row.
    donor: Option<u32>,
}
