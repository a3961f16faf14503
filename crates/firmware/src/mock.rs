//! Mock hardware for the unit tests.

use std::cell::Cell;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use xxhash_rust::xxh64::xxh64;

use crate::sampler::Timer;
use crate::sensor::{Reading, Sensor, SensorError};
use crate::store::{Flash, Word};

/// Gives its values on the first channel. Clones share their state.
#[derive(Clone)]
pub struct MockSensor {
    values: Rc<RefCell<VecDeque<f32>>>,
    is_connected: Rc<Cell<bool>>,
    settling_seconds: f32,
}

impl MockSensor {
    pub fn new(values: &[f32], settling_seconds: f32) -> Self {
        let values = Rc::new(RefCell::new(values.to_vec().into()));
        Self { values, is_connected: Rc::new(Cell::new(true)), settling_seconds }
    }

    pub fn push_values(&self, values: &[f32]) {
        self.values.borrow_mut().extend(values);
    }

    pub fn set_connected(&self, is_connected: bool) {
        self.is_connected.set(is_connected);
    }
}

impl Sensor for MockSensor {
    const CHANNEL_COUNT: usize = 3;

    fn start(&mut self, _: f32) -> Result<f32, SensorError> {
        self.is_connected.get().then_some(self.settling_seconds).ok_or(SensorError::NoResponse)
    }

    fn read(&mut self) -> Result<Option<Reading>, SensorError> {
        self.start(0.0)?;
        Ok(self.values.borrow_mut().pop_front().map(|value| [value, 0.0, 0.0, 0.0, 0.0, 0.0]))
    }
}

/// Ticks when told to. Clones share their count.
#[derive(Clone, Default)]
pub struct MockTimer(Rc<Cell<u32>>);

impl MockTimer {
    pub fn advance(&self, tick_count: u32) {
        self.0.update(|count| count.wrapping_add(tick_count));
    }
}

impl Timer for MockTimer {
    fn start(&mut self, _: u32) {}

    fn stop(&mut self) {}

    fn tick_count(&self) -> u32 {
        self.0.get()
    }
}

/// NOR flash that can lose power during a step: an erase or a write.
#[derive(Clone)]
pub struct MockFlash {
    words: Vec<u64>,
    pub step_count: usize,
    cut_step: usize,
    cut_seed: u64,
}

impl MockFlash {
    pub fn new(length: usize) -> Self {
        Self { words: vec![u64::MAX; length / 8], step_count: 0, cut_step: usize::MAX, cut_seed: 0 }
    }

    /// Completes `step_count` more steps. The next changes a random subset of its bits, smaller for
    /// a larger `seed`, and later ones change nothing.
    pub fn cut_power_at(&mut self, step_count: usize, seed: u64) {
        (self.cut_step, self.cut_seed) = (self.step_count + step_count, seed);
    }

    pub fn restore_power(&mut self) {
        self.cut_step = usize::MAX;
    }

    fn run_step(&mut self, offset: usize, word_count: usize, value: u64) {
        for index in offset / 8..offset / 8 + word_count {
            let draw_bits = |round| xxh64(&(index + self.step_count).to_le_bytes(), round);
            let mask = match self.step_count.cmp(&self.cut_step) {
                core::cmp::Ordering::Less => u64::MAX,
                core::cmp::Ordering::Equal => {
                    (0..4 * self.cut_seed).fold(u64::MAX, |mask, round| mask & draw_bits(round))
                }
                core::cmp::Ordering::Greater => 0,
            };
            self.words[index] = self.words[index] & !mask | value & mask;
        }
        self.step_count += 1;
    }
}

impl Flash for MockFlash {
    const PAGE_BYTES: usize = 256;

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    fn erase_page(&mut self, offset: usize) {
        assert!(offset.is_multiple_of(Self::PAGE_BYTES));
        self.run_step(offset, Self::PAGE_BYTES / 8, u64::MAX);
    }

    fn write_word(&mut self, offset: usize, word: Word) {
        assert!(offset.is_multiple_of(8));
        assert!(self.step_count > self.cut_step || self.words[offset / 8] == u64::MAX);
        self.run_step(offset, 1, u64::from_le_bytes(word));
    }
}
