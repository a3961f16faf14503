//! Accuracy, determinism and option validation of `embed` and `transform`.

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::DataType;
use arrow_select::take::take_record_batch;
use isofold_engine::procrustes::disparity;
use parquet::file::properties::WriterProperties;

use crate::support::*;

/// Computes the Procrustes disparity between the coordinates and the generator's ground truth.
fn compute_disparity(embedding: &RecordBatch) -> f64 {
    disparity(
        &get_coordinates(embedding),
        &get_column_values(embedding, &["target_u", "target_v"]),
        2,
    )
}

#[test]
fn embed_unrolls_swiss_roll_and_reports_quality() {
    let directory = TestDirectory::new();
    directory.run_command("generate swiss-roll --rows 2000 -o roll.parquet");
    let stderr =
        directory.run_command("embed roll.parquet -o embedding.parquet --report report.json");
    assert_contains_all(
        &stderr,
        &["features  x, y, z", "residual variance", "trustworthiness", "2,000 rows"],
    );

    let embedding = directory.read_parquet("embedding.parquet");
    assert_eq!(get_column_names(&embedding), ["target_u", "target_v", "dim_0", "dim_1"]);
    assert_eq!(embedding["dim_0"].data_type(), &DataType::Float32);
    assert!(compute_disparity(&embedding) < 0.001);

    let report = directory.read_json("report.json");
    assert_eq!([&report["rows"], &report["components"], &report["suggested_dims"]], [2000, 1, 2]);
    assert_eq!(report["features"], serde_json::json!(["x", "y", "z"]));
    assert!(report["seconds"]["place"].as_f64().unwrap() > 0.0);
}

#[test]
fn input_sorted_along_the_manifold_is_sampled_uniformly() {
    let directory = TestDirectory::new();
    directory.run_command("generate swiss-roll --rows 40000 -o roll.parquet");
    let roll = directory.read_parquet("roll.parquet");
    let (target_u, mut sorted_indices) =
        (get_column_values(&roll, &["target_u"]), Vec::from_iter(0..40_000));
    sorted_indices.sort_by(|&a, &b| target_u[a as usize].total_cmp(&target_u[b as usize]));
    directory.write_parquet(
        "sorted.parquet",
        &take_record_batch(&roll, &UInt32Array::from(sorted_indices)).unwrap(),
    );
    directory.run_command("embed sorted.parquet -o embedding.parquet --sample 6000");
    assert!(compute_disparity(&directory.read_parquet("embedding.parquet")) < 0.001);
}

#[test]
fn output_is_byte_identical_across_thread_counts_and_memory_budgets() {
    let directory = TestDirectory::new();
    directory.run_command("generate s-curve --rows 150000 -o in.parquet");
    for format in ["parquet", "arrow"] {
        let embed_args = "embed in.parquet --sample 500 --landmarks 16 --distance";
        directory.run_command(&format!(
            "{embed_args} -o a.{format} --threads 1 --memory 64MiB --save-model a.isofold"
        ));
        directory
            .run_command(&format!("{embed_args} -o b.{format} --threads 3 --save-model b.isofold"));
        assert!(
            directory.read_bytes(&format!("a.{format}"))
                == directory.read_bytes(&format!("b.{format}"))
        );
        assert!(directory.read_bytes("a.isofold") == directory.read_bytes("b.isofold"));
    }
}

#[test]
fn coordinates_are_identical_across_row_groups_file_splits_and_formats() {
    let directory = TestDirectory::with_model();
    let roll = directory.read_parquet("roll.parquet");
    let small_row_groups = WriterProperties::builder().set_max_row_group_row_count(Some(7)).build();
    directory.write_parquet_with("small-row-groups.parquet", &roll, small_row_groups);
    directory.write_parquet("split/a.parquet", &roll.slice(0, 1));
    directory.write_parquet("split/b.parquet", &roll.slice(1, 0));
    directory
        .write_parquet("split/c.parquet", &roll.slice(1, 599).project(&[4, 2, 0, 3, 1]).unwrap());
    directory.run_command("generate swiss-roll --rows 600 -o roll.arrow");
    directory.run_command("generate swiss-roll --rows 600 -o roll.arrows");
    let embed_input = |input| {
        directory.run_command(&format!("embed {input} -o out.parquet --sample 300"));
        get_coordinates(&directory.read_parquet("out.parquet"))
    };
    let expected = embed_input("roll.parquet");
    for input in
        ["small-row-groups.parquet", "split", "split/*.parquet", "roll.arrow", "roll.arrows"]
    {
        assert!(embed_input(input) == expected, "{input}");
    }
}

#[test]
fn transform_matches_embed_on_row_subset_with_reordered_columns() {
    let directory = TestDirectory::with_model();
    let subset = directory.read_parquet("roll.parquet").slice(100, 50).project(&[2, 1, 0]).unwrap();
    directory.write_parquet("subset.parquet", &subset);
    directory.run_command("transform roll.isofold subset.parquet -o out.parquet");
    assert_eq!(
        get_coordinates(&directory.read_parquet("out.parquet")),
        get_coordinates(&directory.read_parquet("embedding.parquet"))[200..300]
    );
}

#[test]
fn output_metadata_contains_model_identity_and_method() {
    let directory = TestDirectory::with_model();
    let stdout = directory.assert_exit_code(0, "inspect roll.isofold --json").0;
    let model_info: serde_json::Value = serde_json::from_str(&stdout).unwrap();
    let metadata =
        directory.read_parquet("embedding.parquet").schema().metadata()["isofold"].clone();
    assert_contains_all(
        &metadata,
        &[model_info["identity"].as_str().unwrap(), "\"method\":\"isomap\""],
    );
}

#[test]
fn distance_is_zero_for_fitted_rows_and_large_for_outliers() {
    let directory = TestDirectory::with_model();
    directory.write_file("outlier.csv", "x,y,z\n1000,0,0\n");
    directory.run_command("transform roll.isofold outlier.csv -o outlier.parquet --distance");
    directory.run_command("transform roll.isofold roll.parquet -o fitted.parquet --distance");
    assert!(
        get_column_values(&directory.read_parquet("outlier.parquet"), &["distance"])[0] > 900.0
    );
    assert!(
        get_column_values(&directory.read_parquet("fitted.parquet"), &["distance"])
            .iter()
            .all(|&distance| distance == 0.0)
    );
}

#[test]
fn align_to_matches_refit_to_reference_embedding() {
    let directory = TestDirectory::with_model();
    let permuted =
        directory.read_parquet("roll.parquet").slice(0, 560).project(&[1, 2, 0]).unwrap();
    directory.write_parquet("refit.parquet", &permuted);
    directory.run_command(
        "embed refit.parquet -o aligned.parquet --align-to roll.isofold --save-model roll.isofold",
    );
    let (reference, aligned) = (
        get_coordinates(&directory.read_parquet("embedding.parquet")),
        get_coordinates(&directory.read_parquet("aligned.parquet")),
    );
    let squared_error: f64 =
        reference.iter().zip(&aligned).map(|(expected, actual)| (expected - actual).powi(2)).sum();
    assert!(squared_error < 0.02 * aligned.iter().map(|value| value * value).sum::<f64>());
}

#[test]
fn embed_unrolls_vector_column_with_auto_neighbors() {
    let directory = TestDirectory::new();
    directory.run_command("generate s-curve --rows 800 --features 20 -o in.parquet");
    assert_contains_all(
        &directory.run_command("embed in.parquet -o embedding.parquet -k auto"),
        &["features[20]", "neighbors"],
    );
    assert!(compute_disparity(&directory.read_parquet("embedding.parquet")) < 0.01);
}

#[test]
fn invalid_or_inapplicable_options_are_rejected() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "in.parquet",
        &build_table([("x", generate_column(0)), ("y", generate_column(1))]),
    );
    for (options, expected_message) in [
        ("--method pca -k 5", "--neighbors"),
        ("--max-iterations 3", "--max-iterations"),
        ("--dims 0", "--dims"),
        ("-k 100000", "4096"),
        ("-k 3 --radius 1", "--radius"),
        ("--memory lots", "512MiB"),
        ("--memory 1MiB", "--memory"),
        ("--report out.csv", "two different files"),
    ] {
        directory.assert_failure(
            2,
            &format!("embed in.parquet -o out.csv {options}"),
            &[expected_message],
        );
    }
    directory.assert_failure(2, "embed in.parquet -o out.xlsx", &["--format"]);
    assert_eq!(directory.list_files(""), ["in.parquet"]);
}

#[test]
fn bash_completions_include_commands_and_options() {
    assert_contains_all(
        &TestDirectory::new().assert_exit_code(0, "completions bash").0,
        &["--save-model", "transform"],
    );
}
