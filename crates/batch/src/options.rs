//! How rows are read and written, as opposed to how a model is fitted.

use std::ops::Not;

use isofold_engine::ParamName;
use serde::Serialize;

use crate::error::{Error, Result};

/// What to do with a row that holds a null, NaN or infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Missing {
    /// Fail, and name the cell.
    #[default]
    Error,
    /// Exclude the row from the fit, and give it null coordinates.
    Skip,
    /// Estimate a null or NaN from similar rows. A row without any value is skipped.
    Impute,
}

/// Which columns a [`Job`](crate::Job) reads and writes. Columns are named exactly, or by glob.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// The features. When empty: the one vector column, or else the numeric columns.
    #[serde(skip)]
    pub features: Vec<String>,
    /// Columns that are not features.
    #[serde(skip)]
    pub exclude: Vec<String>,
    /// The columns to pass through to the output; by default, all that are not features.
    pub keep: Option<Vec<String>>,
    /// What to do with a row that has a missing value.
    pub missing: Missing,
    /// Whether to add each row's distance from the training rows.
    pub distance: bool,
    /// Whether to add `predicted_label`, by a vote of the nearest training rows.
    #[serde(skip_serializing_if = "Not::not")]
    pub predict: bool,
    /// Whether to add `anomaly_score`: the distance over the model's threshold.
    #[serde(skip_serializing_if = "Not::not")]
    pub anomaly: bool,
    /// A transform fails, and writes nothing, if a larger fraction of the rows that it reads have an
    /// anomaly score above 1.
    #[serde(skip)]
    pub max_drift: Option<f64>,
    /// The column whose labels a fit stores. It is never a feature.
    #[serde(skip)]
    pub label: Option<String>,
    /// Makes a fit embed the statistics of this many consecutive rows. The model saves it.
    #[serde(skip)]
    pub window: Option<usize>,
    /// The rows from the start of one window to the start of the next; by default, `window`.
    #[serde(skip)]
    pub hop: Option<usize>,
    /// The rows per second, which a fit of windows saves; by default, from `time_column`.
    #[serde(skip)]
    pub sample_rate: Option<f64>,
    /// The column of times; by default, the first whose type or name makes it one.
    #[serde(skip)]
    pub time_column: Option<String>,
    /// No window spans a change in these columns, which are never features. By default a transform
    /// uses those of the fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_by: Option<Vec<String>>,
    /// Names the new columns `PREFIX0`, `PREFIX1`, ..., `PREFIXdistance` and so on.
    pub prefix: Option<String>,
    /// Whether to prefix spreadsheet formulas in CSV and TSV files with an apostrophe.
    pub escape_formulas: bool,
    /// Whether an output directory loses the files that isofold wrote for inputs that no longer
    /// exist. `None` keeps them, but fails if newer outputs may hold the same rows.
    #[serde(skip)]
    pub prune: Option<bool>,
    /// The budget for peak resident memory, in bytes. It replaces that of the fit's parameters.
    #[serde(skip)]
    pub memory: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            features: Vec::new(),
            exclude: Vec::new(),
            keep: None,
            missing: Missing::default(),
            distance: false,
            predict: false,
            anomaly: false,
            max_drift: None,
            label: None,
            window: None,
            hop: None,
            sample_rate: None,
            time_column: None,
            group_by: None,
            prefix: None,
            escape_formulas: true,
            prune: None,
            memory: isofold_engine::DEFAULT_MEMORY,
        }
    }
}

impl Options {
    /// The name of the output column that holds `axis`.
    pub fn axis_name(&self, axis: usize) -> String {
        format!("{}{axis}", self.prefix.as_deref().unwrap_or("dim_"))
    }

    /// The name of the new column that is called `name` by default.
    pub(crate) fn add_prefix(&self, name: &str) -> String {
        format!("{}{name}", self.prefix.as_deref().unwrap_or_default())
    }

    /// Returns these options with the label, time and group columns added to `exclude`.
    pub(crate) fn exclude_annotations(&self) -> Result<Self> {
        let mut options = self.clone();
        for name in self.label.iter().chain(&self.time_column).chain(self.group_by.iter().flatten())
        {
            if self.features.contains(name) {
                return Err(Error::Usage(format!(
                    "column `{name}` cannot be both a feature and a label, time or group column"
                )));
            }
            options.exclude.push(name.clone());
        }
        Ok(options)
    }

    /// Rejects the options of a fit that need a window, if there is none.
    pub(crate) fn check_window(&self) -> Result<()> {
        let dependents = [
            (ParamName::Hop, self.hop.is_some()),
            (ParamName::SampleRate, self.sample_rate.is_some()),
            (ParamName::TimeColumn, self.time_column.is_some()),
            (ParamName::GroupBy, self.group_by.as_ref().is_some_and(|names| !names.is_empty())),
        ];
        for (name, is_set) in dependents {
            name.require(!is_set || self.window.is_some(), "needs a window")?;
        }
        Ok(())
    }
}
