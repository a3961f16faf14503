use std::collections::BTreeSet;
use std::f64::consts::TAU;

use isofold_core::Norm;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::condensed::CondensedDistances;
use super::*;
use crate::data::Matrix;
use crate::data::Rows;
use crate::error::{Error, ParamName, Result};
use crate::metric::Metric;
use crate::params::RowLimit;
use crate::progress::{ProgressTracker, Silent};
use crate::random;
use crate::simd::run_on_every_backend;
use crate::testing::generate_gaussian;

pub fn generate_noisy_circle(rows: usize, noise: f64, seed: u64) -> Vec<f64> {
    let mut random = random::create_stream(seed, "circle");
    let mut point = |row| {
        // Few rows at random angles would leave real breaks in the circle.
        let fraction = if rows < 1000 { row as f64 / rows as f64 } else { random.random() };
        let (sin, cos) = (fraction * TAU).sin_cos();
        [cos, sin].map(|x| x + noise * random.sample::<f64, _>(StandardNormal))
    };
    (0..rows).flat_map(&mut point).collect()
}

pub fn create_x_lens_params() -> MapperParams {
    MapperParams { lenses: vec![Lens::Column("x".into())], ..MapperParams::default() }
}

/// Fits with the first feature as any column lens.
pub fn fit(params: MapperParams, values: &[f64], feature_count: usize) -> MapperResult {
    let x = values.iter().copied().step_by(feature_count).collect();
    params
        .check()
        .unwrap()
        .fit(&Rows::new(values, feature_count).unwrap(), vec![x], &Silent)
        .unwrap()
}

/// Returns the numbers of connected components and of independent cycles.
pub fn compute_betti_numbers(graph: &MapperGraph) -> (usize, usize) {
    let mut components: Vec<_> = (0..graph.nodes.len()).collect();
    for &[a, b] in &graph.edges {
        let (old, new) = (components[a], components[b]);
        components
            .iter_mut()
            .filter(|component| **component == old)
            .for_each(|component| *component = new);
    }
    let components = BTreeSet::from_iter(components).len();
    (components, graph.edges.len() + components - graph.nodes.len())
}

pub fn assert_is_nerve(graph: &MapperGraph, rows: usize) {
    let sets: Vec<_> = graph.nodes.iter().map(|node| BTreeSet::from_iter(&node.rows)).collect();
    assert_eq!(BTreeSet::from_iter(sets.iter().flatten()).len(), rows, "every row is in a node");
    let pairs = (0..sets.len()).flat_map(|a| (a + 1..sets.len()).map(move |b| [a, b]));
    let expected_edges: Vec<_> = pairs.filter(|&[a, b]| !sets[a].is_disjoint(&sets[b])).collect();
    assert_eq!(graph.edges, expected_edges);
}

#[test]
fn a_noisy_circle_has_one_loop() {
    for (rows, noise) in
        [(300, 0.03), (500, 0.05), (1000, 0.0), (1000, 0.05), (1000, 0.1), (3000, 0.1)]
    {
        for seed in 0..10 {
            let result = fit(create_x_lens_params(), &generate_noisy_circle(rows, noise, seed), 2);
            assert_eq!(
                compute_betti_numbers(&result.graph()),
                (1, 1),
                "{rows} rows, noise {noise}, seed {seed}"
            );
            assert!(!result.is_subdivided());
        }
    }
}

#[test]
fn sampled_fit_finds_the_loop_and_assigns_every_row() {
    let params = MapperParams { sample: Some(RowLimit::Rows(1000)), ..create_x_lens_params() };
    let graph = fit(params, &generate_noisy_circle(20_000, 0.05, 1), 2).graph();
    assert_eq!(compute_betti_numbers(&graph), (1, 1));
    assert_is_nerve(&graph, 20_000);
}

#[test]
fn separated_clusters_are_separate_components() {
    let mut values = generate_gaussian::<f64>(900, 5, 1).values().to_vec();
    values.chunks_mut(5).enumerate().for_each(|(row, point)| point[1] += (row % 3) as f64 * 20.0);
    let graph = fit(MapperParams { bins: vec![4], ..create_x_lens_params() }, &values, 5).graph();
    assert_eq!(compute_betti_numbers(&graph), (3, 0));
}

#[test]
fn one_bin_has_no_edges_and_one_cluster_is_a_chain() {
    let values = generate_noisy_circle(500, 0.1, 1);
    assert!(
        fit(MapperParams { bins: vec![1], ..create_x_lens_params() }, &values, 2)
            .graph()
            .edges
            .is_empty()
    );
    let chain =
        fit(MapperParams { clusters: Clusters::Ward(1), ..create_x_lens_params() }, &values, 2)
            .graph();
    assert_eq!(chain.edges, (0..9).map(|node| [node, node + 1]).collect::<Vec<_>>());
}

#[test]
fn edges_join_exactly_the_nodes_that_share_rows() {
    let points = generate_gaussian::<f64>(400, 3, 2);
    for overlap in [0.0, 0.3, 0.7] {
        for spacing in [Spacing::EqualWidth, Spacing::EqualCount] {
            for lenses in [vec![Lens::Density], vec![Lens::Eccentricity, Lens::Column("x".into())]]
            {
                let params = MapperParams {
                    lenses,
                    overlap: vec![overlap],
                    spacing,
                    bins: vec![5],
                    clusters: Clusters::Ward(3),
                    ..create_x_lens_params()
                };
                let graph = fit(params, points.values(), 3).graph();
                assert_is_nerve(&graph, 400);
                assert_eq!(graph.edges.is_empty(), overlap == 0.0);
            }
        }
    }
}

#[test]
fn bins_overlap_by_a_fraction_of_their_width_or_count() {
    let values: Vec<_> = (0..=730).map(|step| f64::from(step).powi(2)).collect();
    let params = MapperParams { clusters: Clusters::Ward(1), ..create_x_lens_params() };
    let result = fit(params.clone(), &values, 1);
    for [a, b] in result.clustering().intervals[0].array_windows() {
        assert!((a[1] - a[0] - 73_000.0).abs() < 1e-6 && (a[1] - b[0] - 21_900.0).abs() < 1e-6);
    }
    let graph = fit(MapperParams { spacing: Spacing::EqualCount, ..params }, &values, 1).graph();
    assert!(graph.nodes.iter().all(|node| node.rows.len().abs_diff(100) <= 1));
}

#[test]
fn duplicate_rows_form_one_node() {
    let graph = fit(MapperParams::default(), &[0.1; 200], 2).graph();
    assert_eq!((graph.nodes.len(), graph.nodes[0].rows.len()), (1, 100));
}

fn compute_distance_matrix(points: &Matrix<f32>, norm: Norm) -> Vec<Vec<f64>> {
    let from = |a| {
        (0..points.len() as u32).map(move |b| norm.distance(points.row(a), points.row(b)).into())
    };
    (0..points.len() as u32).map(|a| from(a).collect()).collect()
}

/// Merges the two closest clusters until `count` remain, by the definition of Ward linkage.
fn compute_naive_ward_labels(mut distances: Vec<Vec<f64>>, count: usize) -> Vec<u32> {
    let len = distances.len();
    let mut clusters: Vec<_> = (0..len).collect();
    let mut active = clusters.clone();
    while active.len() > count {
        let size = |cluster| clusters.iter().filter(|&&other| other == cluster).count() as f64;
        let all =
            active.iter().flat_map(|&a| active.iter().map(move |&b| (a, b))).filter(|(a, b)| a < b);
        let (a, b) =
            all.min_by(|x, y| distances[x.0][x.1].total_cmp(&distances[y.0][y.1])).unwrap();
        for &k in active.iter().filter(|&&k| k != a && k != b) {
            let parts = [a, b].map(|end| (size(end) + size(k)) * distances[k][end].powi(2));
            let squared = parts[0] + parts[1] - size(k) * distances[a][b].powi(2);
            distances[k][a] = (squared / (size(a) + size(b) + size(k))).sqrt();
            distances[a][k] = distances[k][a];
        }
        active.retain(|&cluster| cluster != b);
        clusters.iter_mut().filter(|cluster| **cluster == b).for_each(|cluster| *cluster = a);
    }
    clusters.iter().map(|cluster| active.binary_search(cluster).unwrap() as u32).collect()
}

#[test]
fn distances_quantiles_and_ward_match_their_definitions() {
    let points = generate_gaussian::<f32>(131, 7, 3);
    for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev, Metric::Minkowski(3.0)]
    {
        let norm = metric.norm();
        let pairs = compute_distance_matrix(&points, norm);
        let expected = compute_naive_ward_labels(pairs.clone(), 9);
        run_on_every_backend(|| {
            let condensed =
                CondensedDistances::compute(&points, metric, &ProgressTracker::NONE).unwrap();
            let mut all = Vec::new();
            for (row, expected) in pairs.iter().enumerate() {
                let actual =
                    condensed.row(row).iter().map(|&reduced| f64::from(norm.from_reduced(reduced)));
                assert!(
                    actual
                        .zip(expected)
                        .all(|(actual, expected)| (actual / expected - 1.0).abs() < 1e-5)
                );
                all.extend(condensed.row(row));
            }
            assert_eq!(
                Some(condensed.compute_quantile(0.1)),
                crate::linalg::quantile::quantile(all, 0.1)
            );
            let merges = linkage::compute_ward_linkage(
                condensed.extract_square(&points.row_indices()).unwrap(),
                norm,
            );
            assert_eq!(cut::cut_to_count(&merges, 9), expected, "{norm:?}");
        });
    }
}

#[test]
fn dot_product_kernel_preserves_small_distances() {
    let noise = generate_gaussian::<f32>(300, 40, 8);
    let points = Matrix::from_fn(300, 40, |row, out: &mut [f32]| {
        let center = (row % 3) as f32 * 500.0;
        out.iter_mut().zip(noise.row(row as u32)).for_each(|(out, x)| *out = center + x);
    });
    let points = points.unwrap();
    let condensed =
        CondensedDistances::compute(&points, Metric::Euclidean, &ProgressTracker::NONE).unwrap();
    for (row, expected) in compute_distance_matrix(&points, Norm::Euclidean).iter().enumerate() {
        for (&squared, expected) in condensed.row(row).iter().zip(expected) {
            assert!((f64::from(squared).sqrt() / expected - 1.0).abs() < 1e-4);
        }
    }
}

#[test]
fn density_counts_neighbors_and_eccentricity_is_the_mean_distance() {
    let points = generate_gaussian::<f32>(300, 4, 4);
    let values: Vec<_> = points.values().iter().map(|&x| f64::from(x) * 100.0).collect();
    let lenses = vec![Lens::Density, Lens::Eccentricity];
    let params = MapperParams { lenses, lens_radius: Some(150.0), ..create_x_lens_params() };
    let unsampled = fit(params.clone(), &values, 4).lenses;
    let sampled =
        fit(MapperParams { sample: Some(RowLimit::Rows(299)), ..params }, &values, 4).lenses;
    for (row, distances) in compute_distance_matrix(&points, Norm::Euclidean).iter().enumerate() {
        assert_eq!(
            unsampled[0][row],
            distances.iter().filter(|&&distance| distance <= 1.5).count() as f64
        );
        assert!((unsampled[1][row] - distances.iter().sum::<f64>() / 3.0).abs() < 1e-3);
        assert!(
            (sampled[0][row] - unsampled[0][row]).abs() <= 1.0
                && (sampled[1][row] - unsampled[1][row]).abs() < 2.0
        );
    }
}

#[test]
fn precomputed_distances_give_the_graph_of_their_metric() {
    let points = generate_gaussian::<f32>(200, 3, 5);
    let values: Vec<_> = points.values().iter().map(|&x| x.into()).collect();
    for (metric, norm) in
        [(Metric::Euclidean, Norm::Euclidean), (Metric::Chebyshev, Norm::Chebyshev)]
    {
        let create_params = |metric| MapperParams {
            metric,
            clusters: Clusters::Ward(3),
            lens_radius: Some(1.0),
            ..MapperParams::default()
        };
        let precomputed = fit(
            create_params(Metric::Precomputed),
            &compute_distance_matrix(&points, norm).concat(),
            200,
        );
        assert_eq!(precomputed.graph(), fit(create_params(metric), &values, 3).graph());
    }
}

#[test]
fn every_lens_works_with_every_metric() {
    let points = generate_gaussian::<f32>(120, 4, 6);
    let (values, matrix): (Vec<_>, _) = (
        points.values().iter().map(|&x| x.into()).collect(),
        compute_distance_matrix(&points, Norm::Euclidean).concat(),
    );
    for metric in ["euclidean", "manhattan", "chebyshev", "cosine", "minkowski:3", "precomputed"] {
        for lens in [Lens::Density, Lens::Eccentricity, Lens::Pca, Lens::Isomap] {
            let params = MapperParams {
                metric: metric.parse().unwrap(),
                lenses: vec![lens; 2],
                bins: vec![3],
                ..create_x_lens_params()
            };
            let result = if metric == "precomputed" {
                fit(params, &matrix, 120)
            } else {
                fit(params, &values, 4)
            };
            assert_is_nerve(&result.graph(), 120);
            assert!(result.lenses.iter().all(|lens| lens.iter().any(|&value| value != lens[0])));
        }
    }
}

struct Chunked<'a> {
    rows: Rows<'a>,
    chunk_size: usize,
}

impl RowSource for Chunked<'_> {
    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn feature_count(&self) -> usize {
        self.rows.width()
    }

    fn scan(&self, visit: &mut (dyn FnMut(usize, Rows) -> Result<()> + Send)) -> Result<()> {
        let mut starts = (0..self.row_count()).step_by(self.chunk_size);
        starts.try_for_each(|start| {
            visit(start, self.rows.slice(start..self.row_count().min(start + self.chunk_size)))
        })
    }
}

#[test]
fn graph_is_independent_of_threads_chunks_and_slider_settings() {
    let points = generate_gaussian::<f64>(1500, 12, 7);
    let rows = Rows::new(points.values(), 12).unwrap();
    for sample in [None, Some(RowLimit::Rows(400))] {
        let mapper =
            MapperParams { lenses: vec![Lens::Eccentricity], sample, ..create_x_lens_params() }
                .check()
                .unwrap();
        let expected = mapper.fit(&rows, vec![], &Silent).unwrap();
        for threads in [1, 5] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let actual = pool
                .install(|| {
                    mapper.fit_all_settings(
                        &Chunked { rows, chunk_size: 97 * threads },
                        vec![],
                        &Silent,
                    )
                })
                .unwrap();
            assert_eq!((&actual.lenses, actual.graph()), (&expected.lenses, expected.graph()));
            assert_is_nerve(&actual.clusterings[19].build_graph(3), 1500);
        }
    }
}

#[test]
fn invalid_params_and_fits_over_budget_are_rejected() {
    let get_invalid_param = |params: MapperParams| match params.check() {
        Err(Error::InvalidParam { name: setting, .. }) => setting,
        other => panic!("{other:?}"),
    };
    assert_eq!(
        get_invalid_param(MapperParams { bins: vec![0], ..create_x_lens_params() }),
        ParamName::Bins
    );
    assert_eq!(
        get_invalid_param(MapperParams { overlap: vec![f64::NAN], ..create_x_lens_params() }),
        ParamName::Overlap
    );
    assert_eq!(
        get_invalid_param(MapperParams { clusters: Clusters::Ward(0), ..create_x_lens_params() }),
        ParamName::Clusters
    );
    assert_eq!(
        get_invalid_param(MapperParams { lens_radius: Some(1.0), ..create_x_lens_params() }),
        ParamName::LensRadius
    );
    assert_eq!(
        get_invalid_param(MapperParams { lenses: vec![], ..create_x_lens_params() }),
        ParamName::Lens
    );
    let mapper = MapperParams { memory: 256 << 20, ..create_x_lens_params() }.check().unwrap();
    let Err(Error::Memory { suggestion: Some((_, sample)), .. }) =
        mapper.check_memory(1_000_000, 3, 1)
    else {
        panic!()
    };
    let smaller =
        MapperParams { sample: Some(RowLimit::Rows(sample)), ..(*mapper).clone() }.check().unwrap();
    assert!(smaller.check_memory(1_000_000, 3, 1).is_ok());
}
