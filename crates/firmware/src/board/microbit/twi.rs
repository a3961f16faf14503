//! TWI0, the I2C controller, at 100 kHz.

use embedded_hal::i2c::ErrorKind;
use nrf_pac::TWI0;
use nrf_pac::common::{RW, Reg};
use nrf_pac::gpio::vals::{Dir, Drive};
use nrf_pac::twi::vals::{Enable, Frequency};

use super::wiring::{SCL, SDA};
use crate::board::cortex::delay_microseconds;
use crate::bus::{Controller, Line, wait_until};

pub struct Twi0;

impl Controller for Twi0 {
    fn write_read(&mut self, address: u8, bytes: &[u8], reply: &mut [u8]) -> Result<(), ErrorKind> {
        for event in [TWI0.events_stopped(), TWI0.events_rxdready(), TWI0.events_txdsent()] {
            event.write_value(0);
        }
        TWI0.shorts().write(|_| {});
        TWI0.address().write(|register| register.set_address(address));
        let result = write_bytes(bytes).and_then(|()| read_bytes(reply));
        if result.is_err() || reply.is_empty() {
            TWI0.tasks_stop().write_value(1);
        }
        wait_for_event(TWI0.events_stopped()).and(result)
    }

    fn set_enabled(&mut self, is_enabled: bool) {
        TWI0.enable().write(|register| register.set_enable(Enable::Disabled));
        for pin in [SCL, SDA] {
            pin.set_level(true);
            pin.configure(if is_enabled { Dir::Input } else { Dir::Output }, Drive::S0d1);
        }
        if is_enabled {
            TWI0.frequency().write(|register| register.set_frequency(Frequency::K100));
            TWI0.enable().write(|register| register.set_enable(Enable::Enabled));
        }
    }

    fn set_line(&mut self, line: Line, is_high: bool) {
        if line == Line::Scl { SCL } else { SDA }.set_level(is_high);
        delay_microseconds(5);
    }
}

fn write_bytes(bytes: &[u8]) -> Result<(), ErrorKind> {
    TWI0.tasks_starttx().write_value(1);
    bytes.iter().try_for_each(|&byte| {
        TWI0.txd().write(|register| register.set_txd(byte));
        wait_for_event(TWI0.events_txdsent())
    })
}

fn read_bytes(reply: &mut [u8]) -> Result<(), ErrorKind> {
    let count = reply.len();
    for (index, byte) in reply.iter_mut().enumerate() {
        TWI0.shorts().write(|register| {
            register.set_bb_suspend(index + 1 < count);
            register.set_bb_stop(index + 1 == count);
        });
        if index == 0 { TWI0.tasks_startrx() } else { TWI0.tasks_resume() }.write_value(1);
        wait_for_event(TWI0.events_rxdready())?;
        *byte = TWI0.rxd().read().rxd();
    }
    Ok(())
}

fn wait_for_event(event: Reg<u32, RW>) -> Result<(), ErrorKind> {
    wait_until(|| event.read() != 0).inspect(|()| event.write_value(0))
}
