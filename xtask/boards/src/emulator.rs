//! The line protocol of an emulated board.

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::board::Board;
use crate::image::Image;
use crate::machine::Machine;
use crate::qemu::start_qemu;
use crate::renode::Renode;
use crate::reply::{Point, parse_field};

/// A running board. Dropping it stops the emulator.
pub struct Emulator<M: ?Sized = dyn Machine> {
    /// The emulator.
    pub machine: Box<M>,
}

impl Emulator {
    /// Boots `image` with no sensor: in QEMU, with the extra `options`, or in Renode if QEMU lacks
    /// the board.
    ///
    /// # Errors
    ///
    /// Fails if the image cannot be saved or the emulator cannot start.
    pub fn start(image: &Image, options: &[&str]) -> Result<Self> {
        let machine: Box<dyn Machine> = match image.board {
            Board::MicrobitV2 => {
                let directory = TempDir::new()?;
                Box::new(Renode::start(image.board, &image.save(directory.path())?)?)
            }
            _ => Box::new(start_qemu(image, options)?),
        };
        Ok(Self { machine })
    }
}

impl<M: Machine + ?Sized> Emulator<M> {
    /// The next line that the board prints.
    ///
    /// # Errors
    ///
    /// Those of [`Machine::read_line`].
    pub fn read_line(&mut self) -> Result<String> {
        self.machine.read_line()
    }

    /// The next line that is not a `note`.
    ///
    /// # Errors
    ///
    /// Fails with the text of an `error` line, or as [`read_line`](Self::read_line) does.
    pub fn read_reply(&mut self) -> Result<String> {
        let line = self.read_line()?;
        match line.split_once(' ') {
            Some(("note", _)) => self.read_reply(),
            Some(("error", message)) => bail!("{message}"),
            _ => Ok(line),
        }
    }

    /// Sends `request` as one line, and returns the reply.
    ///
    /// # Errors
    ///
    /// Fails if the write fails, or as [`read_reply`](Self::read_reply) does.
    pub fn send_request(&mut self, request: impl AsRef<[u8]>) -> Result<String> {
        self.machine.write_bytes(&[request.as_ref(), b"\n"].concat())?;
        self.read_reply()
    }

    /// Sends `row`, and returns the reply.
    ///
    /// # Errors
    ///
    /// Those of [`send_request`](Self::send_request).
    pub fn send_row(&mut self, row: &[f32]) -> Result<String> {
        self.send_request(
            row.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(","),
        )
    }

    /// The coordinates of `row`, and its distance to the nearest stored row.
    ///
    /// # Errors
    ///
    /// Fails unless the reply is a `point` line.
    pub fn transform_row(&mut self, row: &[f32]) -> Result<(Vec<f32>, f32)> {
        let point: Point = self.send_row(row)?.parse()?;
        Ok((point.coordinates, point.distance))
    }

    /// The value of the field `name` in the board's `ready` line.
    ///
    /// # Errors
    ///
    /// Fails if the request fails, or if the field is missing or not an integer.
    pub fn read_status_field(&mut self, name: &str) -> Result<usize> {
        parse_field(&self.send_request("status")?, name)
    }

    /// Fits a model to `rows` on the board, and returns the `fitted` line.
    ///
    /// # Errors
    ///
    /// Fails if the board rejects a row or the fit.
    pub fn fit_rows(&mut self, rows: impl IntoIterator<Item: AsRef<[f32]>>) -> Result<String> {
        rows.into_iter().try_for_each(|row| self.send_row(row.as_ref()).map(drop))?;
        self.send_request("fit")
    }
}
