//! Decompresses and decodes a text input to UTF-8.

use std::io;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::read::options::TextEncoding;
use crate::read::reader::Input;

/// The codec around a text file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

/// How the bytes of a file become UTF-8.
#[derive(Clone, Copy)]
pub(super) struct TextCodec {
    compression: Compression,
    /// `None` for UTF-8, which is validated later, in parallel and with line numbers.
    pub encoding: Option<&'static Encoding>,
}

impl TextCodec {
    pub fn new(compression: Compression, encoding: Option<TextEncoding>) -> Self {
        let encoding = encoding.map(|encoding| encoding.0).filter(|&encoding| encoding != UTF_8);
        Self { compression, encoding }
    }

    /// A byte-order mark overrides the encoding.
    pub fn decode(self, input: Input) -> io::Result<Input> {
        let input: Input = match self.compression {
            Compression::None => input,
            Compression::Gzip => Box::new(MultiGzDecoder::new(input)),
            Compression::Zstd => Box::new(zstd::Decoder::new(input)?),
        };
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        Ok(Box::new(builder.build(input)))
    }
}
