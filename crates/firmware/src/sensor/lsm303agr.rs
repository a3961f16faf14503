//! The accelerometer of the micro:bit v1.5 and V2, in high-resolution mode at ±8 g.

use embedded_hal::i2c::I2c;

use super::device::{Device, decode_output, select_data_rate};
use super::interface::{Reading, Sensor, SensorError};

const DEVICE: Device = Device { name: "LSM303AGR", address: 0x19, id: 0x33 };

const CTRL_REG1_A: u8 = 0x20;
const CTRL_REG2_A: u8 = 0x21;
const CTRL_REG4_A: u8 = 0x23;
const CTRL_REG5_A: u8 = 0x24;
const STATUS_REG_A: u8 = 0x27;
const OUT_X_L_A: u8 = 0x28;
const AUTO_INCREMENT: u8 = 1 << 7;

const ALL_AXES: u8 = 0b111;
const BLOCK_UPDATE: u8 = 1 << 7;
const RANGE_8_G: u8 = 0b10 << 4;
const HIGH_RESOLUTION: u8 = 1 << 3;
const ALL_READY: u8 = 1 << 3;

const DATA_RATES: [f32; 7] = [1.0, 10.0, 25.0, 50.0, 100.0, 200.0, 400.0];
/// The bandwidth is a ninth of the data rate, so this puts it near half the sample rate.
const OVERSAMPLING: f32 = 4.0;
/// The turn-on time, in periods of the data rate.
const SETTLING_PERIOD_COUNT: f32 = 7.0;
/// 3.9 mg for each step of a 12-bit value that is left-justified in 16 bits.
const G_PER_LSB: f32 = 3.9e-3 / 16.0;

/// An LSM303AGR on an I2C bus.
pub struct Lsm303agr<B>(pub B);

impl<B: I2c> Sensor for Lsm303agr<B> {
    const CHANNEL_COUNT: usize = 3;

    fn start(&mut self, sample_rate: f32) -> Result<f32, SensorError> {
        let data_rate = select_data_rate(&DATA_RATES, OVERSAMPLING * sample_rate);
        // Flashing does not reset the sensor, so other firmware's filter and FIFO may still be on.
        let settings = [
            [CTRL_REG2_A, 0],
            [CTRL_REG5_A, 0],
            [CTRL_REG4_A, BLOCK_UPDATE | RANGE_8_G | HIGH_RESOLUTION],
            [CTRL_REG1_A, data_rate.code | ALL_AXES],
        ];
        DEVICE.configure(&mut self.0, &settings)?;
        Ok(SETTLING_PERIOD_COUNT / data_rate.hertz)
    }

    fn read(&mut self) -> Result<Option<Reading>, SensorError> {
        let [status] = DEVICE.read_registers(&mut self.0, STATUS_REG_A)?;
        if status & ALL_READY == 0 {
            return Ok(None);
        }
        let bytes: [u8; 6] = DEVICE.read_registers(&mut self.0, OUT_X_L_A | AUTO_INCREMENT)?;
        let [ax, ay, az] = [0, 1, 2].map(|index| decode_output(&bytes, index) * G_PER_LSB);
        Ok(Some([ax, ay, az, 0.0, 0.0, 0.0]))
    }
}

#[cfg(test)]
mod tests {
    use embedded_hal_mock::eh1::i2c::{Mock, Transaction};

    use super::*;

    #[test]
    fn bandwidth_and_settling_time_follow_the_sample_rate() {
        let cases = [(10.0, 0x47, 0.14), (50.0, 0x67, 0.035), (104.0, 0x77, 0.0175)];
        for (sample_rate, control, settling_seconds) in cases {
            let mut sensor = Lsm303agr(Mock::new(&[
                Transaction::write_read(0x19, vec![0x0f], vec![0x33]),
                Transaction::write(0x19, vec![0x21, 0]),
                Transaction::write(0x19, vec![0x24, 0]),
                Transaction::write(0x19, vec![0x23, 0xa8]),
                Transaction::write(0x19, vec![0x20, control]),
            ]));
            assert_eq!(sensor.start(sample_rate), Ok(settling_seconds));
            sensor.0.done();
        }
    }

    #[test]
    fn one_step_is_3_9_mg() {
        let words = [0, 1 << 4, -250 << 4].map(i16::to_le_bytes);
        let mut sensor = Lsm303agr(Mock::new(&[
            Transaction::write_read(0x19, vec![0x27], vec![0x07]),
            Transaction::write_read(0x19, vec![0x27], vec![0x08]),
            Transaction::write_read(0x19, vec![0xa8], words.concat()),
        ]));
        assert_eq!(sensor.read(), Ok(None));
        assert_eq!(sensor.read(), Ok(Some([0.0, 0.0039, -250.0 * 0.0039, 0.0, 0.0, 0.0])));
        sensor.0.done();
    }
}
