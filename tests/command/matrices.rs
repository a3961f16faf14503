//! `--metric precomputed`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::datasets::locate_dataset;
use crate::support::*;

/// The corners of a 3 by 4 rectangle, one of which has a name that is otherwise a label's.
const MATRIX: &str = "name,a,b,class,d\na,0,3,5,4\nb,3,0,4,5\nclass,5,4,0,3\nd,4,5,3,0\n";

/// Returns the embedded distances from the first row to the next three, to two decimals.
fn embed_and_measure(directory: &TestDirectory, input: &str, method: &str) -> [f64; 3] {
    directory.run_command(&format!(
        "embed {input} -o out.parquet --metric precomputed --method {method}"
    ));
    let values = get_coordinates(&directory.read_parquet("out.parquet"));
    [2, 4, 6].map(|index| {
        ((values[index] - values[0]).hypot(values[index + 1] - values[1]) * 100.0).round() / 100.0
    })
}

#[test]
fn matrix_gives_the_same_embedding_with_any_labels() {
    let directory = TestDirectory::new();
    let matrices = [
        MATRIX,
        ",10,20,30,40\n10,0,3,5,4\n20,3,0,4,5\n30,5,4,0,3\n40,4,5,3,0\n",
        "name,d,a,b,c\na,4,0,3,5\nb,5,3,0,4\nc,3,5,4,0\nd,0,4,5,3\n",
        "0,3,5,4\n3,0,4,5\n5,4,0,3\n4,5,3,0\n",
        "name,10,20,30,40\n10,0,3,5,4\n20,3,0,4,5\n30,5,4,0,3\n40,4,5,3,0\n",
    ];
    for matrix in matrices {
        directory.write_file("in.csv", matrix);
        assert_eq!(embed_and_measure(&directory, "in.csv", "isomap"), [3.0, 5.0, 4.0], "{matrix}");
    }
    assert_eq!(
        get_column_values(&directory.read_parquet("out.parquet"), &["name"]),
        [10.0, 20.0, 30.0, 40.0]
    );

    directory.run_command("embed in.csv -o in.parquet --metric precomputed --keep *");
    directory.write_parquet(
        "in.parquet",
        &directory.read_parquet("in.parquet").project(&[0, 1, 2, 3, 4]).unwrap(),
    );
    assert_eq!(embed_and_measure(&directory, "in.parquet", "classical-mds"), [3.0, 5.0, 4.0]);
}

#[test]
fn pair_unknown_on_both_sides_is_an_error_except_for_mds() {
    let directory = TestDirectory::new();
    directory
        .write_file("in.csv", MATRIX.replace("a,0,3,5", "a,0,3,").replace("class,5", "class,"));
    assert_eq!(embed_and_measure(&directory, "in.csv", "mds"), [3.0, 5.0, 4.0]);
    directory.assert_failure(
        1,
        "embed in.csv -o out.csv --metric precomputed",
        &["row 1", "`class`", "--method mds"],
    );
}

#[test]
fn invalid_distance_is_an_error_that_names_its_cell() {
    let directory = TestDirectory::new();
    let cases: [(&str, &[&str]); _] = [
        ("b,-3,0,4,5", &["in.csv, row 2", "`a`", "negative"]),
        ("b,3.5,0,4,5", &["in.csv, row 2", "`a`", "not symmetric"]),
        ("b,3,0,NaN,5", &["in.csv, row 2", "`class`", "NaN"]),
        ("", &["in.csv", "square"]),
    ];
    for (row, expected_texts) in cases {
        directory.write_file("in.csv", MATRIX.replace("b,3,0,4,5", row));
        directory.assert_failure(
            1,
            "embed in.csv -o out.csv --metric precomputed --method mds",
            expected_texts,
        );
    }
}

#[test]
fn half_filled_matrix_gives_the_embedding_of_the_full_one() {
    let directory = TestDirectory::new();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    // More rows than one block of the mirroring loop.
    let points: Vec<[f64; 2]> = (0..37).map(|_| [random.random(), random.random()]).collect();
    let indices = || 0..points.len();
    let shapes: [fn(&usize, &usize) -> bool; _] = [usize::le, usize::lt, usize::ge, usize::gt];
    for method in ["isomap", "classical-mds", "mds"] {
        let embed = |is_known: fn(&usize, &usize) -> bool, prefix: &str, blank: Option<&str>| {
            let get_cell = |row: usize, column: usize| {
                let ([x0, y0], [x1, y1]) = (points[row], points[column]);
                is_known(&row, &column).then_some((x0 - x1).hypot(y0 - y1))
            };
            if let Some(blank) = blank {
                let mut text = String::from("name");
                text.extend(indices().map(|column| format!(",{prefix}{column}")));
                for row in indices() {
                    text += &format!("\n{prefix}{row}");
                    text.extend(indices().map(|column| match get_cell(row, column) {
                        Some(distance) => format!(",{distance}"),
                        None => format!(",{blank}"),
                    }));
                }
                directory.write_file("in", text);
            } else {
                let columns = indices().map(|column| {
                    let cells: Float64Array = indices().map(|row| get_cell(row, column)).collect();
                    (format!("{prefix}{column}"), Arc::new(cells) as ArrayRef)
                });
                directory.write_parquet("in", &RecordBatch::try_from_iter(columns).unwrap());
            }
            directory.run_command(&format!(
                "embed in -o out.parquet --metric precomputed --method {method}"
            ));
            get_coordinates(&directory.read_parquet("out.parquet"))
        };
        let expected = embed(|_, _| true, "p", None);
        for (index, shape) in shapes.into_iter().enumerate() {
            for (prefix, blank) in
                [("p", None), ("p", Some("")), ("p", Some("NA")), ("1", Some(""))]
            {
                assert_eq!(
                    embed(shape, prefix, blank),
                    expected,
                    "{method} {index} {prefix} {blank:?}"
                );
            }
        }
    }
}

#[test]
fn rounding_level_negative_counts_as_zero() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", MATRIX.replace("b,3,0", "b,3,-2e-16"));
    for method in ["isomap", "classical-mds", "mds"] {
        assert_eq!(embed_and_measure(&directory, "in.csv", method), [3.0, 5.0, 4.0], "{method}");
    }
}

#[test]
fn matrix_without_the_metric_is_an_error_unless_features_are_named() {
    let directory = TestDirectory::new();
    let embed = "embed in.csv -o out.csv --method pca";
    for matrix in [MATRIX, ",a,b,c\na,0,,\nb,3,0,\nc,5,4,0\n"] {
        directory.write_file("in.csv", matrix);
        directory.assert_failure(1, embed, &["--metric precomputed", "--features"]);
    }
    directory.write_file("in.csv", MATRIX);
    directory.run_command(&format!("{embed} --features *"));
    for row in ["b,2,0,4,5", "b,3,1,4,5"] {
        directory.write_file("in.csv", MATRIX.replace("b,3,0,4,5", row));
        directory.run_command(embed);
    }
}

#[test]
#[ignore = "needs the public data sets"]
fn eurodist_and_ekman_reproduce_the_published_results() {
    let cases = [
        ("eurodist.csv", "classical-mds", "/eigenvalues/0", 19_538_377.09),
        ("eurodist.csv", "classical-mds", "/eigenvalues/1", 11_856_555.33),
        ("ekman.csv", "mds", "/stress", 2.111_411 / 2.0),
    ];
    for (name, method, pointer, expected) in cases {
        let path = locate_dataset(name);
        let directory = TestDirectory::new();
        directory.write_file(name, std::fs::read(path).unwrap());
        let options = format!("--metric precomputed --method {method} --report report.json");
        directory.run_command(&format!("embed {name} -o out.csv {options}"));
        let actual = directory.read_json("report.json").pointer(pointer).unwrap().as_f64().unwrap();
        assert!((actual / expected - 1.0).abs() < 1e-6, "{name}: {actual}");
    }
}
