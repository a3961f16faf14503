//! `isofold inspect`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use isofold_batch::{
    CellError, Error, Job, Options, ReadOptions, Result, Source, describe_features,
    has_magic_bytes, read_model,
};
use isofold_core::container::MAGIC;
use isofold_engine::{Feature, Model};
use serde_json::{Value, json};

use crate::args::FeatureArgs;
use crate::read_args::ReadArgs;
use crate::{console, error};

#[derive(clap::Args)]
pub struct Inspect {
    /// A model, or inputs as `embed` takes them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    features: FeatureArgs,

    #[command(flatten)]
    read: ReadArgs,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let options = self.features.options(Options::default());
        let (metadata, text) = match &self.files[..] {
            [file] if is_model(file)? => {
                if !(options.features.is_empty()
                    && options.exclude.is_empty()
                    && self.read.to_options() == ReadOptions::default())
                {
                    return Err(Error::Usage(
                        "the options for columns and text files do not apply to a model".into(),
                    ));
                }
                describe_model(&read_model(file)?)
            }
            files => describe_input(&Source::open_with(files, self.read.to_options())?, &options)?,
        };
        console::print_result(&if self.json { format!("{metadata:#}\n") } else { text })
    }
}

fn is_model(path: &Path) -> Result<bool> {
    Ok(path.extension().is_some_and(|extension| extension == "isofold")
        || has_magic_bytes(path, &MAGIC)?)
}

fn describe_model(model: &Model) -> (Value, String) {
    let metadata = json!(model.info());
    let mut displayed = metadata.clone();
    displayed["features"] = describe_features(model.input_features()).into();
    (metadata, format_lines(&displayed, 0))
}

/// Formats a JSON object as indented `name: value` lines.
fn format_lines(object: &Value, indent: usize) -> String {
    let format_line = |(name, value): (&String, &Value)| match value {
        Value::Null => String::new(),
        Value::Object(_) => format!("{:indent$}{name}:\n{}", "", format_lines(value, indent + 2)),
        Value::String(text) => format!("{:indent$}{name}: {text}\n", ""),
        other => format!("{:indent$}{name}: {other}\n", ""),
    };
    object.as_object().into_iter().flatten().map(format_line).collect()
}

fn describe_input(source: &Source, options: &Options) -> Result<(Value, String)> {
    // The columns are listed even when they are the reason that `embed` would fail.
    let (job, problem) = match Job::new(source, options) {
        Ok(job) => {
            let problem = job.check_not_distance_matrix().err();
            (Some(job), problem)
        }
        Err(
            error @ (Error::NoFeatures { .. }
            | Error::SeveralVectors { .. }
            | Error::Mismatch { .. }
            | Error::Cell { cause: CellError::Elided, .. }),
        ) => (None, Some(error)),
        Err(error) => return Err(error),
    };
    let problem = problem.as_ref().map(error::format_message);
    let features = job.as_ref().map_or(&[][..], Job::features);
    let omitted = job.as_ref().map_or(&[][..], Job::omitted_columns);
    let passthrough = job.as_ref().map_or_else(|| source.schema(), Job::passthrough);
    let passthrough_names: HashSet<_> =
        passthrough.fields().iter().map(|field| field.name()).collect();
    // Programs that parse `--json` match `carried`, so the value is stable.
    let get_role = |name| if passthrough_names.contains(name) { "carried" } else { "feature" };
    let schema = source.schema();
    let columns: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| (field.name(), field.data_type().to_string(), get_role(field.name())))
        .collect();
    let (files, rows) = (source.paths().len(), source.row_count().unwrap_or_default());

    let mut text = format!(
        "files: {files}\nrows: {rows}\nfeatures: {}\ncolumns:\n",
        describe_features(features)
    );
    let name_width = columns.iter().map(|(name, ..)| name.chars().count()).max().unwrap_or(0);
    text.extend(
        columns
            .iter()
            .map(|(name, data_type, role)| format!("  {name:name_width$}  {role}  {data_type}\n")),
    );
    text.extend(
        omitted.iter().map(|column| format!("omitted: `{}` ({})\n", column.name, column.reason)),
    );
    text.extend(source.notes().iter().chain(&problem).map(|note| format!("note: {note}\n")));
    let columns = columns
        .iter()
        .map(|(name, data_type, role)| json!({ "name": name, "type": data_type, "role": role }));
    let metadata = json!({
        "files": files,
        "rows": rows,
        "features": features,
        "width": Feature::count_values(features),
        "columns": columns.collect::<Vec<_>>(),
        "omitted": omitted,
        "notes": source.notes(),
        "problem": problem,
    });
    Ok((metadata, text))
}
