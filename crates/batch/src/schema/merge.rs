//! Matches the columns of many files by name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use arrow_schema::DataType;

use super::column::SourceColumn;
use super::file_schema::FileSchema;
use super::widening::find_common_type;
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct SchemaMerger {
    columns: Vec<MergedColumn>,
    indices_by_name: HashMap<String, usize>,
    first_path: Option<PathBuf>,
}

struct MergedColumn {
    column: SourceColumn,
    /// The first file that has the column.
    origin: PathBuf,
    /// Names a file that lacks the column.
    absence: Option<String>,
}

impl SchemaMerger {
    /// Merges the columns of the file at `path`. Fails if two of them have one name.
    pub fn add_file(&mut self, path: &Path, schema: &FileSchema) -> Result<()> {
        if schema.columns.is_empty() {
            return Ok(());
        }
        let describe_absence = |present: &Path, absent: &Path| {
            format!("is in {} but not in {}", present.display(), absent.display())
        };
        let mut is_present = vec![false; self.columns.len() + schema.columns.len()];
        for column in &schema.columns {
            let index = match self.indices_by_name.get(column.name()) {
                Some(&index) => index,
                None => {
                    let absence =
                        self.first_path.as_ref().map(|first| describe_absence(path, first));
                    self.indices_by_name.insert(column.name().into(), self.columns.len());
                    let column = SourceColumn { conflict: None, ..column.clone() };
                    self.columns.push(MergedColumn { column, origin: path.into(), absence });
                    self.columns.len() - 1
                }
            };
            if std::mem::replace(&mut is_present[index], true) {
                let reason = format!("two columns are called `{}`", column.name());
                return Err(Error::File { path: path.into(), reason });
            }
            self.columns[index].merge(column, path);
        }
        for (merged, is_present) in self.columns.iter_mut().zip(is_present) {
            if !is_present {
                merged.absence.get_or_insert_with(|| describe_absence(&merged.origin, path));
            }
        }
        self.first_path.get_or_insert_with(|| path.into());
        Ok(())
    }

    /// Returns the columns in order of first appearance.
    pub fn finish(self) -> Vec<SourceColumn> {
        let columns = self.columns.into_iter().map(MergedColumn::finish);
        columns.filter(|column| !column.is_default_index).collect()
    }
}

impl MergedColumn {
    fn finish(self) -> SourceColumn {
        let mut column = self.column;
        if column.conflict.is_none() && self.absence.is_some() {
            (column.conflict, column.is_optional) = (self.absence, true);
            column.field.set_nullable(true);
            // pandas could not restore a type such as `int64` with nulls.
            column.pandas = None;
        }
        // Each file's numbers may fit `Float64` while all of them together do not.
        let needs_text = column.text_summary.is_some_and(|summary| !summary.fits_f64());
        if needs_text && *column.field.data_type() == DataType::Float64 {
            column.field.set_data_type(DataType::Utf8);
        }
        column
    }

    fn merge(&mut self, other: &SourceColumn, path: &Path) {
        let column = &mut self.column;
        let (merged_type, other_type) = (column.field.data_type(), other.field.data_type());
        // Any cell of a text file can be read as text.
        let text_type = (column.text.is_some() && other.text.is_some()).then_some(DataType::Utf8);
        // A file that has only markers such as `NA` takes the type of the other text files.
        let common_type = match column.text_summary.zip(other.text_summary) {
            Some((first, second)) if first.is_all_missing != second.is_all_missing => {
                Some(if first.is_all_missing { other_type } else { merged_type }.clone())
            }
            _ => find_common_type(merged_type, other_type).or(text_type),
        };
        match common_type {
            Some(common_type) => column.field.set_data_type(common_type),
            None => {
                let (origin, path) = (self.origin.display(), path.display());
                let conflict = format!("is {merged_type} in {origin} but {other_type} in {path}");
                column.conflict.get_or_insert(conflict);
            }
        }
        if column.is_partition != other.is_partition {
            let (origin, path) = (self.origin.display(), path.display());
            column
                .conflict
                .get_or_insert(format!("is a partition key in only one of {origin} and {path}"));
        }
        if let Some(conflict) = &other.conflict {
            column.conflict.get_or_insert_with(|| format!("in {} {conflict}", path.display()));
        }
        column.field.set_nullable(column.field.is_nullable() || other.field.is_nullable());
        column.has_wide_integers |= other.has_wide_integers;
        if other.field.dict_is_ordered() == Some(false) {
            column.field = column.field.clone().with_dict_is_ordered(false);
        }
        column.is_index |= other.is_index;
        column.is_default_index &= other.is_default_index;
        column.pandas.take_if(|description| Some(&*description) != other.pandas.as_ref());
        column.text = column.text.max(other.text);
        column.text_summary =
            column.text_summary.zip(other.text_summary).map(|(first, second)| first.merge(second));
        column.mean_entry_count = column.mean_entry_count.max(other.mean_entry_count);
        column.reader_bytes = column.reader_bytes.max(other.reader_bytes);
    }
}
