//! Models fitted on the device.

use isofold_core::Isomap;
use isofold_engine::{GraphMode, Neighborhood, procrustes};

use crate::support::*;

fn standard_params(neighbors: usize) -> Params {
    let neighborhood = Some(Neighborhood::Nearest(neighbors));
    Params { neighborhood, graph: Some(GraphMode::Plain), ..Params::default() }
}

#[test]
fn exact_fit_matches_the_engine() {
    let (sheet, queries) = (generate_swiss_roll(0..150), generate_swiss_roll(1000..1050));
    // Three connected components, which the board and the host must join identically.
    let offset_value = |(index, value): (usize, &f32)| {
        value + [0.0, 0.0, 0.0, 90.0, 0.0, 0.0, 0.0, 0.0, 70.0][index % 9]
    };
    let disconnected: Vec<f32> = sheet.iter().enumerate().map(offset_value).collect();
    for board in BOARDS {
        let mut board = boot_board(board, &[]);
        for (rows, components) in [(&sheet, 1), (&disconnected, 3)] {
            let count = board.read_status_field("capacity").unwrap().min(150);
            let rows = &rows[..3 * count];
            let summary =
                format!("fitted rows={count} landmarks={count} components={components} axes=2");
            assert_eq!(board.fit_rows(rows.chunks(3)).unwrap(), summary);
            let host = fit(standard_params(board.read_status_field("neighbors").unwrap()), rows, 3);
            let both = [rows, &queries].concat();
            let error = relative_rmse(
                &transform_on_board(&mut board, &both, 3),
                &transform_on_host(&host, &both, 3),
                2,
            );
            println!("{summary}: {error}");
            assert!(error < 0.001, "{error}");
            board.send_request("reset").unwrap();
        }
    }
}

#[test]
fn landmark_fit_matches_the_host_and_approximates_an_exact_fit() {
    let [training_set, test_set] = read_imu_excerpt();
    let rows: Vec<[f32; 6]> =
        training_set.as_chunks().0.iter().copied().step_by(7).take(512).collect();
    let mut host = Isomap::<512, 6, 2, 8, { 64 * 1024 }>::new();
    rows.iter().for_each(|&row| host.push(row).unwrap());
    host.fit().unwrap();
    let queries = &test_set[..600];
    let expected =
        queries.as_chunks().0.iter().flat_map(|row| host.transform(row).unwrap().coordinates);
    let expected: Vec<_> = expected.map(f64::from).collect();
    for board in [Board::L475, Board::Riscv] {
        let mut board = boot_board(board, &[]);
        assert!(board.fit_rows(&rows).unwrap().starts_with("fitted rows=512 landmarks=33 "));
        assert!(relative_rmse(&transform_on_board(&mut board, queries, 6), &expected, 2) < 0.001);
    }
    let rows = rows.as_flattened();
    let coordinates =
        rows.as_chunks().0.iter().flat_map(|row| host.transform(row).unwrap().coordinates);
    let exact = transform_on_host(&fit(standard_params(8), rows, 6), rows, 6);
    let disparity =
        procrustes::disparity(&coordinates.map(f64::from).collect::<Vec<_>>(), &exact, 2);
    println!("landmarks: {disparity}");
    assert!(disparity < 0.03, "{disparity}");
}

/// A unit circle's leading eigenvalues tie, and give a circle of radius √2.
#[test]
fn fit_preserves_a_circle() {
    let angle = |step: u8| f32::from(step) * std::f32::consts::TAU / 64.0;
    let circle: Vec<_> = (0..64).map(|step| [angle(step).cos(), angle(step).sin()]).collect();
    for board in BOARDS {
        let mut board = boot_board(board, &[]);
        board.fit_rows(&circle).unwrap();
        let points = transform_on_board(&mut board, circle.as_flattened(), 2);
        for (point, orthogonal) in points.chunks(2).zip(points.chunks(2).skip(16)) {
            assert!((point[0].hypot(point[1]) / 2.0_f64.sqrt() - 1.0).abs() < 0.01, "{point:?}");
            assert!((point[0] * orthogonal[0] + point[1] * orthogonal[1]).abs() < 0.002);
        }
    }
}

#[test]
fn fit_at_capacity_stays_within_the_ram_limit() {
    for (name, max_ram_bytes) in [(Board::L475, 80 << 10), (Board::Microbit, (16 << 10) - 256)] {
        let mut board = boot_board(name, &[]);
        let rows = generate_swiss_roll(0..board.read_status_field("capacity").unwrap() as u64);
        board.fit_rows(rows.chunks(3)).unwrap();
        board.transform_row(&rows[..3]).unwrap();
        let ram_bytes = board.read_status_field("ram").unwrap();
        println!("{name}: {ram_bytes} B of RAM");
        assert!(ram_bytes <= max_ram_bytes, "{name}: {ram_bytes}");
    }
}
