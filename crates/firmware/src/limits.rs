//! What the firmware requires of a stored model. `xtask/boards` includes this file, to check a
//! model before flashing it.

/// The maximum feature count. The buffers for it fit in the micro:bit's 16 KiB of RAM.
pub const MAX_FEATURES: usize = 1024;
/// The maximum number of output dimensions, which sizes the coordinate buffer.
pub const MAX_DIMS: usize = 16;
/// The channel names, in input order: acceleration in g, then angular velocity in rad/s.
pub const CHANNELS: [&str; 6] = ["ax", "ay", "az", "wx", "wy", "wz"];
/// The number of leading `CHANNELS` that are acceleration.
pub const ACCELERATION_CHANNEL_COUNT: usize = 3;
/// The minimum readings per second: SysTick's 24 bits count one second at 16 MHz.
pub const MIN_SAMPLE_RATE: f32 = 1.0;
/// The maximum readings per second: a `record` line takes 7 ms at 115200 baud.
pub const MAX_SAMPLE_RATE: f32 = 104.0;
/// The values of storage for a stored model's `Stream`: what the largest model of single rows takes.
pub const STREAM_STORAGE_LEN: usize = 2 * MAX_FEATURES + MAX_DIMS;
