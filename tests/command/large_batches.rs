//! Files whose row groups and record batches span many pages and batches, which threads share.

use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float32Array, Int32Array, ListArray, RecordBatch, StringArray,
};
use arrow_cast::cast;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_schema::DataType;
use isofold_batch::{Job, Options, Source};
use isofold_engine::Metric;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::support::*;

const ROW_COUNT: usize = 30_000;
const FEATURE_COUNT: usize = 40;

/// Returns a float with a random mantissa, which does not compress.
fn generate_value(row: usize, column: usize) -> f32 {
    let hash = ((row * FEATURE_COUNT + column) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (hash >> 32) as i32 as f32 / 1e9
}

/// Returns the same cells as one list column and as scalar columns.
fn build_layouts(
    row_count: usize,
    get_cell: impl Fn(usize, usize) -> Option<f32> + Copy,
) -> [RecordBatch; 2] {
    let rows = (0..row_count).map(|row| Some((0..FEATURE_COUNT).map(move |x| get_cell(row, x))));
    let lists = ListArray::from_iter_primitive::<Float32Type, _, _>(rows);
    let columns = (0..FEATURE_COUNT).map(|column| {
        let cells = Float32Array::from_iter((0..row_count).map(|row| get_cell(row, column)));
        (format!("c{column}"), Arc::new(cells) as ArrayRef)
    });
    [build_table([("v", Arc::new(lists))]), RecordBatch::try_from_iter(columns).unwrap()]
}

fn write_parquet(directory: &TestDirectory, table: &RecordBatch, codec: &str) {
    let codec = codec.parse::<Compression>().unwrap();
    let properties = WriterProperties::builder().set_compression(codec).build();
    directory.write_parquet_with("in.parquet", table, properties);
}

fn encode_arrow(table: &RecordBatch, codec: Option<CompressionType>) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &table.schema(), options).unwrap();
    let half = table.num_rows() / 2;
    for start in [0, half] {
        writer.write(&table.slice(start, half)).unwrap();
    }
    writer.into_inner().unwrap()
}

#[track_caller]
fn assert_features(directory: &TestDirectory, name: &str, get_cell: fn(usize, usize) -> f32) {
    let get_row = |row| (0..FEATURE_COUNT).map(move |column| f64::from(get_cell(row, column)));
    let expected: Vec<_> = (0..ROW_COUNT).flat_map(get_row).collect();
    for thread_count in [1, 2, 7] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        assert!(pool.install(|| directory.read_features(name)) == expected, "{thread_count}");
    }
}

/// The list outgrows its dictionary, and each scalar column's dictionary spans two Snappy blocks.
#[test]
fn distinct_floats_are_read_on_any_number_of_threads() {
    let directory = TestDirectory::new();
    for table in build_layouts(ROW_COUNT, |row, column| Some(generate_value(row, column))) {
        for codec in ["uncompressed", "snappy", "zstd(1)", "lz4_raw"] {
            write_parquet(&directory, &table, codec);
            assert_features(&directory, "in.parquet", generate_value);
        }
        for codec in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
            directory.write_file("in.arrow", encode_arrow(&table, codec));
            assert_features(&directory, "in.arrow", generate_value);
        }
    }
}

#[test]
fn pixels_with_runs_of_zeros_are_read_on_any_number_of_threads() {
    let directory = TestDirectory::new();
    let get_pixel: fn(usize, usize) -> f32 = |row, column| match column {
        0..20 => 0.0,
        _ => f32::from((generate_value(row, column) * 200.0) as u8),
    };
    let [lists, _] = build_layouts(ROW_COUNT, |row, column| Some(get_pixel(row, column)));
    let lists = cast(&lists["v"], &DataType::new_list(DataType::UInt8, true)).unwrap();
    write_parquet(&directory, &build_table([("v", lists)]), "zstd(1)");
    assert_features(&directory, "in.parquet", get_pixel);
}

#[test]
fn a_late_null_is_reported_or_skipped_whatever_the_threads_and_the_budget() {
    let directory = TestDirectory::new();
    let get_cell =
        |row, column| ((row, column) != (27_000, 21)).then(|| generate_value(row, column));
    let mut outputs = Vec::new();
    for table in build_layouts(ROW_COUNT, get_cell) {
        write_parquet(&directory, &table, "snappy");
        for options in ["--threads 1", "--threads 7", "--threads 7 --memory 100MiB"] {
            let command = format!("embed in.parquet -o out.csv --sample 20 {options}");
            directory.assert_failure(1, &command, &["row 27001", "21"]);
            directory.run_command(&format!("{command} --missing skip"));
            outputs.push(directory.read_bytes("out.csv"));
        }
    }
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
fn an_arrow_file_passes_dictionaries_through_and_reports_its_batch_size() {
    let directory = TestDirectory::new();
    let [lists, _] = build_layouts(1000, |row, column| Some(generate_value(row, column)));
    let keys = Int32Array::from_iter_values((0..1000).map(|row| row % 2));
    let kinds = DictionaryArray::new(keys, Arc::new(StringArray::from(vec!["even", "odd"])));
    let table = build_table([("kind", Arc::new(kinds)), ("v", lists["v"].clone())]);
    directory.write_file("in.arrow", encode_arrow(&table, Some(CompressionType::ZSTD)));
    directory.run_command("embed in.arrow -o out.csv --sample 20");
    assert!(directory.read_text("out.csv").lines().last().unwrap().starts_with("odd,"));

    // 80 MB of zeros take a few kilobytes, so only their decoded size exceeds the budget.
    let zeros = build_table([("x", Arc::new(Float32Array::from(vec![0.0; 20_000_000])))]);
    directory.write_file("zeros.arrow", encode_arrow(&zeros, Some(CompressionType::ZSTD)));
    directory.assert_failure(2, "embed zeros.arrow -o out.csv --memory 100MiB", &["--memory"]);
}

#[test]
fn no_damaged_byte_of_a_page_or_a_record_batch_causes_a_panic() {
    let directory = TestDirectory::new();
    let [lists, scalars] = build_layouts(4, |row, column| Some(((row * column) % 5) as f32));
    let mut files =
        vec![encode_arrow(&lists, None), encode_arrow(&lists, Some(CompressionType::ZSTD))];
    for table in [lists, scalars.project(&[1, 2]).unwrap()] {
        for codec in ["uncompressed", "snappy", "zstd(1)"] {
            write_parquet(&directory, &table, codec);
            files.push(directory.read_bytes("in.parquet"));
        }
    }
    for bytes in files {
        for (index, mask) in (0..bytes.len()).flat_map(|index| [(index, 0x02), (index, 0xff)]) {
            let mut damaged = bytes.clone();
            damaged[index] ^= mask;
            directory.write_file("damaged", damaged);
            let Ok(source) = Source::open(&[directory.get_path("damaged")]) else { continue };
            let Ok(job) = Job::new(&source, &Options::default()) else { continue };
            let _ = job.scan(Metric::Euclidean, |_| Ok(()));
        }
    }
}

/// Stripes start inside pages and at their boundaries. One column has a null.
#[test]
fn stripes_of_small_pages_give_the_same_output() {
    let directory = TestDirectory::new();
    let columns = (0..300).map(|column| {
        let get_cell = |row| ((row, column) != (12_000, 7)).then(|| generate_value(row, column));
        let cells = Float32Array::from_iter((0..20_000).map(get_cell));
        (format!("c{column}"), Arc::new(cells) as ArrayRef)
    });
    let table = RecordBatch::try_from_iter(columns).unwrap();
    for (page_rows, has_dictionary) in [(100, true), (873, false), (20_000, true)] {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(has_dictionary)
            .set_write_batch_size(page_rows)
            .set_data_page_row_count_limit(page_rows);
        directory.write_parquet_with("in.parquet", &table, properties.build());
        directory
            .run_command("embed in.parquet -o a.csv --sample 20 --missing skip --save-model m");
        directory.run_command("transform m in.parquet -o b.csv --missing skip --memory 72MiB");
        assert!(directory.read_bytes("a.csv") == directory.read_bytes("b.csv"), "{page_rows}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn compressed_record_batches_stay_within_the_budget_on_many_threads() {
    let directory = TestDirectory::new();
    let [lists, _] = build_layouts(80_000, |row, column| Some((row % 997 + column) as f32));
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD));
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &lists.schema(), options.unwrap()).unwrap();
    (0..20).for_each(|_| writer.write(&lists).unwrap());
    directory.write_file("in.arrow", writer.into_inner().unwrap());
    let args = "embed in.arrow -o out.parquet --method pca --memory 160MiB --threads 16 --quiet";
    let mut child = directory.build_command(args).spawn().unwrap();
    // `getrusage` would count this process's pages too, which a child inherits until `exec`.
    let read_peak_kib = |process_id: u32| {
        let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let mut peak_kib = 0;
    while child.try_wait().unwrap().is_none() {
        peak_kib = read_peak_kib(child.id()).unwrap_or(peak_kib);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
    assert!((1..160 << 10).contains(&peak_kib), "{peak_kib} KiB");
}
