//! Windows, labels and anomaly scores.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use arrow_array::Array;
use arrow_schema::DataType;
use parquet::file::properties::WriterProperties;

use crate::support::*;

const HEADER: &str = "time_ms,ax,ay,activity,recording,row\n";
const RECORDING_LEN: usize = 210;
const EMBED: &str = "embed in.csv --features ax,ay --window 40 --hop 10 --group-by recording \
                     --label activity --save-model m.isofold";

/// Generates CSV rows at 50 Hz. A recording's activity sets the amplitude of its noisy oscillation.
fn generate_recordings(recordings: std::ops::Range<usize>, gain: f64) -> String {
    let mut text = String::from(HEADER);
    for row in recordings.start * RECORDING_LEN..recordings.end * RECORDING_LEN {
        let (recording, step) = (row / RECORDING_LEN, row % RECORDING_LEN);
        let (activity, amplitude) = [("rest", 0.1), ("walk", 1.0), ("run", 3.0)][recording % 3];
        let noise = |seed: f64| 0.2 * (((row as f64 * seed).sin() * 43_758.5).fract());
        let ax = gain * amplitude * (0.7 * row as f64).sin() + noise(12.9);
        let ay = amplitude * (0.4 * row as f64).cos() + noise(78.2);
        writeln!(text, "{},{ax:.4},{ay:.4},{activity},{recording},{row}", 20 * step).unwrap();
    }
    text
}

/// Fits `m.isofold` to 24 recordings in `in.csv`, and writes their windows to `windows.parquet`.
fn fit_window_model() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", generate_recordings(0..24, 1.0));
    let stderr = directory.run_command(&format!("{EMBED} -o windows.parquet"));
    assert_contains_all(
        &stderr,
        &["40 readings every 10", "50 Hz", "3 classes of `activity`", "432 rows"],
    );
    directory
}

fn list_last_rows(directory: &TestDirectory, name: &str) -> Vec<f64> {
    get_column_values(&directory.read_parquet(name), &["row"])
}

/// The last rows of windows of 40 every 10, in runs of readings that `boundaries` separate.
fn list_expected_rows(boundaries: &[usize]) -> Vec<f64> {
    let rows = boundaries.array_windows().flat_map(|&[start, end]| (start + 39..end).step_by(10));
    rows.map(|row| row as f64).collect()
}

#[test]
fn a_window_has_the_passthrough_of_its_last_reading_and_spans_no_group() {
    let directory = fit_window_model();
    let boundaries: Vec<_> = (0..=24).map(|index| index * RECORDING_LEN).collect();
    assert_eq!(list_last_rows(&directory, "windows.parquet"), list_expected_rows(&boundaries));

    // The model's group column applies even if it is not written.
    directory.run_command("transform m.isofold in.csv -o kept.parquet --keep row");
    let kept = directory.read_parquet("kept.parquet");
    assert_eq!(get_column_names(&kept), ["row", "dim_0", "dim_1"]);
    assert_eq!(get_coordinates(&kept), get_coordinates(&directory.read_parquet("windows.parquet")));

    directory.run_command("transform m.isofold in.csv -o all.parquet --group-by=");
    assert_eq!(list_last_rows(&directory, "all.parquet"), list_expected_rows(&[0, boundaries[24]]));
}

#[test]
fn windows_do_not_depend_on_row_groups_or_threads() {
    let directory = fit_window_model();
    directory.run_command(
        "embed in.csv --features ax,ay --method pca --keep * --prefix p -o raw.parquet",
    );
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(7)).build();
    directory.write_parquet_with(
        "split.parquet",
        &directory.read_parquet("raw.parquet"),
        properties,
    );
    let embed = EMBED.replace("in.csv", "split.parquet").replace("m.isofold", "split.isofold");
    directory.run_command(&format!("{embed} --threads 1 -o out.parquet"));
    assert!(directory.read_bytes("split.isofold") == directory.read_bytes("m.isofold"));
    let [actual, expected] =
        ["out.parquet", "windows.parquet"].map(|name| directory.read_parquet(name));
    assert_eq!(get_coordinates(&actual), get_coordinates(&expected));
}

#[test]
fn no_window_spans_a_file_or_a_skipped_reading() {
    let directory = fit_window_model();
    let text = generate_recordings(0..1, 1.0);
    let lines: Vec<_> = text.split_inclusive('\n').skip(1).collect();
    let gap = "0,,1.0,rest,0,150\n";
    directory.write_file("new/a.csv", [HEADER, &lines[..65].concat()].concat());
    directory.write_file("new/b.csv", [HEADER, &lines[65..70].concat()].concat());
    directory.write_file(
        "new/c.csv",
        [HEADER, &lines[70..150].concat(), gap, &lines[151..].concat()].concat(),
    );
    let stderr = directory.run_command("transform m.isofold new -o out.parquet --missing skip");
    assert_contains_all(&stderr, &["1 reading(s) with missing values"]);
    assert_eq!(
        list_last_rows(&directory, "out.parquet"),
        list_expected_rows(&[0, 65, 70, 150, 151, 210])
    );

    directory.run_command("transform m.isofold new -o out/ --missing skip");
    let count_rows = |name| directory.read_text(name).lines().count() - 1;
    assert_eq!(["out/a.csv", "out/b.csv", "out/c.csv"].map(count_rows), [3, 0, 7]);
}

#[test]
fn a_pipe_emits_each_window_before_the_next_reading() {
    let directory = fit_window_model();
    let text = generate_recordings(25..26, 1.0);
    directory.write_file("new.csv", &text);
    let expected =
        directory.assert_exit_code(0, "transform m.isofold new.csv -o - --predict --anomaly").0;
    let mut command = directory.build_command("transform m.isofold - -o - --predict --anomaly -q");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (mut readings, mut expected) = (text.split_inclusive('\n'), expected.lines());
    for (reading_count, line_count) in [(41, 2), (10, 1), (10, 1)] {
        input
            .write_all(readings.by_ref().take(reading_count).collect::<String>().as_bytes())
            .unwrap();
        assert!(lines.by_ref().take(line_count).eq(expected.by_ref().take(line_count)));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn transform_labels_familiar_motion_and_flags_unfamiliar_motion() {
    let directory = fit_window_model();
    let transform = |recordings, gain| {
        directory.write_file("new.csv", generate_recordings(recordings, gain));
        directory.run_command("transform m.isofold new.csv -o out.parquet --predict --anomaly");
        let table = directory.read_parquet("out.parquet");
        let scores = get_column_values(&table, &["anomaly_score"]);
        (table, scores.iter().filter(|&&score| score > 1.0).count() as f64 / scores.len() as f64)
    };
    let (table, fraction) = transform(24..72, 1.0);
    assert_eq!(
        get_column_names(&table)[4..],
        ["dim_0", "dim_1", "predicted_label", "anomaly_score"]
    );
    assert_eq!(&table["predicted_label"], &table["activity"]);
    assert!(fraction < 0.02, "{fraction}");
    assert_eq!(transform(25..27, 2.0).1, 1.0);
}

#[test]
fn the_sample_rate_comes_from_an_option_or_a_time_column() {
    let directory = TestDirectory::new();
    let get_rate = |name: &str, format_time: &dyn Fn(usize) -> String, options: &str| {
        let rows = (0..200).map(|row| format!("{},{}\n", format_time(row), (row as f64).sin()));
        directory.write_file("in.csv", format!("{name},x\n{}", rows.collect::<String>()));
        directory.run_command(&format!(
            "embed in.csv --features x --window 10 -o out.csv --save-model m.isofold {options}"
        ));
        let info: serde_json::Value =
            serde_json::from_str(&directory.assert_exit_code(0, "inspect m.isofold --json").0)
                .unwrap();
        info["window"]["sample_rate"].as_f64()
    };
    let format_millis = |row: usize| (row % 120 * 8).to_string();
    assert_eq!(get_rate("millis", &format_millis, ""), Some(125.0));
    assert_eq!(get_rate("time", &format_millis, ""), None);
    let command = "embed in.csv --features x --window 10 -o out.csv --time-column time";
    directory.assert_failure(2, command, &["`time`", "--sample-rate"]);
    assert_eq!(get_rate("time", &format_millis, "--sample-rate 12.5"), Some(12.5));
    assert_eq!(
        get_rate("clock", &|row| format!("{:.2}", row as f64 / 20.0), "--time-column clock"),
        Some(20.0)
    );
    let format_timestamp = |row: usize| format!("2026-01-01T10:00:{:02}.{}", row / 10, row % 10);
    assert_eq!(get_rate("timestamp", &format_timestamp, ""), Some(10.0));
    assert_eq!(get_rate("time", &|row| format_timestamp(row)[11..].into(), ""), Some(10.0));
    assert_eq!(get_rate("time", &|row| format!("{row:05}"), ""), None);
}

#[test]
fn transform_notes_another_sample_rate_and_an_absent_group_column() {
    let directory = fit_window_model();
    let text =
        generate_recordings(0..1, 1.0).replace("time_ms", "time_us").replace("recording", "take");
    directory.write_file("new.csv", text);
    let stderr = directory.run_command("transform m.isofold new.csv -o out.csv");
    assert_contains_all(
        &stderr,
        &["50000 Hz and the model's is 50 Hz", "group column `recording`"],
    );
}

#[test]
fn a_label_is_no_feature_and_keeps_its_type() {
    let directory = TestDirectory::new();
    let types = [
        (["7", "-2"], DataType::Int64),
        (["0.5", "2.0"], DataType::Float64),
        (["a", "b"], DataType::Utf8),
    ];
    for (classes, data_type) in types {
        let format_row = |row: usize| {
            let x = if row == 5 { String::new() } else { (row % 2 * 50 + row / 2).to_string() };
            format!(
                "{x}.5,{},{}\n",
                row * row % 7,
                if row % 5 == 2 { "" } else { classes[row % 2] }
            )
        };
        let text = (0..40).map(format_row).collect::<String>().replace("\n.5", "\n");
        directory.write_file("in.csv", format!("x,y,kind\n{text}"));
        directory.run_command("embed in.csv --label kind --predict --missing skip --standardize --method mds -o out.parquet");
        let table = directory.read_parquet("out.parquet");
        let (actual, expected) = (&table["predicted_label"], &table["kind"]);
        assert!(actual.data_type() == &data_type && actual.is_null(5) && actual.null_count() == 1);
        assert!((6..40).all(|row| actual.slice(row, 1) == expected.slice(row % 2, 1)));
    }
}

#[test]
fn a_distance_matrix_can_have_labels() {
    let directory = TestDirectory::new();
    directory.write_file(
        "in.csv",
        "kind,a,b,c,d\nnear,0,1,8,9\nnear,1,0,7,8\nfar,8,7,0,1\nfar,9,8,1,0\n",
    );
    directory.run_command(
        "embed in.csv --metric precomputed --label kind --predict --anomaly -d 1 -o out.parquet",
    );
    let table = directory.read_parquet("out.parquet");
    assert_eq!(&table["predicted_label"], &table["kind"]);
}

#[test]
fn a_class_without_fitted_rows_is_reported() {
    let directory = TestDirectory::new();
    let rows = (0..100).map(|row| format!("{},{},usual\n", row % 10, row / 10));
    directory
        .write_file("in.csv", format!("x,y,kind\n{}9000,9000,fall\n", rows.collect::<String>()));
    let stderr = directory.run_command("embed in.csv --features x,y --label kind -o out.csv");
    assert_contains_all(&stderr, &["`fall`", "--keep-outliers"]);
}

#[test]
fn invalid_options_are_rejected_by_name() {
    let directory = fit_window_model();
    let cases = [
        (2, "--window 1", "--window is invalid"),
        (2, "--window 10 --hop 0", "--hop is invalid"),
        (2, "--window 10 --sample-rate 0", "--sample-rate must be"),
        (2, "--hop 5", "--hop needs a window"),
        (2, "--group-by recording", "--group-by needs a window"),
        (1, "--window 300 --group-by recording", "0 window(s) of 300"),
        (2, "--label absent", "no column `absent`"),
        (2, "--label ax", "both a feature"),
        (2, "--predict", "--predict needs"),
        (2, "--label activity --method pca", "--label needs the fitted rows"),
        (2, "--anomaly --method pca", "--anomaly needs the fitted rows"),
    ];
    for (exit_code, options, message) in cases {
        let command = format!("embed in.csv --features ax,ay -o out.csv {options}");
        directory.assert_failure(exit_code, &command, &[message]);
    }
    directory.run_command(
        "embed in.csv --features ax,ay --method pca -o pca.csv --save-model pca.isofold",
    );
    for option in ["--predict", "--anomaly", "--max-drift 0.1", "--group-by recording"] {
        let name = option.split(' ').next().unwrap();
        directory.assert_failure(
            2,
            &format!("transform pca.isofold in.csv -o out.csv {option}"),
            &[name],
        );
    }
    directory.write_file("huge.csv", "ax,ay\n1,2\n1,1e200\n");
    directory.assert_failure(1, "transform m.isofold huge.csv -o out.csv", &["row 2", "`ay`"]);
    assert!(!directory.get_path("out.csv").exists());
}

#[test]
fn a_missing_value_marker_in_a_text_file_is_no_class() {
    let directory = TestDirectory::new();
    let labels = ["walk", "NA", "none", "N/A", "null"];
    let rows = (0..100).map(|row| format!("{},{},{}\n", row % 10, row / 10, labels[row % 5]));
    directory.write_file("in.csv", format!("x,y,kind\n{}", rows.collect::<String>()));
    let stderr = directory.run_command("embed in.csv --label kind -o out.csv");
    assert_contains_all(&stderr, &["2 classes of `kind`"]);
}

/// Writes `in.csv` with the channel `x`, and a time column `name` that advances by `step`.
fn write_timed_readings(directory: &TestDirectory, name: &str, step: f64) {
    let rows = (0..200).map(f64::from).map(|row| format!("{:.4},{:.4}\n", row * step, row.sin()));
    directory.write_file("in.csv", format!("{name},x\n{}", rows.collect::<String>()));
}

#[test]
fn a_detected_time_column_gives_the_rate_and_is_no_channel() {
    let directory = TestDirectory::new();
    for (name, step) in
        [("seconds", 0.03), ("Time (s)", 0.03), ("timeMs", 30.0), ("time_min", 0.0005)]
    {
        write_timed_readings(&directory, name, step);
        let stderr = directory.run_command("embed in.csv --window 10 -o out.parquet");
        assert_contains_all(&stderr, &["33.33 Hz"]);
        let table = directory.read_parquet("out.parquet");
        assert_eq!(get_column_names(&table), [name, "dim_0", "dim_1"]);
    }
}

#[test]
fn transform_measures_the_rate_from_the_time_column_of_the_fit() {
    let directory = TestDirectory::new();
    write_timed_readings(&directory, "offset_ms", 20.0);
    directory.run_command(
        "embed in.csv --window 10 --time-column offset_ms -o out.csv --save-model m.isofold",
    );
    write_timed_readings(&directory, "offset_ms", 10.0);
    let stderr = directory.run_command("transform m.isofold in.csv -o out.csv");
    assert_contains_all(&stderr, &["100 Hz and the model's is 50 Hz"]);
}

#[test]
fn align_to_needs_the_same_window_length() {
    let directory = fit_window_model();
    let command = "embed in.csv --features ax,ay --align-to m.isofold -o out.csv --window";
    directory.assert_failure(2, &format!("{command} 20"), &["--align-to", "20 readings, not 40"]);
    directory.run_command(&format!("{command} 40 --hop 20"));
}

#[test]
fn spaces_around_labels_and_groups_are_ignored() {
    let directory = TestDirectory::new();
    let text = generate_recordings(0..6, 1.0);
    directory.write_file("in.csv", text.replacen(",walk,", ", walk,", 100));
    let command = EMBED.replace("--group-by recording", "--group-by activity");
    let stderr = directory.run_command(&format!("{command} -o out.csv"));
    assert_contains_all(&stderr, &["3 classes of `activity`", "108 rows"]);
}

#[test]
fn errors_of_window_fits_name_their_cause() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", generate_recordings(0..3, 1.0));
    let command = format!("{EMBED} -o out.csv");
    directory.assert_failure(2, &format!("{command} --metric jaccard"), &["--metric", "windows"]);
    directory.assert_failure(
        1,
        &command.replace("--window 40", "--window 1000"),
        &["smaller --window"],
    );
    directory.write_file("in.csv", HEADER);
    directory.assert_failure(1, &command, &["smaller --window"]);
}
