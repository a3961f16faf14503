//! Options that several commands share.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use isofold_batch::{
    Error, Format, Missing, Options, Pending, Result, Source, Target, TransformConfig, resolve_path,
};
use isofold_engine::{GraphMode, Method, Metric, Neighborhood, Params, RowLimit};

use crate::allocator::limit_retained_memory;
use crate::console::Console;
use crate::read_args::ReadArgs;

#[derive(clap::Args)]
pub struct InputArgs {
    /// Parquet, Arrow, .npy, sparse .npz, CSV, JSON Lines or other text files, directories or globs; - for standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,

    /// What a null or NaN does; `skip` gives its row null coordinates, and `impute` estimates it from similar rows
    #[arg(long, default_value = "error", help_heading = "Input")]
    #[arg(value_parser = PossibleValuesParser::new(["error", "skip", "impute"]).map(|value| match &*value {
        "skip" => Missing::Skip,
        "impute" => Missing::Impute,
        _ => Missing::Error,
    }))]
    missing: Missing,

    #[command(flatten)]
    read: ReadArgs,

    /// The budget for peak resident memory; it never changes a result
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = parse_size, display_order = 99)]
    memory: u64,
}

impl InputArgs {
    /// Opens the inputs for any number of passes.
    pub fn open(&self, console: &Console) -> Result<Source> {
        limit_retained_memory(self.memory);
        self.read.open(&self.inputs, None, console)
    }

    /// Opens the inputs for one pass, in which a pipe's rows are handled as they arrive.
    pub fn open_for_transform(&self, config: TransformConfig, console: &Console) -> Result<Source> {
        limit_retained_memory(self.memory);
        self.read.open(&self.inputs, Some(config), console)
    }

    pub fn options(&self) -> Options {
        Options { missing: self.missing, memory: self.memory, ..Options::default() }
    }
}

#[derive(clap::Args)]
pub struct FeatureArgs {
    /// The feature columns, as names or globs; text and booleans are categories [default: the vector column, else the numeric ones]
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Input")]
    features: Vec<String>,

    /// Columns that are not features
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Input")]
    exclude: Vec<String>,
}

impl FeatureArgs {
    pub fn options(&self, options: Options) -> Options {
        Options {
            features: remove_empty_names(&self.features),
            exclude: remove_empty_names(&self.exclude),
            ..options
        }
    }
}

#[derive(clap::Args)]
pub struct TableOutputArgs {
    /// A .parquet, .csv, .tsv or .arrow file; DIRECTORY/ to mirror the input; - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// parquet, csv, tsv or arrow [default: by extension, or as the input]
    #[arg(long)]
    format: Option<Format>,

    /// The input columns to pass through to the output; '' for none [default: all but the features]
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    keep: Option<Vec<String>>,

    /// Name the new columns PREFIX0, PREFIX1, ... [default: dim_]
    #[arg(long)]
    prefix: Option<String>,

    /// Write text such as =1+1 to CSV and TSV files without a leading apostrophe
    #[arg(long)]
    no_escape_formulas: bool,

    /// Delete the files that isofold wrote to DIRECTORY/ for inputs that no longer exist
    #[arg(long, conflicts_with = "no_prune")]
    prune: bool,

    /// Keep those files, even if newer outputs may hold the same rows
    #[arg(long)]
    no_prune: bool,
}

impl TableOutputArgs {
    pub fn target(&self) -> Target {
        Target { path: self.output.clone(), format: self.format }
    }

    pub fn options(&self, options: Options) -> Options {
        let (keep, prefix) = (self.keep.as_deref().map(remove_empty_names), self.prefix.clone());
        let prune = (self.prune || self.no_prune).then_some(self.prune);
        Options { keep, prefix, prune, escape_formulas: !self.no_escape_formulas, ..options }
    }
}

#[derive(clap::Args)]
pub struct OutputArgs {
    #[command(flatten)]
    table: TableOutputArgs,

    /// Add a `distance` column: how far each row lies from the fitted rows
    #[arg(long)]
    distance: bool,

    /// Add a `predicted_label` column: the vote of the nearest fitted rows
    #[arg(long)]
    predict: bool,

    /// Add an `anomaly_score` column, which about 1% of unseen rows like the fitted ones have above 1
    #[arg(long)]
    anomaly: bool,

    /// No window spans a change in these columns; '' for none [default: those of the model]
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Input")]
    group_by: Option<Vec<String>>,

    /// Write the run's details as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Plot the output, as an interactive .html page or a .png image
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,

    /// Other output columns to include in an .html plot, as names or globs
    #[arg(long, value_name = "COLS", value_delimiter = ',', requires = "plot")]
    pub tooltip: Vec<String>,

    /// Show each row's features in an .html plot as an image of this size; `auto` for a square
    #[arg(long, value_name = "WxH|auto", requires = "plot")]
    pub image: Option<isofold_view::ImageOption>,
}

impl OutputArgs {
    pub fn target(&self) -> Target {
        self.table.target()
    }

    pub fn options(&self, options: Options) -> Options {
        Options {
            distance: self.distance,
            predict: self.predict,
            anomaly: self.anomaly,
            group_by: self.group_by.as_deref().map(remove_empty_names),
            ..self.table.options(options)
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Fitting")]
pub struct FitArgs {
    /// isomap, mds (which minimizes stress), classical-mds or pca
    #[arg(long, default_value_t)]
    method: Method,

    /// The number of output dimensions
    #[arg(short, long, value_name = "N", default_value_t = 2)]
    dims: usize,

    /// The neighbors of each row; `auto` compares fits [default: 10]
    #[arg(short = 'k', long, value_name = "N|auto", alias = "neighbours")]
    neighbors: Option<Neighborhood>,

    /// Take as neighbors all rows within this distance
    #[arg(long, value_name = "R", conflicts_with = "neighbors")]
    radius: Option<f64>,

    /// `plain` is standard Isomap; `auto` repairs the graph when that is clearly better [default: auto]
    #[arg(long, value_name = "auto|plain")]
    graph: Option<GraphMode>,

    /// euclidean, manhattan, chebyshev, minkowski:P, cosine (the chord between unit vectors, not 1 - cos),
    /// correlation, braycurtis, jaccard, hamming, or precomputed for a square matrix
    #[arg(long, value_name = "NAME", default_value_t)]
    metric: Metric,

    /// The rows fitted; the others are transformed [default: 100000; for mds, 10000]
    #[arg(long, value_name = "N|all")]
    sample: Option<RowLimit>,

    /// `all` is exact Isomap [default: all up to 5000 rows, else from 256 until convergence]
    #[arg(long, value_name = "N|all")]
    landmarks: Option<RowLimit>,

    /// The maximum iterations of mds
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,

    /// Stop mds when an iteration lowers stress by less than this fraction
    #[arg(long, value_name = "X")]
    min_relative_change: Option<f64>,

    /// Scale each feature to unit variance
    #[arg(long)]
    standardize: bool,

    /// Fit outliers and hubs too, instead of only transforming them
    #[arg(long)]
    keep_outliers: bool,

    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl FitArgs {
    pub fn params(&self) -> Params {
        Params {
            method: self.method,
            dims: self.dims,
            metric: self.metric,
            neighborhood: self.radius.map(Neighborhood::Radius).or(self.neighbors),
            graph: self.graph,
            sample: self.sample,
            landmarks: self.landmarks,
            max_iterations: self.max_iterations,
            min_relative_change: self.min_relative_change,
            standardize: self.standardize,
            keep_outliers: self.keep_outliers,
            seed: self.seed,
            ..Params::default()
        }
    }
}

fn remove_empty_names(list: &[String]) -> Vec<String> {
    list.iter().filter(|name| !name.is_empty()).cloned().collect()
}

/// Parses a number of bytes. `KiB` and a bare `K` are 1,024 of them, and `KB` is 1,000.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let config = parse_size::Config::new();
    let config = if text.ends_with(['b', 'B']) { config } else { config.with_binary() };
    let byte_count = config.parse_size(text).ok().filter(|&byte_count| byte_count > 0);
    byte_count.ok_or("expected a size such as 64KiB, 512MiB or 2GB")
}

/// Rejects two arguments that name one file.
pub fn check_distinct_paths<const N: usize>(paths: [Option<&PathBuf>; N]) -> Result<()> {
    let mut seen = Vec::new();
    for path in paths.into_iter().flatten() {
        let resolved = resolve_path(path);
        if seen.contains(&resolved) {
            return Err(Error::Usage(format!(
                "{} is named for two different files",
                path.display()
            )));
        }
        seen.push(resolved);
    }
    Ok(())
}

/// Reserves an extra output before the work starts, unless it is one of the inputs.
pub fn reserve_output(source: &Source, path: Option<&Path>) -> Result<Option<Pending>> {
    path.map(|path| source.check_output_path(path).and_then(|()| Pending::create(path))).transpose()
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn parse_size_accepts_binary_and_decimal_units() {
        let sizes = [
            ("512MiB", 512 << 20),
            ("1.5g", 3 << 29),
            ("64 KiB", 65536),
            ("2GB", 2_000_000_000),
            ("100", 100),
        ];
        for (text, bytes) in sizes {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "MiB", "-1G", "0", "3 apples", "1ki1", "5é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
