//! The ST B-L475E-IOT01A: USART1 on PB6 and PB7, an LSM6DSL on I2C2, and LED2 on PB14.

mod flash;
mod i2c;
mod peripherals;

use cortex_m::peripheral::SYST;
use stm32l4::stm32l4x5::Interrupt;

use super::cortex::{MEGAHERTZ, SENSOR_BOOT_MICROSECONDS, delay_microseconds};
use crate::bus::Bus;
use crate::line::LOST_BYTE;
use crate::sensor::{Lsm6dsl, Sensor};
pub use flash::StoreFlash;
use peripherals::{configure_pin, get_peripherals, set_pin};

pub const NAME: &str = "l475";
pub const UART_INTERRUPT: Interrupt = Interrupt::USART1;
/// The features of a window of all the sensor's channels.
pub const WINDOW_FEATURE_COUNT: usize = 6 * isofold_core::window::STATISTIC_COUNT;
/// The model of single readings that is fitted on this board.
pub type OnDeviceModel = crate::processor::OnDeviceModel<512, 6, 8, { 64 * 1024 }>;

const USART_PINS: [u8; 2] = [6, 7];
const USART_FUNCTION: u8 = 7;
const LED_PIN: u8 = 14;
const CLOCK_SOURCE_HSI16: u8 = 1;
const SYSTICK_COUNT_CYCLES: u32 = 0b101;
const SYSTICK_INTERRUPT: u32 = 0b10;

/// Starts the clocks and the serial line, and returns the sensor.
pub fn start() -> impl Sensor {
    let (rcc, usart) = (get_peripherals().RCC, get_peripherals().USART1);
    // The internal 16 MHz oscillator is the fastest that needs no wait states for flash.
    rcc.cr().modify(|_, register| register.hsion().set_bit());
    while rcc.cr().read().hsirdy().bit_is_clear() {}
    // SAFETY: the value selects a clock that is running.
    rcc.cfgr().modify(|_, register| unsafe { register.sw().bits(CLOCK_SOURCE_HSI16) });
    rcc.ahb2enr().modify(|_, register| register.gpioben().set_bit());
    rcc.apb1enr1().modify(|_, register| register.i2c2en().set_bit());
    rcc.apb2enr().modify(|_, register| register.usart1en().set_bit());
    delay_microseconds(SENSOR_BOOT_MICROSECONDS);

    configure_pin(LED_PIN, None);
    USART_PINS.into_iter().for_each(|pin| configure_pin(pin, Some(USART_FUNCTION)));
    usart
        .brr()
        .write(|register| register.brr().set((MEGAHERTZ * 1_000_000).div_ceil(115_200) as u16));
    usart
        .cr1()
        .write(|register| register.ue().set_bit().re().set_bit().te().set_bit().rxneie().set_bit());
    stop_timer();
    Lsm6dsl(Bus::new(i2c::I2c2))
}

pub fn send(byte: u8) {
    let usart = get_peripherals().USART1;
    while usart.isr().read().txe().bit_is_clear() {}
    usart.tdr().write(|register| register.tdr().set(byte.into()));
}

pub fn read_byte() -> Option<u8> {
    let usart = get_peripherals().USART1;
    let status = usart.isr().read();
    if status.rxne().bit() {
        Some(usart.rdr().read().rdr().bits() as u8)
    } else if status.fe().bit() || status.nf().bit() || status.ore().bit() {
        usart.icr().write(|register| register.fecf().clear().ncf().clear().orecf().clear());
        Some(LOST_BYTE)
    } else {
        None
    }
}

pub fn set_led(is_on: bool) {
    set_pin(LED_PIN, is_on);
}

pub fn start_timer(period_microseconds: u32) {
    configure_systick(period_microseconds, SYSTICK_INTERRUPT);
}

/// Leaves SysTick running with no interrupt: QEMU passes the UART one byte each time it wraps.
pub fn stop_timer() {
    configure_systick(20, 0);
}

/// SysTick needs no acknowledgment.
pub fn acknowledge_timer() {}

fn configure_systick(period_microseconds: u32, interrupt_flag: u32) {
    // SAFETY: no interrupt handler configures SysTick, and the reload value fits in 24 bits.
    unsafe {
        let systick = &*SYST::PTR;
        systick.csr.write(0);
        systick.rvr.write(period_microseconds * MEGAHERTZ - 1);
        systick.cvr.write(0);
        systick.csr.write(SYSTICK_COUNT_CYCLES | interrupt_flag);
    }
}
