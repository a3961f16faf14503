//! A GPIO pin of an nRF chip.

use nrf_pac::gpio::Gpio;
use nrf_pac::gpio::vals::{Dir, Drive, Input, Pull};

#[derive(Clone, Copy)]
pub struct Pin {
    pub port: Gpio,
    pub index: usize,
}

impl Pin {
    pub fn configure(self, direction: Dir, drive: Drive) {
        self.port.pin_cnf(self.index).write(|register| {
            register.set_dir(direction);
            register.set_drive(drive);
            register.set_input(Input::Connect);
            register.set_pull(if direction == Dir::Input { Pull::Pullup } else { Pull::Disabled });
        });
    }

    pub fn set_level(self, is_high: bool) {
        match is_high {
            true => self.port.outset().write(|register| register.set_pin(self.index, true)),
            false => self.port.outclr().write(|register| register.set_pin(self.index, true)),
        }
    }
}
