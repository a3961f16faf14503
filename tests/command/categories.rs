//! Categories, dates and timestamps as features.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, StringArray, TimestampMillisecondArray,
};

use crate::support::*;

const SPECIES: [&str; 3] = ["Adelie", "Gentoo", "Chinstrap"];

/// A table of 150 birds, with `NA` in some cells, and no measurement in row 3.
fn build_bird_table() -> String {
    let rows = (0..150).map(|row| {
        let (species, size) = (row % 3, (row * row % 23) as f64);
        let sex = if row % 14 == 3 { "NA" } else { ["male", "female"][usize::from(size < 11.0)] };
        let measurements = match row {
            3 => "NA,NA".into(),
            _ => format!(
                "{:.1},{}",
                35.0 + 5.0 * species as f64 + size / 7.0,
                3000.0 + 40.0 * size + (row % 11) as f64
            ),
        };
        format!("{},{measurements},{sex},{}\n", SPECIES[species], 2007 + row / 50)
    });
    "species,bill_mm,mass_g,sex,year\n".to_owned() + &rows.collect::<String>()
}

fn compute_total_variance(table: &arrow_array::RecordBatch) -> f64 {
    let values = get_column_values(table, &get_column_names(table));
    values.iter().map(|value| value * value).sum::<f64>() / table.num_rows() as f64
}

#[test]
fn mixed_table_with_gaps_embeds_in_one_command() {
    let directory = TestDirectory::new();
    directory.write_file("birds.csv", build_bird_table());
    let stderr = directory.run_command("embed birds.csv -o out.parquet --features species,bill_mm,mass_g,sex --missing impute --save-model m");
    assert_contains_all(
        &stderr,
        &["species (3 categories)", "sex (2 categories)", "standardized", "13 missing cell(s)"],
    );
    let table = directory.read_parquet("out.parquet");
    assert_eq!((table.num_rows(), table["dim_0"].null_count()), (150, 0));

    directory.run_command("inverse-transform m out.parquet -o back.csv");
    let back = directory.read_text("back.csv");
    assert!(back.starts_with("year,species,bill_mm,mass_g,sex\n"), "{back}");
    let is_correct = |(row, line): &(usize, &str)| line.contains(SPECIES[row % 3]);
    assert!(back.lines().skip(1).enumerate().filter(is_correct).count() > 140, "{back}");

    directory.write_file(
        "new.csv",
        "sex,species,bill_mm,mass_g\nmale,Emperor,40.5,3500\nmale, Adelie ,36.5,3500\n",
    );
    let stderr = directory.run_command("transform m new.csv -o new.parquet --report r.json");
    assert_contains_all(&stderr, &["1 row(s) have a category of `species`"]);
    assert_eq!(
        directory.read_json("r.json")["unseen_categories"],
        serde_json::json!({"species": 1})
    );
}

#[test]
fn each_category_weighs_as_much_as_one_standardized_number() {
    let directory = TestDirectory::new();
    let kinds: DictionaryArray<Int8Type> =
        (0..40).map(|row| ["a", "b", "a", "none", "NA"][row * row % 7 % 5]).collect();
    let flags: ArrayRef = Arc::new((0..40).map(|row| Some(row % 5 == 0)).collect::<BooleanArray>());
    directory.write_parquet(
        "in.parquet",
        &build_table([("x", generate_column(1)), ("kind", Arc::new(kinds)), ("flag", flags)]),
    );
    for method in ["pca", "classical-mds"] {
        directory.run_command(&format!(
            "embed in.parquet -o out.parquet --features x,kind,flag -d 6 --method {method}"
        ));
        let variance = compute_total_variance(&directory.read_parquet("out.parquet"));
        assert!((variance - 3.0).abs() < 1e-4, "{method}: {variance}");
    }
}

#[test]
fn times_and_booleans_give_the_same_coordinates_from_text_and_round_trip() {
    let directory = TestDirectory::new();
    let get_day = |row: i32| 1 + row * 3 % 28;
    let days = Date32Array::from_iter_values((0..40).map(|row| 19_722 + get_day(row)));
    let times = TimestampMillisecondArray::from_iter_values(
        (0..40).map(|row| 1_704_067_200_000 + 60_000 * row),
    );
    let flags: BooleanArray = (0..40).map(|row| Some(row % 3 == 0)).collect();
    let columns: [(_, ArrayRef); 3] = [
        ("day", Arc::new(days)),
        ("at", Arc::new(times.with_timezone("UTC"))),
        ("flag", Arc::new(flags)),
    ];
    let table = build_table(columns);
    directory.write_parquet("in.parquet", &table);
    let lines = (0..40).map(|row| {
        format!(
            "2024-01-{:02},2024-01-01T01:{row:02}:00+01:00,{}\n",
            get_day(row),
            ["True", "FALSE", "false"][row as usize % 3]
        )
    });
    directory.write_file("in.csv", "day,at,flag\n".to_owned() + &lines.collect::<String>());
    let coordinates = ["csv", "parquet"].map(|format| {
        directory.run_command(&format!("embed in.{format} -o out.parquet --features day,at,flag --method pca -d 3 --save-model m"));
        directory.run_command("inverse-transform m out.parquet -o back.parquet");
        let back = directory.read_parquet("back.parquet");
        assert_eq!((&back["day"], &back["flag"]), (&table["day"], &table["flag"]));
        let microseconds = get_column_values(&back, &["at"]);
        assert!((microseconds[7] / 1e6 - 1_704_067_620.0).abs() < 0.01, "{microseconds:?}");
        get_coordinates(&directory.read_parquet("out.parquet"))
    });
    assert_eq!(coordinates[0], coordinates[1]);
    directory.write_file("new.csv", "day,at,flag\n2024-01-02,soon,true\n");
    directory.assert_failure(
        1,
        "transform m new.csv -o out.csv",
        &["row 1", "`at`", "\"soon\" is not an ISO 8601"],
    );
}

#[test]
fn malformed_numbers_and_identifiers_do_not_become_categories() {
    let directory = TestDirectory::new();
    type FormatCell = fn(usize) -> String;
    let cases: [(FormatCell, &str); 7] = [
        (|row| format!("{:02}/02/2024", 1 + row % 28), "is not an ISO 8601 date"),
        (|row| format!("Feb {} 2024", 1 + row % 28), "is not an ISO 8601 date"),
        (|row| format!("user{row}"), "over 1000 distinct values"),
        (|row| format!("0.{} kg", row % 97), "is not a number"),
        (|row| format!("{}ms", row % 50), "is not a number"),
        (|row| format!("acc:{}.5", row % 30), "is not a number"),
        (|row| if row == 9 { "1..5".into() } else { format!("{}.5", row % 3) }, "is not a number"),
    ];
    for (format_cell, message) in cases {
        let cells: Vec<_> = (0..1200).map(format_cell).collect();
        let lines = cells.iter().enumerate().map(|(row, cell)| format!("{row},{cell}\n"));
        directory.write_file("in.csv", "x,text\n".to_owned() + &lines.collect::<String>());
        directory.write_parquet(
            "in.parquet",
            &build_table([("text", Arc::new(StringArray::from(cells)))]),
        );
        for input in ["in.csv", "in.parquet"] {
            directory.assert_failure(
                1,
                &format!("embed {input} -o out.csv --features text"),
                &["`text`", message],
            );
        }
    }
}

#[test]
fn categories_match_in_any_unicode_form_and_unambiguous_letter_case() {
    let directory = TestDirectory::new();
    let table = build_bird_table().replace("Adelie", "Ad\u{e9}lie");
    directory.write_file("clean.csv", &table);
    directory.write_file("mixed.csv", table.replacen('\u{e9}', "e\u{301}", 9));
    directory.write_file("upper.csv", table.replace("Gentoo", "GENTOO"));
    let embed = "--features species,bill_mm --missing impute --save-model m";
    directory.run_command(&format!("embed mixed.csv {embed} -o mixed.parquet"));
    directory.run_command(&format!("embed clean.csv {embed} -o clean.parquet"));
    let read_coordinates = |name| get_coordinates(&directory.read_parquet(name));
    assert_eq!(read_coordinates("mixed.parquet"), read_coordinates("clean.parquet"));
    directory.run_command("transform m clean.csv --missing impute -o clean.parquet");
    directory.run_command("transform m upper.csv --missing impute -o upper.parquet");
    assert_eq!(read_coordinates("upper.parquet"), read_coordinates("clean.parquet"));
}

#[test]
fn a_float_column_of_nan_is_a_missing_date() {
    let directory = TestDirectory::new();
    let rows: String = (1..29).map(|day| format!("{day}.5,2026-01-{day:02}\n")).collect();
    directory.write_file("in.csv", format!("x,day\n{rows}"));
    directory.run_command("embed in.csv --features x,day -o fit.csv --save-model m");
    let build_column = |value| Arc::new(arrow_array::Float64Array::from(vec![value])) as ArrayRef;
    let command = "transform m new.parquet --missing impute -o out.csv";
    let write_day = |day| {
        let table = build_table([("x", build_column(3.5)), ("day", build_column(day))]);
        directory.write_parquet("new.parquet", &table);
    };
    write_day(f64::NAN);
    assert_contains_all(&directory.run_command(command), &["1 missing cell(s)"]);
    write_day(2.5);
    directory.assert_failure(1, command, &["`day`", "2.5"]);
}
