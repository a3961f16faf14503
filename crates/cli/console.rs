//! Messages and progress bars, on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use isofold_batch::{Pending, Result};
use isofold_engine::{Monitor, Stage};

pub struct Console {
    quiet: bool,
    /// Only on a terminal, so that logs stay short.
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        let bar = (!quiet && io::stderr().is_terminal()).then(ProgressBar::no_length);
        Self { quiet, bar }
    }

    /// Prints one line, after a short label.
    pub fn log(&self, label: &str, text: impl Display) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
        if !self.quiet {
            let _ = io::stderr().write_all(format!("{label:>11}  {text}\n").as_bytes());
        }
    }

    /// Shows a bar of `step_count` steps, or a spinner if that is unknown.
    pub fn begin_task(&self, name: &'static str, step_count: Option<u64>) {
        let Some(bar) = &self.bar else { return };
        let template = match step_count {
            Some(_) => "{msg:>11} {bar:40.cyan/dim} {percent:>3}%  {eta} left",
            None => "{msg:>11} {spinner} {elapsed}",
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_length(step_count.unwrap_or(u64::MAX));
        bar.reset();
        bar.set_message(name);
        bar.enable_steady_tick(Duration::from_millis(100));
    }
}

impl Monitor for Console {
    fn begin(&self, stage: Stage, step_count: Option<u64>) {
        let name = match stage {
            Stage::Sample => "reading",
            Stage::Impute => "imputing",
            Stage::Scale => "scaling",
            Stage::Neighbors => "neighbors",
            Stage::Graph => "graph",
            Stage::Geodesics => "paths",
            Stage::Axes => "axes",
            Stage::Stress => "stress",
            Stage::Assess => "assessing",
            Stage::Transform => "embedding",
        };
        self.begin_task(name, step_count);
    }

    fn advance(&self, step_count: u64) {
        if let Some(bar) = &self.bar {
            bar.inc(step_count);
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

/// A number with thousands separators.
pub fn format_count(number: u64) -> impl Display {
    HumanCount(number)
}

/// Prints a result on standard output.
pub fn print_result(text: &str) -> Result<()> {
    Pending::create(Path::new("-"))?.fill(|stdout| stdout.write_all(text.as_bytes()))
}
