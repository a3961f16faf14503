//! `cargo xtask emulate`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, Float32Array, RecordBatch, StringArray, UInt64Array};
use arrow_schema::{Field, Schema, SchemaRef};
use arrow_select::take::take_record_batch;
use isofold_batch::{Chunk, Error, Options, Target, Writer, describe_features};
use isofold_engine::{Feature, Window};
use xtask_boards::{Emulator, Point};

use crate::firmware::Firmware;
use crate::inputs::{Input, to_f32_rows};

#[derive(clap::Args)]
pub struct Emulate {
    #[command(flatten)]
    firmware: Firmware,
    /// The rows to send, in any format that `isofold` reads
    #[arg(long, value_name = "ROWS")]
    input: PathBuf,
    /// Where to write the passthrough columns, the coordinates and the other results
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The columns to fit, as for `isofold embed`
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with = "model")]
    features: Vec<String>,
}

impl Emulate {
    pub fn run(self) -> Result<()> {
        let model = self.firmware.read_model()?;
        let input = Input::open(&self.input, model.as_ref(), &self.features)?;
        input.source.check_output_path(&self.output)?;
        let job = input.job()?;
        eprintln!("features {}", describe_features(job.features()));
        let mut board = Emulator::start(&self.firmware.build_image(model.as_ref())?, &[])?;
        board.read_reply()?;
        let columns = ResultColumns {
            dims: board.read_status_field("dims")?,
            has_label: model.as_ref().is_some_and(|file| file.model.labels().is_some()),
            has_score: self.firmware.shows_score(model.as_ref()),
        };
        let schema = columns.build_schema(&job.passthrough())?;
        let mut writer = Writer::create(&Target::new(&self.output), schema.clone())?;
        if model.is_none() {
            let (feature_count, max_feature_count) =
                (Feature::count_values(job.features()), board.read_status_field("features")?);
            ensure!(
                feature_count <= max_feature_count,
                "the input has {feature_count} features and {} fits at most {max_feature_count}; \
                 choose some with --features, or give a --model",
                self.firmware.board
            );
            let sample = input.sample_rows(board.read_status_field("capacity")?)?;
            eprintln!("{}", board.fit_rows(&sample)?);
        }

        let window = model.as_ref().and_then(|file| file.model.window());
        let (mut sender, mut rows) = (RowSender { board, window, group: None, sent_count: 0 }, 0);
        job.scan(input.metric(), |chunk| {
            let batch = sender.send_chunk(&chunk).and_then(|(points, passthrough)| {
                rows += points.len();
                let results = columns.build(&points).into_iter().map(|(_, values)| values);
                let arrays = passthrough.columns().iter().cloned().chain(results);
                Ok(RecordBatch::try_new(schema.clone(), arrays.collect())?)
            });
            writer.write(&[batch.map_err(|error| Error::Usage(format!("{error:#}")))?])
        })?;
        eprintln!("{}", sender.board.send_request("status")?);
        writer.finish()?;
        eprintln!("wrote {rows} rows to {}", self.output.display());
        Ok(())
    }
}

/// The columns that follow the passthrough ones.
struct ResultColumns {
    dims: usize,
    has_label: bool,
    has_score: bool,
}

impl ResultColumns {
    fn build(&self, points: &[Point]) -> Vec<(String, ArrayRef)> {
        let collect_numbers = |get: &dyn Fn(&Point) -> Option<f32>| -> ArrayRef {
            Arc::new(Float32Array::from_iter(points.iter().map(get)))
        };
        let mut columns = Vec::new();
        for axis in 0..self.dims {
            let values = collect_numbers(&|point| point.coordinates.get(axis).copied());
            columns.push((Options::default().axis_name(axis), values));
        }
        columns.push(("distance".into(), collect_numbers(&|point| Some(point.distance))));
        if self.has_label {
            let labels = StringArray::from_iter(points.iter().map(|point| point.label.as_ref()));
            columns.push(("predicted_label".into(), Arc::new(labels)));
        }
        if self.has_score {
            columns.push(("anomaly_score".into(), collect_numbers(&|point| point.score)));
        }
        columns
    }

    fn build_schema(&self, passthrough: &Schema) -> Result<SchemaRef> {
        let mut fields = passthrough.fields().to_vec();
        for (name, values) in self.build(&[]) {
            ensure!(passthrough.index_of(&name).is_err(), "the input already has a column {name}");
            fields.push(Field::new(name, values.data_type().clone(), false).into());
        }
        Ok(Schema::new(fields).into())
    }
}

/// Sends an input's rows to a board.
struct RowSender<'a> {
    board: Emulator,
    window: Option<&'a Window>,
    /// The last row's file index and its cells in the window's `group_by` columns.
    group: Option<(usize, Vec<ArrayRef>)>,
    sent_count: usize,
}

impl RowSender<'_> {
    /// Returns the points of `chunk`, and the passthrough columns of the rows that gave them.
    fn send_chunk(&mut self, chunk: &Chunk) -> Result<(Vec<Point>, RecordBatch)> {
        let (mut points, mut indices) = (Vec::new(), Vec::new());
        for (index, row) in to_f32_rows(chunk.features.rows()).enumerate() {
            self.reset_at_boundary(chunk, index)?;
            let reply =
                self.board.send_row(&row).with_context(|| format!("row {}", self.sent_count))?;
            self.sent_count += 1;
            if reply != "pending" {
                points.push(reply.parse()?);
                indices.push(index as u64);
            }
        }
        Ok((points, take_record_batch(&chunk.passthrough, &UInt64Array::from(indices))?))
    }

    /// Resets the board's window if the row at `index` starts a file or a group.
    fn reset_at_boundary(&mut self, chunk: &Chunk, index: usize) -> Result<()> {
        let Some(window) = self.window else { return Ok(()) };
        let columns =
            window.group_by.iter().filter_map(|name| chunk.passthrough.column_by_name(name));
        let group =
            Some((chunk.file_index, columns.map(|column| column.slice(index, 1)).collect()));
        if self.group != group {
            self.group = group;
            self.board.send_request("reset")?;
        }
        Ok(())
    }
}
