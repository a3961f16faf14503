//! `isofold transform`

use std::path::PathBuf;

use isofold_batch::{Options, Result, RunConfig, TransformConfig, read_model, transform_files};

use crate::args::{self, InputArgs, OutputArgs};
use crate::console::Console;
use crate::run_files::RunFiles;

#[derive(clap::Args)]
pub struct Transform {
    /// A model saved by `embed --save-model`
    model: PathBuf,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    output: OutputArgs,

    /// Fail, and write nothing, if more than this fraction of the rows have an anomaly score above 1
    #[arg(long, value_name = "FRACTION")]
    max_drift: Option<f64>,
}

impl Transform {
    pub fn run(self, console: &Console) -> Result<()> {
        let target = self.output.target();
        args::check_distinct_paths([
            Some(&self.model),
            Some(&target.path),
            self.output.report.as_ref(),
            self.output.plot.as_ref(),
        ])?;
        let options =
            Options { max_drift: self.max_drift, ..self.output.options(self.input.options()) };
        let model = read_model(&self.model)?;
        let config = TransformConfig { model: &model, options: &options, target: &target };
        let source = self.input.open_for_transform(config, console)?;

        let mut run_files = RunFiles::new(&self.output, &options, model.dims(), console);
        let run =
            RunConfig { source: &source, options: &options, target: &target, monitor: console };
        let write_summary = transform_files(run, &model, &mut run_files)?;
        run_files.log_outputs(&write_summary);
        Ok(())
    }
}
