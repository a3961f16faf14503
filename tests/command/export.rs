//! `export`, and `inspect` and `transform` on the compact model that it writes.

use crate::support::*;

#[test]
fn compact_model_fits_flash_budget_and_approximates_full_model() {
    let directory = TestDirectory::new();
    directory.run_command("generate swiss-roll --rows 1000 -o roll.parquet");
    directory.run_command("embed roll.parquet -o full.parquet --save-model full.isofold");
    let stderr = directory.run_command("export full.isofold -o compact.isofold --flash 16KiB");
    let size_bytes = directory.read_bytes("compact.isofold").len();
    assert!((16_000..=16 << 10).contains(&size_bytes), "{size_bytes}");
    assert_contains_all(
        &stderr,
        &[&format!("16,{:03} bytes", size_bytes % 1000), "RAM", "of the embedding's radius"],
    );
    assert_contains_all(
        &directory.assert_exit_code(0, "inspect compact.isofold").0,
        &["compact:", "ram:", "x, y, z"],
    );

    directory.run_command("transform compact.isofold roll.parquet -o compact.parquet");
    let [expected, actual] = ["full.parquet", "compact.parquet"]
        .map(|name| get_coordinates(&directory.read_parquet(name)));
    let squared_error: f64 = expected.iter().zip(actual).map(|(a, b)| (a - b).powi(2)).sum();
    assert!(squared_error < 0.03_f64.powi(2) * expected.iter().map(|a| a * a).sum::<f64>());

    directory.assert_failure(
        2,
        "export full.isofold -o rejected.isofold --flash 100",
        &["--flash must be at least"],
    );
    directory.assert_failure(2, "export compact.isofold -o rejected.isofold", &["the full model"]);
    directory.assert_failure(2, "export full.isofold -o full.isofold", &["two different files"]);
    assert!(!directory.get_path("rejected.isofold").exists());
}

#[test]
fn export_reports_excluded_row_count() {
    let directory = TestDirectory::new();
    let rows: String = (0..300).map(|row| format!("{},{}\n", row % 17, row % 19)).collect();
    directory.write_file("in.csv", format!("x,y\n{rows}5000,1\n5001,2\n"));
    directory.run_command("embed in.csv -o out.csv --graph plain --save-model full.isofold");
    assert_contains_all(
        &directory.run_command("export full.isofold -o compact.isofold"),
        &["excluded 2 fitted"],
    );
}
