//! The first pass over a table: its row count, and statistics of the selected columns.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};
use rayon::prelude::*;

use crate::column::{ValueKind, for_each_text, get_value_type};
use crate::error::Result;
use crate::source::ColumnSource;
use crate::time::{has_utc_offset, parse_time};

/// Outliers are left off an axis or a color bar if the full range is over this many times the range
/// of the other values, which would then be hard to tell apart.
pub const MAX_RANGE_RATIO: f64 = 4.0;

/// An integer column with at most this many distinct values is categorical.
const MAX_INTEGER_CATEGORIES: usize = 20;
/// Bounds the memory that a column of unique strings takes.
const MAX_COUNTED_TEXTS: usize = 1 << 16;
/// Enough values to estimate the 1st and 99th percentiles.
const MAX_SAMPLE_LEN: usize = 4096;
/// From this magnitude on, an `f64` cannot represent every integer.
const MIN_INEXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// Text with fewer rows per distinct value identifies rows instead of grouping them.
const MIN_ROWS_PER_CATEGORY: u64 = 2;

pub struct TableStats {
    pub row_count: u64,
    /// In schema order.
    pub columns: Vec<ColumnStats>,
}

pub struct ColumnStats {
    pub schema_index: usize,
    pub name: String,
    pub kind: ValueKind,
    /// The time zone, if the column holds zoned timestamps.
    pub zone: Option<String>,
    pub is_f32: bool,
    /// Whether a number or time must be shown as text, because an `f64` would change its digits.
    pub needs_text: bool,
    pub missing_count: u64,
    pub min: f64,
    pub max: f64,
    /// `None` unless the values are at most [`MAX_INTEGER_CATEGORIES`] distinct integers.
    pub integer_counts: Option<Vec<ValueCount>>,
    /// The row count of each distinct string. If there are over [`MAX_COUNTED_TEXTS`], it has at
    /// least those that occur in more than one row of that many.
    pub text_counts: HashMap<String, u64>,
    counting: TextCounting,
    /// Whether every string so far is a time.
    is_time_text: bool,
    /// Every `sample_stride`-th finite value; sorted once the scan is complete.
    pub sample: Vec<f64>,
    sample_stride: u64,
    values_until_sample: u64,
}

/// The stages of the Misra-Gries algorithm for frequent items.
#[derive(Clone, Copy, PartialEq)]
enum TextCounting {
    Complete,
    /// Counts have been decremented to admit new strings.
    Overflowed,
    /// A second scan counts the surviving strings exactly.
    Recounting,
}

#[derive(Clone, Copy)]
pub struct ValueCount {
    pub value: f64,
    pub row_count: u64,
}

impl TableStats {
    /// Scans the columns at `schema_indices`. Text that holds only ISO 8601 times is treated as
    /// times. Integers that an `f64` would round are treated as text, unless among `axis_indices`.
    pub fn compute(
        table: &dyn ColumnSource,
        mut schema_indices: Vec<usize>,
        axis_indices: &[usize],
    ) -> Result<Self> {
        schema_indices.sort_unstable();
        schema_indices.dedup();
        let schema = table.schema();
        let columns = schema_indices.iter().map(|&index| {
            let kind = ValueKind::from_column(&schema, index).unwrap_or(ValueKind::Text);
            ColumnStats::new(index, schema.field(index), kind)
        });
        let mut stats = Self::scan_columns(table, columns.collect())?;
        let rescans = stats.columns.iter_mut().filter_map(|column| {
            let index = column.schema_index;
            column.plan_rescan(schema.field(index), axis_indices.contains(&index))
        });
        let rescans: Vec<_> = rescans.collect();
        if !rescans.is_empty() {
            for column in Self::scan_columns(table, rescans)?.columns {
                let position = stats.find_column(column.schema_index).expect("it was scanned");
                stats.columns[position] = column;
            }
        }
        stats.columns.iter_mut().for_each(|column| column.sample.sort_by(f64::total_cmp));
        Ok(stats)
    }

    fn scan_columns(table: &dyn ColumnSource, columns: Vec<ColumnStats>) -> Result<Self> {
        let mut stats = Self { row_count: 0, columns };
        table.scan(&stats.schema_indices(), &mut |arrays| {
            stats.row_count += arrays[0].len() as u64;
            let columns = stats.columns.par_iter_mut().zip(arrays);
            columns.try_for_each(|(column, array)| column.add_array(array))
        })?;
        Ok(stats)
    }

    pub fn schema_indices(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.schema_index).collect()
    }

    /// Converts an index into the schema to an index into `columns`.
    pub fn find_column(&self, schema_index: usize) -> Option<usize> {
        self.columns.iter().position(|column| column.schema_index == schema_index)
    }
}

impl ColumnStats {
    fn new(schema_index: usize, field: &Field, kind: ValueKind) -> Self {
        let data_type = get_value_type(field.data_type());
        Self {
            schema_index,
            name: field.name().clone(),
            kind,
            zone: match data_type {
                DataType::Timestamp(_, zone) => zone.as_deref().map(String::from),
                _ => None,
            },
            is_f32: matches!(data_type, DataType::Float16 | DataType::Float32),
            needs_text: data_type.is_decimal()
                || (kind == ValueKind::Time && data_type.is_string()),
            counting: TextCounting::Complete,
            is_time_text: kind == ValueKind::Text && data_type.is_string(),
            missing_count: 0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            integer_counts: (kind == ValueKind::Number).then(Vec::new),
            text_counts: HashMap::new(),
            sample: Vec::new(),
            sample_stride: 1,
            values_until_sample: 0,
        }
    }

    /// Returns empty statistics for a second scan, if the first showed that one is needed.
    fn plan_rescan(&mut self, field: &Field, is_axis: bool) -> Option<Self> {
        let create = |kind| Self::new(self.schema_index, field, kind);
        let is_integer = get_value_type(field.data_type()).is_integer();
        if is_integer && self.max.max(-self.min) >= MIN_INEXACT_INTEGER {
            let as_text = (!is_axis).then(|| create(ValueKind::Text));
            (self.needs_text, self.integer_counts) = (true, None);
            return as_text;
        }
        if self.is_time_text && self.min <= self.max {
            return Some(Self { zone: self.zone.clone(), ..create(ValueKind::Time) });
        }
        (self.counting == TextCounting::Overflowed).then(|| Self {
            text_counts: self.text_counts.keys().map(|text| (text.clone(), 0)).collect(),
            counting: TextCounting::Recounting,
            is_time_text: false,
            ..create(ValueKind::Text)
        })
    }

    /// The name, marked if the values are zoned times, since ticks are in UTC.
    pub fn format_title(&self) -> String {
        let is_zoned = self.kind == ValueKind::Time && self.zone.is_some();
        format!("{}{}", self.name, if is_zoned { " (UTC)" } else { "" })
    }

    /// The range of the sample without `tail_len` values at each end, unless none would remain.
    pub fn get_trimmed_range(&self, tail_len: usize) -> Option<[f64; 2]> {
        let trimmed = self.sample.get(tail_len..self.sample.len().checked_sub(tail_len)?)?;
        Some([*trimmed.first()?, *trimmed.last()?])
    }

    /// The number of distinct values, if the column is categorical and all were counted.
    pub fn count_classes(&self) -> Option<usize> {
        let is_counted = self.kind == ValueKind::Text && self.counting == TextCounting::Complete;
        self.integer_counts.as_ref().map(Vec::len).or(is_counted.then_some(self.text_counts.len()))
    }

    /// Whether the column divides `row_count` rows into classes.
    pub fn is_grouping(&self, row_count: u64) -> bool {
        self.count_classes().is_some_and(|count| count as u64 * MIN_ROWS_PER_CATEGORY <= row_count)
    }

    /// Whether this is text that is mostly unique, or that contains e-mail addresses or handles.
    pub fn is_identifying_text(&self) -> bool {
        let distinct_count = self.text_counts.len();
        self.counting != TextCounting::Complete
            || distinct_count as u64 * MIN_ROWS_PER_CATEGORY > self.text_counts.values().sum()
            || self.text_counts.keys().any(|text| text.contains('@'))
    }

    fn add_array(&mut self, array: &ArrayRef) -> Result<()> {
        if self.kind == ValueKind::Text {
            return for_each_text(array, |text| self.add_text(text));
        }
        self.needs_text = self.needs_text || has_fractional_milliseconds(array)?;
        for number in self.kind.cast_to_f64(array)? {
            if number.is_nan() { self.missing_count += 1 } else { self.add_number(number) }
        }
        Ok(())
    }

    fn add_text(&mut self, text: Option<&str>) {
        let Some(text) = text else { return self.missing_count += 1 };
        if let Some(row_count) = self.text_counts.get_mut(text) {
            return *row_count += 1;
        }
        if self.is_time_text {
            self.add_time_text(text);
        }
        match self.counting {
            TextCounting::Recounting => {}
            _ if self.text_counts.len() < MAX_COUNTED_TEXTS => {
                _ = self.text_counts.insert(text.into(), 1)
            }
            _ => {
                self.counting = TextCounting::Overflowed;
                self.text_counts.retain(|_, row_count| {
                    *row_count -= 1;
                    *row_count > 0
                });
            }
        }
    }

    fn add_time_text(&mut self, text: &str) {
        let Some(time) = parse_time(text) else { return self.is_time_text = false };
        (self.min, self.max) = (self.min.min(time), self.max.max(time));
        if self.zone.is_none() && has_utc_offset(text) {
            self.zone = Some("UTC".into());
        }
    }

    fn add_number(&mut self, number: f64) {
        (self.min, self.max) = (self.min.min(number), self.max.max(number));
        if let Some(counts) = &mut self.integer_counts {
            match counts.iter().position(|count| count.value == number) {
                Some(index) => counts[index].row_count += 1,
                None if counts.len() < MAX_INTEGER_CATEGORIES && number.fract() == 0.0 => {
                    // Adding zero normalizes -0.0.
                    counts.push(ValueCount { value: number + 0.0, row_count: 1 });
                }
                None => self.integer_counts = None,
            }
        }
        if self.values_until_sample == 0 {
            self.add_to_sample(number);
        }
        self.values_until_sample -= 1;
    }

    fn add_to_sample(&mut self, number: f64) {
        if self.sample.len() == MAX_SAMPLE_LEN {
            self.sample = self.sample.iter().step_by(2).copied().collect();
            self.sample_stride *= 2;
        }
        self.sample.push(number);
        self.values_until_sample = self.sample_stride;
    }
}

fn has_fractional_milliseconds(array: &ArrayRef) -> Result<bool> {
    let units_per_millisecond = match get_value_type(array.data_type()) {
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1000,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1_000_000,
        _ => return Ok(false),
    };
    let times = cast(array, &DataType::Int64)?;
    Ok(times
        .as_primitive::<Int64Type>()
        .iter()
        .flatten()
        .any(|time| time % units_per_millisecond != 0))
}

/// Reads the column `name` as milliseconds since the Unix epoch, with NaN for a missing value.
/// Returns `None` unless there is such a column of dates, timestamps or ISO 8601 text.
///
/// # Errors
///
/// If `table` cannot be scanned.
pub fn read_times(table: &dyn ColumnSource, name: &str) -> Result<Option<Vec<f64>>> {
    let schema = table.schema();
    let Ok(index) = schema.index_of(name) else { return Ok(None) };
    if matches!(ValueKind::from_column(&schema, index), None | Some(ValueKind::Number))
        || TableStats::compute(table, vec![index], &[])?.columns[0].kind != ValueKind::Time
    {
        return Ok(None);
    }
    let mut times = Vec::new();
    table.scan(&[index], &mut |arrays| {
        times.extend(ValueKind::Time.cast_to_f64(&arrays[0])?);
        Ok(())
    })?;
    Ok(Some(times))
}
