//! Scalar and vector types, loads and stores.

use fearless_simd::{Simd, SimdBase, SimdFloat, SimdFloatElement, SimdMask, f32x8, f64x8};
use isofold_core::Real;

/// The lane count of a tile: a multiple of the lane count of every backend.
pub const LANES: usize = 32;

pub type Lanes<T> = [T; LANES];

/// The processor's widest vector of `T`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`, as the engine needs them.
pub trait Scalar: Real + SimdFloatElement {
    /// A vector of eight, whatever the processor's width.
    type Eight<S: Simd>: SimdFloat<S, Element = Self>;

    /// Encodes `row` monotonically as a float, so that indices can be stored in distance vectors.
    fn from_row(row: u32) -> Self;

    fn to_row(self) -> u32;
}

impl Scalar for f32 {
    type Eight<S: Simd> = f32x8<S>;

    #[inline(always)]
    fn from_row(row: u32) -> Self {
        Self::from_bits(Self::MIN_POSITIVE.to_bits() + row)
    }

    #[inline(always)]
    fn to_row(self) -> u32 {
        self.to_bits() - Self::MIN_POSITIVE.to_bits()
    }
}

impl Scalar for f64 {
    type Eight<S: Simd> = f64x8<S>;

    #[inline(always)]
    fn from_row(row: u32) -> Self {
        row.into()
    }

    #[inline(always)]
    fn to_row(self) -> u32 {
        self as u32
    }
}

/// How many `T` a vector holds.
#[inline(always)]
pub const fn lane_count<T: Scalar, S: Simd>() -> usize {
    Vector::<T, S>::LEN
}

/// Loads the vector that starts at `values[offset]`.
#[inline(always)]
pub fn load<T: Scalar, S: Simd>(simd: S, values: &[T], offset: usize) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &values[offset..offset + lane_count::<T, S>()])
}

#[inline(always)]
pub fn store<T: Scalar, S: Simd>(vector: Vector<T, S>, values: &mut [T], offset: usize) {
    vector.store_slice(&mut values[offset..offset + lane_count::<T, S>()]);
}

#[inline(always)]
pub fn splat<T: Scalar, S: Simd>(simd: S, value: T) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, value)
}

/// The offset of each vector within a [`Lanes`].
#[inline(always)]
pub fn vector_offsets<T: Scalar, S: Simd>() -> impl Iterator<Item = usize> {
    (0..LANES / lane_count::<T, S>()).map(|vector| vector * lane_count::<T, S>())
}

/// The indices of the set bits of `bits`, in ascending order.
#[inline(always)]
pub fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}

/// The low bits of the result hold the nearest integer to `value`, which must be below 2²² in
/// magnitude. Unlike a cast, this vectorizes.
#[inline(always)]
pub fn round_to_bits<T: Real>(value: T) -> u32 {
    /// 1.5 x 2²³, around which consecutive `f32` values differ by 1.
    const OFFSET: f32 = (3 << 22) as f32;
    (value.as_f64() as f32 + OFFSET).to_bits()
}

/// A bit for each of `values` that is at most its threshold. `get_thresholds` receives the offset of
/// a vector.
#[inline(always)]
pub fn mask_at_most<S: Simd, V: SimdBase<S>>(
    values: &Lanes<V::Element>,
    get_thresholds: impl Fn(usize) -> V,
) -> u64 {
    let mut bits = 0;
    for vector in 0..LANES / V::LEN {
        let (offset, thresholds) = (vector * V::LEN, get_thresholds(vector * V::LEN));
        bits |= V::from_slice(thresholds.token(), &values[offset..][..V::LEN])
            .simd_le(thresholds)
            .to_bitmask()
            << offset;
    }
    bits
}

/// Rounds `value`, which must not be negative, and saturates.
#[inline(always)]
pub fn round_to_level<T: Real>(value: T) -> u16 {
    let max = T::from_f64(u16::MAX.into());
    round_to_bits(if value < max { value } else { max }) as u16
}
