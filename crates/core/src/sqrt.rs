//! Square roots.

/// The squares whose refinement neither overflows nor underflows.
const REFINABLE_RANGE: core::ops::Range<f32> = 1e-24..1e36;

/// The correctly rounded square root, so that every board computes the same bits.
///
/// libm works in integers. That is fastest without a floating-point unit; with one, refining
/// micromath's estimate is faster.
#[inline(always)]
pub fn sqrt(square: f32) -> f32 {
    let refinable = REFINABLE_RANGE.start.to_bits()..REFINABLE_RANGE.end.to_bits();
    if cfg!(target_abi = "eabihf") && refinable.contains(&square.to_bits()) {
        refine_estimate(square)
    } else {
        libm::sqrtf(square)
    }
}

/// Three division-free Newton steps reduce micromath's 4% error to one ulp.
#[inline(always)]
fn refine_estimate(square: f32) -> f32 {
    let half = 0.5 * square;
    let mut inverse = micromath::F32(square).invsqrt().0;
    inverse *= 1.5 - half * inverse * inverse;
    inverse *= 1.5 - half * inverse * inverse;
    let root = square * inverse;
    round_to_nearest(square, root + inverse * (half - 0.5 * root * root))
}

/// Corrects `root`, which is within one ulp of the square root, to the nearest float.
#[inline(always)]
fn round_to_nearest(square: f32, root: f32) -> f32 {
    let decompose = |bits: u32| ((bits >> 23) as i32, (bits & 0x7f_ffff | 0x80_0000) as i32);
    let (square_exponent, square_mantissa) = decompose(square.to_bits());
    let (root_exponent, mantissa) = decompose(root.to_bits());
    // The remainder is small, so the low 32 bits of each term give it exactly.
    let aligned = square_mantissa << (square_exponent + 150 - 2 * root_exponent);
    let remainder = aligned.wrapping_sub(mantissa.wrapping_mul(mantissa));
    let step = i32::from(remainder > mantissa) - i32::from(remainder <= -mantissa);
    f32::from_bits(root.to_bits().wrapping_add_signed(step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_refined_estimate_is_correctly_rounded() {
        // Scaling by 4 leaves the root's mantissa unchanged, so two binades cover every case.
        for low in [REFINABLE_RANGE.start, 1.0_f32] {
            for square in (low.to_bits()..=(4.0 * low).to_bits()).map(f32::from_bits) {
                assert_eq!(refine_estimate(square), square.sqrt(), "{square:e}");
            }
        }
    }
}
