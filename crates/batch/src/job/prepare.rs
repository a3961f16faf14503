//! The scans that precede a fit: one finds the categories, and one fits the imputer.

use isofold_engine::{
    CellCounts, Encoding, Error as EngineError, Feature, Imputer, Method, Metric, Monitor, Params,
    Rows, Stage, ValidParams,
};

use crate::budget::PrefetchConfig;
use crate::error::{Error, Result};
use crate::features::{CategoryCollector, ColumnCatalog, FeatureExtractor, MissingPolicy};
use crate::options::{Missing, Options};
use crate::scan::plan::{PassthroughMode, ScanPlan};
use crate::scan::prefetch::scan_files;

/// Replaces each of `features` whose categories are still empty with what its column holds.
pub(super) fn collect_categories(
    catalog: &ColumnCatalog,
    features: &mut [Feature],
    options: &Options,
) -> Result<()> {
    let mut pending: Vec<_> = (features.iter_mut())
        .filter(|feature| feature.encoding == Encoding::Categories(Vec::new()))
        .filter_map(|feature| {
            Some((CategoryCollector::new(catalog, catalog.find_leaf(&feature.name)?), feature))
        })
        .collect();
    if pending.is_empty() {
        return Ok(());
    }
    let mut columns: Vec<_> =
        pending.iter().map(|(collector, _)| collector.leaf.column_index).collect();
    columns.sort_unstable();
    columns.dedup();
    let policy = MissingPolicy::new(Missing::Error, Method::default(), Metric::default());
    let extractor = FeatureExtractor::new(catalog, &[], policy)?;
    let plan = ScanPlan::new(
        catalog.source,
        extractor,
        &columns,
        PassthroughMode::Verbatim,
        options.memory,
    );
    let config = PrefetchConfig::new(&plan.sizes, options.memory / 4).with_small_groups();
    let result = scan_files(&plan, &plan.list_files(), config, |chunk_group| {
        for chunk in chunk_group {
            for (collector, _) in &mut pending {
                let index = columns.partition_point(|&column| column < collector.leaf.column_index);
                let file = &catalog.source.files[chunk.file_index];
                (collector.push(chunk.passthrough.column(index)))
                    .map_err(|error| file.add_context(error, chunk.first_row_index))?;
            }
        }
        match pending.iter().all(|(collector, _)| collector.is_full()) {
            true => Err(EngineError::Interrupted.into()),
            false => Ok(()),
        }
    });
    if !matches!(result, Err(Error::Engine(EngineError::Interrupted))) {
        result?;
    }
    for (collector, feature) in pending {
        *feature = collector.finish(catalog)?;
    }
    Ok(())
}

/// Returns `params`, standardized if `features` has a category or a time beside another feature.
/// These have no unit in common, so that otherwise one of them would decide every distance.
pub(super) fn standardize_mixed_features(
    params: &ValidParams,
    features: &[Feature],
) -> ValidParams {
    let is_mixed =
        features.len() > 1 && features.iter().any(|feature| !feature.encoding.is_numeric());
    // A metric that rejects standardization compares each value on its own terms.
    let standardized =
        is_mixed.then(|| Params { standardize: true, ..Params::clone(params) }.check().ok());
    standardized.flatten().unwrap_or_else(|| params.clone())
}

/// Calls `visit` with the `features` of every row, in which NaN marks a missing cell. An infinity is
/// an error unless `keeps_infinity`.
pub(super) fn scan_incomplete_rows(
    catalog: &ColumnCatalog,
    features: &[Feature],
    memory: u64,
    keeps_infinity: bool,
    mut visit: impl FnMut(Rows) -> Result<()> + Send,
) -> Result<CellCounts> {
    let policy = MissingPolicy::new(Missing::Impute, Method::default(), Metric::default());
    let mut extractor = FeatureExtractor::new(catalog, features, policy)?;
    extractor.keeps_infinity = keeps_infinity;
    let plan = ScanPlan::new(catalog.source, extractor, &[], PassthroughMode::Omit, memory);
    let config = PrefetchConfig::new(&plan.sizes, memory / 8).with_small_groups();
    scan_files(&plan, &plan.list_files(), config, |chunk_group| {
        chunk_group.iter().try_for_each(|chunk| visit(chunk.features.rows()))
    })?;
    Ok(plan.extractor.get_counts())
}

/// Fits an imputer to a sample of the rows, within `params.memory`.
pub(super) fn fit_imputer(
    catalog: &ColumnCatalog,
    features: &[Feature],
    params: &ValidParams,
    monitor: &dyn Monitor,
) -> Result<Imputer> {
    let mut fitter = params.create_imputer_fitter(features.into())?;
    monitor.begin(Stage::Sample, catalog.source.row_count());
    scan_incomplete_rows(catalog, features, params.memory, false, |rows| {
        fitter.push(rows)?;
        monitor.advance(rows.len() as u64);
        if monitor.interrupted() { Err(EngineError::Interrupted.into()) } else { Ok(()) }
    })?;
    Ok(fitter.fit(monitor)?)
}
