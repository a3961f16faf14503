//! The sample: the rows whose pairwise distances are computed.

use super::condensed::CondensedDistances;
use super::cover::Cover;
use super::params::MapperParams;
use super::scan::with_selected_rows;
use crate::data::Matrix;
use crate::data::RowSource;
use crate::data::{Rows, validate};
use crate::distances::DistanceSource;
use crate::error::{Error, Result};
use crate::preprocess::Scaler;
use crate::progress::ProgressTracker;
use crate::progress::Stage;
use crate::random;

/// A quarter of the sample is divided equally among the bins, so that sparse bins keep their shape.
const STRATIFIED_DIVISOR: usize = 4;

/// Scaled rows and the distances between them.
pub struct Sample {
    /// Indices into the input, ascending.
    pub row_indices: Vec<u32>,
    pub points: Matrix<f32>,
    pub scaler: Scaler,
    pub distances: CondensedDistances,
}

impl Sample {
    pub fn distance_source(&self) -> DistanceSource<'_, f32> {
        DistanceSource::new(&self.points, self.scaler.metric)
    }

    pub fn load(
        source: &dyn RowSource,
        row_indices: Vec<u32>,
        params: &MapperParams,
        progress: &ProgressTracker,
    ) -> Result<Self> {
        progress.begin(Stage::Neighbors, Some(row_indices.len()));
        let (points, scaler) = with_selected_rows(source, &row_indices, |rows, selected| {
            if !params.metric.has_features() {
                validate::check_distance_matrix(rows)?;
                check_all_known(rows)?;
            }
            let scaler = Scaler::fit(&params.to_embedding_params(), rows, selected);
            Ok((scaler.scale_rows(rows, selected)?, scaler))
        })?;
        let distances = match DistanceSource::new(&points, params.metric) {
            DistanceSource::Precomputed(matrix) => CondensedDistances::from_square(matrix)?,
            _ => CondensedDistances::compute(&points, params.metric, progress)?,
        };
        Ok(Self { row_indices, points, scaler, distances })
    }
}

fn check_all_known(rows: Rows) -> Result<()> {
    let mut pairs = (0..rows.len()).flat_map(|row| (0..row).map(move |column| (row, column)));
    pairs.find(|&(row, column)| rows.find_stored(row, column).is_none_or(f64::is_infinite)).map_or(
        Ok(()),
        |(row, column)| {
            Err(Error::Distance {
                row,
                column,
                reason: "is unknown, and a graph needs them all".into(),
            })
        },
    )
}

/// Draws `sample_count` of `row_count` indices uniformly, and sorts them.
pub fn draw_uniform(row_count: usize, sample_count: usize, seed: u64) -> Vec<u32> {
    let mut selected = random::sample_indices(row_count, sample_count, seed, "mapper");
    selected.sort_unstable();
    selected
}

/// Draws `sample_count` of `row_count` indices, an equal quota per bin and the rest uniformly,
/// and sorts them.
pub fn draw_stratified(
    cover: &Cover,
    row_count: usize,
    sample_count: usize,
    seed: u64,
) -> Vec<u32> {
    let quota = sample_count / STRATIFIED_DIVISOR / cover.len();
    let (mut bin_sizes, mut remaining_count) = (vec![0; cover.len()], sample_count);
    let (mut selected, mut fallback_rows) =
        (Vec::with_capacity(sample_count), Vec::with_capacity(sample_count));
    for row in random::sample_indices(row_count, row_count, seed, "mapper") {
        if remaining_count > 0 && cover.find_bins(row as usize).any(|bin| bin_sizes[bin] < quota) {
            cover.find_bins(row as usize).for_each(|bin| bin_sizes[bin] += 1);
            selected.push(row);
            remaining_count -= 1;
        } else if fallback_rows.len() < sample_count {
            fallback_rows.push(row);
        }
    }
    selected.extend(&fallback_rows[..remaining_count]);
    selected.sort_unstable();
    selected
}
