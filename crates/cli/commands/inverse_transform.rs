//! `isofold inverse-transform`

use std::path::PathBuf;

use isofold_batch::{Job, Result, TransformConfig, describe_features, read_model};

use crate::args::{self, InputArgs, TableOutputArgs};
use crate::console::Console;
use crate::summary;

#[derive(clap::Args)]
#[command(mut_arg("missing", |arg| arg.hide_possible_values(true).help("What a null or NaN coordinate does: `error`, or `skip` for null features")))]
#[command(mut_arg("prefix", |arg| arg.help("Read the coordinates from PREFIX0, PREFIX1, ... [default: dim_]")))]
#[command(mut_arg("keep", |arg| arg.help("The input columns to pass through to the output; '' for none [default: all but the coordinates]")))]
pub struct InverseTransform {
    /// A model saved by `embed --save-model`
    model: PathBuf,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    output: TableOutputArgs,
}

impl InverseTransform {
    pub fn run(self, console: &Console) -> Result<()> {
        let (target, options) = (self.output.target(), self.output.options(self.input.options()));
        args::check_distinct_paths([Some(&self.model), Some(&target.path)])?;
        let model = read_model(&self.model)?;
        let config = TransformConfig { model: &model, options: &options, target: &target };
        let source = self.input.open_for_transform(config, console)?;
        let job = Job::of_coordinates(&source, &model, &options)?;
        let output = job.output(&target, model.dims())?;
        console.log("features", describe_features(model.features()));
        summary::log_output(console, &target, &output.write(&model, None, console)?);
        Ok(())
    }
}
