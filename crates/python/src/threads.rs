//! Runs a task on a thread pool, without the GIL, until it ends or a signal cancels it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use isofold_engine::Monitor;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// The interval at which Python runs its signal handlers: too short for a user to notice.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Set once a signal handler has raised an exception.
#[derive(Default)]
pub struct CancelFlag(AtomicBool);

impl Monitor for CancelFlag {
    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Runs `task` on `thread_count` threads, or on every core if that is 0. All use of rayon must go
/// through this module, because its global pool does not survive a fork.
///
/// # Errors
/// The task's error, the exception of a signal handler, or `OSError` if no thread can start.
pub fn run_in_pool<R: Send>(
    py: Python,
    thread_count: usize,
    task: impl FnOnce(&CancelFlag) -> Result<R> + Send,
) -> PyResult<R> {
    let (pool, cancel) = (get_pool(py, thread_count)?, &CancelFlag::default());
    let received: PyResult<_> = py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        // Only the calling thread can run signal handlers, so it polls while the pool works.
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| _ = sender.send(task(cancel)));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Err(RecvTimeoutError::Timeout) => {}
                    received => return Ok(received),
                }
                Python::attach(|py| py.check_signals())
                    .inspect_err(|_| cancel.0.store(true, Ordering::Relaxed))?;
            }
        })
    });
    Ok(received?.expect("the scope resumes any panic")?)
}

/// Runs a short `task` on the calling thread, without the GIL. Waking a pool and being woken by it
/// takes longer than transforming a row does.
///
/// The thread serves a pool of its own until the task ends, so rayon's global pool stays unused.
///
/// # Errors
/// The task's error.
pub fn run_inline<R: Send + 'static>(
    py: Python,
    task: impl FnOnce() -> Result<R> + Send + 'static,
) -> PyResult<R> {
    let result = py.detach(|| {
        let (mut worker, (sender, receiver)) = (None, mpsc::channel());
        let builder = ThreadPoolBuilder::new().num_threads(1).spawn_handler(|thread| {
            worker = Some(thread);
            Ok(())
        });
        let pool = builder.build().expect("no thread is started");
        pool.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(task))));
        drop(pool);
        worker.expect("the pool has a worker").run();
        receiver.recv().expect("a worker finishes its jobs before it returns")
    });
    Ok(result.unwrap_or_else(|panic| resume_unwind(panic))?)
}

/// A forked child inherits its parent's pools without their threads, so pools are keyed by process
/// id. Holding the GIL prevents a fork while the mutex is locked.
fn get_pool(_gil: Python, thread_count: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());
    let mut pools = POOLS.lock().expect("no code panics while holding the mutex");
    let key = (std::process::id(), thread_count);
    if let Some(pool) = pools.get(&key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).build();
    let pool =
        pool.map_err(|error| PyOSError::new_err(format!("cannot start threads: {error}")))?;
    Ok(Arc::clone(pools.entry(key).or_insert(Arc::new(pool))))
}
