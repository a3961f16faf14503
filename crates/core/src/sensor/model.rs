//! Labels and anomaly scores from a compact model.

use super::sections::{
    CHANNEL_NAMES, CLASS_NAMES, LABELS, Names, SAMPLE_RATE, SensorSections, THRESHOLD, WINDOW,
};
use crate::compact::{CompactModel, CompactSections, Interpolation, Scratch};
use crate::container::{Container, FormatError, Tag};
use crate::error::Error;
use crate::window::{STATISTIC_COUNT, WindowSpec};

/// A checked view of a compact model and its optional sections.
#[derive(Clone, Copy, Debug)]
pub struct SensorModel<'a> {
    compact: CompactModel<'a>,
    window: Option<WindowSpec>,
    sample_rate: Option<f32>,
    channel_names: Names<'a>,
    labels: &'a [u16],
    class_names: Names<'a>,
    threshold: Option<f32>,
}

/// The result for one window or, for a model without windows, one reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction<'a> {
    /// The coordinates in the embedding.
    pub coordinates: &'a [f32],
    /// The distance that [`CompactModel::transform`] returns.
    pub distance: f32,
    /// An index into [`SensorModel::class_names`], if the model has labels.
    pub label: Option<u16>,
    /// `distance` over the model's threshold, if it has one. A score above 1 is an anomaly.
    pub score: Option<f32>,
}

impl<'a> SensorSections<'a> {
    /// Validates the sections against each other and against `compact`.
    ///
    /// # Errors
    ///
    /// [`FormatError::Section`] names the first section with an inconsistent length or an invalid
    /// value.
    pub fn validate(self, compact: CompactModel<'a>) -> Result<SensorModel<'a>, FormatError> {
        let feature_count = compact.feature_count();
        let window = match *self.window {
            [] => None,
            [length, hop] if feature_count.is_multiple_of(STATISTIC_COUNT) => Some(
                WindowSpec::new(length as usize, hop as usize, feature_count / STATISTIC_COUNT)
                    .map_err(|_| FormatError::Section(WINDOW))?,
            ),
            _ => return Err(FormatError::Section(WINDOW)),
        };
        let channel_count = window.map_or(feature_count, WindowSpec::channel_count);
        let channel_names = Names::parse(self.channel_names)
            .filter(|names| names.is_empty() || names.len() == channel_count)
            .ok_or(FormatError::Section(CHANNEL_NAMES))?;
        let class_names = Names::parse(self.class_names)
            .filter(|names| names.is_empty() == self.labels.is_empty())
            .ok_or(FormatError::Section(CLASS_NAMES))?;
        if let Some(&max_label) = self.labels.iter().max()
            && (self.labels.len() != compact.row_count()
                || usize::from(max_label) >= class_names.len())
        {
            return Err(FormatError::Section(LABELS));
        }
        Ok(SensorModel {
            compact,
            window,
            sample_rate: read_positive(SAMPLE_RATE, self.sample_rate)?,
            channel_names,
            labels: self.labels,
            class_names,
            threshold: read_positive(THRESHOLD, self.threshold)?,
        })
    }
}

fn read_positive(tag: Tag, values: &[f32]) -> Result<Option<f32>, FormatError> {
    match *values {
        [] => Ok(None),
        [value] if value > 0.0 && value.is_finite() => Ok(Some(value)),
        _ => Err(FormatError::Section(tag)),
    }
}

impl<'a> SensorModel<'a> {
    /// Validates a whole file, which must be 8-byte aligned. It may be any compact model.
    ///
    /// # Errors
    ///
    /// A [`FormatError`] if `bytes` is misaligned, damaged or not a compact model.
    pub fn open(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let file = Container::open(bytes)?;
        SensorSections::read(&file)?.validate(CompactSections::read(&file)?.validate()?)
    }

    /// The embedding, whose rows are the features of windows if there is a window.
    pub fn compact(&self) -> &CompactModel<'a> {
        &self.compact
    }

    /// The window, if the features are statistics of consecutive readings.
    pub fn window(&self) -> Option<WindowSpec> {
        self.window
    }

    /// The readings per second of the training data, if known.
    pub fn sample_rate(&self) -> Option<f32> {
        self.sample_rate
    }

    /// The number of values in a reading.
    pub fn channel_count(&self) -> usize {
        self.window.map_or(self.compact.feature_count(), WindowSpec::channel_count)
    }

    /// The name of each value in a reading.
    pub fn channel_names(&self) -> Names<'a> {
        self.channel_names
    }

    /// The name of each class. It is empty if the model has no labels.
    pub fn class_names(&self) -> Names<'a> {
        self.class_names
    }

    /// The distance at which the anomaly score is 1.
    pub fn threshold(&self) -> Option<f32> {
        self.threshold
    }

    /// Transforms, labels and scores one row of `features`, with a single search.
    ///
    /// # Errors
    ///
    /// Those of [`CompactModel::transform`].
    pub fn predict<'c>(
        &self,
        features: &[f32],
        scratch: &mut [Scratch],
        coordinates: &'c mut [f32],
    ) -> Result<Prediction<'c>, Error> {
        let mut label = None;
        let distance =
            self.compact.transform_and_inspect(features, scratch, coordinates, |neighbors| {
                label = (!self.labels.is_empty()).then(|| neighbors.vote(self.labels));
            })?;
        Ok(Prediction {
            coordinates: &coordinates[..self.compact.dims()],
            distance,
            label,
            score: self.threshold.map(|threshold| distance / threshold),
        })
    }
}

impl Interpolation {
    /// The class with the greatest sum of squared weights, given every prototype's label. Squaring
    /// keeps a class with few prototypes from being outvoted by distant ones. Ties go to the class
    /// of the nearer prototype.
    pub fn vote(&self, labels: &[u16]) -> u16 {
        let classes = self.rows.map(|row| labels[row as usize]);
        let (mut best_class, mut best_total) = (classes[0], 0.0);
        for (index, &class) in classes.iter().enumerate() {
            // Only the first prototype of a class sums all of its weights.
            let voters = classes.iter().zip(&self.weights).skip(index);
            let total: f32 = voters
                .filter(|&(&other, _)| other == class)
                .map(|(_, weight)| weight * weight)
                .sum();
            if total > best_total {
                (best_class, best_total) = (class, total);
            }
        }
        best_class
    }
}
