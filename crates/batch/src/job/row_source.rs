//! Input files as a [`RowSource`], which Mapper scans several times.

use isofold_engine::mapper::{Lens, MapperParams, RowSource};
use isofold_engine::{
    Error as EngineError, Feature, Metric, Monitor, Params, RowBuffer, Rows, Stage,
};

use crate::error::{Error, Result};
use crate::options::{Missing, Options};
use crate::source::Source;
use crate::{Chunk, Job};

/// The features are buffered if they take at most this fraction of the memory budget.
const BUFFER_BUDGET_DIVISOR: u64 = 4;

/// The rows of a [`Job`] that have all their features and lens values.
pub struct FileRowSource<'a> {
    job: &'a Job<'a>,
    metric: Metric,
    /// Whether each input row is included.
    validity: Vec<bool>,
    valid_count: usize,
    /// The entries of the included rows, if they are sparse.
    entry_count: Option<usize>,
    /// The features of the included rows, if they fit in memory.
    buffer: Option<RowBuffer>,
}

impl<'a> FileRowSource<'a> {
    /// Scans `job`, a job over `source`, to validate and count its rows. Also returns the values
    /// of each [`Lens::Column`] of `params` in the included rows. `read_lens` may supply those of
    /// every input row, with NaN for a row to skip; otherwise the column is read as numbers.
    ///
    /// # Errors
    ///
    /// If a lens column is absent or is not one number per row, a cell is invalid, one feature
    /// dominates the variance without `params.standardize`, or a file cannot be read.
    pub fn read(
        source: &Source,
        job: &'a Job<'a>,
        params: &MapperParams,
        read_lens: &dyn Fn(&str) -> Option<Result<Vec<f64>>>,
        monitor: &dyn Monitor,
    ) -> Result<(Self, Vec<Vec<f64>>)> {
        let lenses = params.lenses.iter().filter_map(|lens| match lens {
            Lens::Column(name) => {
                read_lens(name).or_else(|| Some(read_lens_column(source, name, &job.options)))
            }
            _ => None,
        });
        let mut lenses = lenses.collect::<Result<Vec<_>>>()?;
        let row_count = source.row_count().unwrap_or_default() as usize;
        let validity =
            (0..row_count).map(|row| lenses.iter().all(|values| !values[row].is_nan())).collect();
        let mut this = Self {
            job,
            metric: params.metric,
            validity,
            valid_count: 0,
            entry_count: None,
            buffer: None,
        };

        let buffer_bytes = (row_count * this.feature_count() * size_of::<f64>()) as u64;
        let mut buffer = (buffer_bytes <= job.options.memory / BUFFER_BUDGET_DIVISOR)
            .then(|| RowBuffer::with_capacity(this.feature_count(), row_count));
        let MapperParams { metric, standardize, seed, .. } = *params;
        job.prepare_scan_imputer(
            Params { metric, standardize, seed, ..Params::default() },
            monitor,
        )?;
        let mut variance_check = job.variance_check();
        let mut entry_count = None;
        let mut feature_validity = Vec::with_capacity(row_count);
        monitor.begin(Stage::Sample, source.row_count());
        this.scan_chunks(|chunk, rows| {
            feature_validity.extend(iterate_validity(chunk));
            variance_check.push(rows);
            if rows.is_sparse() {
                *entry_count.get_or_insert(0) += rows.count_entries();
            }
            if let Some(buffer) = &mut buffer {
                buffer.push(rows)?;
            }
            monitor.advance(chunk.passthrough.num_rows() as u64);
            Ok(())
        })?;
        if !params.standardize && params.metric.depends_on_variances() {
            variance_check.check()?;
        }
        for (is_valid, has_features) in this.validity.iter_mut().zip(feature_validity) {
            *is_valid &= has_features;
        }
        this.entry_count = entry_count;
        (this.valid_count, this.buffer) = (this.row_indices().count(), buffer);
        for values in &mut lenses {
            *values = this.row_indices().map(|row| values[row as usize]).collect();
        }
        Ok((this, lenses))
    }

    /// The input index of each included row, ascending.
    pub fn row_indices(&self) -> impl Iterator<Item = u64> {
        (0..).zip(&self.validity).filter_map(|(row, &is_valid)| is_valid.then_some(row))
    }

    /// The number of input rows that lack a feature or a lens value.
    pub fn skipped_count(&self) -> usize {
        self.validity.len() - self.valid_count
    }

    /// Calls `visit` with each chunk of the input, and the features of its included rows.
    fn scan_chunks(&self, mut visit: impl FnMut(&Chunk, Rows) -> Result<()> + Send) -> Result<()> {
        let mut validity = self.validity.iter();
        self.job.scan(self.metric, |chunk| {
            // `rows` already omits the rows that lack a feature.
            let rows = chunk.features.rows();
            let mask: Vec<_> = iterate_validity(&chunk)
                .zip(&mut validity)
                .filter_map(|(has_features, &is_valid)| has_features.then_some(is_valid))
                .collect();
            if mask.iter().all(|&is_valid| is_valid) {
                return visit(&chunk, rows);
            }
            let mut filtered = RowBuffer::with_capacity(rows.width(), rows.len());
            for row in (0..rows.len()).filter(|&row| mask[row]) {
                filtered.push(rows.slice(row..row + 1))?;
            }
            visit(&chunk, filtered.rows())
        })
    }
}

impl RowSource for FileRowSource<'_> {
    fn row_count(&self) -> usize {
        self.valid_count
    }

    fn feature_count(&self) -> usize {
        Feature::count_values(self.job.features())
    }

    fn mean_entry_count(&self) -> Option<usize> {
        Some(self.entry_count?.div_ceil(self.valid_count.max(1)))
    }

    fn in_memory(&self) -> Option<Rows<'_>> {
        self.buffer.as_ref().map(RowBuffer::rows)
    }

    fn scan(
        &self,
        visit: &mut (dyn FnMut(usize, Rows) -> Result<(), EngineError> + Send),
    ) -> Result<(), EngineError> {
        if let Some(rows) = self.in_memory() {
            return visit(0, rows);
        }
        let mut first_row = 0;
        let result = self.scan_chunks(|_, rows| {
            visit(first_row, rows)?;
            first_row += rows.len();
            Ok(())
        });
        result.map_err(|error| match error {
            Error::Engine(error) => error,
            other => EngineError::Source(other.into()),
        })
    }
}

/// Yields whether each row of `chunk` has all its features.
fn iterate_validity(chunk: &Chunk) -> impl Iterator<Item = bool> {
    let validity = chunk.features.validity();
    (0..chunk.passthrough.num_rows())
        .map(move |row| validity.is_none_or(|validity| validity.is_valid(row)))
}

/// Returns the column `name`, with NaN in each row that is skipped.
fn read_lens_column(source: &Source, name: &str, options: &Options) -> Result<Vec<f64>> {
    // A lens has no other cell to be estimated from.
    let missing = if options.missing == Missing::Impute { Missing::Skip } else { options.missing };
    let options =
        Options { features: vec![name.into()], exclude: Vec::new(), missing, ..options.clone() };
    let job = Job::of_numbers(source, &options)?;
    let value_count = Feature::count_values(job.features());
    if value_count != 1 {
        let message = format!("--lens {name} has {value_count} values per row; expected 1");
        return Err(Error::Usage(message));
    }
    let mut values = Vec::new();
    job.scan(Metric::default(), |chunk| {
        let rows = chunk.features.rows();
        let mut valid_values = (0..rows.len()).map(|row| rows.get(row, 0));
        let expanded = iterate_validity(&chunk)
            .map(|is_valid| is_valid.then(|| valid_values.next()).flatten().unwrap_or(f64::NAN));
        values.extend(expanded);
        Ok(())
    })?;
    Ok(values)
}
