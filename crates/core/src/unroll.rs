//! Manual loop unrolling. Firmware is optimized for size, so the compiler unrolls nothing.

/// The number of iterations that [`unroll`] expands; the rest run as a loop.
pub const UNROLL_COUNT: usize = 8;

/// A `for` loop over `0..count`, where `count` is known to the optimizer.
macro_rules! unroll {
    (for $index:ident in ..$count:expr => $body:block) => {
        unroll!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $count:expr, $body:block, $($iteration:literal)*) => {{
        $(
            let $index: usize = $iteration;
            if $index < $count $body
        )*
        #[allow(clippy::reversed_empty_ranges, clippy::needless_range_loop)]
        for $index in $crate::unroll::UNROLL_COUNT..$count $body
    }};
}
pub(crate) use unroll;
