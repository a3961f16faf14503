//! Selects the features and the passthrough columns.
//!
//! For every format, [`Selector::finish`] makes each column that holds numbers either a feature or
//! an [`OmittedColumn`] with a reason.

use std::collections::HashSet;

use arrow_cast::display::array_value_to_string;
use isofold_engine::{Encoding, Feature};

use super::catalog::ColumnCatalog;
use super::content::{Content, classify_column, classify_strings};
use super::describe::join_names;
use super::detect::detect_encoding;
use super::identifiers::find_identifier_reason;
use super::leaf::Leaf;
use super::omission::{
    OmissionReason, OmittedColumn, find_index_reason, find_name_reason, find_type_reason,
};
use super::sample::sample_column;
use crate::error::{Error, Result};
use crate::options::Options;

pub(crate) struct Selection {
    pub features: Vec<Feature>,
    pub omitted: Vec<OmittedColumn>,
}

/// Selects the features that `options` names, or else the one vector column, or else the numeric
/// columns. With `allows_encodings`, a named column can hold categories or times.
///
/// # Errors
///
/// If a pattern matches nothing, no column or several vectors qualify, or a feature is unreadable.
pub(crate) fn select_features(
    catalog: &ColumnCatalog,
    options: &Options,
    allows_encodings: bool,
) -> Result<Selection> {
    let mut selector = Selector::new(catalog, options)?;
    if options.features.is_empty() {
        selector.omit(|leaf, _| find_name_reason(leaf));
        let vectors: Vec<_> = (selector.selected.iter())
            .filter(|&&index| selector.contents[index] == Content::Vector)
            .map(|&index| format!("`{}`", catalog.leaves[index].name))
            .collect();
        if vectors.len() > 1 {
            let names = join_names(vectors.into_iter());
            return Err(Error::SeveralVectors { path: catalog.source.first_path(), names });
        } else if vectors.len() == 1 {
            selector.omit(|_, content| {
                (content != Content::Vector).then_some(OmissionReason::BesideVector)
            });
        } else {
            for &index in &selector.selected {
                selector.reasons[index] =
                    find_identifier_reason(catalog.source, &catalog.leaves[index])?;
            }
            selector.selected.retain(|&index| selector.reasons[index].is_none());
        }
    }
    selector.finish(allows_encodings)
}

/// Selects the columns of a square matrix, whatever their names. If there is one more than there
/// are rows, the first holds labels.
///
/// # Errors
///
/// If a pattern matches nothing, no column qualifies, or a column is unreadable.
pub(crate) fn select_matrix_features(
    catalog: &ColumnCatalog,
    options: &Options,
) -> Result<Selection> {
    let mut selector = Selector::new(catalog, options)?;
    if let (true, Some(row_count)) = (options.features.is_empty(), catalog.source.row_count()) {
        selector.add_empty_matrix_column(row_count)?;
        if selector.selected.len() as u64 == row_count + 1 && selector.selected[0] == 0 {
            selector.reasons[selector.selected.remove(0)] = Some(OmissionReason::MatrixLabels);
        }
    }
    selector.finish(false)
}

struct Selector<'a> {
    catalog: &'a ColumnCatalog<'a>,
    /// Indices of leaves, in the order of the features.
    selected: Vec<usize>,
    /// For each leaf.
    contents: Vec<Content>,
    /// For each leaf, the first rule that omitted it.
    reasons: Vec<Option<OmissionReason>>,
}

impl<'a> Selector<'a> {
    /// Starts with the leaves that `options` names, or else those that are numeric and no index.
    fn new(catalog: &'a ColumnCatalog<'a>, options: &Options) -> Result<Self> {
        let contents = catalog.leaves.iter().map(|leaf| classify_column(catalog.source, leaf));
        let mut selector = Self {
            catalog,
            selected: Vec::new(),
            contents: contents.collect::<Result<_>>()?,
            reasons: vec![None; catalog.leaves.len()],
        };
        for pattern in &options.features {
            let indices = catalog.match_leaves(pattern)?;
            // A glob or a struct stands for the numeric columns that it covers, if there are any.
            if indices.iter().any(|&index| selector.is_numeric(index)) {
                selector.add_numeric(indices);
            } else {
                selector.selected.extend(indices);
            }
        }
        if options.features.is_empty() {
            selector.add_numeric(0..catalog.leaves.len());
            selector.omit(|leaf, _| find_index_reason(catalog, leaf));
        }
        let mut seen = HashSet::new();
        for pattern in &options.exclude {
            for index in catalog.match_leaves(pattern)? {
                selector.reasons[index] = Some(OmissionReason::Excluded);
                seen.insert(index);
            }
        }
        selector.selected.retain(|&index| seen.insert(index));
        Ok(selector)
    }

    fn is_numeric(&self, index: usize) -> bool {
        self.contents[index].is_numeric()
            && !self.catalog.column(&self.catalog.leaves[index]).is_partition
    }

    fn add_numeric(&mut self, indices: impl IntoIterator<Item = usize>) {
        for index in indices {
            if self.is_numeric(index) {
                self.selected.push(index);
            } else {
                let leaf = &self.catalog.leaves[index];
                self.reasons[index] = find_type_reason(self.catalog, leaf, self.contents[index]);
            }
        }
    }

    /// Deselects each leaf for which `rule` gives a reason.
    fn omit(&mut self, rule: impl Fn(&Leaf, Content) -> Option<OmissionReason>) {
        self.selected.retain(|&index| {
            self.reasons[index] = rule(&self.catalog.leaves[index], self.contents[index]);
            self.reasons[index].is_none()
        });
    }

    /// A triangle without its diagonal has no value in its first or its last column.
    fn add_empty_matrix_column(&mut self, row_count: u64) -> Result<()> {
        let (source, leaves) = (self.catalog.source, &self.catalog.leaves);
        let (Some(&first), Some(&last)) = (self.selected.first(), self.selected.last()) else {
            return Ok(());
        };
        let is_one_short = self.selected.len() as u64 + 1 == row_count;
        if !is_one_short && (self.selected.len() as u64 != row_count || first != 0) {
            return Ok(());
        }
        // With numeric labels in the first column, the matrix starts at the second.
        let preceding = if is_one_short { first.checked_sub(1) } else { Some(1) };
        for index in preceding.into_iter().chain([last + 1]) {
            let Some(leaf) = leaves.get(index) else { continue };
            let is_empty = match self.contents[index] {
                _ if self.reasons[index].is_some() => false,
                // The text reader types a column of `NA` as strings.
                Content::Other if self.catalog.column(leaf).text.is_some() => {
                    classify_strings(source, leaf)? == Content::Empty
                }
                content => content == Content::Empty,
            };
            let is_label = || {
                sample_column(source, &leaves[0], |labels| {
                    let format_label = |row| array_value_to_string(labels, row).ok();
                    Ok((0..labels.len()).filter_map(format_label).find(|label| *label == leaf.name))
                })
            };
            if is_empty && (is_one_short || is_label()?.is_some()) {
                self.selected.push(index);
                self.selected.sort_unstable();
                break;
            }
        }
        Ok(())
    }

    fn finish(self, allows_encodings: bool) -> Result<Selection> {
        let Self { catalog, selected, contents, reasons } = self;
        if selected.is_empty() {
            let path = catalog.source.first_path();
            return Err(match catalog.source.row_count() {
                Some(0) => Error::File { path, reason: "there are no rows".into() },
                _ => Error::NoFeatures { path, available: catalog.list_names() },
            });
        }
        let build_feature = |&index: &usize| {
            let (leaf, content) = (&catalog.leaves[index], contents[index]);
            match allows_encodings.then(|| detect_encoding(catalog, leaf, content)).transpose()? {
                None | Some(Encoding::Numeric) => catalog.build_feature(leaf, content),
                Some(encoding) => Ok(Feature { encoding, ..Feature::new(&leaf.name, None) }),
            }
        };
        let features = selected.iter().map(build_feature).collect::<Result<_>>()?;
        let selected: HashSet<_> = selected.into_iter().collect();
        let omitted = (0..catalog.leaves.len())
            .filter(|index| !selected.contains(index))
            .filter(|&index| !matches!(contents[index], Content::Empty | Content::Other))
            .map(|index| OmittedColumn {
                name: catalog.leaves[index].name.clone(),
                reason: reasons[index].unwrap_or(OmissionReason::NotSelected),
            });
        Ok(Selection { features, omitted: omitted.collect() })
    }
}

/// Returns the indices of the top-level columns to pass through, in the order of the input: those
/// that `keep` matches, or else those that are not entirely `features`.
///
/// # Errors
///
/// If a pattern in `keep` matches nothing, or a selected column differs between files.
pub(crate) fn select_passthrough(
    catalog: &ColumnCatalog,
    features: &[Feature],
    keep: Option<&[String]>,
) -> Result<Vec<usize>> {
    let mut leaves = Vec::new();
    for pattern in keep.unwrap_or_default() {
        leaves.extend(catalog.match_leaves(pattern)?.iter().map(|&index| &catalog.leaves[index]));
    }
    if keep.is_none() {
        let feature_names: HashSet<_> = features.iter().map(|feature| &feature.name).collect();
        leaves.extend(catalog.leaves.iter().filter(|leaf| !feature_names.contains(&leaf.name)));
    }
    let mut indices: Vec<_> = leaves.iter().map(|leaf| leaf.column_index).collect();
    indices.sort_unstable();
    indices.dedup();
    indices.iter().try_for_each(|&index| catalog.source.columns[index].check_passthrough())?;
    Ok(indices)
}
