//! Reads the sensor at a fixed rate, and restarts it if it fails.
//!
//! The board's timer sets the rate, because a sensor offers only a few and its oscillator is
//! inexact. The sensor runs faster, and each tick takes its latest reading.

use crate::sensor::{Reading, Sensor, SensorError};

/// The ticks that a reading may be late. One transform and its output take up to two.
const MAX_BACKLOG: i32 = 4;
/// The time between attempts to restart a sensor that failed.
const RETRY_SECONDS: f32 = 0.25;

/// A periodic timer.
pub trait Timer {
    /// Starts or restarts the ticks.
    fn start(&mut self, period_microseconds: u32);
    /// Stops the ticks.
    fn stop(&mut self);
    /// The ticks so far, modulo 2³².
    fn tick_count(&self) -> u32;
}

/// What [`Sampler::poll`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The next reading.
    Reading(Reading),
    /// The first reading since a failure.
    Recovery(Reading),
    /// The sensor failed, and will be restarted until it gives a reading.
    Failure(SensorError),
    /// Readings were skipped, because the caller polled too late.
    Overrun,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    None,
    Read,
    Restart,
}

/// A sensor and the timer that paces it.
pub struct Sampler<S, T> {
    sensor: S,
    timer: T,
    sample_rate: f32,
    next_action: Action,
    /// The tick count at which `next_action` is due.
    due_tick: u32,
    has_failed: bool,
}

impl<S: Sensor, T: Timer> Sampler<S, T> {
    /// A stopped sampler for `sample_rate` readings a second.
    pub fn new(sensor: S, timer: T, sample_rate: f32) -> Self {
        Self {
            sensor,
            timer,
            sample_rate,
            next_action: Action::None,
            due_tick: 0,
            has_failed: false,
        }
    }

    /// Starts the sensor. The first reading is taken once it has settled.
    ///
    /// # Errors
    ///
    /// Those of [`Sensor::start`].
    pub fn start(&mut self) -> Result<(), SensorError> {
        self.start_sensor()?;
        self.has_failed = false;
        Ok(())
    }

    /// Stops taking readings.
    pub fn stop(&mut self) {
        self.timer.stop();
        self.next_action = Action::None;
    }

    /// Skips the readings that are overdue, with no [`Event::Overrun`].
    pub fn skip_backlog(&mut self) {
        self.due_tick = self.due_tick.wrapping_add_signed(self.get_backlog().max(0));
    }

    /// Whether [`poll`](Self::poll) has work to do before the next tick.
    pub fn is_due(&self) -> bool {
        self.next_action != Action::None && self.get_backlog() > 0
    }

    /// Does the work that is due.
    pub fn poll(&mut self) -> Option<Event> {
        if !self.is_due() {
            return None;
        }
        let result = match self.next_action {
            Action::Restart => self.start_sensor().map(|()| None),
            _ => self.read_sensor(),
        };
        result.unwrap_or_else(|error| {
            self.schedule(Action::Restart, RETRY_SECONDS);
            (!core::mem::replace(&mut self.has_failed, true)).then_some(Event::Failure(error))
        })
    }

    fn start_sensor(&mut self) -> Result<(), SensorError> {
        let settling_seconds = self.sensor.start(self.sample_rate)?;
        self.timer.start((1e6 / self.sample_rate + 0.5) as u32);
        self.schedule(Action::Read, settling_seconds);
        Ok(())
    }

    fn read_sensor(&mut self) -> Result<Option<Event>, SensorError> {
        let is_late = self.get_backlog() > MAX_BACKLOG;
        let Some(reading) = self.sensor.read()? else {
            // A sensor that lost power answers, but it is no longer configured to measure.
            return if is_late { Err(SensorError::NoReadings) } else { Ok(None) };
        };
        if is_late {
            self.skip_backlog();
            return Ok(Some(Event::Overrun));
        }
        self.due_tick = self.due_tick.wrapping_add(1);
        let had_failed = core::mem::take(&mut self.has_failed);
        Ok(Some(if had_failed { Event::Recovery(reading) } else { Event::Reading(reading) }))
    }

    /// The ticks whose work is not done; 0 or less while waiting.
    fn get_backlog(&self) -> i32 {
        self.timer.tick_count().wrapping_sub(self.due_tick).cast_signed() + 1
    }

    fn schedule(&mut self, action: Action, delay_seconds: f32) {
        let tick_count = (delay_seconds * self.sample_rate) as u32 + 1;
        self.due_tick = self.timer.tick_count().wrapping_add(tick_count);
        self.next_action = action;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{MockSensor, MockTimer};

    const READING: Reading = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

    fn start_sampler(sensor: &MockSensor) -> Sampler<MockSensor, MockTimer> {
        // The tick count wraps during each test.
        let timer = MockTimer::default();
        timer.advance(u32::MAX - 10);
        let mut sampler = Sampler::new(sensor.clone(), timer, 50.0);
        sampler.start().unwrap();
        sampler
    }

    /// The events of `tick_count` ticks, each with its tick, counted from 1.
    fn run_ticks(
        sampler: &mut Sampler<MockSensor, MockTimer>,
        tick_count: u32,
    ) -> Vec<(u32, Event)> {
        let mut events = Vec::new();
        for tick in 1..=tick_count {
            sampler.timer.advance(1);
            events.extend(core::iter::from_fn(|| sampler.poll()).map(|event| (tick, event)));
        }
        events
    }

    #[test]
    fn sampler_waits_for_settling_then_reads_once_per_tick() {
        let mut sampler = start_sampler(&MockSensor::new(&[1.0; 20], 0.15));
        let expected: Vec<_> = (8..=15).map(|tick| (tick, Event::Reading(READING))).collect();
        assert_eq!(run_ticks(&mut sampler, 15), expected);
    }

    #[test]
    fn sampler_catches_up_a_short_backlog_and_reports_a_long_one() {
        let mut sampler = start_sampler(&MockSensor::new(&[1.0; 20], 0.0));
        sampler.timer.advance(3);
        assert_eq!(run_ticks(&mut sampler, 1), [(1, Event::Reading(READING)); 4]);
        sampler.timer.advance(4);
        assert_eq!(run_ticks(&mut sampler, 2), [(1, Event::Overrun), (2, Event::Reading(READING))]);
    }

    #[test]
    fn sampler_reports_a_failure_once_and_recovers() {
        for error in [SensorError::NoResponse, SensorError::NoReadings] {
            let sensor = MockSensor::new(&[], 0.0);
            let mut sampler = start_sampler(&sensor);
            sensor.set_connected(error == SensorError::NoReadings);
            let events = run_ticks(&mut sampler, 200);
            assert!(matches!(events[..], [(_, event)] if event == Event::Failure(error)));

            sensor.set_connected(true);
            sensor.push_values(&[1.0; 50]);
            let events = run_ticks(&mut sampler, 20);
            assert_eq!(
                [events[0].1, events[1].1],
                [Event::Recovery(READING), Event::Reading(READING)]
            );
        }
    }
}
