use isofold_core::Error;
use isofold_core::compact::{Affine, CompactModel, CompactSections, Quantization, Scratch, Split};
use isofold_core::container::FormatError;
use proptest::prelude::*;

/// Twelve rows in two leaves, 20 levels apart on a line, with each row's index as its coordinate.
pub const LINE: CompactSections = CompactSections {
    quantization: &Quantization { step: 0.1, length: 0.0 },
    inputs: &[Affine { scale: 10.0, offset: 0.0 }, Affine { scale: 10.0, offset: -5.0 }],
    outputs: &[Affine { scale: 0.5, offset: -1.0 }],
    leaves: &[[0, 20, 40, 60, 80, 100, 120, 140], [5; 8], [160, 180, 200, 220, 0, 0, 0, 0], [5; 8]],
    splits: &[Split { feature: 0, level: 150 }],
    coordinates: &[-2, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20],
    basis: &[],
    extrapolation: &[],
    leaf_limit: &[],
};

fn transform_row(model: CompactModel, row: &[f32]) -> Result<(f32, f32), Error> {
    let mut coordinates = [0.0];
    let distance = model.transform(row, &mut [Scratch::default(); 2], &mut coordinates)?;
    Ok((coordinates[0], distance))
}

#[test]
fn saved_model_interpolates_between_prototypes() {
    let file = crate::container::write_file(&Vec::from_iter(LINE.sections()));
    let model = CompactModel::open(bytemuck::cast_slice(&file)).unwrap();
    assert_eq!((model.row_count(), model.feature_count(), model.dims()), (12, 2, 1));
    for (row, expected) in
        [([11.0, 0.0], (5.5, 1.0)), ([0.0, 0.0], (0.0, 0.0)), ([22.0, 0.0], (11.0, 0.0))]
    {
        let (coordinate, distance) = transform_row(model, &row).unwrap();
        assert!((coordinate - expected.0).abs() < 0.01 && distance == expected.1, "{row:?}");
    }
    assert!((transform_row(model, &[-30.0, 40.0]).unwrap().1 - 50.0).abs() < 1e-4);
}

#[test]
fn extrapolation_continues_the_line_beyond_its_prototypes() {
    let sections = CompactSections { extrapolation: &[0.0, 0.0, 0.05, 0.0], ..LINE };
    let file = crate::container::write_file(&Vec::from_iter(sections.sections()));
    let model = CompactModel::open(bytemuck::cast_slice(&file)).unwrap();
    for value in [-40.0, 3.3, 60.0, 1e13] {
        let (coordinate, _) = transform_row(model, &[value, 0.0]).unwrap();
        assert!((coordinate / value - 0.5).abs() < 1e-4, "{value}: {coordinate}");
    }
}

#[test]
fn transform_rejects_invalid_rows_and_short_buffers() {
    let model = LINE.validate().unwrap();
    assert_eq!(transform_row(model, &[1.0]), Err(Error::FeatureCount { expected: 2, actual: 1 }));
    let value = f32::INFINITY;
    assert_eq!(transform_row(model, &[1.0, value]), Err(Error::OutOfRange { feature: 1, value }));
    let short = model.transform(&[0.0; 2], &mut [Scratch::default()], &mut [0.0]);
    assert_eq!(short, Err(Error::Buffer { expected: 2, actual: 1 }));
    let angular =
        CompactSections { quantization: &Quantization { step: 0.01, length: 100.0 }, ..LINE }
            .validate()
            .unwrap();
    assert_eq!(transform_row(angular, &[0.0; 2]), Err(Error::ZeroVector));
    assert_eq!(
        transform_row(angular, &[2.0_f32.powi(-100), 0.0]),
        transform_row(angular, &[4.0, 0.0])
    );
}

#[test]
fn validate_rejects_inconsistent_sections() {
    let damaged = [
        (b"GAIN", CompactSections { inputs: &[], ..LINE }),
        (b"AXES", CompactSections { outputs: &[Affine { scale: f32::NAN, offset: 0.0 }], ..LINE }),
        (b"SPOT", CompactSections { coordinates: &[], ..LINE }),
        (b"LEAF", CompactSections { leaves: &LINE.leaves[1..], ..LINE }),
        (b"LINE", CompactSections { coordinates: &[], basis: &[1.0], ..LINE }),
        (b"EXTR", CompactSections { extrapolation: &[0.0; 3], ..LINE }),
        (b"EXTR", CompactSections { extrapolation: &[f32::NAN; 4], ..LINE }),
        (b"MAXL", CompactSections { leaf_limit: &[1, 2], ..LINE }),
        (b"FORK", CompactSections { splits: &[], ..LINE }),
        (b"FORK", CompactSections { splits: &[Split { feature: 2, level: 0 }], ..LINE }),
    ];
    for (tag, sections) in damaged {
        assert_eq!(sections.validate().err(), Some(FormatError::Section(*tag)));
    }
}

proptest! {
    #![proptest_config(crate::seeded_config(500))]

    #[test]
    fn finite_rows_transform_within_the_coordinate_range(row: [f32; 2]) {
        let (coordinate, distance) = transform_row(LINE.validate().unwrap(), &row).unwrap();
        prop_assert!((-0.001..11.001).contains(&coordinate) && distance.is_finite());
    }
}
