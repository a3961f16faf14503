//! A model of single readings, fitted on the device and kept in RAM.

use core::fmt;

use isofold_core::{Error, FitSummary, Isomap};

use super::interface::{DIMS, Point, ProcessError, ProcessorKind, Response, RowProcessor};

/// Collects `ROWS` rows of up to `FEATURES` features, fits them with `K` neighbors, then transforms
/// later rows.
pub struct OnDeviceModel<
    const ROWS: usize,
    const FEATURES: usize,
    const K: usize,
    const BYTES: usize,
> {
    isomap: Isomap<ROWS, FEATURES, DIMS, K, BYTES>,
    feature_count: usize,
    point: [f32; DIMS],
}

impl<const ROWS: usize, const FEATURES: usize, const K: usize, const BYTES: usize>
    OnDeviceModel<ROWS, FEATURES, K, BYTES>
{
    /// A model with no rows.
    #[expect(clippy::new_without_default, reason = "it is too large to be moved")]
    pub const fn new() -> Self {
        Self { isomap: Isomap::new(), feature_count: 0, point: [0.0; DIMS] }
    }
}

impl<const ROWS: usize, const FEATURES: usize, const K: usize, const BYTES: usize> RowProcessor
    for OnDeviceModel<ROWS, FEATURES, K, BYTES>
{
    fn kind(&self) -> ProcessorKind {
        ProcessorKind::Readings
    }

    fn feature_count(&self) -> Option<usize> {
        (!self.isomap.is_empty()).then_some(self.feature_count)
    }

    fn is_collecting(&self) -> bool {
        !self.isomap.is_fitted()
    }

    fn process_row(&mut self, row: &[f32]) -> Result<Response<'_>, ProcessError> {
        let expected = self.feature_count().unwrap_or(row.len().min(FEATURES));
        if row.len() != expected {
            return Err(Error::FeatureCount { expected, actual: row.len() }.into());
        }
        // Zero padding changes no distance.
        let mut padded = [0.0; FEATURES];
        padded[..expected].copy_from_slice(row);
        if self.isomap.is_fitted() {
            let point = self.isomap.transform(&padded)?;
            self.point = point.coordinates;
            let (coordinates, distance) = (&self.point, point.distance);
            return Ok(Response::Point(Point { coordinates, distance, score: None, label: None }));
        }
        self.isomap.push(padded)?;
        self.feature_count = expected;
        if self.isomap.len() < ROWS {
            return Ok(Response::Sample(self.isomap.len()));
        }
        self.fit().map(Response::Fitted)
    }

    fn fit(&mut self) -> Result<FitSummary, ProcessError> {
        Ok(self.isomap.fit()?)
    }

    fn reset(&mut self) {
        self.isomap.clear();
    }
}

impl<const ROWS: usize, const FEATURES: usize, const K: usize, const BYTES: usize> fmt::Display
    for OnDeviceModel<ROWS, FEATURES, K, BYTES>
{
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (features, rows) = (self.feature_count().unwrap_or(FEATURES), self.isomap.len());
        write!(
            formatter,
            "features={features} dims={DIMS} rows={rows} capacity={ROWS} neighbors={K}"
        )
    }
}
