//! Finishes the uploads of complete files while later files are written.

use std::collections::VecDeque;
use std::io;
use std::thread::{self, JoinHandle};

/// Hides the latency of three requests for each file, at a thousand files a second.
const MAX_JOB_COUNT: usize = 32;

/// Dropping it waits for the jobs.
pub(super) struct BackgroundJobs<T> {
    jobs: VecDeque<Job<T>>,
    max_bytes: usize,
}

struct Job<T> {
    thread: JoinHandle<T>,
    held_bytes: usize,
}

impl<T: Send + 'static> BackgroundJobs<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { jobs: VecDeque::new(), max_bytes }
    }

    /// Starts `job`, which holds `held_bytes` of memory until it ends.
    pub fn spawn(
        &mut self,
        held_bytes: usize,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<()> {
        self.jobs.push_back(Job { thread: thread::Builder::new().spawn(job)?, held_bytes });
        Ok(())
    }

    /// Returns the result of the oldest job if it has ended. Waits for it if a limit is exceeded.
    pub fn poll_next(&mut self) -> Option<T> {
        let held_bytes: usize = self.jobs.iter().map(|job| job.held_bytes).sum();
        let is_full = self.jobs.len() > MAX_JOB_COUNT || held_bytes > self.max_bytes;
        (is_full || self.jobs.front()?.thread.is_finished()).then(|| self.join_next())?
    }

    pub fn join_next(&mut self) -> Option<T> {
        let result = self.jobs.pop_front()?.thread.join();
        Some(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl<T> Drop for BackgroundJobs<T> {
    fn drop(&mut self) {
        self.jobs.drain(..).for_each(|job| drop(job.thread.join()));
    }
}
