//! Models exported from the host.

use std::path::{Path, PathBuf};

use isofold_engine::Metric;
use xtask_boards::measure;

use crate::activities::{HOP, fit_activities, generate_readings};
use crate::support::*;

/// Asserts that every board matches the host on the export of `full`, within the stated RAM.
/// Returns the export's relative RMSE on `test_set`.
fn check_exported_model(full: &Model, test_set: &[f32], feature_count: usize) -> f64 {
    let (file, dims) = (export_model(full), full.dims());
    let small = Model::from_bytes(&file).unwrap();
    let queries: Vec<_> = test_set
        .chunks(feature_count)
        .step_by(test_set.len() / feature_count / 40)
        .flatten()
        .copied()
        .collect();
    for board in BOARDS {
        let actual = transform_on_board(&mut boot_board(board, &file), &queries, feature_count);
        assert!(
            relative_rmse(&actual, &transform_on_host(&small, &queries, feature_count), dims)
                < 0.001,
            "{board}"
        );
    }
    let stack =
        measure::measure_flash_model(&file, &queries).unwrap()["transform-stack"][0] as usize;
    let ram = small.info().compact.unwrap().ram;
    assert!(stack + 12 * feature_count + 4 * dims <= ram, "{stack} of {ram}");
    let error = relative_rmse(
        &transform_on_host(&small, test_set, feature_count),
        &transform_on_host(full, test_set, feature_count),
        dims,
    );
    println!("{feature_count} features: {error}; stack {stack} of {ram}");
    error
}

#[test]
fn swiss_roll_export_matches_the_full_model() {
    let full = fit(Params::default(), &generate_swiss_roll(0..2000), 3);
    let error = check_exported_model(&full, &generate_swiss_roll(2000..4000), 3);
    assert!(error < 0.01, "{error}");
}

#[test]
fn cosine_export_matches_the_full_model() {
    let full = fit(
        Params { metric: Metric::Cosine, ..Params::default() },
        &generate_swiss_roll(0..1000),
        3,
    );
    let error = check_exported_model(&full, &generate_swiss_roll(2000..3000), 3);
    assert!(error < 0.03, "{error}");
}

fn check_imu_export([training_set, test_set]: [Vec<f32>; 2]) {
    let params = Params { dims: 3, standardize: true, ..Params::default() };
    let error = check_exported_model(&fit(params, &training_set, 6), &test_set, 6);
    assert!(error < 0.14, "{error}");
}

#[test]
fn imu_excerpt_export_generalizes_to_new_subjects() {
    check_imu_export(read_imu_excerpt());
}

#[test]
#[ignore = "needs the public data sets"]
fn imu_export_generalizes_to_new_subjects() {
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let directory = std::env::var_os("ISOFOLD_DATA").map_or(default, PathBuf::from);
    check_imu_export(read_imu(&directory.join("imu.parquet")));
}

#[test]
fn hop_of_a_window_model_stays_within_its_instruction_and_ram_limits() {
    let file = export_model(&fit_activities(Board::L475));
    let readings = [0, 1, 2, 3].map(|class| generate_readings(Board::L475, class, 0..10 * HOP));
    let counts = measure::measure_flash_model(&file, &readings.concat().concat()).unwrap();
    assert_eq!(counts["hop"].len(), 37);
    assert!(counts["hop"].iter().all(|&count| count <= 100_000), "{counts:?}");
    let ram = Model::from_bytes(&file).unwrap().info().compact.unwrap().ram;
    assert!(counts["hop-ram"][0] as usize <= ram && ram <= 8 << 10, "{counts:?} {ram}");
}

#[test]
fn model_larger_than_the_slot_is_rejected() {
    let message = Image::build(Board::Microbit, "firmware", &[0; 160 << 10]).err().unwrap();
    assert!(message.to_string().ends_with("export it with --flash 159KiB"), "{message}");
}
