//! The ranges, counts, classes and exact values that a plot shows.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
};
use isofold_view::{Plot, PlotWarning};
use serde_json::{Value, json};

use crate::support::*;

fn create_strings(values: impl Iterator<Item = String>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

fn list_warnings(plot: &Plot, table: &RecordBatch) -> [Vec<PlotWarning>; 2] {
    [plot.html(table).unwrap().warnings, plot.png(table).unwrap().warnings]
}

fn list_category_values<'a>(scale: &'a Value, key: &str) -> Vec<&'a Value> {
    scale["categories"].as_array().unwrap().iter().map(|category| &category[key]).collect()
}

#[test]
fn distant_outliers_are_counted_and_do_not_set_the_axes() {
    for (row_count, outlier_count) in [(30, 1), (2000, 6), (20_000, 200)] {
        let outliers = (0..outlier_count).map(|i| if i % 2 == 0 { -9999.0 } else { 1e9 });
        let x = create_numbers(generate_uniform(row_count - outlier_count, 0).chain(outliers));
        let table = create_table(vec![("dim_0", x), ("dim_1", create_noise(row_count, 1))]);
        let expected = [PlotWarning::OutliersOutOfView { row_count: outlier_count }];
        assert_eq!(list_warnings(&Plot::default(), &table), [expected.clone(), expected]);
        let payload = parse_payload(&Plot::default().html(&table).unwrap().content);
        assert!(payload["frames"][0]["axes"][0]["halfExtent"].as_f64().unwrap() < 0.53);
    }
}

#[test]
fn a_distant_cluster_stays_in_view() {
    let x =
        create_numbers(generate_uniform(950, 0).chain(generate_uniform(50, 2).map(|x| x + 1e3)));
    let table = create_table(vec![("dim_0", x), ("dim_1", create_noise(1000, 1))]);
    assert_eq!(list_warnings(&Plot::default(), &table), [[], []]);
}

#[test]
fn rows_that_lack_any_coordinate_are_counted() {
    let create_axis = |start: u32| {
        create_numbers(
            (0..100).map(|i| if (start..start + 10).contains(&i) { f64::NAN } else { i.into() }),
        )
    };
    let table =
        create_table(vec![("x", create_axis(0)), ("y", create_axis(50)), ("z", create_axis(55))]);
    let expected = [PlotWarning::MissingCoordinates { row_count: 25 }];
    assert_eq!(list_warnings(&Plot::default(), &table), [expected.clone(), expected]);
}

#[test]
fn the_commonest_text_is_in_the_legend_however_late_it_appears() {
    let get_text = |row: u32| {
        if row > 70_000 && row.is_multiple_of(2) { "common".into() } else { format!("id {row}") }
    };
    let scale = get_scale(create_strings((0..80_000).map(get_text)));
    assert_eq!(
        json!([scale["categories"][0]["name"], scale["categories"][0]["rowCount"]]),
        json!(["common", 4999])
    );
}

#[test]
fn long_labels_stay_distinct() {
    for padding_len in [40, 300, 5000] {
        let scale = get_scale(create_strings(
            (0..6).map(|row| format!("{} {}", "a".repeat(padding_len), row % 3)),
        ));
        assert_eq!(list_category_values(&scale, "rowCount"), [2, 2, 2]);
        let names = list_category_values(&scale, "shortName");
        assert!(names[0] != names[1] && names[1] != names[2] && names[0] != names[2], "{names:?}");
    }
}

#[test]
fn iso_dates_are_a_color_bar_and_an_axis() {
    let dates =
        || create_strings((1..=28).map(|day| format!("2024-02-{day:02}")).chain(["".into()]));
    let scale = get_scale(dates());
    assert_eq!(json!([scale["kind"], scale["low"]]), json!(["bar", 1_706_745_600_000.0]));
    let (plot, table) =
        (plot_with_axes(&["day", "dim_0"]), create_embedding_with(29, "day", dates()));
    assert_eq!(
        parse_payload(&plot.html(&table).unwrap().content)["frames"][0]["axes"][0]["isTime"],
        true
    );
    assert_eq!(
        plot.png(&table).unwrap().warnings,
        [PlotWarning::MissingCoordinates { row_count: 1 }]
    );
    assert_eq!(get_scale(create_texts(["2024-02-01", "unknown"]))["kind"], "legend");
}

#[test]
fn values_that_a_float_would_change_are_stored_as_text() {
    let decimals = Decimal128Array::from(vec![1_234_567_890_123_456_789_050, 1]);
    let times = TimestampNanosecondArray::from(vec![1_700_000_000_123_456_789, 0]);
    let columns: [(ArrayRef, _); 3] = [
        (Arc::new(decimals.with_precision_and_scale(30, 2).unwrap()), "12345678901234567890.50"),
        (Arc::new(Int64Array::from(vec![i64::MAX - 1, 0])), "9223372036854775806"),
        (Arc::new(times.with_timezone("Europe/Paris")), "2023-11-14T22:13:20.123456789Z"),
    ];
    for (column, expected) in columns {
        let table = create_embedding_with(2, "c", column);
        for plot in [plot_with_tooltip(&["c"]), plot_with_axes(&["c", "dim_0"])] {
            assert!(
                decode_payload(&plot.html(&table).unwrap().content).contains(expected),
                "{expected}"
            );
        }
    }
}

#[test]
fn a_page_keeps_infinities_and_its_scale_skips_them() {
    let expected = [0.1, f32::INFINITY, f32::NEG_INFINITY, 0.7];
    let column = create_numbers([0.1, f64::INFINITY, f64::NEG_INFINITY, 0.7]);
    let page = plot_with_tooltip(&["c"]).html(&create_embedding_with(4, "c", column)).unwrap();
    let column = &parse_payload(&page.content)["columns"][0];
    assert_eq!(json!([column["scale"]["low"], column["scale"]["high"]]), json!([0.1, 0.7]));
    let planes = decode_planes(&column["values"]);
    let decode_value = |row: usize| f32::from_le_bytes([0, 1, 2, 3].map(|byte| planes[byte][row]));
    assert_eq!([0, 1, 2, 3].map(decode_value), expected);
}

#[test]
fn a_million_doubles_are_rounded_and_not_sampled() {
    let columns = (0..)
        .zip(["x", "y", "z"])
        .map(|(seed, name)| (name, create_numbers(generate_uniform(1_000_000, seed))));
    let page = Plot::default().html(&create_table(columns.collect())).unwrap();
    assert!(page.content.len() <= 20_000_000);
    assert_eq!(page.warnings, [PlotWarning::ValuesRounded]);
}

#[test]
fn a_sampled_page_keeps_every_class() {
    let get_class = |row: u32| {
        if row % 100_000 == 7 { format!("rare {}.", row / 100_000) } else { "usual".into() }
    };
    let classes = create_strings((0..1_500_000).map(get_class));
    let table = create_table(vec![("label", classes), ("dim_0", create_noise(1_500_000, 0))]);
    let payload = parse_payload(&Plot::default().html(&table).unwrap().content);
    let dictionary = &decode_planes(&payload["columns"][0]["dictionary"])[0];
    assert_eq!(serde_json::from_slice::<Vec<String>>(dictionary).unwrap().len(), 16);
}

#[test]
fn a_label_names_points_and_colors_them_only_if_it_groups_them() {
    let plot = Plot { label: Some("city".into()), ..Plot::default() };
    for (distinct_count, color_column) in [(20, Value::Null), (4, json!(0))] {
        let names = create_strings((0..20).map(|row| format!("city {}", row % distinct_count)));
        let table = create_embedding_with(20, "city", names);
        let payload = parse_payload(&plot.html(&table).unwrap().content);
        assert_eq!(
            json!([payload["labelColumn"], payload["colorColumn"]]),
            json!([0, color_column])
        );
        assert!(plot.png(&table).unwrap().content != Plot::default().png(&table).unwrap().content);
    }
}

#[test]
fn an_image_reports_characters_that_its_font_lacks() {
    let draw = |label| {
        let table = create_embedding_with(2, "label", create_texts([label, label]));
        Plot::default().png(&table).unwrap().warnings
    };
    assert_eq!(draw("中文"), [PlotWarning::MissingGlyphs { character_count: 2, example: '中' }]);
    assert_eq!(draw("لا إله مرحبا, Ελληνικά, עברית"), []);
}
