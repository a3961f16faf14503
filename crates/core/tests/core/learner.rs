use std::convert::Infallible;

use isofold_core::sensor::{SensorModel, Stream};
use isofold_core::window::{SlidingWindow, WindowSpec};
use isofold_core::{Error, Learner, LearnerConfig};
use proptest::prelude::*;

type TestLearner<'a> = Learner<'a, 12>;

fn create_config(capacity: usize, dims: usize) -> LearnerConfig<'static> {
    let window = WindowSpec::new(20, 10, 2).unwrap();
    LearnerConfig { window, capacity, dims, sample_rate: Some(50.0), channel_names: "x\0y\0" }
}

/// Fits the first `config.capacity` windows of `readings`, and returns the aligned file.
fn learn_model(config: LearnerConfig, readings: impl IntoIterator<Item = [f32; 2]>) -> Vec<u64> {
    let mut storage = vec![f32::NAN; TestLearner::storage_len(config.capacity)];
    let mut learner = TestLearner::new(config, &mut storage).unwrap();
    let mut window = SlidingWindow::new(config.window, [0.0; 24]).unwrap();
    let mut readings = readings.into_iter();
    while learner.len() < config.capacity {
        if let Some(features) = window.push(&readings.next().unwrap()).unwrap() {
            learner.push(features).unwrap();
        }
    }
    while learner.fit_step().unwrap().is_pending() {}
    let (file, mut bytes) = (learner.file().unwrap(), Vec::<u8>::new());
    let Ok(_) = file.write(|chunk| {
        bytes.extend(chunk);
        Ok::<_, Infallible>(())
    });
    assert_eq!(bytes.len(), file.length());
    assert!(bytes.len() <= TestLearner::max_file_length(config.capacity, 4));
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

/// The first coordinate and the score of each window of `readings`.
fn predict_all(file: &[u64], readings: impl IntoIterator<Item = [f32; 2]>) -> Vec<(f32, f32)> {
    let model = SensorModel::open(bytemuck::cast_slice(file)).unwrap();
    let mut storage = vec![0.0; Stream::storage_len(&model)];
    let mut stream = Stream::new(model, &mut storage).unwrap();
    let predict = |reading: [f32; 2]| {
        let prediction = stream.push(&reading).unwrap()?;
        Some((prediction.coordinates[0], prediction.score.unwrap()))
    };
    readings.into_iter().filter_map(predict).collect()
}

/// A noisy oscillation, whose second channel has a unit 1,000 times smaller than the first.
fn generate_motion(amplitude: f32, start: u32) -> impl Iterator<Item = [f32; 2]> {
    (start..).map(move |step| {
        let noise = (step.wrapping_mul(step).wrapping_mul(2_654_435_761) >> 24) as f32 / 1280.0;
        let angle = step as f32 / 9.3;
        [amplitude * angle.sin() + noise, 1000.0 * (angle.cos() + noise)]
    })
}

#[test]
fn learned_model_accepts_the_same_motion_and_flags_another() {
    let file = learn_model(create_config(120, 2), generate_motion(1.0, 0));
    let model = SensorModel::open(bytemuck::cast_slice(&file)).unwrap();
    assert_eq!(model.window(), Some(create_config(120, 2).window));
    assert_eq!((model.sample_rate(), model.channel_names().get(1)), (Some(50.0), Some("y")));
    let count_anomalies = |amplitude| {
        let predictions = predict_all(&file, generate_motion(amplitude, 5000).take(3010));
        predictions.iter().filter(|&&(_, score)| score > 1.0).count()
    };
    assert!(count_anomalies(1.0) <= 6, "{}", count_anomalies(1.0));
    assert_eq!(count_anomalies(3.0), 300);
}

#[test]
fn learned_coordinates_are_geodesic_distances_between_standardized_windows() {
    let ramp = || (0..1010).map(|step| [step as f32, 0.0]);
    let predictions = predict_all(&learn_model(create_config(100, 1), ramp()), ramp());
    // The mean, minimum and maximum each rise by 1 / 28.87 standard deviations per window.
    let spacing = 3.0_f32.sqrt() / 28.87;
    for (index, (coordinate, _)) in predictions.iter().enumerate() {
        let expected = (index as f32 - 49.5) * spacing * predictions[99].0.signum();
        assert!((coordinate - expected).abs() < 0.03, "{index}: {coordinate} {expected}");
    }
}

#[test]
fn learner_rejects_invalid_configurations_and_calls_out_of_order() {
    let config = create_config(16, 2);
    let mut storage = vec![0.0; TestLearner::storage_len(16)];
    for (name, invalid) in [
        ("channel_count", LearnerConfig { window: WindowSpec::new(2, 2, 4).unwrap(), ..config }),
        ("capacity", LearnerConfig { capacity: 15, ..config }),
        ("capacity", LearnerConfig { capacity: usize::MAX, ..config }),
        ("dims", LearnerConfig { dims: 5, ..config }),
        ("sample_rate", LearnerConfig { sample_rate: Some(0.0), ..config }),
        ("channel_names", LearnerConfig { channel_names: "x\0y", ..config }),
    ] {
        assert_eq!(TestLearner::new(invalid, &mut storage).err(), Some(Error::Config { name }));
    }
    assert!(matches!(TestLearner::new(config, &mut storage[1..]), Err(Error::Buffer { .. })));

    let mut learner = TestLearner::new(config, &mut storage).unwrap();
    assert_eq!(learner.push(&[0.0]), Err(Error::FeatureCount { expected: 8, actual: 1 }));
    assert_eq!(learner.fit_step(), Err(Error::TooFewWindows { expected: 16, actual: 0 }));
    assert_eq!(learner.file().err(), Some(Error::NotFitted));
    (0..16).for_each(|_| learner.push(&[1.0; 8]).unwrap());
    assert_eq!(learner.push(&[1.0; 8]), Err(Error::Full { capacity: 16 }));
    learner.clear();
    assert_eq!(learner.push(&[1.0; 8]), Ok(()));
}

proptest! {
    #![proptest_config(crate::seeded_config(60))]

    #[test]
    fn training_windows_score_at_most_one_at_any_scale(
        capacity in 16..50_usize,
        dims in 1..=4_usize,
        scale in prop::sample::select(&[0.0, 1e-30, 1e-6, 1.0, 1e13][..]),
        offset in prop::sample::select(&[0.0, 0.1, 1e6][..]),
        values in prop::collection::vec(-9..9_i8, 1..510),
    ) {
        let readings = || {
            let values = values.iter().cycle().take(10 * capacity + 10);
            values.map(|&value| [f32::from(value) * scale + offset, offset])
        };
        let file = learn_model(create_config(capacity, dims), readings());
        for (coordinate, score) in predict_all(&file, readings()) {
            prop_assert!(coordinate.is_finite() && score <= 1.0, "{coordinate} {score}");
        }
    }
}
