//! Products of bytes, which have twice the throughput of products of `i16`.

use fearless_simd::prelude::*;

/// Multiplies the bytes of `unsigned` by those of `signed`, and adds adjacent products. Each sum
/// must fit in `i16`, because x86 saturates and the portable version wraps.
#[inline(always)]
pub fn multiply_byte_pairs<S: Simd>(unsigned: S::i32s, signed: S::i32s) -> S::i16s {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_maddubs_epi16, _mm256_maddubs_epi16, _mm512_maddubs_epi16};

        use fearless_simd::{Level, i16x8, i16x16, i16x32, i32x4, i32x8, i32x16, kernel};

        // `fearless_simd` has no product of mixed signs. The level is a constant after inlining.
        macro_rules! call_intrinsic {
            ($token:ident: $level:ident, $intrinsic:ident, $input:ident, $output:ident) => {{
                kernel!(
                    #[inline(always)]
                    fn multiply(
                        token: $level,
                        a: &[i32],
                        b: &[i32],
                    ) -> $output<fearless_simd::$level> {
                        let (a, b) = ($input::from_slice(token, a), $input::from_slice(token, b));
                        $intrinsic(a.into(), b.into()).simd_into(token)
                    }
                );
                let sums = multiply($token, unsigned.as_slice(), signed.as_slice());
                return S::i16s::from_slice(signed.token(), sums.as_slice());
            }};
        }
        match signed.token().level() {
            Level::Avx512(token) => {
                call_intrinsic!(token: Avx512, _mm512_maddubs_epi16, i32x16, i16x32)
            }
            Level::Avx2(token) => call_intrinsic!(token: Avx2, _mm256_maddubs_epi16, i32x8, i16x16),
            Level::Sse4_2(token) => call_intrinsic!(token: Sse4_2, _mm_maddubs_epi16, i32x4, i16x8),
            _ => {}
        }
    }
    let (unsigned, signed): (S::i16s, S::i16s) = (unsigned.bitcast(), signed.bitcast());
    (unsigned & 0xff) * ((signed << 8) >> 8) + ((unsigned >> 8) & 0xff) * (signed >> 8)
}
