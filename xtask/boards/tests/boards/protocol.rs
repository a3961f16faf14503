//! Errors on the serial line, in the sensor and in flash.

use crate::support::*;

fn request_error(board: &mut Emulator, line: &[u8]) -> String {
    board.send_request(line).unwrap_err().to_string()
}

#[test]
fn board_reports_a_missing_sensor_and_invalid_lines_and_continues() {
    for board in BOARDS.into_iter().chain([Board::MicrobitV2]) {
        let mut board =
            Emulator::start(&Image::build(board, "firmware", &[]).unwrap(), &[]).unwrap();
        assert!(board.read_line().unwrap().starts_with("note the motion sensor "));
        assert!(board.read_line().unwrap().starts_with("ready "));
        assert!(request_error(&mut board, b"record").starts_with("the motion sensor "));
        assert_eq!(request_error(&mut board, b"fit"), "a fit needs at least 2 rows; found 0");
        assert_eq!(board.send_request("0,0\r").unwrap(), "sample rows=1");

        let noise: Vec<u8> =
            (0..=255).filter(|byte| !b"\r\n".contains(byte)).cycle().take(900).collect();
        assert_eq!(request_error(&mut board, &noise), "field 0 is not a number");
        assert_eq!(
            request_error(&mut board, b"1,2,3"),
            "the row has 3 features and the model has 2"
        );
        assert_eq!(request_error(&mut board, b"1,NaN"), "feature 1 is NaN, which is out of range");
        assert_eq!(
            request_error(&mut board, b"3.4028235e38,1"),
            "feature 0 is 3.4028235e38, which is out of range"
        );

        board.fit_rows([[3.0, 4.0]]).unwrap();
        let (coordinates, distance) = board.transform_row(&[6.0, 8.0]).unwrap();
        assert!((coordinates[0].abs() - 7.5).abs() < 0.01 && distance == 5.0, "{coordinates:?}");
    }
}

#[test]
fn largest_model_fits_in_the_microbit_ram() {
    let rows: Vec<f32> = (0..20 * 1024_u32).map(|index| (index * index % 1009) as f32).collect();
    let file = export_model(&fit(Params { dims: 16, ..Params::default() }, &rows, 1024));
    let mut board = boot_board(Board::Microbit, &file);
    let expected = transform_on_host(&Model::from_bytes(&file).unwrap(), &rows[..2048], 1024);
    assert!(
        relative_rmse(&transform_on_board(&mut board, &rows[..2048], 1024), &expected, 16) < 0.001
    );
    assert!(request_error(&mut board, b"fit").contains("stored model"));
    assert!(board.read_status_field("ram").unwrap() < (16 << 10) - 256);
}

#[test]
fn damaged_model_is_rejected() {
    let mut file = export_model(&fit(Params::default(), &generate_swiss_roll(0..50), 3));
    file[1000] ^= 1;
    let mut board =
        Emulator::start(&Image::build(Board::L475, "firmware", &file).unwrap(), &[]).unwrap();
    assert_eq!(
        board.read_line().unwrap(),
        "error the model is damaged: its checksum does not match"
    );
    assert!(request_error(&mut board, b"1,2,3").contains("damaged"));
}
