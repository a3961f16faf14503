//! Counts the core's instructions and stack. The counts hold only under QEMU's `-icount shift=10`.
//!
//! The slot holds a container: `ASKS`, the rows or readings to transform; and either `MODL`, a compact model, or
//! `ROWS` to fit and `WIDE`, their feature count. Each line printed is a name and a number.

#![no_std]
#![no_main]

use core::fmt::Write;
use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::peripheral::SYST;
use cortex_m_rt::{entry, exception};
use isofold_core::compact::{CompactModel, Scratch};
use isofold_core::container::{Container, FormatError};
use isofold_core::sensor::{SensorModel, Stream};
use isofold_core::{Isomap, workspace};
use isofold_firmware::board::{self, Serial};

const PERIOD: u32 = 1 << 24;
/// An instruction takes 1024 ns, and the clock ticks 16 times in 1000.
const TICKS_PER_THOUSAND: u64 = 16 * 1024;

static WRAP_COUNT: AtomicU32 = AtomicU32::new(0);

#[exception]
fn SysTick() {
    WRAP_COUNT.store(WRAP_COUNT.load(Relaxed) + 1, Relaxed);
}

#[entry]
fn main() -> ! {
    board::start();
    #[expect(unsafe_code, reason = "`board::start` has taken the registers")]
    // SAFETY: the board does not configure SysTick again.
    let mut clock = unsafe { cortex_m::Peripherals::steal() }.SYST;
    clock.set_reload(PERIOD - 1);
    clock.clear_current();
    clock.enable_interrupt();
    run().expect("the slot holds a job");
    print_count("done", 0);
    loop {
        board::sleep();
    }
}

fn run() -> Result<(), FormatError> {
    let job = Container::open(board::read_slot().unwrap_or_default())?;
    let queries = job.section(*b"ASKS")?;
    if job.has(*b"MODL") {
        let model = SensorModel::open(job.section(*b"MODL")?)?;
        match model.window() {
            Some(window) => measure_hops(model, queries, window.hop()),
            None => measure_flash_model(*model.compact(), queries),
        }
        return Ok(());
    }
    let rows = job.section(*b"ROWS")?;
    match job.section::<u32>(*b"WIDE")? {
        [6] => measure_on_device_model::<512, 6, 8, { 64 * 1024 }>(rows, queries),
        [32] => measure_on_device_model::<128, 32, 5, { workspace(128, 5, 32) }>(rows, queries),
        _ => return Err(FormatError::Section(*b"WIDE")),
    }
    let roots =
        |sqrt: fn(f32) -> f32| count_instructions(&mut || _ = black_box(sqrt)(black_box(3.0)));
    print_count("sqrt", roots(isofold_core::sqrt));
    print_count("libm-sqrt", roots(|square| isofold_core::Norm::Euclidean.from_reduced(square)));
    Ok(())
}

#[inline(never)]
fn measure_on_device_model<
    const ROWS: usize,
    const FEATURES: usize,
    const K: usize,
    const BYTES: usize,
>(
    rows: &[f32],
    queries: &[f32],
) {
    let mut model = Isomap::<ROWS, FEATURES, 2, K, BYTES>::new();
    rows.as_chunks()
        .0
        .iter()
        .for_each(|&row| model.push(row).expect("the rows are valid and within ROWS"));
    let (mut total, mut longest, mut pending) = (0, 0, true);
    let stack = board::measure_stack(&mut || {
        while pending {
            let step = count_instructions(&mut || {
                pending = model.fit_step().expect("the fit converges").is_pending()
            });
            (total, longest) = (total + step, step.max(longest));
        }
    });
    print_count("fit", total);
    print_count("longest-step", longest);
    print_count("fit-stack", stack as u64);
    measure_transforms(queries, FEATURES, &mut |row| {
        black_box(model.transform(&row.as_chunks().0[0]).expect("the query is valid"));
    });
}

#[inline(never)]
fn measure_flash_model(model: CompactModel, queries: &[f32]) {
    let (mut scratch, mut point) = ([Scratch::default(); 64], [0.0; 16]);
    measure_transforms(queries, model.feature_count(), &mut |row| {
        black_box(
            model.transform(row, &mut scratch, black_box(&mut point)).expect("the query is valid"),
        );
    });
}

/// Counts the instructions of each `hop` consecutive `readings` that complete a window.
#[inline(never)]
fn measure_hops(model: SensorModel, readings: &[f32], hop: usize) {
    let mut storage = [0.0; 2048];
    let mut stream = Stream::new(model, &mut storage).expect("the window fits in the storage");
    let channel_count = model.channel_count();
    let mut push_hop = |readings: &[f32]| {
        let push = |reading| black_box(stream.push(reading).expect("it is valid")).is_some();
        readings.chunks(channel_count).map(push).fold(false, |any, is_complete| any | is_complete)
    };
    let hops = || readings.chunks_exact(hop * channel_count);
    for readings in hops() {
        let mut is_complete = false;
        let count = count_instructions(&mut || is_complete = push_hop(readings));
        if is_complete {
            print_count("hop", count);
        }
    }
    let stack = board::measure_stack(&mut || hops().for_each(|readings| _ = push_hop(readings)));
    let buffers = size_of::<f32>() * (Stream::storage_len(&model) + channel_count);
    print_count("hop-ram", (size_of::<Stream>() + buffers + stack) as u64);
}

fn measure_transforms(queries: &[f32], feature_count: usize, transform: &mut dyn FnMut(&[f32])) {
    let rows = || queries.chunks(feature_count);
    rows().for_each(|row| print_count("transform", count_instructions(&mut || transform(row))));
    print_count(
        "transform-stack",
        board::measure_stack(&mut || rows().for_each(&mut *transform)) as u64,
    );
}

fn count_instructions(job: &mut dyn FnMut()) -> u64 {
    count_ticks(job).saturating_sub(count_ticks(&mut || {})) * 1000 / TICKS_PER_THOUSAND
}

#[inline(never)]
fn count_ticks(job: &mut dyn FnMut()) -> u64 {
    let start = read_ticks();
    black_box(job)();
    read_ticks() - start
}

fn read_ticks() -> u64 {
    loop {
        let (wraps, remaining) = (WRAP_COUNT.load(Relaxed), SYST::get_current());
        if remaining > 0 && wraps == WRAP_COUNT.load(Relaxed) {
            return u64::from(wraps + 1) * u64::from(PERIOD) - u64::from(remaining);
        }
    }
}

fn print_count(name: &str, value: u64) {
    writeln!(Serial, "{name} {value}").ok();
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    board::halt(info)
}
