//! Decides whether scaled rows are stored densely or sparsely. Both give the same distances.

use crate::data::Rows;
use crate::metric::Metric;
use crate::params::{Method, Params};

/// Sparse input rows of up to this many features are expanded. They take little memory, and
/// spatial indexes and a streamed covariance then apply.
const MAX_EXPANDED_FEATURES: usize = 1024;
/// Below this many features, a dense scan is as fast as the overhead of an inverted index.
const MIN_INVERTED_FEATURES: usize = 64;
/// Dense kernels are faster unless under one value in this many is nonzero.
const MIN_SPARSITY_RATIO: usize = 8;

impl Metric {
    /// Whether a fit keeps sparse input rows of `feature_count` features sparse.
    pub fn keeps_sparse_rows(self, feature_count: usize) -> bool {
        !self.has_features() || feature_count > MAX_EXPANDED_FEATURES
    }
}

/// Whether sparse rows of `entry_count` entries each are scaled to sparse rows by every method.
pub fn is_wide_and_sparse(feature_count: usize, entry_count: usize) -> bool {
    feature_count > MAX_EXPANDED_FEATURES && entry_count * MIN_SPARSITY_RATIO <= feature_count
}

/// Whether rows that were kept sparse, with `entry_count` entries each, are scaled to sparse rows.
pub fn stays_sparse(params: &Params, feature_count: usize, entry_count: usize) -> bool {
    !params.metric.has_features()
        || params.method == Method::Pca
        || entry_count * MIN_SPARSITY_RATIO <= feature_count
}

/// Whether the rows at `row_indices` are scaled to sparse rows.
pub fn selects_sparse_storage(params: &Params, rows: Rows, row_indices: &[u32]) -> bool {
    let is_candidate = rows.is_sparse() && params.metric.keeps_sparse_rows(rows.width())
        // These metrics have no spatial index to lose.
        || !params.metric.has_norm() && rows.width() >= MIN_INVERTED_FEATURES;
    let count_nonzero = |&row: &u32| rows.iter_entries(row as usize).filter(|x| x.1 != 0.0).count();
    is_candidate && {
        let entry_count = row_indices.iter().map(count_nonzero).sum::<usize>() / row_indices.len();
        stays_sparse(params, rows.width(), entry_count)
    }
}
