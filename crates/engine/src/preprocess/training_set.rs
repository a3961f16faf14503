//! The scaled rows that a model was fitted to, indexed by value.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use xxhash_rust::xxh3::xxh3_64;

use super::rounding::RowGrid;
use super::scaler::MAX_SCALED_VALUE;
use crate::data::Matrix;
use crate::data::matrix::as_entries;
use crate::error::Result;
use crate::metric::Metric;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::Scalar;

/// A query that equals a training row gets that row's coordinates, with no search.
pub struct TrainingSet<T> {
    /// Shape `(sample_count, feature_count)`.
    pub points: Matrix<T>,
    /// For each row, the index of the first row that equals it.
    pub first_duplicates: Vec<u32>,
    indices_by_hash: HashTable<u32>,
    /// The grid that the rows are rounded to, as queries must then be.
    pub grid: Option<RowGrid>,
}

fn hash_row<T: Scalar>(row: &[T]) -> u64 {
    xxh3_64(bytemuck::cast_slice(row))
}

impl<T: Scalar> TrainingSet<T> {
    pub fn new(points: Matrix<T>) -> Self {
        let hashes = points.map_rows(hash_row);
        let mut indices_by_hash = HashTable::with_capacity(points.len());
        let first_duplicates = (0..).zip(&hashes).map(|(index, &hash)| {
            let is_equal = |&other: &u32| points.row(other) == points.row(index);
            match indices_by_hash.entry(hash, is_equal, |&other| hashes[other as usize]) {
                Entry::Occupied(first) => *first.get(),
                Entry::Vacant(entry) => *entry.insert(index).get(),
            }
        });
        Self { first_duplicates: first_duplicates.collect(), points, indices_by_hash, grid: None }
    }

    /// Rounds the rows, if [`RowGrid::select`] finds a grid for them.
    pub fn try_round(mut self) -> Self {
        let Some(grid) = RowGrid::select(&self.points) else { return self };
        grid.round(&mut self.points);
        Self { grid: Some(grid), ..Self::new(self.points) }
    }

    pub fn select_rows(&self, row_indices: &[u32]) -> Result<Self> {
        Ok(Self { grid: self.grid.clone(), ..Self::new(self.points.select_rows(row_indices)?) })
    }

    /// Includes the 16-bit copy that is saved or was loaded.
    pub fn memory_bytes(&self) -> usize {
        let level_bytes = self.grid.as_ref().map_or(0, |_| size_of::<i16>());
        // The duplicate lookup takes about 20 bytes for each row.
        self.points.values().len() * (size_of::<T>() + level_bytes) + 20 * self.points.len()
    }

    /// The index of the first row that equals `query`.
    pub fn find_equal_row(&self, query: &[T]) -> Option<u32> {
        self.indices_by_hash
            .find(hash_row(query), |&index| self.points.row(index) == query)
            .copied()
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        if let Some(grid) = &self.grid {
            writer.write_levels(tag::TRAINING_ROWS, grid.to_levels(&self.points));
            return writer.write(tag::ROW_STEP, &grid.steps);
        }
        writer.write(tag::TRAINING_ROWS, self.points.values());
        if self.points.is_sparse() {
            let offsets: Vec<_> = self.points.offsets().iter().map(|&x| x as f64).collect();
            writer.write_scalars(tag::ROW_OFFSETS, &offsets);
        }
    }

    pub fn read_sections(
        reader: &SectionReader,
        metric: Metric,
        feature_count: usize,
    ) -> Result<Self> {
        if !reader.has(tag::ROW_STEP) {
            return read_rows(reader, metric, feature_count).map(Self::new);
        }
        let max_step = MAX_SCALED_VALUE / f64::from(1 << 14);
        let is_valid =
            |step: &f64| *step <= max_step && step.log2().round().exp2() == *step && *step > 0.0;
        let steps = reader.read_checked(tag::ROW_STEP, |steps: &[f64]| {
            steps.len() == feature_count
                && steps.iter().all(is_valid)
                && metric.has_features()
                && !reader.has(tag::ROW_OFFSETS)
        })?;
        let levels = reader.read_checked(tag::TRAINING_ROWS, |levels: &[i16]| {
            levels.len().is_multiple_of(feature_count)
        })?;
        let points = Matrix::from_fn(levels.len() / feature_count, feature_count, |index, row| {
            for ((slot, &level), step) in
                row.iter_mut().zip(&levels[index * feature_count..]).zip(steps)
            {
                *slot = T::from_f64(f64::from(level) * step);
            }
        })?;
        Ok(Self { grid: Some(RowGrid { steps: steps.to_vec() }), ..Self::new(points) })
    }
}

fn read_rows<T: Scalar>(
    reader: &SectionReader,
    metric: Metric,
    feature_count: usize,
) -> Result<Matrix<T>> {
    let is_square = !metric.has_features();
    let values = reader.read_checked(tag::TRAINING_ROWS, |values: &[T]| {
        let is_valid = |value: T| {
            value.abs() <= T::from_f64(MAX_SCALED_VALUE) || is_square & (value == T::infinity())
        };
        values.iter().fold(true, |all, &value| all & is_valid(value))
    })?;
    let points = match reader.has(tag::ROW_OFFSETS) {
        true => read_sparse_rows(reader, values, feature_count)?,
        false => Matrix::new(reader.share(values), feature_count),
    };
    let is_valid = (points.is_sparse() || values.len().is_multiple_of(feature_count))
        && (!is_square || points.len() == feature_count);
    require_section(tag::TRAINING_ROWS, is_valid.then_some(points))
}

fn read_sparse_rows<T: Scalar>(
    reader: &SectionReader,
    values: &[T],
    width: usize,
) -> Result<Matrix<T>> {
    let offsets = reader.read_checked(tag::ROW_OFFSETS, |offsets: &[f64]| {
        offsets.first() == Some(&0.0)
            && offsets.last() == Some(&(values.len() as f64))
            && offsets.is_sorted()
            && offsets.iter().all(|offset| offset % 2.0 == 0.0)
    })?;
    let offsets = offsets.iter().map(|&offset| offset as usize).collect();
    let points = Matrix::new_sparse(reader.share(values), offsets, width);
    let is_valid_row = |row: &[T]| {
        let columns = || as_entries(row).iter().map(|[column, _]| column.as_f64());
        columns().is_sorted_by(|a, b| a < b)
            && columns().all(|column| column == f64::from(column as u32) && column < width as f64)
    };
    let is_valid = !points.map_rows(is_valid_row).contains(&false);
    require_section(tag::TRAINING_ROWS, is_valid.then_some(points))
}
