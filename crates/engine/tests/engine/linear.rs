//! Classical MDS and PCA. Expected values are from scikit-learn 1.9 unless marked as published.

use isofold_engine::*;

use crate::mds::{compute_distances, make_f64_params, read_public_matrix};
use crate::support::*;

fn make_pca_params() -> Params {
    make_f64_params(Method::Pca, Metric::Euclidean)
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &[f64], relative_tolerance: f64) {
    let magnitude = expected.iter().fold(0.0, |magnitude, x| x.abs().max(magnitude));
    let max_error =
        actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
    assert!(
        actual.len() == expected.len() && max_error <= relative_tolerance * magnitude,
        "error {max_error} at magnitude {magnitude}"
    );
}

#[test]
#[ignore = "needs the public data sets"]
fn classical_mds_of_eurodist_has_the_published_eigenvalues() {
    let (matrix, row_count) = read_public_matrix("eurodist");
    let result =
        fit_rows(make_f64_params(Method::ClassicalMds, Metric::Precomputed), &matrix, row_count);
    assert_near(&result.report.eigenvalues, &[19_538_377.09, 11_856_555.33], 3e-10);
    assert_near(
        &[get_coordinates(&result)[0].abs(), get_coordinates(&result)[1].abs()],
        &[2_290.274_68, 1_798.802_93],
        1e-8,
    );
}

#[test]
fn classical_mds_of_iris_matches_scikit_learn() {
    let cases = [
        (Metric::Euclidean, [630.008_014_2, 36.157_941_44], [-2.684_125_626, 0.319_397_247]),
        (Metric::Manhattan, [1_746.353_428, 160.850_447_1], [-4.428_935_319, 0.736_116_899]),
        (Metric::OneMinusCosine, [0.372_555_074, 0.007_499_594], [0.071_457_397, 0.002_685_663]),
    ];
    for (metric, eigenvalues, first) in cases {
        let result =
            fit_rows(make_f64_params(Method::ClassicalMds, metric), &read_labeled("iris").0, 4);
        assert_near(&result.report.eigenvalues, &eigenvalues, 1e-8);
        assert_near(&get_coordinates(&result)[..2], &first, 1e-8);
    }
}

#[test]
fn classical_mds_agrees_for_features_landmarks_and_precomputed_distances() {
    let rows = sample_gaussian(5 * 330, 1);
    let (training_set, queries) = rows.split_at(5 * 300);
    let fit_and_transform = |params, training_set: &[f64], queries: &[f64], feature_count| {
        let result = fit_rows(params, training_set, feature_count);
        [get_coordinates(&result), &transform_rows(&result.model, queries, feature_count)].concat()
    };
    let params = make_f64_params(Method::ClassicalMds, Metric::Euclidean);
    let exact = fit_and_transform(params.clone(), training_set, queries, 5);
    assert_near(
        &fit_and_transform(
            Params { landmarks: limit_rows(40), ..params },
            training_set,
            queries,
            5,
        ),
        &exact,
        1e-9,
    );
    let [square, query_distances] =
        [training_set, queries].map(|rows| compute_distances(rows, training_set, 5));
    assert_near(
        &fit_and_transform(
            make_f64_params(Method::ClassicalMds, Metric::Precomputed),
            &square,
            &query_distances,
            300,
        ),
        &exact,
        1e-9,
    );
}

#[test]
fn classical_mds_rejects_an_unknown_distance_by_index() {
    let (params, unknown) =
        (make_f64_params(Method::ClassicalMds, Metric::Precomputed), f64::INFINITY);
    let incomplete = [0.0, 3.0, 4.0, 3.0, 0.0, unknown, 4.0, unknown, 0.0];
    let rejection =
        params.clone().check().unwrap().fit(Rows::new(&incomplete[..], 3).unwrap(), &Silent);
    assert!(matches!(rejection, Err(Error::Distance { row: 1, column: 2, .. })));
    let model = fit_rows(params, &incomplete.map(|x| x.min(5.0)), 3).model;
    let rejection = model.transform(Rows::new(&incomplete[..], 3).unwrap());
    assert!(matches!(rejection, Err(Error::Distance { row: 1, column: 2, .. })));
}

#[test]
fn pca_matches_scikit_learn() {
    let (iris, digits) = (read_labeled("iris").0, read_labeled("digits").0);
    let cases = [
        (&iris[..], 4, false, [4.228_241_706, 0.242_670_748], [-2.684_125_626, 0.319_397_247]),
        (&digits, 64, false, [179.006_930_1, 163.717_746_9], [-1.259_466_45, -21.274_883_48]),
        (&digits, 64, true, [7.344_776_063, 5.835_490_537], [-1.914_213_658, -0.954_501_571]),
        (
            &digits[..40 * 64],
            64,
            false,
            [207.894_337_5, 195.241_489],
            [5.367_893_866, -16.841_125_74],
        ),
    ];
    for (rows, feature_count, standardize, variances, first) in cases {
        for (precision, relative_tolerance) in
            [(Precision::Double, 1e-8), (Precision::Single, 1e-5)]
        {
            let result = fit_rows(
                Params { standardize, precision, ..make_pca_params() },
                rows,
                feature_count,
            );
            assert_near(&result.report.eigenvalues, &variances, 1e-8);
            assert_near(&get_coordinates(&result)[..2], &first, relative_tolerance);
        }
    }
}

#[test]
fn pca_uses_every_row_and_stores_none() {
    let mut rows = sample_gaussian(3 * 50_000, 2);
    rows[3 * 43_210 + 1] = 1e4;
    let params = Params { keep_outliers: true, ..make_pca_params() };
    let result = fit_rows(params.clone(), &rows, 3);
    assert_near(&result.report.eigenvalues[..1], &[1e8 / 5e4 + 1.0], 1e-4);
    assert_eq!((result.report.sample, result.model.info().stored_rows), (50_000, 0));

    // The variances of standardized features sum to the feature count.
    let result = fit_rows(Params { standardize: true, dims: 3, ..params }, &rows, 3);
    assert_near(&[result.report.eigenvalues.iter().sum()], &[3.0 * 50_000.0 / 49_999.0], 1e-10);
}

#[test]
fn pca_is_accurate_with_extreme_values_late_in_the_stream() {
    let mut rows = sample_gaussian(2 * 9000, 3);
    rows[..2 * 5000].fill(0.0);
    let expected = get_coordinates(&fit_rows(make_pca_params(), &rows, 2)).to_vec();
    for scale in [1e-250, 1e250] {
        let mut scaled: Vec<_> = rows.iter().map(|x| x * scale).collect();
        scaled[7] = scale * 1e-45;
        let actual: Vec<_> = get_coordinates(&fit_rows(make_pca_params(), &scaled, 2))
            .iter()
            .map(|x| x / scale)
            .collect();
        assert_near(&actual, &expected, 1e-10);
    }
}

#[test]
fn pca_distance_is_the_reconstruction_error() {
    let flat: Vec<_> = sample_gaussian(200, 4).chunks(2).flat_map(|p| [p[0], 1e9, p[1]]).collect();
    let embedding = fit_rows(make_pca_params(), &flat, 3)
        .model
        .transform(Rows::new(&[50.0, 1e9 + 3.0, 0.0][..], 3).unwrap());
    assert_near(&embedding.unwrap().distances, &[3.0], 1e-9);
}

#[test]
fn pca_cannot_unroll_what_isomap_can() {
    let roll = generate_roll(3000, 0);
    let compute_score = |params| {
        compute_disparity(get_coordinates(&fit_rows(params, &roll.points, 3)), &roll.truth)
    };
    assert!((0.8..1.0).contains(&compute_score(make_pca_params())));
    assert!(compute_score(Params::default()) < 0.001);
}

#[test]
fn pca_of_integers_equals_that_of_the_same_values_as_fractions() {
    const FEATURE_COUNT: usize = 40;
    let noise = sample_gaussian(3001 * FEATURE_COUNT, 9);
    let scales = (0..FEATURE_COUNT).map(|feature| 3.0 * feature as f64).cycle();
    let mut values: Vec<_> =
        noise.iter().zip(scales).map(|(x, scale)| (x * scale).round() + 1e6).collect();
    // A fraction and a large value each put one block among the others in floating point.
    values[1000 * FEATURE_COUNT + 5] += 0.25;
    values[2000 * FEATURE_COUNT + 39] += 3000.0;
    let params = Params {
        method: Method::Pca,
        dims: 5,
        precision: Precision::Double,
        keep_outliers: true,
        ..Params::default()
    };
    let fractions: Vec<_> = values.iter().map(|value| value / 1024.0).collect();
    let [actual, expected] =
        [values, fractions].map(|values| fit_rows(params.clone(), &values, FEATURE_COUNT));
    let mut pairs = get_coordinates(&actual).iter().zip(get_coordinates(&expected));
    assert!(pairs.all(|(actual, expected)| (actual - 1024.0 * expected).abs() < 1e-6));
}
