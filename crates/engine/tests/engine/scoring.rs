//! Labels, anomaly scores, windows and drift.

use isofold_engine::*;
use rand::RngExt;

use crate::support::*;

const METHODS: [Method; 3] = [Method::Isomap, Method::Mds, Method::ClassicalMds];

fn view(values: &[f64], feature_count: usize) -> Rows<'_> {
    Rows::new(values, feature_count).unwrap()
}

fn create_labels(class_count: u16) -> Labels {
    let classes = (0..class_count).map(|class| class.to_string()).collect();
    Labels { column: "class".into(), label_type: LabelType::Integer, classes }
}

/// Fits rows of 2 features, which are pushed `chunk_len` at a time.
fn fit_labeled(params: &Params, values: &[f64], classes: &[u16], chunk_len: usize) -> Fit {
    let mut fitter = params.clone().check().unwrap().fitter(Feature::unnamed(2), None).unwrap();
    for (values, classes) in values.chunks(2 * chunk_len).zip(classes.chunks(chunk_len)) {
        let annotations: Vec<_> =
            classes.iter().map(|&class| Annotation { class, group: 0 }).collect();
        fitter.push_annotated(view(values, 2), &annotations).unwrap();
    }
    fitter.set_labels(create_labels(4)).unwrap();
    fitter.fit(&Silent).unwrap()
}

fn list_quadrants(values: &[f64]) -> Vec<u16> {
    values.chunks(2).map(|row| u16::from(row[0] > 0.0) + 2 * u16::from(row[1] > 0.0)).collect()
}

fn measure_quadrant_accuracy(model: &Model) -> f64 {
    let queries = sample_gaussian(2000, 99);
    let actual = model.predict(view(&queries, 2)).unwrap();
    actual.iter().zip(list_quadrants(&queries)).filter(|(a, b)| *a == b).count() as f64 / 1000.0
}

fn measure_anomaly_fraction(model: &Model, rows: Rows) -> f64 {
    let scores = model.score_anomalies(rows).unwrap();
    scores.iter().filter(|&&score| score > 1.0).count() as f64 / scores.len() as f64
}

#[test]
fn labels_follow_their_rows_through_sampling_and_filters() {
    let mut values = sample_gaussian(2400, 1);
    values.extend_from_within(..1600);
    values[10..14].copy_from_slice(&[1e4, -2e4, 3e4, 1e4]);
    let classes = list_quadrants(&values);
    for (method, sample) in METHODS.into_iter().flat_map(|method| [(method, 400), (method, 2000)]) {
        let params = Params { method, sample: limit_rows(sample), ..Params::default() };
        let fit = fit_labeled(&params, &values, &classes, 2000);
        assert!(sample < 2000 || fit.report.outliers > 0, "{method}");
        let bytes = serialize_model(&fit.model);
        assert!(bytes == serialize_model(&fit_labeled(&params, &values, &classes, 37).model));
        let model = Model::from_bytes(&bytes).unwrap();
        assert_eq!(model.labels(), Some(&create_labels(4)));
        assert!(measure_quadrant_accuracy(&model) > 0.94, "{method} {sample}");
    }
}

#[test]
fn merged_duplicates_take_the_majority_label() {
    let distinct = sample_gaussian(200, 2);
    let expected = list_quadrants(&distinct);
    let incorrect: Vec<_> = expected.iter().map(|class| 3 - class).collect();
    let classes = [&incorrect[..], &expected, &[UNLABELED; 100], &expected].concat();
    // The sampler merges them in the first case, and the row filter in the second.
    for sample in [150, 400] {
        let params = Params { sample: limit_rows(sample), ..Params::default() };
        let model = fit_labeled(&params, &distinct.repeat(4), &classes, 64).model;
        assert_eq!(model.predict(view(&distinct, 2)).unwrap(), expected);
    }
}

#[test]
fn small_distant_class_is_not_removed_as_outliers() {
    for (method, class_len) in METHODS.into_iter().flat_map(|method| [(method, 6), (method, 12)]) {
        let (mut values, mut classes) = (sample_gaussian(2000, 4), vec![0; 1000]);
        values[..2 * class_len].iter_mut().for_each(|value| *value += 100.0);
        classes[..class_len].fill(1);
        let model =
            fit_labeled(&Params { method, ..Params::default() }, &values, &classes, 1000).model;
        assert_eq!(model.predict(view(&[100.1, 99.8, 0.2, 0.1], 2)).unwrap(), [1, 0], "{method}");
    }
}

#[test]
fn unlabeled_rows_do_not_vote() {
    let values = sample_gaussian(3000, 3);
    let mut classes = list_quadrants(&values);
    classes[100..].fill(UNLABELED);
    let model = fit_labeled(&Params::default(), &values, &classes, 500).model;
    assert!(
        measure_quadrant_accuracy(&Model::from_bytes(&serialize_model(&model)).unwrap()) > 0.88
    );
}

#[test]
fn inconsistent_annotations_are_rejected() {
    let (values, params) = (sample_gaussian(20, 0), Params::default().check().unwrap());
    let create_fitter = || params.fitter(Feature::unnamed(2), None).unwrap();
    let annotations = [Annotation { class: 4, group: 0 }; 10];
    assert!(create_fitter().push_annotated(view(&values, 2), &annotations[..9]).is_err());
    let mut fitter = create_fitter();
    fitter.push_annotated(view(&values, 2), &annotations).unwrap();
    assert!(fitter.push(view(&values, 2)).is_err());
    fitter.set_labels(create_labels(4)).unwrap();
    assert!(fitter.fit(&Silent).err().unwrap().to_string().contains("names for 5 classes"));
}

#[test]
fn about_one_percent_of_unseen_rows_are_anomalies() {
    let cases = [(3, Metric::Euclidean), (24, Metric::Cosine), (6, Metric::Manhattan)];
    for (method, (feature_count, metric)) in METHODS.into_iter().zip(cases) {
        let params = Params { method, metric, ..Params::default() };
        let values = sample_gaussian(11_500 * feature_count, 4);
        let (training, unseen) = values.split_at(1500 * feature_count);
        let model = fit_rows(params, training, feature_count).model;
        let fraction = measure_anomaly_fraction(&model, view(unseen, feature_count));
        assert!((0.004..0.02).contains(&fraction), "{method}: {fraction}");
        let loaded = Model::from_bytes(&serialize_model(&model)).unwrap();
        assert_eq!(loaded.anomaly_threshold().unwrap(), model.anomaly_threshold().unwrap());
    }
}

/// A stationary series of 4 channels, in which consecutive readings are nearly equal.
fn generate_series(reading_count: usize, seed: u64) -> Vec<f64> {
    let mut values = sample_gaussian(4 * reading_count, seed);
    (4..values.len())
        .for_each(|index| values[index] = 0.99 * values[index - 4] + 0.14 * values[index]);
    values
}

#[test]
fn a_time_series_is_held_out_in_blocks() {
    let params = Params { method: Method::ClassicalMds, ..Params::default() };
    let model = fit_rows(params, &generate_series(5000, 5), 4).model;
    let fraction = measure_anomaly_fraction(&model, view(&generate_series(40_000, 6), 4));
    assert!((0.0005..0.05).contains(&fraction), "{fraction}");
}

fn compute_windows(window: &Window, readings: &[f64], chunk_len: usize) -> RowBuffer {
    let mut stream = window.start_stream().unwrap();
    let mut rows = stream.create_buffer();
    for chunk in readings.chunks(4 * chunk_len) {
        stream.push(view(chunk, 4), &mut rows).unwrap();
    }
    rows
}

#[test]
fn overlapping_windows_are_held_out_in_blocks() {
    let channels = vec![Feature::new("a", Some(3)), Feature::new("b", None)];
    let window = Window {
        length: 40,
        hop: 4,
        sample_rate: Some(50.0),
        time_column: Some("tick_ms".into()),
        group_by: vec![],
        channels,
    };
    let params = Params { method: Method::ClassicalMds, ..Params::default() }.check().unwrap();
    let rows = compute_windows(&window, &generate_series(20_000, 7), 13);
    let fit =
        params.create_window_fitter(window.clone(), None).unwrap().fit_all(rows.rows(), &Silent);
    let model = Model::from_bytes(&serialize_model(&fit.unwrap().model)).unwrap();
    assert!(model.window() == Some(&window) && model.params().standardize);
    assert_eq!([5, 15].map(|index| &model.features()[index].name), ["a[1]_std", "b_max"]);
    let unseen = compute_windows(&window, &generate_series(40_000, 8), 40_000);
    let fraction = measure_anomaly_fraction(&model, unseen.rows());
    assert!((0.0005..0.02).contains(&fraction), "{fraction}");
}

#[test]
fn pca_rejects_labels_and_anomaly_scores() {
    let (params, values) =
        (Params { method: Method::Pca, ..Params::default() }, sample_gaussian(90, 0));
    let mut fitter = params.clone().check().unwrap().fitter(Feature::unnamed(3), None).unwrap();
    let score_error =
        fit_rows(params, &values, 3).model.score_anomalies(view(&values, 3)).unwrap_err();
    for error in [fitter.set_labels(create_labels(2)).unwrap_err(), score_error] {
        assert!(error.to_string().contains("the method pca stores none"), "{error}");
    }
}

#[test]
fn format_1_models_are_calibrated_when_they_are_scored() {
    for entry in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-1")).unwrap()
    {
        let model = Model::from_bytes(&std::fs::read(entry.unwrap().path()).unwrap()).unwrap();
        let (info, identity) = (model.info(), model.identity());
        let has_rows = info.stored_rows > 0 && info.compact.is_none();
        assert_eq!(info.anomaly_threshold.is_some_and(|threshold| threshold > 0.0), has_rows);
        assert!(model.labels().is_none() && model.identity() == identity);
    }
}

#[test]
fn degenerate_training_sets_have_a_positive_threshold() {
    for (method, values) in
        METHODS.into_iter().flat_map(|m| [(m, vec![1.0; 200]), (m, vec![0.0, 1.0, 2.0, 3.0])])
    {
        let model = fit_rows(Params { method, ..Params::default() }, &values, 2).model;
        let scores = model.score_anomalies(view(&[values[0], values[1], 50.0, 50.0], 2)).unwrap();
        assert!(
            scores[0] == 0.0 && scores[1] > 1.0 && scores[1].is_finite(),
            "{method}: {scores:?}"
        );
    }
}

#[test]
fn drift_names_the_moved_feature_for_any_chunking() {
    let mut values = sample_gaussian(60_000, 9);
    values.iter_mut().skip(1).step_by(30).for_each(|value| *value *= 100.0);
    for method in [Method::Isomap, Method::Pca] {
        let fit = fit_rows(Params { method, ..Params::default() }, &sample_gaussian(1500, 10), 3);
        let model = Model::from_bytes(&serialize_model(&fit.model)).unwrap();
        let measure_drift = |chunk_len: usize| {
            let mut accumulator = model.start_drift().unwrap();
            for rows in values.chunks(3 * chunk_len).map(|chunk| view(chunk, 3)) {
                accumulator.push(rows, &model.transform(rows).unwrap().distances).unwrap();
            }
            accumulator.finish()
        };
        let drift = measure_drift(20_000);
        assert_eq!(drift, measure_drift(create_rng(0).random_range(100..3000)));
        let feature = &drift.features[0];
        assert!(
            feature.name == "features[1]" && (25.0..40.0).contains(&feature.std),
            "{feature:?}"
        );
        assert!(drift.features[1].shift < 0.2 && (feature.fitted_std - 1.0).abs() < 0.1);
        let Ok(mut scores) = model.score_anomalies(view(&values, 3)) else {
            assert!(method == Method::Pca && drift.anomaly_fraction.is_none());
            continue;
        };
        assert_eq!(
            drift.anomaly_fraction,
            Some(measure_anomaly_fraction(&model, view(&values, 3)))
        );
        scores.sort_by(f64::total_cmp);
        let ScoreQuantiles { p50, p90, p99, max } = drift.score_quantiles.unwrap();
        for (actual, rank) in [(p50, 10_000), (p90, 18_000), (p99, 19_800), (max, 20_000)] {
            assert!((f64::from(actual) / scores[rank - 1] - 1.0).abs() < 0.01, "{rank}");
        }
    }
}
