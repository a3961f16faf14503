//! Error messages, the options that would help, and exit statuses.

use std::io::{self, Write};
use std::process::ExitCode;

use isofold_batch::{CellError, Error, ErrorKind, TextOption};
use isofold_engine::{Error as EngineError, Feature};

use crate::read_args;

/// The exit status of an I/O failure.
pub const IO_EXIT_CODE: u8 = 3;

/// Prints an error, and returns its exit status.
pub fn report_error(error: &Error) -> ExitCode {
    if error.is_closed_pipe() {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "error: {}", format_message(error));
    ExitCode::from(match error.kind() {
        ErrorKind::Data => 1,
        ErrorKind::Usage => 2,
        ErrorKind::Io => IO_EXIT_CODE,
    })
}

/// The error, followed by the options that would help.
pub fn format_message(error: &Error) -> String {
    let flag =
        if matches!(error, Error::Engine(EngineError::InvalidParam { .. })) { "--" } else { "" };
    let hint = get_hint(error).map(|hint| format!("\n hint: {hint}")).unwrap_or_default();
    format!("{flag}{error}{hint}")
}

fn get_hint(error: &Error) -> Option<String> {
    Some(match error {
        Error::Cell { cause: CellError::Missing, .. } => {
            "--missing impute estimates such cells from similar rows, and --missing skip gives their rows null coordinates".into()
        }
        Error::Engine(EngineError::EmptyFeature { .. }) => "omit the column with --exclude".into(),
        Error::Cell { cause: CellError::Infinite | CellError::Zero | CellError::Constant, .. } => {
            "--missing skip gives such rows null coordinates".into()
        }
        Error::Cell { cause: CellError::Text(_) | CellError::Time(_), column, .. } => {
            format!("correct or blank the cell, or fit without the column: --exclude {}", quote_for_shell(column))
        }
        Error::Text { option, .. } => read_args::get_hint(*option).into(),
        Error::InapplicableOption { option, .. } => format!("remove --{}", option.to_string().replace('_', "-")),
        Error::Cell { cause: CellError::Separator(_), .. } => read_args::get_hint(TextOption::Decimal).into(),
        Error::Cell { cause: CellError::Inexact(_), .. } => "write CSV, or leave the column out with --keep".into(),
        Error::Cell { cause: CellError::Elided, column, .. } => format!(
            "save the vectors as lists, with .tolist(), or fit without the column: --exclude {}",
            quote_for_shell(column)
        ),
        Error::Cell { cause: CellError::Unknown, .. } => "--method mds takes a blank cell for an unknown distance".into(),
        Error::SampleRate { .. } => "end the column's name with its unit (_s, _ms, _us or _ns), or give --sample-rate".into(),
        Error::TooFewWindows { .. } => "try a smaller --window; each file, and each run of equal --group-by values, has windows of its own".into(),
        Error::Drift { .. } => "correct the input or fit again; without --max-drift, --anomaly shows the rows".into(),
        Error::Range { .. } => "fit with --standardize, or in other units".into(),
        Error::Mismatch { .. } => "select other columns with --features and --keep".into(),
        Error::NoFeatures { .. } => "name the features with --features; `isofold inspect` lists the columns".into(),
        Error::NoFeature { name, .. } if *name == Feature::unnamed(1)[0].name => {
            "a model fitted to a plain array reads one vector column of that name; fit it to a table to use named columns".into()
        }
        Error::DistanceMatrix { .. } => "give --metric precomputed, or --features '*' to use the columns as features".into(),
        Error::Cell { cause: CellError::Length { .. }, column, .. } => {
            format!("give every vector one length, or fit without the column: --exclude {}", quote_for_shell(column))
        }
        Error::SeveralVectors { .. } => "choose one with --features".into(),
        Error::Dominant { columns, .. } => format!(
            "give every column equal weight with --standardize, omit the dominant ones with --exclude {}, \
             or name the columns to use unscaled with --features",
            columns.iter().map(|name| quote_for_shell(name)).collect::<Vec<_>>().join(",")
        ),
        Error::DuplicateFeature { .. } => "choose the passthrough columns with --keep".into(),
        Error::DuplicateColumn { .. } => "rename the new columns with --prefix, or choose the passthrough columns with --keep".into(),
        Error::DuplicateRows { .. } => "--prune deletes those files, and --no-prune keeps them".into(),
        Error::Extension { .. } => {
            "end the name with .parquet, .csv, .tsv or .arrow, or with / for a directory, or give --format".into()
        }
        Error::Engine(EngineError::Memory { required_bytes, suggestion, .. }) => {
            let alternative = suggestion.map(|(name, value)| format!(", or --{name} {value}"));
            format!("try --memory {}MiB{}", required_bytes.div_ceil(1 << 20), alternative.unwrap_or_default())
        }
        _ => return None,
    })
}

fn quote_for_shell(name: &str) -> String {
    let is_plain =
        name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character));
    if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}

/// A decoder that panics on a damaged file is reported as an error, and needs no second message.
pub fn hide_decoder_panics() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !isofold_batch::is_decoding() {
            default_hook(panic);
        }
    }));
}
