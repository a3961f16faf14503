//! Each kind of data that breaks standard Isomap, on several shapes, seeds and sizes.

use std::f64::consts::{PI, TAU};

use isofold_engine::shapes::{Generated, Shape};
use isofold_engine::*;
use rand::RngExt;

use crate::support::*;

const SEED_COUNT: u64 = 8;
const UNKNOWN: [f64; 2] = [f64::NAN; 2];

/// 2-D manifolds whose adjacent layers are about 6 units apart.
#[derive(Clone, Copy, Debug)]
enum Sheet {
    Roll,
    S,
    Hairpin,
}

impl Sheet {
    fn evaluate(self, along: f64, across: f64) -> ([f64; 3], [f64; 2]) {
        match self {
            Self::Roll => Shape::SwissRoll.at(along, across),
            Self::S => {
                let (point, truth) = Shape::SCurve.at(along, across);
                (point.map(|x| 7.0 * x), truth.map(|x| 7.0 * x))
            }
            Self::Hairpin => {
                let (arc, height) = (80.0 * (along - 0.5), 20.0 * across);
                let angle = (arc / 3.0).clamp(-PI / 2.0, PI / 2.0);
                (
                    [3.0 * angle.cos() - (arc - 3.0 * angle).abs(), height, 3.0 * angle.sin()],
                    [arc, height],
                )
            }
        }
    }

    fn sample(self, row_count: usize, seed: u64, keep: impl Fn(f64) -> bool) -> Generated {
        let mut rng = create_rng(seed);
        let parameters = std::iter::repeat_with(|| (rng.random(), rng.random()))
            .filter(|parameter| keep(parameter.0));
        let (points, truth): (Vec<_>, _) =
            parameters.take(row_count).map(|(along, across)| self.evaluate(along, across)).unzip();
        Generated { points: points.concat(), truth }
    }

    fn sample_all(self, row_count: usize, seed: u64) -> Generated {
        self.sample(row_count, seed, |_| true)
    }
}

fn add_noise(data: &mut Generated, rows: std::ops::RangeFrom<usize>, noise_scale: f64, seed: u64) {
    let values = &mut data.points[3 * rows.start..];
    let noise = sample_gaussian(values.len(), !seed);
    values.iter_mut().zip(noise).for_each(|(x, noise)| *x += noise_scale * noise);
}

/// Checks the default fit of `generate_corrupted(sheet, row_count, seed)` against `max_disparity`,
/// and that it reports a repair exactly when it differs from standard Isomap.
fn assert_repaired(
    max_disparity: f64,
    generate_corrupted: impl Fn(Sheet, usize, u64) -> Generated,
) {
    let small = [Sheet::Roll, Sheet::S, Sheet::Hairpin]
        .into_iter()
        .flat_map(|sheet| (0..SEED_COUNT).map(move |seed| (sheet, 2000, seed)));
    let (mut failures, mut repair_count) = (Vec::new(), 0);
    for (sheet, row_count, seed) in
        small.chain([(Sheet::Roll, 200_000, 0), (Sheet::Roll, 200_000, 1)])
    {
        let data = generate_corrupted(sheet, row_count, seed);
        let auto = fit_rows(Params::default(), &data.points, 3);
        let actual = compute_disparity(get_coordinates(&auto), &data.truth);
        repair_count += auto.report.repairs.len();
        if actual > max_disparity {
            failures.push(format!(
                "{sheet:?} {row_count} seed {seed}: {actual:.3} {:?}",
                auto.report.repairs
            ));
        }
        if data.truth.len() <= 6000 {
            let standard = fit_rows(make_plain_params(), &data.points, 3);

            assert_eq!(auto.report.repairs.is_empty(), auto.placed == standard.placed);
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(repair_count > 0, "no case triggered a repair");
}

#[test]
fn short_circuit_edges_from_noise_are_removed() {
    assert_repaired(0.05, |sheet, row_count, seed| {
        let mut data = sheet.sample_all(row_count, seed);
        add_noise(&mut data, 0.., 0.7, seed);
        data
    });
}

#[test]
fn short_circuit_edges_from_sparse_sampling_are_removed() {
    assert_repaired(0.05, |sheet, row_count, seed| sheet.sample_all(row_count.min(700), seed));
}

#[test]
fn short_circuit_edges_from_outliers_are_removed() {
    assert_repaired(0.05, |sheet, row_count, seed| {
        let (mut data, mut rng) = (sheet.sample_all(row_count, seed), create_rng(!seed));
        let ranges = [0, 1, 2].map(|axis| {
            let values = || data.points.iter().copied().skip(axis).step_by(3);
            values().fold(f64::MAX, f64::min)..values().fold(f64::MIN, f64::max)
        });
        for _ in 0..row_count / 40 {
            data.points.extend(ranges.clone().map(|range| rng.random_range(range)));
            data.truth.push(UNKNOWN);
        }
        data
    });
}

#[test]
fn rows_with_sentinel_values_are_excluded() {
    assert_repaired(0.01, |sheet, row_count, seed| {
        let (mut data, mut rng) = (sheet.sample_all(row_count, seed), create_rng(!seed));
        let (fraction, sentinel) =
            [(0.002, -9999.0), (0.03, -9999.0), (0.15, 65535.0), (0.01, 9.97e36), (0.01, -999.0)]
                [seed as usize % 5];
        for _ in 0..(fraction * row_count as f64) as usize {
            let row = rng.random_range(0..row_count);
            data.points[3 * row + rng.random_range(0..3)] = sentinel;
            data.truth[row] = UNKNOWN;
        }
        data
    });
}

#[test]
fn near_duplicate_clusters_are_connected() {
    assert_repaired(0.01, |sheet, row_count, seed| {
        // Enough distinct rows to cover the manifold.
        let copies = [12, 4, 8, 30][seed as usize % 4];
        let distinct = sheet.sample_all((row_count / copies).max(1500), seed);
        let mut data = Generated {
            points: distinct.points.repeat(copies),
            truth: distinct.truth.repeat(copies),
        };
        add_noise(&mut data, 0.., 0.001, seed);
        data
    });
}

#[test]
fn disconnected_manifold_is_reconnected() {
    assert_repaired(0.2, |sheet, row_count, seed| {
        sheet.sample(row_count, seed, |along| {
            (along - 0.33).abs() > 0.025 && (along - 0.66).abs() > 0.02
        })
    });
}

#[test]
fn resting_sensor_rows_are_fitted_as_one() {
    assert_repaired(0.01, |sheet, row_count, seed| {
        let moving_count = (row_count / 20).max(1500);
        let mut data = sheet.sample_all(moving_count, seed);
        data.points.extend(data.points[..3].repeat(19 * moving_count));
        data.truth.resize(20 * moving_count, UNKNOWN);
        add_noise(&mut data, moving_count.., [0.0, 0.02][seed as usize % 2], seed);
        data
    });
}

#[test]
fn rows_of_mostly_sentinels_are_reported_as_outliers() {
    for (columns, row_count) in [(3, 60), (3, 400), (2, 60), (2, 400)] {
        let mut data = Sheet::Roll.sample_all(2400, 0);
        data.points.chunks_mut(3).take(row_count).for_each(|row| row[..columns].fill(-9999.0));
        data.truth[..row_count].fill(UNKNOWN);
        let fit = fit_rows(Params::default(), &data.points, 3);
        assert_eq!(fit.report.repairs, [Repair::Outliers { rows: row_count }]);
        assert!(compute_disparity(get_coordinates(&fit), &data.truth) < 0.01);
    }
}

#[test]
fn small_cosine_graph_keeps_its_edges() {
    for seed in 0..40 {
        let params = Params {
            metric: Metric::OneMinusCosine,
            neighborhood: make_knn(5),
            ..Params::default()
        };
        let repairs = fit_rows(params, &sample_gaussian(60 * 2, seed), 2).report.repairs;
        assert!(
            repairs.iter().all(|repair| !matches!(
                repair,
                Repair::SparseRows { .. } | Repair::Shortcuts { .. }
            ))
        );
    }
}

#[test]
fn distant_cluster_does_not_trigger_the_resting_repair() {
    let mut points = Sheet::Roll.sample_all(2000, 0).points;
    points[..600].iter_mut().for_each(|x| *x += 1000.0);
    assert_eq!(fit_rows(Params::default(), &points, 3).report.landmarks, Some(2000));
}

#[test]
fn sentinels_do_not_shrink_a_standardized_feature() {
    let clean = Sheet::S.sample_all(2000, 0).points;
    let corrupted = [
        &clean[..],
        &clean[..300].chunks(3).flat_map(|p| [p[0], -9999.0, p[2]]).collect::<Vec<_>>(),
    ]
    .concat();
    let [clean, corrupted] = [clean, corrupted]
        .map(|values| fit_rows(Params { standardize: true, ..Params::default() }, &values, 3));
    assert_eq!(corrupted.report.repairs, [Repair::Outliers { rows: 100 }]);
    assert_eq!(get_coordinates(&corrupted)[..4000], *get_coordinates(&clean));
}

#[test]
fn clean_data_gets_no_repairs() {
    let mut clean =
        vec![("digits", read_labeled("digits").0, 64), ("iris", read_labeled("iris").0, 4)];
    for seed in 0..SEED_COUNT {
        let mut rng = create_rng(seed);
        let mut draw = |row_count, shape: &dyn Fn(f64, f64) -> [f64; 3]| {
            (0..row_count).flat_map(|_| shape(rng.random(), rng.random())).collect::<Vec<f64>>()
        };
        let ring = |angle: f64, height| [(TAU * angle).cos(), (TAU * angle).sin(), height];
        let uneven = |angle: f64| angle + 0.1 * (TAU * angle).sin();
        let blobs = |count: usize, feature_count| {
            let centers = sample_gaussian(count * feature_count, seed);
            sample_gaussian(900 * feature_count, !seed)
                .iter()
                .zip(centers.iter().cycle())
                .map(|(x, center)| x + 12.0 * center)
                .collect()
        };
        clean.extend([
            ("roll", Sheet::Roll.sample_all(2000, seed).points, 3),
            ("circle", draw(150, &|angle, _| ring(angle, 0.0)), 3),
            ("uneven circle", draw(600, &|angle, _| ring(uneven(angle), 0.0)), 3),
            ("band", draw(800, &|angle, height| ring(angle, 0.3 * height)), 3),
            ("uneven cylinder", draw(1500, &|angle, height| ring(uneven(angle), height)), 3),
            (
                "sphere",
                draw(1000, &|angle, z| {
                    ring(angle, 0.0)
                        .map(|x| x * (z * (1.0 - z)).sqrt())
                        .map(|x| if x == 0.0 { z } else { x })
                }),
                3,
            ),
            ("noise", sample_gaussian(1500 * 30, seed), 30),
            ("ball", sample_gaussian(5000, seed), 5),
            ("long tails", sample_gaussian(3000, seed).into_iter().map(f64::exp).collect(), 3),
            ("flat blobs", blobs(4, 2), 2),
            ("blobs", blobs(10, 20), 20),
        ]);
    }
    let mut failures = Vec::new();
    for (name, values, feature_count) in clean {
        let auto = fit_rows(Params::default(), &values, feature_count);
        if !auto.report.repairs.is_empty()
            || auto.placed != fit_rows(make_plain_params(), &values, feature_count).placed
        {
            failures.push(format!("{name}: {:?}", auto.report.repairs));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn heavy_noise_rarely_leaves_a_short_circuit_edge() {
    for (noise, max_failure_count) in [(0.7, 0), (0.8, 2)] {
        let is_broken = |&seed: &u64| {
            let mut data = Sheet::Roll.sample_all(2000, seed);
            add_noise(&mut data, 0.., noise, seed);
            let fit = fit_rows(Params::default(), &data.points, 3);
            compute_disparity(get_coordinates(&fit), &data.truth) > 0.05
        };
        let broken_seeds: Vec<_> = (100..120).filter(is_broken).collect();
        assert!(broken_seeds.len() <= max_failure_count, "noise {noise}: {broken_seeds:?}");
    }
}
