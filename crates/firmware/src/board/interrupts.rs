//! Serial input and timer ticks on the Cortex-M boards.

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use cortex_m::interrupt::{self, Mutex};
use cortex_m::peripheral::NVIC;
use cortex_m_rt::exception;
use heapless::Deque;

use super::chip;
use crate::sampler::Timer;

/// Bytes that arrived while the main loop was busy.
static RX_BUFFER: Mutex<RefCell<Deque<u8, 128>>> = Mutex::new(RefCell::new(Deque::new()));
static TICK_COUNT: AtomicU32 = AtomicU32::new(0);
/// Whether the timer has ticked since `sleep` last returned.
static HAS_TICKED: AtomicBool = AtomicBool::new(false);

/// Only the interrupts of the UART and the timer are ever unmasked.
#[exception]
unsafe fn DefaultHandler(number: i16) {
    if number == chip::UART_INTERRUPT as i16 {
        return fill_rx_buffer();
    }
    chip::acknowledge_timer();
    TICK_COUNT.store(TICK_COUNT.load(Relaxed).wrapping_add(1), Relaxed);
    HAS_TICKED.store(true, Relaxed);
}

fn fill_rx_buffer() {
    interrupt::free(|section| {
        let mut buffer = RX_BUFFER.borrow(section).borrow_mut();
        while !buffer.is_full() {
            let Some(byte) = chip::read_byte() else { return };
            buffer.push_back(byte).ok();
        }
        // Further bytes wait in the UART, which notices if it loses one.
        NVIC::mask(chip::UART_INTERRUPT);
    });
}

/// The next byte from the serial line, if one has arrived.
pub fn receive() -> Option<u8> {
    let byte = interrupt::free(|section| RX_BUFFER.borrow(section).borrow_mut().pop_front());
    // SAFETY: no critical section relies on the mask.
    unsafe { NVIC::unmask(chip::UART_INTERRUPT) };
    byte
}

/// Sleeps until a byte arrives or the timer ticks.
pub fn sleep() {
    interrupt::free(|section| {
        if RX_BUFFER.borrow(section).borrow().is_empty() && !HAS_TICKED.load(Relaxed) {
            cortex_m::asm::wfi();
        }
        HAS_TICKED.store(false, Relaxed);
    });
}

/// The timer that paces the sensor.
pub struct SampleTimer;

impl Timer for SampleTimer {
    fn start(&mut self, period_microseconds: u32) {
        chip::start_timer(period_microseconds);
    }

    fn stop(&mut self) {
        chip::stop_timer();
    }

    fn tick_count(&self) -> u32 {
        TICK_COUNT.load(Relaxed)
    }
}
