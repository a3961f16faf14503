//! A matrix packed in SIMD tiles, for all-pairs dot products and similar reductions.

use std::array;
use std::ops::Range;

use fearless_simd::prelude::*;

use super::dispatch::vectorized;
use super::pair::dot;
use super::vector::{LANES, Lanes, Scalar, Vector};

/// Six rows by two vectors of sums, with their operands, fill the 16 registers of AVX2.
const ROW_BLOCK_LEN: usize = 6;

/// Lanes that start on a cache line, so that no load straddles two.
#[derive(Clone)]
#[repr(align(64))]
pub struct AlignedLanes<T>(pub Lanes<T>);

/// Affine functions of a row (a bias and one weight per feature), packed in tiles of [`LANES`].
///
/// The summation order is fixed, so a result is bit-identical whatever the other rows of the call.
/// A general matrix product does not guarantee this.
pub struct PackedMatrix<T> {
    /// Per tile: the biases, then the weights of each feature.
    tiles: Vec<AlignedLanes<T>>,
    feature_count: usize,
}

impl<T: Copy + Default> PackedMatrix<T> {
    /// `functions` yields a bias and `feature_count` weights each. The padding lanes of the last
    /// tile have `padding_bias` and zero weights.
    pub fn new<W: IntoIterator<Item = T>>(
        feature_count: usize,
        padding_bias: T,
        functions: impl Iterator<Item = (T, W)>,
    ) -> Self {
        let mut tiles =
            Vec::with_capacity(functions.size_hint().0.div_ceil(LANES) * (feature_count + 1));
        for (index, (bias, weights)) in functions.enumerate() {
            let (start, lane) = (index / LANES * (feature_count + 1), index % LANES);
            if lane == 0 {
                tiles.push(AlignedLanes([padding_bias; LANES]));
                tiles.resize(start + 1 + feature_count, AlignedLanes([T::default(); LANES]));
            }
            tiles[start].0[lane] = bias;
            tiles[start + 1..]
                .iter_mut()
                .zip(weights)
                .for_each(|(line, weight)| line.0[lane] = weight);
        }
        Self { tiles, feature_count }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.tiles[..])
    }

    pub fn tiles(&self) -> Range<usize> {
        0..self.tiles.len() / (self.feature_count + 1)
    }

    /// Returns an array of shape `(rows.len(), tiles.len() * LANES)`, stored in `output`, which
    /// grows as needed. Each value starts as a bias and is updated per feature by
    /// `step(accumulator, weights, value)`.
    #[inline(always)]
    pub fn fold<'a, S: Simd, V: SimdBase<S, Element = T>>(
        &self,
        simd: S,
        tiles: Range<usize>,
        rows: &[&[T]],
        output: &'a mut Vec<T>,
        step: impl Fn(V, V, T) -> V,
    ) -> &'a mut [T] {
        let stride = tiles.len() * LANES;
        let required_len = rows.len().next_multiple_of(ROW_BLOCK_LEN) * stride;
        output.resize(output.len().max(required_len), T::default());
        let tiles = &self.tiles
            [tiles.start * (self.feature_count + 1)..tiles.end * (self.feature_count + 1)];
        for (index, tile) in tiles.chunks_exact(self.feature_count + 1).enumerate() {
            let outputs = output[index * LANES..].chunks_mut(ROW_BLOCK_LEN * stride);
            for (group, output) in rows.chunks(ROW_BLOCK_LEN).zip(outputs) {
                fold_tile(simd, tile, group, output, stride, &step);
            }
        }
        &mut output[..rows.len() * stride]
    }
}

impl<T: Scalar> PackedMatrix<T> {
    /// Functions that give the dot product with each of `rows`.
    pub fn products_with<'a>(feature_count: usize, rows: impl Iterator<Item = &'a [T]>) -> Self {
        Self::new(feature_count, T::zero(), rows.map(|row| (T::zero(), row.iter().copied())))
    }

    /// Functions that give the squared distance to each of `rows`, minus the squared norm of the
    /// query. Padding lanes give infinity.
    pub fn distances_to<'a>(feature_count: usize, rows: impl Iterator<Item = &'a [T]>) -> Self {
        let squared_norm = |row: &[T]| vectorized!(simd => dot(simd, row, row));
        Self::new(
            feature_count,
            T::infinity(),
            rows.map(|row| (squared_norm(row), row.iter().map(|&x| T::from_f64(-2.0) * x))),
        )
    }

    /// [`Self::fold`], to `bias + weights · row`.
    pub fn apply<'a>(
        &self,
        tiles: Range<usize>,
        rows: &[&[T]],
        output: &'a mut Vec<T>,
    ) -> &'a mut [T] {
        vectorized!(simd => self.fold(simd, tiles, rows, output, #[inline(always)] |sum: Vector<T, _>, weights, value| weights.mul_add(value, sum)))
    }
}

#[inline(always)]
fn fold_tile<T: Copy, S: Simd, V: SimdBase<S, Element = T>>(
    simd: S,
    tile: &[AlignedLanes<T>],
    group: &[&[T]],
    output: &mut [T],
    stride: usize,
    step: &impl Fn(V, V, T) -> V,
) {
    let (bias, weights) = (&tile[0], &tile[1..]);
    let group: [&[T]; ROW_BLOCK_LEN] = array::from_fn(
        #[inline(always)]
        |row| &group[row.min(group.len() - 1)][..weights.len()],
    );
    for offset in (0..LANES).step_by(2 * V::LEN) {
        let mut sums = [load_vector_pair(simd, bias, offset); ROW_BLOCK_LEN];
        for (feature, weights) in weights.iter().enumerate() {
            let [left, right] = load_vector_pair(simd, weights, offset);
            for (sums, row) in sums.iter_mut().zip(group) {
                *sums = [step(sums[0], left, row[feature]), step(sums[1], right, row[feature])];
            }
        }
        for (row, [left, right]) in sums.into_iter().enumerate() {
            let output = &mut output[row * stride + offset..][..2 * V::LEN];
            left.store_slice(&mut output[..V::LEN]);
            right.store_slice(&mut output[V::LEN..]);
        }
    }
}

/// Loads the two consecutive vectors that start at lane `offset`.
#[inline(always)]
fn load_vector_pair<S: Simd, V: SimdBase<S>>(
    simd: S,
    line: &AlignedLanes<V::Element>,
    offset: usize,
) -> [V; 2] {
    let (left, right) = line.0[offset..][..2 * V::LEN].split_at(V::LEN);
    [V::from_slice(simd, left), V::from_slice(simd, right)]
}

#[cfg(test)]
mod tests {
    use isofold_core::Norm;

    use super::*;
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    #[test]
    fn packed_distances_match_scalar_distances_on_every_backend() {
        let (points, queries) =
            (generate_gaussian::<f64>(45, 19, 1), generate_gaussian::<f64>(7, 19, 2));
        let packed = PackedMatrix::distances_to(19, points.values().chunks(19));
        let rows: Vec<_> = queries.values().chunks(19).collect();
        run_on_every_backend(|| {
            let mut output = Vec::new();
            let output = packed.apply(packed.tiles(), &rows, &mut output);
            for (query, values) in rows.iter().zip(output.chunks(2 * LANES)) {
                let squared_norm = Norm::Euclidean.reduced(query, &[0.0; 19]);
                for (point, value) in points.values().chunks(19).zip(values) {
                    assert!(
                        (value + squared_norm - Norm::Euclidean.reduced(query, point)).abs()
                            < 1e-12
                    );
                }
                assert!(values[45..].iter().all(|value| value.is_infinite()));
            }
        });
    }
}
