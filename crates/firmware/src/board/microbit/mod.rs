//! The BBC micro:bit v1 and V2: UART0, TIMER0, an LSM303AGR on TWI0, and the display's center LED.

#[cfg(has_store)]
mod flash;
mod pin;
mod twi;
#[cfg_attr(feature = "microbit", path = "v1.rs")]
#[cfg_attr(feature = "microbit-v2", path = "v2.rs")]
mod wiring;

use cortex_m::peripheral::NVIC;
use nrf_pac::gpio::vals::{Dir, Drive};
use nrf_pac::timer::vals::Bitmode;
use nrf_pac::uart::vals::{Baudrate, Enable};
use nrf_pac::{CLOCK, Interrupt, TIMER0, UART0};

use super::cortex::{SENSOR_BOOT_MICROSECONDS, delay_microseconds};
use crate::bus::Bus;
use crate::line::LOST_BYTE;
use crate::sensor::{Lsm303agr, Sensor};
#[cfg(has_store)]
pub use flash::StoreFlash;
use wiring::{LED_COLUMN, LED_ROW, RXD, TXD};
pub use wiring::{NAME, OnDeviceModel, UART_INTERRUPT};

/// The features of a window of all the sensor's channels.
#[cfg(has_store)]
pub const WINDOW_FEATURE_COUNT: usize = 3 * isofold_core::window::STATISTIC_COUNT;
/// Divides the timer's 16 MHz by 2⁴.
const MICROSECOND_PRESCALER: u8 = 4;

/// Starts the crystal and the serial line, and returns the sensor.
pub fn start() -> impl Sensor {
    CLOCK.tasks_hfclkstart().write_value(1);
    while CLOCK.events_hfclkstarted().read() == 0 {}
    delay_microseconds(SENSOR_BOOT_MICROSECONDS);

    TXD.set_level(true);
    [TXD, LED_ROW, LED_COLUMN].into_iter().for_each(|pin| pin.configure(Dir::Output, Drive::S0s1));
    RXD.configure(Dir::Input, Drive::S0s1);
    wiring::select_pins();
    UART0.baudrate().write(|register| register.set_baudrate(Baudrate::Baud115200));
    UART0.enable().write(|register| register.set_enable(Enable::Enabled));
    UART0.intenset().write(|register| register.set_rxdrdy(true));
    UART0.tasks_starttx().write_value(1);
    UART0.tasks_startrx().write_value(1);
    // QEMU notices that the UART is listening only when a timer changes.
    TIMER0.tasks_start().write_value(1);
    stop_timer();
    Lsm303agr(Bus::new(twi::Twi0))
}

pub fn send(byte: u8) {
    UART0.events_txdrdy().write_value(0);
    UART0.txd().write(|register| register.set_txd(byte));
    while UART0.events_txdrdy().read() == 0 {}
}

pub fn read_byte() -> Option<u8> {
    if UART0.events_rxdrdy().read() != 0 {
        UART0.events_rxdrdy().write_value(0);
        return Some(UART0.rxd().read().rxd());
    }
    let errors = UART0.errorsrc().read();
    (errors.0 != 0).then(|| {
        UART0.errorsrc().write_value(errors);
        LOST_BYTE
    })
}

/// The column stays low, so the row alone decides.
pub fn set_led(is_on: bool) {
    LED_ROW.set_level(is_on);
}

pub fn start_timer(period_microseconds: u32) {
    stop_timer();
    TIMER0.bitmode().write(|register| register.set_bitmode(Bitmode::_32bit));
    TIMER0.prescaler().write(|register| register.set_prescaler(MICROSECOND_PRESCALER));
    TIMER0.cc(0).write_value(period_microseconds);
    acknowledge_timer();
    TIMER0.intenset().write(|register| register.set_compare(0, true));
    // SAFETY: no critical section relies on the mask.
    unsafe { NVIC::unmask(Interrupt::TIMER0) };
    TIMER0.tasks_start().write_value(1);
}

pub fn stop_timer() {
    TIMER0.tasks_stop().write_value(1);
}

/// Begins the next period. Renode lacks the shortcut that would clear the counter in hardware; the
/// interrupt's latency adds a few microseconds.
pub fn acknowledge_timer() {
    TIMER0.tasks_clear().write_value(1);
    TIMER0.events_compare(0).write_value(0);
    // Reading completes the write, without which the nRF52 takes the interrupt again.
    TIMER0.events_compare(0).read();
}
