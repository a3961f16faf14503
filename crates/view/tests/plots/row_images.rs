//! The detection and encoding of rows that are images.

use std::f64::consts::TAU;

use isofold_engine::{Feature, Rows, Silent};
use isofold_view::{Error, MapperView, Plot, PlotWarning, PreviewSource, RowImagesBuilder};
use serde_json::{Value, json};

use crate::support::*;

const ROW_COUNT: usize = 50;

/// Builds a Mapper page of 144 features. `get_value` takes a row's three random numbers, and a
/// feature index.
fn build_preview(option: &str, get_value: impl Fn(&[f64], f64) -> f64) -> Result<Value, Error> {
    let parameters: Vec<_> = generate_uniform(3 * ROW_COUNT as u64, 0).collect();
    let cells = parameters.chunks(3).flat_map(|row| (0..144).map(move |feature| (row, feature)));
    let values: Vec<_> = cells
        .zip(generate_uniform(u64::MAX, 1))
        .map(|((row, feature), noise)| get_value(row, f64::from(feature)) + noise / 20.0)
        .collect();
    let rows = &Rows::new(&values[..], 144).unwrap();
    let result = configure_one_bin(2).check().unwrap().fit(rows, vec![], &Silent).unwrap();
    let columns = &create_table(vec![("n", create_noise(ROW_COUNT as u64, 0))]);
    let (features, image) = (&Feature::unnamed(144), option.parse().unwrap());
    let view = MapperView { title: "", result: &result, row_indices: None, labels: None };
    let page = view.html(&PreviewSource {
        rows,
        features,
        columns,
        tooltip: &[],
        image,
        skipped_count: 0,
    })?;
    Ok(parse_payload(&page)["preview"].take())
}

fn draw_blob(center: &[f64], pixel: f64) -> f64 {
    let [x, y] =
        [pixel % 12.0 - 6.0 - center[0] * 8.0, (pixel / 12.0).floor() - 6.0 - center[1] * 8.0];
    (-(x * x + y * y) / 8.0).exp()
}

#[test]
fn images_are_detected_unless_turned_off() {
    assert_eq!(build_preview("auto", draw_blob).unwrap()["images"]["width"], 12);
    let table = build_preview("none", draw_blob).unwrap();
    assert_eq!(json!([table["images"], table["columns"][0]["name"]]), json!([null, "features[0]"]));
    assert_eq!(build_preview("24x6", |_, _| 0.0).unwrap()["images"]["width"], 24);
    let mismatched = build_preview("10x10", draw_blob);
    assert!(matches!(mismatched, Err(Error::ImageShape { feature_count: 144, .. })));
}

#[test]
fn images_with_a_nearly_constant_correlated_border_are_detected() {
    let get_pixel = |row: &[f64], pixel: f64| {
        if [0.0, 11.0].contains(&(pixel % 12.0)) { row[2] / 5.0 } else { draw_blob(row, pixel) }
    };
    assert_eq!(build_preview("auto", get_pixel).unwrap()["images"]["width"], 12);
}

#[test]
fn noise_and_monthly_series_are_not_images() {
    assert_eq!(build_preview("auto", |_, _| 0.0).unwrap()["images"], Value::Null);
    for (phase_range, trend) in [(0.0, 0.0), (0.0, 0.02), (1.0, 0.0), (1.0, 0.01), (1.0, 0.1)] {
        let get_reading = |row: &[f64], month: f64| {
            (1.0 + row[0]) * (TAU * (month / 12.0 + phase_range * row[1])).sin()
                + trend * row[2] * month
        };
        assert_eq!(
            build_preview("auto", get_reading).unwrap()["images"],
            Value::Null,
            "{phase_range} {trend}"
        );
    }
}

#[test]
fn images_that_do_not_fit_are_downscaled_and_then_sampled() {
    let pixels: Vec<_> = (0..784).map(|pixel| f64::from(pixel % 28 >= 14)).collect();
    let render = |image_count: u64, row_count| {
        let mut builder =
            RowImagesBuilder::new(Default::default(), image_count, 784).unwrap().unwrap();
        builder.push_rows(0..1, Rows::new(&pixels[..], 784).unwrap());
        let plot = Plot { images: Some(builder.finish()), ..Plot::default() };
        plot.html(&create_embedding_with(row_count, "n", create_noise(row_count, 2)))
    };
    let page = render(20_000, 20_000).unwrap();
    let images = &parse_payload(&page.content)["images"];
    assert!(page.warnings.is_empty() && images["width"] == 14);
    assert_eq!(decode_planes(&images["pixels"])[0], [[0; 7], [255; 7]].concat().repeat(14));
    let warnings = render(100_000, 100_000).unwrap().warnings;
    assert!(matches!(warnings[..], [PlotWarning::ImagesSampled { row_count: 100_000, .. }]));
    assert!(matches!(render(5, 6), Err(Error::ImageCount { actual: 5, expected: 6 })));
}
