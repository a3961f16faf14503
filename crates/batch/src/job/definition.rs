//! The columns that a job reads, and the scan that its other operations build on.

use std::sync::{Arc, OnceLock};

use arrow_schema::{Schema, SchemaRef};
use isofold_engine::{CellCounts, Feature, Imputer, Method, Metric, Monitor, Params, Rows, Silent};

use super::prepare;
use crate::budget::PrefetchConfig;
use crate::error::Result;
use crate::features::{
    self, ColumnCatalog, FeatureExtractor, MissingPolicy, OmittedColumn, Selection, VarianceCheck,
};
use crate::options::{Missing, Options};
use crate::scan::chunk::Chunk;
use crate::scan::plan::{PassthroughMode, ScanPlan};
use crate::scan::prefetch::scan_files;
use crate::schema::SourceColumn;
use crate::source::Source;

/// A [`Source`] whose features and passthrough columns have been selected.
pub struct Job<'a> {
    pub(super) catalog: ColumnCatalog<'a>,
    pub(super) options: Options,
    pub(super) features: Vec<Feature>,
    pub(super) omitted: Vec<OmittedColumn>,
    /// Indices into the source's columns.
    pub(super) passthrough: Vec<usize>,
    /// Whether the default rules, rather than the user, selected the features.
    pub(super) is_inferred: bool,
    /// Whether `features` are coordinates, which the output maps back to those of a model.
    pub(super) is_inverse: bool,
    /// What [`Job::scan`] imputes with.
    pub(super) scan_imputer: OnceLock<Imputer>,
}

impl<'a> Job<'a> {
    /// Selects the features that `options` names; by default the one vector column, or else the
    /// numeric columns that are not indices, identifiers or labels. A named column of text, booleans or
    /// dictionary keys is a category, whose values are read here.
    ///
    /// # Errors
    ///
    /// If `options` names an absent column, no column or several vector columns qualify, or a
    /// selected column has incompatible types in different files.
    pub fn new(source: &'a Source, options: &Options) -> Result<Self> {
        Self::select(source, options, options.window.is_none())
    }

    /// As [`Job::new`], without categories and times: a boolean is 0 or 1, and text must be a number.
    ///
    /// # Errors
    ///
    /// As [`Job::new`].
    pub fn of_numbers(source: &'a Source, options: &Options) -> Result<Self> {
        Self::select(source, options, false)
    }

    fn select(source: &'a Source, options: &Options, allows_encodings: bool) -> Result<Self> {
        let catalog = ColumnCatalog::new(source);
        let Selection { mut features, omitted } =
            features::select_features(&catalog, &options.exclude_annotations()?, allows_encodings)?;
        prepare::collect_categories(&catalog, &mut features, options)?;
        let is_inferred = options.features.is_empty();
        Ok(Self { omitted, is_inferred, ..Self::build(catalog, features, options)? })
    }

    /// Selects `features` by name: a model's, or none, to read only passthrough columns.
    ///
    /// # Errors
    ///
    /// If `source` lacks one of `features` or a column in `options.keep`, or a selected column has
    /// incompatible types in different files.
    pub fn with_features(
        source: &'a Source,
        features: &[Feature],
        options: &Options,
    ) -> Result<Self> {
        Self::build(ColumnCatalog::new(source), features.into(), options)
    }

    pub(super) fn build(
        catalog: ColumnCatalog<'a>,
        features: Vec<Feature>,
        options: &Options,
    ) -> Result<Self> {
        // An absent feature is reported before any error in the passthrough columns.
        let policy = MissingPolicy::new(options.missing, Method::default(), Metric::default());
        FeatureExtractor::new(&catalog, &features, policy)?;
        let passthrough =
            features::select_passthrough(&catalog, &features, options.keep.as_deref())?;
        Ok(Self {
            catalog,
            options: options.clone(),
            features,
            omitted: Vec::new(),
            passthrough,
            is_inferred: false,
            is_inverse: false,
            scan_imputer: OnceLock::new(),
        })
    }

    /// The features, in the order in which rows hold them.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// Each column that holds numbers or vectors and is not a feature, with the reason. It is empty
    /// after [`Job::with_features`]. [`Source::notes`] explains the strings of text files.
    pub fn omitted_columns(&self) -> &[OmittedColumn] {
        &self.omitted
    }

    /// The columns that are copied to the output.
    pub fn passthrough(&self) -> SchemaRef {
        let fields = self.passthrough_columns().map(|column| column.field.clone());
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// A check that no inferred feature dominates the variance. Named features always pass.
    pub fn variance_check(&self) -> VarianceCheck {
        VarianceCheck::new(if self.is_inferred { &self.features } else { &[] })
    }

    /// Calls `visit` with every row, in order, while the following rows are decoded. `metric`
    /// determines whether a row of zeros counts as missing.
    ///
    /// # Errors
    ///
    /// The first error from reading the source or from `visit`.
    pub fn scan(
        &self,
        metric: Metric,
        mut visit: impl FnMut(Chunk) -> Result<()> + Send,
    ) -> Result<()> {
        let policy = MissingPolicy::new(self.options.missing, Method::default(), metric);
        let mut plan = self.plan_scan(&self.features, policy, PassthroughMode::Typed)?;
        self.prepare_scan_imputer(Params { metric, ..Params::default() }, &Silent)?;
        plan.extractor.imputer = self.scan_imputer.get().cloned();
        let config = PrefetchConfig::new(&plan.sizes, self.options.memory / 4).with_small_groups();
        scan_files(&plan, &plan.list_files(), config, |chunk_group| {
            chunk_group.into_iter().try_for_each(&mut visit)
        })
    }

    /// Calls `visit` with the features of every row, in order. NaN marks a missing cell, and
    /// infinities are kept. Returns the counts of unseen categories.
    ///
    /// # Errors
    ///
    /// The first error from reading the source or from `visit`.
    pub fn scan_incomplete(
        &self,
        visit: impl FnMut(Rows) -> Result<()> + Send,
    ) -> Result<CellCounts> {
        prepare::scan_incomplete_rows(
            &self.catalog,
            &self.features,
            self.options.memory,
            true,
            visit,
        )
    }

    /// Fits the imputer of [`Job::scan`], unless it needs none or has one.
    pub(super) fn prepare_scan_imputer(&self, params: Params, monitor: &dyn Monitor) -> Result<()> {
        let is_needed = self.options.missing == Missing::Impute && !self.features.is_empty();
        if is_needed && self.scan_imputer.get().is_none() {
            let params = Params { memory: self.options.memory, ..params }.check()?;
            let imputer = prepare::fit_imputer(&self.catalog, &self.features, &params, monitor)?;
            self.scan_imputer.get_or_init(|| imputer);
        }
        Ok(())
    }

    /// Whether [`Self::scan`] with `metric` yields sparse rows.
    ///
    /// # Errors
    ///
    /// If the first rows of a column of Spark's vectors cannot be read.
    pub fn has_sparse_rows(&self, metric: Metric) -> Result<bool> {
        let policy = MissingPolicy::new(self.options.missing, Method::default(), metric);
        Ok(FeatureExtractor::new(&self.catalog, &self.features, policy)?.is_sparse())
    }

    /// The source that the job reads.
    pub fn source(&self) -> &'a Source {
        self.catalog.source
    }

    pub(super) fn passthrough_columns(&self) -> impl Iterator<Item = &'a SourceColumn> + Clone {
        self.passthrough.iter().map(|&index| &self.source().columns[index])
    }

    pub(super) fn plan_scan(
        &self,
        features: &[Feature],
        policy: MissingPolicy,
        mode: PassthroughMode,
    ) -> Result<ScanPlan<'a>> {
        let extractor = FeatureExtractor::new(&self.catalog, features, policy)?;
        Ok(ScanPlan::new(self.source(), extractor, &self.passthrough, mode, self.options.memory))
    }
}
