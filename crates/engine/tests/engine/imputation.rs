//! Imputation of missing cells.

use isofold_engine::shapes::{Generator, Shape};
use isofold_engine::{Error, Feature, Imputer, Method, Metric, Model, Params, Rows, Silent};
use rand::RngExt;

use crate::support::*;

fn hide_cells(values: &[f64], fraction: f64) -> Vec<f64> {
    let mut random = create_rng(7);
    values.iter().map(|&x| if random.random_bool(fraction) { f64::NAN } else { x }).collect()
}

fn fit_imputer(params: Params, values: &[f64], width: usize) -> Result<Imputer, Error> {
    let mut fitter = params.check()?.create_imputer_fitter(Feature::unnamed(width))?;
    fitter.push(Rows::new(values, width)?)?;
    fitter.fit(&Silent)
}

fn impute(imputer: &Imputer, values: &[f64]) -> Vec<f64> {
    list_values(&imputer.impute(Rows::new(values, imputer.feature_count()).unwrap()).unwrap())
}

/// The RMS error in the cells that `incomplete` lacks.
fn compute_rmse(actual: &[f64], expected: &[f64], incomplete: &[f64]) -> f64 {
    let hidden = (0..actual.len()).filter(|&index| incomplete[index].is_nan());
    let squares: Vec<_> = hidden.map(|index| (actual[index] - expected[index]).powi(2)).collect();
    (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
}

/// scikit-learn's `KNNImputer`: the mean of the 5 nearest rows that have the cell.
fn impute_by_knn(values: &[f64], width: usize) -> Vec<f64> {
    let mut output = values.to_vec();
    for row in output.chunks_mut(width) {
        let compute_distance = |other: &[f64]| {
            let squares =
                row.iter().zip(other).map(|(a, b)| (a - b).powi(2)).filter(|x| !x.is_nan());
            (squares.clone().sum::<f64>() / squares.count() as f64).min(f64::MAX)
        };
        let mut others: Vec<_> =
            values.chunks(width).map(|other| (compute_distance(other), other)).collect();
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (column, value) in row.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
            let known = others.iter().map(|(_, other)| other[column]).filter(|x| !x.is_nan());
            *value = known.take(5).sum::<f64>() / 5.0;
        }
    }
    output
}

fn generate_wide_roll(
    row_count: u64,
    noise: f64,
    width: usize,
    seed: u64,
) -> isofold_engine::shapes::Generated {
    Generator::new(Shape::SwissRoll, noise, width, seed).unwrap().rows(0..row_count)
}

#[test]
fn imputed_roll_unrolls_even_if_no_row_is_complete() {
    for (width, fraction) in [(12, 0.2), (60, 0.4)] {
        let roll = generate_wide_roll(2000, 0.0, width, 3);
        let incomplete = hide_cells(&roll.points, fraction);
        let complete =
            impute(&fit_imputer(Params::default(), &incomplete, width).unwrap(), &incomplete);
        let fit = fit_rows(Params::default(), &complete, width);
        let disparity = compute_disparity(get_coordinates(&fit), &roll.truth);
        assert!(disparity < 0.003, "{width} features: {disparity}");
    }
}

#[test]
fn imputer_is_more_accurate_than_the_mean_of_nearest_rows() {
    let cases = [
        (generate_wide_roll(500, 0.5, 12, 1).points, 12),
        (read_labeled("digits").0[..400 * 64].to_vec(), 64),
        (read_labeled("iris").0, 4),
        (sample_gaussian(300 * 8, 1), 8),
    ];
    for (expected, width) in cases {
        let incomplete = hide_cells(&expected, 0.2);
        let actual =
            impute(&fit_imputer(Params::default(), &incomplete, width).unwrap(), &incomplete);
        let [error, knn_error] = [&actual, &impute_by_knn(&incomplete, width)]
            .map(|values| compute_rmse(values, &expected, &incomplete));
        assert!(error < knn_error, "{width} features: {error} against {knn_error}");
        assert!(actual.iter().zip(&incomplete).all(|(a, b)| a == b || b.is_nan()));
    }
}

#[test]
fn estimates_depend_on_neither_other_rows_nor_threads_nor_saving() {
    let incomplete = hide_cells(&generate_wide_roll(400, 0.1, 6, 1).points, 0.2);
    let fit = || fit_imputer(Params::default(), &incomplete, 6).unwrap();
    let imputer = run_with_threads(1, fit);
    let expected = impute(&imputer, &incomplete);
    assert_eq!(run_with_threads(3, || impute(&fit(), &incomplete)), expected);
    let separate: Vec<_> = incomplete.chunks(6).flat_map(|row| impute(&imputer, row)).collect();
    assert_eq!(separate, expected);

    let model = fit_rows(Params { method: Method::Pca, ..Params::default() }, &expected, 6).model;
    let loaded =
        Model::from_bytes(&serialize_model(&model.with_imputer(imputer).unwrap())).unwrap();
    assert_eq!(impute(loaded.imputer().unwrap(), &incomplete), expected);
}

#[test]
fn model_fitted_to_complete_rows_imputes_new_ones() {
    let [training, expected] =
        [(600, 1), (100, 2)].map(|(count, seed)| generate_wide_roll(count, 0.0, 12, seed).points);
    let incomplete = hide_cells(&expected, 0.15);
    let cases = [
        Params::default(),
        Params { method: Method::Mds, standardize: true, ..Params::default() },
        Params { method: Method::ClassicalMds, metric: Metric::Cosine, ..Params::default() },
        Params { method: Method::Pca, dims: 3, ..Params::default() },
        Params { method: Method::Pca, dims: 3, metric: Metric::Cosine, ..Params::default() },
    ];
    for params in cases {
        let model = fit_rows(params.clone(), &training, 12).model;
        let error =
            compute_rmse(&impute(model.imputer().unwrap(), &incomplete), &expected, &incomplete);
        // The features have a standard deviation of about 3.
        assert!(error < 0.15, "{params:?}: {error}");
    }
}

#[test]
fn imputer_rejects_what_it_cannot_estimate() {
    let (nan, params) = (f64::NAN, Params::default);
    let result = fit_imputer(params(), &[1.0, nan, 2.0, nan], 2);
    assert!(matches!(result, Err(Error::EmptyFeature { name }) if name == "features[1]"));
    let result = fit_imputer(params(), &[1.0, nan, 2.0, f64::INFINITY], 2);
    assert!(matches!(result, Err(Error::NotFinite { row: 1, column: 1 })));
    assert!(matches!(
        fit_imputer(params(), &[1.0, 2.0, nan, nan], 2),
        Err(Error::TooFewRows { actual: 1 })
    ));
    let result = fit_imputer(Params { metric: Metric::Precomputed, ..params() }, &[0.0; 4], 2);
    assert!(matches!(result, Err(Error::InvalidParam { .. })));
}

#[test]
fn estimates_are_finite_and_in_range_for_degenerate_inputs() {
    let mut random = create_rng(1);
    for case in 0..200 {
        let (row_count, width) = (random.random_range(2..40), random.random_range(1..6));
        let (scale, level_count) = ([1.0, 1e-200, 1e200][case % 3], random.random_range(1..5));
        let values: Vec<_> = (0..row_count * width)
            .map(|_| scale * f64::from(random.random_range(0..level_count)))
            .collect();
        let mut incomplete = hide_cells(&values, 0.5);
        incomplete[..2 * width].copy_from_slice(&values[..2 * width]);
        let params = Params { standardize: case % 2 == 0, ..Params::default() };
        let actual = impute(&fit_imputer(params, &incomplete, width).unwrap(), &incomplete);
        assert!(
            actual.iter().all(|x| (-1e-5..3.001).contains(&(x / scale))),
            "case {case}: {actual:?}"
        );
    }
}
