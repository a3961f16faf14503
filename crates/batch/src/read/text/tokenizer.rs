//! Splits delimited text into records without copying it.
//!
//! The `csv` crate is not used because it drops misplaced quotes silently: it reads
//! `"Heroes" by Bowie` as `Heroes by Bowie`. Here a cell is well quoted, kept as typed, or an error.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memrchr};

use super::line_prefix::LinePrefix;
use super::record::{Cell, Record, trim_line};

/// The characters that structure delimited text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Punctuation {
    /// A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// LF, which includes CRLF, or CR.
    pub terminator: u8,
    pub prefix: Option<LinePrefix>,
}

/// Why a record could not be split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum QuoteError {
    Unclosed,
    TextAfterQuote,
}

impl Punctuation {
    /// Whether files with this delimiter are often written with no quoting at all.
    pub fn is_quoting_optional(self) -> bool {
        matches!(self.delimiter, b'\t' | b' ')
    }

    fn is_delimiter(self, byte: u8) -> bool {
        byte == self.delimiter || (self.delimiter == b' ' && byte == b'\t')
    }

    /// Appends the cells of `line`, treating quotes as ordinary characters.
    pub fn split_unquoted<'a>(self, line: &'a str, cells: &mut Vec<Cell<'a>>) {
        if self.delimiter == b' ' {
            cells.extend(line.split_ascii_whitespace().map(Cell::new));
            return;
        }
        let mut start = 0;
        for end in memchr_iter(self.delimiter, line.as_bytes()) {
            cells.push(Cell::new(&line[start..end]));
            start = end + 1;
        }
        cells.push(Cell::new(&line[start..]));
    }

    /// Returns the length of the complete records at the start of `lines`, which are whole lines.
    pub fn find_records_end(self, lines: &[u8]) -> usize {
        let Some(quote) = self.quote else { return lines.len() };
        let (mut offset, mut records_end) = (0, 0);
        while let Some(distance) = memchr(quote, &lines[offset..]) {
            let opening = offset + distance;
            if let Some(last) = memrchr(self.terminator, &lines[offset..opening]) {
                records_end = offset + last + 1;
            }
            let starts_cell = lines[..opening]
                .last()
                .is_none_or(|&byte| self.is_delimiter(byte) || matches!(byte, b'\r' | b'\n'));
            offset = opening + 1;
            if starts_cell {
                let Some(closing) = find_closing_quote(lines, opening) else { return records_end };
                offset = closing + 1;
            }
        }
        lines.len()
    }
}

/// Iterates over the records of whole lines of text.
pub(super) struct Tokenizer<'a> {
    text: &'a str,
    punctuation: Punctuation,
    offset: usize,
    line: u64,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a str, punctuation: Punctuation, first_line: u64) -> Self {
        Self { text, punctuation, offset: 0, line: first_line }
    }

    /// The byte offset of the next record.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.text.len()
    }

    /// Reads the next record, and returns the number of lines that it spans.
    ///
    /// # Errors
    ///
    /// See [`QuoteError`]. The tokenizer stays at the start of the record.
    #[inline]
    pub fn read_record(&mut self, record: &mut Record<'a>) -> Result<u64, QuoteError> {
        self.read_plain_record(record).map_or_else(|| self.read_any_record(record), |()| Ok(1))
    }

    /// Splits a line that has no quote or prefix in one pass, eight bytes at a time: cells of
    /// numbers are too short to repay a call of `memchr`. Returns `None` for any other line.
    #[inline]
    fn read_plain_record(&mut self, record: &mut Record<'a>) -> Option<()> {
        let Punctuation { delimiter, quote, terminator, prefix } = self.punctuation;
        let (text, bytes) = (self.text, self.text.as_bytes());
        let starts_with_break = matches!(bytes.get(self.offset)?, b'\r' | b'\n');
        (prefix.is_none() && delimiter != b' ' && !starts_with_break).then_some(())?;
        record.cells.clear();
        let (mut cell_start, mut word_start) = (self.offset, self.offset);
        loop {
            let word = u64::from_le_bytes(*bytes[word_start..].first_chunk()?);
            let mut flags = flag_equal_bytes(word, delimiter)
                | flag_equal_bytes(word, terminator)
                | flag_equal_bytes(word, quote.unwrap_or(terminator));
            while flags != 0 {
                let index = word_start + flags.trailing_zeros() as usize / 8;
                if bytes[index] == terminator {
                    let is_break = |end: &usize| matches!(bytes[end - 1], b'\r' | b'\n');
                    let end = (cell_start + 1..=index).rfind(|end| !is_break(end));
                    let end = end.unwrap_or(cell_start);
                    record.cells.push(Cell::new(&text[cell_start..end]));
                    (record.line, record.source) = (self.line, &text[self.offset..end]);
                    self.advance(index, 1);
                    return Some(());
                }
                (Some(bytes[index]) != quote).then_some(())?;
                record.cells.push(Cell::new(&text[cell_start..index]));
                (cell_start, flags) = (index + 1, flags & (flags - 1));
            }
            word_start += size_of::<u64>();
        }
    }

    fn read_any_record(&mut self, record: &mut Record<'a>) -> Result<u64, QuoteError> {
        let (line_end, content) = self.begin_record(record);
        match self.punctuation.quote {
            Some(quote) if memchr(quote, content.as_bytes()).is_some() => {
                self.split_quoted(content, record)
            }
            _ => {
                self.punctuation.split_unquoted(content, &mut record.cells);
                self.advance(line_end, 1);
                Ok(1)
            }
        }
    }

    /// Reads the next line, treating quotes as ordinary characters.
    pub fn read_unquoted_record(&mut self, record: &mut Record<'a>) {
        let (line_end, content) = self.begin_record(record);
        self.punctuation.split_unquoted(content, &mut record.cells);
        self.advance(line_end, 1);
    }

    /// Returns the offset of the first line's terminator, and that line without its prefix.
    fn begin_record(&self, record: &mut Record<'a>) -> (usize, &'a str) {
        let line_end = self.find_line_end(self.offset);
        let line = trim_line(&self.text[self.offset..line_end]);
        record.reset(self.line, line);
        let Some(prefix) = self.punctuation.prefix else { return (line_end, line) };
        let (prefix, content) = prefix.split(line).unwrap_or(("", line));
        record.cells.push(Cell::from_prefix(prefix));
        (line_end, content)
    }

    fn find_line_end(&self, offset: usize) -> usize {
        let rest = &self.text.as_bytes()[offset..];
        offset + memchr(self.punctuation.terminator, rest).unwrap_or(rest.len())
    }

    fn advance(&mut self, line_end: usize, line_count: u64) {
        self.offset = (line_end + 1).min(self.text.len());
        self.line += line_count;
    }

    /// `content` is the record's first line, a slice of `self.text`.
    fn split_quoted(&mut self, content: &str, record: &mut Record<'a>) -> Result<u64, QuoteError> {
        let (text, bytes, punctuation) = (self.text, self.text.as_bytes(), self.punctuation);
        let mut start = content.as_ptr().addr() - text.as_ptr().addr();
        let (mut content_end, mut line_count) = (start + content.len(), 1);
        let find = |from: usize, to: usize, is_match: &dyn Fn(u8) -> bool| {
            bytes[from..to].iter().position(|&byte| is_match(byte)).map_or(to, |index| from + index)
        };
        while start <= content_end {
            if punctuation.delimiter == b' ' {
                start = find(start, content_end, &|byte| !punctuation.is_delimiter(byte));
                if start == content_end {
                    break;
                }
            }
            let unquoted_end = bytes[start..content_end]
                .iter()
                .position(|&byte| punctuation.is_delimiter(byte))
                .map_or(content_end, |length| start + length);
            if start == content_end || Some(bytes[start]) != punctuation.quote {
                record.cells.push(Cell::new(&text[start..unquoted_end]));
                start = unquoted_end + 1;
                continue;
            }
            let closing = find_closing_quote(bytes, start).ok_or(QuoteError::Unclosed)?;
            if closing >= content_end {
                line_count += memchr_iter(punctuation.terminator, &bytes[start..closing]).count();
                content_end =
                    closing + trim_line(&text[closing..self.find_line_end(closing)]).len();
            }
            let is_padding = |byte| byte == b' ' && punctuation.delimiter != b' ';
            let end = find(closing + 1, content_end, &|byte| !is_padding(byte));
            if end == content_end || punctuation.is_delimiter(bytes[end]) {
                record.cells.push(Cell::new(unescape(&text[start + 1..closing], bytes[start])));
                start = end + 1;
            } else if closing < unquoted_end && !punctuation.is_quoting_optional() {
                // The quotes enclose no delimiter, so the cell's extent is certain.
                record.cells.push(Cell::new(&text[start..unquoted_end]));
                start = unquoted_end + 1;
            } else {
                return Err(QuoteError::TextAfterQuote);
            }
        }
        record.source = trim_line(&text[self.offset..content_end]);
        self.advance(self.find_line_end(content_end), line_count as u64);
        Ok(line_count as u64)
    }
}

/// Sets the high bit of each byte of `word` that equals `byte`, and no other bit.
#[inline]
fn flag_equal_bytes(word: u64, byte: u8) -> u64 {
    let (difference, low_bits) =
        (word ^ u64::from_ne_bytes([byte; 8]), u64::from_ne_bytes([0x7f; 8]));
    !(((difference & low_bits) + low_bits) | difference | low_bits)
}

/// Returns the index of the quote that closes the one at `opening`, skipping doubled quotes.
fn find_closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let (quote, mut offset) = (bytes[opening], opening + 1);
    loop {
        let index = offset + memchr(quote, &bytes[offset..])?;
        if bytes.get(index + 1) != Some(&quote) {
            return Some(index);
        }
        offset = index + 2;
    }
}

fn unescape(text: &str, quote: u8) -> Cow<'_, str> {
    if memchr(quote, text.as_bytes()).is_none() {
        return text.into();
    }
    let quote = char::from(quote).to_string();
    text.replace(&quote.repeat(2), &quote).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_record_is_split_as_any_other_is() {
        let tokens = ["1", "é¬", ",", "\"", "\r", "\n", " abcdefg"];
        let describe = |tokenizer: &Tokenizer, record: &Record| {
            let Tokenizer { offset, line, .. } = tokenizer;
            format!("{offset} {line} {} {:?} {:?}", record.line, record.source, record.cells)
        };
        for code in 0..tokens.len().pow(5) {
            let get_token = |index| tokens[code / tokens.len().pow(index) % tokens.len()];
            let text = (0..5).map(get_token).collect::<String>() + "\r\n12345678";
            for (terminator, quote) in [(b'\n', Some(b'"')), (b'\r', Some(b'"')), (b'\n', None)] {
                let punctuation = Punctuation { delimiter: b',', quote, terminator, prefix: None };
                let [mut plain, mut general] =
                    [(); 2].map(|()| Tokenizer::new(&text, punctuation, 1));
                let [mut actual, mut expected] = [(); 2].map(|()| Record::default());
                let result = plain.read_record(&mut actual);
                assert_eq!(result, general.read_any_record(&mut expected), "{text:?}");
                assert_eq!(describe(&plain, &actual), describe(&general, &expected), "{text:?}");
            }
        }
    }
}
