//! The firmware on emulated boards, compared with the host. `cargo xtask test` runs these tests if
//! QEMU, Renode and the Rust targets are installed.

mod activities;
mod commands;
mod fitting;
mod models;
mod protocol;
mod sdk;
#[cfg(unix)]
mod sensors;
mod support;
mod tasks;
