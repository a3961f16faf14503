//! Encodes record batches as one file.

use std::io::{BufWriter, IntoInnerError, Write};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::SchemaRef;

use super::parquet::ParquetEncoder;
use super::pending::Pending;
use super::retype::{cast_batch, remove_dictionaries};
use super::target::Target;
use super::text::TextEncoder;
use crate::error::{Error, FileError, Result};
use crate::format::Format;

/// Writes record batches in any [`Format`]. If dropped before [`Writer::finish`], it leaves no file.
pub struct Writer {
    path: PathBuf,
    encoder: Encoder,
    row_count: u64,
}

enum Encoder {
    Parquet(Box<ParquetEncoder>),
    Text(TextEncoder),
    Arrow(Box<FileWriter<BufWriter<Pending>>>),
    ArrowStream(Box<StreamWriter<BufWriter<Pending>>>),
}

impl Writer {
    /// Starts a file or standard output. Formulas in a CSV or TSV file are escaped.
    ///
    /// # Errors
    ///
    /// As [`Pending::create`], or if `target` names no format, or the format cannot store `schema`.
    pub fn create(target: &Target, schema: SchemaRef) -> Result<Self> {
        let format = target.select_format(None)?;
        Self::new(Pending::create(&target.path)?, format, schema, true)
    }

    pub(crate) fn new(
        file: Pending,
        format: Format,
        schema: SchemaRef,
        escape_formulas: bool,
    ) -> Result<Self> {
        let path = file.path().to_owned();
        let encoder =
            Encoder::new(file, format, schema, escape_formulas).map_err(add_context(&path))?;
        Ok(Self { path, encoder, row_count: 0 })
    }

    /// Appends `batches`, encoding them in parallel. The bytes do not depend on how the batches
    /// are divided among calls.
    ///
    /// # Errors
    ///
    /// If a value cannot be encoded, or the write fails.
    pub fn write(&mut self, batches: &[RecordBatch]) -> Result<()> {
        self.encoder.write(batches).map_err(add_context(&self.path))?;
        self.row_count += batches.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
        Ok(())
    }

    /// Completes the file and commits it.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or renamed.
    pub fn finish(self) -> Result<()> {
        let row_count = self.row_count;
        self.stage(row_count)?.commit()
    }

    /// Completes the file without committing it. Every output of a job ends here, so this is where
    /// the rows written must equal `input_row_count`.
    pub(crate) fn stage(self, input_row_count: u64) -> Result<Pending> {
        let Self { path, encoder, row_count } = self;
        if row_count != input_row_count {
            let reason =
                format!("{row_count} rows were written, but the input has {input_row_count}");
            return Err(Error::File { path, reason });
        }
        encoder.finish().map_err(add_context(&path))
    }

    /// The number of rows so far.
    pub(crate) fn row_count(&self) -> u64 {
        self.row_count
    }

    /// The number of cells and column names escaped as formulas so far.
    pub(crate) fn escaped_count(&self) -> u64 {
        match &self.encoder {
            Encoder::Text(encoder) => encoder.escaped_count,
            _ => 0,
        }
    }
}

impl Encoder {
    fn new(
        file: Pending,
        format: Format,
        schema: SchemaRef,
        escape_formulas: bool,
    ) -> Result<Self, FileError> {
        Ok(match format {
            Format::Parquet => Self::Parquet(ParquetEncoder::new(file, schema)?.into()),
            Format::Csv => Self::Text(TextEncoder::new(file, &schema, b',', escape_formulas)?),
            Format::Tsv => Self::Text(TextEncoder::new(file, &schema, b'\t', escape_formulas)?),
            Format::Arrow => Self::Arrow(
                FileWriter::try_new_buffered(file, &remove_dictionaries(&schema))?.into(),
            ),
            Format::ArrowStream => {
                Self::ArrowStream(StreamWriter::try_new_buffered(file, &schema)?.into())
            }
        })
    }

    fn write(&mut self, batches: &[RecordBatch]) -> Result<(), FileError> {
        match self {
            Self::Parquet(encoder) => encoder.write(batches),
            Self::Text(encoder) => encoder.write(batches),
            Self::Arrow(writer) => batches.iter().try_for_each(|batch| {
                let batch = cast_batch(batch, writer.schema())?;
                Ok(writer.write(&batch)?)
            }),
            Self::ArrowStream(writer) => {
                batches.iter().try_for_each(|batch| writer.write(batch))?;
                Ok(writer.get_mut().flush()?)
            }
        }
    }

    fn finish(self) -> Result<Pending, FileError> {
        let buffered = match self {
            Self::Parquet(encoder) => return encoder.finish(),
            Self::Text(encoder) => return Ok(encoder.file),
            Self::Arrow(writer) => writer.into_inner()?,
            Self::ArrowStream(writer) => writer.into_inner()?,
        };
        Ok(buffered.into_inner().map_err(IntoInnerError::into_error)?)
    }
}

/// For `map_err`: names the output at `path`. An encoder's error does not mean a damaged file.
fn add_context(path: &Path) -> impl Fn(FileError) -> Error {
    move |error| match error {
        FileError::Damaged(cause) => {
            Error::File { path: path.into(), reason: format!("cannot be written: {cause}") }
        }
        other => other.add_context(path, 0),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int32Array};

    use super::*;

    #[test]
    fn stage_rejects_a_row_count_that_differs_from_the_input() {
        let directory = tempfile::tempdir().unwrap();
        let column: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
        let batch = RecordBatch::try_from_iter([("id", column)]).unwrap();
        let mut writer =
            Writer::create(&Target::new(directory.path().join("out.csv")), batch.schema()).unwrap();
        writer.write(&[batch]).unwrap();
        let message = writer.stage(3).err().unwrap().to_string();
        assert!(message.ends_with("2 rows were written, but the input has 3"), "{message}");
        assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    }
}
