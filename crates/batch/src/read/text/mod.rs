//! Text formats: CSV and other delimited text, JSON Lines, word vectors, serial logs and PHYLIP.
//!
//! The first lines decide the [`Syntax`], [`SchemaInference`] reads every cell to decide each
//! column's type, and a [`BlockDecoder`] then decodes blocks of whole records in parallel.

mod blocks;
mod builder;
mod decoder;
mod dialect;
mod header;
mod inference;
mod input;
mod json_lines;
mod line_prefix;
mod log_table;
mod phylip;
mod record;
mod sample;
mod serial_log;
mod sniffer;
mod syntax;
mod tokenizer;
mod type_counts;
mod word_vectors;

use std::collections::HashMap;
use std::io::Cursor;
use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, Field};
use rayon::prelude::*;

use crate::cell::NumberFormat;
use crate::error::{FileError, TextOption};
use crate::format::Format;
use crate::read::options::{Quote, ReadOptions};
use crate::read::reader::{
    ColumnProjection, FormatReader, Fragment, Input, Opened, Stream, take_once,
};
use crate::schema::{FileSchema, SourceColumn};
use crate::storage::InputFile;
use blocks::BlockReader;
use decoder::{BlockDecoder, TableLayout};
use inference::{InferredSchema, SchemaInference};
pub(super) use input::Compression;
use input::TextCodec;
use record::KeyIndex;
use syntax::{Preamble, Syntax, TextFormat};

/// The blocks for each thread in a group. Inference parses one group while it reads the next.
const BLOCKS_PER_THREAD: usize = 2;

/// Text that can be read repeatedly.
enum StoredText {
    File { file: Arc<InputFile>, codec: TextCodec },
    Memory(bytes::Bytes),
}

enum TextSource {
    Stored { text: StoredText, skip_rows: usize, header_bytes: usize },
    Stream(Mutex<Option<BlockReader>>),
}

struct TextReader {
    source: TextSource,
    layout: Arc<TableLayout>,
}

/// Opens a file, and infers its schema from every cell.
///
/// # Errors
///
/// If the file cannot be read, a line is not a row, or the text is ambiguous.
pub(super) fn open(
    file: Arc<InputFile>,
    compression: Compression,
    options: &ReadOptions,
) -> Result<Opened, FileError> {
    let codec = TextCodec::new(compression, options.encoding);
    let text = || StoredText::File { file: file.clone(), codec };
    let skip_rows = options.skip_rows.unwrap_or(0);
    let start = |options: &ReadOptions| {
        let mut blocks = text().open(skip_rows)?;
        detect_format(&mut blocks, options).map(|format| (format, blocks))
    };
    let (preamble, blocks) = match start(options)? {
        (TextFormat::Rows(preamble), blocks) => (preamble, blocks),
        (TextFormat::Phylip, blocks) => return open_phylip(blocks),
    };
    let may_be_unquoted = options.quote.is_none()
        && preamble
            .syntax
            .punctuation()
            .is_some_and(|punctuation| punctuation.is_quoting_optional());
    match open_stored(text(), blocks, preamble, options) {
        // A misplaced quote anywhere shows that the writer did not quote.
        Err(error @ FileError::Text { option: TextOption::Quote, .. }) if may_be_unquoted => {
            let options = ReadOptions { quote: Some(Quote::NONE), ..options.clone() };
            match start(&options)? {
                (TextFormat::Rows(preamble), blocks) => {
                    open_stored(text(), blocks, preamble, &options).or(Err(error))
                }
                (TextFormat::Phylip, _) => Err(error),
            }
        }
        result => result,
    }
}

/// Opens a pipe whose rows are decoded as they arrive. Later rows are unknown, so every passthrough
/// column is text.
///
/// # Errors
///
/// If the pipe cannot be read, or its first lines are ambiguous.
pub(super) fn open_stream(input: Input, options: &ReadOptions) -> Result<Opened, FileError> {
    let mut blocks =
        BlockReader::new(input, TextCodec::new(Compression::None, options.encoding), true)?;
    blocks.skip_lines(options.skip_rows.unwrap_or(0))?;
    let TextFormat::Rows(preamble) = detect_format(&mut blocks, options)? else {
        return open_phylip(blocks);
    };
    let Preamble { syntax, header_bytes, decimal, notes, .. } = preamble;
    blocks.start(header_bytes, syntax.punctuation())?;
    let mut keys = KeyIndex::default();
    if syntax.dialect().is_none() {
        // Only the first row names the columns, so that they do not depend on timing.
        let head = blocks.peek(|_| true)?;
        if let Some(line) = record::split_lines(head.to_str()?, blocks.terminator()).next() {
            syntax.visit_records(
                line.text,
                head.first_line + line.index as u64,
                &mut keys,
                |_| Ok(()),
            )?;
        }
    }
    keys.freeze();
    let columns = syntax.get_names(&keys).iter().map(|name| SourceColumn {
        text: Some(false),
        ..SourceColumn::new(Field::new(name, DataType::Utf8, true))
    });
    let schema = FileSchema { columns: columns.collect(), notes, ..FileSchema::default() };
    let number_format = match (options.decimal, syntax.punctuation()) {
        (Some(decimal), _) => NumberFormat::Grouped(decimal),
        (None, Some(punctuation)) if punctuation.delimiter == b';' => NumberFormat::AnySeparator,
        (None, _) => NumberFormat::Plain(decimal),
    };
    let layout = TableLayout {
        syntax,
        keys,
        number_format,
        end_line: u64::MAX,
        invalid_vectors: HashMap::new(),
    };
    let source = TextSource::Stream(Mutex::new(Some(blocks)));
    Ok((Box::new(TextReader { source, layout: layout.into() }), schema))
}

fn detect_format(blocks: &mut BlockReader, options: &ReadOptions) -> Result<TextFormat, FileError> {
    let terminator = blocks.terminator();
    let head = blocks.peek(|head| TextFormat::is_detectable(head, terminator, options))?;
    TextFormat::detect(&head, terminator, options)
}

fn open_phylip(blocks: BlockReader) -> Result<Opened, FileError> {
    let terminator = blocks.terminator();
    let block = blocks.read_to_end()?;
    let table = phylip::convert_matrix(block.to_str()?, terminator, block.first_line)?;
    let text = StoredText::Memory(table.text.into());
    let blocks = text.open(0)?;
    open_stored(
        text,
        blocks,
        Preamble::new(Syntax::Delimited(table.dialect), 0),
        &ReadOptions::default(),
    )
}

/// `blocks` is at the start of the preamble in `text`.
fn open_stored(
    text: StoredText,
    mut blocks: BlockReader,
    preamble: Preamble,
    options: &ReadOptions,
) -> Result<Opened, FileError> {
    let Preamble { syntax, header_bytes, declared_row_count, mut notes, .. } = preamble;
    blocks.start(header_bytes, syntax.punctuation())?;
    let mut inference = SchemaInference::default();
    let group_len = BLOCKS_PER_THREAD * rayon::current_num_threads();
    let mut read_group = || blocks.by_ref().take(group_len).collect::<Vec<_>>();
    let mut group = read_group();
    while !group.is_empty() {
        let infer = |block: Result<_, _>| SchemaInference::from_block(&block?, &syntax);
        let results: Vec<_>;
        (group, results) =
            rayon::join(&mut read_group, || group.into_par_iter().map(infer).collect());
        results.into_iter().try_for_each(|result| inference.merge(result?))?;
    }
    let InferredSchema { mut schema, mut keys, decimal, end_line, invalid_vectors } =
        inference.finish(&syntax, options.decimal)?;
    keys.freeze();
    // `head` is the usual way to take the most frequent words, and leaves the count line as it was.
    if let (Some(declared), Some(actual)) = (declared_row_count, schema.row_count)
        && declared != actual
    {
        notes.push(format!("the first line declares {declared} rows, but {actual} follow"));
    }
    schema.notes.splice(..0, notes);
    let number_format = options.decimal.map_or(NumberFormat::Plain(decimal), NumberFormat::Grouped);
    let layout = TableLayout { syntax, keys, number_format, end_line, invalid_vectors };
    let source =
        TextSource::Stored { text, skip_rows: options.skip_rows.unwrap_or(0), header_bytes };
    Ok((Box::new(TextReader { source, layout: layout.into() }), schema))
}

impl StoredText {
    fn open(&self, skip_rows: usize) -> Result<BlockReader, FileError> {
        let (input, codec): (Input, _) = match self {
            Self::File { file, codec } => (Box::new(file.open()?), *codec),
            Self::Memory(text) => {
                (Box::new(Cursor::new(text.clone())), TextCodec::new(Compression::None, None))
            }
        };
        let mut blocks = BlockReader::new(input, codec, false)?;
        blocks.skip_lines(skip_rows)?;
        Ok(blocks)
    }
}

impl FormatReader for TextReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let blocks = match &self.source {
            TextSource::Stream(blocks) => take_once(blocks)?,
            TextSource::Stored { text, skip_rows, header_bytes } => {
                let mut blocks = text.open(*skip_rows)?;
                blocks.start(*header_bytes, self.layout.syntax.punctuation())?;
                blocks
            }
        };
        let decoder = Arc::new(BlockDecoder::new(self.layout.clone(), projection.clone())?);
        Ok(Box::new(blocks.map(move |block| {
            let (block, decoder) = (block?, decoder.clone());
            Ok(Box::new(std::iter::once_with(move || decoder.decode(&block))) as Fragment)
        })))
    }

    fn format(&self) -> Option<Format> {
        match &self.layout.syntax {
            Syntax::JsonLines { .. } => None,
            Syntax::Delimited(dialect) if dialect.punctuation.delimiter == b'\t' => {
                Some(Format::Tsv)
            }
            _ => Some(Format::Csv),
        }
    }

    fn is_streaming(&self) -> bool {
        matches!(self.source, TextSource::Stream(_))
    }
}
