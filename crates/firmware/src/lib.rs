//! Firmware that embeds, labels and scores motion sensor readings, or rows sent over the serial
//! line.
//!
//! Only `board` touches hardware; the rest is tested on the host. `docs/board-protocol.md`
//! describes the lines.

#![cfg_attr(not(test), no_std)]

#[cfg(target_os = "none")]
pub mod board;
pub mod bus;
pub mod console;
pub mod limits;
pub mod line;
#[cfg(test)]
mod mock;
pub mod processor;
pub mod sampler;
pub mod sensor;
pub mod session;
pub mod slot;
pub mod store;
