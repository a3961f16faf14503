//! Properties common to MDS, classical MDS and PCA.

use std::sync::atomic::{AtomicUsize, Ordering};

use isofold_engine::*;

use crate::mds::{compute_distances, make_mds_params};
use crate::support::*;

fn list_variants() -> Vec<Params> {
    let metrics = [Metric::Euclidean, Metric::Manhattan, Metric::Cosine, Metric::Minkowski(3.0)];
    let methods = [Method::Mds, Method::ClassicalMds].into_iter();
    let mut all: Vec<_> = methods
        .flat_map(|method| metrics.map(|metric| Params { method, metric, ..make_mds_params() }))
        .collect();
    all.push(Params { nonmetric: true, ..make_mds_params() });
    all.push(Params { method: Method::Pca, standardize: true, ..make_mds_params() });
    all
}

#[test]
fn results_are_independent_of_threads_chunks_and_serialization() {
    let (rows, feature_count) = (sample_gaussian(35 * 2200, 1), 35);
    for mut params in list_variants() {
        params.sample = limit_rows(760).filter(|_| params.method != Method::Pca);
        params.max_iterations = (params.method == Method::Mds).then_some(6);
        let full = run_with_threads(1, || fit_rows(params.clone(), &rows, feature_count));
        let streamed = run_with_threads(3, || {
            let mut fitter =
                params.clone().check()?.fitter(Feature::unnamed(feature_count), None)?;
            rows.chunks(feature_count * 333)
                .try_for_each(|rows| fitter.push(Rows::new(rows, feature_count)?))?;
            fitter.fit(&Silent)
        });
        let file = serialize_model(&streamed.unwrap().model);
        assert!(file == serialize_model(&full.model), "{params:?}");
        let loaded = Model::from_bytes(&file).unwrap();
        let chunked = rows[..feature_count * 70]
            .chunks(feature_count * 7)
            .flat_map(|rows| transform_rows(&loaded, rows, feature_count));
        assert!(chunked.eq(get_coordinates(&full)[..140].iter().copied()), "{params:?}");
    }
}

#[test]
fn duplicate_or_few_rows_give_finite_embeddings() {
    let one = [1.0, 2.0, 3.0];
    let duplicates = sample_gaussian(12, 2).repeat(30);
    for rows in [one.repeat(2), one.repeat(40), sample_gaussian(6, 3), duplicates] {
        for params in list_variants() {
            let result = fit_rows(Params { dims: 4, assess: true, ..params.clone() }, &rows, 3);
            let loaded = Model::from_bytes(&serialize_model(&result.model)).unwrap();
            let queries = transform_rows(&loaded, &[9.0, -1.0, 1e30], 3);
            let Report { stress, stress_1, eigenvalues, residual_variance, .. } = &result.report;
            let measures =
                eigenvalues.iter().chain(residual_variance).chain(stress).chain(stress_1);
            assert!(
                measures.chain(get_coordinates(&result)).chain(&queries).all(|x| x.is_finite()),
                "{params:?}"
            );
            assert_eq!(transform_rows(&loaded, &rows, 3), get_coordinates(&result));
            assert!(matches!(result.report.notes[..], [Note::ZeroAxes { .. }, ..]), "{params:?}");
        }
    }
}

#[test]
fn distances_are_to_the_nearest_fitted_row() {
    let (training_set, queries) = (sample_gaussian(12 * 1100, 4), sample_gaussian(12 * 5, 5));
    for method in [Method::Mds, Method::ClassicalMds] {
        let embedding = fit_rows(Params { method, ..make_mds_params() }, &training_set, 12)
            .model
            .transform(Rows::new(&queries, 12).unwrap());
        for (row, actual) in queries.chunks(12).zip(embedding.unwrap().distances) {
            let nearest =
                compute_distances(row, &training_set, 12).into_iter().fold(f64::INFINITY, f64::min);
            assert!((actual - nearest).abs() < 1e-5);
        }
    }
}

#[test]
fn a_monitor_can_interrupt_every_method() {
    struct InterruptAfter(AtomicUsize, usize);
    impl Monitor for InterruptAfter {
        fn interrupted(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) >= self.1
        }
    }
    let rows = sample_gaussian(5 * 100, 6);
    for params in list_variants() {
        let run_fit =
            |monitor: &InterruptAfter| params.clone().check()?.fit(Rows::new(&rows, 5)?, monitor);
        let counter = InterruptAfter(0.into(), usize::MAX);
        run_fit(&counter).unwrap();
        let poll_count = counter.0.into_inner();
        for poll_limit in [0, poll_count / 2, poll_count - 1] {
            assert!(matches!(
                run_fit(&InterruptAfter(0.into(), poll_limit)),
                Err(Error::Interrupted)
            ));
        }
    }
}

#[test]
fn fit_over_memory_budget_is_rejected_before_reading_rows() {
    let create_fitter = |params: Params, feature_count, rows| {
        params.check()?.fitter(Feature::unnamed(feature_count), Some(rows))
    };
    assert!(list_variants().into_iter().all(|params| create_fitter(params, 784, 70_000).is_ok()));
    let Err(Error::Memory { suggestion: Some((ParamName::Sample, sample)), .. }) =
        create_fitter(Params { sample: Some(RowLimit::All), ..make_mds_params() }, 784, 70_000)
    else {
        panic!("all pairs of 70,000 rows do not fit");
    };
    assert!(
        sample > 20_000
            && create_fitter(
                Params { sample: limit_rows(sample), ..make_mds_params() },
                784,
                70_000
            )
            .is_ok()
    );

    let make_pca_params = || Params { method: Method::Pca, ..make_mds_params() };
    assert!(
        create_fitter(make_pca_params(), 10_000, 1 << 40).is_ok()
            && create_fitter(make_pca_params(), 100_000, 600).is_ok()
    );
    assert!(matches!(
        create_fitter(make_pca_params(), 100_000, 100_000),
        Err(Error::Memory { suggestion: None, .. })
    ));
}
