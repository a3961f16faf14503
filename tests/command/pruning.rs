//! Outputs whose inputs are gone: the check for duplicate rows, `--prune` and `--no-prune`.

use std::fs;

use crate::support::{TestDirectory, assert_contains_all};

const TRANSFORM: &str = "transform roll.isofold in -o out/";

/// Writes `row_count` rows of the roll to each of `names`, without the extension.
fn write_inputs(directory: &TestDirectory, names: &[&str], row_count: usize) {
    let rows = directory.read_parquet("roll.parquet").slice(0, row_count);
    names.iter().for_each(|name| directory.write_parquet(&format!("{name}.parquet"), &rows));
}

fn remove_inputs(directory: &TestDirectory, names: &[&str]) {
    for name in names {
        fs::remove_file(directory.get_path(&format!("{name}.parquet"))).unwrap();
    }
}

/// Transforms two files of `day=1` and one of `day=2`, and then merges the two into `merged`.
fn create_compacted_input(merged: &str) -> TestDirectory {
    let directory = TestDirectory::with_model();
    write_inputs(&directory, &["in/day=1/a", "in/day=1/b", "in/day=2/c"], 10);
    directory.run_command(TRANSFORM);
    remove_inputs(&directory, &["in/day=1/a", "in/day=1/b"]);
    write_inputs(&directory, &[merged], 20);
    directory
}

#[test]
fn compaction_stops_a_run_before_it_changes_any_file() {
    for merged in
        ["in/day=1/ab", "in/day=01/ab", "in/day=1/hour=0/ab", "in/ab", "in/site=x/ab", "in/day=1/a"]
    {
        let directory = create_compacted_input(merged);
        let files = directory.list_files("out");
        for command in [TRANSFORM, "embed in -o out/"] {
            directory.assert_failure(2, command, &["day=1", "same rows", "--prune", "--no-prune"]);
            assert_eq!(directory.list_files("out"), files, "{merged}");
        }
    }
}

#[test]
fn no_prune_keeps_duplicates_and_prune_later_deletes_them() {
    let directory = create_compacted_input("in/day=1/ab");
    assert_contains_all(&directory.run_command(&format!("{TRANSFORM} --no-prune")), &["kept 2"]);
    assert_eq!(directory.list_outputs("out").len(), 4);
    directory.assert_failure(2, TRANSFORM, &["2 output file(s)"]);
    assert_contains_all(&directory.run_command(&format!("{TRANSFORM} --prune")), &["pruned"]);
    assert_eq!(directory.list_outputs("out"), ["day=1/ab.parquet", "day=2/c.parquet"]);
    assert_contains_all(&directory.run_command(TRANSFORM), &["2 file(s) were already"]);
}

#[test]
fn prune_keeps_files_that_another_program_wrote_or_changed() {
    let directory = create_compacted_input("in/day=1/ab");
    let mut bytes = directory.read_bytes("out/day=1/a.parquet");
    bytes[10] ^= 1;
    directory.write_file("out/day=1/a.parquet", bytes);
    directory.write_file("out/day=1/mine.parquet", "mine");
    assert_contains_all(&directory.run_command(&format!("{TRANSFORM} --prune")), &["kept 1"]);
    assert_eq!(directory.list_outputs("out/day=1"), ["a.parquet", "ab.parquet", "mine.parquet"]);
    directory.run_command(TRANSFORM);
}

#[test]
fn outputs_of_inputs_that_still_exist_are_neither_duplicates_nor_pruned() {
    let directory = TestDirectory::with_model();
    write_inputs(&directory, &["in/day=1/a", "in/day=1/b", "in/day=2/c", "other/day=1/d"], 10);
    for flag in ["", "--prune"] {
        for input in ["in/day=1/a.parquet", "in/*/b.*", "in/day=2", "other"] {
            directory.run_command(&format!("transform roll.isofold {input} -o out/ {flag}"));
        }
        assert_eq!(directory.list_outputs("out").len(), 4);
    }
}

#[test]
fn expired_inputs_are_noted_and_prune_removes_their_empty_partition() {
    let directory = TestDirectory::with_model();
    write_inputs(&directory, &["in/day=1/a", "in/day=2/b", "in/day=2/c"], 10);
    directory.run_command(TRANSFORM);
    remove_inputs(&directory, &["in/day=1/a", "in/day=2/b"]);
    write_inputs(&directory, &["in/day=3/d"], 10);
    assert_contains_all(&directory.run_command(TRANSFORM), &["kept 2"]);
    directory.run_command(&format!("{TRANSFORM} --prune"));
    assert_eq!(directory.list_outputs("out"), ["day=2/c.parquet", "day=3/d.parquet"]);
    assert!(!directory.get_path("out/day=1").exists());
}

#[test]
fn prune_follows_inputs_that_were_moved() {
    let directory = TestDirectory::with_model();
    write_inputs(&directory, &["old/a", "old/b"], 10);
    directory.run_command("transform roll.isofold old -o out/");
    fs::rename(directory.get_path("old"), directory.get_path("in")).unwrap();
    directory.run_command(TRANSFORM);
    directory.run_command("transform roll.isofold in/a.parquet -o out/ --prune");
    assert_eq!(directory.list_outputs("out"), ["a.parquet", "b.parquet"]);
}

#[test]
fn failed_run_prunes_nothing() {
    let directory = create_compacted_input("in/day=1/ab");
    let files = directory.list_files("out");
    directory.write_file("in/day=3/bad.csv", "x,y,z\n1,2,\n");
    directory.assert_failure(1, &format!("{TRANSFORM} --prune"), &["bad.csv", "missing"]);
    assert_eq!(directory.list_files("out"), files);
}

#[test]
fn prune_flags_need_an_output_directory() {
    let directory = TestDirectory::with_model();
    for flag in ["--prune", "--no-prune"] {
        let args = format!("transform roll.isofold roll.parquet -o out.csv {flag}");
        directory.assert_failure(2, &args, &["output directory"]);
    }
}

#[test]
fn prune_keeps_outputs_after_the_working_directory_of_their_run_is_deleted() {
    let directory = TestDirectory::with_model();
    write_inputs(&directory, &["in/a", "other/b"], 10);
    let working_directory = directory.get_path("job");
    fs::create_dir(&working_directory).unwrap();
    let mut command = directory.build_command("transform ../roll.isofold ../in -o ../out/");
    assert!(command.current_dir(&working_directory).output().unwrap().status.success());
    fs::remove_dir(working_directory).unwrap();
    directory.run_command("transform roll.isofold other -o out/ --prune");
    assert_eq!(directory.list_outputs("out"), ["a.parquet", "b.parquet"]);
}
