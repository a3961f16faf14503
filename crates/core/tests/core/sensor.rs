use isofold_core::Error;
use isofold_core::compact::{Affine, CompactSections};
use isofold_core::container::FormatError;
use isofold_core::sensor::{SensorModel, SensorSections, Stream};

use crate::compact::LINE;
use crate::container::write_file;

/// The first nine rows of `LINE` are class 0.
const LABELED: SensorSections = SensorSections {
    window: &[],
    sample_rate: &[50.0],
    channel_names: b"x\0y\0",
    labels: &[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1],
    class_names: "rest\0café\0".as_bytes(),
    threshold: &[2.0],
};

#[test]
fn saved_model_labels_and_scores_each_reading() {
    let file = write_file(&Vec::from_iter(LINE.sections().chain(LABELED.sections())));
    let model = SensorModel::open(bytemuck::cast_slice(&file)).unwrap();
    assert_eq!((model.sample_rate(), model.window()), (Some(50.0), None));
    assert!(model.channel_names().iter().eq(["x", "y"]));
    let class_names = model.class_names();
    assert_eq!((class_names.get(1), class_names.get(2)), (Some("café"), None));
    assert_eq!(class_names.get_c_str(0), Some(c"rest"));

    let mut storage = vec![f32::NAN; Stream::storage_len(&model)];
    let mut stream = Stream::new(model, &mut storage).unwrap();
    for (reading, label, score) in
        [([16.5, 0.0], 0, 0.25), ([17.5, 0.0], 1, 0.25), ([28.0, 0.0], 1, 3.0)]
    {
        let prediction = stream.push(&reading).unwrap().unwrap();
        assert_eq!((prediction.label, prediction.score), (Some(label), Some(score)));
    }
}

#[test]
fn model_without_optional_sections_gives_only_coordinates() {
    let file = write_file(&Vec::from_iter(LINE.sections()));
    let model = SensorModel::open(bytemuck::cast_slice(&file)).unwrap();
    assert_eq!(
        Stream::new(model, &mut [0.0; 4]).err(),
        Some(Error::Buffer { expected: 5, actual: 4 })
    );
    let mut storage = [0.0; 5];
    let mut stream = Stream::new(model, &mut storage).unwrap();
    let prediction = stream.push(&[11.0, 0.0]).unwrap().unwrap();
    assert_eq!((prediction.label, prediction.score, prediction.distance), (None, None, 1.0));
    assert!((prediction.coordinates[0] - 5.5).abs() < 0.01);
}

#[test]
fn stream_predicts_once_per_hop_and_restarts_after_reset() {
    // A linear model whose coordinate is the window's maximum.
    let compact = CompactSections {
        inputs: &[Affine { scale: 1.0, offset: 0.0 }; 4],
        outputs: &[Affine { scale: 1.0, offset: 0.0 }],
        basis: &[0.0, 0.0, 0.0, 1.0],
        leaves: &[],
        splits: &[],
        coordinates: &[],
        ..LINE
    };
    let sections = SensorSections { window: &[3, 2], ..SensorSections::default() };
    let mut storage = [0.0; 32];
    let model = sections.validate(compact.validate().unwrap()).unwrap();
    let mut stream = Stream::new(model, &mut storage).unwrap();
    for _ in 0..2 {
        let maxima = [9.0, 1.0, 2.0, 3.0, 4.0, 5.0]
            .map(|value| stream.push(&[value]).unwrap().map(|output| output.coordinates[0]));
        assert_eq!(maxima, [None, None, Some(9.0), None, Some(4.0), None]);
        stream.reset();
    }
}

#[test]
fn validate_rejects_inconsistent_optional_sections() {
    let damaged = [
        (b"WNDW", SensorSections { window: &[4, 2], ..LABELED }),
        (b"FREQ", SensorSections { sample_rate: &[f32::NAN], ..LABELED }),
        (b"CHAN", SensorSections { channel_names: b"x\0", ..LABELED }),
        (b"CHAN", SensorSections { channel_names: b"x\0y", ..LABELED }),
        (b"CNAM", SensorSections { class_names: b"a\0\xff\0", ..LABELED }),
        (b"CNAM", SensorSections { labels: &[], ..LABELED }),
        (b"CIDX", SensorSections { class_names: b"a\0", ..LABELED }),
        (b"CIDX", SensorSections { labels: &[0], ..LABELED }),
        (b"ATHR", SensorSections { threshold: &[0.0], ..LABELED }),
    ];
    for (tag, sections) in damaged {
        let error = sections.validate(LINE.validate().unwrap()).err();
        assert_eq!(error, Some(FormatError::Section(*tag)));
    }
}
