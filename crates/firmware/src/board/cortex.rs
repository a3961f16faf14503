//! Delays and stack measurement on the Cortex-M boards.

use core::ops::Range;

use cortex_m_rt::STACK_PAINT_VALUE;

/// The clock frequency.
pub const MEGAHERTZ: u32 = if cfg!(feature = "microbit-v2") { 64 } else { 16 };
/// The LSM6DSL takes 15 ms to boot, and the LSM303AGR less.
pub const SENSOR_BOOT_MICROSECONDS: u32 = 20_000;
const RAM_START: usize = 0x2000_0000;

/// Waits at least `microseconds`, by counting cycles.
pub fn delay_microseconds(microseconds: u32) {
    cortex_m::asm::delay(microseconds * MEGAHERTZ);
}

/// Peak RAM use since reset: everything but the stack words that still hold `STACK_PAINT_VALUE`.
pub fn peak_ram_bytes() -> Option<usize> {
    let stack = get_stack_range();
    Some(stack.end.addr() - RAM_START - count_painted_bytes(stack))
}

/// The bytes of stack that `job` uses.
#[inline(never)]
pub fn measure_stack(job: &mut dyn FnMut()) -> usize {
    let free = get_stack_range().start..cortex_m::register::msp::read() as *mut u32;
    for address in (free.start.addr()..free.end.addr()).step_by(size_of::<u32>()) {
        // SAFETY: nothing lives below the stack pointer.
        unsafe { free.start.with_addr(address).write_volatile(STACK_PAINT_VALUE) };
    }
    core::hint::black_box(job)();
    free.end.addr() - free.start.addr() - count_painted_bytes(free)
}

fn get_stack_range() -> Range<*mut u32> {
    unsafe extern "C" {
        static mut _stack_end: u32;
        static mut _stack_start: u32;
    }
    &raw mut _stack_end..&raw mut _stack_start
}

fn count_painted_bytes(stack: Range<*mut u32>) -> usize {
    let words = (stack.start.addr()..stack.end.addr()).step_by(size_of::<u32>());
    // SAFETY: all of the stack was written at reset, and the reading stops at the used part.
    let painted =
        |&address: &usize| unsafe { stack.start.with_addr(address).read_volatile() } == STACK_PAINT_VALUE;
    words.take_while(painted).count() * size_of::<u32>()
}
