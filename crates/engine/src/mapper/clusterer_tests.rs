//! Automatic clustering, DBSCAN, and covers that differ between lenses.

use std::f64::consts::TAU;

use rand::RngExt;

use super::params::{Clusters, Lens, MapperParams};
use super::tests::{
    assert_is_nerve, compute_betti_numbers, create_x_lens_params, fit, generate_noisy_circle,
};
use crate::data::Rows;
use crate::error::{Error, ParamName};
use crate::params::RowLimit;
use crate::progress::Silent;
use crate::random;
use crate::testing::generate_gaussian;

#[test]
fn small_circles_keep_their_loop() {
    let has_one_loop = |values: &[f64]| {
        compute_betti_numbers(&fit(create_x_lens_params(), values, 2).graph()) == (1, 1)
    };
    for row_count in [50, 100, 200] {
        for (seed, noise) in (0..).zip([0.0, 0.02, 0.05, 0.05, 0.1]) {
            let circle = generate_noisy_circle(row_count, noise, seed);
            assert!(has_one_loop(&circle), "{row_count} rows, noise {noise}");
        }
    }
    // Random angles sometimes leave a real break.
    let has_loop_at_random_angles = |&seed: &u64| {
        let mut random = random::create_stream(seed, "angles");
        let angles = (0..100).map(|_| random.random::<f64>() * TAU);
        has_one_loop(&angles.flat_map(|angle| [angle.cos(), angle.sin()]).collect::<Vec<_>>())
    };
    let loop_count = (0..100).filter(has_loop_at_random_angles).count();
    assert!(loop_count >= 85, "{loop_count} of 100");
}

#[test]
fn iris_has_two_to_four_components() {
    let lines = include_str!("../../tests/data/iris.csv").lines();
    let cells = lines.flat_map(|line| line.split(',').take(4));
    let values: Vec<f64> = cells.filter_map(|cell| cell.parse().ok()).collect();
    assert_eq!(values.len(), 600);
    for lens in [Lens::Density, Lens::Pca] {
        for bins in [vec![], vec![8], vec![10]] {
            let params = MapperParams { lenses: vec![lens.clone()], bins, ..Default::default() };
            let (component_count, _) = compute_betti_numbers(&fit(params, &values, 4).graph());
            assert!((2..=4).contains(&component_count), "{lens}: {component_count}");
        }
    }
}

#[test]
fn one_gap_does_not_end_the_subdivision_of_other_bins() {
    let mut values = generate_gaussian::<f64>(2000, 20, 1).values().to_vec();
    let count_nodes = |values: &[f64], bins| {
        let result = fit(MapperParams { bins: vec![bins], ..create_x_lens_params() }, values, 20);
        assert!(result.is_subdivided());
        result.graph().nodes.len()
    };
    let expected = count_nodes(&values, 10);
    assert!((60..=100).contains(&expected), "{expected}");
    // A distant group of 30 rows, within one bin.
    values.chunks_mut(20).take(30).for_each(|row| (row[0], row[1]) = (2.0, row[1] + 100.0));
    assert!(count_nodes(&values, 10).abs_diff(expected) <= 5);
    let counts: Vec<_> = (14..=20).map(|bins| count_nodes(&values, bins)).collect();
    assert!(counts.array_windows().all(|[a, b]| a.abs_diff(*b) <= 15), "{counts:?}");
}

#[test]
fn low_dimensional_rows_without_gaps_give_a_path() {
    let mut random = random::create_stream(0, "square");
    let values: Vec<f64> = (0..4000).map(|_| random.random()).collect();
    let graph = fit(create_x_lens_params(), &values, 2).graph();
    assert_eq!((graph.nodes.len(), compute_betti_numbers(&graph)), (10, (1, 0)));
}

#[test]
fn every_slider_position_of_a_sampled_fit_equals_its_own_fit() {
    let points = generate_gaussian::<f64>(1200, 8, 7);
    let rows = Rows::new(points.values(), 8).unwrap();
    for bins in [vec![], vec![6, 3]] {
        let lenses = [Lens::Eccentricity, Lens::Pca][..bins.len().max(1)].to_vec();
        let sample = Some(RowLimit::Rows(300));
        let params = MapperParams { lenses, bins, sample, ..Default::default() };
        let all = params.clone().check().unwrap().fit_all_settings(&rows, vec![], &Silent).unwrap();
        for (index, clustering) in all.clusterings.iter().enumerate() {
            for setting in [0, index + 1] {
                let (bins, clusters) = (clustering.bin_counts.clone(), all.clusters[setting]);
                let own =
                    fit(MapperParams { bins, clusters, ..params.clone() }, points.values(), 8);
                assert_eq!(clustering.build_graph(setting), own.graph(), "position {index}");
            }
        }
    }
}

#[test]
fn each_lens_has_its_own_bins_and_overlap() {
    let points = generate_gaussian::<f64>(400, 3, 2);
    let params = MapperParams {
        lenses: vec![Lens::Column("x".into()), Lens::Eccentricity],
        bins: vec![3, 5],
        overlap: vec![0.0, 0.4],
        clusters: Clusters::Ward(1),
        ..Default::default()
    };
    let result = fit(params, points.values(), 3);
    let (graph, intervals) = (result.graph(), &result.clustering().intervals);
    assert_is_nerve(&graph, 400);
    assert_eq!([intervals[0].len(), intervals[1].len()], [3, 5]);
    for node in &graph.nodes {
        for (lens, bin) in [node.bin / 5, node.bin % 5].into_iter().enumerate() {
            let [low, high] = intervals[lens][bin];
            let is_inside = |&row: &u32| (low..=high).contains(&result.lenses[lens][row as usize]);
            assert!(node.rows.iter().all(is_inside));
        }
    }
    let is_in_one_column = |&[a, b]: &[usize; 2]| graph.nodes[a].bin / 5 == graph.nodes[b].bin / 5;
    assert!(!graph.edges.is_empty() && graph.edges.iter().all(is_in_one_column));
}

#[test]
fn dbscan_keeps_border_rows_and_omits_noise() {
    let values = [0.0, 1.0, 2.0, 50.0, 100.0, 101.0, 102.0, 103.0, 200.0, 201.0];
    let dbscan = MapperParams { clusters: Clusters::Dbscan, ..create_x_lens_params() };
    let result = fit(MapperParams { bins: vec![1], eps: Some(1.1), ..dbscan.clone() }, &values, 1);
    let nodes: Vec<_> = result.graph().nodes.into_iter().map(|node| node.rows).collect();
    assert_eq!(nodes, [vec![0, 1, 2], vec![4, 5, 6, 7]]);
    assert_eq!(result.count_noise_rows(), 3);

    let circle = fit(dbscan, &generate_noisy_circle(600, 0.03, 0), 2);
    assert_eq!(compute_betti_numbers(&circle.graph()), (1, 1));
    assert!((0.05..0.2).contains(&circle.eps.unwrap()), "{:?}", circle.eps);
}

#[test]
fn inapplicable_dbscan_and_cover_values_are_rejected() {
    let dbscan = || MapperParams { clusters: Clusters::Dbscan, ..Default::default() };
    for (params, expected) in [
        (MapperParams { eps: Some(1.0), ..Default::default() }, ParamName::Eps),
        (MapperParams { eps: Some(f64::NAN), ..dbscan() }, ParamName::Eps),
        (MapperParams { min_samples: Some(0), ..dbscan() }, ParamName::MinSamples),
        (MapperParams { bins: vec![2, 3], ..dbscan() }, ParamName::Bins),
        (MapperParams { overlap: vec![0.1, 0.2], ..dbscan() }, ParamName::Overlap),
    ] {
        assert!(
            matches!(params.check(), Err(Error::InvalidParam { name, .. }) if name == expected)
        );
    }
}
