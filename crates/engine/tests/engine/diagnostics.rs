//! What a fit reports about an embedding that would mislead, and when it falls back to more work.

use std::f64::consts::TAU;

use isofold_engine::*;
use rand::RngExt;

use crate::support::*;

fn has_note(fit: &Fit, predicate: fn(&Note) -> bool) -> bool {
    fit.report.notes.iter().any(predicate)
}

#[test]
fn dimension_is_suggested_only_for_low_dimensional_data() {
    for seed in 0..4 {
        let suggest = |values: &[f64], width| {
            fit_rows(Params::default(), values, width).report.suggested_dims
        };
        assert_eq!(suggest(&generate_roll(1500, seed).points, 3), Some(2));
        assert_eq!(suggest(&sample_gaussian(400 * 50, seed), 50), None);
        assert!(suggest(&generate_roll(200, seed).points, 3).is_none_or(|dims| dims <= 3));
    }
}

#[test]
fn overlap_is_reported_for_a_torus_until_it_has_three_dimensions() {
    let is_overlap = |note: &Note| matches!(note, Note::Overlap { .. });
    for seed in 0..6 {
        let mut rng = create_rng(seed);
        let generate_point = |_| {
            let [around, across] = [(); 2].map(|()| TAU * rng.random::<f64>());
            let radius = 3.0 + across.cos();
            [radius * around.cos(), radius * around.sin(), across.sin()]
        };
        let torus: Vec<_> = (0..1500).flat_map(generate_point).collect();
        let flattened = fit_rows(Params::default(), &torus, 3);
        assert!(has_note(&flattened, is_overlap), "seed {seed}");
        assert_eq!(flattened.report.suggested_dims, None);
        assert!(!has_note(
            &fit_rows(Params { dims: 3, ..Params::default() }, &torus, 3),
            is_overlap
        ));
    }
}

#[test]
fn consecutive_neighbors_are_reported_for_a_random_walk() {
    for seed in 0..4 {
        let mut walk = sample_gaussian(1000 * 20, seed);
        (20..walk.len()).for_each(|index| walk[index] += walk[index - 20]);
        let fit = fit_rows(Params::default(), &walk, 20);
        assert!(has_note(&fit, |note| matches!(note, Note::ConsecutiveNeighbors { .. })));
        assert_eq!(fit.report.suggested_dims, None);
    }
}

#[test]
fn clean_data_has_no_misleading_note() {
    let mut sorted_roll: Vec<[f64; 3]> = generate_roll(2000, 1).points.as_chunks().0.into();
    sorted_roll.sort_by(|a, b| a[0].hypot(a[2]).total_cmp(&b[0].hypot(b[2])));
    let data_sets =
        [(read_labeled("digits").0, 64), (read_labeled("iris").0, 4), (sorted_roll.concat(), 3)];
    for (values, feature_count) in data_sets {
        let fit = fit_rows(Params::default(), &values, feature_count);
        assert!(
            !has_note(&fit, |note| !matches!(note, Note::Joined { .. })),
            "{:?}",
            fit.report.notes
        );
    }
}

#[test]
fn distant_sheets_are_fitted_in_double_precision() {
    for offset in [1e5, 1e7] {
        let roll = generate_roll(800, 3).points;
        let values: Vec<_> = roll.iter().copied().chain(roll.iter().map(|x| x + offset)).collect();
        let [actual, expected] = [Precision::Single, Precision::Double]
            .map(|precision| fit_rows(Params { precision, ..Params::default() }, &values, 3));
        assert_eq!(get_coordinates(&actual), get_coordinates(&expected));
        assert_eq!(
            Model::from_bytes(&serialize_model(&actual.model)).unwrap().params().precision,
            Precision::Double
        );
    }
    let fit = fit_rows(Params::default(), &generate_roll(800, 3).points, 3);
    assert_eq!(fit.model.params().precision, Precision::Single);
}

#[test]
fn landmarks_that_do_not_converge_give_way_to_an_exact_fit() {
    // Cyclic shifts and sign flips make the covariance a multiple of the identity. The
    // eigenvalues are then tied, so no two sets of landmarks agree.
    let mut values = Vec::new();
    for row in sample_gaussian(40 * 8, 0).chunks(8) {
        for (shift, signs) in (0..8).flat_map(|shift| (0..16_u32).map(move |signs| (shift, signs)))
        {
            // The rows of a Hadamard matrix and of its negation.
            let get_sign =
                |index: u32| 1.0 - 2.0 * f64::from((signs & (index | 8)).count_ones() % 2);
            values.extend((0..8).map(|index| get_sign(index) * row[(index as usize + shift) % 8]));
        }
    }
    let [actual, expected] = [None, Some(RowLimit::All)]
        .map(|landmarks| fit_rows(Params { landmarks, ..Params::default() }, &values, 8));
    assert_eq!(actual.report.landmarks, Some(5120));
    assert_eq!(get_coordinates(&actual), get_coordinates(&expected));
}

fn fit_aligned(params: Params, reference_params: Params, values: &[f64]) -> Result<Fit> {
    let reference_model = fit_rows(reference_params, &generate_roll(1500, 0).points, 3).model;
    let mut fitter = params.check()?.fitter(Feature::unnamed(3), None)?;
    fitter.align_to(reference_model)?;
    fitter.fit_all(Rows::new(values, 3)?, &Silent)
}

#[test]
fn alignment_error_is_small_only_for_a_matching_embedding() {
    let roll = generate_roll(1500, 1).points;
    let measure = |method| {
        let fit = fit_aligned(Params { method, ..Params::default() }, Params::default(), &roll);
        fit.unwrap().report.alignment_error.unwrap()
    };
    assert!(measure(Method::Isomap) < 0.05);
    assert!(measure(Method::Pca) > 0.5);
}

#[test]
fn alignment_rejects_another_metric_or_scaling() {
    let standardized = Params { standardize: true, ..Params::default() };
    for reference_params in
        [standardized, Params { metric: Metric::Manhattan, ..Params::default() }]
    {
        let result =
            fit_aligned(Params::default(), reference_params, &generate_roll(100, 1).points);
        assert!(matches!(result, Err(Error::InvalidParam { name: ParamName::AlignTo, .. })));
    }
}
