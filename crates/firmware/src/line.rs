//! Incremental request parsing, so that a whole line is never buffered.

use core::mem;

/// Substituted for bytes that the UART lost. It is invalid in every request.
pub const LOST_BYTE: u8 = 0xff;
/// Long enough for an `f64` printed at full precision.
const MAX_FIELD_BYTES: usize = 40;

/// A line from the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request<'a> {
    /// A row to collect or transform.
    Row(&'a [f32]),
    /// Fit the rows collected so far.
    Fit,
    /// Start collecting windows, to learn what is normal.
    Learn,
    /// Discard the collected rows and the fitted model.
    Reset,
    /// Take rows from the sensor.
    Sensor,
    /// Print the sensor's readings.
    Record,
    /// Repeat the `ready` line.
    Status,
}

/// Why a line is not a request. Fields count from 0.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum ParseError {
    #[error("field {0} is not a number")]
    Field(usize),
    #[error("the row has more than {0} features")]
    TooManyFeatures(usize),
    #[error(
        "expected numbers with commas between them, or fit, learn, reset, sensor, record or status"
    )]
    Unknown,
}

/// The parser's state within the current line.
pub struct RequestParser<'a> {
    row: &'a mut [f32],
    field_count: usize,
    /// The bytes of the current field.
    text: heapless::Vec<u8, MAX_FIELD_BYTES>,
    error: Option<ParseError>,
}

impl<'a> RequestParser<'a> {
    /// A parser for rows of at most `row.len()` features.
    pub fn new(row: &'a mut [f32]) -> Self {
        Self { row, field_count: 0, text: heapless::Vec::new(), error: None }
    }

    /// Consumes one byte, and returns the parse result if it ends a line that is not blank.
    pub fn push(&mut self, byte: u8) -> Option<Result<Request<'_>, ParseError>> {
        match byte {
            b'\r' | b'\n' => return self.end_line(),
            b',' => self.end_field(),
            _ if self.text.push(byte).is_err() => {
                self.record_error(ParseError::Field(self.field_count))
            }
            _ => {}
        }
        None
    }

    fn record_error(&mut self, error: ParseError) {
        self.error.get_or_insert(error);
    }

    fn parse_field(&self) -> Option<f32> {
        str::from_utf8(self.text.trim_ascii()).ok()?.parse().ok()
    }

    fn end_field(&mut self) {
        match self.parse_field() {
            Some(_) if self.field_count >= self.row.len() => {
                self.record_error(ParseError::TooManyFeatures(self.row.len()))
            }
            Some(value) => self.row[self.field_count] = value,
            None => self.record_error(ParseError::Field(self.field_count)),
        }
        self.field_count = self.field_count.saturating_add(1);
        self.text.clear();
    }

    fn end_line(&mut self) -> Option<Result<Request<'_>, ParseError>> {
        if self.field_count == 0 && self.error.is_none() && self.parse_field().is_none() {
            return parse_command(mem::take(&mut self.text).trim_ascii());
        }
        self.end_field();
        let field_count = mem::take(&mut self.field_count);
        Some(self.error.take().map_or_else(|| Ok(Request::Row(&self.row[..field_count])), Err))
    }
}

fn parse_command(word: &[u8]) -> Option<Result<Request<'static>, ParseError>> {
    Some(Ok(match word {
        b"" => return None,
        b"fit" => Request::Fit,
        b"learn" => Request::Learn,
        b"reset" => Request::Reset,
        b"sensor" => Request::Sensor,
        b"record" => Request::Record,
        b"status" => Request::Status,
        _ => return Some(Err(ParseError::Unknown)),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parser_resets_after_each_line() {
        let long = [&[b'1'; 500][..], b"\n"].concat();
        let lines: [(&[u8], _); _] = [
            (b"1, -2.5e1 ,+3\r", Ok(Request::Row(&[1.0, -25.0, 3.0]))),
            (b"\n\n fit \n", Ok(Request::Fit)),
            (b"1,,x\n", Err(ParseError::Field(1))),
            (b"1,2,\n", Err(ParseError::Field(2))),
            (b"1,2\xff5\n", Err(ParseError::Field(1))),
            (b"1,2,3,4,5\n", Err(ParseError::TooManyFeatures(3))),
            (b"1 2\n", Err(ParseError::Unknown)),
            (&long, Err(ParseError::Field(0))),
            (b"7\n", Ok(Request::Row(&[7.0]))),
        ];
        let mut row = [0.0; 3];
        let mut parser = RequestParser::new(&mut row);
        for (line, expected) in lines {
            let (&end, bytes) = line.split_last().unwrap();
            assert!(bytes.iter().all(|&byte| parser.push(byte).is_none()));
            assert_eq!(parser.push(end), Some(expected));
        }
    }
}
