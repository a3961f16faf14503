//! Removes temporary files on a signal, and reports a mapped input that is truncated.

#[cfg(not(unix))]
pub fn install_handlers() -> std::io::Result<()> {
    Ok(())
}

#[cfg(unix)]
pub use unix::install_handlers;

#[cfg(unix)]
#[expect(unsafe_code, reason = "signal dispositions are set through FFI")]
mod unix {
    use std::io::{self, Write};

    use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGHUP, SIGINT, SIGTERM, SIGXFSZ, c_int};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level;

    use crate::error::IO_EXIT_CODE;

    pub fn install_handlers() -> io::Result<()> {
        // SAFETY: neither call installs a handler.
        unsafe {
            // A write beyond the file size limit then fails with EFBIG.
            libc::signal(SIGXFSZ, SIG_IGN);
            // signal-hook would chain to the standard library's handler, which uninstalls it.
            libc::signal(SIGBUS, SIG_DFL);
        }
        // A signal that the parent ignores, as `nohup` does, stays ignored.
        let handled = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = Signals::new(handled.chain([SIGBUS]))?;
        // SAFETY: `pause` is async-signal-safe. The thread must block, because returning would
        // repeat the faulting read.
        unsafe {
            low_level::register(SIGBUS, || {
                loop {
                    libc::pause();
                }
            })?;
        }
        std::thread::Builder::new().spawn(move || signals.forever().for_each(exit_on_signal))?;
        Ok(())
    }

    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: with a null new action, `sigaction` only writes the current one to `action`.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == SIG_IGN
        }
    }

    fn exit_on_signal(signal: c_int) {
        isofold_batch::discard_pending();
        if signal == SIGBUS {
            let _ = writeln!(io::stderr(), "error: an input was truncated while it was being read");
            std::process::exit(IO_EXIT_CODE.into());
        }
        // The parent then sees which signal ended the process.
        let _ = low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal)
    }
}
