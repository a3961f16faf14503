//! `isofold export`

use std::path::PathBuf;

use isofold_batch::{Pending, Result, read_model};

use crate::args;
use crate::console::{Console, format_count};

/// An error above this fraction of the embedding's radius blurs its main structure.
const MAX_ACCEPTABLE_ERROR: f64 = 0.25;

#[derive(clap::Args)]
pub struct Export {
    /// A model from `embed --save-model`
    model: PathBuf,

    /// Where to write the compact model
    #[arg(short, long, value_name = "SMALL")]
    output: PathBuf,

    /// Its maximum size, not counting the firmware
    #[arg(long, value_name = "SIZE", default_value = "64KiB", value_parser = args::parse_size)]
    flash: u64,
}

impl Export {
    pub fn run(self, console: &Console) -> Result<()> {
        args::check_distinct_paths([Some(&self.model), Some(&self.output)])?;
        let full_model = read_model(&self.model)?;
        let mut file = Pending::create(&self.output)?;
        let compact_model = full_model.to_compact(self.flash)?;
        let mut bytes = Vec::new();
        compact_model.write(&mut bytes)?;
        file.fill(|writer| writer.write_all(&bytes))?;
        file.commit()?;

        let info = compact_model.info();
        let compact = info.compact.expect("the model is compact");
        let (size, rows) =
            (format_count(bytes.len() as u64), format_count(info.stored_rows as u64));
        let accuracy = (compact.accuracy)
            .map(|accuracy| format!("; accuracy {accuracy:.3} on held-out blocks of rows"));
        let accuracy = accuracy.unwrap_or_default();
        console.log("flash", format_args!("{size} bytes, for {rows} rows{accuracy}"));
        let unit = if compact_model.window().is_some() { "window" } else { "row" };
        console.log(
            "RAM",
            format_args!(
                "at most {} bytes to transform a {unit}",
                format_count(compact.ram as u64)
            ),
        );
        console.log(
            "error",
            format_args!("{:.4} of the embedding's radius, on held-out rows", compact.error),
        );
        if let rows @ 1.. = full_model.count_outliers() {
            let effect =
                "the error does not count them, and rows like them will show only a large distance";
            console.log(
                "warning",
                format_args!("excluded {rows} fitted row(s) far from the rest; {effect}"),
            );
        }
        if let classes @ [first, ..] = &compact_model.list_unfitted_classes()[..] {
            let count = classes.len();
            console.log(
                "warning",
                format_args!("{count} class(es), such as `{first}`, have no stored row, so they are never predicted; try more --flash"),
            );
        }
        if compact.error > MAX_ACCEPTABLE_ERROR {
            let hint = "try more --flash, or fewer features, or center them if they lie far from 0";
            console.log(
                "warning",
                format_args!("that is only a rough approximation of the embedding; {hint}"),
            );
        }
        console.log("wrote", self.output.display());
        Ok(())
    }
}
