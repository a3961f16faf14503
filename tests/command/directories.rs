//! Hive-partitioned directories as input and output.

use crate::support::*;

/// Splits `roll.parquet` into three partitions under `in/`, one empty, and adds non-data files.
fn create_partitioned_input() -> TestDirectory {
    let directory = TestDirectory::with_model();
    let roll = directory.read_parquet("roll.parquet");
    directory.write_parquet("in/day=1/site=a%2Fb/part-0.parquet", &roll.slice(0, 200));
    directory.write_parquet("in/day=2/site=007/part-0.parquet", &roll.slice(200, 0));
    directory
        .write_parquet("in/day=2/site=__HIVE_DEFAULT_PARTITION__/000000_0", &roll.slice(200, 400));
    for ignored_file in
        ["_SUCCESS", ".part-0.parquet.crc", "_temporary/part-9.parquet", "README.md"]
    {
        directory.write_file(&format!("in/{ignored_file}"), "not data");
    }
    directory
}

#[test]
fn partition_keys_pass_through_and_non_data_files_are_ignored() {
    let directory = create_partitioned_input();
    for input in ["in", "./in/day=*", "in/*/*/*"] {
        directory.run_command(&format!("embed {input} -o out.csv --keep day,site"));
        let text = directory.read_text("out.csv");
        let lines: Vec<_> = text.lines().collect();
        assert_eq!((lines[0], lines.len()), ("day,site,dim_0,dim_1", 601));
        assert!(lines[200].starts_with("1,a/b,") && lines[201].starts_with("2,,"));
    }
}

#[test]
fn partition_key_stored_in_file_is_not_a_feature() {
    let directory = TestDirectory::new();
    directory.write_parquet(
        "in/day=1/part.parquet",
        &build_table([("x", generate_column(0)), ("day", generate_column(1))]),
    );
    assert_contains_all(
        &directory.run_command("embed in -o out.csv"),
        &["features  x\n", "passthrough  day\n"],
    );
}

#[test]
fn output_path_that_overlaps_an_input_is_rejected() {
    let directory = create_partitioned_input();
    let initial_files = directory.list_files("");
    directory.assert_failure(2, "embed in -o in/embedding.parquet", &["among the inputs"]);
    directory.assert_failure(2, "embed in -o in/embeddings/", &["among the inputs"]);
    directory.assert_failure(
        2,
        "embed roll*.parquet -o roll-embedding.parquet",
        &["among the inputs"],
    );
    directory.assert_failure(2, "embed roll.parquet -o in/../roll.parquet", &["is an input"]);
    directory.assert_failure(2, "embed roll.parquet -o ./", &["is an input"]);
    directory.assert_failure(
        2,
        "embed roll.parquet -o out.csv --save-model roll.parquet",
        &["is an input"],
    );
    directory.assert_failure(
        2,
        "transform roll.isofold in -o out.csv --report roll.isofold",
        &["two different"],
    );
    assert_eq!(directory.list_files(""), initial_files);
}

#[test]
fn incremental_output_rewrites_only_missing_or_stale_files_and_matches_full_run() {
    let directory = create_partitioned_input();
    let (transform_args, first_output) =
        ("transform roll.isofold in -o out/", "out/day=1/site=a%2Fb/part-0.parquet");
    assert_contains_all(&directory.run_command(transform_args), &["600 rows"]);
    assert_eq!(
        get_column_names(&directory.read_parquet(first_output)),
        ["target_u", "target_v", "dim_0", "dim_1"]
    );
    assert_eq!(
        get_coordinates(&directory.read_parquet(first_output)),
        get_coordinates(&directory.read_parquet("embedding.parquet"))[..400]
    );
    assert_contains_all(
        &directory.run_command(transform_args),
        &[" 0 rows", "3 file(s) were already"],
    );

    let roll = directory.read_parquet("roll.parquet");
    directory.write_parquet("in/day=0/site=c/part-0.parquet", &roll.slice(0, 10));
    assert_contains_all(&directory.run_command(transform_args), &[" 10 rows"]);
    directory.write_parquet("in/day=0/site=c/part-0.parquet", &roll.slice(0, 20));
    assert_contains_all(&directory.run_command(transform_args), &[" 20 rows"]);
    directory.write_file(first_output, "truncated");
    assert_contains_all(&directory.run_command(transform_args), &[" 200 rows"]);
    assert_contains_all(
        &directory.run_command(&format!("{transform_args} --distance")),
        &["620 rows"],
    );
    assert_contains_all(&directory.run_command(transform_args), &["620 rows"]);

    directory.run_command("transform roll.isofold in -o expected/");
    assert_eq!(directory.list_outputs("out"), directory.list_outputs("expected"));
    for file in directory.list_outputs("out") {
        assert!(
            directory.read_bytes(&format!("out/{file}"))
                == directory.read_bytes(&format!("expected/{file}")),
            "{file}"
        );
    }

    std::fs::remove_dir_all(directory.get_path("in/day=1")).unwrap();
    assert_contains_all(&directory.run_command(transform_args), &["that this run lacks", "day=1"]);
    assert!(directory.get_path(first_output).exists());
}

#[test]
fn inputs_with_colliding_output_paths_are_rejected() {
    let directory = TestDirectory::with_model();
    for name in ["a/x.parquet", "b/x.parquet"] {
        directory.write_parquet(name, &directory.read_parquet("roll.parquet"));
    }
    directory.assert_failure(2, "transform roll.isofold a b -o out/", &["would both be written"]);
    directory.run_command("transform roll.isofold ?/x.parquet -o out/ --format csv");
    let mut files = directory.list_files("out");
    files.retain(|file| !directory.read_bytes(&format!("out/{file}")).is_empty());
    assert_eq!(files, ["a/x.csv", "b/x.csv"]);
}

#[test]
fn underscore_directory_with_data_files_is_noted_once() {
    let directory = TestDirectory::new();
    for name in ["new/a", "_old/a", "_old/b", "_temporary/a"] {
        directory.write_parquet(
            &format!("in/{name}.parquet"),
            &build_table([("x", generate_column(0)), ("y", generate_column(1))]),
        );
    }
    directory.write_file("in/_docs/README.md", "not data");
    for input in ["in", "in/*", "in/*/*.parquet"] {
        let stderr = directory.run_command(&format!("embed {input} -o out.csv"));
        assert_contains_all(&stderr, &["_old: skipped"]);
        assert_eq!(stderr.matches("starts with `_`").count(), 1, "{stderr}");
    }
}

#[test]
fn failed_run_removes_only_the_directories_that_it_created() {
    let directory = create_partitioned_input();
    std::fs::create_dir(directory.get_path("existing")).unwrap();
    for output in ["existing/", "existing/new/out/"] {
        let args = format!("embed in -o {output} --plot plot.html --tooltip absent");
        directory.assert_failure(2, &args, &["`absent`"]);
        assert_eq!(directory.get_path("existing").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn tooltip_error_names_the_output_and_suggests_keep() {
    let directory = create_partitioned_input();
    for output in ["out.csv", "out/"] {
        let args = format!("embed in -o {output} --plot plot.html --tooltip x");
        directory.assert_failure(2, &args, &[&format!("error: {output}: "), "--keep"]);
    }
}

#[test]
fn output_of_another_input_is_replaced_only_after_that_input_is_gone() {
    let directory = TestDirectory::with_model();
    let roll = directory.read_parquet("roll.parquet");
    directory.write_parquet("first/part.parquet", &roll.slice(0, 10));
    directory.write_parquet("second/part.parquet", &roll.slice(10, 20));
    directory.run_command("transform roll.isofold first -o out/");
    let files = directory.list_files("out");
    for flag in ["", "--format csv", "--prune"] {
        let args = format!("transform roll.isofold second -o out/ {flag}");
        directory.assert_failure(2, &args, &["first", "second", "another output directory"]);
        assert_eq!(directory.list_files("out"), files);
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("first", directory.get_path("link")).unwrap();
        directory.run_command("transform roll.isofold link -o out/");
    }
    std::fs::remove_dir_all(directory.get_path("first")).unwrap();
    directory.run_command("transform roll.isofold second -o out/");
    assert_eq!(directory.read_parquet("out/part.parquet").num_rows(), 20);
}

#[test]
fn unrecorded_file_and_delta_table_are_rejected_as_outputs() {
    let directory = TestDirectory::with_model();
    for (name, substring) in
        [("roll.parquet", "roll.parquet exists"), ("_delta_log/0.json", "is a Delta table")]
    {
        directory.write_file(&format!("out/{name}"), "original");
        directory.assert_failure(2, "transform roll.isofold roll.parquet -o out/", &[substring]);
        assert_eq!(directory.list_files("out"), [name]);
        assert_eq!(directory.read_text(&format!("out/{name}")), "original");
        std::fs::remove_dir_all(directory.get_path("out")).unwrap();
    }
}

#[test]
fn run_resumes_after_a_kill_between_a_file_and_its_marker() {
    let directory = TestDirectory::with_model();
    let args = "transform roll.isofold roll.parquet -o out/";
    directory.run_command(args);
    let names = directory.list_files("out/.isofold");
    let marker = names.iter().find(|name| name.starts_with("roll.parquet")).unwrap();
    std::fs::remove_file(directory.get_path(&format!("out/.isofold/{marker}"))).unwrap();
    assert_contains_all(&directory.run_command(args), &["600 rows"]);
}
