//! An I2C bus that recovers from a device that holds SDA low.

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, Operation};

/// About 1 ms at 64 MHz, ten times what a byte takes at 100 kHz.
const MAX_POLL_COUNT: u32 = 10_000;
/// A device releases SDA within eight data bits and the acknowledge bit (NXP UM10204, 3.1.16).
const CLEAR_PULSE_COUNT: usize = 9;

/// One of the two wires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    /// The clock.
    Scl,
    /// The data.
    Sda,
}

/// A chip's I2C controller.
pub trait Controller {
    /// Writes `bytes` to the device at `address`, then fills `reply`.
    ///
    /// # Errors
    ///
    /// Fails if the device does not answer.
    fn write_read(&mut self, address: u8, bytes: &[u8], reply: &mut [u8]) -> Result<(), ErrorKind>;
    /// Gives the pins to the controller, or takes them as open-drain outputs that are high.
    fn set_enabled(&mut self, is_enabled: bool);
    /// Sets a line while the controller is disabled, and waits at least 5 µs.
    fn set_line(&mut self, line: Line, is_high: bool);
}

/// Clears the bus after a failed transfer, and retries it once.
pub struct Bus<C>(C);

impl<C: Controller> Bus<C> {
    /// Clears the bus, because a reset of the processor may have interrupted a transfer.
    pub fn new(controller: C) -> Self {
        let mut bus = Self(controller);
        bus.clear();
        bus
    }

    /// Every pulse ends in a stop condition, which takes effect once the device has released SDA.
    /// Plain pulses would write 0xff to a device that was receiving.
    fn clear(&mut self) {
        self.0.set_enabled(false);
        for _ in 0..CLEAR_PULSE_COUNT {
            for is_high in [false, true] {
                self.0.set_line(Line::Scl, is_high);
                self.0.set_line(Line::Sda, is_high);
            }
        }
        self.0.set_enabled(true);
    }

    fn transfer(&mut self, address: u8, bytes: &[u8], reply: &mut [u8]) -> Result<(), ErrorKind> {
        self.0.write_read(address, bytes, reply).or_else(|_| {
            self.clear();
            self.0.write_read(address, bytes, reply)
        })
    }
}

impl<C> ErrorType for Bus<C> {
    type Error = ErrorKind;
}

impl<C: Controller> I2c for Bus<C> {
    /// The sensors only write registers and read them, so other sequences are rejected.
    fn transaction(&mut self, address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        match operations {
            [Operation::Write(bytes)] => self.transfer(address, bytes, &mut []),
            [Operation::Write(bytes), Operation::Read(reply)] => {
                self.transfer(address, bytes, reply)
            }
            _ => Err(ErrorKind::Other),
        }
    }
}

/// Polls until `condition` holds.
///
/// # Errors
///
/// Fails after `MAX_POLL_COUNT` polls, as when the sensor is absent.
pub fn wait_until(condition: impl Fn() -> bool) -> Result<(), ErrorKind> {
    (0..MAX_POLL_COUNT).any(|_| condition()).then_some(()).ok_or(ErrorKind::Other)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device that holds SDA low for `held_pulse_count` pulses, and answers after the next stop
    /// condition.
    #[derive(Default)]
    struct StuckDevice {
        held_pulse_count: usize,
        is_stuck: bool,
        is_clock_high: bool,
        is_enabled: bool,
    }

    impl Controller for StuckDevice {
        fn write_read(&mut self, _: u8, _: &[u8], _: &mut [u8]) -> Result<(), ErrorKind> {
            assert!(self.is_enabled);
            if self.is_stuck { Err(ErrorKind::Other) } else { Ok(()) }
        }

        fn set_enabled(&mut self, is_enabled: bool) {
            self.is_enabled = is_enabled;
        }

        fn set_line(&mut self, line: Line, is_high: bool) {
            assert!(!self.is_enabled);
            if line == Line::Scl {
                self.is_clock_high = is_high;
                self.held_pulse_count = self.held_pulse_count.saturating_sub((!is_high).into());
            } else if is_high && self.is_clock_high && self.held_pulse_count == 0 {
                self.is_stuck = false;
            }
        }
    }

    #[test]
    fn transfer_succeeds_if_nine_pulses_release_the_bus() {
        for held_pulse_count in 1..=10 {
            let mut bus = Bus::new(StuckDevice::default());
            (bus.0.held_pulse_count, bus.0.is_stuck) = (held_pulse_count, true);
            assert_eq!(bus.write(0x6a, &[0]).is_ok(), held_pulse_count <= 9);
        }
    }
}
