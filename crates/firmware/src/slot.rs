//! The header of the slot: the flash after the code, which holds a model. `xtask/boards` includes
//! this file, to write the header.

use crate::limits::{CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE};

/// What `cargo xtask flash` tells the firmware.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlotHeader {
    /// The length of the file that follows, or 0 if there is none.
    pub file_bytes: u32,
    /// The sensor's readings per second.
    pub sample_rate: f32,
    /// For each input of the model, its index in `CHANNELS`; then `NO_CHANNEL`.
    pub channels: [u8; CHANNELS.len()],
    /// Whether the anomaly score of the model is printed and shown on the LED.
    pub shows_score: bool,
}

impl SlotHeader {
    /// The serialized length, a multiple of 8 so that the file is aligned.
    pub const BYTES: usize = 16;
    /// Pads `channels`.
    pub const NO_CHANNEL: u8 = u8::MAX;
    /// Stands for an erased or invalid header. Every board can sample at its rate.
    pub const EMPTY: Self = Self {
        file_bytes: 0,
        sample_rate: 10.0,
        channels: [Self::NO_CHANNEL; _],
        shows_score: false,
    };

    /// Parses a header.
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let words = bytes.as_chunks().0;
        let header = Self {
            file_bytes: u32::from_le_bytes(words[0]),
            sample_rate: f32::from_le_bytes(words[1]),
            channels: core::array::from_fn(|index| bytes[8 + index]),
            shows_score: bytes[14] == 1,
        };
        let is_valid = (MIN_SAMPLE_RATE..=MAX_SAMPLE_RATE).contains(&header.sample_rate);
        if is_valid { header } else { Self::EMPTY }
    }

    /// Serializes the header.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..4].copy_from_slice(&self.file_bytes.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.sample_rate.to_le_bytes());
        bytes[8..14].copy_from_slice(&self.channels);
        bytes[14] = self.shows_score.into();
        bytes
    }

    /// `channels` without its padding. It is empty if the model takes rows from the serial line.
    pub fn get_channels(&self) -> &[u8] {
        let is_channel = |&&index: &&u8| usize::from(index) < CHANNELS.len();
        &self.channels[..self.channels.iter().take_while(is_channel).count()]
    }
}
