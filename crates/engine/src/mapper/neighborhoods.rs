//! The spacing of the sampled rows, regardless of bins.

use std::sync::OnceLock;

use isofold_core::Norm;
use rayon::prelude::*;

use super::condensed::CondensedDistances;
use crate::linalg::quantile::{median, quantile};

/// A row's radius reaches this many neighbors. Random sampling rarely leaves a wider hole.
const MAX_NEIGHBOR_COUNT: usize = 10;
/// In a small input, the radius reaches at most one row in this many.
const NEIGHBOR_COUNT_DIVISOR: usize = 8;
/// Enough rows for a stable median.
const SUBSAMPLE_COUNT: usize = 200;
/// The inner ball of the dimension estimate holds this many rows, or 1 in this many if that is
/// fewer. A smaller one would measure the dimension of the noise.
const INNER_BALL_ROW_COUNT: usize = 20;
/// The outer ball holds this many times the rows of the inner ball.
const BALL_GROWTH: usize = 4;

/// The distances from sampled rows to their nearest neighbors, computed on demand.
pub struct Neighborhoods<'a> {
    distances: &'a CondensedDistances,
    norm: Norm,
    radii: Vec<OnceLock<f32>>,
}

impl<'a> Neighborhoods<'a> {
    pub fn new(distances: &'a CondensedDistances, norm: Norm) -> Self {
        Self { distances, norm, radii: vec![OnceLock::new(); distances.len()] }
    }

    /// The distance from `row` to its 10th nearest neighbor, or a nearer one in a small input.
    pub fn get_radius(&self, row: u32) -> f32 {
        let compute_radius = || self.norm.from_reduced(self.find_reduced_radius(row as usize));
        *self.radii[row as usize].get_or_init(compute_radius)
    }

    fn find_reduced_radius(&self, row: usize) -> f32 {
        let rank = (self.radii.len() / NEIGHBOR_COUNT_DIVISOR).clamp(2, MAX_NEIGHBOR_COUNT);
        self.find_distances(row, [rank])[0]
    }

    /// The quantile at `fraction` of the radii of a subsample, as a reduced distance.
    pub fn estimate_reduced_radius(&self, fraction: f64) -> f32 {
        let radii: Vec<_> = self.subsample().map(|row| self.find_reduced_radius(row)).collect();
        quantile(radii, fraction).unwrap_or_default()
    }

    /// Estimates the intrinsic dimension `d`, since the rows in a ball grow as `radius ^ d`.
    pub fn estimate_dimension(&self) -> f64 {
        let rank = (self.radii.len() / INNER_BALL_ROW_COUNT).clamp(2, INNER_BALL_ROW_COUNT);
        let get_ratio = |row| {
            let [inner, outer] = self
                .find_distances(row, [rank, rank * BALL_GROWTH])
                .map(|reduced| self.norm.from_reduced(reduced));
            if inner > 0.0 { f64::from(outer / inner) } else { 1.0 }
        };
        let ratio = median(self.subsample().map(get_ratio).collect::<Vec<_>>()).unwrap_or(1.0);
        (BALL_GROWTH as f64).ln() / ratio.ln()
    }

    fn subsample(&self) -> impl ParallelIterator<Item = usize> {
        let (len, count) = (self.radii.len(), self.radii.len().min(SUBSAMPLE_COUNT));
        (0..count).into_par_iter().map(move |index| index * len / count)
    }

    /// The reduced distances to the neighbors of `row` at `ranks`, from 1, ignoring its duplicates.
    fn find_distances<const N: usize>(&self, row: usize, ranks: [usize; N]) -> [f32; N] {
        let mut reduced = self.distances.row(row).to_vec();
        reduced.extend((row + 1..self.radii.len()).map(|other| self.distances.row(other)[row]));
        reduced.retain(|&distance| distance > 0.0);
        ranks.map(|rank| match rank.min(reduced.len()).checked_sub(1) {
            Some(index) => *reduced.select_nth_unstable_by(index, f32::total_cmp).1,
            None => 0.0,
        })
    }
}
