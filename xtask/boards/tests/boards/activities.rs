//! Synthetic recordings of a few activities, and a model of their windows.

use std::ops::Range;

use isofold_engine::{Annotation, Feature, LabelType, Labels, Window};

use crate::support::*;

/// The fitted classes. Any higher class is an unfamiliar activity.
pub const ACTIVITIES: [&str; 3] = ["walk", "arm raise", "100% rest"];
/// No sensor has this data rate, and it is no board's default.
pub const SAMPLE_RATE: f64 = 40.0;
pub const WINDOW_LENGTH: usize = 40;
pub const HOP: usize = 10;

/// The readings at `indices` of the activity `class`, rounded to the steps of the board's sensor,
/// as those of a recording are.
pub fn generate_readings(board: Board, class: usize, indices: Range<usize>) -> Vec<Vec<f32>> {
    let generate_value = |index: usize, channel: usize| {
        let (time, phase) = (index as f64 / SAMPLE_RATE, (channel + 2 * class) as f64);
        let amplitude = (0.3 + 0.3 * class as f64) * (1.0 + 0.2 * (0.37 * time + phase).sin());
        let value = (1.7 * phase).cos() + amplitude * ((5.0 + 0.9 * phase) * time).sin();
        let step = match (board, channel) {
            (Board::L475, 0..3) => 0.244e-3,
            (Board::L475, _) => 0.035_f64.to_radians(),
            _ => 3.9e-3,
        };
        ((value / step).round() * step) as f32
    };
    let channels = 0..board.channels().len();
    indices
        .map(|index| channels.clone().map(|channel| generate_value(index, channel)).collect())
        .collect()
}

fn create_window(channel_count: usize) -> Window {
    let names = &xtask_boards::limits::CHANNELS[..channel_count];
    Window {
        length: WINDOW_LENGTH,
        hop: HOP,
        sample_rate: Some(SAMPLE_RATE),
        time_column: None,
        group_by: vec!["recording".into()],
        channels: names.iter().map(|&name| Feature::new(name, None)).collect(),
    }
}

/// The host's features of each window of `readings`, concatenated.
pub fn compute_windows(readings: &[Vec<f32>]) -> Vec<f32> {
    let mut stream = create_window(readings[0].len()).start_stream().unwrap();
    let mut buffer = stream.create_buffer();
    stream.push(Rows::new(&readings.concat(), readings[0].len()).unwrap(), &mut buffer).unwrap();
    let rows = buffer.rows();
    (0..rows.len() * rows.width())
        .map(|index| rows.get(index / rows.width(), index % rows.width()) as f32)
        .collect()
}

/// A model of the `ACTIVITIES`, for every channel of the board's sensor.
pub fn fit_activities(board: Board) -> Model {
    let window = create_window(board.channels().len());
    let feature_count = window.to_spec().unwrap().feature_count();
    let mut fitter = Params::default().check().unwrap().create_window_fitter(window, None).unwrap();
    for group in 0..9 {
        let (class, start) = (group % ACTIVITIES.len(), 1001 * group);
        let windows = compute_windows(&generate_readings(board, class, start..start + 1000));
        let rows = Rows::new(&windows, feature_count).unwrap();
        let annotation = Annotation { class: class as u16, group: group as u32 };
        fitter.push_annotated(rows, &vec![annotation; rows.len()]).unwrap();
    }
    let classes = ACTIVITIES.map(String::from).into();
    fitter
        .set_labels(Labels { column: "activity".into(), label_type: LabelType::Text, classes })
        .unwrap();
    fitter.fit(&Silent).unwrap().model
}
