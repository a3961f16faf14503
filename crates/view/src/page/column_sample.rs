//! The values of one column in the rows that a page contains.

use std::collections::HashMap;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;
use rayon::prelude::*;
use serde::Serialize;

use super::encoded_array::EncodedArray;
use crate::column::{ValueKind, for_each_text};
use crate::error::Result;
use crate::source::ColumnSource;
use crate::stats::ColumnStats;

/// A larger dictionary would not fit on a page even when compressed.
const MAX_DICTIONARY_BYTES: usize = 64 << 20;
/// Values whose magnitude exceeds their spread by more are rounded as offsets from their median,
/// since `f32` would spend its precision on the digits that they have in common.
const MAX_MAGNITUDE_RATIO: f64 = 8.0;
/// An `f32` represents every integer below this magnitude.
const MIN_INEXACT_F32_INTEGER: f64 = (1_u32 << f32::MANTISSA_DIGITS) as f64;

pub struct ColumnSample {
    pub name: String,
    kind: ValueKind,
    zone: Option<String>,
    is_f32: bool,
    /// For text, codes in `dictionary`. NaN is a missing value.
    values: Vec<f64>,
    /// The input's own form of each number or time, if `values` cannot reproduce it.
    texts: Option<Vec<String>>,
    dictionary: HashMap<String, u32>,
    dictionary_bytes: usize,
}

/// How a page formats the decoded values.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Precision {
    /// The shortest decimal that identifies the `f64`.
    Double,
    /// The shortest decimal that identifies the `f32`.
    Single,
    /// The digits that rounding has preserved, marked as approximate.
    Rounded,
}

/// `EncodedColumn` in `web/payload.js`.
#[derive(Serialize)]
pub struct EncodedColumn {
    name: String,
    kind: ValueKind,
    zone: Option<String>,
    precision: Precision,
    /// The offset to add to each of `values`.
    origin: f64,
    values: EncodedArray,
    texts: Option<EncodedArray>,
    dictionary: Option<EncodedArray>,
    /// The size of a dictionary that exceeded [`MAX_DICTIONARY_BYTES`], and so is incomplete.
    #[serde(skip)]
    overflow_bytes: usize,
}

/// Reads the rows at `row_indices` of each of `columns`. Both are in ascending order.
pub fn read_column_samples(
    table: &dyn ColumnSource,
    columns: &[&ColumnStats],
    mut row_indices: &[u64],
) -> Result<Vec<ColumnSample>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let schema_indices: Vec<_> = columns.iter().map(|column| column.schema_index).collect();
    let mut samples: Vec<_> = columns.iter().map(|column| ColumnSample::new(column)).collect();
    let mut start = 0;
    table.scan(&schema_indices, &mut |arrays| {
        let end = start + arrays[0].len() as u64;
        let (in_batch, remaining) = row_indices.split_at(row_indices.partition_point(|&i| i < end));
        let offsets = UInt32Array::from_iter_values(in_batch.iter().map(|i| (i - start) as u32));
        (row_indices, start) = (remaining, end);
        let pairs = samples.par_iter_mut().zip(arrays);
        pairs.try_for_each(|(sample, array)| sample.append_array(&take(array, &offsets, None)?))
    })?;
    Ok(samples)
}

impl ColumnSample {
    fn new(column: &ColumnStats) -> Self {
        Self {
            kind: column.kind,
            zone: column.zone.clone(),
            is_f32: column.is_f32,
            texts: (column.needs_text && column.kind != ValueKind::Text).then(Vec::new),
            ..Self::from_numbers(&column.name, Vec::new(), false)
        }
    }

    /// `is_f32` is whether the input stores `values` in single precision.
    pub fn from_numbers(name: &str, values: Vec<f64>, is_f32: bool) -> Self {
        Self {
            name: name.into(),
            kind: ValueKind::Number,
            zone: None,
            is_f32,
            values,
            texts: None,
            dictionary: HashMap::new(),
            dictionary_bytes: 0,
        }
    }

    fn append_array(&mut self, array: &ArrayRef) -> Result<()> {
        if let Some(texts) = &mut self.texts {
            for_each_text(array, |text| texts.push(text.unwrap_or_default().into()))?;
        }
        if self.kind != ValueKind::Text {
            self.values.extend(self.kind.cast_keeping_infinities(array)?);
            return Ok(());
        }
        for_each_text(array, |text| {
            let code = text.map_or(f64::NAN, |text| self.intern_text(text).into());
            self.values.push(code);
        })
    }

    fn intern_text(&mut self, text: &str) -> u32 {
        if let Some(&code) = self.dictionary.get(text) {
            return code;
        }
        self.dictionary_bytes += text.len();
        let next_code = self.dictionary.len() as u32;
        if self.dictionary_bytes <= MAX_DICTIONARY_BYTES {
            self.dictionary.insert(text.into(), next_code);
        }
        next_code
    }

    /// Encodes the values so that a page shows exactly those of the input.
    pub fn encode(&self) -> EncodedColumn {
        let singles: Vec<_> = self.values.iter().map(|&value| value as f32).collect();
        let pairs = || self.values.iter().zip(&singles).filter(|(value, _)| value.is_finite());
        let is_short_decimal = |(&value, single): (&f64, &f32)| {
            value.abs() < MIN_INEXACT_F32_INTEGER && single.to_string().parse() == Ok(value)
        };
        let (precision, values) = if self.is_f32 {
            (Precision::Single, EncodedArray::from_f32(&singles))
        } else if pairs().all(|(&value, &single)| value == f64::from(single)) {
            (Precision::Double, EncodedArray::from_f32(&singles))
        } else if pairs().all(is_short_decimal) {
            (Precision::Single, EncodedArray::from_f32(&singles))
        } else {
            (Precision::Double, EncodedArray::from_f64(&self.values))
        };
        let texts = self.texts.as_ref().map(EncodedArray::from_json);
        EncodedColumn { texts, ..self.build_encoded(precision, 0.0, values) }
    }

    /// Encodes numbers or times as `f32` offsets. Returns `None` for text, or if they overflow.
    pub fn encode_rounded(&self, stats: &ColumnStats) -> Option<EncodedColumn> {
        let [low, high] = stats.get_trimmed_range(stats.sample.len() / 4)?;
        let median = stats.sample[stats.sample.len() / 2];
        let origin = if median.abs() > (high - low) * MAX_MAGNITUDE_RATIO { median } else { 0.0 };
        let offsets: Vec<_> = self.values.iter().map(|value| (value - origin) as f32).collect();
        let is_in_range = |(&offset, &value): (&f32, &f64)| {
            offset.is_normal() || value == origin || !value.is_finite()
        };
        let is_valid = offsets.iter().zip(&self.values).all(is_in_range);
        is_valid.then(|| {
            self.build_encoded(Precision::Rounded, origin, EncodedArray::from_f32(&offsets))
        })
    }

    fn build_encoded(
        &self,
        precision: Precision,
        origin: f64,
        values: EncodedArray,
    ) -> EncodedColumn {
        let mut entries = vec![""; self.dictionary.len()];
        for (text, &code) in &self.dictionary {
            entries[code as usize] = text;
        }
        EncodedColumn {
            name: self.name.clone(),
            kind: self.kind,
            zone: self.zone.clone(),
            precision,
            origin,
            values,
            texts: None,
            dictionary: (self.kind == ValueKind::Text).then(|| EncodedArray::from_json(&entries)),
            overflow_bytes: if self.dictionary_bytes > MAX_DICTIONARY_BYTES {
                self.dictionary_bytes
            } else {
                0
            },
        }
    }
}

impl EncodedColumn {
    /// The size on a page. An incomplete dictionary exceeds every page's budget.
    pub fn encoded_bytes(&self) -> usize {
        let arrays = [&self.values].into_iter().chain(&self.texts).chain(&self.dictionary);
        arrays.map(EncodedArray::encoded_bytes).sum::<usize>() + self.overflow_bytes
    }

    /// Whether rounding would shrink the column.
    pub fn is_wider_than_f32(&self) -> bool {
        self.texts.is_some() || self.values.element_bytes() > size_of::<f32>()
    }
}
