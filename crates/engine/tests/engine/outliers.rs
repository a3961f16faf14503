//! Rows that are excluded from a fit: glitches, sentinels and hubs.

use isofold_engine::*;
use rand::RngExt;
use rand_distr::{Cauchy, Distribution};

use crate::support::*;

#[test]
fn glitches_in_five_percent_of_the_rows_leave_a_roll_intact() {
    for seed in 0..12 {
        let row_count = [1500, 2500, 6000][seed as usize % 3];
        let (mut roll, mut rng) = (generate_roll(row_count, seed), create_rng(!seed));
        for row in roll.points.chunks_mut(3).take(row_count / 20) {
            let exponent: f64 = rng.random();
            for value in row {
                match seed % 4 {
                    0 => *value *= 3000_f64.powf(exponent),
                    1 => *value *= 5.0 / exponent,
                    2 => *value += Cauchy::new(0.0, 30.0).unwrap().sample(&mut rng),
                    _ => *value = rng.random_range(-1000.0..1000.0),
                }
            }
        }
        roll.truth[..row_count / 20].fill([f64::NAN; 2]);
        let fit = fit_rows(Params::default(), &roll.points, 3);
        let disparity = compute_disparity(get_coordinates(&fit), &roll.truth);
        assert!(disparity < 0.01, "seed {seed}: {disparity} {:?}", fit.report.repairs);
        assert!(matches!(fit.report.repairs[0], Repair::Outliers { .. }), "seed {seed}");
    }
}

/// The disparity on the clean rows between their own fit and one with sentinels, and its repairs.
fn fit_with_sentinels(
    params: Params,
    row_count: usize,
    sentinel_count: usize,
) -> (f64, Vec<Repair>) {
    let clean = generate_roll(row_count, 7).points;
    let sentinels =
        clean.chunks(3).take(sentinel_count).flat_map(|row| [row[0], -999_999.0, row[2]]);
    let corrupt: Vec<_> = clean.iter().copied().chain(sentinels).collect();
    let [expected, actual] = [&clean, &corrupt].map(|values| fit_rows(params.clone(), values, 3));
    let coordinates = &get_coordinates(&actual)[..2 * row_count];
    (procrustes::disparity(get_coordinates(&expected), coordinates, 2), actual.report.repairs)
}

#[test]
fn sentinels_are_excluded_by_every_method_unless_outliers_are_kept() {
    for method in [Method::Isomap, Method::Mds, Method::ClassicalMds, Method::Pca] {
        let params = Params { method, ..Params::default() };
        let (disparity, repairs) = fit_with_sentinels(params.clone(), 1500, 15);
        assert!(disparity < 1e-6, "{method}: {disparity}");
        assert_eq!(repairs, [Repair::Outliers { rows: 15 }]);
        let (_, repairs) = fit_with_sentinels(Params { keep_outliers: true, ..params }, 1500, 15);
        assert!(
            !repairs.iter().any(|repair| matches!(repair, Repair::Outliers { .. })),
            "{method}"
        );
    }
}

#[test]
fn pca_of_a_long_stream_excludes_sentinels_whether_or_not_they_are_sampled() {
    let params = Params { method: Method::Pca, ..Params::default() };
    let mut kinds = Vec::new();
    for sentinel_count in [1, 4000] {
        let (disparity, repairs) = fit_with_sentinels(params.clone(), 400_000, sentinel_count);
        assert!(disparity < 0.01, "{sentinel_count} sentinels: {disparity}");
        kinds.extend(repairs);
    }
    assert!(matches!(kinds[..], [Repair::Subsampled { .. }, Repair::Outliers { .. }]), "{kinds:?}");
}

#[test]
fn pca_fits_a_large_distant_cluster_and_rare_rows_of_a_constant_stream() {
    let params = Params { method: Method::Pca, ..Params::default() };
    let mut clusters = sample_gaussian(1000 * 4, 0);
    clusters.chunks_mut(4).take(200).for_each(|row| row[0] += 100.0);
    let mut rare_rows = vec![0.0; 400_000 * 4];
    rare_rows[0] = 100.0;
    for values in [clusters, rare_rows] {
        let fit = fit_rows(params.clone(), &values, 4);
        assert_eq!(fit.report.repairs, []);
        assert!(get_coordinates(&fit)[0] > 70.0);
    }
}

/// Unit vectors in ten overlapping clusters, whose neighbors are farther away than the origin.
fn generate_unit_vectors(row_count: usize, feature_count: usize, seed: u64) -> Vec<f64> {
    let centers = sample_gaussian(10 * feature_count, seed);
    let mut values = sample_gaussian(row_count * feature_count, !seed);
    values.iter_mut().zip(centers.iter().cycle()).for_each(|(x, center)| *x += 0.35 * center);
    for row in values.chunks_mut(feature_count) {
        let norm = row.iter().map(|x| x * x).sum::<f64>().sqrt();
        row.iter_mut().for_each(|x| *x /= norm);
    }
    values
}

#[test]
fn zero_vectors_among_unit_vectors_do_not_change_the_embedding() {
    for (seed, zero_count) in [(0, 1), (1, 1), (2, 3), (3, 40)] {
        let clean = generate_unit_vectors(1000, 128, seed);
        let corrupt = [&clean[..], &vec![0.0; 128 * zero_count]].concat();
        let [expected, actual] =
            [&clean, &corrupt].map(|values| fit_rows(Params::default(), values, 128));
        assert_eq!(expected.report.repairs, []);
        assert_eq!(actual.report.repairs, [Repair::Hubs { rows: zero_count }]);
        let coordinates = &get_coordinates(&actual)[..2000];
        assert!(procrustes::disparity(get_coordinates(&expected), coordinates, 2) < 1e-4);
        assert_eq!(transform_rows(&actual.model, &corrupt, 128), get_coordinates(&actual));
    }
}

#[test]
fn hubs_from_varying_norms_are_reported_and_the_cosine_metric_has_none() {
    let (mut values, mut rng) = (generate_unit_vectors(1000, 128, 5), create_rng(5));
    for row in values.chunks_mut(128) {
        let norm = rng.random_range(0.2..2.0);
        row.iter_mut().for_each(|x| *x *= norm);
    }
    for (metric, expected) in [(Metric::Euclidean, true), (Metric::Cosine, false)] {
        let report = fit_rows(Params { metric, ..Params::default() }, &values, 128).report;
        assert_eq!(report.notes.iter().any(|note| matches!(note, Note::Hubs { .. })), expected);
        assert_eq!(report.repairs, []);
    }
}

#[test]
fn hubs_of_noise_with_similar_norms_are_not_reported() {
    for seed in 0..4 {
        let params = Params { graph: Some(GraphMode::Plain), ..Params::default() };
        let report = fit_rows(params, &sample_gaussian(600 * 200, seed), 200).report;
        assert!(!report.notes.iter().any(|note| matches!(note, Note::Hubs { .. })), "seed {seed}");
    }
}
