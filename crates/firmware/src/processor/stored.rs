//! A model in flash.

use core::fmt;

use isofold_core::FitSummary;
use isofold_core::sensor::{Prediction, Stream};

use super::interface::{Point, ProcessError, ProcessorKind, Response, RowProcessor};

/// An exported or learned model, and the state of its stream.
pub struct FlashModel<'a> {
    /// The stream.
    pub stream: Stream<'a>,
    /// [`ProcessorKind::Exported`] or [`ProcessorKind::Learned`].
    pub kind: ProcessorKind,
}

impl RowProcessor for FlashModel<'_> {
    fn kind(&self) -> ProcessorKind {
        self.kind
    }

    fn feature_count(&self) -> Option<usize> {
        Some(self.stream.model().channel_count())
    }

    fn is_collecting(&self) -> bool {
        false
    }

    fn process_row(&mut self, row: &[f32]) -> Result<Response<'_>, ProcessError> {
        let class_names = self.stream.model().class_names();
        let Some(Prediction { coordinates, distance, label, score }) = self.stream.push(row)?
        else {
            return Ok(Response::Pending);
        };
        let label = label.and_then(|index| class_names.get(index.into()));
        Ok(Response::Point(Point { coordinates, distance, score, label }))
    }

    fn fit(&mut self) -> Result<FitSummary, ProcessError> {
        let is_learned = self.kind == ProcessorKind::Learned;
        Err(if is_learned { ProcessError::Learned } else { ProcessError::Exported })
    }

    fn reset(&mut self) {
        self.stream.reset();
    }

    fn reset_window(&mut self) -> bool {
        self.stream.reset();
        self.stream.model().window().is_some()
    }
}

impl fmt::Display for FlashModel<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let model = self.stream.model();
        let (features, dims, rows) =
            (model.channel_count(), model.compact().dims(), model.compact().row_count());
        write!(formatter, "features={features} dims={dims} rows={rows}")?;
        let Some(window) = model.window() else { return Ok(()) };
        write!(formatter, " window={} hop={}", window.length(), window.hop())
    }
}
