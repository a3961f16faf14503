//! The image that `cargo xtask flash` flashes and `cargo xtask emulate` emulates.
//!
//! Each `serve_*` function keeps one processor on its stack. None is inlined, so that their frames
//! never coexist.

#![no_std]
#![no_main]

use core::fmt::{self, Write};

#[cfg(target_arch = "arm")]
use cortex_m_rt::entry;
use isofold_core::sensor::{SensorModel, Stream};
use isofold_firmware::board::{self, OnDeviceModel, SampleTimer, Serial};
use isofold_firmware::limits::{MAX_DIMS, MAX_FEATURES, STREAM_STORAGE_LEN};
use isofold_firmware::line::RequestParser;
use isofold_firmware::processor::{FlashModel, ProcessorKind, RowProcessor};
use isofold_firmware::sensor::{Reading, Sensor};
use isofold_firmware::session::Transition;
#[cfg(target_arch = "riscv32")]
use riscv_rt::entry;

type Session<S> = isofold_firmware::session::Session<Serial, S, SampleTimer>;

#[entry]
fn main() -> ! {
    let session = &mut Session::new(Serial, board::start(), SampleTimer, board::read_slot_header());
    let mut transition = Transition::PowerOn;
    loop {
        let result = match board::read_slot() {
            Some(file) => serve_flash_model(session, transition, file, ProcessorKind::Exported),
            #[cfg(has_store)]
            None => learning::serve_without_export(session, transition),
            #[cfg(not(has_store))]
            None => serve_on_device_model(session, transition),
        };
        let Ok(next) = result else { unreachable!("writing to the serial line cannot fail") };
        transition = next;
    }
}

#[inline(never)]
fn serve_on_device_model(
    session: &mut Session<impl Sensor>,
    transition: Transition,
) -> Result<Transition, fmt::Error> {
    serve(session, transition, &mut const { OnDeviceModel::new() }, &mut Reading::default())
}

#[inline(never)]
fn serve_flash_model(
    session: &mut Session<impl Sensor>,
    transition: Transition,
    file: &[u8],
    kind: ProcessorKind,
) -> Result<Transition, fmt::Error> {
    let model = match SensorModel::open(file) {
        Ok(model) => model,
        Err(error) => return serve_error(format_args!("{error}")),
    };
    let (features, dims) = (model.compact().feature_count(), model.compact().dims());
    if features > MAX_FEATURES || dims > MAX_DIMS {
        return serve_error(format_args!(
            "the model has {features} features and {dims} dimensions; \
             the firmware takes {MAX_FEATURES} and {MAX_DIMS}"
        ));
    }
    let mut storage = [0.0; STREAM_STORAGE_LEN];
    match Stream::new(model, &mut storage) {
        Ok(stream) => {
            serve(session, transition, &mut FlashModel { stream, kind }, &mut [0.0; MAX_FEATURES])
        }
        Err(error) => serve_error(format_args!("the model's window is too large: {error}")),
    }
}

/// Runs the session until it needs another processor.
#[inline(never)]
fn serve(
    session: &mut Session<impl Sensor>,
    transition: Transition,
    processor: &mut dyn RowProcessor,
    row: &mut [f32],
) -> Result<Transition, fmt::Error> {
    let mut parser = RequestParser::new(row);
    session.attach(processor, transition)?;
    loop {
        if let Some(transition) = session.take_transition() {
            return Ok(transition);
        }
        match board::receive().map(|byte| parser.push(byte)) {
            Some(Some(request)) => session.handle_request(processor, request)?,
            Some(None) => {}
            None if session.is_due() => session.poll(processor)?,
            None => board::sleep(),
        }
    }
}

/// Prints `message` as an error at startup and in reply to every line.
fn serve_error(message: fmt::Arguments) -> Result<Transition, fmt::Error> {
    let mut parser = RequestParser::new(&mut []);
    loop {
        writeln!(Serial, "error {message}")?;
        while board::receive().is_none_or(|byte| parser.push(byte).is_none()) {
            board::sleep();
        }
    }
}

#[cfg(has_store)]
mod learning {
    use board::{StoreFlash, WINDOW_FEATURE_COUNT};
    use isofold_firmware::processor::{WindowLearner, learner_storage_len};
    use isofold_firmware::store::{load_record, save_record};

    use super::*;

    /// Serves the learner, the learned model or, if there is neither, a model of single readings.
    pub fn serve_without_export(
        session: &mut Session<impl Sensor>,
        transition: Transition,
    ) -> Result<Transition, fmt::Error> {
        let flash = &mut StoreFlash;
        if transition == Transition::Learn {
            return serve_learner(session, flash);
        }
        match select_learned_model(flash, transition)? {
            Some(file) => serve_flash_model(session, transition, file, ProcessorKind::Learned),
            None => serve_on_device_model(session, transition),
        }
    }

    #[inline(never)]
    fn select_learned_model(
        flash: &mut StoreFlash,
        transition: Transition,
    ) -> Result<Option<&[u8]>, fmt::Error> {
        if transition == Transition::Reset
            && !load_record(flash).is_empty()
            && let Err(error) = save_record(flash, |_| {})
        {
            writeln!(Serial, "note the learned model was not discarded: {error}")?;
        }
        // Flashing leaves the store as it is, so other firmware may have written it.
        let (file, sample_rate) = (load_record(flash), board::read_slot_header().sample_rate);
        let is_usable = SensorModel::open(file).is_ok_and(|model| {
            model.sample_rate() == Some(sample_rate)
                && model.compact().feature_count() == WINDOW_FEATURE_COUNT
        });
        if !is_usable && !file.is_empty() {
            writeln!(
                Serial,
                "note the learned model has another sample rate or format, and is ignored"
            )?;
        }
        Ok(is_usable.then_some(file))
    }

    #[inline(never)]
    fn serve_learner(
        session: &mut Session<impl Sensor>,
        flash: &mut StoreFlash,
    ) -> Result<Transition, fmt::Error> {
        let mut storage = [0.0; learner_storage_len::<WINDOW_FEATURE_COUNT>()];
        let sample_rate = board::read_slot_header().sample_rate;
        let mut learner =
            WindowLearner::<_, WINDOW_FEATURE_COUNT>::new(sample_rate, &mut storage, flash);
        serve(session, Transition::Learn, &mut learner, &mut Reading::default())
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    board::halt(info)
}
