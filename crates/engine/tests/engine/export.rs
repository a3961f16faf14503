//! Compact models with windows, labels and anomaly thresholds.

use isofold_core::sensor::{SensorModel, Stream};
use isofold_engine::{
    Annotation, Error, Feature, LabelType, Labels, Method, Model, ParamName, Params, RowBuffer,
    Rows, Silent, UNLABELED, Window, WindowStream,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn generate_noise(seed: u64, count: usize) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

/// 300 readings of two channels, whose amplitude grows with `class`.
fn generate_recording(class: u16, seed: u64) -> Vec<f32> {
    let noise = generate_noise(seed, 601);
    let (gain, offset) = (f32::from(class + 1), 0.3 * noise[600]);
    let readings = noise[..600].chunks(2).enumerate().map(|(step, noise)| {
        [gain * (step as f32 * 0.6).sin() + 0.1 * noise[0], 100.0 * (offset + 0.1 * noise[1])]
    });
    readings.flatten().collect()
}

fn create_window() -> Window {
    let json = r#"{"length": 20, "hop": 5, "sample_rate": 50}"#;
    let mut window: Window = serde_json::from_str(json).unwrap();
    window.channels = vec![Feature::new("x", None), Feature::new("y", None)];
    window
}

fn create_labels(classes: &[&str]) -> Labels {
    let classes = classes.iter().map(|&class| class.into()).collect();
    Labels { column: "activity".into(), label_type: LabelType::Text, classes }
}

fn compute_windows(mut stream: WindowStream, readings: &[f32]) -> RowBuffer {
    let mut rows = stream.create_buffer();
    stream.push(Rows::new(readings, 2).unwrap(), &mut rows).unwrap();
    rows
}

/// Fits 30 recordings, of which `get_label` gives the annotated class. Their motion cycles by 3.
fn fit_recordings(get_label: impl Fn(u32) -> u16) -> Model {
    let params = Params { standardize: true, ..Params::default() }.check().unwrap();
    let mut fitter = params.create_window_fitter(create_window(), None).unwrap();
    for group in 0..30 {
        let readings = generate_recording((group % 3) as u16, group.into());
        let buffer = compute_windows(create_window().start_stream().unwrap(), &readings);
        let annotations = vec![Annotation { class: get_label(group), group }; buffer.rows().len()];
        fitter.push_annotated(buffer.rows(), &annotations).unwrap();
    }
    fitter.set_labels(create_labels(&["slow", "medium", "fast"])).unwrap();
    fitter.fit(&Silent).unwrap().model
}

fn fit_rows(values: &[f32], classes: &[u16], names: &[&str]) -> Model {
    let width = values.len() / classes.len();
    let params = Params::default().check().unwrap();
    let mut fitter = params.fitter(Feature::unnamed(width), None).unwrap();
    let annotations = Vec::from_iter(classes.iter().map(|&class| Annotation { class, group: 0 }));
    fitter.set_labels(create_labels(names)).unwrap();
    fitter
        .fit_all_annotated(Rows::new(values, width).unwrap(), &annotations, &Silent)
        .unwrap()
        .model
}

/// Exports `full`, and returns the model read back from its file, and the aligned file.
fn export_model(full: &Model, flash_bytes: u64) -> (Model, Vec<u64>) {
    let mut bytes = Vec::new();
    full.to_compact(flash_bytes).unwrap().write(&mut bytes).unwrap();
    assert!(bytes.len() as u64 <= flash_bytes);
    (Model::from_bytes(&bytes).unwrap(), bytemuck::pod_collect_to_vec(&bytes))
}

#[test]
fn exported_windows_give_the_same_results_on_the_host_and_in_the_core() {
    let (compact, file) = export_model(&fit_recordings(|group| (group % 3) as u16), 4 << 10);
    assert!(compact.info().compact.unwrap().accuracy.unwrap() > 0.95);
    let model = SensorModel::open(bytemuck::cast_slice(&file)).unwrap();
    assert_eq!(model.sample_rate(), Some(50.0));
    assert!(model.channel_names().iter().eq(["x", "y"]));
    assert!(model.class_names().iter().eq(["slow", "medium", "fast"]));

    let (mut storage, mut anomaly_counts) = (vec![0.0; Stream::storage_len(&model)], [0; 5]);
    let mut correct_count = 0;
    for (class, seed) in (100..150).map(|seed| ((seed % 5) as u16, seed)) {
        let readings = generate_recording(class, seed);
        let buffer = compute_windows(compact.start_window_stream().unwrap().unwrap(), &readings);
        let embedding = compact.transform(buffer.rows()).unwrap();
        let labels = compact.predict(buffer.rows()).unwrap();
        let scores = compact.score_anomalies(buffer.rows()).unwrap();
        let (mut stream, mut index) = (Stream::new(model, &mut storage).unwrap(), 0);
        for reading in readings.chunks(2) {
            let Some(prediction) = stream.push(reading).unwrap() else { continue };
            assert_eq!(prediction.label, Some(labels[index]));
            assert_eq!(prediction.score, Some(scores[index] as f32));
            let coordinate = f64::from(prediction.coordinates[0]);
            assert_eq!(coordinate, embedding.coordinates[2 * index]);
            anomaly_counts[usize::from(class)] += usize::from(scores[index] > 1.0);
            index += 1;
        }
        assert_eq!(index, 57);
        correct_count += labels.iter().filter(|&&label| label == class).count();
    }
    assert!(correct_count > 30 * 57 * 9 / 10, "{correct_count}");
    assert!(anomaly_counts[..3].iter().sum::<usize>() < 100, "{anomaly_counts:?}");
    assert_eq!(anomaly_counts[4], 570);
}

#[test]
fn held_out_accuracy_is_near_chance_for_labels_that_only_name_the_recording() {
    let (compact, _) = export_model(&fit_recordings(|group| (group / 3 % 3) as u16), 32 << 10);
    let accuracy = compact.info().compact.unwrap().accuracy.unwrap();
    assert!(accuracy < 0.5, "{accuracy}");
}

#[test]
fn about_one_percent_of_unseen_rows_exceed_the_exported_threshold() {
    let (training, unseen) = (generate_noise(0, 12_000), generate_noise(1, 30_000));
    let params = Params::default().check().unwrap();
    let full = params.fit(Rows::new(&training, 3).unwrap(), &Silent).unwrap().model;
    for flash_bytes in [2 << 10, 6 << 10] {
        let scores =
            export_model(&full, flash_bytes).0.score_anomalies(Rows::new(&unseen, 3).unwrap());
        let anomaly_count = scores.unwrap().iter().filter(|&&score| score > 1.0).count();
        assert!((20..250).contains(&anomaly_count), "{flash_bytes}: {anomaly_count}");
    }
}

#[test]
fn export_keeps_a_rare_distant_class_and_labels_unlabeled_prototypes() {
    let mut values = generate_noise(0, 8000);
    let get_class = |row: usize| {
        if row.is_multiple_of(10) { u16::from(values[2 * row] > 0.0) } else { UNLABELED }
    };
    let mut classes = Vec::from_iter((0..4000).map(get_class));
    classes[..60].fill(2);
    values[..120].iter_mut().for_each(|value| *value += 16.0);
    let (compact, _) =
        export_model(&fit_rows(&values, &classes, &["left", "right", "fall"]), 2 << 10);
    let queries = [-1.5, 0.0, 1.5, 0.0, 16.0, 16.0_f32];
    assert_eq!(compact.predict(Rows::new(&queries, 2).unwrap()).unwrap(), [0, 1, 2]);
}

#[test]
fn export_rejects_a_class_name_with_a_zero_byte() {
    let full = fit_rows(&generate_noise(0, 40), &[0; 20], &["a\0b"]);
    let error = full.to_compact(4 << 10).unwrap_err();
    assert!(matches!(error, Error::InvalidParam { name: ParamName::Label, .. }), "{error}");
}

#[test]
fn linear_export_keeps_the_window_and_has_no_threshold() {
    let params = Params { method: Method::Pca, ..Params::default() }.check().unwrap();
    let buffer =
        compute_windows(create_window().start_stream().unwrap(), &generate_recording(0, 0));
    let fitter = params.create_window_fitter(create_window(), None).unwrap();
    let (_, file) = export_model(&fitter.fit_all(buffer.rows(), &Silent).unwrap().model, 2 << 10);
    let model = SensorModel::open(bytemuck::cast_slice(&file)).unwrap();
    assert_eq!((model.window(), model.threshold()), (create_window().to_spec().ok(), None));
}
