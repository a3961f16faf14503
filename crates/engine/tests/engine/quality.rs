//! Landmarks, the choice of k, alignment, and the measures in the report.

use isofold_engine::procrustes::disparity;
use isofold_engine::*;

use crate::support::*;

#[test]
fn landmarks_double_until_convergence_unless_specified() {
    // Two of 40 Gaussian axes have slightly more variance: few landmarks cannot resolve them.
    let stretch = |(index, x): (usize, f64)| if index % 40 < 2 { 1.45 * x } else { x };
    let cloud: Vec<_> =
        sample_gaussian(5200 * 40, 0).into_iter().enumerate().map(stretch).collect();
    let [grown, few, exact] = [None, limit_rows(256), Some(RowLimit::All)]
        .map(|landmarks| fit_rows(Params { landmarks, ..make_plain_params() }, &cloud, 40));
    assert!(grown.report.landmarks > Some(256) && few.report.landmarks == Some(256));
    let [grown, few] =
        [grown, few].map(|fit| disparity(get_coordinates(&fit), get_coordinates(&exact), 2));
    assert!(grown < 0.03 && grown < few / 2.0, "{grown} {few}");

    assert_eq!(
        fit_rows(make_plain_params(), &generate_roll(5200, 0).points, 3).report.landmarks,
        Some(256)
    );
}

#[test]
fn memory_budget_too_small_for_more_landmarks_is_rejected() {
    let params = Params { memory: 26 << 20, ..make_plain_params() }.check().unwrap();
    let rejection =
        params.fit(Rows::new(&sample_gaussian(5200 * 40, 0), 40).unwrap(), &Silent).err();
    assert!(
        matches!(
            rejection,
            Some(Error::Memory { suggestion: Some((ParamName::Landmarks, _)), .. })
        ),
        "{rejection:?}"
    );
}

#[test]
fn auto_k_avoids_short_circuit_edges_on_a_sparse_roll() {
    let roll = generate_roll(500, 0);
    let [auto, many] = [Some(Neighborhood::Auto), make_knn(22)].map(|neighborhood| {
        fit_rows(Params { neighborhood, ..make_plain_params() }, &roll.points, 3)
    });
    assert!(compute_disparity(get_coordinates(&auto), &roll.truth) < 0.02);
    assert!(compute_disparity(get_coordinates(&many), &roll.truth) > 0.2);
}

#[test]
fn a_roll_is_reported_as_a_stable_trustworthy_sheet() {
    let report =
        fit_rows(Params { assess: true, ..Params::default() }, &generate_roll(3000, 0).points, 3)
            .report;
    assert_eq!((report.residual_variance.len(), report.suggested_dims), (10, Some(2)));
    let assessment = report.assessment.unwrap();
    assert!(assessment.trustworthiness > Some(0.999) && assessment.instability.unwrap() < 0.005);
    assert!(report.notes.is_empty());
}

#[test]
fn gaussian_noise_is_reported_as_unstable() {
    let report =
        fit_rows(Params { assess: true, ..Params::default() }, &sample_gaussian(1000 * 20, 0), 20)
            .report;
    assert!(matches!(report.notes[..], [Note::Unstable { neighbors: Some(10), .. }]));
    assert!(report.assessment.unwrap().trustworthiness < Some(0.75));
}

#[test]
fn aligned_refit_matches_the_reference_model() {
    let queries = generate_roll(200, 99).points;
    let reference_model =
        serialize_model(&fit_rows(Params::default(), &generate_roll(2000, 0).points, 3).model);
    let expected = transform_rows(&Model::from_bytes(&reference_model).unwrap(), &queries, 3);
    let compute_mean_difference = |model: &Model| {
        transform_rows(model, &queries, 3)
            .iter()
            .zip(&expected)
            .map(|(a, b)| (a - b).abs())
            .sum::<f64>()
            / expected.len() as f64
    };
    let mut mirrored_count = 0;
    for seed in 1..7 {
        let points = generate_roll(2000, seed).points;
        let mut fitter =
            Params::default().check().unwrap().fitter(Feature::unnamed(3), None).unwrap();
        fitter.align_to(Model::from_bytes(&reference_model).unwrap()).unwrap();
        let aligned = fitter.fit_all(Rows::new(&points, 3).unwrap(), &Silent).unwrap();
        assert!(
            compute_mean_difference(&Model::from_bytes(&serialize_model(&aligned.model)).unwrap())
                < 1.0
        );
        assert_eq!(transform_rows(&aligned.model, &points, 3), get_coordinates(&aligned));
        mirrored_count += usize::from(
            compute_mean_difference(&fit_rows(Params::default(), &points, 3).model) > 4.0,
        );
    }
    assert!(mirrored_count > 0);
}

#[test]
fn assessment_succeeds_with_floyd_warshall() {
    let solver = Solver { floyd_warshall: true, ..Solver::default() };
    let params = Params { assess: true, solver, ..make_plain_params() };
    let assessment = fit_rows(params, &sample_gaussian(2 * 1100, 0), 2).report.assessment.unwrap();
    assert!(assessment.trustworthiness > Some(0.99) && assessment.instability.unwrap() < 0.05);
}

#[test]
fn auto_k_equals_the_selected_k_with_approximate_search() {
    let generator = shapes::Generator::new(shapes::Shape::SwissRoll, 0.2, 100, 0).unwrap();
    let points = generator.rows(0..10_500).points;
    let fit_with = |neighborhood| {
        fit_rows(
            Params { neighborhood, landmarks: limit_rows(40), ..Params::default() },
            &points,
            100,
        )
    };
    let auto = fit_with(Some(Neighborhood::Auto));
    let explicit = fit_with(make_knn(auto.report.neighbors.unwrap()));
    assert_eq!(auto.report.recall, explicit.report.recall);
    assert!(auto.report.recall < Some(1.0), "the search must be approximate");
    assert!(get_coordinates(&auto) == get_coordinates(&explicit));
}
