//! Progress reporting, stage timing and cancellation.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use serde::Serialize;

use crate::error::{Error, Result};

/// A stage of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// Reading rows and drawing the sample.
    Sample,
    /// Fitting the imputer.
    Impute,
    /// Scaling the sample, and filtering out rows that would distort the embedding.
    Scale,
    /// Finding each sampled row's neighbors.
    Neighbors,
    /// Building the graph, and evaluating repairs.
    Graph,
    /// Computing shortest paths.
    Geodesics,
    /// Solving the eigenproblem.
    Axes,
    /// Minimizing stress.
    Stress,
    /// Measuring trustworthiness and instability.
    Assess,
    /// Transforming every row. Reports call it `place`.
    #[serde(rename = "place")]
    #[strum(serialize = "place")]
    Transform,
}

/// Receives the progress of a run, from any of its threads.
pub trait Monitor: Sync {
    /// A stage begins. `step_count` is `None` when it is unknown.
    fn begin(&self, _stage: Stage, _step_count: Option<u64>) {}

    /// Another `step_count` steps are done.
    fn advance(&self, _step_count: u64) {}

    /// Whether to stop with [`Error::Interrupted`]. It is polled often, so it must be fast.
    fn interrupted(&self) -> bool {
        false
    }
}

/// A monitor that shows nothing and never interrupts.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Monitor for Silent {}

/// Forwards progress to a [`Monitor`], times the stages, and polls for cancellation.
pub(crate) struct ProgressTracker<'a> {
    monitor: &'a dyn Monitor,
    /// `None` for a subtask, which can be interrupted but reports no progress.
    stage_starts: Option<Mutex<Vec<(Stage, Instant)>>>,
}

impl<'a> ProgressTracker<'a> {
    #[cfg(test)]
    pub const NONE: ProgressTracker<'static> =
        ProgressTracker { monitor: &Silent, stage_starts: None };

    pub fn new(monitor: &'a dyn Monitor) -> Self {
        Self { monitor, stage_starts: Some(Mutex::default()) }
    }

    /// A tracker for work inside the current stage.
    pub fn subtask(&self) -> Self {
        Self { monitor: self.monitor, stage_starts: None }
    }

    pub fn begin(&self, stage: Stage, step_count: Option<usize>) {
        if let Some(starts) = &self.stage_starts {
            starts.lock().expect("no lock holder panics").push((stage, Instant::now()));
            self.monitor.begin(stage, step_count.map(|count| count as u64));
        }
    }

    /// Reports finished steps, then calls [`Self::check_interrupted`].
    pub fn advance(&self, step_count: usize) -> Result<()> {
        if self.stage_starts.is_some() {
            self.monitor.advance(step_count as u64);
        }
        self.check_interrupted()
    }

    pub fn check_interrupted(&self) -> Result<()> {
        if self.monitor.interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Ends the last stage, and returns the duration of each.
    pub fn into_stage_seconds(self) -> BTreeMap<Stage, f64> {
        let starts = self.stage_starts.unwrap_or_default();
        let starts = starts.into_inner().expect("no lock holder panics");
        let ends = starts.iter().skip(1).map(|&(_, start)| start).chain([Instant::now()]);
        let mut seconds = BTreeMap::new();
        for (&(stage, start), end) in starts.iter().zip(ends) {
            *seconds.entry(stage).or_default() += (end - start).as_secs_f64();
        }
        seconds
    }
}
