//! The options of `embed` for windows and labels.

use isofold_batch::Options;

#[derive(clap::Args)]
#[command(next_help_heading = "Windows and labels")]
pub struct WindowArgs {
    /// Embed the mean, standard deviation, minimum and maximum of every N consecutive rows
    #[arg(long, value_name = "N")]
    window: Option<usize>,

    /// Start a window every M rows [default: N]
    #[arg(long, value_name = "M")]
    hop: Option<usize>,

    /// The rows per second, at which a board samples [default: from a time column]
    #[arg(long, value_name = "HZ")]
    sample_rate: Option<f64>,

    /// The column from which the sample rate is measured [default: by its type or name]
    #[arg(long, value_name = "COLUMN", conflicts_with = "sample_rate")]
    time_column: Option<String>,

    /// Store this column's labels in the model, for --predict
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
}

impl WindowArgs {
    pub fn options(&self, options: Options) -> Options {
        Options {
            window: self.window,
            hop: self.hop,
            sample_rate: self.sample_rate,
            time_column: self.time_column.clone(),
            label: self.label.clone(),
            ..options
        }
    }
}
