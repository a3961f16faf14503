//! What the two emulators have in common.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// Far longer than any fit or Renode's start takes, even on a busy machine.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(180);

/// An emulated board's serial line.
pub trait Machine: Send {
    /// Sends `bytes` to the board.
    ///
    /// # Errors
    ///
    /// Fails if the emulator has exited.
    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()>;

    /// The next line that the board prints.
    ///
    /// # Errors
    ///
    /// Fails if the emulator exits or the board stays silent.
    fn read_line(&mut self) -> Result<String>;
}

/// An emulator's process. Dropping it kills the process and deletes its directory.
pub struct Process {
    child: Child,
    input: ChildStdin,
    lines: Receiver<String>,
    _directory: TempDir,
}

impl Process {
    pub fn spawn(mut command: Command, directory: TempDir) -> Result<Self> {
        command.current_dir(&directory).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (sender, lines) = mpsc::channel();
        let mut received = BufReader::new(output).lines().map_while(Result::ok);
        thread::spawn(move || received.try_for_each(|line| sender.send(line)));
        Ok(Self { child, input, lines, _directory: directory })
    }
}

/// The process's standard input and output.
impl Machine for Process {
    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.input.write_all(bytes).context("the emulator has exited")
    }

    fn read_line(&mut self) -> Result<String> {
        self.lines.recv_timeout(OUTPUT_TIMEOUT).context("the emulated board stopped responding")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
