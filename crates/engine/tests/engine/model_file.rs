//! Model file compatibility, corruption and forged checksums.

use isofold_engine::*;
use rand::RngExt;

use crate::support::*;

fn serialize_sample_models() -> Vec<(Vec<u8>, usize)> {
    let radius = Params { neighborhood: Some(Neighborhood::Radius(2.0)), ..Params::default() };
    let double = Params { precision: Precision::Double, ..Params::default() };
    let make_params = |method, metric| Params { method, metric, ..Params::default() };
    let cases = [
        (Params::default(), 3),
        (radius, 2),
        (double, 12),
        (Params { nonmetric: true, ..make_params(Method::Mds, Metric::Euclidean) }, 3),
        (make_params(Method::ClassicalMds, Metric::Manhattan), 3),
        (make_params(Method::Pca, Metric::Euclidean), 3),
    ]
    .into_iter();
    cases
        .map(|(params, feature_count)| {
            (
                serialize_model(
                    &fit_rows(params, &sample_gaussian(12 * feature_count, 0), feature_count).model,
                ),
                feature_count,
            )
        })
        .collect()
}

#[test]
fn saved_files_of_every_format_give_their_original_coordinates() {
    for version in 1..=2 {
        let name = format!("format-{version}");
        let directory = format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"));
        let expected = read_table(&name);
        assert_eq!(expected.len(), std::fs::read_dir(&directory).unwrap().count());
        for (index, expected) in expected.iter().enumerate() {
            let bytes = std::fs::read(format!("{directory}/{index}.isofold")).unwrap();
            let model = Model::from_bytes(&bytes).unwrap();
            assert_eq!(model.info().format_version, version);
            let feature_count = Feature::count_values(model.features());
            let query: Vec<_> = (1..=feature_count).map(|index| (index as f64).sin()).collect();
            let actual = transform_rows(&model, &query, feature_count);
            assert!(
                actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3 + 1e-4 * b.abs()),
                "{name}, {index}: {actual:?}"
            );
        }
    }
}

#[test]
fn corrupted_or_truncated_model_is_rejected() {
    for (file, _) in serialize_sample_models() {
        for index in 0..file.len() {
            let mut changed = file.clone();
            changed[index] ^= 1 << (index % 8);
            assert!(matches!(Model::from_bytes(&changed), Err(Error::Format(_))));
            assert!(matches!(Model::from_bytes(&file[..index]), Err(Error::Format(_))));
        }
    }
}

#[test]
fn a_forged_checksum_causes_no_panic() {
    let (mut rng, mut rejected_count) = (create_rng(0), 0);
    for (file, feature_count) in serialize_sample_models() {
        for _ in 0..3000 {
            let mut body = file[..file.len() - 8].to_vec();
            for _ in 0..rng.random_range(1..4) {
                let index = rng.random_range(0..body.len());
                body[index] = [0, 0x7f, 0xff, b'9', rng.random()][rng.random_range(0..5)];
            }
            body.extend(xxhash_rust::xxh64::xxh64(&body, 0).to_le_bytes());
            let embedding = Model::from_bytes(&body).and_then(|model| {
                model.transform(Rows::new(&sample_gaussian(3 * feature_count, 1), feature_count)?)
            });
            match embedding {
                Ok(embedding) => assert_eq!(embedding.distances.len(), 3),
                Err(_) => rejected_count += 1,
            }
        }
    }
    assert!(rejected_count > 0);
}
