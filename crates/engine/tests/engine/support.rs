//! Data sets and helper functions for the tests.

use isofold_engine::shapes::{Generated, Generator, Shape};
use isofold_engine::{
    Fit, GraphMode, Model, Neighborhood, Params, RowLimit, Rows, Silent, procrustes,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The rows of a file in `tests/data`.
pub fn read_table(name: &str) -> Vec<Vec<f64>> {
    let path = format!("{}/tests/data/{name}.csv", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
}

/// The row-major features and the labels of `digits` or `iris`.
pub fn read_labeled(name: &str) -> (Vec<f64>, Vec<usize>) {
    let mut rows = read_table(name);
    let labels = rows.iter_mut().map(|row| row.pop().unwrap() as usize).collect();
    (rows.concat(), labels)
}

pub fn generate_roll(rows: usize, seed: u64) -> Generated {
    Generator::new(Shape::SwissRoll, 0.0, 3, seed).unwrap().rows(0..rows as u64)
}

pub fn create_rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn sample_gaussian(count: usize, seed: u64) -> Vec<f64> {
    create_rng(seed).sample_iter(rand_distr::StandardNormal).take(count).collect()
}

pub fn make_plain_params() -> Params {
    Params { graph: Some(GraphMode::Plain), ..Params::default() }
}

pub fn make_knn(k: usize) -> Option<Neighborhood> {
    Some(Neighborhood::Nearest(k))
}

pub fn limit_rows(rows: usize) -> Option<RowLimit> {
    Some(RowLimit::Rows(rows))
}

pub fn fit_rows(params: Params, values: &[f64], feature_count: usize) -> Fit {
    params.check().unwrap().fit(Rows::new(values, feature_count).unwrap(), &Silent).unwrap()
}

pub fn get_coordinates(fit: &Fit) -> &[f64] {
    &fit.placed.as_ref().unwrap().coordinates
}

pub fn transform_rows(model: &Model, values: &[f64], feature_count: usize) -> Vec<f64> {
    model.transform(Rows::new(values, feature_count).unwrap()).unwrap().coordinates
}

pub fn serialize_model(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    model.write(&mut bytes).unwrap();
    bytes
}

/// The Procrustes disparity of a 2-D embedding from `truth`, over the rows whose truth is not NaN.
pub fn compute_disparity(coordinates: &[f64], truth: &[[f64; 2]]) -> f64 {
    assert!(coordinates.iter().all(|value| value.is_finite()));
    let known_pairs =
        coordinates.as_chunks::<2>().0.iter().zip(truth).filter(|(_, truth)| !truth[0].is_nan());
    let (actual, truth): (Vec<[f64; 2]>, Vec<[f64; 2]>) =
        known_pairs.map(|(a, b)| (*a, *b)).unzip();
    procrustes::disparity(truth.as_flattened(), actual.as_flattened(), 2)
}

pub fn run_with_threads<R: Send>(thread_count: usize, job: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(job)
}

/// The values of `buffer`, in row-major order.
pub fn list_values(buffer: &isofold_engine::RowBuffer) -> Vec<f64> {
    let rows = buffer.rows();
    (0..rows.len())
        .flat_map(|row| (0..rows.width()).map(move |column| rows.get(row, column)))
        .collect()
}
