//! The steps of Mapper: lenses, cover, clustering of each bin, and assignment of every row.

use super::assign::{self, Assigner};
use super::bin_clusterer::BinClusterer;
use super::cover::{Cover, LensRange};
use super::lens;
use super::params::{Clusters, MapperParams};
use super::result::MapperResult;
use super::sample::{self, Sample};
use crate::data::RowSource;
use crate::error::Result;
use crate::progress::{Monitor, ProgressTracker, Stage};

/// In a sampled fit, density and eccentricity cost one distance per row and row of this subsample.
const MAX_LENS_SAMPLE_COUNT: usize = 4096;

/// The sample is stratified by this many bins per lens, for one lens and for two. They are fixed so
/// that a graph does not depend on which other covers are fitted with it.
const STRATUM_COUNTS: [usize; 2] = [20, 10];

/// The settings to fit, in every combination. Both lists ascend.
pub struct SettingGrid {
    /// Of shape `(cover_count, lens_count)`.
    pub bin_counts: Vec<Vec<usize>>,
    pub clusters: Vec<Clusters>,
}

/// Fits each setting of `grid`. `params` and the rows of `source` must be valid, and the cover
/// of `params` resolved.
pub fn fit_grid(
    params: &MapperParams,
    source: &dyn RowSource,
    columns: Vec<Vec<f64>>,
    grid: SettingGrid,
    monitor: &dyn Monitor,
) -> Result<MapperResult> {
    let (row_count, progress) = (source.row_count(), ProgressTracker::new(monitor));
    let sample_count = params.resolve_sample_count(row_count);
    let is_sampled = sample_count < row_count;
    let load_sample = |row_indices| Sample::load(source, row_indices, params, &progress);

    let mut lenses = lens::compute_coordinate_lenses(source, columns, params, monitor)?;
    let lens_sample_count =
        if is_sampled { sample_count.min(MAX_LENS_SAMPLE_COUNT) } else { sample_count };
    let lens_sample = load_sample(sample::draw_uniform(row_count, lens_sample_count, params.seed))?;
    let lens_radius =
        lens::fill_distance_lenses(source, &lens_sample, params, &mut lenses, &progress)?;

    let ranges: Vec<_> =
        lenses.iter().map(|values| LensRange::new(values, params.spacing)).collect();
    let build_cover = |bin_counts: &[usize]| Cover::new(&ranges, bin_counts, &params.overlap);
    let sample = if is_sampled {
        drop(lens_sample);
        load_sample(sample::draw_stratified(
            &Cover::new(&ranges, &[STRATUM_COUNTS[ranges.len() - 1]; 2], &[0.0; 2]),
            row_count,
            sample_count,
            params.seed,
        ))?
    } else {
        lens_sample
    };

    let total_bin_count = grid.bin_counts.iter().map(|counts| build_cover(counts).len()).sum();
    progress.begin(Stage::Graph, Some(total_bin_count));
    let clusterer = BinClusterer::new(&sample, params, &grid.clusters);
    let eps = params.eps.or_else(|| {
        let reduced_eps = clusterer.dbscan?.reduced_eps;
        Some(f64::from(params.metric.reduced_to_distance(reduced_eps)) * sample.scaler.unit)
    });
    let assigners = grid.bin_counts.iter().map(|bin_counts| {
        let cover = build_cover(bin_counts);
        let (clustering, bins) = clusterer.cluster_cover(&cover, &progress)?;
        Ok(Assigner::new(cover, clustering, bins, sample_count, row_count))
    });
    let clusterings =
        assign::assign_rows(source, &sample, assigners.collect::<Result<_>>()?, &progress)?;
    Ok(MapperResult {
        params: params.clone(),
        lenses,
        lens_radius,
        eps,
        sample_count,
        clusterings,
        clusters: grid.clusters,
    })
}
