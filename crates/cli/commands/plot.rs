//! `isofold plot`

use std::fs;
use std::path::{Path, PathBuf};

use isofold_batch::{Error, Job, Options, Result, Source};
use isofold_engine::DEFAULT_MEMORY;
use isofold_view::{Curve, ImageOption, Panel};

use crate::console::Console;
use crate::drawing::{PlotFile, SourceColumns, check_page_options, get_title, read_row_images};
use crate::read_args::ReadArgs;

#[derive(clap::Args)]
pub struct Plot {
    /// The output of `embed` or `transform`, or any other table
    #[arg(required = true, value_name = "EMBEDDING")]
    inputs: Vec<PathBuf>,

    /// An interactive .html page, or a .png image of every row
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// The column that colors the points [default: a label column, if there is one]
    #[arg(long, value_name = "COLUMN", alias = "colour")]
    color: Option<String>,

    /// The column that names the points
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,

    /// Extra columns to include in the page, as names or globs [default: none]
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    tooltip: Vec<String>,

    /// Show each row's features in its tooltip as an image of this size; `auto` for a square
    #[arg(long, value_name = "WxH|auto")]
    image: Option<ImageOption>,

    /// The pixels of --image [default: the vector column, or the numeric columns that are not plotted]
    #[arg(long, value_name = "COLS", value_delimiter = ',', requires = "image")]
    features: Vec<String>,

    /// 2 or 3 columns to plot; repeat it for panels side by side [default: dim_0,dim_1[,dim_2]]
    #[arg(long, value_name = "[CAPTION=]COLS")]
    axes: Vec<String>,

    /// Chart the residual variance in a report from `embed --report`; repeat it to compare fits
    #[arg(long, value_name = "REPORT")]
    curve: Vec<PathBuf>,

    /// The heading [default: the input's name]
    #[arg(long)]
    title: Option<String>,

    #[command(flatten)]
    read: ReadArgs,
}

impl Plot {
    pub fn run(self, console: &Console) -> Result<()> {
        let source = self.read.open(&self.inputs, None, console)?;
        let file = PlotFile::create(&source, &self.output)?;
        check_page_options(!file.is_image, &self.tooltip, self.image)?;
        let mut plot = isofold_view::Plot {
            title: self.title.unwrap_or_else(|| get_title(&self.inputs[0])),
            panels: self.axes.iter().map(|axes| parse_panel(axes, &source)).collect(),
            color: self.color,
            label: self.label,
            images: None,
            tooltip: self.tooltip,
            curves: self.curve.iter().map(|report| read_curve(report)).collect::<Result<_>>()?,
        };
        if let Some(option) = self.image {
            let exclude = if self.features.is_empty() {
                list_plotted_columns(&plot, &source)
            } else {
                Vec::new()
            };
            let options = Options { features: self.features, exclude, ..Options::default() };
            plot.images = read_row_images(&Job::of_numbers(&source, &options)?, option)?;
        }
        file.write_plot(&plot, &SourceColumns { source: &source, memory: DEFAULT_MEMORY }, console)
    }
}

/// The columns that `plot` names as axes, color or label, and an embedding's default coordinates.
fn list_plotted_columns(plot: &isofold_view::Plot, source: &Source) -> Vec<String> {
    let axes = plot.panels.iter().flat_map(|panel| &panel.axes);
    let named: Vec<_> = axes.chain(&plot.color).chain(&plot.label).collect();
    let schema = source.schema();
    let names = schema.fields().iter().map(|field| field.name());
    names.filter(|name| named.contains(name) || name.starts_with("dim_")).cloned().collect()
}

/// Parses `[CAPTION=]COLS`.
fn parse_panel(text: &str, source: &Source) -> Panel {
    let is_column = |name| source.schema().column_with_name(name).is_some();
    // A column name may itself contain `=`.
    let captioned = text.split_once('=').filter(|_| !text.split(',').all(is_column));
    let (title, axes) = captioned.unwrap_or(("", text));
    Panel { title: title.into(), axes: axes.split(',').map(String::from).collect() }
}

fn read_curve(report: &Path) -> Result<Curve> {
    let bytes = fs::read(report).map_err(Error::io(report))?;
    let values = serde_json::from_slice::<serde_json::Value>(&bytes)
        .and_then(|mut report| {
            serde_json::from_value(
                report.get_mut("residual_variance").map(std::mem::take).unwrap_or_default(),
            )
        })
        .ok()
        .filter(|values: &Vec<f64>| !values.is_empty());
    let reason = "expected a report from `embed --report`, with a `residual_variance`".into();
    let values = values.ok_or(Error::File { path: report.into(), reason })?;
    Ok(Curve { name: report.file_stem().unwrap_or_default().to_string_lossy().into(), values })
}
