//! Compares the kernels of sparse rows and of the coefficients with their definitions.

use rand::RngExt;

use super::index::NeighborIndex;
use super::query::NeighborQuery;
use crate::data::{Matrix, Queries, RowBuffer, Rows};
use crate::distances::{DistanceSource, PairwiseDistances};
use crate::metric::Metric::{self, *};
use crate::params::Params;
use crate::preprocess::Scaler;
use crate::random::create_stream;
use crate::simd::{LANES, Scalar, run_on_every_backend};

const FEATURE_COUNT: usize = 43;

/// Small integers, so that there are ties and duplicates, with frequent and rare features.
fn generate_counts(row_count: usize, min: i32) -> Vec<f64> {
    let mut random = create_stream(row_count as u64, "test");
    let values = (0..row_count * FEATURE_COUNT).map(|index| match index % FEATURE_COUNT {
        0 => 9.0,
        feature if random.random_bool(1.0 / feature as f64) => random.random_range(min..4).into(),
        _ => 0.0,
    });
    values.collect()
}

/// The definitions in `scipy.spatial.distance`.
fn compute_expected(metric: Metric, a: &[f64], b: &[f64]) -> f64 {
    let sum =
        |term: &dyn Fn(f64, f64) -> f64| a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum::<f64>();
    let count = a.len() as f64;
    let compute_cosine = |x: f64, y: f64| {
        sum(&|a, b| (a - x) * (b - y))
            / (sum(&|a, _| (a - x).powi(2)) * sum(&|_, b| (b - y).powi(2))).sqrt()
    };
    match metric {
        BrayCurtis => sum(&|a, b| (a - b).abs()) / sum(&|a, b| (a + b).abs()),
        Jaccard => {
            sum(&|a, b| ((a == 0.0) != (b == 0.0)).into())
                / sum(&|a, b| (a != 0.0 || b != 0.0).into())
        }
        Hamming => sum(&|a, b| (a != b).into()) / count,
        Correlation => 1.0 - compute_cosine(sum(&|a, _| a) / count, sum(&|_, b| b) / count),
        OneMinusCosine => 1.0 - compute_cosine(0.0, 0.0),
        _ => metric.norm().distance(a, b),
    }
}

fn assert_matches_definition<T: Scalar>(metric: Metric, values: &[f64], is_sparse: bool) {
    let dense = Rows::new(values, FEATURE_COUNT).unwrap();
    let (sparse, all) = (RowBuffer::compress(dense, 0.0).unwrap(), dense.row_indices());
    let params = Params { metric, ..Params::default() };
    let mut scaler = Scaler { is_sparse, ..Scaler::fit(&params, sparse.rows(), &all) };
    if metric == Correlation {
        scaler.offsets.fill(0.0);
    }
    let points: Matrix<T> = scaler.scale_rows(sparse.rows(), &all).unwrap();
    let from_dense: Matrix<T> = scaler.scale_rows(dense, &all).unwrap();
    assert_eq!(points.values().len(), from_dense.values().len());
    // A correlation's norm sums the absent cells of a sparse row at once, which rounds differently.
    let tolerance = if metric == Correlation { 32.0 * T::epsilon().as_f64() } else { 0.0 };
    let mut pairs = points.values().iter().zip(from_dense.values());
    assert!(pairs.all(|(&a, &b)| (a - b).abs().as_f64() <= tolerance), "{metric}");

    let source = DistanceSource::new(&points, metric);
    let pairwise = PairwiseDistances::new(source, all.clone());
    let index = NeighborIndex::new(source, all.iter().rev().copied().collect()).unwrap();
    let mut tiles = vec![[T::zero(); LANES]; pairwise.tile_range().len()];
    let get_row = |row: u32| &values[row as usize * FEATURE_COUNT..][..FEATURE_COUNT];
    for &row in all.iter().step_by(all.len() / 7) {
        pairwise.compute_from_training_rows(source, &[row], pairwise.tile_range(), &mut tiles);
        let mut expected_list = Vec::new();
        for (&other, &tiled) in all.iter().zip(tiles.as_flattened()) {
            let expected = compute_expected(metric, get_row(row), get_row(other));
            let single = source.compute_distance(row, other);
            for actual in [tiled, single].map(|x| x.as_f64() * scaler.unit) {
                let tolerance = 40.0 * T::epsilon().as_f64() * expected.max(1.0);
                assert!((actual - expected).abs() <= tolerance, "{metric}: {actual} {expected}");
            }
            expected_list.push((single, other));
        }
        expected_list.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let radius = (expected_list[20].0 + T::epsilon()) * T::from_f64(1.0001);
        let within_count = expected_list.partition_point(|&(distance, _)| distance <= radius);
        for (query, count) in
            [(NeighborQuery::Knn(9), 9), (NeighborQuery::Radius(radius), within_count)]
        {
            let queries = Queries { matrix: &points, indices: &[row] };
            let actual =
                index.search(source, queries, query, |_, lists| Ok(lists.items().to_vec()));
            let actual = actual.unwrap().concat();
            assert_eq!(actual.len(), count, "{metric}");
            for (actual, &(distance, other)) in actual.iter().zip(&expected_list) {
                assert!((actual.distance - distance).abs() < T::from_f64(1e-5), "{metric}");
                let has_exact_ties = matches!(metric, Euclidean | Manhattan | Jaccard | Hamming);
                assert!(!has_exact_ties || actual.row == other, "{metric}");
            }
        }
    }
}

#[test]
fn sparse_distances_and_neighbors_match_the_definitions() {
    let metrics =
        [Euclidean, Manhattan, Chebyshev, Minkowski(2.5), Minkowski(300.0), OneMinusCosine];
    // The second set spans two segments, and has values that cancel.
    for values in [generate_counts(70, 1), generate_counts(2100, -3)] {
        for metric in metrics.into_iter().chain([Correlation, BrayCurtis, Jaccard, Hamming]) {
            assert_matches_definition::<f32>(metric, &values, true);
            assert_matches_definition::<f64>(metric, &values, true);
        }
    }
}

#[test]
fn dense_coefficients_match_the_definitions_on_every_backend() {
    let values = generate_counts(100, -3);
    run_on_every_backend(|| {
        for metric in [Correlation, BrayCurtis, Jaccard, Hamming] {
            assert_matches_definition::<f32>(metric, &values, false);
            assert_matches_definition::<f64>(metric, &values, false);
        }
    });
}
