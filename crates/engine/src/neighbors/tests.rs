use isofold_core::Neighbor;

use super::index::NeighborIndex;
use super::ivf::{IvfParams, PruningFactors};
use super::lists::NeighborLists;
use super::query::{NeighborQuery, sort_neighbors};
use crate::data::{Matrix, Queries};
use crate::distances::DistanceSource;
use crate::metric::Metric;
use crate::progress::ProgressTracker;
use crate::simd::{Scalar, run_on_every_backend};
use crate::testing::{generate_gaussian, generate_manifold};

const METRICS: [Metric; 5] = [
    Metric::Euclidean,
    Metric::Manhattan,
    Metric::Chebyshev,
    Metric::Minkowski(3.0),
    Metric::Minkowski(1.3),
];

fn search_brute_force<T: Scalar>(
    points: &Matrix<T>,
    metric: Metric,
    query: u32,
) -> Vec<Neighbor<T>> {
    let distance = |row| metric.norm().distance(points.row(query), points.row(row));
    let others = points.row_indices().into_iter().filter(|&row| row != query);
    sort_neighbors(others.map(|row| Neighbor { distance: distance(row), row }).collect())
}

fn get_row_indices<T>(list: &[Neighbor<T>]) -> Vec<u32> {
    list.iter().map(|neighbor| neighbor.row).collect()
}

fn assert_exact<T: Scalar>(points: &Matrix<T>, metric: Metric) {
    let query_rows = crate::random::sample_indices(points.len(), 13, 0, "test");
    let expected: Vec<_> =
        query_rows.iter().map(|&query_row| search_brute_force(points, metric, query_row)).collect();
    let radius = expected[0][20].distance * T::from_f64(1.0003);
    let index =
        NeighborIndex::new(DistanceSource::new(points, metric), points.row_indices()).unwrap();
    run_on_every_backend(|| {
        let search = |query| {
            index
                .build_neighbor_lists(
                    DistanceSource::new(points, metric),
                    &query_rows,
                    query,
                    &ProgressTracker::NONE,
                )
                .unwrap()
        };
        let (small_k, large_k) = (search(NeighborQuery::Knn(7)), search(NeighborQuery::Knn(40)));
        let in_radius = search(NeighborQuery::Radius(radius));
        for (&query_row, expected) in query_rows.iter().zip(&expected) {
            let in_radius_count = expected.partition_point(|neighbor| neighbor.distance <= radius);
            assert_eq!(
                get_row_indices(small_k.get(query_row)),
                get_row_indices(&expected[..7]),
                "{metric}"
            );
            assert_eq!(
                get_row_indices(large_k.get(query_row)),
                get_row_indices(&expected[..40]),
                "{metric}"
            );
            assert_eq!(
                get_row_indices(in_radius.get(query_row)),
                get_row_indices(&expected[..in_radius_count]),
                "{metric}"
            );
            assert!(
                (small_k.get(query_row)[6].distance - expected[6].distance).abs()
                    < T::from_f64(1e-4)
            );
        }
    });
}

#[test]
fn search_matches_brute_force_for_every_index_and_backend() {
    for metric in METRICS {
        for (row_count, feature_count) in
            [(50, 1), (900, 3), (600, 10), (600, 17), (3500, 30), (3300, 100)]
        {
            assert_exact(&generate_manifold::<f32>(row_count, 4, feature_count), metric);
        }
        assert_exact(&generate_manifold::<f64>(500, 2, 2), metric);
        assert_exact(&generate_manifold::<f64>(3300, 4, 97), metric);
    }
}

#[test]
fn search_breaks_ties_by_lower_row_index() {
    for feature_count in [2, 30] {
        let noise = generate_gaussian::<f32>(3400, feature_count, 4);
        let lattice = Matrix::from_fn(3400, feature_count, |row, values: &mut [f32]| {
            values.iter_mut().zip(noise.row(row as u32)).for_each(|(value, x)| *value = x.round());
        });
        let lattice = lattice.unwrap();
        METRICS[..3].iter().for_each(|&metric| assert_exact(&lattice, metric));
    }
}

#[test]
fn search_is_exact_for_clusters_far_from_the_origin() {
    let centered = generate_manifold::<f32>(3400, 3, 100);
    let shifted = Matrix::from_fn(3400, 100, |row, values: &mut [f32]| {
        let shift = [-900.0, 0.0, 3000.0][row % 3];
        values.iter_mut().zip(centered.row(row as u32)).for_each(|(value, x)| *value = x + shift);
    });
    let shifted = shifted.unwrap();
    METRICS[..3].iter().for_each(|&metric| assert_exact(&shifted, metric));
}

#[test]
fn infinite_radius_returns_all_other_rows() {
    for feature_count in [3, 40] {
        let points = generate_gaussian::<f32>(70, feature_count, 5);
        for metric in METRICS {
            let (rows, query) = (points.row_indices(), NeighborQuery::Radius(f32::INFINITY));
            let index =
                NeighborIndex::new(DistanceSource::new(&points, metric), rows.clone()).unwrap();
            let actual = index
                .build_neighbor_lists(
                    DistanceSource::new(&points, metric),
                    &rows,
                    query,
                    &ProgressTracker::NONE,
                )
                .unwrap();
            assert!(actual.iter().all(|list| list.len() == 69), "{metric}");
        }
    }
}

#[test]
fn calibrated_search_meets_target_recall_and_is_independent_of_the_batch() {
    let points = generate_manifold::<f32>(10_500, 12, 128);
    for metric in [Metric::Euclidean, Metric::Manhattan] {
        let mut index =
            NeighborIndex::new(DistanceSource::new(&points, metric), points.row_indices()).unwrap();
        let (query_rows, rows) = (Vec::from_iter(0..1000), points.row_indices());
        let search = |index: &NeighborIndex<f32>, query_rows| {
            index
                .build_neighbor_lists(
                    DistanceSource::new(&points, metric),
                    query_rows,
                    NeighborQuery::Knn(10),
                    &ProgressTracker::NONE,
                )
                .unwrap()
        };
        let expected = search(&index, &query_rows);
        assert!(index.calibrate_recall(DistanceSource::new(&points, metric), 10).unwrap() >= 0.99);
        assert!(!index.is_exact());
        let actual = search(&index, &query_rows);
        let hit_counts = query_rows.iter().map(|&row| {
            actual.get(row).iter().filter(|&neighbor| expected.get(row).contains(neighbor)).count()
        });
        assert!(hit_counts.sum::<usize>() >= 9900, "{metric}");
        assert_eq!(search(&index, &query_rows[77..78]).get(77), actual.get(77));
        let all_lists = search(&index, &rows);
        assert!(query_rows.iter().all(|&row| all_lists.get(row) == actual.get(row)));
    }
}

#[test]
fn search_returns_k_neighbors_when_centroid_distances_overflow() {
    let points = generate_gaussian::<f32>(40, 12, 6);
    let pruning = PruningFactors::exact(Metric::Euclidean.norm(), 12);
    for value in [1e25, f32::MAX, f32::MIN] {
        let params = IvfParams { axes: Vec::new(), centroids: vec![value; 24], pruning };
        let rows = points.row_indices();
        let index = NeighborIndex::build(
            DistanceSource::new(&points, Metric::Euclidean),
            rows.clone(),
            Some(params),
        )
        .unwrap();
        let actual = index
            .build_neighbor_lists(
                DistanceSource::new(&points, Metric::Euclidean),
                &rows,
                NeighborQuery::Knn(3),
                &ProgressTracker::NONE,
            )
            .unwrap();
        assert!(actual.iter().all(|list| list.len() == 3));
    }
}

fn assert_shared_search_matches_traversal<T: Scalar>(feature_count: usize, is_lattice: bool) {
    let mut all = generate_gaussian::<T>(6300, feature_count, 7);
    if is_lattice {
        all.values_mut().iter_mut().for_each(|x| *x = (*x * T::from_f64(3.0)).round());
    }
    let rows = all.row_indices();
    let points = all.select_rows(&rows[..300]).unwrap();
    let source = DistanceSource::new(&points, Metric::Euclidean);
    let index = NeighborIndex::new(source, points.row_indices()).unwrap();
    let search = |indices: &[u32], k| {
        let collect = |indices: &[u32], lists: NeighborLists<T>| {
            Ok(indices.iter().copied().zip(lists.iter().map(<[_]>::to_vec)).collect::<Vec<_>>())
        };
        index
            .search(source, Queries { matrix: &all, indices }, NeighborQuery::Knn(k), collect)
            .unwrap()
            .concat()
    };
    run_on_every_backend(|| {
        for k in [1, 8, 300] {
            for actual in search(&rows, k).into_iter().step_by(13) {
                // A single query shares no candidates.
                assert!(search(&[actual.0], k)[0] == actual, "{feature_count} {k}");
            }
        }
    });
}

#[test]
fn many_queries_in_each_leaf_get_the_neighbors_that_they_get_alone() {
    for (feature_count, is_lattice) in [(1, false), (2, false), (2, true), (3, false), (7, false)] {
        assert_shared_search_matches_traversal::<f32>(feature_count, is_lattice);
    }
    assert_shared_search_matches_traversal::<f64>(3, false);
}
