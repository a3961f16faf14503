//! The labels and groups of training rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The class index of a row without a label.
pub const UNLABELED: u16 = u16::MAX;
/// The maximum number of distinct labels.
pub const MAX_CLASSES: usize = UNLABELED as usize;

/// The classes that a model predicts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    /// The column that the labels came from.
    pub column: String,
    /// The type that `classes` are parsed as.
    #[serde(rename = "type")]
    pub label_type: LabelType,
    /// Each class as text, in the order of the class indices.
    pub classes: Vec<String>,
}

/// The type of a label column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LabelType {
    /// Any string.
    Text,
    /// An `i64`.
    Integer,
    /// An `f64`.
    Float,
    /// `true` or `false`.
    Boolean,
}

impl Labels {
    /// Whether there are from 1 to [`MAX_CLASSES`] classes, all of `label_type`.
    pub(crate) fn is_valid(&self) -> bool {
        let has_type = |class: &String| match self.label_type {
            LabelType::Text => true,
            LabelType::Integer => class.parse::<i64>().is_ok(),
            LabelType::Float => class.parse::<f64>().is_ok(),
            LabelType::Boolean => class.parse::<bool>().is_ok(),
        };
        (1..=MAX_CLASSES).contains(&self.classes.len()) && self.classes.iter().all(has_type)
    }
}

/// What is known about a training row besides its features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Annotation {
    /// An index into [`Labels::classes`], or [`UNLABELED`].
    pub class: u16,
    /// For a window, its recording. Consecutive windows with equal values are held out together
    /// when the anomaly threshold is calibrated.
    pub group: u32,
}

/// Whether a class of several rows loses most of them, if only those for which `rows` yields `true`
/// are kept. Rows that share a label are then a distant class, and no outliers.
pub(crate) fn loses_class(rows: impl Iterator<Item = (Annotation, bool)>) -> bool {
    const MIN_CLASS_LEN: usize = 3;
    let mut counts = BTreeMap::<u16, [usize; 2]>::new();
    for (Annotation { class, .. }, is_kept) in
        rows.filter(|(annotation, _)| annotation.class != UNLABELED)
    {
        counts.entry(class).or_default()[usize::from(is_kept)] += 1;
    }
    counts.values().any(|&[removed, kept]| removed > kept && removed >= MIN_CLASS_LEN)
}

impl Default for Annotation {
    fn default() -> Self {
        Self { class: UNLABELED, group: 0 }
    }
}
