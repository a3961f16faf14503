//! What the summary says about an embedding that could mislead.

use crate::support::*;

/// A CSV file of 400 rows of 20 columns, whose cells `get_cell` gives from a pseudorandom value in
/// `-1..1`, the cell above, and the row index.
fn generate_csv(get_cell: impl Fn(f64, f64, usize) -> f64) -> String {
    let header: Vec<_> = (0..20).map(|column| format!("f{column}")).collect();
    let (mut lines, mut cells, mut state) = (vec![header.join(",")], [0.0; 20], 1_u64);
    for row in 0..400 {
        for cell in &mut cells {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            *cell = get_cell((state >> 32) as f64 / 2_f64.powi(31) - 1.0, *cell, row);
        }
        lines.push(cells.map(|cell| cell.to_string()).join(","));
    }
    lines.join("\n")
}

#[test]
fn summary_claims_no_dimension_for_noise_or_a_random_walk() {
    let directory = TestDirectory::new();
    directory.write_file("noise.csv", generate_csv(|value, _, _| value));
    directory.write_file("walk.csv", generate_csv(|value, above, _| above + value));
    for (name, expected) in
        [("noise", "no low-dimensional structure"), ("walk", "consecutive rows")]
    {
        let log =
            directory.run_command(&format!("embed {name}.csv -o out.csv --report report.json"));
        assert_contains_all(&log, &[expected, "try "]);
        assert!(!log.contains("seems to have"), "{log}");
        assert!(directory.read_json("report.json")["suggested_dims"].is_null());
    }
}

#[test]
fn summary_says_when_most_rows_were_skipped() {
    let directory = TestDirectory::new();
    for (threshold, expected) in [(0.8, true), (0.99, false)] {
        let get_cell = |value, _, _| if value > threshold { f64::NAN } else { value };
        directory.write_file("in.csv", generate_csv(get_cell));
        let log = directory.run_command("embed in.csv -o out.csv --missing skip");
        assert_eq!(log.contains("dropped most rows"), expected, "{log}");
    }
}

#[test]
fn keep_outliers_turns_off_the_outlier_filter() {
    let directory = TestDirectory::new();
    directory
        .write_file("in.csv", generate_csv(|value, _, row| if row == 7 { -9999.0 } else { value }));
    let command = "embed in.csv -o out.csv --method pca";
    assert_contains_all(&directory.run_command(command), &["outliers: excluded 1 row"]);
    assert!(!directory.run_command(&format!("{command} --keep-outliers")).contains("outliers"));
}

#[test]
fn summary_has_the_alignment_error_and_the_model_size() {
    let directory = TestDirectory::with_model();
    let command = "embed roll.parquet -o out.csv --align-to roll.isofold";
    let log = directory.run_command(&format!("{command} --save-model new.isofold"));
    let mebibytes = directory.read_bytes("new.isofold").len() as f64 / f64::from(1 << 20);
    assert_contains_all(&log, &["RMS error of 0.0%", &format!("a model of {mebibytes:.2} MiB")]);
    directory.assert_failure(
        2,
        &format!("{command} --standardize"),
        &["--align-to", "standardization"],
    );
}
