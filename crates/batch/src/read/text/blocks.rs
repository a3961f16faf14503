//! Cuts a text stream into blocks of whole records, which are then parsed in parallel.

use std::io::{self, Read};

use encoding_rs::Encoding;
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::input::TextCodec;
use super::tokenizer::Punctuation;
use crate::error::{FileError, TextOption};
use crate::read::reader::{BATCH_BYTES, Input};

/// Bounds the memory that an unclosed quote or a file without line breaks can take.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// The capacity of a Linux pipe: one read returns no more.
const PIPE_READ_BYTES: usize = 64 << 10;

/// Whole records.
pub(super) struct Block {
    bytes: Vec<u8>,
    pub first_line: u64,
    terminator: u8,
    encoding: Option<&'static Encoding>,
}

impl Block {
    /// # Errors
    ///
    /// If the bytes were not valid in the file's encoding.
    pub fn to_str(&self) -> Result<&str, FileError> {
        let error = |offset: usize| {
            let line = self.first_line + count_lines(&self.bytes[..offset], self.terminator);
            let encoding = self.encoding.map_or("UTF-8", Encoding::name);
            FileError::text(TextOption::Encoding, format!("line {line} is not {encoding} text"))
        };
        // The decoder substitutes U+FFFD for invalid bytes.
        let replacement =
            self.encoding.and_then(|_| memmem::find(&self.bytes, "\u{fffd}".as_bytes()));
        match replacement {
            Some(offset) => Err(error(offset)),
            None => str::from_utf8(&self.bytes).map_err(|cause| error(cause.valid_up_to())),
        }
    }
}

pub(super) struct BlockReader {
    input: Input,
    encoding: Option<&'static Encoding>,
    /// Whether to return the records that have arrived instead of waiting for a full block.
    is_streaming: bool,
    is_at_end: bool,
    buffer: Vec<u8>,
    /// The line on which `buffer` starts.
    line: u64,
    terminator: u8,
    /// Set if a quoted cell can span lines.
    punctuation: Option<Punctuation>,
}

impl BlockReader {
    /// Reads up to the first line break, which decides the line terminator.
    pub fn new(input: Input, codec: TextCodec, is_streaming: bool) -> Result<Self, FileError> {
        let mut reader = Self {
            input: codec.decode(input)?,
            encoding: codec.encoding,
            is_streaming,
            is_at_end: false,
            buffer: Vec::new(),
            line: 1,
            terminator: b'\n',
            punctuation: None,
        };
        // A CR at the end of the buffer may be half of a CRLF.
        let has_line_break =
            |bytes: &[u8]| bytes.contains(&b'\n') || bytes.trim_ascii_end().contains(&b'\r');
        while !reader.is_at_end && !has_line_break(&reader.buffer) {
            reader.fill_buffer()?;
        }
        // Python's csv module on Windows can write two CRs for each LF.
        if count_lines(&reader.buffer, b'\r') > 2 * count_lines(&reader.buffer, b'\n') {
            reader.terminator = b'\r';
        }
        Ok(reader)
    }

    pub fn terminator(&self) -> u8 {
        self.terminator
    }

    /// Discards `line_count` lines, whatever bytes they hold.
    pub fn skip_lines(&mut self, mut line_count: usize) -> Result<(), FileError> {
        while line_count > 0 && !(self.is_at_end && self.buffer.is_empty()) {
            let ends = memchr_iter(self.terminator, &self.buffer).take(line_count);
            match ends.enumerate().last() {
                Some((index, end)) => {
                    line_count -= index + 1;
                    self.split_block(end + 1);
                }
                None if self.is_at_end => self.buffer.clear(),
                None => self.fill_buffer()?,
            }
        }
        Ok(())
    }

    /// Returns a copy of the first lines without consuming them: those that have arrived, as soon
    /// as they are `is_sufficient`, or else all.
    pub fn peek(&mut self, is_sufficient: impl Fn(&str) -> bool) -> Result<Block, FileError> {
        loop {
            let head = self.make_block(self.buffer[..self.find_lines_end()].to_vec());
            if head.bytes.iter().take_while(|&&byte| byte != self.terminator).any(|&byte| byte == 0)
            {
                let reason = format!("line {} has NUL bytes, so it is binary or UTF-16", self.line);
                return Err(FileError::text(TextOption::Encoding, reason));
            }
            if self.is_at_end || is_sufficient(head.to_str()?) {
                return Ok(head);
            }
            self.fill_buffer()?;
        }
    }

    /// Consumes the rest of the input as one block.
    pub fn read_to_end(mut self) -> io::Result<Block> {
        self.input.read_to_end(&mut self.buffer)?;
        Ok(self.split_block(self.buffer.len()))
    }

    /// Discards `header_bytes` bytes, after which iteration yields the rows.
    pub fn start(
        &mut self,
        header_bytes: usize,
        punctuation: Option<Punctuation>,
    ) -> Result<(), FileError> {
        while self.buffer.len() < header_bytes && !self.is_at_end {
            self.fill_buffer()?;
        }
        self.split_block(header_bytes.min(self.buffer.len()));
        self.punctuation = punctuation;
        Ok(())
    }

    fn fill_buffer(&mut self) -> Result<(), FileError> {
        if self.buffer.len() > MAX_RECORD_BYTES {
            return Err(self.abort_long_record());
        }
        if self.is_streaming {
            let mut bytes = [0; PIPE_READ_BYTES];
            let length = self.input.read(&mut bytes)?;
            self.buffer.extend_from_slice(&bytes[..length]);
            self.is_at_end = length == 0;
        } else {
            // Doubling keeps the search for the end of a long record linear.
            let requested = BATCH_BYTES.max(self.buffer.len());
            self.buffer.reserve(requested);
            let length =
                self.input.by_ref().take(requested as u64).read_to_end(&mut self.buffer)?;
            self.is_at_end = length < requested;
        }
        Ok(())
    }

    fn abort_long_record(&mut self) -> FileError {
        let (line, limit) = (self.line, MAX_RECORD_BYTES >> 20);
        let spans_lines = memchr(self.terminator, &std::mem::take(&mut self.buffer)).is_some();
        self.is_at_end = true;
        if spans_lines {
            let reason = format!("line {line} has a quote that is not closed within {limit} MiB");
            FileError::text(TextOption::Quote, reason)
        } else {
            FileError::Content(format!("line {line} exceeds the limit of {limit} MiB"))
        }
    }

    fn find_lines_end(&self) -> usize {
        match self.is_at_end {
            true => self.buffer.len(),
            false => memrchr(self.terminator, &self.buffer).map_or(0, |last| last + 1),
        }
    }

    fn make_block(&self, bytes: Vec<u8>) -> Block {
        Block { bytes, first_line: self.line, terminator: self.terminator, encoding: self.encoding }
    }

    fn split_block(&mut self, length: usize) -> Block {
        let rest = self.buffer.split_off(length);
        let bytes = std::mem::replace(&mut self.buffer, rest);
        let block = self.make_block(bytes);
        self.line += count_lines(&block.bytes, self.terminator);
        block
    }

    fn read_block(&mut self) -> Result<Option<Block>, FileError> {
        loop {
            let lines = &self.buffer[..self.find_lines_end()];
            // At the end of the input, the tokenizer reports any unclosed quote.
            let length = match self.punctuation {
                Some(punctuation) if !self.is_at_end => punctuation.find_records_end(lines),
                _ => lines.len(),
            };
            match length {
                0 if self.is_at_end => return Ok(None),
                0 => self.fill_buffer()?,
                _ => return Ok(Some(self.split_block(length))),
            }
        }
    }
}

impl Iterator for BlockReader {
    type Item = Result<Block, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_block().transpose()
    }
}

fn count_lines(bytes: &[u8], terminator: u8) -> u64 {
    memchr_iter(terminator, bytes).count() as u64
}
