//! Sparse matrices in `.npz` files, Spark's sparse vectors, and the metrics for counts and sets.

use std::io::Write;
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{Int8Array, Int32Array, ListArray, RecordBatch, StructArray};
use flate2::Compression;
use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::encodings::npy;
use crate::support::*;

const ROW_COUNT: usize = 120;
const WIDTH: usize = 3000;

/// The columns and values of documents along a path, with the columns in descending order.
fn generate_documents() -> Vec<Vec<(i32, f64)>> {
    let generate_row = |row: usize| {
        let weigh = |word: usize| 1.0 + ((word * word + 3 * row) % 17) as f64 / 16.0;
        (row..row + 12).rev().map(|word| (20 * word as i32, weigh(word))).collect()
    };
    (0..ROW_COUNT).map(generate_row).collect()
}

fn encode_integers(values: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let bytes: Vec<_> = values.into_iter().flat_map(|x| (x as i32).to_le_bytes()).collect();
    npy("<i4", "False", &format!("({},)", bytes.len() / 4), &bytes)
}

/// The arrays that `scipy.sparse.save_npz` writes for `rows`.
fn list_arrays(
    format: &str,
    rows: &[Vec<(i32, f64)>],
    width: usize,
) -> Vec<(&'static str, Vec<u8>)> {
    let entries = rows.iter().enumerate();
    let entries =
        entries.flat_map(|(row, cells)| cells.iter().map(move |x| (row, x.0 as usize, x.1)));
    let mut entries: Vec<_> = entries.collect();
    if format != "csr" {
        entries.sort_by_key(|entry| entry.1);
    }
    let row_indices = encode_integers(entries.iter().map(|entry| entry.0));
    let columns = encode_integers(entries.iter().map(|entry| entry.1));
    let row_starts = (0..=rows.len()).map(|row| entries.partition_point(|entry| entry.0 < row));
    let column_starts = (0..=width).map(|column| entries.partition_point(|entry| entry.1 < column));
    let mut arrays = match format {
        "csr" => vec![("indices", columns), ("indptr", encode_integers(row_starts))],
        "csc" => vec![("indices", row_indices), ("indptr", encode_integers(column_starts))],
        _ => vec![("row", row_indices), ("col", columns)],
    };
    let data: Vec<_> = entries.iter().flat_map(|entry| entry.2.to_le_bytes()).collect();
    arrays.push(("data", npy("<f8", "False", &format!("({},)", entries.len()), &data)));
    arrays.push(("format", npy("|S3", "False", "()", format.as_bytes())));
    arrays.push(("shape", encode_integers([rows.len(), width])));
    arrays
}

fn build_archive(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in arrays {
        let name = format!("{name}.npy");
        let file = archive.new_file(&name).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::none()));
        writer.write_all(bytes).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

/// An empty row is null.
fn build_spark_table(rows: &[Vec<(i32, f64)>], width: usize) -> RecordBatch {
    let indices = rows.iter().map(|row| Some(row.iter().map(|entry| Some(entry.0))));
    let values = rows.iter().map(|row| Some(row.iter().map(|entry| Some(entry.1))));
    let (fields, arrays, _) = StructArray::from(build_table([
        ("type", Arc::new(Int8Array::from_value(0, rows.len()))),
        ("size", Arc::new(Int32Array::from_value(width as i32, rows.len()))),
        ("indices", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(indices))),
        ("values", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(values))),
    ]))
    .into_parts();
    let validity = rows.iter().map(|row| !row.is_empty()).collect();
    build_table([("features", Arc::new(StructArray::new(fields, arrays, Some(validity))))])
}

fn embed(directory: &TestDirectory, arguments: &str) -> Vec<f64> {
    directory.run_command(&format!("{arguments} -o out.parquet"));
    get_coordinates(&directory.read_parquet("out.parquet"))
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let max = expected.iter().fold(0.0, |max: f64, x| max.max(x.abs()));
    assert!(actual.len() == expected.len() && max > 0.0);
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3 * max));
}

#[test]
fn every_sparse_format_gives_the_coordinates_of_a_dense_array() {
    let (directory, rows) = (TestDirectory::new(), generate_documents());
    let mut dense = vec![0.0_f64; ROW_COUNT * WIDTH];
    for (cells, entries) in dense.chunks_mut(WIDTH).zip(&rows) {
        entries.iter().for_each(|&(column, value)| cells[column as usize] = value);
    }
    let bytes: Vec<_> = dense.iter().flat_map(|value| value.to_le_bytes()).collect();
    directory.write_file("in.npy", npy("<f8", "False", &format!("({ROW_COUNT}, {WIDTH})"), &bytes));
    directory.write_parquet("spark.parquet", &build_spark_table(&rows, WIDTH));
    // SciPy sums the entries of one cell.
    let mut split_rows = rows.clone();
    split_rows[5].extend([(rows[5][0].0, 2.0), (rows[5][0].0, -2.0)]);
    for format in ["csr", "csc", "coo"] {
        let archive = build_archive(&list_arrays(format, &split_rows, WIDTH));
        directory.write_file(&format!("{format}.npz"), archive);
    }
    for options in ["--metric cosine", "--metric braycurtis --method mds", "--method pca"] {
        let expected =
            embed(&directory, &format!("embed in.npy {options} --save-model dense.isofold"));
        for input in ["csr.npz", "csc.npz", "coo.npz", "spark.parquet"] {
            let arguments = format!("embed {input} {options} --save-model sparse.isofold");
            assert_close(&embed(&directory, &arguments), &expected);
        }
        assert_close(&embed(&directory, "transform sparse.isofold in.npy"), &expected);
        assert_close(&embed(&directory, "transform dense.isofold csr.npz"), &expected);
    }
}

#[test]
fn a_million_sparse_columns_are_sampled_and_streamed_within_a_small_budget() {
    let (directory, rows) = (TestDirectory::new(), generate_documents());
    directory.write_file("in/a.npz", build_archive(&list_arrays("csr", &rows, 1 << 20)));
    directory.write_file("in/b.npz", build_archive(&list_arrays("csr", &rows[..50], 1 << 20)));
    let coordinates = embed(&directory, "embed in --sample 100 --memory 160M");
    assert_eq!(coordinates[..100], coordinates[2 * ROW_COUNT..]);
    directory.run_command("mapper in -o graph.json --sample 100 --memory 512M");
}

#[test]
fn null_and_zero_sparse_vectors_are_named_or_skipped() {
    let (directory, mut rows) = (TestDirectory::new(), generate_documents());
    (rows[3], rows[7]) = (vec![(4, 0.0)], Vec::new());
    directory.write_parquet("in.parquet", &build_spark_table(&rows, WIDTH));
    directory.assert_failure(1, "embed in.parquet -o out.csv", &["row 8", "features"]);
    directory.assert_failure(1, "embed in.parquet -o out.csv --metric cosine", &["row 4", "zeros"]);
    let command = "embed in.parquet -o out.parquet --metric correlation";
    directory.assert_failure(1, command, &["row 4", "constant", "--missing skip"]);
    directory.run_command(&format!("{command} --missing skip"));
    assert_eq!(directory.read_parquet("out.parquet")["dim_0"].null_count(), 2);
}

#[test]
fn sparse_graph_has_unknown_distances_where_it_has_no_entries() {
    let directory = TestDirectory::new();
    let list_neighbors = |row: i32| {
        let neighbors =
            (row - 3..=row + 3).filter(|&other| other != row && (0..50).contains(&other));
        neighbors.map(|other| (other, f64::from((other - row).abs()))).collect()
    };
    let rows: Vec<_> = (0..50).map(list_neighbors).collect();
    directory.write_file("graph.npz", build_archive(&list_arrays("csr", &rows, 50)));
    let command = "embed graph.npz --metric precomputed --neighbors 3";
    let coordinates = embed(&directory, command);
    assert!(((coordinates[0] - coordinates[98]).abs() - 49.0).abs() < 1e-3);
    let command = "embed graph.npz --metric precomputed --method classical-mds -o out.csv";
    directory.assert_failure(1, command, &["graph.npz", "unknown"]);
}

#[test]
fn damaged_archives_are_rejected() {
    let (directory, rows) = (TestDirectory::new(), generate_documents());
    let replacements = [
        ("format", npy("|S3", "False", "()", b"bsr"), "tocsr"),
        ("shape", encode_integers([ROW_COUNT]), "not that of a matrix"),
        ("shape", encode_integers([ROW_COUNT + 1, WIDTH]), "`indptr` does not match"),
        ("shape", encode_integers([ROW_COUNT, 2000]), "indices do not fit"),
        ("indptr", encode_integers((0..=ROW_COUNT).map(|row| row % 9)), "`indptr` decreases"),
        ("indices", encode_integers(0..10), "`indices` is too short"),
    ];
    for (name, bytes, message) in replacements {
        let mut arrays = list_arrays("csr", &rows, WIDTH);
        arrays.iter_mut().find(|array| array.0 == name).unwrap().1 = bytes;
        directory.write_file("in.npz", build_archive(&arrays));
        directory.assert_failure(1, "embed in.npz -o out.csv", &["in.npz", message]);
    }
    let mut archive = build_archive(&list_arrays("csr", &rows, WIDTH));
    let middle = archive.len() / 2;
    archive[middle] ^= 1;
    directory.write_file("in.npz", &archive);
    directory.assert_failure(1, "embed in.npz -o out.csv", &["checksum of `data`"]);
    directory.write_file("in.npz", &archive[..middle]);
    directory.assert_failure(1, "embed in.npz -o out.csv", &["damaged"]);
    directory.write_file("in.npz", build_archive(&[("arr_0", encode_integers(0..9))]));
    directory.assert_failure(1, "embed in.npz -o out.csv", &["save_npz"]);
}

#[test]
fn abundances_need_no_standardization_however_unequal_the_species_are() {
    let directory = TestDirectory::new();
    let rows = (0..60).map(|site| format!("{},{},{}\n", site * site * 9, site % 3, site % 5));
    directory.write_file("sites.csv", format!("oak,elm,ash\n{}", rows.collect::<String>()));
    directory.assert_failure(1, "embed sites.csv -o out.csv", &["oak"]);
    for metric in ["braycurtis", "jaccard", "hamming"] {
        let coordinates =
            embed(&directory, &format!("embed sites.csv --method mds --metric {metric}"));
        assert!(coordinates.iter().all(|value| value.abs() < 1.0));
        directory.run_command(&format!("mapper sites.csv -o graph.json --metric {metric}"));
    }
}

#[test]
fn sparse_model_predicts_scores_and_inverts_but_is_not_exported() {
    let (directory, rows) = (TestDirectory::new(), generate_documents());
    let labels = Int32Array::from_iter_values((0..ROW_COUNT as i32).map(|row| row / 40));
    let vectors = build_spark_table(&rows, WIDTH)["features"].clone();
    let table = build_table([("features", vectors), ("topic", Arc::new(labels))]);
    directory.write_parquet("in.parquet", &table);
    embed(&directory, "embed in.parquet --label topic --save-model model.isofold");
    let expected =
        embed(&directory, "transform model.isofold in.parquet --predict --anomaly --max-drift 0.1");
    let output = directory.read_parquet("out.parquet");
    assert_eq!(
        get_column_values(&output, &["predicted_label"]),
        get_column_values(&output, &["topic"])
    );
    assert!(get_column_values(&output, &["anomaly_score"]).iter().all(|&score| score == 0.0));

    directory.run_command("inverse-transform model.isofold out.parquet -o rows.parquet");
    let reconstructed = directory.read_features("rows.parquet");
    let row = &reconstructed[60 * WIDTH..][..WIDTH];
    assert!(row[20 * 65] > 0.5 && row[20 * 5] == 0.0);
    assert_close(
        &embed(&directory, "transform model.isofold in.parquet --missing impute"),
        &expected,
    );
    directory.assert_failure(2, "export model.isofold --flash 1M -o small.isofold", &["sparse"]);
}
