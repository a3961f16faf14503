//! The drift in a transform's report and summary, and `--max-drift`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};

use crate::support::*;

/// Writes 2,000 unseen rows of the Swiss roll to `name`, with `y` multiplied by `factor`.
fn write_unseen_rows(directory: &TestDirectory, name: &str, factor: f64) {
    directory.run_command("generate swiss-roll --rows 2000 --seed 5 -o unseen.parquet");
    let table = directory.read_parquet("unseen.parquet");
    let scale = |name, factor: f64| -> (&str, ArrayRef) {
        let values = get_column_values(&table, &[name]).into_iter().map(|value| value * factor);
        (name, Arc::new(Float64Array::from_iter_values(values)))
    };
    directory
        .write_parquet(name, &build_table([scale("x", 1.0), scale("y", factor), scale("z", 1.0)]));
}

#[test]
fn the_report_has_drift_and_the_summary_notes_it_only_when_high() {
    let directory = TestDirectory::with_model();
    for (factor, expected_fractions) in [(1.0, 0.0..0.03), (100.0, 0.9..1.0)] {
        write_unseen_rows(&directory, "new.parquet", factor);
        let command = "transform roll.isofold new.parquet -o out.parquet --report report.json";
        let stderr = directory.run_command(command);
        let drift = directory.read_json("report.json")["drift"].clone();
        assert!(
            expected_fractions.contains(&drift["anomaly_fraction"].as_f64().unwrap()),
            "{drift}"
        );
        assert_eq!(drift["score_quantiles"]["p50"].as_f64().unwrap() > 1.0, factor > 1.0);
        assert_eq!(
            stderr.contains("drifted") && stderr.contains("`y` moved"),
            factor > 1.0,
            "{stderr}"
        );

        directory.run_command(&format!("{command} --threads 1 --anomaly"));
        assert_eq!(directory.read_json("report.json")["drift"], drift);
        let scores = get_column_values(&directory.read_parquet("out.parquet"), &["anomaly_score"]);
        let anomaly_count = scores.iter().filter(|&&score| score > 1.0).count();
        assert_eq!(drift["anomaly_fraction"], anomaly_count as f64 / 2000.0);
    }
}

#[test]
fn pca_reports_a_moved_feature_without_scores() {
    let directory = TestDirectory::with_model();
    directory.run_command("embed roll.parquet --method pca -o pca.csv --save-model pca.isofold");
    for factor in [1.0, 100.0] {
        write_unseen_rows(&directory, "new.parquet", factor);
        let stderr = directory.run_command("transform pca.isofold new.parquet -o out.csv");
        assert_eq!(stderr.contains("`y` moved"), factor > 1.0, "{stderr}");
    }
}

#[test]
fn max_drift_leaves_an_earlier_file_unchanged() {
    let directory = TestDirectory::with_model();
    let command = "transform roll.isofold new.parquet -o out.parquet --max-drift 0.05";
    write_unseen_rows(&directory, "new.parquet", 1.0);
    directory.run_command(command);
    let expected = (directory.list_files(""), directory.read_bytes("out.parquet"));
    write_unseen_rows(&directory, "new.parquet", 100.0);
    directory.assert_failure(1, command, &["limit of 5%", "`y` moved"]);
    assert!(expected == (directory.list_files(""), directory.read_bytes("out.parquet")));
}

#[test]
fn max_drift_adds_no_file_to_a_directory_and_counts_only_new_inputs() {
    let directory = TestDirectory::with_model();
    let command = "transform roll.isofold in -o out/ --max-drift 0.4";
    write_unseen_rows(&directory, "in/a.parquet", 1.0);
    directory.run_command("transform roll.isofold in -o out/");
    let expected = directory.list_files("out");
    // Half of the new rows have drifted, and a third of all rows. The first file is complete first.
    write_unseen_rows(&directory, "in/b.parquet", 1.0);
    write_unseen_rows(&directory, "in/c.parquet", 100.0);
    for _ in 0..2 {
        directory.assert_failure(1, command, &["of 4000 rows"]);
        assert_eq!(directory.list_files("out"), expected);
    }
    write_unseen_rows(&directory, "in/c.parquet", 1.0);
    assert_contains_all(
        &directory.run_command(command),
        &["4,000 rows", "1 file(s) were already up to date"],
    );
    assert_contains_all(&directory.run_command(command), &["3 file(s) were already up to date"]);
}

#[test]
fn max_drift_rejects_a_pipe_and_a_value_that_is_no_fraction() {
    let directory = TestDirectory::with_model();
    for options in
        ["-o - --max-drift 0.1", "-o out.csv --max-drift 5", "-o out.csv --max-drift NaN"]
    {
        directory.assert_failure(
            2,
            &format!("transform roll.isofold roll.parquet {options}"),
            &["--max-drift"],
        );
    }
}

#[test]
fn max_drift_fails_if_every_row_is_skipped() {
    let directory = TestDirectory::with_model();
    directory.write_file("new.csv", "x,y,z\n1,2,\n3,,4\n");
    let command = "transform roll.isofold new.csv -o out.csv --missing skip";
    directory.assert_failure(
        1,
        &format!("{command} --max-drift 0.05"),
        &["all 2 rows were skipped"],
    );
    assert!(!directory.get_path("out.csv").exists());
    directory.run_command(command);
}

#[test]
fn max_drift_fails_for_changes_that_scores_do_not_show() {
    let directory = TestDirectory::new();
    let write_table = |name, format_row: &dyn Fn(usize) -> String| {
        let rows: String = (0..60).map(|row| format_row(row) + "\n").collect();
        directory.write_file(name, format!("x,y,kind\n{rows}"));
    };
    let get_kind = |row: usize| ["a", "b"][row % 2];
    write_table("in.csv", &|row| format!("{row}.5,{}.5,{}", row % 7, get_kind(row)));
    write_table("unseen.csv", &|row| format!("{row}.5,{}.5,c", row % 7));
    write_table("empty.csv", &|row| format!("{row}.5,,{}", get_kind(row)));
    write_table("gaps.csv", &|row| format!("{row}.5,{},a", if row < 50 { "" } else { "1.5" }));
    directory.run_command("embed in.csv --features x,y,kind -o fit.csv --save-model m");
    let command = "transform m -o out.csv --max-drift 0.9";
    directory.run_command(&format!("{command} in.csv --missing impute"));
    for (args, expected) in [
        ("unseen.csv", "in 60 of 60 rows, `kind` has a category"),
        ("empty.csv --missing impute", "`y` is missing in all 60 rows"),
        ("gaps.csv --missing skip", "50 of 60 rows were skipped"),
    ] {
        directory.assert_failure(1, &format!("{command} {args}"), &[expected]);
    }
}
