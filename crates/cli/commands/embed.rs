//! `isofold embed`

use std::path::PathBuf;

use isofold_batch::{FitConfig, Result, RunConfig, embed_files, read_model};
use isofold_engine::Params;

use crate::args::{self, FeatureArgs, FitArgs, InputArgs, OutputArgs};
use crate::console::Console;
use crate::run_files::RunFiles;
use crate::summary;
use crate::window_args::WindowArgs;

#[derive(clap::Args)]
pub struct Embed {
    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    features: FeatureArgs,

    #[command(flatten)]
    output: OutputArgs,

    /// Save the model, for `transform` and `export`
    #[arg(long, value_name = "FILE")]
    save_model: Option<PathBuf>,

    /// Rotate and reflect the new embedding onto an earlier model's
    #[arg(long, value_name = "MODEL", help_heading = "Fitting")]
    align_to: Option<PathBuf>,

    #[command(flatten)]
    fit: FitArgs,

    #[command(flatten)]
    window: WindowArgs,
}

impl Embed {
    pub fn run(self, console: &Console) -> Result<()> {
        let params =
            Params { assess: self.output.report.is_some(), ..self.fit.params() }.check()?;
        let target = self.output.target();
        args::check_distinct_paths([
            Some(&target.path),
            self.save_model.as_ref(),
            self.output.report.as_ref(),
            self.output.plot.as_ref(),
        ])?;
        // `--save-model` may equal `--align-to`, so that each refit aligns to the last.
        args::check_distinct_paths([
            self.align_to.as_ref(),
            Some(&target.path),
            self.output.report.as_ref(),
            self.output.plot.as_ref(),
        ])?;
        let reference_model = self.align_to.as_deref().map(read_model).transpose()?;
        let source = self.input.open(console)?;
        let options = self.output.options(self.features.options(self.input.options()));
        let options = self.window.options(options);

        let mut run_files = RunFiles::new(&self.output, &options, params.dims, console);
        let (fit, write_summary) = embed_files(
            RunConfig { source: &source, options: &options, target: &target, monitor: console },
            FitConfig { params: &params, reference_model, model_path: self.save_model.as_deref() },
            &mut run_files,
        )?;
        if fit.model.params().standardize && !params.standardize && options.window.is_none() {
            console.log(
                "note", "every feature was standardized, because categories and times have no unit in common with numbers",
            );
        }
        summary::log_window(console, &fit.model);
        summary::log_fit(console, fit.model.params(), &fit.report);
        summary::log_labels(console, &fit.model);
        if options.anomaly {
            console.log(
                "note",
                "a fitted row has an anomaly score of 0; score new rows with `transform`",
            );
        }
        run_files.log_outputs(&write_summary);
        self.save_model.iter().for_each(|path| summary::log_model(console, path));
        Ok(())
    }
}
