//! The scales, sizes and columns of pages and images.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use isofold_engine::{Feature, Rows, Silent};
use isofold_view::{Error, ImageOption, Labels, MapperView, Plot, PlotWarning, PreviewSource};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn few_integers_and_text_get_a_legend_and_other_numbers_a_bar() {
    let names = |scale: Value| -> Vec<Value> {
        scale["categories"].as_array().unwrap().iter().map(|c| c["name"].clone()).collect()
    };
    assert_eq!(names(get_scale(create_numbers([10.0, 9.0, 10.0]))), ["9", "10"]);
    assert_eq!(names(get_scale(create_texts(["run 10", "run 9", "a"]))), ["a", "run 9", "run 10"]);
    let long = Arc::new(Int64Array::from(vec![i64::MAX, i64::MAX - 1]));
    assert_eq!(names(get_scale(long)), ["9223372036854775806", "9223372036854775807"]);
    assert_eq!(get_scale(create_numbers([0.5, 1.0]))["kind"], "bar");
    assert_eq!(get_scale(create_numbers((0..100).map(f64::from)))["high"], 99.0);
}

#[test]
fn an_outlier_is_clipped_from_the_color_bar() {
    let bar = get_scale(create_numbers(generate_uniform(1000, 5).chain([-9999.0])));
    assert!(bar["clipped"] == true && bar["low"].as_f64().unwrap() > -0.5);
}

#[test]
fn the_default_axes_are_the_last_embedding_and_the_default_color_is_a_label() {
    let names = ["x", "y", "p0", "p1", "species", "iso_0", "iso_1", "iso_2", "iso_3"];
    let column = |name| {
        (
            name,
            if name == "species" { create_texts(["a", "a", "b", "b"]) } else { create_noise(4, 0) },
        )
    };
    let page = parse_payload(
        &Plot::default().html(&create_table(names.map(column).into())).unwrap().content,
    );
    let axes: Vec<_> =
        page["frames"][0]["axes"].as_array().unwrap().iter().map(|a| &a["name"]).collect();
    assert_eq!(json!([axes, page["colorColumn"]]), json!([["iso_0", "iso_1", "iso_2"], 0]));
}

#[test]
fn a_million_points_fit_in_20_mb_and_more_are_sampled() {
    let create_wide_table = |rows| {
        create_table(
            (0..)
                .zip(["dim_0", "dim_1", "dim_2", "target", "extra"])
                .map(|(seed, name)| (name, create_noise(rows, seed)))
                .collect(),
        )
    };
    let page = plot_with_tooltip(&["extra"]).html(&create_wide_table(1_000_000)).unwrap();
    assert!(page.content.len() <= 20_000_000);
    assert_eq!(page.warnings, [PlotWarning::ColumnsOmitted { column_count: 1 }]);

    let page = plot_with_axes(&["dim_0"])
        .html(&create_table(vec![("dim_0", create_noise(1_200_000, 0))]))
        .unwrap();
    assert_eq!(
        page.warnings,
        [PlotWarning::Sampled { sample_count: 1_000_000, row_count: 1_200_000 }]
    );
    assert!(page.content.contains("a sample of 1,000,000 of the 1,200,000 rows"));
}

#[test]
fn markup_in_the_data_is_escaped() {
    let label = "</script><!--<script><b>";
    let plot = Plot { title: label.into(), ..plot_with_color(label) };
    let page = plot
        .html(&create_embedding_with(2, label, create_texts([label, "&amp;"])))
        .unwrap()
        .content;
    assert!(!page.contains("<b>") && !page.contains("<!--"));
    assert_eq!(parse_payload(&page)["title"], label);
}

#[test]
fn an_image_draws_a_single_outlier_among_many_rows() {
    let rows = 300_000;
    let image = |last: f64| {
        let x = create_numbers(generate_uniform(rows - 2, 0).chain([3.0, last]));
        let png = Plot::default()
            .png(&create_table(vec![("x", x), ("y", create_noise(rows, 1))]))
            .unwrap();
        lodepng::decode24(png.content).unwrap().buffer
    };
    let changed_count = image(1.5).iter().zip(image(2.0)).filter(|(a, b)| *a != b).count();
    assert!((2..40).contains(&changed_count), "{changed_count} pixels changed");
}

#[test]
fn extreme_and_degenerate_columns_are_drawn() {
    let columns = [
        [0.0; 3],
        [7e300; 3],
        [f64::MIN, 0.0, f64::MAX],
        [0.0, 5e-324, 1e-323],
        [1.0, f64::NAN, f64::INFINITY],
    ];
    for (a, b) in columns.iter().zip(columns.iter().cycle().skip(1)) {
        let table = create_table(vec![("a", create_numbers(*a)), ("b", create_numbers(*b))]);
        for axes in [&["a"][..], &["a", "b", "a"]] {
            let plot = Plot { color: Some("b".into()), ..plot_with_axes(axes) };
            let (page, image) = (plot.html(&table).unwrap(), plot.png(&table).unwrap());
            assert_eq!(page.warnings, image.warnings);
            assert!(
                parse_payload(&page.content)["frames"][0]["axes"][1]["halfExtent"].is_number(),
                "{a:?}"
            );
        }
    }
}

#[test]
fn unsuitable_axis_columns_are_rejected() {
    let table =
        create_table(vec![("name", create_texts(["a"])), ("empty", create_numbers([f64::NAN]))]);
    assert!(matches!(Plot::default().html(&table), Err(Error::NoAxes { .. })));
    assert!(matches!(plot_with_axes(&["nmae"]).html(&table), Err(Error::NoColumn { .. })));
    assert!(matches!(plot_with_axes(&["name"]).png(&table), Err(Error::NotNumeric { .. })));
    assert!(matches!(plot_with_axes(&["empty"]).png(&table), Err(Error::NoRows { .. })));
    assert!(matches!(
        plot_with_axes(&["empty"; 4]).png(&table),
        Err(Error::AxisCount { actual: 4 })
    ));
}

#[test]
fn nodes_have_input_row_numbers_and_the_majority_label() {
    let rows = Rows::new(&[0.0, 0.1, 0.2, 0.3, 9.0, 9.1][..], 1).unwrap();
    let result = configure_one_bin(2).check().unwrap().fit(&rows, vec![], &Silent).unwrap();
    let column =
        Int64Array::from(vec![Some(7), Some(1), Some(7), Some(7), None, Some(10), Some(9)]);
    let row_indices = [0, 2, 3, 4, 5, 6];
    let labels =
        Labels::read(&create_table(vec![("l", Arc::new(column))]), "l", Some(&row_indices))
            .unwrap();
    let view = MapperView {
        title: "",
        result: &result,
        row_indices: Some(&row_indices),
        labels: Some(&labels),
    };
    let expected = json!([
        { "id": 0, "bin": 0, "label": 7, "purity": 0.75, "rows": [0, 2, 3, 4] },
        { "id": 1, "bin": 0, "label": 9, "purity": 0.5, "rows": [5, 6] },
    ]);
    assert_eq!(json!(view.graph().nodes), expected);
}

fn list_column_names(columns: &Value) -> Vec<&str> {
    columns.as_array().unwrap().iter().map(|column| column["name"].as_str().unwrap()).collect()
}

/// 60 strings that cycle through `distinct_count` values.
fn create_cyclic_texts(prefix: &str, distinct_count: usize) -> ArrayRef {
    let values = (0..60).map(|row| format!("{prefix}{}", row % distinct_count));
    Arc::new(StringArray::from_iter_values(values))
}

/// `seed` determines every column except `label`, `dim_0` and `dim_1`.
fn create_private_table(seed: u64) -> RecordBatch {
    create_table(vec![
        ("email", create_cyclic_texts(&format!("secret{seed}@host"), 60)),
        ("patient", create_cyclic_texts("Jane Doe ", 2 + seed as usize)),
        ("salary", create_noise(60, 10 + seed)),
        ("label", create_cyclic_texts("breed", 3)),
        ("blood_type", create_cyclic_texts("rhesus", 2 + seed as usize)),
        ("dim_0", create_noise(60, 0)),
        ("dim_1", create_noise(60, 1)),
    ])
}

fn render_mapper_page(table: &RecordBatch, tooltip: &[String]) -> Result<String, Error> {
    let values: Vec<_> = generate_uniform(120, 0).collect();
    let rows = Rows::new(&values[..], 2).unwrap();
    let result = configure_one_bin(2).check().unwrap().fit(&rows, vec![], &Silent).unwrap();
    let labels = Labels::read(table, "label", None).unwrap();
    let view = MapperView { title: "", result: &result, row_indices: None, labels: Some(&labels) };
    let features = &Feature::unnamed(2);
    view.html(&PreviewSource {
        rows: &rows,
        features,
        columns: table,
        tooltip,
        image: ImageOption::Auto,
        skipped_count: 0,
    })
}

#[test]
fn pages_do_not_depend_on_unrequested_columns() {
    let render = |table: &RecordBatch| {
        [Plot::default().html(table).unwrap().content, render_mapper_page(table, &[]).unwrap()]
    };
    let expected = render(&create_private_table(0).project(&[3, 5, 6]).unwrap());
    for seed in 0..5 {
        assert!(render(&create_private_table(seed)) == expected, "seed {seed}");
    }
    let [scatter, mapper] = expected.map(|page| parse_payload(&page));
    assert_eq!(list_column_names(&scatter["columns"]), ["label", "dim_0", "dim_1"]);
    assert_eq!(
        list_column_names(&mapper["preview"]["columns"]),
        ["features[0]", "features[1]", "eccentricity", "label"]
    );
}

#[test]
fn tooltip_adds_only_the_matching_columns() {
    let (table, plot) = (create_private_table(0), plot_with_tooltip(&["pat*", "salary"]));
    let mapper_page = render_mapper_page(&table, &plot.tooltip).unwrap();
    for page in [plot.html(&table).unwrap().content, mapper_page] {
        let text = decode_payload(&page);
        for expected in ["patient", "Jane Doe 1", "salary", "breed2"] {
            assert!(text.contains(expected), "{expected} is absent");
        }
        for private in ["email", "secret", "blood_type", "rhesus"] {
            assert!(!text.contains(private), "{private} is present");
        }
    }
}

#[test]
fn tooltip_is_rejected_for_an_image_or_an_unknown_column() {
    let table = create_private_table(0);
    assert!(matches!(plot_with_tooltip(&["email"]).png(&table), Err(Error::TooltipInImage)));
    for plot in [plot_with_tooltip(&["emial"]), plot_with_tooltip(&["z*"])] {
        assert!(matches!(plot.html(&table), Err(Error::NoColumn { .. })));
        assert!(matches!(render_mapper_page(&table, &plot.tooltip), Err(Error::NoColumn { .. })));
    }
}

#[test]
fn the_default_color_is_never_identifying_text() {
    for (name, prefix, distinct_count, is_color) in [
        ("label", "cat", 3, true),
        ("Cell Type", "neuron", 3, true),
        ("label", "Jane Doe ", 60, false),
        ("label", "jane@host", 3, false),
        ("patient", "Jane Doe ", 3, false),
        ("target_user", "Jane Doe ", 3, false),
    ] {
        let table = create_embedding_with(60, name, create_cyclic_texts(prefix, distinct_count));
        let text = decode_payload(&Plot::default().html(&table).unwrap().content);
        assert_eq!([text.contains(name), text.contains(prefix)], [is_color; 2], "{name} {prefix}");
    }
}

#[test]
fn a_mapper_page_omits_the_labels_of_skipped_rows() {
    let rows = Rows::new(&[0.0, 1.0, 2.0][..], 1).unwrap();
    let result = configure_one_bin(2).check().unwrap().fit(&rows, vec![], &Silent).unwrap();
    let columns = &create_table(vec![("label", create_texts(["cat", "secret", "cat", "dog"]))]);
    let row_indices = Some(&[0, 2, 3][..]);
    let labels = Labels::read(columns, "label", row_indices).unwrap();
    let view = MapperView { title: "", result: &result, row_indices, labels: Some(&labels) };
    let features = &Feature::unnamed(1);
    let source = PreviewSource {
        rows: &rows,
        features,
        columns,
        tooltip: &[],
        image: ImageOption::Auto,
        skipped_count: 0,
    };
    let text = decode_payload(&view.html(&source).unwrap());
    assert!(text.contains("dog") && !text.contains("secret"));
}
