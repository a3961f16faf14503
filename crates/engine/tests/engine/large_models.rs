//! What makes a model of many rows small and fast: few landmarks, 16-bit values and the approximate
//! index.

use isofold_core::container::Container;
use isofold_engine::*;
use rand::RngExt;

use crate::support::*;

const FEATURE_COUNT: usize = 48;
/// Just enough for the training rows to be rounded.
const ROW_COUNT: usize = 15_100;

/// Rows whose variance decays over the features, so that the leading axes are distinct.
fn generate_wide_rows(row_count: usize, seed: u64) -> Vec<f64> {
    let scales = (1..=FEATURE_COUNT).map(|feature| (feature as f64).powf(-0.3)).cycle();
    sample_gaussian(row_count * FEATURE_COUNT, seed)
        .iter()
        .zip(scales)
        .map(|(x, scale)| x * scale)
        .collect()
}

fn has_section(model: &Model, tag: &[u8; 4]) -> bool {
    let words: Vec<u64> = bytemuck::pod_collect_to_vec(&serialize_model(model));
    Container::open(bytemuck::cast_slice(&words)).unwrap().has(*tag)
}

#[test]
fn wide_model_is_half_the_size_and_repeatable_after_saving_on_any_threads() {
    let (values, queries) = (generate_wide_rows(ROW_COUNT, 1), generate_wide_rows(300, 2));
    let params = Params { landmarks: limit_rows(128), ..Params::default() };
    let fit = run_with_threads(3, || fit_rows(params.clone(), &values, FEATURE_COUNT));
    let file = serialize_model(&fit.model);
    assert!([b"RSTP", b"GSTP", b"PROB"].iter().all(|tag| has_section(&fit.model, tag)));
    assert!(file.len() < ROW_COUNT * (2 * (FEATURE_COUNT + 128) + 110));
    assert!(
        file == run_with_threads(1, || serialize_model(
            &fit_rows(params.clone(), &values, FEATURE_COUNT).model
        ))
    );

    let loaded = Model::from_bytes(&file).unwrap();
    let actual = transform_rows(&loaded, &queries, FEATURE_COUNT);
    assert_eq!(actual, transform_rows(&fit.model, &queries, FEATURE_COUNT));
    assert_eq!(transform_rows(&loaded, &values, FEATURE_COUNT), get_coordinates(&fit));
    assert!(serialize_model(&loaded) == file);

    let double =
        fit_rows(Params { precision: Precision::Double, ..params }, &values, FEATURE_COUNT);
    assert!(!has_section(&double.model, b"RSTP") && !has_section(&double.model, b"GSTP"));
}

#[test]
fn rounding_keeps_a_feature_on_a_small_scale() {
    let mut values = generate_wide_rows(ROW_COUNT, 5);
    values.chunks_mut(FEATURE_COUNT).for_each(|row| row[7] = 1e-7 * row[0]);
    let fit =
        fit_rows(Params { landmarks: limit_rows(64), ..Params::default() }, &values, FEATURE_COUNT);
    assert!(has_section(&fit.model, b"RSTP"));
    let coordinates = Rows::new(&get_coordinates(&fit)[..200], 2).unwrap();
    let rows = list_values(&fit.model.inverse_transform(coordinates).unwrap());
    assert!(rows.chunks(FEATURE_COUNT).all(|row| (1e7 * row[7] - row[0]).abs() < 0.01));
}

#[test]
fn forged_sections_of_a_wide_model_cause_no_panic() {
    let params = Params { landmarks: limit_rows(32), ..Params::default() };
    let file =
        serialize_model(&fit_rows(params, &generate_wide_rows(ROW_COUNT, 3), FEATURE_COUNT).model);
    let queries = generate_wide_rows(3, 4);
    let (mut rng, mut rejected_count) = (create_rng(0), 0);
    for tag in [b"RSTP", b"GSTP", b"PROB", b"CELL", b"LIST", b"KNNG", b"SRCH"] {
        let entry = file[24..].chunks(24).find(|entry| entry.starts_with(tag)).unwrap();
        let [offset, len] = [8, 16]
            .map(|start| u64::from_le_bytes(entry[start..][..8].try_into().unwrap()) as usize);
        for _ in 0..10.min(len) {
            let mut body = file[..file.len() - 8].to_vec();
            // The last byte of a number holds its sign and magnitude.
            body[offset + (rng.random_range(0..len) | 3)] =
                [0, 0x7f, 0xff, 0x41][rng.random_range(0..4)];
            body.extend(xxhash_rust::xxh64::xxh64(&body, 0).to_le_bytes());
            match Model::from_bytes(&body)
                .and_then(|model| model.transform(Rows::new(&queries, FEATURE_COUNT)?))
            {
                Ok(embedding) => assert_eq!(embedding.distances.len(), 3),
                Err(_) => rejected_count += 1,
            }
        }
    }
    assert!(rejected_count > 0);
}

#[test]
fn flat_sheet_needs_few_landmarks_and_16_bits_lose_no_accuracy() {
    let (roll, queries) = (generate_roll(30_000, 1), generate_roll(2000, 2));
    let fit = fit_rows(Params::default(), &roll.points, 3);
    assert_eq!(fit.report.landmarks, Some(64));
    assert!(has_section(&fit.model, b"GSTP"));
    let actual = transform_rows(&fit.model, &queries.points, 3);
    assert!(compute_disparity(&actual, &queries.truth) < 2e-4);

    // A row beside a fitted one goes through the 16-bit table, whereas that row does not.
    let shifted: Vec<_> = roll.points[..3000].iter().map(|value| value + 1e-4).collect();
    let actual = transform_rows(&fit.model, &shifted, 3);
    assert!(procrustes::disparity(&get_coordinates(&fit)[..2000], &actual, 2) < 1e-7);
}

#[test]
fn geodesics_keep_full_precision_beside_a_distant_component() {
    let mut values = generate_roll(6000, 3).points;
    values[..3 * 3000].iter_mut().step_by(3).for_each(|x| *x += 1500.0);
    let fit = fit_rows(make_plain_params(), &values, 3);
    assert!(fit.report.landmarks < Some(6000));
    assert!(!has_section(&fit.model, b"GSTP"));
}

#[test]
fn default_sample_of_wide_rows_fits_the_default_budget() {
    let params = Params::default().check().unwrap();
    for feature_count in [1536, 3072, 8192] {
        assert!(params.fitter(Feature::unnamed(feature_count), Some(200_000)).is_ok());
    }
    assert_eq!(
        [384, 1536, 3072].map(|count| params.resolve_sample_capacity(count)),
        [100_000, 100_000, 50_000]
    );
}
