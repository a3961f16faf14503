//! Erasing and programming the store, through the NVMC. The processor halts meanwhile.

use core::sync::atomic::{Ordering, compiler_fence};

use nrf_pac::NVMC;
use nrf_pac::nvmc::vals::Wen;

use crate::board::layout::{get_store_region, write_store_word};
use crate::store::{Flash, Word};

/// The flash that holds a model learned on the device.
pub struct StoreFlash;

impl Flash for StoreFlash {
    const PAGE_BYTES: usize = 4096;

    fn bytes(&self) -> &[u8] {
        // SAFETY: the region is mapped, and changes only through `&mut self`.
        unsafe { &*get_store_region() }
    }

    fn erase_page(&mut self, offset: usize) {
        let address = self.bytes()[offset..].as_ptr().addr();
        set_access(Wen::Een);
        NVMC.erasepage().write_value(address as u32);
        set_access(Wen::Ren);
    }

    fn write_word(&mut self, offset: usize, word: Word) {
        set_access(Wen::Wen);
        write_store_word(offset, word, wait_until_ready);
        set_access(Wen::Ren);
    }
}

fn set_access(access: Wen) {
    wait_until_ready();
    NVMC.config().write(|register| register.set_wen(access));
    cortex_m::asm::dsb();
    compiler_fence(Ordering::SeqCst);
}

fn wait_until_ready() {
    while !NVMC.ready().read().ready() {}
}
