//! I2C2 at 400 kHz, on PB10 and PB11.

use embedded_hal::i2c::ErrorKind;

use super::peripherals::{configure_pin, get_peripherals, set_pin};
use crate::board::cortex::delay_microseconds;
use crate::bus::{Controller, Line, wait_until};

const SCL_PIN: u8 = 10;
const SDA_PIN: u8 = 11;
const I2C_FUNCTION: u8 = 4;

pub struct I2c2;

impl Controller for I2c2 {
    fn write_read(&mut self, address: u8, bytes: &[u8], reply: &mut [u8]) -> Result<(), ErrorKind> {
        let i2c = get_peripherals().I2C2;
        let begin = |count: usize, is_read, is_last| {
            i2c.cr2().write(|register| {
                register.sadd().set(u16::from(address) << 1).nbytes().set(count as u8);
                register.rd_wrn().bit(is_read).autoend().bit(is_last).start().set_bit()
            });
        };
        // Turning the controller off and on clears whatever the last transfer left.
        i2c.cr1().reset();
        wait_until(|| i2c.cr1().read().pe().bit_is_clear())?;
        i2c.cr1().write(|register| register.pe().set_bit());

        begin(bytes.len(), false, reply.is_empty());
        for &byte in bytes {
            wait_until(|| i2c.isr().read().txis().bit())?;
            i2c.txdr().write(|register| register.txdata().set(byte));
        }
        if !reply.is_empty() {
            wait_until(|| i2c.isr().read().tc().bit())?;
            begin(reply.len(), true, true);
        }
        for byte in reply {
            wait_until(|| i2c.isr().read().rxne().bit())?;
            *byte = i2c.rxdr().read().rxdata().bits();
        }
        wait_until(|| i2c.isr().read().stopf().bit())
    }

    fn set_enabled(&mut self, is_enabled: bool) {
        let peripherals = get_peripherals();
        peripherals.I2C2.cr1().reset();
        // The reference manual's example for fast mode from 16 MHz.
        peripherals.I2C2.timingr().write(|register| {
            register.presc().set(1).scll().set(9).sclh().set(3).sdadel().set(2).scldel().set(3)
        });
        for pin in [SCL_PIN, SDA_PIN] {
            set_pin(pin, true);
            peripherals.GPIOB.otyper().modify(|_, register| register.ot(pin).open_drain());
            configure_pin(pin, is_enabled.then_some(I2C_FUNCTION));
        }
    }

    fn set_line(&mut self, line: Line, is_high: bool) {
        set_pin(if line == Line::Scl { SCL_PIN } else { SDA_PIN }, is_high);
        delay_microseconds(5);
    }
}
