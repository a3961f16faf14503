//! `--report` and `--plot`, which `embed` and `transform` commit together with their output.

use isofold_batch::{Job, Options, Pending, Result, RunHooks, StagedRun, WriteSummary};

use crate::args::{self, OutputArgs};
use crate::console::Console;
use crate::drawing::OutputPlot;
use crate::summary;

pub struct RunFiles<'a> {
    args: &'a OutputArgs,
    options: &'a Options,
    dims: usize,
    console: &'a Console,
    report_file: Option<Pending>,
    plot: Option<OutputPlot>,
}

impl<'a> RunFiles<'a> {
    pub fn new(
        args: &'a OutputArgs,
        options: &'a Options,
        dims: usize,
        console: &'a Console,
    ) -> Self {
        Self { args, options, dims, console, report_file: None, plot: None }
    }

    /// Logs the committed output and plot.
    pub fn log_outputs(&self, write_summary: &WriteSummary) {
        summary::log_output(self.console, &self.args.target(), write_summary);
        self.args.plot.iter().for_each(|path| self.console.log("drew", path.display()));
    }
}

impl RunHooks for RunFiles<'_> {
    fn begin_run(&mut self, job: &Job) -> Result<()> {
        summary::log_columns(self.console, job);
        self.report_file = args::reserve_output(job.source(), self.args.report.as_deref())?;
        self.plot = OutputPlot::create(job, self.args, self.options, self.dims, self.console)?;
        Ok(())
    }

    fn reads_output(&self) -> bool {
        self.plot.is_some()
    }

    fn stage_files(&mut self, run: &StagedRun) -> Result<Vec<Pending>> {
        summary::write_report(self.report_file.as_mut(), run.model, run.report, run.summary)?;
        let plot_file =
            self.plot.take().map(|plot| plot.stage(run.paths, self.console)).transpose()?;
        Ok(self.report_file.take().into_iter().chain(plot_file).collect())
    }
}
