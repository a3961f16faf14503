//! Signals, I/O errors and corrupt files: a run reports the error and preserves existing outputs.
#![cfg(unix)]

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use isofold_batch::{Error, Job, Options, Source};
use isofold_engine::Metric;

use crate::support::*;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Spawns a `transform` that blocks on stdin, and waits until its temporary output file exists.
fn spawn_blocked_transform(directory: &TestDirectory) -> Child {
    let initial_state = directory.list_files("");
    let mut command = directory.build_command("transform roll.isofold - -o embedding.parquet -q");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"x,y,z\n1,2,3\n").unwrap();
    while directory.list_files("") == initial_state {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(POLL_INTERVAL);
    }
    child
}

#[test]
fn sigterm_removes_temp_file_and_preserves_output() {
    let directory = TestDirectory::with_model();
    let initial_state = (directory.list_files(""), directory.read_bytes("embedding.parquet"));
    let mut child = spawn_blocked_transform(&directory);
    // `wait` would close stdin, which would let the run finish normally.
    let _stdin = child.stdin.take();
    Command::new("sh").arg("-c").arg(format!("kill -TERM {}", child.id())).status().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert!((directory.list_files(""), directory.read_bytes("embedding.parquet")) == initial_state);
}

#[test]
fn concurrent_writer_is_rejected_and_stale_temp_file_is_removed() {
    let directory = TestDirectory::with_model();
    let initial_state = (directory.list_files(""), directory.read_bytes("embedding.parquet"));
    let transform_args = "transform roll.isofold roll.parquet -o embedding.parquet";
    let mut child = spawn_blocked_transform(&directory);
    directory.assert_failure(3, transform_args, &["embedding.parquet", "already being written"]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(directory.read_bytes("embedding.parquet") == initial_state.1);
    directory.run_command(transform_args);
    assert_eq!(directory.list_files(""), initial_state.0);
}

#[test]
fn directory_output_has_only_complete_files_after_sigkill_and_resumes() {
    let directory = TestDirectory::with_model();
    let roll = directory.read_parquet("roll.parquet");
    (0..20).for_each(|day| {
        directory.write_parquet(&format!("in/day={day}/part.parquet"), &roll.slice(day * 30, 30))
    });
    let start = Instant::now();
    directory.run_command("transform roll.isofold in -o expected/");
    let (full_duration, transform_args) = (start.elapsed(), "transform roll.isofold in -o out/ -q");
    let is_complete = |file: &String| {
        directory.read_bytes(&format!("out/{file}"))
            == directory.read_bytes(&format!("expected/{file}"))
    };
    std::fs::create_dir(directory.get_path("out")).unwrap();
    for decile in 1..10 {
        let mut child = directory.build_command(transform_args).spawn().unwrap();
        std::thread::sleep(full_duration * decile / 10);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(
            directory
                .list_files("out")
                .iter()
                .filter(|file| file.ends_with(".parquet"))
                .all(is_complete)
        );
    }
    directory.run_command(transform_args);
    assert_eq!(directory.list_outputs("out"), directory.list_outputs("expected"));
    assert!(directory.list_outputs("out").iter().all(is_complete));
}

/// A file size limit (`ulimit -f`) simulates a full disk.
#[test]
fn write_error_exits_with_code_3_and_preserves_output() {
    let directory = TestDirectory::with_model();
    for output in ["out.parquet", "out.csv", "out.arrow"] {
        directory.write_file(output, "previous");
        let initial_state = directory.list_files("");
        let script = format!(
            "trap '' XFSZ; ulimit -f 2; exec \"$0\" transform roll.isofold roll.parquet -o {output}"
        );
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_isofold")])
            .current_dir(directory.get_path(""));
        assert_eq!(shell.output().unwrap().status.code(), Some(3), "{output}");
        assert_eq!(
            (directory.list_files(""), directory.read_text(output)),
            (initial_state, "previous".into())
        );
    }
}

#[test]
fn invalid_paths_exit_with_code_3() {
    let directory = TestDirectory::with_model();
    directory.assert_failure(3, "embed missing.parquet -o out.csv", &["missing.parquet"]);
    directory.assert_failure(3, "embed missing/*.parquet -o out.csv", &["no data files"]);
    directory.assert_failure(3, "embed roll.parquet -o missing/out.csv", &["missing/out.csv"]);
    directory.assert_failure(
        3,
        "embed roll.parquet -o embedding.parquet/",
        &["embedding.parquet/"],
    );
    directory.assert_failure(
        3,
        "embed roll.parquet -o out.csv --save-model missing/model",
        &["missing/model"],
    );
    assert_eq!(directory.list_files(""), ["embedding.parquet", "roll.isofold", "roll.parquet"]);
}

#[test]
fn scan_detects_input_replaced_after_open() {
    let directory = TestDirectory::with_model();
    let source = Source::open(&[directory.get_path("roll.parquet")]).unwrap();
    let job = Job::new(&source, &Options::default()).unwrap();
    directory.write_parquet("roll.parquet", &directory.read_parquet("roll.parquet").slice(0, 500));
    assert!(matches!(job.scan(Metric::Euclidean, |_| Ok(())), Err(Error::Changed { .. })));
}

#[test]
fn truncating_memory_mapped_input_exits_with_code_3() {
    let directory = TestDirectory::with_model();
    directory.run_command("generate swiss-roll --rows 400000 -o large.parquet");
    let mut command =
        directory.build_command("transform roll.isofold large.parquet -o - --memory 64MiB -q");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The run has mapped its input by now, and blocks once the stdout pipe is full.
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
    File::create(directory.get_path("large.parquet")).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_contains_all(&String::from_utf8_lossy(&output.stderr), &["while it was being read"]);
}

#[test]
fn corrupt_input_or_model_error_names_the_file() {
    let directory = TestDirectory::with_model();
    let (embedding, roll, mut model) = (
        directory.read_bytes("embedding.parquet"),
        directory.read_bytes("roll.parquet"),
        directory.read_bytes("roll.isofold"),
    );
    for truncated_length in [0, 3, roll.len() / 2] {
        directory.write_file("corrupt.parquet", &roll[..truncated_length]);
        directory.assert_failure(
            1,
            "embed corrupt.parquet -o embedding.parquet",
            &["corrupt.parquet", "damaged"],
        );
    }
    model[5000] ^= 1;
    directory.write_file("corrupt.isofold", model);
    directory.assert_failure(
        1,
        "transform corrupt.isofold roll.parquet -o embedding.parquet",
        &["corrupt.isofold", "checksum"],
    );
    directory.assert_failure(
        1,
        "transform roll.parquet corrupt.parquet -o embedding.parquet",
        &["not an isofold model"],
    );
    assert!(directory.read_bytes("embedding.parquet") == embedding);
}

#[test]
fn corrupt_input_bytes_never_cause_a_panic() {
    let directory = TestDirectory::new();
    for name in ["in.parquet", "in.arrow", "in.csv"] {
        directory.run_command(&format!("generate s-curve --rows 12 --features 4 -o {name}"));
        let original = directory.read_bytes(name);
        for offset in (0..original.len()).step_by(original.len() / 50) {
            let mut bytes = original.clone();
            bytes[offset] ^= 0x55;
            directory.write_file(name, bytes);
            let output = directory
                .build_command(&format!("embed {name} -o - --format parquet"))
                .output()
                .unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0..=2)) && !stderr.contains("panicked"),
                "{name}, corrupted at offset {offset}: {stderr}"
            );
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_redirected_to_stdin_is_rejected() {
    let directory = TestDirectory::with_model();
    let input = File::open(directory.get_path("roll.parquet")).unwrap();
    let output =
        directory.build_command("transform roll.isofold - -o roll.parquet").stdin(input).output();
    assert_contains_all(&String::from_utf8_lossy(&output.unwrap().stderr), &["is an input"]);
}
