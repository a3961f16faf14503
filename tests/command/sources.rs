//! Every row of a binary file or a directory reaches the output, or the run names the cause.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Schema, TimeUnit};
use isofold_batch::{Error, Job, Options, Source};
use isofold_engine::Metric;
use parquet::data_type::{self as physical, FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use crate::support::*;

const ROW_COUNT: usize = 40;
const LARGE_ID: i64 = 1_234_567_890_123_456_789;
const FORMATS: [&str; 3] = ["parquet", "arrow", "arrows"];

fn create_table(ids: impl arrow_array::Array + 'static) -> RecordBatch {
    build_table([("id", Arc::new(ids)), ("x", generate_column(1)), ("y", generate_column(2))])
}

fn create_large_ids() -> Int64Array {
    Int64Array::from_iter_values((LARGE_ID..).take(ROW_COUNT))
}

/// Writes `table` in the format of the extension, with `batch_rows` in each batch or row group.
fn write_table(directory: &TestDirectory, name: &str, table: &RecordBatch, batch_rows: usize) {
    let (schema, row_count) = (table.schema(), table.num_rows());
    let starts = (0..row_count).step_by(batch_rows);
    let batches = starts.map(|start| table.slice(start, batch_rows.min(row_count - start)));
    if name.ends_with(".arrow") {
        let mut writer = FileWriter::try_new(Vec::new(), &schema).unwrap();
        batches.for_each(|batch| writer.write(&batch).unwrap());
        directory.write_file(name, writer.into_inner().unwrap());
    } else if name.ends_with(".arrows") {
        let mut writer = StreamWriter::try_new(Vec::new(), &schema).unwrap();
        batches.for_each(|batch| writer.write(&batch).unwrap());
        directory.write_file(name, writer.into_inner().unwrap());
    } else {
        let metadata =
            schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(batch_rows))
            .set_key_value_metadata(Some(metadata.collect()));
        directory.write_parquet_with(name, table, properties.build());
    }
}

fn embed(directory: &TestDirectory, input: &str) -> RecordBatch {
    directory.run_command(&format!("embed {input} -o out.parquet --method pca --features x,y"));
    directory.read_parquet("out.parquet")
}

fn get_integers(array: &ArrayRef) -> Vec<i64> {
    arrow_cast::cast(array, &DataType::Int64).unwrap().as_primitive::<Int64Type>().values().to_vec()
}

#[test]
fn rows_and_ids_survive_any_split_into_files_formats_and_batches() {
    for seed in 0..20_u64 {
        let mut state = seed;
        let mut draw_below = |limit: usize| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % limit
        };
        let (directory, expected) = (TestDirectory::new(), create_table(create_large_ids()));
        let mut start = 0;
        for file_index in 0.. {
            let row_count = draw_below(ROW_COUNT / 2).min(ROW_COUNT - start);
            let id_type = [DataType::Int64, DataType::UInt64, DataType::Decimal128(19, 0)]
                [draw_below(3)]
            .clone();
            let ids = arrow_cast::cast(&expected["id"], &id_type).unwrap();
            let part = create_table(ids).slice(start, row_count);
            let name = format!("in/{file_index:03}.{}", FORMATS[draw_below(3)]);
            write_table(&directory, &name, &part, 1 + draw_below(9));
            start += row_count;
            if start == ROW_COUNT {
                break;
            }
        }
        assert_eq!(
            directory.read_features("in"),
            get_column_values(&expected, &["x", "y"]),
            "seed {seed}"
        );
        assert_eq!(get_integers(&embed(&directory, "in")["id"]), get_integers(&expected["id"]));
    }
}

#[test]
fn concatenated_files_are_rejected() {
    let directory = TestDirectory::new();
    for name in FORMATS.map(|format| format!("in.{format}")) {
        write_table(&directory, &name, &create_table(create_large_ids()), 25);
        directory.write_file(&name, directory.read_bytes(&name).repeat(2));
        directory.assert_failure(
            1,
            &format!("embed {name} -o out.csv"),
            &[&name, "trailing bytes"],
        );
    }
}

#[test]
fn a_directory_is_read_whole_or_its_unknown_files_are_named() {
    let directory = TestDirectory::new();
    for name in ["a.csv", "speed(m)=1/b.txt"] {
        directory.write_file(&format!("in/{name}"), "x,y\n1,2\n3,5\n4,4\n");
    }
    for name in ["README.txt", "LICENSE", "_SUCCESS", ".a.csv.crc", "plot.html"] {
        directory.write_file(&format!("in/{name}"), "not data");
    }
    directory
        .run_command("embed in -o out.csv --method pca --save-model in/model --report in/fit.json");
    let output = embed(&directory, "in");
    assert_eq!((output.num_rows(), output["speed(m)"].null_count()), (6, 3));
    directory.write_file("in/c.dat", "x,y\n7,8\n");
    directory.assert_failure(1, "embed in -o out.csv", &["c.dat", "glob"]);
}

#[test]
fn table_formats_and_urls_are_rejected_by_name() {
    for (format, log_files) in [
        ("Delta", &["_delta_log/0.json"][..]),
        ("Hudi", &[".hoodie/hoodie.properties"]),
        ("Iceberg", &["metadata/v1.metadata.json", "metadata/snap-1.avro"]),
    ] {
        let directory = TestDirectory::new();
        directory.write_parquet("t/day=1/a.parquet", &create_table(create_large_ids()));
        log_files.iter().for_each(|name| directory.write_file(&format!("t/{name}"), "{}"));
        for input in [".", "t", "t/day=1", "t/*/*.parquet", "t/day=1/a.parquet"] {
            directory.assert_failure(1, &format!("embed {input} -o -"), &[format]);
        }
    }
    let error = Source::open(&["hdfs://bucket/key"]).err().unwrap();
    assert_contains_all(&error.to_string(), &["hdfs:// URLs"]);
}

#[cfg(unix)]
#[test]
fn an_output_cannot_reach_an_input_through_links_or_missing_directories() {
    let directory = TestDirectory::new();
    directory.write_parquet("in/a.parquet", &create_table(create_large_ids()));
    fs::hard_link(directory.get_path("in/a.parquet"), directory.get_path("hard.parquet")).unwrap();
    std::os::unix::fs::symlink("in/new.parquet", directory.get_path("dangling.parquet")).unwrap();
    let source = Source::open(&[directory.get_path("in")]).unwrap();
    for output in ["absent/../in/a.parquet", "hard.parquet", "dangling.parquet"] {
        assert!(source.check_output_path(&directory.get_path(output)).is_err(), "{output}");
    }
    source.check_output_path(&directory.get_path("in/../out.parquet")).unwrap();
}

#[test]
fn large_ids_beside_floats_are_exact_or_an_error() {
    let directory = TestDirectory::new();
    directory.write_parquet("in/a.parquet", &create_table(create_large_ids()));
    directory
        .write_parquet("in/b.parquet", &create_table(Float64Array::from(vec![7.0; ROW_COUNT])));
    let ids = get_integers(&embed(&directory, "in")["id"]);
    assert_eq!([ids[0], ids[1], ids[ROW_COUNT]], [LARGE_ID, LARGE_ID + 1, 7]);

    directory
        .write_parquet("in/b.parquet", &create_table(Float64Array::from(vec![0.5; ROW_COUNT])));
    directory.assert_failure(1, "embed in -o out.csv", &["`id`", &LARGE_ID.to_string()]);

    directory
        .write_parquet("in/b.parquet", &create_table(UInt64Array::from(vec![u64::MAX; ROW_COUNT])));
    directory.write_parquet("in/c.parquet", &create_table(create_large_ids()));
    let ids = arrow_cast::cast(&embed(&directory, "in")["id"], &DataType::Utf8).unwrap();
    let ids: &StringArray = ids.as_string();
    assert_eq!([ids.value(0), ids.value(ROW_COUNT)], [LARGE_ID.to_string(), u64::MAX.to_string()]);
}

#[test]
fn a_pandas_range_index_is_kept_unless_it_is_the_default() {
    let create_frame = |name: &str, start: i64, step: i64| {
        let stop = start + step * ROW_COUNT as i64;
        let range =
            format!(r#""kind":"range","name":{name},"start":{start},"stop":{stop},"step":{step}"#);
        let metadata = [("pandas".to_owned(), format!(r#"{{"index_columns":[{{{range}}}]}}"#))];
        let frame = build_table([("x", generate_column(1)), ("y", generate_column(2))]);
        let metadata = std::collections::BTreeMap::from(metadata);
        let schema = Schema::clone(&frame.schema()).with_metadata(metadata);
        frame.with_schema(Arc::new(schema)).unwrap()
    };
    for format in FORMATS {
        let (directory, name) = (TestDirectory::new(), format!("in/a.{format}"));
        write_table(&directory, &name, &create_frame(r#""tick""#, 100, -3), 7);
        let expected: Vec<_> = (0..ROW_COUNT as i64).map(|row| 100 - 3 * row).collect();
        assert_eq!(get_integers(&embed(&directory, "in")["tick"]), expected);

        write_table(&directory, &name, &create_frame("null", 0, 1), 7);
        assert_eq!(get_column_names(&embed(&directory, "in")), ["dim_0", "dim_1"]);
        write_table(&directory, "in/b.parquet", &create_frame("null", 40, 1), 7);
        assert_eq!(
            get_integers(&embed(&directory, "in")["__index_level_0__"]),
            Vec::from_iter(0..80)
        );
    }
}

/// Writes `x`, `y` and `field`, whose one leaf always has `value`, with no Arrow schema.
fn write_legacy_file<T: physical::DataType>(directory: &TestDirectory, field: &str, value: T::T) {
    let message = format!("message m {{ required double x; required double y; {field} }}");
    let schema = parquet::schema::parser::parse_message_type(&message).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    for seed in [1, 2] {
        let (mut column, values) = (
            group.next_column().unwrap().unwrap(),
            get_column_values(&build_table([("v", generate_column(seed))]), &["v"]),
        );
        column.typed::<physical::DoubleType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(&vec![value; ROW_COUNT], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    directory.write_file("in.parquet", writer.into_inner().unwrap());
}

#[test]
fn int96_timestamps_become_utc_microseconds_unless_they_have_nanoseconds() {
    let directory = TestDirectory::new();
    // The Julian day of 9999-12-31.
    let last_day = Int96::from(vec![0, 0, 5_373_484]);
    write_legacy_file::<Int96Type>(&directory, "required group s { required int96 t; }", last_day);
    let output = embed(&directory, "in.parquet");
    let times = output["s"].as_struct().column(0).as_primitive::<TimestampMicrosecondType>();
    assert_eq!((times.value(0), times.timezone()), (253_402_214_400_000_000, Some("UTC")));

    write_legacy_file::<Int96Type>(&directory, "required int96 t;", vec![1, 0, 2_440_588].into());
    let output = embed(&directory, "in.parquet");
    assert!(matches!(output["t"].data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _)));
    assert_eq!(get_integers(&output["t"])[0], 1);
}

#[test]
fn an_interval_with_months_is_an_error_only_if_it_is_passed_through() {
    let (directory, field) =
        (TestDirectory::new(), "required fixed_len_byte_array(12) age (INTERVAL);");
    let create_interval = |months| [months, 3, 0].map(u32::to_le_bytes).concat().into();
    write_legacy_file::<FixedLenByteArrayType>(&directory, field, create_interval(14));
    directory.assert_failure(1, "embed in.parquet -o out.csv", &["`age`", "INTERVAL"]);
    directory.run_command("embed in.parquet -o out.csv --keep x");
    write_legacy_file::<FixedLenByteArrayType>(&directory, field, create_interval(0));
    directory.run_command("embed in.parquet -o out.csv");
    assert_contains_all(&directory.read_text("out.csv"), &["3 days"]);
}

#[test]
fn an_input_truncated_during_a_scan_is_an_error() {
    let directory = TestDirectory::new();
    let values = Float64Array::from_iter_values((0..4_000_000).map(f64::from));
    directory.write_parquet("in.parquet", &build_table([("x", Arc::new(values))]));
    let source = Source::open(&[directory.get_path("in.parquet")]).unwrap();
    let result = Job::new(&source, &Options::default()).unwrap().scan(Metric::Euclidean, |_| {
        File::create(directory.get_path("in.parquet")).unwrap();
        Ok(())
    });
    assert!(matches!(result, Err(Error::Changed { .. })));
}

#[cfg(unix)]
#[test]
fn resuming_notices_a_rewrite_that_restores_size_and_modification_time() {
    let directory = TestDirectory::with_model();
    directory.write_file("in/a.csv", "x,y,z\n1,2,3\n");
    let modified = fs::metadata(directory.get_path("in/a.csv")).unwrap().modified().unwrap();
    directory.run_command("transform roll.isofold in -o out/");
    let first_output = directory.read_text("out/a.csv");
    directory.write_file("in/a.csv", "x,y,z\n9,8,7\n");
    File::open(directory.get_path("in/a.csv")).unwrap().set_modified(modified).unwrap();
    directory.run_command("transform roll.isofold in -o out/");
    assert_ne!(directory.read_text("out/a.csv"), first_output);
}
