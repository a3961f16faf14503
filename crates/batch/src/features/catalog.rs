//! Looks up a source's columns, and the fields inside them, by name.

use std::collections::HashMap;

use arrow_schema::DataType;
use glob::Pattern;
use isofold_engine::{Encoding, Feature};

use super::content::{Content, has_strings};
use super::convert::find_vector_length;
use super::describe::join_names;
use super::encode::is_encodable;
use super::leaf::{Leaf, collect_leaves};
use super::sample::sample_column;
use super::strings::{find_string_vector_length, is_string};
use crate::error::{Error, Result};
use crate::schema::SourceColumn;
use crate::schema::types::{get_item_type, is_vector};
use crate::source::Source;

pub(crate) struct ColumnCatalog<'a> {
    pub source: &'a Source,
    pub leaves: Vec<Leaf>,
    indices_by_name: HashMap<String, usize>,
}

impl<'a> ColumnCatalog<'a> {
    pub fn new(source: &'a Source) -> Self {
        let mut leaves = Vec::new();
        for (column_index, column) in source.columns.iter().enumerate() {
            collect_leaves(&column.field, column_index, &mut leaves);
        }
        let indices_by_name = leaves.iter().map(|leaf| leaf.name.clone()).zip(0..).collect();
        Self { source, leaves, indices_by_name }
    }

    /// The top-level column that contains `leaf`.
    pub fn column(&self, leaf: &Leaf) -> &'a SourceColumn {
        &self.source.columns[leaf.column_index]
    }

    pub fn find_leaf(&self, name: &str) -> Option<&Leaf> {
        self.indices_by_name.get(name).map(|&index| &self.leaves[index])
    }

    /// Returns the indices of the leaves that `pattern`, a name or a glob, matches by their own
    /// names or those of their structs.
    ///
    /// # Errors
    ///
    /// [`Error::NoColumn`] if there are none.
    pub fn match_leaves(&self, pattern: &str) -> Result<Vec<usize>> {
        if let Some(&index) = self.indices_by_name.get(pattern) {
            return Ok(vec![index]);
        }
        let (glob, prefix) = (Pattern::new(pattern).ok(), format!("{pattern}."));
        let matches_glob = |name: &str| glob.as_ref().is_some_and(|glob| glob.matches(name));
        let is_match = |&index: &usize| {
            let leaf = &self.leaves[index];
            let is_member = !leaf.path.is_empty() && leaf.name.starts_with(&prefix);
            is_member || matches_glob(&leaf.name) || matches_glob(self.column(leaf).name())
        };
        let indices: Vec<_> = (0..self.leaves.len()).filter(is_match).collect();
        if indices.is_empty() {
            let (path, available) = (self.source.first_path(), self.list_names());
            return Err(Error::NoColumn { path, name: pattern.into(), available });
        }
        Ok(indices)
    }

    /// Lists the leaves for a message.
    pub fn list_names(&self) -> String {
        join_names(self.leaves.iter().map(|leaf| format!("`{}`", leaf.name)))
    }

    /// # Errors
    ///
    /// If `leaf` differs between files, or has a type that cannot be converted to floats.
    pub fn check_convertible(&self, leaf: &Leaf, encoding: &Encoding) -> Result<()> {
        let column = self.column(leaf);
        column.check()?;
        let is_convertible = match &leaf.data_type {
            data_type if !encoding.is_numeric() => is_encodable(data_type, encoding),
            DataType::Boolean | DataType::Null => true,
            DataType::Dictionary(_, value_type) if value_type.is_numeric() => true,
            other => other.is_numeric() || is_vector(other) || has_strings(other),
        };
        let description = match column.is_partition {
            true => "a partition key".into(),
            false if is_convertible || column.text.is_some() => return Ok(()),
            false => leaf.data_type.to_string(),
        };
        let role = match encoding {
            Encoding::Numeric => "a feature",
            Encoding::Categories(_) => "a category",
            Encoding::Date | Encoding::Timestamp { .. } => "a date or a timestamp",
        };
        let reason = format!("column `{}` is {description}, which cannot be {role}", leaf.name);
        Err(Error::File { path: self.source.first_path(), reason })
    }

    /// # Errors
    ///
    /// As [`Self::check_convertible`], or if the length of a vector cannot be determined.
    pub(super) fn build_feature(&self, leaf: &Leaf, content: Content) -> Result<Feature> {
        self.check_convertible(leaf, &Encoding::Numeric)?;
        let length = match &leaf.data_type {
            DataType::FixedSizeList(item, length) if item.data_type().is_numeric() => {
                Some(*length as usize)
            }
            data_type if content == Content::Vector || get_item_type(data_type).is_some() => {
                Some(self.read_vector_length(leaf)?)
            }
            _ => None,
        };
        Ok(Feature::new(&leaf.name, length))
    }

    /// Returns the length of the first vector that is present.
    fn read_vector_length(&self, leaf: &Leaf) -> Result<usize> {
        let length =
            sample_column(self.source, leaf, |array| match is_string(array.data_type()) {
                true => find_string_vector_length(array, &leaf.name),
                false => find_vector_length(array),
            })?;
        length.ok_or_else(|| Error::File {
            path: self.source.first_path(),
            reason: format!("no row has a vector in column `{}`", leaf.name),
        })
    }
}
