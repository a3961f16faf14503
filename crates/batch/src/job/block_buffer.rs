//! Joins the features of consecutive chunks, which the engine takes as one matrix.

use isofold_engine::{Result, RowBuffer, Rows, Values};
use rayon::prelude::*;

use crate::scan::chunk::Chunk;

/// Keeps its allocation from one block to the next.
pub(super) struct BlockBuffer {
    feature_count: usize,
    singles: Vec<f32>,
    doubles: Vec<f64>,
    /// For rows that are sparse, or of both precisions.
    general: RowBuffer,
}

impl BlockBuffer {
    pub fn new(feature_count: usize) -> Self {
        let general = RowBuffer::new(feature_count);
        Self { feature_count, singles: Vec::new(), doubles: Vec::new(), general }
    }

    pub fn join_rows(&mut self, block: &[Chunk]) -> Result<Rows<'_>> {
        let parts = || block.iter().map(|chunk| chunk.features.rows());
        let (mut singles, mut doubles) = (Vec::new(), Vec::new());
        for rows in parts().filter(|rows| !rows.is_sparse() && rows.width() == self.feature_count) {
            match rows.values() {
                Values::F32(values) => singles.push(values),
                Values::F64(values) => doubles.push(values),
            }
        }
        if singles.len() == block.len() {
            Rows::new(concat_in_parallel(&singles, &mut self.singles), self.feature_count)
        } else if doubles.len() == block.len() {
            Rows::new(concat_in_parallel(&doubles, &mut self.doubles), self.feature_count)
        } else {
            self.general.clear();
            parts().try_for_each(|rows| self.general.push(rows))?;
            Ok(self.general.rows())
        }
    }
}

fn concat_in_parallel<'a, T>(parts: &[&[T]], buffer: &'a mut Vec<T>) -> &'a [T]
where
    T: Copy + Default + Send + Sync,
{
    let total_len = parts.iter().map(|part| part.len()).sum();
    if buffer.len() < total_len {
        // A new allocation is zeroed by the kernel, on the threads that first write to it.
        drop(std::mem::take(buffer));
        *buffer = vec![T::default(); total_len];
    }
    let mut rest = &mut buffer[..];
    let targets: Vec<_> =
        parts.iter().filter_map(|part| rest.split_off_mut(..part.len())).collect();
    targets.into_par_iter().zip(parts).for_each(|(target, part)| target.copy_from_slice(part));
    &buffer[..total_len]
}
