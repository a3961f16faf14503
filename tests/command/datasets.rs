//! Published results and hard cases, on the data sets that are not shipped with the project.

use std::path::{Path, PathBuf};

use arrow_array::Array;
use isofold_engine::procrustes::disparity;

use crate::support::*;

/// Returns the path of a public data set, and panics if it is absent.
pub fn locate_dataset(name: &str) -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let path = std::env::var_os("ISOFOLD_DATA").map_or_else(default, PathBuf::from).join(name);
    assert!(path.exists(), "{} is absent; set ISOFOLD_DATA", path.display());
    path
}

/// Embeds a data set into `embedding.parquet` and `report.json`, and returns the log too.
fn embed_dataset(name: &str, options: &str) -> (TestDirectory, String) {
    let directory = TestDirectory::new();
    std::fs::copy(locate_dataset(name), directory.get_path("in.parquet")).unwrap();
    let log = directory.run_command(&format!(
        "embed in.parquet -o embedding.parquet --report report.json {options}"
    ));
    (directory, log)
}

#[test]
#[ignore = "needs the public data sets"]
fn hard_rolls_are_recovered_and_each_repair_is_reported() {
    for (name, limit, repair) in [
        ("noisy", 0.05, Some("sparse-rows")),
        ("strays", 0.05, Some("sparse-rows")),
        ("sentinels", 0.01, Some("outliers")),
        ("near-duplicates", 0.01, Some("clumps")),
        ("pieces", 0.2, Some("seams")),
        ("far-origin", 0.01, None),
    ] {
        let (directory, log) = embed_dataset(&format!("hard/{name}.parquet"), "");
        let table = directory.read_parquet("embedding.parquet");
        let select_finite = |values: Vec<f64>| -> Vec<f64> {
            let rows =
                values.chunks(2).enumerate().filter(|&(row, _)| table["target_u"].is_valid(row));
            rows.flat_map(|(_, row)| row).copied().collect()
        };
        let truth = select_finite(get_column_values(&table, &["target_u", "target_v"]));
        assert!(disparity(&select_finite(get_coordinates(&table)), &truth, 2) < limit, "{name}");
        assert_eq!(directory.read_json("report.json")["repairs"][0]["kind"].as_str(), repair);
        assert_contains_all(&log, repair.as_slice());
    }
}

/// Tenenbaum, de Silva and Langford, Science 290 (2000).
#[test]
#[ignore = "needs the public data sets"]
fn face_embedding_has_three_axes_that_correlate_with_pose_and_light() {
    let (directory, _) = embed_dataset("faces.parquet", "-k 6 -d 3 --graph plain");
    let report = directory.read_json("report.json");
    for (dims, expected) in [0.20, 0.087, 0.026, 0.022].into_iter().enumerate() {
        let actual = report["residual_variance"][dims].as_f64().unwrap();
        assert!((actual / expected - 1.0).abs() < 0.05, "{actual} for {expected}");
    }
    assert_eq!(report["suggested_dims"], 3);

    let table = directory.read_parquet("embedding.parquet");
    for (variable, min_correlation) in [("pan", 0.98), ("tilt", 0.90), ("light", 0.92)] {
        // In one dimension the disparity is 1 - r².
        let r = |axis| {
            (1.0 - disparity(
                &get_column_values(&table, &[variable]),
                &get_column_values(&table, &[axis]),
                1,
            ))
            .sqrt()
        };
        assert!(
            ["dim_0", "dim_1", "dim_2"].into_iter().any(|axis| r(axis) >= min_correlation),
            "{variable}"
        );
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn office_sensor_embedding_is_unstable_only_with_few_neighbors() {
    for (k, unstable) in [(10, true), (40, false)] {
        let (_, log) = embed_dataset("sensor2.parquet", &format!("--standardize -k {k}"));
        assert_eq!(log.contains("try more neighbors"), unstable, "{log}");
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn zip_digits_need_no_repair() {
    let embeddings = ["", "--graph plain"]
        .map(|graph| embed_dataset("zip.parquet", graph).0.read_parquet("embedding.parquet"));
    let [auto, plain] = embeddings.each_ref().map(get_coordinates);
    assert_eq!(auto, plain);
}

#[test]
#[ignore = "needs the public data sets"]
fn other_writers_files_open_and_their_checksums_are_verified() {
    let (directory, corpus) = (TestDirectory::new(), locate_dataset("parquet-testing"));
    for file in corpus.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().is_some_and(|extension| extension == "parquet") {
            isofold_batch::Source::open(&[file]).unwrap();
        }
    }
    let first = |name| directory.read_features(corpus.join(name).to_str().unwrap())[0];
    assert_eq!(first("dict-page-offset-zero.parquet"), 1552.0);
    directory.write_file(
        "in.parquet",
        std::fs::read(corpus.join("repeated_no_annotation.parquet")).unwrap(),
    );
    assert_contains_all(
        &directory.run_command("embed in.parquet -o out.csv --features id"),
        &["6 rows"],
    );
    let mut bytes =
        std::fs::read(corpus.join("datapage_v1-uncompressed-checksum.parquet")).unwrap();
    bytes[1000] ^= 1;
    directory.write_file("in.parquet", bytes);
    directory.assert_failure(1, "embed in.parquet -o out.csv", &["damaged", "checksum"]);
}
