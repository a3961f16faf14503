//! CSV as programs and spreadsheets save it.

use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use crate::support::*;

const CLEAN: &str = "name,x,y\nann,1.5,-2\nbob,3.25,40\ncy,5,6e2\n";
const VALUES: [f64; 6] = [1.5, -2.0, 3.25, 40.0, 5.0, 600.0];

#[test]
fn every_dialect_gives_the_same_features() {
    let directory = TestDirectory::new();
    let body = CLEAN.split_once('\n').unwrap().1;
    let dialects = [
        ("a byte-order mark", format!("\u{feff}{CLEAN}")),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last newline", CLEAN.trim_end().into()),
        ("tabs", CLEAN.replace(',', "\t")),
        ("bars", CLEAN.replace(',', "|")),
        ("spaces", CLEAN.replace(',', "  ")),
        ("padding", CLEAN.replace(',', " , ")),
        ("decimal commas", CLEAN.replace(',', ";").replace('.', ",")),
        ("quoted decimal commas", CLEAN.replace("1.5", "\"1,5\"").replace("3.25", "\"3,25\"")),
        ("blank lines", CLEAN.replace('\n', "\n\n")),
        ("doubled CR", CLEAN.replace('\n', "\r\r\n")),
        ("empty rows below the table", format!("{CLEAN},,\n,,\n\x1a")),
        ("a padded title and no header", "Results,\n,\n1.5,-2\n3.25,40\n5,600\n".into()),
        ("hashtags and no header", "#a,1.5,-2\n#b,3.25,40\n#c,5,600\n".into()),
        ("a title", format!("Results, 2024\n\n{CLEAN}")),
        ("a padded title", format!("Results,,\n,,\n{CLEAN}")),
        ("comments", format!("# made by a, b, c\n# at noon\n{CLEAN}")),
        ("Excel's hint", format!("sep=;\n{}", CLEAN.replace(',', ";"))),
        ("no header", body.into()),
        ("trailing commas", CLEAN.replace('\n', ",,\n")),
        ("trailing commas on rows", format!("name,x,y\n{}", body.replace('\n', ",\n"))),
        ("quoted newlines", CLEAN.replace("bob", "\"b\n\"\"o\"\",b\"")),
        ("pandas' index", ",x,y\n0,1.5,-2\n1,3.25,40\n2,5,600\n".into()),
        ("pandas' numbered columns", "0,1\n1.5,-2\n3.25,40\n5,600\n".into()),
        ("R's row names", "\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 3.25 40\n\"3\" 5 600\n".into()),
        ("NumPy's header", "# x y\n1.5 -2\n3.25 40\n5 600\n".into()),
        ("bar-separated vectors", "id;v\na;[1.5|-2]\nb;[3.25|40]\nc;[5|600]\n".into()),
        ("a vector", "v\n\"[1.5, -2]\"\n\"[3.25, 40]\"\n\"[5, 600]\"\n".into()),
    ];
    for (dialect, text) in dialects {
        println!("{dialect}");
        directory.write_file("in.csv", text);
        assert_eq!(directory.read_features("in.csv"), VALUES, "{dialect}");
    }
    let utf16 =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    directory.write_file("in.csv", utf16);
    assert_eq!(directory.read_features("in.csv"), VALUES);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let directory = TestDirectory::new();
    let cases: [(String, &[&str]); _] = [
        (CLEAN.replace("3.25", "3.2x"), &["row 2 (line 3)", "`x`", "\"3.2x\""]),
        (
            CLEAN.replace("3.25", "N/A").replace('\n', "\r\n\r\n"),
            &["row 2 (line 5)", "--missing skip"],
        ),
        (CLEAN.replace("3.25", "3,25"), &["line 3", "4 cells"]),
        (CLEAN.replace(",40", ""), &["line 3", "2 cells"]),
        (CLEAN.replace("bob", "\"bob"), &["line 3", "never closed", "--quote none"]),
        (
            CLEAN.replace("ann", "\"ann").replace("cy", "cy\""),
            &["line 2", "line 4", "complete row", "--quote none"],
        ),
        (CLEAN.replace("bob", "\"b,o\"b"), &["line 3", "closing quote", "--quote none"]),
        (CLEAN.replace("bob,3.25,40", ",,"), &["row 2 (line 3)", "missing"]),
        ("x,y\n1,2\n3,5\n,\n".into(), &["row 3 (line 4)", "missing"]),
        ("x\n1\n\n3\n".into(), &["row 2 (line 3)", "missing"]),
        ("x\n1\n3\n\"\"\n".into(), &["row 3 (line 4)", "missing"]),
        ("ann,,\nbob,1,2\ncy,3,5\n".into(), &["row 1 (line 1)", "missing"]),
        ("ann,NA,NA\nbob,1,2\ncy,3,5\n".into(), &["row 1 (line 1)", "missing"]),
        (CLEAN.replace("ann", ",m,-\nann"), &["line 2", "units", "\"m\"", "--skip-rows"]),
        ("x;y\n925;2\n2,354;4\n".into(), &["line 3", "--decimal"]),
        ("x\ty\n925\t2\n2.354\t4\n".into(), &["line 3", "--decimal"]),
        ("x,y\n9.5,2\n\"2,354.5\",4\n".into(), &["line 3", "thousands", "--decimal"]),
        ("x\n1,5\n2,25\n".into(), &["line 2", "one number or two", "--decimal"]),
        ("t1 0.5,1,2\nt2 0.7,3,5\n".into(), &["line 1", "\"t1 0.5\"", "--delimiter"]),
        ("id,v\na,[1,2,3]\nb,[4,5,7]\n".into(), &["line 2", "vector", "quotes"]),
        ("n,v\n1,[1 2 3]\n2,[1 2 ... 9]\n".into(), &["row 2 (line 3)", "`v`", "elided"]),
        ("n,v\n1,[1 2]\n2,[3 4]\n3,failed\n".into(), &["row 3 (line 4)", "\"failed\""]),
        ("x,y\n$1.50,2\n$3.00,4\n".into(), &["line 2", "\"$1.50\""]),
        ("x,y\n\"1,500\",2\n\"3,000\",4\n".into(), &["line 2", "decimals or thousands"]),
        ("x;y\n1,5;2\n1.000;4\n2,5;1\n".into(), &["line 3", "\"1.000\""]),
        ("x;y\n900;2\n1.233;4\n".into(), &["line 3", "decimals or thousands"]),
        ("x,y\nERR,2\nERR,4\n1.5,3\nERR,1\n".into(), &["line 2", "\"ERR\""]),
        ("x,y\n1e50,2e50\n3e50,4e50\n".into(), &["float32", "--standardize"]),
        ("1,oops,3\n4,5,6\n7,8,8\n".into(), &["line 1", "\"oops\""]),
        ("x,y\n1,2\n".into(), &["in.csv", "at least 2 rows"]),
        (format!("{CLEAN}Total,9.75,638\n"), &["line 5", "totals"]),
        ("a,b\nc,d\n".into(), &["in.csv", "no numeric column"]),
        (String::new(), &["in.csv", "no rows"]),
    ];
    for (text, words) in cases {
        directory.write_file("in.csv", text);
        directory.assert_failure(1, "embed in.csv -o out.csv", words);
    }
    directory.write_file("in.csv", b"name,x\nann,1\nRen\xe9,2\n");
    directory.assert_failure(1, "embed in.csv -o out.csv", &["line 3", "UTF-8", "--encoding"]);
}

#[test]
fn invalid_cell_in_the_last_block_is_reported() {
    let directory = TestDirectory::new();
    let rows: String = (0..90_000).map(|row| format!("\"a\nb\",{row},{}.5\n", row % 97)).collect();
    directory.write_file("in.csv", format!("note,x,y\n{rows}c,1,broken\n"));
    directory.assert_failure(
        1,
        "embed in.csv -o out.csv",
        &["row 90001 (line 180002)", "`y`", "\"broken\""],
    );
}

#[test]
fn passthrough_cells_stay_as_typed() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", "zip,label,target,x\n007,NA,1.50,1\n120,2,2,2\n300,3,,4\n");
    directory.run_command("embed in.csv -o out.csv -d 1");
    assert_contains_all(&directory.read_text("out.csv"), &["zip,label,target,dim_0\n007,NA,1.50,"]);
    directory.run_command("embed in.csv -o out.parquet -d 1");
    let output = directory.read_parquet("out.parquet");
    let data_types = ["zip", "label", "target"].map(|name| output[name].data_type().clone());
    assert_eq!(data_types, [DataType::Utf8, DataType::Int64, DataType::Float64]);
}

#[test]
fn numeric_header_is_inferred_or_declared() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", "name,400,410,420,430,440,450\na,3,1,4,1,5,9\nb,2,7,1,8,2,8\n");
    assert_contains_all(
        &directory.assert_exit_code(0, "inspect in.csv").0,
        &["rows: 2", "400, 410"],
    );
    directory.write_file("in.csv", "10,5\n1,2\n3,4\n");
    assert_contains_all(
        &directory.assert_exit_code(0, "inspect in.csv").0,
        &["rows: 3", "no header"],
    );
    assert_contains_all(
        &directory.assert_exit_code(0, "inspect in.csv --header yes").0,
        &["rows: 2", "10, 5"],
    );
}

#[test]
fn short_header_of_wavelengths_is_not_a_row() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", "sample,400,410,420\na,0.1,0.2,0.3\nb,0.5,0.4,0.6\n");
    assert_eq!(directory.read_features("in.csv"), [0.1, 0.2, 0.3, 0.5, 0.4, 0.6]);
}

#[test]
fn one_zero_padded_number_keeps_its_column_numeric() {
    let directory = TestDirectory::new();
    let rows: String = (0..40).map(|row| format!("{row},{}\n", row % 7)).collect();
    directory.write_file("in.csv", format!("x,y\n{rows}05,1\n"));
    assert_eq!(directory.read_features("in.csv")[80..], [5.0, 1.0]);
}

#[test]
fn frequent_sentinels_are_outliers_and_not_a_dominant_column() {
    let directory = TestDirectory::new();
    let x = |row: i32| if row % 8 == 0 { -9999 } else { row % 11 };
    let rows: String =
        (0..400).map(|row| format!("{},{},{}\n", x(row), row % 13, row % 9)).collect();
    directory.write_file("in.csv", format!("x,y,z\n{rows}"));
    assert_contains_all(&directory.run_command("embed in.csv -o out.csv"), &["outliers", "50 row"]);
}

#[test]
fn passthrough_column_is_text_if_a_number_would_change_it() {
    let directory = TestDirectory::new();
    let cases = [
        ("id", ["1234567890123456789", "1234567890123456790", "1.0"]),
        ("label", ["1.1", "1.10", "1.2"]),
        ("id", ["1.10", "1.11", "1.12"]),
        ("label", ["12e3", "7", "0.5"]),
        ("label", ["7.0e999", "7", "0.5"]),
        ("label", ["+5", "5", "6"]),
        ("label", ["0.12345678901234567891", "0.12345678901234567892", "1"]),
        ("label", ["NA", "NA", "None"]),
        ("label", ["\"Heroes\" by Bowie", "12\" vinyl", "b"]),
    ];
    for (name, [a, b, c]) in cases {
        directory.write_file("in.csv", format!("{name},x\n{a},1\n{b},2\n{c},4\n"));
        directory.run_command("embed in.csv -o out.parquet -d 1");
        assert_eq!(read_strings(&directory, "out.parquet", name), [a, b, c]);
    }
}

#[test]
fn vector_separator_is_not_taken_for_the_delimiter() {
    let directory = TestDirectory::new();
    let expected: Vec<_> = (0..120).map(|index| f64::from(index * index % 31) + 0.5).collect();
    for (delimiter, separator) in [(";", "|"), ("\t", ","), (",", ";"), (",", " ")] {
        let rows = expected.chunks(40).map(|row| {
            let items: Vec<_> = row.iter().map(f64::to_string).collect();
            format!("a{delimiter}{}\n", items.join(separator))
        });
        directory.write_file("in.csv", format!("name{delimiter}v\n{}", rows.collect::<String>()));
        assert_eq!(directory.read_features("in.csv"), expected, "{delimiter:?} {separator:?}");
    }
}

#[test]
fn column_of_zero_padded_numbers_is_explained_and_can_be_named() {
    let directory = TestDirectory::new();
    directory.write_file("in.csv", "x,heading\n1,006\n2,227\n4,064\n");
    assert_contains_all(
        &directory.run_command("embed in.csv -o out.csv -d 1"),
        &["`heading`", "\"006\""],
    );
    directory.run_command("embed in.csv -o out.csv -d 1 --features heading");
    assert_contains_all(&directory.read_text("out.csv"), &["x,dim_0\n"]);
}

#[test]
fn rows_of_missing_values_keep_their_index_when_skipped() {
    let directory = TestDirectory::new();
    for text in ["x,y\n1,2\n,\n3,5\n4,1\n", "x\n1\n\n3\n4\n\n"] {
        directory.write_file("in.csv", text);
        directory.run_command("embed in.csv -o out.parquet -d 1 --missing skip");
        let coordinates = &directory.read_parquet("out.parquet")["dim_0"];
        let is_null: Vec<_> = (0..coordinates.len()).map(|row| coordinates.is_null(row)).collect();
        assert_eq!(is_null, [false, true, false, false], "{text}");
    }
}

#[test]
fn each_option_overrides_what_is_inferred() {
    let directory = TestDirectory::new();
    let cases: [(&[u8], &str, &str, [f64; 2]); _] = [
        (b"id:x\na:1\nb:2\n", "--delimiter :", "a", [1.0, 2.0]),
        (b"id,x\n'a,''c',1\nb,2\n", "--quote '", "a,'c", [1.0, 2.0]),
        (b"id,x\n\"a,1\nb\",2\n", "--quote none", "\"a", [1.0, 2.0]),
        (b"id,x\n\"a,1\nc\",2\nb,3\n", "--quote \"", "a,1\nc", [2.0, 3.0]),
        (b"id;x\na;2,354\nb;925\n", "--decimal .", "a", [2354.0, 925.0]),
        (b"id;x\na;2,354\nb;1.925\n", "--decimal ,", "a", [2.354, 1925.0]),
        (b"7,8\n\xff\"\nid,x\na,1\nb,2\n", "--skip-rows 2", "a", [1.0, 2.0]),
        (b"id,x\nRen\xe9 \x80,1\nb,2\n", "--encoding cp1252", "René €", [1.0, 2.0]),
    ];
    for (bytes, option, expected_id, expected_values) in cases {
        directory.write_file("in.txt", bytes);
        directory.run_command(&format!("embed in.txt -o out.parquet -d 1 --method pca {option}"));
        assert_eq!(read_strings(&directory, "out.parquet", "id")[0], expected_id, "{option}");
        let coordinates = get_column_values(&directory.read_parquet("out.parquet"), &["dim_0"]);
        let ratio = (coordinates[0] - coordinates[1]) / (expected_values[0] - expected_values[1]);
        assert!((ratio.abs() - 1.0).abs() < 1e-6, "{option}: {coordinates:?}");
    }
    directory.write_file("in.txt", "x\n1,5\n2,25\n");
    assert_contains_all(
        &directory.assert_exit_code(0, "inspect in.txt --decimal ,").0,
        &["features: x\n"],
    );
    directory.write_file("in.txt", b"id,x\n\x82,1\nb,2\n");
    directory.assert_failure(1, "inspect in.txt --encoding shift_jis", &["line 2", "Shift_JIS"]);
}

#[test]
fn option_that_applies_to_no_input_is_rejected() {
    let directory = TestDirectory::new();
    directory.run_command("generate swiss-roll --rows 20 -o in.parquet");
    directory.write_file("in.jsonl", "{\"x\": 1}\n{\"x\": 2}\n");
    for option in ["--delimiter ;", "--quote none", "--decimal ,", "--header no"] {
        let flag = option.split_once(' ').unwrap().0;
        directory.assert_failure(2, &format!("inspect in.parquet {option}"), &["not text", flag]);
        directory.assert_failure(2, &format!("inspect in.jsonl {option}"), &["JSON Lines", flag]);
    }
    directory.assert_failure(2, "inspect in.parquet --skip-rows 1", &["--skip-rows"]);
    directory.assert_failure(2, "inspect in.parquet --encoding latin1", &["--encoding"]);
    directory.assert_failure(
        2,
        "inspect in.jsonl --encoding klingon",
        &["--encoding", "windows-1252"],
    );
}

/// Reads a text column of a Parquet file. A null is an empty string.
pub fn read_strings(directory: &TestDirectory, file: &str, column: &str) -> Vec<String> {
    let table = directory.read_parquet(file);
    table[column].as_string::<i32>().iter().map(|text| text.unwrap_or_default().into()).collect()
}
