//! The class label of each row.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use crate::column::{for_each_full_text, get_natural_sort_key};
use crate::error::{Error, Result};
use crate::selection::{find_scalar_column, is_numeric};
use crate::source::ColumnSource;

/// The maximum number of distinct labels, which bounds the size of a page.
pub const MAX_LABELS: usize = 100_000;

/// A class label.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Label {
    /// A finite value of a numeric column.
    Number(serde_json::Number),
    /// Any other value, formatted as text.
    Text(String),
}

/// An optional label for each row, dictionary-encoded.
#[derive(Clone, Debug)]
pub struct Labels {
    pub(super) column_name: String,
    /// The distinct labels, sorted.
    pub(super) dictionary: Vec<Label>,
    /// For each row, 0 if the label is missing, or else 1 plus an index into `dictionary`.
    pub(super) codes: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Majority<'a> {
    pub label: &'a Label,
    pub row_count: usize,
}

impl Labels {
    /// Reads the column `name` at `row_indices`, or at every row if that is `None`. A blank label
    /// is missing.
    ///
    /// # Errors
    ///
    /// If the column is absent, is not scalar or has more than [`MAX_LABELS`] distinct values, or
    /// `table` cannot be scanned.
    pub fn read(table: &dyn ColumnSource, name: &str, row_indices: Option<&[u64]>) -> Result<Self> {
        let schema = table.schema();
        let column = find_scalar_column(&schema, name)?;
        let is_numeric = is_numeric(&schema, column);
        let (mut code_by_text, mut codes) = (HashMap::<String, u32>::new(), Vec::new());
        table.scan(&[column], &mut |arrays| {
            for_each_full_text(&arrays[0], |text| {
                let text =
                    text.filter(|&text| !(text.trim().is_empty() || is_numeric && text == "NaN"));
                codes.push(text.map_or(0, |text| {
                    let next_code = code_by_text.len() as u32 + 1;
                    let known = code_by_text.get(text).copied();
                    known.unwrap_or_else(|| *code_by_text.entry(text.into()).or_insert(next_code))
                }));
            })?;
            if code_by_text.len() > MAX_LABELS {
                return Err(Error::TooManyLabels { name: name.into(), limit: MAX_LABELS });
            }
            Ok(())
        })?;
        if let Some(row_indices) = row_indices {
            codes = row_indices.iter().filter_map(|&i| codes.get(i as usize).copied()).collect();
        }

        // A label that occurs only in skipped rows must not reach a page.
        let mut is_used = vec![false; code_by_text.len() + 1];
        codes.iter().for_each(|&code| is_used[code as usize] = true);
        let parse_label = |text: String| match text.parse() {
            Ok(number) if is_numeric => Label::Number(number),
            _ => Label::Text(text),
        };
        let entries = code_by_text.into_iter().filter(|&(_, code)| is_used[code as usize]);
        let mut entries: Vec<_> = entries.map(|(text, code)| (parse_label(text), code)).collect();
        entries.sort_by(|a, b| a.0.compare(&b.0).then(a.1.cmp(&b.1)));
        let mut ranks = vec![0; is_used.len()];
        (1..).zip(&entries).for_each(|(rank, &(_, code))| ranks[code as usize] = rank);
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        let dictionary = entries.into_iter().map(|(label, _)| label).collect();
        Ok(Self { column_name: name.into(), dictionary, codes })
    }

    /// Returns the most frequent label of `rows`, or `None` if none has a label.
    pub(super) fn find_majority(&self, rows: &[u32]) -> Option<Majority<'_>> {
        let indices = rows.iter().filter_map(|&row| self.codes.get(row as usize)?.checked_sub(1));
        let mut indices: Vec<_> = indices.collect();
        indices.sort_unstable();
        let run = indices.chunk_by(u32::eq).min_by_key(|run| Reverse(run.len()))?;
        Some(Majority { label: &self.dictionary[run[0] as usize], row_count: run.len() })
    }
}

impl Label {
    fn compare(&self, other: &Self) -> Ordering {
        let to_f64 = |number: &serde_json::Number| number.as_f64().unwrap_or_default();
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => to_f64(a).total_cmp(&to_f64(b)),
            (Self::Text(a), Self::Text(b)) => get_natural_sort_key(a).cmp(&get_natural_sort_key(b)),
            (Self::Number(_), Self::Text(_)) => Ordering::Less,
            (Self::Text(_), Self::Number(_)) => Ordering::Greater,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.to_string().trim_end_matches(".0").fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}
