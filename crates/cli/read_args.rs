//! Options that say how inputs are parsed.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use isofold_batch::{
    DecimalSeparator, Delimiter, Quote, ReadOptions, Result, Source, TextEncoding, TextOption,
    TransformConfig,
};

use crate::console::Console;

/// Keeps a directory of many files from flooding the terminal.
const MAX_NOTES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct ReadArgs {
    /// Whether text files have a header row [default: inferred]
    #[arg(long, value_name = "yes|no", hide_possible_values = true, help_heading = "Text input")]
    #[arg(value_parser = PossibleValuesParser::new(["yes", "no"]).map(|word| word == "yes"))]
    header: Option<bool>,
    /// The character between cells, or tab or space [default: inferred]
    #[arg(long, value_name = "CHAR", help_heading = "Text input")]
    delimiter: Option<Delimiter>,
    /// The character around quoted cells [default: ", unless the file does not quote]
    #[arg(long, value_name = "CHAR|none", help_heading = "Text input")]
    quote: Option<Quote>,
    /// The decimal separator; numbers may then have thousands separators [default: inferred]
    #[arg(long, value_name = ".|,", help_heading = "Text input")]
    decimal: Option<DecimalSeparator>,
    /// The number of lines above the header [default: inferred]
    #[arg(long, value_name = "N", help_heading = "Text input")]
    skip_rows: Option<usize>,
    /// The encoding, such as windows-1252 or shift_jis [default: UTF-8, or by byte-order mark]
    #[arg(long, value_name = "NAME", help_heading = "Text input")]
    encoding: Option<TextEncoding>,
}

impl ReadArgs {
    pub fn to_options(&self) -> ReadOptions {
        let Self { header, delimiter, quote, decimal, skip_rows, encoding } = *self;
        ReadOptions {
            header,
            streaming: false,
            memory_map: false,
            delimiter,
            quote,
            decimal,
            skip_rows,
            encoding,
        }
    }

    /// Opens `inputs`, and prints the notes about them.
    ///
    /// # Errors
    ///
    /// As [`Source::open_with`].
    /// With `transform`, the inputs allow one pass, in which a pipe's rows are handled as they arrive.
    pub fn open(
        &self,
        inputs: &[PathBuf],
        transform: Option<TransformConfig>,
        console: &Console,
    ) -> Result<Source> {
        console.begin_task("opening", None);
        let options =
            ReadOptions { streaming: transform.is_some(), memory_map: true, ..self.to_options() };
        let source = match transform {
            Some(config) => Source::open_for_transform(inputs, options, config)?,
            None => Source::open_with(inputs, options)?,
        };
        source.notes().iter().take(MAX_NOTES_SHOWN).for_each(|note| console.log("note", note));
        if source.notes().len() > MAX_NOTES_SHOWN {
            console.log("note", "there are more such notes; `isofold inspect` lists them");
        }
        Ok(source)
    }
}

/// Says how to use `option` against an error that it may cure.
pub fn get_hint(option: TextOption) -> &'static str {
    match option {
        TextOption::Header => "give --header yes or --header no",
        TextOption::Delimiter => {
            "correct the line; if the table was inferred wrongly, give --delimiter or --skip-rows"
        }
        TextOption::Quote => {
            "--quote none reads quotes as ordinary characters; --quote '\"' lets any cell span lines"
        }
        TextOption::Decimal => {
            "name the decimal separator with --decimal . or --decimal , and the other may separate thousands"
        }
        TextOption::SkipRows => {
            "delete the line, or skip it and the lines above it with --skip-rows N"
        }
        TextOption::Encoding => {
            "name the file's encoding, such as --encoding windows-1252 or --encoding utf-16le, or save it as UTF-8"
        }
    }
}
