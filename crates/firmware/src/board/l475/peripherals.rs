//! The STM32L475's register blocks, and the pins of port B.

use stm32l4::stm32l4x5 as pac;

/// Each block belongs to one driver. Interrupts touch only the USART's receiver and `FLASH_ECCR`.
pub fn get_peripherals() -> pac::Peripherals {
    // SAFETY: no read-modify-write of a register can be interrupted by another of the same.
    unsafe { pac::Peripherals::steal() }
}

/// Makes `pin` an output, or gives it to its alternate `function`.
pub fn configure_pin(pin: u8, function: Option<u8>) {
    let port = get_peripherals().GPIOB;
    let Some(function) = function else {
        port.moder().modify(|_, register| register.moder(pin).output());
        return;
    };
    match pin.checked_sub(8) {
        None => port.afrl().modify(|_, register| register.afr(pin).set(function)),
        Some(index) => port.afrh().modify(|_, register| register.afr(index).set(function)),
    };
    port.pupdr().modify(|_, register| register.pupdr(pin).pull_up());
    port.moder().modify(|_, register| register.moder(pin).alternate());
}

pub fn set_pin(pin: u8, is_high: bool) {
    get_peripherals().GPIOB.bsrr().write(|register| match is_high {
        true => register.bs(pin).set_bit(),
        false => register.br(pin).set_bit(),
    });
}
