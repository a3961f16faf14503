//! The protocol: one reply line per request, and one line per result from the sensor.

use core::fmt::{self, Display};

use isofold_core::FitSummary;

use crate::console::{CommaSeparated, Console, write_point, write_summary};
use crate::limits::{ACCELERATION_CHANNEL_COUNT, CHANNELS};
use crate::line::{ParseError, Request};
use crate::processor::{ProcessError, ProcessorKind, Response, RowProcessor};
use crate::sampler::{Event, Sampler, Timer};
use crate::sensor::{Reading, Sensor, SensorError};
use crate::slot::SlotHeader;

/// A reading within this of the last collected one on every channel is skipped: the board is at
/// rest. Windows are never skipped, since rest may be normal.
const MIN_MOVEMENT: f32 = 0.05;

#[derive(Clone, Copy, PartialEq)]
enum InputMode {
    Serial,
    Sensor,
    Recorder,
}

/// Why the session needs a new processor. The processors share their RAM, so the caller creates it
/// and passes it to [`Session::attach`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transition {
    /// The board has started.
    PowerOn,
    /// The host asked it to learn from windows.
    Learn,
    /// A learned model has been saved.
    Saved,
    /// The host asked it to discard the learned model.
    Reset,
}

/// A board's state, apart from its model.
pub struct Session<C, S, T> {
    console: C,
    sampler: Sampler<S, T>,
    header: SlotHeader,
    input_mode: InputMode,
    /// The last single reading collected.
    last_collected: Option<Reading>,
    transition: Option<Transition>,
}

impl<C: Console, S: Sensor, T: Timer> Session<C, S, T> {
    /// A session with the settings of `header`, which has printed nothing yet.
    pub fn new(console: C, sensor: S, timer: T, header: SlotHeader) -> Self {
        Self {
            console,
            sampler: Sampler::new(sensor, timer, header.sample_rate),
            header,
            input_mode: InputMode::Serial,
            last_collected: None,
            transition: None,
        }
    }

    /// Completes `transition` with the new `processor`, and prints the `ready` line if one is due.
    ///
    /// # Errors
    ///
    /// Fails only if writing to the console fails.
    pub fn attach(
        &mut self,
        processor: &mut dyn RowProcessor,
        transition: Transition,
    ) -> fmt::Result {
        self.console.set_led(false);
        self.last_collected = None;
        if matches!(transition, Transition::PowerOn | Transition::Learn)
            && let Err(error) = self.switch_to_sensor(processor, InputMode::Sensor)
        {
            self.set_input_mode(processor, InputMode::Serial);
            writeln!(self.console, "note {error}; rows are taken from the serial line")?;
        }
        if transition != Transition::Saved {
            self.write_status(processor)?;
        }
        self.sampler.skip_backlog();
        Ok(())
    }

    /// The transition that the last request or reading calls for, if any.
    pub fn take_transition(&mut self) -> Option<Transition> {
        self.transition.take()
    }

    /// Whether [`poll`](Self::poll) has work to do before the timer's next tick.
    pub fn is_due(&self) -> bool {
        self.sampler.is_due()
    }

    /// Replies to one line, or requests a transition that will.
    ///
    /// # Errors
    ///
    /// Fails only if writing to the console fails. An invalid request gets an `error` line.
    pub fn handle_request(
        &mut self,
        processor: &mut dyn RowProcessor,
        request: Result<Request, ParseError>,
    ) -> fmt::Result {
        let kind = processor.kind();
        match request {
            Err(error) => self.write_error(&error),
            Ok(Request::Row(row)) => {
                if self.input_mode != InputMode::Serial {
                    self.set_input_mode(processor, InputMode::Serial);
                }
                self.process_row(processor, row)
            }
            Ok(Request::Fit) => match processor.fit() {
                Ok(summary) => self.finish_fit(kind, summary),
                Err(error) => self.write_error(&error),
            },
            Ok(Request::Learn) if kind == ProcessorKind::Exported => {
                self.write_error(&ProcessError::Exported)
            }
            Ok(Request::Learn) if !C::CAN_LEARN => {
                self.write_error(&"this board cannot learn from windows")
            }
            Ok(Request::Learn) => {
                self.transition = Some(Transition::Learn);
                Ok(())
            }
            Ok(Request::Reset)
                if matches!(kind, ProcessorKind::Learning | ProcessorKind::Learned) =>
            {
                self.transition = Some(Transition::Reset);
                Ok(())
            }
            Ok(Request::Reset) => {
                processor.reset();
                self.attach(processor, Transition::Reset)
            }
            Ok(Request::Sensor) => match self.switch_to_sensor(processor, InputMode::Sensor) {
                Ok(()) => self.write_status(processor),
                Err(error) => self.write_error(&error),
            },
            Ok(Request::Record) => match self.switch_to_sensor(processor, InputMode::Recorder) {
                Ok(()) => {
                    writeln!(
                        self.console,
                        "record {}",
                        CommaSeparated(&CHANNELS[..S::CHANNEL_COUNT])
                    )
                }
                Err(error) => self.write_error(&error),
            },
            Ok(Request::Status) => self.write_status(processor),
        }
    }

    /// Processes the sensor's next reading, if one is due.
    ///
    /// # Errors
    ///
    /// Fails only if writing to the console fails. A sensor error gets a `note` line.
    pub fn poll(&mut self, processor: &mut dyn RowProcessor) -> fmt::Result {
        let reading = match self.sampler.poll() {
            None => return Ok(()),
            Some(Event::Reading(reading)) => reading,
            Some(Event::Recovery(reading)) => {
                writeln!(self.console, "note the motion sensor works again")?;
                reading
            }
            Some(Event::Failure(error)) => {
                processor.reset_window();
                self.console.set_led(false);
                return writeln!(self.console, "note {error}; retrying");
            }
            Some(Event::Overrun) => {
                // Single readings are independent, so skipping some loses nothing.
                if processor.reset_window() || self.input_mode == InputMode::Recorder {
                    writeln!(
                        self.console,
                        "note readings were skipped, because the board was busy"
                    )?;
                }
                return Ok(());
            }
        };
        if self.input_mode == InputMode::Recorder {
            return writeln!(
                self.console,
                "record {}",
                CommaSeparated(&reading[..S::CHANNEL_COUNT])
            );
        }
        let mut row = reading;
        match processor.kind() {
            ProcessorKind::Exported => {
                let channels = row.iter_mut().zip(self.header.get_channels());
                channels.for_each(|(value, &channel)| *value = reading[usize::from(channel)]);
            }
            ProcessorKind::Readings if processor.is_collecting() && !self.has_moved(reading) => {
                return Ok(());
            }
            _ => {}
        }
        let feature_count = processor.feature_count().unwrap_or(S::CHANNEL_COUNT);
        self.process_row(processor, &row[..feature_count])
    }

    fn has_moved(&mut self, reading: Reading) -> bool {
        let is_far =
            |last: Reading| last.iter().zip(reading).any(|(a, b)| (a - b).abs() > MIN_MOVEMENT);
        let has_moved = self.last_collected.is_none_or(is_far);
        if has_moved {
            self.last_collected = Some(reading);
        }
        has_moved
    }

    fn switch_to_sensor(
        &mut self,
        processor: &mut dyn RowProcessor,
        input_mode: InputMode,
    ) -> Result<(), SensorError> {
        if let Some(features) = processor.feature_count()
            && input_mode == InputMode::Sensor
            && !processor.is_collecting()
        {
            if processor.kind() == ProcessorKind::Exported {
                let has_channels = self.header.get_channels().len() == features;
                has_channels.then_some(()).ok_or(SensorError::NoChannels)?;
            } else if ![ACCELERATION_CHANNEL_COUNT, S::CHANNEL_COUNT].contains(&features) {
                return Err(SensorError::FeatureCount { features, channels: S::CHANNEL_COUNT });
            }
        }
        self.sampler.start()?;
        self.set_input_mode(processor, input_mode);
        Ok(())
    }

    /// Sets the mode. Discards rows collected from the other input, so that a fit never mixes them.
    fn set_input_mode(&mut self, processor: &mut dyn RowProcessor, input_mode: InputMode) {
        let is_serial = input_mode == InputMode::Serial;
        if processor.is_collecting() && is_serial != (self.input_mode == InputMode::Serial) {
            processor.reset();
            self.last_collected = None;
        }
        if is_serial {
            self.sampler.stop();
        }
        processor.reset_window();
        self.console.set_led(false);
        self.input_mode = input_mode;
    }

    fn process_row(&mut self, processor: &mut dyn RowProcessor, row: &[f32]) -> fmt::Result {
        let kind = processor.kind();
        match processor.process_row(row) {
            Ok(Response::Pending) if self.input_mode == InputMode::Sensor => Ok(()),
            Ok(Response::Pending) => writeln!(self.console, "pending"),
            Ok(Response::Sample(rows)) => writeln!(self.console, "sample rows={rows}"),
            Ok(Response::Fitted(summary)) => self.finish_fit(kind, summary),
            Ok(Response::Point(mut point)) => {
                point
                    .score
                    .take_if(|_| kind == ProcessorKind::Exported && !self.header.shows_score);
                self.console.set_led(point.score.is_some_and(|score| score > 1.0));
                write_point(&mut self.console, &point)
            }
            Err(error) => self.write_error(&error),
        }
    }

    fn finish_fit(&mut self, kind: ProcessorKind, summary: FitSummary) -> fmt::Result {
        self.transition = (kind == ProcessorKind::Learning).then_some(Transition::Saved);
        write_summary(&mut self.console, summary)
    }

    fn write_status(&mut self, processor: &dyn RowProcessor) -> fmt::Result {
        write!(self.console, "ready board={} {processor}", C::BOARD)?;
        if let Some(bytes) = self.console.peak_ram_bytes() {
            write!(self.console, " ram={bytes}")?;
        }
        if self.input_mode != InputMode::Serial {
            write!(self.console, " rate={}", self.header.sample_rate)?;
        }
        writeln!(self.console)
    }

    fn write_error(&mut self, message: &dyn Display) -> fmt::Result {
        writeln!(self.console, "error {message}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{MockSensor, MockTimer};
    use crate::processor::OnDeviceModel;

    impl Console for String {
        const BOARD: &str = "test";
        const CAN_LEARN: bool = false;

        fn peak_ram_bytes(&self) -> Option<usize> {
            None
        }

        fn set_led(&mut self, _: bool) {}
    }

    /// The lines printed; `None` in the script is a tick of the timer.
    fn run_script(readings: &[f32], script: &[Option<Request>]) -> Vec<String> {
        let (mut processor, timer) = (OnDeviceModel::<3, 3, 2, 1024>::new(), MockTimer::default());
        let sensor = MockSensor::new(readings, 0.0);
        let mut session = Session::new(String::new(), sensor, timer.clone(), SlotHeader::EMPTY);
        session.attach(&mut processor, Transition::PowerOn).unwrap();
        for step in script {
            match step {
                Some(request) => session.handle_request(&mut processor, Ok(*request)).unwrap(),
                None => {
                    timer.advance(1);
                    session.poll(&mut processor).unwrap();
                }
            }
        }
        session.console.lines().map(String::from).collect()
    }

    #[test]
    fn session_fits_moving_samples_then_transforms_until_the_sensor_fails() {
        let lines = run_script(&[0.0, 0.01, 1.0, 1.02, 5.0, 4.0], &[None; 12]);
        let start = [
            "ready board=test features=3 dims=2 rows=0 capacity=3 neighbors=2 rate=10",
            "sample rows=1",
            "sample rows=2",
            "fitted rows=3 landmarks=3 components=1 axes=1",
        ];
        assert_eq!(lines[..4], start);
        let (x, rest) = lines[4].strip_prefix("point ").unwrap().split_once(',').unwrap();
        assert!(
            (x.parse::<f32>().unwrap() - 2.0).abs() < 1e-3 && rest == "0 distance=1",
            "{lines:?}"
        );
        assert_eq!(lines[5..], ["note the motion sensor gives no readings; retrying"]);
    }

    #[test]
    fn switching_input_mode_discards_collected_rows() {
        let row = Some(Request::Row(&[1.0, 2.0]));
        let lines =
            run_script(&[0.0, 1.0, 2.0], &[None, None, row, row, Some(Request::Sensor), None]);
        assert_eq!(
            lines[1..5],
            ["sample rows=1", "sample rows=2", "sample rows=1", "sample rows=2"]
        );
        assert_eq!(lines[6], "sample rows=1");
    }

    #[test]
    fn sensor_is_rejected_if_the_feature_count_differs() {
        let row = Some(Request::Row(&[1.0, 2.0]));
        let lines = run_script(&[0.0], &[row, row, row, Some(Request::Sensor)]);
        assert_eq!(lines[4], "error the model has 2 features and the sensor gives 3");
    }

    #[test]
    fn record_prints_csv() {
        let lines = run_script(&[0.5], &[Some(Request::Record), None]);
        assert_eq!(lines[1..], ["record ax,ay,az", "record 0.5,0,0"]);
    }

    #[test]
    fn learn_is_rejected_on_a_board_without_a_store() {
        let lines = run_script(&[], &[Some(Request::Learn)]);
        assert_eq!(lines[1], "error this board cannot learn from windows");
    }
}
