//! Inputs, models and comparisons that the board tests share.

use isofold_core::Norm;
use isofold_engine::shapes::{Generator, Shape};
pub use isofold_engine::{Model, Params, Rows, Silent};
pub use xtask_boards::{Board, Emulator, Image};

/// The boards that QEMU has.
pub const BOARDS: [Board; 3] = [Board::L475, Board::Microbit, Board::Riscv];

/// A board that has printed its `ready` line.
pub fn boot_board(board: Board, model: &[u8]) -> Emulator {
    let mut board = Emulator::start(&Image::build(board, "firmware", model).unwrap(), &[]).unwrap();
    assert!(board.read_reply().unwrap().starts_with("ready "));
    board
}

pub fn generate_swiss_roll(rows: std::ops::Range<u64>) -> Vec<f32> {
    let points = Generator::new(Shape::SwissRoll, 0.0, 3, 0).unwrap().rows(rows).points;
    points.into_iter().map(|value| value as f32).collect()
}

pub fn fit(params: Params, rows: &[f32], feature_count: usize) -> Model {
    params.check().unwrap().fit(Rows::new(rows, feature_count).unwrap(), &Silent).unwrap().model
}

pub fn export_model(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    model.to_compact(64 << 10).unwrap().write(&mut bytes).unwrap();
    bytes
}

pub fn transform_on_host(model: &Model, rows: &[f32], feature_count: usize) -> Vec<f64> {
    model.transform(Rows::new(rows, feature_count).unwrap()).unwrap().coordinates
}

pub fn transform_on_board(board: &mut Emulator, rows: &[f32], feature_count: usize) -> Vec<f64> {
    rows.chunks(feature_count)
        .flat_map(|row| board.transform_row(row).unwrap().0)
        .map(f64::from)
        .collect()
}

/// The root mean square error as a fraction of the root mean square radius, with no alignment.
pub fn relative_rmse(actual: &[f64], expected: &[f64], dims: usize) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let rows = expected.len() / dims;
    let mean = |dim| expected.iter().skip(dim).step_by(dims).sum::<f64>() / rows as f64;
    let center = (0..dims).map(mean).collect::<Vec<_>>().repeat(rows);
    Norm::Euclidean.distance(actual, expected) / Norm::Euclidean.distance(&center, expected)
}

/// The six channels of subjects 1 to 7, and of the others.
pub fn read_imu(file: &std::path::Path) -> [Vec<f32>; 2] {
    use isofold_batch::{Job, Options, Source};
    let features = ["ax", "ay", "az", "wx", "wy", "wz", "subject"];
    let features = features.map(|name| isofold_engine::Feature::new(name, None));
    let (source, mut parts) = (Source::open(&[file]).unwrap(), [Vec::new(), Vec::new()]);
    let job = Job::with_features(&source, &features, &Options::default()).unwrap();
    let scanned = job.scan(Default::default(), |chunk| {
        let rows = chunk.features.rows();
        for row in 0..rows.len() {
            parts[usize::from(rows.get(row, 6) > 7.0)]
                .extend((0..6).map(|index| rows.get(row, index) as f32));
        }
        Ok(())
    });
    scanned.map(|()| parts).unwrap()
}

pub fn read_imu_excerpt() -> [Vec<f32>; 2] {
    read_imu("tests/data/imu.parquet".as_ref())
}
