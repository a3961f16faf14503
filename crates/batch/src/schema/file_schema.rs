//! The columns of one file.

use std::collections::HashSet;

use arrow_schema::Schema;

use super::column::SourceColumn;
use super::pandas::annotate_columns;
use super::range_index::RangeIndex;

/// The columns and size of a file.
#[derive(Clone, Default)]
pub(crate) struct FileSchema {
    pub columns: Vec<SourceColumn>,
    pub row_count: Option<u64>,
    /// The bytes that a reader buffers, whichever columns are read.
    pub batch_bytes: u64,
    pub notes: Vec<String>,
    /// The last of `columns`, if the reader has to generate any.
    pub range_index: Option<RangeIndex>,
    /// Those of `columns` that were added to a Delta table after the file was written.
    pub unstored_names: Vec<String>,
    /// A hash of the names and types that a Delta table gives the stored columns.
    pub mapping_hash: u64,
}

impl FileSchema {
    pub fn new(schema: &Schema, row_count: Option<u64>) -> Self {
        let mut columns: Vec<_> =
            schema.fields().iter().map(|field| SourceColumn::new(field.as_ref().clone())).collect();
        annotate_columns(&mut columns, schema);
        let range_index = RangeIndex::from_schema(schema, row_count);
        columns.extend(range_index.iter().flat_map(RangeIndex::to_columns));
        Self { columns, row_count, range_index, ..Self::default() }
    }

    /// Text that is equal for two files exactly if they merge into the same columns.
    pub fn describe(&self) -> String {
        let columns = self.columns.iter().map(|column| SourceColumn {
            reader_bytes: 0,
            mean_entry_count: None,
            ..column.clone()
        });
        format!("{:?} {:?} {}", columns.collect::<Vec<_>>(), self.unstored_names, self.mapping_hash)
    }

    /// The names of the columns whose values the file's reader gives.
    pub fn list_stored_names(&self) -> HashSet<String> {
        let columns = self.columns.iter().filter(|column| !column.is_partition);
        let mut names: HashSet<String> = columns.map(|column| column.name().into()).collect();
        for name in &self.unstored_names {
            names.remove(name);
        }
        names
    }
}
