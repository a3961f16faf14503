//! The hardware. Each board's module has the same few items, and a feature selects among them.

#![expect(unsafe_code, reason = "registers, and memory that the linker lays out")]

#[cfg_attr(feature = "l475", path = "l475/mod.rs")]
#[cfg_attr(any(feature = "microbit", feature = "microbit-v2"), path = "microbit/mod.rs")]
#[cfg_attr(feature = "riscv", path = "riscv.rs")]
mod chip;
#[cfg(target_arch = "arm")]
mod cortex;
#[cfg(target_arch = "arm")]
mod interrupts;
mod layout;
mod runtime;

pub use chip::{OnDeviceModel, start};
#[cfg(target_arch = "riscv32")]
pub use chip::{SampleTimer, peak_ram_bytes, receive, sleep};
#[cfg(has_store)]
pub use chip::{StoreFlash, WINDOW_FEATURE_COUNT};
#[cfg(target_arch = "arm")]
pub use cortex::{measure_stack, peak_ram_bytes};
#[cfg(target_arch = "arm")]
pub use interrupts::{SampleTimer, receive, sleep};
pub use layout::{read_slot, read_slot_header};
pub use runtime::{Serial, halt};
