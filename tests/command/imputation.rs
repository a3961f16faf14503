//! `--missing impute`.

use isofold_engine::procrustes::disparity;
use isofold_engine::shapes::{Generator, Shape};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const FEATURE_COUNT: usize = 12;

/// Writes a roll in which `missing_fraction` of the cells are blank. Returns its true coordinates.
fn write_roll(
    directory: &TestDirectory,
    name: &str,
    row_count: u64,
    missing_fraction: f64,
) -> Vec<f64> {
    let roll =
        Generator::new(Shape::SwissRoll, 0.0, FEATURE_COUNT, row_count).unwrap().rows(0..row_count);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut lines = vec![(0..FEATURE_COUNT).map(|index| format!("x{index}")).collect::<Vec<_>>()];
    for row in roll.points.chunks(FEATURE_COUNT) {
        let format_cell = |value: &f64| {
            if random.random_bool(missing_fraction) { String::new() } else { value.to_string() }
        };
        lines.push(row.iter().map(format_cell).collect());
    }
    directory
        .write_file(name, lines.iter().map(|cells| cells.join(",") + "\n").collect::<String>());
    roll.truth.into_flattened()
}

#[test]
fn impute_unrolls_a_roll_and_transform_repeats_its_coordinates() {
    let directory = TestDirectory::new();
    let truth = write_roll(&directory, "in.csv", 1500, 0.2);
    directory.assert_failure(1, "embed in.csv -o out.parquet", &["is missing", "--missing impute"]);
    let blank_count = directory
        .read_text("in.csv")
        .lines()
        .flat_map(|line| line.split(','))
        .filter(|cell| cell.is_empty())
        .count();
    for method in ["pca", "mds --sample 200", "classical-mds", "isomap"] {
        let stderr = directory.run_command(&format!(
            "embed in.csv -o out.parquet --missing impute --save-model m --method {method}"
        ));
        assert_contains_all(&stderr.replace(',', ""), &[&format!("{blank_count} missing cell(s)")]);
        directory
            .run_command("transform m in.csv -o again.parquet --missing impute --report r.json");
        assert_eq!(directory.read_json("r.json")["imputed"], blank_count);
        let [expected, actual] = ["out.parquet", "again.parquet"]
            .map(|name| get_coordinates(&directory.read_parquet(name)));
        assert_eq!(actual, expected, "{method}");
    }
    assert!(disparity(&truth, &get_coordinates(&directory.read_parquet("out.parquet")), 2) < 0.005);
    directory.assert_failure(1, "transform m in.csv -o again.parquet", &["--missing impute"]);
}

#[test]
fn transform_imputes_with_a_model_of_complete_rows_and_skips_empty_rows() {
    let directory = TestDirectory::new();
    write_roll(&directory, "complete.csv", 1200, 0.0);
    let truth = write_roll(&directory, "new.csv", 200, 0.2);
    directory.run_command("embed complete.csv -o out.parquet --save-model m");
    directory.write_file(
        "new.csv",
        directory.read_text("new.csv") + &"NA,".repeat(FEATURE_COUNT - 1) + "NA\n",
    );
    let stderr = directory.run_command("transform m new.csv -o new.parquet --missing impute");
    assert_contains_all(&stderr, &["1 row(s) with missing values"]);
    let table = directory.read_parquet("new.parquet");
    assert!(table["dim_0"].is_null(200) && table["dim_0"].null_count() == 1);
    assert!(disparity(&truth, &get_coordinates(&table.slice(0, 200)), 2) < 0.005);

    directory.run_command("export m -o small --flash 64KiB");
    directory.assert_failure(
        2,
        "transform small new.csv -o x.csv --missing impute",
        &["compact model"],
    );
}

#[test]
fn readings_are_imputed_before_windows() {
    let directory = TestDirectory::new();
    write_roll(&directory, "in.csv", 300, 0.1);
    directory.run_command("embed in.csv -o out.parquet --window 5 --missing impute --save-model m");
    directory.run_command("transform m in.csv -o again.parquet --missing impute");
    let [expected, actual] =
        ["out.parquet", "again.parquet"].map(|name| get_coordinates(&directory.read_parquet(name)));
    assert_eq!((actual.len(), &actual), (60 * 2, &expected));
    directory.run_command("inverse-transform m out.parquet -o back.csv");
    assert!(directory.read_text("back.csv").starts_with("x0_mean,x0_std,"));
}

#[test]
fn mapper_imputes_every_row() {
    let directory = TestDirectory::new();
    write_roll(&directory, "in.csv", 300, 0.2);
    let stderr = directory.run_command("mapper in.csv -o graph.json --missing impute");
    assert!(stderr.contains("nodes") && !stderr.contains("skipped"), "{stderr}");
}

#[test]
fn impute_rejects_infinities_empty_columns_and_distance_matrices() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", "x,y,z\n1,2,\n2,inf,\n3,,\n4,1,\n");
    let embed = "embed in.csv -o out.csv --missing impute --features";
    directory.assert_failure(1, &format!("{embed} x,y"), &["row 2", "`y`", "infinite"]);
    directory.assert_failure(1, &format!("{embed} x,z"), &["`z` is missing in every", "--exclude"]);
    directory.write_file("in.csv", "a,b,c\n0,1,\n1,0,2\n,2,0\n");
    directory.assert_failure(
        2,
        &format!("{embed} a,b,c --metric precomputed"),
        &["--missing cannot impute"],
    );
}
