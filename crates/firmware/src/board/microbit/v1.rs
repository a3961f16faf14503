//! The wiring of the micro:bit v1, an nRF51822.

use isofold_core::workspace;
use nrf_pac::{GPIO, Interrupt, TWI0, UART0};

use super::pin::Pin;

pub const NAME: &str = "microbit";
pub const UART_INTERRUPT: Interrupt = Interrupt::UART0;
/// The model fitted on this board, which is exact.
pub type OnDeviceModel = crate::processor::OnDeviceModel<64, 3, 6, { workspace(64, 6, 64) }>;

pub const TXD: Pin = Pin { port: GPIO, index: 24 };
pub const RXD: Pin = Pin { port: GPIO, index: 25 };
pub const SCL: Pin = Pin { port: GPIO, index: 0 };
pub const SDA: Pin = Pin { port: GPIO, index: 30 };
pub const LED_ROW: Pin = Pin { port: GPIO, index: 14 };
pub const LED_COLUMN: Pin = Pin { port: GPIO, index: 6 };

/// Routes the UART and the TWI to their pins.
pub fn select_pins() {
    UART0.pseltxd().write_value(TXD.index as u32);
    UART0.pselrxd().write_value(RXD.index as u32);
    TWI0.pselscl().write_value(SCL.index as u32);
    TWI0.pselsda().write_value(SDA.index as u32);
}
