//! The value of each lens for each row.

use rayon::prelude::*;

use super::block_distances::{BlockDistances, ROWS_PER_BLOCK};
use super::condensed::CondensedDistances;
use super::params::{Lens, MapperParams};
use super::sample::Sample;
use super::scan::{scan_chunks, scan_scaled};
use crate::data::Feature;
use crate::data::RowSource;
use crate::error::{ParamName, Result};
use crate::metric::Metric;
use crate::params::{Method, Params};
use crate::progress::ProgressTracker;
use crate::progress::{Monitor, Stage};
use crate::simd::{LANES, vectorized};

/// By default a row's density counts a tenth of the rows on average: local, yet not noisy.
const DEFAULT_RADIUS_QUANTILE: f64 = 0.1;
/// Up to this feature count, storing the distances costs more than computing them.
const MAX_NARROW_FEATURES: usize = 15;
/// A block of such rows is small, so that its distances stay in the cache.
const NARROW_ROWS_PER_BLOCK: usize = 8;

/// Returns the values of the column, PCA and Isomap lenses, and an empty vector for each other.
pub fn compute_coordinate_lenses(
    source: &dyn RowSource,
    columns: Vec<Vec<f64>>,
    params: &MapperParams,
    monitor: &dyn Monitor,
) -> Result<Vec<Vec<f64>>> {
    let count_lenses = |lens| params.lenses.iter().filter(|&other| *other == lens).count();
    let mut columns = columns.into_iter();
    let mut isomap = compute_embedding_axes(
        source,
        Method::Isomap,
        count_lenses(Lens::Isomap),
        params,
        monitor,
    )?
    .into_iter();
    let mut pca =
        compute_embedding_axes(source, Method::Pca, count_lenses(Lens::Pca), params, monitor)?
            .into_iter();
    let values = |lens: &Lens| match lens {
        Lens::Density | Lens::Eccentricity => Ok(Vec::new()),
        Lens::Isomap => Ok(isomap.next().unwrap_or_default()),
        Lens::Pca => Ok(pca.next().unwrap_or_default()),
        Lens::Column(name) => {
            let values = columns.next().unwrap_or_default();
            let is_valid =
                values.len() == source.row_count() && values.iter().all(|x| x.is_finite());
            ParamName::Lens
                .require(is_valid, format_args!("`{name}` needs a finite number for each row"))?;
            Ok(values)
        }
    };
    params.lenses.iter().map(values).collect()
}

/// Embeds every row. The result has shape `(dims, row_count)`.
fn compute_embedding_axes(
    source: &dyn RowSource,
    method: Method,
    dims: usize,
    params: &MapperParams,
    monitor: &dyn Monitor,
) -> Result<Vec<Vec<f64>>> {
    let mut axes = vec![Vec::with_capacity(source.row_count()); dims];
    if dims == 0 {
        return Ok(axes);
    }
    let (method, metric) = match (method, params.metric) {
        // Classical MDS gives the principal components of unit vectors and precomputed distances.
        (Method::Pca, metric) if metric.is_angular() => (Method::ClassicalMds, Metric::Cosine),
        (Method::Pca, metric) if !metric.has_features() => (Method::ClassicalMds, metric),
        (Method::Pca, _) => (Method::Pca, Metric::Euclidean),
        other => other,
    };
    let valid_params = Params { method, metric, dims, ..params.to_embedding_params() }.check()?;
    let (features, row_count) =
        (Feature::unnamed(source.feature_count()), Some(source.row_count() as u64));
    let mut fitter = match source.mean_entry_count() {
        Some(_) => valid_params.create_sparse_fitter(features, row_count)?,
        None => valid_params.fitter(features, row_count)?,
    };
    source.scan(&mut |_, rows| fitter.push(rows))?;
    let fit = fitter.fit(monitor)?;
    let mut append_coordinates = |coordinates: &[f64]| {
        (0..dims).for_each(|axis| axes[axis].extend(coordinates.iter().skip(axis).step_by(dims)));
    };
    match &fit.placed {
        Some(embedding) => append_coordinates(&embedding.coordinates),
        None => scan_chunks(source, |_, rows| {
            fit.model.transform(rows).map(|embedding| append_coordinates(&embedding.coordinates))
        })?,
    }
    Ok(axes)
}

/// Fills in the lenses that sum over distances to `sample`. Returns the radius, if one was used.
pub fn fill_distance_lenses(
    source: &dyn RowSource,
    sample: &Sample,
    params: &MapperParams,
    lenses: &mut [Vec<f64>],
    progress: &ProgressTracker,
) -> Result<Option<f64>> {
    let (metric, unit) = (params.metric, sample.scaler.unit);
    let mut radius = None;
    for (lens, values) in params.lenses.iter().zip(lenses) {
        let (sums, factor) = match lens {
            Lens::Density => {
                let requested_radius = params
                    .lens_radius
                    .map(|radius| metric.distance_to_reduced((radius / unit) as f32));
                let reduced_radius = requested_radius
                    .unwrap_or_else(|| sample.distances.compute_quantile(DEFAULT_RADIUS_QUANTILE));
                radius = params
                    .lens_radius
                    .or(Some(f64::from(metric.reduced_to_distance(reduced_radius)) * unit));
                let count_if_within = move |reduced: f32| f32::from(reduced <= reduced_radius);
                (
                    sum_over_sample(source, sample, count_if_within, progress)?,
                    source.row_count() as f64 / sample.row_indices.len() as f64,
                )
            }
            Lens::Eccentricity => {
                let distance = move |reduced: f32| metric.reduced_to_distance(reduced);
                (
                    sum_over_sample(source, sample, distance, progress)?,
                    unit / sample.row_indices.len() as f64,
                )
            }
            _ => continue,
        };
        *values = sums.into_iter().map(|sum| (sum * factor).min(f64::MAX)).collect();
    }
    Ok(radius)
}

/// For each row, the sum of `term` over its reduced distances to the sample.
fn sum_over_sample(
    source: &dyn RowSource,
    sample: &Sample,
    term: impl Fn(f32) -> f32 + Copy + Sync,
    progress: &ProgressTracker,
) -> Result<Vec<f64>> {
    let (sample_count, feature_count) = (sample.row_indices.len(), source.feature_count());
    if sample_count == source.row_count() {
        return Ok(sum_over_all_pairs(&sample.distances, term));
    }
    progress.begin(Stage::Neighbors, Some(source.row_count()));
    let targets = BlockDistances::new(&sample.points, sample.scaler.metric);
    let stride = sample_count.next_multiple_of(LANES);
    let block_size =
        if feature_count <= MAX_NARROW_FEATURES { NARROW_ROWS_PER_BLOCK } else { ROWS_PER_BLOCK };
    let mut sums = vec![0.0; source.row_count()];
    scan_scaled(source, &sample.scaler, |first_row, points| {
        let blocks = sums[first_row..][..points.len()].par_chunks_mut(block_size).enumerate();
        let scratch = || vec![0.0; block_size * stride];
        blocks.try_for_each_init(scratch, |scratch, (block, sums)| {
            let start = block * block_size;
            targets.compute(points, start..start + sums.len(), scratch, stride);
            for (sum, distances) in sums.iter_mut().zip(scratch.chunks(stride)) {
                *sum = vectorized!(_ => sum_terms(&distances[..sample_count], term));
            }
            progress.advance(sums.len())
        })
    })?;
    Ok(sums)
}

/// The same as [`sum_over_sample`] if every row is sampled: each distance counts for both rows.
fn sum_over_all_pairs(
    distances: &CondensedDistances,
    term: impl Fn(f32) -> f32 + Copy + Sync,
) -> Vec<f64> {
    let len = distances.len();
    let blocks = (0..len).into_par_iter().step_by(ROWS_PER_BLOCK).map(|first_row| {
        let end = len.min(first_row + ROWS_PER_BLOCK);
        let mut sums = vec![0.0_f32; end];
        for row in first_row..end {
            let row_distances = distances.row(row);
            sums[row] = vectorized!(_ => {
                for (sum, &distance) in sums.iter_mut().zip(row_distances) {
                    *sum += term(distance);
                }
                sum_terms(row_distances, term) as f32 + term(0.0)
            });
        }
        sums
    });
    let mut sums = vec![0.0; len];
    for block in blocks.collect::<Vec<_>>() {
        sums.iter_mut().zip(block).for_each(|(sum, partial_sum)| *sum += f64::from(partial_sum));
    }
    sums
}

#[inline(always)]
fn sum_terms(distances: &[f32], term: impl Fn(f32) -> f32) -> f64 {
    let (tiles, remainder) = distances.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for tile in tiles {
        for lane in 0..LANES {
            lanes[lane] += term(tile[lane]);
        }
    }
    lanes.into_iter().chain(remainder.iter().map(|&distance| term(distance))).map(f64::from).sum()
}
