//! The data that a page displays besides the graph.

use isofold_engine::Feature;
use isofold_engine::mapper::{Lens, RowSource};

use super::view::MapperView;
use crate::column::ValueKind;
use crate::error::Result;
use crate::image::ImageOption;
use crate::selection::select_tooltip_columns;
use crate::source::ColumnSource;
use crate::stats::{ColumnStats, TableStats};

/// The feature columns that a table can usefully display.
pub const MAX_FEATURE_COLUMNS: usize = 24;

/// The data from which a page previews rows.
#[derive(Clone, Copy)]
pub struct PreviewSource<'a> {
    /// The rows that the engine clustered, of shape `(row_count, feature_count)`.
    pub rows: &'a dyn RowSource,
    /// The names of the features of `rows`.
    pub features: &'a [Feature],
    /// The input table, including skipped rows. Only the label, lens, feature and `tooltip` columns
    /// are read; it need not have the lenses or the features.
    pub columns: &'a dyn ColumnSource,
    /// Names or globs of the columns that the page contains besides the features, lens and label.
    pub tooltip: &'a [String],
    /// Whether rows are shown as images. [`ImageOption::Auto`] detects square grayscale images.
    pub image: ImageOption,
    /// The input rows that are not in `rows`, because they lack a value.
    pub skipped_count: u64,
}

impl PreviewSource<'_> {
    /// The name of each value of a row. An element of a vector is named `feature[index]`.
    pub(super) fn list_feature_names(&self) -> impl Iterator<Item = String> {
        let names = Feature::iter_ranges(self.features).flat_map(|(feature, range)| {
            (0..range.len()).map(|index| feature.get_value_name(index))
        });
        names.take(self.rows.feature_count())
    }

    /// Scans the table's columns among the first `feature_count` features, the lenses, the label
    /// and `tooltip`. They have the input's own types, where `rows` has only floats.
    pub(super) fn compute_stats(
        &self,
        view: &MapperView,
        feature_count: usize,
    ) -> Result<Vec<ColumnStats>> {
        let schema = self.columns.schema();
        let lenses = view.result.params.lenses.iter().filter_map(|lens| match lens {
            Lens::Column(name) => Some(name.clone()),
            _ => None,
        });
        let label = view.labels.map(|labels| labels.column_name.clone());
        let names = self.list_feature_names().take(feature_count).chain(lenses).chain(label);
        let mut indices: Vec<_> = names.filter_map(|name| schema.index_of(&name).ok()).collect();
        indices.retain(|&index| ValueKind::from_column(&schema, index).is_some());
        indices.extend(select_tooltip_columns(&schema, self.tooltip)?);
        if indices.is_empty() {
            return Ok(Vec::new());
        }
        Ok(TableStats::compute(self.columns, indices, &[])?.columns)
    }
}

/// Returns the table column that `lens` names, if any.
pub fn find_lens_column<'a>(lens: &Lens, stats: &'a [ColumnStats]) -> Option<&'a ColumnStats> {
    stats.iter().find(|column| matches!(lens, Lens::Column(name) if *name == column.name))
}
