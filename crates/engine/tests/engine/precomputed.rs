//! Validation of precomputed distances.

use isofold_engine::*;

use crate::mds::make_f64_params;
use crate::support::*;

const ROW_COUNT: usize = 40;
const METHODS: [Method; 3] = [Method::Isomap, Method::Mds, Method::ClassicalMds];

/// `1 - cosine similarity` of unit vectors, of which the first two are equal.
fn compute_cosine_distances() -> Vec<f64> {
    let mut angles = sample_gaussian(ROW_COUNT, 0);
    angles[1] = angles[0];
    angles.iter().flat_map(|a| angles.iter().map(move |b| 1.0 - (a - b).abs().cos())).collect()
}

#[test]
fn rounding_errors_in_distances_count_as_exact() {
    let exact = compute_cosine_distances();
    let add_rounding = |epsilon: f64| {
        let mut matrix = exact.clone();
        // Diagonal entries of both signs, a negative pair and an asymmetric pair.
        for (row, column, multiple) in
            [(0, 0, -1.0), (2, 2, 2.0), (0, 1, -2.0), (1, 0, -1.0), (3, 4, 2.0)]
        {
            matrix[row * ROW_COUNT + column] += multiple * epsilon;
        }
        matrix
    };
    let double = add_rounding(f64::EPSILON);
    let single: Vec<_> = add_rounding(f32::EPSILON.into()).iter().map(|&x| x as f32).collect();
    for method in METHODS {
        let params = make_f64_params(method, Metric::Precomputed);
        let expected = fit_rows(params.clone(), &exact, ROW_COUNT);
        for rows in [Rows::new(&single, ROW_COUNT).unwrap(), Rows::new(&double, ROW_COUNT).unwrap()]
        {
            let result = params.clone().check().unwrap().fit(rows, &Silent).unwrap();
            let transformed = result.model.transform(rows).unwrap().coordinates;
            for actual in [get_coordinates(&result), &transformed] {
                let disparity = procrustes::disparity(actual, get_coordinates(&expected), 2);
                assert!(disparity < 1e-6, "{method}: {disparity}");
            }
        }
    }
}

#[test]
fn negative_distance_beyond_rounding_is_rejected_by_index() {
    let mut matrix = compute_cosine_distances();
    matrix[3 * ROW_COUNT + 5] = -1e-3;
    matrix[5 * ROW_COUNT + 3] = -1e-3;
    for method in METHODS {
        let params = make_f64_params(method, Metric::Precomputed).check().unwrap();
        let error = params.fit(Rows::new(&matrix, ROW_COUNT).unwrap(), &Silent).err().unwrap();
        assert_eq!(error.to_string(), "the distance in row 3, column 5 is negative: -0.001");
    }
}

#[test]
fn transform_error_holds_the_row_index_beyond_the_first_chunk() {
    let invalid_index = (1 << 20) + 5;
    let params = Params { dims: 1, ..make_f64_params(Method::Isomap, Metric::Precomputed) };
    let model = fit_rows(params, &[0.0, 1.0, 1.0, 0.0], 2).model;
    let mut queries = [0.0, 1.0].repeat(invalid_index + 3);
    queries[2 * invalid_index..][..2].fill(f64::INFINITY);
    let error = model.transform(Rows::new(&queries, 2).unwrap()).err();
    assert!(
        matches!(error, Some(Error::Distance { row, .. }) if row == invalid_index),
        "{error:?}"
    );
}
