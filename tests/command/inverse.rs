//! `isofold inverse-transform`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, FixedSizeListArray};

use crate::datasets::locate_dataset;
use crate::support::*;

fn compute_rmse(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    (a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / a.len() as f64).sqrt()
}

#[test]
fn inverse_transform_restores_named_features_beside_the_passthrough_columns() {
    let directory = TestDirectory::with_model();
    directory.run_command("inverse-transform roll.isofold embedding.parquet -o back.parquet");
    let [expected, actual] =
        ["roll.parquet", "back.parquet"].map(|name| directory.read_parquet(name));
    assert_eq!(get_column_names(&actual), ["target_u", "target_v", "x", "y", "z"]);
    let [expected, actual] =
        [&expected, &actual].map(|table| get_column_values(table, &["x", "y", "z"]));
    assert!(compute_rmse(&expected, &actual) < 0.05);

    directory.write_file("parts/a.csv", "c0,c1\n1.5,2\nNA,NA\n-3,0.5\n");
    directory.assert_failure(
        1,
        "inverse-transform roll.isofold parts -o out/",
        &["2 coordinate column(s)", "`dim_0`"],
    );
    directory.assert_failure(
        1,
        "inverse-transform roll.isofold parts -o out/ --prefix c",
        &["row 2", "--missing skip"],
    );
    directory.run_command("inverse-transform roll.isofold parts -o out/ --prefix c --missing skip");
    let text = directory.read_text("out/a.csv");
    assert_eq!(
        text.lines().map(|line| line == ",,").collect::<Vec<_>>(),
        [false, false, true, false]
    );
}

#[test]
fn inverse_transform_of_pca_restores_wide_vectors_in_every_batch() {
    let (directory, row_count, length) = (TestDirectory::new(), 700, 400);
    let get_value =
        |row: i32, item: i32| f64::from(1000 + row * (item % 7) + row * row % 13 * item);
    let vectors = (0..row_count).map(|row| {
        (row % 50 != 7).then(|| (0..length).map(move |item| Some(get_value(row, item))))
    });
    let vectors = FixedSizeListArray::from_iter_primitive::<Float64Type, _, _>(vectors, length);
    directory.write_parquet("in.parquet", &build_table([("pixels", Arc::new(vectors.clone()))]));
    directory
        .run_command("embed in.parquet -o out.parquet --method pca --missing skip --save-model m");
    directory.run_command("inverse-transform m out.parquet -o back.parquet --missing skip");
    let back = directory.read_parquet("back.parquet");
    let actual = back["pixels"].as_fixed_size_list();
    assert_eq!(actual.nulls(), vectors.nulls());
    for (actual, expected) in actual.iter().flatten().zip(vectors.iter().flatten()) {
        let [actual, expected] =
            [&actual, &expected].map(|items| &items.as_primitive::<Float64Type>().values()[..]);
        assert!(compute_rmse(actual, expected) < 0.01);
    }
}

#[test]
fn inverse_transform_rejects_other_embeddings_and_models_without_an_inverse() {
    let directory = TestDirectory::with_model();
    let command = "inverse-transform roll.isofold in.csv -o out.csv";
    directory.write_file("in.csv", "dim_0,dim_1,dim_2\n1,2,3\n");
    directory.assert_failure(1, command, &["2 coordinate column(s)", "found 3"]);
    directory.write_file("in.csv", "dim_0,dim_1,X\n1,2,3\n");
    directory.assert_failure(2, command, &["`X`", "--keep"]);
    directory.assert_failure(2, &format!("{command} --missing impute"), &["cannot be imputed"]);
    directory.run_command("export roll.isofold -o small --flash 64KiB");
    directory.assert_failure(
        1,
        "inverse-transform small in.csv -o out.csv",
        &["no inverse", "compact"],
    );
}

#[test]
#[ignore = "needs the public data sets"]
fn held_out_faces_are_reconstructed_from_three_dimensions() {
    let directory = TestDirectory::new();
    std::fs::copy(locate_dataset("faces.parquet"), directory.get_path("faces.parquet")).unwrap();
    let faces = directory.read_parquet("faces.parquet");
    directory.write_parquet("training.parquet", &faces.slice(0, 600));
    directory.write_parquet("held-out.parquet", &faces.slice(600, 98));
    directory.run_command("embed training.parquet -o out.parquet -k 6 -d 3 --save-model m");
    directory.run_command("transform m held-out.parquet -o out.parquet");
    directory.run_command("inverse-transform m out.parquet -o back.parquet");
    let [expected, actual] =
        ["held-out.parquet", "back.parquet"].map(|name| directory.read_features(name));
    let compute_mean = |pixel| expected.iter().skip(pixel).step_by(1024).sum::<f64>() / 98.0;
    let means = (0..1024).map(compute_mean).collect::<Vec<_>>().repeat(98);
    let error = compute_rmse(&actual, &expected) / compute_rmse(&means, &expected);
    assert!(error < 0.36, "{error}");
}
