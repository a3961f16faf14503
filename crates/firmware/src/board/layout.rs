//! The regions of flash that the memory map defines.

use crate::slot::SlotHeader;

unsafe extern "C" {
    static _slot_start: [u8; SlotHeader::BYTES];
    static _slot_end: u8;
}

/// The settings that were flashed after the code.
pub fn read_slot_header() -> SlotHeader {
    // SAFETY: the memory map puts this in flash that nothing writes.
    SlotHeader::from_bytes(unsafe { &_slot_start })
}

/// The file that was flashed after the code, if any.
pub fn read_slot() -> Option<&'static [u8]> {
    let start = (&raw const _slot_start).wrapping_add(1).cast::<u8>();
    let capacity = (&raw const _slot_end).addr() - start.addr();
    let length = capacity.min(read_slot_header().file_bytes as usize);
    // SAFETY: this is within the slot, and the store is written only if the slot holds no file.
    (length > 0).then(|| unsafe { core::slice::from_raw_parts(start, length) })
}

/// The flash for a model learned on the device. It ends where the slot does.
#[cfg(has_store)]
pub fn get_store_region() -> *mut [u8] {
    unsafe extern "C" {
        static mut _store_start: u8;
    }
    let start = &raw mut _store_start;
    core::ptr::slice_from_raw_parts_mut(start, (&raw const _slot_end).addr() - start.addr())
}

/// Writes `word` at `offset` in the store, 32 bits at a time, calling `wait` after each half. The
/// flash controller must be set for programming.
#[cfg(has_store)]
pub fn write_store_word(offset: usize, word: crate::store::Word, wait: impl Fn()) {
    let region = get_store_region();
    assert!(offset.is_multiple_of(word.len()) && offset < region.len());
    for (index, &half) in word.as_chunks().0.iter().enumerate() {
        // SAFETY: the address is aligned and within the store, of which no slice is borrowed.
        unsafe {
            region
                .byte_add(offset)
                .cast::<u32>()
                .add(index)
                .write_volatile(u32::from_le_bytes(half))
        };
        cortex_m::asm::dsb();
        wait();
    }
}
