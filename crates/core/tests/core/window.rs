use isofold_core::Error;
use isofold_core::window::{SlidingWindow, WindowSpec, WindowSpecError};
use proptest::prelude::*;

fn compute_windows(spec: WindowSpec, readings: &[[f32; 2]]) -> Vec<Vec<f32>> {
    let mut window = SlidingWindow::new(spec, vec![f32::NAN; spec.storage_len()]).unwrap();
    readings.iter().filter_map(|reading| window.push(reading).unwrap().map(Vec::from)).collect()
}

fn compute_reference(readings: &[[f32; 2]], channel: usize) -> [f64; 4] {
    let values = readings.iter().map(|reading| f64::from(reading[channel]));
    let mean = values.clone().sum::<f64>() / readings.len() as f64;
    let squares: f64 = values.clone().map(|value| (value - mean).powi(2)).sum();
    let min = values.clone().fold(f64::MAX, f64::min);
    [mean, (squares / readings.len() as f64).sqrt(), min, values.fold(f64::MIN, f64::max)]
}

proptest! {
    #![proptest_config(crate::seeded_config(200))]

    #[test]
    fn features_match_a_two_pass_reference_and_depend_on_their_window_alone(
        length in 2..20_usize,
        hop in 1..25_usize,
        readings in prop::collection::vec([-10.0..10.0_f32, 990.0..1010.0_f32], 0..90),
    ) {
        let spec = WindowSpec::new(length, hop, 2).unwrap();
        let windows = compute_windows(spec, &readings);
        prop_assert_eq!(windows.len() as u64, spec.count_windows(readings.len() as u64));
        for (features, readings) in windows.iter().zip(readings.windows(length).step_by(hop)) {
            let expected = [0, 1].map(|channel| compute_reference(readings, channel));
            for (&actual, expected) in features.iter().zip(expected.as_flattened()) {
                prop_assert!((f64::from(actual) - expected).abs() < 1e-3);
            }
            prop_assert_eq!(features, &compute_windows(spec, readings)[0]);
        }
    }
}

#[test]
fn a_constant_channel_has_a_standard_deviation_of_zero() {
    let windows = compute_windows(WindowSpec::new(10, 3, 2).unwrap(), &[[0.1, 1e15]; 10]);
    assert_eq!(windows, [[0.1, 0.0, 0.1, 0.1, 1e15, 0.0, 1e15, 1e15]]);
}

#[test]
fn a_rejected_reading_is_skipped_and_reset_discards_the_window() {
    let mut window = SlidingWindow::new(WindowSpec::new(2, 2, 1).unwrap(), [0.0; 8]).unwrap();
    assert_eq!(window.push(&[9.0]), Ok(None));
    window.reset();
    assert_eq!(window.push(&[1.0]), Ok(None));
    assert!(matches!(window.push(&[f64::NAN]), Err(Error::OutOfRange { feature: 0, .. })));
    assert_eq!(window.push(&[1.0, 2.0]), Err(Error::FeatureCount { expected: 1, actual: 2 }));
    assert_eq!(window.push(&[3.0]), Ok(Some(&[2.0, 1.0, 1.0, 3.0][..])));
}

#[test]
fn invalid_specifications_and_short_storage_are_rejected() {
    assert_eq!(WindowSpec::new(1, 1, 1), Err(WindowSpecError::Length(1)));
    assert_eq!(WindowSpec::new(2, 0, 1), Err(WindowSpecError::Hop(0)));
    assert_eq!(WindowSpec::new(2, 1, 0), Err(WindowSpecError::NoChannels));
    assert_eq!(WindowSpec::new(1 << 24, 1, usize::MAX), Err(WindowSpecError::Storage));
    let window = SlidingWindow::new(WindowSpec::new(4, 2, 1).unwrap(), [0.0_f32; 11]);
    assert_eq!(window.err(), Some(Error::Buffer { expected: 12, actual: 11 }));
}
