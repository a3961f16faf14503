//! Serial output and panic reporting, for every board.

use core::fmt::{self, Write};

use super::chip;
#[cfg(target_arch = "riscv32")]
use super::chip::{peak_ram_bytes, sleep};
#[cfg(target_arch = "arm")]
use super::{cortex::peak_ram_bytes, interrupts::sleep};
use crate::console::Console;

/// The serial line's output. Lines end in CR LF, which terminals need.
pub struct Serial;

impl Write for Serial {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte == b'\n' {
                chip::send(b'\r');
            }
            chip::send(byte);
        }
        Ok(())
    }
}

impl Console for Serial {
    const BOARD: &str = chip::NAME;
    const CAN_LEARN: bool = cfg!(has_store);

    fn peak_ram_bytes(&self) -> Option<usize> {
        peak_ram_bytes()
    }

    fn set_led(&mut self, is_on: bool) {
        chip::set_led(is_on);
    }
}

/// Reports a panic and stops.
pub fn halt(info: &core::panic::PanicInfo) -> ! {
    writeln!(Serial, "error {}; reset the board", info.message()).ok();
    loop {
        sleep();
    }
}
