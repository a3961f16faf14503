//! Columns that only some files have.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array};

use crate::support::{TestDirectory, assert_contains_all, build_table, generate_column};

/// Writes 40 rows of the roll's features, and `extra` as the column `tag`.
fn write_input(directory: &TestDirectory, name: &str, extra: Option<ArrayRef>) {
    let [x, y, z] = [0, 1, 2].map(generate_column);
    let table = match extra {
        Some(tags) => build_table([("tag", tags), ("x", x), ("y", y), ("z", z)]),
        None => build_table([("x", x), ("y", y), ("z", z)]),
    };
    directory.write_parquet(name, &table);
}

#[test]
fn passthrough_column_is_null_in_the_files_that_lack_it() {
    let directory = TestDirectory::with_model();
    let large_id = i64::MAX - 1;
    write_input(&directory, "in/a.parquet", None);
    write_input(&directory, "in/b.parquet", Some(Arc::new(Int64Array::from_value(large_id, 40))));
    write_input(&directory, "in/c.parquet", Some(Arc::new(Float64Array::from_value(2.0, 40))));
    write_input(&directory, "in/d.parquet", None);
    directory.run_command("transform roll.isofold in -o out.parquet");
    let tags: Vec<_> =
        directory.read_parquet("out.parquet")["tag"].as_primitive::<Int64Type>().iter().collect();
    assert_eq!(tags, [None, Some(large_id), Some(2), None].map(|tag| [tag; 40]).concat());

    directory.write_file("a.csv", "x,y,z\n1,2,3\n");
    directory.write_file("b.csv", "x,note,y,z\n1,new,2,3\n");
    let output = directory.assert_exit_code(0, "transform roll.isofold a.csv b.csv -o -").0;
    let notes: Vec<_> = output.lines().filter_map(|line| line.split(',').next()).collect();
    assert_eq!(notes, ["note", "", "new"]);
}

#[test]
fn new_passthrough_column_or_partition_key_leaves_old_outputs_up_to_date() {
    let directory = TestDirectory::with_model();
    write_input(&directory, "in/b.parquet", None);
    directory.run_command("transform roll.isofold in -o out/");
    write_input(&directory, "in/a=1/a.parquet", Some(generate_column(3)));
    let stderr = directory.run_command("transform roll.isofold in -o out/");
    assert_contains_all(&stderr, &[" 40 rows", "1 file(s) were already"]);
}

#[test]
fn feature_that_a_file_lacks_is_an_error_even_with_missing_skip() {
    let directory = TestDirectory::with_model();
    write_input(&directory, "in/a.parquet", None);
    let table = build_table([("x", generate_column(0)), ("y", generate_column(1))]);
    directory.write_parquet("in/b.parquet", &table);
    let args = "transform roll.isofold in -o out.csv --missing skip";
    directory.assert_failure(1, args, &["`z`", "but not in", "b.parquet"]);
}

#[test]
fn column_that_another_file_has_as_a_partition_key_is_not_nulled() {
    let directory = TestDirectory::with_model();
    write_input(&directory, "in/a.parquet", Some(generate_column(3)));
    write_input(&directory, "in/tag=1/b.parquet", None);
    directory.assert_failure(1, "transform roll.isofold in -o out.csv", &["`tag`", "but not in"]);
}
