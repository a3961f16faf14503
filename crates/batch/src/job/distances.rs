//! Jobs over a square matrix of precomputed distances.

use std::collections::HashMap;

use arrow_cast::display::array_value_to_string;
use isofold_engine::{Feature, Method, Metric};

use super::definition::Job;
use super::matrix::DistanceMatrix;
use crate::budget::PrefetchConfig;
use crate::error::{Error, Result};
use crate::features::{self, ColumnCatalog, MissingPolicy, Selection};
use crate::options::{Missing, Options};
use crate::scan::plan::PassthroughMode;
use crate::scan::prefetch::scan_files;
use crate::source::Source;

/// A smaller table of features can be symmetric by chance.
const MIN_MATRIX_SIDE: usize = 3;
/// The asymmetry, as a fraction of the largest distance, that printing a few digits can cause.
const MATRIX_TOLERANCE: f64 = 1e-4;

impl<'a> Job<'a> {
    /// Selects the columns of a square distance matrix, in the order of its rows' labels.
    ///
    /// # Errors
    ///
    /// As [`Job::new`], or if the labels cannot be read.
    pub fn of_distances(source: &'a Source, options: &Options) -> Result<Self> {
        let catalog = ColumnCatalog::new(source);
        let Selection { mut features, omitted } =
            features::select_matrix_features(&catalog, &options.exclude_annotations()?)?;
        order_by_labels(source, &mut features, options)?;
        Ok(Self { omitted, ..Self::build(catalog, features, options)? })
    }

    /// [`Job::of_distances`] if `metric` is precomputed, and otherwise [`Job::new`].
    ///
    /// # Errors
    ///
    /// As those functions.
    pub fn for_metric(source: &'a Source, metric: Metric, options: &Options) -> Result<Self> {
        match metric {
            Metric::Precomputed => Self::of_distances(source, options),
            _ => Self::new(source, options),
        }
    }

    /// Checks that the default features are not a distance matrix. Named features always pass.
    ///
    /// # Errors
    ///
    /// [`Error::DistanceMatrix`] if the table is square and symmetric with a zero diagonal, or is
    /// one triangle of such a table.
    pub fn check_not_distance_matrix(&self) -> Result<()> {
        let side = self.source().row_count().unwrap_or(0) as usize;
        // Labels and names such as `class` make the default features differ from the matrix.
        let max_column_count = Feature::count_values(&self.features) + self.omitted.len() + 1;
        if !self.is_inferred || !(MIN_MATRIX_SIDE..=max_column_count).contains(&side) {
            return Ok(());
        }
        // A table that cannot be read as a matrix is none.
        match self.is_distance_matrix(side) {
            Ok(true) => Err(Error::DistanceMatrix { path: self.source().first_path() }),
            _ => Ok(()),
        }
    }

    fn is_distance_matrix(&self, side: usize) -> Result<bool> {
        let options = Options { keep: Some(Vec::new()), ..self.options.clone() };
        let job = Job::of_distances(self.source(), &options)?;
        let matrix_bytes = (side as u64).pow(2) * size_of::<f64>() as u64;
        if Feature::count_values(&job.features) != side || matrix_bytes > options.memory {
            return Ok(false);
        }
        let policy = MissingPolicy::new(Missing::Error, Method::Mds, Metric::Precomputed);
        let plan = job.plan_scan(&job.features, policy, PassthroughMode::Omit)?;
        // A sparse symmetric matrix is as likely to be an adjacency matrix, whose rows are features.
        if plan.extractor.is_sparse() {
            return Ok(false);
        }
        let config = PrefetchConfig::new(&plan.sizes, 0).with_small_groups();
        let mut matrix = DistanceMatrix::new(side);
        scan_files(&plan, &plan.list_files(), config, |chunk_group| {
            chunk_group.iter().for_each(|chunk| matrix.push(chunk.features.rows()));
            Ok(())
        })?;
        matrix.complete()?;
        let rows = matrix.rows()?;
        let distances = || (0..side * side).map(|index| rows.get(index / side, index % side));
        let max_distance = distances().filter(|value| value.is_finite()).fold(0.0, f64::max);
        let tolerance = MATRIX_TOLERANCE * max_distance;
        let is_valid_cell = |(index, actual): (usize, f64)| {
            let (row, column) = (index / side, index % side);
            let expected = if row == column { 0.0 } else { rows.get(column, row) };
            actual >= -tolerance && (actual == expected || (actual - expected).abs() <= tolerance)
        };
        Ok(max_distance > 0.0 && distances().enumerate().all(is_valid_cell))
    }
}

/// If another column labels the rows with the names of `features`, sorts `features` in its order.
fn order_by_labels(source: &Source, features: &mut [Feature], options: &Options) -> Result<()> {
    if source.row_count() != Some(features.len() as u64) {
        return Ok(());
    }
    let job = Job::with_features(source, features, &Options { keep: None, ..options.clone() });
    let Ok(job) = job else { return Ok(()) };
    let mut label_columns = vec![Vec::new(); job.passthrough.len()];
    Job { features: Vec::new(), ..job }.scan(Metric::default(), |chunk| {
        for (labels, column) in label_columns.iter_mut().zip(chunk.passthrough.columns()) {
            labels.extend(
                (0..column.len()).map(|row| array_value_to_string(column, row).unwrap_or_default()),
            );
        }
        Ok(())
    })?;
    let row_indices = (label_columns.iter())
        .map(|labels| labels.iter().zip(0..).collect::<HashMap<_, usize>>())
        .find(|indices| features.iter().all(|feature| indices.contains_key(&feature.name)));
    if let Some(row_indices) = row_indices {
        features.sort_by_key(|feature| row_indices[&feature.name]);
    }
    Ok(())
}
