//! Sparse rows give the results of the same rows given densely.

use isofold_engine::{
    Error, Feature, Fit, Method, Metric, Model, Params, Precision, RowBuffer, Rows, Silent,
};
use rand::RngExt;

use crate::support::*;

const WIDTH: usize = 1500;
const METHODS: [Method; 4] = [Method::Isomap, Method::Mds, Method::ClassicalMds, Method::Pca];

/// Documents on a 3 by 1 sheet. Each has the words near it, and two words that nearly all have.
fn generate_documents(row_count: usize, seed: u64) -> Vec<f64> {
    let (mut rng, mut values) = (create_rng(seed), Vec::new());
    for _ in 0..row_count {
        let (x, y): (f64, f64) = (rng.random_range(0.0..74.0), rng.random_range(0.0..19.0));
        let radius = |word: usize| ((word / 20) as f64 - x).hypot((word % 20) as f64 - y);
        values.extend((0..WIDTH - 2).map(|word| (6.0 - radius(word)).max(0.0)));
        values.extend([rng.random_range(1.0..2.0), 3.0]);
    }
    values
}

fn compress(values: &[f64], width: usize, absent_value: f64) -> RowBuffer {
    RowBuffer::compress(Rows::new(values, width).unwrap(), absent_value).unwrap()
}

fn fit_sparse(params: &Params, rows: &RowBuffer) -> Fit {
    params.clone().check().unwrap().fit(rows.rows(), &Silent).unwrap()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], context: &Params) {
    assert_eq!(actual.len(), expected.len());
    let max = expected.iter().fold(0.0, |max: f64, x| max.max(x.abs()));
    let error = actual.iter().zip(expected).fold(0.0, |max: f64, (a, b)| max.max((a - b).abs()));
    // Rounding changes the iteration at which the minimization of stress stops.
    let tolerance = if context.method == Method::Mds { 3e-3 } else { 1e-5 };
    assert!(error <= tolerance * max, "{error} of {max}: {context:?}");
}

#[test]
fn sparse_fit_equals_dense_fit_and_each_model_takes_both_kinds() {
    use Metric::*;
    let (training, queries) = (generate_documents(200, 1), generate_documents(30, 2));
    let [sparse_training, sparse_queries] = [&training, &queries].map(|x| compress(x, WIDTH, 0.0));
    let by_method = METHODS.into_iter().flat_map(|method| {
        [(Euclidean, false), (Euclidean, true), (Cosine, false)].map(|x| (method, x))
    });
    let by_metric = [Manhattan, OneMinusCosine, Correlation].map(|x| (Method::Isomap, (x, false)));
    for (method, (metric, standardize)) in by_method.chain(by_metric) {
        let precision = Precision::Double;
        let params = Params { method, metric, standardize, precision, ..Params::default() };
        let dense = fit_rows(params.clone(), &training, WIDTH);
        let sparse = fit_sparse(&params, &sparse_training);
        assert!(sparse.model.is_sparse() && !dense.model.is_sparse());
        assert_eq!(sparse.report.repairs, dense.report.repairs);
        assert_close(get_coordinates(&sparse), get_coordinates(&dense), &params);
        assert_close(&sparse.report.eigenvalues, &dense.report.eigenvalues, &params);

        let loaded = Model::from_bytes(&serialize_model(&sparse.model)).unwrap();
        let expected = dense.model.transform(Rows::new(&queries[..], WIDTH).unwrap()).unwrap();
        let actual = loaded.transform(sparse_queries.rows()).unwrap();
        assert_close(&actual.coordinates, &expected.coordinates, &params);
        assert_close(&actual.distances, &expected.distances, &params);
        assert_close(&transform_rows(&sparse.model, &queries, WIDTH), &actual.coordinates, &params);
        let crossed = dense.model.transform(sparse_queries.rows()).unwrap();
        assert_close(&crossed.coordinates, &expected.coordinates, &params);
    }
}

#[test]
fn sparse_stream_samples_the_rows_of_a_dense_one_for_any_chunks_and_threads() {
    let values = generate_documents(1500, 3);
    let (dense, sparse) = (Rows::new(&values[..], WIDTH).unwrap(), compress(&values, WIDTH, 0.0));
    let params = Params { sample: limit_rows(150), assess: true, ..Params::default() };
    let fit_stream = |chunk_len: usize, mixes_kinds: bool| {
        let params = params.clone().check().unwrap();
        let mut fitter = params.create_sparse_fitter(Feature::unnamed(WIDTH), None).unwrap();
        for start in (0..1500).step_by(chunk_len) {
            let rows = if mixes_kinds && start % 200 == 0 { dense } else { sparse.rows() };
            fitter.push(rows.slice(start..start + chunk_len)).unwrap();
        }
        fitter.fit(&Silent).unwrap().model
    };
    let model = run_with_threads(1, || fit_stream(1500, false));
    assert_eq!(model.identity(), run_with_threads(3, || fit_stream(100, true)).identity());
    let expected = fit_rows(params.clone(), &values, WIDTH);
    assert_close(&transform_rows(&model, &values, WIDTH), get_coordinates(&expected), &params);
}

#[test]
fn rows_of_a_million_features_fit_a_small_budget_and_a_small_file() {
    let (row_count, width) = (400, 1 << 20);
    let offsets: Vec<_> = (0..=row_count).map(|row| 20 * row).collect();
    let columns = (0..row_count as u32).flat_map(|row| (row..row + 20).map(|word| 2000 * word));
    let (columns, values) = (Vec::from_iter(columns), vec![1.0_f32; 20 * row_count]);
    let rows = Rows::new_sparse(&offsets, &columns, &values[..], width).unwrap();
    let params = Params { dims: 1, memory: 128 << 20, ..Params::default() };
    let fit = params.check().unwrap().fit(rows, &Silent).unwrap();
    assert!(fit.report.residual_variance[0] < 0.01);
    assert!(serialize_model(&fit.model).len() < 20 << 20);
    assert!(fit.model.score_anomalies(rows).unwrap().iter().all(|&score| score == 0.0));
}

#[test]
fn sparse_graph_equals_a_matrix_with_unknown_distances() {
    let (row_count, points) = (300, generate_roll(330, 4).points);
    let points = points.as_chunks::<3>().0;
    let mut distances = Vec::new();
    for a in points {
        distances.extend(points[..row_count].iter().map(|b| {
            let distance = (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt();
            if distance < 6.0 { distance } else { f64::INFINITY }
        }));
    }
    let (training, queries) = distances.split_at(row_count * row_count);
    // As scikit-learn's graphs do, this one lacks its diagonal.
    let off_diagonal = training.iter().map(|&x| if x == 0.0 { f64::INFINITY } else { x });
    let graph = compress(&Vec::from_iter(off_diagonal), row_count, f64::INFINITY);
    let sparse_queries = compress(queries, row_count, f64::INFINITY);
    for method in [Method::Isomap, Method::Mds] {
        let params = Params { method, metric: Metric::Precomputed, ..Params::default() };
        let (dense, sparse) =
            (fit_rows(params.clone(), training, row_count), fit_sparse(&params, &graph));
        assert_eq!(get_coordinates(&sparse), get_coordinates(&dense));
        let expected = transform_rows(&dense.model, queries, row_count);
        let loaded = Model::from_bytes(&serialize_model(&sparse.model)).unwrap();
        assert!(loaded.is_sparse());
        assert_eq!(transform_rows(&loaded, queries, row_count), expected);
        for model in [&loaded, &dense.model] {
            assert_eq!(model.transform(sparse_queries.rows()).unwrap().coordinates, expected);
        }
    }
}

#[test]
fn malformed_and_invalid_sparse_rows_are_rejected() {
    let create = |offsets: &[usize], columns: &[u32]| {
        Rows::new_sparse(offsets, columns, &[1.0_f32, 2.0, 3.0][..], 4).map(Rows::len)
    };
    assert_eq!(create(&[0, 2, 2, 3], &[0, 3, 1]).unwrap(), 3);
    for offsets in [&[][..], &[0, 4], &[0, 2, 1]] {
        assert!(matches!(create(offsets, &[0, 1, 2]), Err(Error::SparseLayout { .. })));
    }
    for columns in [&[0, 1][..], &[0, 2, 1], &[0, 1, 1], &[0, 1, 4]] {
        assert!(matches!(create(&[0, 3], columns), Err(Error::SparseLayout { .. })));
    }
    let fit = |metric, values: &[f64]| {
        let rows = Rows::new_sparse(&[0, 1, 2, 2], &[1, 0], values, 3).unwrap();
        Params { metric, ..Params::default() }.check().unwrap().fit(rows, &Silent).err().unwrap()
    };
    let error = fit(Metric::Euclidean, &[1.0, f64::NAN]);
    assert!(matches!(error, Error::NotFinite { row: 1, column: 0 }));
    assert!(matches!(fit(Metric::Cosine, &[1.0, 2.0]), Error::ZeroVector { row: 2 }));
    assert!(fit(Metric::Precomputed, &[1.0, 2.0]).to_string().contains("not symmetric"));
    assert!(matches!(fit(Metric::Precomputed, &[1.0, 1.0]), Error::Disconnected { components: 2 }));
}
