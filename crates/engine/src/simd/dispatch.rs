//! Run-time selection of the instruction set.

use std::sync::LazyLock;

use fearless_simd::Level;

/// Runs an expression with a [`Simd`] token for this processor.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// The backends that this processor supports, fastest first.
fn list_backends() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [("native", Some(best))];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The backend that `ISOFOLD_SIMD` names if it is supported, otherwise the fastest.
pub fn level() -> Level {
    static SELECTED: LazyLock<Level> = LazyLock::new(|| {
        let requested = std::env::var("ISOFOLD_SIMD").unwrap_or_default();
        let named = list_backends().into_iter().find(|&(name, _)| name == requested);
        named.map_or_else(Level::new, |(_, level)| level)
    });
    #[cfg(test)]
    if let Some(level) = FORCED.get() {
        return level;
    }
    *SELECTED
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// Runs `test` once on each supported backend.
#[cfg(test)]
pub fn run_on_every_backend(test: impl Fn() + Sync) {
    for (_, level) in list_backends() {
        let pool = rayon::ThreadPoolBuilder::new().start_handler(move |_| FORCED.set(Some(level)));
        pool.build().unwrap().install(&test);
    }
}
