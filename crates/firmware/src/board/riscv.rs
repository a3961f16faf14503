//! QEMU's RISC-V `virt` machine: a 16550 UART and no sensor. It shows that the core runs there.

use crate::sampler::Timer;
use crate::sensor::{NoSensor, Sensor};

pub const NAME: &str = "riscv";
/// The model fitted on this machine.
pub type OnDeviceModel = crate::processor::OnDeviceModel<512, 6, 8, { 64 * 1024 }>;

const DATA: *mut u8 = 0x1000_0000 as _;
const LINE_STATUS: *mut u8 = 0x1000_0005 as _;
const DATA_READY: u8 = 1;
const CAN_SEND: u8 = 1 << 5;

/// Returns the sensor. The emulated UART needs no setting up.
pub fn start() -> impl Sensor {
    NoSensor
}

pub fn send(byte: u8) {
    while read_line_status() & CAN_SEND == 0 {}
    // SAFETY: the address is that of a register, which no reference covers.
    unsafe { DATA.write_volatile(byte) };
}

/// The next byte from the serial line, if one has arrived.
pub fn receive() -> Option<u8> {
    // SAFETY: as in `send`.
    (read_line_status() & DATA_READY != 0).then(|| unsafe { DATA.read_volatile() })
}

/// Returns at once, since this UART is polled.
pub fn sleep() {}

/// Unknown, since this stack is not painted.
pub fn peak_ram_bytes() -> Option<usize> {
    None
}

/// Does nothing, since this machine has no LED.
pub fn set_led(_: bool) {}

/// Never ticks, since there is no sensor to pace.
pub struct SampleTimer;

impl Timer for SampleTimer {
    fn start(&mut self, _: u32) {}

    fn stop(&mut self) {}

    fn tick_count(&self) -> u32 {
        0
    }
}

fn read_line_status() -> u8 {
    // SAFETY: as in `send`.
    unsafe { LINE_STATUS.read_volatile() }
}
