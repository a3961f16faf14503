//! Selection of features and passthrough columns, and missing values.

use std::sync::Arc;

use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Float64Array, ListArray, StructArray,
    TimestampMillisecondArray,
};
use arrow_cast::cast;
use arrow_schema::Schema;

use crate::support::*;

fn create_vectors(get_row: impl Fn(usize) -> Option<Vec<f64>>) -> ArrayRef {
    let rows = (0..40).map(|index| get_row(index).map(|values| values.into_iter().map(Some)));
    Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows))
}

fn compute_spiral_point(row: usize) -> Option<Vec<f64>> {
    Some(vec![(row as f64).cos(), (row as f64).sin(), row as f64])
}

fn replace_cell(column: ArrayRef, row: usize, value: Option<f64>) -> ArrayRef {
    let mut values: Vec<_> =
        get_column_values(&build_table([("x", column)]), &["x"]).into_iter().map(Some).collect();
    values[row] = value;
    Arc::new(Float64Array::from(values))
}

#[test]
fn identifiers_labels_and_indices_are_passed_through_unchanged() {
    let directory = TestDirectory::new();
    let categories: DictionaryArray<Int8Type> = (0..40).map(|row| ["a", "b"][row % 2]).collect();
    let times = TimestampMillisecondArray::from_iter_values((0..40).map(|second| second * 1000))
        .with_timezone("Europe/Paris");
    let input = build_table([
        ("ID", generate_column(0)),
        ("x", generate_column(1)),
        ("user_id", generate_column(2)),
        ("kind", Arc::new(categories)),
        ("Label", generate_column(3)),
        ("y", generate_column(4)),
        ("when", Arc::new(times)),
        ("row", generate_column(5)),
    ]);
    let pandas = [(
        "pandas".to_owned(),
        r#"{"index_columns": ["row"], "columns": [{"field_name": "row"}, {"field_name": "x"}]}"#
            .to_owned(),
    )];
    let schema = Schema::clone(&input.schema()).with_metadata(pandas);
    directory.write_parquet("in.parquet", &input.clone().with_schema(schema.into()).unwrap());

    assert_contains_all(
        &directory.run_command("embed in.parquet -o out.parquet"),
        &["features  x, y\n"],
    );
    let passthrough = input.project(&[0, 2, 3, 4, 6, 7]).unwrap();
    assert_eq!(&directory.read_parquet("out.parquet").columns()[..6], passthrough.columns());
    assert_contains_all(
        &directory.assert_exit_code(0, "embed in.parquet -o -").0,
        &[",b,", "1970-01-01T00:00:01Z"],
    );
    directory.run_command("embed in.parquet -o out.arrow");
    let pandas = directory.read_parquet("out.parquet").schema().metadata()["pandas"].clone();
    assert_contains_all(
        &pandas,
        &[r#""columns":[{"field_name":"row"}]"#, r#""index_columns":["row"]"#],
    );

    let metadata: serde_json::Value =
        serde_json::from_str(&directory.assert_exit_code(0, "inspect in.parquet --json").0)
            .unwrap();
    assert_eq!([&metadata["rows"], &metadata["width"]], [40, 2]);
    assert_eq!(
        [&metadata["columns"][0]["role"], &metadata["columns"][1]["role"]],
        ["carried", "feature"]
    );
}

#[test]
fn features_and_passthrough_columns_are_selected_by_name_or_glob() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "in.parquet",
        &build_table([
            ("a1", generate_column(0)),
            ("a2", generate_column(1)),
            ("a3", generate_column(2)),
            ("b[m]", generate_column(3)),
        ]),
    );
    let log = directory.run_command(
        "embed in.parquet -o out.parquet --features b[m],a* --exclude a2 --keep a3,a1",
    );
    assert_contains_all(&log, &["features  b[m], a1, a3\n"]);
    assert_eq!(
        get_column_names(&directory.read_parquet("out.parquet")),
        ["a1", "a3", "dim_0", "dim_1"]
    );
    directory.run_command("embed in.parquet -o out.parquet --exclude a1 --keep=");
    assert_eq!(get_column_names(&directory.read_parquet("out.parquet")), ["dim_0", "dim_1"]);
    for option in ["--features", "--exclude", "--keep"] {
        directory.assert_failure(
            2,
            &format!("embed in.parquet -o out.parquet {option} c*"),
            &["`c*`", "`a1`"],
        );
    }
}

#[test]
fn one_vector_column_is_the_default_and_two_are_an_error() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "in.parquet",
        &build_table([
            ("n", generate_column(0)),
            ("v", create_vectors(compute_spiral_point)),
            ("w", create_vectors(compute_spiral_point)),
        ]),
    );
    directory.assert_failure(2, "embed in.parquet -o out.csv", &["`v`, `w`", "--features"]);
    assert_contains_all(
        &directory.run_command("embed in.parquet -o out.csv --exclude w"),
        &["features  v[3]\n"],
    );
    assert_contains_all(
        &directory.read_text("out.csv"),
        &["n,w,dim_0,dim_1\n", "\"[1.0, 0.0, 0.0]\""],
    );
    assert_eq!(directory.read_features("out.csv")[..3], [1.0, 0.0, 0.0]);
}

#[test]
fn struct_fields_have_dotted_names() {
    let directory = TestDirectory::new();
    let (fields, columns, _) = StructArray::from(build_table([
        ("x", generate_column(0)),
        ("y", generate_column(1)),
        ("id", generate_column(2)),
    ]))
    .into_parts();
    let validity = (0..40).map(|row| row != 3).collect();
    directory.write_parquet(
        "in.parquet",
        &build_table([("at", Arc::new(StructArray::new(fields, columns, Some(validity))))]),
    );
    directory.assert_failure(
        1,
        "embed in.parquet -o out.parquet --features at.y",
        &["row 4", "`at.y`"],
    );
    assert_contains_all(
        &directory.run_command("embed in.parquet -o out.parquet --missing skip"),
        &["features  at.x, at.y\n"],
    );
}

#[test]
fn dominant_column_is_an_error_but_an_outlier_is_not() {
    let directory = TestDirectory::new();
    let pressure =
        Arc::new(Float64Array::from_iter_values((0..40).map(|row| 1.7e9 + 60.0 * f64::from(row))));
    let x = replace_cell(generate_column(0), 9, Some(-9e9));
    directory.write_parquet(
        "in.parquet",
        &build_table([
            ("x", x),
            ("y", generate_column(1)),
            ("z", generate_column(2)),
            ("pressure", pressure),
        ]),
    );
    directory.assert_failure(
        1,
        "embed in.parquet -o out.csv",
        &["`pressure`", "--exclude pressure", "--standardize", "--features"],
    );
    for option in ["--exclude pressure", "--standardize", "--features *"] {
        directory.run_command(&format!("embed in.parquet -o out.csv {option}"));
    }
}

#[test]
fn duplicate_output_column_is_an_error_that_suggests_prefix() {
    let directory = TestDirectory::with_model();
    let embed = "embed embedding.parquet -o out.parquet --features target_* --distance";
    directory.assert_failure(2, embed, &["`dim_0`", "--prefix"]);
    directory.run_command(&format!("{embed} --prefix flat_"));
    assert_eq!(
        get_column_names(&directory.read_parquet("out.parquet")),
        ["dim_0", "dim_1", "flat_0", "flat_1", "flat_distance"]
    );
}

#[test]
fn missing_value_is_an_error_unless_skipped() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "rest.parquet",
        &build_table([("x", generate_column(0)), ("y", generate_column(1))]).slice(1, 39),
    );
    directory.run_command("embed rest.parquet -o expected.parquet");
    for value in [None, Some(f64::NAN), Some(f64::NEG_INFINITY)] {
        directory.write_parquet(
            "in.parquet",
            &build_table([
                ("x", generate_column(0)),
                ("y", replace_cell(generate_column(1), 0, value)),
            ]),
        );
        directory.assert_failure(
            1,
            "embed in.parquet -o out.parquet",
            &["in.parquet, row 1", "`y`", "--missing skip"],
        );
        assert_contains_all(
            &directory.run_command("embed in.parquet -o out.parquet --missing skip"),
            &["skipped  1 row"],
        );
        let output = directory.read_parquet("out.parquet");
        assert!(output["dim_1"].is_null(0) && output["dim_1"].null_count() == 1);
        assert_eq!(
            get_coordinates(&output.slice(1, 39)),
            get_coordinates(&directory.read_parquet("expected.parquet"))
        );
    }
}

#[test]
fn invalid_vector_is_an_error_that_names_its_row() {
    let directory = TestDirectory::new();
    let cases = [
        (None, "", "missing"),
        (Some(vec![1.0, 2.0]), "--missing=skip", "2 numbers instead of 3"),
        (Some(vec![1.0, f64::NAN, 2.0]), "", "`v[1]`"),
        (Some(vec![0.0; 3]), "--metric=cosine", "all zeros"),
    ];
    for (invalid_vector, option, expected_text) in cases {
        directory.write_parquet(
            "in.parquet",
            &build_table([(
                "v",
                create_vectors(|row| {
                    if row == 20 { invalid_vector.clone() } else { compute_spiral_point(row) }
                }),
            )]),
        );
        directory.assert_failure(
            1,
            &format!("embed in.parquet -o out.csv {option}"),
            &["row 21", expected_text],
        );
    }
}

#[test]
fn transform_names_a_feature_that_is_absent_or_of_another_shape() {
    let directory = TestDirectory::with_model();
    directory.write_parquet(
        "in.parquet",
        &build_table([("x", generate_column(0)), ("y", generate_column(1))]),
    );
    directory.assert_failure(
        1,
        "transform roll.isofold in.parquet -o out.csv",
        &["in.parquet", "`z`"],
    );
    directory.write_parquet(
        "in.parquet",
        &build_table([
            ("x", generate_column(0)),
            ("y", generate_column(1)),
            ("z", create_vectors(compute_spiral_point)),
        ]),
    );
    directory.assert_failure(
        1,
        "transform roll.isofold in.parquet -o out.csv",
        &["`z`", "3 numbers instead of 1"],
    );
}

#[test]
fn numeric_types_merge_across_files_and_other_differences_are_errors() {
    use arrow_schema::DataType::{Float32, Int16, Utf8};
    let directory = TestDirectory::new();
    let create_table = |x, id| {
        build_table([
            ("x", cast(&generate_column(0), x).unwrap()),
            ("id", cast(&generate_column(1), id).unwrap()),
        ])
    };
    directory.write_parquet("a.parquet", &create_table(&Float32, &Int16));
    directory.write_parquet("b.parquet", &create_table(&Int16, &Float32));
    directory.write_parquet("c.parquet", &create_table(&Float32, &Utf8));
    directory.write_parquet("d.parquet", &build_table([("x", generate_column(0))]));
    directory.run_command("embed a.parquet b.parquet -o out.parquet");
    let ids = get_column_values(&directory.read_parquet("out.parquet"), &["id"]);
    assert_eq!(ids[..40], ids[40..]);
    directory.assert_failure(
        1,
        "embed a.parquet c.parquet -o out.parquet",
        &["`id`", "a.parquet", "c.parquet"],
    );
    directory.assert_failure(
        1,
        "embed d.parquet a.parquet -o out.parquet --features x,id",
        &["in a.parquet but not in d.parquet"],
    );
    directory.run_command("embed a.parquet c.parquet d.parquet -o out.parquet --keep x");
}
