//! The inverse transform.

use isofold_engine::{Error, Feature, Method, Metric, Model, Params, Rows, Silent};

use crate::support::*;

fn invert(model: &Model, coordinates: &[f64]) -> Vec<f64> {
    list_values(&model.inverse_transform(Rows::new(coordinates, model.dims()).unwrap()).unwrap())
}

/// The norm of the round trip's error over that of the centered `values`, which have 3 features.
fn compute_relative_error(model: &Model, values: &[f64]) -> f64 {
    let actual = invert(model, &transform_rows(model, values, 3));
    let means = [0, 1, 2]
        .map(|axis| values.iter().skip(axis).step_by(3).sum::<f64>() * 3.0 / values.len() as f64);
    let sum_squares = |others: &[f64]| {
        values.iter().zip(others.iter().cycle()).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
    };
    (sum_squares(&actual) / sum_squares(&means)).sqrt()
}

#[test]
fn inverse_of_isomap_recovers_held_out_rows_of_a_roll() {
    let model = fit_rows(Params::default(), &generate_roll(2000, 1).points, 3).model;
    let held_out = generate_roll(500, 2).points;
    let error = compute_relative_error(&model, &held_out);
    assert!(error < 0.03, "{error}");
    let loaded = Model::from_bytes(&serialize_model(&model)).unwrap();
    assert_eq!(run_with_threads(3, || compute_relative_error(&loaded, &held_out)), error);
}

#[test]
fn inverse_undoes_standardization_and_alignment_for_every_method() {
    // A plane whose features have different units and offsets.
    let generate = |seed| -> Vec<f64> {
        let truth = generate_roll(400, seed).truth;
        truth.iter().flat_map(|[u, v]| [1e3 * u + 5e6, 0.01 * v, u - 4.0 * v]).collect()
    };
    for method in [Method::Pca, Method::ClassicalMds, Method::Mds, Method::Isomap] {
        let params = Params { method, standardize: true, ..Params::default() };
        let shifted: Vec<_> =
            generate(3).iter().zip([3e4, 0.0, 30.0].iter().cycle()).map(|(a, b)| a + b).collect();
        let mut fitter = params.clone().check().unwrap().fitter(Feature::unnamed(3), None).unwrap();
        fitter
            .align_to(fit_rows(Params { method: Method::Pca, ..params }, &shifted, 3).model)
            .unwrap();
        let model = fitter.fit_all(Rows::new(&generate(1), 3).unwrap(), &Silent).unwrap().model;
        let error = compute_relative_error(&model, &generate(2));
        assert!(error < if method == Method::Pca { 1e-5 } else { 0.06 }, "{method}: {error}");
    }
}

#[test]
fn inverse_under_cosine_gives_unit_vectors() {
    let rows: Vec<_> = (0..300)
        .flat_map(|i| {
            [(f64::from(i) / 100.0).cos(), (f64::from(i) / 100.0).sin()]
                .map(|x| x * f64::from(1 + i % 7))
        })
        .collect();
    let fit = fit_rows(Params { metric: Metric::Cosine, dims: 1, ..Params::default() }, &rows, 2);
    for (actual, row) in invert(&fit.model, get_coordinates(&fit)).chunks(2).zip(rows.chunks(2)) {
        let norm = row[0].hypot(row[1]);
        assert!((actual[0] - row[0] / norm).hypot(actual[1] - row[1] / norm) < 1e-3);
    }
}

#[test]
fn inverse_stays_within_the_training_range_for_degenerate_models_and_distant_points() {
    for rows in [
        vec![2.0; 30],
        vec![1.0, 1.0, 1.0, 3.0, 3.0, 3.0],
        [1.0, 2.0, 3.0, 3.0, 2.0, 1.0].repeat(40),
    ] {
        let model = fit_rows(Params::default(), &rows, 3).model;
        let actual = invert(&model, &[0.0, 0.0, 1e300, -1e300, 0.5, 7.0]);
        assert!(actual.iter().all(|value| (1.0..=3.0).contains(value)), "{actual:?}");
    }
}

#[test]
fn inverse_rejects_invalid_coordinates_and_models_without_features() {
    let model = fit_rows(Params::default(), &generate_roll(100, 1).points, 3).model;
    let apply = |model: &Model, values: &[f64]| {
        model.inverse_transform(Rows::new(values, values.len()).unwrap())
    };
    assert!(matches!(
        apply(&model, &[0.0; 3]),
        Err(Error::CoordinateCount { expected: 2, actual: 3 })
    ));
    assert!(matches!(apply(&model, &[0.0, f64::NAN]), Err(Error::NotFinite { row: 0, column: 1 })));
    let distances = fit_rows(
        Params { metric: Metric::Precomputed, ..Params::default() },
        &[0.0, 1.0, 1.0, 0.0],
        2,
    );
    for model in [model.to_compact(1 << 16).unwrap(), distances.model] {
        assert!(matches!(apply(&model, &[0.0; 2]), Err(Error::NoInverse { .. })));
    }
}

#[test]
fn inverse_and_imputer_read_sparse_training_rows() {
    // A bump that moves along 1,000 features.
    let get_value = |row: usize, column: usize| {
        (6.0 - (column as f64 - 10.0 - 0.4 * row as f64).abs()).max(0.0)
    };
    let dense: Vec<_> =
        (0..300 * 1000).map(|index| get_value(index / 1000, index % 1000)).collect();
    let stored: Vec<_> = (0..dense.len()).filter(|&index| dense[index] > 0.0).collect();
    let offsets: Vec<_> =
        (0..=300).map(|row| stored.partition_point(|&index| index < row * 1000)).collect();
    let (columns, values): (Vec<_>, Vec<_>) =
        stored.iter().map(|&i| ((i % 1000) as u32, dense[i])).unzip();
    let rows = Rows::new_sparse(&offsets, &columns, &values, 1000).unwrap();
    let fit = Params { dims: 1, ..Params::default() }.check().unwrap().fit(rows, &Silent).unwrap();
    let is_close = |actual: &[f64], expected: &[f64]| {
        actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.1)
    };
    assert!(is_close(&invert(&fit.model, get_coordinates(&fit)), &dense));
    let mut values = values.clone();
    values[offsets[100] + 3] = f64::NAN;
    let incomplete = Rows::new_sparse(&offsets, &columns, &values, 1000).unwrap().slice(100..101);
    assert!(is_close(
        &list_values(&fit.model.imputer().unwrap().impute(incomplete).unwrap()),
        &dense[100_000..]
    ));
}
