//! Compact models' coordinates, sizes and limits.

use isofold_core::compact::CompactSections;
use isofold_core::container::Container;
use isofold_engine::shapes::{Generator, Shape};
use isofold_engine::{
    Embedding, Error, Feature, Method, Metric, Model, ParamName, Params, Rows, Silent,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

fn generate_swiss_roll(rows: std::ops::Range<u64>) -> Vec<f64> {
    Generator::new(Shape::SwissRoll, 0.0, 3, 0).unwrap().rows(rows).points
}

fn fit_model(params: Params, values: &[f64], feature_count: usize) -> Model {
    params.check().unwrap().fit(Rows::new(values, feature_count).unwrap(), &Silent).unwrap().model
}

fn transform_rows(model: &Model, values: &[f64]) -> Embedding {
    model.transform(Rows::new(values, Feature::count_values(model.features())).unwrap()).unwrap()
}

fn serialize_model(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    model.write(&mut bytes).unwrap();
    bytes
}

/// The RMSE of `compact` on `rows`, without alignment, as a fraction of the embedding's radius.
fn measure_error(full: &Model, compact: &Model, rows: &[f64]) -> f64 {
    let (full, compact) =
        (transform_rows(full, rows).coordinates, transform_rows(compact, rows).coordinates);
    let distance = |other: &[f64]| isofold_core::Norm::Euclidean.distance(&full, other);
    distance(&compact) / distance(&vec![0.0; full.len()])
}

#[test]
fn compact_swiss_roll_matches_the_full_model_and_reports_its_error() {
    for rows in [2000, 20_000] {
        let full = fit_model(Params::default(), &generate_swiss_roll(0..rows), 3);
        let file = serialize_model(&full.to_compact(64 << 10).unwrap());
        assert!(file.len() <= 64 << 10 && file.len() > 63 << 10, "{}", file.len());
        let compact = Model::from_bytes(&file).unwrap();
        assert_eq!(serialize_model(&compact), file);
        let (actual, reported) = (
            measure_error(&full, &compact, &generate_swiss_roll(50_000..52_000)),
            compact.info().compact.unwrap().error,
        );
        assert!(actual < 0.01 && (0.6..2.0).contains(&(reported / actual)), "{actual} {reported}");
    }
}

#[test]
fn compact_model_preserves_scaling_and_metric() {
    let generate_scaled = |rows| -> Vec<f64> {
        generate_swiss_roll(rows)
            .chunks(3)
            .flat_map(|row| [row[0] * 1e3 + 1e5, row[1] * 1e-3, row[2]])
            .collect()
    };
    for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Cosine] {
        let full = fit_model(
            Params { metric, standardize: true, ..Params::default() },
            &generate_scaled(0..1000),
            3,
        );
        let actual =
            measure_error(&full, &full.to_compact(16 << 10).unwrap(), &generate_scaled(1000..1500));
        assert!(actual < 0.08, "{metric}: {actual}");
    }
}

#[test]
fn compact_model_preserves_alignment_for_every_method() {
    let (training, held_out) = (generate_swiss_roll(0..300), generate_swiss_roll(300..600));
    let reference_model = serialize_model(&fit_model(Params::default(), &training, 3));
    for (method, max_error) in
        [(Method::Mds, 0.2), (Method::ClassicalMds, 0.1), (Method::Pca, 1e-5)]
    {
        let valid_params = Params { method, ..Params::default() }.check().unwrap();
        let mut fitter = valid_params.fitter(Feature::unnamed(3), None).unwrap();
        fitter.align_to(Model::from_bytes(&reference_model).unwrap()).unwrap();
        fitter.push(Rows::new(&training, 3).unwrap()).unwrap();
        let full = fitter.fit(&Silent).unwrap().model;
        let compact =
            Model::from_bytes(&serialize_model(&full.to_compact(16 << 10).unwrap())).unwrap();
        let (actual, reported) =
            (measure_error(&full, &compact, &held_out), compact.info().compact.unwrap().error);
        assert!(actual < max_error && reported < max_error, "{method}: {actual} {reported}");
        if method == Method::Pca {
            let distances =
                [&full, &compact].map(|model| transform_rows(model, &held_out).distances[0]);
            assert!((distances[0] - distances[1]).abs() < 1e-4, "{distances:?}");
        }
    }
}

#[test]
fn outliers_do_not_coarsen_quantization() {
    let mut values = generate_swiss_roll(0..2000);
    values.iter_mut().step_by(601).for_each(|value| *value = -9999.0);
    let full = fit_model(Params::default(), &values, 3);
    assert!(
        measure_error(&full, &full.to_compact(32 << 10).unwrap(), &generate_swiss_roll(2000..2500))
            < 0.02
    );
}

#[test]
fn search_of_a_small_model_finds_the_nearest_prototype() {
    let values: Vec<f64> =
        (0..1200_u32).map(|index| f64::from(index * index * 7 % 1021 % 256)).collect();
    let full = fit_model(Params::default(), &values, 4);
    let compact = full.to_compact(3 << 10).unwrap();
    let file: Vec<u64> = bytemuck::pod_collect_to_vec(&serialize_model(&compact));
    let sections =
        CompactSections::read(&Container::open(bytemuck::cast_slice(&file)).unwrap()).unwrap();
    let queries: Vec<f64> = (0..800).map(|index| f64::from(index * index % 701 - 200)).collect();
    for (query, actual) in queries.chunks(4).zip(transform_rows(&compact, &queries).distances) {
        let distance = |row: usize| {
            let differences =
                query.iter().zip(sections.inputs).enumerate().map(|(feature, (value, input))| {
                    *value as f32 * input.scale
                        - input.offset
                        - f32::from(sections.leaves[row / 8 * 4 + feature][row % 8])
                });
            differences.map(|difference| difference * difference).sum::<f32>().sqrt()
                * sections.quantization.step
        };
        assert_eq!(
            actual as f32,
            (0..compact.info().stored_rows).map(distance).fold(f32::MAX, f32::min)
        );
    }
}

#[test]
fn compact_model_supports_identical_rows_and_two_rows() {
    for values in [vec![5.0; 60], vec![0.0, 0.0, 0.0, 3.0, 4.0, 0.0]] {
        let full = fit_model(Params::default(), &values, 3);
        let (expected, compact) =
            (transform_rows(&full, &values).coordinates, full.to_compact(4 << 10).unwrap());
        let actual = transform_rows(&compact, &values).coordinates;
        assert!(expected.iter().zip(&actual).all(|(a, b)| (a - b).abs() < 0.05), "{actual:?}");
        assert!(compact.info().compact.unwrap().error.is_finite());
    }
}

#[test]
fn to_compact_rejects_small_budgets_and_unsupported_models() {
    let get_rejection = |model: &Model, flash_bytes| match model.to_compact(flash_bytes) {
        Err(Error::InvalidParam { name, reason }) => (name, reason),
        other => panic!("{other:?}"),
    };
    let full = fit_model(Params::default(), &generate_swiss_roll(0..100), 3);
    let (_, reason) = get_rejection(&full, 100);
    let min_bytes = reason.split(' ').find_map(|word| word.parse().ok()).unwrap();
    let compact = full.to_compact(min_bytes).unwrap();
    assert_eq!(serialize_model(&compact).len() as u64, min_bytes);
    assert_eq!(get_rejection(&compact, min_bytes).0, ParamName::Flash);

    let huge: Vec<_> = generate_swiss_roll(0..100).iter().map(|value| value * 1e60).collect();
    assert!(get_rejection(&fit_model(Params::default(), &huge, 3), 1 << 16).1.contains("32-bit"));
    let distances = fit_model(
        Params { metric: Metric::Precomputed, ..Params::default() },
        &[0.0, 1.0, 1.0, 0.0],
        2,
    );
    assert_eq!(get_rejection(&distances, 1 << 16).0, ParamName::Metric);
}

#[test]
fn refinement_reduces_the_error_on_rows_beyond_the_training_set() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut generate_cube = |half_side: f64, row_count: usize| -> Vec<f64> {
        (0..3 * row_count).map(|_| rng.random_range(-half_side..half_side)).collect()
    };
    let full = fit_model(Params { dims: 3, ..Params::default() }, &generate_cube(1.0, 6000), 3);
    let wider = generate_cube(1.4, 1000);
    // The smaller file has no capacity for extrapolation terms.
    let [plain, refined] = [2 << 10, 5 << 10]
        .map(|bytes| measure_error(&full, &full.to_compact(bytes).unwrap(), &wider));
    assert!(refined < 0.4 * plain, "{refined} {plain}");
}
