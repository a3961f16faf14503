//! The wiring of the micro:bit V2, an nRF52833.

use nrf_pac::shared::vals::Connect;
use nrf_pac::{Interrupt, P0, P1, TWI0, UART0};

use super::pin::Pin;

pub const NAME: &str = "microbit-v2";
pub const UART_INTERRUPT: Interrupt = Interrupt::UARTE0;
/// The model of single readings that is fitted on this board.
pub type OnDeviceModel = crate::processor::OnDeviceModel<512, 6, 8, { 64 * 1024 }>;

pub const TXD: Pin = Pin { port: P0, index: 6 };
pub const RXD: Pin = Pin { port: P1, index: 8 };
pub const SCL: Pin = Pin { port: P0, index: 8 };
pub const SDA: Pin = Pin { port: P0, index: 16 };
pub const LED_ROW: Pin = Pin { port: P0, index: 15 };
pub const LED_COLUMN: Pin = Pin { port: P0, index: 31 };

/// Routes the UART and the TWI to their pins.
pub fn select_pins() {
    let (uart, twi) = (UART0.psel(), TWI0.psel());
    for (selector, pin) in
        [(uart.txd(), TXD), (uart.rxd(), RXD), (twi.scl(), SCL), (twi.sda(), SDA)]
    {
        selector.write(|register| {
            register.set_pin(pin.index as u8);
            register.set_port(pin.port == P1);
            register.set_connect(Connect::Connected);
        });
    }
}
