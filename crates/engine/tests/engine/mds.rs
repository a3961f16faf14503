//! MDS by stress minimization.

use isofold_engine::*;
use proptest::prelude::*;
use rand::RngExt;

use crate::support::*;

pub fn make_mds_params() -> Params {
    Params { method: Method::Mds, ..Params::default() }
}

pub fn make_f64_params(method: Method, metric: Metric) -> Params {
    Params { method, metric, precision: Precision::Double, ..Params::default() }
}

fn make_precomputed_params() -> Params {
    make_f64_params(Method::Mds, Metric::Precomputed)
}

/// The Euclidean distance from each of `rows` to each of `others`.
pub fn compute_distances(rows: &[f64], others: &[f64], feature_count: usize) -> Vec<f64> {
    let distance = |a, b| isofold_core::Norm::Euclidean.distance(a, b);
    rows.chunks(feature_count)
        .flat_map(|a| others.chunks(feature_count).map(move |b| distance(a, b)))
        .collect()
}

fn sum_squared_errors(actual: &[f64], expected: &[f64]) -> f64 {
    actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum()
}

/// Reads a distance matrix and its row count from the public data sets. Panics if it is absent.
pub fn read_public_matrix(name: &str) -> (Vec<f64>, usize) {
    let default_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");
    let directory = std::env::var_os("ISOFOLD_DATA").unwrap_or_else(|| default_directory.into());
    let path = std::path::Path::new(&directory).join(format!("{name}.csv"));
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| {
        panic!("cannot read {}: {error}; set ISOFOLD_DATA", path.display())
    });
    let cells = text.lines().skip(1).flat_map(|line| line.split(',').skip(1));
    (cells.map(|cell| cell.parse().unwrap()).collect(), text.lines().count() - 1)
}

fn fit_with_setup(
    params: Params,
    (values, feature_count): (&[f64], usize),
    configure: impl FnOnce(&mut Fitter) -> Result<()>,
) -> Result<Fit> {
    let mut fitter = params.check()?.fitter(Feature::unnamed(feature_count), None)?;
    configure(&mut fitter)?;
    fitter.fit_all(Rows::new(values, feature_count)?, &Silent)
}

#[test]
#[ignore = "needs the public data sets"]
fn mds_of_ekman_and_eurodist_has_the_known_stress() {
    // The value for ekman is de Leeuw's, which sums over the full matrix.
    for (name, expected) in [("ekman", 2.111_411_273_907_6 / 2.0), ("eurodist", 3_356_497.366)] {
        let (matrix, row_count) = read_public_matrix(name);
        for (precision, tolerance) in [(Precision::Double, 1e-8), (Precision::Single, 2e-6)] {
            let stress =
                fit_rows(Params { precision, ..make_precomputed_params() }, &matrix, row_count)
                    .report
                    .stress;
            assert!((stress.unwrap() / expected - 1.0).abs() < tolerance, "{name} {stress:?}");
        }
    }
}

#[test]
fn mds_stress_on_digits_matches_the_best_reference() {
    let stress =
        fit_rows(make_mds_params(), &read_labeled("digits").0, 64).report.stress_1.unwrap();
    assert!(stress < 0.3271 * 1.002, "{stress}");
}

#[test]
fn mds_of_iris_separates_setosa() {
    let (iris, species) = read_labeled("iris");
    let result = fit_rows(make_mds_params(), &iris, 4);
    let (setosa, others) =
        get_coordinates(&result).split_at(2 * species.partition_point(|&kind| kind == 0));
    assert!(compute_distances(setosa, others, 2).iter().all(|&distance| distance > 1.0));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reported_stress_matches_the_coordinates_and_never_increases(
        row_count in 8..70_usize, dims in 1..5_usize, duplicate_count in 0..4_usize, seed: u64
    ) {
        let mut rows = sample_gaussian(6 * row_count, seed);
        rows.extend_from_within(..6 * duplicate_count);
        let expected = compute_distances(&rows, &rows, 6);
        let mut previous_stress = f64::INFINITY;
        for iterations in [0, 1, 2, 3, 5, 8, 13, 21, 34, 200] {
            let result = fit_rows(Params { dims, max_iterations: Some(iterations), ..make_mds_params() }, &rows, 6);
            let actual = compute_distances(get_coordinates(&result), get_coordinates(&result), dims);
            let (error, stress) = (sum_squared_errors(&actual, &expected), result.report.stress.unwrap());
            let stress_1 = (error / expected.iter().map(|x| x * x).sum::<f64>()).sqrt();
            prop_assert!((error / 2.0 / stress - 1.0).abs() < 1e-4);
            prop_assert!((result.report.stress_1.unwrap() - stress_1).abs() < 1e-5);
            prop_assert!(stress <= previous_stress && result.report.iterations <= Some(iterations));
            previous_stress = stress;
        }
    }
}

#[test]
fn mds_recovers_planar_points_in_fit_and_transform() {
    let plane = sample_gaussian(2 * 1600, 1);
    let rows: Vec<_> = plane.chunks(2).flat_map(|p| [0.6 * p[0], p[1] + 7.0, 0.8 * p[0]]).collect();
    let params = Params {
        sample: limit_rows(1200),
        dims: 3,
        ..make_f64_params(Method::Mds, Metric::Euclidean)
    };
    let result = fit_rows(params, &rows, 3);
    let actual =
        compute_distances(get_coordinates(&result), &get_coordinates(&result)[..3 * 20], 3);
    assert!(sum_squared_errors(&actual, &compute_distances(&plane, &plane[..2 * 20], 2)) < 1e-16);
    assert_eq!(result.report.notes, [Note::ZeroAxes { axes: 1 }]);
}

#[test]
fn mds_separates_distinct_rows_with_equal_initial_coordinates() {
    // Classical MDS embeds both poles of an octahedron at the origin.
    let corners = [3.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 1.0];
    let result = fit_rows(make_mds_params(), &[corners, corners.map(|x| -x)].concat(), 3);
    assert!(
        compute_distances(&get_coordinates(&result)[4..6], &get_coordinates(&result)[10..], 2)[0]
            > 0.5
    );
}

#[test]
fn stop_criterion_is_scale_invariant() {
    let iris = read_labeled("iris").0;
    let run_fit = |scale: f64, change| {
        let params = Params {
            min_relative_change: Some(change),
            ..make_f64_params(Method::Mds, Metric::Manhattan)
        };
        fit_rows(params, &iris.iter().map(|x| x * scale).collect::<Vec<_>>(), 4).report.iterations
    };
    assert!(run_fit(1.0, 1e-2) < run_fit(1.0, 1e-4));
    assert_eq!([run_fit(1e-90, 1e-4), run_fit(3e70, 1e-4)], [run_fit(1.0, 1e-4); 2]);
}

#[test]
fn transformed_rows_have_stress_close_to_training_rows() {
    let digits = read_labeled("digits").0;
    let rows = digits.chunks(64).enumerate();
    let [training_set, queries] = [false, true].map(|held_out| -> Vec<f64> {
        rows.clone()
            .filter(|(index, _)| (index % 4 == 0) == held_out)
            .flat_map(|(_, row)| row)
            .copied()
            .collect()
    });
    let result = fit_rows(make_mds_params(), &training_set, 64);
    let compute_mean_stress = |rows: &[f64]| {
        let actual = compute_distances(
            &transform_rows(&result.model, rows, 64),
            get_coordinates(&result),
            2,
        );
        sum_squared_errors(&actual, &compute_distances(rows, &training_set, 64))
            / actual.len() as f64
    };
    let ratio = compute_mean_stress(&queries) / compute_mean_stress(&training_set);
    assert!(ratio < 1.03, "{ratio}");
}

#[test]
fn mds_ignores_unknown_distances_and_accepts_a_triangular_matrix() {
    let (plane, mut rng) = (sample_gaussian(2 * 90, 2), create_rng(0));
    let (training_set, queries) = plane.split_at(2 * 80);
    let mut drop_distances = |mut cells: Vec<f64>| {
        cells.iter_mut().filter(|_| rng.random_bool(0.6)).for_each(|x| *x = f64::INFINITY);
        cells
    };
    let result = fit_rows(
        make_precomputed_params(),
        &drop_distances(compute_distances(training_set, training_set, 2)),
        80,
    );
    let embedding = transform_rows(
        &result.model,
        &drop_distances(compute_distances(queries, training_set, 2)),
        80,
    );
    assert!(
        procrustes::disparity(&[get_coordinates(&result), &embedding].concat(), &plane, 2) < 1e-10
    );
    let nothing = result.model.transform(Rows::new(&[f64::INFINITY; 80][..], 80).unwrap());
    assert!(matches!(nothing, Err(Error::Distance { row: 0, .. })));

    let full = compute_distances(training_set, training_set, 2);
    let upper =
        (0..80 * 80).map(|index| if index / 80 < index % 80 { full[index] } else { f64::INFINITY });
    let result = fit_rows(make_precomputed_params(), &upper.collect::<Vec<_>>(), 80);
    assert!(procrustes::disparity(get_coordinates(&result), training_set, 2) < 1e-14);
}

#[test]
fn mds_rejects_disconnected_known_distances() {
    let disconnected = (0..36).map(|index| {
        if index / 18 == index % 6 / 3 { (index % 7 != 0).into() } else { f64::INFINITY }
    });
    let rejection =
        fit_with_setup(make_precomputed_params(), (&disconnected.collect::<Vec<_>>(), 6), |_| {
            Ok(())
        });
    assert!(matches!(rejection, Err(Error::Disconnected { components: 2 })));
}

#[test]
fn weighted_stress_is_reported_and_locally_minimal() {
    let mut rows = sample_gaussian(4 * 40, 3);
    rows.extend_from_within(..4);
    let expected = compute_distances(&rows, &rows, 4);
    let weights: Vec<_> =
        (0..41 * 41).map(|index| ((index / 41 + index % 41) % 5) as f64 * 10.0).collect();
    let params = make_f64_params(Method::Mds, Metric::Euclidean);
    let result =
        fit_with_setup(params, (&rows, 4), |fitter| fitter.weigh(Rows::new(&weights, 41)?))
            .unwrap();
    let compute_stress = |result: &[f64]| {
        let terms = compute_distances(result, result, 2).into_iter().zip(&expected).zip(&weights);
        terms.map(|((actual, expected), weight)| weight * (actual - expected).powi(2)).sum::<f64>()
            / 2.0
    };
    let min_stress = compute_stress(get_coordinates(&result));
    assert!((result.report.stress.unwrap() / min_stress - 1.0).abs() < 1e-10);
    // The first row and its duplicate, the last, are constrained to equal coordinates.
    for (index, step) in (2..80).flat_map(|index| [(index, 1e-2), (index, -1e-2)]) {
        let mut shifted = get_coordinates(&result).to_vec();
        shifted[index] += step;
        assert!(compute_stress(&shifted) > min_stress);
    }
}

#[test]
fn given_start_keeps_its_orientation_and_random_start_follows_the_seed() {
    let plane = sample_gaussian(2 * 60, 4);
    let fit_from = |start, seed| {
        let params = Params { seed, ..make_f64_params(Method::Mds, Metric::Euclidean) };
        get_coordinates(
            &fit_with_setup(params, (&plane, 2), |fitter| fitter.start_from(start)).unwrap(),
        )
        .to_vec()
    };
    let perturbed =
        plane.iter().zip(sample_gaussian(120, 5)).map(|(x, noise)| 1e200 * (noise / 10.0 - x));
    let mirrored: Vec<_> = plane.iter().map(|x| -x).collect();
    let actual = fit_from(Start::Given(perturbed.collect()), 0);
    assert!(procrustes::disparity(&actual, &plane, 2) < 1e-12);
    assert!(sum_squared_errors(&actual, &mirrored) < 0.05 * 120.0);

    assert!(procrustes::disparity(&fit_from(Start::Random, 1), &plane, 2) < 1e-12);
    assert_eq!(fit_from(Start::Random, 1), fit_from(Start::Random, 1));
    assert_ne!(fit_from(Start::Random, 1), fit_from(Start::Random, 2));
}

#[test]
fn invalid_weights_and_starts_are_rejected() {
    let rows = sample_gaussian(9, 6);
    let get_rejected_param =
        |params, configure: &dyn Fn(&mut Fitter) -> Result<()>| match fit_with_setup(
            params,
            (&rows, 3),
            configure,
        ) {
            Err(Error::InvalidParam { name, .. }) => Some(name),
            _ => None,
        };
    for start in [vec![1.0; 6], sample_gaussian(4, 0), vec![0.0, 1.0, 2.0, 3.0, 4.0, f64::NAN]] {
        let configure = |fitter: &mut Fitter| fitter.start_from(Start::Given(start.clone()));
        assert_eq!(get_rejected_param(make_mds_params(), &configure), Some(ParamName::Start));
    }
    let asymmetric = (0..9).map(f64::from).collect();
    for (weights, feature_count) in
        [(vec![1.0; 4], 2), (vec![1.0; 6], 2), (vec![-1.0; 9], 3), (asymmetric, 3)]
    {
        let configure = |fitter: &mut Fitter| fitter.weigh(Rows::new(&weights, feature_count)?);
        assert_eq!(get_rejected_param(make_mds_params(), &configure), Some(ParamName::Weights));
    }
    let set_uniform_weights = |fitter: &mut Fitter| fitter.weigh(Rows::new(&[1.0; 9][..], 3)?);
    assert_eq!(get_rejected_param(make_mds_params(), &set_uniform_weights), None);
    assert_eq!(
        get_rejected_param(
            Params { sample: limit_rows(2), ..make_mds_params() },
            &set_uniform_weights
        ),
        Some(ParamName::Weights)
    );
    assert_eq!(
        get_rejected_param(Params::default(), &set_uniform_weights),
        Some(ParamName::Weights)
    );
    let nonmetric = Params { nonmetric: true, ..Params::default() };
    assert_eq!(get_rejected_param(nonmetric, &|_| Ok(())), Some(ParamName::Nonmetric));
}

#[test]
fn nonmetric_mds_inverts_a_monotonic_distortion() {
    let plane = sample_gaussian(2 * 220, 7);
    let (training_set, queries) = plane.split_at(2 * 200);
    let compute_distorted = |rows| {
        compute_distances(rows, training_set, 2).iter().map(|x| x.powi(3) + x).collect::<Vec<_>>()
    };
    let result = fit_rows(
        Params { nonmetric: true, ..make_precomputed_params() },
        &compute_distorted(training_set),
        200,
    );
    let all = [
        get_coordinates(&result),
        &transform_rows(&result.model, &compute_distorted(queries), 200),
    ]
    .concat();
    assert!(procrustes::disparity(&all, &plane, 2) < 1e-4);
    let squares = compute_distances(get_coordinates(&result), get_coordinates(&result), 2)
        .iter()
        .map(|x| x * x)
        .sum::<f64>();
    assert!((squares / (200.0 * 199.0) - 1.0).abs() < 1e-3);
}

#[test]
#[ignore = "needs the public data sets"]
fn nonmetric_stress_matches_scikit_learn() {
    let (matrix, row_count) = read_public_matrix("ekman");
    let stress =
        fit_rows(Params { nonmetric: true, ..make_precomputed_params() }, &matrix, row_count)
            .report
            .stress;
    assert!((stress.unwrap() - 0.090_787_6).abs() < 1e-6, "{stress:?}");
}
