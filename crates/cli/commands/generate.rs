//! `isofold generate`

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray, Float32Array, RecordBatch};
use arrow_schema::{DataType, Field};
use isofold_batch::{Format, Result, Target, Writer};
use isofold_engine::shapes::{self, Generator};
use isofold_engine::{MAX_FEATURES, Monitor};
use rayon::prelude::*;

use crate::console::{Console, format_count};

const VALUES_PER_BATCH: u64 = 1 << 17;
/// The batches generated while the previous group is written.
const BATCHES_PER_GROUP: u64 = 16;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shape {
    SwissRoll,
    SCurve,
}

#[derive(clap::Args)]
pub struct Generate {
    shape: Shape,

    /// The number of rows
    #[arg(long, value_name = "N")]
    rows: u64,

    /// The standard deviation of Gaussian noise
    #[arg(long, value_name = "S", default_value_t = 0.0)]
    noise: f64,

    /// Write one vector of this many numbers instead of x, y and z
    #[arg(long, value_name = "D", value_parser = clap::value_parser!(u32).range(3..=MAX_FEATURES as i64))]
    features: Option<u32>,

    /// The seed of the points
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// A .parquet, .csv, .tsv or .arrow file, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// parquet, csv, tsv or arrow [default: by extension; csv for standard output]
    #[arg(long)]
    format: Option<Format>,
}

impl Generate {
    pub fn run(self, console: &Console) -> Result<()> {
        let shape = match self.shape {
            Shape::SwissRoll => shapes::Shape::SwissRoll,
            Shape::SCurve => shapes::Shape::SCurve,
        };
        let feature_count = self.features.unwrap_or(3);
        let generator = Generator::new(shape, self.noise, feature_count as usize, self.seed)?;
        let target = Target { path: self.output.clone(), format: self.format };
        let mut writer = Writer::create(&target, self.generate_batch(&generator, 0..0).schema())?;

        console.begin_task("generating", Some(self.rows));
        let batch_len = (VALUES_PER_BATCH / u64::from(feature_count)).max(1);
        let mut generated: Vec<RecordBatch> = Vec::new();
        for first in (0..self.rows).step_by((BATCHES_PER_GROUP * batch_len) as usize) {
            let ranges = (0..BATCHES_PER_GROUP).into_par_iter().map(|index| {
                first + index * batch_len..self.rows.min(first + (index + 1) * batch_len)
            });
            let generate_group = || {
                ranges
                    .filter(|rows| !rows.is_empty())
                    .map(|rows| self.generate_batch(&generator, rows))
                    .collect()
            };
            let (next, written) = rayon::join(generate_group, || writer.write(&generated));
            generated = written.map(|()| next)?;
            console.advance(BATCHES_PER_GROUP * batch_len);
        }
        writer.write(&generated)?;
        writer.finish()?;
        console.log(
            "wrote",
            format_args!(
                "{} rows to {}",
                format_count(self.rows),
                crate::summary::describe_target(&target)
            ),
        );
        Ok(())
    }

    fn generate_batch(&self, generator: &Generator, rows: Range<u64>) -> RecordBatch {
        let generated = generator.rows(rows);
        let take_column = |values: &[f64], stride: usize, first: usize| -> ArrayRef {
            Arc::new(Float32Array::from_iter_values(
                values.chunks_exact(stride).map(|row| row[first] as f32),
            ))
        };
        let mut columns: Vec<(&str, ArrayRef)> = match self.features {
            None => ["x", "y", "z"]
                .into_iter()
                .zip((0..3).map(|axis| take_column(&generated.points, 3, axis)))
                .collect(),
            Some(feature_count) => {
                let item = Arc::new(Field::new_list_field(DataType::Float32, false));
                let vectors = FixedSizeListArray::new(
                    item,
                    feature_count as i32,
                    take_column(&generated.points, 1, 0),
                    None,
                );
                vec![("features", Arc::new(vectors))]
            }
        };
        let truth = (0..2).map(|axis| take_column(generated.truth.as_flattened(), 2, axis));
        columns.extend(["target_u", "target_v"].into_iter().zip(truth));
        RecordBatch::try_from_iter(columns).expect("the columns are equally long")
    }
}
