//! What ST's sensors have in common.

use embedded_hal::i2c::I2c;

use super::interface::SensorError;

const WHO_AM_I: u8 = 0x0f;

/// A chip's identity on the bus.
pub struct Device {
    pub name: &'static str,
    pub address: u8,
    pub id: u8,
}

/// An output data rate, and its value in the high four bits of a control register.
#[derive(Clone, Copy)]
pub struct DataRate {
    pub hertz: f32,
    pub code: u8,
}

impl Device {
    /// Verifies the id, then writes each `[register, value]` of `settings`.
    pub fn configure(&self, bus: &mut impl I2c, settings: &[[u8; 2]]) -> Result<(), SensorError> {
        if self.read_registers(bus, WHO_AM_I)? != [self.id] {
            return Err(SensorError::WrongDeviceId(self.name));
        }
        let mut settings = settings.iter();
        settings
            .try_for_each(|bytes| bus.write(self.address, bytes).or(Err(SensorError::NoResponse)))
    }

    pub fn read_registers<const N: usize>(
        &self,
        bus: &mut impl I2c,
        first: u8,
    ) -> Result<[u8; N], SensorError> {
        let mut values = [0; N];
        bus.write_read(self.address, &[first], &mut values).or(Err(SensorError::NoResponse))?;
        Ok(values)
    }
}

/// The first of the ascending `rates` that reaches `min_hertz`, or else the last. The code of
/// `rates[0]` is 1.
pub fn select_data_rate(rates: &[f32], min_hertz: f32) -> DataRate {
    let index = rates.iter().position(|&hertz| hertz >= min_hertz).unwrap_or(rates.len() - 1);
    DataRate { hertz: rates[index], code: (index as u8 + 1) << 4 }
}

/// The signed 16-bit value at `index` in the output registers `bytes`.
pub fn decode_output(bytes: &[u8], index: usize) -> f32 {
    i16::from_le_bytes(bytes.as_chunks().0[index]).into()
}
