//! Where the entries of sparse rows are stored.

use std::ops::Range;

use crate::error::{Error, Result};

/// Row `i` has the entries at `starts[i]..ends[i]` of `columns` and of an array of values. Unlike
/// in CSR, rows need not be adjacent, so that a sampler can replace one.
#[derive(Clone, Copy, Debug)]
pub struct SparseLayout<'a> {
    pub starts: &'a [usize],
    pub ends: &'a [usize],
    /// Strictly ascending within each row.
    pub columns: &'a [u32],
}

impl<'a> SparseLayout<'a> {
    /// Validates the CSR arrays `offsets` and `columns`.
    pub fn from_csr(offsets: &'a [usize], columns: &'a [u32], width: usize) -> Result<Self> {
        if !offsets.is_sorted() || offsets.last().is_none_or(|&end| end > columns.len()) {
            let count = columns.len();
            let reason = format!("the row offsets must ascend, and end within the {count} entries");
            return Err(Error::SparseLayout { reason });
        }
        let layout = Self { starts: &offsets[..offsets.len() - 1], ends: &offsets[1..], columns };
        let invalid_row = (0..layout.starts.len()).find(|&row| {
            let columns = &columns[layout.get_range(row)];
            !columns.is_sorted_by(|a, b| a < b)
                || columns.last().is_some_and(|&last| last as usize >= width)
        });
        invalid_row.map_or(Ok(layout), |row| {
            let reason = format!("the columns of row {row} must strictly ascend, below {width}");
            Err(Error::SparseLayout { reason })
        })
    }

    pub fn get_range(self, row: usize) -> Range<usize> {
        self.starts[row]..self.ends[row]
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        Self { starts: &self.starts[rows.clone()], ends: &self.ends[rows], ..self }
    }

    /// The index of the entry at `row` and `column`, if one is stored.
    pub fn find_entry(self, row: usize, column: usize) -> Option<usize> {
        let offset = self.columns[self.get_range(row)].binary_search(&(column as u32)).ok()?;
        Some(self.starts[row] + offset)
    }
}

/// An owned [`SparseLayout`].
#[derive(Clone, Default)]
pub struct OwnedLayout {
    starts: Vec<usize>,
    ends: Vec<usize>,
    columns: Vec<u32>,
    /// The entries of rows that have been replaced.
    dead_count: usize,
}

impl OwnedLayout {
    pub fn as_layout(&self) -> SparseLayout<'_> {
        SparseLayout { starts: &self.starts, ends: &self.ends, columns: &self.columns }
    }

    /// Replaces or appends the row at `row_index`. Returns the index of its first entry.
    pub fn write_row(&mut self, row_index: usize, columns: &[u32]) -> usize {
        let start = self.columns.len();
        self.columns.extend_from_slice(columns);
        if row_index == self.starts.len() {
            self.starts.push(start);
            self.ends.push(start);
        }
        self.dead_count += self.ends[row_index] - self.starts[row_index];
        (self.starts[row_index], self.ends[row_index]) = (start, self.columns.len());
        start
    }

    /// Whether dead entries are over a quarter of all. Each compaction then copies at most three
    /// entries for each that was replaced.
    pub fn needs_compaction(&self) -> bool {
        4 * self.dead_count > self.columns.len() + self.starts.len()
    }

    pub fn memory_bytes(&self) -> usize {
        2 * size_of_val(&self.starts[..]) + size_of_val(&self.columns[..])
    }
}
