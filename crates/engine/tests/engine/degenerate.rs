//! Degenerate and invalid inputs.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicUsize, Ordering};

use isofold_engine::*;

use crate::support::*;

#[test]
fn circle_axes_come_from_positive_eigenvalues() {
    let angles = (0..250).map(|step| TAU * f64::from(step) / 250.0);
    let circle: Vec<_> = angles.flat_map(|angle| [angle.cos(), angle.sin()]).collect();
    let fit =
        fit_rows(Params { dims: 4, neighborhood: make_knn(2), ..Params::default() }, &circle, 2);
    // The Fourier series of a squared arc gives n / m² for odd m; even m give larger, negative ones.
    for (actual, expected) in
        fit.report.eigenvalues.iter().zip([250.0, 250.0, 250.0 / 9.0, 250.0 / 9.0])
    {
        assert!((actual / expected - 1.0).abs() < 0.005, "{:?}", fit.report.eigenvalues);
    }
}

#[test]
fn duplicate_rows_have_equal_coordinates() {
    let roll = generate_roll(1500, 0);
    for params in [make_plain_params(), Params::default()] {
        let fit = fit_rows(params, &[&roll.points[..], &roll.points[..600]].concat(), 3);
        assert_eq!(get_coordinates(&fit)[3000..], get_coordinates(&fit)[..400]);
        assert!(compute_disparity(get_coordinates(&fit), &roll.truth) < 0.003);
    }
}

#[test]
fn identical_rows_are_embedded_at_the_origin() {
    for (row_count, feature_count, sample) in
        [(2, 1, None), (300, 3, None), (300, 40, None), (6000, 3, None), (300, 3, limit_rows(50))]
    {
        let fit = fit_rows(
            Params { sample, assess: true, ..Params::default() },
            &vec![7.5; row_count * feature_count],
            feature_count,
        );
        assert!(get_coordinates(&fit).iter().all(|&value| value == 0.0));
        assert_eq!(fit.report.notes, [Note::ZeroAxes { axes: 2 }]);
        assert_eq!(
            transform_rows(&fit.model, &vec![1.0; feature_count], feature_count),
            [0.0, 0.0]
        );
    }
}

#[test]
fn two_rows_keep_their_distance() {
    let fit = fit_rows(Params { dims: 3, ..Params::default() }, &[0.0, 0.0, 3.0, 4.0], 2);
    let &[a, 0.0, 0.0, b, 0.0, 0.0] = get_coordinates(&fit) else {
        panic!("{:?}", get_coordinates(&fit))
    };
    assert!(((a - b).abs() - 5.0).abs() < 1e-5);
}

#[test]
fn fewer_rows_than_k_give_a_complete_graph() {
    let points = sample_gaussian(12, 0);
    for neighborhood in [None, Some(Neighborhood::Auto)] {
        let fit = fit_rows(Params { neighborhood, ..Params::default() }, &points, 2);
        assert_eq!(fit.report.neighbors, Some(5));
        assert!(compute_disparity(get_coordinates(&fit), points.as_chunks().0) < 1e-9);
    }
}

#[test]
fn a_line_has_one_axis() {
    for row_count in [100, 4000, 9000] {
        let positions: Vec<_> =
            (0..row_count).map(|step| f64::from(step) + 0.3 * f64::from(step).sin()).collect();
        let line: Vec<_> = positions
            .iter()
            .flat_map(|&position| [2.0 * position, -position, 2.0 * position])
            .collect();
        let fit = fit_rows(Params::default(), &line, 3);
        let is_about_order = |note: &&Note| matches!(note, Note::ConsecutiveNeighbors { .. });
        let notes: Vec<_> = fit.report.notes.iter().filter(|note| !is_about_order(note)).collect();
        assert_eq!(notes, [&Note::ZeroAxes { axes: 1 }], "{row_count}");
        assert!(
            compute_disparity(
                get_coordinates(&fit),
                &positions.iter().map(|&position| [position, 0.0]).collect::<Vec<_>>()
            ) < 1e-9
        );
    }
}

#[test]
fn embedding_is_invariant_to_offset_and_scale() {
    let roll = generate_roll(2000, 0);
    let compute_max_abs =
        |values: &[f64]| values.iter().fold(0.0, |max_value: f64, x| max_value.max(x.abs()));
    let baseline = compute_max_abs(get_coordinates(&fit_rows(Params::default(), &roll.points, 3)));
    for (scale, shift) in [(1.0, 1e9), (1e-30, 0.0), (1e30, -1e33)] {
        let shifted: Vec<_> = roll.points.iter().map(|x| x * scale + shift).collect();
        let fit = fit_rows(Params::default(), &shifted, 3);
        assert!(compute_disparity(get_coordinates(&fit), &roll.truth) < 0.001);
        assert!((compute_max_abs(get_coordinates(&fit)) / scale / baseline - 1.0).abs() < 1e-4);
    }
}

#[test]
fn transform_uses_the_nearest_row_if_the_radius_is_empty() {
    let params =
        Params { neighborhood: Some(Neighborhood::Radius(1.5)), dims: 1, ..make_plain_params() };
    let fit = fit_rows(params, &[0.0, 1.0, 2.0, 3.0, 10.0], 1);
    let embedding = fit.model.transform(Rows::new(&[14.0], 1).unwrap()).unwrap();
    assert!((embedding.coordinates[0] - get_coordinates(&fit)[4] - 4.0).abs() < 1e-4);
    assert_eq!(embedding.distances, [4.0]);
}

#[test]
fn eigensolver_converges_despite_huge_outliers() {
    for seed in 0..12 {
        let mut points = generate_roll(1000, seed).points;
        let sentinel = [-9999.0, 65535.0, 9.97e36][seed as usize % 3];
        points
            .iter_mut()
            .step_by([301, 100, 20, 1000][seed as usize % 4])
            .for_each(|x| *x = sentinel);
        assert!(
            get_coordinates(&fit_rows(make_plain_params(), &points, 3))
                .iter()
                .all(|x| x.is_finite())
        );
    }
}

fn get_fit_error(params: Params, values: &[f64], feature_count: usize) -> Error {
    params
        .check()
        .and_then(|params| params.fit(Rows::new(values, feature_count)?, &Silent))
        .err()
        .unwrap()
}

#[test]
fn invalid_input_errors_identify_the_row_and_column() {
    let make_params = |metric| Params { metric, ..Params::default() };
    let inf = f64::INFINITY;
    assert!(matches!(
        get_fit_error(make_plain_params(), &[1.0, 2.0, 3.0, f64::NAN], 2),
        Error::NotFinite { row: 1, column: 1 }
    ));
    assert!(matches!(
        get_fit_error(make_plain_params(), &[1.0, 2.0, 3.0], 2),
        Error::Shape { value_count: 3, feature_count: 2 }
    ));
    assert!(matches!(
        get_fit_error(make_plain_params(), &[1.0, 2.0], 2),
        Error::TooFewRows { actual: 1 }
    ));
    assert!(matches!(
        get_fit_error(make_params(Metric::Cosine), &[1.0, 2.0, 0.0, 0.0], 2),
        Error::ZeroVector { row: 1 }
    ));
    let get_matrix_error =
        |values: &[f64]| get_fit_error(make_params(Metric::Precomputed), values, 2);
    assert!(matches!(
        get_matrix_error(&[0.0, 1.0, 2.0, 0.0]),
        Error::Distance { row: 1, column: 0, .. }
    ));
    assert!(matches!(
        get_matrix_error(&[0.0, -1.0, -1.0, 0.0]),
        Error::Distance { row: 0, column: 1, .. }
    ));
    assert!(matches!(get_matrix_error(&[0.0; 6]), Error::NotSquare { rows: 3, columns: 2 }));
    assert!(matches!(
        get_matrix_error(&[0.0, inf, inf, 0.0]),
        Error::Disconnected { components: 2 }
    ));
}

#[test]
fn fit_over_memory_budget_is_rejected_with_a_feasible_sample() {
    let params = Params { memory: 64 << 20, ..Params::default() };
    let create_fitter =
        |params: Params| params.check().unwrap().fitter(Feature::unnamed(100), Some(1 << 30));
    let Err(Error::Memory { suggestion: Some((ParamName::Sample, row_count)), .. }) =
        create_fitter(params.clone())
    else {
        panic!()
    };
    assert!(
        row_count > 10_000
            && create_fitter(Params { sample: limit_rows(row_count), ..params.clone() }).is_ok()
    );

    let complete_graph = Params { neighborhood: Some(Neighborhood::Radius(1e3)), ..params };
    assert!(matches!(
        get_fit_error(complete_graph, &generate_roll(20_000, 0).points, 3),
        Error::Memory { .. }
    ));
}

#[test]
fn a_monitor_can_interrupt_any_stage() {
    struct InterruptAfter(AtomicUsize, usize);
    impl Monitor for InterruptAfter {
        fn interrupted(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) >= self.1
        }
    }
    let (points, params) = (generate_roll(300, 0).points, Params::default().check().unwrap());
    let run_fit = |monitor: &InterruptAfter| params.fit(Rows::new(&points, 3).unwrap(), monitor);
    let counter = InterruptAfter(0.into(), usize::MAX);
    run_fit(&counter).unwrap();
    for poll_count in 0..counter.0.into_inner() {
        assert!(matches!(run_fit(&InterruptAfter(0.into(), poll_count)), Err(Error::Interrupted)));
    }
}
