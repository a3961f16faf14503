//! JSON Lines, word vectors, serial logs, PHYLIP matrices and compressed text.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_cast::display::array_value_to_string;

use crate::support::*;
use crate::text::read_strings;

const VALUES: [f64; 9] = [0.5, -2.0, 1.0, 3.25, 4.0, 0.0, 5.0, 6.0, -7.5];

/// The same values in each format.
const FILES: [&str; 24] = [
    "{\"v\": [0.5, -2, 1]}\n{\"v\": [3.25, 4, 0]}\n\n{\"v\": [5, 6, -7.5]}",
    "{\"p\":{\"x\":0.5,\"y\":-2},\"z\":1}\r\n{\"z\":0,\"p\":{\"y\":4,\"x\":3.25}}\r\n\
     {\"p\":{\"x\":5,\"y\":6},\"z\":-7.5}\r\n",
    "[0.5, -2, 1]\n[3.25, 4, 0]\n[5, 6, -7.5]\n",
    "3 3\n1990 0.5 -2 1 \n\" 3.25 4 0 \ntotal 5 6 -7.5 \n",
    "the 0.5 -2 1\n, 3.25 4 0\n. . . 5 6 -7.5\n",
    "09:41:07.000 -> 0.5,-2,1\n09:41:07.033 -> 3.25,4,0\n09:41:07.066 -> 5,6,-7.5\n",
    "[09:41:07.000] x y z\n[09:41:07.000] 0.5 -2 1\n[09:41:07.033] 3.25 4 0\n[09:41:07.066] 5 6 -7.5\n",
    "x:0.5,y:-2,z:1\nx:3.25,y:4,z:0\nx:5,y:6,z:-7.5\n",
    "Sensor ready\nrate: 104\nx: 0.5\ty: -2\tz: 1\nx: 3.25\ty: 4\tz: 0\nx: 5\ty: 6\tz: -7.5\n",
    "9:41:07.0 > x=0.5 y=-2 z=1\n9:41:07.1 > x=3.25 y=4 z=0\n9:41:07.2 > z=-7.5 x=5 y=6\n",
    "IMU: x=0.5 y=-2 z=1\nIMU: x=3.25 y=4 z=0\nIMU: x=5 y=6 z=-7.5\n",
    "I (0) imu: x=0.5 y=-2 z=1\nI (10) imu: x=3.25 y=4 z=0\nI (20) imu: x=5 y=6 z=-7.5\n",
    "[0.1] x=0.5 b: y=-2 z=1\n[0.2] x=3.25 b: y=4 z=0\n[0.3] x=5 b: y=6 z=-7.5\n",
    "A X: 0.5 g, Y: -2, Z: 1 m/s^2\nA X: 3.25 g, Y: 4, Z: 0 m/s^2\nA X: 5 g, Y: 6, Z: -7.5 m/s^2\n",
    "x=0.5 y=-2 z=1.0g\nx=3.25 y=4 z=0.0g\nx=5 y=6 z=-7.5g\n",
    ">x:0.5,y:-2,z:1\n>x:3.25,y:4,z:0\n>x:5,y:6,z:-7.5\n",
    "acc:0.5,-2,1\nacc:3.25,4,0\nacc:5,6,-7.5\n",
    "9:41:07 -> Accel: 0.5, -2, 1\n9:41:08 -> Accel: 3.25, 4, 0\n9:41:09 -> Accel: 5, 6, -7.5\n",
    "[0.000123] 0.5,-2,1\n[1.000123] 3.25,4,0\n[2.000123] 5,6,-7.5\n",
    "[2024-01-01 12:00:00] 0.5,-2,1\n[2024-01-01 12:00:01] 3.25,4,0\n[2024-01-01 12:00:02] 5,6,-7.5\n",
    "12:00:00.000 0.5,-2,1\n12:00:01.000 3.25,4,0\n12:00:02.000 5,6,-7.5\n",
    "x,y,z\n\"0,5\",-2,1\n\"3,25\",4,0\n5,6,\"-7,500\"\n",
    "3 3\nroute 66 0.5 -2.0 1.0\nb 3.25 4 0\narea 51 5.0 6.0 -7.5\n",
    "x,y,z\n0.5,-2,1\n3.25,4,0\n5,6,-7.5\n",
];

#[test]
fn every_format_is_read_from_plain_and_compressed_files() {
    let directory = TestDirectory::new();
    for text in FILES {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        let zstd = zstd::encode_all(text.as_bytes(), 1).unwrap();
        for bytes in [text.into(), gzip.finish().unwrap(), zstd] {
            directory.write_file("in", bytes);
            assert_eq!(directory.read_features("in"), VALUES, "{text}");
        }
    }
}

#[test]
fn every_format_is_transformed_from_a_pipe_as_from_a_file() {
    let directory = TestDirectory::new();
    for text in FILES {
        directory.write_file("in", text);
        directory.run_command("embed in -o out.parquet --method pca --save-model model");
        let expected = directory.assert_exit_code(0, "transform model in -o - --format csv").0;
        let mut command = directory.build_command("transform model - -o - --format csv");
        let output = command.stdin(File::open(directory.get_path("in")).unwrap()).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), expected, "{text}");
        assert_eq!(expected.lines().count(), 4, "{text}");
    }
}

#[test]
fn json_line_is_transformed_before_the_next_arrives() {
    let directory = TestDirectory::with_model();
    let mut command = directory.build_command("transform roll.isofold - -o -");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    input.write_all(b"{\"id\": 7, \"x\": 1, \"y\": 2, \"z\": 3}\n").unwrap();
    assert_eq!(lines.next().unwrap(), "id,dim_0,dim_1");
    assert!(lines.next().unwrap().starts_with("7,"));
    input.write_all(b"{\"x\": 1, \"y\": 2, \"z\": 3, \"late\": 1}\n").unwrap();
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_contains_all(&String::from_utf8(output.stderr).unwrap(), &["line 2", "`late`"]);
}

#[test]
fn json_passthrough_values_are_exact() {
    let directory = TestDirectory::new();
    let lines = [
        r#"{"id": 9007199254740993, "key_id": 18446744073709551615, "zip": "120", "v": [1, 2], "meta": null}"#,
        r#"{"id": -1, "key_id": 1, "zip": "a\"\u00e9\n", "v": [3, 5], "ok": true, "tags": ["a", {"b": 1}]}"#,
        r#"{"v": [4, 1], "meta": {"box": [[1, 9007199254740993], [3]], "zip": ""}, "ok": false}"#,
    ];
    directory.write_file("in.jsonl", lines.join("\n"));
    directory.run_command("embed in.jsonl -o out.parquet --features v");
    let output = directory.read_parquet("out.parquet");
    let passthrough = ["id", "key_id", "zip", "ok", "tags", "meta.box", "meta.zip"];
    assert_eq!(get_column_names(&output)[..7], passthrough);
    let ids: Vec<_> = output["id"].as_primitive::<Int64Type>().iter().collect();
    assert_eq!(ids, [Some(9_007_199_254_740_993), Some(-1), None]);
    let flags: Vec<_> = output["ok"].as_boolean().iter().collect();
    assert_eq!(flags, [None, Some(true), Some(false)]);
    let texts: Vec<_> = output["meta.zip"].as_string::<i32>().iter().collect();
    assert_eq!(texts, [None, None, Some("")]);
    let format_cell = |name, row| array_value_to_string(&output[name], row).unwrap();
    assert_eq!(format_cell("key_id", 0), "18446744073709551615");
    assert_eq!(format_cell("zip", 1), "a\"é\n");
    assert_eq!(format_cell("tags", 1), r#"["a", {"b": 1}]"#);
    assert_eq!(format_cell("meta.box", 2), "[[1, 9007199254740993], [3]]");
}

#[test]
fn json_key_that_first_appears_in_a_later_block_is_kept() {
    let directory = TestDirectory::new();
    let padding = "p".repeat(500);
    let rows: String =
        (0..3000).map(|row| format!("{{\"text\": \"{padding}\", \"x\": {row}}}\n")).collect();
    directory.write_file("in.jsonl", format!("{rows}{{\"late\": \"yes\", \"x\": 0.5}}\n"));
    directory.run_command("embed in.jsonl -o out.parquet -d 1 --method pca");
    assert_eq!(read_strings(&directory, "out.parquet", "late")[2999..], ["", "yes"]);
    assert_eq!(directory.read_features("in.jsonl")[2999..], [2999.0, 0.5]);
}

#[test]
fn words_are_passed_through_as_typed() {
    let directory = TestDirectory::new();
    let words = ["the", "\"a", "007", "NA", "b\"", "at  a@b.c", "\"c\"", "#", "sum"];
    let rows = words.iter().zip(1..).map(|(word, row)| format!("{word} 0.{row} {} 2\n", row % 4));
    let rows: String = rows.collect();
    for count_line in ["", "9 3\n", "1000 3\n"] {
        directory.write_file("in.vec", format!("{count_line}{rows}"));
        let log = directory.run_command("embed in.vec -o out.parquet --method pca");
        assert_eq!(read_strings(&directory, "out.parquet", "column_0"), words);
        assert_eq!(log.contains("declares 1000 rows"), count_line == "1000 3\n");
    }
}

#[test]
fn phylip_matrix_is_read_as_a_square_table() {
    let directory = TestDirectory::new();
    let expected = [0, 3, 5, 4, 3, 0, 4, 5, 5, 4, 0, 3, 4, 5, 3, 0].map(f64::from);
    let matrices = [
        ("4\na\t0\t3\t5\t4\nb\t3\t0\t4\t5\nc\t5\t4\t0\t3\nname\t4\t5\t3\t0\n", "a"),
        ("   4\r\na 0.0 3\r\n 5 4\r\nb 3 0\r\n 4 5\r\nc 5 4\r\n 0 3\r\nd 4 5\r\n 3 0\r\n", "a"),
        ("4\na\nb 3\nc 5 4\nd 4 5\n  3\n", "a"),
        ("4\n007\n2 3\n3 5 4\n4 4 5 3\n", "007"),
        ("4\na 0\nb 3 0\nc 5 4 0\nd 4 5 3 0\n", "a"),
        ("4\nSquir Monk\nSample 2   3\nc          5 4\nd          4 5 3\n", "Squir Monk"),
        ("4\nSample 1  \nSample 2   3\nSample 3   5 4\nSample 4   4 5 3\n", "Sample 1"),
        ("4\nPond 0    \nPond 1     3\nPond 2     5 4\nPond 3     4 5 3\n", "Pond 0"),
        ("4\nPond 0     0\nPond 1     3 0\nPond 2     5 4 0\nPond 3     4 5 3 0\n", "Pond 0"),
    ];
    for (text, first_label) in matrices {
        directory.write_file("in.dist", text);
        directory.run_command("embed in.dist -o out.parquet --metric precomputed --keep *");
        let output = directory.read_parquet("out.parquet");
        let names = get_column_names(&output);
        assert_eq!(get_column_values(&output, &names[1..5]), expected, "{text}");
        assert_eq!(read_strings(&directory, "out.parquet", names[0])[0], first_label);
    }
}

#[test]
fn lower_triangle_without_trailing_delimiters_equals_the_square_matrix() {
    let directory = TestDirectory::new();
    let embed_matrix = |text: &str| {
        directory.write_file("in.csv", text);
        directory.assert_exit_code(0, "embed in.csv -o - --format csv --metric precomputed").0
    };
    let expected = embed_matrix(",a,b,c,d\na,0,3,5,4\nb,3,0,4,5\nc,5,4,0,3\nd,4,5,3,0\n");
    for text in [
        ",a,b,c,d\na,0\nb,3,0\nc,5,4,0\nd,4,5,3,0\n",
        "\ta\tb\tc\td\na\nb\t3\nc\t5\t4\nd\t4\t5\t3\n",
    ] {
        assert_eq!(embed_matrix(text), expected, "{text}");
    }
}

#[test]
fn first_cell_that_resembles_a_log_prefix_stays_text() {
    let directory = TestDirectory::new();
    let cases = [
        ("", ["user:1", "user:2", "user:3"]),
        ("", ["Mon 12:30", "Mon 13:30", "Mon 14:30"]),
        ("", ["12:00:00 -0500", "12:00:01 -0500", "12:00:02 -0500"]),
        ("", ["2024-01-01 12:00:07.5", "2024-01-01 12:00:08.5", "2024-01-01 12:00:09.5"]),
        ("run,x,y,z\n", ["lr:0.1", "lr:0.01", "lr:0.5"]),
    ];
    for (header, [a, b, c]) in cases {
        directory.write_file("in", format!("{header}{a},0.5,-2,1\n{b},3.25,4,0\n{c},5,6,-7.5\n"));
        assert_eq!(directory.read_features("in"), VALUES, "{a}");
    }
}

#[test]
fn malformed_files_are_rejected_with_their_line() {
    let directory = TestDirectory::new();
    let sparse: String = (0..2000).map(|row| format!("{{\"k{row}\": 1}}\n")).collect();
    let deep = format!("{}1{}\n", "{\"a\":".repeat(500), "}".repeat(500));
    let cases: [(&str, &[&str]); _] = [
        ("{\"x\": 1}\n{\"x\": 2", &["line 2", "not a JSON object"]),
        ("{\"x\": 1}\n{\"x\": 2}{\"x\": 3}\n", &["line 2", "end of the line"]),
        ("{\"x\": 1, \"x\": 2}\n", &["line 1", "`x` twice"]),
        ("{\"x\": 1}\n{\"x\": NaN}\n", &["line 2", "missing"]),
        ("{\"v\": [1, 2]}\n{\"v\": [1, NaN]}\n", &["line 2", "missing"]),
        ("{\"x\": 1, \"y\": 2}\n{\"x\": 2}\n", &["line 2", "`y`", "missing"]),
        ("[\n {\"x\": 1},\n {\"x\": 2}\n]\n", &["one JSON document"]),
        ("// export\n{\"x\": 1}\n{\"x\": 2}\n", &["line 2", "--skip-rows"]),
        (&sparse, &["2000 distinct keys"]),
        (&deep, &["line 1", "128 deep"]),
        ("3 2\na 1 2\nb 3 4 5\nc 6 7\n", &["line 3", "4 cells"]),
        ("x:1,y:2\nx:3,y:4\nreset\nx:5,y:7\n", &["line 3", "name:value"]),
        ("$IMU,0.1,0.2*4A\n$IMU,0.3,5*07\n", &["line 1", "\"0.2*4A\"", "checksum"]),
        ("x:0.1,y:0.2*4A\nx:0.3,y:0.5*07\n", &["line 1", "\"0.2*4A\"", "checksum"]),
        ("0.1,0.2,0.3 g\n0.3,0.5,0.1 g\n", &["line 1", "\"0.3 g\"", "unit"]),
        ("name,x,y\n,-,-\na,1,2\nb,3,5\n", &["line 2", "row of units"]),
        ("3\na 0 1 2\nb 1 0\nc 2 1 0\n", &["line 3", "2 distances instead of 3"]),
        ("99999999999\na\nb 1\nc 2 1\n", &["99999999999 rows, but 3 follow"]),
    ];
    for (text, words) in cases {
        directory.write_file("in.txt", text);
        directory.assert_failure(1, "embed in.txt -o out.csv", words);
    }
    let compressed = zstd::encode_all(FILES[0].as_bytes(), 1).unwrap();
    directory.write_file("in.zst", &compressed[..compressed.len() - 4]);
    directory.assert_failure(1, "embed in.zst -o out.csv", &["in.zst", "damaged"]);
}
