//! The C interface of the core. cbindgen copies the documentation of each public item into
//! `package/src/isofold.h`.

#![cfg_attr(target_os = "none", no_std)]
#![expect(unsafe_code, reason = "C passes raw pointers")]

mod handle;
pub mod learner;
pub mod status;
pub mod stream;

/// No input causes a panic. If a bug does, a watchdog or a debugger finds the program here.
#[cfg(target_os = "none")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
