//! Gathers feature columns into row-major batches for the engine.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::ArrayRef;
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, Fields};
use isofold_engine::{
    CellCounts, Error as EngineError, Feature, Imputer, MAX_FEATURES, Method, Metric, RowBuffer,
};

use super::batch::FeatureBatch;
use super::catalog::ColumnCatalog;
use super::convert::{Converter, FeatureValue};
use super::encode::{CellEncoder, EncodedColumn};
use super::interleave::interleave_features;
use super::leaf::get_nested_field;
use super::sparse::{CsrBuilder, Entry, estimate_entry_count, merge_entries};
use crate::buffer_pool::BufferPool;
use crate::error::{CellError, Error, FileError, Result};
use crate::options::Missing;
use crate::read::VERBATIM_KEY;
use crate::schema::types;

/// Which rows are valid, and whether the others are errors or skipped.
#[derive(Clone, Copy)]
pub(crate) struct MissingPolicy {
    missing: Missing,
    /// It decides whether a row of zeros, or a constant one, is a missing value.
    metric: Metric,
    is_matrix: bool,
    /// Whether a null is an unknown distance, which the engine represents as infinity.
    allows_unknown: bool,
}

impl MissingPolicy {
    pub fn new(missing: Missing, method: Method, metric: Metric) -> Self {
        let is_matrix = metric == Metric::Precomputed;
        Self { missing, metric, is_matrix, allows_unknown: is_matrix && method == Method::Mds }
    }
}

struct FeatureLocation {
    name: String,
    /// An index into [`FeatureExtractor::fields`].
    field_index: usize,
    path: Vec<String>,
    length: usize,
    /// `None` for numbers and vectors.
    encoder: Option<CellEncoder>,
    /// Whether any row that was given to the imputer had a value.
    has_value: AtomicBool,
}

/// Converts the decoded feature columns of a batch to rows.
pub(crate) struct FeatureExtractor {
    /// The top-level columns that hold the features.
    pub fields: Fields,
    pub feature_count: usize,
    /// The typical number of entries in a row, if the rows are sparse.
    mean_entry_count: Option<usize>,
    /// The bytes that readers of those columns buffer.
    pub reader_bytes: u64,
    /// Without one, [`Missing::Impute`] keeps every row, with NaN in each missing cell.
    pub imputer: Option<Imputer>,
    /// Whether an infinity is a valid value.
    pub keeps_infinity: bool,
    pub buffer_pool: BufferPool,
    counts: Mutex<CellCounts>,
    locations: Vec<FeatureLocation>,
    is_f32: bool,
    policy: MissingPolicy,
}

impl FeatureExtractor {
    /// # Errors
    ///
    /// If there are too many `features`, or one is absent or cannot be converted.
    pub fn new(
        catalog: &ColumnCatalog,
        features: &[Feature],
        policy: MissingPolicy,
    ) -> Result<Self> {
        let (mut fields, mut locations, mut field_indices) =
            (Vec::new(), Vec::new(), HashMap::new());
        let (mut is_f32, mut reader_bytes) = (true, 0);
        let feature_count = Feature::count_values(features);
        if feature_count > MAX_FEATURES {
            return Err(EngineError::TooManyFeatures { actual: feature_count }.into());
        }
        // An imputer takes dense rows.
        let may_be_sparse =
            policy.metric.keeps_sparse_rows(feature_count) && policy.missing != Missing::Impute;
        let (mut is_sparse, mut entry_count) = (false, 0);
        for Feature { name, length, encoding } in features {
            let leaf = catalog.find_leaf(name).ok_or_else(|| Error::NoFeature {
                path: catalog.source.first_path(),
                name: name.clone(),
                available: catalog.list_names(),
            })?;
            catalog.check_convertible(leaf, encoding)?;
            let column = catalog.column(leaf);
            let field_index = *field_indices.entry(leaf.column_index).or_insert_with(|| {
                // Cells of text are parsed as the feature needs, whatever the other cells hold.
                let is_list = column.text.is_some() && length.is_some();
                let list_type = DataType::new_list(DataType::Float64, true);
                fields.push(if column.text.is_some() && !encoding.is_numeric() {
                    column.field.clone().with_metadata([(VERBATIM_KEY, "")])
                } else if is_list {
                    column.field.clone().with_data_type(list_type)
                } else {
                    column.field.clone()
                });
                reader_bytes += column.reader_bytes;
                fields.len() - 1
            });
            let sparse_count = may_be_sparse.then(|| estimate_entry_count(catalog, leaf));
            let sparse_count = sparse_count.transpose()?.flatten();
            // Expanding a later sparse row of a graph would turn unknown distances into zeros.
            is_sparse |= sparse_count.is_some()
                || (policy.is_matrix && types::is_spark_vector(&leaf.data_type));
            entry_count += sparse_count.unwrap_or(length.unwrap_or(1));
            let encoder = CellEncoder::new(encoding, column.text.is_some());
            is_f32 &= matches!(encoder, Some(CellEncoder::Categories { .. }))
                || types::fits_f32(&leaf.data_type);
            locations.push(FeatureLocation {
                name: name.clone(),
                field_index,
                path: leaf.path.clone(),
                length: length.unwrap_or(1),
                encoder,
                has_value: AtomicBool::new(false),
            });
        }
        Ok(Self {
            fields: fields.into(),
            feature_count,
            mean_entry_count: is_sparse.then_some(entry_count),
            reader_bytes,
            imputer: None,
            keeps_infinity: false,
            buffer_pool: BufferPool::default(),
            counts: Mutex::default(),
            locations,
            is_f32,
            policy,
        })
    }

    /// The cells that all calls of [`Self::extract`] have imputed or not recognized.
    pub fn get_counts(&self) -> CellCounts {
        self.counts.lock().expect("no lock holder panics").clone()
    }

    /// The features that were imputed in every row that [`Self::extract`] has converted.
    pub fn list_empty_features(&self) -> Vec<&str> {
        let locations = self.imputer.iter().flat_map(|_| &self.locations);
        let empty = locations.filter(|location| !location.has_value.load(Ordering::Relaxed));
        empty.map(|location| location.name.as_str()).collect()
    }

    pub fn is_sparse(&self) -> bool {
        self.mean_entry_count.is_some()
    }

    /// The bytes in a row of a [`FeatureBatch`].
    pub fn row_bytes(&self) -> usize {
        match self.mean_entry_count {
            Some(count) => count * size_of::<Entry>(),
            None => {
                self.feature_count * if self.is_f32 { size_of::<f32>() } else { size_of::<f64>() }
            }
        }
    }

    /// The size of a row in `f32` values, which sets the number of rows in a batch.
    pub fn row_len(&self) -> usize {
        self.mean_entry_count.map_or(self.feature_count, |_| self.row_bytes() / size_of::<f32>())
    }

    /// `columns` has an array for each of [`Self::fields`].
    ///
    /// # Errors
    ///
    /// If a cell cannot be converted, or a row is invalid and the policy does not skip it.
    pub fn extract(
        &self,
        columns: &[ArrayRef],
        row_count: usize,
    ) -> Result<FeatureBatch, FileError> {
        if self.is_sparse() {
            return self.extract_sparse(columns, row_count);
        }
        let feature_count = self.feature_count.max(1);
        let (values, validity) = if self.is_f32 {
            let (values, validity) = self.filter_rows(self.gather_rows(columns, row_count)?)?;
            (RowBuffer::from_f32(values, feature_count), validity)
        } else {
            let (values, validity) = self.filter_rows(self.gather_rows(columns, row_count)?)?;
            (RowBuffer::from_f64(values, feature_count), validity)
        };
        let values = self.impute_rows(values.expect("the values form whole rows"))?;
        Ok(FeatureBatch { values, validity })
    }

    fn impute_rows(&self, values: RowBuffer) -> Result<RowBuffer, FileError> {
        let (Some(imputer), rows) = (&self.imputer, values.rows()) else { return Ok(values) };
        let (mut missing_count, mut start) = (0, 0);
        for location in &self.locations {
            // A category is one cell, whatever its number of values.
            let columns =
                start..start + if location.encoder.is_some() { 1 } else { location.length };
            let count_missing =
                |row| columns.clone().filter(|&column| rows.get(row, column).is_nan()).count();
            let count: usize = (0..rows.len()).map(count_missing).sum();
            location.has_value.fetch_or(count < rows.len() * columns.len(), Ordering::Relaxed);
            missing_count += count as u64;
            start += location.length;
        }
        if missing_count == 0 {
            return Ok(values);
        }
        self.counts.lock().expect("no lock holder panics").imputed += missing_count;
        imputer.impute(rows).map_err(|error| FileError::Content(error.to_string()))
    }

    fn extract_sparse(
        &self,
        columns: &[ArrayRef],
        row_count: usize,
    ) -> Result<FeatureBatch, FileError> {
        let entries = self.gather_entries(columns)?;
        let (mut builder, mut validity, mut values) = (CsrBuilder::new(), Vec::new(), Vec::new());
        let mut remaining = &entries[..];
        for row in 0..row_count {
            let entries;
            (entries, remaining) = remaining.split_at(remaining.partition_point(|x| x.row == row));
            values.clear();
            values.extend(entries.iter().map(|entry| entry.value));
            let get_column = |index: usize| entries.get(index).map_or(0, |x| x.column as usize);
            validity.push(self.check_row(row, &values, get_column)?);
            if validity[row] {
                builder.push_row(entries);
            }
        }
        let values = builder.finish(self.feature_count);
        let values = values.map_err(|error| FileError::Content(error.to_string()))?;
        Ok(FeatureBatch { values, validity: to_null_buffer(validity) })
    }

    /// Returns the stored cells of all rows, sorted. A null vector is one NaN.
    fn gather_entries(&self, columns: &[ArrayRef]) -> Result<Vec<Entry>, FileError> {
        let (mut entries, mut first_column) = (Vec::new(), 0);
        let absent_value = self.policy.metric.absent_value();
        for location in &self.locations {
            let mut push = |row, column: usize, value| {
                if value != absent_value {
                    entries.push(Entry { row, column: (first_column + column) as u32, value });
                }
            };
            let (array, parent_nulls) =
                get_nested_field(&columns[location.field_index], &location.path)?;
            if types::is_spark_vector(array.data_type()) {
                let converter = Converter {
                    name: &location.name,
                    fill_value: f64::NAN,
                    pool: &self.buffer_pool,
                };
                converter.visit_spark_entries(&array, location.length, &mut push)?;
                if let Some(nulls) = NullBuffer::union(parent_nulls.as_ref(), array.nulls()) {
                    (!nulls.inner()).set_indices().for_each(|row| push(row, 0, f64::NAN));
                }
            } else {
                for (index, &value) in self.convert_feature(location, columns)?.iter().enumerate() {
                    push(index / location.length, index % location.length, value);
                }
            }
            first_column += location.length;
        }
        merge_entries(&mut entries);
        Ok(entries)
    }

    /// Returns values of shape (row_count, location.length).
    fn convert_feature<T: FeatureValue>(
        &self,
        location: &FeatureLocation,
        columns: &[ArrayRef],
    ) -> Result<ScalarBuffer<T>, FileError> {
        let fill_value = if self.policy.allows_unknown { T::infinity() } else { T::nan() };
        let (array, parent_nulls) =
            get_nested_field(&columns[location.field_index], &location.path)?;
        if let Some(encoder) = &location.encoder {
            let EncodedColumn { values, unseen_count } =
                encoder.encode(&array, parent_nulls.as_ref(), &location.name)?;
            if unseen_count > 0 {
                let mut counts = self.counts.lock().expect("no lock holder panics");
                *counts.unseen_categories.entry(location.name.clone()).or_default() += unseen_count;
            }
            return Ok(values.into());
        }
        Converter { name: &location.name, fill_value, pool: &self.buffer_pool }.convert_rows(
            &array,
            parent_nulls.as_ref(),
            location.length,
        )
    }

    /// Returns values of shape (row_count, feature_count).
    fn gather_rows<T: FeatureValue>(
        &self,
        columns: &[ArrayRef],
        row_count: usize,
    ) -> Result<ScalarBuffer<T>, FileError> {
        let convert = |location| self.convert_feature(location, columns);
        let mut features: Vec<_> = self
            .locations
            .iter()
            .map(convert)
            .collect::<Result<Vec<ScalarBuffer<T>>, FileError>>()?;
        if features.len() <= 1 {
            return Ok(features.pop().unwrap_or_else(|| Vec::new().into()));
        }
        let lengths = self.locations.iter().map(|location| location.length);
        let features: Vec<_> = features.iter().map(|values| &values[..]).zip(lengths).collect();
        let mut values = self.buffer_pool.allocate(row_count * self.feature_count);
        interleave_features(&features, row_count, &mut values);
        Ok(self.buffer_pool.share(values))
    }

    /// Rejects or drops the invalid rows, and returns the validity of each if any was dropped.
    fn filter_rows<T: FeatureValue>(
        &self,
        values: ScalarBuffer<T>,
    ) -> Result<(ScalarBuffer<T>, Option<NullBuffer>), FileError> {
        let rows = || values.chunks_exact(self.feature_count.max(1));
        // Without an early exit, this compiles to vector instructions.
        let all_finite = values.iter().fold(true, |all, value| all & value.is_finite());
        if all_finite
            && !(self.policy.metric.is_angular() && rows().any(|row| self.is_undefined(row)))
        {
            return Ok((values, None));
        }
        let (mut valid_values, mut validity) = (Vec::with_capacity(values.len()), Vec::new());
        for (index, row) in rows().enumerate() {
            validity.push(self.check_row(index, row, |column| column)?);
            if validity[index] {
                valid_values.extend_from_slice(row);
            }
        }
        Ok((valid_values.into(), to_null_buffer(validity)))
    }

    /// Whether the row at `index` is kept. `get_column` maps an index into its stored `values`.
    fn check_row<T: FeatureValue>(
        &self,
        index: usize,
        values: &[T],
        get_column: impl Fn(usize) -> usize,
    ) -> Result<bool, FileError> {
        match self.find_invalid_cell(values) {
            None => Ok(true),
            Some(_) if self.policy.missing == Missing::Skip => Ok(false),
            // Such a row has nothing to estimate from.
            Some((_, CellError::Missing | CellError::Zero | CellError::Constant))
                if self.policy.missing == Missing::Impute =>
            {
                Ok(false)
            }
            Some((value_index, cause)) => {
                let name = self.get_cell_name(get_column(value_index), &cause);
                Err(FileError::cell(index, &name, cause))
            }
        }
    }

    fn is_undefined<T: FeatureValue>(&self, stored_values: &[T]) -> bool {
        let values = stored_values.iter().map(|value| value.to_f64().unwrap_or(f64::NAN));
        self.policy.metric.is_undefined_for(values, self.feature_count)
    }

    fn find_invalid_cell<T: FeatureValue>(&self, row: &[T]) -> Option<(usize, CellError)> {
        let is_empty =
            |value: &T| value.is_nan() || (self.policy.metric.is_angular() && value.is_zero());
        let is_imputable = self.policy.missing == Missing::Impute
            && (self.imputer.is_none() || !row.iter().all(is_empty));
        let is_unknown = |value: T| {
            (self.policy.allows_unknown && value == T::infinity())
                || (is_imputable && value.is_nan())
                || (self.keeps_infinity && value.is_infinite())
        };
        match row.iter().position(|&value| !value.is_finite() && !is_unknown(value)) {
            Some(value_index) if self.policy.is_matrix => Some((value_index, CellError::Unknown)),
            Some(value_index) if row[value_index].is_nan() => {
                Some((value_index, CellError::Missing))
            }
            Some(value_index) => Some((value_index, CellError::Infinite)),
            None => self.is_undefined(row).then_some(match self.policy.metric {
                Metric::Correlation => (0, CellError::Constant),
                _ => (0, CellError::Zero),
            }),
        }
    }

    /// Returns the name of the value at `value_index` in a row, such as `x` or `pixels[12]`.
    pub fn get_cell_name(&self, mut value_index: usize, cause: &CellError) -> String {
        for FeatureLocation { name, length, .. } in &self.locations {
            if value_index < *length {
                let is_whole = *length == 1
                    || matches!(cause, CellError::Zero | CellError::Constant)
                    || (value_index == 0 && *cause == CellError::Missing);
                return if is_whole { name.clone() } else { format!("{name}[{value_index}]") };
            }
            value_index -= length;
        }
        String::new()
    }
}

fn to_null_buffer(validity: Vec<bool>) -> Option<NullBuffer> {
    Some(NullBuffer::from(validity)).filter(|validity| validity.null_count() > 0)
}
