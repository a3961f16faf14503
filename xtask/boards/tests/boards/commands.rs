//! `cargo xtask emulate` and `cargo xtask flash`.

use std::fs;
use std::path::Path;

use isofold_batch::{Job, Options, Source};
use isofold_engine::Feature;
use tempfile::TempDir;

use crate::activities::*;
use crate::support::*;
use crate::tasks::*;

/// A directory that holds rows.csv, full.isofold and small.isofold.
fn create_test_directory() -> TempDir {
    let (directory, rows) = (TempDir::new().unwrap(), generate_swiss_roll(0..100));
    let lines =
        rows.chunks(3).zip(0..).map(|(row, id)| format!("{id},{},{},{}\n", row[0], row[1], row[2]));
    fs::write(
        directory.path().join("rows.csv"),
        format!("id,x,y,z\n{}", lines.collect::<String>()),
    )
    .unwrap();
    let source = Source::open(&[directory.path().join("rows.csv")]).unwrap();
    let job = Job::new(&source, &Options::default()).unwrap();
    let full = job.fit(&Params::default().check().unwrap(), None, &Silent).unwrap().model;
    full.write(&mut fs::File::create(directory.path().join("full.isofold")).unwrap()).unwrap();
    fs::write(directory.path().join("small.isofold"), export_model(&full)).unwrap();
    directory
}

fn read_column_names(file: &Path) -> Vec<String> {
    Source::open(&[file])
        .unwrap()
        .schema()
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .collect()
}

fn read_coordinates(file: &Path) -> Vec<f64> {
    let (source, mut values) = (Source::open(&[file]).unwrap(), Vec::new());
    let axes = ["dim_0", "dim_1"].map(|name| Feature::new(name, None));
    let job = Job::with_features(&source, &axes, &Options::default()).unwrap();
    let scanned = job.scan(Default::default(), |chunk| {
        let rows = chunk.features.rows();
        values.extend((0..2 * rows.len()).map(|index| rows.get(index / 2, index % 2)));
        Ok(())
    });
    scanned.map(|()| values).unwrap()
}

#[test]
fn emulate_writes_every_row() {
    let directory = create_test_directory();
    let out = directory.path().join("out.parquet");
    let emulate = |args| {
        run_task(directory.path(), &format!("emulate --input rows.csv -o out.parquet {args}"))
    };

    let (succeeded, stderr) = emulate("--board l475 --model full.isofold");
    assert!(!succeeded && stderr.contains("isofold export") && !out.exists(), "{stderr}");
    let (succeeded, stderr) = emulate("--board microbit --features id,x,y,z");
    assert!(!succeeded && stderr.contains("4 features") && !out.exists(), "{stderr}");

    let (succeeded, stderr) = emulate("--board l475 --model small.isofold");
    assert!(succeeded, "{stderr}");
    assert_eq!(read_column_names(&out), ["id", "dim_0", "dim_1", "distance"]);
    let small = isofold_batch::read_model(&directory.path().join("small.isofold")).unwrap();
    assert!(
        relative_rmse(
            &read_coordinates(&out),
            &transform_on_host(&small, &generate_swiss_roll(0..100), 3),
            2
        ) < 0.001
    );

    let (succeeded, stderr) = emulate("--board microbit-v2 --model small.isofold --anomaly");
    assert!(succeeded, "{stderr}");
    assert_eq!(read_column_names(&out), ["id", "dim_0", "dim_1", "distance", "anomaly_score"]);
    assert!(
        relative_rmse(
            &read_coordinates(&out),
            &transform_on_host(&small, &generate_swiss_roll(0..100), 3),
            2
        ) < 0.001
    );

    let (succeeded, stderr) = emulate("--board microbit");
    assert!(succeeded && stderr.contains("fitted rows=64"), "{stderr}");
    assert_eq!(read_coordinates(&out).len(), 200);
}

#[test]
fn emulate_writes_a_row_for_each_window_of_each_group() {
    let (directory, board) = (TempDir::new().unwrap(), Board::L475);
    let file = export_model(&fit_activities(board));
    fs::write(directory.path().join("small.isofold"), &file).unwrap();
    let recordings = [0, 1].map(|class| generate_readings(board, class, 5000..5093));
    let mut text = String::from("recording,ax,ay,az,wx,wy,wz\n");
    for (group, readings) in recordings.iter().enumerate() {
        for reading in readings {
            text.extend(
                [group.to_string()]
                    .into_iter()
                    .chain(reading.iter().map(|value| format!(",{value}"))),
            );
            text += "\n";
        }
    }
    fs::write(directory.path().join("rows.csv"), text).unwrap();
    let args = "emulate --board l475 --model small.isofold --input rows.csv -o out.csv";
    let (succeeded, stderr) = run_task(directory.path(), args);
    assert!(succeeded, "{stderr}");

    let (small, out) = (Model::from_bytes(&file).unwrap(), directory.path().join("out.csv"));
    let windows = recordings.map(|readings| compute_windows(&readings)).concat();
    assert!(
        relative_rmse(&read_coordinates(&out), &transform_on_host(&small, &windows, 24), 2) < 0.001
    );
    let text = fs::read_to_string(out).unwrap();
    assert!(text.starts_with("recording,dim_0,dim_1,distance,predicted_label,anomaly_score\n"));
    assert_eq!([0, 1].map(|class| text.matches(ACTIVITIES[class]).count()), [6, 6]);
}

#[cfg(unix)]
#[test]
fn flash_runs_probe_rs_or_prints_manual_steps() {
    let directory = create_test_directory();
    let _guard = install_mock_probe(directory.path());
    let within = |name| directory.path().join(name);

    fs::write(within("unplugged"), "").unwrap();
    let (succeeded, stderr) = run_task(directory.path(), "flash --board microbit");
    let hex = xtask_boards::get_build_directory().join("isofold-microbit.hex");
    assert!(
        !succeeded && stderr.contains(&format!("copy {} to the drive", hex.display())),
        "{stderr}"
    );

    fs::remove_file(within("unplugged")).unwrap();
    let (succeeded, stderr) =
        run_task(directory.path(), "flash --board l475 --model small.isofold");
    assert!(!succeeded && stderr.contains("the sensor of l475 measures ax,"), "{stderr}");
    assert!(run_task(directory.path(), "flash --board l475 --model small.isofold --serial").0);
    assert!(
        fs::read(within("image")).unwrap().ends_with(&fs::read(within("small.isofold")).unwrap())
    );
    let bin = xtask_boards::get_build_directory().join("isofold-l475.bin");
    let expected = [
        format!("download --chip nRF51822_xxAA --binary-format hex {}", hex.display()),
        format!(
            "download --chip STM32L475VGTx --binary-format bin --base-address 0x8000000 {}",
            bin.display()
        ),
        "reset --chip STM32L475VGTx".into(),
    ];
    assert_eq!(fs::read_to_string(within("calls")).unwrap().lines().collect::<Vec<_>>(), expected);
}

#[test]
fn flash_rejects_a_sample_rate_that_the_board_or_the_model_lacks() {
    let directory = TempDir::new().unwrap();
    fs::write(
        directory.path().join("small.isofold"),
        export_model(&fit_activities(Board::MicrobitV2)),
    )
    .unwrap();
    let cases =
        [("microbit", "samples at 1 to 10 Hz"), ("l475 --sample-rate 52", "fitted at 40 Hz")];
    for (args, expected) in cases {
        let args = format!("flash --model small.isofold --board {args}");
        let (succeeded, stderr) = run_task(directory.path(), &args);
        assert!(!succeeded && stderr.contains(expected), "{stderr}");
    }
}
