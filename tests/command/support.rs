//! A temporary working directory for the command, and helpers that build and read tables.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use isofold_batch::{Job, Options, Source};
use isofold_engine::Metric;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;

/// A temporary directory that is deleted on drop. Every `name` parameter is a path relative to it.
pub struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Creates a directory with a 600-row swiss roll in `roll.parquet`, its embedding in
    /// `embedding.parquet`, and its model in `roll.isofold`.
    pub fn with_model() -> Self {
        let directory = Self::new();
        directory.run_command("generate swiss-roll --rows 600 -o roll.parquet");
        directory.run_command("embed roll.parquet -o embedding.parquet --save-model roll.isofold");
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Builds an `isofold` command that runs in this directory. `args` is split at whitespace.
    pub fn build_command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_isofold"));
        command.args(args.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Runs the command, asserts that it exits with `expected_code`, and returns (stdout, stderr).
    #[track_caller]
    pub fn assert_exit_code(&self, expected_code: i32, args: &str) -> (String, String) {
        let output = self.build_command(args).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(expected_code), "isofold {args}\n{stderr}");
        (stdout, stderr)
    }

    /// Runs the command, asserts that it succeeds, and returns stderr.
    #[track_caller]
    pub fn run_command(&self, args: &str) -> String {
        self.assert_exit_code(0, args).1
    }

    /// Asserts that the command exits with `expected_code` and that its error message contains
    /// all of `substrings`.
    #[track_caller]
    pub fn assert_failure(&self, expected_code: i32, args: &str, substrings: &[&str]) {
        let stderr = self.assert_exit_code(expected_code, args).1;
        assert_contains_all(
            &stderr[stderr.find("error: ").expect("an error is printed")..],
            substrings,
        );
    }

    pub fn write_file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.get_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), bytes).unwrap();
    }

    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.get_path(name)).unwrap()
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read_bytes(name)).unwrap()
    }

    pub fn read_json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read_bytes(name)).unwrap()
    }

    pub fn write_parquet(&self, name: &str, table: &RecordBatch) {
        self.write_parquet_with(name, table, WriterProperties::default());
    }

    pub fn write_parquet_with(
        &self,
        name: &str,
        table: &RecordBatch,
        properties: WriterProperties,
    ) {
        let mut writer =
            ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties)).unwrap();
        writer.write(table).unwrap();
        self.write_file(name, writer.into_inner().unwrap());
    }

    /// Reads a Parquet file with the `parquet` crate, independently of isofold's reader.
    pub fn read_parquet(&self, name: &str) -> RecordBatch {
        let builder =
            ParquetRecordBatchReaderBuilder::try_new(File::open(self.get_path(name)).unwrap())
                .unwrap();
        let schema = builder.schema().clone();
        let batches: Vec<_> = builder.build().unwrap().map(Result::unwrap).collect();
        concat_batches(&schema, &batches).unwrap()
    }

    /// Reads the default feature columns with isofold's reader, in row-major order.
    #[track_caller]
    pub fn read_features(&self, name: &str) -> Vec<f64> {
        let source = Source::open(&[self.get_path(name)]).unwrap_or_else(|error| panic!("{error}"));
        let mut values = Vec::new();
        let job = Job::new(&source, &Options::default()).unwrap();
        let result = job.scan(Metric::Euclidean, |chunk| {
            let rows = chunk.features.rows();
            values.extend(
                (0..rows.len() * rows.width())
                    .map(|index| rows.get(index / rows.width(), index % rows.width())),
            );
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{error}"));
        values
    }

    /// Lists the files under `subdirectory` recursively, including hidden files, as sorted
    /// relative paths.
    pub fn list_files(&self, subdirectory: &str) -> Vec<String> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.get_path(subdirectory)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                let descendants =
                    self.list_files(Path::new(subdirectory).join(&name).to_str().unwrap());
                names.extend(descendants.iter().map(|path| format!("{name}/{path}")));
            } else {
                names.push(name);
            }
        }
        names.sort();
        names
    }

    /// As [`TestDirectory::list_files`], without an output directory's markers.
    pub fn list_outputs(&self, subdirectory: &str) -> Vec<String> {
        let mut names = self.list_files(subdirectory);
        names.retain(|name| !name.starts_with(".isofold/"));
        names
    }
}

#[track_caller]
pub fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert!(text.contains(substring), "expected {substring:?} in:\n{text}");
    }
}

pub fn build_table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Generates a `Float64` column of 40 integers in 0..=100 that depend on `seed`.
pub fn generate_column(seed: usize) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(
        (0..40).map(|row| ((row * row + seed) * (seed + 7) % 101) as f64),
    ))
}

pub fn get_column_names(table: &RecordBatch) -> Vec<&str> {
    table.schema_ref().fields().iter().map(|field| field.name().as_str()).collect()
}

/// Casts the columns in `names` to `f64` and returns their values in row-major order.
pub fn get_column_values(table: &RecordBatch, names: &[&str]) -> Vec<f64> {
    let columns: Vec<_> =
        names.iter().map(|&name| cast(&table[name], &DataType::Float64).unwrap()).collect();
    let get_row =
        |row| columns.iter().map(move |column| column.as_primitive::<Float64Type>().value(row));
    (0..table.num_rows()).flat_map(get_row).collect()
}

/// Returns `dim_0` and `dim_1` in row-major order, with shape (row_count, 2).
pub fn get_coordinates(table: &RecordBatch) -> Vec<f64> {
    get_column_values(table, &["dim_0", "dim_1"])
}
