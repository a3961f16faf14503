//! The same rows, options and seed give bit-identical results.

use isofold_engine::shapes::{Generator, Shape};
use isofold_engine::*;
use proptest::prelude::*;

use crate::support::*;

/// Exact and sampled fits, with a k-d tree and with an approximate IVF index.
fn list_cases() -> Vec<(Params, Vec<f64>, usize)> {
    let generate_sheet = |rows, feature_count| {
        Generator::new(Shape::SwissRoll, 0.2, feature_count, 0).unwrap().rows(0..rows).points
    };
    vec![
        (Params::default(), generate_sheet(1200, 3), 3),
        (Params { sample: limit_rows(6000), ..Params::default() }, generate_sheet(9000, 3), 3),
        (
            Params { sample: limit_rows(10_000), landmarks: limit_rows(40), ..Params::default() },
            generate_sheet(10_500, 100),
            100,
        ),
    ]
}

fn fit_in_chunks(params: &Params, rows: Rows, chunk_len: usize) -> Model {
    let mut fitter =
        params.clone().check().unwrap().fitter(Feature::unnamed(rows.width()), None).unwrap();
    for start in (0..rows.len()).step_by(chunk_len) {
        fitter.push(rows.slice(start..rows.len().min(start + chunk_len))).unwrap();
    }
    fitter.fit(&Silent).unwrap().model
}

#[test]
fn isomap_is_independent_of_threads_chunks_and_serialization() {
    for (params, values, feature_count) in list_cases() {
        let rows = Rows::new(&values, feature_count).unwrap();
        let full = run_with_threads(1, || fit_rows(params.clone(), &values, feature_count));
        let chunked = run_with_threads(3, || fit_in_chunks(&params, rows, 777));
        assert_eq!(serialize_model(&chunked), serialize_model(&full.model));

        let loaded = Model::from_bytes(&serialize_model(&chunked)).unwrap();
        assert_eq!(loaded.identity(), full.model.identity());
        assert_eq!(loaded.transform(rows).ok(), full.placed);
        for row in (0..rows.len()).step_by(97) {
            let single_row = loaded.transform(rows.slice(row..row + 1)).unwrap();
            assert_eq!(single_row.coordinates, full.placed.as_ref().unwrap().row(row));
        }
    }
}

#[test]
fn f32_and_f64_inputs_give_the_same_model() {
    let single: Vec<f32> = generate_roll(3000, 0).points.iter().map(|&x| x as f32).collect();
    let double: Vec<f64> = single.iter().map(|&x| x.into()).collect();
    let params = Params { sample: limit_rows(1000), ..Params::default() };
    let [a, b] = [Rows::new(&single, 3), Rows::new(&double, 3)]
        .map(|rows| fit_in_chunks(&params, rows.unwrap(), 500));
    assert_eq!(serialize_model(&a), serialize_model(&b));
}

#[test]
fn duplicates_count_once_before_and_after_the_sample_fills() {
    let points = generate_roll(900, 0).points;
    let values = [points[..900].repeat(3), points.clone(), points].concat();
    let params = Params { sample: limit_rows(1000), ..Params::default() };
    let [early, late] = [5000, 100]
        .map(|chunk_len| fit_in_chunks(&params, Rows::new(&values, 3).unwrap(), chunk_len));
    assert_eq!((serialize_model(&early), late.info().stored_rows), (serialize_model(&late), 900));
}

#[test]
fn seed_determines_the_sample() {
    let points = generate_roll(3000, 0).points;
    let [a, b] = [0, 1].map(|seed| {
        fit_rows(Params { sample: limit_rows(1000), seed, ..Params::default() }, &points, 3)
    });
    assert_ne!(a.placed.unwrap().distances, b.placed.unwrap().distances);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::with_cases(300) })]

    #[test]
    fn small_inputs_give_finite_embeddings_that_transform_reproduces(
        elements in prop::collection::vec(prop_oneof![40 => -3.0..3.0, 40 => (1..4).prop_map(f64::from), 1 => Just(-3e38), 1 => Just(1e-40)], 80..600),
        feature_count in prop::sample::select(vec![1, 2, 3, 13, 40]),
        metric in prop::sample::select(vec![Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev, Metric::Minkowski(2.5), Metric::Cosine]),
        neighborhood in prop_oneof![(1..12_usize).prop_map(Neighborhood::Nearest), (0.01..4.0).prop_map(Neighborhood::Radius), Just(Neighborhood::Auto)],
        (dims, landmarks, sample) in (1..5_usize, prop::option::of(5..70_usize), prop::option::of(2..90_usize)),
        (standardize, graph) in (any::<bool>(), prop::option::of(Just(GraphMode::Plain))),
    ) {
        let values = &elements[..elements.len() / feature_count * feature_count];
        let (landmarks, sample) = (landmarks.map(RowLimit::Rows), sample.map(RowLimit::Rows));
        let params = Params { dims, metric, neighborhood: Some(neighborhood), landmarks, sample, standardize, graph, assess: true, ..Params::default() };
        let fit = fit_rows(params, values, feature_count);
        prop_assert!(get_coordinates(&fit).iter().all(|value| value.is_finite()));
        prop_assert_eq!(transform_rows(&Model::from_bytes(&serialize_model(&fit.model)).unwrap(), values, feature_count), get_coordinates(&fit));
    }
}
