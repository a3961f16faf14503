//! `isofold mapper`

mod output;

use std::path::PathBuf;

use isofold_batch::{
    Error, FileRowSource, Job, Missing, Options, Result, Source, describe_features,
};
use isofold_engine::mapper::{
    Clusters, Lens, MEAN_WARD_CLUSTERS, MapperParams, MapperResult, Spacing,
};
use isofold_engine::{Error as EngineError, Feature, Metric, RowLimit};
use isofold_view::{
    ImageOption, LabeledGraph, Labels, MapperView, PreviewSource, read_times,
    select_tooltip_columns,
};

use crate::args::{FeatureArgs, InputArgs};
use crate::console::{Console, format_count};
use crate::drawing::{SourceColumns, check_page_options, convert_engine_error, get_title};
use output::Output;

#[derive(clap::Args)]
pub struct Mapper {
    /// An interactive .html page, the graph as .json (- prints it), or each node's rows as .parquet or .csv
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// The column whose most frequent value names and colors each node
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,

    /// Extra columns to include in the page, as names or globs [default: none]
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    tooltip: Vec<String>,

    /// Show rows on the page as images of this size, or never [default: auto, for square gray images]
    #[arg(long, value_name = "WxH|auto|none")]
    image: Option<ImageOption>,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    features: FeatureArgs,

    #[command(flatten)]
    graph: GraphArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Graph")]
struct GraphArgs {
    /// One or two of density, eccentricity, pca, isomap, or the name of a column
    #[arg(long, value_name = "LENS[,LENS]", value_delimiter = ',', default_value = "density")]
    lens: Vec<Lens>,

    /// The radius of the density lens [default: the 10th percentile of the distances]
    #[arg(long, value_name = "R")]
    lens_radius: Option<f64>,

    /// The number of bins along every lens, or along each [default: 10, or fewer for under 320 rows]
    #[arg(long, value_name = "N[,N]", value_delimiter = ',')]
    bins: Vec<usize>,

    /// The fraction of a bin that overlaps the next, from 0 to 0.9 [default: 0.3, or up to 0.45 for under 500 rows]
    #[arg(long, value_name = "FRACTION[,FRACTION]", value_delimiter = ',')]
    overlap: Vec<f64>,

    /// Bins of equal-width, or of equal-count
    #[arg(long, value_name = "KIND", default_value = "equal-width")]
    cover: Spacing,

    /// The number of clusters per bin, by Ward linkage; `auto` adapts to each bin; `dbscan` omits noise
    #[arg(long, value_name = "N|auto|dbscan", default_value = "auto")]
    clusters: Clusters,

    /// The radius of dbscan [default: the distance within which 95% of the rows have 10 neighbors]
    #[arg(long, value_name = "R")]
    eps: Option<f64>,

    /// The rows within --eps of a core row, itself included [default: 3]
    #[arg(long, value_name = "N")]
    min_samples: Option<usize>,

    /// euclidean, manhattan, chebyshev, minkowski:P, cosine (the chord between unit vectors, not 1 - cos),
    /// correlation, braycurtis, jaccard, hamming, or precomputed for a square matrix
    #[arg(long, value_name = "NAME", default_value_t)]
    metric: Metric,

    /// Scale each feature to unit variance
    #[arg(long)]
    standardize: bool,

    /// The number of rows clustered; other rows join the nearest cluster in their bins [default: 10000]
    #[arg(long, value_name = "N|all")]
    sample: Option<RowLimit>,

    /// The random seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl GraphArgs {
    fn into_params(self, memory: u64) -> MapperParams {
        let Self {
            lens_radius,
            bins,
            overlap,
            clusters,
            eps,
            min_samples,
            metric,
            standardize,
            sample,
            seed,
            ..
        } = self;
        let (lenses, spacing) = (self.lens, self.cover);
        MapperParams {
            lenses,
            lens_radius,
            bins,
            overlap,
            spacing,
            clusters,
            eps,
            min_samples,
            metric,
            standardize,
            sample,
            seed,
            memory,
        }
    }
}

impl Mapper {
    pub fn run(self, console: &Console) -> Result<()> {
        let options = self.features.options(self.input.options());
        // A quarter of the budget is for prefetching, and for buffering a small input.
        let budget = options.memory;
        let mapper = self.graph.into_params(budget / 4 * 3).check()?;
        let rescale_memory_error = |error| match error {
            EngineError::Memory { required_bytes, suggestion, .. } => EngineError::Memory {
                required_bytes: required_bytes.div_ceil(3).saturating_mul(4),
                budget_bytes: budget,
                suggestion,
            }
            .into(),
            other => convert_engine_error(other),
        };

        let source = self.input.open(console)?;
        let table = SourceColumns { source: &source, memory: budget / 2 };
        let output = Output::reserve(&source, &self.output)?;
        let options = Options { keep: Some(Vec::new()), memory: table.memory, ..options };
        let job = create_job(&source, &options, &mapper, self.label.as_ref())?;
        let feature_count = Feature::count_values(job.features());
        console.log("features", describe_features(job.features()));
        let is_page = matches!(output, Output::Page(_));
        check_page_options(is_page, &self.tooltip, self.image)?;
        select_tooltip_columns(&source.schema(), &self.tooltip)
            .map_err(|error| table.add_context(error))?;
        if let Some(ImageOption::Shape(shape)) = self.image {
            shape.count_channels(feature_count).map_err(|error| table.add_context(error))?;
        }
        // The size of sparse rows is known, and checked, only after they have been read.
        let row_len = if job.has_sparse_rows(mapper.metric)? { 1 } else { feature_count };
        mapper
            .check_memory(source.row_count().unwrap_or_default() as usize, row_len, 1)
            .map_err(rescale_memory_error)?;

        let read_lens = |name: &str| read_time_lens(&table, name, options.missing).transpose();
        let (input, columns) = FileRowSource::read(&source, &job, &mapper, &read_lens, console)?;
        let row_indices: Option<Vec<_>> =
            (input.skipped_count() > 0).then(|| input.row_indices().collect());
        let row_indices = row_indices.as_deref();
        let labels = self.label.map(|name| Labels::read(&table, &name, row_indices)).transpose();
        let labels = labels.map_err(|error| table.add_context(error))?;
        let result = match is_page {
            true => mapper.fit_all_settings(&input, columns, console),
            false => mapper.fit(&input, columns, console),
        };
        let (result, title) =
            (result.map_err(rescale_memory_error)?, get_title(&self.input.inputs[0]));

        let view =
            MapperView { title: &title, result: &result, row_indices, labels: labels.as_ref() };
        let preview = PreviewSource {
            rows: &input,
            features: job.features(),
            columns: &table,
            tooltip: &self.tooltip,
            image: self.image.unwrap_or_default(),
            skipped_count: input.skipped_count() as u64,
        };
        let graph = view.graph();
        output.write(&graph, || view.html(&preview).map_err(|error| table.add_context(error)))?;
        log_summary(console, &result, &graph, input.skipped_count());
        console.log("wrote", self.output.display());
        Ok(())
    }
}

/// Reads the lens `name` as milliseconds since the Unix epoch, if it is a column of times.
fn read_time_lens(table: &SourceColumns, name: &str, missing: Missing) -> Result<Option<Vec<f64>>> {
    let times = read_times(table, name).map_err(|error| table.add_context(error))?;
    match times.iter().flatten().position(|time| time.is_nan()) {
        Some(row) if missing == Missing::Error => Err(Error::File {
            path: table.source.paths().next().map(PathBuf::from).unwrap_or_default(),
            reason: format!(
                "row {} has no value in the lens `{name}`\n hint: --missing skip omits such rows",
                row + 1
            ),
        }),
        _ => Ok(times),
    }
}

/// Selects the features. The `label` column is excluded unless `--features` lists it.
fn create_job<'a>(
    source: &'a Source,
    options: &Options,
    params: &MapperParams,
    label: Option<&String>,
) -> Result<Job<'a>> {
    let mut options = options.clone();
    if options.features.is_empty() {
        options.exclude.extend(label.cloned());
    }
    if params.metric != Metric::Precomputed {
        let job = Job::of_numbers(source, &options)?;
        job.check_not_distance_matrix()?;
        return Ok(job);
    }
    if options.missing == Missing::Skip {
        return Err(Error::Usage("--missing skip does not apply to --metric precomputed".into()));
    }
    Job::of_distances(source, &options)
}

fn log_summary(console: &Console, result: &MapperResult, graph: &LabeledGraph, skipped: usize) {
    let rows = result.clustering().rows.len();
    if skipped > 0 {
        console.log(
            "skipped",
            format_args!(
                "{} row(s) with missing values, which are in no node",
                format_count(skipped as u64)
            ),
        );
    }
    let radius = result.lens_radius.map(|radius| format!(", within a radius of {}", radius as f32));
    console.log("lens", format_args!("{}{}", graph.lens.join(" and "), radius.unwrap_or_default()));
    if result.sample_count < rows {
        let (sample, rows) = (format_count(result.sample_count as u64), format_count(rows as u64));
        console.log(
            "note",
            format_args!(
                "clustered a sample of {sample} of {rows} rows; other rows joined the nearest cluster"
            ),
        );
    }
    if result.is_subdivided() {
        console.log("note", format_args!("few gaps separate the rows, so Ward linkage cut the bins into at most {MEAN_WARD_CLUSTERS} clusters on average, which can create spurious components and cycles; --clusters sets a number"));
    }
    if let Some(eps) = result.eps {
        let noise_count = format_count(result.count_noise_rows() as u64);
        console.log(
            "dbscan",
            format_args!("eps {}; {noise_count} noise row(s) are in no node", eps as f32),
        );
    }
    let purity = graph.purity.map(|purity| format!(", purity {purity:.3}")).unwrap_or_default();
    let [nodes, edges] =
        [graph.nodes.len(), graph.edges.len()].map(|number| format_count(number as u64));
    console.log("graph", format_args!("{nodes} nodes, {edges} edges{purity}"));
}
