//! Streaming through standard input and standard output.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;

use crate::support::*;

fn spawn_piped(directory: &TestDirectory, args: &str) -> Child {
    directory
        .build_command(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

#[test]
fn transform_flushes_each_csv_row_before_reading_the_next() {
    let directory = TestDirectory::with_model();
    let mut child = spawn_piped(&directory, "transform roll.isofold - -o - --threads 1");
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    input.write_all(b"id,z,y,x\n007,1,2,3\n").unwrap();
    assert_eq!(lines.next().unwrap(), "id,dim_0,dim_1");
    let first_line = lines.next().unwrap();
    input.write_all(b"008,1,2,3\n").unwrap();
    assert_eq!(lines.next().unwrap(), first_line.replacen("007", "008", 1));
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn transform_flushes_each_record_batch_before_reading_the_next() {
    let directory = TestDirectory::with_model();
    let (roll, embedding) =
        (directory.read_parquet("roll.parquet"), directory.read_parquet("embedding.parquet"));
    let mut child = spawn_piped(&directory, "transform roll.isofold - -o -");
    let mut input = StreamWriter::try_new(child.stdin.take().unwrap(), &roll.schema()).unwrap();
    input.write(&roll.slice(0, 5)).unwrap();
    let mut output = StreamReader::try_new(child.stdout.take().unwrap(), None).unwrap();
    assert_eq!(output.next().unwrap().unwrap().columns(), embedding.slice(0, 5).columns());
    input.write(&roll.slice(5, 9)).unwrap();
    assert_eq!(output.next().unwrap().unwrap().columns(), embedding.slice(5, 9).columns());
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn embed_from_stdin_matches_embed_from_file() {
    let directory = TestDirectory::with_model();
    let input = File::open(directory.get_path("roll.parquet")).unwrap();
    let output =
        directory.build_command("embed - -o - --format parquet -q").stdin(input).output().unwrap();
    assert!(output.stdout == directory.read_bytes("embedding.parquet") && output.stderr.is_empty());
}

#[test]
fn closed_stdout_pipe_exits_with_code_0() {
    let directory = TestDirectory::new();
    let mut child = spawn_piped(&directory, "generate s-curve --rows 100000000 -o -");
    let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((first_line.as_str(), output.status.code()), ("x,y,z,target_u,target_v", Some(0)));
    assert!(output.stderr.is_empty());
}

#[test]
fn model_is_saved_when_stdout_pipe_is_closed() {
    let directory = TestDirectory::with_model();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command =
        directory.build_command("embed roll.parquet -o - -q --save-model new.isofold");
    assert!(command.stdout(writer).status().unwrap().success());
    assert!(directory.read_bytes("new.isofold") == directory.read_bytes("roll.isofold"));
}
