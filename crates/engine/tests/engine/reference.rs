//! Agreement with scikit-learn and with the ground truth of generated manifolds.

use isofold_core::Norm;
use isofold_engine::procrustes::disparity;
use isofold_engine::{Metric, Neighborhood, Note, Params, Precision};

use crate::support::*;

const TRAINING_ROW_COUNT: usize = 200;

/// In the order of `make_references.py`.
fn list_cases() -> [Params; 7] {
    let make_params = |metric| Params { metric, neighborhood: make_knn(8), ..make_plain_params() };
    [
        make_params(Metric::Euclidean),
        make_params(Metric::Manhattan),
        make_params(Metric::Chebyshev),
        make_params(Metric::Minkowski(3.0)),
        make_params(Metric::OneMinusCosine),
        Params { neighborhood: Some(Neighborhood::Radius(7.0)), ..make_plain_params() },
        Params { neighborhood: make_knn(2), ..make_plain_params() },
    ]
}

fn assert_matches(params: Params, values: &[f64], feature_count: usize, expected: &[f64]) {
    for (precision, tolerance) in [(Precision::Single, 1e-3), (Precision::Double, 1e-7)] {
        let fit = fit_rows(
            Params { precision, ..params.clone() },
            &values[..TRAINING_ROW_COUNT * feature_count],
            feature_count,
        );
        let actual = [
            get_coordinates(&fit),
            &transform_rows(
                &fit.model,
                &values[TRAINING_ROW_COUNT * feature_count..],
                feature_count,
            ),
        ]
        .concat();
        assert!(disparity(&actual, expected, 2) < 1e-8, "{params:?}");
        // Disparity ignores scale and signs, so compare the coordinates too.
        let magnitude = expected.iter().fold(0.0, |max_value: f64, x| max_value.max(x.abs()));
        assert!(
            actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance * magnitude),
            "{params:?}"
        );
    }
}

fn read_reference(name: &str, case: usize) -> Vec<f64> {
    read_table(&format!("{name}-isomap"))
        .iter()
        .flat_map(|row| &row[2 * case..][..2])
        .copied()
        .collect()
}

#[test]
fn exact_isomap_equals_scikit_learn_in_fit_and_transform() {
    for name in ["narrow", "wide"] {
        let rows = read_table(name);
        for (case, params) in list_cases().into_iter().enumerate() {
            assert_matches(params, &rows.concat(), rows[0].len(), &read_reference(name, case));
        }
    }
}

#[test]
fn precomputed_distances_give_the_same_embedding() {
    let rows = read_table("narrow");
    let to_fitted = |row: &Vec<f64>| {
        rows[..TRAINING_ROW_COUNT]
            .iter()
            .map(|other| Norm::Euclidean.distance(row, other))
            .collect::<Vec<_>>()
    };
    let distances: Vec<_> = rows.iter().flat_map(to_fitted).collect();
    for case in [0, 5, 6] {
        let params = Params { metric: Metric::Precomputed, ..list_cases()[case].clone() };
        assert_matches(params, &distances, TRAINING_ROW_COUNT, &read_reference("narrow", case));
    }
}

#[test]
fn isomap_of_digits_matches_scikit_learn_and_separates_classes() {
    let (pixels, labels) = read_labeled("digits");
    let fit =
        fit_rows(Params { dims: 3, neighborhood: make_knn(5), ..Params::default() }, &pixels, 64);
    assert!(disparity(get_coordinates(&fit), &read_table("digits-isomap").concat(), 3) < 0.003);
    assert_eq!(fit.report.notes, [Note::Joined { components: 2 }]);

    let points: Vec<_> = get_coordinates(&fit).chunks(3).collect();
    let correct = (0..points.len()).filter(|&row| {
        let mut others: Vec<_> = (0..points.len()).filter(|&other| other != row).collect();
        let distance = |&other: &usize| Norm::Euclidean.reduced(points[row], points[other]);
        others.select_nth_unstable_by(5, |a, b| distance(a).total_cmp(&distance(b)));
        let count_votes =
            |label| others[..5].iter().filter(|&&other| labels[other] == label).count();
        (0..10).max_by_key(|&label| count_votes(label)) == Some(labels[row])
    });
    assert!(correct.count() as f64 >= 0.9 * points.len() as f64);
}

#[test]
fn a_swiss_roll_unrolls() {
    let roll = generate_roll(2000, 0);
    assert!(
        compute_disparity(
            get_coordinates(&fit_rows(Params::default(), &roll.points, 3)),
            &roll.truth
        ) < 0.001
    );
}

#[test]
fn a_roll_sorted_along_the_sheet_unrolls_from_a_sample() {
    let roll = generate_roll(30_000, 1);
    let mut rows: Vec<_> = roll.truth.iter().copied().zip(roll.points.chunks(3)).collect();
    rows.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let (truth, points): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let fit =
        fit_rows(Params { sample: limit_rows(4000), ..Params::default() }, &points.concat(), 3);
    assert_eq!((fit.report.sample, fit.report.landmarks), (4000, Some(256)));
    assert!(compute_disparity(get_coordinates(&fit), &truth) < 0.001);
}

#[test]
fn cosine_ignores_length_and_unrolls_a_sheet_on_the_sphere() {
    let roll = generate_roll(2000, 2);
    let lengths = sample_gaussian(2000, 3).into_iter().map(f64::exp);
    let lifted = roll
        .points
        .chunks(3)
        .zip(lengths)
        .flat_map(|(p, length)| [p[0], p[1], p[2], 300.0].map(|x| x * length));
    let fit = fit_rows(
        Params { metric: Metric::Cosine, ..Params::default() },
        &lifted.collect::<Vec<_>>(),
        4,
    );
    assert!(compute_disparity(get_coordinates(&fit), &roll.truth) < 0.002);
}

#[test]
fn standardizing_removes_each_features_units() {
    let points = generate_roll(500, 4).points;
    let rescaled: Vec<_> =
        points.chunks(3).flat_map(|p| [p[0] * 1e200, p[1] * 1e-200, p[2] + 1e6]).collect();
    let [a, b] = [points, rescaled]
        .map(|values| fit_rows(Params { standardize: true, ..make_plain_params() }, &values, 3));
    assert!(get_coordinates(&a).iter().zip(get_coordinates(&b)).all(|(a, b)| (a - b).abs() < 1e-3));
}
