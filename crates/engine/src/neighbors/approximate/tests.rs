use isofold_core::Norm;

use super::all_pairs::scan_all_pairs;
use super::build::{ApproximateFit, fit_approximate_index};
use super::codes::Codes;
use super::index::ApproximateIndex;
use super::scan::PackedCodes;
use crate::data::{Matrix, Queries};
use crate::neighbors::lists::NeighborLists;
use crate::neighbors::query::sort_neighbors;
use crate::progress::ProgressTracker;
use crate::simd::{reduced_distance, run_on_every_backend, vectorized};
use crate::testing::{generate_gaussian, generate_manifold};

const ROW_COUNT: usize = 10_500;
const QUERY_COUNT: usize = 500;

#[test]
fn both_kernels_give_distances_within_the_rounding_error_on_every_backend() {
    for feature_count in [33, 384, 5001] {
        let mut points = generate_gaussian::<f32>(40, feature_count, 1);
        let mut rows = points.values_mut().chunks_mut(feature_count);
        // The extremes of the accumulators: zero, constant and opposite rows, and one large value.
        [0.0, 1.0, -1.0].iter().for_each(|&value| rows.next().unwrap().fill(value));
        rows.next().unwrap()[..2].fill(-1e4);
        run_on_every_backend(|| {
            let codes = Codes::new(&points, &points.row_indices()).unwrap();
            let queries = codes.to_queries(&points.row_indices());
            for (query, pool) in
                (0..).zip(PackedCodes::new(&codes, 0..40).find_nearest(&queries, 40))
            {
                assert_eq!(pool.candidates.len(), 40);
                for candidate in pool.candidates {
                    let row = candidate.index();
                    let expected = Norm::Euclidean.distance(points.row(query), points.row(row));
                    let paired = vectorized!(simd => codes.compute_squared_distance(simd, queries.get(query as usize), row));
                    // No component is off by more than half a step, which is √3 standard deviations.
                    let tolerance =
                        1.74 * (codes.estimate_error(query) + codes.estimate_error(row)) + 1e-6;
                    for actual in [candidate.squared_distance(), paired] {
                        assert!(
                            (actual.sqrt() - expected).abs() <= tolerance,
                            "{feature_count} {query} {row}"
                        );
                    }
                }
            }
        });
    }
}

#[test]
fn comparing_each_pair_once_finds_what_a_full_scan_does() {
    let points = generate_gaussian::<f32>(1000, 40, 2);
    let codes = Codes::new(&points, &points.row_indices()).unwrap();
    let expected =
        PackedCodes::new(&codes, 0..1000).find_nearest(&codes.to_queries(&points.row_indices()), 9);
    let actual = scan_all_pairs(&codes, 9, &ProgressTracker::NONE).unwrap().concat();
    assert_eq!(actual.len(), 1000);
    for (actual, expected) in actual.iter().zip(expected) {
        assert!(actual.iter_indices().eq(expected.iter_indices()));
    }
}

fn search_rows(
    index: &ApproximateIndex<f32>,
    points: &Matrix<f32>,
    queries: Queries<f32>,
) -> Vec<Vec<u32>> {
    let collect = |rows: &[u32], lists: NeighborLists<f32>| {
        let lists = lists.iter().map(|list| list.iter().map(|neighbor| neighbor.row).collect());
        Ok(rows.iter().copied().zip(lists).collect::<Vec<(u32, Vec<u32>)>>())
    };
    let mut results = index.search(points, queries, 10, &collect).unwrap().concat();
    results.sort();
    results.into_iter().map(|(_, list)| list).collect()
}

/// The nearest 10 rows to `query`, after `skipped_count` nearer ones.
fn search_brute_force(
    points: &Matrix<f32>,
    norm: Norm,
    query: &[f32],
    skipped_count: usize,
) -> Vec<u32> {
    let distances =
        points.map_rows(|row| vectorized!(simd => reduced_distance(simd, norm, query, row)));
    let neighbors =
        (0..).zip(distances).map(|(row, distance)| isofold_core::Neighbor { distance, row });
    sort_neighbors(neighbors.collect())[skipped_count..][..10]
        .iter()
        .map(|neighbor| neighbor.row)
        .collect()
}

fn assert_recall(
    rank: usize,
    norm: Norm,
    row_count: usize,
    feature_count: usize,
) -> ApproximateIndex<f32> {
    let all = generate_manifold::<f32>(row_count + QUERY_COUNT, rank, feature_count);
    let rows = all.row_indices();
    let (points, unseen) = (all.select_rows(&rows[..row_count]).unwrap(), &rows[row_count..]);
    let ApproximateFit { index, lists, recall } =
        fit_approximate_index(&points, norm, 10, &ProgressTracker::NONE).unwrap().unwrap();
    assert!(recall >= 0.99);
    assert!(lists.iter().all(|list| list.len() == 10));

    let results = search_rows(&index, &points, Queries { matrix: &all, indices: unseen });
    let mut hit_counts = [0, 0];
    for (row, (&unseen_row, result)) in (0..).zip(unseen.iter().zip(&results)) {
        let expected = search_brute_force(&points, norm, points.row(row), 1);
        hit_counts[0] +=
            lists.get(row).iter().filter(|neighbor| expected.contains(&neighbor.row)).count();
        let expected = search_brute_force(&points, norm, all.row(unseen_row), 0);
        hit_counts[1] += result.iter().filter(|row| expected.contains(row)).count();
    }
    assert!(
        hit_counts.iter().all(|&count| count >= QUERY_COUNT * 99 / 10),
        "{rank} {norm:?} {hit_counts:?}"
    );
    assert_eq!(
        search_rows(&index, &points, Queries { matrix: &all, indices: &unseen[7..8] }),
        results[7..8]
    );
    index
}

#[test]
fn training_rows_and_new_rows_have_the_target_recall_in_any_batch() {
    assert!(assert_recall(5, Norm::Euclidean, ROW_COUNT, 64).graph.is_none());
    assert!(assert_recall(14, Norm::Euclidean, 4 * ROW_COUNT, 64).graph.is_some());
    assert!(assert_recall(40, Norm::Euclidean, ROW_COUNT, 64).graph.is_some());
    assert!(assert_recall(20, Norm::Manhattan, ROW_COUNT, 64).graph.is_some());
    assert!(assert_recall(12, Norm::Euclidean, ROW_COUNT, 512).encoder.is_projecting());
}

#[test]
fn rows_whose_neighbors_are_within_the_rounding_error_get_no_approximate_index() {
    let mut points = generate_gaussian::<f32>(ROW_COUNT, 40, 3);
    for (row, values) in points.values_mut().chunks_mut(40).enumerate() {
        values.iter_mut().for_each(|value| *value += [-900.0, 3000.0][row % 2]);
    }
    assert!(
        fit_approximate_index(&points, Norm::Euclidean, 10, &ProgressTracker::NONE)
            .unwrap()
            .is_none()
    );
}
