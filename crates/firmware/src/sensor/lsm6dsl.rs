//! The L475 board's accelerometer and gyroscope, at ±8 g and ±1000 degrees a second.

use embedded_hal::i2c::I2c;

use super::device::{Device, decode_output, select_data_rate};
use super::interface::{Reading, Sensor, SensorError};

const DEVICE: Device = Device { name: "LSM6DSL", address: 0x6a, id: 0x6a };

const CTRL1_XL: u8 = 0x10;
const CTRL2_G: u8 = 0x11;
const CTRL3_C: u8 = 0x12;
const STATUS_REG: u8 = 0x1e;
const OUTX_L_G: u8 = 0x22;

const RANGE_8_G: u8 = 0b11 << 2;
const QUARTER_BANDWIDTH: u8 = 1 << 1;
const RANGE_1000_DPS: u8 = 0b10 << 2;
const BLOCK_UPDATE: u8 = 1 << 6;
const AUTO_INCREMENT: u8 = 1 << 2;
const BOTH_READY: u8 = 0b11;

const DATA_RATES: [f32; 5] = [12.5, 26.0, 52.0, 104.0, 208.0];
/// With `QUARTER_BANDWIDTH`, this puts the accelerometer's bandwidth near half the sample rate.
const OVERSAMPLING: f32 = 2.0;
/// The gyroscope's turn-on time, as ST's self-test allows for it.
const TURN_ON_SECONDS: f32 = 0.15;
/// The periods of the data rate that the filters then take to settle.
const SETTLING_PERIOD_COUNT: f32 = 3.0;

const G_PER_LSB: f32 = 0.244e-3;
const RADIANS_PER_LSB: f32 = 0.035_f32.to_radians();

/// An LSM6DSL on an I2C bus.
pub struct Lsm6dsl<B>(pub B);

impl<B: I2c> Sensor for Lsm6dsl<B> {
    const CHANNEL_COUNT: usize = 6;

    fn start(&mut self, sample_rate: f32) -> Result<f32, SensorError> {
        let data_rate = select_data_rate(&DATA_RATES, OVERSAMPLING * sample_rate);
        let settings = [
            [CTRL3_C, BLOCK_UPDATE | AUTO_INCREMENT],
            [CTRL1_XL, data_rate.code | RANGE_8_G | QUARTER_BANDWIDTH],
            [CTRL2_G, data_rate.code | RANGE_1000_DPS],
        ];
        DEVICE.configure(&mut self.0, &settings)?;
        Ok(TURN_ON_SECONDS + SETTLING_PERIOD_COUNT / data_rate.hertz)
    }

    fn read(&mut self) -> Result<Option<Reading>, SensorError> {
        let [status] = DEVICE.read_registers(&mut self.0, STATUS_REG)?;
        if status & BOTH_READY != BOTH_READY {
            return Ok(None);
        }
        let bytes: [u8; 12] = DEVICE.read_registers(&mut self.0, OUTX_L_G)?;
        let [wx, wy, wz] = [0, 1, 2].map(|index| decode_output(&bytes, index) * RADIANS_PER_LSB);
        let [ax, ay, az] = [3, 4, 5].map(|index| decode_output(&bytes, index) * G_PER_LSB);
        Ok(Some([ax, ay, az, wx, wy, wz]))
    }
}

#[cfg(test)]
mod tests {
    use embedded_hal::i2c::ErrorKind;
    use embedded_hal_mock::eh1::i2c::{Mock, Transaction};

    use super::*;

    fn read(register: u8, reply: &[u8]) -> Transaction {
        Transaction::write_read(0x6a, vec![register], reply.to_vec())
    }

    #[test]
    fn driver_reads_g_and_radians() {
        let words = [0, -5143, 0, 0, 0, 4098].map(i16::to_le_bytes);
        let mut sensor = Lsm6dsl(Mock::new(&[
            read(0x0f, &[0x6a]),
            Transaction::write(0x6a, vec![0x12, 0x44]),
            Transaction::write(0x6a, vec![0x10, 0x4e]),
            Transaction::write(0x6a, vec![0x11, 0x48]),
            read(0x1e, &[0x05]),
            read(0x1e, &[0x07]),
            read(0x22, words.as_flattened()),
        ]));
        assert!(sensor.start(52.0).unwrap() > 0.15);
        assert_eq!(sensor.read(), Ok(None));
        let reading = sensor.read().unwrap().unwrap();
        let expected = [0.0, 0.0, 1.0, 0.0, -core::f32::consts::PI, 0.0];
        assert!(reading.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{reading:?}");
        sensor.0.done();
    }

    #[test]
    fn start_distinguishes_no_response_from_wrong_device_id() {
        let bus_error = read(0x0f, &[0]).with_error(ErrorKind::Other);
        let mut sensor = Lsm6dsl(Mock::new(&[bus_error, read(0x0f, &[0x69])]));
        assert_eq!(sensor.start(52.0), Err(SensorError::NoResponse));
        assert_eq!(sensor.start(52.0), Err(SensorError::WrongDeviceId("LSM6DSL")));
        sensor.0.done();
    }
}
