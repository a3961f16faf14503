//! Builds, flashes, emulates and measures the firmware.

mod board;
mod emulator;
mod image;
#[path = "../../../crates/firmware/src/limits.rs"]
pub mod limits;
mod machine;
pub mod measure;
mod qemu;
mod renode;
mod reply;
mod sampling;
#[path = "../../../crates/firmware/src/slot.rs"]
pub mod slot;
mod toolchain;

pub use board::{Board, firmware_cargo};
pub use emulator::Emulator;
pub use image::Image;
pub use machine::Machine;
pub use renode::Renode;
pub use reply::{Point, parse_field};
pub use sampling::Sampling;
pub use toolchain::{create_target_cargo, get_build_directory, get_workspace_root};
