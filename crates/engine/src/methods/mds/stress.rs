//! The SIMD stress kernel between one point and many: the inner loop of fit and transform.

use fearless_simd::prelude::*;

use crate::simd::{LANES, Lanes, Scalar, load, splat, store, vector_offsets};

/// The lower bound of a divisor, so that coincident points add zero to the gradient, not NaN.
const MIN_DISTANCE: f64 = 1e-20;

/// Transposes row-major `coordinates` to shape `(tile_count, dims, LANES)`, padded with zeros.
pub fn tile_coordinates<T: Scalar>(coordinates: &[f64], dims: usize) -> Vec<Lanes<T>> {
    let mut tiles = vec![[T::zero(); LANES]; (coordinates.len() / dims).div_ceil(LANES) * dims];
    for (tile, points) in tiles.chunks_mut(dims).zip(coordinates.chunks(LANES * dims)) {
        for (lane, point) in points.chunks(dims).enumerate() {
            tile.iter_mut().zip(point).for_each(|(axis, &x)| axis[lane] = T::from_f64(x));
        }
    }
    tiles
}

/// The stress terms between one point and the first `targets.len()` tiles of other points.
#[derive(Clone, Copy)]
pub struct StressKernel<'a, T> {
    /// The other points, in the layout of [`tile_coordinates`].
    pub point_tiles: &'a [Lanes<T>],
    /// The target distance to each other point; infinity excludes the pair.
    pub targets: &'a [Lanes<T>],
    pub weights: Option<&'a [Lanes<T>]>,
}

impl<T: Scalar> StressKernel<'_, T> {
    /// Returns the stress at `point`, and writes half its gradient to `gradient`. Adds half the
    /// gradient for the other points to `other_gradients`, which has the layout of `point_tiles`.
    ///
    /// Each step runs over a whole tile, to overlap the latency of square roots and divisions.
    #[inline(always)]
    pub fn compute_stress<S: Simd>(
        self,
        simd: S,
        point: &[f64],
        gradient: &mut [f64],
        axes: &mut Vec<AxisAccumulator<T>>,
        mut other_gradients: Option<&mut [Lanes<T>]>,
    ) -> f64 {
        axes.clear();
        axes.extend(
            point
                .iter()
                .map(|&x| AxisAccumulator { sums: [T::zero(); LANES], coordinate: T::from_f64(x) }),
        );
        let (axes, dims, zero) = (&mut axes[..], point.len(), splat(simd, T::zero()));
        let (mut stress, unit_weights) = (zero, [T::one(); LANES]);
        for (tile, targets) in self.targets.iter().enumerate() {
            let point_tiles = &self.point_tiles[tile * dims..][..dims];
            let mut squared_distances = [T::zero(); LANES];
            for (axis, point_tiles) in axes.iter().zip(point_tiles) {
                for offset in vector_offsets::<T, S>() {
                    let difference = load(simd, point_tiles, offset) - axis.coordinate;
                    store::<T, S>(
                        difference.mul_add(difference, load(simd, &squared_distances, offset)),
                        &mut squared_distances,
                        offset,
                    );
                }
            }
            let weights = self.weights.map_or(&unit_weights, |weights| &weights[tile]);
            let (mut coefficients, mut tile_stress) = (squared_distances, zero);
            for offset in vector_offsets::<T, S>() {
                let (distance, target) =
                    (load(simd, &squared_distances, offset).sqrt(), load(simd, targets, offset));
                let residual = target.simd_lt(T::infinity()).select(distance - target, zero);
                let weighted_residual = residual * load(simd, weights, offset);
                tile_stress = weighted_residual.mul_add(residual, tile_stress);
                store::<T, S>(
                    weighted_residual / distance.max(T::from_f64(MIN_DISTANCE)),
                    &mut coefficients,
                    offset,
                );
            }
            stress += tile_stress;
            for (axis_index, (axis, point_tiles)) in axes.iter_mut().zip(point_tiles).enumerate() {
                let other_gradients = other_gradients
                    .as_mut()
                    .map(|gradients| &mut gradients[tile * dims + axis_index]);
                axis.accumulate_tile(simd, point_tiles, &coefficients, other_gradients);
            }
        }
        for (derivative, axis) in gradient.iter_mut().zip(axes) {
            *derivative = -load(simd, &axis.sums, 0).reduce_sum().as_f64();
        }
        stress.reduce_sum().as_f64()
    }
}

/// The point's coordinate on one axis, and the partial sums of its negated gradient, which occupy
/// the first SIMD vector of `sums`.
#[repr(C, align(64))]
pub struct AxisAccumulator<T> {
    sums: Lanes<T>,
    coordinate: T,
}

impl<T: Scalar> AxisAccumulator<T> {
    /// Adds one tile's gradient terms on this axis: coefficient × coordinate difference.
    #[inline(always)]
    fn accumulate_tile<S: Simd>(
        &mut self,
        simd: S,
        point_tiles: &Lanes<T>,
        coefficients: &Lanes<T>,
        mut other_gradients: Option<&mut Lanes<T>>,
    ) {
        let mut sum = load(simd, &self.sums, 0);
        for offset in vector_offsets::<T, S>() {
            let (difference, coefficient) = (
                load(simd, point_tiles, offset) - self.coordinate,
                load(simd, coefficients, offset),
            );
            sum = difference.mul_add(coefficient, sum);
            if let Some(sums) = &mut other_gradients {
                store::<T, S>(
                    difference.mul_add(coefficient, load(simd, *sums, offset)),
                    *sums,
                    offset,
                );
            }
        }
        store::<T, S>(sum, &mut self.sums, 0);
    }
}
