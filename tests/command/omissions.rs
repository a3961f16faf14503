//! A column of numbers or vectors is a feature, is omitted with a reason, or is an error.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_ipc::writer::FileWriter;
use arrow_schema::DataType::{self, *};
use isofold_batch::{Job, OmissionReason, Options, Source};
use isofold_engine::Metric;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const ROW_COUNT: usize = 40;

fn create_strings(format_row: impl FnMut(usize) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values((0..ROW_COUNT).map(format_row)))
}

fn create_bytes(format_row: impl FnMut(usize) -> String) -> ArrayRef {
    cast(&create_strings(format_row), &Binary).unwrap()
}

fn format_vector(row: usize) -> String {
    format!("[{}, {}, {row}]", (row as f64).cos(), (row as f64).sin())
}

/// Stores `input` in memory, as Parquet and as Arrow.
fn create_sources(directory: &TestDirectory, input: &RecordBatch) -> [Source; 3] {
    directory.write_parquet("in.parquet", input);
    let mut writer = FileWriter::try_new(Vec::new(), &input.schema()).unwrap();
    writer.write(input).unwrap();
    directory.write_file("in.arrow", writer.into_inner().unwrap());
    let open = |name| Source::open(&[directory.get_path(name)]).unwrap();
    let batches = vec![input.slice(0, 7), input.slice(7, ROW_COUNT - 7)];
    [Source::from_batches(input.schema(), batches).unwrap(), open("in.parquet"), open("in.arrow")]
}

fn read_values(job: &Job) -> Vec<f64> {
    let mut values = Vec::new();
    let result = job.scan(Metric::Euclidean, |chunk| {
        let rows = chunk.features.rows();
        let indices = 0..rows.len() * rows.width();
        values.extend(indices.map(|index| rows.get(index / rows.width(), index % rows.width())));
        Ok(())
    });
    result.unwrap();
    values
}

#[test]
fn strings_of_every_type_and_notation_give_the_stored_numbers() {
    let directory = TestDirectory::new();
    let string_types = [Utf8, LargeUtf8, Utf8View, DataType::Dictionary(Int32.into(), Utf8.into())];
    let notations = [("[", ", ", "]"), ("[ ", "\n ", "]"), ("{", ",", "}"), ("", " ", "")];
    for seed in 0..48 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let length = if seed % 3 == 0 { 1 } else { random.random_range(3..9) };
        let expected: Vec<f64> =
            (0..ROW_COUNT * length).map(|_| random.random_range(-9.0..9.0)).collect();
        let format_items =
            |row: usize| expected[row * length..][..length].iter().map(f64::to_string);
        let string_type = string_types.choose(&mut random).unwrap();
        let (open, separator, close) = notations.choose(&mut random).unwrap();
        let column = match seed % 3 {
            0 => cast(&create_strings(|row| expected[row].to_string()), string_type),
            1 => {
                let join_items = |row| format_items(row).collect::<Vec<_>>().join(separator);
                cast(
                    &create_strings(|row| format!("{open}{}{close}", join_items(row))),
                    string_type,
                )
            }
            _ => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                (0..ROW_COUNT).for_each(|row| lists.append_value(format_items(row).map(Some)));
                cast(&lists.finish(), &DataType::new_list(string_type.clone(), true))
            }
        };
        let input = build_table([("id", generate_column(0)), ("value", column.unwrap())]);
        for source in create_sources(&directory, &input) {
            let job = Job::new(&source, &Options::default()).unwrap();
            assert_eq!(read_values(&job), expected, "seed {seed}");
        }
    }
}

#[test]
fn every_primitive_type_converts_exactly() {
    let expected = get_column_values(&build_table([("x", generate_column(0))]), &["x"]);
    let integer_types = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    for data_type in integer_types.into_iter().chain([Float16, Float32, Decimal128(9, 2)]) {
        let input = build_table([("x", cast(&generate_column(0), &data_type).unwrap())]);
        let source = Source::from_batches(input.schema(), vec![input]).unwrap();
        let job = Job::new(&source, &Options::default()).unwrap();
        assert_eq!(read_values(&job), expected, "{data_type}");
    }
}

#[test]
fn every_numeric_column_is_a_feature_or_has_its_reason() {
    use OmissionReason::*;
    let directory = TestDirectory::new();
    let columns = [
        ("Unnamed: 0", generate_column(0), Some(Index)),
        ("user_id", generate_column(1), Some(IdentifierName)),
        ("label", generate_column(2), Some(LabelName)),
        ("flag", cast(&generate_column(3), &Boolean).unwrap(), Some(Categorical)),
        ("zip", create_strings(|row| format!("902{row:02}")), Some(DigitStrings)),
        ("agent", create_strings(|row| format!("{row:03}")), Some(DigitStrings)),
        ("phone", create_strings(|row| format!("+49151123{row:04}")), Some(DigitStrings)),
        ("app_version", create_strings(|row| format!("1.{row}")), Some(DigitStrings)),
        ("location", create_strings(|row| format!("52.5, {row}.4")), Some(FormattedStrings)),
        ("weight", create_strings(|row| format!("0.{row} kg")), Some(AnnotatedStrings)),
        ("blob", create_bytes(|row| format!("{row:024}")), Some(RawBytes)),
        ("key", create_bytes(|row| format!("{row:016}")), None),
        ("date", create_strings(|row| format!("2024-01-{:02}", row % 28 + 1)), None),
        ("title", create_strings(|row| format!("[draft] {row}")), None),
    ];
    for seed in 0..16 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut chosen: Vec<_> = columns.iter().filter(|_| random.random()).cloned().collect();
        let has_vector = seed % 2 == 0;
        chosen.push(("count", generate_column(4), has_vector.then_some(BesideVector)));
        chosen.extend(has_vector.then(|| ("vector", create_strings(format_vector), None)));
        let arrays = chosen.iter().map(|(name, array, _)| (name, array.clone()));
        let expected: Vec<_> =
            chosen.iter().filter_map(|&(name, _, reason)| Some((name, reason?))).collect();
        for source in create_sources(&directory, &RecordBatch::try_from_iter(arrays).unwrap()) {
            let job = Job::new(&source, &Options::default()).unwrap();
            let omitted = job.omitted_columns().iter().map(|column| (&*column.name, column.reason));
            assert_eq!(omitted.collect::<Vec<_>>(), expected, "seed {seed}");
            let names: Vec<_> = job.features().iter().map(|feature| &feature.name).collect();
            assert_eq!(names, [if has_vector { "vector" } else { "count" }], "seed {seed}");
        }
    }
}

#[test]
fn string_vectors_are_embedded_and_transformed_and_the_omission_is_printed() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "in.parquet",
        &build_table([("n", generate_column(0)), ("v", create_strings(format_vector))]),
    );
    let log = directory
        .run_command("embed in.parquet -o fit.parquet --method pca --save-model m.isofold");
    assert_contains_all(&log, &["features  v[3]\n", "n (beside a vector column)"]);
    directory.run_command("transform m.isofold in.parquet -o new.parquet");
    assert_eq!(directory.read_parquet("new.parquet"), directory.read_parquet("fit.parquet"));

    let text = directory.assert_exit_code(0, "inspect in.parquet").0;
    assert_contains_all(&text, &["omitted: `n` (beside a vector column)"]);
    let json = directory.assert_exit_code(0, "inspect in.parquet --json").0;
    let metadata: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(metadata["omitted"], serde_json::json!([{"name": "n", "reason": "beside-vector"}]));
}

#[test]
fn invalid_string_vector_is_an_error_that_names_its_row_and_exclude() {
    let directory = TestDirectory::new();
    let cases = [
        (0, "[1. 2. ... 8. 9.]", "elided"),
        (20, "[1. 2. ... 8. 9.]", "elided"),
        (20, "[1.5, 2.5]", "2 numbers instead of 3"),
        (20, "failed", "\"failed\""),
    ];
    for (invalid_row, text, cause) in cases {
        let vectors =
            create_strings(|row| if row == invalid_row { text.into() } else { format_vector(row) });
        directory.write_parquet(
            "in.parquet",
            &build_table([("x", generate_column(0)), ("y", generate_column(1)), ("v", vectors)]),
        );
        let row = format!("row {} ", invalid_row + 1);
        directory.assert_failure(1, "embed in.parquet -o out.csv", &[&row, cause, "--exclude v"]);
        directory.run_command("embed in.parquet -o out.csv --exclude v");
    }
}

#[test]
fn string_vectors_after_many_nulls_are_selected() {
    let cells = (0..200_000).map(|row| (row >= 199_990).then(|| format_vector(row)));
    let input = build_table([("v", Arc::new(cells.collect::<StringArray>()))]);
    let source = Source::from_batches(input.schema(), vec![input]).unwrap();
    assert_eq!(Job::new(&source, &Options::default()).unwrap().features()[0].length, Some(3));
}

#[test]
fn text_column_with_units_or_tags_is_noted() {
    let directory = TestDirectory::new();
    for (prefix, suffix) in [("", " kg"), ("acc:", "")] {
        let lines = (0..ROW_COUNT)
            .map(|row| format!("{prefix}0.{row}{suffix},{row}.5,{}.5\n", row * row % 31));
        directory.write_file("in.csv", "first,y,z\n".to_owned() + &lines.collect::<String>());
        let stderr = directory.run_command("embed in.csv -o out.csv");
        assert_contains_all(&stderr, &["`first` seems to hold numbers with a unit or a tag"]);
    }
}

#[test]
fn formatted_numbers_in_a_string_column_stop_the_run() {
    let directory = TestDirectory::new();
    for prices in
        [create_strings(|row| format!("${row}")), create_strings(|row| format!("{row},5"))]
    {
        directory.write_parquet(
            "in.parquet",
            &build_table([("x", generate_column(0)), ("price", prices)]),
        );
        directory.assert_failure(
            1,
            "embed in.parquet -o out.csv",
            &["row 1", "not a number", "--exclude price"],
        );
        directory.run_command("embed in.parquet -o out.csv --exclude price");
    }
}
