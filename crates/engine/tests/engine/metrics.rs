//! Bray-Curtis, Jaccard, Hamming and correlation, and PCA of unit vectors.

use isofold_engine::{Error, Method, Metric, Model, Params, Rows, Silent};

use crate::support::*;

const METRICS: [Metric; 4] =
    [Metric::BrayCurtis, Metric::Jaccard, Metric::Hamming, Metric::Correlation];

/// The distance from `query` to `row`, as a model of that row and a copy of it measures it.
fn measure_distance(metric: Metric, row: &[f64], query: &[f64]) -> f64 {
    let params = Params { metric, method: Method::Mds, dims: 1, ..Params::default() };
    let model = fit_rows(params, &row.repeat(2), row.len()).model;
    let loaded = Model::from_bytes(&serialize_model(&model)).unwrap();
    loaded.transform(Rows::new(query, row.len()).unwrap()).unwrap().distances[0]
}

#[test]
fn distances_are_scipys_at_any_magnitude() {
    for magnitude in [1.0, 1e-60, 1e60] {
        let [row, query] = [[1.0, 0.0, 4.0, 0.0, 0.0], [1.0, 3.0, 2.0, 0.0, 2.0]]
            .map(|row| row.map(|value| value * magnitude));
        let correlation = 1.0 - 1.0 / (12.0_f64 * 5.2).sqrt();
        for (metric, expected) in METRICS.into_iter().zip([7.0 / 13.0, 0.5, 0.6, correlation]) {
            let actual = measure_distance(metric, &row, &query);
            assert!((actual - expected).abs() < 1e-6, "{metric}: {actual} and {expected}");
        }
    }
}

#[test]
fn rows_of_zeros_equal_each_other_and_are_far_from_any_other() {
    for metric in [Metric::BrayCurtis, Metric::Jaccard] {
        assert_eq!(measure_distance(metric, &[0.0, 0.0], &[0.0, 0.0]), 0.0);
        assert_eq!(measure_distance(metric, &[0.0, 0.0], &[0.0, 5.0]), 1.0);
    }
}

#[test]
fn hamming_distinguishes_values_that_single_precision_rounds_together() {
    let distance = measure_distance(Metric::Hamming, &[1e15 + 1.0, 1.0], &[1e15, 1.0]);
    assert_eq!(distance, 0.5);
}

#[test]
fn constant_rows_standardized_sets_and_export_are_rejected() {
    let values = [1.0, 2.0, 4.0, 3.0, 3.0, 3.0, 0.0, 2.0, 1.0];
    let params = Params { metric: Metric::Correlation, ..Params::default() }.check().unwrap();
    let result = params.fit(Rows::new(&values[..], 3).unwrap(), &Silent);
    assert!(matches!(result, Err(Error::ConstantRow { row: 1 })));
    for metric in [Metric::Jaccard, Metric::Hamming] {
        assert!(Params { metric, standardize: true, ..Params::default() }.check().is_err());
    }
    for metric in METRICS {
        assert_eq!(metric.to_string().parse(), Ok(metric));
        let model =
            fit_rows(Params { metric, ..Params::default() }, &sample_gaussian(90, 1), 3).model;
        let message = model.to_compact(1 << 20).unwrap_err().to_string();
        assert!(message.contains("which a board cannot compute"), "{message}");
    }
}

#[test]
fn cosine_pca_equals_pca_of_unit_vectors_and_can_be_exported() {
    let values: Vec<_> = sample_gaussian(500 * 4, 2).iter().map(|x| x + 9.0).collect();
    let normalize = |row: &[f64]| {
        let norm = row.iter().map(|x| x * x).sum::<f64>().sqrt();
        row.iter().map(|x| x / norm).collect::<Vec<_>>()
    };
    let params = Params { method: Method::Pca, ..Params::default() };
    let expected =
        fit_rows(params.clone(), &Vec::from_iter(values.chunks(4).flat_map(normalize)), 4);
    let model = fit_rows(Params { metric: Metric::Cosine, ..params }, &values, 4).model;
    let loaded = Model::from_bytes(&serialize_model(&model)).unwrap();
    for model in [model.to_compact(1 << 20).unwrap(), loaded] {
        let actual = transform_rows(&model, &values, 4);
        assert!(actual.iter().zip(get_coordinates(&expected)).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}
