//! The public interface of the fixed-memory Isomap.

use core::task::Poll;

use super::fit::{FitState, FitStep, FitSummary};
use super::memory::{self, Workspace};
use super::{graph, power, search, table};
use crate::error::{Error, check_range};
use crate::sqrt::sqrt;
use crate::top_k::Neighbor;

/// Sums of squares of larger numbers could overflow.
pub const MAX_MAGNITUDE: f32 = 1e15;

/// Euclidean Isomap for up to `ROWS` rows, with no heap. Its size is all the RAM that it needs,
/// apart from about 2.5 KiB of stack.
///
/// A fit takes as many landmarks as a workspace of `BYTES` holds, and is exact when that is every
/// row. [`workspace`](crate::workspace) gives the bytes for a number of landmarks. Sizes that cannot work do not
/// compile.
///
/// ```
/// use isofold_core::{Isomap, workspace};
///
/// // 64 rows of 2 features, embedded in 1 dimension with 4 neighbors, with 16 landmarks.
/// let mut model = Isomap::<64, 2, 1, 4, { workspace(64, 4, 16) }>::new();
/// for step in 0..64 {
///     let angle = step as f32 / 21.0;
///     model.push([angle.cos(), angle.sin()])?;
/// }
/// model.fit()?;
/// // The arc of 3 radians has been straightened, so its ends are 1.5 from its middle.
/// let end = model.transform(&[1.0, 0.0])?;
/// assert!((end.coordinates[0].abs() - 1.5).abs() < 0.01);
/// # Ok::<(), isofold_core::Error>(())
/// ```
pub struct Isomap<
    const ROWS: usize,
    const FEATURES: usize,
    const DIMS: usize,
    const NEIGHBORS: usize,
    const BYTES: usize,
> {
    rows: heapless::Vec<[f32; FEATURES], ROWS>,
    workspace: Workspace<BYTES>,
    fit: FitState,
}

/// The result of transforming one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point<const DIMS: usize> {
    /// The row's coordinates in the embedding.
    pub coordinates: [f32; DIMS],
    /// The Euclidean distance to the nearest training row, which is large for an outlier.
    pub distance: f32,
}

impl<
    const ROWS: usize,
    const FEATURES: usize,
    const DIMS: usize,
    const NEIGHBORS: usize,
    const BYTES: usize,
> Isomap<ROWS, FEATURES, DIMS, NEIGHBORS, BYTES>
{
    /// The landmark count of a fit of `ROWS` rows. A fit of fewer rows may use more.
    pub const LANDMARKS: usize = memory::max_landmark_count(ROWS, NEIGHBORS, BYTES);

    /// An empty model. It is all zeros, so a `static` of it takes no flash.
    #[expect(clippy::new_without_default, reason = "it belongs in a static, not on the stack")]
    pub const fn new() -> Self {
        const {
            assert!(FEATURES > 0 && NEIGHBORS > 0, "FEATURES and NEIGHBORS must be at least 1");
            assert!(DIMS > 0 && DIMS <= power::MAX_DIMS, "DIMS must be from 1 to 4");
            assert!(ROWS * NEIGHBORS <= graph::MAX_EDGES, "ROWS * NEIGHBORS must be under 65,536");
            assert!(Self::LANDMARKS > DIMS, "ROWS and BYTES must allow more landmarks than DIMS");
        }
        Self { rows: heapless::Vec::new(), workspace: Workspace([0; BYTES]), fit: FitState::IDLE }
    }

    /// The number of rows pushed.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether no row has been pushed.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether a fit has finished, as [`transform`](Self::transform) requires.
    pub fn is_fitted(&self) -> bool {
        matches!(self.fit.next_step, FitStep::Done)
    }

    /// Discards the rows and the fitted model.
    pub fn clear(&mut self) {
        self.rows.clear();
        self.fit.next_step = FitStep::Idle;
    }

    /// Adds a row for the next fit. The fitted model and any fit in progress are unaffected.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`] if a value is NaN or outside ±10¹⁵; [`Error::Full`] after `ROWS` rows.
    pub fn push(&mut self, row: [f32; FEATURES]) -> Result<(), Error> {
        check_range(&row, MAX_MAGNITUDE)?;
        self.rows.push(row).map_err(|_| Error::Full { capacity: ROWS })
    }

    /// Fits a model to all pushed rows.
    ///
    /// # Errors
    ///
    /// Those of [`fit_step`](Self::fit_step).
    pub fn fit(&mut self) -> Result<FitSummary, Error> {
        loop {
            match self.fit_step()? {
                Poll::Ready(summary) if summary.rows == self.len() => return Ok(summary),
                _ => {}
            }
        }
    }

    /// Runs one step of a fit: one row's neighbor search, one landmark's shortest paths, or one row
    /// or update of the subspace iteration. Starts a fit if there are new rows and none is in
    /// progress.
    ///
    /// # Errors
    ///
    /// [`Error::TooFewRows`] for fewer than 2 rows; [`Error::NoConvergence`] if the eigensolver
    /// fails, which abandons the fit.
    pub fn fit_step(&mut self) -> Result<Poll<FitSummary>, Error> {
        let rows = self.len();
        if rows < 2 {
            return Err(Error::TooFewRows { actual: rows });
        }
        let has_new_rows = self.is_fitted() && self.fit.summary.rows < rows;
        if has_new_rows || matches!(self.fit.next_step, FitStep::Idle) {
            self.fit.start(rows, memory::max_landmark_count(rows, NEIGHBORS, BYTES));
        }
        let step =
            self.fit.step::<FEATURES, NEIGHBORS>(&mut self.rows, DIMS, &mut self.workspace.0);
        step.inspect_err(|_| self.fit.next_step = FitStep::Idle)?;
        Ok(if self.is_fitted() { Poll::Ready(self.fit.summary) } else { Poll::Pending })
    }

    /// Computes the coordinates of `row` in the embedding.
    ///
    /// # Errors
    ///
    /// [`Error::NotFitted`] until a fit finishes; [`Error::OutOfRange`] if a value is NaN or
    /// outside ±10¹⁵.
    pub fn transform(&self, row: &[f32; FEATURES]) -> Result<Point<DIMS>, Error> {
        if !self.is_fitted() {
            return Err(Error::NotFitted);
        }
        check_range(row, MAX_MAGNITUDE)?;
        let FitState {
            summary: FitSummary { rows, landmarks, .. }, step_length, ref center, ..
        } = self.fit;
        let squared = search::find_nearest::<FEATURES, NEIGHBORS>(&self.rows[..rows], row, rows);
        let mut neighbors =
            squared.map(|neighbor| Neighbor { distance: sqrt(neighbor.distance), ..neighbor });
        // As in the fit, a row has at most `rows - 1` neighbors.
        let nearest = neighbors[0];
        neighbors[NEIGHBORS.min(rows - 1)..].fill(nearest);

        let (table, projection) = memory::split_fitted(&self.workspace.0, rows, landmarks);
        let mut coordinates = table::triangulate(table, step_length, projection, &neighbors);
        coordinates
            .iter_mut()
            .zip(center)
            .for_each(|(value, center)| *value -= center * step_length);
        Ok(Point { coordinates, distance: nearest.distance })
    }
}
