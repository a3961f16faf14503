//! The C library: packaged, compiled with strict warnings, and run on the host and in QEMU.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::activities::{ACTIVITIES, compute_windows, fit_activities, generate_readings};
use crate::support::*;
use crate::tasks::run_task;

const CRATE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/c");
const WARNINGS: &str = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wdouble-promotion -Werror";
const C_FLAGS: &str = "-std=c99 -Os -fanalyzer -Wmissing-prototypes";
/// The flags of the L475, the Nano 33 BLE and the Pico. QEMU's Cortex-M4 runs all three.
const ARM_TARGETS: [(&str, &str); 3] = [
    ("thumbv7em-none-eabihf", "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"),
    ("thumbv7em-none-eabi", "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=softfp"),
    ("thumbv6m-none-eabi", "-mcpu=cortex-m0plus"),
];

static MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| export_model(&fit_activities(Board::L475)));

/// 5 s of each fitted activity, and of an unfamiliar one.
fn generate_sequence() -> Vec<Vec<f32>> {
    (0..=ACTIVITIES.len())
        .flat_map(|class| generate_readings(Board::L475, class, 20_000..20_200))
        .collect()
}

/// Runs `command` in `directory`, and returns its output. It must succeed.
fn run_command(directory: &Path, command: &mut Command) -> String {
    let output = command.current_dir(directory).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout
}

fn run_words(directory: &Path, words: &str) -> String {
    let mut words = words.split_whitespace();
    run_command(directory, Command::new(words.next().unwrap()).args(words))
}

/// A directory with the package for `target` in `sdk`, the crate's test sources, and readings.
fn create_package(target: &str) -> TempDir {
    let directory = TempDir::new().unwrap();
    let path = directory.path();
    fs::write(path.join("small.isofold"), &*MODEL).unwrap();
    let (is_success, log) =
        run_task(path, &format!("sdk --target {target} --model small.isofold -o sdk"));
    assert!(is_success, "{log}");
    for name in ["Arduino.h", "errors.c", "startup.c"] {
        fs::copy(Path::new(CRATE_DIRECTORY).join("tests").join(name), path.join(name)).unwrap();
    }
    let format_line = |reading: &Vec<f32>| format!("{reading:?}\n").replace(['[', ']'], "");
    let normal = generate_readings(Board::L475, 0, 0..1500);
    for (name, readings) in [("readings.csv", generate_sequence()), ("normal.csv", normal)] {
        fs::write(path.join(name), readings.iter().map(format_line).collect::<String>()).unwrap();
    }
    directory
}

fn build_example(directory: &Path, compiler: &str, flags: &str, options: &[&str]) {
    let mut cmake = Command::new("cmake");
    cmake.args(["-S", "sdk", "-B", "build", &format!("-DCMAKE_C_COMPILER={compiler}")]);
    run_command(
        directory,
        cmake.arg(format!("-DCMAKE_C_FLAGS={C_FLAGS} {WARNINGS} {flags}")).args(options),
    );
    run_words(directory, "cmake --build build");
}

/// Asserts that the example gives the host's results with the exported model, and that a model that
/// it learns accepts only the same activity. `run_example` takes its arguments.
fn check_example(run_example: impl Fn(&str) -> String) {
    let model = Model::from_bytes(&MODEL).unwrap();
    let windows = compute_windows(&generate_sequence());
    let rows = Rows::new(&windows, model.features().len()).unwrap();
    let (coordinates, scores) =
        (model.transform(rows).unwrap().coordinates, model.score_anomalies(rows).unwrap());
    let output = run_example("readings.csv");
    let lines: Vec<Vec<_>> = output.lines().map(|line| line.split('\t').collect()).collect();
    let parse_fields = |range: std::ops::Range<usize>| -> Vec<f64> {
        lines.iter().flat_map(|line| &line[range.clone()]).map(|x| x.parse().unwrap()).collect()
    };
    assert!(relative_rmse(&parse_fields(0..2), &coordinates, 2) < 1e-4);
    assert!(relative_rmse(&parse_fields(2..3), &scores, 1) < 1e-4);
    let labels =
        model.predict(rows).unwrap().into_iter().map(|class| ACTIVITIES[usize::from(class)]);
    assert!(lines.iter().map(|line| line[3]).eq(labels));

    let output = run_example("readings.csv normal.csv");
    let parse_score = |line: &str| line.split('\t').nth(2).unwrap().parse::<f32>().unwrap();
    let anomalies: Vec<_> = output.lines().map(|line| parse_score(line) > 1.0).collect();
    // The first 17 windows are within the learned activity, and those from index 20 are outside it.
    assert_eq!((&anomalies[..17], &anomalies[20..]), (&[false; 17][..], &[true; 57][..]));
}

#[test]
fn c_example_matches_the_host_in_qemu() {
    for (target, flags) in ARM_TARGETS {
        let directory = create_package(target);
        let path = directory.path();
        run_words(path, &format!("arm-none-eabi-gcc {C_FLAGS} {WARNINGS} {flags} -c startup.c"));
        let linker_flags = "-DCMAKE_EXE_LINKER_FLAGS=../startup.o --specs=rdimon.specs \
                            -Wl,--section-start=.vectors=0,--gc-sections,--undefined=vector_table";
        let options = [
            "-DCMAKE_SYSTEM_NAME=Generic",
            "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
            linker_flags,
        ];
        build_example(path, "arm-none-eabi-gcc", flags, &options);
        check_example(|args| {
            let qemu = "qemu-system-arm -machine mps2-an386 -nodefaults -display none -nic none";
            let args = args.replace(' ', ",arg=");
            let semihosting = format!("-semihosting-config enable=on,arg=example,arg={args}");
            run_words(path, &format!("{qemu} -kernel build/isofold_example {semihosting}"))
        });
        let sketch = "-x c++ -include Arduino.h -I sdk/src sdk/examples/Classify/Classify.ino";
        run_words(
            path,
            &format!("arm-none-eabi-g++ -std=c++11 {WARNINGS} {flags} -fsyntax-only {sketch}"),
        );
    }
}

#[test]
fn c_library_for_the_host_matches_it_and_rejects_invalid_calls() {
    let directory = create_package(run_words(".".as_ref(), "rustc --print host-tuple").trim());
    let path = directory.path();
    let run_example = |args: &str| {
        run_command(path, Command::new(path.join("build/isofold_example")).args(args.split(' ')))
    };
    build_example(path, "gcc", "", &[]);
    check_example(run_example);
    fs::write(path.join("sdk/examples/csv/main.c"), fs::read(path.join("errors.c")).unwrap())
        .unwrap();
    run_words(path, "cmake --build build --clean-first");
    assert_eq!(run_example(""), "");
}

#[test]
fn header_is_up_to_date() {
    let expected = run_words(CRATE_DIRECTORY.as_ref(), "cbindgen");
    let actual = fs::read_to_string(Path::new(CRATE_DIRECTORY).join("package/src/isofold.h"));
    assert!(actual.unwrap() == expected, "run the command in crates/c/cbindgen.toml");
}

#[test]
fn sdk_does_not_overwrite_another_project() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("small.isofold"), &*MODEL).unwrap();
    let args = "sdk --target thumbv6m-none-eabi --model small.isofold -o .";
    let (is_success, log) = run_task(directory.path(), args);
    assert!(!is_success && log.contains("holds other files"), "{log}");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}
