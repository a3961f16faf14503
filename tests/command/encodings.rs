//! The same numbers, however a binary file stores them.

use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    ArrayRef, FixedSizeListArray, Float64Array, Int8Array, Int32Array, ListArray, RecordBatch,
    StructArray,
};
use arrow_cast::cast;
use arrow_schema::DataType::{self, *};
use arrow_schema::Field;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};

use crate::support::*;

fn generate_values(values: usize) -> Vec<f64> {
    (0..values).map(|index| (index * 7 % 101) as f64).collect()
}

fn group_into_lists(items: ArrayRef, list_length: i32) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Arc::new(FixedSizeListArray::new(item, list_length, items, None))
}

#[test]
fn every_numeric_type_and_layout_gives_the_same_features() {
    let (directory, expected) = (TestDirectory::new(), generate_values(600));
    let flat: ArrayRef = Arc::new(Float64Array::from(expected.clone()));
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    for data_type in
        integers.into_iter().chain([Float16, Float32, Float64, Decimal128(7, 2), Decimal256(50, 3)])
    {
        let scalars = cast(&flat, &data_type).unwrap();
        let vectors = group_into_lists(scalars.clone(), 12);
        let list = cast(&vectors, &DataType::new_list(data_type.clone(), false)).unwrap();
        let large = cast(&vectors, &DataType::new_large_list(data_type.clone(), true)).unwrap();
        for column in [
            group_into_lists(group_into_lists(scalars.clone(), 3), 4),
            group_into_lists(scalars.clone(), 1),
            scalars,
            vectors,
            list,
            large,
        ] {
            let layout = column.data_type().to_string();
            directory.write_parquet("in.parquet", &build_table([("v", column)]));
            assert!(directory.read_features("in.parquet") == expected, "{layout}");
        }
    }
}

#[test]
fn every_codec_encoding_and_page_version_gives_the_same_features() {
    let (directory, expected) = (TestDirectory::new(), generate_values(3000));
    let vectors =
        group_into_lists(cast(&Float64Array::from(expected.clone()), &Int32).unwrap(), 30);
    let codecs = ["uncompressed", "snappy", "gzip(1)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)"];
    let encodings = [
        None,
        Some(Encoding::PLAIN),
        Some(Encoding::DELTA_BINARY_PACKED),
        Some(Encoding::BYTE_STREAM_SPLIT),
    ];
    for (codec, encoding) in
        codecs.iter().flat_map(|codec| encodings.map(|encoding| (codec, encoding)))
    {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            let properties = WriterProperties::builder()
                .set_writer_version(version)
                .set_compression(codec.parse::<Compression>().unwrap())
                .set_dictionary_enabled(encoding.is_none())
                .set_encoding(encoding.unwrap_or(Encoding::PLAIN))
                .set_max_row_group_row_count(Some(37))
                .set_write_batch_size(50)
                .set_data_page_row_count_limit(5);
            directory.write_parquet_with(
                "in.parquet",
                &build_table([("v", vectors.clone())]),
                properties.build(),
            );
            assert!(
                directory.read_features("in.parquet") == expected,
                "{codec} {encoding:?} {version:?}"
            );
        }
    }
}

#[test]
fn a_table_too_wide_for_the_budget_is_read_in_stripes_with_the_same_result() {
    let directory = TestDirectory::new();
    let column = |seed: usize| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values(
            (0..9000).map(|row| ((row * (seed + 1)) as f64).sin()),
        ))
    };
    let wide = RecordBatch::try_from_iter((0..300).map(|seed| (format!("c{seed}"), column(seed))));
    directory.write_parquet("in.parquet", &wide.unwrap());
    directory.run_command("embed in.parquet -o roomy.csv --sample 20 --save-model model");
    directory.run_command("transform model in.parquet -o tight.csv --memory 72MiB");
    assert!(directory.read_bytes("roomy.csv") == directory.read_bytes("tight.csv"));
}

/// The count of values is right for the whole row group, so only its levels show the error.
#[test]
fn ragged_rows_that_cancel_out_are_found_deep_in_a_file() {
    let directory = TestDirectory::new();
    let length = |row| match row {
        9000 => 65,
        9001 => 63,
        _ => 64,
    };
    let rows = (0..10_000).map(|row| Some(vec![Some(f64::from(row)); length(row)]));
    directory.write_parquet(
        "in.parquet",
        &build_table([("v", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows)))]),
    );
    directory.assert_failure(
        1,
        "embed in.parquet -o out.csv",
        &["row 9001", "65 numbers instead of 64"],
    );
}

#[test]
fn spark_vectors_are_dense_or_sparse_row_by_row() {
    let directory = TestDirectory::new();
    let spark = |index| {
        let indices = [None, Some(vec![Some(index)]), Some(vec![])];
        let values = [vec![Some(1.0), Some(2.0), Some(3.0)], vec![Some(5.0)], vec![]].map(Some);
        let fields = build_table([
            ("type", Arc::new(Int8Array::from(vec![1, 0, 0]))),
            ("size", Arc::new(Int32Array::from(vec![None, Some(3), Some(3)]))),
            ("indices", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(indices))),
            ("values", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(values))),
        ]);
        build_table([("features", Arc::new(StructArray::from(fields)))])
    };
    directory.write_parquet("in.parquet", &spark(1));
    assert_eq!(
        directory.read_features("in.parquet"),
        [1.0, 2.0, 3.0, 0.0, 5.0, 0.0, 0.0, 0.0, 0.0]
    );
    directory.write_parquet("in.parquet", &spark(3));
    directory.assert_failure(1, "embed in.parquet -o out.csv", &["row 2", "sparse"]);
}

pub fn npy(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order':{fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn numpy_arrays_of_any_order_and_shape_give_the_same_features() {
    let directory = TestDirectory::new();
    let expected: Vec<_> = (0..12).map(f64::from).collect();
    let little: Vec<_> = expected.iter().flat_map(|value| value.to_le_bytes()).collect();
    let big: Vec<_> = (0..12_i16).flat_map(i16::to_be_bytes).collect();
    for array in [
        npy("<f8", "False", "(4, 3)", &little),
        npy(">i2", "False", "(12,)", &big),
        npy("|u1", "True", "(2, 2, 3)", &[0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11]),
    ] {
        directory.write_file("in.npy", array);
        assert_eq!(directory.read_features("in.npy"), expected);
    }
    directory.write_file("in.npy", npy("<f8", "False", "(5, 3)", &little));
    directory.assert_failure(1, "embed in.npy -o out.csv", &["in.npy", "too short"]);
    directory.write_file("in.npy", npy("<f8", "False", "(4, 3)", &little).repeat(2));
    directory.assert_failure(1, "embed in.npy -o out.csv", &["in.npy", "trailing bytes"]);
    directory.write_file("in.npy", npy("|O", "False", "(4, 3)", &little));
    directory.assert_failure(1, "embed in.npy -o out.csv", &["objects"]);
}
