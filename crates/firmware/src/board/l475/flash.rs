//! Erasing and programming the store, which is in the second bank of flash.

use core::sync::atomic::{Ordering, compiler_fence};

use cortex_m_rt::exception;

use super::peripherals::get_peripherals;
use crate::board::layout::{get_store_region, write_store_word};
use crate::store::{Flash, Word};

const UNLOCK_KEYS: [u32; 2] = [0x4567_0123, 0xcdef_89ab];
const SECOND_BANK_ADDRESS: usize = 0x0808_0000;

/// Reading a word whose programming or erasure was interrupted can raise a double ECC error. The
/// read completes, and the store's checksum rejects the value.
#[exception]
unsafe fn NonMaskableInt() {
    get_peripherals().FLASH.eccr().write(|register| register.eccd().set_bit());
}

/// The flash that holds a model learned on the device.
pub struct StoreFlash;

impl StoreFlash {
    /// Unlocks the controller, calls `begin`, waits for the operation, and locks it again.
    fn run_operation(&mut self, begin: impl FnOnce()) {
        let flash = get_peripherals().FLASH;
        // The data cache would keep the old contents, and gains nothing without wait states.
        flash.acr().modify(|_, register| register.dcen().clear_bit());
        // SAFETY: writing back the flags that are set clears them, as an operation requires.
        flash.sr().modify(|flags, register| unsafe { register.bits(flags.bits()) });
        for key in UNLOCK_KEYS {
            // SAFETY: these are the documented keys.
            flash.keyr().write(|register| unsafe { register.bits(key) });
        }
        begin();
        while flash.sr().read().bsy().bit() {}
        flash
            .cr()
            .modify(|_, register| register.pg().clear_bit().per().clear_bit().lock().set_bit());
        compiler_fence(Ordering::SeqCst);
    }
}

impl Flash for StoreFlash {
    const PAGE_BYTES: usize = 2048;

    fn bytes(&self) -> &[u8] {
        // SAFETY: the region is mapped, and changes only through `&mut self`.
        unsafe { &*get_store_region() }
    }

    fn erase_page(&mut self, offset: usize) {
        let page =
            (self.bytes()[offset..].as_ptr().addr() - SECOND_BANK_ADDRESS) / Self::PAGE_BYTES;
        self.run_operation(|| {
            let flash = get_peripherals().FLASH;
            flash.cr().modify(|_, register| {
                // SAFETY: the page is within the store.
                unsafe { register.per().set_bit().bker().set_bit().pnb().bits(page as u8) }
            });
            flash.cr().modify(|_, register| register.start().set_bit());
        });
    }

    fn write_word(&mut self, offset: usize, word: Word) {
        self.run_operation(|| {
            get_peripherals().FLASH.cr().modify(|_, register| register.pg().set_bit());
            // Programming starts after the second half.
            write_store_word(offset, word, || {});
        });
    }
}
