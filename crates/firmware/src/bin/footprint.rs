//! Links every part of the core that a board can use and nothing else, to measure its code size.

#![no_std]
#![no_main]

use core::hint::black_box;

use isofold_core::Isomap;
use isofold_core::compact::CompactModel;

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MODEL: Isomap<512, 6, 2, 8, { 64 * 1024 }> = Isomap::new();

    loop {
        let row = black_box([0.0; 6]);
        let _ = black_box((MODEL.push(row), MODEL.fit(), MODEL.transform(&row)));
        if let Ok(model) = CompactModel::open(black_box(&[])) {
            let _ =
                black_box(model.transform(black_box(&[]), black_box(&mut []), black_box(&mut [])));
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cortex_m::asm::udf()
}
