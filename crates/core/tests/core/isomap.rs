use std::f32::consts::TAU;
use std::task::Poll;

use isofold_core::{Error, FitSummary, Isomap, workspace};
use proptest::collection::vec;
use proptest::prelude::*;

/// An exact model of up to 64 rows.
type Exact<const DIMS: usize, const K: usize> = Isomap<64, 3, DIMS, K, { workspace(64, 8, 64) }>;

fn fit<const DIMS: usize, const K: usize>(rows: &[[f32; 3]]) -> (FitSummary, Vec<[f32; DIMS]>) {
    let mut model = Exact::<DIMS, K>::new();
    rows.iter().for_each(|&row| model.push(row).unwrap());
    let summary = model.fit().unwrap();
    (summary, rows.iter().map(|row| model.transform(row).unwrap().coordinates).collect())
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    isofold_core::Norm::Euclidean.distance(a, b)
}

/// The largest change in the distance between two rows.
fn max_distortion<const A: usize, const B: usize>(rows: &[[f32; A]], points: &[[f32; B]]) -> f32 {
    let pairs = (0..rows.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let change =
        |(a, b): (usize, usize)| distance(&rows[a], &rows[b]) - distance(&points[a], &points[b]);
    pairs.map(change).map(f32::abs).max_by(f32::total_cmp).unwrap()
}

fn circle() -> Vec<[f32; 3]> {
    (0..64)
        .map(|step| step as f32 * TAU / 64.0)
        .map(|angle| [angle.cos(), angle.sin(), 0.0])
        .collect()
}

/// The n points of a unit circle have eigenvalues n/m², twice each, negative for even m.
#[test]
fn fit_of_a_circle_finds_repeated_positive_eigenvalues() {
    let (summary, points) = fit::<4, 2>(&circle());
    assert_eq!(summary, FitSummary { rows: 64, landmarks: 64, components: 1, axes: 4 });
    for (axis, harmonic) in [1.0_f32, 1.0, 3.0, 3.0].into_iter().enumerate() {
        let eigenvalue: f32 = points.iter().map(|point| point[axis].powi(2)).sum();
        assert!((eigenvalue * harmonic.powi(2) / 64.0 - 1.0).abs() < 0.03, "{axis}: {eigenvalue}");
    }
    assert!(points.iter().all(|point| (point[0].hypot(point[1]) - 2.0_f32.sqrt()).abs() < 0.002));
}

#[test]
fn a_line_has_one_axis_whose_largest_entry_is_positive() {
    for scale in [1e-12, 1.0, 1e11] {
        let rows: Vec<_> = (0..40).map(|step| [-scale * (step * step) as f32, 0.0, 0.0]).collect();
        let (summary, points) = fit::<3, 4>(&rows);
        assert_eq!(summary.axes, 1);
        assert!(max_distortion(&rows, &points) < 0.1 * scale && points[39][0] > 0.0);
        assert!(points.iter().all(|point| point[1..] == [0.0; 2]));
    }
}

#[test]
fn fit_accepts_identical_rows_and_two_rows() {
    let (summary, points) = fit::<2, 8>(&[[7.0; 3]; 30]);
    assert_eq!((summary.axes, points), (0, vec![[0.0; 2]; 30]));
    let rows = [[0.0, 3.0, 0.0], [4.0, 0.0, 0.0]];
    assert!(max_distortion(&rows, &fit::<2, 8>(&rows).1) < 1e-3);
}

#[test]
fn fit_joins_every_pair_of_components() {
    let corners = [[0.0, 0.0, 0.0], [30.0, 0.0, 0.0], [0.0, 40.0, 0.0], [30.0, 40.0, 0.0]];
    let rows: Vec<_> = corners.into_iter().cycle().take(20).collect();
    let (summary, points) = fit::<2, 4>(&rows);
    assert_eq!(summary.components, 4);
    assert!(max_distortion(&rows, &points) < 0.01);
}

#[test]
fn fit_chains_components_when_edge_capacity_is_short() {
    let rows: Vec<_> = (0..64).map(|row| [(row / 2 * 10 + row % 2) as f32, 0.0, 0.0]).collect();
    let (summary, points) = fit::<1, 1>(&rows);
    assert_eq!(summary.components, 32);
    assert!(max_distortion(&rows, &points) < 0.05);
}

#[test]
fn landmarks_unroll_a_curved_sheet() {
    type Model = Isomap<512, 3, 2, 8, { workspace(512, 8, 32) }>;
    assert_eq!(Model::LANDMARKS, 32);
    let sheet: Vec<_> = (0..512).map(|row| [(row / 16) as f32, (row % 16) as f32]).collect();
    let roll = |[u, v]: [f32; 2]| [7.0 * (u / 7.0).cos(), v, 7.0 * (u / 7.0).sin()];
    let mut model = Model::new();
    sheet.iter().for_each(|&position| model.push(roll(position)).unwrap());
    assert_eq!(model.fit().unwrap().landmarks, 32);
    let points: Vec<_> = sheet
        .iter()
        .map(|&position| model.transform(&roll(position)).unwrap().coordinates)
        .collect();
    // Paths along a grid zigzag, so distances of up to 35 come out about a tenth too long.
    let max_distortion = max_distortion(&sheet, &points);
    assert!(max_distortion < 3.5, "{max_distortion}");
    assert!(points.iter().map(|point| point[0] + point[1]).sum::<f32>().abs() < 0.5);
    assert_eq!(model.transform(&[10.0, 0.0, 0.0]).unwrap().distance, 3.0);
}

#[test]
fn rows_pushed_between_steps_wait_for_the_next_fit() {
    let rows = circle();
    let mut model = Exact::<2, 4>::new();
    rows[..40].iter().for_each(|&row| model.push(row).unwrap());
    let mut later = rows[40..].iter();
    while model.fit_step().unwrap().is_pending() {
        assert_eq!(model.transform(&rows[0]), Err(Error::NotFitted));
        later.next().inspect(|&&row| model.push(row).unwrap());
    }
    assert_eq!(model.transform(&rows[3]).unwrap().coordinates, fit::<2, 4>(&rows[..40]).1[3]);
    let summary = model.fit().unwrap();
    assert_eq!(model.fit_step(), Ok(Poll::Ready(summary)));
    assert_eq!(model.transform(&rows[3]).unwrap().coordinates, fit::<2, 4>(&rows).1[3]);
}

#[test]
fn errors_report_the_offending_values() {
    let mut model = Exact::<2, 4>::new();
    assert_eq!(model.push([0.0, -1e16, 0.0]), Err(Error::OutOfRange { feature: 1, value: -1e16 }));
    assert!(matches!(model.push([0.0, 0.0, f32::NAN]), Err(Error::OutOfRange { feature: 2, .. })));
    circle().into_iter().for_each(|row| model.push(row).unwrap());
    assert_eq!(model.push([0.0; 3]), Err(Error::Full { capacity: 64 }));
    model.fit().unwrap();
    model.clear();
    assert_eq!(model.transform(&[0.0; 3]), Err(Error::NotFitted));
    assert_eq!(model.fit(), Err(Error::TooFewRows { actual: 0 }));
}

fn degenerate_row() -> impl Strategy<Value = [f32; 3]> {
    let small = [0..3_u8, 0..3, 0..2].prop_map(|row| row.map(f32::from));
    let clustered = (0..9_u8, -1.0..1.0_f32)
        .prop_map(|(cluster, offset)| [f32::from(cluster) * 50.0, offset, 0.0]);
    prop_oneof![20 => small, 20 => clustered, 1 => any::<[f32; 3]>()]
}

proptest! {
    #![proptest_config(crate::seeded_config(300))]

    /// With every pair linked, geodesics are straight, so three axes keep every distance.
    #[test]
    fn a_complete_graph_keeps_distances(rows in vec([-1.0..1.0_f32, -1.0..1.0, -1.0..1.0], 2..10)) {
        prop_assert!(max_distortion(&rows, &fit::<3, 8>(&rows).1) < 2e-3);
    }

    #[test]
    fn degenerate_rows_give_finite_coordinates(rows in vec(degenerate_row(), 4..64), query: [f32; 3]) {
        let mut model = Isomap::<64, 3, 3, 2, { workspace(64, 2, 12) }>::new();
        let pushed = rows.iter().filter(|&&row| model.push(row).is_ok()).count();
        prop_assert_eq!(model.fit().map(|summary| summary.rows), Ok(pushed));
        for point in rows.iter().chain([&query]).filter_map(|row| model.transform(row).ok()) {
            prop_assert!(point.coordinates.iter().all(|value| value.is_finite()));
        }
    }
}
