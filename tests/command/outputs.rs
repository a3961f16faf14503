//! Output paths, atomic commits and formula escaping.

use crate::support::{TestDirectory, assert_contains_all};

fn create_input(header: &str, cells: &[&str]) -> TestDirectory {
    let directory = TestDirectory::new();
    let rows =
        (0..40).map(|row| format!("{},{row}.5,{}.5\n", cells[row % cells.len()], row * row % 17));
    directory.write_file("in/a.csv", format!("{header},x,y\n{}", rows.collect::<String>()));
    directory
}

#[test]
fn formulas_are_escaped_and_counted_in_text_files_only() {
    let cells = ["=1+1", "+SUM(A1)", "@SUM(A1)", "@name", "-x", "+4915", "=", "text"];
    let directory = create_input("=A1", &cells);
    directory.run_command("embed in -o out.csv --report report.json");
    for (index, line) in directory.read_text("out.csv").lines().skip(1).take(8).enumerate() {
        let prefix = if index < 3 { "'" } else { "" };
        assert!(line.starts_with(&format!("{prefix}{},", cells[index])), "{line}");
    }
    assert_eq!(directory.read_json("report.json")["escaped_formulas"], 16);
    directory.run_command("embed in -o out.csv --no-escape-formulas");
    assert!(!directory.read_text("out.csv").contains('\''));
    assert!(!directory.assert_exit_code(0, "embed in -o -").0.contains('\''));
}

#[test]
fn urls_and_aliases_of_inputs_are_rejected() {
    let directory = create_input("name", &["a"]);
    directory.assert_failure(2, "embed in -o absent/../in/", &["is an input"]);
    for args in [
        "-o hdfs://b/x/",
        "-o hdfs://b/x",
        "-o o.csv --save-model hdfs://b/m",
        "-o o.csv --report hdfs://b/r",
    ] {
        directory.assert_failure(2, &format!("embed in {args}"), &["hdfs:// URLs"]);
    }
    assert_eq!(directory.list_files("."), ["in/a.csv"]);
}

#[cfg(unix)]
#[test]
fn descriptor_paths_append_to_a_redirected_file() {
    let directory = create_input("name", &["a"]);
    std::os::unix::fs::symlink("/dev/stdout", directory.get_path("link")).unwrap();
    for path in ["/dev/stdout", "/dev/fd/1", "link"] {
        directory.write_file("log", "earlier\n");
        let log = std::fs::File::options().append(true).open(directory.get_path("log")).unwrap();
        assert!(
            directory
                .build_command(&format!("embed in -q -o {path}"))
                .stdout(log)
                .status()
                .unwrap()
                .success()
        );
        assert!(directory.read_text("log").starts_with("earlier\nname,dim_0"));
    }
}

#[test]
fn failed_plot_leaves_earlier_files_unchanged() {
    let directory = create_input("name", &["unplotted"]);
    let names = ["o.csv", "m", "r", "p.html"];
    names.iter().for_each(|name| directory.write_file(name, "earlier"));
    let args = "embed in -o o.csv --save-model m --report r --plot p.html --tooltip";
    directory.assert_failure(2, &format!("{args} absent"), &["absent"]);
    assert!(names.iter().all(|name| directory.read_text(name) == "earlier"));
    directory.run_command(&format!("{args} name"));
    assert_contains_all(&directory.read_text("p.html"), &["unplotted"]);
    directory.assert_failure(2, "embed in -o o.csv --plot p.png --tooltip name", &["--tooltip"]);
}

#[test]
fn failed_rename_restores_earlier_files() {
    let directory = TestDirectory::new();
    directory.write_file("a", "earlier");
    let files = ["a", "b", "c"]
        .map(|name| isofold_batch::Pending::create(&directory.get_path(name)).unwrap());
    std::fs::create_dir(directory.get_path("c")).unwrap();
    assert!(isofold_batch::Pending::commit_all(files).is_err());
    assert_eq!(directory.list_files("."), ["a"]);
    assert_eq!(directory.read_text("a"), "earlier");
}

#[test]
fn changing_the_format_replaces_directory_outputs() {
    let directory = create_input("name", &["a"]);
    directory.run_command("embed in -o out/");
    directory.run_command("embed in -o out/ --format parquet --plot p.html");
    assert!(
        directory.get_path("out/a.parquet").exists() && !directory.get_path("out/a.csv").exists()
    );
}

#[test]
fn changing_the_format_keeps_the_outputs_of_other_inputs() {
    let directory = create_input("name", &["a"]);
    directory.write_file("in/a.tsv", directory.read_text("in/a.csv").replace(',', "\t"));
    directory.run_command("embed in -o out/");
    assert_contains_all(
        &directory.run_command("embed in/a.csv -o out/ --format arrow"),
        &["lacks", "a.tsv"],
    );
    assert_eq!(list_outputs(&directory), ["a.arrow", "a.tsv"]);
}

/// Returns the files under `out`, without the manifest.
fn list_outputs(directory: &TestDirectory) -> Vec<String> {
    let mut names = directory.list_files("out");
    names.retain(|name| !name.starts_with(".isofold/"));
    names
}

#[test]
fn failed_plot_leaves_a_directory_output_and_its_model_unchanged() {
    let directory = create_input("name", &["a"]);
    directory.run_command("embed in -o out/ --save-model m");
    let read_files = || ["out/a.csv", "m"].map(|name| directory.read_bytes(name));
    let expected = read_files();
    directory.write_file("in/b.csv", directory.read_text("in/a.csv"));
    for command in
        ["embed in --save-model m", "embed in --format tsv", "transform m in --format tsv"]
    {
        let args = format!("{command} -o out/ --distance --plot p.html --tooltip absent");
        directory.assert_failure(2, &args, &["absent"]);
        assert!(read_files() == expected, "{command}");
        assert_eq!(list_outputs(&directory), ["a.csv"], "{command}");
    }
}

#[test]
fn plot_of_a_directory_has_only_the_outputs_of_this_run() {
    let directory = create_input("name", &["current"]);
    directory
        .write_file("in/b.csv", directory.read_text("in/a.csv").replace("current", "orphaned"));
    directory.run_command("embed in -o out/ --save-model m");
    for command in ["transform m in/a.csv", "embed in/a.csv", "embed in/a.csv --format arrow"] {
        directory.run_command(&format!("{command} -o out/ --plot p.html --tooltip name"));
        let page = directory.read_text("p.html");
        assert!(page.contains("\"current\"") && !page.contains("orphaned"), "{command}");
    }
}

#[test]
fn failed_transform_resumes_after_its_complete_files() {
    let directory = create_input("name", &["a"]);
    directory.run_command("embed in -o o.csv --save-model m");
    directory.write_file("in/b.csv", directory.read_text("in/a.csv"));
    let args = "transform m in -o out/";
    directory.assert_failure(2, &format!("{args} --plot p.html --tooltip absent"), &["absent"]);
    std::fs::remove_file(directory.get_path("out/b.csv")).unwrap();
    assert_contains_all(&directory.run_command(args), &[" 40 rows", "1 file(s) were already"]);
    // The same bytes give other rows under other read options.
    assert_contains_all(&directory.run_command(&format!("{args} --quote none")), &[" 80 rows"]);
}

#[cfg(unix)]
#[test]
fn replaced_input_with_the_same_size_and_time_is_transformed_again() {
    let directory = create_input("name", &["old"]);
    directory.run_command("embed in -o out/ --save-model m");
    let path = directory.get_path("in/a.csv");
    let modified = path.metadata().unwrap().modified().unwrap();
    directory.write_file("in/a.csv", directory.read_text("in/a.csv").replace("old", "new"));
    std::fs::File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
    directory.run_command("transform m in -o out/");
    assert_contains_all(&directory.read_text("out/a.csv"), &["\nnew,"]);
}

#[test]
fn directory_outputs_are_named_for_the_format_that_they_hold() {
    let directory = create_input("name", &["a"]);
    directory.run_command("embed in -o o.csv --save-model m");
    let text = directory.read_text("in/a.csv");
    // Compression is detected from the contents, so only the names matter here.
    for name in ["b.csv.zst", "c.CSV.GZ", "d.v1.txt.zst"] {
        directory.write_file(&format!("in/{name}"), &text);
    }
    directory.write_file("in/e.jsonl", "{\"name\":\"a\",\"x\":1.5,\"y\":2.5}\n");
    directory.run_command("transform m in -o out/");
    assert_eq!(list_outputs(&directory), ["a.csv", "b.csv", "c.CSV", "d.v1.csv", "e.parquet"]);
    assert_eq!(directory.read_parquet("out/e.parquet").num_rows(), 1);
}

#[cfg(unix)]
#[test]
fn file_size_limit_is_an_error_that_leaves_earlier_files_unchanged() {
    let directory = TestDirectory::with_model();
    directory.write_file("out/o.csv", "earlier");
    let output = std::process::Command::new("sh")
        .args(["-c", r#"ulimit -f 4; exec "$0" transform roll.isofold roll.parquet -o out/o.csv"#])
        .arg(env!("CARGO_BIN_EXE_isofold"))
        .current_dir(directory.get_path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_contains_all(&String::from_utf8_lossy(&output.stderr), &["o.csv", "too large"]);
    assert_eq!(directory.list_files("out"), ["o.csv"]);
    assert_eq!(directory.read_text("out/o.csv"), "earlier");
}

#[test]
fn transform_error_names_the_file_and_its_own_row() {
    let directory = TestDirectory::new();
    directory.write_file("matrix.csv", "a,b,c\n0,3,4\n3,0,5\n4,5,0\n");
    directory.run_command("embed matrix.csv --metric precomputed -o o.csv --save-model m");
    directory.write_file("in/1.csv", "a,b,c\n1,2,3\n1,2,3\n1,2,3\n");
    directory.write_file("in/2.csv", "a,b,c\n1,2,3\n1,-2,3\n");
    directory.assert_failure(1, "transform m in -o o.csv", &["2.csv, row 2", "column `b`"]);
}
