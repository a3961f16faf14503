//! The types and pandas metadata of passthrough columns in binary outputs.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch, StructArray};
use arrow_cast::cast;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::TimeUnit::{Millisecond, Second};
use arrow_schema::{DataType, Field, Schema};
use serde_json::{Value, json};

use crate::support::*;

fn save_stream(directory: &TestDirectory, name: &str, batches: &[RecordBatch]) {
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    directory.write_file(name, writer.into_inner().unwrap());
}

/// Returns `x` and `y`, with `values` as `flat` and inside the list of structs `nested`.
fn create_nested_table(values: ArrayRef) -> RecordBatch {
    let structs = StructArray::try_from(vec![("value", values.clone())]).unwrap();
    let structs: ArrayRef = Arc::new(structs);
    let lists = cast(&structs, &DataType::new_list(structs.data_type().clone(), true)).unwrap();
    build_table([
        ("x", generate_column(1)),
        ("y", generate_column(2)),
        ("flat", values),
        ("nested", lists),
    ])
}

fn create_categories(values: [&str; 2]) -> ArrayRef {
    Arc::new(values.into_iter().cycle().take(40).collect::<DictionaryArray<Int8Type>>())
}

#[test]
fn parquet_output_has_temporal_types_that_parquet_can_annotate() {
    use DataType::{Date32, Date64, Time32, Timestamp};
    let directory = TestDirectory::new();
    let integers = Int32Array::from_iter_values(0..40);
    for (input_type, expected_type) in [
        (Date64, Date32),
        (Time32(Second), Time32(Millisecond)),
        (Timestamp(Second, None), Timestamp(Millisecond, None)),
    ] {
        let values = cast(&integers, &input_type).unwrap();
        save_stream(&directory, "in.arrows", &[create_nested_table(values.clone())]);
        directory.run_command("embed in.arrows --features x,y -o out.parquet");
        let expected = create_nested_table(cast(&values, &expected_type).unwrap());
        let actual = directory.read_parquet("out.parquet");
        assert_eq!((&actual["flat"], &actual["nested"]), (&expected["flat"], &expected["nested"]));
    }
}

#[test]
fn parquet_output_rejects_temporal_values_that_would_change() {
    let directory = TestDirectory::new();
    for (data_type, value) in [(DataType::Date64, 1), (DataType::Timestamp(Second, None), i64::MAX)]
    {
        let values = cast(&arrow_array::Int64Array::from(vec![value; 40]), &data_type).unwrap();
        save_stream(&directory, "in.arrows", &[create_nested_table(values)]);
        directory.assert_failure(1, "embed in.arrows -o out.parquet", &["`flat`", "exactly"]);
    }
}

#[test]
fn arrow_file_expands_nested_dictionaries_that_differ_between_batches() {
    let directory = TestDirectory::new();
    let categories = [["a", "b"], ["c", "d"]].map(create_categories);
    save_stream(&directory, "in.arrows", &categories.clone().map(create_nested_table));
    directory.run_command("embed in.arrows --features x,y -o out.arrow");
    let reader = FileReader::try_new(File::open(directory.get_path("out.arrow")).unwrap(), None);
    let actual: Vec<_> = reader.unwrap().map(|batch| batch.unwrap()["nested"].clone()).collect();
    let expected = categories.map(|values| {
        create_nested_table(cast(&values, &DataType::Utf8).unwrap())["nested"].clone()
    });
    assert_eq!(actual, expected);
}

#[test]
fn dictionary_is_marked_as_ordered_only_if_its_order_is_kept() {
    let directory = TestDirectory::new();
    let input = build_table([
        ("x", generate_column(1)),
        ("y", generate_column(2)),
        ("level", create_categories(["a", "b"])),
    ]);
    let fields = input.schema_ref().fields().iter();
    let fields: Vec<_> =
        fields.map(|field| Field::clone(field).with_dict_is_ordered(true)).collect();
    let input = RecordBatch::try_new(Schema::new(fields).into(), input.columns().into()).unwrap();
    directory.write_parquet("in.parquet", &input);
    save_stream(&directory, "in.arrows", &[input]);

    directory.run_command("embed in.arrows -o out.parquet");
    assert_eq!(
        directory.read_parquet("out.parquet").schema().field(0).dict_is_ordered(),
        Some(false)
    );
    for (input, expected) in [("in.arrows", true), ("in.parquet", false)] {
        directory.run_command(&format!("embed {input} -o out.arrows"));
        let reader =
            StreamReader::try_new(File::open(directory.get_path("out.arrows")).unwrap(), None);
        assert_eq!(reader.unwrap().schema().field(0).dict_is_ordered(), Some(expected));
    }
}

#[test]
fn text_files_of_a_directory_get_the_types_of_one_file() {
    let directory = TestDirectory::new();
    let format_rows = |label: &str| -> String {
        (0..20).map(|row| format!("{label},{row},{}\n", row * row % 17)).collect()
    };
    let labels = ["1.10", "1.1", "1.25", "1234567890123456789", "7", "NA", "", "word"];
    for first in labels {
        for second in labels {
            let [first_rows, second_rows] = [first, second].map(format_rows);
            directory.write_file("in/a.csv", format!("label,x,y\n{first_rows}"));
            directory.write_file("in/b.csv", format!("label,x,y\n{second_rows}"));
            directory.write_file("all.csv", format!("label,x,y\n{first_rows}{second_rows}"));
            let [actual, expected] = ["in", "all.csv"].map(|input| {
                directory.run_command(&format!("embed {input} --method pca -o out.parquet"));
                directory.read_parquet("out.parquet")
            });
            assert_eq!(actual.columns(), expected.columns(), "{first:?} and {second:?}");
        }
    }
}

#[test]
fn range_levels_of_a_multi_index_are_kept_in_order() {
    let directory = TestDirectory::new();
    let create_range = |start: i64| json!({"kind": "range", "name": null, "start": start, "stop": start + 40, "step": 1});
    let metadata = json!({
        "index_columns": [create_range(0), "site", create_range(5)],
        "columns": [{"name": "site", "field_name": "site"}],
    });
    let input = build_table([
        ("x", generate_column(1)),
        ("y", generate_column(2)),
        ("site", generate_column(3)),
    ]);
    let metadata = BTreeMap::from([("pandas".to_owned(), metadata.to_string())]);
    let schema = Schema::clone(&input.schema()).with_metadata(metadata);
    directory.write_parquet("in.parquet", &input.with_schema(schema.into()).unwrap());
    directory.run_command("embed in.parquet -o out.parquet");

    let output = directory.read_parquet("out.parquet");
    let expected: Vec<_> = (0..40).flat_map(|row| [row, row + 5]).map(f64::from).collect();
    assert_eq!(get_column_values(&output, &["__index_level_0__", "__index_level_2__"]), expected);
    let metadata: Value =
        serde_json::from_str(output.schema_ref().metadata().get("pandas").unwrap()).unwrap();
    assert_eq!(
        metadata["index_columns"],
        json!(["__index_level_0__", "site", "__index_level_2__"])
    );
}
