//! The interface that the row processors implement.

use core::fmt;

use isofold_core::FitSummary;

use crate::store::StoreError;

/// The output dimensions of a model fitted on the device.
pub const DIMS: usize = 2;

/// Where a processor's model comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProcessorKind {
    /// It was exported on the host and flashed.
    Exported,
    /// It is fitted to single readings on the device, and kept in RAM.
    Readings,
    /// Windows are being collected for it.
    Learning,
    /// It was fitted to windows on the device, and saved in flash.
    Learned,
}

/// A transformed row or window.
pub struct Point<'a> {
    /// Its coordinates.
    pub coordinates: &'a [f32],
    /// The distance to the nearest stored row.
    pub distance: f32,
    /// The anomaly score, if the model has a threshold.
    pub score: Option<f32>,
    /// The predicted label, if the model has labels.
    pub label: Option<&'a str>,
}

/// The result of processing a row.
pub enum Response<'a> {
    /// The row completed no window.
    Pending,
    /// The row, or the window that it completed, was collected. Holds the new count.
    Sample(usize),
    /// The capacity was reached, and the model was fitted.
    Fitted(FitSummary),
    /// The row, or the window that it completed, was transformed.
    Point(Point<'a>),
}

/// Why a row or a fit was rejected.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum ProcessError {
    #[error(transparent)]
    Core(#[from] isofold_core::Error),
    #[error("the model was not saved: {0}")]
    Store(#[from] StoreError),
    #[error("a stored model cannot be refitted; flash without one to fit on the device")]
    Exported,
    #[error("a learned model cannot be refitted; send learn to replace it")]
    Learned,
}

/// Collects or transforms rows. `Display` writes the fields of the `ready` line.
pub trait RowProcessor: fmt::Display {
    /// Where the model comes from.
    fn kind(&self) -> ProcessorKind;
    /// The number of values per row, or `None` until the first row sets it.
    fn feature_count(&self) -> Option<usize>;
    /// Whether rows are collected rather than transformed.
    fn is_collecting(&self) -> bool;
    /// Collects or transforms `row`.
    ///
    /// # Errors
    ///
    /// Fails if `row` has the wrong length or an invalid value, or as [`fit`](Self::fit) does.
    fn process_row(&mut self, row: &[f32]) -> Result<Response<'_>, ProcessError>;
    /// Fits the collected rows.
    ///
    /// # Errors
    ///
    /// Fails if the model is in flash, there are too few rows, or the fit or its saving fails.
    fn fit(&mut self) -> Result<FitSummary, ProcessError>;
    /// Discards the collected rows, the incomplete windows and a model in RAM.
    fn reset(&mut self);
    /// Discards the incomplete windows, because the next row does not follow the last. Returns
    /// whether there are windows.
    fn reset_window(&mut self) -> bool {
        false
    }
}
