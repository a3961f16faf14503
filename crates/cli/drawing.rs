//! Adapts a source for plotting, and writes plot files.

use std::path::{Path, PathBuf};

use arrow_array::ArrayRef;
use arrow_schema::SchemaRef;
use isofold_batch::{Error, Job, Options, Pending, ReadOptions, Result, Source};
use isofold_engine::{Feature, Metric};
use isofold_view::{
    ColumnSource, Error as ViewError, ImageOption, Panel, Plot, RowImages, RowImagesBuilder,
};

use crate::args::OutputArgs;
use crate::console::Console;

/// A plot has at most three dimensions.
const MAX_AXIS_COUNT: usize = 3;

/// The columns of a source, read one batch at a time.
pub struct SourceColumns<'a> {
    pub source: &'a Source,
    /// The budget for prefetching, in bytes.
    pub memory: u64,
}

impl ColumnSource for SourceColumns<'_> {
    fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    fn scan(
        &self,
        columns: &[usize],
        visit: &mut (dyn FnMut(&[ArrayRef]) -> Result<(), ViewError> + Send),
    ) -> Result<(), ViewError> {
        let schema = self.schema();
        let keep =
            Some(columns.iter().map(|&column| schema.field(column).name().clone()).collect());
        let options = Options { keep, memory: self.memory, ..Options::default() };
        let scan = |job: Job| {
            job.scan(Metric::default(), |chunk| {
                visit(chunk.passthrough.columns()).map_err(|error| self.add_context(error))
            })
        };
        let scanned = Job::with_features(self.source, &[], &options).and_then(scan);
        scanned.map_err(|error| ViewError::Source(error.into()))
    }
}

impl SourceColumns<'_> {
    /// Adds the source's path and the relevant option to `error`.
    pub fn add_context(&self, error: ViewError) -> Error {
        let path = self.source.paths().next().map(PathBuf::from).unwrap_or_default();
        convert_view_error(error, path)
    }
}

/// Adds `path`, which names the plotted table, and the relevant option to `error`.
fn convert_view_error(error: ViewError, path: PathBuf) -> Error {
    let usage = |hint: &str| Error::Usage(format!("{}: {error}{hint}", path.display()));
    match error {
        ViewError::NoAxes { .. } | ViewError::NotNumeric { .. } => {
            usage("\n hint: name 2 or 3 columns of numbers or ISO 8601 dates with --axes")
        }
        ViewError::ImageShape { .. } => usage("\n hint: --image takes the size of one row's image"),
        ViewError::ImageCount { .. } => {
            usage("\n hint: --image needs one output row for each input row")
        }
        ViewError::NoColumn { .. } | ViewError::NotScalar { .. } => usage(""),
        ViewError::AxisCount { .. } | ViewError::PanelCount { .. } | ViewError::CurvesInImage => {
            Error::Usage(error.to_string())
        }
        ViewError::Engine(error) => convert_engine_error(error),
        ViewError::Source(cause) => cause.downcast().map_or_else(
            |other| Error::File { path: path.clone(), reason: other.to_string() },
            |error| *error,
        ),
        _ => Error::File { path, reason: error.to_string() },
    }
}

/// Recovers the read error that a `RowSource` returned to the engine.
pub fn convert_engine_error(error: isofold_engine::Error) -> Error {
    match error {
        isofold_engine::Error::Source(cause) => cause
            .downcast()
            .map_or_else(|other| isofold_engine::Error::Source(other).into(), |error| *error),
        other => other.into(),
    }
}

/// Reads the features of `job` as the image of each row.
pub fn read_row_images(job: &Job, option: ImageOption) -> Result<Option<RowImages>> {
    let row_count = job.source().row_count().ok_or_else(|| {
        Error::Usage("--image reads the input again, so it cannot be a pipe".into())
    })?;
    let builder = RowImagesBuilder::new(option, row_count, Feature::count_values(job.features()));
    let path = job.source().paths().next().map(PathBuf::from).unwrap_or_default();
    let Some(mut builder) = builder.map_err(|error| convert_view_error(error, path))? else {
        return Ok(None);
    };
    let mut first_row = 0;
    job.scan_incomplete(|rows| {
        builder.push_rows(first_row..first_row + rows.len() as u64, rows);
        first_row += rows.len() as u64;
        Ok(())
    })?;
    Ok(Some(builder.finish()))
}

/// Rejects `--tooltip` and `--image` unless the output is a page.
pub fn check_page_options(
    is_page: bool,
    tooltip: &[String],
    image: Option<ImageOption>,
) -> Result<()> {
    let options = [("--tooltip", !tooltip.is_empty()), ("--image", image.is_some())];
    match options.iter().find(|&&(_, is_set)| is_set && !is_page) {
        Some((option, _)) => Err(Error::Usage(format!("{option} applies only to an .html output"))),
        None => Ok(()),
    }
}

/// Returns the extension of `path`, in lower case.
pub fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Returns the file name of `path`. The directory is omitted, since pages are shared.
pub fn get_title(path: &Path) -> String {
    path.file_name().filter(|&name| name != "-").unwrap_or_default().to_string_lossy().into()
}

/// A reserved .html or .png file, so that a bad path fails before a long run.
pub struct PlotFile {
    file: Pending,
    pub is_image: bool,
}

impl PlotFile {
    pub fn create(source: &Source, path: &Path) -> Result<Self> {
        let is_image = match get_extension(path).as_str() {
            "png" => true,
            "html" | "htm" => false,
            _ => {
                return Err(Error::Usage(format!(
                    "{} must end with .html or .png",
                    path.display()
                )));
            }
        };
        source.check_output_path(path)?;
        Ok(Self { file: Pending::create(path)?, is_image })
    }

    pub fn write_plot(self, plot: &Plot, table: &SourceColumns, console: &Console) -> Result<()> {
        let file = self.stage(plot, table, console, |error| table.add_context(error))?;
        let path = file.path().to_owned();
        file.commit()?;
        console.log("drew", path.display());
        Ok(())
    }

    /// Renders `plot`, and returns its file uncommitted.
    fn stage(
        mut self,
        plot: &Plot,
        table: &SourceColumns,
        console: &Console,
        add_context: impl FnOnce(ViewError) -> Error,
    ) -> Result<Pending> {
        console.begin_task("drawing", None);
        let rendered = match self.is_image {
            true => plot.png(table).map(|image| (image.content, image.warnings)),
            false => plot.html(table).map(|page| (page.content.into_bytes(), page.warnings)),
        };
        let (bytes, warnings) = rendered.map_err(add_context)?;
        self.file.fill(|file| file.write_all(&bytes))?;
        warnings.iter().for_each(|warning| console.log("note", warning));
        Ok(self.file)
    }
}

/// `--plot`: a plot of a run's output.
pub struct OutputPlot {
    file: PlotFile,
    plot: Plot,
    /// Named in errors, since the rows are read from temporary files.
    output_path: PathBuf,
    memory: u64,
}

impl OutputPlot {
    /// Reserves the file that `args.plot` names, if any, for an embedding of `dims` dimensions.
    pub fn create(
        job: &Job,
        args: &OutputArgs,
        options: &Options,
        dims: usize,
        console: &Console,
    ) -> Result<Option<Self>> {
        let Some(path) = &args.plot else { return Ok(None) };
        let file = PlotFile::create(job.source(), path)?;
        check_page_options(!file.is_image, &args.tooltip, args.image)?;
        let target = args.target();
        if target.is_stream() {
            return Err(Error::Usage(
                "--plot reads the output back, so it cannot be a pipe".into(),
            ));
        }
        let axes = (0..dims.min(MAX_AXIS_COUNT)).map(|axis| options.axis_name(axis)).collect();
        let label = options.label.clone().filter(|name| job.passthrough().index_of(name).is_ok());
        if label != options.label {
            console.log("note", "the plot has no names, because --keep omits the --label column");
        }
        let plot = Plot {
            title: get_title(&target.path),
            panels: vec![Panel { axes, ..Panel::default() }],
            label,
            tooltip: args.tooltip.clone(),
            images: args.image.map_or(Ok(None), |option| read_row_images(job, option))?,
            ..Plot::default()
        };
        Ok(Some(Self { file, plot, output_path: target.path, memory: options.memory }))
    }

    /// Plots the rows at `output_paths`, and returns the file uncommitted.
    pub fn stage(self, output_paths: &[PathBuf], console: &Console) -> Result<Pending> {
        let options = ReadOptions { header: Some(true), ..ReadOptions::default() };
        let source = Source::open_with(output_paths, options)?;
        self.file.stage(
            &self.plot,
            &SourceColumns { source: &source, memory: self.memory },
            console,
            |error| match error {
                ViewError::NoColumn { .. } => Error::Usage(format!(
                    "{}: {error}\n hint: --tooltip shows columns of the output; add an input column with --keep",
                    self.output_path.display()
                )),
                other => convert_view_error(other, self.output_path),
            },
        )
    }
}
