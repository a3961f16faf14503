//! Transforming rows with a compact model.

use bytemuck::cast_slice;

use super::sections::{
    BASIS, COORDINATES, CompactSections, EXTRAPOLATION, INPUTS, LEAF_LIMIT, LEAVES, OUTPUTS,
    QUANTIZATION_TAG, SPLITS,
};
use super::tree::{LEAF_SIZE, NEIGHBOR_COUNT, Scratch, Split, Tree};
use crate::container::{Container, FormatError};
use crate::error::{Error, check_range, get_prefix};
use crate::sqrt::sqrt;

/// The maximum feature count: a sum of squared level differences must fit in 32 bits.
pub const MAX_FEATURES: usize = 1 << 16;
/// Scaled values are clamped to this many levels, so that their squares cannot overflow.
const MAX_SCALED_MAGNITUDE: f32 = 1e15;
/// Upper bound on the stack of a transform, excluding recursion. The board tests verify it.
const BASE_STACK_BYTES: usize = 896;
/// Upper bound on the stack frame of each level of the tree search.
const STACK_BYTES_PER_LEVEL: usize = 64;

/// A checked view of a compact model.
#[derive(Clone, Copy, Debug)]
pub struct CompactModel<'a> {
    sections: CompactSections<'a>,
    tree: Tree<'a>,
}

/// The prototypes whose weighted mean gives a query's coordinates.
#[derive(Clone, Copy, Debug)]
pub struct Interpolation {
    /// The prototypes' indices.
    pub rows: [u32; NEIGHBOR_COUNT],
    /// The prototypes' weights, which sum to 1.
    pub weights: [f32; NEIGHBOR_COUNT],
    /// The Euclidean distance to the nearest prototype, in levels.
    pub distance: f32,
}

impl<'a> CompactSections<'a> {
    /// Validates the sections against each other.
    ///
    /// # Errors
    ///
    /// [`FormatError::Section`] names the first section with an inconsistent length or an invalid
    /// value.
    pub fn validate(self) -> Result<CompactModel<'a>, FormatError> {
        let require = |tag, is_valid: bool| is_valid.then_some(()).ok_or(FormatError::Section(tag));
        let finite = |values: &[f32]| check_range(values, f32::MAX).is_ok();
        let (feature_count, dims) = (self.inputs.len(), self.outputs.len());
        require(QUANTIZATION_TAG, finite(&[self.quantization.step, self.quantization.length]))?;
        require(
            INPUTS,
            (1..=MAX_FEATURES).contains(&feature_count) && finite(cast_slice(self.inputs)),
        )?;
        require(OUTPUTS, dims > 0 && finite(cast_slice(self.outputs)))?;
        let rows = self.coordinates.len() / dims;
        require(
            COORDINATES,
            (rows > 0) == self.basis.is_empty() && rows * dims == self.coordinates.len(),
        )?;
        require(
            BASIS,
            rows > 0
                || feature_count.checked_mul(dims) == Some(self.basis.len()) && finite(self.basis),
        )?;
        let leaves = rows.div_ceil(LEAF_SIZE);
        require(LEAVES, leaves.checked_mul(feature_count) == Some(self.leaves.len()))?;
        let in_range =
            |split: &Split| usize::from(split.feature) < feature_count && split.level <= 255;
        require(
            SPLITS,
            self.splits.len() == leaves.saturating_sub(1) && self.splits.iter().all(in_range),
        )?;
        require(
            EXTRAPOLATION,
            self.extrapolation.is_empty()
                || (2 + feature_count).checked_mul(dims) == Some(self.extrapolation.len())
                    && finite(self.extrapolation),
        )?;
        require(LEAF_LIMIT, self.leaf_limit.len() <= 1)?;

        let leaf_limit = self.leaf_limit.first().map_or(usize::MAX, |&limit| limit as usize);
        let max_difference =
            (sqrt((u32::MAX / feature_count as u32) as f32) - 0.5).min(i16::MAX.into()) as i32;
        let tree = Tree {
            leaves: self.leaves,
            splits: self.splits,
            row_count: rows,
            max_difference,
            leaf_limit,
        };
        Ok(CompactModel { sections: self, tree })
    }
}

impl<'a> CompactModel<'a> {
    /// Validates a whole file, which must be 8-byte aligned.
    ///
    /// # Errors
    ///
    /// A [`FormatError`] if `bytes` is misaligned, damaged or not a compact model.
    pub fn open(bytes: &'a [u8]) -> Result<Self, FormatError> {
        CompactSections::read(&Container::open(bytes)?)?.validate()
    }

    /// The number of features per input row.
    pub fn feature_count(&self) -> usize {
        self.sections.inputs.len()
    }

    /// The number of output dimensions.
    pub fn dims(&self) -> usize {
        self.sections.outputs.len()
    }

    /// The number of stored rows.
    pub fn row_count(&self) -> usize {
        self.tree.row_count
    }

    /// An upper bound on the bytes of RAM that a transform takes on a 32-bit board: its arguments
    /// and its stack.
    pub fn ram_bytes(&self) -> usize {
        let arguments =
            size_of::<(f32, Scratch)>() * self.feature_count() + size_of::<f32>() * self.dims();
        let depth = self.row_count().div_ceil(LEAF_SIZE).next_power_of_two().ilog2() as usize;
        arguments + BASE_STACK_BYTES + STACK_BYTES_PER_LEVEL * depth
    }

    /// Transforms `row` into `coordinates[..dims]`. Returns the Euclidean distance, after scaling,
    /// to the nearest prototype or, for a linear model, to the span of its axes.
    ///
    /// # Errors
    ///
    /// [`Error::FeatureCount`] if `row` does not have `feature_count` values; [`Error::OutOfRange`] if one
    /// is not finite; [`Error::ZeroVector`] for a zero row under the cosine metric;
    /// [`Error::Buffer`] if `scratch` is shorter than `feature_count` or `coordinates` than `dims`.
    pub fn transform(
        &self,
        row: &[f32],
        scratch: &mut [Scratch],
        coordinates: &mut [f32],
    ) -> Result<f32, Error> {
        self.transform_and_inspect(row, scratch, coordinates, |_| {})
    }

    /// [`transform`](Self::transform), which also passes the prototypes, if any, to `inspect`.
    #[inline(always)]
    pub(crate) fn transform_and_inspect(
        &self,
        row: &[f32],
        scratch: &mut [Scratch],
        coordinates: &mut [f32],
        inspect: impl FnOnce(&Interpolation),
    ) -> Result<f32, Error> {
        let coordinates = get_prefix(coordinates, self.dims())?;
        let query = self.scale_query(row, scratch)?;
        if self.row_count() == 0 {
            return Ok(self.project(query, coordinates));
        }
        let interpolation = self.compute_interpolation(query);
        inspect(&interpolation);
        for (dim, (value, output)) in coordinates.iter_mut().zip(self.sections.outputs).enumerate()
        {
            let stored =
                |row| f32::from(self.sections.coordinates[row as usize * self.dims() + dim]);
            let terms = interpolation
                .rows
                .iter()
                .zip(interpolation.weights)
                .map(|(&row, weight)| weight * stored(row));
            *value = terms.sum::<f32>() * output.scale - output.offset;
        }
        if !self.sections.extrapolation.is_empty() {
            self.extrapolate(&interpolation, query, coordinates);
        }
        Ok(interpolation.distance * self.sections.quantization.step)
    }

    /// Corrects `coordinates` for the offset of `query` from its prototypes, whose weighted mean
    /// cannot follow it beyond them.
    #[inline(never)]
    fn extrapolate(
        &self,
        neighbors: &Interpolation,
        query: &mut [Scratch],
        coordinates: &mut [f32],
    ) {
        for (&row, &weight) in neighbors.rows.iter().zip(&neighbors.weights) {
            self.tree.subtract_row(query, row as usize, weight);
        }
        let terms = self.sections.extrapolation.chunks(2 + query.len());
        for (value, terms) in coordinates.iter_mut().zip(terms) {
            if let [gain, bias, slopes @ ..] = terms {
                let rises = query.iter().zip(slopes).map(|(offset, slope)| offset.position * slope);
                *value += neighbors.distance * (gain * *value + bias) + rises.sum::<f32>();
            }
        }
    }

    /// The prototypes and weights that [`transform`](Self::transform) uses for `row`.
    ///
    /// # Errors
    ///
    /// Those of `transform`, or [`Error::TooFewRows`] for a linear model.
    pub fn interpolate(
        &self,
        row: &[f32],
        scratch: &mut [Scratch],
    ) -> Result<Interpolation, Error> {
        if self.row_count() == 0 {
            return Err(Error::TooFewRows { actual: 0 });
        }
        Ok(self.compute_interpolation(self.scale_query(row, scratch)?))
    }

    fn compute_interpolation(&self, query: &mut [Scratch]) -> Interpolation {
        let nearest = self.tree.find_nearest(query);
        let rows = nearest.map(|row| if row == u32::MAX { nearest[0] } else { row });

        // The search used the rounded query. Weights use the exact one, to avoid quantization
        // steps.
        let squares = rows.map(|row| self.tree.squared_distance(query, row as usize));
        let min_square = squares.into_iter().fold(f32::MAX, f32::min);
        // The expected squared quantization error of a prototype. It keeps the weights finite.
        let quantization_variance = query.len() as f32 / 12.0;
        let mut weights = squares.map(|square| (square + quantization_variance).recip());
        if !self.sections.extrapolation.is_empty() {
            // Relative to the nearest, so that a distant query's weights cannot all underflow.
            let ratio = min_square + quantization_variance;
            weights.iter_mut().for_each(|weight| *weight = *weight * (*weight * ratio));
        }
        weights[self.row_count().min(NEIGHBOR_COUNT)..].fill(0.0);
        let total: f32 = weights.iter().sum();
        let distance = sqrt(min_square);
        Interpolation { rows, weights: weights.map(|weight| weight / total), distance }
    }

    /// Projects `query` onto a linear model's axes, and returns the norm of the residual.
    fn project(&self, query: &mut [Scratch], coordinates: &mut [f32]) -> f32 {
        let axes = self.sections.basis.chunks(query.len());
        for (value, axis) in coordinates.iter_mut().zip(axes.clone()) {
            *value = query.iter().zip(axis).map(|(query, weight)| query.position * weight).sum();
        }
        for ((value, axis), output) in coordinates.iter_mut().zip(axes).zip(self.sections.outputs) {
            query
                .iter_mut()
                .zip(axis)
                .for_each(|(query, weight)| query.position -= *value * weight);
            *value = *value * output.scale - output.offset;
        }
        sqrt(query.iter().map(|query| query.position * query.position).sum())
            * self.sections.quantization.step
    }

    /// Validates `row` and writes it to `scratch` in units of quantization levels.
    fn scale_query<'s>(
        &self,
        row: &[f32],
        scratch: &'s mut [Scratch],
    ) -> Result<&'s mut [Scratch], Error> {
        if row.len() != self.feature_count() {
            return Err(Error::FeatureCount { expected: self.feature_count(), actual: row.len() });
        }
        let query = get_prefix(scratch, row.len())?;
        check_range(row, f32::MAX)?;
        let inputs = self.sections.inputs;
        let scaled = row.iter().zip(inputs).map(|(value, input)| value * input.scale);
        let scaled = scaled.map(|value| value.clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE));
        let mut gain = 1.0;
        if self.sections.quantization.length > 0.0 {
            gain = self.sections.quantization.length / compute_norm(scaled.clone());
            gain.is_finite().then_some(()).ok_or(Error::ZeroVector)?;
        }
        for ((query, value), input) in query.iter_mut().zip(scaled).zip(inputs) {
            query.position = value * gain - input.offset;
        }
        Ok(query)
    }
}

/// The Euclidean norm, scaled so that the squares cannot underflow.
fn compute_norm(values: impl Iterator<Item = f32> + Clone) -> f32 {
    let largest = values.clone().map(f32::abs).fold(f32::MIN_POSITIVE, f32::max);
    largest * sqrt(values.map(|value| (value / largest) * (value / largest)).sum())
}
