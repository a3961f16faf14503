//! Converts a finished fit into the sections of a compact model, in the fit's workspace.

use super::fit::{FitState, FitSummary};
use super::memory::{self, take_slice};
use super::power::MAX_DIMS;
use super::table;
use crate::compact::{
    Affine, CompactSections, LEAF_SIZE, MAX_LEVEL, Quantization, Split, build_kd_tree,
};

/// Standardized rows span at least this range, unless all are equal.
const MIN_RANGE: f32 = 1.0;

/// The sections whose size grows with the rows. They follow the fitted table in the workspace.
pub struct ModelBuffers<'a> {
    /// The fitted rows' indices, in the order of the k-d tree.
    order: &'a mut [u32],
    outputs: &'a mut [Affine],
    splits: &'a mut [Split],
    coordinates: &'a mut [i16],
    leaves: &'a mut [[u8; LEAF_SIZE]],
}

impl<'a> ModelBuffers<'a> {
    /// An upper bound on the bytes of the buffers.
    pub const fn count_bytes(row_count: usize, feature_count: usize) -> usize {
        row_count * (size_of::<u32>() + MAX_DIMS * size_of::<i16>())
            + MAX_DIMS * size_of::<Affine>()
            + row_count.div_ceil(LEAF_SIZE) * (size_of::<Split>() + feature_count * LEAF_SIZE)
    }

    /// Divides `workspace` into the bytes of the finished `fit`, and the buffers.
    pub fn split(
        workspace: &'a mut [u8],
        fit: &FitState,
        feature_count: usize,
        dims: usize,
    ) -> (&'a [u8], Self) {
        let FitSummary { rows, landmarks, .. } = fit.summary;
        let (fitted, mut bytes) = workspace.split_at_mut(memory::fitted_bytes(rows, landmarks));
        let leaf_count = rows.div_ceil(LEAF_SIZE);
        let buffers = Self {
            order: take_slice(&mut bytes, rows),
            outputs: take_slice(&mut bytes, dims),
            splits: take_slice(&mut bytes, leaf_count - 1),
            coordinates: take_slice(&mut bytes, rows * dims),
            leaves: take_slice(&mut bytes, leaf_count * feature_count),
        };
        (fitted, buffers)
    }

    pub fn into_sections(
        self,
        quantization: &'a Quantization,
        inputs: &'a [Affine],
    ) -> CompactSections<'a> {
        let Self { outputs, splits, coordinates, leaves, .. } = self;
        CompactSections {
            quantization,
            inputs,
            outputs,
            leaves,
            splits,
            coordinates,
            basis: &[],
            extrapolation: &[],
            leaf_limit: &[],
        }
    }
}

/// Fills the [`ModelBuffers`] of `workspace`. It converts the standardized `rows` to levels, and
/// folds that conversion into `inputs`.
#[inline(never)]
pub fn encode_model<const FEATURES: usize>(
    rows: &mut [[f32; FEATURES]],
    fit: &FitState,
    dims: usize,
    inputs: &mut [Affine],
    workspace: &mut [u8],
) -> Quantization {
    let feature_count = inputs.len();
    let (fitted, buffers) = ModelBuffers::split(workspace, fit, feature_count, dims);
    let ModelBuffers { order, outputs, splits, coordinates, leaves } = buffers;
    order.iter_mut().zip(0..).for_each(|(row, index)| *row = index);

    let step = find_widest_feature(rows, order, feature_count).1.max(MIN_RANGE) / MAX_LEVEL;
    for (feature, input) in inputs.iter_mut().enumerate() {
        let (min, _) = compute_bounds(rows, order, feature);
        *input = Affine { scale: input.scale / step, offset: (input.offset + min) / step };
        for row in &mut *rows {
            row[feature] = f32::from(((row[feature] - min) / step + 0.5) as u8);
        }
    }

    let mut splits = splits.iter_mut();
    build_kd_tree(
        order,
        LEAF_SIZE,
        &|order| find_widest_feature(rows, order, feature_count).0,
        &|row, feature| rows[row as usize][feature],
        &mut |feature, level| {
            if let Some(split) = splits.next() {
                *split = Split { feature: feature as u16, level: level as u16 };
            }
        },
    );
    leaves.fill([0; LEAF_SIZE]);
    for (leaf, order) in leaves.chunks_mut(feature_count).zip(order.chunks(LEAF_SIZE)) {
        for (offset, &row) in order.iter().enumerate() {
            for (levels, &level) in leaf.iter_mut().zip(&rows[row as usize]) {
                levels[offset] = level as u8;
            }
        }
    }

    let (table, projection) = memory::split_fitted(fitted, rows.len(), fit.summary.landmarks);
    let embed_row = |&row: &u32| fit.centered(&table::project(table, row as usize, projection));
    let magnitudes = order.iter().flat_map(|row| embed_row(row).into_iter().take(dims));
    let unit = magnitudes.map(f32::abs).fold(1.0, f32::max) / f32::from(i16::MAX);
    outputs.fill(Affine { scale: unit * fit.step_length, offset: 0.0 });
    for (stored, point) in coordinates.chunks_mut(dims).zip(order.iter().map(embed_row)) {
        stored.iter_mut().zip(point).for_each(|(stored, value)| *stored = (value / unit) as i16);
    }
    Quantization { step, length: 0.0 }
}

/// The minimum and maximum of `feature` over the rows at `indices`.
#[inline(never)]
fn compute_bounds<const FEATURES: usize>(
    rows: &[[f32; FEATURES]],
    indices: &[u32],
    feature: usize,
) -> (f32, f32) {
    let values = indices.iter().map(|&row| rows[row as usize][feature]);
    values.fold((f32::MAX, f32::MIN), |(min, max), value| (min.min(value), max.max(value)))
}

/// The feature with the largest range over the rows at `indices`, and that range.
fn find_widest_feature<const FEATURES: usize>(
    rows: &[[f32; FEATURES]],
    indices: &[u32],
    feature_count: usize,
) -> (usize, f32) {
    let bounds = (0..feature_count).map(|feature| compute_bounds(rows, indices, feature));
    let ranges = bounds.map(|(min, max)| max - min).enumerate();
    ranges.max_by_key(|(_, range)| range.to_bits()).unwrap_or_default()
}
