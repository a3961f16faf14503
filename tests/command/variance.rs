//! The check for columns that dominate the variance.

use std::f64::consts::{PI, TAU};

use isofold_batch::{Error, VarianceCheck};
use isofold_engine::{Feature, Rows};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{TestDirectory, assert_contains_all};

type Column = Vec<f64>;

/// Generates random columns of one length.
struct Generator {
    random: Xoshiro256PlusPlus,
    row_count: usize,
}

impl Generator {
    fn sample_uniform(&mut self, low: f64, high: f64) -> Column {
        (0..self.row_count).map(|_| self.random.random_range(low..high)).collect()
    }

    /// Uses the Box-Muller transform.
    fn sample_normal(&mut self, mean: f64, deviation: f64) -> Column {
        let pairs = self.sample_uniform(1e-12, 1.0).into_iter().zip(self.sample_uniform(0.0, TAU));
        pairs.map(|(u, angle)| mean + deviation * (-2.0 * u.ln()).sqrt() * angle.cos()).collect()
    }

    fn sample_centered(&mut self, deviations: impl IntoIterator<Item = f64>) -> Vec<Column> {
        deviations.into_iter().map(|deviation| self.sample_normal(0.0, deviation)).collect()
    }

    fn sample_roll(&mut self) -> Vec<Column> {
        let angles = self.sample_uniform(1.5 * PI, 4.5 * PI);
        let project = |wave: fn(f64) -> f64| angles.iter().map(|&t| t * wave(t)).collect();
        vec![project(f64::cos), self.sample_uniform(0.0, 21.0), project(f64::sin)]
    }
}

/// Returns the indices of the columns that the check reports.
fn find_dominant_indices(columns: &[Column]) -> Vec<usize> {
    let create_feature = |index: usize| Feature::new(index.to_string(), None);
    let features: Vec<_> = (0..columns.len()).map(create_feature).collect();
    let values: Vec<_> = (0..columns[0].len())
        .flat_map(|row| columns.iter().map(move |column| column[row]))
        .collect();
    let mut check = VarianceCheck::new(&features);
    check.push(Rows::new(&values[..], columns.len()).unwrap());
    match check.check() {
        Ok(()) => Vec::new(),
        Err(Error::Dominant { columns, .. }) => {
            columns.iter().map(|name| name.parse().unwrap()).collect()
        }
        Err(error) => panic!("{error}"),
    }
}

/// Asserts for 20 seeds, with 200 to 2,100 rows, that the check reports `expected_indices`.
#[track_caller]
fn assert_dominant(expected_indices: &[usize], generate: impl Fn(&mut Generator) -> Vec<Column>) {
    for seed in 0..20 {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let columns = generate(&mut Generator { random, row_count: 200 + 100 * seed as usize });
        assert_eq!(find_dominant_indices(&columns), expected_indices, "seed {seed}");
    }
}

#[test]
fn columns_in_larger_units_are_all_reported() {
    for large_count in 1..=5 {
        for small_count in [2, 3, 9, 30] {
            assert_dominant(&Vec::from_iter(0..large_count), |generator| {
                let deviations = [vec![300.0; large_count], vec![1.0; small_count]].concat();
                generator.sample_centered(deviations)
            });
        }
    }
    assert_dominant(&[1, 4, 6], |generator| {
        generator.sample_centered([1.0, 1e8, 3.0, 0.5, 1e3, 2.0, 1e5, 1.0, 0.0, 4.0, 1.0, 1.0])
    });
}

#[test]
fn two_epoch_columns_are_reported() {
    assert_dominant(&[3, 4], |generator| {
        let epochs = [(); 2].map(|()| generator.sample_uniform(1.7e9, 1.7e9 + 86_400.0));
        [generator.sample_roll(), epochs.into()].concat()
    });
}

#[test]
fn small_measurements_are_not_padding() {
    assert_dominant(&[0, 1], |generator| {
        let moments = [(900.0, 500.0), (600.0, 350.0), (0.1, 0.014), (0.18, 0.03), (0.06, 0.007)];
        moments.map(|(mean, deviation)| generator.sample_normal(mean, deviation)).into()
    });
}

#[test]
fn padded_roll_passes() {
    for padding_count in [1, 2, 7, 30] {
        for (mean, deviation) in
            [(0.0, 0.0), (7.0, 0.0), (0.0, 1e-6), (0.0, 0.1), (0.0, 0.3), (1.0, 0.01)]
        {
            assert_dominant(&[], |generator| {
                let mut columns = generator.sample_roll();
                columns
                    .extend((0..padding_count).map(|_| generator.sample_normal(mean, deviation)));
                columns.push(generator.sample_uniform(0.0, 1e-3));
                columns
            });
        }
    }
}

#[test]
fn thin_sheet_passes() {
    for thickness in [0.0, 1e-3, 1.0, 20.0] {
        assert_dominant(&[], |generator| generator.sample_centered([1000.0, 600.0, thickness]));
    }
}

#[test]
fn principal_components_pass() {
    for exponent in [0.5, 1.0, 2.0, 3.0] {
        assert_dominant(&[], |generator| {
            generator.sample_centered((1..=50).map(|rank| 1e4 / f64::from(rank).powf(exponent)))
        });
    }
    assert_dominant(&[], |generator| {
        let tail = (1..=48).map(|rank| 10.0 / f64::from(rank).sqrt());
        generator.sample_centered([1000.0, 900.0].into_iter().chain(tail))
    });
}

#[test]
fn pixels_with_constant_and_nearly_constant_borders_pass() {
    assert_dominant(&[], |generator| {
        let mut columns: Vec<_> = (0..16).map(|_| generator.sample_uniform(0.0, 255.0)).collect();
        for index in 0..48 {
            let values = generator.sample_uniform(-200.0, f64::from(index % 8));
            columns.push(values.into_iter().map(|value| value.max(0.0).ceil()).collect());
        }
        columns.shuffle(&mut generator.random);
        columns
    });
}

#[test]
fn sentinels_do_not_make_columns_dominant() {
    assert_dominant(&[], |generator| {
        let mut columns = generator.sample_centered([1.0; 6]);
        for column in &mut columns[..2] {
            column.iter_mut().step_by(10).for_each(|value| *value = -9999.0);
        }
        columns
    });
}

#[test]
fn embed_names_dominant_columns_and_each_suggested_option_continues() {
    let directory = TestDirectory::new();
    let mut generator = Generator { random: Xoshiro256PlusPlus::seed_from_u64(0), row_count: 200 };
    let columns = generator.sample_centered([15.0, 5e4, 9.0, 6e4, 30.0]);
    let mut text = String::from("age,salary,visits,balance,basket\n");
    for row in 0..generator.row_count {
        let cells: Vec<_> = columns.iter().map(|column| column[row].to_string()).collect();
        text += &(cells.join(",") + "\n");
    }
    directory.write_file("customers.csv", text);

    let command = "embed customers.csv -o out.parquet";
    let stderr = directory.assert_exit_code(1, command).1;
    let options = ["--standardize", "--exclude salary,balance", "--features"];
    assert_contains_all(&stderr, &["`salary`, `balance`"]);
    assert!(options.map(|option| stderr.rfind(option).unwrap()).is_sorted(), "{stderr}");
    assert!(!directory.get_path("out.parquet").exists());
    for option in [options[0], options[1], "--features *"] {
        directory.run_command(&format!("{command} {option}"));
    }
}
