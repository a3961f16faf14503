//! Enforces, for every format, that a file delivers the rows that it declares, and that their
//! passthrough values survive the cast to the column's type over all files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use super::reader::{ColumnProjection, DecodedBatch, FormatReader, Fragment, Stream};
use crate::error::FileError;
use crate::format::Format;
use crate::schema::widening::find_inexact_value;

pub(crate) struct CheckedReader {
    pub reader: Box<dyn FormatReader>,
    /// `None` for a stream, which declares no count.
    pub declared_row_count: Option<u64>,
}

impl FormatReader for CheckedReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let counter = Arc::new(RowCounter {
            declared_row_count: self.declared_row_count,
            row_count: AtomicU64::new(0),
            open_stream_count: AtomicUsize::new(0),
        });
        let fragments = counter.track(self.reader.split_fragments(projection)?);
        let projection = projection.clone();
        Ok(Box::new(fragments.map(move |fragment| {
            let (batches, counter) = (counter.track(fragment?), counter.clone());
            let projection = projection.clone();
            Ok(Box::new(batches.map(move |batch| {
                let batch = batch?;
                counter.add_rows(batch.row_count)?;
                check_passthrough(&batch, &projection)?;
                Ok(batch)
            })) as Fragment)
        })))
    }

    fn format(&self) -> Option<Format> {
        self.reader.format()
    }

    fn is_streaming(&self) -> bool {
        self.reader.is_streaming()
    }
}

/// Counts the rows of one scan. Fragments end in any order, so the last to end checks the total.
struct RowCounter {
    declared_row_count: Option<u64>,
    row_count: AtomicU64,
    open_stream_count: AtomicUsize,
}

impl RowCounter {
    fn track<T: Send + 'static>(self: &Arc<Self>, stream: Stream<T>) -> Stream<T> {
        self.open_stream_count.fetch_add(1, SeqCst);
        let counter = self.clone();
        let close = std::iter::once_with(move || counter.close_stream().err().map(Err));
        Box::new(stream.chain(close.flatten()))
    }

    /// Excess rows fail at once, since callers size their buffers by the declared count.
    fn add_rows(&self, row_count: usize) -> Result<(), FileError> {
        let total = self.row_count.fetch_add(row_count as u64, SeqCst) + row_count as u64;
        match self.declared_row_count {
            Some(declared) if total > declared => {
                Err(FileError::damaged(format_args!("it declares {declared} rows, but has more")))
            }
            _ => Ok(()),
        }
    }

    fn close_stream(&self) -> Result<(), FileError> {
        let is_last = self.open_stream_count.fetch_sub(1, SeqCst) == 1;
        let total = self.row_count.load(SeqCst);
        match self.declared_row_count {
            Some(declared) if is_last && total != declared => Err(FileError::damaged(
                format_args!("it declares {declared} rows, but has {total}"),
            )),
            _ => Ok(()),
        }
    }
}

fn check_passthrough(batch: &DecodedBatch, projection: &ColumnProjection) -> Result<(), FileError> {
    for (array, field) in batch.passthrough.iter().zip(&projection.passthrough) {
        if let Some(value) = find_inexact_value(array, field.data_type()) {
            return Err(FileError::Content(format!(
                "column `{}` has floating-point numbers in another file, and float64 cannot hold \
                 {value} exactly; give the column one type in all files",
                field.name()
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow_array::{ArrayRef, Int32Array, RecordBatch};
    use arrow_schema::Fields;

    use super::*;
    use crate::read::memory::open_batches;

    #[test]
    fn a_scan_fails_unless_it_delivers_the_declared_row_count() {
        let column: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
        let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
        let projection = Arc::new(ColumnProjection {
            features: batch.schema().fields().clone(),
            feature_count: 1,
            passthrough: Fields::empty(),
            ..ColumnProjection::default()
        });
        for declared in 4..9 {
            let (reader, _) = open_batches(&batch.schema(), vec![batch.clone(); 3]);
            let reader = CheckedReader { reader, declared_row_count: Some(declared) };
            let fragments: Vec<_> = reader.split_fragments(&projection).unwrap().collect();
            let mut batches = fragments.into_iter().rev().flat_map(Result::unwrap);
            assert_eq!(batches.all(|batch| batch.is_ok()), declared == 6, "{declared}");
        }
    }
}
