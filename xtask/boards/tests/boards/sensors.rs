//! From an emulated I2C sensor to the serial line and the LED, in Renode. Each test boots the file
//! that `cargo xtask flash` hands to probe-rs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::thread;

use serial2::SerialPort;
use tempfile::TempDir;
use xtask_boards::{Machine, Point, Renode, parse_field};

use crate::activities::*;
use crate::support::*;
use crate::tasks::*;

const SENSOR_BOARDS: [Board; 2] = [Board::L475, Board::MicrobitV2];
const UNFAMILIAR_CLASS: usize = ACTIVITIES.len();

/// Flashes `board` with `args`, and returns it before any time has passed.
fn flash_board(board: Board, args: &str, model: &[u8]) -> Emulator<Renode> {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("small.isofold"), model).unwrap();
    let guard = install_mock_probe(directory.path());
    let (succeeded, stderr) = run_task(directory.path(), &format!("flash --board {board} {args}"));
    drop(guard);
    assert!(succeeded, "{stderr}");
    let mut renode = Renode::start(board, &directory.path().join("image")).unwrap();
    renode.set_sensor_power(true).unwrap();
    Emulator { machine: Box::new(renode) }
}

fn feed_readings(board: &mut Emulator<Renode>, readings: &[Vec<f32>]) {
    readings.iter().for_each(|reading| board.machine.feed_reading(reading).unwrap());
}

/// The next `count` lines, which must be points during which the LED shows the score.
fn read_points(board: &mut Emulator<Renode>, count: usize) -> Vec<Point> {
    let read_point = |_| {
        let point: Point = board.read_line().unwrap().parse().unwrap();
        assert_eq!(board.machine.is_led_on, point.score.unwrap() > 1.0, "{point:?}");
        point
    };
    (0..count).map(read_point).collect()
}

fn count_windows(readings: &[Vec<f32>]) -> usize {
    (readings.len() - WINDOW_LENGTH) / HOP + 1
}

/// Asserts that `points` are the host's results for `readings`.
fn assert_matches_host(points: &[Point], model: &Model, readings: &[Vec<f32>]) {
    let (windows, feature_count) = (compute_windows(readings), model.features().len());
    let rows = Rows::new(&windows, feature_count).unwrap();
    let labels: Vec<_> = points.iter().map(|point| point.label.as_deref().unwrap()).collect();
    let classes = model.predict(rows).unwrap().into_iter();
    assert_eq!(labels, classes.map(|class| ACTIVITIES[usize::from(class)]).collect::<Vec<_>>());
    for (point, score) in points.iter().zip(model.score_anomalies(rows).unwrap()) {
        assert!((f64::from(point.score.unwrap()) - score).abs() < 0.001 * score.max(1.0));
    }
    let coordinates: Vec<_> =
        points.iter().flat_map(|point| &point.coordinates).map(|&value| f64::from(value)).collect();
    let error = relative_rmse(&coordinates, &transform_on_host(model, &windows, feature_count), 2);
    println!("{} windows of {feature_count} features: {error:e}", points.len());
    assert!(error < 0.001, "{error}");
}

/// 2.5 s of each of `classes`, later than the fitted recordings.
fn generate_sequence(board: Board, classes: &[usize]) -> Vec<Vec<f32>> {
    classes.iter().flat_map(|&class| generate_readings(board, class, 20_000..20_100)).collect()
}

#[test]
fn recording_gives_the_host_results_at_the_model_rate() {
    for name in SENSOR_BOARDS {
        let file = export_model(&fit_activities(name));
        let mut board = flash_board(name, "--model small.isofold", &file);
        let readings = generate_sequence(name, &[0, 1, UNFAMILIAR_CLASS, 2]);
        feed_readings(&mut board, &readings);
        let ready = board.read_line().unwrap();
        assert!(ready.contains(" window=40 hop=10 ") && ready.ends_with(" rate=40"), "{ready}");

        let points = read_points(&mut board, count_windows(&readings));
        assert_matches_host(&points, &Model::from_bytes(&file).unwrap(), &readings);
        // These windows lie within one activity each.
        let [first, second, unfamiliar, third] = [3, 13, 23, 33].map(|index| &points[index]);
        assert_eq!([first, second, third].map(|point| point.label.as_deref().unwrap()), ACTIVITIES);
        let is_anomaly = |point: &Point| point.score.unwrap() > 1.0;
        assert_eq!([first, second, unfamiliar, third].map(is_anomaly), [false, false, true, false]);

        let times = &board.machine.reading_times;
        let offsets =
            (0..).zip(times).map(|(index, time)| time - times[0] - f64::from(index) / SAMPLE_RATE);
        let max_offset = offsets.map(f64::abs).fold(0.0, f64::max);
        println!("{name}: readings within {max_offset:.4} s of their times");
        assert!(max_offset < 0.25 / SAMPLE_RATE, "{max_offset}");
    }
}

#[test]
fn sensor_that_stops_answering_is_recovered() {
    for name in SENSOR_BOARDS {
        let file = export_model(&fit_activities(name));
        let (mut board, model) =
            (flash_board(name, "--model small.isofold", &file), Model::from_bytes(&file).unwrap());
        let readings = generate_sequence(name, &[0, 1]);
        let window_count = count_windows(&readings);

        // A blocked bus, at power-on or later, costs no reading.
        board.machine.hold_sda().unwrap();
        feed_readings(&mut board, &readings);
        assert!(board.read_line().unwrap().starts_with("ready "));
        let mut points = read_points(&mut board, 5);
        board.machine.hold_sda().unwrap();
        points.extend(read_points(&mut board, window_count - 5));
        assert_matches_host(&points, &model, &readings);

        // The sensor loses power for a second, then too briefly to miss a transfer. No window
        // spans either gap.
        for (milliseconds, error) in [(1000, "does not answer"), (0, "")] {
            board.machine.set_sensor_power(false).unwrap();
            board.machine.run_for(milliseconds).unwrap();
            board.machine.set_sensor_power(true).unwrap();
            feed_readings(&mut board, &readings);
            let note = board.read_line().unwrap();
            assert!(
                note.starts_with(&format!("note the motion sensor {error}"))
                    && note.ends_with("; retrying"),
                "{note}"
            );
            assert_eq!(board.read_line().unwrap(), "note the motion sensor works again");
            assert_matches_host(&read_points(&mut board, window_count), &model, &readings);
        }
    }
}

/// Sends `learn`, plays `window_count` windows of `class` at 10 Hz, and returns the next line.
fn learn_activity(
    board: &mut Emulator<Renode>,
    name: Board,
    class: usize,
    window_count: usize,
) -> String {
    assert!(board.send_request("learn").unwrap().contains(" rows=0 capacity=256 window=20 hop=5 "));
    feed_readings(board, &generate_readings(name, class, 0..15 + 5 * window_count));
    for row_count in 1..window_count {
        assert_eq!(board.read_line().unwrap(), format!("sample rows={row_count}"));
    }
    board.read_line().unwrap()
}

/// Cycles the power, and returns the points of a window of each of two activities.
fn score_after_power_cycle(board: &mut Emulator<Renode>, name: Board) -> [Point; 2] {
    board.machine.cycle_power().unwrap();
    assert!(board.read_line().unwrap().contains(" window=20 hop=5 "));
    feed_readings(board, &[0, 1].map(|class| generate_readings(name, class, 2000..2020)).concat());
    let points = read_points(board, 5);
    [points[0].clone(), points[4].clone()]
}

#[test]
fn learned_model_survives_a_power_cycle_and_an_interrupted_write() {
    for name in SENSOR_BOARDS {
        let mut board = flash_board(name, "--sample-rate 10", &[]);
        assert!(board.read_line().unwrap().contains(" neighbors=8 "));
        assert!(learn_activity(&mut board, name, 0, 256).starts_with("fitted rows=256 "));
        feed_readings(&mut board, &generate_readings(name, 0, 2000..2020));
        let before = read_points(&mut board, 1);
        let ram_bytes: usize = parse_field(&board.send_request("status").unwrap(), "ram").unwrap();
        println!("{name}: {ram_bytes} B of RAM");

        let first = score_after_power_cycle(&mut board, name);
        assert_eq!(first[0], before[0]);
        assert_eq!(first.each_ref().map(|point| point.score.unwrap() > 1.0), [false, true]);

        learn_activity(&mut board, name, 1, 40);
        board.machine.cut_flash_power(100).unwrap();
        assert!(board.send_request("fit").unwrap_err().to_string().contains("not saved"));
        assert_eq!(score_after_power_cycle(&mut board, name), first);

        learn_activity(&mut board, name, 1, 100);
        assert!(board.send_request("fit").unwrap().starts_with("fitted rows=100 "));
        let second = score_after_power_cycle(&mut board, name);
        assert_eq!(second.map(|point| point.score.unwrap() > 1.0), [true, false]);

        assert!(board.send_request("reset").unwrap().contains(" neighbors=8 "));
        board.machine.cycle_power().unwrap();
        assert!(board.read_line().unwrap().contains(" neighbors=8 "));
    }
}

/// Runs `cargo xtask record ARGS` against `board` through a pseudoterminal. The sensor plays
/// `readings` once the board is recording.
#[cfg(target_os = "linux")]
fn run_record(
    board: &mut Emulator<Renode>,
    directory: &TempDir,
    args: &str,
    readings: &[Vec<f32>],
) -> (bool, String) {
    let (mut master, slave) = SerialPort::pair().unwrap();
    master.set_read_timeout(std::time::Duration::from_millis(1)).unwrap();
    let path = fs::read_link(format!("/proc/self/fd/{}", slave.as_raw_fd())).unwrap();
    let args = format!("record --port {} {args}", path.display());
    thread::scope(|scope| {
        let task = scope.spawn(|| run_task(directory.path(), &args));
        let mut requests = BufReader::new(&master);
        while !task.is_finished() {
            let bytes = requests.fill_buf().unwrap_or_default().to_vec();
            requests.consume(bytes.len());
            board.machine.write_bytes(&bytes).unwrap();
            board.machine.run_for(10).unwrap();
            while let Some(line) = board.machine.take_line() {
                if line.starts_with("record ax") {
                    feed_readings(board, readings);
                }
                master.write_all(format!("{line}\r\n").as_bytes()).unwrap();
            }
        }
        task.join().unwrap()
    })
}

#[cfg(target_os = "linux")]
#[test]
fn record_saves_evenly_sampled_readings_and_stops_at_a_gap() {
    let (directory, mut board) =
        (TempDir::new().unwrap(), flash_board(Board::L475, "--sample-rate 40", &[]));
    board.read_line().unwrap();
    let readings = generate_readings(Board::L475, 0, 0..40);
    let args = "-o walk.csv --seconds 1 --activity a,\"b";
    let (succeeded, stderr) = run_record(&mut board, &directory, args, &readings);
    assert!(succeeded, "{stderr}");
    let text = fs::read_to_string(directory.path().join("walk.csv")).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert_eq!((lines[0], lines.len()), ("time_s,ax,ay,az,wx,wy,wz,activity", 41));
    for (index, (line, reading)) in lines[1..].iter().zip(&readings).enumerate() {
        let values = line.strip_suffix(",\"a,\"\"b\"").unwrap().split(',');
        let expected = [index as f32 / 40.0].into_iter().chain(reading.iter().copied());
        assert!(
            values
                .zip(expected)
                .all(|(text, value)| (text.parse::<f32>().unwrap() - value).abs() < 1e-6),
            "{line}"
        );
    }

    let (succeeded, stderr) = run_record(&mut board, &directory, args, &[]);
    assert!(!succeeded && stderr.contains("never overwritten"), "{stderr}");
    let (succeeded, stderr) = run_record(&mut board, &directory, "-o short.csv", &readings[..7]);
    assert!(!succeeded && stderr.contains("short.csv has 7 readings"), "{stderr}");
    assert_eq!(fs::read_to_string(directory.path().join("short.csv")).unwrap().lines().count(), 8);
}
