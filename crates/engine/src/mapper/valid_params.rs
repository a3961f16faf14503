//! Validated parameters: the entry points of a fit, and its checks of input and memory.

use std::collections::BTreeSet;

use super::fit::{self, SettingGrid};
use super::params::{Clusters, Lens, MAX_BINS, MAX_CLUSTERS, MapperParams};
use super::result::MapperResult;
use super::scan::estimate_row_len;
use crate::data::{RowSource, validate};
use crate::error::{Error, ParamName, Result};
use crate::limits::MAX_FEATURES;
use crate::params::Params;
use crate::progress::Monitor;

/// A row is in `1 / (1 - overlap)` bins per lens, so this limits it to about 10.
const MAX_OVERLAP: f64 = 0.9;
/// The last value of a page's sliders, unless a higher one is requested.
const MAX_SLIDER_VALUE: usize = 20;
/// Limits the size of a page, which stores a membership index per row and bin count.
const MAX_SLIDER_MEMBERSHIPS: usize = 8_000_000;
/// The allowance for memory that does not grow with the input.
const OVERHEAD_BYTES: u64 = 48 << 20;
/// A suggested sample size is a multiple of this, to be easy to read.
const SUGGESTION_STEP: usize = 100;

/// [`MapperParams`] that have passed [`MapperParams::check`].
#[derive(Clone, Debug, PartialEq)]
pub struct ValidMapperParams(MapperParams);

impl std::ops::Deref for ValidMapperParams {
    type Target = MapperParams;

    fn deref(&self) -> &MapperParams {
        &self.0
    }
}

impl MapperParams {
    /// Validates the parameters.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidParam`] if a parameter is out of range or conflicts with another.
    pub fn check(self) -> Result<ValidMapperParams> {
        let lens_count = self.lenses.len();
        let problem = format_args!("takes one lens or two, not {lens_count}");
        ParamName::Lens.require((1..=2).contains(&lens_count), problem)?;
        for (name, len) in
            [(ParamName::Bins, self.bins.len()), (ParamName::Overlap, self.overlap.len())]
        {
            let problem = format_args!("takes one value, or one for each lens, not {len}");
            name.require(len <= lens_count, problem)?;
        }
        let max_bins = if lens_count == 1 { MAX_BINS } else { MAX_BINS.isqrt() };
        for bins in &self.bins {
            let problem = format_args!("must be from 1 to {max_bins}, not {bins}");
            ParamName::Bins.require((1..=max_bins).contains(bins), problem)?;
        }
        for overlap in &self.overlap {
            let problem = format_args!("must be from 0 to {MAX_OVERLAP}, not {overlap}");
            ParamName::Overlap.require((0.0..=MAX_OVERLAP).contains(overlap), problem)?;
        }
        let min_samples = self.min_samples.map(|count| count as f64);
        for (name, value) in [(ParamName::Eps, self.eps), (ParamName::MinSamples, min_samples)] {
            let Some(value) = value else { continue };
            name.require(
                self.clusters == Clusters::Dbscan,
                "has a meaning only for dbscan clusters",
            )?;
            name.require(value > 0.0 && value.is_finite(), "must be above 0")?;
        }
        if let Clusters::Ward(count) = self.clusters {
            let problem = format_args!("must be from 1 to {MAX_CLUSTERS}, not {count}");
            ParamName::Clusters.require((1..=MAX_CLUSTERS).contains(&count), problem)?;
        }
        if let Some(radius) = self.lens_radius {
            let is_used = self.lenses.contains(&Lens::Density);
            ParamName::LensRadius.require(is_used, "has a meaning only for the density lens")?;
            ParamName::LensRadius.require(radius > 0.0 && radius.is_finite(), "must be above 0")?;
        }
        Params { sample: self.sample, ..self.to_embedding_params() }.check()?;
        Ok(ValidMapperParams(self))
    }
}

impl ValidMapperParams {
    /// Builds the graph. `columns` holds one value per row for each [`Lens::Column`], in order.
    ///
    /// # Errors
    ///
    /// Fails if the rows or `columns` are invalid, the fit would exceed the memory budget,
    /// `source` cannot be read, or `monitor` cancels.
    pub fn fit(
        &self,
        source: &dyn RowSource,
        columns: Vec<Vec<f64>>,
        monitor: &dyn Monitor,
    ) -> Result<MapperResult> {
        let params = self.resolve_cover(source.row_count());
        let grid =
            SettingGrid { bin_counts: vec![params.bins.clone()], clusters: vec![self.clusters] };
        self.check_input(source, &grid)?;
        fit::fit_grid(&params, source, columns, grid, monitor)
    }

    /// The same as [`Self::fit`], plus the graphs for the other values of a page's sliders.
    ///
    /// # Errors
    ///
    /// The same as [`Self::fit`].
    pub fn fit_all_settings(
        &self,
        source: &dyn RowSource,
        columns: Vec<Vec<f64>>,
        monitor: &dyn Monitor,
    ) -> Result<MapperResult> {
        let size_per_step = source.row_count().max(1) * self.lenses.len();
        let step_count =
            (MAX_SLIDER_MEMBERSHIPS / size_per_step).saturating_sub(1).min(MAX_SLIDER_VALUE);
        let params = self.resolve_cover(source.row_count());
        // The slider sets the largest bin count, and the other keeps its proportion to that.
        let max_bins = params.bins.iter().copied().max().unwrap_or(1);
        let bin_counts = (1..=step_count).map(|step| {
            let position = (step * MAX_SLIDER_VALUE).div_ceil(step_count);
            params.bins.iter().map(|bins| (bins * position).div_ceil(max_bins)).collect()
        });
        let clusters =
            (1..=MAX_SLIDER_VALUE).map(Clusters::Ward).chain([Clusters::Auto, self.clusters]);
        let grid = SettingGrid {
            bin_counts: Vec::from_iter(BTreeSet::from_iter(
                bin_counts.chain([params.bins.clone()]),
            )),
            clusters: Vec::from_iter(BTreeSet::from_iter(clusters)),
        };
        self.check_input(source, &grid)?;
        fit::fit_grid(&params, source, columns, grid, monitor)
    }

    fn check_input(&self, source: &dyn RowSource, grid: &SettingGrid) -> Result<()> {
        let (row_count, feature_count) = (source.row_count(), source.feature_count());
        if row_count < 2 {
            return Err(Error::TooFewRows { actual: row_count });
        }
        if feature_count > MAX_FEATURES {
            return Err(Error::TooManyFeatures { actual: feature_count });
        }
        if !self.metric.has_features() && row_count != feature_count {
            return Err(Error::NotSquare { rows: row_count, columns: feature_count });
        }
        self.check_memory(row_count, estimate_row_len(source), grid.bin_counts.len())?;
        source.scan(&mut |_, rows| validate::check_rows(rows, feature_count, self.metric))
    }

    /// Checks that a fit with `cover_count` different bin counts is within the memory budget.
    ///
    /// # Errors
    ///
    /// [`Error::Memory`] if it is not, with a smaller sample size if one would be.
    pub fn check_memory(
        &self,
        row_count: usize,
        feature_count: usize,
        cover_count: usize,
    ) -> Result<()> {
        let lens_count = self.lenses.len();
        let MapperParams { bins, overlap, .. } = self.resolve_cover(row_count);
        let count_bins = |(&bins, overlap): (&usize, f64)| (1.0 - overlap).recip().min(bins as f64);
        let bins_per_row: f64 = bins.iter().zip(overlap).map(count_bins).product();
        // Lens values, a permutation, labels, row numbers and memberships; then the serialized nodes.
        let row_bytes = (16 * lens_count + 24 + 8 * cover_count) as f64 + 24.0 * bins_per_row;
        // The condensed distances and one bin's square matrix; the fetched, scaled and tiled rows.
        let sampled_row_bytes = |sample_count: usize| {
            (6 * sample_count + 16 * feature_count) as f64
                + 64.0 * bins_per_row * cover_count as f64
        };
        let estimate_memory = |sample_count: usize| {
            (row_count as f64 * row_bytes + sample_count as f64 * sampled_row_bytes(sample_count))
                as u64
                + OVERHEAD_BYTES
        };
        let (sample_count, budget_bytes) = (self.resolve_sample_count(row_count), self.memory);
        let required_bytes = estimate_memory(sample_count);
        if required_bytes <= budget_bytes && u32::try_from(row_count).is_ok() {
            return Ok(());
        }
        let suggestion = (1..=sample_count / SUGGESTION_STEP)
            .rev()
            .map(|step| step * SUGGESTION_STEP)
            .find(|&count| self.metric.has_features() && estimate_memory(count) <= budget_bytes)
            .map(|count| (ParamName::Sample, count));
        Err(Error::Memory { required_bytes, budget_bytes, suggestion })
    }
}
